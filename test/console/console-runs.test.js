// The console in a real browser: dry runs, rejected rows, the change brake and reverts.
import { utimesSync } from 'node:fs';
import t from 'tap';
import { toJsonLines } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { device, many } from '../support/estate.js';
import { TOKEN } from '../support/events.js';

const MAPPING = `<integration><target_entities><source_instance query-name="*">
  <target_entity name="Device" key="Root['id']" observed-at="Root['seen']">
    <target_mapping name="HostName" datatype="STRING" value="Root['name']"/>
  </target_entity>
</source_instance></target_entities></integration>`;

const sources = {
  a: { type: 'file' },
  big: { type: 'file', snapshot: true },
  pcs: { type: 'file', snapshot: true },
  table: { type: 'file', mapping: 'table.xml' },
};
const [site, browser] = await Promise.all([
  ConsoleSite.start(t, sources, { files: { 'table.xml': MAPPING } }),
  launchBrowser(),
]);
t.teardown(() => browser.close());
const { page, faults } = await openPage(browser, site.url);
const [main, dialog] = [page.locator('main'), page.getByRole('dialog')];
const press = (name, within = main) => within.getByRole('button', { name, exact: true }).click();
const follow = (name, within = main) => within.getByRole('link', { name, exact: true }).click();
const visit = (path) => page.goto(`${site.url}/#/${path}`);
const pcs = (owner) => many(40, (n) => device(`pc${n}`, { HostName: `pc${n}`, Owner: `${owner}${n}` }));

async function dryRun(source, file) {
  await visit(`runs?source=${source}`);
  await page.getByLabel('Source').locator('option:checked', { hasText: source }).waitFor({ state: 'attached' });
  await press('Push…');
  await dialog.getByLabel('Files').setInputFiles(site.path(file));
  await dialog.getByLabel(/^Dry run/).check();
  await press('Start', dialog);
}

await visit('');
await page.getByLabel('Token').fill(TOKEN);
await page.keyboard.press('Enter');
await page.getByRole('navigation', { name: 'Views' }).waitFor();

t.test('a file that was edited after its dry run is not pushed', async (t) => {
  const path = site.path('a.jsonl');
  for (const [keepsTime, refusal] of [
    [false, 'a.jsonl has been changed, moved or deleted since you chose it'],
    [true, 'The files have changed since the dry run, so nothing was pushed'],
  ]) {
    site.write('a.jsonl', toJsonLines([device('k', { HostName: 'tried' })]));
    utimesSync(path, 1e9, 1e9);
    await dryRun('a', 'a.jsonl');
    await shows(t, dialog, '1 CI would change');
    site.write('a.jsonl', toJsonLines([device('k', { HostName: 'other' })]));
    if (keepsTime) utimesSync(path, 1e9, 1e9);
    await press('Push for real', dialog);
    await shows(t, dialog, refusal);
    await press('Close', dialog);
  }
  t.same(await site.cis(), []);
});

t.test('a large dry run counts all, and shows its rare changes', async (t) => {
  const hosts = (count, more) => many(count, (n) => device(`h${n}`, { HostName: `h${n}`, ...more(n) }));
  await site.push(
    'big',
    hosts(1103, () => ({ OsName: 'Debian 11' })),
  );
  site.write(
    'big.jsonl',
    toJsonLines(hosts(1100, (n) => ({ OsName: 'Debian 12', ...(n === 1099 && { Owner: 'ops' }) }))),
  );
  await dryRun('big', 'big.jsonl');
  await shows(t, dialog, '1,103 CIs would change');
  await shows(t, dialog.locator('.tally'), /To retire 3To update 1,100.*OsName 1,100 changed.*Owner 1 filled/);
  await shows(t, dialog.locator('tbody tr').first(), /Retire.*h1100/);
  await dialog.locator('.tally button', { hasText: 'Owner' }).click();
  await shows(t, dialog.locator('tbody'), /^Update\S+h1099/);
  await dialog.locator('footer button', { hasText: 'Close' }).click();
});

