// The console in a real browser: a CI's pins, joins and history, and the search of decisions.
import t from 'tap';
import { CommandSite } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { doubtful } from '../support/doubts.js';
import { device, many } from '../support/estate.js';
import { TOKEN } from '../support/events.js';

const file = { type: 'file' };
const [site, browser] = await Promise.all([ConsoleSite.start(t, { a: file, b: file, c: file }), launchBrowser()]);
t.teardown(() => browser.close());
const command = Object.assign(new CommandSite(t), { folder: site.folder });
const web = (more) => device('web', { HostName: 'web', SerialNumber: 'SER-WEB1', ...more });
const values = { Location: 'Hall 1', CpuCount: 8, IpAddresses: ['10.0.0.1', '10.0.0.2'] };
await site.push('a', [web(values), ...doubtful(1)[0]]);
await site.push('b', [...doubtful(1)[1], ...many(60, (n) => device(`n${n}`, { HostName: `node${n}` }))]);

const { page, faults } = await openPage(browser, site.url, { timezoneId: 'Pacific/Auckland' });
const [main, dialog, toasts] = [page.locator('main'), page.getByRole('dialog'), page.locator('.toasts')];
const region = (name) => page.getByRole('region', { name });
const press = (name, within = main) => within.getByRole('button', { name, exact: true }).click();
const visit = (path) => page.goto(`${site.url}/#/${path}`);
const pin = (attribute, value) => site.decide('pin', { ref: 'a:web', attribute, value, by: 'ann' });
const attributes = async () => (await site.ci('a:web')).attributes;
async function submit(name) {
  await press(name, dialog);
  await dialog.waitFor({ state: 'detached' });
}

await visit('cis/a:web');
await page.getByLabel('Token').fill(TOKEN);
await page.keyboard.press('Enter');

t.test("a pin is refused over somebody else's, and Unpin takes back all of them", async (t) => {
  await press('Pin Location');
  await pin('Location', 'Hall 2');
  await pin('Location', 'Hall 3');
  await press('Pin', dialog);
  await shows(t, dialog, 'ann has meanwhile decided to pin Location');
  await press('Cancel', dialog);
  await press('Unpin Location');
  await submit('Unpin');
  t.equal((await attributes()).Location, 'Hall 1');
  await t.rejects(site.decide('unpin', { ref: 'a:web', attribute: 'Location' }), /is not pinned/);
});

t.test('a pin has the type of its attribute', async (t) => {
  await press('Pin CpuCount');
  await pin('Location', 'A pin of another attribute does not matter');
  await dialog.getByLabel('Value').fill('lots');
  await press('Pin', dialog);
  await shows(t, dialog, '“lots” is not a number');
  await dialog.getByLabel('Value').fill('16');
  await submit('Pin');
  await press('Pin IpAddresses');
  await dialog.getByLabel('Value').fill('10.0.0.9\n');
  await submit('Pin');
  const { CpuCount, IpAddresses } = await attributes();
  t.strictSame([CpuCount, IpAddresses], [16, ['10.0.0.9']]);

  await t.rejects(pin('CpuCount', 'lots'), /CpuCount is a number, and "lots" is not/);
  await t.rejects(pin('IpAddresses', '10.0.0.9'), /IpAddresses is a list/);
  await command.run('pin', 'a:web', 'CpuCount', '32');
  t.equal((await attributes()).CpuCount, 32);
  await command.run('unpin', 'a:web', 'CpuCount');
  t.equal((await attributes()).CpuCount, 8);
});

t.test('the picker says that there are more, and a join is refused if the other CI has changed', async (t) => {
  await press('Join with…');
  await dialog.getByLabel('The other CI').fill('node');
  await shows(t, dialog, 'Only the first 50 are listed');
  await dialog.getByRole('radio', { name: /^node7 / }).check();
  await site.push('c', [device('n7', { HostName: 'node7' }), web()]);
  await press('Join', dialog);
  await shows(t, dialog, /The records of ci-\d+ have changed/);
  await press('Cancel', dialog);
});

