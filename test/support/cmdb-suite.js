// What every driver of the CMDB engine must pass, through a whole agent.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CommandSite, eventually, projectRoot, toJsonLines } from './command.js';
import { device, Estate, mac, many, software } from './estate.js';

/**
 * `start(t)` gives an empty CMDB. Its machines are read and written under the model's names, `HostName`, `SerialNumber`
 * and `AssetTag`, and under `Soft` for the stock XML's `if-empty` field that holds the attribute `softAttribute`.
 * - `settings`: its entry in `targets`. `type`: the type of a machine's record. `unusedId`, if ids are not digits.
 * - `seed(machines)` gives their ids. `edit(id, values)` and `remove(id)` act as a person would.
 * - `machines()`: the oldest first, each with its `id` and `isMissing`. `programs()`: `[name, the id of its host]` of each.
 * - `writes()`: a figure that rises with each change.
 * - `fail(fault)` spoils writes, and with `ofMachines` only those that create machines. `heal()` ends that, and waits
 *   until the server is done. `failed()` says whether a fault has struck.
 */
export function cmdbSuite(t, start) {
  const machine = (n, more) => ({ HostName: `host${n}`, SerialNumber: `CZJ${n}X${n}Q`, ...more });
  const row = (n, more) => device(`m${n}`, machine(n, more));
  const sources = { a: { snapshot: true }, b: { snapshot: true } };
  const NOTHING = { create: 0, bind: 0, update: 0, retire: 0, duplicate: 0, deleted: 0, edited: 0, waiting: 0 };

  async function open(t, settings) {
    const cmdb = await start(t);
    const configOf = (more) => ({ targets: { cmdb: { ...cmdb.settings, ...more } } });
    const estate = await Estate.open(t, sources, configOf(settings));
    const plan = (input) => estate.call('plan', { target: 'cmdb', ...input });
    return {
      cmdb,
      estate,
      plan,
      restart: (more) => estate.reopen(sources, configOf(more)),
      push: async (rows, source = 'a') => (await estate.push(source, rows)).targets.cmdb,
      column: async (name) => (await cmdb.machines()).map((one) => one[name] ?? null),
      recordOf: async (ref) => (await estate.call('explain', { ref })).found[0].records[0]?.record.split(' ')[1],
      bind: (ref, record) => estate.decide('bind', { ref, target: 'cmdb', record }),
      agrees: async () => t.strictSame((await plan()).counts, NOTHING, 'the plan is empty'),
    };
  }

  t.test('an estate that is half there is bound and not copied, and the same push changes nothing', async (t) => {
    const { cmdb, estate, plan, push, restart, column, recordOf, agrees } = await open(t, { paused: true });
    const spellings = [
      (n) => machine(n),
      (n) => ({ HostName: `HOST${n}` }),
      (n) => ({ HostName: `host${n}`, SerialNumber: `czj${n}x${n}q`, AssetTag: `INV-${n}` }),
    ];
    const [stranger, ...ids] = await cmdb.seed([machine(99), ...many(18, (n) => spellings[n % 3](n))]);
    const rows = many(36, (n) => row(n, { MacAddresses: [mac(n)], IpAddresses: [`10.1.0.${n + 1}`] }));
    await push(rows);
    const untouched = await cmdb.writes();
    const { counts, fields, newRecords, items } = await plan();
    t.strictSame([counts, newRecords], [{ ...NOTHING, create: 18, bind: 18 }, [{ type: cmdb.type, count: 18 }]]);
    t.match(
      fields.find(({ field }) => /serial/i.test(field)),
      { overwrite: 6, fill: 6, clear: 0 },
    );
    t.match(
      items.filter(({ finding }) => finding === 'unknown'),
      [{ record: `${cmdb.type} ${stranger}`, label: 'host99' }],
    );
    t.equal(await cmdb.writes(), untouched, 'a plan writes nothing');

    await restart();
    t.match(await push(rows), { created: 18, updated: 18, refused: 0, waiting: 0 });
    t.strictSame(
      (await column('SerialNumber')).sort(),
      [99, ...many(36, (n) => n)].map((n) => machine(n).SerialNumber).sort(),
    );
    t.strictSame(await Promise.all(many(18, (n) => recordOf(`a:m${n}`))), ids);
    t.equal((await column('AssetTag'))[3], 'INV-2', 'what only the CMDB has stays');

    const written = await cmdb.writes();
    await push(rows);
    await push(rows, 'b');
    await plan({ apply: true });
    t.equal(await cmdb.writes(), written);
    await agrees();
    t.strictSame(await estate.review(), []);
  });

  t.test('a machine that a source lists twice gets no second record, until a person says that it is two', async (t) => {
    for (const [verdict, records] of [
      ['review-approve', 1],
      ['review-dismiss', 2],
    ]) {
      const { cmdb, estate, plan, push, column } = await open(t);
      await cmdb.seed([machine(1)]);
      t.match(await push([row(1), device('again', machine(1))]), { created: 0, refused: 0 });
      const { counts } = await plan();
      t.match([counts.create, counts.waiting > 0, (await column('id')).length], [0, true, 1]);
      const question = (await estate.review('suspected-duplicate')).find(({ target }) => !target);
      await estate.decide(verdict, { id: question.id });
      t.equal((await column('id')).length, records, verdict);
      await estate.close();
    }
  });

  t.test('of new twins, only the older gets a record', async (t) => {
    const { estate, push, column, agrees } = await open(t);
    t.match(await push([row(1), device('again', machine(1))]), { created: 1, waiting: 1 });
    await estate.decide('join', { refs: ['a:m1', 'a:again'] });
    t.strictSame(await column('HostName'), ['host1']);
    await agrees();
  });

  t.test('a CI with a look-alike waits until it is bound, and that can be withdrawn', async (t) => {
    const { cmdb, estate, plan, push, column, recordOf, bind, agrees } = await open(t);
    const [alike, other] = await cmdb.seed([
      machine(1, { SerialNumber: 'OLD-77' }),
      machine(2, { SerialNumber: 'OLD-88' }),
    ]);
    const rows = [row(1), row(2), software('s', { DisplayLabel: 'nginx', Port: 443 }, 'm1')];
    t.match(await push(rows), { created: 0, updated: 0, waiting: 3 });
    t.match((await plan()).items.slice(0, 3), [
      { action: 'waiting', label: 'host1', duplicates: [`${cmdb.type} ${alike}`], reason: /"bind ci-1 cmdb RECORD"/ },
      { action: 'waiting', label: 'host2' },
      { action: 'waiting', label: 'nginx' },
    ]);
    await t.rejects(bind('a:m1', cmdb.unusedId ?? '987654'), { message: /has no .* 987654/ });
    await t.rejects(bind('a:m1', 'host1'), { message: /names no record/ });

    const { decision } = await bind('a:m1', alike);
    t.equal(decision.summary, `bind a:m1 to ${cmdb.type} ${alike} "host1" of cmdb`);
    await t.rejects(bind('a:m2', alike), { message: /is bound to ci-1 by d-1/ });
    await bind('a:m2', 'new');
    t.strictSame(await column('SerialNumber'), ['CZJ1X1Q', 'OLD-88', 'CZJ2X2Q']);
    t.strictSame(await cmdb.programs(), [['nginx', alike]]);
    await t.rejects(bind('a:m2', 'new'), { message: /has a new record already/ });
    await agrees();

    const { decision: second } = await bind('a:m1', other);
    t.strictSame([await recordOf('a:m1'), (await column('SerialNumber'))[1]], [other, 'CZJ1X1Q']);
    await estate.decide('decision-withdraw', { id: second.id });
    t.equal(await recordOf('a:m1'), alike, 'it goes back to the record that it had');
    t.match((await estate.decide('decision-withdraw', { id: decision.id })).targets.cmdb, { created: 0, updated: 0 });
    t.match(
      (await plan()).items[0],
      { action: 'waiting', label: 'host1', reason: new RegExp(`${alike} "host1"`) },
      'and with none, it is asked about again',
    );
    t.equal((await column('id')).length, 3);
  });

  t.test('"new" makes one record, through a join and a restore', async (t) => {
    const { cmdb, estate, push, restart, column, bind } = await open(t, { paused: true });
    await cmdb.seed([machine(1, { SerialNumber: 'OLD-77' })]);
    await push([row(1)]);
    await bind('a:m1', 'new');
    await estate.close();
    cpSync(estate.path('data'), estate.path('backup'), { recursive: true });
    for (const created of [1, 0]) {
      await restart();
      t.match(await push([row(1)]), { created, waiting: 0 });
      await estate.close();
      rmSync(estate.path('data'), { recursive: true });
      cpSync(estate.path('backup'), estate.path('data'), { recursive: true });
    }
    await restart();
    await push([row(1, { SerialNumber: 'OLD-77' })], 'b');
    await estate.decide('join', { refs: ['a:m1', 'b:m1'] });
    t.equal((await column('id')).length, 2);
  });

  t.test('a join does not bring back a choice that a later one has replaced', async (t) => {
    const { cmdb, estate, plan, push, bind } = await open(t, { paused: true });
    const [wrong] = await cmdb.seed([{ HostName: 'legacy' }]);
    await push([row(1), row(2)]);
    await push([row(1)], 'b');
    await bind('a:m1', wrong);
    await bind('b:m1', 'new');
    await estate.decide('join', { refs: ['a:m1', 'a:m2'] });
    t.strictSame((await plan()).counts, { ...NOTHING, create: 1 });
  });

  t.test("a join leaves a choice standing, although the other CI's look-alike was turned down", async (t) => {
    const { cmdb, estate, plan, push, bind } = await open(t, { paused: true });
    const [chosen] = await cmdb.seed([{ HostName: 'legacy' }, machine(2)]);
    await push([row(1), row(2)]);
    await bind('a:m1', chosen);
    await bind('a:m2', 'new');
    await estate.decide('join', { refs: ['a:m1', 'a:m2'] });
    await plan({ apply: true });
    t.match((await estate.call('explain', { ref: 'a:m1' })).found[0].records, [{ record: new RegExp(` ${chosen}$`) }]);
  });

  t.test("nor does the other CI's corrected slip end it", async (t) => {
    const { cmdb, estate, plan, push, bind } = await open(t, { paused: true });
    const [chosen, slip] = await cmdb.seed([{ HostName: 'legacy' }, { HostName: 'other' }]);
    await push([row(1), row(2)]);
    for (const [ref, record] of [
      ['a:m1', chosen],
      ['a:m2', slip],
      ['a:m2', 'new'],
    ])
      await bind(ref, record);
    await estate.decide('join', { refs: ['a:m1', 'a:m2'] });
    t.match((await plan()).items[0], { action: 'bind', record: `${cmdb.type} ${chosen}` });
  });

  t.test('a join of a new CI leaves an earlier choice standing', async (t) => {
    const { cmdb, estate, push, restart, bind, recordOf } = await open(t, { paused: true });
    const [chosen] = await cmdb.seed([{ HostName: 'legacy' }]);
    await push([row(1), row(2)]);
    await bind('a:m1', chosen);
    await bind('a:m2', 'new');
    await restart();
    await push([row(1), row(2)]);
    await estate.decide('join', { refs: ['a:m1', 'a:m2'] });
    t.equal(await recordOf('a:m2'), chosen);
  });

  t.test('a record that a person has chosen is for no other CI, and keeps its own software', async (t) => {
    const { cmdb, estate, plan, push, restart, bind, recordOf } = await open(t, { paused: true });
    const [first, second] = await cmdb.seed([{ HostName: 'host1' }, { HostName: 'legacy' }]);
    await push([row(1), row(2)]);
    await bind('a:m2', first);
    await t.rejects(bind('a:m1', first), { message: /is bound to ci-2 by d-1/ });
    t.match((await plan({ limit: 1, apply: true })).delivery, { created: 1, updated: 0 });
    await restart();
    await push([row(1), row(2), software('s', { DisplayLabel: 'nginx', Port: 443 }, 'm2')]);
    t.equal(await recordOf('a:m2'), first);

    // With a new store, the program is one that was found there.
    await estate.close();
    rmSync(estate.path('data'), { recursive: true });
    await restart();
    await push([row(2), software('s', { DisplayLabel: 'nginx', Port: 443 }, 'm2')]);
    await bind('a:m2', second);
    t.strictSame(
      (await cmdb.programs()).sort(),
      [first, second].sort().map((host) => ['nginx', host]),
    );
  });

  t.test("if-empty protects people's values, and ours follow the source", async (t) => {
    const { cmdb, plan, push, column, agrees } = await open(t);
    await cmdb.seed([machine(0, { Soft: 'typed' })]);
    const pushSoft = (value) => push(many(3, (n) => row(n, { [cmdb.softAttribute]: value })));
    await pushSoft('first');
    await cmdb.edit((await column('id'))[1], { Soft: 'edited' });
    await pushSoft('second');
    t.strictSame(await column('Soft'), ['typed', 'edited', 'second']);
    await agrees();
    t.match(
      (await plan()).items,
      ['typed', 'edited'].map((from) => ({ finding: 'kept', fields: [{ from, to: 'second' }] })),
    );
    await pushSoft(null);
    t.strictSame(await column('Soft'), ['typed', 'edited', null]);
  });

  t.test('a value of ours is cleared, also by way of junk', async (t) => {
    const { push, column, agrees } = await open(t);
    for (const AssetTag of ['T-1001', 'N/A', null]) await push([row(1, { AssetTag })]);
    t.strictSame(await column('AssetTag'), [null]);
    await agrees();
  });

  t.test('a join, a split, a retirement and a return', async (t) => {
    const { cmdb, estate, push, column, recordOf, agrees } = await open(t);
    const others = many(4, (n) => row(n + 10));
    await push([row(1), ...others]);
    await push([device('tag', { HostName: 'inv-7', AssetTag: 'INV-7' })], 'b');
    const [older, younger] = [await recordOf('a:m1'), await recordOf('b:tag')];
    const tagged = async () => (await cmdb.machines()).find(({ id }) => id === older).AssetTag ?? null;

    const { decision } = await estate.decide('join', { refs: ['a:m1', 'b:tag'] });
    t.strictSame([await recordOf('b:tag'), await tagged()], [older, 'INV-7']);
    t.notOk((await column('isMissing')).includes(true), 'the spare record is not called missing');
    t.match(await estate.review(), [
      { target: 'cmdb', reason: new RegExp(`${cmdb.type} ${younger} is the same thing`) },
    ]);
    await agrees();

    await estate.decide('decision-withdraw', { id: decision.id });
    t.strictSame([await recordOf('a:m1'), await recordOf('b:tag'), await tagged()], [older, younger, null]);
    t.match((await cmdb.machines()).at(-1), { HostName: 'inv-7', AssetTag: 'INV-7' });
    t.strictSame(await estate.review(), []);
    await agrees();

    t.match(await push(others), { retired: 1 });
    t.strictSame(await column('isMissing'), [true, ...many(5, () => false)]);
    await agrees();
    t.match(await push([row(1), ...others]), { created: 0, updated: 1 });
    t.strictSame(
      await column('isMissing'),
      many(6, () => false),
    );
  });

  t.test('an edit and a deletion show in the plan, which mends them', async (t) => {
    const { cmdb, plan, push, column, agrees } = await open(t);
    const rows = [
      row(1, { AssetTag: 'INV-1' }),
      row(2),
      row(3),
      software('s', { DisplayLabel: 'nginx', Port: 443 }, 'm2'),
    ];
    await push(rows);
    const [edited, deleted, changed] = await column('id');
    await cmdb.edit(edited, { AssetTag: 'typo' });
    await cmdb.remove(deleted);
    await cmdb.remove(changed);
    t.match(
      await push(rows.with(2, row(3, { AssetTag: 'INV-3' }))),
      { created: 1 },
      'a change finds that its record is gone',
    );
    t.strictSame(await column('AssetTag'), ['typo', 'INV-3']);
    t.match((await plan()).items.slice(0, 2), [
      { action: 'edited', label: 'host1', fields: [{ from: 'typo', to: 'INV-1' }] },
      { action: 'deleted', label: 'host2', record: `${cmdb.type} ${deleted}` },
    ]);
    await plan({ apply: true });
    t.strictSame(await column('AssetTag'), ['INV-1', 'INV-3', null]);
    t.strictSame(await cmdb.programs(), [['nginx', (await column('id'))[2]]]);
    await agrees();
  });

  t.test('an edit of the XML shows in the plan at once, and is in force only once applied', async (t) => {
    const { cmdb, estate, plan, push, restart, column, agrees } = await open(t);
    const stock = readFileSync(join(projectRoot, `mappings/targets/${cmdb.settings.type}.xml`), 'utf8');
    const mapping = estate.write('cmdb.xml', stock);
    await restart({ mapping });
    const rows = [1, 2].map((n) => row(n, { AssetTag: `inv-${n}` }));
    await push(rows);
    const upper = stock.replace(/(name|from)="AssetTag"/, `$& value="Root['AssetTag']?.toUpperCase()"`);
    estate.write('cmdb.xml', upper);
    t.match((await plan()).counts, { update: 2 });
    t.match((await estate.call('status')).warnings, [/cmdb.xml is not the XML in force for cmdb/]);

    await restart({ mapping });
    await push([...rows, row(3, { AssetTag: 'inv-3' })]);
    t.strictSame(await column('AssetTag'), ['inv-1', 'inv-2', 'inv-3']);
    await restart({ mapping, paused: true });
    await plan({ apply: true, limit: 1 });
    await restart({ mapping });
    await push([...rows, row(3, { AssetTag: 'inv-3' }), row(4, { AssetTag: 'inv-4' })]);
    t.strictSame(await column('AssetTag'), ['INV-1', 'INV-2', 'INV-3', 'INV-4']);
    t.strictSame((await estate.call('status')).warnings, []);
    await agrees();

    estate.write('cmdb.xml', upper.replace(/<missing /g, '<field name="nonesuch" from="Model"/>$&'));
    t.match((await plan()).items, [{ finding: 'schema', text: /cmdb.xml:\d+: .* does not take the field "nonesuch"/ }]);
  });

  t.test('HTTP 500 on every write is an outage, and loses nothing', async (t) => {
    const { cmdb, estate, push, column } = await open(t);
    for (const rows of [[row(0)], many(8, (n) => row(n, { AssetTag: `INV-${n}` }))]) {
      cmdb.fail({ status: 500, times: Infinity });
      t.match(await push(rows), { error: /500/ });
      t.match((await estate.call('status')).targets, [
        { queued: rows.length, refused: 0, failure: { message: /500/ } },
      ]);
      await cmdb.heal();
      t.match(await estate.agent.targets.deliver(estate.agent.targets.require('cmdb'), { insist: false }), {
        refused: 0,
      });
      t.equal((await column('id')).length, rows.length);
    }
  });

  t.test('a lost answer doubles nothing', async (t) => {
    const { cmdb, push, column, agrees } = await open(t, { settleTime: '3s' });
    const faults = [{ applied: true }, { applied: true, status: 502 }, { applied: 300 }, {}];
    const rows = [];
    for (const [at, fault] of faults.entries()) {
      rows.push(...many(3, (n) => row(10 * at + n)));
      cmdb.fail({ ...fault, ofMachines: true });
      t.match(await push(rows), { created: 3 }, JSON.stringify(fault));
      t.ok(cmdb.failed());
      await cmdb.heal();
    }
    t.strictSame((await column('HostName')).sort(), rows.map(({ attributes }) => attributes.HostName).sort());
    await agrees();
  });

  t.test('nor does a kill, at any write', async (t) => {
    const cmdb = await start(t);
    const targets = { cmdb: { ...cmdb.settings, settleTime: '1s' } };
    const site = new CommandSite(t, { sources: { a: { type: 'file' } }, targets });
    const rows = many(4, (n) => [
      row(n, { Vendor: 'Dell', Model: 'R650', MacAddresses: [mac(n)], IpAddresses: [`10.1.0.${n + 1}`] }),
      software(`s${n}`, { DisplayLabel: 'nginx', Port: 443 }, `m${n}`),
    ]).flat();
    site.write('rows.jsonl', toJsonLines(rows));
    let kills = 0;
    for (let isOver = false; !isOver; ) {
      cmdb.fail({ applied: true, hang: true });
      const push = site.spawn('push', 'a', 'rows.jsonl');
      await eventually(() => cmdb.failed() || push.child.exitCode !== null);
      isOver = (await push.stop('SIGKILL')) === 0;
      kills += Number(!isOver);
      await cmdb.heal();
      if (kills > 20) throw new Error(`It gets no further: ${push.output()}`);
    }
    t.ok(kills >= 3);
    const machines = await cmdb.machines();
    t.strictSame(machines.map(({ HostName }) => HostName).sort(), ['host0', 'host1', 'host2', 'host3']);
    t.strictSame((await cmdb.programs()).sort(), machines.map(({ id }) => ['nginx', id]).sort());
    t.match(await site.json('plan', 'cmdb'), NOTHING);
    await cmdb.checkWhole?.(t);
  });

  t.test('a target goes live in waves, by scope and by count', async (t) => {
    const { cmdb, plan, push, restart, column, agrees } = await open(t, { paused: true });
    await cmdb.seed([machine(5, { AssetTag: 'old' })]);
    const rows = many(6, (n) => row(n, { AssetTag: `INV-${n}`, Stage: n % 2 === 0 ? 'Test' : 'Live' }));
    await push([...rows, software('s', { DisplayLabel: 'nginx', Port: 443, Stage: 'Test' }, 'm1')]);
    const where = "Root['Stage'] == 'Test'";
    t.match(await plan({ where }), { counts: { create: 3, bind: 0 }, findingCounts: { later: 4 } });
    t.match((await plan({ where, apply: true })).delivery, { created: 3, updated: 0, waiting: 0 });
    t.strictSame((await column('AssetTag')).sort(), ['INV-0', 'INV-2', 'INV-4', 'old']);
    t.match(await plan({ limit: 2, apply: true }), {
      delivery: { created: 2, updated: 0 },
      findingCounts: { later: 2 },
    });
    await t.rejects(plan({ where: 'Root[' }), { code: 'INVALID_INPUT' });

    await restart();
    await t.rejects(plan({ limit: 1, apply: true }), { code: 'NOT_PAUSED' });
    t.match(await push(rows.concat(software('s', { DisplayLabel: 'nginx', Port: 443 }, 'm1'))), {
      created: 1,
      updated: 1,
    });
    await agrees();
  });
}
