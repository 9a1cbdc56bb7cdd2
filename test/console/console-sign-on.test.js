// The console in a real browser: single sign-on with a real provider, roles, and a session that ends.
import t from 'tap';
import { CommandSite, toJsonLines } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { device } from '../support/estate.js';
import { CLIENT, startProvider } from '../support/identity-provider.js';

const provider = await startProvider(t, {
  u1: { preferred_username: 'rita', groups: ['staff', 'cmdb-reviewers'] },
  u2: { email: 'ada@example.com', groups: ['cmdb-reviewers', 'cmdb-admins'], realm_access: { roles: ['staff'] } },
  u3: { preferred_username: 'guest', groups: ['visitors'] },
});
const sources = { a: { type: 'file' } };
const site = new CommandSite(t, { sources });
await site.run('push', 'a', site.write('a.jsonl', toJsonLines([device('1', { HostName: 'web01' })])));
const [daemon, browser] = await Promise.all([site.start(), launchBrowser()]);
t.teardown(() => browser.close());

const roles = { viewer: ['staff'], reviewer: ['cmdb-reviewers'], admin: ['cmdb-admins'] };
async function setUp(edits) {
  site.configure({ sources, oidc: { issuer: provider.issuer, ...CLIENT, consoleUrl: daemon.url, roles, ...edits } });
  await site.run('reload');
}
provider.serve(daemon.url);
await setUp();

const allFaults = [];
async function visit(path = '') {
  const { page, faults } = await openPage(browser, daemon.url, { alsoAt: provider.issuer });
  allFaults.push(faults);
  await page.goto(`${daemon.url}/#/${path}`);
  return page;
}
const button = (page, name) => page.getByRole('button', { name, exact: true });

async function signOn(login, path) {
  const page = await visit(path);
  await button(page, 'Sign in with single sign-on').click();
  await page.getByLabel('Login').fill(login);
  await page.keyboard.press('Enter');
  return page;
}

async function signInWith(page, token) {
  await page.getByLabel('Token', { exact: true }).last().fill(token);
  await page.keyboard.press('Enter');
}

t.test('a reviewer comes back to the view that she had asked for, and can decide but not push', async (t) => {
  const page = await signOn('u1', 'cis/a:1');
  await shows(t, page.locator('.who'), /rita\s*Reviewer/);
  t.equal(page.url(), `${daemon.url}/#/cis/a:1`, 'with no code left in the address');
  await page.getByRole('button', { name: 'Pin HostName' }).click();
  await button(page.getByRole('dialog'), 'Pin').click();
  await shows(t, page.locator('.toasts'), /pin/i);
  t.match(await site.json('decision', 'list'), [{ by: 'rita' }]);
  t.match(await site.json('audit', 'list', '--by', 'rita'), [{ action: 'sign-in', account: 'u1' }, { action: 'pin' }]);
  await page.goto(`${daemon.url}/#/runs?source=a`);
  t.ok(await button(page, 'Push…').isDisabled());
  t.notMatch(await page.getByRole('navigation', { name: 'Views' }).textContent(), /Audit|Tokens/);

  await setUp({ roles: { viewer: roles.viewer } });
  await shows(t, page.locator('.who'), /rita\s*Viewer/);
  await setUp({ roles: { admin: roles.admin } });
  await shows(t, page.getByRole('dialog'), /Your session has ended.*rita no longer has a role/);
  await setUp();
});

t.test('unsaved work waits while the same person signs in, and goes for another', async (t) => {
  const page = await signOn('u1', 'cis/a:1');
  await button(page, 'Join with…').click();
  await page.getByLabel('Reason').fill('half a thought');
  async function signOnAgain(login) {
    await page.context().clearCookies();
    const [second] = await Promise.all([
      page.context().waitForEvent('page'),
      button(page, 'Sign in with single sign-on').click(),
    ]);
    await second.getByLabel('Login').fill(login);
    await Promise.all([second.waitForEvent('close'), second.keyboard.press('Enter')]);
  }
  await signOnAgain('u1');
  await page.getByRole('dialog', { name: 'Sign in' }).waitFor({ state: 'detached' });
  t.equal(await page.getByLabel('Reason').inputValue(), 'half a thought');
  await signOnAgain('u2');
  await shows(t, page.locator('.who'), 'ada@example.com');
  t.equal(await page.locator('dialog').count(), 0);
});

