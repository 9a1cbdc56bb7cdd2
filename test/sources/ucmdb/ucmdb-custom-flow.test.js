import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { strFromU8, unzipSync } from 'fflate';
import t from 'tap';
import { loadConfig } from '../../../dist/agent/config/load-config.js';
import { runDaemon } from '../../../dist/agent/daemon/daemon.js';
import { loadQueries } from '../../../dist/agent/sources/topology/query.js';
import { buildPushPackage } from '../../../dist/agent/sources/ucmdb/custom/push-package.js';
import { parseXml } from '../../../dist/agent/support/xml.js';
import { startUcmdb } from '../../simulators/ucmdb.js';
import { idOf, sampleEstate, Estate as Topology } from '../../simulators/ucmdb-estate.js';
import { postLikeTheScript } from '../../simulators/ucmdb-integration.js';
import { pushResult } from '../../simulators/ucmdb-push-results.js';
import { CommandSite, eventually, projectRoot, Site } from '../../support/command.js';
import { DAY, Estate } from '../../support/estate.js';

const TOKEN = 'the-token-of-ucmdb';
const ADAPTER = 'CmdbBridgePushAdapter';
const NODES = 'CMDB Bridge Nodes';
const stockQueries = loadQueries(`${projectRoot}/mappings/ucmdb/queries`, []);
const ALL_QUERIES = stockQueries.map(({ name }) => name);

const settingsFor = (ucmdb, more) => ({ ...ucmdb.settings, flow: 'custom', token: TOKEN, pollEvery: '5ms', ...more });

/** Does what an administrator does in UCMDB. */
function setUp(ucmdb, agentUrl, queries = ALL_QUERIES) {
  ucmdb.install(`${ADAPTER}.zip`, buildPushPackage(ADAPTER, stockQueries).zip);
  const parameters = { intakeUrl: `${agentUrl}/intake/ucmdb` };
  return ucmdb.studio.addPoint('CmdbBridge', {
    adapterName: ADAPTER,
    parameters,
    password: TOKEN,
    jobs: { Push: queries },
  });
}

/** A daemon in this process and a UCMDB that is set up for it. `files` are written before the start. */
async function startFlow(t, { topology = sampleEstate(), queries, settings, files = {}, before } = {}) {
  const ucmdb = await startUcmdb(t, { topology });
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  for (const [name, text] of Object.entries(files)) estate.write(name, text);
  await before?.(estate, ucmdb);
  await estate.reopen({ ucmdb: settingsFor(ucmdb, settings) }, {}, { isDaemon: true });
  const point = setUp(ucmdb, '', queries);
  let running;
  const url = await new Promise((resolve) => {
    running = runDaemon(estate.agent, resolve);
  });
  t.teardown(() => {
    estate.agent.stop();
    return running;
  });
  point.parameters.intakeUrl = `${url}/intake/ucmdb`;
  return {
    ucmdb,
    estate,
    point,
    push: (input) => estate.call('push', { source: 'ucmdb', ...input }),
    ci: (label) => estate.ci(`ucmdb:${idOf(label)}`),
    /** One chunk, as `{ add, update, delete }`, each with `cis` and `links`. */
    async post(queryname, content) {
      const results = Object.entries(content).map(([kind, ones]) => [`${kind}Result`, pushResult(kind, ones)]);
      await postLikeTheScript(point, { queryname, ...Object.fromEntries(results) });
      await estate.agent.sync.catchUp();
    },
    async put(name, body) {
      const headers = { authorization: `Bearer ${TOKEN}` };
      const response = await fetch(`${url}/intake/ucmdb/posts/${name}`, {
        method: 'PUT',
        headers,
        body: JSON.stringify(body),
      });
      return { http: response.status, ...(await response.json()) };
    },
  };
}

const ci = (label, type, properties) => ({ ucmdbId: idOf(label), type, properties });
const link = (end1, type, end2) => ({ ucmdbId: idOf(end1.ucmdbId + end2.ucmdbId), type, end1, end2 });
const propertiesOf = (topology, label) => topology.cis.find(({ ucmdbId }) => ucmdbId === idOf(label)).properties;
const triggers = (ucmdb) => ucmdb.calls(/^PATCH/).map(({ query }) => query.operationtype);

const mappingOf = (...instances) =>
  `<integration><target_entities>${instances.join('')}</target_entities></integration>`;

