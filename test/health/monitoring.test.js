import { subscribe } from 'node:diagnostics_channel';
import { openSync } from 'node:fs';
import { Validator } from '@seriousme/openapi-schema-validator';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import t from 'tap';
import { describeStatus } from '../../dist/agent/cli/describe-status.js';
import { logWork } from '../../dist/agent/daemon/log-work.js';
import { countPostponed, countQueued, countWaiting } from '../../dist/agent/health/backlogs.js';
import { CachedFigure } from '../../dist/agent/health/cached-figure.js';
import { State } from '../../dist/agent/state/state.js';
import { createLog } from '../../dist/agent/support/log.js';
import { startSmax } from '../simulators/smax.js';
import { startUcmdb } from '../simulators/ucmdb.js';
import { eventually, fromJsonLines } from '../support/command.js';
import { DAY, device, Estate } from '../support/estate.js';
import { ServedEstate } from '../support/source-suite.js';

const TOKEN = 'the-token-of-the-api';
const host = (name) => device(name, { HostName: name });

const routes = [];
subscribe('fastify.initialization', ({ fastify }) => fastify.addHook('onRoute', (route) => routes.push(route)));

async function serve(t, sources, more) {
  const estate = await ServedEstate.open(t, sources, { http: { port: 0, token: TOKEN }, ...more });
  await estate.serve();
  const send = (path, { token = TOKEN, method, body } = {}) =>
    fetch(estate.url + path, {
      method,
      headers: { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) },
      body: body && JSON.stringify(body),
    });
  /** By the series without its prefix, such as `cis{status="active"}`. */
  const metrics = async () => {
    const lines = (await (await send('/metrics')).text()).split('\n').filter((line) => /^\w/.test(line));
    return Object.fromEntries(
      lines.map((line) => line.replace('cmdb_bridge_', '').split(' ')).map(([k, v]) => [k, +v]),
    );
  };
  const troubles = async () => {
    const response = await send('/readyz');
    const kinds = (await response.json()).troubles.map(({ kind, subject }) => `${kind} ${subject ?? ''}`.trim());
    return [response.status, ...kinds];
  };
  const metricsShow = (expected) =>
    eventually(async () => {
      const found = await metrics();
      return Object.entries(expected).every(([series, value]) => found[series] === value) && found;
    }, JSON.stringify(expected));
  return { estate, send, metrics, metricsShow, troubles };
}

t.test('a stranger learns only that it is up', async (t) => {
  const { send } = await serve(t, {});
  t.same(await (await send('/healthz', { token: 'none' })).json(), { status: 'ok' });
  for (const path of ['/readyz', '/metrics', '/api/openapi.json']) {
    t.same([(await send(path, { token: 'none' })).status, (await send(path)).status], [401, 200], path);
  }
});

t.test('a target that is down shows, and so does its recovery', async (t) => {
  const smax = await startSmax(t);
  const targets = { smax: { ...smax.settings, retries: 0 }, held: { type: 'file', path: 'held.jsonl', paused: true } };
  const { estate, send, metricsShow, troubles } = await serve(t, { a: {}, idle: {} }, { targets });
  t.same(await troubles(), [200]);
  t.match((await send('/metrics')).headers.get('content-type'), /^text\/plain; version=0.0.4/);
  smax.fail({ status: 500, times: Infinity, when: () => true });
  const began = Date.now() / 1000;
  await estate.push('a', [host('web'), host('db'), device('nameless', {})]);
  t.same(await troubles(), [503, 'target-stuck smax']);

  estate.clockOffset = DAY;
  t.same(await troubles(), [503, 'target-stuck smax', 'target-behind smax'], 'a paused target is no trouble');
  const found = await metricsShow({
    ready: 0,
    'trouble{kind="target-behind",subject="smax"}': 1,
    'cis{status="active"}': 2,
    'review_items{kind="unidentifiable"}': 1,
    'target_undelivered_changes{target="smax"}': 2,
    'target_paused{target="held"}': 1,
    'records_total{source="a",outcome="created"}': 2,
    'run_duration_seconds_count{source="a"}': 1,
    'source_last_success_timestamp_seconds{source="idle"}': 0,
  });
  t.ok(found['target_oldest_undelivered_age_seconds{target="smax"}'] >= DAY / 1000);
  t.ok(found['source_last_success_timestamp_seconds{source="a"}'] >= began);
  t.ok(found.disk_free_bytes > 0 && found.process_resident_memory_bytes > 0);

  smax.heal();
  await estate.push('a', []);
  const healed = await metricsShow({
    ready: 1,
    'target_undelivered_changes{target="smax"}': 0,
    'target_oldest_undelivered_age_seconds{target="smax"}': 0,
    'delivered_total{target="smax",outcome="created"}': 2,
  });
  t.notMatch(Object.keys(healed).join(), /trouble/);
});

