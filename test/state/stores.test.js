import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, renameSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { IdSet } from '../../dist/agent/state/id-set.js';
import { Overlay } from '../../dist/agent/state/overlay.js';
import { LevelStore } from '../../dist/agent/state/store.js';
import { RunKeys } from '../../dist/agent/sync/ingest/run-keys.js';
import { openLevel } from '../../dist/staging/open-level.js';
import { Staging } from '../../dist/staging/staging.js';
import { DAY, device, Estate, levelStoreOf } from '../support/estate.js';
import { scratchFolder } from '../support/scratch.js';
import { loadStores, readFixture } from '../support/stored-fixture.js';

const options = { snapshot: true, describeFailure: (error) => error.message };
const chunk = (body) => ({ name: 'feed', format: 'text', records: 1, body });
const stage = (staging, source, ...bodies) =>
  staging.stage(source, options, async (writer) => {
    for (const body of bodies) await writer.append(chunk(body));
  });

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

t.test('timestamps rise strictly, whatever the clock, restarts and retention do', async (t) => {
  const folder = scratchFolder(t);
  let now = 1_800_000_000_000;
  const timestamps = [];
  for (const step of [0, -DAY, 0, 5]) {
    now += step;
    const staging = await Staging.open(folder, () => now);
    const run = await stage(staging, 'a', 'one', 'two');
    timestamps.push(run.id, ...(await all(staging.headers(run.id))).map(({ timestamp }) => timestamp), run.end);
    t.equal((await staging.expire(Infinity, () => true)).length, 1);
    await staging.close();
  }
  t.same(
    timestamps,
    [...new Set(timestamps)].sort((a, b) => a - b),
  );
});

t.test('runs are offered whole, by source, in the order of their ends', async (t) => {
  const staging = await Staging.open(scratchFolder(t));
  t.teardown(() => staging.close());
  let inner;
  const outer = await staging.stage('a', options, async (writer) => {
    await writer.append(chunk('first'));
    inner = await stage(staging, 'a', 'between');
    await stage(staging, 'ab', 'another source');
    t.same(
      (await all(staging.runsAfter('a', 0))).map(({ id }) => id),
      [inner.id],
      'not while it is being staged',
    );
    await Promise.all([writer.append(chunk('second')), writer.append(chunk('third é😀'))]);
  });
  await t.rejects(staging.stage('a', options, () => Promise.reject(new Error('gave up'))));
  t.same(
    (await all(staging.runsAfter('a', 0))).map(({ id }) => id),
    [inner.id, outer.id],
  );
  t.equal(await staging.nextRun('a', outer.end), undefined);
  t.same(
    (await all(staging.chunks(outer.id))).map(({ body }) => body),
    ['first', 'second', 'third é😀'],
  );
});

t.test('retention frees the disk, but only of what is old and processed', async (t) => {
  const folder = scratchFolder(t);
  const size = () => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  let now = 0;
  const staging = await Staging.open(folder, () => now);
  t.teardown(() => staging.close());
  const megabytes = (count) => Array.from({ length: count }, () => randomBytes(750_000).toString('base64'));
  const old = await stage(staging, 'a', ...megabytes(12));
  const unprocessed = await stage(staging, 'b', 'waits');
  await t.rejects(
    staging.stage('a', options, (writer) => writer.append(chunk('half')).then(() => Promise.reject(new Error('cut')))),
  );
  now = 20 * DAY;
  const recent = await stage(staging, 'a', ...megabytes(1));
  t.ok(size() > 12_000_000);

  await staging.expire(10 * DAY, ({ source }) => source === 'a');
  t.same(
    (await all(staging.runs())).map(({ id }) => id),
    [unprocessed.id, recent.id],
  );
  t.same(await all(staging.headers(old.id)), []);
  t.same(staging.totals, { runs: 2, chunks: 2, bytes: unprocessed.bytes + recent.bytes });
  t.ok(size() < 2_000_000, `${size()} bytes are left`);
});

t.test('a push expires staging after 30 days, and the CIs stay', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  const runsAfter = async (days) => {
    estate.clockOffset = days * DAY;
    await estate.push('a', [device(`${days}`, { HostName: `day${days}` })]);
    return (await estate.call('staging-list')).items.length;
  };
  t.same([await runsAfter(0), await runsAfter(29), await runsAfter(31)], [1, 2, 2]);
  t.equal((await estate.cis()).length, 3);
});

t.test('a store of a later format is refused', async (t) => {
  for (const [open, format, refusal] of [
    [LevelStore.open, '3', /has format 3; this release reads formats 1 and 2/],
    [Staging.open, '2', /has format 2; this release reads format 1/],
  ]) {
    const folder = scratchFolder(t);
    const database = await openLevel(folder);
    await database.put('format', format);
    await database.close();
    await t.rejects(open(folder), refusal);
  }
});

