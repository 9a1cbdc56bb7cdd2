import { userInfo } from 'node:os';
import t from 'tap';
import { operations } from '../../dist/agent/operations/operations.js';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { ConsoleSite } from '../support/console-site.js';
import { DAY, device } from '../support/estate.js';
import { EVENTS, TICKETS, TOKEN } from '../support/events.js';

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const ticket = { description: 'Down', severity: 'Major', ticketType: 'incident' };
const POSTS_TOKEN = 'the-token-of-the-posts';

async function shared(t) {
  const site = await ConsoleSite.start(t, { a: { type: 'file' }, posts: { type: 'http', token: POSTS_TOKEN } });
  await site.push('a', [device('1', { HostName: 'web01' })]);
  const tokens = {};
  for (const [name, role] of Object.entries({ vic: 'viewer', rita: 'reviewer', ada: 'admin' }))
    tokens[name] = (await site.call('token-create', { name, role })).token;
  const trail = async (input) => (await site.call('audit-list', input)).items;
  return { site, tokens, trail };
}

t.test('each role can call its own operations and no others, by token or by session', async (t) => {
  const { site, tokens } = await shared(t);
  const reach = { vic: ['viewer'], rita: ['viewer', 'reviewer'], ada: ['viewer', 'reviewer', 'admin'] };
  const offered = Object.entries(operations).filter(([, { role, inConsole }]) => role && inConsole !== false);
  for (const [name, roles] of Object.entries(reach)) {
    for (const headers of [bearer(tokens[name]), await site.signIn({ token: tokens[name] })]) {
      const refused = [];
      for (const [operation] of offered)
        if ((await site.ask(operation, { wrong: true }, headers)).status === 403) refused.push(operation);
      t.strictSame(
        refused,
        offered.flatMap(([operation, { role }]) => (roles.includes(role) ? [] : operation)),
        name,
      );
    }
  }
  const { id } = await site.call('ticket-create', { ticket });
  t.equal((await site.send('DELETE', `${TICKETS}/troubleTicket/${id}`, bearer(tokens.rita))).status, 403);
  t.equal((await site.send('GET', '/api/audit', bearer(tokens.rita))).status, 403);
});

t.test('a token that has expired opens nothing, and ends its sessions', async (t) => {
  const { site, trail } = await shared(t);
  const { token } = await site.call('token-create', { name: 'temp', expires: '1h' });
  const session = await site.signIn({ token });
  t.equal((await site.ask('status', {}, session)).status, 200);
  site.clockOffset += 61 * 60_000;
  t.equal((await site.ask('status', {}, session)).status, 401);
  t.match(await site.send('GET', '/api/status', bearer(token)), {
    status: 401,
    error: { message: /"temp" has expired/ },
  });
  t.equal(await site.signIn({ token }), undefined);
  t.match(
    (await site.call('token-list')).items.find(({ name }) => name === 'temp'),
    { hasExpired: true },
  );
  await eventually(async () => (await trail({ by: 'temp', action: 'sign-in', outcome: 'refused' })).length === 1);
});