const hostsFeed = (name, { root = 'Root', entity = '', more = '' } = {}) => `
  <source_instance query-name="${name}" root-element-name="${root}">
    <target_entity name="Device" ${entity}>
      <target_mapping name="HostName" value="${root}['name']"/>
      <target_mapping name="SerialNumber" value="${root}['serial_number']"/>${more}
    </target_entity>
  </source_instance>`;

/** The active CIs without their ids, which differ from agent to agent. */
async function contentOf(estate) {
  const active = (await estate.cis()).filter(({ status }) => status === 'active');
  const keyOf = (id) => active.find((one) => one.id === id)?.members[0].key;
  return Object.fromEntries(
    active.map(({ id, attributes, relations }) => [
      keyOf(id),
      { attributes, relations: relations.flatMap(({ type, to }) => (keyOf(to) ? `${type} ${keyOf(to)}` : [])).sort() },
    ]),
  );
}

t.test('deltas in pieces come to the very CIs that the automatic flow reads whole', async (t) => {
  const { ucmdb, estate, push, ci } = await startFlow(t);
  const { topology, studio } = ucmdb;
  const oracle = await Estate.open(t, {
    ucmdb: { ...ucmdb.settings, deployPackage: false, brake: { majorPercent: 100 } },
  });
  const agrees = async (message) => {
    await oracle.call('push', { source: 'ucmdb' });
    t.strictSame(await contentOf(estate), await contentOf(oracle), message);
  };
  const first = await push();
  t.match(first, {
    received: 13,
    created: 11,
    held: 2,
    job: { operation: 'PUSH_FULL', status: 'SUCESSFULL', addFailures: 0 },
  });
  t.match(await ci('web01'), { attributes: { AssetTag: 'IT-00417', MemorySize: 16384, MacAddresses: { length: 1 } } });
  await agrees('after the first push');
  t.match(await push(), { received: 0, job: { operation: 'PUSH_DELTA' } });

  studio.chunkSize = 1;
  Object.assign(propertiesOf(topology, 'web01'), { primary_dns_name: 'alias.example', memory_size: undefined });
  propertiesOf(topology, 'db01/cpu').core_number = 16;
  topology.part('db02', 'second card', 'interface', { interface_name: 'eth1', mac_address: '3CFDFE00AAAA' });
  topology.host('app01', 4, { type: 'nt', os_family: undefined, serial_number: '007' });
  await push();
  t.match(await ci('web01'), { attributes: { HostName: 'web01', Cpus: { length: 1 }, MemorySize: undefined } });
  t.match(await ci('app01'), { attributes: { OsType: 'nt', SerialNumber: '007' } });
  await agrees('after single fields, a child alone and a new node');

  topology.remove('web01/cpu').remove('web01/apache');
  topology.relations = topology.relations.filter(({ end2Id }) => ![idOf('db01/disk'), idOf('db02')].includes(end2Id));
  t.match(await push(), { retired: 1 });
  await agrees('after deleted children and links');

  topology.remove('hosting').remove('db02');
  t.match(await push(), { retired: 3 }, 'a service goes with its generic component');
  await agrees('after deleted roots');

  studio.chunkSize = 50;
  t.match(await push({ full: true }), { created: 0, updated: 0, job: { operation: 'PUSH_FULL' } });
  await estate.call('replay', { source: 'ucmdb' });
  await agrees('after a replay');

  estate.clockOffset = 31 * DAY;
  await estate.agent.sync.expireStaging();
  propertiesOf(topology, 'db01/cpu').core_number = 32;
  await push();
  await estate.call('replay', { source: 'ucmdb' });
  await agrees('once the earlier posts have expired');
  t.equal(ucmdb.deployments, 0);
});

