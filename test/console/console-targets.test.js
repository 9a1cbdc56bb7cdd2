// The console in a real browser: a target's page, and what decisions do to a CMDB.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '../../dist/agent/support/setting-fields.js';
import { startSmax } from '../simulators/smax.js';
import { CommandSite, toJsonLines } from '../support/command.js';
import { launchBrowser, openPage, shows } from '../support/console-browser.js';
import { device, many } from '../support/estate.js';

const [live, next, browser] = await Promise.all([startSmax(t), startSmax(t), launchBrowser()]);
t.teardown(() => browser.close());
const alike = live.seed('Device', { HostName: 'alike', SerialNumber: 'OLD-77' });
next.seed('Device', { HostName: 'alike', SerialNumber: 'OLD-77' });
next.seed('Device', { HostName: 'web', SerialNumber: 'SER-WEB1', OsName: 'AIX' });
live.options.refuse = ({ properties }) => properties?.HostName === 'odd' && 'The name is reserved; see "review list".';

const site = new CommandSite(t, {
  sources: { a: { type: 'file', snapshot: true }, b: { type: 'file' } },
  targets: { live: live.settings, next: { ...next.settings, mapping: 'next.xml', paused: true } },
});
const xml = readFileSync(join(packageRoot, 'mappings/targets/smax.xml'), 'utf8');
site.write('next.xml', xml);
const web = device('web', { HostName: 'web', SerialNumber: 'SER-WEB1', OsName: '=Linux' });
const kept = [web, device('alike', { HostName: 'alike', SerialNumber: 'NEW-88' }), device('odd', { HostName: 'odd' })];
const pcs = many(60, (n) => device(`${n}`, { HostName: `pc${n}` }));
const push = (source, rows) => site.attempt('push', source, site.write(`${source}.jsonl`, toJsonLines(rows)));
const { url } = await site.start();
await push('a', [...kept, ...pcs]);
await push('b', [web]);

async function signedIn(name, role) {
  const { token } = await site.json('token', 'create', name, '--role', role);
  const { page, faults } = await openPage(browser, url);
  const [main, dialog] = [page.locator('main'), page.getByRole('dialog')];
  const button = (title, within = main) => within.getByRole('button', { name: title, exact: true });
  const visit = (path) => page.goto(`${url}/#/${path}`);
  await visit('');
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await main.getByRole('heading', { name: 'Overview' }).waitFor();
  const submit = async (title) => {
    await button(title, dialog).click();
    await dialog.waitFor({ state: 'detached' });
  };
  return { page, faults, main, dialog, button, visit, submit };
}

const [ann, rob] = await Promise.all([signedIn('ann', 'admin'), signedIn('rob', 'reviewer')]);
const devices = (smax) => smax.records('Device');
const named = (name) => devices(live).filter(({ HostName }) => HostName === name);

t.test('a refusal names its CI and reason, and an admin offers it again', async (t) => {
  const refusal = /ci-\d+ "odd": .*The name is reserved; see "review list"/;
  t.match(await site.run('status'), refusal);
  await shows(t, ann.main.getByRole('list', { name: 'What needs attention' }), refusal);
  await ann.main.getByRole('list', { name: 'Targets' }).getByRole('link', { name: 'live' }).click();
  await shows(t, ann.main.getByRole('table'), /odd.*The name is reserved/);
  await ann.main.getByRole('table').getByRole('link').click();
  await ann.main.getByRole('heading', { name: 'odd', level: 1 }).waitFor();
  await shows(t, ann.main, /live has refused it: .*see "review list"/);

  await rob.visit('targets');
  await rob.main.getByRole('link', { name: 'live' }).click();
  t.ok(await rob.button('Retry now').isDisabled());
  live.options.refuse = undefined;
  await ann.visit('targets/live');
  await ann.button('Retry now').click();
  await shows(t, ann.page.locator('.toasts'), 'live: 1 created, 1 waiting.');
  await shows(t, ann.main, 'No CI is refused');
  t.equal(named('odd').length, 1);
});

t.test('a typed id shows whose record it is, before it is taken', async (t) => {
  const [{ Id }] = named('pc1');
  await rob.visit('targets/live/waiting');
  await rob.main.getByRole('button', { name: /^Bind ci-/ }).click();
  await rob.dialog.getByLabel('Another record').check();
  await rob.dialog.getByLabel('Its id').fill(`${Id}`);
  await rob.button('Bind', rob.dialog).click();
  await shows(t, rob.dialog, /Device \d+ is pc1\..*the record of ci-\d+ “pc1”.*Take it from ci-/);
  await rob.submit('Cancel');
  t.same(await site.json('decision', 'list'), []);
});

t.test('a reviewer binds a CI that waits, and a choice on an older screen is refused', async (t) => {
  await rob.visit('cis/a:alike');
  await shows(t, rob.main, /It waits at live: .*Say which record it is on the Waiting tab of live\./);
  await rob.visit('review/notices');
  await shows(t, rob.main.locator('.lead'), 'on the Waiting tab of live.');
  t.notMatch(await rob.main.textContent(), '"bind');
  for (const { visit, main } of [ann, rob]) {
    await visit('targets/live/waiting');
    await main.getByRole('button', { name: /^Bind ci-/ }).click();
  }
  await rob.dialog.getByLabel(`Device ${alike}: alike`).check();
  await rob.submit('Bind');
  await shows(t, rob.main, 'No CI waits');
  await ann.dialog.getByLabel('None of them').check();
  await ann.button('Bind', ann.dialog).click();
  await shows(t, ann.dialog, /rob has bound ci-\d+ meanwhile/);
  await ann.submit('Cancel');
  t.match(named('alike'), { length: 1, 0: { Id: alike, SerialNumber: 'NEW-88' } });
});

