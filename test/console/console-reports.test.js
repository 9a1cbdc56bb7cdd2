// The console in a real browser: the reports.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { CommandSite } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { DAY, device, many } from '../support/estate.js';

const [site, browser] = await Promise.all([
  ConsoleSite.start(t, { scan: { type: 'file' }, register: { type: 'file' } }),
  launchBrowser(),
]);
t.teardown(() => browser.close());
const host = (n, more) => device(`${n}`, { HostName: `pc${n}`, SerialNumber: `SER-${n}-${n * 7919}`, ...more });
await site.push(
  'scan',
  many(1100, (n) => host(n, { Owner: n < 5 ? '=Bob' : undefined })),
);
for (const owned of [10, 20, 30]) {
  site.clockOffset += DAY;
  await site.push(
    'register',
    many(40, (n) => host(n, { Owner: n < owned ? 'Ann' : undefined })),
  );
  await site.agent.figures.takeIfDue();
}
const commands = Object.assign(new CommandSite(t), { folder: site.folder });
const { token } = (await site.ask('token-create', { name: 'vic', role: 'viewer' })).result;

const { page, faults } = await openPage(browser, site.url);
const main = page.locator('main');
const region = (name) => main.getByRole('region', { name, exact: true });
const visit = (path) => page.goto(`${site.url}/#/${path}`);
await visit('reports');
await page.getByLabel('Token').fill(token);
await page.keyboard.press('Enter');

async function equalsCommand(t, button, ...words) {
  const [file] = await Promise.all([page.waitForEvent('download'), main.getByRole('button', { name: button }).click()]);
  const printed = await commands.run('report', ...words, '--csv');
  t.equal(readFileSync(await file.path(), 'utf8'), printed);
}

t.test('coverage narrows to a combination, pages its rows, and downloads all of them', async (t) => {
  await shows(t, region('Summary'), /scan\s*1,060.*scan \+ register\s*40/);
  await region('Summary').getByRole('link', { name: 'scan', exact: true }).click();
  await page.waitForURL(/source=scan&notIn=register$/);
  await shows(t, region('CIs and held records'), /Review\s*pc40\s*ci/);
  await equalsCommand(t, 'Download CSV', 'coverage', '--source', 'scan', '--not-in', 'register');
  await main.getByRole('button', { name: 'Next' }).click();
  await main.getByRole('link', { name: 'pc91', exact: true }).click();
  await main.getByRole('heading', { name: 'pc91', level: 1 }).waitFor();
});

t.test('conflicts show each side, and a wrong filter says so at its field', async (t) => {
  await visit('reports/conflicts');
  await shows(t, region('Summary'), /Owner\s*register and scan\s*5/);
  await shows(t, region('Conflicts'), /=Bob scan:1.*Ann register:1/);
  await equalsCommand(t, 'Download CSV', 'conflicts');
  await main.getByLabel('Value', { exact: true }).fill('laptop');
  await page.keyboard.press('Enter');
  await shows(t, main.locator('.toolbar').getByRole('alert'), 'Write it as Owner=Ann');
  t.notMatch(page.url(), 'laptop');
});

t.test('completeness has a trend, and leads to the CIs that lack a value', async (t) => {
  await visit('reports/completeness?attribute=Owner');
  await shows(t, region('Summary'), /register\s*75\.0%/);
  await shows(t, region('Trend'), /register, \S+: 25\.0%register, \S+: 50\.0%register, \S+: 75\.0%/);
  t.notMatch(await main.textContent(), 'Choose an attribute');
  await equalsCommand(t, 'Download CSV', 'completeness', '--attribute', 'Owner');
  await equalsCommand(t, 'Download the trend', 'completeness', '--attribute', 'Owner', '--trend');
  await main.getByRole('link', { name: 'CIs without' }).click();
  await shows(t, region('Summary'), /scan\s*1,060.*scan \+ register\s*10/);
});

t.test('freshness is read once, while the status is polled', async (t) => {
  await visit('reports/freshness?source=scan');
  await shows(t, region('Summary'), /scan\s*100\.0%/);
  await shows(t, region('Trend'), 'scan, ');
  const asked = new Set();
  page.on('request', (request) => asked.add(request.url().split('/').at(-1)));
  for (let polls = 0; polls < 2; polls++) await page.waitForResponse(/status$/);
  t.same([...asked], ['status']);
  t.same(faults, []);
});