t.test('a source that had the automatic flow loses nothing to a delta, and asks for everything', async (t) => {
  const before = async (estate, ucmdb) => {
    await estate.reopen({ ucmdb: { ...ucmdb.settings, deployPackage: false } });
    await estate.call('push', { source: 'ucmdb' });
  };
  const flow = await startFlow(t, { before });
  const { estate, post, push } = flow;
  const expected = await contentOf(estate);
  const [web, cpu] = [ci('web01', 'unix', { description: 'new' }), ci('second cpu', 'cpu', { cpu_id: 'CPU1' })];
  await post(NODES, { add: { cis: [cpu], links: [link(web, 'composition', cpu)] } });
  await post(NODES, { update: { cis: [web, ci('db01', 'nt', { description: 'new' })] } });
  await post('CMDB Bridge Services', { update: { cis: [ci('shop', 'business_service', { description: 'new' })] } });
  for (const label of ['web01', 'db01', 'shop']) expected[idOf(label)].attributes.Description = 'new';
  t.strictSame(await contentOf(estate), expected);
  await estate.call('replay', { source: 'ucmdb' });
  t.strictSame(await contentOf(estate), expected, 'a replay reads the runs of both flows');

  await post(NODES, { delete: { cis: [ci('db02', 'nt')] } });
  t.notOk(await flow.ci('db02'));
  await push();
  await push();
  await post(NODES, { update: { cis: [ci('unheard of', 'nt', { name: 'new01' })] } });
  await push();
  t.same(triggers(flow.ucmdb), ['PUSH_FULL', 'PUSH_DELTA', 'PUSH_FULL']);
});

t.test('a query with no definition is mapped by class, and one with no feed waits', async (t) => {
  const cpus = `<target_mapping name="Cores" value="Root.Cpu*.getAt('core_number')"/>
    <target_mapping name="IpAddresses" value="Root.Interface.collect { it.IpAddress*.getAt('name') }.flatten()"/>`;
  const software = (root, host) => `<source_instance query-name="Our Software" root-element-name="${root}">
    <target_entity name="SystemElement"><target_mapping name="DisplayLabel" value="${root}['name']"/>
      <target_relation type="RunsOn" key="${root}.${host}*.getAt('cmdb_id')"/></target_entity></source_instance>`;
  const files = { 'own.xml': mappingOf(hostsFeed('Our Hosts*', { more: cpus })) };
  const flow = await startFlow(t, { settings: { mapping: 'own.xml' }, files });
  const { estate, post } = flow;
  const save = async (...more) => {
    estate.write('own.xml', mappingOf(hostsFeed('Our Hosts*', { more: cpus }), ...more));
    await estate.agent.sources.require('ucmdb').refresh(estate.agent.log);
    await estate.agent.sync.catchUp();
  };
  const stuck = async () => (await estate.call('status')).sources[0];
  const [web, cpu, card] = [
    ci('web', 'unix', { name: 'web' }),
    ci('cpu', 'cpu', { core_number: '08' }),
    ci('card', 'interface'),
  ];
  const [address, database] = [ci('ip', 'ip_address', { name: '10.0.0.1' }), ci('db', 'oracle', { name: 'orders' })];
  const links = [link(web, 'composition', cpu), link(web, 'composition', card), link(card, 'containment', address)];
  await post('Our Hosts 2', {
    add: { cis: [web, cpu, card, address, ci('till', 'point_of_sale', { name: 'till' })], links },
  });
  await post('Our Hosts 2', { update: { cis: [{ ...address, properties: { name: '10.0.0.2' } }] } });
  t.strictSame((await flow.ci('web')).attributes, { HostName: 'web', Cores: ['08'], IpAddresses: ['10.0.0.2'] });
  t.match(await estate.review('rejected'), [{ reason: /"point_of_sale" is unknown/ }]);

  await post('Our Software', { add: { cis: [web, database] } });
  await post('Our Software', { add: { links: [link(web, 'composition', database)] } });
  await post('Our Hosts 2', { update: { cis: [{ ...web, properties: { name: 'www' } }] } });
  t.match(await stuck(), { waitingRuns: 3, stuck: /matches "Our Software"/ });
  await save(software('Root', 'Host'));
  t.match(await stuck(), { waitingRuns: 3, stuck: /"Host" names no known class/ });
  await save(software('Database', 'Node'));
  t.match(await stuck(), { waitingRuns: 0, stuck: undefined });
  const host = await flow.ci('web');
  t.equal(host.attributes.HostName, 'www');
  t.match(await flow.ci('db'), {
    attributes: { DisplayLabel: 'orders' },
    relations: [{ type: 'RunsOn', to: host.id }],
  });
  t.equal((await estate.cis()).length, 2);
});

