import t from 'tap';
import { findTroubles } from '../../dist/agent/health/find-troubles.js';
import { DAY, device, Estate, many, software } from '../support/estate.js';

const pc = (n, more) =>
  device(`pc${n}`, { HostName: `pc${n}`, SerialNumber: `CZ${7000 + n}K`, Owner: `user${n}`, Vendor: 'HP', ...more });
/** `edit` changes the first `count` of `size`. */
const register = (count = 0, edit = () => ({}), size = 200) => many(size, (n) => pc(n, n < count ? edit(n) : {}));
const shifted = register(200, (n) => ({ Owner: `user${n + 1}` }));
const moved = (n) => ({ Owner: `new${n}` });
const deletions = (count, first = 0) => many(count, (n) => ({ key: `pc${first + n}`, deleted: true }));

async function loaded(t, settings = { snapshot: true }, rows = register()) {
  const estate = await Estate.open(t, { assets: settings, other: {} });
  await estate.push('assets', rows);
  return Object.assign(estate, {
    held: async () => (await estate.review('mass-change'))[0],
    ownerOf: async (n) => (await estate.ci(`assets:pc${n}`)).attributes.Owner,
    statuses: async () => (await estate.call('staging-list', { source: 'assets' })).items.map(({ status }) => status),
  });
}

t.test('a shifted column is held whole, and the item says what it would do', async (t) => {
  const estate = await loaded(t);
  const [before, lines] = [await estate.cis(), estate.journal().length];
  const report = await estate.push('assets', [...shifted.slice(1), pc(900)]);
  t.match(report, { received: 200, held: 200, created: 0, retired: 0, warnings: [/held/, /is held.*review show/] });
  t.strictSame([await estate.cis(), estate.journal().length], [before, lines]);
  const item = await estate.held();
  t.match(item, {
    source: 'assets',
    run: report.run,
    changes: [{ attribute: 'Owner', records: 199, isShifted: true }],
  });
  t.match(item.reason, 'Owner would change on 199 records, such as assets:pc1 from "user1" to "user2"');
  t.match(item.reason, 'The new values are the old ones of other rows');

  await estate.reopen();
  t.match(await estate.held(), { id: item.id }, 'a restart keeps it');
  t.match(await estate.push('other', [pc(901)]), { created: 1 }, 'other sources go on');
});

t.test('values that are really new are not called shifted', async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', register(100, moved));
  t.notMatch((await estate.held()).reason, 'other rows');
});

const CASES = {
  'exactly 20%': [false, register(40, moved)],
  'one record more': [true, register(41, moved)],
  'the share, reached by two attributes': [true, register(42, (n) => (n % 2 ? moved(n) : { Vendor: 'Dell' }))],
  'values that are cleared': [true, register(41, () => ({ Owner: null }))],
  'values that become junk': [true, register(41, () => ({ SerialNumber: 'N/A' }))],
  'identifiers that change': [true, register(41, (n) => ({ SerialNumber: `CZ${7001 + n}K` }))],
  'empty values that are filled': [false, register(200, () => ({ Location: 'Hall 1' }))],
  'another spelling': [false, register(200, (n) => ({ Vendor: 'Hewlett-Packard', SerialNumber: `cz${7000 + n}k` }))],
  'a name that gains its domain': [false, register(200, (n) => ({ HostName: `pc${n}.corp.example` }))],
  'many new records': [false, register(0, undefined, 900)],
};
for (const [name, [isHeld, rows]] of Object.entries(CASES)) {
  t.test(`${name}: ${isHeld ? 'held' : 'applied'}`, async (t) => {
    const estate = await loaded(t);
    const { held } = await estate.push('assets', rows);
    t.strictSame([held, Boolean(await estate.held())], [isHeld ? rows.length : 0, isHeld]);
  });
}

t.test('a volatile attribute never counts', async (t) => {
  const withVersion = (OsVersion) => register(200, () => ({ OsVersion }));
  const estate = await loaded(t, { snapshot: true }, withVersion('12'));
  t.match(await estate.push('assets', withVersion('13')), { updated: 200 });
});