t.test('an admin gets the highest role of her groups, and reads the trail', async (t) => {
  const page = await signOn('u2', 'audit');
  await shows(t, page.locator('.who'), /ada@example.com\s*Admin/);
  await page.getByLabel('Name').fill('RÏT');
  await page.keyboard.press('Enter');
  await shows(t, page.locator('tbody'), /^[^@]*rita.*pin\s*Done.*ref: ci-1[^@]*$/);
});

t.test('groups may stand in the ID token, and at a path', async (t) => {
  provider.serve(daemon.url, { conformIdTokenClaims: false });
  await setUp({ groupsClaim: 'realm_access.roles', nameClaim: 'email' });
  await shows(t, (await signOn('u2')).locator('.who'), /ada@example.com\s*Viewer/);
  await setUp();
});

t.test('a refusal says why, and is on record', async (t) => {
  const page = await signOn('u3');
  await shows(t, page.getByRole('alert'), /guest is in no group that has a role.*visitors/);
  provider.hangUp();
  await button(page, 'Use another account').click();
  await shows(t, page.getByRole('alert'), /identity provider at .* cannot be used/);
  provider.serve(daemon.url);
  await button(page, 'Use another account').click();
  await page.getByLabel('Login').fill('u1');
  await page.keyboard.press('Enter');
  await shows(t, page.locator('.who'), 'rita');
  await shows(t, (await signOn('nobody')).getByRole('alert'), 'access_denied');
  await setUp({ clientSecret: 'another secret' });
  await shows(t, (await signOn('u1')).getByRole('alert'), 'invalid_client');
  await setUp();
  t.match(await site.json('audit', 'list', '--action', 'sign-in', '--outcome', 'refused'), [
    { error: /guest/ },
    { count: 2 },
  ]);
});

t.test("the provider's answer signs in no other browser", async (t) => {
  const first = await visit();
  let answer;
  await first.route('**/console/session', (route) => {
    answer = route.request().postDataJSON();
    return route.abort();
  });
  await button(first, 'Sign in with single sign-on').click();
  await first.getByLabel('Login').fill('u2');
  await first.keyboard.press('Enter');
  await shows(t, first.getByRole('alert'), 'does not answer');

  const second = await visit();
  await button(second, 'Sign in with single sign-on').click();
  await second.getByLabel('Login').waitFor();
  await second.goto(`${daemon.url}/${answer.query}`);
  await shows(t, second.getByRole('alert'), /has not signed you in.*state/);
});

t.test('doctor asks the provider', async (t) => {
  const { checks } = await site.json('doctor');
  t.match(
    checks.find(({ subject }) => subject === 'oidc'),
    { status: 'ok', message: `redirect URI ${daemon.url}/` },
  );
});

t.test('whoever signs in after a session has ended gets none of its work', async (t) => {
  const { token } = await site.json('token', 'create', 'bob', '--role', 'viewer');
  const page = await visit('tokens');
  const owner = site.read('data/token').trim();
  await signInWith(page, owner);
  await button(page, 'New token').click();
  await page.getByLabel('Name').fill('fresh');
  await page.getByLabel('Expires').selectOption('30d');
  await button(page, 'Create').click();
  const fresh = await page.getByRole('dialog', { name: 'The token of fresh' }).getByLabel('Token').inputValue();
  const shown = () => page.locator('input:visible').evaluateAll((inputs) => inputs.map(({ value }) => value));
  const endSession = async () => {
    await page.context().clearCookies();
    await shows(t, page.getByRole('dialog'), 'Your session has ended');
  };

  await endSession();
  t.notOk((await shown()).includes(fresh), 'the locked page does not show it');
  await signInWith(page, owner);
  await page.getByRole('dialog', { name: 'The token of fresh' }).waitFor();
  t.ok((await shown()).includes(fresh), 'the same person gets it back');
  await endSession();
  await signInWith(page, token);
  await shows(t, page.locator('.who'), 'bob');
  t.equal(await page.locator('dialog').count(), 0);
});

t.test('a tab does not go on under the name of whoever has signed in through another', async (t) => {
  const [ann, cid] = [await site.json('token', 'create', 'ann'), await site.json('token', 'create', 'cid')];
  const page = await visit();
  await signInWith(page, ann.token);
  await shows(t, page.locator('.who'), 'ann');
  const other = await page.context().newPage();
  await other.goto(daemon.url);
  await button(other, 'Sign out').click();
  await signInWith(other, cid.token);
  await shows(t, page.locator('.who'), 'cid');
});

t.test('no page had an error', async (t) => t.same(allFaults.flat(), []));