t.test('a change is on record by every way in, under the name of who made it', async (t) => {
  const { site, tokens, trail } = await shared(t);
  const session = await site.signIn({ token: tokens.rita });
  await site.ask('pin', { ref: 'a:1', attribute: 'Owner', value: 'ops', by: 'someone else' }, session);
  await site.ask('pin', { ref: 'a:9', attribute: 'Owner', value: 'ops' }, session);
  await site.ask('split', { ref: 'a:1', dryRun: true }, session);
  await site.ask('ci-list', {}, session);
  await site.send('DELETE', '/console/session', session);
  const { id } = await site.send('POST', `${TICKETS}/troubleTicket`, bearer(tokens.ada), ticket);
  await site.send('PATCH', `${TICKETS}/troubleTicket/${id}`, bearer(tokens.ada), { status: 'resolved' });
  t.equal((await site.send('DELETE', `${TICKETS}/troubleTicket/${id}`, bearer(tokens.ada))).status, 204);
  await site.send('POST', '/api/events/queue/retry', bearer(TOKEN), { all: true });
  const byRita = { by: 'rita', role: 'reviewer', via: 'console', address: '127.0.0.1', at: /^\d{4}-.*Z$/ };
  const byAda = { by: 'ada', via: 'api', outcome: 'done', details: { id } };
  const entries = await trail();
  t.match(entries, [
    { ...byRita, action: 'sign-in', outcome: 'done' },
    { ...byRita, action: 'pin', outcome: 'done', details: { ref: 'a:1', value: 'ops', decisions: [/^d-1 pin/] } },
    { ...byRita, action: 'pin', outcome: 'failed', error: /a:9/ },
    { ...byRita, action: 'sign-out' },
    { ...byAda, action: 'ticket-create' },
    { ...byAda, action: 'ticket-update', details: { id, status: 'resolved' } },
    { ...byAda, action: 'ticket-delete' },
    { by: 'owner', action: 'event-queue-retry', details: { all: true } },
  ]);
  t.equal(entries.length, 8, 'and no reading, nor a dry run');
  t.strictSame(
    (await trail({ by: 'Ada', action: 'ticket-d' })).map(({ action }) => action),
    ['ticket-delete'],
  );
  t.strictSame((await site.send('GET', '/api/audit?since=1d', bearer(tokens.ada))).items, entries.reverse());
  site.clockOffset += 401 * DAY;
  await site.agent.sync.expireStaging();
  t.strictSame(await trail(), [], 'until its retention has passed');
});

t.test('refusals and posts are counted, so that they cannot flood the trail', async (t) => {
  const { site, tokens, trail } = await shared(t);
  for (let n = 0; n < 20; n++) {
    await site.send('GET', `/no/such/${n}?token=guess-${n}`, bearer(`guess-${n}`));
    await site.ask('push', { source: 'a' }, bearer(tokens.vic));
    await site.send('POST', '/intake/posts', bearer(POSTS_TOKEN), device(`${n}`, { HostName: `pc${n}` }));
  }
  await eventually(async () => (await trail()).every(({ count }) => count === 20));
  const entries = await trail();
  t.match(entries, [
    { by: '(unknown)', action: 'unknown call', outcome: 'refused' },
    { by: 'vic', action: 'push', outcome: 'refused', error: /needs the role admin/ },
    { by: 'token of posts', via: 'intake', action: 'intake-post', outcome: 'done' },
  ]);
  t.notMatch(JSON.stringify(entries), 'guess');
});

t.test('a post names its topic, and why it has failed', async (t) => {
  const { site, trail } = await shared(t);
  const { id } = await site.call('topic-add', { name: 'alarms' });
  const event = { eventType: 'Alarm', event: {} };
  for (const topic of [id, 'absent-1', 'absent-2'])
    await site.send('POST', `${EVENTS}/topic/${topic}/event`, bearer(TOKEN), event);
  await site.send('POST', '/intake/posts/absent', bearer(POSTS_TOKEN), {});
  await eventually(async () => (await trail({ action: 'intake' })).length > 0);
  t.match(await trail(), [
    { action: 'event-post', outcome: 'done', details: { topic: id } },
    { action: 'event-post', outcome: 'failed', error: /absent-1/, count: 2 },
    { action: 'intake-post', outcome: 'failed', error: /no such call/ },
  ]);
});

t.test('the log has each sign-in and sign-out, though they share entries', async (t) => {
  const { site, tokens, trail } = await shared(t);
  const logged = t.capture(site.agent.log, 'info');
  for (let n = 0; n < 2; n++) await site.send('DELETE', '/console/session', await site.signIn({ token: tokens.vic }));
  t.strictSame(
    logged.args().flatMap(([{ audit }]) => audit?.action ?? []),
    ['sign-in', 'sign-out', 'sign-in', 'sign-out'],
  );
  t.match(await trail(), [{ count: 2 }, { count: 2 }]);
});

