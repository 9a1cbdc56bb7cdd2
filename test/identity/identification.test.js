import t from 'tap';
import { device, Estate, software } from '../support/estate.js';

const snapshot = { snapshot: true };
const ab = { a: snapshot, b: snapshot };
const abc = { ...ab, c: snapshot };
const UUID = '564d9a1e-73c2-4b08-a5f1-2c90d7e64b13';
const OTHER_UUID = '9be04c77-1d35-4e6a-b820-f41a63c5d908';
const mac = (last) => `ac:1f:6b:70:00:${last}`;

t.test('two records of two sources', async (t) => {
  const same = 'one CI';
  const suspected = 'two CIs, reported';
  const unrelated = 'two CIs';
  const cases = [
    [same, { SerialNumber: 'VNB3K41' }, { SerialNumber: '\u00a0vnb3k41\u200b ' }],
    [same, { SerialNumber: 70_412_236 }, { SerialNumber: '70412236' }],
    [same, { GlobalId: 'g-81', HostName: 'old' }, { GlobalId: 'G-81', HostName: 'new' }],
    [same, { GlobalId: 'g-81', SerialNumber: 'VNB3K41' }, { GlobalId: 'g-99', SerialNumber: 'VNB3K41' }],
    [same, { BiosUuid: UUID }, { BiosUuid: '{1E9A4D56-C273-084B-A5F1-2C90D7E64B13}' }],
    [same, { BiosUuid: UUID }, { SerialNumber: 'VMware-56 4d 9a 1e 73 c2 4b 08-a5 f1 2c 90 d7 e6 4b 13' }],
    [same, { SerialNumber: 'VNB3K41', AssetTag: 'T-1' }, { SerialNumber: 'VNB3K41', AssetTag: 'T-2' }],
    [same, { AssetTag: 'T-14', HostName: 'pc7' }, { AssetTag: 't-14' }],
    [same, { MacAddresses: ['0:3:ba:1:2:3'] }, { MacAddresses: '0003.BA01.0203, ac1f6b700001' }],
    [
      same,
      { MacAddresses: [mac(11), mac(12), mac(13)], HostName: 'x' },
      { MacAddresses: [mac(11), mac(12), mac(14)], HostName: 'y' },
    ],
    [same, { HostName: 'app3', DomainName: 'Lab.Example' }, { HostName: 'APP3.lab.example.' }],
    [same, { HostName: 'app3.localdomain' }, { HostName: 'app3.lab.example' }],
    [same, { HostName: 'app3', SerialNumber: 'VNB3K41' }, { HostName: 'app3', SerialNumber: 'Not Specified' }],
    [same, { HostName: 'app3', MacAddresses: [mac(11)] }, { HostName: 'app3', MacAddresses: ['02:42:ac:11:00:02'] }],
    [
      same,
      { HostName: 'app3', SerialNumber: 'VNB3K41', BiosUuid: UUID },
      { HostName: 'app3', SerialNumber: 'VNB3K41', BiosUuid: OTHER_UUID },
    ],
    [suspected, { SerialNumber: 'VNB3K41', BiosUuid: UUID }, { SerialNumber: 'VNB3K41', BiosUuid: OTHER_UUID }],
    [
      suspected,
      { SerialNumber: 'VNB3K41', AssetTag: 'VNB3K41', BiosUuid: UUID },
      { SerialNumber: 'VNB3K41', AssetTag: 'VNB3K41', BiosUuid: OTHER_UUID },
    ],
    [suspected, { GlobalId: 'g-81', SerialNumber: 'VNB3K41' }, { GlobalId: 'g-81', SerialNumber: 'VNB9Z07' }],
    [suspected, { HostName: 'app3', SerialNumber: 'VNB3K41' }, { HostName: 'app3', SerialNumber: 'VNB9Z07' }],
    [suspected, { HostName: '192.0.2.9' }, { HostName: '192.0.2.9' }],
    [same, { HostName: '192.0.2.9', AssetTag: 'T-14' }, { HostName: 'esx9', AssetTag: 'T-14' }],
    [suspected, { HostName: 'app3', AssetTag: 'T-1' }, { HostName: 'app3', AssetTag: 'T-2' }],
    [suspected, { AssetTag: 'T-14', HostName: 'pc7' }, { AssetTag: 'T-14', HostName: 'monitor7' }],
    [suspected, { MacAddresses: [mac(11), mac(12)] }, { MacAddresses: [mac(11), mac(13)] }],
    [suspected, { MacAddresses: [mac(11)], HostName: 'x' }, { MacAddresses: [mac(11), mac(12)], HostName: 'y' }],
    [suspected, { HostName: 'app3', MacAddresses: [mac(11)] }, { HostName: 'app3', MacAddresses: [mac(12)] }],
    ...['APP3$', 'LAB\\app3', 'OTHER\\APP3$', 'app3.local', 'app3.lab', 'app3$.lab.example'].map((HostName) => [
      same,
      { HostName },
      { HostName: 'app3.lab.example' },
    ]),
    [same, { CloudInstanceId: 'i-0a1b', HostName: 'ip-10-0-1-5' }, { CloudInstanceId: 'I-0A1B', HostName: 'app3' }],
    [same, { HostName: 'ubuntu', SerialNumber: 'SGH41' }, { HostName: 'ubuntu', SerialNumber: 'SGH41' }],
    [
      suspected,
      { HostName: 'app3', BiosUuid: UUID, CloudInstanceId: 'i-0a1b' },
      { HostName: 'app3', BiosUuid: UUID, CloudInstanceId: 'i-0c2d' },
    ],
    ...[
      [{ HostName: 'PRINT-WAREHOUSE' }, { HostName: 'print-warehouse-2.lab.example' }],
      [{ HostName: 'app3.dc1.lab' }, { HostName: 'app3.dc1.lab.example' }],
      [{ SerialNumber: 'VNB3K41' }, { SerialNumber: 'SVNB3K41' }],
      [{ SerialNumber: 'SGH41' }, { SerialNumber: 'SSGH41' }],
      [{ AssetTag: 'T-14' }, { AssetTag: 'T-0014' }],
      [{ AssetTag: '0714' }, { AssetTag: '000714' }],
    ].flatMap(([x, y]) => [
      [suspected, x, y],
      [suspected, y, x],
    ]),
    [unrelated, { HostName: 'print-warehouse-1' }, { HostName: 'print-warehouse-2' }],
    [unrelated, { HostName: 'print-warehouse.one.example' }, { HostName: 'print-warehouse-2.two.example' }],
    [unrelated, { AssetTag: 'T-104' }, { AssetTag: 'T-14' }],
    [unrelated, { HostName: 'PROD\\app3' }, { HostName: 'TEST\\app3' }],
    [unrelated, { HostName: 'app3.lab' }, { HostName: 'app3.labs.example' }],
    ...['MacBook-Pro.local', 'MacBook-Air-2', 'raspberrypi', 'ubuntu.lab.example', 'ip-10-0-1-5.ec2.internal'].map(
      (HostName) => [unrelated, { HostName }, { HostName }],
    ),
    [unrelated, { HostName: 'app3.one.example' }, { HostName: 'app3', DomainName: 'two.example' }],
    [unrelated, { HostName: 'x', IpAddresses: ['192.0.2.9'] }, { HostName: 'y', IpAddresses: ['192.0.2.9'] }],
    [unrelated, { HostName: '192.0.2.9' }, { HostName: '192.0.2.10' }],
    [unrelated, { HostName: 'Front desk PC', AssetTag: 'T-1' }, { HostName: 'Front desk PC', GlobalId: 'g-1' }],
    ...['0', 'XXXXXXX', '0123456789', '1.0', '8.93901E+18', 'tbd', '?', 'Default String'].map((SerialNumber) => [
      unrelated,
      { HostName: 'x', SerialNumber },
      { HostName: 'y', SerialNumber },
    ]),
    ...['00020003-0004-0005-0006-000700080009', 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF', '2'].map((BiosUuid) => [
      unrelated,
      { HostName: 'x', BiosUuid },
      { HostName: 'y', BiosUuid },
    ]),
  ];
  const estate = await Estate.open(t, { a: {}, b: {} });
  for (const [expected, ours, theirs] of cases) {
    await estate.reopen({ a: {}, b: {} }, { dataDir: `data-${t.count}`, targets: {} });
    await estate.push('a', [device('1', ours)]);
    await estate.push('b', [device('1', theirs)]);
    const { length } = await estate.groups();
    t.equal((await estate.call('status')).held, 0);
    const outcome =
      length === 1 ? same : (await estate.review('suspected-duplicate')).length === 1 ? suspected : unrelated;
    t.equal(outcome, expected, `${JSON.stringify(ours)} and ${JSON.stringify(theirs)}: ${expected}`);
  }
});

