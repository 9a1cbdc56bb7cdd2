import t from 'tap';
import { KIND, startServiceNow, UNKIND } from '../../simulators/servicenow.js';
import { device, Estate, mac, many, software } from '../../support/estate.js';

const sources = { a: { snapshot: true }, b: {} };
const row = (n, more) => device(`m${n}`, { HostName: `host${n}`, SerialNumber: `CZJ${n}X${n}Q`, ...more });
const NOTHING = { create: 0, bind: 0, update: 0, retire: 0, duplicate: 0, deleted: 0, edited: 0, waiting: 0 };
const UUID = '4213a7c1-11f0-6b2d-9c41-0e5d7a33b810';

const LOCKED = { error: 'LOCK_TIMEOUT', message: 'Busy' };

/** Has the commits, and not the dry runs, find a lock on the items that `picks(values)`. */
function lockCommits(snow, picks) {
  snow.options.refuse = ({ values }) => snow.requests.at(-1).kind === 'commit' && picks(values) && LOCKED;
}

async function open(t, options, settings) {
  const snow = await startServiceNow(t, options);
  const estate = await Estate.open(t, sources, { targets: { snow: { ...snow.settings, ...settings?.(snow) } } });
  t.teardown(() => snow.scripts.length === 0 || t.fail('a query held a script'));
  const plan = (input) => estate.call('plan', { target: 'snow', ...input });
  return {
    snow,
    estate,
    plan,
    push: async (rows, source = 'a') => (await estate.push(source, rows)).targets.snow,
    column: (name, table = 'cmdb_ci_computer') => snow.rows(table).map((one) => one[name] ?? ''),
    notices: async () => (await estate.review()).filter(({ target }) => target).map(({ reason }) => reason),
    bind: (ref, record) => estate.decide('bind', { ref, target: 'snow', record }),
    agrees: async () => t.strictSame((await plan()).counts, NOTHING, 'the plan is empty'),
    sent: (field) =>
      snow.requests.filter(({ kind, body }) => kind === 'commit' && body.items.some(({ values }) => field in values))
        .length,
  };
}

