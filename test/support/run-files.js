// Runs the named test files, or all, and shows the output of those that fail. tap's own runner would add seconds to
// each file, for loaders that plain JavaScript does not need, and goes by the alphabet.
import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { projectRoot } from './command.js';

/** These start first, so that none is left to run alone at the end. */
const LONGEST = [
  'install',
  'kafka',
  'reference',
  'crash',
  'crash-undo',
  'mistakes',
  'rabbitmq',
  'properties',
  'daemon',
  'target-suite',
  'alerts',
  'console',
];
/** One more than the cores, since many tests wait for a broker or a timer. */
const JOBS = Number(process.env.TEST_JOBS) || availableParallelism() + 1;
const SECONDS_FOR_A_FILE = 900;

function allFiles() {
  const folder = join(projectRoot, 'test');
  // test/run-netbox runs the folder that is left out.
  const isWanted = (name) => name.endsWith('.test.js') && !name.startsWith('netbox/');
  const names = readdirSync(folder, { recursive: true }).filter(isWanted);
  const longest = LONGEST.flatMap((first) => names.filter((name) => basename(name) === `${first}.test.js`));
  return [...new Set([...longest, ...names])].map((name) => join(folder, name));
}

const running = new Set();
process.once('SIGTERM', () => {
  for (const child of running) child.kill();
  process.exit(1);
});

function run(file) {
  const env = { ...process.env, TAP_TIMEOUT: String(SECONDS_FOR_A_FILE) };
  // tap's own time-out comes first, and says where the file hangs.
  const options = { env, timeout: (SECONDS_FOR_A_FILE + 30) * 1000, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [file], options, (error, stdout, stderr) => {
      running.delete(child);
      resolve({ error, stdout, stderr });
    });
    running.add(child);
  });
}

const waiting = process.argv.length > 2 ? process.argv.slice(2) : allFiles();
const totals = { passed: 0, failed: 0, skipped: 0 };

async function work() {
  while (waiting.length > 0) {
    const file = waiting.shift();
    const began = performance.now();
    const { error, stdout, stderr } = await run(file);
    const summary = /^# \{ total: .*\}$/m.exec(stdout)?.[0] ?? '';
    const count = (kind) => Number(new RegExp(`${kind}: (\\d+)`).exec(summary)?.[1] ?? 0);
    // A file that ends quietly, short of its summary, has not passed.
    const hasFailed = error || !summary || count('fail') > 0;
    totals.passed += count('pass');
    totals.skipped += count('skip');
    if (hasFailed) {
      totals.failed += count('fail') || 1;
      console.log(stdout.replace(/^ +ok \d.*\n/gm, '') + stderr);
    }
    const seconds = Math.round((performance.now() - began) / 1000);
    console.log(`${hasFailed ? 'FAIL' : 'ok  '} ${basename(file)}, ${seconds} s ${summary}`);
  }
}

await Promise.all(Array.from({ length: JOBS }, work));
console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
process.exitCode = totals.failed > 0 ? 1 : 0;