t.test('values are stored as given, and junk loses to a real one', async (t) => {
  const estate = await Estate.open(t, ab);
  await estate.push('a', [
    device('1', { HostName: ' NAS-2 ', SerialNumber: 'System Serial Number', Vendor: 'To Be Filled By O.E.M.' }),
  ]);
  await estate.push('b', [device('1', { HostName: 'nas-2', SerialNumber: 'q77b1', Vendor: 'QNAP' })]);
  t.same((await estate.ci('a:1')).attributes, { HostName: ' NAS-2 ', SerialNumber: 'q77b1', Vendor: 'QNAP' });
});

t.test('a shared value neither matches nor vetoes, and is reported once', async (t) => {
  const estate = await Estate.open(t, ab);
  const blades = (...serials) =>
    serials.map((SerialNumber, i) => device(`${i}`, { HostName: `node${i}`, SerialNumber }));
  await estate.push('a', blades('CHS-900', 'CHS-900', 'CHS-900'));
  const report = await estate.push('b', [
    device('n', { HostName: 'node1', SerialNumber: 'OWN-41' }),
    device('c', { SerialNumber: 'chs-900' }),
  ]);
  t.match(report, { updated: 1, merged: 1, held: 1 });
  t.same(await estate.groups(), ['a:0', 'a:1 b:n', 'a:2']);
  t.match(await estate.review('shared-identifier'), [
    { records: ['a:0', 'a:1', 'a:2'], reason: /"CHS-900" is held by 3 records of a/ },
  ]);
  t.match(await estate.review('ambiguous'), [{ records: ['b:c', 'a:0', 'a:1', 'a:2'] }]);

  await estate.push('a', blades('OWN-40', 'OWN-41', 'CHS-900'));
  t.same(
    await estate.groups(),
    ['a:0', 'a:1 b:n', 'a:2 b:c'],
    'the held record is tried again when the value is no longer shared',
  );
  t.same(await estate.review(), [], 'and the items close themselves');
});