t.test('only an admin sees more of a callback than its origin', async (t) => {
  const { site, tokens } = await shared(t);
  const callback = 'http://127.0.0.1:9/hooks/hidden?key=hidden';
  const { id } = await site.call('listener-add', { callback });
  const origin = 'http://127.0.0.1:9';
  for (const [name, shown] of Object.entries({ vic: origin, rita: origin, ada: callback })) {
    const headers = bearer(tokens[name]);
    const get = async (path) => JSON.parse((await site.send('GET', `${TICKETS}/hub${path}`, headers)).text);
    const { items } = await site.ask('listener-list', { role: 'admin' }, headers);
    const listeners = [...items, ...(await get('')), await get(`/${id}`)];
    t.strictSame(
      listeners.map((one) => one.callback),
      [shown, shown, shown],
      name,
    );
    t.equal((await get(`?callback=${encodeURIComponent(callback)}`)).length, name === 'ada' ? 1 : 0);
  }
});

t.test('only an operation that has a dry run can leave the trail by asking for one', async (t) => {
  const { site, trail } = await shared(t);
  await site.ask('listener-add', { callback: 'http://127.0.0.1:9/hook', dryRun: true });
  await site.ask('review-decide', {
    ids: Array(5000).fill('x'.repeat(200)),
    runs: Array(5000).fill('y'.repeat(200)),
    dryRun: true,
  });
  const entries = await trail();
  t.match(entries, [
    { action: 'listener-add', outcome: 'done' },
    { action: 'review-decide', outcome: 'failed' },
  ]);
  t.ok(JSON.stringify(entries).length < 12_000, 'and an entry stays small');
});

t.test('it holds no secret', async (t) => {
  const { site, trail } = await shared(t);
  const { token } = (await site.ask('token-create', { name: 'new' })).result;
  const callback = 'http://127.0.0.1:9/hooks/hidden-path?key=hidden-query';
  await site.ask('listener-add', { callback, secret: 'hidden-signing-secret' });
  await site.send('POST', `${TICKETS}/hub`, bearer(TOKEN), { callback: `${callback}2` });
  await site.ask('channel-create', { name: 'bus', settings: { type: 'rabbitmq', password: 'hidden-password' } });
  await site.ask('mapping-save', { name: 'none.xml', text: '<hidden/>', base: '' });
  await site.signIn({ token: 'hidden-by-a-typing-error' });
  await eventually(async () => (await trail()).length === 6);
  const text = JSON.stringify(await trail());
  t.notMatch(text, /hidden/);
  t.notMatch(text, token);
});

t.test('a command is recorded under its account, with or without a daemon, and so in the log', async (t) => {
  const site = new CommandSite(t, { sources: { a: { type: 'file' } } });
  site.env = { USER: 'mallory', SUDO_USER: '' };
  const account = userInfo().username;
  await site.run('push', 'a', site.write('a.jsonl', toJsonLines([device('1', { HostName: 'web01' })])));
  await site.run('pin', 'a:1', 'Owner', 'ops', '--by', 'the boss');
  const daemon = await site.start();
  site.env.SUDO_USER = 'ann';
  await site.run('token', 'create', 'wall', '--read-only', '--expires', '30d');
  await site.run('export');
  t.match(await site.json('audit', 'list'), {
    length: 3,
    0: { by: account, via: 'command', action: 'push', details: { source: 'a', files: ['a.jsonl'], run: Number } },
    1: { by: account, action: 'pin', details: { signedAs: 'the boss' } },
    2: { by: 'ann', account, action: 'token-create', details: { name: 'wall', role: 'viewer', expires: '30d' } },
  });
  t.match(
    await site.run('audit', 'list', '--action', 'token'),
    /ann \(command, as \S+\) +token-create name="wall".* done\n$/,
  );
  t.match(daemon.output(), /"audit":\{"id":3,"by":"ann"/);
  await site.run('backup', 'all.backup');
  await daemon.stop();
  site.configure({ dataDir: 'other', sources: { a: { type: 'file' } } });
  await site.run('restore', 'all.backup');
  t.match((await site.json('audit', 'list')).slice(3), [{ action: 'backup' }, { action: 'restore', by: 'ann' }]);
});