t.test("the limits are the source's settings", async (t) => {
  const small = await loaded(t, { snapshot: true }, register(0, undefined, 30));
  t.match(await small.push('assets', register(25, moved, 30)), { updated: 25 });
  const strict = await loaded(t, { snapshot: true, changeBrake: { percent: 1, moreThan: 2 } });
  t.match(await strict.push('assets', register(3, moved)), { held: 200 });
  await strict.reopen({ assets: { snapshot: true, changeBrake: { percent: 100 } } });
  await strict.agent.sync.catchUp();
  t.strictSame([await strict.held(), await strict.ownerOf(0)], [undefined, 'new0'], 'a held run is judged again');
});

t.test('approving applies the run, and then those that waited', async (t) => {
  const estate = await loaded(t, {});
  await estate.push('assets', shifted);
  const behind = await estate.push('assets', [pc(0, { Owner: 'last' })]);
  t.match(behind, { received: 1, held: 1, warnings: [/waits behind run/] });
  t.strictSame(await estate.statuses(), ['applied', 'held', 'waiting']);
  const { decision, updated } = await estate.decide('review-approve', { id: (await estate.held()).id });
  t.strictSame([updated, await estate.ownerOf(0), await estate.ownerOf(1)], [201, 'last', 'user2']);
  t.equal(estate.journal().at(-1).op, 'update', 'the targets have it');
  await t.rejects(estate.decide('decision-withdraw', { id: decision.id }), { hint: /revert/ });
  t.match(await estate.push('assets', register()), { held: 200 }, 'the approval is for that run alone');
});

t.test('dismissing discards it, also for a replay', async (t) => {
  const estate = await loaded(t, {});
  await estate.push('assets', shifted);
  await estate.push('assets', [pc(0, { Owner: 'last' })]);
  await estate.decide('review-dismiss', { id: (await estate.held()).id });
  await estate.call('replay', { source: 'assets' });
  t.strictSame([await estate.ownerOf(0), await estate.ownerOf(1)], ['last', 'user1']);
  t.strictSame(await estate.statuses(), ['applied', 'dismissed', 'applied']);
});

t.test('a newer snapshot replaces it, and is judged by itself', async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', shifted);
  const first = await estate.held();
  await estate.push('assets', register(100, moved));
  await t.rejects(estate.decide('review-approve', { id: first.id }), { code: 'NOT_FOUND' });
  t.match(await estate.push('assets', register(1, moved)), { updated: 1, unchanged: 199 });
  t.strictSame(await estate.statuses(), ['applied', 'replaced', 'replaced', 'applied']);
  t.strictSame(await estate.review(), []);
});

t.test('a held run outlasts the retention of staging', async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', shifted);
  estate.clockOffset = 45 * DAY;
  await estate.agent.sync.expireStaging();
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.equal(await estate.ownerOf(1), 'user2');
});

t.test('explicit deletions count', async (t) => {
  const estate = await loaded(t, {});
  t.match(await estate.push('assets', deletions(41)), { held: 41, retired: 0 });
  t.match((await estate.held()).reason, /would delete 41 of its 200 records.*such as assets:pc0/);
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { retired: 41 });
});

t.test('small runs count together within the window', async (t) => {
  const estate = await loaded(t, { changeBrake: { window: '1h' } });
  const retired = async (first) => (await estate.push('assets', deletions(15, first))).retired;
  t.strictSame([await retired(0), await retired(15)], [15, 15]);
  estate.clockOffset = DAY;
  t.strictSame([await retired(30), await retired(45), await retired(60), await retired(75)], [15, 15, 0, 0]);
  t.match((await estate.held()).reason, /together with the runs since \d+.*delete 45 of its 170/);
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { retired: 30 });
});

t.test('a dry run shows the changes, and says that they would be held', async (t) => {
  const estate = await loaded(t);
  const { items, warnings } = await estate.push('assets', shifted, { dryRun: true });
  t.match(
    [items.length, warnings, await estate.held()],
    [200, [/^a real run would be held\. .*200 records/], undefined],
  );
});

