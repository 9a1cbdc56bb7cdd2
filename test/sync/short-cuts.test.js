// The quick ways through the store and the rules must give what the plain ways give.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { DEFAULT_TWIN_POLICY } from '../../dist/agent/identity/neighbourhood.js';
import { plainMatch } from '../../dist/agent/identity/plain-match.js';
import { profileOf } from '../../dist/agent/identity/profile.js';
import { regroupByAllRules } from '../../dist/agent/identity/regroup.js';
import { CLAIM_CODEC } from '../../dist/agent/state/codecs.js';
import { Overlay } from '../../dist/agent/state/overlay.js';
import { packLinks } from '../../dist/agent/state/packed-links.js';
import { PostingLog } from '../../dist/agent/state/posting-log.js';
import { State } from '../../dist/agent/state/state.js';
import { LevelStore } from '../../dist/agent/state/store.js';
import { fingerprintOf } from '../../dist/agent/support/digest.js';
import { Step } from '../../dist/agent/sync/core/step.js';
import { DAY, device, Estate } from '../support/estate.js';
import { machine, machines } from '../support/hardship.js';
import { scratchFolder } from '../support/scratch.js';
import { model } from '../support/ucmdb-agent.js';

const seed = Number(process.env.SEED ?? 20_261_231);

t.test('fingerprints stay as stores have them, and tell similar texts apart', async (t) => {
  t.same(fingerprintOf('Device\tSerialNumber\tvcz123', 1), { high: 1528932483, low: 1406795690 });
  const prints = Array.from({ length: 100_000 }, (_, number) => fingerprintOf(`host${number}.example`));
  t.equal(new Set(prints.map(({ high, low }) => `${high} ${low}`)).size, prints.length);
  const buckets = new Set(prints.map(({ low }) => low & 0xfffe));
  t.ok(buckets.size > 30_500, 'they fill buckets as random numbers do');
});

t.test('the index answers alike in a snapshot, in a dry run, after a failed write and after a restart', async (t) => {
  const folder = scratchFolder(t);
  let store = await LevelStore.openScratch(folder);
  const changes = await LevelStore.openScratch(scratchFolder(t));
  t.teardown(() => Promise.all([store.close(), changes.close()]));
  const KEYS = Array.from({ length: 400 }, (_, number) => `value ${number}`);
  const numbers = fc.sample(fc.noBias(fc.nat(1_000_000)), { seed, numRuns: 40_000 });
  const random = (below) => numbers.pop() % below;
  let claims = 0;

  /** `held` is the truth: a list of `[key, slot, claim]`. Few keys get most holders. */
  function edit(state, held, count) {
    const result = [...held];
    for (let turn = 0; turn < count; turn++) {
      if (result.length > 0 && random(12) === 0) state.holders.remove(...result.splice(random(result.length), 1)[0]);
      else {
        result.push([KEYS[random(1 + random(KEYS.length))], ['a', 'b', 'c', ''][random(4)], ++claims]);
        state.holders.add(...result.at(-1));
      }
    }
    return result;
  }
  function check(reader, held, message) {
    const { holders, referrers } = new State(reader);
    const inSlot = (key, slot) => held.filter((one) => one[0] === key && one[1] === slot).map((one) => one[2]);
    for (const key of KEYS) {
      const live = ['a', 'b', 'c'].map((slot) => inSlot(key, slot));
      const isShared = live.some(({ length }) => length > 1);
      for (const slot of ['a', 'b', 'c', '']) assert.deepEqual(holders.inSlot(key, slot), inSlot(key, slot).reverse());
      assert.deepEqual(holders.unshared(key, 0)?.toSorted(), isShared ? undefined : live.flat().toSorted());
      assert.deepEqual([holders.isRepeated(key), referrers.isEmpty(key)], [isShared, true]);
    }
    t.pass(message);
  }
  async function committed(target, held, count) {
    const state = new State(target);
    const result = edit(state, held, count);
    await state.commit();
    return result;
  }

  const first = await committed(store, [], 500);
  const view = (await store.freeze())();
  const overlay = new Overlay(view, changes);
  const second = await committed(store, first, 700);
  const rehearsed = await committed(overlay, await committed(overlay, first, 300), 300);
  edit(new State(store), second, 400);
  check(store, second, 'what was never committed does not count');
  const third = await committed(store, second, 900);
  check(store, third, 'the writer');
  check(view, first, 'the snapshot');
  check(overlay, rehearsed, 'the dry run');
  await view.release();
  for (const load of [() => {}, () => new State(store).loadIndex()]) {
    await store.close();
    store = await LevelStore.openScratch(folder);
    await load();
    check(store, third, 'read back from disk');
  }
});

t.test('every posting is found while the table grows, and none that was taken back', async (t) => {
  const log = new PostingLog();
  const find = (number) => {
    const found = [];
    log.find(fingerprintOf(`${number}`), log.length, found);
    return found;
  };
  for (let count = 0; count < 2400; count++) {
    if (count % 173 === 0) log.append(count, fingerprintOf('-1'), 9, 9);
    log.append(count, fingerprintOf(`${count >> 1}`), count, 7);
    for (let number = count % 16; number < count >> 1; number += 16)
      assert.deepEqual(find(number), [2 * number + 1, 7, 2 * number, 7]);
  }
  t.same([log.length, find(-1)], [2400, []]);
});

