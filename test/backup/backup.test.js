import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { gunzipSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { State } from '../../dist/agent/state/state.js';
import { startSmax } from '../simulators/smax.js';
import { backUp, goBack, restoreInto } from '../support/backup.js';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { device, Estate, levelStoreOf } from '../support/estate.js';

const SIGNATURE = 'cmdb-bridge backup 1\n';
const SOURCES = { a: { type: 'file' }, b: { type: 'file' } };

const host = (name, more) => device(name, { HostName: name, SerialNumber: `SN-${name}-7781`, ...more });
const hosts = (count) => Array.from({ length: count }, (_, number) => host(`host${number}`));
const modeOf = (path) => statSync(path).mode & 0o777;

/** A closed estate in another folder. */
function elsewhere(t, config = { sources: SOURCES }) {
  const estate = new Estate(t, config);
  t.teardown(() => estate.close());
  return estate;
}

t.test('a backup through the daemon gives the same agent on another machine', async (t) => {
  const config = { sources: { ...SOURCES, posts: { type: 'http' } } };
  const site = new CommandSite(t, config);
  t.match(await site.attempt('backup', 'copy'), { code: 2, stderr: /no store to back up/ });
  const daemon = await site.start();
  const token = site.read('data/intake/posts/token');
  const body = toJsonLines([host('wëb\u2028😀'), host('db')]);
  await fetch(`${daemon.url}/intake/posts`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token.trim()}` },
    body,
  });
  await site.run('pin', 'posts:db', 'Owner', 'the database team');

  site.write('notes.txt', 'not a backup');
  t.match(await site.attempt('backup', 'notes.txt'), { code: 2, stderr: /not a backup, so it was left/ });
  t.equal(site.read('notes.txt'), 'not a backup');
  site.write('copy', `${SIGNATURE}an earlier one`);
  t.same(await site.json('backup', 'copy'), { file: site.path('copy'), bytes: statSync(site.path('copy')).size });
  t.equal(modeOf(site.path('copy')), 0o600);
  t.notMatch(readdirSync(site.folder).join(), /partial/);
  t.match(await site.attempt('restore', 'copy'), { code: 2, stderr: /The daemon is running/ });

  const other = new CommandSite(t, config);
  t.match(await other.json('restore', site.path('copy')), { cis: { active: 2 }, resent: 0, lostIds: 0 });
  t.same(readdirSync(other.path('data')).sort(), ['intake', 'staging', 'state', 'token']);
  t.same([other.read('data/token'), other.read('data/intake/posts/token')], [site.read('data/token'), token]);
  t.same(
    ['data', 'data/state', 'data/token'].map((path) => modeOf(other.path(path))),
    [0o700, 0o700, 0o600],
  );
  const cis = await other.cis();
  t.same(cis, await site.cis());
  t.equal(cis[1].attributes.Owner, 'the database team');
});

t.test('decisions, staging and the next ids carry over, and no line is written twice', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', [host('web'), host('db')]);
  await estate.push('b', [host('web')]);
  await estate.decide('split', { ref: 'b:web' });
  const other = elsewhere(t);
  cpSync(estate.path('changes.jsonl'), other.path('changes.jsonl'));
  await restoreInto(other, await backUp(estate));
  await other.reopen();
  for (const name of ['decision-list', 'staging-list']) t.same(await other.call(name), await estate.call(name));
  for (const one of [estate, other]) {
    await one.push('b', [host('web', { Location: 'Oslo' }), host('new')]);
    await one.call('replay', { source: 'a' });
  }
  t.same(await other.groups(), ['a:db', 'a:web', 'b:new', 'b:web']);
  t.same(await other.cis(), await estate.cis());
  // Each machine has made its own last run, at its own time.
  const linesOf = (one) => one.journal().map(({ at: _, cause, ...line }) => [line, cause.replace(/^run \d+/, 'run')]);
  t.same(linesOf(other), linesOf(estate));
});

t.test('a backup in the middle of a run resumes it', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  const store = levelStoreOf(estate.agent);
  const backups = [];
  const write = store.write.bind(store);
  store.write = async (...writes) => {
    await write(...writes);
    if (new State(store).job) backups.push(readFileSync(await backUp(estate)));
  };
  await estate.push('a', hosts(2100));
  store.write = write;
  t.ok(backups.length > 0);
  const cis = JSON.stringify(await estate.cis());
  for (const backup of new Set([backups[0], backups.at(-1)])) {
    const other = elsewhere(t);
    // The journal has all that the first machine went on to write.
    cpSync(estate.path('changes.jsonl'), other.path('changes.jsonl'));
    t.match(await restoreInto(other, other.write('backup', backup)), { lostIds: 0, resent: 0 });
    await other.reopen();
    await other.push('b', []);
    t.ok(JSON.stringify(await other.cis()) === cis);
    t.equal(other.journal().length, 2100);
  }
});

t.test("a channel's password follows it to another folder", async (t) => {
  const estate = await Estate.open(t, SOURCES);
  const sasl = { mechanism: 'plain', username: 'bridge', password: 'channel-pa55word' };
  const settings = { type: 'kafka', brokers: ['127.0.0.1:1'], topic: 'hosts', sasl };
  await estate.agent.channels.create('stream', settings);
  const other = elsewhere(t);
  await restoreInto(other, await backUp(estate));
  rmSync(estate.path('data/secrets'), { recursive: true });
  await other.reopen();
  t.equal(other.agent.config.sources.stream.sasl.password.reveal(), sasl.password);
});

t.test('an older backup gives no id to a second machine, and corrects its targets', async (t) => {
  const smax = await startSmax(t);
  const targets = { journal: { type: 'file', path: 'changes.jsonl' }, smax: smax.settings };
  const estate = await Estate.open(t, SOURCES, { targets });
  await estate.push('a', [host('web'), host('db')]);
  const file = await backUp(estate);
  await estate.push('a', [host('web', { Location: 'Oslo' }), host('later')]);
  await estate.push('a', [{ key: 'db', deleted: true }]);
  const before = estate.journal().length;

  t.match(await goBack(estate, file), { resent: 2, lostIds: 1, cis: { active: 2, missing: 1 } });
  await estate.push('a', [host('other'), host('later')]);
  const lines = estate.journal();
  t.same(
    lines
      .slice(before)
      .map(({ op, id, attributes }) => `${op} ${id} ${attributes.HostName} ${attributes.Location ?? '-'}`)
      .sort(),
    ['create ci-4 other -', 'create ci-5 later -', 'retire ci-3 later -', 'update ci-1 web -', 'update ci-2 db -'],
  );
  t.ok(lines.slice(before).every(({ revision }) => revision > lines[before - 1].revision));
  t.match(await estate.ci('ci-3'), { status: 'missing', members: { length: 0 } });

  await estate.call('plan', { target: 'smax', apply: true });
  const records = smax.records('Device').map(({ HostName, Missing }) => `${HostName}${Missing ? ' missing' : ''}`);
  t.same(records.sort(), ['db', 'later', 'other', 'web'], 'SMAX has each machine once');

  t.match(await goBack(estate, file), { lostIds: 3 }, 'also the second time');
  await estate.push('a', [host('third')]);
  t.equal((await estate.ci('a:third')).id, 'ci-6');
  await estate.reopen({ a: { priority: 5 } }, { targets: { fresh: { type: 'file', path: 'fresh.jsonl' } } });
  await estate.push('a', []);
  t.same(
    estate.journal('fresh.jsonl').map(({ id }) => id),
    ['ci-1', 'ci-2', 'ci-6'],
    'a new target hears nothing of the lost ids',
  );
});

t.test('a target that cannot be read stops the restore, unless it is skipped', async (t) => {
  const file = await backUp(await Estate.open(t, SOURCES));
  const other = elsewhere(t);
  mkdirSync(other.path('changes.jsonl'));
  await t.rejects(restoreInto(other, file), { code: 'TARGET_UNREAD' });
  t.same(readdirSync(other.path('data')), []);
  await t.rejects(restoreInto(other, file, ['jurnal']), { hint: /Did you mean "journal"/ });
  await t.resolves(restoreInto(other, file, ['journal']));
});

t.test('a file that is not a whole backup leaves dataDir empty', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', hosts(50));
  const whole = readFileSync(await backUp(estate));
  const lines = gunzipSync(whole.subarray(SIGNATURE.length)).toString();
  const packed = (text) => Buffer.concat([Buffer.from(SIGNATURE), gzipSync(text)]);
  const flipped = (at) => whole.map((byte, position) => (position === at ? byte ^ 1 : byte));
  const other = elsewhere(t);
  const outside = JSON.stringify({ kind: 'file', path: 'secrets/../../../../escaped', base64: '' });
  const cases = [
    ['NOT_A_BACKUP', '', '{"op":"create"}\n'],
    ['BACKUP_FORMAT', 'cmdb-bridge backup 2\n'],
    ['STORE_FORMAT', packed(lines.replace('{"kind":"end"}', '{"kind":"state","pairs":[["format","999"]]}\n$&'))],
    ['BACKUP_DAMAGED', SIGNATURE, whole.subarray(0, whole.length >> 1), whole.subarray(0, -1)],
    ['BACKUP_DAMAGED', flipped(100), flipped(whole.length >> 1), flipped(whole.length - 6)],
    ['BACKUP_DAMAGED', packed(lines.replace('{"kind":"end"}\n', '')), packed(`${outside}\n${lines}`)],
  ];
  mkdirSync(other.path('data'));
  for (const [code, ...contents] of cases) {
    for (const content of contents) {
      await t.rejects(restoreInto(other, other.write('backup', content)), { code });
      t.same(readdirSync(other.path('data')), []);
    }
  }
  t.notOk(existsSync(other.path('escaped')));
});

t.test('a killed restore leaves nothing that opens, and can be run again', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', hosts(3));
  const file = await backUp(estate);
  // A target that never answers holds the restore in its last step.
  let isAsked = false;
  const broker = createServer((socket) => {
    isAsked = true;
    socket.on('error', () => {}).resume();
  }).listen(0, '127.0.0.1');
  t.teardown(() => broker.close());
  await eventually(() => broker.listening);
  const bus = { type: 'kafka', brokers: [`127.0.0.1:${broker.address().port}`], topic: 'cis', timeout: '5m' };
  const other = elsewhere(t, { sources: SOURCES, targets: { bus } });
  const command = new CommandSite(t).spawn('restore', file, '--config', other.configFile);
  await eventually(() => isAsked);
  await t.rejects(restoreInto(other, file), { code: 'STORE_BUSY' });
  await command.stop('SIGKILL');
  await t.rejects(other.reopen(SOURCES), { code: 'RESTORE_UNFINISHED' });

  // As a kill between two of its last renames leaves it.
  other.write('data/restoring/moving', '');
  renameSync(other.path('data/restoring/data/state'), other.path('data/state'));
  await t.rejects(other.reopen(), { code: 'RESTORE_UNFINISHED' });
  await restoreInto(other, file);
  await other.reopen();
  t.same(await other.cis(), await estate.cis());
});
