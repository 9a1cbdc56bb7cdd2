// The mapping editor in a real browser: two people at one file, unsaved edits, and checks against staged data.
import t from 'tap';
import { eventually } from '../support/command.js';
import { launchBrowser, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { signedInPage } from '../support/console-user.js';
import { gate } from '../support/events.js';

const FILE = 'mappings/hosts.xml';
const ORIGINAL = `<integration>
  <target_entities>
    <source_instance query-name="hosts*" root-element-name="Root">
      <target_entity name="Device" key="Root['Id']">
        <target_mapping name="HostName" datatype="STRING" value="Root['Name']"/>
        <target_mapping name="Location" datatype="STRING" value="Root['Room']"/>
      </target_entity>
    </source_instance>
  </target_entities>
</integration>
`;
const withCall = (text, column, method) => text.replace(`Root['${column}']`, `$&.${method}()`);

const sources = Object.fromEntries(
  ['hosts', 'json', 'idle'].map((name) => [name, { type: 'file', mapping: `mappings/${name}.xml` }]),
);
const files = Object.fromEntries(Object.values(sources).map(({ mapping }) => [mapping, ORIGINAL]));
const [site, browser] = await Promise.all([ConsoleSite.start(t, sources, { files }), launchBrowser()]);
t.teardown(() => browser.close());
function push(source, file, content) {
  site.write(file, content);
  return site.call('push', { source }, [file]);
}
await push('hosts', 'hosts.csv', 'Id,Name,Room,Note\n1,web01,Hall 1,\n2,web02,Hall 2,\n');
await push('json', 'hosts.jsonl', '{"Id":"1","Name":"db01","Room":"Hall 3"}\n');

async function editorOf(name) {
  const { token } = (await site.ask('token-create', { name })).result;
  const user = await signedInPage(browser, site.url, token);
  await user.visit('mappings/hosts.xml?tab=versions');
  const xml = user.field('Mapping XML');
  return {
    ...user,
    xml,
    problems: user.named('status', 'Problems'),
    async type(text) {
      await xml.press('Control+A');
      await user.page.keyboard.insertText(text);
    },
    async save() {
      await user.press('Save…');
      await user.submit('Save');
    },
  };
}
const [ann, bob] = [await editorOf('ann'), await editorOf('bob')];
const merged = withCall(withCall(ORIGINAL, 'Name', 'toUpperCase'), 'Room', 'trim');

await t.test('a refused save is merged, and Undo cannot take the other change out again', async (t) => {
  await ann.type(withCall(ORIGINAL, 'Name', 'toUpperCase'));
  await bob.type(withCall(ORIGINAL, 'Room', 'trim'));
  await bob.press('Save…');
  await ann.save();
  await bob.press('Save', bob.dialog);
  await shows(t, bob.dialog.getByRole('alert'), 'has been changed by ann');
  await bob.submit('Cancel');
  await bob.press('Compare and merge…');
  await shows(t, bob.named('region', 'Their changes').locator('ins'), 'toUpperCase');
  await bob.submit('Merge');
  await bob.xml.press('Control+Z');
  await bob.save();
  t.equal(site.read(FILE), merged);

  await shows(t, ann.xml, 'trim()');
  await ann.xml.press('Control+Z');
  t.match(await ann.xml.textContent(), 'trim()', 'nor in an editor that has followed the file by itself');
});

await t.test('a conflict must be settled, and a new line below it is no part of it', async (t) => {
  const vendor = `<target_mapping name="Vendor" datatype="STRING" value="'Dell'"/>`;
  const edited = (call) => merged.replace('trim', call).replace(/(?<=Root\['Room'\].*\n)/, `${vendor}\n`);
  await ann.type(merged.replace('trim', 'toLowerCase'));
  await bob.type(`${edited('toUpperCase')}<!-- bob -->`);
  await ann.save();
  await bob.press('Compare and merge…');
  await bob.press('Merge', bob.dialog);
  await shows(t, bob.dialog, '1 conflict to settle');
  t.equal(await bob.dialog.getByRole('radio').count(), 2, 'both would map the attribute twice');
  await bob.dialog.getByRole('radio', { name: /^Theirs/ }).check();
  await bob.submit('Merge');
  await bob.save();
  t.equal(site.read(FILE), `${edited('toLowerCase')}<!-- bob -->`);
  t.match(site.read(FILE), vendor);
});

await t.test('neither an old report nor a version drops an edit unasked', async (t) => {
  await bob.type(`${merged}<!-- tried -->`);
  const held = gate();
  await bob.page.route('**/draft-impact', (route) => held.passed.then(() => route.continue()));
  await bob.press('What would change?');
  await bob.submit('Go on in the background');
  held.open();
  await bob.type(`${merged}<!-- later -->`);
  await bob.page.getByRole('button', { name: /see the report/ }).click();
  await shows(t, bob.dialog, 'You have edited the text since this report');
  t.equal(await bob.named('button', 'Save…', bob.dialog).count(), 0);
  await bob.submit('Close');

  await bob.press('Load version 1');
  await shows(t, bob.dialog, /will be lost.*later/);
  await bob.submit('Cancel');
  await bob.visit('mappings');
  await shows(t, bob.main.getByRole('row', { name: /hosts/ }), 'Unsaved');
  await bob.visit('mappings/hosts.xml?tab=versions');
  await shows(t, bob.xml, 'later');
  await bob.press('Load version 1');
  await bob.submit('Discard and load');
  await bob.save();
  t.equal(site.read(FILE), ORIGINAL);
});

await t.test('what would stop the source shows on its line, and is saved only if confirmed', async (t) => {
  for (const [from, to, complaint] of [
    ["'Room'", "'Rooom'", /Line 6This would stop hosts: .*no column "Rooom".*Did you mean "Room"/],
    [` key="Root['Id']"`, '', /Line 3This would stop hosts: every <target_entity> needs key=/],
    ['hosts*', 'hots*', /Line 3This would stop hosts: No query-name in this mapping matches the file hosts.csv/],
    ["'Id'", "'Note'", /Line 4Every record of the 2 rows tried from hosts would be rejected: key: it is missing/],
  ]) {
    const text = ORIGINAL.replace(from, to);
    await bob.type(text);
    await shows(t, bob.problems, complaint);
    const { digest: base } = (await site.ask('mapping-read', { name: 'hosts.xml' })).result;
    t.equal((await site.ask('mapping-save', { name: 'hosts.xml', base, text })).error?.code, 'WOULD_BREAK');
  }
  await bob.press('Save…');
  await shows(t, bob.dialog.getByRole('alert'), 'would be rejected');
  await bob.dialog.getByRole('checkbox').check();
  await bob.submit('Save');
  t.match(site.read(FILE), "'Note'");
});

await t.test('a field that no row has is a warning, and with nothing staged the editor says so', async (t) => {
  await ann.visit('mappings/json.xml');
  await shows(t, ann.problems, 'No problems');
  await ann.type(ORIGINAL.replace("'Room'", "'Rooom'"));
  await shows(t, ann.problems, /Line 6No value came from "Rooom"/);
  await shows(t, ann.page.locator('.cm-line:has(.cm-lintRange-warning)'), 'Location');
  await ann.save();
  await ann.visit('mappings/idle.xml');
  await shows(t, ann.problems, /^Nothing of idle is staged/);
  await ann.type(ORIGINAL.replace(` key="Root['Id']"`, ''));
  await shows(t, ann.problems, 'Line 3This would stop idle');
});

await t.test('an idle query-name and a filter that passes nothing are warnings, and every feed is tried', async (t) => {
  const [feed] = / *<source_instance.*<\/source_instance>\n/s.exec(ORIGINAL);
  const both = ORIGINAL.replace(feed, feed + feed.replace('hosts*', 'spares*'));
  const check = async (text) => (await site.ask('draft-check', { name: 'json.xml', text })).result.findings;
  t.match(await check(both), [{ effect: 'doubt', line: 9, message: /"spares\*" matches nothing/ }]);
  t.match(await check(ORIGINAL.replace('key=', 'is-valid="false" key=')), [{ effect: 'doubt', message: /No record/ }]);

  site.write('mappings/json.xml', both);
  site.write('hosts.csv', `Id,Name,Room\n${Array.from({ length: 1100 }, (_, n) => `${n},pc${n},Hall 1\n`).join('')}`);
  site.write('spares.csv', 'Id,Name,Room\ns1,spare01,Hall 1\n');
  await site.call('push', { source: 'json' }, ['hosts.csv', 'spares.csv']);
  t.match(await check(both.replace(/(spares.*)'Room'/s, "$1'Rom'")), [{ effect: 'stops', line: 12 }]);
  const text = ORIGINAL.replace("'Id'", "'Note'");
  const { rows } = (await site.ask('draft-preview', { name: 'hosts.xml', text })).result.sample;
  t.match(rows[0].outcome.rejected, /^hosts.xml:4: key/, 'the preview names the file, not a scratch copy');
});

await t.test('a form with typed content asks before Esc, the cross or Back closes it', async (t) => {
  const { page, dialog, press, field } = ann;
  await ann.visit('channels');
  await press('New channel');
  await field('Name').press('Escape');
  await dialog.waitFor({ state: 'detached' });
  await press('New channel');
  await field('Name').fill('zabbix');
  const escapeThrice = async () => {
    for (let times = 0; times < 3; times++) await page.keyboard.press('Escape');
  };
  for (const leave of [escapeThrice, () => press('Close this dialog'), () => page.goBack()]) {
    await leave();
    await press('Keep editing');
    t.equal(await field('Name').inputValue(), 'zabbix');
  }
  await page.keyboard.press('Escape');
  await press('Discard', dialog);
  await eventually(async () => (await page.locator('dialog').count()) === 0);
});

t.same([...ann.faults, ...bob.faults], [], 'no error, no breach of the policy, no other origin');
