import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CommandSite, eventually, projectRoot, toJsonLines } from '../../support/command.js';
import { checksOf, verdictsOf } from '../../support/doctor.js';
import { device, Estate, many } from '../../support/estate.js';
import { nativeRecord, sourceSuite } from '../../support/source-suite.js';

const node = (script, ...args) => [process.execPath, '-e', script, ...args];

async function open(t, settings, files = {}) {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  for (const [name, text] of Object.entries(files)) chmodSync(estate.write(name, text), 0o755);
  await estate.reopen({ tool: { type: 'command', ...settings } });
  return { estate, push: () => estate.call('push', { source: 'tool' }) };
}

function isRunning(pid) {
  return existsSync(`/proc/${pid}/fd/1`);
}

sourceSuite(t, 'command', async (_, estate) => {
  estate.write('hosts.jsonl', '');
  return {
    settings: { type: 'command', command: ['cat', 'hosts.jsonl'], schedule: '* * * * * *' },
    offer: (hosts) => void estate.write('hosts.jsonl', toJsonLines(hosts.map(nativeRecord))),
  };
});

t.test('it gets its arguments as they are, and only its own variables', async (t) => {
  const script = `console.log(JSON.stringify({ class: 'Device', key: '1',
    attributes: { HostName: 'a1', Description: process.argv[1], Model: Object.keys(process.env).join() } }))`;
  const { estate, push } = await open(t, { command: node(script, '$HOME; echo `x` *'), env: { ONLY: 'this' } });
  await push();
  t.match((await estate.cis())[0].attributes, { Description: '$HOME; echo `x` *', Model: /^ONLY$/ });
});

t.test('its output may be in any format of a file', async (t) => {
  const mapping = join(projectRoot, 'mappings/sccm.xml');
  const rows = [1, 2].map((n) => ({ ResourceID: n, Name0: `pc${n}`, SerialNumber0: `CZJ${n}X` }));
  const csv = 'ResourceID,Name0,SerialNumber0\r\n1,pc1,CZJ1X\r\n2,pc2,CZJ2X';
  const outputs = [
    `${csv}\r\n`,
    csv.replace('pc2', 'PC2'),
    Buffer.from(`\uFEFF${csv}`, 'utf16le'),
    toJsonLines(rows),
    JSON.stringify({ rows }, null, 2),
  ];
  const { estate, push } = await open(t, { command: ['cat', 'output'], mapping });
  for (const output of outputs) {
    estate.write('output', output);
    t.match(await push(), { received: 2, rejected: 0, retired: 0 });
  }
  t.strictSame(await estate.groups(), ['tool:1', 'tool:2']);
});

t.test('a run that fails takes no effect, and shows the end of its errors without its secrets', async (t) => {
  const rows = many(4, (n) => device(`${n}`, { HostName: `host${n}` }));
  const { estate, push } = await open(
    t,
    { command: ['./export.sh'], env: { PASSWORD: 'hunter-22' }, timeout: '2s' },
    { 'export.sh': '#!/bin/sh\ncat rows\n', rows: toJsonLines(rows) },
  );
  await push();
  const endings = [
    [
      'seq 9999 >&2; echo "no login for $PASSWORD" >&2; exit 3',
      /^export.sh exited with 3, .* It said: ….{900,1000} 9999 no login for \[secret\]$/,
    ],
    ['sleep 600 & exit 4', /exited with 4/],
    ['kill -9 $$', /was ended by SIGKILL/],
    ['sleep 600 &', /ended, but something that it had started still held its output open after 2 s/],
    ['kill -9 $PPID', /lost the process that started it \(SIGKILL\)/],
    ['kill 0', /was ended by SIGTERM/],
    ['kill -9 0', /was ended by SIGKILL/],
    ['exec >&- 2>&-; sleep 600', /was stopped after 2 s/],
    ['trap "" TERM; echo slow >&2; sleep 600 & echo $! > pid; wait', /was stopped after 2 s, .* It said: slow$/],
  ];
  for (const [ending, message] of endings) {
    estate.write('export.sh', `#!/bin/sh\nhead -3 rows\n${ending}\n`);
    await t.rejects(push(), { message });
  }
  await eventually(() => !isRunning(estate.read('pid').trim()), 'what the script started has ended');
  estate.write('export.sh', '#!/bin/sh\ncat rows; echo "ERROR: lost" >&2\n');
  t.match(await push(), { warnings: [/exited with 0, but said: ERROR: lost/] });
  estate.write('export.sh', '#!/bin/sh\r\ncat rows\r\n');
  await t.rejects(push(), { message: /could not be started/, hint: /lines end in LF/ });
  t.strictSame([(await estate.groups()).length, readdirSync(estate.path('data/scratch'))], [4, []]);
});

t.test('a script can open its outputs by name, and end its own process group', async (t) => {
  const rows = toJsonLines(many(3, (n) => device(`${n}`, { HostName: `host${n}` })));
  const script = `#!/bin/bash
    set -euo pipefail
    trap 'trap "" TERM; kill -- -$$' EXIT
    sleep 600 &
    echo starting > /dev/stderr
    head -1 rows; sed -n 2p rows > /dev/stdout; tail -1 rows`;
  const { push } = await open(t, { command: ['./export.sh'] }, { 'export.sh': script, rows });
  t.match(await push(), { received: 3, warnings: [/said: starting$/] });
});