t.test('a plan has its summary, examples and CSV, and only an admin applies it', async (t) => {
  await rob.visit('targets/next/plan');
  await shows(t, rob.main, /Queued CIs\s*63\D/);
  await shows(t, rob.main.getByRole('region', { name: 'Summary' }), /61 Device\s*61\s*Bind.*1\s*Waiting/);
  await shows(t, rob.main.getByRole('region', { name: /^Create/ }), 'The first 10 of 61');
  await shows(t, rob.main.getByRole('region', { name: /^Bind/ }), /OsName\s*AIX\s*=Linux/);
  await shows(t, rob.main.getByRole('region', { name: /^Waiting/ }), /It may be Device \d+: alike/);
  t.ok(await rob.button('Apply…').isDisabled());
  const [file] = await Promise.all([rob.page.waitForEvent('download'), rob.button('Download CSV').click()]);
  t.equal(readFileSync(await file.path(), 'utf8'), await site.run('plan', 'next', '--csv'));
  await rob.visit('targets/next/plan?where=true');
  await shows(t, rob.main, 'needs the role admin');
});

t.test('a wave is applied only as it was shown', async (t) => {
  const isRefused = async (meanwhile) => {
    await ann.button('Apply…').click();
    await meanwhile();
    const before = next.writes().length;
    await ann.button('Apply', ann.dialog).click();
    await shows(t, ann.dialog, 'The plan has changed since it was shown');
    t.equal(next.writes().length, before);
    t.ok(await ann.button('Apply', ann.dialog).isDisabled());
    await ann.submit('Cancel');
  };
  await ann.visit('targets/next/plan');
  await ann.button('Wave…').click();
  await ann.dialog.getByLabel('Condition').fill("Root['HostName'");
  await ann.button('Show its plan', ann.dialog).click();
  await shows(t, ann.dialog.getByRole('alert'), "The wave's condition");
  await ann.dialog.getByLabel('Condition').fill("Root['HostName'].startsWith('pc')");
  await ann.dialog.getByLabel('At most').fill('5');
  await ann.submit('Show its plan');
  await shows(t, ann.main.getByRole('region', { name: 'Summary' }), /: 5 Device/);
  await isRefused(() => site.write('next.xml', xml.replace('max-length="140"', 'max-length="139"')));
  await isRefused(() =>
    site.run('plan', 'next', '--where', "Root['HostName'].startsWith('pc')", '--limit', '5', '--apply'),
  );
  await ann.button('Apply…').click();
  await shows(t, ann.dialog, '5 records to create.');
  await ann.submit('Apply');
  await shows(t, ann.page.locator('.toasts'), 'Applied to next: 5 created');
  t.equal(devices(next).length, 12);
});

t.test('after a binding, the plan waits to be compared again', async (t) => {
  await ann.visit('targets/next/plan');
  await shows(t, ann.main.getByRole('status').first(), 'The whole plan');
  await ann.main.getByRole('button', { name: /^Bind ci-/ }).click();
  await ann.dialog.getByLabel('None of them').check();
  await ann.submit('Bind');
  await shows(t, ann.main, 'This plan is outdated');
  t.ok(await ann.button('Apply…').isDisabled());
  await ann.button('Compare again').click();
  await ann.main.getByRole('region', { name: /^Waiting/ }).waitFor({ state: 'detached' });
  t.ok(await ann.button('Apply…').isEnabled());
});

t.test('a split gives each part a record, and a join keeps the older', async (t) => {
  const [{ Id: older }] = named('web');
  await rob.visit('cis/a:web');
  await rob.button('Split off b:web').click();
  await rob.submit('Split');
  t.equal(named('web').length, 2);

  await rob.visit('cis/b:web');
  await rob.button('Join with…').click();
  await rob.dialog.getByLabel('The other CI').fill('a:web');
  await rob.dialog.getByRole('radio').check();
  await rob.submit('Join');
  await push('a', [{ ...web, attributes: { ...web.attributes, OsVersion: '13' } }, ...kept.slice(1), ...pcs]);
  t.same(
    named('web').map(({ Id, OsVersion }) => [Id === older, OsVersion]),
    [
      [true, '13'],
      [false, undefined],
    ],
  );
});

t.test('the command says from which CI it takes a record', async (t) => {
  const [{ Id }] = devices(next).filter(({ HostName }) => HostName.startsWith('pc'));
  t.match(await site.run('bind', 'a:odd', 'next', `${Id}`), /of next, taking it from ci-\d+ "pc\d+"/);
});

t.test('an approved retirement marks the records, and deletes none', async (t) => {
  await push('a', kept);
  const marked = () => devices(live).filter(({ HostName, Missing }) => Missing && HostName.startsWith('pc')).length;
  t.equal(marked(), 0);
  await rob.visit('review?kind=retirement');
  await rob.button('Approve retirement').click();
  await rob.submit('Approve retirement');
  t.equal(marked(), 60);
  t.same([...ann.faults, ...rob.faults], []);
});
