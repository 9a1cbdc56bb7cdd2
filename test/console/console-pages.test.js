import fc from 'fast-check';
import t from 'tap';
import { downwards, pageFrom } from '../../dist/agent/operations/common/paging.js';
import { State } from '../../dist/agent/state/state.js';
import { forgetHistory } from '../../dist/agent/sync/jobs/retention.js';
import { eventually } from '../support/command.js';
import { ConsoleSite } from '../support/console-site.js';
import { device, Estate } from '../support/estate.js';
import { Desk } from '../support/events.js';

const hosts = (count, more) =>
  Array.from({ length: count }, (_, n) => device(`k${n}`, { HostName: `host${n}`, ...more }));

/** The rows of every page. */
async function walk(estate, name, input) {
  const rows = [];
  let cursor;
  do {
    const page = await estate.call(name, { ...input, cursor });
    if (page.rows.length > 50) throw new Error(`A page has ${page.rows.length} rows.`);
    rows.push(...page.rows);
    cursor = page.next;
  } while (cursor);
  return rows;
}

t.test('an index that is read upwards comes out downwards, with little reading for its first page', async (t) => {
  let reads = 0;
  const indexOf = (keys) =>
    async function* (lowest) {
      for (const key of keys.filter((key) => key >= lowest)) yield [key, reads++];
    };
  const keys = fc.uniqueArray(fc.oneof(fc.nat(60), fc.maxSafeNat()), { maxLength: 80, size: 'max' });
  const property = fc.asyncProperty(keys, fc.oneof(fc.nat(60), fc.maxSafeNat()), async (keys, highest) => {
    const found = [];
    for await (const [key] of downwards(indexOf(keys.sort((a, b) => a - b)), highest)) found.push(key);
    return String(found) === String(keys.filter((key) => key <= highest).reverse());
  });
  await t.resolves(fc.assert(property, { seed: 8, numRuns: 200 }));
  reads = 0;
  const many = Array.from({ length: 50_000 }, (_, n) => 1e15 + n * 1e6);
  t.equal((await pageFrom(downwards(indexOf(many), many.at(-1)), () => true)).next, String(many.at(-51)));
  t.ok(reads < 1000, `${reads} reads`);
});

t.test('a filter that nothing passes gives up after a stretch, and says where', async (t) => {
  function* endless() {
    for (let n = 0; ; n++) yield [n, n];
  }
  t.same(await pageFrom(endless(), () => false), { rows: [], next: '10000' });
});

t.test('CIs', async (t) => {
  const estate = await Estate.open(t, { a: { snapshot: true }, b: {} });
  const guests = hosts(120).map((host) => ({ ...host, relations: [{ type: 'RunsOn', key: 'esx' }] }));
  const esx = device('esx', { HostName: 'esx01', MacAddresses: ['b0:26:28:4a:10:01'], IpAddresses: ['192.0.2.11'] });
  await estate.push('a', [esx, ...guests, device('bare', { IpAddresses: ['192.0.2.77'] })]);
  await estate.push('a', [esx, ...guests.slice(1), device('bare', { IpAddresses: ['192.0.2.77'] })]);
  await estate.decide('join', { refs: ['a:k5', 'a:k6'] });
  const labels = async (input) => (await walk(estate, 'ci-list', input)).map(({ label }) => label).sort();
  t.same(
    (await walk(estate, 'ci-list')).map(({ ref }) => ref),
    (await estate.cis()).map(({ id }) => id),
  );
  t.same(await labels({ status: 'missing' }), ['host0']);
  t.same(await labels({ status: 'missing', search: 'OST1' }), []);
  const missingFrom = async (id) => (await estate.call('ci-list', { status: 'missing', cursor: `0-${id}` })).rows;
  const id = Number((await missingFrom(1))[0].ref.replace('ci-', ''));
  t.same([(await missingFrom(id)).length, (await missingFrom(id + 1)).length], [1, 0]);
  t.same(await labels({ class: 'ActualService' }), []);
  for (const search of ['B0-26-28-4A-10-01', ' ESX01 ', 'a:esx', 'esx', (await estate.ci('a:esx')).id, '192.0.2.1'])
    t.same(await labels({ search }), ['esx01'], search);
  const [exact, ...rest] = await walk(estate, 'ci-list', { search: 'host11' });
  t.same([exact.label, rest.length], ['host11', 10], 'an identifier comes before those that it is a part of');
  t.equal((await labels({ search: 'OST11' })).length, 11);
  t.match(await walk(estate, 'ci-list', { search: 'bare' }), [{ ref: 'a:bare', status: 'held' }]);
  t.equal((await estate.call('ci-relations', { ref: 'a:esx' })).incoming.length, 118);
  t.match(await estate.call('ci-relations', { ref: 'a:k9' }), { outgoing: [{ type: 'RunsOn', label: 'esx01' }] });
});

