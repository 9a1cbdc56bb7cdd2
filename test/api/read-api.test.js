import { Validator } from '@seriousme/openapi-schema-validator';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import t from 'tap';
import { ConsoleSite } from '../support/console-site.js';
import { DIRTY, loadDirty, SOURCES } from '../support/dirty-estate.js';
import { DAY, device, many, software } from '../support/estate.js';
import { TOKEN } from '../support/events.js';

const host = (n, more) => device(`k${n}`, { HostName: `web${n}`, ...more });
const ids = (items) => items.map(({ id }) => id);

/** The schema, refusing every member that it does not name. */
const closed = (schema) =>
  JSON.parse(JSON.stringify(schema), (_, part) =>
    part?.type === 'object' && part.properties ? { additionalProperties: false, ...part } : part,
  );

/** A daemon, and a read-only client that holds every answer to the description that is served. */
async function serve(t, sources) {
  const typed = Object.entries(sources).map(([name, source]) => [name, { type: 'file', ...source }]);
  const site = await ConsoleSite.start(t, Object.fromEntries(typed));
  const { token } = await site.call('token-create', { name: 'auditor', role: 'viewer' });
  const description = await site.api('GET', '/api/openapi.json');
  const ajv = addFormats(new Ajv({ strict: false })).addSchema(closed(description), 'api');
  const answered = new Set();

  async function get(route, { id, ...query } = {}) {
    const path = route.replace('{id}', encodeURIComponent(id));
    const pairs = Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((one) => [name, one]));
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${site.url}${path}?${new URLSearchParams(pairs)}`, { headers });
    const body = await response.json();
    const which = `${encodeURIComponent(route.replaceAll('/', '~1'))}/get/responses/${response.ok ? 200 : 'default'}`;
    if (!ajv.validate(`api#/paths/${which}/content/application~1json/schema`, body))
      throw new Error(`${path}: ${JSON.stringify(ajv.errors)}`);
    if (response.ok) answered.add(route);
    return response.ok ? body : { refused: response.status, ...body.error };
  }

  async function all(route, query, betweenPages) {
    const items = [];
    let cursor;
    do {
      const page = await get(route, { ...query, cursor });
      if (page.refused) throw new Error(`${route}: ${page.message}`);
      items.push(...page.items);
      cursor = page.next;
      if (cursor !== undefined) await betweenPages?.();
    } while (cursor !== undefined);
    return items;
  }
  return { site, description, answered, get, all };
}

const isRead = (route) => /^\/api\/(cis|changes|review|reports)\b/.test(route);