t.test('a match ends when its value turns out to be shared, unless other evidence holds it', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {}, c: {} });
  await estate.push('b', [device('1', { SerialNumber: 'CHS-900', HostName: 'chassis' })]);
  const { id } = await estate.ci('b:1');
  await estate.push('a', [device('1', { SerialNumber: 'CHS-900', HostName: 'node1' })]);
  await estate.push('c', [device('1', { SerialNumber: 'CHS-900', HostName: 'node1' })]);
  t.same(await estate.groups(), ['a:1 b:1 c:1']);
  t.match(await estate.push('a', [device('2', { SerialNumber: 'CHS-900', HostName: 'node2' })]), {
    created: 1,
    split: 1,
  });
  t.same(await estate.groups(), ['a:1 c:1', 'a:2', 'b:1']);
  t.equal((await estate.ci('b:1')).id, id, 'the longest-standing member keeps the id');
});

t.test('a value held by thousands is paged, and is an identifier again when one is left', async (t) => {
  const estate = await Estate.open(t, { a: { changeBrake: { percent: 100 } }, b: {} });
  const keys = Array.from({ length: 2500 }, (_, i) => `${i}`);
  await estate.push(
    'a',
    keys.map((key) => device(key, { HostName: `clone${key}`, BiosUuid: UUID })),
  );
  await estate.push('b', [device('x', { BiosUuid: UUID })]);
  t.match(await estate.review('shared-identifier'), [{ reason: /2500 records of a/ }]);
  await estate.push(
    'a',
    keys.filter((key) => key !== '1234').map((key) => ({ key, deleted: true })),
  );
  t.same(await estate.groups(), ['a:1234 b:x']);
  t.same(await estate.review(), []);
});

