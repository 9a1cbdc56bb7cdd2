import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { device } from '../support/estate.js';

const MARKUP = '<img src=x onerror=alert(1)>';

const site = new CommandSite(t);
await site.run('init');
const starter = JSON.parse(site.read('agent.config.json'));
site.configure({
  dataDir: starter.dataDir,
  sources: { ...starter.sources, scan: { type: 'file', snapshot: true } },
  events: { retry: { attempts: 1 } },
});
site.env = { JOURNAL_STREAM: '' };
const [daemon, browser] = await Promise.all([site.start(), launchBrowser()]);
t.teardown(() => browser.close());
const link = await eventually(() => /http\S+#sign-in=[\w-]+(?=\n)/.exec(daemon.output())?.[0]);
await eventually(() => site.journal().filter(({ members }) => members.length === 2).length === 4);

const { page, faults } = await openPage(browser, daemon.url);
const dialog = page.getByRole('dialog');
const named = (role, name, within = page) => within.getByRole(role, { name, exact: true });
const press = (name, within) => named('button', name, within).click();
const field = (label) => dialog.getByLabel(label, { exact: true });
const open = (view) => page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name: view }).click();

async function submit(name) {
  await press(name, dialog);
  await dialog.waitFor({ state: 'detached' });
}

async function upload(source, rows, { dryRun = false } = {}) {
  await open('Overview');
  await press(`Push ${source}`);
  await field('Files').setInputFiles(site.write('upload.jsonl', toJsonLines(rows)));
  await dialog.getByRole('checkbox').setChecked(dryRun);
  await press('Start', dialog);
}