for (const [name, answers] of Object.entries({ KIND, UNKIND })) {
  t.test(`${name}: none of 100 servers is overwritten by a new machine of its name`, async (t) => {
    const { snow, estate, push, plan } = await open(t, answers);
    // Seen by us, hidden by an ACL, or of a class that the XML does not read.
    snow.addTable('cmdb_ci_netgear', 'cmdb_ci_hardware');
    const old = many(100, (n) =>
      snow.insert(n % 3 === 2 ? 'cmdb_ci_netgear' : 'cmdb_ci_server', {
        name: `host${n}`,
        serial_number: `OLD${n}K7`,
        install_status: 7,
      }),
    );
    snow.hide(...old.filter((_, n) => n % 3 === 1));
    const before = snow.rows('cmdb_ci');
    t.match(await push(many(110, row)), { created: 10, waiting: 100, refused: 0 });
    t.strictSame(snow.rows('cmdb_ci').slice(0, 100), before);
    const waits = (await plan()).items.filter(({ action }) => action === 'waiting');
    t.strictSame(
      waits.map(({ duplicates }) => duplicates),
      old.map((id) => [`cmdb_ci_computer ${id}`]),
      'each names its record',
    );
    t.match(
      waits[2].reason,
      `ServiceNow would write it over cmdb_ci_computer ${old[2]} "host2", since it finds the same name`,
    );
    t.match([waits[1].reason, waits[2].reason], [/the account may not see it/, /it is a cmdb_ci_netgear/]);
    t.equal((await estate.review()).length, 100);
    t.strictSame(snow.parked, []);
  });

  t.test(`${name}: a whole estate`, async (t) => {
    const { snow, push, column, agrees, notices } = await open(t, answers);
    const [maker, model, place, ann, group] = [
      ['core_company', { name: 'Dell Inc.' }],
      ['cmdb_model', { name: 'PowerEdge R650' }],
      ['cmn_location', { name: 'javascript:gs.log(1)^NQname=x,y' }],
      ['sys_user', { name: 'Ann Lee', user_name: 'alee', email: 'ann@example.com' }],
      ['sys_user_group', { name: 'DBAs' }],
    ].map(([table, values]) => snow.insert(table, values));
    const full = {
      HostName: 'db1.example.com',
      BiosUuid: UUID,
      OsName: 'Ubuntu 24.04',
      MemorySize: 2048,
      Vendor: 'DELL',
      Model: 'poweredge r650',
      Location: 'javascript:gs.log(1)^NQname=x,y',
      Owner: 'Ann@example.com',
      SupportGroup: 'DBAs',
      MacAddresses: ['B0-26-28-00-00-0A', mac(2)],
      IpAddresses: ['10.0.0.1', '10.0.0.2'],
    };
    const service = (key, ciClass, relations) => ({
      key,
      class: ciClass,
      attributes: { DisplayLabel: key },
      relations,
    });
    const rows = (more) => [
      row(1, { ...full, ...more }),
      { ...row(2, { OsName: 'Windows Server 2022', Vendor: 'VMware' }), relations: [{ type: 'RunsOn', key: 'm3' }] },
      row(3, { OsName: 'VMware ESXi 8' }),
      row(4, { OsName: 'Ubuntu', SubType: 'Laptop' }),
      ...['one', 'two'].map((InstanceName) =>
        software(InstanceName, { DisplayLabel: 'PostgreSQL', InstanceName, Port: 5432 }, 'm1'),
      ),
      service('Orders DB', 'ServiceComponent', [{ type: 'Contains', key: 'one' }]),
      service('Shop', 'ActualService', [{ type: 'Contains', key: 'Orders DB' }]),
    ];
    snow.insert('core_company', { name: 'VMware, Inc.' });
    t.match(await push(rows()), { created: 8, refused: 0, waiting: 0 });
    t.strictSame(column('sys_class_name'), [
      'cmdb_ci_linux_server',
      'cmdb_ci_win_server',
      'cmdb_ci_esx_server',
      'cmdb_ci_computer',
    ]);
    t.match(snow.rows('cmdb_ci_computer'), [
      {
        fqdn: 'db1.example.com',
        ram: '2048',
        manufacturer: maker,
        model_id: model,
        location: place,
        owned_by: ann,
        support_group: group,
      },
      { virtual: 'true' },
    ]);
    const named = (type) =>
      snow
        .relations(type)
        .map((ends) => ends.map((id) => snow.row('cmdb_ci', id).name).join(' > '))
        .sort();
    t.strictSame(named('Depends on::Used by'), ['Orders DB > PostgreSQL', 'Shop > Orders DB']);
    t.strictSame(
      [named('Hosted on::Hosts'), named('Runs on::Runs').length, named('Owns::Owned by').length],
      [['host2 > host3'], 2, 4],
    );
    t.strictSame(column('mac_address', 'cmdb_ci_network_adapter'), ['b0:26:28:00:00:0a', mac(2).toLowerCase()]);
    t.strictSame(await notices(), []);
    await agrees();

    const [host] = column('sys_id');
    snow.relate(host, 'Owns::Owned by', snow.insert('cmdb_ci_ip_address', { ip_address: '10.9.9.9' }));
    await push(
      rows({
        MacAddresses: [mac(2)],
        IpAddresses: ['10.0.0.2', '10.0.0.3'],
        BiosUuid: UUID.replace('4213', '5555'),
        Owner: null,
      }),
    );
    t.strictSame(column('install_status', 'cmdb_ci_network_adapter'), ['100', '1']);
    t.strictSame(
      column('install_status', 'cmdb_ci_ip_address'),
      ['100', '1', '1', '1'],
      'an address of somebody else stays',
    );
    t.strictSame(
      snow
        .rows('cmdb_serial_number')
        .filter((one) => one.serial_number_type === 'uuid')
        .map(({ valid }) => valid),
      ['false', 'true'],
    );
    t.equal(column('owned_by')[0], '');
    await agrees();
    await push(rows().map((one) => (one.key === 'm2' ? { ...one, relations: [] } : one)));
    t.strictSame(
      column('install_status', 'cmdb_ci_network_adapter'),
      ['1', '1'],
      'an adapter that returns is the same one',
    );
    t.strictSame([named('Hosted on::Hosts'), await notices()], [[], []]);
    await agrees();
  });

  t.test(`${name}: of new machines with one name, the second waits until a person says that it is new`, async (t) => {
    const { push, plan, column, bind, notices, agrees, estate } = await open(t, answers, () => ({ paused: true }));
    const rows = [row(1, { HostName: 'web' }), row(2, { HostName: 'WEB' }), row(3)];
    await push(rows);
    for (const { id } of await estate.review('suspected-duplicate')) t.fail(`${id} asks about them`);
    t.match((await plan()).counts, { create: 2, waiting: 1 });
    t.match((await plan({ apply: true })).delivery, { created: 2, waiting: 1 });
    t.match(await notices(), [/would write it over .* "web".*"join ci-1 ci-2".*"bind ci-2 snow new"/]);
    await bind('a:m2', 'new');
    t.match(
      (await plan()).items[0].fields.find(({ field }) => field === 'name'),
      { to: 'WEB (ci-2)' },
    );
    await plan({ apply: true });
    t.strictSame(
      [column('name'), column('serial_number')],
      [
        ['web', 'host3', 'WEB (ci-2)'],
        ['CZJ1X1Q', 'CZJ3X3Q', 'CZJ2X2Q'],
      ],
    );
    t.match(await notices(), [/name: ServiceNow would take it for \w+ by that, so it is "WEB \(ci-2\)"/]);
    await agrees();
    await push(rows.with(1, row(2, { HostName: 'Web' })));
    await plan({ apply: true });
    t.equal(column('name')[2], 'WEB (ci-2)', 'another spelling is the same name');
    t.match(await notices(), [/name: it stays "WEB \(ci-2\)", which sets the record apart from another\.$/]);
    await push(rows.with(1, row(2)));
    await plan({ apply: true });
    t.strictSame([column('name')[2], await notices()], ['host2', []]);
  });

  t.test(`${name}: nor a retired one by a machine that has no serial`, async (t) => {
    const { snow, push } = await open(t, answers);
    for (const n of [1, 2])
      snow.insert('cmdb_ci_server', { name: `host${n}`, serial_number: `CZJ${n}X${n}Q`, install_status: 7 });
    const [before] = snow.rows('cmdb_ci');
    const others = many(4, (n) => row(n + 10));
    t.match(await push([device('vm', { HostName: 'host1', BiosUuid: UUID }), row(2, { OsName: 'AIX' }), ...others]), {
      updated: 1,
      waiting: 1,
    });
    await push(others);
    t.match(
      snow.rows('cmdb_ci').slice(0, 2),
      [before, { os: 'AIX', install_status: '7' }],
      'and one that goes missing stays retired',
    );
  });

  t.test(`${name}: nor one that another item of the dry run would have renamed`, async (t) => {
    const { snow, push } = await open(t, answers);
    snow.hide(snow.insert('cmdb_ci_server', { name: 'host2', serial_number: 'CZJ1X1Q' }));
    const before = snow.rows('cmdb_ci');
    t.match(await push([row(1), row(2)]), { waiting: 2 });
    t.strictSame(snow.rows('cmdb_ci'), before);
  });

  t.test(`${name}: one bad CI stops no other`, async (t) => {
    const refuse = ({ values }) => values.name === 'host2' && 'A business rule says no';
    const { push } = await open(t, { ...answers, refuse });
    t.match(await push(many(5, row)), { created: 4, refused: 1, refusals: [/A business rule says no/] });
  });
}

