import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import t from 'tap';
import { startSmax } from '../simulators/smax.js';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { device } from '../support/estate.js';

const reference = (name) => `\${${name}}`;
const [FIRST, SECOND] = ['the-first-api-token', 'the-second-api-token'];
const sources = { a: { type: 'file' } };
const statusAt = (url, token) => fetch(`${url}/api/status`, { headers: { authorization: `Bearer ${token}` } });
const hosts = (site, ...names) =>
  site.write('a.jsonl', toJsonLines(names.map((name) => device(name, { HostName: name }))));

async function started(t, more) {
  const site = new CommandSite(t);
  const configure = (edits) =>
    site.configure({ sources, http: { port: 0, token: reference('file:token') }, ...more, ...edits });
  site.write('token', FIRST);
  site.write('password', 'the-wrong-password');
  configure();
  return { site, configure, daemon: await site.start() };
}

t.test('a new source, a new target and a new token are taken up, and no call is refused meanwhile', async (t) => {
  const { site, configure, daemon } = await started(t);
  await site.run('push', 'a', hosts(site, 'web01'));
  const answers = new Set();
  let isCalling = true;
  const calling = (async () => {
    while (isCalling)
      answers.add((await fetch(`${daemon.url}/healthz`).catch((error) => ({ status: error.cause.code }))).status);
  })();
  configure({ sources: { ...sources, b: { type: 'file' } }, targets: { copy: { type: 'file', path: 'copy.jsonl' } } });
  site.write('token', SECOND);
  const { changed, url } = await site.json('reload');
  isCalling = false;
  await calling;
  t.strictSame([...answers], [200]);
  t.strictSame(
    [changed.filter((place) => place !== 'targets.journal').sort(), url],
    [['http', 'sources.b', 'targets.copy'], daemon.url],
  );
  t.strictSame([(await statusAt(url, FIRST)).status, (await statusAt(url, SECOND)).status], [401, 200]);
  t.match(await site.json('push', 'b', hosts(site, 'web02')), { created: 1 });
  await eventually(() => site.journal('copy.jsonl').length === 2);
  t.equal(await daemon.stop(), 0, 'and it is the same process that stops');
  t.match(await site.json('audit', 'list', '--action', 'reload'), [{ outcome: 'done' }]);
});

t.test('doctor says that a password is not in force, and SIGHUP takes it up', async (t) => {
  const smax = await startSmax(t);
  const { site, daemon } = await started(t, {
    targets: { smax: { ...smax.settings, password: reference('file:password') } },
  });
  t.equal((await site.attempt('push', 'a', hosts(site, 'web01'))).code, 1);
  site.write('password', smax.settings.password);
  const check = async () =>
    JSON.parse((await site.attempt('doctor', '--json')).stdout).checks.find(
      ({ subject }) => subject === 'targets.smax',
    );
  t.match((await check()).warnings.join(), /not using these settings or secrets yet/);
  daemon.child.kill('SIGHUP');
  await eventually(() => smax.records('Device').length === 1);
  t.notMatch((await check()).warnings.join(), /not using/);
  t.match(await site.json('audit', 'list', '--action', 'reload'), [{ via: 'signal', outcome: 'done' }]);
});