t.test('keys go when their root does, and not while it is anywhere', async (t) => {
  const entity = `key="'host-' + Root['name']" is-valid="Root.Cpu"`;
  const stage = (name) => `<target_mapping name="${name}" value="'yes'"/>`;
  const feeds = ['Test', 'Live'].map((name) => hostsFeed(name, { entity, more: stage(name) }));
  const { estate, post } = await startFlow(t, {
    settings: { mapping: 'own.xml' },
    files: { 'own.xml': mappingOf(...feeds) },
  });
  const [web, cpu] = [ci('web', 'unix', { name: 'web', serial_number: 'CZJ0000001' }), ci('cpu', 'cpu')];
  const whole = { cis: [web, cpu], links: [link(web, 'composition', cpu)] };
  const bare = { cis: [ci('web', 'unix'), cpu] };
  await post('Test', { add: whole });
  const { id } = await estate.ci('ucmdb:host-web');
  await post('Live', { add: whole });
  await post('Test', { delete: bare });
  t.match(
    await estate.cis(),
    [{ id, status: 'active', attributes: { Live: 'yes', Test: undefined } }],
    'moved between queries',
  );

  await post('Live', { update: { cis: [ci('web', 'unix', { name: 'www' })] } });
  t.same(await estate.groups(), ['ucmdb:host-www'], 'a new key replaces the old one');
  t.equal((await estate.ci('ucmdb:host-www')).id, id);
  await post('Live', { delete: { cis: [cpu] } });
  t.same(await estate.groups(), ['ucmdb:host-www'], 'a node that is no longer valid is not deleted');
  await post('Live', { update: { cis: [ci('web', 'unix', { name: 'w3' })] } });
  await post('Live', { delete: bare });
  t.same(await estate.groups(), [], 'but its key still goes with it');
});

t.test('a post is staged once and as it came, or refused', async (t) => {
  const flow = await startFlow(t);
  const { estate, put, post } = flow;
  const described = (description) => ({ cis: [ci('web', 'unix', { name: 'web', description })] });
  const body = { query: NODES, addResult: pushResult('add', described('A')) };
  const answers = await Promise.all([put('one', body), put('one', body)]);
  t.same(answers.map(({ staged, repeated }) => `${staged} ${repeated}`).sort(), ['one false', 'one true']);
  await post(NODES, { update: described('B') });
  await put('one', body);
  await post(NODES, { update: { cis: [ci('web', 'unix', { vendor: 'HPE' })] } });
  t.equal((await flow.ci('web')).attributes.Description, 'B', 'a late repetition undoes nothing');
  await put('two', body);
  await estate.agent.sync.catchUp();
  t.equal((await flow.ci('web')).attributes.Description, 'A');

  const inData = (xml) => `<root><data>${xml}</data></root>`;
  const refusals = [
    [{ ...body, query: '' }, /^query: /],
    [{ ...body, deleteResult: '<root><data>' }, /deleteResult:1: not well-formed/],
    [{ ...body, addResult: '<html/>' }, /has <root> here, not <html>/],
    [{ ...body, addResult: inData('<objects><object/></objects>') }, /<Object> here, not <object>/],
    [{ ...body, addResult: inData('<!DOCTYPE x [<!ENTITY a "b">]><objects/>') }, /DOCTYPE/],
  ];
  for (const [bad, message] of refusals) t.match(await put(randomUUID(), bad), { http: 400, error: { message } });
  const { items: runs } = await estate.call('staging-list');
  t.equal(runs.length, 4);
  const { chunks } = await estate.call('staging-show', { id: runs[0].id });
  t.equal((await estate.call('staging-show', { id: chunks[0].timestamp })).chunk.body, body.addResult);

  const objects = `<objects><Object name="nt"/><Object name="nt" mamId="a1"><field name="name">db</field></Object></objects>`;
  await put('three', { query: NODES, addResult: inData(`${objects}<links><link/></links>`) });
  await estate.agent.sync.catchUp();
  t.match((await estate.call('status')).sources[0].lastRun, { created: 1, rejected: 2 });

  const notes = estate.agent.sources.notes('ucmdb');
  const earlier = notes.get('received');
  const killed = { query: NODES, addResult: pushResult('add', { cis: [ci('app', 'nt', { name: 'app' })] }) };
  await put('four', killed);
  await notes.setAll([
    ['received', earlier],
    [`ci\t${NODES}\t${idOf('app')}`, undefined],
  ]);
  t.match(await put('four', killed), { repeated: true });
  await post(NODES, { update: { cis: [ci('app', 'nt', { primary_dns_name: 'alias.example' })] } });
  t.equal((await flow.ci('app')).attributes.HostName, 'app', 'a retry mends a kill between staging and the mirror');
});