t.test('a split and a withdrawal are refused after a decision that bears on them', async (t) => {
  await press('Split off c:web');
  await shows(t, dialog, 'Keeps the id');
  await pin('Owner', 'Dee');
  await press('Split', dialog);
  await shows(t, dialog, 'ann has meanwhile decided to pin Owner');
  await press('Cancel', dialog);
  await main.getByRole('link', { name: 'History' }).click();
  await main
    .getByRole('row', { name: /pin Owner.*Withdraw/ })
    .getByRole('button')
    .click();
  await pin('Owner', 'Eve');
  await press('Withdraw', dialog);
  await shows(t, dialog, /meanwhile decided to pin Owner.*Eve/);
  await press('Cancel', dialog);
});

t.test('the history is paged and filtered by day, and shows the CI as it was', async (t) => {
  for (let n = 0; n < 50; n++) await site.push('a', [web({ ...values, OsVersion: `v${n}` })]);
  await page.reload();
  const changes = region('Changes');
  await shows(t, changes.locator('tbody tr').first(), /Run of a\s*OsVersion\s*v48\s*v49/);
  await press('Next', changes);
  await changes.locator('tr', { hasText: 'Created' }).locator('.row-link').click();
  await shows(t, region('As it was'), /Records\s*a:web\s*Attribute.*Hall 1/);
  await page.getByLabel('Time').fill('2020-01-01T08:00');
  await press('Show');
  await shows(t, region('As it was'), 'It did not exist yet');

  await changes.getByLabel('To').fill('2020-01-01');
  await shows(t, changes, 'No change on these days');
  const day = new Date((await site.call('ci-history', { ref: 'a:web' })).rows[0].at).toLocaleDateString('sv', {
    timeZone: 'Pacific/Auckland',
  });
  await changes.getByLabel('From').fill(day);
  await changes.getByLabel('To').fill(day);
  await shows(t, changes, 'v49');
});

t.test('a CI shows what it is kept apart from, and the decision can be found', async (t) => {
  await site.decide('review-dismiss', { id: (await site.review('suspected-duplicate'))[0].id, why: 'Two sites' });
  await visit('cis/a:0');
  await shows(t, region('Kept apart from'), /b:0.*By admin.*Two sites/);
  for (const q of ['two SITES', (await site.ci('b:0')).id]) {
    await visit('review/decisions');
    await shows(t, main, 'pin Owner');
    await page.getByLabel('Search decisions').fill(q);
    await shows(t, main.locator('tbody tr:only-child'), 'keep a:0 and b:0 apart');
  }
  await main.getByRole('button', { name: /^Withdraw/ }).click();
  await submit('Withdraw');
  await shows(t, toasts, 'is withdrawn');
  t.same((await site.call('explain', { ref: 'a:0' })).found[0].keptApart, []);
});

t.test('a join that a split has overruled says so, and is found by a name', async (t) => {
  const { decision: join } = await site.decide('join', { refs: ['b:n41', 'b:n42'] });
  await visit('cis/b:n42');
  await press('Split apart…');
  await dialog.getByRole('table').waitFor();
  const { decision: split } = await site.decide('split', { ref: 'b:n42' });
  await Promise.all([page.waitForResponse('**/explain'), press('Split', dialog)]);
  await dialog.getByRole('table').waitFor({ state: 'detached' });
  t.equal(await dialog.getByRole('alert').count(), 1, 'a refusal is shown once');
  await submit('Cancel');
  await shows(t, region('Its record'), new RegExp(`decided to join.*Overruled\\s*by ${split.id}`));
  const found = async (search) =>
    (await site.call('decision-page', { search })).rows.map(({ id, overruledBy }) => [id, overruledBy]);
  t.same(await found('NODE42'), [
    [split.id, undefined],
    [join.id, split.id],
  ]);
  await site.decide('decision-withdraw', { id: split.id });
  t.same((await found('node42'))[1], [join.id, undefined]);
});

t.test('the queue is searched by a value of its records', async (t) => {
  await site.push('b', [device('h1', { Owner: 'Zoë' }), device('h2', { Owner: 'Max' })]);
  await visit('review');
  await shows(t, main.locator('.panes > :first-child'), 'b:h2');
  await page.getByLabel('Search the queue').fill('zoe');
  await shows(t, main.locator('.panes > :first-child tbody tr:only-child'), 'b:h1');
});

t.test('CIs are filtered by source', async (t) => {
  await visit('cis');
  await page.getByLabel('Source', { exact: true }).selectOption('c');
  await shows(t, main.locator('tbody tr:last-child:nth-child(2)'), 'node7');
  t.match(page.url(), /source=c$/);
});

t.test('no page had an error', async (t) => t.same(faults, []));