t.test('an agent that hangs in a run answers, and is not ready for long', async (t) => {
  const { estate, metricsShow, troubles } = await serve(t, { a: { silentAfter: '2d' } });
  await estate.push('a', [host('web')]);
  let release;
  void estate.agent.sync.change(() => new Promise((resolve) => (release = resolve)));
  await eventually(() => release);
  const pushed = estate.push('a', [host('db'), host('mail')]);
  await metricsShow({ ready: 1, 'source_waiting_runs{source="a"}': 1, 'source_waiting_records{source="a"}': 2 });
  estate.clockOffset = DAY;
  t.same(await troubles(), [503, 'source-behind a']);
  t.match(await estate.call('status'), { troubles: [{ kind: 'source-behind' }] });
  release();
  await pushed;
  t.same(await troubles(), [200]);
  estate.clockOffset = 4 * DAY;
  t.same(await troubles(), [503, 'source-silent a']);
  await estate.call('source-pause', { source: 'a' });
  t.same(await troubles(), [200]);
});

t.test('a short disk shows everywhere', async (t) => {
  const { estate, metricsShow, troubles } = await serve(t, {});
  estate.agent.disk.measure = () => ({ free: 1e6, reserve: 5e8 });
  t.same(await troubles(), [503, 'disk-short']);
  await metricsShow({ ready: 0, 'trouble{kind="disk-short",subject=""}': 1 });
  t.match(describeStatus(await estate.call('status')).join(), /disk-short: The disk of .* has 1 MB free/);
});

t.test('status counts a flood of review items only in part, says so, and hides no retirement', async (t) => {
  const { estate, metricsShow } = await serve(t, { a: { snapshot: true }, b: {} });
  await estate.push('a', [host('web'), host('db')]);
  await estate.push('a', []);
  t.hasStrict(await estate.call('status'), { review: { retirement: 1 }, atLeast: undefined });
  await estate.push('b', Array(5100).fill('not JSON'));
  const status = await estate.call('status');
  t.hasStrict(status, { review: { retirement: 1 }, atLeast: ['review'] });
  t.match(describeStatus(status).join(), /Review +at least 1 retirement, (4999|5000) rejected/);
  await metricsShow({ 'review_items{kind="rejected"}': 5100, 'review_items{kind="retirement"}': 1 });
});

t.test('a backlog is exact up to its bound, and marked beyond it', async (t) => {
  const estate = await Estate.open(
    t,
    { a: {} },
    { targets: { held: { type: 'file', path: 'held.jsonl', paused: true } } },
  );
  const { agent } = estate;
  for (const name of ['web', 'db', 'mail']) await estate.push('a', [host(name)]);
  for (let runs = 0; runs < 7; runs++) await agent.staging.stageDelta('a', { chunks: [] });
  const state = new State(agent.store.writerFor('targets'));
  for (const ci of [1, 2, 3]) state.postponed('held').put(ci, { kind: 'refused', reason: 'No.', at: 0 });
  await state.commit();
  t.hasStrict(await countWaiting(agent.staging, state, 'a', 7), { runs: 7, isCut: false });
  t.hasStrict(await countWaiting(agent.staging, state, 'a', 6), { runs: 6, isCut: true });
  t.strictSame(await countQueued(state, 'held', 3), { queued: 3, isCut: false });
  t.strictSame(await countQueued(state, 'held', 2), { queued: 2, isCut: true });
  for (const OsName of ['AIX', 'Linux']) await estate.push('a', [device('web', { HostName: 'web', OsName })]);
  t.strictSame(await countQueued(state.fresh(), 'held'), { queued: 3, isCut: false }, 'a CI counts once');
  t.strictSame(await countQueued(state.fresh(), 'held', 3), { queued: 3, isCut: false }, 'and there are no more');
  t.strictSame(await countPostponed(state, 'held', 2), { refused: 2, waiting: 0, isCut: true });
});