t.test('the stores of format 1 open whole', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  await loadStores(estate, 'format-1');
  const expected = JSON.parse(readFixture('format-1/expected.json'));
  estate.clockOffset = Date.parse(expected.review[0].openedAt) - Date.now();
  await estate.reopen({ a: { snapshot: true }, b: { priority: 50 } });
  const review = (await estate.review()).map(({ notice: _, ...stored }) => stored);
  t.same({ cis: await estate.cis(), review }, expected);
  t.match(await estate.call('ticket-show', { id: 'tt-1' }), { description: 'Orders time out' });

  t.match(await estate.call('replay', { source: 'b' }), {
    unchanged: 3,
    rejected: 1,
    targets: { journal: { created: 5 } },
  });
  t.same(await estate.cis(), expected.cis, 'staged chunks, matches, the split and the pin are all still read');
  t.match(await estate.push('b', [device('z', { HostName: 'late' }, { observedAt: '2026-05-01T00:00:00Z' })]), {
    created: 0,
  });
  t.match(await estate.push('a', [device('back', { SerialNumber: 'OLD-777Z' })]), { merged: 1 });
});

t.test('an overlay reads as if its writes had happened, and leaves its base alone', async (t) => {
  const [base, changes] = await Promise.all([
    LevelStore.openScratch(scratchFolder(t)),
    LevelStore.openScratch(scratchFolder(t)),
  ]);
  t.teardown(() => Promise.all([base.close(), changes.close()]));
  const key = (number) => `k/${String(number).padStart(5, '0')}`;
  const original = Array.from({ length: 2500 }, (_, i) => [key(2 * i + 10), '"old"']);
  const writes = [
    [key(1), '"before"'],
    [key(10), undefined],
    [key(2008), '"edge"'],
    [key(2009), '"between"'],
    [key(9000), '"after"'],
    [key(9001), undefined],
  ];
  await base.write(original);
  const overlay = new Overlay(base, changes);
  await overlay.write(writes);
  const scan = async (store) => (await all(store.scan({ gte: 'k/', lt: 'k0' }))).flat();
  const expected = [...new Map([...original, ...writes])].filter(([, value]) => value).sort();
  t.equal(JSON.stringify(await scan(overlay)), JSON.stringify(expected));
  t.same(
    [overlay.get(key(10)), ...(await overlay.getMany([key(1), key(10), key(12)]))],
    [undefined, '"before"', undefined, '"old"'],
  );
  await overlay.clear({ gte: 'k/', lt: 'k0' });
  t.same([await scan(overlay), (await scan(base)).length], [[], original.length]);
});

t.test('with a view and a scan open through many compactions, no key falls back and the view stays', async (t) => {
  const folder = scratchFolder(t);
  const store = await LevelStore.openScratch(folder);
  t.teardown(() => store.close());
  const range = { gte: 'k/', lt: 'k0' };
  const filler = randomBytes(100_000).toString('base64');
  const original = Array.from({ length: 2400 }, (_, i) => [`k/${i}${['', '\uffee', '😀'][i % 3]}`, `0 ${i}`]);
  await store.write([...original, ['k/\uffee', '0'], ['k/😀', '0'], ['gone/1', 'kept']]);
  const before = (await all(store.scan(range))).flat();
  const view = (await store.freeze())();
  const scan = store.scan(range);
  const scanned = [(await scan.next()).value];

  // Under a snapshot of its own, LevelDB 1.20 gives dozens of stale values here.
  const latest = new Map();
  let [stale, random] = [0, 1];
  for (let round = 1; round < 600; round++) {
    const writes = Array.from({ length: 20 }, (_, i) => {
      random = (random * 48_271) % 2_147_483_647;
      const key = `k/${round % 3 ? 100 + (round >> 5) * 20 + i : random % 500}`;
      latest.set(key, round);
      return [key, `${round} ${filler.substr(random % 90_000, 8000)}`];
    });
    await store.write(writes);
    for (const [key, written] of latest) if (Number.parseInt(store.get(key), 10) !== written) stale += 1;
  }
  t.equal(stale, 0);

  await store.write(Array.from({ length: 25_000 }, (_, i) => [`k/9${i}x`, 'new']));
  await store.write([
    ['k/😀', undefined],
    ['k/\uffee', '1'],
    ['k/999', undefined],
    ['work/1', 'queued'],
  ]);
  await store.clear({ gte: 'gone/', lt: 'gone0' });
  t.equal(readdirSync(join(folder, 'moments')).length, 1, 'part of what the view keeps is on disk');
  t.equal(JSON.stringify((await all(view.scan(range))).flat()), JSON.stringify(before));
  t.equal(JSON.stringify([...scanned, ...(await all(scan))].flat()), JSON.stringify(before));
  const keys = ['k/999', 'k/102', 'k/100', 'k/91x', 'gone/1', 'work/1'];
  const expected = ['0 999', '0 102', undefined, undefined, 'kept', undefined];
  t.strictSame([keys.map((key) => view.get(key)), await view.getMany(keys)], [expected, expected]);
  await view.release();
  await store.write([]);
  t.same(readdirSync(join(folder, 'moments')), []);
});

