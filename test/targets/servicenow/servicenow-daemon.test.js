import t from 'tap';
import { KIND, startServiceNow, UNKIND } from '../../simulators/servicenow.js';
import { CommandSite, eventually, toJsonLines } from '../../support/command.js';
import { device } from '../../support/estate.js';

async function open(t, options, incidents) {
  const snow = await startServiceNow(t, options);
  const caller = snow.insert('sys_user', { user_name: snow.username });
  const site = new CommandSite(t);
  const configure = (more) =>
    site.configure({
      sources: { a: { type: 'file' } },
      targets: { snow: { ...snow.settings, incidents, ...more } },
      events: { queue: { interval: '10ms' }, retry: { firstDelay: '20ms', longestDelay: '50ms' } },
    });
  configure();
  await site.json(
    'push',
    'a',
    site.write('a.jsonl', toJsonLines([1, 2].map((n) => device(`m${n}`, { HostName: `db0${n}` })))),
  );
  return { snow, site, caller, configure };
}

t.test('tickets become incidents', async (t) => {
  const { snow, site, caller, configure } = await open(
    t,
    {},
    { query: 'troubleTicket.severity=Critical,Major', assignmentGroup: 'Desk' },
  );
  const group = snow.insert('sys_user_group', { name: 'Desk' });
  const start = async () => {
    const daemon = site.spawn('start');
    await eventually(() => daemon.output().includes('Listening on'));
    return daemon;
  };
  let daemon = await start();
  const incidents = () => snow.rows('incident');
  const settled = () =>
    eventually(async () => {
      const { queue, subscribers } = (await site.json('status')).events;
      return queue.new + queue.inProgress === 0 && subscribers.every(({ backlog }) => backlog === 0);
    });
  const ticket = async (...words) => {
    await site.json('ticket', ...words);
    await settled();
  };

  await site.json('ticket', 'create', 'Only a little slow');
  await ticket('create', 'Orders time out\n[code]<b>x</b>[/code]', '--severity', 'Critical', '--host', 'db01');
  const [record] = snow.rows('cmdb_ci_computer');
  t.match(incidents(), {
    length: 1,
    0: {
      short_description: /^Orders time out/,
      impact: '1',
      cmdb_ci: record.sys_id,
      caller_id: caller,
      assignment_group: group,
      correlation_id: 'tt-2',
    },
  });
  const [{ sys_id: id }] = incidents();

  snow.edit('incident', id, { short_description: 'Retyped by the desk' });
  snow.fail({ when: ({ kind }) => kind === 'write', applied: true });
  await ticket('update', 'tt-2', '--severity', 'Minor', '--note', 'Better [code]<i>now</i>[/code]');
  t.match(
    incidents(),
    [{ short_description: 'Retyped by the desk', impact: '3' }],
    'it is followed, although it no longer matches',
  );
  t.match(
    snow.workNotes(id),
    { length: 1, 0: 'Better [ code]<i>now</i>[ /code]' },
    'and a lost answer doubles no note',
  );

  await ticket('update', 'tt-2', '--status', 'resolved', '--why', 'Index rebuilt');
  t.match(incidents(), [{ state: '6', close_code: 'Solution provided', close_notes: /Index rebuilt/ }]);
  await ticket('update', 'tt-2', '--status', 'inProgress');
  t.match(incidents(), { length: 1, 0: { state: '2' } });
  await ticket('update', 'tt-2', '--status', 'resolved');
  snow.edit('incident', id, { state: '7' });
  await ticket('update', 'tt-2', '--status', 'inProgress');
  t.strictSame(
    incidents().map(({ state }) => state),
    ['7', '1'],
    'a closed one is followed by another',
  );

  snow.fail({ when: ({ kind }) => kind === 'write', applied: true, hang: true });
  await site.json('ticket', 'create', 'Disk full', '--severity', 'Major');
  await eventually(() => incidents().length === 3);
  await daemon.stop('SIGKILL');
  snow.fail({ status: 503, times: Infinity });
  await site.json('ticket', 'update', 'tt-3', '--status', 'resolved');
  await site.json('ticket', 'create', 'Fan failed', '--severity', 'Major');
  daemon = await start();
  await eventually(async () => (await site.json('status')).events.subscribers[0]?.failure?.message.includes('503'));
  await snow.heal();
  await settled();
  t.strictSame(
    incidents()
      .slice(2)
      .map(({ correlation_id, state }) => [correlation_id, state]),
    [
      ['tt-3', '6'],
      ['tt-4', '1'],
    ],
    'a kill and an outage lose and double nothing',
  );

  configure({ paused: true });
  await site.json('reload');
  await site.json('ticket', 'create', 'While paused', '--severity', 'Major');
  await eventually(async () => (await site.json('status')).events.subscribers[0].backlog === 1);
  configure();
  await site.json('reload');
  await settled();
  t.equal(incidents().length, 5);
  await daemon.stop();
});

t.test('wrong settings are named', async (t) => {
  const site = new CommandSite(t);
  const errorOf = async (more) => {
    site.configure({ targets: { snow: { type: 'servicenow', url: 'http://127.0.0.1:9', username: 'u', ...more } } });
    return (await site.attempt('status')).stderr;
  };
  t.match(await errorOf({}), /targets.snow.*either username and password, or clientId and clientSecret/);
  t.match(
    await errorOf({ password: 'long-enough', incidents: { query: 'severity=Major' } }),
    /targets.snow.incidents.query.*no event of a ticket has "severity"/,
  );
});

t.test('doctor says how the instance behaves, and writes nothing', async (t) => {
  const said = async (options, later) => {
    const { snow, site } = await open(t, options, {});
    await site.json(
      'push',
      'a',
      site.write('a.jsonl', toJsonLines([device('m1', { HostName: 'db01', AssetTag: 'T-19' })])),
    );
    Object.assign(snow.options, later);
    const before = snow.requests.length;
    const { stdout } = await site.attempt('doctor');
    t.notOk(snow.requests.slice(before).some(({ kind }) => ['commit', 'write'].includes(kind)));
    return stdout.replace(/\s+/g, ' ');
  };
  t.match(
    await said(KIND),
    /one name are refused. One bad item fails only itself. Its engine clears values. Where they disagree, the sys_id wins.*Updates are noted/,
  );
  const unkind = await said({ ...UNKIND, queryZoneHours: -5 });
  t.match(unkind, /would be fused.*fails its whole call.*clears no value.*cannot read sys_object_source/);
  t.match(unkind, /Put the account on UTC/);
  t.match(await said({}, { dataSources: [] }), /does not know the data source/);
  t.match(await said({}, { deniedTables: ['cmdb_serial_number'] }), /cmdb_serial_number with HTTP 403/);
});
