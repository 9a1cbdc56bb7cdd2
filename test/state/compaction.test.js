import assert from 'node:assert/strict';
import t from 'tap';
import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { Overlay } from '../../dist/agent/state/overlay.js';
import { State } from '../../dist/agent/state/state.js';
import { LevelStore } from '../../dist/agent/state/store.js';
import { compactIndex } from '../../dist/agent/sync/jobs/upkeep.js';
import { DAY, device, Estate, many, software } from '../support/estate.js';
import { machines } from '../support/hardship.js';
import { scratchFolder } from '../support/scratch.js';

const VALUES = 600;
const giveWay = async () => {};
const lengthOf = (store) => JSON.parse(store.get('marks/head')).length;

/** Each value gets two holders from `first` on, and a third of those that came before lose both, a third one. */
async function churn(store, held, first) {
  const state = new State(store);
  const result = held.filter(([key, slot, claim], at) => {
    const isLost = at % 6 < 3;
    if (isLost) state.holders.remove(key, slot, claim);
    return !isLost;
  });
  for (let n = first; n < first + VALUES; n++) {
    result.push([`value ${n}`, 'a', 2 * n + 1], [`value ${n}`, 'b', 2 * n + 2]);
    for (const holder of result.slice(-2)) state.holders.add(...holder);
    state.referrers.add(`value ${n}`, 'a', n + 1);
  }
  await state.commit();
  return result;
}

function check(reader, held, values) {
  const { holders, referrers } = new State(reader);
  const found = many(4 * VALUES, (n) => `value ${n}`).flatMap((key) =>
    ['a', 'b'].flatMap((slot) => holders.inSlot(key, slot).map((claim) => [key, slot, claim])),
  );
  assert.deepEqual(found, held);
  for (let n = 0; n < 4 * VALUES; n++) assert.deepEqual(referrers.inSlot(`value ${n}`, 'a'), n < values ? [n + 1] : []);
}

t.test('compaction changes no answer, for the writer, an older view, a dry run or after a restart', async (t) => {
  const folder = scratchFolder(t);
  let store = await LevelStore.openScratch(folder);
  const changes = await LevelStore.openScratch(scratchFolder(t));
  t.teardown(() => Promise.all([store.close(), changes.close()]));
  const first = await churn(store, [], 0);
  t.equal(await compactIndex({ store, giveWay }), false, 'an index with nothing dead stays');
  let held = await churn(store, first, VALUES);
  const [view, seen] = [(await store.freeze())(), held];
  const overlay = new Overlay(view, changes);

  for (const round of [2, 3]) {
    held = await churn(store, held, round * VALUES);
    const before = lengthOf(store);
    t.equal(await compactIndex({ store, giveWay }), true);
    t.ok(lengthOf(store) < 0.8 * before, 'the log is shorter');
    check(store, held, (round + 1) * VALUES);
    check(view, seen, 2 * VALUES);
  }
  check(overlay, await churn(overlay, seen, 2 * VALUES), 3 * VALUES);
  await view.release();
  await store.close();
  store = await LevelStore.openScratch(folder);
  check(store, held, 4 * VALUES);
});

t.test('a compaction that is cut off at any write leaves a whole index, and the next one ends it', async (t) => {
  for (let cut = 0, isCut = true; isCut; cut++) {
    const folder = scratchFolder(t);
    let store = await LevelStore.openScratch(folder);
    const held = await churn(store, await churn(store, await churn(store, [], 0), VALUES), 2 * VALUES);
    let writes = 0;
    for (const method of ['write', 'clear']) {
      const real = store[method].bind(store);
      store[method] = (...args) => (writes++ < cut ? real(...args) : Promise.reject(new Error('Killed.')));
    }
    isCut = await compactIndex({ store, giveWay }).then(
      () => false,
      () => true,
    );
    check(store, held, 3 * VALUES);
    await store.close();
    store = await LevelStore.openScratch(folder);
    check(store, held, 3 * VALUES);
    await compactIndex({ store, giveWay });
    check(store, held, 3 * VALUES);
    await store.close();
    if (!isCut) t.ok(cut >= 4, 'it was cut off at each of its writes');
  }
});

t.test('short-lived machines leave the index and the store level', async (t) => {
  const settings = { staging: { retention: '2d' }, history: { retention: '2d', freeMissingAfter: '2d' } };
  const estate = await Estate.open(t, { a: { snapshot: true, brake: { minorPercent: 20 } }, b: {} }, settings);
  const [postings, keys] = [[], []];
  for (let day = 0; day < 40; day++) {
    estate.clockOffset = day * DAY;
    await estate.push('a', machines(500, {}, day * 50));
    postings.push(lengthOf(estate.agent.store));
    keys.push(0);
    for await (const { length } of estate.agent.store.scan({ gte: ' ', lt: '~' })) keys[day] += length;
  }
  const most = (numbers, from) => Math.max(...numbers.slice(from, from + 12));
  t.ok(most(postings, 28) < 1.05 * most(postings, 10), `postings: ${postings}`);
  t.ok(most(keys, 28) < 1.05 * most(keys, 10), `keys: ${keys}`);
  t.match(await estate.push('b', machines(500, {}, 39 * 50)), { merged: 500 });
  t.match(await estate.push('b', machines(50)), { created: 50 });
});

t.test('a value with half a surrogate pair stays shared through a compaction', async (t) => {
  const estate = await Estate.open(t, { a: { changeBrake: { percent: 100 } }, b: {} });
  const SerialNumber = 'SN-77812\ud83d';
  const odd = many(9, (n) => device(`d${n}`, { HostName: `box${n}`, SerialNumber }));
  await estate.push('a', [...odd, software('cut', { DisplayLabel: 'Editor \ud83d' }, 'd0'), ...machines(100)]);
  await estate.push('a', machines(100, { SerialNumber: null }));
  t.equal(JSON.parse(estate.agent.store.get('marks/head')).generation, 1);
  await estate.push('b', [device('printer', { HostName: 'printer', SerialNumber })]);
  await estate.push('a', [device('laptop', { HostName: 'laptop', SerialNumber })]);
  t.not((await estate.ci('a:laptop')).id, (await estate.ci('b:printer')).id);
  t.same(await findInconsistencies(new State(estate.agent.store)), []);
});
