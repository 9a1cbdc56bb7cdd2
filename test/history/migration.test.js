import { Readable } from 'node:stream';
import t from 'tap';
import { encode } from '../../dist/agent/backup/format.js';
import { fingerprintOf } from '../../dist/agent/runtime/tokens.js';
import { LevelStore } from '../../dist/agent/state/store.js';
import { openLevel } from '../../dist/staging/open-level.js';
import { restoreInto } from '../support/backup.js';
import { CommandSite, fromJsonLines } from '../support/command.js';
import { device, many } from '../support/estate.js';
import { loadStores, readFixture } from '../support/stored-fixture.js';
import { DatedEstate } from './dated-estate.js';

const SOURCES = { a: { type: 'file', snapshot: true }, b: { type: 'file', priority: 50 } };
const expected = JSON.parse(readFixture('format-1/expected.json'));
const pairsOf = (name) =>
  fromJsonLines(readFixture(`format-1/${name}.jsonl`).replaceAll('<three million times f>', 'f'.repeat(3e6)));
const iso = (time) => new Date(time).toISOString();

/** The times of the fixture's first run and of its pin, which is revision 6 of 7. */
const [LOADED, PINNED] = [1_798_707_449_872, 1_798_707_449_998];

const CHANGES = [
  ...many(5, (n) => `create ci-${n + 1}: run 1798707449860000 of a`),
  'retire ci-4: run 1798707449921000 of a',
  'update ci-1: run 1798707449956000 of b',
  'update ci-3: run 1798707449956000 of b',
  'update ci-1: d-1 by admin: split b:y from a:2',
  'create ci-6: d-1 by admin: split b:y from a:2',
  'update ci-3: d-2 by admin: pin Vendor of a:1 to "Dell"',
];
const changesOf = async (estate, query) =>
  (await estate.changes(query)).map(({ op, ci, cause }) => `${op} ${ci}: ${cause}`);

async function withState({ folder }, use) {
  const database = await openLevel(`${folder}/data/state`);
  return use(database).finally(() => database.close());
}

function emptyEstate(t) {
  const estate = new DatedEstate(t, { sources: SOURCES });
  estate.now = () => PINNED + 60_000;
  t.teardown(() => estate.close());
  return estate;
}

/** Not opened yet. `edits` replace stored values; `undefined` deletes one. */
async function oldEstate(t, edits = {}) {
  const estate = emptyEstate(t);
  await loadStores(estate, 'format-1');
  await withState(estate, (database) =>
    database.batch(Object.entries(edits).map(([key, value]) => ({ type: value ? 'put' : 'del', key, value }))),
  );
  return estate;
}

async function isMigrated(t, estate) {
  t.same(await estate.cis(), expected.cis);
  t.same(await changesOf(estate), CHANGES);
  t.same(
    [await estate.stored('format'), await estate.stored('h/'), await estate.inconsistencies()],
    [[['format', '2']], [], []],
  );
}

t.test('a store of format 1 keeps its CIs and their changes, and goes on', async (t) => {
  const estate = await oldEstate(t);
  await estate.reopen();
  await isMigrated(t, estate);
  t.same(await changesOf(estate, { source: 'a' }), CHANGES.slice(0, 6));
  t.same(await changesOf(estate, { run: 1798707449956000 }), CHANGES.slice(6, 8));
  t.match(await estate.call('explain', { ref: 'ci-3' }), {
    found: [{ history: [{ at: iso(PINNED) }, { cause: /of b$/ }] }],
  });
  t.same(
    (await estate.cisAt(iso(LOADED))).map(({ status, members }) => `${status} ${members.length}`),
    many(5, () => 'active 1'),
  );
  await estate.push('b', [device('x', { Model: 'R640' })]);
  t.equal((await estate.changes({ ci: 'ci-3' })).length, 4);
  t.same(await estate.cisAt(iso(PINNED)), expected.cis);
});

t.test('a backup of format 1 is restored, and migrated', async (t) => {
  const estate = emptyEstate(t);
  async function* entries() {
    yield { kind: 'origin', takenAt: iso(PINNED), secretsFolder: estate.path('data/secrets') };
    for (const kind of ['staging', 'state']) yield { kind, pairs: pairsOf(kind) };
    yield { kind: 'end' };
  }
  const file = estate.write('backup', Buffer.concat(await Readable.from(encode(entries())).toArray()));
  t.match(await restoreInto(estate, file), { cis: { active: 5, missing: 1 } });
  await estate.reopen();
  await isMigrated(t, estate);
});

