// A RabbitMQ channel's form and pairs, in a real browser and on a real broker.
import t from 'tap';
import { launchBrowser, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { signedInPage } from '../support/console-user.js';
import { gate, TOKEN } from '../support/events.js';
import { startRabbitMq } from '../support/rabbitmq.js';

const [rabbit, site, browser] = await Promise.all([startRabbitMq(t), ConsoleSite.start(t, {}), launchBrowser()]);
t.teardown(() => browser.close());
const { token } = (await site.ask('token-create', { name: 'bob' })).result;
const [ann, bob] = [await signedInPage(browser, site.url, TOKEN), await signedInPage(browser, site.url, token)];
const savedPairs = async () => (await site.ask('channel-list')).items.find(({ name }) => name === 'hosts').pairs;

async function fill({ field }, entries) {
  for (const [label, text] of Object.entries(entries)) await field(label).fill(text);
}

await t.test("a new channel's trial shows native records, and its messages name the form's fields", async (t) => {
  const { dialog, press, field } = ann;
  const trial = ann.named('region', 'What becomes of the sample');
  await ann.visit('channels');
  await press('New channel');
  await fill(ann, { 'Shift 1: from': 'id', 'Shift 1: to': 'key', 'Sample message': '{"id":"7","name":"web01"}' });
  await shows(t, trial, '"class" is missing');
  await fill(ann, { 'Default 1: field': 'class', 'Default 1: value': 'Device' });
  await shows(t, trial, /7Device\s*unidentifiable/i);

  await fill(ann, { 'Shift 2: from': 'id', 'Shift 2: to': 'attributes.HostName ' });
  await shows(t, dialog, 'Shift 1 has this field already');
  await fill(ann, { 'Shift 2: from': 'name' });
  await shows(t, dialog, '"attributes.HostName " starts or ends with a space');
  await fill(ann, { 'Shift 2: to': 'attributes..HostName' });
  await shows(t, trial, /^Shift 2: a path is names/);
  await fill(ann, { 'Shift 2: to': 'attributes.HostName' });
  await shows(t, trial, 'HostNameweb01');

  await fill(ann, { Name: 'hosts', Broker: rabbit.url, 'Organization id': 'acme', 'Project id': 'p1' });
  await press('Create', dialog);
  await shows(t, dialog.getByRole('alert'), 'Project name: is required with “Project id”');
  await field('Project name').fill('Hosts');
  await ann.submit('Create');
});

await t.test('a default has a type, and edits wait while another channel is chosen', async (t) => {
  await site.call('channel-create', { name: 'other', settings: { url: rabbit.url, organizationId: 'acme' } });
  await fill(ann, { 'Default 2: field': 'attributes.Cores', 'Default 2: value': 'four' });
  await ann.field('Default 2: type').selectOption('Number');
  await shows(t, ann.main, 'That is not a number');
  t.ok(await ann.named('button', 'Save pairs').isDisabled());
  await ann.field('Default 2: value').fill('4');
  await ann.named('link', 'other').click();
  await ann.named('region', 'other').waitFor();
  await shows(t, ann.main.getByRole('row', { name: /^hosts/ }), 'Unsaved');
  await ann.named('link', 'hosts').click();
  await ann.press('Save pairs');
  await shows(t, ann.page.locator('.toasts'), 'are saved');
  t.strictSame((await savedPairs()).default, { class: 'Device', 'attributes.Cores': 4 });
});

await t.test('of two edits, the later is merged with the earlier', async (t) => {
  await bob.visit('channels?channel=hosts');
  await fill(bob, { 'Shift 3: from': 'room', 'Shift 3: to': 'attributes.Location', 'Default 2: value': '8' });
  await fill(ann, { 'Shift 3: from': 'os', 'Shift 3: to': 'attributes.OsName', 'Default 2: value': '6' });
  // Held until the other has saved, so that no poll has warned of it.
  const [sent, held] = [gate(), gate()];
  await bob.page.route('**/channel-reshape', (route) => {
    sent.open();
    return held.passed.then(() => route.continue());
  });
  await bob.press('Save pairs');
  await sent.passed;
  await Promise.all([ann.page.waitForResponse('**/channel-reshape'), ann.press('Save pairs')]);
  held.open();
  await shows(t, bob.page.locator('.toasts'), 'have been changed since you opened them');
  await bob.press('Compare and merge…');
  await shows(t, bob.dialog, '1 conflict to settle');
  await bob.dialog.getByRole('radio', { name: /^Yours/ }).check();
  await bob.submit('Merge');
  await bob.press('Save pairs');
  await shows(t, bob.page.locator('.toasts'), 'are saved');
  t.notMatch(await bob.page.locator('.toasts').textContent(), /Nothing was saved|not yet saved/);
  t.strictSame(await savedPairs(), {
    shift: { id: 'key', name: 'attributes.HostName', os: 'attributes.OsName', room: 'attributes.Location' },
    default: { class: 'Device', 'attributes.Cores': 8 },
  });
});

await t.test('the operations refuse a stray space too', async (t) => {
  const pairs = { shift: { name: 'attributes.HostName ' }, default: {} };
  const settings = { url: rabbit.url, organizationId: 'acme', ...pairs };
  await t.rejects(site.call('channel-reshape', { name: 'hosts', ...pairs }), /ends with a space/);
  await t.rejects(site.call('channel-create', { name: 'spaced', settings }), /ends with a space/);
});

t.same([...ann.faults, ...bob.faults], [], 'no error, no breach of the policy, no other origin');