t.test('a set of ids and the keys of a run behave as Set and Map do', async (t) => {
  const ids = fc.array(fc.oneof(fc.nat(70), fc.nat(20_000)));
  const setOf = (numbers) => {
    const set = new IdSet();
    for (const id of numbers) set.add(id);
    return set;
  };
  const sorted = (numbers) => [...new Set(numbers)].sort((a, b) => a - b).join();
  const sets = fc.property(ids, ids, (ours, theirs) => {
    const difference = new IdSet(setOf(ours).toPages()).without(setOf(theirs));
    const expected = ours.filter((id) => !theirs.includes(id));
    return [...difference].join() === sorted(expected) && difference.size === new Set(expected).size;
  });
  t.doesNotThrow(() => fc.assert(sets, { seed: 1 }));

  const keys = new RunKeys();
  const verdicts = (content) => [...new Set(Array.from({ length: 50_000 }, (_, i) => keys.meet(`vm-${i}`, content)))];
  t.same([verdicts('x'), verdicts('x'), verdicts('y')], [['first'], ['repeated'], ['contradicted']]);
});

t.test('the file target writes each change once', async (t) => {
  const rows = (OsName) => ['one', 'twö', 'three'].map((HostName) => device(HostName, { HostName, OsName }));
  const summary = (estate, name) =>
    estate.journal(name).map(({ op, attributes }) => `${op} ${attributes.HostName} ${attributes.OsName}`);
  const lines = (op, OsName) => rows().map(({ key }) => `${op} ${key} ${OsName}`);

  for (const [where, bytesLost] of [
    ['after a whole line', 0],
    ['within a line', 150],
    ['within an earlier line', 330],
  ]) {
    t.test(`when it is killed ${where}`, async (t) => {
      const estate = await Estate.open(t, { a: {} });
      await estate.push('a', rows('1'));
      const store = levelStoreOf(estate.agent);
      const write = store.write.bind(store);
      store.write = (writes) => (estate.journal().length > 3 ? Promise.reject(new Error('killed')) : write(writes));
      t.match(await estate.push('a', rows('2')), { targets: { journal: { error: 'killed' } } });
      truncateSync(estate.path('changes.jsonl'), statSync(estate.path('changes.jsonl')).size - bytesLost);
      await estate.reopen();
      await estate.push('a', []);
      t.same(summary(estate), [...lines('create', 1), ...lines('update', 2)]);
    });
  }

  t.test('across a rotation, and after lines that are not its own', async (t) => {
    const estate = await Estate.open(t, { a: {} });
    estate.write('changes.jsonl', '{"note":"kept"}');
    await estate.push('a', rows('1'));
    t.match(estate.journal(), { length: 4, 0: { note: 'kept' } });
    appendFileSync(estate.path('changes.jsonl'), '{"note":"also kept"}\n');
    await estate.push('a', rows('2'));
    t.equal(estate.journal().length, 8);
    renameSync(estate.path('changes.jsonl'), estate.path('old.jsonl'));
    await estate.push('a', rows('3'));
    t.same(summary(estate), lines('update', 3));
  });

  t.test('with waiting changes as one, and everything for a target that is new or was away', async (t) => {
    const target = (path, paused) => ({ type: 'file', path, paused });
    const estate = await Estate.open(
      t,
      { a: {} },
      { targets: { paused: target('paused.jsonl', true), away: target('away.jsonl') } },
    );
    await estate.push('a', rows('1'));
    await estate.reopen({ a: {} }, { targets: { paused: target('paused.jsonl', true), broken: target('.') } });
    const { targets } = await estate.push('a', rows('2'));
    t.match(targets, { paused: { paused: true }, broken: { error: /Cannot write/ } });
    await estate.reopen(
      { a: {} },
      { targets: Object.fromEntries(['paused', 'away', 'new'].map((name) => [name, target(`${name}.jsonl`)])) },
    );
    await estate.push('a', []);
    t.same(summary(estate, 'paused.jsonl'), lines('create', 2));
    t.same(summary(estate, 'new.jsonl'), lines('create', 2));
    t.same(summary(estate, 'away.jsonl'), [...lines('create', 1), ...lines('update', 2)]);
  });
});