t.test('two keys of one source are two things, whoever bridges them', async (t) => {
  const estate = await Estate.open(t, ab);
  await estate.push('a', [
    device('1', { SerialNumber: 'VNB3K41' }),
    device('2', { BiosUuid: UUID }),
    device('3', { HostName: 'app3' }),
  ]);
  t.match(await estate.push('b', [device('x', { SerialNumber: 'VNB3K41', BiosUuid: UUID })]), { held: 1 });
  t.match(await estate.review('ambiguous'), [{ records: ['b:x', 'a:1', 'a:2'] }], 'equally good matches are ambiguous');

  await estate.push('b', [device('x', { BiosUuid: null, HostName: 'app3' })]);
  t.same(await estate.groups(), ['a:1 b:x', 'a:2', 'a:3'], 'the better rank wins');
  t.match(await estate.review(), [
    { kind: 'suspected-duplicate', records: ['a:3', 'b:x'], reason: /a:1 and a:3 are two records of one source/ },
  ]);
});

t.test('a veto holds between any members of two groups', async (t) => {
  const estate = await Estate.open(t, abc);
  await estate.push('a', [device('1', { SerialNumber: 'VNB3K41', HostName: 'app3' })]);
  await estate.push('b', [device('1', { HostName: 'app3', MacAddresses: [mac(11), mac(12)] })]);
  await estate.push('c', [device('1', { SerialNumber: 'VNB9Z07', MacAddresses: [mac(11), mac(12)] })]);
  t.same(await estate.groups(), ['a:1 b:1', 'c:1']);
  t.match(await estate.review(), [{ reason: /a:1 and c:1 differ in SerialNumber/ }]);
});

t.test('a nameless record with a dock’s address does not bridge two laptops', async (t) => {
  const estate = await Estate.open(t, abc);
  await estate.push('a', [device('1', { HostName: 'lt-1', MacAddresses: [mac('d0')] })]);
  await estate.push('b', [device('1', { HostName: 'lt-2', MacAddresses: [mac('d0')] })]);
  t.match(await estate.push('c', [device('1', { MacAddresses: [mac('d0')] })]), { held: 1 });
  t.same(await estate.groups(), ['a:1', 'b:1']);
});

t.test('a short name needs its one full name', async (t) => {
  const estate = await Estate.open(t, abc);
  await estate.push('a', [device('1', { HostName: 'db.prod.example' })]);
  await estate.push('b', [device('1', { HostName: 'db.test.example' })]);
  await estate.push('c', [device('1', { HostName: 'db' })]);
  t.same(await estate.groups(), ['a:1', 'b:1', 'c:1']);
  t.equal((await estate.review('suspected-duplicate')).length, 2);
  await estate.push('b', [device('1', { HostName: 'other.test.example' })]);
  t.same(await estate.groups(), ['a:1 c:1', 'b:1']);
  t.same(await estate.review(), []);
});