t.test('a record is recognised by its UUID, a MAC address or its full name', async (t) => {
  const { snow, push, column } = await open(t);
  const [byUuid, byMac] = many(2, (n) => snow.insert('cmdb_ci_win_server', n === 0 ? { name: 'was-called-so' } : {}));
  snow.insert('cmdb_ci_server', { name: 'web', fqdn: 'web.a.example' });
  await push([row(9)]);
  snow.clockOffset = 3_600_000;
  await push([row(9), row(8)]);
  snow.insert('cmdb_serial_number', { cmdb_ci: byUuid, serial_number: UUID.toUpperCase(), serial_number_type: 'uuid' });
  snow.insert('cmdb_ci_network_adapter', { cmdb_ci: byMac, name: 'eth0', mac_address: mac(1) });
  const rows = [
    row(1, { BiosUuid: UUID }),
    row(2, { MacAddresses: [mac(1)] }),
    device('web', { HostName: 'web.b.example' }),
  ];
  t.match(await push([row(9), row(8), ...rows]), { updated: 2, created: 1 });
  t.strictSame(column('serial_number').slice(0, 3), ['CZJ1X1Q', 'CZJ2X2Q', '']);
  t.strictSame(
    column('sys_class_name').slice(0, 2),
    ['cmdb_ci_win_server', 'cmdb_ci_win_server'],
    'and keeps its class',
  );
});