t.test('what is amiss in UCMDB is named, with how to create it', async (t) => {
  const { ucmdb, estate, point, push } = await startFlow(t, { queries: [NODES] });
  const { studio, packages } = ucmdb;
  const refused = (message) => t.rejects(push(), { code: 'UCMDB_SETUP', message });
  const dry = await push({ dryRun: true });
  t.match(dry, { received: 0, warnings: [/nothing to show.*a full run of "Push"/] });
  await t.rejects(estate.push('ucmdb', []), { code: 'UNEXPECTED_FILES' });

  ucmdb.install(`${ADAPTER}.zip`, buildPushPackage(ADAPTER, stockQueries.slice(1)).zip);
  t.match(await push({ dryRun: true }), { warnings: [/built from other queries.*adapter build ucmdb/] });
  point.enabled = false;
  point.jobs = new Map([['Nightly', point.jobs.get('Push')]]);
  await refused(
    /\n- The integration point "CmdbBridge" is disabled.*\n- .* no push job "Push" .*it has "Nightly".*Allow Deletion/,
  );
  point.adapterName = 'SAWAdapter';
  await refused(/:\n- The integration point "CmdbBridge" has the adapter "SAWAdapter", not "CmdbBridgePushAdapter"/);
  packages.clear();
  studio.points = new Map([['CMDB Bridge', point]]);
  await refused(
    /is not installed. Run "cmdb-bridge adapter build ucmdb".*\n.*does not exist. Did you mean "CMDB Bridge".*\/intake\/ucmdb.*\n.*"Push"/,
  );
  ucmdb.fault(/packagemanager/, { status: 403 });
  await refused(/is installed is unknown.*HTTP 403/);
  t.match((await estate.call('status')).sources[0].failure, { message: /not set up/ });
  ucmdb.version = '10.33';
  await t.rejects(push(), { code: 'UCMDB_VERSION' });
  t.same(ucmdb.calls(/^(?!GET|POST \/authenticate)/), [], 'nothing was deployed or triggered');
});

t.test('a push follows its own run of the job to the end', async (t) => {
  const topology = new Topology().host('web01', 1);
  const { ucmdb, estate, point, push } = await startFlow(t, { topology, queries: [NODES] });
  const { studio } = ucmdb;
  await studio.run('CmdbBridge', 'Push');
  await estate.agent.sync.catchUp();
  studio.looksBeforeStart = 4;
  topology.host('web02', 2);
  t.match(await push(), { created: 1, unchanged: 1 }, 'the previous run is not taken for this one');

  const looks = () => ucmdb.calls(/integrationpoints\/CmdbBridge$/).length;
  const enough = looks() + 3;
  studio.runScript = (...call) => eventually(() => looks() >= enough).then(() => postLikeTheScript(...call));
  topology.host('web03', 3);
  studio.run('CmdbBridge', 'Push');
  t.match(await push({ full: true }), { created: 1, unchanged: 3 }, 'a run under way ends first');

  topology.host('web04', 4);
  studio.reportedAs = { updateFailures: 2 };
  t.match(await push(), { warnings: [/"CMDB Bridge Nodes" .* to update 2/], job: { updateFailures: 2 } });
  studio.reportedAs = {};

  topology.host('web05', 5).host('web06', 6);
  let calls = 0;
  studio.chunkSize = 1;
  studio.runScript = (...call) => (calls++ === 0 ? postLikeTheScript(...call) : Promise.reject(new Error('down')));
  await t.rejects(push(), {
    code: 'UCMDB_JOB_FAILED',
    message: /ended as FAILED; .*failed to add 12.*\(1 record: 1 created\)/,
  });
  studio.runScript = async () => ({});
  await t.rejects(push(), { code: 'UCMDB_NO_POSTS' });
  ucmdb.fault(/^PATCH/, { body: { errorCode: 500, details: 'No probe' } }, { times: 1 });
  await t.rejects(push(), { code: 'UCMDB_JOB_REFUSED', message: /No probe/ });
  t.equal(point.jobs.get('Push').history.length, 7);

  const impatient = await startFlow(t, { settings: { jobTimeout: '30ms' } });
  impatient.ucmdb.studio.looksBeforeStart = Number.POSITIVE_INFINITY;
  await t.rejects(impatient.push(), { code: 'UCMDB_JOB_TIMEOUT', message: /sources\.ucmdb\.jobTimeout/ });
});

