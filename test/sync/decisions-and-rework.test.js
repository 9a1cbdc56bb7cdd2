import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { projectRoot, toJsonLines } from '../support/command.js';
import { DAY, device, Estate, software } from '../support/estate.js';

const snapshot = { snapshot: true };
const stockModel = readFileSync(join(projectRoot, 'mappings/model.xml'), 'utf8');

const mapping = (fields, entity = `key="Root['id']"`) =>
  `<integration><target_entities><source_instance query-name="a*" root-element-name="Root">
     <target_entity name="Device" ${entity}>
       ${Object.entries(fields)
         .map(([name, column]) => `<target_mapping name="${name}" datatype="STRING" value="Root['${column}']"/>`)
         .join('')}
     </target_entity>
   </source_instance></target_entities></integration>`;

async function mapped(t, document, settings, more) {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  estate.write('m.xml', document);
  await estate.reopen({ a: { mapping: 'm.xml', ...settings }, b: {} }, more);
  return estate;
}

t.test('a split outranks the rules, lasts, and can be withdrawn', async (t) => {
  const estate = await Estate.open(t, { a: snapshot, b: snapshot, c: snapshot });
  const named = (HostName) => [device('1', { HostName })];
  for (const source of ['a', 'b']) await estate.push(source, named('twin'));
  const { decision } = await estate.decide('split', { ref: 'b:1', why: 'two sites' });
  t.match(decision, { id: 'd-1', kind: 'split', by: 'admin', why: 'two sites', at: /^\d{4}-/ });
  await estate.push('b', [device('1', { HostName: 'twin', OsName: 'Debian' })]);
  await estate.call('replay', { source: 'b' });
  t.same([await estate.groups(), await estate.review()], [['a:1', 'b:1'], []], 'and is no suspected duplicate');
  t.match(await estate.push('c', named('twin')), { held: 1 }, 'a third record cannot undo it');

  await estate.push('a', named('renamed'));
  await estate.decide('decision-withdraw', { id: 'd-1', why: 'one site after all' });
  t.same(await estate.groups(), ['a:1 b:1 c:1'], 'the match comes back, though its evidence has gone');
  t.match((await estate.call('decision-list')).items, [
    { id: 'd-1', withdrawn: { by: 'admin', why: 'one site after all' } },
  ]);
  await t.rejects(estate.decide('decision-withdraw', { id: 'd-1' }), /withdrawn already/);

  await estate.decide('split', { ref: (await estate.ci('a:1')).id });
  t.same(await estate.groups(), ['a:1', 'b:1', 'c:1'], 'a CI id takes the CI apart');
  await t.rejects(estate.decide('split', { ref: 'a:1' }), /nothing to split/);
});

t.test('a join outranks vetoes and sources, and its withdrawal gives each CI its id back', async (t) => {
  const estate = await Estate.open(t, { a: snapshot, b: snapshot });
  const rows = [device('1', { SerialNumber: 'ONE-111A' }), device('2', { SerialNumber: 'TWO-222B' })];
  for (const source of ['a', 'b']) await estate.push(source, rows);
  const before = await estate.cis();
  t.match(await estate.decide('join', { refs: [before[1].id, 'a:1'] }), { joined: 1 });
  await estate.push(
    'a',
    rows.map((row) => ({ ...row, attributes: { ...row.attributes, OsName: 'Debian' } })),
  );
  t.same(await estate.groups(), ['a:1 a:2 b:1 b:2']);

  await estate.decide('split', { ref: 'b:2' });
  t.same(await estate.groups(), ['a:1 a:2 b:1', 'b:2'], 'the later decision wins');
  await estate.decide('decision-withdraw', { id: 'd-2' });
  await estate.decide('decision-withdraw', { id: 'd-1' });
  t.same(
    (await estate.cis()).map(({ id, members }) => [id, members]),
    before.map(({ id, members }) => [id, members]),
  );

  await estate.push('a', [...rows, { class: 'ActualService', key: 's', attributes: { DisplayLabel: 'Mail' } }]);
  await t.rejects(estate.decide('join', { refs: ['a:1', 'a:s'] }), /cannot be one thing/);
  await t.rejects(estate.decide('join', { refs: ['a:1', 'a:9'] }), { code: 'NOT_FOUND' });
});

