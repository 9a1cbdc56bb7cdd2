import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { startSmax } from '../simulators/smax.js';
import { backUp, goBack } from '../support/backup.js';
import { device, many, software } from '../support/estate.js';
import { DatedEstate, day } from './dated-estate.js';

const host = (key, more) => device(key, { HostName: key, SerialNumber: `SER-${key}-71`, ...more });
const deletion = (key) => ({ key, deleted: true });
const statuses = async (estate) => (await estate.cis()).map(({ id, status }) => `${id} ${status}`);
const FREEING = { history: { freeMissingAfter: '90d' } };

t.test('changes are kept for 400 days, and an earlier time is then refused', async (t) => {
  const estate = await DatedEstate.open(t, { a: {} });
  await estate.on(0).push('a', [host('web', { OsName: 'Debian' }), host('db')]);
  await estate.on(10).push('a', [host('web', { OsName: 'RHEL' })]);
  const cis = await estate.cis();
  await estate.on(399).push('a', []);
  t.match(await estate.call('changes'), { items: { length: 3 }, historyStart: undefined });

  await estate.on(411).push('a', []);
  const historyStart = day(10).replace('.000', '.001');
  t.same(await estate.call('changes'), { items: [], historyStart, notes: [] });
  t.same(await estate.call('changes', { since: day(11) }), { items: [], notes: [] });
  t.same([await estate.stored('change/'), await estate.stored('cause/')], [[], []]);
  t.same([await estate.cisAt(day(11)), await estate.cisAt('1s')], [cis, cis], 'with no change left');
  const refusal = { code: 'BEFORE_HISTORY', message: `The history reaches back only to ${historyStart}.` };
  await t.rejects(estate.cisAt(day(9)), refusal);
  await t.rejects(estate.call('explain-past', { ref: 'ci-1', at: day(9) }), refusal);

  await estate.on(412).push('a', [host('web', { OsName: 'AIX' })]);
  t.same(await estate.cisAt(historyStart.replace('.001', '')), cis, 'at the time that the warning shows');
  t.same(
    (await estate.changes()).map(({ fields }) => fields),
    [[{ field: 'OsName', from: 'RHEL', to: 'AIX' }]],
  );
  const [{ attributes }] = (await estate.call('explain-past', { ref: 'ci-1', at: day(412) })).found;
  t.same(
    attributes.filter(({ since }) => since).map(({ name }) => name),
    ['OsName'],
  );

  await estate.reopen({ a: {} }, { targets: { late: { type: 'file', path: 'late.jsonl' } } });
  await estate.push('a', []);
  t.same(
    estate.journal('late.jsonl').map(({ at }) => at),
    [day(412), undefined],
  );
  t.same(await estate.inconsistencies(), []);
});

t.test('old changes leave the disk', async (t) => {
  const estate = await DatedEstate.open(t, { a: {} }, { history: { retention: '100d' }, targets: {} });
  const noise = (seed) => createHash('shake256', { outputLength: 1500 }).update(seed).digest('base64');
  const size = () =>
    readdirSync(estate.path('data/state'))
      .filter((name) => /\.(ldb|log)$/.test(name))
      .reduce((sum, name) => sum + readFileSync(estate.path(`data/state/${name}`)).length, 0);
  for (let days = 0; days < 20; days++)
    await estate.on(days).push(
      'a',
      many(100, (n) => host(`h${n}`, { Description: noise(`${days} ${n}`) })),
    );
  t.ok(size() > 4_000_000, `${size()} bytes`);
  await estate.on(120).push('a', []);
  t.ok(size() < 1_000_000, `${size()} bytes are left`);
});

/** `old` (ci-1, into which ci-3 is joined) goes missing on day 1. `stays` is ci-2. */
async function withMissingCi(t, settings, sources = { a: {}, b: {} }) {
  const estate = await DatedEstate.open(t, sources, settings);
  await estate.push('a', [host('old'), host('stays')]);
  await estate.push('b', [device('old', { AssetTag: 'T-4711' })]);
  await estate.push('b', [device('old', { AssetTag: 'T-4711', SerialNumber: 'SER-old-71' })]);
  await estate.on(1).push('a', [deletion('old')]);
  await estate.push('b', [deletion('old')]);
  return estate;
}