t.test(
  "a value that another source's precedence keeps out is reported once, and sent again only when ours changes",
  async (t) => {
    const { snow, push, plan, column, notices, sent, agrees } = await open(t, {
      ...UNKIND,
      outrankedFields: ['cmdb_ci_computer.os', 'cmdb_ci.install_status'],
    });
    const id = snow.insert('cmdb_ci_server', { name: 'host1', os: 'Linux Red Hat' });
    const others = many(4, (n) => row(n + 10));
    await push([row(1, { OsName: 'RHEL 9' }), ...others]);
    await push([row(1, { OsName: 'RHEL 9', AssetTag: 'T-1' }), ...others]);
    await plan({ apply: true });
    t.strictSame([sent('os'), column('os')[0], column('asset_tag')[0]], [1, 'Linux Red Hat', 'T-1']);
    t.match(await notices(), { length: 1, 0: /os: ServiceNow keeps "Linux Red Hat" in place of "RHEL 9"/ });
    t.match((await plan()).items, [{ finding: 'left-out', field: 'os' }]);
    await agrees();
    snow.edit('cmdb_ci', id, { os: null });
    await push([row(1, { OsName: 'RHEL 10' }), ...others]);
    t.strictSame([sent('os'), column('os')[0], await notices()], [2, 'RHEL 10', []]);
    await push(others);
    t.match(await notices(), [/install_status: ServiceNow keeps "1" in place of "100"/]);
    await agrees();
  },
);

t.test('a value that we only found there is not cleared behind the back of the engine', async (t) => {
  const { snow, push, column, notices } = await open(t, UNKIND);
  snow.insert('cmdb_ci_server', { name: 'host1', os: 'AIX' });
  for (const OsName of ['AIX', null]) await push([row(1, { OsName }), row(2, { OsName })]);
  t.strictSame(column('os'), ['AIX', '']);
  t.match(await notices(), [/os: ServiceNow keeps "AIX" in place of nothing/]);
});

t.test('instances of one program on a host are no collision, in the plan either', async (t) => {
  const { push, plan } = await open(t, {}, () => ({ paused: true }));
  await push([row(1)]);
  await plan({ apply: true });
  await push([
    row(1),
    ...['one', 'two'].map((InstanceName) => software(InstanceName, { DisplayLabel: 'PostgreSQL', InstanceName }, 'm1')),
  ]);
  t.match(await plan({ apply: true }), { counts: { create: 2, waiting: 0 }, delivery: { created: 2 } });
});

t.test('a lost answer leaves no former UUID valid, and hides no overwritten record', async (t) => {
  const { snow, push, column, notices } = await open(t);
  const loseAnswer = () => snow.fail({ when: ({ kind }) => kind === 'commit', applied: true });
  await push([device('a', { HostName: 'vm', MacAddresses: [mac(1)], BiosUuid: UUID })], 'b');
  loseAnswer();
  await push([device('a', { HostName: 'vm', MacAddresses: [mac(1)], BiosUuid: UUID.replace('4213', '5555') })], 'b');
  t.strictSame(column('valid', 'cmdb_serial_number'), ['false', 'true']);

  const old = snow.insert('cmdb_ci_server', { name: 'other', serial_number: 'OLD-1' });
  snow.clockOffset = 60_000;
  snow.options.before = ({ kind }) => kind === 'commit' && snow.edit('cmdb_ci', old, { name: 'host1' });
  loseAnswer();
  t.match(await push([row(1)]), { waiting: 1 });
  t.ok((await notices()).some((text) => text.includes(`may have written it over cmdb_ci_computer ${old}`)));
});

const commitsTo = (snow) => snow.requests.filter(({ kind }) => kind === 'commit').length;

for (const status of [undefined, 429, 503]) {
  t.test(`the verdicts of a commit outlast ${status ? `HTTP ${status}` : 'a lock'} on its repeat`, async (t) => {
    const { snow, push, column, notices } = await open(t, { protectedFields: ['cmdb_ci.asset_tag'] });
    const old = snow.insert('cmdb_ci_server', { name: 'other', serial_number: 'OLD1K7' });
    snow.options.before = ({ kind }) => kind === 'commit' && snow.edit('cmdb_ci', old, { name: 'host1' });
    lockCommits(snow, ({ name }) => name === 'host2');
    const when = ({ kind }) => kind === 'commit' && commitsTo(snow) > 1;
    if (status) snow.fail({ when, status, retryAfter: 0, times: Infinity });
    // Nothing in its record would tell it again.
    const vm = (HostName) => device('vm', { HostName, CloudInstanceId: 'i-0abc1234def567890' });
    const rows = [row(1), row(2), row(3, { AssetTag: 'T-3' })];
    t.match(await push([...rows, vm('localhost')]), { error: new RegExp(status ?? 'LOCK_TIMEOUT') });
    await snow.heal();
    snow.options.refuse = undefined;
    t.match(await push([...rows, vm('app7')]), { created: 1, waiting: 1 });
    t.strictSame(column('name').sort(), ['app7', 'host1', 'host2', 'host3']);
    const texts = (await notices()).join('\n');
    t.match(texts, `has written it over cmdb_ci_computer ${old}`);
    t.match(texts, 'asset_tag: ServiceNow keeps nothing');
  });
}

