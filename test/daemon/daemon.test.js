import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import t from 'tap';
import { Agent as Dispatcher, request } from 'undici';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { device } from '../support/estate.js';

const fleet = (count, OsName = 'Debian') =>
  toJsonLines(
    Array.from({ length: count }, (_, i) => device(`${i}`, { HostName: `rack${i}`, SerialNumber: `SGH${i}X`, OsName })),
  );

t.test('the starter syncs two overlapping sources, keeps running, and writes nothing the second time', async (t) => {
  const site = new CommandSite(t);
  await site.run('init');
  t.match(await site.attempt('init'), { code: 2, stderr: /exists already/ });
  site.write('agent.config.json', site.read('agent.config.json').replace('8710', '0'));
  const first = await site.start();
  await eventually(() => /discovery: 10 records/.test(first.output()) && /assets: 6 records/.test(first.output()));
  await eventually(() => /1 record is held/.test(first.output()));
  t.match(first.output(), /merged into existing CIs/);
  const cis = await site.cis();
  t.same([cis.length, cis.filter(({ members }) => members.length === 2).length], [10, 4]);
  t.match(await site.run('status'), /Daemon +running\nCIs +10 active.*Target smax \(smax\): paused/s);
  t.match(await site.run('review', 'list'), /unidentifiable \(1\)\n.*discovery:ping-7.*shared-identifier \(1\)/s);
  t.match(
    await site.run('explain', 'nas01'),
    /SerialNumber = "Q214B07731"\n +from assets:A-1004 .*\n +not "To Be Filled By O.E.M." .*: junk/,
  );
  t.match(await site.attempt('start'), { code: 1, stderr: /running .* already/ });
  t.equal(await first.stop(), 0, 'SIGTERM stops it cleanly');

  const journal = site.read('data/samples/changes.jsonl');
  const second = await site.start();
  t.match(await site.json('staging', 'list'), { length: 2 });
  t.equal(await second.stop('SIGINT'), 0);
  t.equal(site.read('data/samples/changes.jsonl'), journal);
});

