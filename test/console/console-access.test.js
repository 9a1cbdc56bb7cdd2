import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { CommandSite, eventually } from '../support/command.js';
import { ConsoleSite } from '../support/console-site.js';
import { DAY, device } from '../support/estate.js';
import { TICKETS, TOKEN } from '../support/events.js';

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const reference = (name) => `\${${name}}`;

const mapping = (value, head = '') => `<integration>${head}
  <target_entities><source_instance query-name="*" root-element-name="Root">
    <target_entity name="Device" key="Root['id']">
      <target_mapping name="HostName" datatype="STRING" value="${value}"/>
    </target_entity>
  </source_instance></target_entities>
</integration>
`;

t.test('sessions', async (t) => {
  const site = await ConsoleSite.start(t, { a: { type: 'file' } });
  const statusWith = async (headers) => (await site.ask('status', {}, headers)).status;
  const session = await site.signIn();
  t.equal(await statusWith(session), 200);
  t.equal(await site.signIn({ token: 'wrong' }), undefined);
  t.equal(await site.signIn({ token: '' }), undefined);

  const { cookie, 'x-console-key': key } = session;
  const old = { cookie, 'x-console-key': key };
  for (const [status, what, headers] of [
    [403, 'a cookie alone, as a form would send it', { cookie }],
    [401, 'the cookie with a guessed key', { ...session, 'x-console-key': 'guess' }],
    [401, 'the key alone', { ...session, cookie: '' }],
    [403, 'another port of this host', { ...session, 'sec-fetch-site': 'same-site' }],
    [403, 'another site', { ...session, 'sec-fetch-site': 'cross-site' }],
    [403, 'another origin, in a browser that tells only that', { ...old, origin: 'http://127.0.0.1:1' }],
    [403, 'a sandboxed frame', { ...old, origin: 'null' }],
    [200, 'its own origin', { ...old, origin: site.url }],
    [403, "a stranger's name for this machine", { ...bearer(TOKEN), host: 'rebound.example' }],
  ]) {
    t.equal(await statusWith(headers), status, what);
  }
  t.equal((await site.send('GET', '/api/status', session)).status, 401, 'a session does not open the API');
  t.equal((await site.send('POST', '/console/session', {}, { token: TOKEN })).status, 403, 'nor can a form sign in');

  const { headers } = await site.send('GET', '/');
  t.match(headers['content-security-policy'], /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  t.notMatch(headers['content-security-policy'], 'unsafe');
  t.match((await site.ask('status')).headers, { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
  for (const file of ['..%2Froutes.js', '%2E%2E%2F%2E%2E%2Fcli%2Fmain.js', 'nothing.js'])
    t.equal((await site.send('GET', `/console/assets/${file}`)).status, 404, file);

  await site.send('DELETE', '/console/session', session);
  t.equal(await statusWith(session), 401, 'signed out');

  const newCode = async () => (await site.call('console-link')).link.split('#sign-in=')[1];
  const [code, late] = [await newCode(), await newCode()];
  const linked = await site.signIn({ code });
  t.equal(await site.signIn({ code }), undefined, 'a link works once');
  t.equal((await site.send('GET', '/api/status', bearer(late))).status, 401, 'and is no token');
  site.clockOffset += 11 * 60_000;
  t.equal(await site.signIn({ code: late }), undefined, 'and not for long');
  t.equal(await statusWith(linked), 200);
  site.clockOffset += DAY;
  t.equal(await statusWith(linked), 401, 'an idle session ends');
});

t.test('the cookie is out of reach of scripts and other sites, and behind a proxy of plain HTTP', async (t) => {
  const site = await ConsoleSite.start(t, {}, { http: { behindTlsProxy: true } });
  const proxied = { host: 'bridge.example', origin: 'https://bridge.example', 'x-console-key': 'none' };
  const { headers } = await site.send('POST', '/console/session', proxied, { token: TOKEN });
  t.match(headers['set-cookie'], /; HttpOnly; SameSite=Strict; Secure$/);
  t.match(
    (await site.call('console-link', { url: 'https://bridge.example/cmdb/' })).link,
    /^https:\/\/bridge.example\/cmdb\/#sign-in=/,
  );
});

t.test('under systemd, no link gets into the journal', async (t) => {
  const site = new CommandSite(t, {});
  site.env = { JOURNAL_STREAM: '8:4410' };
  const daemon = await site.start();
  await eventually(() => daemon.output().includes('cmdb-bridge console'));
  await daemon.stop();
  t.notMatch(daemon.output(), 'sign-in=');
});

t.test('named tokens', async (t) => {
  const sources = { a: { type: 'file' }, posts: { type: 'http' } };
  const site = await ConsoleSite.start(t, sources);
  await site.push('a', [device('1', { HostName: 'web01' })]);
  const create = async (name, role) => (await site.ask('token-create', { name, role })).result.token;
  const [admin, wallboard] = [await create('admin'), await create('wallboard', 'viewer')];
  for (const name of ['Admin', 'owner'])
    t.match(await site.ask('token-create', { name }), { error: { code: 'NAME_TAKEN' } });
  for (const file of readdirSync(site.path('data/state')))
    if (readFileSync(site.path(`data/state/${file}`)).includes(admin)) t.fail(`${file} holds a token`);

  const [editor, reader] = [await site.signIn({ token: admin }), await site.signIn({ token: wallboard })];
  const pin = { ref: 'a:1', attribute: 'Owner', value: 'ops', by: 'someone else' };
  t.match(await site.ask('pin', pin, editor), { result: { decision: { by: 'admin' } } });
  const ticket = { description: 'Down', severity: 'Major', ticketType: 'incident' };
  const { id } = (await site.ask('ticket-create', { ticket }, editor)).result;
  const update = { id, patch: { note: [{ author: 'x', text: 'forged' }] }, note: { author: 'x', text: 'On it' } };
  const { note } = (await site.ask('ticket-update', update, editor)).result;
  t.same(
    note.map(({ author, text }) => [author, text]),
    [['admin', 'On it']],
  );

  t.match(await site.ask('ci-list', {}, reader), { result: { rows: [{ label: 'web01' }] } });
  const changing = `push replay staging-discard source-pause source-resume split join pin review-decide decision-withdraw
    draft-check draft-preview draft-impact mapping-save ticket-create ticket-update topic-add topic-remove listener-add
    listener-remove event-queue-retry event-queue-discard dead-letter-retry dead-letter-discard channel-create
    channel-reshape channel-delete token-create token-revoke review-import revert`;
  for (const name of changing.split(/\s+/))
    t.equal((await site.ask(name, {}, reader)).status, 403, `a reader cannot ${name}`);
  t.equal((await site.ask('token-create', { name: 'more' }, editor)).status, 403, 'only the owner makes tokens');
  for (const name of ['backup', 'console-link', 'model-apply', 'constructor'])
    t.equal((await site.ask(name)).status, 404, `nobody can ${name}`);

  for (const [status, token, method, path, body] of [
    [200, wallboard, 'GET', '/api/status'],
    [200, wallboard, 'POST', '/api/identify', [{ entity_type: 'Device', properties: { HostName: 'web01' } }]],
    [403, wallboard, 'POST', `${TICKETS}/troubleTicket`, ticket],
    [403, wallboard, 'DELETE', `${TICKETS}/troubleTicket/${id}`],
    [201, admin, 'POST', `${TICKETS}/troubleTicket`, ticket],
    [401, admin, 'GET', '/intake/posts'],
  ]) {
    t.equal((await site.send(method, path, bearer(token), body)).status, status, `${method} ${path}`);
  }
  const commands = await fetch(`${site.agent.folder.daemon().url}/api/operations/status`, {
    method: 'POST',
    headers: bearer(admin),
  });
  t.equal(commands.status, 401, 'a named token runs no command');

  await site.ask('token-revoke', { name: 'admin' });
  await create('admin');
  t.equal((await site.ask('status', {}, editor)).status, 401, 'revoking ends its sessions, even if the name returns');
  await site.restart({ sources });
  t.equal((await site.send('GET', '/api/status', bearer(admin))).status, 401);
  t.equal((await site.send('GET', '/api/status', bearer(wallboard))).status, 200);
});

t.test("a channel's form reaches none of the daemon's files and variables", async (t) => {
  const files = { 'mappings/hosts.xml': mapping("Root['name']"), 'outside.xml': mapping("Root['name']") };
  const site = await ConsoleSite.start(t, {}, { files });
  const rabbitmq = { type: 'rabbitmq', url: 'amqp://127.0.0.1:1', organizationId: 'acme' };
  const kafka = { type: 'kafka', brokers: ['127.0.0.1:1'], topic: 'hosts' };
  const sasl = { mechanism: 'plain', username: 'me', password: reference('file:outside.xml') };
  for (const [settings, complaint] of [
    [{ ...rabbitmq, url: `amqp://me:${reference('PATH')}@127.0.0.1:1` }, /url: cannot hold a reference/],
    [{ ...kafka, sasl }, /password: cannot hold a reference/],
    [{ ...kafka, brokers: [`${reference('PATH')}:1`] }, /cannot hold a reference/],
    [{ ...rabbitmq, default: { leak: reference('PATH') } }, /a reference can stand only in/],
    [{ ...rabbitmq, keyFile: 'outside.xml' }, /keyFile/],
    [{ ...kafka, tls: { caFile: 'outside.xml' } }, /settings.tls/],
    [{ ...rabbitmq, mapping: '../outside.xml' }, /has no mapping/],
    [{ ...rabbitmq, mapping: site.path('outside.xml') }, /has no mapping/],
  ]) {
    t.match((await site.ask('channel-create', { name: 'c', settings })).error.message, complaint);
  }
  const sample = '{"id":"1","host":"web01"}';
  const tryWith = (mapping) => site.ask('channel-try', { sample, settings: { mapping, shift: { host: 'name' } } });
  t.match(await tryWith('../outside.xml'), { error: { code: 'NOT_FOUND' } });
  t.match(await tryWith('hosts.xml'), { result: { outcomes: [{ attributes: { HostName: 'web01' } }] } });
  t.same((await site.ask('channel-list')).items, []);
});

t.test('the mapping editor', async (t) => {
  const imports =
    '<import><scriptFile path="lib/names.js"/></import><lookup name="alias" file="alias.csv" otherwise="keep"/>';
  const original = mapping("Root['name']", imports).replaceAll('\n', '\r\n');
  const files = {
    'mappings/hosts.xml': original,
    'mappings/lib/names.js': 'export const loud = (name) => name.toUpperCase();',
    'mappings/alias.csv': 'from,to\nweb01,www\n',
    'mappings/targets/kafka.xml': '<kafka/>',
    'mappings/notes.txt': mapping("'x'"),
    'outside/other.xml': mapping("'x'"),
    'hosts.csv': 'id,name\n1,web01\n',
  };
  const site = await ConsoleSite.start(
    t,
    { hosts: { type: 'file', mapping: 'mappings/hosts.xml', snapshot: true } },
    { files },
  );
  await site.call('push', { source: 'hosts' }, ['hosts.csv']);
  symlinkSync(site.path('outside/other.xml'), site.path('mappings/link.xml'));
  symlinkSync(site.path('outside'), site.path('mappings/linked'));
  chmodSync(site.path('mappings/hosts.xml'), 0o640);
  const name = 'hosts.xml';
  const read = async (version) => (await site.ask('mapping-read', { name, version })).result;
  const { digest: base } = await read();

  await t.test('sees only mappings, and only in their folder', async (t) => {
    t.same(
      (await site.ask('mapping-list')).result.rows.map((row) => row.name),
      [name],
    );
    const others = [
      '../outside/other.xml',
      site.path('outside/other.xml'),
      'link.xml',
      'linked/other.xml',
      'targets/kafka.xml',
      'lib/names.js',
      'notes.txt',
      'new.xml',
      '../agent.config.json',
    ];
    for (const name of others) {
      const answers = [
        await site.ask('mapping-read', { name }),
        await site.ask('mapping-save', { name, base, text: mapping("'y'") }),
      ];
      t.same(
        answers.map(({ error }) => error.code),
        ['NOT_FOUND', 'NOT_FOUND'],
        name,
      );
    }
  });

  await t.test('loads no file that the mapping did not name already', async (t) => {
    site.write(
      'mappings/drop/run.js',
      `require('fs').writeFileSync(${JSON.stringify(site.path('ran'))}, ''); exports.f = () => 1;`,
    );
    site.write('mappings/private.csv', 'from,to\nweb01,hidden\n');
    for (const head of [
      '<import><scriptFile path="drop/run.js"/></import>',
      '<x:import xmlns:x="x"><x:scriptFile path="drop.run"/></x:import>',
      '<lookup name="p" file="private.csv" otherwise="keep"/>',
    ]) {
      const text = mapping("Root['name']", `\n${head}`);
      t.match((await site.ask('draft-check', { name, text })).result.problems, [
        { line: 2, message: /cannot be added/ },
      ]);
      for (const [operation, more] of [['draft-preview'], ['draft-impact'], ['mapping-save', { base }]])
        t.match((await site.ask(operation, { name, text, ...more })).error.message, /cannot be added/, operation);
    }
    t.notOk(existsSync(site.path('ran')));
  });

  await t.test('saves nothing that the daemon could not read back', async (t) => {
    const latin = `<?xml version="1.0" encoding="ISO-8859-1"?>${mapping("'büro'")}`;
    for (const [text, complaint] of [
      ['<model/>', /root element/],
      [mapping("Root['name'"), /hosts.xml:4/],
      [latin, /UTF-8/],
      [`${mapping("'x'")}<!--${'x'.repeat(2 ** 20)}-->`, /at most/],
    ]) {
      t.match((await site.ask('mapping-save', { name, base, text })).error.message, complaint);
    }
    t.equal(site.read('mappings/hosts.xml'), original);
  });

  const edited = mapping("names.loud(alias[Root['name']])", imports);
  await t.test('tries a draft with its scripts and tables, and stores nothing', async (t) => {
    const { sample } = (await site.ask('draft-preview', { name, text: edited })).result;
    t.match(sample.rows, [{ outcome: { attributes: { HostName: 'WWW' } } }]);
    const { items } = await site.ask('draft-impact', { name, text: edited });
    t.match(items, [{ op: 'update', fields: [{ field: 'HostName', from: 'web01', to: 'WWW' }] }]);
    t.match(await site.cis(), [{ attributes: { HostName: 'web01' } }]);
  });

  await t.test('lets one of two edits win, and keeps what it replaced', async (t) => {
    const texts = [edited, mapping("'rival'")];
    const answers = await Promise.all(texts.map((text) => site.ask('mapping-save', { name, base, text })));
    t.same(answers.map(({ error }) => error?.message).sort(), [
      'hosts.xml has been changed by owner since you opened it.',
      undefined,
    ]);
    t.equal(site.read('mappings/hosts.xml'), texts[answers.findIndex(({ result }) => result)].replaceAll('\n', '\r\n'));
    t.equal(statSync(site.path('mappings/hosts.xml')).mode & 0o777, 0o640);

    await site.ask('mapping-save', { name, base: (await read()).digest, text: mapping("'plain'") });
    await site.call('replay', { source: 'hosts' });
    t.match(await site.cis(), [{ attributes: { HostName: 'plain' } }]);
    const command = Object.assign(new CommandSite(t), { folder: site.folder });
    await command.run('mapping', 'restore', name, '1');
    t.equal(site.read('mappings/hosts.xml'), original, 'an earlier version may name its files again');
    t.match(await command.run('mapping', 'history', name), /^4 .* current\n3 .* owner\n2 .* owner\n1 .* \(on disk\)/m);
  });
});
