import { mkdirSync, rmSync } from 'node:fs';
import t from 'tap';
import { listen } from '../../dist/agent/daemon/listen.js';
import { updateTroubleTickets } from '../../dist/agent/health/trouble-tickets.js';
import { Secret } from '../../dist/agent/support/secrets.js';
import { expireTickets } from '../../dist/agent/tickets/expire-tickets.js';
import { startUcmdb } from '../simulators/ucmdb.js';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { DAY, device, Estate, software } from '../support/estate.js';
import { changesOf, component, linksOf, SHOP, service, ticketsOf } from '../support/tickets.js';
import { checkTmf621 } from '../support/tmf-spec.js';

const TOKEN = 'ticket-test-token';
const MINUTE = 60_000;
const PATH = '/tmf-api/troubleTicket/v4/troubleTicket';
const OUTAGE = { description: 'The shop is down', severity: 'Major', ticketType: 'incident' };

async function openApi(t, sources = { script: {} }) {
  const estate = await Estate.open(t, sources);
  const listener = await listen(estate.agent, { host: '127.0.0.1', port: 0, token: new Secret(TOKEN), serves: 'api' });
  t.teardown(() => listener.close());
  const call = async (method, path, body, headers) => {
    const response = await fetch(listener.url + PATH + path, {
      method,
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json;charset=utf-8', ...headers },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text && JSON.parse(text) };
  };
  const create = async (members) => (await call('POST', '', { ...OUTAGE, ...members })).body;
  const patch = async (id, members) => (await call('PATCH', `/${id}`, members)).body;
  const ids = async (query) => (await call('GET', `?${query}`)).body.map(({ id }) => id).join(' ');
  return { estate, call, create, patch, ids };
}

t.test('a ticket is created, read, patched and deleted', async (t) => {
  const { estate, call, patch } = await openApi(t);
  const given = {
    ...OUTAGE,
    name: '=1+1 <b>ü</b>\u0007',
    priority: 'High',
    requestedResolutionDate: '2030-01-01T08:00:00+01:00',
    channel: { id: 'portal', name: 'Self service' },
    relatedParty: [{ id: '007', role: 'reporter', '@referredType': 'Individual' }],
    attachment: [{ url: 'https://files.example/1', size: { amount: 1.5, units: 'MB' } }],
    note: [{ author: 'ann', text: 'Since noon' }],
  };
  const created = await call('POST', '', given);
  const ticket = created.body;
  t.equal(created.status, 201);
  t.equal(created.headers.get('location'), `${PATH}/tt-1`);
  t.hasStrict(ticket, { ...given, id: 'tt-1', href: `${PATH}/tt-1`, status: 'acknowledged' });
  t.equal(ticket.note[0].date, ticket.creationDate);
  t.strictSame((await call('GET', '/tt-1')).body, ticket);
  t.strictSame((await call('GET', '/tt-1?fields=severity')).body, { id: 'tt-1', href: ticket.href, severity: 'Major' });

  const members = {
    priority: null,
    channel: { name: 'Phone' },
    status: 'inProgress',
    statusChangeReason: 'Ann has it',
  };
  const { body: taken } = await call('PATCH', '/tt-1', members, { 'content-type': 'application/merge-patch+json' });
  t.notOk('priority' in taken, 'null removes');
  t.strictSame(taken.channel, { id: 'portal', name: 'Phone' }, 'objects merge');
  t.strictSame(await patch('tt-1', taken), taken, 'a ticket may be sent back whole, which changes nothing');
  const resolved = await patch('tt-1', { status: 'resolved' });
  t.equal(resolved.resolutionDate, resolved.statusChangeDate);
  t.equal((await patch('tt-1', { status: 'inProgress' })).resolutionDate, undefined, 'reopened');
  const closed = await patch('tt-1', { status: 'closed' });
  t.strictSame(
    closed.statusChange.map(({ status, changeReason }) => [status, changeReason].join(' ').trim()),
    ['acknowledged', 'inProgress Ann has it', 'resolved', 'inProgress', 'closed'],
  );
  checkTmf621(t, 'TroubleTicket', [ticket, taken, resolved, closed]);
  t.equal((await call('PATCH', '/tt-1', { status: 'inProgress' })).status, 409, 'closed is final');

  t.equal((await call('DELETE', '/tt-1')).status, 204);
  t.equal((await call('GET', '/tt-1')).status, 404);
  t.strictSame(
    (await changesOf(estate)).map((change) => change.replace(' tt-1', '')),
    [
      'create acknowledged',
      'update inProgress',
      'update resolved',
      'update inProgress',
      'update closed',
      'delete closed',
    ],
  );
  t.equal((await call('POST', '', { ...OUTAGE, ticketType: 'case' })).body.id, 'tt-2', 'no id is used twice');
});

t.test('a wrong call gets an error of the specification, and changes nothing', async (t) => {
  const { estate, call, create } = await openApi(t);
  await create();
  const deep = `{"@type":"Mine","x":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
  const cases = [
    [['POST', '', {}], 400, /description is required.*severity is required.*ticketType is required/],
    [['POST', '', { ...OUTAGE, severity: 1 }], 400, /severity must be text/],
    [['POST', '', { ...OUTAGE, status: 'New' }], 400, /status must be one of acknowledged/],
    [['POST', '', { ...OUTAGE, priorty: 'High' }], 400, /Did you mean "priority"/],
    [['POST', '', { ...OUTAGE, id: 'mine' }], 400, /externalId/],
    [['POST', '', { ...OUTAGE, expectedResolutionDate: 'soon' }], 400, /must be a time/],
    [['POST', '', { ...OUTAGE, relatedEntity: [{ id: 'x' }] }], 400, /relatedEntity\[0\]\.role is required/],
    [['POST', '', { ...OUTAGE, description: 'x'.repeat(300_000) }], 400, /256 KiB/],
    [['POST', '', '{"description":'], 400, /JSON/],
    [['POST', '', '{"__proto__":{"a":1}}'], 400, /JSON/],
    [['POST', '', deep], 400, /nested/],
    [['POST', ''], 400, /JSON object/],
    [['POST', '', 'a=1', { 'content-type': 'text/plain' }], 415, /application\/json/],
    [['PATCH', '/tt-1', [{ op: 'remove', path: '/name' }]], 400, /JSON object/],
    [['PATCH', '/tt-1', { description: null }], 400, /description is required/],
    [['PATCH', '/tt-1', { status: null }], 400, /status cannot be removed/],
    ...['id', 'href', 'creationDate', 'lastUpdate', 'statusChange', 'statusChangeDate'].map((member) => [
      ['PATCH', '/tt-1', { [member]: null, name: 'new' }],
      400,
      `${member} cannot be patched`,
    ]),
    [['PATCH', '/tt-9', {}], 404, /no ticket "tt-9"/],
    [['DELETE', '/tt-01'], 404, /no ticket/],
    [['GET', '/tt-1/notes'], 404, /nothing at/],
    [['PUT', '/tt-1', OUTAGE], 405, /GET, PATCH, DELETE/],
    [['GET', '?limit=-1'], 400, /whole number/],
    [['GET', '?sort=severity,-lastUpdate'], 400, /one member/],
    [['GET', '/%zz'], 400, /not a valid url/],
    [['GET', `/${'a'.repeat(2001)}`], 414, /length/],
    [['GET', '?status'], 400, /NAME=VALUE/],
    [['GET', '?name.regex=a'], 400, /regular expression/],
    [['GET', '?name=a;=held'], 400, /NAME=VALUE/],
    [['GET', '?creationDate.lt=yesterday;status=held'], 400, /must be a time/],
    [['GET', '?creationDate.gt=yesterday'], 400, /must be a time/],
    [['GET', '', undefined, { authorization: 'Bearer wrong' }], 401, /Bearer/],
  ];
  const errors = [];
  for (const [request, status, message] of cases) {
    const answer = await call(...request);
    t.match(answer, { status, body: { status: String(status), message } }, String(message));
    errors.push(answer.body);
  }
  checkTmf621(t, 'Error', errors);
  t.strictSame(await changesOf(estate), ['create tt-1 acknowledged']);
  t.equal(
    (await create({ '@type': 'NetworkTicket', circuit: 'c-7' })).circuit,
    'c-7',
    'a subclass has its own members',
  );
});

t.test('lists are filtered, sorted and paged', async (t) => {
  const { estate, call, create, patch, ids } = await openApi(t);
  await create({ name: 'b', externalId: 'a,b' });
  await create({ name: 'c', severity: 'Minor', ticketType: 'case', externalId: 'a', note: [{ author: 'ann' }] });
  estate.clockOffset = 3 * DAY;
  const { creationDate } = await create({ name: 'a', severity: 'Critical', status: 'held' });
  await patch('tt-1', { status: 'resolved' });
  const inParis = new Date(Date.parse(creationDate) + 60 * MINUTE).toISOString().replace('Z', '+01:00');
  const expected = {
    '': 'tt-1 tt-2 tt-3',
    'status=acknowledged': 'tt-2',
    'status=held,resolved': 'tt-1 tt-3',
    'status=held%2Cresolved': 'tt-1 tt-3',
    'status=held;resolved': 'tt-1 tt-3',
    'status=held;status=resolved': 'tt-1 tt-3',
    'status=acknowledged;held,resolved': 'tt-1 tt-2 tt-3',
    'name=b;status=held': 'tt-1 tt-3',
    'name=b;status=held&severity=Critical': 'tt-3',
    'name%3Cb;name%3Eb': 'tt-2 tt-3',
    [`creationDate.lt=2020-01-01;creationDate.gte=${creationDate}`]: 'tt-3',
    'status.ne=held;resolved': 'tt-2',
    'status.ne=held&status.ne=resolved': 'tt-2',
    'name=b;status=held&name=c;status=resolved': 'tt-1',
    'name=b;name%3Dc': 'tt-1',
    'creationDate.lt=2001-01-01;status=held': 'tt-3',
    'status.ne=held;status.ne=resolved': 'tt-1 tt-2 tt-3',
    'status=held&status=resolved&severity=Major': 'tt-1',
    'status.ne=held&ticketType=incident': 'tt-1',
    'externalId.eq=a%2Cb': 'tt-1',
    'id=tt-3,tt-2,other': 'tt-2 tt-3',
    'note.author=ann': 'tt-2',
    'name%3Ea': 'tt-1 tt-2',
    'constructor.name=Object': '',
    [`creationDate=${creationDate}`]: 'tt-3',
    [`creationDate.lt=${inParis}`]: 'tt-1 tt-2',
    [`lastUpdate.gte=${creationDate.slice(0, 10)}`]: 'tt-1 tt-3',
    'creationDate.gt=2020-01-01&note.author=ann': 'tt-2',
    'sort=name': 'tt-3 tt-1 tt-2',
    'sort=-creationDate&limit=2': 'tt-3 tt-2',
    'offset=3': '',
  };
  for (const [query, wanted] of Object.entries(expected)) t.equal(await ids(query), wanted, query);

  const page = await call('GET', '?offset=1&limit=1&fields=name');
  t.strictSame(page.body, [{ id: 'tt-2', href: `${PATH}/tt-2`, name: 'c' }]);
  t.strictSame([page.status, page.headers.get('x-total-count'), page.headers.get('x-result-count')], [200, '3', '1']);

  const many = await Promise.all(Array.from({ length: 20 }, () => create()));
  t.equal(new Set(many.map(({ id }) => id)).size, 20, 'callers at once get a ticket each');
  await estate.agent.tickets.edit((desk) =>
    Array.from({ length: 4200 }, () => desk.create({ ...OUTAGE, priority: 'Low' })),
  );
  const { headers } = await call('GET', '?priority=Low&limit=5000');
  t.strictSame([headers.get('x-total-count'), headers.get('x-result-count')], ['4200', '1000']);
  t.equal(await ids('priority=Low&offset=4198'), 'tt-4222 tt-4223');
});

t.test('a named host brings its CI and the services that depend on it', async (t) => {
  const { estate, create, patch, ids } = await openApi(t);
  await estate.push('script', SHOP);
  const host = (id, more) => ({ relatedEntity: [{ id, role: 'cause', '@referredType': 'Device', ...more }] });
  const ofDb = ['affectedCi db01.dc.example', 'affectedService Shop', 'affectedService Billing'];
  for (const name of ['DB01', 'db01.dc.example', '0050.5693.2A12', 'script:db']) {
    t.strictSame(linksOf(await create(host(name))), ofDb, name);
  }
  const esx = await create(host('their-id', { name: 'czj4410k7p', '@referredType': 'Resource' }));
  t.strictSame(linksOf(esx), ['affectedCi esx01.dc.example', ...ofDb.slice(1)], 'through a VM and its software');
  t.strictSame(esx.relatedEntity[0].id, 'their-id', "the caller's own entity stays");
  t.equal(await ids(`relatedEntity.id=${(await estate.ci('script:Shop')).id}`), 'tt-1 tt-2 tt-3 tt-4 tt-5');
  t.strictSame(linksOf(await create(host((await estate.ci('script:db')).id))), ofDb.slice(1), 'no CI twice');

  for (const name of ['db01.other.example', 'nobody', 'localhost']) t.strictSame(linksOf(await create(host(name))), []);
  t.strictSame(linksOf(await create(host('db01', { '@referredType': 'Invoice' }))), []);
  const mail = await create(host('mail'));
  t.strictSame(linksOf(mail), []);
  t.match(mail.note, [{ text: /"mail" fits several CIs, so none was linked: ci-\d+, ci-\d+\./ }]);
  const settled = await patch(mail.id, host('mail.b.example'));
  t.strictSame([linksOf(settled), settled.note], [['affectedCi mail.b.example'], []]);
  const moved = await patch(esx.id, { relatedEntity: [...host('web01').relatedEntity, ...esx.relatedEntity.slice(1)] });
  t.strictSame(linksOf(moved), ['affectedCi web01.dc.example', 'affectedService Wiki']);
  checkTmf621(t, 'TroubleTicket', [esx, mail, settled, moved]);

  const tenants = Array.from({ length: 150 }, (_, number) => service(`Tenant ${number}`, ['core']));
  await estate.push('script', [component('core', 'web'), ...tenants]);
  const hub = await create(host('web01'));
  t.equal(linksOf(hub).length, 101);
  t.match(hub.note, [{ text: /Only the nearest services/ }]);
});

t.test('tickets that have ended expire, and open ones never do', async (t) => {
  const { estate, create, patch, ids } = await openApi(t);
  for (const status of ['held', 'closed', 'resolved', 'closed']) await create({ status });
  estate.clockOffset = 60 * DAY;
  await patch('tt-4', { name: 'touched' });
  estate.clockOffset = 91 * DAY;
  t.equal(await expireTickets(estate.agent, estate.agent.config.tickets.retention), 2);
  t.equal(await ids(''), 'tt-1 tt-4');
  t.equal(await ids('status=closed,resolved'), 'tt-4');
});

/** Looks now and again after `minutes`, and gives each ticket as `externalId status`. */
async function after(estate, minutes) {
  await updateTroubleTickets(estate.agent);
  estate.clockOffset += minutes * MINUTE;
  await updateTroubleTickets(estate.agent);
  return (await ticketsOf(estate)).map(({ externalId, status }) => `${externalId} ${status}`);
}

t.test('an outage is one ticket, which resolves itself', async (t) => {
  const estate = await Estate.open(t, { script: {} });
  const fail = async (number) => {
    const outage = () => Promise.reject(new Error(`Attempt ${number} with ${TOKEN} failed.`));
    await t.rejects(estate.agent.targets.errors.track('journal', outage));
  };
  const recover = () => estate.push('script', []);
  new Secret(TOKEN);

  await fail(1);
  t.strictSame(await after(estate, 1), []);
  await recover();
  t.strictSame(await after(estate, 5), [], 'a blip raises none');

  await fail(2);
  estate.clockOffset += 60 * MINUTE;
  await updateTroubleTickets(estate.agent, estate.agent.now());
  t.strictSame(await changesOf(estate), [], 'a daemon that has just started tries for itself first');
  t.strictSame(await after(estate, 3), ['target-stuck:journal acknowledged']);
  await fail(3);
  await estate.reopen();
  await after(estate, 5);
  t.strictSame(await changesOf(estate), ['create tt-1 acknowledged'], 'new words wait');
  await estate.call('ticket-update', { id: 'tt-1', patch: { severity: 'Critical', status: 'inProgress' } });
  await after(estate, 15);
  const [ticket] = await ticketsOf(estate);
  t.match(ticket, { description: /^Attempt 3 with \[secret\] failed/, severity: 'Critical', ticketType: 'incident' });
  checkTmf621(t, 'TroubleTicket', ticket);
  await estate.reopen();
  await recover();
  t.strictSame(await after(estate, 0), ['target-stuck:journal resolved']);

  await fail(4);
  await after(estate, 3);
  await estate.call('ticket-update', { id: 'tt-2', patch: { status: 'closed' } });
  t.equal((await after(estate, 6 * 24 * 60)).length, 2, 'a person may close it while the cause lasts');
  await after(estate, 2 * 24 * 60);
  t.match((await ticketsOf(estate))[2], { troubleTicketRelationship: [{ id: 'tt-2' }] }, 'and is reminded in a week');
});

t.test('what waits for a person gets a ticket', async (t) => {
  const sources = { script: { snapshot: true } };
  const estate = await Estate.open(t, sources);
  const hosts = ['a', 'b', 'c', 'd'].map((key) => device(key, { HostName: key }));
  await estate.push('script', hosts);
  await estate.push('script', [hosts[0], ...Array.from({ length: 1500 }, (_, key) => software(`s${key}`, {}))]);
  t.strictSame(await after(estate, 0), ['retirement-held:script acknowledged'], 'the brake needs no grace');
  t.strictSame(await after(estate, 3), ['retirement-held:script acknowledged', 'review acknowledged']);
  const [held, review] = await ticketsOf(estate);
  const [item] = await estate.review('retirement');
  t.match(held.description, `review show ${item.id}`);
  t.match(review, { description: /^At least 1,000 items/, ticketType: 'case' });
  await estate.decide('review-dismiss', { id: item.id });
  t.strictSame(await after(estate, 0), ['retirement-held:script resolved', 'review acknowledged']);
  await estate.reopen(sources, { tickets: { ignore: ['review'] } });
  t.strictSame(await after(estate, 0), ['retirement-held:script resolved', 'review resolved']);
});

t.test('a held run gets a ticket that says what it would change', async (t) => {
  const estate = await Estate.open(t, { script: {} });
  const hosts = (shift) =>
    Array.from({ length: 30 }, (_, n) => device(`${n}`, { HostName: `pc${n}`, Owner: `u${n + shift}` }));
  await estate.push('script', hosts(0));
  await estate.push('script', hosts(1));
  t.strictSame(await after(estate, 0), ['mass-change-held:script acknowledged']);
  t.match(
    (await ticketsOf(estate))[0].description,
    /Owner would change on 30 records, such as .*old ones of other rows/,
  );
  await estate.decide('review-approve', { id: (await estate.review())[0].id });
  t.strictSame(await after(estate, 0), ['mass-change-held:script resolved']);
});

t.test('silence is judged by the kind of source', async (t) => {
  const sources = {
    hand: {},
    drop: { watch: 'a' },
    quiet: { watch: 'b', silentAfter: 'never' },
    due: { silentAfter: '1d' },
  };
  const estate = await Estate.open(t, sources);
  const push = (source) => estate.push(source, [device('1', { HostName: source })]);
  for (const source of Object.keys(sources)) await push(source);
  await estate.asDaemon();
  t.strictSame(await after(estate, 9 * 24 * 60), [], 'silence has its grace too');
  t.strictSame(await after(estate, 3), ['source-silent:drop acknowledged', 'source-silent:due acknowledged']);
  await estate.reopen();
  await push('due');
  t.strictSame(await after(estate, 0), ['source-silent:drop acknowledged', 'source-silent:due resolved']);
  await estate.call('source-pause', { source: 'drop' });
  t.strictSame(await after(estate, 0), ['source-silent:drop acknowledged', 'source-silent:due resolved']);
});

t.test('a stuck source, a broken edit and refused CIs', async (t) => {
  const mapping = (feed) => `<integration><target_entities><source_instance query-name="${feed}">
    <target_entity name="Device" key="Root['name']"><target_mapping name="HostName" value="Root['name']"/></target_entity>
    </source_instance></target_entities></integration>`;
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  estate.write('map.xml', mapping('hosts'));
  await estate.reopen({ list: { mapping: 'map.xml' } });
  await estate.agent.staging.stage('list', { snapshot: false, describeFailure: String }, (writer) =>
    writer.append({ name: 'other.jsonl', format: 'unknown', records: 1, position: 1, body: '{}' }),
  );
  await estate.agent.sync.catchUp();
  t.strictSame(await after(estate, 3), ['source-stuck:list acknowledged']);
  await estate.reopen();
  t.strictSame(await after(estate, 0), ['source-stuck:list acknowledged'], 'also before the run is tried again');
  await estate.call('staging-discard', { id: (await estate.call('staging-list')).items[0].id });
  t.strictSame(await after(estate, 0), ['source-stuck:list resolved']);

  const journal = estate.agent.targets.require('journal');
  const { target } = journal;
  const write = async (cis) => new Map(cis.map(({ id }) => [id, { kind: 'refused', reason: 'No such owner.' }]));
  journal.target = { version: target.version, open: async () => ({ write, async close() {} }) };
  estate.write('map.xml', '<integration>');
  await estate.push('list', [{ name: 'web01' }], { file: 'hosts.jsonl' });
  journal.target = target;
  t.strictSame((await after(estate, 3)).slice(1), [
    'broken-edit:list acknowledged',
    'target-refusing:journal acknowledged',
  ]);
  t.match((await ticketsOf(estate)).slice(1), [
    { description: /map\.xml:1/ },
    { description: /ci-1 "web01": No such owner/ },
  ]);
  estate.write('map.xml', mapping('hosts'));
  await estate.push('list', [], { file: 'hosts.jsonl' });
  t.strictSame((await after(estate, 0)).slice(1), ['broken-edit:list resolved', 'target-refusing:journal resolved']);
});

t.test('the commands work without a daemon, and through one', async (t) => {
  const ucmdb = await startUcmdb(t, { version: '10.33' });
  const site = new CommandSite(t);
  const sources = { script: { type: 'file' } };
  site.configure({ sources: { ...sources, ucmdb: { type: 'ucmdb', ...ucmdb.settings } } });
  await site.run('push', 'script', site.write('shop.jsonl', toJsonLines(SHOP)));
  t.match(
    await site.run('ticket', 'create', 'Slow \u001b[2J', '--host', 'db01'),
    /Slow \\u001b.*affectedService.*Shop/s,
  );
  t.match(await site.attempt('push', 'ucmdb'), {
    code: 1,
    stderr: /Opened ticket tt-2: Source ucmdb has an unsupported/,
  });
  t.match(await site.attempt('ticket', 'show', 'tt-9'), { code: 2, stderr: /no ticket "tt-9"/ });

  site.configure({ sources, tickets: { grace: '100ms' } });
  rmSync(site.path('changes.jsonl'));
  mkdirSync(site.path('changes.jsonl'));
  const daemon = await site.start();
  const updated = await site.json('ticket', 'update', 'tt-1', '--status', 'closed', '--note', 'Gone', '--by', 'ann');
  t.match(updated, { status: 'closed', note: [{ author: 'ann', text: 'Gone' }] });
  t.match(await site.json('ticket', 'list', '--filter', 'name=other;status=closed'), [{ id: 'tt-1' }]);
  await site.attempt('push', 'script', site.write('new.jsonl', toJsonLines([device('new', { HostName: 'new' })])));
  await eventually(() => daemon.output().includes('Target journal is stuck'));
  t.match(
    await site.run('ticket', 'list', '--filter', 'ticketType=incident'),
    /^tt-\d +acknowledged .* journal is stuck\n$/,
  );
  rmSync(site.path('changes.jsonl'), { recursive: true });
  await eventually(async () => (await site.json('ticket', 'list', '--filter', 'ticketType=incident')).length === 0);
  t.equal(await daemon.stop(), 0);
});