t.test('runs', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {} });
  const lastRun = async () => (await estate.call('run-list')).rows[0].id;
  const diffOf = (id) => walk(estate, 'run-diff', { id });
  await estate.push('a', [...hosts(60, { OsName: 'Debian 11' }), ...Array(55).fill('not JSON')]);
  const first = await lastRun();
  await estate.push('a', hosts(1, { OsName: 'Debian 12', Owner: 'ops' }));
  const second = await lastRun();
  const created = await diffOf(first);
  t.equal(created.length, 60);
  t.same(
    created.find(({ label }) => label === 'host0').fields.map(({ field, to }) => [field, to]),
    [
      ['(members)', ['a:k0']],
      ['HostName', 'host0'],
      ['OsName', 'Debian 11'],
    ],
    'a created CI shows the values that it had then',
  );
  t.match(await diffOf(second), [
    {
      op: 'update',
      fields: [
        { from: 'Debian 11', to: 'Debian 12' },
        { from: null, to: 'ops' },
      ],
    },
  ]);
  t.equal((await walk(estate, 'run-rejections', { id: first })).length, 55);
  t.same(await walk(estate, 'run-rejections', { id: second }), []);

  const failing = estate.agent.staging.stage('a', { snapshot: false, describeFailure: String }, () =>
    Promise.reject('cut off'),
  );
  await failing.catch(() => {});
  for (let n = 0; n < 56; n++) await estate.push(n % 14 ? 'a' : 'b', hosts(1, { OsName: `Linux ${n}` }));
  t.match(await diffOf(second), [{ op: 'update', fields: { length: 2 } }], 'later runs do not push its changes out');
  await forgetHistory(estate.agent.store.writerFor('jobs'), estate.now(), false);
  t.match(await diffOf(second), [{ op: 'update', forgotten: true }], 'once its history has expired, it says so');
  const all = (await estate.call('staging-list')).items.reverse();
  t.match(
    await walk(estate, 'run-list'),
    all.map(({ id, status }) => ({ id, status })),
  );
  for (const source of ['a', 'b']) {
    const ids = (runs) => runs.map(({ id }) => id);
    t.same(ids(await walk(estate, 'run-list', { source })), ids(all.filter((run) => run.source === source)));
  }

  await estate.push('b', hosts(900, { Description: 'x'.repeat(200) }));
  const [{ timestamp: id }] = (await estate.call('run-show', { id: await lastRun() })).rows;
  const parts = [await estate.call('chunk-show', { id })];
  while (parts.at(-1).next) parts.push(await estate.call('chunk-show', { id, cursor: parts.at(-1).next }));
  t.ok(parts.length > 1);
  t.ok(
    parts.flatMap(({ lines }) => lines.map(({ text }) => text)).join('') ===
      (await estate.agent.staging.chunk(id)).body,
  );
});