for (const [name, answers] of Object.entries({ KIND, UNKIND })) {
  t.test(`${name}: an insert that met a lock has a new dry run`, async (t) => {
    const { snow, push, column } = await open(t, answers);
    lockCommits(snow, ({ name }) => name === 'host1' && commitsTo(snow) === 1);
    let theirs;
    snow.options.before = () => {
      if (snow.requests.slice(0, -1).some(({ kind }) => kind === 'commit'))
        theirs ??= snow.insert('cmdb_ci_server', { name: 'host1', serial_number: 'OLD1K7' });
    };
    t.match(await push([row(1), row(2)]), { created: 1, waiting: 1 });
    t.strictSame([column('name').sort(), snow.row('cmdb_ci', theirs).serial_number], [['host1', 'host2'], 'OLD1K7']);
  });
}

t.test('a CI that was not in the commit whose answer is lost has overwritten nothing', async (t) => {
  const { snow, push, plan, column, notices } = await open(t);
  snow.addTable('cmdb_ci_netgear', 'cmdb_ci_hardware');
  const old = snow.insert('cmdb_ci_netgear', { name: 'host1', serial_number: 'OLD1K7' });
  snow.fail({ when: ({ kind }) => kind === 'commit', applied: true });
  // The dry run stops the first, and the last is left for a later commit.
  const rows = [row(1), row(2), row(3, { HostName: 'host2' })];
  t.match(await push(rows), { created: 1, waiting: 2 });
  t.notMatch((await notices()).join(), /written it over/);
  snow.edit('cmdb_ci', old, { name: 'host1-old' });
  await push(rows);
  await plan({ apply: true });
  t.strictSame(column('name'), ['host2', 'host1']);
});

t.test('a collision beside it does not make one HTTP 500 the fault of a CI', async (t) => {
  const { snow, push } = await open(t);
  snow.hide(snow.insert('cmdb_ci_server', { name: 'host1' }));
  snow.fail({ when: ({ kind }) => kind === 'commit', status: 500 });
  t.match(await push([row(1), row(2)]), { created: 1, waiting: 1, refused: 0 });
});

for (const hiddenFields of [[], ['cmdb_ci.sys_mod_count']]) {
  t.test(`a load misses no record that changes meanwhile, with ${hiddenFields.length} fields hidden`, async (t) => {
    const { snow, push, column } = await open(t, { hiddenFields }, () => ({ batchSize: 250 }));
    snow.frozenAt = Date.now();
    await push([row(9)], 'b');
    const [edited] = many(1600, (n) => snow.insert('cmdb_ci_server', { name: `old${n}` }));
    let added;
    snow.options.before = ({ kind }) => {
      if (kind !== 'commit' || added) return;
      added = snow.insert('cmdb_ci_server', { name: 'added', fqdn: 'added.example.com' });
      snow.insert('cmdb_ci_network_adapter', { cmdb_ci: added, name: 'eth0', mac_address: mac(1) });
      snow.edit('cmdb_ci', edited, { name: 'edited', fqdn: 'edited.example.com' });
    };
    const late = [
      device('added', { HostName: 'added.example.com', MacAddresses: [mac(1)] }),
      device('edited', { HostName: 'edited.example.com' }),
    ];
    snow.requests.length = 0;
    t.match(await push([...many(1100, (n) => row(n + 100)), ...late], 'b'), { created: 1100, waiting: 0 });
    t.strictSame(
      column('name').filter((name) => /added|edited/.test(name)),
      ['edited', 'added'],
    );
    const wide = snow.requests.filter(
      ({ query }) => /^sys_updated_on>=[^^]*\^ORDERBY/.test(query.sysparm_query) && /fqdn/.test(query.sysparm_fields),
    );
    if (hiddenFields.length === 0) t.equal(wide.length, 1, 'the fields of the overlap are read once');
  });
}