t.test('a paused target is not said to have set aside what a person has joined or bound since', async (t) => {
  const smax = await startSmax(t);
  const estate = await Estate.open(t, { a: {} }, { targets: { cmdb: { ...smax.settings, paused: true } } });
  await estate.push('a', ['one', 'two', 'three', 'four'].map(host));
  const setAside = (entries) => {
    const state = new State(estate.agent.store.writerFor('targets'));
    for (const [ci, entry] of entries) state.postponed('cmdb').put(ci, { reason: 'No.', at: estate.now(), ...entry });
    estate.clockOffset += 1000;
    return state.commit();
  };
  const shown = async () => {
    const [target] = (await estate.call('status')).targets;
    const listed = async (kind) => (await estate.call('set-aside-page', { target: 'cmdb', kind })).rows.length;
    return [target.waiting, await listed('waiting'), target.refused, await listed('refused'), target.refusals.length];
  };
  const [waiting, refused] = [{ kind: 'waiting', forPerson: true }, { kind: 'refused' }];
  await setAside([
    [2, waiting],
    [3, refused],
    [4, waiting],
  ]);
  t.strictSame(await shown(), [2, 2, 1, 1, 1]);
  for (const ref of ['a:two', 'a:three']) await estate.decide('join', { refs: ['a:one', ref] });
  await estate.decide('bind', { ref: 'a:four', target: 'cmdb', record: 'new' });
  t.strictSame(await shown(), [0, 0, 0, 0, 0]);
  await setAside([
    [3, refused],
    [4, waiting],
  ]);
  t.strictSame(await shown(), [1, 1, 1, 1, 1], 'unless it has done so again');
});

t.test('a slow count holds up no reader, and is not repeated at once', async (t) => {
  const counts = [];
  const figure = new CachedFigure(() => new Promise((resolve) => counts.push(resolve)));
  t.same([await figure.read(), await figure.read(), counts.length], [undefined, undefined, 1]);
  counts[0](7);
  t.same([await figure.read(), await figure.read(), counts.length], [7, 7, 1]);
});