t.test('what a script has started gets time to clean up', async (t) => {
  const script = `#!/bin/sh
    sh -c 'trap "sleep 0.2; touch cleaned; exit" TERM; touch ready; sleep 600 & wait' &
    until [ -e ready ]; do sleep 0.05; done
    exit 1`;
  const { estate, push } = await open(t, { command: ['./export.sh'] }, { 'export.sh': script });
  await t.rejects(push(), { message: /exited with 1/ });
  t.ok(existsSync(estate.path('cleaned')));
});

t.test('without mkfifo, the error says what is needed', async (t) => {
  const site = new CommandSite(t, { sources: { tool: { type: 'command', command: ['/bin/true'] } } });
  site.env = { PATH: site.path('no-programs') };
  t.match((await site.attempt('push', 'tool')).stderr, /pipes .* could not be made.*needs "mkfifo" on its PATH/s);
});

t.test('a variable is masked within a word, and an ordinary one masks nothing else', async (t) => {
  const env = { DB_PW: 'Hunter2Hunter2', SORT_KEY: 'name', CERTIFICATES: 'QUJD'.repeat(10_000) };
  const command = ['/bin/sh', '-c', 'echo "mysql -p$DB_PW: bad hostname" >&2; exit 1'];
  const site = new CommandSite(t, { sources: { tool: { type: 'command', command, env } } });
  t.match((await site.attempt('push', 'tool')).stderr, /mysql -p\$DB_PW: bad hostname/);
});

t.test('a program does not outlive the agent', async (t) => {
  const site = new CommandSite(t, {
    sources: { tool: { type: 'command', command: ['timeout', '600', 'sh', '-c', 'echo $$ > pid; exec sleep 600'] } },
  });
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    site.write('pid', '');
    const daemon = await site.start();
    const pid = await eventually(() => site.read('pid').trim());
    t.ok(isRunning(pid));
    await daemon.stop(signal);
    await eventually(() => !isRunning(pid), `it ends after ${signal}`);
  }
});

t.test('nor if the agent dies at the moment when it has started a process', async (t) => {
  const command = ['sh', '-c', 'echo $$ > pid; exec sleep 600'];
  const site = new CommandSite(t, { sources: { tool: { type: 'command', command, timeout: '1s' } } });
  const preload = `import { ChildProcess } from 'node:child_process';
    import { appendFileSync } from 'node:fs';
    const { spawn } = ChildProcess.prototype;
    let left = Number(process.env.DIE_AFTER);
    ChildProcess.prototype.spawn = function (options) {
      const result = spawn.call(this, options);
      appendFileSync('started', this.pid + ' ');
      if (--left === 0) process.kill(process.pid, 'SIGKILL');
      return result;
    };`;
  const NODE_OPTIONS = `--import=${site.write('die.mjs', preload)}`;
  let kills = 0;
  for (let DIE_AFTER = 1; DIE_AFTER === kills + 1; DIE_AFTER++) {
    for (const file of ['started', 'pid']) site.write(file, '');
    site.env = { NODE_OPTIONS, DIE_AFTER };
    if ((await site.attempt('push', 'tool')).code === 'SIGKILL') kills++;
    const pids = () => `${site.read('started')} ${site.read('pid')}`.trim().split(/\s+/);
    await eventually(() => !pids().some(isRunning), `all has ended after a death at process ${DIE_AFTER}`);
  }
  t.ok(kills > 0);
});

t.test('doctor looks for the program, and does not run it', async (t) => {
  const sources = { absent: ['no-such-program'], unsplit: ['ls -l'], plain: ['./agent.config.json'] };
  const entries = Object.entries(sources).map(([name, command]) => [name, { type: 'command', command }]);
  t.strictSame(await verdictsOf(t, 'sources', Object.fromEntries(entries)), {
    absent: 'files',
    unsplit: 'files',
    plain: 'files',
  });
  const site = new CommandSite(t, { sources: { tool: { type: 'command', command: ['touch', 'ran'] } } });
  t.strictSame([(await checksOf(site))['sources.tool'].status, existsSync(site.path('ran'))], ['ok', false]);
});

t.test('only the configuration file can define one', async (t) => {
  const estate = await Estate.open(t, {});
  await t.rejects(estate.call('channel-create', { name: 'tool', settings: { type: 'command', command: ['true'] } }), {
    message: /type/,
  });
});

t.test('a draft runs it', async (t) => {
  const site = new CommandSite(t, {
    sources: { tool: { type: 'command', command: ['cat', 'output'], mapping: 'm.xml' } },
  });
  site.write('output', 'id,Host Name,Serial Number\n1,pc1,CZJ1X1Q\n2,pc2,CZJ2X2Q\n');
  await site.run('mapping', 'draft', '--source', 'tool', '--out', 'm.xml');
  t.match(await site.json('push', 'tool'), { created: 2 });
});