t.test('commands answer alike with and without a daemon', async (t) => {
  const session = async (withDaemon) => {
    const site = new CommandSite(t, { sources: { a: { type: 'file', snapshot: true } } });
    if (withDaemon) await site.start();
    site.write('nämé "1".jsonl', `${fleet(3)}{"key":\n${toJsonLines([device('\u001b[2J', {})])}`);
    const outcomes = [];
    for (const args of [
      ['push', 'a', 'nämé "1".jsonl', '--dry-run'],
      ['push', 'a', 'nämé "1".jsonl', '--json'],
      ['export', '--json'],
      ['push', 'b'],
      ['explain', 'a:\u001b[2J'],
    ]) {
      const { code, stdout, stderr } = await site.attempt(...args);
      outcomes.push({
        code,
        stdout: stdout.replace(/\d{4}-[\d:TZ-]+/g, 'TIME').replace(/"run":\d+/, '"run":1'),
        stderr,
      });
    }
    return outcomes;
  };
  const [alone, served] = await Promise.all([session(false), session(true)]);
  t.same(served, alone);
  const [dry, pushed, exported, unknown, explained] = alone;
  t.match(dry.stdout, /^\+ create Device ci-1 "rack0"\n.*dry run/s);
  t.match(JSON.parse(pushed.stdout), {
    received: 5,
    created: 3,
    updated: 0,
    unchanged: 0,
    held: 1,
    rejected: 1,
    skipped: 0,
    retired: 0,
  });
  t.match(pushed.stderr, /rejected nämé "1".jsonl, line 4: .*\nwarning: 1 record is held/);
  t.equal(JSON.parse(exported.stdout).length, 3);
  t.match(unknown, { code: 2, stderr: /no source "b"/ });
  t.match(explained.stdout, /^Held: a:\\u001b\[2J/, 'source data cannot steer the terminal');
});

t.test('a wrong call exits with 2, and a target that is not reached with 1', async (t) => {
  const site = new CommandSite(t, {
    sources: { a: { type: 'file' } },
    targets: { broken: { type: 'file', path: '.' } },
  });
  site.write('a.jsonl', fleet(1));
  const calls = [
    ['psuh'],
    ['push', 'a', 'absent.jsonl'],
    ['status', '--config', 'absent.json'],
    ['push', 'a', 'a.jsonl'],
  ];
  const outcomes = await Promise.all(calls.map((args) => site.attempt(...args, '--json')));
  t.match(
    outcomes.map(({ code, stdout }) => [code, JSON.parse(stdout)]),
    [
      [2, { error: { code: 'WRONG_CALL' } }],
      [2, { error: { code: 'FILE_UNREADABLE' } }],
      [2, { error: { code: 'NO_CONFIG' } }],
      [1, { created: 1 }],
    ],
  );
  t.match((await site.json('status')).targets, [{ queued: 1, failure: { message: /Cannot write/ } }]);
});

t.test('the API wants its token for all but /healthz, and speaks TLS', async (t) => {
  const site = new CommandSite(t, {
    http: { port: 0, tls: { certFile: 'cert.pem', keyFile: 'key.pem' } },
    sources: { a: { type: 'file' } },
  });
  const subject = ['-subj', '/CN=bridge', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', site.path('key.pem')];
  const issue = () =>
    execFileSync('openssl', ['req', '-x509', ...key, ...subject, '-out', site.path('cert.pem')], { stdio: 'ignore' });
  issue();
  const { url, output } = await site.start();
  const dispatcher = new Dispatcher({ connect: { ca: readFileSync(site.path('cert.pem')) } });
  t.teardown(() => dispatcher.close());
  const token = site.read('data/token').trim();
  const call = async (path, { bearer = token, body } = {}) => {
    const headers = {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const response = await request(url + path, { dispatcher, headers, body, method: body ? 'POST' : 'GET' });
    return [response.statusCode, await response.body.json()];
  };
  t.same(
    ['data/token', 'data/daemon.json', 'data/state', 'data/staging'].map(
      (name) => statSync(site.path(name)).mode & 0o077,
    ),
    [0, 0, 0, 0],
  );
  t.match(await call('/healthz', { bearer: '' }), [200]);
  for (const path of ['/api/status', '/healthz/more'])
    for (const bearer of ['', 'wrong']) t.match(await call(path, { bearer }), [401]);

  await site.run('push', 'a', site.write('a.jsonl', fleet(2)));
  t.match(await call('/api/status'), [200, { daemon: true, cis: { active: 2 } }]);
  const body = JSON.stringify([{ entity_type: 'Device', properties: { SerialNumber: 'sgh1x', OsName: 'RHEL' } }]);
  t.match(await call('/api/identify', { body }), [
    200,
    { entitiesToUpdate: [{ properties: { Id: 'ci-2', HostName: 'rack1' } }] },
  ]);
  for (const wrong of ['{"entities":[]}', '[{'])
    t.match(await call('/api/identify', { body: wrong }), [400, { error: { message: String } }]);
  t.match(await call('/api/operations/export', { body: '{}' }), [404], 'the API’s token runs no command');
  t.notMatch(output(), token);
  issue();
  const { checks } = JSON.parse((await site.attempt('doctor', '--json')).stdout);
  t.match(checks.find(({ subject }) => subject === 'http').warnings.join(), /not using/, 'a renewed certificate');
  t.strictSame((await site.json('reload')).changed, ['http']);
});

t.test('a push that is killed is finished by the next, and each change is written once', async (t) => {
  const site = new CommandSite(t, { sources: { a: { type: 'file', snapshot: true } } });
  const count = 6000;
  site.write('one.jsonl', fleet(count));
  const push = site.spawn('push', 'a', 'one.jsonl');
  await eventually(() => statSync(site.path('changes.jsonl'), { throwIfNoEntry: false })?.size > 0);
  await push.stop('SIGKILL');

  const daemon = await site.start();
  const served = site.spawn('push', 'a', site.write('two.jsonl', fleet(count, 'RHEL')));
  await eventually(() => /a: 6,000 records/.test(daemon.output()));
  await daemon.stop('SIGKILL');
  await served.exited;

  t.match(
    await site.json('push', 'a', 'two.jsonl'),
    { unchanged: count },
    'the dead daemon’s address misleads no command',
  );
  const lines = site.journal().map(({ op, id, attributes }) => `${op} ${id} ${attributes.OsName}`);
  t.equal(new Set(lines).size, lines.length);
  t.same(
    [/^create/, /RHEL$/].map((pattern) => lines.filter((line) => pattern.test(line)).length),
    [count, count],
  );
});

t.test('a terminal gets a progress bar', async (t) => {
  const site = new CommandSite(t, { sources: { a: { type: 'file' } } });
  site.write('a.jsonl', fleet(2000));
  const command = `"${process.execPath}" "${site.bin}" push a a.jsonl`;
  const screen = execFileSync('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    cwd: site.folder,
    encoding: 'utf8',
  });
  t.match(screen, /identifying \[#+-*\] \d+%.*a: 2,000 records: 2,000 created/s);
});