t.test('a migration that is cut off at any write ends the same', async (t) => {
  const { write, clear } = LevelStore.prototype;
  const mend = () => Object.assign(LevelStore.prototype, { write, clear });
  t.teardown(mend);
  const whole = await oldEstate(t);
  await whole.reopen();
  const cuts = [];
  for (let allowed = 1; ; allowed++) {
    const estate = await oldEstate(t);
    let left = allowed;
    LevelStore.prototype.write = function (writes) {
      return left-- > 0 ? write.call(this, writes) : Promise.reject(new Error('cut at a write'));
    };
    LevelStore.prototype.clear = async function (range) {
      if (left-- > 0) return clear.call(this, range);
      await clear.call(this, { ...range, lt: 'h/0000002' });
      throw new Error('cut within the clearing');
    };
    const failure = await estate.reopen().catch(({ message }) => message);
    mend();
    await estate.close();
    const format = await withState(estate, (database) => database.get('format'));
    if (format === '2') break;
    cuts.push(failure);
    t.equal(format, '1 to 2', 'which release 0.1.0 refuses');
    await estate.reopen();
    await isMigrated(t, estate);
    for (const prefix of ['change/', 'cause/']) t.same(await estate.stored(prefix), await whole.stored(prefix));
  }
  t.same(cuts, ['cut at a write', 'cut within the clearing', 'cut at a write']);
});

const storedCi = (id, revision) => {
  const [, text] = pairsOf('state').find(([key]) => key === `i/000000${id}`);
  return JSON.stringify(JSON.parse(text).with(2, revision));
};
const totalsAt = (revision) =>
  JSON.stringify({ revision, claims: 9, cis: 6, decisions: 2, active: 5, missing: 1, held: 1 });

t.test('the history begins where format 1 had dropped changes', async (t) => {
  const change = (n) => ({
    revision: 10 + n,
    previous: 9 + n,
    at: PINNED + 100 + n,
    cause: 'expiry',
    attributes: { Model: [`m${n}`, `m${n + 1}`] },
  });
  const estate = await oldEstate(t, {
    'meta/totals': totalsAt(29),
    'i/0000002': storedCi(2, 29),
    'h/0000002': JSON.stringify(many(20, change).reverse()),
  });
  await estate.reopen();
  const { items, historyStart } = await estate.call('changes', { ci: 'ci-2' });
  t.same([items.map(({ op }) => op), historyStart], [many(20, () => 'update'), iso(PINNED + 100)]);
  t.match(await estate.cisAt(historyStart), { 1: { attributes: { Model: 'm1' } } });
  await t.rejects(estate.cisAt(iso(PINNED + 99)), { code: 'BEFORE_HISTORY' });
});

t.test('revisions that a restore had raised hide no change', async (t) => {
  const estate = await oldEstate(t, {
    'meta/totals': totalsAt(20),
    'i/0000002': storedCi(2, 20),
    'i/0000004': storedCi(4, 20),
  });
  await estate.reopen();
  await isMigrated(t, estate);
  t.same(await changesOf(estate, { since: iso(PINNED) }), CHANGES.slice(-1));
  t.match(await estate.cisAt(iso(LOADED)), { 3: { status: 'active' } });
});

t.test('a damaged CI does not stop the migration', async (t) => {
  const estate = await oldEstate(t, { 'i/0000006': undefined });
  await estate.reopen();
  t.match(await estate.inconsistencies(), [/^ci-6: CI 6 is missing/]);
});

t.test('doctor leaves a store at format 1, and the next command migrates it', async (t) => {
  const site = new CommandSite(t, { sources: SOURCES });
  await loadStores(site, 'format-1');
  const contents = () => withState(site, (database) => database.iterator().all());
  const before = await contents();
  t.match((await site.attempt('doctor')).stdout, /its contents agree/);
  t.same(await contents(), before);
  t.same(await site.cis(), expected.cis);
  t.equal(await withState(site, (database) => database.get('format')), '2');

  await withState(site, (database) => database.put('format', '3'));
  const later = await contents();
  t.match(await site.attempt('export'), { code: 1, stderr: /has format 3; this release reads formats 1 and 2/ });
  t.same(await contents(), later);
});

t.test('tokens keep their rights', async (t) => {
  const stored = (name, readOnly) => [
    `console/token/${fingerprintOf(name)}`,
    JSON.stringify({ name, readOnly, createdAt: 1 }),
  ];
  const estate = await oldEstate(t, Object.fromEntries([stored('wall', true), stored('ann', false)]));
  await estate.reopen();
  t.strictSame(
    ['wall', 'ann'].map((token) => estate.agent.tokens.callerWith(token).role),
    ['viewer', 'admin'],
  );
});