t.test('a key of the other flow is named as such', async (t) => {
  const ucmdb = { type: 'ucmdb', url: 'https://ucmdb.example', username: 'bridge', password: 'pa55word' };
  const sources = {
    a: { ...ucmdb, job: 'Push' },
    b: { ...ucmdb, flow: 'custom', schedule: '0 6 * * *' },
    c: { ...ucmdb, flow: 'own' },
  };
  t.throws(() => loadConfig(new Site(t, { sources }).configFile), {
    message:
      /a\.job: applies only with "flow": "custom"\n.*b\.schedule: does not apply.*\n.*c\.flow: must be "automatic" or "custom"/,
  });
});

t.test('a query over the size limit fails the job, which deletes nothing', async (t) => {
  const topology = new Topology().host('web01', 1).host('web02', 2).host('web03', 3);
  const { ucmdb, push } = await startFlow(t, { topology, queries: [NODES] });
  await push();
  topology.remove('web03');
  ucmdb.maxLinks = 7;
  await t.rejects(push(), { code: 'UCMDB_JOB_FAILED', hint: /size limit", split that query/ });
  ucmdb.maxLinks = 8;
  t.match(await push(), { retired: 1 });
});

t.test('the commands build the package, verify UCMDB, and push with no daemon', async (t) => {
  const ucmdb = await startUcmdb(t, { topology: sampleEstate() });
  const spare = createServer().listen(0, '127.0.0.1');
  await once(spare, 'listening');
  const { port } = spare.address();
  await once(spare.close(), 'close');
  const site = new CommandSite(t, { http: { port }, sources: { ucmdb: settingsFor(ucmdb) } });
  const [built, , unready] = await Promise.all([
    site.json('adapter', 'build'),
    site.run('adapter', 'build', 'ucmdb', '--no-queries', '--out', 'bare.zip'),
    site.attempt('adapter', 'verify'),
  ]);
  t.match(unready, { code: 1, stderr: /adapter "CmdbBridgePushAdapter" is not installed/ });
  const zip = readFileSync(built.file);
  t.ok(zip.equals(buildPushPackage(ADAPTER, stockQueries).zip), 'the same bytes each time');
  const texts = Object.entries(unzipSync(zip)).map(([path, bytes]) => [path, strFromU8(bytes)]);
  const roots = texts.filter(([path]) => path.endsWith('.xml')).map(([path, text]) => parseXml(text, path).name);
  t.same(roots, ['descriptor', 'pattern', ...Array(6).fill('integration'), ...Array(6).fill('XmlResourceWrapper')]);
  t.notMatch(texts.join(), new RegExp(`${TOKEN}|${ucmdb.password}|127\\.0\\.0\\.1|\\{\\{`));
  t.same(
    Object.keys(unzipSync(readFileSync(site.path('bare.zip')))),
    texts.flatMap(([path]) => (path.startsWith('tql/') ? [] : path)),
  );

  const point = setUp(ucmdb, `http://127.0.0.1:${port}`);
  const [verified, report] = await Promise.all([site.json('adapter', 'verify'), site.json('push', 'ucmdb')]);
  t.match(verified, { ucmdbVersion: '11.8.0', warnings: { length: 0 } });
  t.match(report, { created: 11, targets: { journal: { created: 11 } } });
  point.password = 'outdated';
  t.match(await site.attempt('push', 'ucmdb', '--full'), { code: 1, stderr: /"Push" ended as FAILED/ });
  t.same(triggers(ucmdb), ['PUSH_FULL', 'PUSH_FULL']);
});

t.test('deletions that come in many posts meet the change brake', async (t) => {
  const { estate, post } = await startFlow(t, { topology: new Topology() });
  const nodes = Array.from({ length: 200 }, (_, n) => ci(`node${n}`, 'unix', { name: `node${n}` }));
  await post(NODES, { add: { cis: nodes } });
  for (let first = 0; first < 120; first += 20) await post(NODES, { delete: { cis: nodes.slice(first, first + 20) } });
  const [item] = await estate.review();
  t.match([(await estate.groups()).length, item], [160, { kind: 'mass-change', reason: /would delete 60 of its 200/ }]);
  await estate.decide('review-approve', { id: item.id });
  t.equal((await estate.groups()).length, 80);
});