t.test('a held run is a trouble until it is answered', async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', shifted);
  const troubles = () => findTroubles(estate.agent);
  t.match(await troubles(), [{ kind: 'mass-change-held', description: /Owner would change on 200 records/ }]);
  await estate.decide('review-dismiss', { id: (await estate.held()).id });
  t.strictSame(await troubles(), []);
});

const programs = (count, shift = 0) =>
  many(count, (n) => software(`db${n}`, { DisplayLabel: `DB ${n}` }, `pc${(n + shift) % 100}`));

t.test('a class is judged by itself, however many other records its feed has', async (t) => {
  const estate = await loaded(t, { snapshot: true }, [...programs(1500), ...register(0, undefined, 100)]);
  const serials = (count) => [...programs(1500), ...register(count, (n) => ({ SerialNumber: `NEW${n}K7` }), 100)];
  await estate.push('assets', serials(100));
  t.match((await estate.held()).reason, '100 of its 100 Device records');
  t.match(await estate.push('assets', serials(20)), { updated: 20 });
});

t.test("software's host is stable", async (t) => {
  const estate = await loaded(t, { snapshot: true }, [...register(0, undefined, 100), ...programs(100)]);
  await estate.push('assets', [...register(0, undefined, 100), ...programs(100, 1)]);
  t.match((await estate.held()).changes, [{ attribute: 'RunsOn', records: 100, isShifted: true }]);
});

const stream = { changeBrake: { window: '1h' } };

t.test('an approval passes only the kinds of change that its item showed', async (t) => {
  const estate = await loaded(t, stream);
  for (const rows of [register(41, moved), register(120, moved), deletions(200)]) await estate.push('assets', rows);
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { updated: 120, retired: 0 });
  t.match((await estate.held()).reason, 'would delete 200');
});

t.test('nor one that only a few of its records had', async (t) => {
  const estate = await loaded(t, stream);
  const serials = register(200, (n) => ({ ...moved(n), SerialNumber: `NEW${n}K7` })).slice(0, -1);
  const mixed = [...register(60, moved, 198), pc(198, { SerialNumber: 'OTHER1' }), ...deletions(1, 199)];
  for (const rows of [mixed, serials, deletions(150)]) await estate.push('assets', rows);
  const approve = async () => estate.decide('review-approve', { id: (await estate.held()).id });
  t.match(await approve(), { updated: 62, retired: 1 });
  t.match((await estate.held()).changes, { length: 1, 0: { attribute: 'SerialNumber', records: 199 } });
  await approve();
  t.match((await estate.held()).reason, 'This run deletes 150');
});

t.test('nor one that only the runs before it had', async (t) => {
  const estate = await loaded(t, stream);
  for (const rows of [register(40, moved, 40), [pc(199, { Vendor: 'Dell' })], register(190, moved, 190)])
    await estate.push('assets', rows);
  t.notMatch((await estate.held()).reason, 'Approving also');
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { updated: 1 });
  t.match((await estate.held()).reason, 'Approving also passes changes of Owner');
});

t.test('nor the same kind in another class', async (t) => {
  const services = many(26, (n) => ({ key: `s${n}`, class: 'ActualService', attributes: { DisplayLabel: `s${n}` } }));
  const estate = await loaded(t, stream, [...register(), ...services]);
  for (const rows of [services.map(({ key }) => ({ key, deleted: true })), deletions(200)])
    await estate.push('assets', rows);
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { retired: 26 });
  t.match((await estate.held()).reason, 'would delete 200');
});

t.test('approving deletions leaves the count of changes as it is', async (t) => {
  const estate = await loaded(t, stream);
  for (const rows of [register(40, moved, 40), deletions(41, 150), register(70, moved, 70)])
    await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).reason, 'stable values of 70');
});

