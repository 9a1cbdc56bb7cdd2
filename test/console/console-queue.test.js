// The console in a real browser: the review queue while others work on it too, and as a spreadsheet.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { CommandSite } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { doubtful } from '../support/doubts.js';
import { device, many } from '../support/estate.js';
import { TOKEN } from '../support/events.js';

const file = { type: 'file' };
const snapshot = { ...file, snapshot: true };
const sources = {
  a: file,
  b: file,
  scan: snapshot,
  old: { ...file, expireAfter: '1s' },
  fresh: snapshot,
  assets: file,
};
const [site, browser] = await Promise.all([ConsoleSite.start(t, sources), launchBrowser()]);
t.teardown(() => browser.close());
const command = Object.assign(new CommandSite(t), { folder: site.folder });
const machines = many(60, (n) => device(`m${n}`, { HostName: `m${n}`, SerialNumber: `MCH-${n}-K` }));
await site.push('old', machines.slice(1, 4));
const expiry = Date.now() + 1000;
await site.push('fresh', machines.slice(4, 6));
await site.push('scan', machines);

const { page, faults } = await openPage(browser, site.url);
const [main, dialog, toasts] = [page.locator('main'), page.getByRole('dialog'), page.locator('.toasts')];
const [list, pane] = [page.locator('.panes > :first-child'), page.locator('.panes > :last-child')];
const button = (name, within) => within.getByRole('button', { name, exact: true });
const press = (name, within) => button(name, within).click();
const visit = (path) => page.goto(`${site.url}/#/${path}`);
const pushDoubts = async (count) => {
  const [a, b] = doubtful(count);
  await site.push('a', a);
  await site.push('b', b);
};
async function exported(name) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(name, main)]);
  await download.saveAs(site.path(download.suggestedFilename()));
  return site.path(download.suggestedFilename());
}

await visit('review');
await page.getByLabel('Token').fill(TOKEN);
await page.keyboard.press('Enter');
await main.getByText('Nothing waits for you').waitFor();
await new Promise((resolve) => setTimeout(resolve, expiry - Date.now()));
await site.push('scan', machines.slice(0, 1));
await pushDoubts(1);
const [retirement] = await site.review('retirement');

t.test('a retirement counts the CIs that would go, and an expired source keeps none', async (t) => {
  await page.reload();
  await shows(t, pane, '57 CIs will go missing');
  const row = (ref) => pane.getByRole('row').filter({ has: page.getByRole('link', { name: ref, exact: true }) });
  await shows(t, row('scan:m1'), 'Nobody else old:m1: not listed for too long');
  await shows(t, row('scan:m4'), /fresh:m4$/);
  t.match(await command.run('review', 'show', retirement.id), '57 CIs will go missing');
});

t.test('"Select all" leaves a retirement out, and says so', async (t) => {
  await page.getByLabel('Select all on this page').check();
  await shows(t, list, /1 selected.*A retirement or a mass change is answered by itself/);
  await press('Dismiss 1', list);
  await press('Keep apart', dialog);
  await shows(t, toasts, 'keep a:0 and b:0 apart');
  t.equal((await site.review('retirement')).length, 1);
});

t.test('a retirement that somebody has just refused cannot be approved', async (t) => {
  await press('Approve retirement', pane);
  await site.decide('review-dismiss', { id: retirement.id, by: 'ann', why: 'The scanner was down' });
  await press('Approve retirement', dialog);
  await shows(t, dialog, 'ann has meanwhile refused the retirement');
  await press('Cancel', dialog);
  await shows(t, pane, /Refused by ann.*The scanner was down/);
  t.equal(await button('Approve retirement', pane).count(), 0);
  await pane.getByRole('button', { name: /^Withdraw/ }).click();
  await press('Withdraw', dialog);
});

t.test('nor can one that would by now take more CIs', async (t) => {
  await press('Approve retirement', pane);
  await shows(t, dialog, '57 CIs will go missing');
  await site.push('fresh', machines.slice(4, 5));
  await press('Approve retirement', dialog);
  await shows(t, dialog, 'By now 58 CIs would go missing, not 57');
  await press('Cancel', dialog);
  await shows(t, pane, '58 CIs will go missing');
  await press('Approve retirement', pane);
  await press('Approve retirement', dialog);
  await shows(t, main, 'Nothing waits for you');
  t.equal((await site.cis()).filter(({ status }) => status === 'missing').length, 58);
});