t.test('a join follows a record to its new keys', async (t) => {
  const estate = await Estate.open(t, { a: snapshot, b: snapshot });
  await estate.push('a', [device('1', { SerialNumber: 'ONE-111A' })]);
  await estate.push('b', [device('1', { SerialNumber: 'TWO-222B' })]);
  await estate.decide('join', { refs: ['a:1', 'b:1'] });
  for (const key of ['2', '3']) await estate.push('b', [device(key, { SerialNumber: 'TWO-222B' })]);
  t.same(await estate.groups(), ['a:1 b:3']);
  await estate.decide('decision-withdraw', { id: 'd-1' });
  t.same(await estate.groups(), ['a:1', 'b:3']);
});

t.test('a wrong takeover can be split, and the old machine keeps its id', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  await estate.push('a', [device('old', { SerialNumber: 'CHS-900' })]);
  const { id } = await estate.ci('a:old');
  await estate.push('a', [device('new', { SerialNumber: 'CHS-900' })]);
  await estate.decide('split', { ref: 'a:new' });
  t.match(await estate.cis(), [{ id, status: 'missing' }, { status: 'active' }]);
});

t.test('a pin outranks every source, and follows its CI to a new key', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  const row = (key) => [device(key, { SerialNumber: 'ONE-111A', OsName: 'wrong', Vendor: 'noise' })];
  await estate.push('a', row('1'));
  await estate.decide('pin', { ref: 'a:1', attribute: 'OsName', value: 'first' });
  await estate.decide('pin', { ref: 'a:1', attribute: 'OsName', value: 'second' });
  await estate.decide('pin', { ref: 'a:1', attribute: 'Vendor', value: '' });
  await estate.push('a', row('2'));
  t.same((await estate.ci('a:2')).attributes, { OsName: 'second', SerialNumber: 'ONE-111A' });
  await estate.decide('decision-withdraw', { id: 'd-2' });
  t.equal(estate.journal().at(-1).attributes.OsName, 'first');
  await t.rejects(estate.decide('pin', { ref: 'a:2', attribute: 'OsNmae', value: 'x' }), /Did you mean "OsName"/);
});

t.test('review items are approved or dismissed', async (t) => {
  const estate = await Estate.open(t, { a: snapshot, b: snapshot });
  await estate.push('a', [device('1', { HostName: 'pc', SerialNumber: 'ONE-111A' }), device('2', { OsName: 'IOS' })]);
  const other = (OsName) => [device('1', { HostName: 'pc', SerialNumber: 'TWO-222B', OsName })];
  await estate.push('b', other('one'));
  const [{ id }] = await estate.review('suspected-duplicate');
  const { decision } = await estate.decide('review-dismiss', { id });
  await estate.push('b', other('two'));
  t.same(await estate.review('suspected-duplicate'), [], 'a dismissed one stays dismissed');
  t.match(decision, { kind: 'split', summary: 'keep a:1 and b:1 apart' });
  await estate.decide('decision-withdraw', { id: decision.id });

  for (const item of await estate.review()) await estate.decide('review-approve', { id: item.id });
  t.same([await estate.groups(), await estate.review()], [['a:1 b:1', 'a:2'], []]);
});

t.test('explain', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: { priority: 50 }, c: {} });
  const attributes = { HostName: 'db9.lab.example', SerialNumber: 'ONE-111A', MacAddresses: ['ac:1f:6b:70:00:11'] };
  await estate.push('a', [
    device('1', { ...attributes, OsName: 'RHEL 9' }),
    software('pg', { DisplayLabel: 'PostgreSQL' }, '1'),
  ]);
  await estate.push('a', [device('1', { Vendor: 'Dell' }), device('held', { SerialNumber: 'N/A' })]);
  await estate.push('b', [device('7', { SerialNumber: 'one-111a', OsName: 'RHEL 8', AssetTag: 'None' })]);
  await estate.push('c', [device('3', { HostName: 'db9.lab.example', SerialNumber: 'TWO-222B' })]);
  const explain = async (ref) => (await estate.call('explain', { ref })).found;
  const [story] = await explain('b:7');
  t.match(story.members, [
    { ref: 'a:1', matches: [{ with: 'b:7', by: 'SerialNumber "ONE-111A"', rank: 1 }] },
    { ref: 'b:7', unusable: [{ attribute: 'AssetTag', why: 'junk' }] },
  ]);
  const osName = story.attributes.find(({ name }) => name === 'OsName');
  t.match(osName, {
    value: 'RHEL 9',
    from: { ref: 'a:1', origin: 'a.jsonl' },
    losers: [{ value: 'RHEL 8', why: 'priority 50 is below 100' }],
  });
  t.match(
    (await estate.call('staging-show', { id: osName.from.chunk })).chunk.body,
    /RHEL 9/,
    'the chunk is the one that gave the value',
  );
  t.match(story.turnedDown, [{ ref: 'c:3', why: /agrees in HostName .* differ in SerialNumber/ }]);
  t.match(story.history, [{ cause: /of b$/ }, { fields: [{ field: 'Vendor', from: null, to: 'Dell' }] }]);

  for (const ref of [story.ci.id, ' One-111A', 'AC1F.6B70.0011'])
    t.same(
      (await explain(ref)).map(({ ci }) => ci.id),
      [story.ci.id],
      `by ${ref}`,
    );
  t.equal((await explain('db9')).length, 2);
  t.match(await explain('postgresql'), [{ ci: { class: 'SystemElement' } }]);
  t.match(await explain('a:held'), [{ held: /no usable value/ }]);
  await t.rejects(explain('nobody'), { code: 'NOT_FOUND' });

  for (let version = 0; version < 205; version++) await estate.push('a', [device('1', { OsVersion: `${version}` })]);
  t.match(
    (await explain('a:1'))[0],
    { history: { length: 200, 0: { fields: [{ to: '204' }] } }, hasOlderHistory: true },
    'history is bounded',
  );
});