t.test('an approval reaches no further than its item says', async (t) => {
  const services = many(26, (n) => ({ key: `s${n}`, class: 'ActualService', attributes: { DisplayLabel: `s${n}` } }));
  const ended = services.map(({ key }) => ({ key, deleted: true }));
  const approve = async (estate) => estate.decide('review-approve', { id: (await estate.held()).id });
  const heldAfter = async (runs, { settings = stream, meanwhile } = {}) => {
    const estate = await loaded(t, settings, [...register(), ...services, ...programs(200)]);
    for (const rows of runs) await estate.push('assets', rows);
    await approve(estate);
    await meanwhile?.(estate);
    return (await estate.held())?.reason;
  };
  t.match(
    await heldAfter([[...ended, ...deletions(41)], deletions(100, 100)]),
    'This run deletes 100',
    'not to a second class that is over its limit',
  );
  t.match(await heldAfter([deletions(40), ended, deletions(32, 40)]), 'delete 72', "nor to another class's count");
  const meanwhile = async (estate) => {
    await estate.push('assets', deletions(100));
    await approve(estate);
  };
  t.match(
    await heldAfter([deletions(50, 150), register(100, moved, 100)], { meanwhile }),
    'would delete 100',
    'nor does the next one renew it',
  );
});

t.test('an approval of what a whole feed counted passes only its main class', async (t) => {
  const estate = await loaded(t, stream, [...register(), ...programs(200)]);
  const ended = programs(81).map(({ key }) => ({ key, deleted: true }));
  for (const rows of [ended, deletions(200)]) await estate.push('assets', rows);
  const { id, reason } = await estate.held();
  t.match(reason, /81 of its 400 records.*passes deletions among the SystemElement records/);
  t.match(await estate.decide('review-approve', { id }), { retired: 81 });
  t.match((await estate.held()).reason, 'would delete 200');
});

t.test('a second approval leaves the first in force', async (t) => {
  const estate = await loaded(t, stream, [...register(), ...programs(200)]);
  for (const first of [0, 50, 100, 150]) {
    const ended = programs(200).slice(first, first + 50);
    await estate.push(
      'assets',
      ended.map(({ key }) => ({ key, deleted: true })),
    );
    await estate.push('assets', deletions(50, first));
  }
  for (let turn = 0; turn < 2; turn++) await estate.decide('review-approve', { id: (await estate.held()).id });
  t.same(await estate.groups(), []);
});

t.test('also within the run that the second one passes', async (t) => {
  const estate = await loaded(t, stream, [...register(), ...programs(200)]);
  const ended = programs(50).map(({ key }) => ({ key, deleted: true }));
  for (const rows of [register(50, moved, 50), [...register(150, moved, 150), ...ended], [pc(199, { Vendor: 'Dell' })]])
    await estate.push('assets', rows);
  for (let turn = 0; turn < 2; turn++) await estate.decide('review-approve', { id: (await estate.held()).id });
  t.notOk(await estate.held());
});

t.test('approved deletions do not hide what a record loses by coming back', async (t) => {
  const estate = await loaded(t, stream);
  const bare = deletions(150).flatMap((row, n) => [row, device(row.key, { HostName: `pc${n}` })]);
  for (const rows of [deletions(41, 159), bare]) await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).reason, 'stable values of 150');
});

t.test('nor if it comes back in a later run, while one that comes back as it was passes', async (t) => {
  const estate = await loaded(t, stream);
  const back = [register(0, moved, 20), shifted.slice(20, 40), shifted.slice(40, 150)];
  for (const rows of [deletions(41, 159), deletions(150), deletions(150), ...back]) await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).reason, 'stable values of 130 of its 159 records');
  t.match(await estate.ci('assets:pc7'), { status: 'active' });
  const waiting = (await estate.cis()).find(({ attributes }) => attributes.HostName === 'pc77');
  t.match(waiting, { status: 'missing', attributes: { Owner: 'user77' } });
});