t.test('whatever is wrong with the new one, the old one stays', async (t) => {
  const { site, configure, daemon } = await started(t);
  const taken = createServer().listen(0, '127.0.0.1');
  t.teardown(() => taken.close());
  await once(taken, 'listening');
  const http = { port: 0, token: SECOND };
  site.write('bad.xml', '<integration>');
  for (const [edits, message] of [
    [{ sauces: {} }, /sauces/],
    [{ sources: { a: { type: 'file', mapping: 'bad.xml' } } }, /bad\.xml/],
    [{ http: { port: 0, token: reference('file:absent') } }, /absent/],
    [{ http: { ...http, tls: { certFile: 'token', keyFile: 'token' } } }, /http\.tls cannot be used/],
    [{ http: { ...http, port: taken.address().port } }, /Cannot listen/],
    [{ http, sources: { posts: { type: 'http', token: SECOND } } }, /is the same as http\.token/],
  ]) {
    configure(edits);
    t.match(await site.attempt('reload'), { code: /[12]/, stderr: message });
    daemon.child.kill('SIGHUP');
    t.equal((await statusAt(daemon.url, FIRST)).status, 200);
  }
  await eventually(() => /was not reloaded.*sauces/.test(daemon.output()));
  site.write('agent.config.json', '{ "sources": }');
  t.match(await site.attempt('reload'), { code: 2, stderr: /not valid JSON/ });
  site.write('other.json', '{ "sauces": {} }');
  t.match(await site.attempt('reload', '--config', 'other.json'), { code: 2, stderr: /sauces/ });
  configure();
  const failed = await site.json('audit', 'list', '--action', 'reload', '--outcome', 'failed');
  const errors = failed.flatMap(({ via, error }) => (via === 'command' ? error : []));
  t.match([errors[0], ...errors.slice(-2)], [/sauces/, /not valid JSON/, /not this daemon's/]);
  configure({ dataDir: 'elsewhere' });
  daemon.child.kill('SIGHUP');
  await eventually(() => daemon.output().includes('Another dataDir needs a restart'));
  configure();
  t.match(await site.json('push', 'a', hosts(site, 'web01')), { created: 1 });
  t.match(await site.run('reload'), 'no setting or secret');
});

t.test("it waits for a person's push, and sessions outlast it", async (t) => {
  const command = ['sh', '-c', 'touch began; while [ ! -e go ]; do sleep 0.05; done; cat a.jsonl'];
  const { site, configure, daemon } = await started(t);
  const { token } = await site.json('token', 'create', 'ann');
  const own = { 'x-console-key': 'none', 'content-type': 'application/json' };
  const signedIn = await fetch(`${daemon.url}/console/session`, {
    method: 'POST',
    headers: own,
    body: JSON.stringify({ token }),
  });
  const headers = {
    'x-console-key': (await signedIn.json()).key,
    cookie: signedIn.headers.get('set-cookie').split(';')[0],
  };

  hosts(site, 'web01');
  site.write('go', '');
  configure({ sources: { slow: { type: 'command', command, schedule: '0 0 29 2 *' } } });
  await site.run('reload');
  await eventually(() => site.journal().length === 1);
  for (const name of ['go', 'began']) rmSync(site.path(name));
  hosts(site, 'web01', 'web02');
  const pushing = site.json('push', 'slow');
  await eventually(() => existsSync(site.path('began')));
  const reloading = site.run('reload');
  await eventually(async () => (await site.json('audit', 'list', '--outcome', 'started')).length === 2);
  site.write('go', '');
  t.match(await pushing, { created: 1 });
  await reloading;
  t.equal((await fetch(`${daemon.url}/console/session`, { headers })).status, 200);
});

t.test('a command whose output nobody reads does not hold it up', async (t) => {
  const smax = await startSmax(t);
  const { site } = await started(t, { targets: { smax: { ...smax.settings, paused: true } } });
  await site.run(
    'push',
    'a',
    hosts(site, ...Array.from({ length: 20_000 }, (_, n) => `${'long-name-'.repeat(20)}${n}`)),
  );
  const { child, output, exited } = site.spawn('plan', 'smax', '--apply', '--limit', '1', '--csv');
  await eventually(() => output().includes('long-name'));
  child.stdout.pause();
  t.match(await site.run('reload'), 'Reloaded');
  child.stdout.resume();
  t.equal(await exited, 0, 'and its reader still gets all of it');
  t.equal(new Set(output().match(/long-name-\d+/g)).size, 20_000);
});

t.test('on another port, and at both addresses of localhost', async (t) => {
  const { site, configure, daemon } = await started(t);
  configure({ http: { host: 'localhost', port: 0, token: FIRST } });
  const { port } = new URL((await site.json('reload')).url);
  for (const { address, family } of await lookup('localhost', { all: true })) {
    const isThere = Object.values(networkInterfaces())
      .flat()
      .some((own) => own.address === address);
    if (isThere)
      t.equal((await statusAt(`http://${family === 6 ? `[${address}]` : address}:${port}`, FIRST)).status, 200);
  }
  await t.rejects(statusAt(daemon.url, FIRST));
});

t.test("a created channel's password is looked after too", async (t) => {
  const { site, daemon } = await started(t);
  site.write('Units.js', 'export const same = (text) => text;');
  site.write(
    'bus.xml',
    `<integration><import><scriptFile path="Units.js"/></import><target_entities><source_instance query-name="*">
      <target_entity name="Device" key="Root['id']"><target_mapping name="HostName" value="Units.same(Root['id'])"/>
    </target_entity></source_instance></target_entities></integration>`,
  );
  const broker = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  t.teardown(() => broker.close());
  await once(broker, 'listening');
  const sasl = { mechanism: 'plain', username: 'bridge', password: reference('file:password') };
  const settings = {
    type: 'kafka',
    brokers: [`127.0.0.1:${broker.address().port}`],
    topic: 'hosts',
    sasl,
    mapping: 'bus.xml',
  };
  await site.run('channel', 'create', 'bus', '--settings', site.write('bus.json', JSON.stringify(settings)));
  site.write('password', 'the-next-password');
  t.match((await site.attempt('doctor')).stdout, /sources\.bus.*not using these settings or secrets yet/s);
  t.strictSame((await site.json('reload')).changed, ['sources.bus']);
  rmSync(site.path('password'));
  t.match(await site.attempt('reload'), { code: 2, stderr: /channel "bus".*sasl\.password/ });

  site.write('password', 'the-next-password');
  site.write('Units.js', 'export const broken = (;');
  t.match(await site.attempt('reload'), { code: 2, stderr: /channel "bus".*Units\.js/ });
  await daemon.stop();
  await site.start();
  t.match(await site.run('reload'), 'no setting or secret', 'a script that was broken already is no obstacle');
});

t.test('reloads do not put off a ticket', async (t) => {
  const silent = { a: { type: 'file', staleAfter: '1s' } };
  const { site, configure } = await started(t, { sources: silent, tickets: { grace: '8s' } });
  hosts(site, 'web');
  await site.run('push', 'a', 'a.jsonl');
  let tickets = [];
  for (let turn = 1; turn < 100 && tickets.length === 0; turn++) {
    configure({ sources: { a: { ...silent.a, priority: turn } } });
    await site.run('reload');
    tickets = await site.json('ticket', 'list');
  }
  t.match(tickets, [{ externalId: /source-silent/ }]);
});

t.test('with no daemon there is nothing to reload', async (t) => {
  t.match(await new CommandSite(t, {}).attempt('reload'), { code: 2, stderr: /No daemon is running/ });
});