t.test('a dry run gives a diff for each attribute', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  await estate.push('a', [device('1', { HostName: 'one', OsName: 'old' }), device('2', { HostName: 'two' })]);
  const { items } = await estate.push(
    'a',
    [device('1', { HostName: 'one', OsName: 'new' }), device('3', { HostName: 'three' })],
    { dryRun: true },
  );
  t.match(items, [
    { op: 'update', label: 'one', fields: [{ field: 'OsName', from: 'old', to: 'new' }] },
    { op: 'retire', label: 'two' },
    {
      op: 'create',
      label: 'three',
      fields: [
        { field: '(members)', to: ['a:3'] },
        { field: 'HostName', to: 'three' },
      ],
    },
  ]);
});

t.test('a replay puts a mapping right', async (t) => {
  const estate = await mapped(t, mapping({ HostName: 'name', SerialNumber: 'part', Vendor: 'os' }), snapshot);
  await estate.push('a', [{ id: '1', name: 'one', part: 'PN-4410', serial: 'ONE-111A', os: 'Debian' }]);
  await estate.push('b', [
    device('x', { HostName: 'spare', SerialNumber: 'PN-4410' }),
    device('y', { SerialNumber: 'ONE-111A' }),
  ]);
  t.same(await estate.groups(), ['a:1 b:x', 'b:y']);

  estate.write('m.xml', mapping({ HostName: 'name', AssetTag: 'serial', OsName: 'os' }));
  t.match(await estate.call('replay', { source: 'a', dryRun: true }), { updated: 1, split: 1 });
  t.same(await estate.groups(), ['a:1 b:x', 'b:y']);
  await estate.call('replay', { source: 'a' });
  t.same(await estate.groups(), ['a:1', 'b:x', 'b:y'], 'a match that only the old mapping supported ends');
  t.same(
    (await estate.ci('a:1')).attributes,
    { AssetTag: 'ONE-111A', HostName: 'one', OsName: 'Debian' },
    'and what only it wrote goes',
  );

  const { id } = await estate.ci('a:1');
  estate.write('m.xml', mapping({ HostName: 'name', AssetTag: 'serial' }, `key="Root['name']"`));
  t.match(await estate.call('replay', { source: 'a' }), { retired: 0, merged: 1 });
  t.equal((await estate.ci('a:one')).id, id, 'a mended key keeps its CI');

  estate.write('m.xml', '<integration>');
  await t.rejects(estate.call('replay', { source: 'a' }), /m\.xml:1/);
  t.match(await estate.push('a', [{ name: 'one' }]), { received: 1, warnings: [/last good mapping/] });
});