t.test('a missing CI stays unless the setting asks otherwise', async (t) => {
  const estate = await withMissingCi(t);
  await estate.on(5000).push('a', []);
  t.same(await statuses(estate), ['ci-1 missing', 'ci-2 active']);
  t.match(await estate.push('a', [host('old')]), { created: 0 });
});

t.test('freeing leaves no target behind', async (t) => {
  const estate = await withMissingCi(t, FREEING);
  await estate.on(200).push('a', []);
  t.same([await statuses(estate), await estate.stored('outbox/')], [['ci-2 active'], []]);
});

t.test('an id that a restore has lost is not in the estate as of the backup', async (t) => {
  const estate = await DatedEstate.open(t, { a: {} });
  await estate.push('a', [host('web')]);
  const [cis, file] = [await estate.cis(), await backUp(estate)];
  await estate.on(1).push('a', [host('web', { OsName: 'AIX' }), host('db')]);
  t.match(await goBack(estate, file), { lostIds: 1, resent: 1 });
  t.same([await statuses(estate), await estate.cisAt(day(0))], [['ci-1 active', 'ci-2 missing'], cis]);
});

t.test('a long-missing CI goes without a trace, and its id is not used again', async (t) => {
  const estate = await withMissingCi(t, FREEING);
  const found = async () =>
    (await estate.call('ci-list', { search: 'T-4711', status: 'missing' })).rows.map(({ ref }) => ref);
  await estate.on(90).push('a', []);
  t.same([await statuses(estate), await found()], [['ci-1 missing', 'ci-2 active'], ['ci-1']]);
  const lines = estate.journal();

  await estate.on(92).push('a', []);
  await estate.push('a', []);
  t.same([await statuses(estate), await found(), await estate.inconsistencies()], [['ci-2 active'], [], []]);
  t.match(await estate.call('status'), { cis: { active: 1, missing: 0 } });
  t.same(
    (await estate.stored()).filter((entry) => /4711|SER-old/i.test(entry.join())),
    [],
  );
  t.same(
    (await estate.changes()).map(({ ci }) => ci),
    ['ci-2'],
  );
  t.same(await estate.stored('change/'), []);
  t.same(estate.journal(), lines, 'targets are sent nothing');
  const bound = () => [1, 2, 3].filter((id) => estate.agent.store.live().bindings('journal', true).get(id));
  t.same(bound(), [2]);
  for (const ref of ['ci-1', 'ci-3']) await t.rejects(estate.call('explain', { ref }), /has been deleted for good/);
  await t.rejects(estate.changes({ ci: 'ci-1' }), /has been deleted for good/);

  t.match(await goBack(estate, await backUp(estate)), { lostIds: 0, resent: 0 });
  t.same(bound(), [2], 'a restore does not bind it again');
  const { run } = await estate.push('a', [host('old')]);
  t.same(await statuses(estate), ['ci-2 active', 'ci-4 active']);
  for (const source of ['a', 'b']) await estate.call('replay', { source });
  await estate.decide('revert', { runs: [run] });
  t.same([await statuses(estate), await estate.inconsistencies()], [['ci-2 active', 'ci-4 missing'], []]);

  await estate.reopen({ a: {}, b: { priority: 7 } }, { targets: { renamed: { type: 'file', path: 'changes.jsonl' } } });
  t.match(
    await estate.push('a', []),
    { targets: { renamed: { created: 1 } } },
    'its old lines are not taken for foreign',
  );
  t.same(await estate.review(), []);
});