t.test('a record that matches two CIs joins them, and relations follow', async (t) => {
  const estate = await Estate.open(t, abc);
  await estate.push('a', [device('1', { SerialNumber: 'VNB3K41' })]);
  await estate.push('b', [
    device('1', { BiosUuid: UUID }),
    device('vm', { HostName: 'guest' }, { relations: [{ type: 'RunsOn', key: '1' }] }),
  ]);
  const [older, newer] = [await estate.ci('a:1'), await estate.ci('b:1')];
  t.match(await estate.push('c', [device('1', { SerialNumber: 'VNB3K41', BiosUuid: UUID })]), {
    joined: 1,
    retired: 0,
  });
  t.equal((await estate.ci('b:1')).id, older.id);
  t.same((await estate.ci('b:vm')).relations, [{ type: 'RunsOn', to: older.id }]);
  t.match(
    estate.journal().find(({ op }) => op === 'retire'),
    { id: newer.id, mergedInto: older.id },
  );
  t.match(
    await estate.call('explain', { ref: newer.id }),
    { found: [{ ci: { id: older.id } }] },
    'the old id still leads somewhere',
  );

  await estate.push('c', [device('1', { SerialNumber: 'VNB9Z07' })]);
  t.same(await estate.groups(), ['a:1', 'b:1 c:1', 'b:vm'], 'a veto ends a stored match');
  t.equal((await estate.ci('b:1')).id, newer.id, 'and the absorbed part gets its id back');
  t.same((await estate.ci('b:vm')).relations, [{ type: 'RunsOn', to: newer.id }]);
});

t.test('a match outlasts a rename, and the source that made it', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {}, c: {} });
  await estate.push('a', [device('1', { HostName: 'before' })]);
  await estate.push('b', [device('1', { HostName: 'before', SerialNumber: 'VNB3K41' })]);
  await estate.push('c', [device('1', { SerialNumber: 'VNB3K41' })]);
  await estate.push('a', [device('1', { HostName: 'after' })]);
  await estate.push('b', [{ key: '1', deleted: true }]);
  t.same(await estate.groups(), ['a:1 c:1']);
});

t.test('a record with nothing to identify it is held until it has', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  const rows = [
    device('1', { HostName: 'localhost.localdomain', MacAddresses: ['00:00:00:00:00:00'] }),
    device('2', { IpAddresses: ['192.0.2.1'] }),
  ];
  t.match(await estate.push('a', rows), { held: 2, created: 0, warnings: [/2 records are held/] });
  t.match(await estate.push('a', rows), { held: 2, unchanged: 0 }, 'and counted as held again');
  t.same(estate.journal(), []);
  t.match(await estate.push('a', [device('1', { HostName: 'named' }), { key: '2', deleted: true }]), { created: 1 });
  t.same(await estate.review(), []);
});

