// The console in a real browser: a step does what was shown, words stay their author's, and nothing outlasts a session.
import t from 'tap';
import { AGENT_CHANNEL } from '../../dist/agent/state/ticket-records.js';
import { launchBrowser, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { signedInPage } from '../support/console-user.js';
import { doubtful } from '../support/doubts.js';
import { device, many } from '../support/estate.js';
import { gate, TOKEN } from '../support/events.js';

const FILE = 'mappings/table.xml';
const mapping = (more = '') => `<integration><target_entities><source_instance query-name="*">
  <target_entity name="Device" key="Root['id']" ${more}>
    <target_mapping name="HostName" datatype="STRING" value="Root['name']"/>
  </target_entity>
</source_instance></target_entities></integration>`;

const file = { type: 'file' };
const sources = { a: file, b: file, pcs: { ...file, snapshot: true }, table: { ...file, mapping: FILE } };
const [site, browser] = await Promise.all([
  ConsoleSite.start(t, sources, { files: { [FILE]: mapping() } }),
  launchBrowser(),
]);
t.teardown(() => browser.close());
const { page, faults, main, dialog, named, press, visit, submit, field } = await signedInPage(browser, site.url, TOKEN);
const pane = page.locator('.panes > :last-child');
site.write('table.csv', 'id,name,seen\n1,one,\n2,two,soon\n');
await site.call('push', { source: 'table' }, ['table.csv']);

async function dryPush() {
  await visit('runs?source=table');
  await press('Push…');
  await dialog.getByLabel('Files').setInputFiles(site.path('table.csv'));
  await dialog.getByLabel(/^Dry run/).check();
  await press('Start', dialog);
}

/** Keeps the page's calls of an operation waiting, until what it resolves to is called. */
async function holdCalls(name) {
  const held = gate();
  await page.route(`**/operations/${name}`, (route) => held.passed.then(() => route.continue()), { times: 1 });
  return async () => {
    const answer = page.waitForResponse(`**/operations/${name}`);
    held.open();
    await answer;
  };
}

await t.test('a push or a replay is refused if the mapping has changed since its dry run', async (t) => {
  const dryReplay = async () => {
    await press('Replay…');
    await press('Start', dialog);
  };
  for (const [tryIt, button, edit] of [
    [dryPush, 'Push for real', 'is-valid="true"'],
    [dryReplay, 'Replay for real', `observed-at="Root['seen']"`],
  ]) {
    await tryIt();
    await named('button', button).waitFor();
    site.write(FILE, mapping(edit));
    await press(button);
    await shows(t, dialog, 'The mapping of table has changed since the dry run');
    await submit('Close');
  }
  t.equal((await site.call('run-list', { reworks: true })).rows.length, 1);
  t.notOk((await site.call('status')).sources.some(({ failure }) => failure));
  await dryReplay();
  await press('Replay for real');
  await named('heading', 'Replay of table').waitFor();
  await submit('Close');
});

await t.test(
  "an item leads to its row, even if only a replay has rejected it, and a person's reason stays text",
  async (t) => {
    await visit('review?kind=rejected');
    await named('link', 'Open its chunk').click();
    await shows(t, main.locator('li.bad[aria-current]'), /^32,two,soonRejected: .*observed-at/);
    const [{ id }] = await site.review('rejected');
    const why = 'Wait, run "replay table" first';
    await site.decide('review-dismiss', { id, why });
    await visit(`review/dismissed?item=${id}`);
    await shows(t, pane, why);
  },
);

await t.test("what a file says stays text in a report, and the agent's advice is a link", async (t) => {
  const name = 'see "status".jsonl';
  site.write(name, `{"key":"bad"}\n${JSON.stringify(device('junk', { SerialNumber: 'N/A' }))}\n`);
  await site.call('push', { source: 'b' }, [name]);
  await visit('runs?source=b');
  await press('Replay…');
  await press('Start', dialog);
  await shows(t, dialog.locator('.notice.warn'), /^Rejected see "status"/);
  t.same(await dialog.locator('.notice.warn a').allTextContents(), ['the review queue']);
  await submit('Close');
  t.match((await site.call('ci-list', { search: 'b:junk' })).rows, [{ label: 'b:junk' }], 'junk is no name');
});

await t.test('a revert and its withdrawal are refused after a later run', async (t) => {
  const push = (Owner) => site.push('a', [device('k', { HostName: 'k', Owner })]);
  const isRefused = async (button, verb) => {
    await press(button);
    await press(`${verb} for real…`);
    await push(`after ${verb}`);
    await dialog.getByLabel('Reason').fill('typo');
    await press(verb, dialog);
    await shows(t, dialog, 'Another run of a has come since the dry run');
    await submit('Close');
  };
  const { run } = await push('ann');
  await visit(`runs/${run}`);
  await isRefused('Revert…', 'Revert');
  await site.decide('revert', { runs: [run] });
  await visit('review/decisions');
  await named('link', 'Apply again…').click();
  await isRefused('Apply again…', 'Apply again');
  t.match(await site.call('run-show', { id: run }), { run: { status: 'reverted' } });
});

await t.test('a withdrawal in the list of decisions is refused if the CI has changed', async (t) => {
  const pin = (value) => site.decide('pin', { ref: 'a:k', attribute: 'Location', value, by: 'bob' });
  const { decision } = await pin('Hall 1');
  await visit('review/decisions');
  await press(`Withdraw ${decision.id}`);
  await pin('Hall 2');
  await press('Withdraw', dialog);
  await shows(t, dialog, /bob has meanwhile decided to .*Hall 2/);
  await submit('Cancel');
  await shows(t, main, 'Hall 2');
  await press(`Withdraw ${decision.id}`);
  await submit('Withdraw');
});

await t.test("an import's dry run counts all changes, and does not come back after Cancel", async (t) => {
  const [a, b] = doubtful(110);
  await site.push('a', a);
  await site.push('b', b);
  const { items } = await site.call('review-download', { format: 'csv', kind: 'suspected-duplicate' });
  const csv = Buffer.concat(items.map(({ bytes }) => Buffer.from(bytes, 'base64'))).toString();
  site.write('answers.csv', csv.replace(/^(.*?),,/gm, '$1,approve,'));
  const tryImport = async () => {
    await press('Import…');
    await dialog.getByLabel('File').setInputFiles(site.path('answers.csv'));
    await press('Dry run', dialog);
  };
  await visit('review');
  const release = await holdCalls('review-import');
  await tryImport();
  await submit('Cancel');
  await press('Keep apart', pane);
  await release();
  // By the end of a second dry run, the page has the answer to its own.
  await site.call('review-import', { dryRun: true, by: 'ann' }, ['answers.csv']);
  await dialog.getByLabel('Reason').fill('still here');
  await shows(t, dialog.getByRole('heading'), 'Keep apart');
  await submit('Cancel');
  await tryImport();
  await shows(t, dialog.locator('.tally'), 'To join 110');
  await submit('Cancel');
});

await t.test("a held run warns of a shift, and a retirement's count is asked for once", async (t) => {
  const pcs = (shift) => many(40, (n) => device(`${n}`, { SerialNumber: `REG-${n}-K`, Owner: `user${n + shift}` }));
  await site.push('pcs', pcs(0));
  await visit(`runs/${(await site.push('pcs', pcs(1))).run}`);
  await shows(t, named('region', 'What it would change'), 'A shifted attribute gives each record the value of another');

  await site.push('pcs', pcs(0).slice(0, 1));
  let asked = 0;
  await page.route('**/retirement-effect', (route) => (++asked === 1 ? route.abort() : route.continue()));
  await visit('review?kind=retirement');
  await press('Try again', pane);
  await shows(t, pane, '39 CIs will go missing');
  for (const _ of [1, 2]) await page.waitForResponse('**/review-records');
  t.equal(asked, 2);
});

await t.test("commands lead to their own tabs, but only in the agent's own words", async (t) => {
  const hint = [
    'see what it changes with "plan smax", then add --apply',
    'Say which record it is with "bind ci-7 smax RECORD", or "bind ci-7 smax new".',
    'See "changes --ci ci-1".',
    'Run "channel try FILE --channel zabbix".',
  ].join('\n');
  const linksIn = (part) => part.getByRole('link').evaluateAll((links) => links.map(({ hash }) => hash));
  const error = { code: 'FAILED', message: 'See "status".', hint };
  await page.route('**/ci-list', (route) => route.fulfill({ status: 400, json: { error } }), { times: 1 });
  await visit('cis');
  await shows(
    t,
    main.getByRole('alert'),
    /on the Plan tab of smax, then apply it\n.* is on the Waiting tab of smax\.\n/,
  );
  t.same(await linksIn(main.getByRole('alert')), [
    '#/targets/smax/plan',
    '#/targets/smax/waiting',
    '#/cis/ci-1?tab=history',
    '#/channels?channel=zabbix',
  ]);

  const description = 'A server said: see "status"\nSee "review show abc", then approve or dismiss it.';
  const open = async (channel) => {
    const ticket = { description, severity: 'Minor', ticketType: 'case', channel };
    const { id } = await site.agent.tickets.edit((writer) => writer.create(ticket));
    await visit(`tickets?ticket=${id}`);
    await pane.getByText(id, { exact: true }).waitFor();
  };
  await open(AGENT_CHANNEL);
  const prose = pane.locator('.lead .prose');
  t.same(await linksIn(prose), ['#/review?item=abc']);
  await open({ id: AGENT_CHANNEL.id });
  await shows(t, prose, description);
});

await t.test('signing out asks about drafts, and leaves nothing behind even without a reload', async (t) => {
  const release = await holdCalls('push');
  await dryPush();
  await submit('Go on in the background');
  await release();
  await shows(t, page.locator('.tasks'), 'see the report');
  await page.route('**/source-pause', (route) => route.abort());
  await press('Pause table');
  await shows(t, page.locator('.toasts'), 'does not answer');
  await visit('mappings/table.xml');
  await field('Mapping XML').press('Control+End');
  await page.keyboard.insertText('<!-- mine -->');
  // A browser that gets no content stays on its page.
  await page.route(`${site.url}/`, (route) => route.fulfill({ status: 204 }));
  await page.evaluate(() => Object.assign(window, { isSamePage: true }) && undefined);
  await press('Sign out');
  await shows(t, dialog, 'Your unsaved edits of table.xml will be lost');
  await press('Discard and sign out');
  await field('Token').fill(TOKEN);
  await page.keyboard.press('Enter');
  await shows(t, field('Mapping XML'), /<\/integration>$/);
  t.ok(await page.evaluate(() => window.isSamePage));
  t.same(await page.locator('.tasks, .toasts').allTextContents(), ['', '']);
});

t.same(faults, [], 'no page had an error');