t.test('nor if it comes back, goes and comes back again in one run', async (t) => {
  const estate = await loaded(t, stream);
  const same = register(0, moved, 150);
  const bare = many(150, (n) => device(`pc${n}`, { HostName: `pc${n}` }));
  for (const rows of [deletions(41, 159), deletions(150), [...same, ...deletions(150), ...bare]])
    await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).reason, 'stable values of 150');
});

const swapped = (n, round = 0) =>
  pc(n, { HostName: `new${round}-${n}`, SerialNumber: `NEW${round}X${n}K7`, BiosUuid: uuid(round + 1, n) });
const uuid = (round, n) => `4c4c4544-00${10 + round}-3510-8052-b4c04f4e${1000 + n}`;

t.test('small runs count together also if they give the keys to other machines', async (t) => {
  const estate = await loaded(
    t,
    stream,
    register(200, (n) => ({ BiosUuid: uuid(0, n) })),
  );
  for (const first of [0, 20, 40, 60])
    await estate.push(
      'assets',
      many(20, (n) => swapped(first + n)),
    );
  t.match((await estate.held()).reason, 'stable values of 60 of its 200 records');
});

t.test('an old key that has passed to a new machine is no churn when it is deleted', async (t) => {
  const estate = await loaded(
    t,
    stream,
    register(200, (n) => ({ BiosUuid: uuid(0, n) })),
  );
  for (const first of [0, 20, 40, 60])
    for (const rows of [many(20, (n) => swapped(first + n)), deletions(20, first)]) await estate.push('assets', rows);
  t.match((await estate.held()).reason, 'would delete 60 of its 200 records');
});

t.test("a short-lived machine's change does not count again when its key is reused", async (t) => {
  const estate = await loaded(t, stream, register(0, moved, 100));
  const pool = (first, round, more) =>
    many(20, (n) => swapped(first + n, round)).map((row) => ({ ...row, attributes: { ...row.attributes, ...more } }));
  const lives = [200, 220].flatMap((first) => [pool(first, 0), pool(first, 0, { Owner: 'ci' }), deletions(20, first)]);
  const reused = [...pool(200, 1), ...pool(220, 1)];
  for (const rows of [[pc(0, moved(0))], ...lives, reused, [pc(1, moved(1))]]) await estate.push('assets', rows);
  t.strictSame([await estate.held(), await estate.ownerOf(1)], [undefined, 'new1']);
});

t.test('a pool whose keys are deleted and given to new machines counts each deletion once', async (t) => {
  const estate = await loaded(
    t,
    stream,
    register(200, (n) => ({ BiosUuid: uuid(0, n) })),
  );
  for (let round = 0; round < 4; round++)
    for (const rows of [deletions(20), many(20, (n) => swapped(n, round))]) await estate.push('assets', rows);
  t.strictSame([await estate.held(), (await estate.cis()).length], [undefined, 280]);
});

t.test('a key that was deleted before the window is young when a new machine gets it', async (t) => {
  const estate = await loaded(t, stream, register(0, moved, 100));
  const life = (round) =>
    [200, 220].flatMap((first) => [many(20, (n) => swapped(first + n, round)), deletions(20, first)]);
  for (const rows of [[pc(0, moved(0))], ...life(0)]) await estate.push('assets', rows);
  estate.clockOffset = 10 * 3_600_000;
  for (const rows of [[pc(1, moved(1))], ...life(1)]) await estate.push('assets', rows);
  t.strictSame([await estate.held(), (await estate.cis()).length], [undefined, 180]);
});

t.test('a key counts once, however often it passes to a new machine', async (t) => {
  const estate = await loaded(
    t,
    stream,
    register(200, (n) => ({ BiosUuid: uuid(0, n) })),
  );
  for (let round = 0; round < 8; round++)
    await estate.push(
      'assets',
      many(40, (n) => swapped(n, round)),
    );
  t.strictSame([await estate.held(), (await estate.cis()).length], [undefined, 520]);
});