t.test('review items and decisions', async (t) => {
  const estate = await Estate.open(t, { a: { snapshot: true }, b: {} });
  await estate.push('a', hosts(130));
  await estate.push('a', hosts(10));
  await estate.push(
    'b',
    hosts(70).map(({ key }) => device(key, { OsName: 'Linux' })),
  );
  const [retirement, ...held] = await walk(estate, 'review-page');
  t.match(retirement, { kind: 'retirement', approval: /^approve retirement/ });
  t.equal(new Set(held.map(({ id }) => id)).size, 70);
  t.equal(new Set((await walk(estate, 'review-records', { id: retirement.id })).map(({ ref }) => ref)).size, 120);

  const ids = held.slice(0, 55).map(({ id }) => id);
  const { decisions, refused } = await estate.decide('review-decide', { ids: ['closed', ...ids], verdict: 'dismiss' });
  t.same([decisions.length, refused.map(({ id }) => id)], [55, ['closed']]);
  t.same(
    (await walk(estate, 'review-page', { dismissed: true })).map(({ id }) => id),
    ids,
  );
  t.equal((await walk(estate, 'review-page', { kind: 'unidentifiable' })).length, 15);
  t.same(await walk(estate, 'decision-page'), decisions.reverse());
});

t.test('tickets, events and their failures come newest first', async (t) => {
  const desk = await Desk.start(t, { events: { queue: { interval: '10ms', maxEventBytes: 4000 } } });
  await desk.call('topic-add', { name: 'all' });
  const ids = [];
  for (let n = 1; n <= 60; n++) {
    const ticket = { description: n % 30 ? 'Down' : 'x'.repeat(5000), severity: 'Major', ticketType: 'incident' };
    ids.unshift((await desk.call('ticket-create', { ticket })).id);
  }
  const rowsIn = async (state) => (await walk(desk, 'event-queue-page', { state })).map(({ ticket }) => ticket);
  await eventually(async () => (await rowsIn('Error')).length + (await rowsIn('Completed')).length === 60);
  const published = ids.filter((id) => id !== 'tt-30' && id !== 'tt-60');
  t.same(await rowsIn(), ids);
  t.same([await rowsIn('Error'), await rowsIn('Completed'), await rowsIn('New')], [['tt-60', 'tt-30'], published, []]);
  t.same(
    (await walk(desk, 'topic-events', { topic: 'all' })).map(({ correlationId }) => correlationId),
    published,
  );
  t.same(
    (await walk(desk, 'ticket-page', { status: 'open' })).map(({ id }) => id),
    ids,
  );
  t.same(await walk(desk, 'ticket-page', { status: 'closed' }), []);
});

t.test('the console gets the start of a long diff, and its true length', async (t) => {
  const site = await ConsoleSite.start(t, { a: { type: 'file', watch: 'in', settleFor: '1ms' } });
  await site.call('source-pause', { source: 'a' });
  site.write(
    'in/hosts.jsonl',
    `${hosts(1200)
      .map((host) => JSON.stringify(host))
      .join('\n')}\n`,
  );
  const { items, emitted } = await site.ask('push', { source: 'a', dryRun: true });
  t.same([items.length, emitted], [1000, 1200]);
});

t.test("a created channel's pairs can be replaced, also for the next start", async (t) => {
  const estate = await Estate.open(t, { a: {} });
  const state = new State(estate.agent.store.writerFor('sources'));
  const settings = { type: 'rabbitmq', url: 'amqp://127.0.0.1:1', organizationId: 'acme' };
  // As "channel create" leaves it, which would need a broker.
  state.channels.put('hosts', { kind: 'created', at: 1, settings });
  await state.commit();
  await estate.reopen();
  const versionNow = () => estate.agent.sources.require('hosts').source.reader().version;
  const before = versionNow();
  const pairs = { shift: { id: 'key', name: 'attributes.HostName' }, default: { class: 'Device' } };
  await t.rejects(
    estate.call('channel-reshape', { name: 'hosts', ...pairs, shift: { 'a//b': 'c' } }),
    /none may be empty/,
  );
  await t.rejects(estate.call('channel-reshape', { name: 'a', ...pairs }), { code: 'CONFIGURED' });
  await estate.call('channel-reshape', { name: 'hosts', ...pairs });
  t.not(versionNow(), before);
  await estate.reopen();
  const { outcomes } = await estate.call('channel-try', { channel: 'hosts', sample: '{"id":"7","name":"web01"}' });
  t.match(outcomes, [{ class: 'Device', key: '7', attributes: { HostName: 'web01' } }]);
});