t.test('every route answers as the description says', async (t) => {
  const { site, description, answered, get, all } = await serve(t, SOURCES);
  t.same(await new Validator().validate(structuredClone(description)), { valid: true });
  await loadDirty(site);
  const parts = [software('db', { DisplayLabel: 'db' }, 'a-lap2'), software('lost', { DisplayLabel: 'x' }, 'nowhere')];
  await site.push('agent', [...parts, 'not JSON']);
  await site.push('register', DIRTY.register.slice(0, -1));
  await site.decide('pin', { ref: 'register:r-web', attribute: 'Owner', value: 'Dee', why: 'She said so' });
  await site.decide('join', { refs: ['register:r-lap', 'discovery:d-one'] });
  await site.agent.figures.takeIfDue();

  const cis = await all('/api/cis');
  t.strictSame(cis, await site.cis(), 'the list is the export');
  const held = await all('/api/cis', { status: 'held' });
  t.match(ids(held), ['discovery:d-junk', 'agent:a-both']);
  for (const thing of [...cis, ...held]) {
    t.strictSame(await get('/api/cis/{id}', { id: thing.id }), thing);
    const [explained] = (await site.call('explain', { ref: thing.id })).found;
    t.strictSame(await get('/api/cis/{id}/explanation', { id: thing.id }), explained);
  }
  const items = await all('/api/review');
  t.same(ids(items), ids(await site.review()));
  t.ok(new Set(items.map(({ kind }) => kind)).size >= 3);
  for (const item of items) t.strictSame(await get('/api/review/{id}', { id: item.id }), item);
  const changes = await all('/api/changes');
  t.strictSame(changes, (await site.call('changes')).items);
  t.same([...new Set(changes.map(({ op }) => op))].sort(), ['create', 'join', 'retire', 'update']);
  const { ci, mergedInto } = changes.find(({ op }) => op === 'join');
  t.equal((await get('/api/cis/{id}', { id: ci })).id, mergedInto, 'a joined id leads to the survivor');

  const routes = Object.keys(description.paths).filter(isRead);
  for (const route of routes.filter((route) => route.includes('reports'))) await all(route);
  t.same([...answered].sort(), routes.sort());

  await t.test('filters', async (t) => {
    const keys = async (query) => (await all('/api/cis', query)).map(({ id, members }) => members[0]?.key ?? id);
    t.same(await keys({ source: ['register', 'agent'] }), ['a-lap2']);
    t.same(await keys({ filter: ['Owner=dee', 'HostName=web*'] }), ['d-web']);
    t.same(await keys({ class: 'SystemElement', status: 'active' }), ['db']);
    t.same(await keys({ status: 'missing' }), ids(cis.filter(({ status }) => status === 'missing')));
    t.same(await keys({ q: 'lap0', source: 'agent' }), ['a-lap2']);
    await site.push('agent', [device('bare', { Vendor: 'Dell Inc.' })]);
    t.same(await keys({ status: 'held', filter: 'Vendor=Dell Inc.' }), ['bare'], 'a held record has normal values');

    const [junk] = await all('/api/review', { kind: 'unidentifiable', source: 'discovery' });
    t.same(junk.records, ['discovery:d-junk']);
    await site.decide('review-dismiss', { id: junk.id });
    t.notOk(ids(await all('/api/review')).includes(junk.id));
    t.same(ids(await all('/api/review', { dismissed: true })), [junk.id]);
  });

  await t.test('a CI at a time', async (t) => {
    site.clockOffset = 2 * DAY;
    await site.push('agent', [device('a-lap2', { Rack: '9' }), device('new', { HostName: 'new' })]);
    const rackAt = async (at) => (await get('/api/cis/{id}', { id: 'agent:a-lap2', at })).attributes.Rack;
    t.strictSame([await rackAt('1d'), await rackAt(undefined)], [undefined, '9']);
    t.match(await get('/api/cis/{id}', { id: 'agent:new', at: '1d' }), { refused: 404, message: /at that time/ });
  });

  await t.test('only a token opens a route, and only for reading', async (t) => {
    for (const path of routes.map((route) => route.replace('{id}', 'ci-1'))) {
      const statusOf = async (method, token) =>
        (await site.send(method, path, token && { authorization: `Bearer ${token}` })).status;
      t.same([await statusOf('GET'), await statusOf('GET', 'wrong'), await statusOf('DELETE', TOKEN)], [401, 401, 404]);
    }
    await site.call('token-revoke', { name: 'auditor' });
    t.match(await get('/api/cis'), { refused: 401, code: 'UNAUTHORIZED' });
  });
});

t.test('a wrong call is told what is wrong', async (t) => {
  const { site, get } = await serve(t, { a: {} });
  t.strictSame(await get('/api/cis', { q: 'web' }), { items: [] }, 'an empty store');
  await site.push('a', [host(1)]);
  const notACursor = /^cursor: must be the "next" of a page$/;
  const wrong = [
    ...['', 'x', '5', '2-1', '0--1'].map((cursor) => ['/api/cis', { q: 'web', cursor }, notACursor]),
    ...['changes', 'review', 'reports/coverage'].map((name) => [`/api/${name}`, { cursor: 'x' }, notACursor]),
    ['/api/cis', { limit: 5 }, /^the query: .*"limit"/],
    ['/api/cis', { q: ['a', 'b'] }, /^q: /],
    ['/api/cis', { q: 'x'.repeat(1001) }, /^q: .*1000/],
    ['/api/cis', { status: 'gone' }, /^status: .*"held"/],
    ['/api/cis', { class: 'Devise' }, /no class "Devise"/],
    ['/api/cis', { filter: 'Owner' }, /^filter.0: must be NAME=VALUE/],
    ...['cis', 'changes', 'review'].map((name) => [`/api/${name}`, { source: 'b' }, /no source "b"/]),
    ['/api/cis/{id}', { id: 'ci-1', at: 'noon' }, /^at: must be a time/],
    ['/api/changes', { since: 'noon' }, /^since: must be a time/],
    ['/api/review', { dismissed: 'perhaps' }, /^dismissed: /],
  ];
  for (const [route, query, message] of wrong)
    t.match(await get(route, query), { refused: 400, code: 'INVALID_INPUT', message }, `${route} ${message}`);
  for (const route of ['/api/cis/{id}', '/api/cis/{id}/explanation', '/api/review/{id}'])
    for (const id of ['ci-2', 'ci-0', 'a:k2', 'b:k1', 'web1'])
      t.match(await get(route, { id }), { refused: 404, code: 'NOT_FOUND', message: `"${id}"` }, `${route} ${id}`);
  t.match(await site.request('GET', '/api/cis/a:un/escaped'), { status: 404, body: { error: { code: 'NOT_FOUND' } } });
  t.match(await site.request('GET', '/api/cis/a:100%'), { status: 400, body: { error: { code: 'BAD_REQUEST' } } });
});