t.test('a plain match is what all the rules make of it', async (t) => {
  const mostly = (usual, ...others) => fc.constantFrom(usual, usual, usual, usual, undefined, undefined, ...others);
  const [macA, macB] = ['b0:26:28:00:00:01', 'b0:26:28:00:00:02'];
  const attributes = fc.record({
    SerialNumber: mostly('SER-A1', 'SER-B2'),
    AssetTag: mostly('T-17', 'T-28'),
    MacAddresses: mostly([macA], [macB], [macA, macB]),
    HostName: mostly('web.prod', 'web', 'web.test', 'db'),
  });
  const nodesOf = (records, placed) =>
    records.map((given, at) => ({
      id: at + 1,
      source: `source ${at}`,
      key: 'k',
      profile: profileOf(model.classes.get('Device'), given),
      version: 'v',
      born: 1,
      ci: at < placed ? 1 : undefined,
      shared: new Set(),
    }));
  const policyOf = () => DEFAULT_TWIN_POLICY;
  const moment = (revision) => ({ revision, at: revision, needsProof: () => false });
  let taken = 0;
  const records = fc.array(attributes, { minLength: 2, maxLength: 4 });
  const property = fc.property(records, attributes, fc.boolean(), (given, former, hasChanged) => {
    const earlier = nodesOf(hasChanged ? [former, ...given.slice(1, -1)] : given.slice(0, -1), 0);
    const { groups } = regroupByAllRules({ nodes: earlier, links: [], decisions: [], policyOf }, moment(1));
    const stored = groups.flatMap(({ links }) => links);
    const neighbourhood = { nodes: nodesOf(given, given.length - 1), links: stored, decisions: [], policyOf };
    const links = plainMatch(neighbourhood, moment(2));
    if (!links) return;
    taken += 1;
    const expected = regroupByAllRules(neighbourhood, moment(2));
    assert.deepEqual([expected.groups.length, expected.held, expected.nearMisses], [1, [], []]);
    assert.deepEqual(packLinks(links), packLinks(expected.groups[0].links));
  });
  fc.assert(property, { seed, numRuns: 3000 });
  t.ok(taken > 200, 'the short cut was taken often enough to tell');
});

t.test('a match that a later chunk of the run spoils leaves no trace', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: { priority: 200 } });
  await estate.push('a', [
    device('1', { SerialNumber: 'SER-A1', AssetTag: 'T-17', OsName: 'Debian' }),
    device('2', { SerialNumber: 'SER-B2' }),
  ]);
  const before = await estate.call('explain', { ref: 'a:1' });
  const others = Array.from({ length: 1200 }, (_, number) =>
    device(`n${number}`, { SerialNumber: `OTHER-${number}X` }),
  );
  const report = await estate.push('b', [
    device('by-serial', { SerialNumber: 'SER-A1', OsName: 'RHEL' }),
    device('guest', { SerialNumber: 'SER-B2' }, { relations: [{ type: 'RunsOn', key: 'by-serial' }] }),
    ...others,
    device('copy', { SerialNumber: 'SER-A1' }),
  ]);
  t.match(report, { merged: 1, created: 1202 });
  const [{ ci, history }] = (await estate.call('explain', { ref: 'a:1' })).found;
  t.strictSame([ci, history], [before.found[0].ci, before.found[0].history]);
  t.equal(estate.journal().filter(({ id }) => id === ci.id).length, 1, 'nothing of it reached the target');
  t.same((await estate.ci('a:2')).relations, [{ type: 'RunsOn', to: (await estate.ci('b:by-serial')).id }]);
});

t.test('a value that a source gave to two gone things joins nothing, even once one of them has no CI', async (t) => {
  const estate = await Estate.open(t, { a: { snapshot: true }, b: { snapshot: true } });
  const [AssetTag, SerialNumber] = ['T-17', 'SER-A1'];
  await estate.push('b', [device('old', { AssetTag, HostName: 'db.prod' })]);
  await estate.push('b', [device('x', { SerialNumber, AssetTag }), device('y', { SerialNumber }), device('old', {})]);
  await estate.push('a', [device('db', { AssetTag, HostName: 'db' })]);
  await estate.push('b', [device('y', {})]);
  await estate.push('a', [device('db', {}), device('namesake', { HostName: 'db.prod' })]);
  await estate.call('model-apply');
  t.same(await estate.groups(), ['a:db', 'a:namesake', 'b:y']);
});

t.test('a source that goes stale has only the CIs resolved again that it shares with another', async (t) => {
  const estate = await Estate.open(t, { a: { priority: 200, staleAfter: '2d' }, b: {}, c: {} });
  await estate.push('a', machines(300, { OsName: 'of a' }));
  await estate.push('b', machines(300, { OsName: 'of b' }, 290));
  await estate.push('c', machines(300, { OsName: 'of c' }, 300));
  const marked = t.capture(Step.prototype, 'markDirty', Step.prototype.markDirty);
  estate.clockOffset = 3 * DAY;
  await estate.push('b', machines(1, { OsName: 'of b' }, 290));
  t.equal(marked().length, 10);
  t.equal((await estate.cis()).filter(({ attributes }) => attributes.OsName === 'of a').length, 290);
});

t.test('a snapshot that lacks most records reaches the brake without reading them', async (t) => {
  const estate = await Estate.open(t, { a: { snapshot: true } });
  await estate.push('a', machines(6000));
  const decoded = t.capture(CLAIM_CODEC, 'decode', CLAIM_CODEC.decode);
  await estate.push('a', [...machines(5), { ...machine(1000), key: 'successor' }]);
  t.ok(decoded().length < 2500, 'but for those that the item lists');
  t.match(await estate.review(), [{ kind: 'retirement', reason: /5,994/ }]);
});