t.test("an approval does not pass, in one class, what another class's records had", async (t) => {
  const made = (rows, Vendor) => rows.map((row) => ({ ...row, attributes: { ...row.attributes, Vendor } }));
  const estate = await loaded(t, stream, made([...register(), ...programs(200)], 'HP'));
  const mixed = [...register(39, moved, 39), ...made([pc(50), pc(51)], 'Dell')];
  for (const rows of [made(programs(40), 'IBM'), mixed, made(register(), 'Lenovo')]) await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).changes, { 0: { attribute: 'Vendor', records: 200 } });
});

t.test("an approved run's other changes count in the window", async (t) => {
  const estate = await loaded(t, stream);
  for (const rows of [[...deletions(41, 159), ...register(30, moved, 30)], register(50, moved, 50)])
    await estate.push('assets', rows);
  await estate.decide('review-approve', { id: (await estate.held()).id });
  t.match((await estate.held()).reason, 'stable values of 50');
});

t.test('one approval passes the deletions of records that are in two feeds', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const feed = (name) => `<source_instance query-name="${name}">
    <target_entity name="Device" key="Root['id']" deleted="Root['gone'] == 'yes'">
    <target_mapping name="HostName" value="Root['id']"/></target_entity></source_instance>`;
  estate.write('two.xml', `<integration><target_entities>${feed('a')}${feed('b')}</target_entities></integration>`);
  await estate.reopen({ assets: { ...stream, mapping: 'two.xml' } });
  const rows = (count, first, gone) => many(count, (n) => ({ id: `pc${first + n}`, gone }));
  for (const file of ['a.jsonl', 'b.jsonl']) await estate.push('assets', rows(200, 0, 'no'), { file });
  for (const first of [0, 45, 90]) await estate.push('assets', rows(45, first, 'yes'), { file: 'a.jsonl' });
  const [{ id }] = await estate.review('mass-change');
  t.match(await estate.decide('review-approve', { id }), { retired: 135 });
});

t.test('an approved run passes whole, although no one kind of change makes it a mass change', async (t) => {
  const estate = await loaded(t);
  await estate.push(
    'assets',
    register(90, (n) => [moved(n), { Vendor: 'Dell' }, { SerialNumber: `NEW${n}K7` }][n % 3]),
  );
  t.match(await estate.decide('review-approve', { id: (await estate.held()).id }), { updated: 90 });
  t.equal(await estate.held(), undefined);
});

t.test('a record takes back a deletion only if it is applied', async (t) => {
  const at = (hours) => ({ observedAt: new Date(Date.now() - hours * 3_600_000).toISOString() });
  const followedBy = (record) => deletions(200).flatMap((row, n) => [{ ...row, ...at(2) }, record(n)]);
  const cases = [
    [(n) => ({ ...pc(n), ...at(3) }), /would delete 200/],
    [
      (n) => ({ key: `pc${n}`, class: 'ActualService', attributes: { DisplayLabel: `s${n}` }, ...at(1) }),
      /stable values of 200/,
    ],
    [(n) => ({ ...pc(n), ...at(1) }), undefined],
  ];
  for (const [record, reason] of cases) {
    const estate = await loaded(t, {});
    await estate.push('assets', followedBy(record));
    t.match((await estate.held())?.reason, reason);
  }
});

t.test('a burst is measured against the records that there are now', async (t) => {
  const estate = await loaded(t, { ...stream, snapshot: false }, [...register(), ...programs(1000)]);
  await estate.push('assets', register(30, moved, 30));
  await estate.reopen({ assets: { ...stream, snapshot: true } });
  await estate.push('assets', [...register(30, moved, 60), ...programs(1000)]);
  for (const { id } of await estate.review('retirement')) await estate.decide('review-approve', { id });
  await estate.reopen({ assets: stream });
  t.match(await estate.push('assets', register(40, moved, 40)), { held: 40 });
  t.match((await estate.held()).reason, '40 of its 60 Device records');
});

t.test('changes count also on records that came during the burst', async (t) => {
  const estate = await loaded(t, stream, register(0, undefined, 10));
  await estate.push('assets', deletions(1));
  await estate.push('assets', register().slice(10));
  const updated = async (first) => (await estate.push('assets', register(200, moved).slice(first, first + 15))).updated;
  t.strictSame([await updated(10), await updated(25), await updated(40)], [15, 15, 0]);
});