const serialsIn = (snow) => snow.rows('cmdb_serial_number').map(({ serial_number, valid }) => [serial_number, valid]);

for (const [name, answers] of Object.entries({ KIND, UNKIND })) {
  t.test(`${name}: an update that fails leaves the serial rows valid`, async (t) => {
    const { snow, push } = await open(t, answers);
    const vm = (BiosUuid) => [device('vm', { HostName: 'vm', MacAddresses: [mac(1)], BiosUuid })];
    const uuidOf = (n) => UUID.replace('4213', `555${n}`);
    await push(vm(UUID), 'b');
    const before = snow.rows('cmdb_serial_number');
    snow.options.refuse = ({ table }) => table !== 'cmdb_serial_number' && 'A business rule says no';
    for (const uuid of [uuidOf(1), null]) t.match(await push(vm(uuid), 'b'), { refused: 1 });
    t.strictSame(snow.rows('cmdb_serial_number'), before, 'untouched if the dry run shows it');

    snow.options.refuse = () => snow.requests.at(-1).kind === 'commit' && 'A business rule says no';
    t.match(await push(vm(uuidOf(2)), 'b'), { refused: 1 });
    t.strictSame(serialsIn(snow), [[UUID, 'true']], 'refused only in the commit');
    snow.fail({ when: ({ kind }) => kind === 'write', applied: true });
    await push(vm(uuidOf(5)), 'b');
    t.strictSame(serialsIn(snow), [[UUID, 'true']], 'cut off before the commit');
    snow.options.refuse = undefined;
    snow.fail({ when: ({ kind }) => kind === 'commit', status: 503, times: Infinity });
    t.match(await push(vm(uuidOf(3)), 'b'), { error: /503/ });
    t.strictSame(serialsIn(snow), [[UUID, 'true']], 'not taken at all');

    await snow.heal();
    await push(vm(uuidOf(4)), 'b');
    t.strictSame(serialsIn(snow), [
      [UUID, 'false'],
      [uuidOf(4), 'true'],
    ]);
    await push(vm(null), 'b');
    t.strictSame(serialsIn(snow), [
      [UUID, 'false'],
      [uuidOf(4), 'false'],
    ]);
  });
}

t.test('a serial row of another writer is never cleared, but a new value replaces it', async (t) => {
  const { snow, push, notices } = await open(t);
  const vm = (BiosUuid) => [row(1, { SerialNumber: null, MacAddresses: [mac(1)], BiosUuid })];
  const cmdb_ci = snow.insert('cmdb_ci_server', { name: 'host1' });
  snow.insert('cmdb_serial_number', { cmdb_ci, serial_number: UUID, serial_number_type: 'uuid', valid: 'true' });
  for (const uuid of [UUID, null]) await push(vm(uuid));
  t.strictSame(serialsIn(snow), [[UUID, 'true']]);
  t.match(await notices(), [/serial:uuid: ServiceNow keeps ".*" in place of nothing/]);
  const [second, third] = ['5555', '6666'].map((start) => UUID.replace('4213', start));
  for (const uuid of [UUID, second, third]) {
    snow.clockOffset += 60_000;
    await push(vm(uuid));
  }
  t.strictSame(serialsIn(snow), [
    [UUID, 'false'],
    [second, 'false'],
    [third, 'true'],
  ]);
  t.strictSame(await notices(), []);
});

t.test('an update that lands after its answer was lost leaves no former UUID valid', async (t) => {
  const { snow, push, column } = await open(t);
  const vm = (BiosUuid) => [device('vm', { HostName: 'vm', MacAddresses: [mac(1)], BiosUuid })];
  await push(vm(UUID), 'b');
  snow.clockOffset = 60_000;
  snow.fail({ when: ({ kind }) => kind === 'commit', applied: 500, times: Infinity });
  await push(vm(UUID.replace('4213', '5555')), 'b');
  await snow.heal();
  await push(vm(UUID.replace('4213', '5555')), 'b');
  t.strictSame(column('valid', 'cmdb_serial_number'), ['false', 'true']);
});

t.test('a machine that returns gets back the status that it had', async (t) => {
  const { snow, push, column } = await open(t);
  snow.insert('cmdb_ci_server', { name: 'host0', install_status: 3 });
  const statuses = [];
  for (const first of [0, 1, 0]) {
    await push(many(6, row).slice(first));
    statuses.push(column('install_status')[0]);
  }
  t.strictSame(statuses, ['3', '100', '3']);
});