t.test('rejected rows come in order, and each leads to its line', async (t) => {
  const bad = { 7: 'twin,one,soon', 9: 'twin,two,later', 30: ',nameless,', 1040: 'last,three,someday' };
  const rows = many(1060, (n) => bad[n + 2] ?? `t${n},table${n},`);
  site.write('table.csv', `id,name,seen\n${rows.join('\n')}\n`);
  const { run } = await site.call('push', { source: 'table' }, ['table.csv']);
  await visit(`runs/${run}?tab=rejected`);
  await shows(t, main.locator('tbody'), /line 7table:twin.*line 9table:twin.*line 30.*Read from "id".*line 1040/);
  await shows(t, main.locator('tbody tr').first(), /table:twintable\.xml:2: observed-at: .*Read from "seen"/);
  await follow('table.csv, line 1040');
  const marked = main.locator('li[aria-current]');
  await shows(t, marked, /^1040last,three,somedayRejected: /);
  const { y } = await marked.boundingBox();
  t.ok(y > 0 && y < 900, 'the row is in view');
});

t.test('a replay is listed among the runs, which name their files', async (t) => {
  site.write('table.xml', MAPPING.replace("Root['name']", "Root['name'] + '.example'"));
  await site.call('replay', { source: 'table' });
  await visit('runs?source=table');
  await shows(t, main.locator('tbody'), /tableReplay.*tableDeltatable\.csv/);
  await main.locator('.row-link').first().click();
  await shows(t, main, /mapped again.*table0\.example/);
});

t.test('held, waiting, replaced and dismissed runs say why', async (t) => {
  await site.push('pcs', pcs('ann'));
  const replaced = await site.push('pcs', pcs('bob'));
  const held = await site.push('pcs', pcs('cy'));
  const [{ id }] = await site.review('mass-change');
  await visit(`runs/${replaced.run}`);
  await shows(t, main, 'a newer snapshot replaced it');
  await visit(`runs/${held.run}`);
  await shows(t, main.getByRole('region', { name: 'What it would change' }), /Owner 40pcs:pc0ann0cy0/);
  const answer = main.getByRole('link', { name: 'Approve or dismiss it' });
  t.equal(await answer.getAttribute('href'), `#/review?item=${id}`);
  await site.call('review-decide', { ids: [id], verdict: 'dismiss', by: 'ada', why: 'shifted' });
  await page.reload();
  await shows(t, main, /dismissed by ada, .*“shifted”/);

  await site.push(
    'a',
    pcs('dee').map((pc) => device(pc.key, { ...pc.attributes, HostName: `a${pc.key}` })),
  );
  await site.push(
    'a',
    pcs('eve').map((pc) => device(pc.key, { ...pc.attributes, HostName: `a${pc.key}` })),
  );
  await visit(`runs/${(await site.push('a', [device('new', { HostName: 'new' })])).run}`);
  await shows(t, main, 'It waits behind an earlier run, which the change brake holds');
});

t.test('a run is reverted after a dry run, and applied again', async (t) => {
  const { run } = await site.push('pcs', pcs('ann').with(0, device('pc0', { HostName: 'pc0', Owner: 'wrong' })));
  const owner = async () => (await site.ci('pcs:pc0')).attributes.Owner;
  const decide = async (button, verb, why, change) => {
    await press(button);
    await shows(t, dialog, change);
    const before = await owner();
    await press(`${verb} for real…`, dialog);
    await dialog.getByLabel('Reason').fill(why);
    await press(verb, dialog);
    await shows(t, dialog, `: revert run ${run}`);
    await press('Close', dialog);
    return [before, await owner()];
  };
  await visit(`runs/${run}`);
  t.same(await decide('Revert…', 'Revert', 'typo', /1 CI would change.*wrongann0/), ['wrong', 'ann0']);
  await shows(t, main, /It was reverted by owner, .*“typo”/);
  t.same(await decide('Apply again…', 'Apply again', 'right after all', /ann0wrong/), ['ann0', 'wrong']);
  await visit('runs?source=pcs');
  await shows(t, main.locator('tbody'), /pcsRevert withdrawn.*pcsRevert–.*pcsSnapshot/);
  await main.locator('.row-link').first().click();
  await shows(t, main, /applied again by owner.*right after all.*ann0wrong/);
});

t.test('a message links to the screen of the command that it names', async (t) => {
  await site.call('source-pause', { source: 'big' });
  await dryRun('big', 'a.jsonl');
  await press('Push for real', dialog);
  await shows(t, dialog, 'Source "big" is paused. Resume big.');
  t.equal(await dialog.getByRole('link', { name: 'Resume big' }).getAttribute('href'), '#/runs?source=big');
  await press('Close', dialog);

  site.write('table.csv', 'id,name,seen\nx,y,review list\n');
  await dryRun('table', 'table.csv');
  await shows(t, dialog, /"review list"/);
  t.equal(await dialog.getByRole('link').count(), 0, "a source's value stays text");
});

t.test('no page had an error', async (t) => t.same(faults, []));