t.test('a mass change shows its attributes, and leads to its run', async (t) => {
  const register = (shift) =>
    many(40, (n) => device(`pc${n}`, { SerialNumber: `REG-${n}-K`, Owner: `user${n + shift}` }));
  await site.push('assets', register(0));
  const { run } = await site.push('assets', register(1));
  const [{ id }] = await site.review('mass-change');
  await visit(`review?item=${id}`);
  await shows(t, pane.locator('tbody'), /Owner Shifted\s*40\s*assets:pc0\s*user0\s*user1/);
  t.equal(await pane.getByRole('link', { name: 'Open the run' }).getAttribute('href'), `#/runs/${run}`);
  await press('Discard the run', pane);
  await press('Discard the run', dialog);
  await shows(t, toasts, `discard run ${run}`);
});

t.test('after a decision, the next item has the pane and the focus', async (t) => {
  await pushDoubts(55);
  await visit('review?kind=suspected-duplicate');
  const { rows } = await site.call('review-page');
  await list.locator(`.row-link[href$="${rows[3].id}"]`).click();
  await shows(t, pane, rows[3].id);
  await press('Keep apart', pane);
  await press('Keep apart', dialog);
  await shows(t, pane, rows[4].id);
  t.match(await page.locator(':focus').getAttribute('href'), rows[4].id);
});

t.test('an answer is refused if the item has changed, but not for a mere new value', async (t) => {
  const [{ id, records, version }] = (await site.call('review-page')).rows;
  const key = records[0].split(':')[1];
  const push = (more) =>
    site.push('a', [device(key, { HostName: `pc${key}.corp.example`, SerialNumber: `SER-A${key}X`, ...more })]);
  await push({ OsName: 'AIX' });
  t.equal((await site.call('review-records', { id })).item.version, version);
  await push({ BiosUuid: '4c4c4544-0042-3510-8054-b7c04f4d3532' });
  await t.rejects(site.decide('review-approve', { id, versions: { [id]: version } }), { code: 'ITEM_CHANGED' });
});

t.test('deciding the last page goes back to the one before it', async (t) => {
  await press('Next', list);
  await list.locator('[aria-busy=false] tbody tr:last-child:nth-child(3)').waitFor();
  const lastPage = page.url();
  await page.getByLabel('Select all on this page').check();
  await press('Dismiss 3', list);
  await press('Dismiss 3 items', dialog);
  await list.locator('tbody tr:nth-child(50)').waitFor();
  t.notMatch(page.url(), 'page=');
  await page.goto(lastPage.replace(/&item=\w+/, ''));
  await page.reload();
  await shows(t, list, 'The list ends here');
});

t.test('an export is whole, and follows the filter', async (t) => {
  await pushDoubts(1060);
  const lines = async () =>
    readFileSync(await exported('Export .csv'), 'utf8')
      .trim()
      .split('\r\n').length;
  await visit('review?kind=ambiguous');
  await shows(t, list, 'Nothing of this kind');
  t.equal(await lines(), 1);
  await visit('review');
  await shows(t, list, 'agree in HostName');
  t.equal(await lines(), 1 + 1055);
  t.match(await site.call('review-import', { by: 'ann' }, [(await exported('Export .xlsx')).split('/').at(-1)]), {
    left: { length: 0 },
  });
});

t.test('an import is tried first, and names the rows that it leaves', async (t) => {
  const [header, first, second] = readFileSync(await exported('Export .csv'), 'utf8').split('\r\n');
  site.write('answers.csv', [header, first.replace(',,', ',approve,'), second.replace(',,', ',maybe,')].join('\r\n'));
  await press('Import…', main);
  await dialog.getByLabel('File').setInputFiles(site.path('answers.csv'));
  await press('Dry run', dialog);
  await shows(t, dialog, /1 row left.*"maybe" is neither.*1 item to answer.*join a:.*2 CIs would change/);
  t.equal((await site.review()).length, 1055);
  site.write('answers.csv', 'saved again meanwhile');
  await press('Import 1 answer', dialog);
  await shows(t, dialog, /Imported answers.csv.*1 row left.*1 item answered/);
  t.equal((await site.review()).length, 1054);
});

t.test('no page had an error', async (t) => t.same(faults, []));