t.test('keys are not forever', async (t) => {
  const pc = { HostName: 'pc-3', SerialNumber: 'VNB3K41', BiosUuid: UUID };
  const keeps = async (t, expected, ...runs) => {
    const estate = await Estate.open(t, { a: { snapshot: true, brake: { majorAtLeast: 100 } } });
    const filler = device('filler', { HostName: 'filler' });
    await estate.push('a', [filler, ...runs[0]]);
    const { id } = await estate.ci('a:old');
    for (const rows of runs.slice(1)) await estate.push('a', [filler, ...rows]);
    t.equal((await estate.ci('a:new')).id === id, expected);
    t.equal((await estate.ci(id)).status, expected ? 'active' : 'missing');
  };
  t.test('a move', (t) => keeps(t, true, [device('old', pc)], [device('new', { ...pc, HostName: 'moved' })]));
  t.test('a return', (t) => keeps(t, true, [device('old', pc)], [], [device('new', pc)]));
  t.test('a re-image under a new name, whose old key goes later', (t) => {
    const imaged = device('new', { ...pc, HostName: 'desktop-8h2k' });
    return keeps(t, true, [device('old', pc)], [device('old', pc), imaged], [imaged]);
  });
  t.test('also where its serial is all that is known', (t) => {
    const [old, imaged] = ['old', 'new'].map((key) => device(key, { HostName: key, SerialNumber: 'VNB3K41' }));
    return keeps(t, true, [old], [old, imaged], [imaged]);
  });
  t.test('a name alone, within one run', (t) =>
    keeps(t, true, [device('old', { HostName: 'pc-3' })], [device('new', { HostName: 'pc-3' })]),
  );
  t.test('but not in a later one', (t) =>
    keeps(t, false, [device('old', { HostName: 'pc-3' })], [], [device('new', { HostName: 'pc-3' })]),
  );
  t.test('nor where there is more to go by', (t) =>
    keeps(t, false, [device('old', pc)], [device('new', { HostName: 'pc-3' })]),
  );
  t.test('a blade does not become its neighbour', (t) => {
    const neighbour = device('new', { HostName: 'node2', SerialNumber: 'CHS-900' });
    return keeps(t, false, [device('old', { HostName: 'node1', SerialNumber: 'CHS-900' }), neighbour], [neighbour]);
  });
  t.test('nor does one that was added later, if its addresses are others', (t) => {
    const blade = (key, last) => device(key, { HostName: key, SerialNumber: 'CHS-900', MacAddresses: [mac(last)] });
    return keeps(t, false, [blade('old', 11)], [blade('old', 11), blade('new', 12)], [blade('new', 12)]);
  });
  t.test('nor does a new blade become one of several that went', (t) => {
    const blade = (key) => device(key, { SerialNumber: 'CHS-900' });
    return keeps(t, false, [blade('old'), blade('other')], [blade('new')]);
  });

  t.test('an old key that comes back beside its heir is the copy', async (t) => {
    const estate = await Estate.open(t, { a: snapshot });
    await estate.push('a', [device('old', pc)]);
    const { id } = await estate.ci('a:old');
    await estate.push('a', [device('new', pc)]);
    await estate.push('a', [device('new', pc), device('old', pc)]);
    t.same([await estate.groups(), (await estate.ci('a:new')).id], [['a:new', 'a:old'], id]);
  });

  t.test('a key with another serial and UUID is another thing', async (t) => {
    const estate = await Estate.open(t, ab);
    await estate.push('a', [
      device('slot', { ...pc, OsName: 'old' }),
      software('pg', { DisplayLabel: 'PostgreSQL' }, 'slot'),
    ]);
    await estate.push('b', [device('1', { HostName: 'pc-3' })]);
    const { id } = await estate.ci('a:slot');
    const swapped = device('slot', { HostName: 'pc-3', SerialNumber: 'VNB9Z07', BiosUuid: OTHER_UUID });
    t.match(await estate.push('a', [swapped, software('pg', { DisplayLabel: 'PostgreSQL' }, 'slot')]), { created: 1 });
    const replacement = await estate.ci('a:slot');
    t.not(replacement.id, id, 'not even a shared name leads it to the old id');
    t.notOk(replacement.attributes.OsName, 'it inherits no value');
    t.same((await estate.ci('a:pg')).relations, [{ type: 'RunsOn', to: replacement.id }]);
  });

  t.test('a corrected serial alone is the same thing', async (t) => {
    const estate = await Estate.open(t, { a: snapshot });
    await estate.push('a', [device('1', pc)]);
    t.match(await estate.push('a', [device('1', { ...pc, SerialNumber: 'VNB9Z07' })]), {
      updated: 1,
      created: 0,
      retired: 0,
    });
  });
});