t.test('any key can be named in a path', async (t) => {
  const { site, get } = await serve(t, { a: {} });
  const keys = [
    '/dc/1/',
    'x/explanation',
    'a:b:c',
    'two words',
    '100%',
    '%2F',
    'a+b?c#d;e&f',
    'Zürich-東京-🖥',
    '../..',
  ];
  keys.push('é/'.repeat(500));
  await site.push(
    'a',
    keys.map((key, n) => ({ ...host(n), key })),
  );
  for (const key of keys) {
    const id = `a:${key}`;
    t.same((await get('/api/cis/{id}', { id })).members, [{ source: 'a', key }], id.slice(0, 20));
    t.equal((await get('/api/cis/{id}/explanation', { id })).members?.[0].ref, id);
  }
});

t.test('cursors visit every item once, also with runs between the pages', async (t) => {
  const { site, all } = await serve(t, { a: {}, b: {} });
  const bare = (n) => device(`bare${n}`, { Description: 'web server' });
  await site.push('a', [...many(130, host), ...many(110, bare)]);
  await site.push(
    'b',
    many(130, (n) => host(n, { Owner: 'web' }))
      .toReversed()
      .slice(0, 70),
  );
  let runs = 0;
  const run = () => site.push('a', [host(1000 + ++runs), bare(1000 + runs), host(runs, { Rack: `${runs}` })]);
  const lists = [
    ['/api/cis', {}, 130],
    ['/api/cis', { status: 'held' }, 110],
    ['/api/cis', { q: 'web' }, 240],
    ['/api/review', {}, 110],
    ['/api/changes', {}, 200, JSON.stringify],
    ['/api/reports/coverage', {}, 240, ({ records }) => records[0].key],
  ];
  for (const [route, query, atLeast, idOf = ({ id }) => id] of lists) {
    const before = (await all(route, query)).map((item) => idOf(item));
    const during = (await all(route, query, run)).map((item) => idOf(item));
    t.ok(before.length >= atLeast, `${route} ${JSON.stringify(query)}`);
    t.equal(new Set(during).size, during.length);
    t.same(
      during.filter((id) => before.includes(id)),
      before,
    );
  }
});

t.test('the items of the brakes come first, however many they are', async (t) => {
  const names = many(52, (n) => `s${n}`);
  const { site, all } = await serve(t, Object.fromEntries(names.map((name) => [name, { snapshot: true }])));
  const rowsOf = (name, Model) => many(30, (n) => device(`${n}`, { HostName: `${name}x${n}`, Model }));
  for (const name of names) await site.push(name, rowsOf(name, 'R650'));
  await site.push('s9', rowsOf('s9', 'R750'));
  for (const name of names.filter((name) => name !== 's9')) await site.push(name, [device('bare', { Owner: 'Ann' })]);
  const items = await all('/api/review');
  t.same(
    items.map(({ kind }) => kind),
    ['mass-change', ...many(51, () => 'retirement'), ...many(51, () => 'unidentifiable')],
  );
  t.equal(new Set(ids(items)).size, items.length);
  t.match(items[0].changes, [{ attribute: 'Model', records: 30 }]);
});
