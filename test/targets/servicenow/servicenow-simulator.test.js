import t from 'tap';
import { KIND, startServiceNow, UNKIND } from '../../simulators/servicenow.js';

const STRICT = 'partial_payloads:false,partial_commits:true,deduplicate_payloads:false';

const server = (values, key, more) => ({
  className: 'cmdb_ci_server',
  values,
  ...(key && { sys_object_source_info: { source_name: 'cmdb-bridge', source_native_key: key } }),
  ...more,
});
const outcomes = (items) => items.map(({ operation, errors }) => errors?.[0]?.error ?? operation);

async function open(t, options) {
  const snow = await startServiceNow(t, options);
  const basic = `Basic ${btoa(`${snow.username}:${snow.password}`)}`;
  const send = (method, path, body, authorization = basic) =>
    fetch(`${snow.url}/api/now/${path}`, {
      method,
      headers: { authorization, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  const call = async (...request) => {
    const response = await send(...request);
    return { ...(await response.json()), status: response.status, total: response.headers.get('x-total-count') };
  };
  const list = (table, query, more) =>
    call('GET', `v2/table/${table}?${new URLSearchParams({ sysparm_query: query, ...more })}`);
  const names = async (query) => (await list('cmdb_ci_computer', query)).result.map(({ name }) => name).sort();
  const ire = async (items, { relations, path = 'enhanced', options = STRICT, source = 'cmdb-bridge' } = {}) => {
    const query = `sysparm_data_source=${source}&options=${options}`;
    const { result } = await call('POST', `identifyreconcile/${path}?${query}`, { items, relations });
    return result.items.sort((a, b) => a.inputIndices[0] - b.inputIndices[0]);
  };
  const seed = (name, more) => snow.insert('cmdb_ci_server', { name, ...more });
  return { snow, send, call, list, names, ire, seed };
}

t.test('a new machine with a reused name overwrites a retired one, unless an inclusion rule prevents it', async (t) => {
  const { snow, ire, seed } = await open(t);
  const old = seed('web01', { serial_number: 'OLD', install_status: 7 });
  t.match(await ire([server({ name: 'WEB01', serial_number: 'NEW' }, 'a')]), [{ operation: 'UPDATE', sysId: old }]);
  t.equal(snow.row('cmdb_ci', old).serial_number, 'NEW');
  snow.options.skipsRetired = true;
  t.strictSame(outcomes(await ire([server({ name: 'web01' }, 'b')])), ['INSERT']);
});

t.test('the engine: dry runs, lookups, classes, dependents and errors', async (t) => {
  const { snow, ire, seed } = await open(t);
  const lookup = [{ className: 'cmdb_serial_number', values: { serial_number: 'U1', serial_number_type: 'uuid' } }];
  t.match(await ire([server({ name: 'a' }, 'a', { lookup })], { path: 'queryEnhanced' }), [{ sysId: /^\w{32}$/ }]);
  t.strictSame([snow.rows('cmdb_ci'), snow.rows('sys_object_source'), snow.writes()], [[], [], 0]);
  const [{ sysId }] = await ire([server({ name: 'a' }, 'a', { lookup })]);
  t.strictSame([outcomes(await ire([server({ name: 'a' }, 'a')])), snow.writes()], [['NO_CHANGE'], 1]);
  const computer = { className: 'cmdb_ci_computer', values: { name: 'b' }, lookup };
  t.match(await ire([{ ...computer, settings: { updateWithoutDowngrade: true } }]), [{ operation: 'UPDATE', sysId }]);
  t.match(await ire([computer]), [{ operation: 'UPDATE_WITH_DOWNGRADE', sysId }]);

  const app = (values) => ({ className: 'cmdb_ci_appl', values });
  const items = [app({ running_process_command: 'nginx' }), app({ name: 'x' }), app({ cl_port: '80' })];
  const relations = [0, 1].map((parent) => ({ type: 'Runs on::Runs', parent, child: 3 }));
  const host = server({ sys_id: seed('host') });
  const rest = ['MISSING_MATCHING_ATTRIBUTES', 'MISSING_DEPENDENCY', 'NO_CHANGE'];
  t.strictSame(outcomes(await ire([...items, host], { relations })), ['INSERT', ...rest]);
  t.strictSame(outcomes(await ire([...items, host], { relations })), ['NO_CHANGE', ...rest]);
  t.match(await ire([items[2]], { options: '' }), [{ operation: 'INSERT_AS_PARTIAL', errorCount: 0 }]);
  snow.remove('cmdb_ci', host.values.sys_id);
  t.strictSame(snow.relations('Runs on::Runs'), []);

  const twins = [seed('twin'), seed('twin')];
  t.match(await ire([server({ name: 'twin' })]), [{ sysId: twins[0] }]);
  t.strictSame(outcomes(await ire([server({ sys_id: twins[1] })])), ['INVALID_INPUT_DATA']);
  t.strictSame(outcomes(await ire([server({ name: 'c' })], { source: 'stranger' })), ['INVALID_INPUT_DATA']);
});

t.test('queries drop what they cannot use, and ACLs apply after the limit', async (t) => {
  const { snow, list, names, seed } = await open(t);
  snow.frozenAt = Date.parse('2026-03-01T12:00:00Z');
  const [first] = [seed('a', { ram: 512 }), seed('b^c', { ram: 2048 }), seed('d')];
  t.strictSame(await names('name=A^ORname=b^^c^ram>1000^NQramISEMPTY'), ['b^c', 'd']);
  t.strictSame(await names('host_name=x'), ['a', 'b^c', 'd'], 'a column of a subclass is unknown');
  await names('name=javascript:1');
  t.strictSame(snow.scripts, ['javascript:1']);
  snow.hide(first);
  t.match(await list('cmdb_ci', 'ORDERBYname', { sysparm_limit: 1 }), { total: '3', result: { length: 0 } });
  t.equal((await list(`cmdb_ci/${first}`, '')).status, 404);
  Object.assign(snow.options, { queryZoneHours: -5, invalidQuery: 'empty', caseSensitive: true });
  for (const query of ['sys_updated_on>=2026-03-01 12:00:00', 'nmae=d', 'name=D']) t.strictSame(await names(query), []);
  snow.options.rangeOperators = 'forbid';
  t.equal((await list('cmdb_ci', 'sys_id>0')).status, 403);
});

t.test('writes lose fields without a word', async (t) => {
  const options = { protectedFields: ['cmdb_ci.asset_tag'], hiddenFields: ['cmdb_ci.fqdn'] };
  const { snow, call, list, seed } = await open(t, options);
  const sys_id = 'a'.repeat(32);
  const values = { sys_id, name: 'n'.repeat(300), asset_tag: 'T', fqdn: 'f', u_none: 'x', ram: 8 };
  const post = () => call('POST', `v2/table/cmdb_ci_server?sysparm_fields=${Object.keys(values)}`, values);
  t.strictSame((await post()).result, { sys_id, name: 'n'.repeat(255), asset_tag: '', ram: '8' });
  t.equal((await post()).status, 403);
  snow.relate(sys_id, 'Depends on::Used by', seed('b'));
  t.match((await list('cmdb_rel_ci', '', { sysparm_fields: 'parent,type.name' })).result, [
    { parent: { link: String, value: sys_id }, 'type.name': 'Depends on::Used by' },
  ]);
  t.match((await call('GET', 'cmdb/meta/cmdb_ci_server')).result, { parent: 'cmdb_ci_computer' });
});

/** For each open question, a story that says whether the instance gave the kind answer. */
const PROBES = {
  async reconcilesWithSysId({ snow, ire, seed }) {
    snow.options.outrankedFields = ['cmdb_ci_computer.os'];
    const sys_id = seed('a', { os: 'theirs' });
    await ire([server({ sys_id, os: 'ours' })]);
    return snow.row('cmdb_ci', sys_id).os === 'ours';
  },
  async sourceRowWithSysId({ snow, ire, seed }) {
    await ire([server({ sys_id: seed('a') }, 'key')]);
    return snow.rows('sys_object_source').length === 1;
  },
  async sourceKeyBeatsSysId({ ire, seed }) {
    await ire([server({ name: 'a' }, 'key')]);
    const sys_id = seed('b');
    return (await ire([server({ sys_id }, 'key')]))[0].sysId === sys_id;
  },
  async emptyClears({ snow, ire, seed }) {
    const sys_id = seed('a', { os: 'Linux' });
    await ire([server({ sys_id, os: '' })]);
    return snow.row('cmdb_ci', sys_id).os === '';
  },
  sourceTable: async ({ list }) => (await list('sys_object_source', '')).status === 200,
  async partialCommitsAlone({ snow, ire }) {
    await ire([server({ name: 'a' }), server({})]);
    return snow.rows('cmdb_ci').length === 1;
  },
  async deduplicationCanBeOff({ ire }) {
    const items = await ire(['1', '2'].map((serial_number) => server({ name: 'a', serial_number })));
    return outcomes(items)[0] === 'DUPLICATE_PAYLOAD_RECORDS';
  },
  async skipSourceMatching({ ire, seed }) {
    const [{ sysId }] = await ire([server({ name: 'a' }, 'key')]);
    seed('b');
    return (await ire([server({ name: 'b' }, 'key')]))[0].sysId === sysId;
  },
};

t.test('each open question has both answers', async (t) => {
  for (const name of Object.keys(KIND)) {
    const ask = async (answers) => PROBES[name](await open(t, { [name]: answers[name] }));
    t.strictSame([await ask(KIND), await ask(UNKIND)], [true, false], name);
  }
});

t.test('incidents', async (t) => {
  const { snow, call } = await open(t);
  t.equal((await call('POST', 'v2/table/incident', { short_description: 'x' })).status, 403);
  const caller_id = snow.insert('sys_user', { name: 'Bridge' });
  const { result } = await call('POST', 'v2/table/incident', { short_description: 'x', caller_id, impact: 1 });
  t.match(result, { number: 'INC0010001', priority: '3', state: '1' });
  const patch = async (values) => (await call('PATCH', `v2/table/incident/${result.sys_id}`, values)).status;
  for (const work_notes of ['again', 'again']) await patch({ work_notes });
  t.strictSame([snow.workNotes(result.sys_id), snow.writes()], [['again', 'again'], 3]);
  const resolve = (close_code) => patch({ state: '6', close_code, close_notes: 'done' });
  t.strictSame([await resolve('Solved (Permanently)'), await resolve('Solution provided')], [403, 200]);
});

t.test('login and faults', async (t) => {
  const { snow, send, ire, seed } = await open(t);
  const read = (authorization) => send('GET', 'v2/table/cmdb_ci', undefined, authorization);
  snow.fail({ status: 429, retryAfter: 7 });
  t.equal((await read()).headers.get('retry-after'), '7');
  snow.fail({ hibernating: true });
  t.match(await (await read()).text(), /^<html>/);
  snow.fail({ applied: 20 });
  await t.rejects(ire([server({ name: 'late' })]));
  await snow.heal();
  t.match(snow.rows('cmdb_ci'), [{ name: 'late' }]);
  snow.options.before = ({ kind }) => kind === 'commit' && seed('raced');
  t.strictSame(outcomes(await ire([server({ name: 'raced' })])), ['NO_CHANGE']);

  snow.options.basicAuth = false;
  const form = { grant_type: 'client_credentials', client_id: snow.clientId, client_secret: snow.clientSecret };
  const login = await fetch(`${snow.url}/oauth_token.do`, { method: 'POST', body: new URLSearchParams(form) });
  const bearer = `Bearer ${(await login.json()).access_token}`;
  t.strictSame([(await read()).status, (await read(bearer)).status], [401, 200]);
  snow.clockOffset = 1_800_000;
  t.equal((await read(bearer)).status, 401);
});