async function serve(t, answer) {
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const scanned = [
  device('odd', { HostName: MARKUP, SerialNumber: 'ODD4410', OsName: 'Debian \u202e21' }),
  ...Array.from({ length: 60 }, (_, n) => device(`pc-${n}`, { HostName: `pc${n}` })),
];

const step = (name, go) =>
  t.test(name, async (t) => {
    await go(t);
    t.same(faults.splice(0), [], 'no error, no breach of the policy, no other origin');
  });

await step('the link that start prints signs its owner in, once', async (t) => {
  await page.goto(link);
  await shows(t, page.locator('main'), 'All is well');
  await shows(t, named('listitem', 'discovery'), '10 records');
  t.equal(page.url(), `${daemon.url}/#/`);
  t.equal(await page.evaluate(() => document.cookie), '');

  const second = await openPage(browser, daemon.url);
  await second.page.goto(link);
  await shows(t, second.page.getByRole('alert'), 'That link has been used');
  await second.page.context().close();
});

await step('a dry run, then the push, then its run', async (t) => {
  await upload('scan', scanned, { dryRun: true });
  await shows(t, dialog, '61 CIs would change');
  await shows(t, dialog, MARKUP);
  t.notMatch(site.read('changes.jsonl'), 'ODD4410');
  await press('Push for real', dialog);
  await shows(t, dialog, 'journal is up to date');
  t.match(site.read('changes.jsonl'), 'ODD4410');
  await submit('Close');

  await page.getByRole('link', { name: /^scan, .*61 created/ }).click();
  await shows(t, page.getByRole('navigation', { name: 'Pages' }), '61 CIs');
  await press('Next');
  await eventually(async () => (await page.locator('tbody tr').count()) === 11);
  await page.getByRole('link', { name: /^Chunks/ }).click();
  await named('link', 'upload.jsonl').click();
  await shows(t, page.locator('.staged'), MARKUP);
});

await step('a host named like markup shows as that text', async (t) => {
  await page.goto(`${daemon.url}/#/cis?q=odd4410`);
  await named('link', MARKUP).click();
  await shows(t, page.getByRole('heading', { level: 1 }), MARKUP);
  await shows(t, named('rowgroup', 'HostName'), MARKUP);
  t.equal(await page.locator('main img').count(), 0);
  await page.goto(`${daemon.url}/#/cis?q=odd4410`);
  await shows(t, page.locator('tbody'), 'Debian \\u202e21');
});

await step('a search lists the exact hit first, and the rest page by page', async (t) => {
  const names = page.locator('[aria-busy=false] tbody .row-link');
  await page.goto(`${daemon.url}/#/cis?q=pc5`);
  await shows(t, page.locator('tbody'), 'pc59');
  t.same(await names.allInnerTexts(), ['pc5', ...Array.from({ length: 10 }, (_, n) => `pc5${n}`)]);
  await page.goto(`${daemon.url}/#/cis?q=pc-`);
  await shows(t, page.locator('tbody'), 'pc49');
  await press('Next');
  await shows(t, page.locator('tbody'), /^pc50.*pc59/);
});

await step('a text search goes on to the end of the list, and shows what it has found meanwhile', async (t) => {
  let release;
  const isWanted = new Promise((resolve) => (release = resolve));
  // As if the estate were long: each answer says that more follows, and the last is held back.
  await page.route('**/ci-list', async (route) => {
    const { cursor = 0 } = route.request().postDataJSON();
    if (cursor === '12') await isWanted;
    const rows = [1, 12].includes(+cursor)
      ? [{ ref: `ci-${cursor}`, label: `far${cursor}`, status: 'active', sources: [], attributes: {} }]
      : [];
    const result = { rows, classes: [], next: cursor === '12' ? undefined : String(+cursor + 1) };
    await route.fulfill({ body: toJsonLines([{ result }]) });
  });
  await page.goto(`${daemon.url}/#/cis?q=far`);
  await shows(t, page.locator('main'), /far1.*Searching the rest/);
  release();
  await shows(t, page.locator('main'), /^(?!.*Searching).*far1.*far12/);
  await page.unroute('**/ci-list');
  await page.goto(`${daemon.url}/#/runs/abc`);
  await shows(t, page.locator('main'), 'The console has no such page');
});

await step('a merged CI is found by keyboard, explained, split, joined again and pinned', async (t) => {
  await page.keyboard.press('/');
  await page.locator('input[type=search]:focus').waitFor();
  await page.keyboard.type('B0-26-28-4A-10-01');
  await page.waitForURL(/q=B0-26-28-4A-10-01$/);
  await page.locator('[aria-busy=false] tbody tr:only-child').waitFor();
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  const why = named('region', 'Why these records are one CI');
  await shows(t, why, /Matches assets:A-1001\s*by SerialNumber "CZJ4410K7P"/);
  await shows(
    t,
    named('rowgroup', 'HostName'),
    /esx01\.dc\.example.*discovery.*ESX01 priority 50 is below 100.*assets/,
  );

  await press('Split off assets:A-1001');
  await field('Reason').press('Escape');
  await named('button', 'Split off assets:A-1001').and(page.locator(':focus')).waitFor();
  await page.keyboard.press('Enter');
  await field('Reason').fill('Two chassis');
  await submit('Split');
  await shows(t, named('region', 'Kept apart from'), /assets:A-1001.*By owner.*Two chassis/);

  await press('Join with…');
  await field('The other CI').fill('czj4410k7p');
  await dialog.getByRole('radio').check();
  await submit('Join');
  await why.waitFor();
  await press('Pin Location');
  await field('Value').fill('Hall 9');
  await submit('Pin');
  await shows(t, named('rowgroup', 'Location'), /Hall 9.*Pinned.*Hall 1/);

  await named('link', 'Relations').click();
  await page.locator('svg.relations').getByLabel('web01.dc.example').click();
  await shows(t, named('region', 'What it depends on'), /esx01\.dc\.example\s*RunsOn/);
});

await step('review items are settled, and a retirement only with its set in view', async (t) => {
  await upload('scan', scanned.slice(0, 2));
  await shows(t, dialog, 'The brake keeps 59');
  await submit('Close');
  await open('Review');
  await shows(t, page.locator('main'), /scan:pc-2.*Nobody else/);
  await page.getByLabel('Select all on this page').check();
  await press('Approve 1');
  await shows(t, dialog, 'release discovery:ping-7 as a CI');
  await submit('Make it a CI');
  await press('Approve retirement');
  await shows(t, dialog, 'exactly the 59 records');
  await submit('Approve retirement');
  await shows(t, page.locator('main'), 'Nothing waits for you');
  await page.getByRole('link', { name: /^Notices/ }).click();
  await shows(t, page.locator('.comparison'), /discovery:blade-1.*discovery:blade-2.*SerialNumber same/);
  await press('Dismiss');
  await submit('Dismiss');
  await shows(t, page.locator('main'), 'No notices');
  t.equal(site.journal().filter(({ op, mergedInto }) => op === 'retire' && !mergedInto).length, 59);
  await named('link', 'Decisions').click();
  await shows(t, page.locator('tbody'), /release discovery:ping-7 as a CI.*owner/);
});

await step('a mapping is broken, mended, tried, saved and taken back', async (t) => {
  const original = site.read('mappings/assets.xml');
  await open('Mappings');
  await named('link', 'assets.xml').click();
  const [problems, preview] = [named('status', 'Problems'), named('list', 'Mapped records')];
  await shows(t, preview, /A-1001.*Hall 1/);
  await page.locator('.cm-line', { hasText: "Root['Room']" }).click();
  await page.keyboard.press('End');
  for (const _ of '"/>') await page.keyboard.press('ArrowLeft');
  await page.keyboard.type('.toUperCase()');
  await shows(t, problems, /Line 11.*"toUperCase" is not supported/);
  await shows(t, page.locator('.cm-line:has(.cm-lintRange-error)'), 'name="Location"');
  t.ok(await named('button', 'Save…').isDisabled());

  for (const _ of 'toUperCase()') await page.keyboard.press('Shift+ArrowLeft');
  await page.keyboard.type('toUpperCase()');
  await shows(t, preview.locator('ins'), 'HALL 2');
  await press('What would change?');
  await shows(t, dialog, /4 CIs would change.*Hall 2HALL 2/);
  t.equal(site.read('mappings/assets.xml'), original);
  await press('Save…', dialog);
  await dialog.getByRole('checkbox').check();
  await press('Save', dialog);
  await shows(t, dialog, 'journal is up to date');
  await submit('Close');
  t.equal(site.read('mappings/assets.xml'), original.replace("Root['Room']", '$&.toUpperCase()'));
  t.match(site.read('changes.jsonl'), 'HALL 2');

  await named('link', 'Versions').click();
  await press('Load version 1');
  await press('Save…');
  await submit('Save');
  t.equal(site.read('mappings/assets.xml'), original);

  await page.getByLabel('Mapping XML').press('Control+A');
  await page.keyboard.insertText(`${original}<!-- mine -->`);
  await press('Save…');
  site.write('mappings/assets.xml', `${original}<!-- theirs -->`);
  await press('Save', dialog);
  await shows(t, dialog.getByRole('alert'), 'has been changed on disk since you opened it');
  await submit('Cancel');
  await press('Discard edits');
  await submit('Discard');
  await shows(t, page.getByLabel('Mapping XML'), 'theirs');
});

await step('a new topic gets the event of a new ticket, and a failed delivery is retried', async (t) => {
  await open('Tickets');
  await page.getByRole('link', { name: /^Topics/ }).click();
  await press('New topic');
  await field('Name').fill('critical');
  await field('Content query').fill('troubleTicket.severity=Critical');
  await submit('Create');
  await shows(t, named('region', 'Events of critical'), 'No events yet');
  const topic = page.url();
  let calls = 0;
  const callback = await serve(t, (_, response) => response.writeHead(calls++ === 0 ? 500 : 204).end());
  await page.getByRole('link', { name: /^Listeners/ }).click();
  await press('New listener');
  await field('Callback').fill(callback);
  await field('Listens to').selectOption({ label: 'The topic critical' });
  await submit('Add');
  await open('Tickets');
  await press('New ticket');
  await field('Title').fill('Disk full');
  await field('Description').fill(MARKUP);
  await field('Severity').selectOption('Critical');
  await field('Host').fill('db01');
  await submit('Create');
  await named('link', 'Web shop').waitFor();
  await page.goto(topic);
  await shows(t, named('region', 'Events of critical').locator('summary'), /TroubleTicketCreateEvent.*Disk full/);
  for (const [tab, text] of Object.entries({
    Listeners: callback,
    'Inbound queue': 'Completed',
    Pools: 'Pool 2',
    'Dead letters': 'answered HTTP 500',
  })) {
    await page.getByRole('link', { name: tab }).click();
    await shows(t, page.locator('tbody'), text);
  }
  await press('Retry');
  await shows(t, page.locator('main'), 'No dead letters');
  t.equal(await eventually(() => calls > 1 && calls), 2);
});

await step("a channel's pairs are tried on a sample", async (t) => {
  await open('Channels');
  await press('New channel');
  await field('Shift 1: from').fill('event/host');
  await field('Shift 1: to').fill('host');
  await field('Default 1: field').fill('alert');
  await field('Default 1: value').fill('Ping');
  await field('Mapping').selectOption('alerts.xml');
  await field('Sample message').fill('{"event":{"host":"web01"}}');
  await shows(t, named('region', 'What becomes of the sample'), /"host": "web01".*Ping on web01/s);
  await submit('Cancel');
});

await step('a page on another port cannot make the signed-in browser act', async (t) => {
  const other = await serve(t, (_, response) => response.setHeader('content-type', 'text/html').end('<p>Elsewhere'));
  const elsewhere = await page.context().newPage();
  await elsewhere.goto(other);
  const url = `${daemon.url}/console/operations/source-pause`;
  // Even the key, which such a page cannot read, would not help it.
  const key = await page.evaluate(() => Object.values(localStorage)[0]);
  const outcome = await elsewhere.evaluate(
    async ([url, key]) => {
      const body = new FormData();
      body.set('input', '{"source":"scan"}');
      const call = { method: 'POST', credentials: 'include', body };
      await fetch(url, { ...call, mode: 'no-cors' }).catch(() => {});
      return fetch(url, { ...call, headers: { 'x-console-key': key } }).then(
        () => 'sent',
        () => 'blocked',
      );
    },
    [url, key],
  );
  await elsewhere.close();
  t.equal(outcome, 'blocked');
  const authorization = `Bearer ${site.read('data/samples/token').trim()}`;
  const { sources } = await (await fetch(`${daemon.url}/api/status`, { headers: { authorization } })).json();
  t.match(
    sources.find(({ name }) => name === 'scan'),
    { paused: false },
  );
});

await step('a read-only token looks, until it is revoked', async (t) => {
  await open('Tokens');
  await press('New token');
  await field('Name').fill('wallboard');
  await field('Role').selectOption('viewer');
  await press('Create', dialog);
  const token = await field('Token').inputValue();
  await submit('Close');
  await press('Sign out');
  // Signing out loads the page anew.
  await page.waitForFunction(() => performance.getEntriesByType('navigation')[0].type === 'reload');
  await page.goto(`${daemon.url}/#/runs?source=scan`);
  await field('Token').fill(token);
  await submit('Sign in');
  await shows(t, page.locator('tbody'), /scan\s*Snapshot.*Applied/);
  t.ok(await named('button', 'Push…').isDisabled());
  await site.run('token', 'revoke', 'wallboard');
  await shows(t, dialog, 'Your session has ended');

  await page.goto((await site.json('console')).link);
  await shows(t, page.locator('aside'), /owner\s*Owner/);
  t.equal(await daemon.stop(), 0);
  await open('Runs');
  await shows(t, page.getByRole('alert'), 'The daemon does not answer');
  await press('Try again');
  await open('Overview');
  await shows(t, page.locator('main'), /may be out of date.*Active CIs/);
  t.equal(await page.locator('.troubles, .notice.good').count(), 0, 'it no longer vouches for the health');
});