t.test('a replay never puts older data over newer, and says what is too old', async (t) => {
  const estate = await mapped(
    t,
    mapping({ HostName: 'id', OsName: 'os' }, `key="Root['id']" observed-at="Root['at']"`),
    {},
  );
  await estate.push('a', [
    { id: 'old', os: 'first' },
    { id: 'both', os: 'newest', at: '2026-05-20T00:00:00Z' },
  ]);
  estate.clockOffset = 20 * DAY;
  await estate.push('a', [
    { id: 'both', os: 'late', at: '2026-05-10T00:00:00Z' },
    { id: 'recent', os: 'one' },
  ]);
  await estate.push('a', [{ id: 'recent', os: 'two' }]);
  estate.clockOffset = 40 * DAY;
  t.equal((await estate.agent.sync.expireStaging()).length, 1);
  estate.write('m.xml', mapping({ HostName: 'id', OsVersion: 'os' }, `key="Root['id']" observed-at="Root['at']"`));
  t.match(await estate.call('replay', { source: 'a' }), { tooOld: 1, retired: 0, warnings: [/too old to rebuild/] });
  t.same(
    (await estate.cis()).map(({ attributes }) => attributes),
    [
      { HostName: 'old', OsName: 'first' },
      { HostName: 'both', OsName: 'newest' },
      { HostName: 'recent', OsVersion: 'two' },
    ],
  );
});

t.test('a run that has taken effect is discarded only if the mapping cannot read it any more', async (t) => {
  const estate = await mapped(t, mapping({ HostName: 'id', OsName: 'os' }), {});
  await estate.push('a', [{ id: 'one', os: 'older' }], { file: 'a-1.jsonl' });
  await estate.push('a', [{ id: 'one', os: 'newer' }], { file: 'a-2.jsonl' });
  const { id } = (await estate.call('staging-list')).items.at(-1);
  await t.rejects(estate.call('staging-discard', { id }), { code: 'CANNOT_DISCARD', message: /would undo nothing/ });
  t.match((await estate.call('staging-list')).items, [{ status: 'applied' }, { status: 'applied' }]);

  estate.write('m.xml', mapping({ HostName: 'id', OsName: 'os' }).replace('"a*"', '"a-1"'));
  t.match(await estate.call('staging-discard', { id }), { warnings: [/its effects stay/] });
  t.match(await estate.call('replay', { source: 'a' }), { received: 0, tooOld: 1 }, 'replays start after it');
  t.equal((await estate.ci('a:one')).attributes.OsName, 'newer');
});

t.test('a replayed deletion leaves a gone claim its identifiers', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  await estate.push('a', [device('old', { SerialNumber: 'ONE-111A' })]);
  await estate.push('a', [{ key: 'old', deleted: true, observedAt: '2026-05-01T00:00:00Z' }]);
  await estate.call('replay', { source: 'a' });
  t.match(await estate.push('a', [device('new', { SerialNumber: 'ONE-111A' })]), { created: 0, merged: 1 });
});

t.test('a run that no feed matches waits, and holds up no other source', async (t) => {
  const estate = await mapped(t, mapping({ HostName: 'id' }), {});
  // As when the mapping is edited between a run's staging and its turn.
  const stage = (name, body) =>
    estate.agent.staging.stageDelta('a', { chunks: [{ name, format: 'json-lines', records: 1, body }] });
  await stage('servers.jsonl', '{"id":"one"}');
  await t.rejects(estate.push('a', [{ id: 'two' }]), /waits behind an earlier one/);
  t.match(await estate.push('b', [device('1', { HostName: 'other' })]), { created: 1 });
  estate.clockOffset = 60 * DAY;
  await estate.agent.sync.expireStaging();
  t.match(
    (await estate.call('staging-list', { source: 'a' })).items,
    [{ status: 'waiting' }, { status: 'waiting' }],
    'nor does it expire',
  );

  estate.write('m.xml', mapping({ HostName: 'id' }).replace('"a*"', '"*"'));
  await estate.push('a', []);
  t.same(await estate.groups(), ['a:one', 'a:two', 'b:1']);

  estate.write('m.xml', mapping({ HostName: 'id' }));
  await stage('other.jsonl', '{"id":"mistake"}');
  await estate.call('staging-discard', { id: (await estate.call('staging-list')).items.at(-1).id });
  t.match(await estate.push('a', [{ id: 'three' }]), { created: 1 }, 'or it is given up');
});