t.test('a setting sets our own CIs apart, and still no other record', async (t) => {
  const { snow, push, column, agrees } = await open(t, {}, () => ({ clashes: 'set-apart' }));
  const laptops = many(4, (n) => row(n, { HostName: 'MacBook-Pro' }));
  t.match(await push(laptops), { created: 4, waiting: 0 });
  t.strictSame(column('name'), ['MacBook-Pro', ...[2, 3, 4].map((n) => `MacBook-Pro (ci-${n})`)]);
  await agrees();
  snow.hide(snow.insert('cmdb_ci_server', { name: 'host9' }));
  t.match(await push([...laptops, row(9)]), { waiting: 1 });
});

t.test('the plan warns of a lookup that can find nothing', async (t) => {
  const { snow, plan } = await open(t, { deniedTables: ['cmn_location'], hiddenFields: ['sys_user.email'] });
  snow.insert('sys_user', { name: 'Ann' });
  t.match((await plan()).items, [{ text: /xml:\d+: .* cmn_location by "name".*403/ }, { text: /sys_user by "email"/ }]);
});

t.test('dropped and hidden fields are reported', async (t) => {
  const { snow, push, plan, notices, column } = await open(t, {
    protectedFields: ['cmdb_ci.asset_tag'],
    hiddenFields: ['cmdb_ci.short_description'],
  });
  snow.insert('cmdb_ci_server', { name: 'host1', short_description: 'typed' });
  await push([row(1, { Description: 'ours' }), row(2, { AssetTag: 'T-2', OsName: 'x'.repeat(100) })]);
  t.match(await notices(), { length: 1, 0: /asset_tag: ServiceNow keeps nothing in place of "T-2"/ });
  t.strictSame([column('short_description')[0], column('os')[1].length], ['typed', 40]);
  t.match(
    (await plan()).items.find(({ finding }) => finding === 'schema').text,
    /"short_description".*may not read it/,
  );
  snow.options.hiddenFields = ['cmdb_ci.serial_number'];
  t.match(await push([row(1), row(2), row(3)]), { created: 0, refusals: [/"serial_number".*may not read it/] });
});

t.test('a writer that comes between the dry run and the commit raises an alarm, and nothing is bound', async (t) => {
  const { snow, push, notices, estate, bind } = await open(t);
  let theirs;
  snow.options.before = ({ kind }) => {
    if (kind === 'commit') theirs ??= snow.insert('cmdb_ci_server', { name: 'host1', serial_number: 'THEIRS-1' });
  };
  for (const created of [1, 0]) t.match(await push([row(1), row(2)]), { created, waiting: 1 });
  t.ok((await notices()).some((text) => text.includes(`has written it over cmdb_ci_computer ${theirs}`)));
  t.strictSame((await estate.call('explain', { ref: 'a:m1' })).found[0].records, []);
  await bind('a:m1', theirs.toUpperCase());
  t.strictSame(await notices(), []);
});

t.test('a record that is marked as a duplicate is followed only as far as our rules agree', async (t) => {
  const { snow, push, notices, column } = await open(t);
  await push([row(1), row(2)]);
  const masters = [{ name: 'host1' }, { name: 'host2', serial_number: 'OTHER-2' }].map((values) =>
    snow.insert('cmdb_ci_server', values),
  );
  for (const [n, id] of column('sys_id').slice(0, 2).entries()) snow.edit('cmdb_ci', id, { duplicate_of: masters[n] });
  t.match(await push([1, 2].map((n) => row(n, { AssetTag: `T-${n}9` }))), { updated: 1, waiting: 1 });
  t.strictSame(column('asset_tag'), ['', '', 'T-19', '']);
  t.equal((await notices()).filter((text) => text.includes('as a duplicate of')).length, 2);
});

for (const countsHiddenRows of [true, false]) {
  t.test(`paging gets past hidden rows, ${countsHiddenRows ? 'counted' : 'not counted'}`, async (t) => {
    const { snow, plan, push } = await open(t, { countsHiddenRows }, () => ({ pageSize: 5, paused: true }));
    const ids = many(90, (n) => snow.insert('cmdb_ci_server', { name: `host${n}` })).sort();
    snow.hide(...ids.filter((_, at) => at < 12 || (at > 20 && at < 70) || at > 83 || at % 7 === 0));
    await push([row(500)]);
    const { items } = await plan();
    const seen = items.filter(({ finding }) => finding === 'unknown').map(({ record }) => record.split(' ')[1]);
    t.strictSame(
      seen,
      ids.filter((_, at) => at >= 12 && (at <= 20 || at >= 70) && at <= 83 && at % 7 !== 0),
    );
    t.ok(items.some(({ text }) => /ACLs hide/.test(text)));
  });
}