t.test('its record stays in a CMDB, and serves the machine if that returns', async (t) => {
  const smax = await startSmax(t);
  const estate = await DatedEstate.open(t, { a: {} }, { ...FREEING, targets: { smax: smax.settings } });
  const records = () => smax.records('Device').map(({ HostName, Missing }) => [HostName, Missing === true]);
  await estate.push('a', [host('old')]);
  await estate.push('a', [deletion('old')]);
  await estate.on(91).push('a', []);
  await estate.push('a', []);
  t.same([await statuses(estate), records()], [[], [['old', true]]]);
  t.same([await estate.stored('b/'), await estate.stored('n/smax/owner')], [[], []]);
  await estate.push('a', [host('old')]);
  t.same([await statuses(estate), records(), await estate.review()], [['ci-2 active'], [['old', false]], []]);
});

t.test('a key that was reused can be freed before its earlier machine', async (t) => {
  const estate = await DatedEstate.open(t, { a: {}, b: { expireAfter: '999d' } }, FREEING);
  for (const source of ['a', 'b']) await estate.push(source, [host('pc', { AssetTag: 'T-17' })]);
  await estate.push('a', [deletion('pc')]);
  await estate.push('a', [{ ...host('other', { AssetTag: 'T-28' }), key: 'pc' }]);
  await estate.push('a', [deletion('pc')]);
  t.same(await statuses(estate), ['ci-1 active', 'ci-2 missing']);
  await estate.on(91).push('a', []);
  t.same([await statuses(estate), await estate.inconsistencies()], [['ci-1 active'], []]);
});

t.test('a missing CI goes on time also if the history is kept for less long', async (t) => {
  const estate = await withMissingCi(t, { history: { retention: '10d', freeMissingAfter: '90d' } });
  await estate.on(50).push('a', []);
  t.same(await statuses(estate), ['ci-1 missing', 'ci-2 active']);
  await estate.on(92).push('a', []);
  t.same(await statuses(estate), ['ci-2 active']);
});

t.test('a missing CI stays while', async (t) => {
  const isKept = async (estate, days) => {
    await estate.on(days).push('a', []);
    t.same(await estate.inconsistencies(), []);
    return (await estate.ci('ci-1')) !== undefined;
  };

  await t.test('a decision names it', async (t) => {
    const estate = await DatedEstate.open(t, { a: {} }, FREEING);
    await estate.push('a', [host('old')]);
    await estate.decide('pin', { ref: 'a:old', attribute: 'OsName', value: 'AIX' });
    await estate.push('a', [deletion('old')]);
    t.ok(await isKept(estate, 100));
    await estate.decide('decision-withdraw', { id: 'd-1' });
    t.notOk(await isKept(estate, 200));
    t.match((await estate.call('decision-list')).items, [{ id: 'd-1' }]);
  });

  await t.test('a live record has a relation to it', async (t) => {
    const estate = await withMissingCi(t, FREEING);
    await estate.push('a', [software('pg', { DisplayLabel: 'PostgreSQL' }, 'old')]);
    t.ok(await isKept(estate, 100));
    await estate.push('a', [deletion('pg')]);
    t.notOk(await isKept(estate, 140));
    t.match(await estate.call('explain', { ref: 'a:pg' }), { found: { length: 1 } });
  });

  await t.test('a target has not heard that it is missing', async (t) => {
    const settings = (paused) => ({
      ...FREEING,
      targets: { journal: { type: 'file', path: 'changes.jsonl', paused } },
    });
    const estate = await DatedEstate.open(t, { a: {} }, settings(false));
    await estate.push('a', [host('old')]);
    await estate.reopen({ a: {} }, settings(true));
    await estate.push('a', [deletion('old')]);
    t.ok(await isKept(estate, 100));
    await estate.reopen({ a: {} }, settings(false));
    t.notOk(await isKept(estate, 102));
    t.same(
      estate.journal().map(({ op }) => op),
      ['create', 'retire'],
    );
  });

  await t.test('the run that retired it can be reverted', async (t) => {
    const estate = await withMissingCi(t, { history: { freeMissingAfter: '1d' } });
    t.ok(await isKept(estate, 29));
    t.notOk(await isKept(estate, 32));
  });
});