t.test('software is identified within its host', async (t) => {
  const estate = await Estate.open(t, ab);
  const oracle = (key, host, InstanceName) => software(key, { DisplayLabel: 'Oracle', InstanceName }, host);
  await estate.push('a', [
    oracle('o1', 'h1', 'ERP'),
    oracle('o2', 'h1', 'CRM'),
    oracle('o3', 'h2'),
    device('h1', { HostName: 'one' }),
    device('h2', { HostName: 'two' }),
  ]);
  const theirs = [oracle('p', 'x', 'crm'), oracle('q', 'y', 'HR'), oracle('r', 'x'), device('x', { HostName: 'one' })];
  t.match(await estate.push('b', [...theirs, device('y', {})]), { merged: 2, held: 3 });
  t.match(await estate.review('ambiguous'), [{ records: ['b:r', 'a:o1', 'a:o2'] }]);
  t.ok(
    (await estate.review('unidentifiable')).some(
      ({ reason }) => reason === 'b:q waits for its host b:y, which is held.',
    ),
  );
  t.same(await estate.review('shared-identifier'), [], 'one name on two hosts, or with two instances, is not shared');

  await estate.push('b', [...theirs, device('y', { HostName: 'two' })]);
  t.same(await estate.groups(), ['a:h1 b:x', 'a:h2 b:y', 'a:o1', 'a:o2 b:p', 'a:o3 b:q']);
  await estate.decide('split', { ref: 'b:y' });
  t.same(
    await estate.groups(),
    ['a:h1 b:x', 'a:h2', 'a:o1', 'a:o2 b:p', 'a:o3', 'b:q', 'b:y'],
    'and parts when its hosts do',
  );
});

t.test('held software is tried again when its name stops being shared in another source', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {} });
  const twins = (host) => [
    device(host, { HostName: 'one' }),
    ...['1', '2'].map((key) => software(key, { DisplayLabel: 'nginx' }, host)),
  ];
  await estate.push('a', twins('h'));
  t.match(await estate.push('b', twins('x')), { held: 2 });
  await estate.push('a', [software('2', { DisplayLabel: 'Oracle' })]);
  t.same(await estate.groups(), ['a:1', 'a:2', 'a:h b:x', 'b:1', 'b:2']);
});

t.test('software that names its host in a later chunk of its first run still waits for it', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  estate.write('1.jsonl', JSON.stringify(software('pg', { DisplayLabel: 'PostgreSQL' })));
  estate.write('2.jsonl', JSON.stringify(software('pg', {}, 'unknown')));
  await estate.call('push', { source: 'a' }, ['1.jsonl', '2.jsonl']);
  t.same(await estate.cis(), []);
});

t.test('a key is one thing of one family', async (t) => {
  const estate = await Estate.open(t, { a: snapshot });
  const good = device('1', { HostName: 'one', OsName: 'Debian' });
  await estate.push('a', [good, device('2', { HostName: 'two' })]);
  const report = await estate.push('a', [
    good,
    device('1', { HostName: 'uno' }),
    { class: 'ActualService', key: '2', attributes: { DisplayLabel: 'Mail' } },
    device('3', { HostName: 'three', OsName: 'RHEL' }),
    device('3', { OsName: 'RHEL', HostName: 'three' }),
  ]);
  t.match(report, { rejected: 3, created: 1, unchanged: 1, retired: 0 });
  t.match(report.warnings, [/line 1: .*repeated in this snapshot/, /line 2: .*repeated/, /line 3: .*unrelated class/]);
  t.same((await estate.ci('a:1')).attributes, good.attributes);

  await estate.push('a', [good, device('2', { HostName: 'two' }), device('3', { HostName: 'three' })]);
  t.same(await estate.review('rejected'), [], 'good records close the items');
});

t.test('names that JavaScript objects have are only names', async (t) => {
  const estate = await Estate.open(t, { constructor: {}, b: {} });
  const relations = [{ type: 'toString', key: '__proto__' }];
  await estate.push('constructor', [
    device('__proto__', { HostName: 'one', constructor: 'x' }),
    device('a/b:c', { HostName: 'two' }, { relations }),
  ]);
  await estate.push('b', [device('1', { HostName: 'one', valueOf: 'y' })]);
  const one = await estate.ci('b:1');
  t.same(Object.entries(one.attributes), [
    ['HostName', 'one'],
    ['constructor', 'x'],
    ['valueOf', 'y'],
  ]);
  t.same((await estate.ci('constructor:a/b:c')).relations, [{ type: 'toString', to: one.id }]);
});