t.test('a model is data, and takes effect when it is applied', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {} });
  await estate.push('a', [
    device('1', { HostName: 'one', SerialNumber: 'OEM-77' }),
    device('2', { HostName: 'two', Imei: '3520990017614' }),
  ]);
  await estate.push('b', [
    device('1', { HostName: 'uno', SerialNumber: 'OEM-77' }),
    device('2', { HostName: 'due', Imei: '3520990017614' }),
  ]);
  const edited = stockModel
    .replace('<ignore-list name="serials">', '$&<value>oem 77</value>')
    .replace(
      '<class name="Device">',
      '<class name="Phone" extends="Device"/><class name="Tablet" extends="Phone"/>$&<identifier rank="1" attribute="Imei"/>',
    );
  estate.write('mappings/model.xml', edited);
  await estate.reopen();
  t.match((await estate.push('a', [device('1', { OsName: 'x' })])).warnings, [/not the model in force/]);
  t.match(await estate.call('model-apply', { dryRun: true }), { joined: 1, split: 1 });
  t.same(await estate.groups(), ['a:1 b:1', 'a:2', 'b:2']);
  await estate.call('model-apply');
  t.same(await estate.groups(), ['a:1', 'a:2 b:2', 'b:1']);

  await estate.push('b', [{ class: 'Tablet', key: '2', attributes: {} }]);
  t.equal(
    (await estate.ci('a:2')).class,
    'Tablet',
    'classes match across their family, and the most specific one shows',
  );
  estate.write('mappings/model.xml', stockModel);
  await t.rejects(estate.call('model-apply'), { code: 'CLASS_IN_USE' });

  estate.write(
    'mappings/model.xml',
    '<model>\n<class name="A" extends="A">\n<identifier rank="x" attribute="N" type="txet"/>\n</class>\n<clas/></model>',
  );
  await t.rejects(
    estate.call('model-apply'),
    /:2: class "A" extends itself.*\n.*:3: rank="x".*\n.*:3: type="txet".*\n.*:5: .*Did you mean "class"/,
  );
});

t.test('profile looks before the first load', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  const serials = ['CHS-900', 'chs-900', 'CHS-900', 'ONE-111A', 'N/A', undefined];
  const rows = serials.map((SerialNumber, i) =>
    device(`${i}`, { SerialNumber, HostName: i < 5 ? `node${i}` : undefined }),
  );
  estate.write('a.jsonl', toJsonLines([...rows, 'broken']));
  const profile = await estate.call('profile', { source: 'a' }, ['a.jsonl']);
  t.match(profile, { rejected: 1, classes: [{ class: 'Device', records: 6, unidentifiable: 1 }] });
  t.same(
    profile.classes[0].identifiers.find(({ attribute }) => attribute === 'SerialNumber'),
    {
      attribute: 'SerialNumber',
      usable: 4,
      junk: 1,
      fillRate: 4 / 6,
      sharedValues: 1,
      mostShared: [{ value: 'chs-900', records: 3 }],
    },
  );
  t.same((await estate.call('staging-list')).items, []);
  await estate.call('push', { source: 'a' }, ['a.jsonl']);
  t.same(await estate.call('profile', { source: 'a' }), profile, 'or at what is staged');
});

t.test('the identification service sorts entities and stores nothing', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  await estate.push('a', [
    device('1', { HostName: 'one', OsName: 'Debian' }),
    device('2', { HostName: 'two', SerialNumber: 'CHS-900' }),
    device('3', { HostName: 'three', SerialNumber: 'CHS-900' }),
    software('pg', { DisplayLabel: 'PostgreSQL' }, '1'),
  ]);
  const before = await estate.cis();
  const [one, two, three, pg] = await Promise.all(['a:1', 'a:2', 'a:3', 'a:pg'].map((ref) => estate.ci(ref)));
  const entity = (properties, entity_type = 'Device') => ({ entity_type, properties });
  const { items, ...answer } = await estate.call('identify', [
    entity({ HostName: 'four' }),
    entity({ HostName: 'one', Vendor: 'Dell' }),
    entity({ HostName: 'two' }),
    entity({ DisplayLabel: 'PostgreSQL', RunsOn: one.id }, 'SystemElement'),
    entity({ Id: three.id }),
    entity({ SerialNumber: 'chs-900' }),
    entity({ OsName: 'Debian' }),
  ]);
  t.same(answer, {
    entitiesToCreate: [entity({ HostName: 'four' })],
    entitiesToUpdate: [entity({ ...one.attributes, Vendor: 'Dell', Id: one.id })],
    unchangedEntities: [two, pg, three].map((ci) => entity({ ...ci.attributes, Id: ci.id }, ci.class)),
    ambiguousEntities: [{ entity: entity({ SerialNumber: 'chs-900' }), matchingEntityIds: [two.id, three.id] }],
    unidentifiableEntities: [entity({ OsName: 'Debian' })],
  });
  t.same(await estate.cis(), before);
  await t.rejects(estate.call('identify', [entity({}, 'Devise')]), /Did you mean "Device"/);
});