t.test('the OpenAPI description', async (t) => {
  routes.length = 0;
  const custom = { ...(await startUcmdb(t)).settings, flow: 'custom' };
  const { send } = await serve(t, { posts: { type: 'http', token: 'the-token-of-posts' }, custom });
  const description = await (await send('/api/openapi.json')).json();
  t.same(await new Validator().validate(structuredClone(description)), { valid: true });

  const bare = (method, path) => `${method.toUpperCase()} ${path.replace(/\{\w+\}|:\w+|(?<=^\/intake\/)\w+/g, '*')}`;
  const served = routes
    .filter(({ url }) => /^\/(api|tmf-api|intake|healthz|readyz|metrics)\b/.test(url))
    .filter(({ url }) => !url.endsWith('*') && !url.startsWith('/api/operations/'))
    .flatMap(({ method, url }) => [method].flat().flatMap((one) => (one === 'HEAD' ? [] : bare(one, url))));
  const described = Object.entries(description.paths).flatMap(([path, calls]) =>
    Object.keys(calls).map((method) => bare(method, path)),
  );
  t.same(described.sort(), [...new Set(served)].sort(), 'has every route, and no other');

  const ajv = addFormats(new Ajv({ strict: false }));
  const fits = ({ schema }, value, what) =>
    t.ok(ajv.validate({ ...schema, components: description.components }, value), `${what}: ${ajv.errorsText()}`);
  async function call(status, method, template, { body, token, ...parameters } = {}) {
    const { requestBody, responses } = description.paths[template][method];
    const path = template.replace(/\{(\w+)\}/g, (_, name) => parameters[name]);
    const response = await send(path, { method: method.toUpperCase(), body, token });
    const answer = await response.json();
    t.equal(response.status, status, `${method} ${path}`);
    if (body && status < 400) fits(requestBody.content['application/json'], body, 'its body');
    fits((responses[status] ?? responses.default).content['application/json'], answer, 'its answer');
    return answer;
  }
  const run = { source: 'posts', run: 'first', token: 'the-token-of-posts' };
  await call(200, 'get', '/intake/{source}', run);
  await call(200, 'put', '/intake/{source}/runs/{run}/chunks/{chunk}', { ...run, chunk: 1, body: [host('web')] });
  await call(200, 'get', '/intake/{source}/runs/{run}', run);
  await call(409, 'put', '/intake/{source}/runs/{run}/end', { ...run, body: { chunks: 2 } });
  await call(200, 'put', '/intake/{source}/runs/{run}/end', { ...run, body: { chunks: 1 } });
  await call(200, 'post', '/api/identify', { body: [{ entity_type: 'Device', properties: { HostName: 'web' } }] });

  const tickets = '/tmf-api/troubleTicket/v4/troubleTicket';
  const relatedEntity = [{ id: 'web', role: 'cause', '@referredType': 'Host' }];
  const ticket = { description: 'It is down', severity: 'Major', ticketType: 'incident', relatedEntity };
  const { id } = await call(201, 'post', tickets, { body: ticket });
  await call(200, 'patch', `${tickets}/{id}`, { id, body: { status: 'inProgress', note: [{ text: 'Looking' }] } });
  await call(404, 'get', `${tickets}/{id}`, { id: 'tt-99' });
  await call(401, 'get', tickets, { token: 'none' });
  const topics = '/tmf-api/event/v4/topic';
  const { id: topic } = await call(201, 'post', topics, { body: { name: 'outages' } });
  await call(201, 'post', `${topics}/{topic}/event`, { topic, body: { eventType: 'Outage', event: {} } });
  await call(200, 'get', `${topics}/{topic}/event`, { topic });
  await call(201, 'post', '/api/sn_api_notif_mgmt/topic', { body: { name: 'announced', externalId: 'x1' } });
  await call(400, 'post', '/api/sn_api_notif_mgmt/topic', { body: {} });
  await call(201, 'post', '/tmf-api/event/v4/hub', { body: { callback: custom.url } });
  await call(200, 'post', '/api/events/queue/retry', { body: { all: true } });
  await call(200, 'post', '/api/events/dead-letters/discard', { body: { all: true } });
  for (const path of [tickets, topics, '/api/events/queue', '/api/status']) await call(200, 'get', path);
  await eventually(async () => (await send('/readyz')).status === 503);
  await call(503, 'get', '/readyz');
});

t.test('every line about a run has its id, for a collector and for a person', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  const flushes = [true, false].map((readable) => {
    const log = createLog({ level: 'info', readable, descriptor: openSync(estate.path(`${readable}.log`), 'w') });
    log.warn('A source says \u001b[2J');
    return logWork({ log, activity: estate.agent.activity });
  });
  for (let number = 0; number < 13; number++) await estate.push('a', [host(`h${number}`), { key: 'bad' }]);
  for (const flush of flushes) flush();
  const ids = (await estate.call('staging-list')).items.map(({ id }) => Number(id)).sort();
  const lines = fromJsonLines(estate.read('false.log')).filter(({ source }) => source);
  t.same([...new Set(lines.map(({ run }) => run))], [...ids.slice(0, 10), ids[12]]);
  t.match(lines.at(-2), { runs: 3, firstRun: ids[10], run: ids[12] });
  const text = estate.read('true.log');
  t.match(
    text,
    new RegExp(`\\n\\[\\d\\d:\\d\\d:\\d\\d\\] INFO: a: 2 records: 1 created, 1 rejected \\[run ${ids[0]}\\]`),
  );
  t.match(text, 'A source says \\u001b[2J', 'data cannot steer the terminal');
});