t.test('a condition that is dropped, emptied or forbidden stops the delivery, and copies nothing', async (t) => {
  for (const options of [
    { rangeOperators: 'drop' },
    { rangeOperators: 'drop', invalidQuery: 'empty' },
    { rangeOperators: 'forbid' },
  ]) {
    const { snow, push } = await open(t, options, () => ({ pageSize: 10 }));
    many(30, (n) => snow.insert('cmdb_ci_server', { name: `old${n}` }));
    t.match(await push([row(1)]), { error: /query_range/ }, JSON.stringify(options));
    snow.hide(
      ...snow
        .rows('cmdb_ci')
        .map(({ sys_id }) => sys_id)
        .sort()
        .slice(0, 12),
    );
    t.match(await push([row(1)]), { error: /query_range/ }, 'also behind hidden rows');
    t.equal(snow.writes(), 0);
  }
});

t.test('an account in another time zone misses no change', async (t) => {
  for (const queryZoneHours of [-8, 9]) {
    const { snow, push } = await open(t, { queryZoneHours });
    await push([row(1)]);
    snow.insert('cmdb_ci_server', { name: 'host2' });
    t.match(await push([row(1), row(2)]), { created: 0, updated: 1, waiting: 0 });
  }
});

t.test('OAuth, with a token that ends and a rate limit', async (t) => {
  const oauth = ({ clientId, clientSecret }) => ({ username: undefined, password: undefined, clientId, clientSecret });
  const { snow, push } = await open(t, { basicAuth: false }, oauth);
  t.match(await push([row(1)]), { created: 1 });
  snow.revokeTokens();
  snow.fail({ when: ({ kind }) => kind === 'commit', status: 429, retryAfter: 0.05, times: 2 });
  t.match(await push([row(1), row(2)]), { created: 1, refused: 0 });
  t.equal(snow.requests.filter(({ kind }) => kind === 'login').length, 2);
  snow.fail({ status: 429, retryAfter: 3000 });
  t.match(await push(many(3, row)), { error: /429/ });
  const asked = snow.requests.length;
  t.match(await push(many(3, row)), { error: /429/ });
  t.equal(snow.requests.length, asked, 'a long pause is kept too');
});

t.test('a wrong password is tried once', async (t) => {
  const { snow, push } = await open(t, {}, () => ({ password: 'not-the-one' }));
  for (const n of [1, 2]) t.match(await push([row(n)], 'b'), { error: /refused the login.*targets.snow.password/s });
  t.equal(snow.requests.length, 1);
});

t.test('an unknown data source, a failing read or a sleeping instance sets no CI aside', async (t) => {
  const { snow, push } = await open(t, { dataSources: ['ServiceNow'] });
  t.match(await push(many(3, row)), { error: /does not know the data source "cmdb-bridge".*discovery_source/s });
  snow.options.dataSources.push('cmdb-bridge');
  snow.options.refuse = () => LOCKED;
  t.match(await push(many(3, row)), { error: /LOCK_TIMEOUT/ });
  snow.options.refuse = undefined;
  for (const fault of [{ hibernating: true }, { when: ({ kind }) => kind === 'dryRun', status: 500 }]) {
    snow.fail({ ...fault, times: Infinity });
    t.match(await push(many(3, row)), { error: /ServiceNow/ });
    await snow.heal();
  }
  t.match(await push(many(3, row)), { created: 3, refused: 0 });
});

t.test("after an HTTP 500, no machine is refused for another's fault", async (t) => {
  // Which of them are probed is a matter of chance.
  for (let turn = 0; turn < 3; turn++) {
    const { snow, push, column } = await open(t);
    snow.options.refuse = ({ values }) => values.name === 'host0' && 'A business rule says no';
    snow.fail({ when: ({ kind }) => kind === 'commit', status: 500 });
    t.match(await push(many(4, row)), { created: 3, refused: 1 });
    t.strictSame(column('name').sort(), ['host1', 'host2', 'host3']);
  }
});