t.test('machines that come and go do not stop a stream', async (t) => {
  const estate = await loaded(t, stream, register(0, undefined, 100));
  for (let first = 1000; first < 1080; first += 10) {
    await estate.push(
      'assets',
      many(10, (n) => pc(first + n)),
    );
    await estate.push(
      'assets',
      many(10, (n) => pc(first + n, moved(n))),
    );
    await estate.push('assets', deletions(10, first));
  }
  t.strictSame(await estate.review(), []);
});

t.test('the window slides', async (t) => {
  const estate = await loaded(t, stream);
  await estate.push('assets', deletions(1));
  estate.clockOffset = 59 * 60_000;
  await estate.push('assets', deletions(30, 1));
  estate.clockOffset = 61 * 60_000;
  t.match(await estate.push('assets', deletions(30, 31)), { held: 30 });
});

t.test('deletions that an approval has passed prolong it', async (t) => {
  const estate = await loaded(t, stream);
  await estate.push('assets', deletions(41, 159));
  estate.clockOffset = 50 * 60_000;
  await estate.push('assets', deletions(150));
  await estate.decide('review-approve', { id: (await estate.held()).id });
  estate.clockOffset = 65 * 60_000;
  t.match(await estate.push('assets', shifted.slice(0, 150)), { held: 150 });
});

t.test('reverting the start of a burst does not let its rest in', async (t) => {
  const estate = await loaded(t, stream);
  const { run } = await estate.push('assets', deletions(30));
  await estate.push('assets', deletions(30, 30));
  await estate.decide('revert', { runs: [run] });
  t.strictSame([(await estate.groups()).length, await estate.statuses()], [200, ['applied', 'reverted', 'held']]);
});

t.test('an empty snapshot replaces no run, and the same one again keeps its item', async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', shifted);
  const { id } = await estate.held();
  await estate.push('assets', []);
  t.strictSame(await estate.statuses(), ['applied', 'held', 'waiting']);
  await estate.push('assets', shifted.toReversed());
  t.match(await estate.decide('review-approve', { id }), { updated: 200 });
});

t.test("a held run's alerts open their tickets at once, and once", async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const entity = (
    name,
    field,
    column,
  ) => `<target_entity name="${name}" key="Root['id']" is-valid="Root['${column}'] != null">
    <target_mapping name="${field}" value="Root['${column}']"/></target_entity>`;
  estate.write(
    'mixed.xml',
    `<integration><target_entities><source_instance query-name="*">
    ${entity('Device', 'HostName', 'name')}${entity('TroubleTicket', 'description', 'alert')}
    </source_instance></target_entities></integration>`,
  );
  await estate.reopen({ assets: { mapping: 'mixed.xml' } });
  const hosts = (shift) => many(30, (id) => ({ id, name: `pc${id + shift}` }));
  const alerts = async () =>
    (await estate.call('ticket-list')).items.filter(({ description }) => description === 'Disk full');
  await estate.push('assets', hosts(0));
  await estate.push('assets', [...hosts(1), { id: 'disk', alert: 'Disk full' }]);
  t.equal((await alerts()).length, 1);
  await estate.decide('review-approve', { id: (await estate.review('mass-change'))[0].id });
  t.equal((await alerts()).length, 1);
});

t.test("a hold does not keep other sources' undo logs", async (t) => {
  const estate = await loaded(t);
  await estate.push('assets', shifted);
  for (let day = 0; day <= 80; day += 20) {
    estate.clockOffset = day * DAY;
    await estate.push('other', [pc(900, { Description: `${day}` })]);
  }
  const logged = [];
  for await (const [, { run }] of estate.agent.store.live().undoLog('other').jobsFrom(0)) logged.push(run.id);
  t.strictSame(
    logged,
    (await estate.call('staging-list', { source: 'other' })).items.map(({ id }) => id),
  );
});
