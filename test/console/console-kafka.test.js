// The console in a real browser, with Apache Kafka as a channel's broker and as the event bus.
import t from 'tap';
import { eventually } from '../support/command.js';
import { launchBrowser, shows } from '../support/console-browser.js';
import { ConsoleSite } from '../support/console-site.js';
import { signedInPage } from '../support/console-user.js';
import { device } from '../support/estate.js';
import { TOKEN } from '../support/events.js';
import { startKafka } from '../support/kafka.js';

const [kafka, browser] = await Promise.all([startKafka(t), launchBrowser()]);
t.teardown(() => browser.close());
const site = new ConsoleSite(t);
t.teardown(() => site.close());
await site.restart({ events: { bus: { type: 'kafka', ...kafka.settings } } });
const { page, faults, main, dialog, named, press, submit, visit, field } = await signedInPage(browser, site.url, TOKEN);
const host = (name) => device(name, { HostName: name });

await t.test('a Kafka channel is tried, created, read, paused and deleted', async (t) => {
  const topic = await kafka.createTopic();
  await visit('channels');
  await press('New channel');
  await field('Name').fill('hosts');
  await field('Type').selectOption('Kafka');
  await field('Brokers').fill(kafka.settings.brokers.join());
  await field('Topic').fill('no spaces');
  await field('Sample message').fill(JSON.stringify(host('web00')));
  await shows(t, named('region', 'What becomes of the sample'), 'HostNameweb00');
  await press('Create', dialog);
  await shows(t, dialog.getByRole('alert'), /^Topic: /);
  await field('Topic').fill(topic);
  await press('Create', dialog);
  await shows(t, dialog.getByRole('alert'), /Kafka at .*“Use TLS”/);
  t.same((await site.ask('channel-list')).items, [], 'a broker that cannot be used is refused');
  await field('Use TLS').uncheck();
  await submit('Create');

  await kafka.publish(topic, [host('web01'), host('web02')]);
  await eventually(async () => (await site.cis()).length === 2);
  await visit('cis');
  await shows(t, main.locator('tbody'), /web01.*web02/);

  await visit('channels');
  await press('Pause hosts');
  await named('button', 'Resume hosts').waitFor();
  await kafka.publish(topic, [host('web03')]);
  await shows(t, main.locator('tbody td.figure').first(), 'unknown');
  t.equal((await site.cis()).length, 2, 'the message waits at the broker');
  await press('Resume hosts');
  await eventually(async () => (await site.cis()).length === 3);

  await press('Delete hosts');
  await submit('Delete');
  await shows(t, main, 'No channels yet');
  t.equal((await kafka.messages(topic)).length, 3, 'its topic stays');
});

await t.test("a new topic gets a new ticket's event on the broker", async (t) => {
  await visit('tickets/topics');
  await press('New topic');
  await dialog.getByLabel('Name', { exact: true }).fill('critical');
  await field('Content query').fill('troubleTicket.severity=Critical');
  await submit('Create');
  await visit('tickets');
  for (const severity of ['Minor', 'Critical']) {
    await press('New ticket');
    await field('Title').fill(`${severity} trouble`);
    await field('Description').fill('The disk is full.');
    await dialog.getByLabel('Severity', { exact: true }).selectOption(severity);
    await submit('Create');
  }
  await shows(t, page.locator('tbody'), 'Critical trouble');
  await site.settled();
  const events = (await kafka.messages('critical')).map(({ value }) => JSON.parse(value));
  t.same([...new Set(events.map(({ event }) => event.troubleTicket.name))], ['Critical trouble']);
  t.equal(events[0].eventType, 'TroubleTicketCreateEvent');
});

t.same(faults, [], 'no error, no breach of the policy, no other origin');
