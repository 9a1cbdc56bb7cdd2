import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));

export const show = (number, digits = 0) =>
  number.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const median = (numbers) => numbers.toSorted((x, y) => x - y)[numbers.length >> 1];

export async function seconds(act) {
  const start = performance.now();
  await act();
  return (performance.now() - start) / 1000;
}

/** Lends what the tests' helpers need of a test, and tears all down afterwards. */
export async function withTeardown(use) {
  const teardowns = [];
  try {
    return await use({ teardown: (act) => teardowns.unshift(act) });
  } finally {
    for (const teardown of teardowns) await teardown();
  }
}

/** In MB, without LevelDB's mapped files, which the system takes back as it needs. Zero once the process has ended. */
export function anonymousMemory({ pid }) {
  try {
    return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

/** In seconds, of all child processes that have ended. A busy machine changes it less than the time on the clock. */
export function processorTimeOfChildren() {
  const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(13);
  return (Number(user) + Number(system)) / 100;
}

/** Times a whole `push` process, and samples its memory. */
export async function timePush(site, ...args) {
  const start = performance.now();
  const push = site.spawn('push', ...args, '--json');
  let [output, memory] = ['', 0];
  push.child.stdout.on('data', (data) => {
    output += data;
  });
  const sampling = setInterval(() => {
    memory = Math.max(memory, anonymousMemory(push.child));
  }, 50);
  const code = await push.exited.finally(() => clearInterval(sampling));
  if (code !== 0) throw new Error(`The push exited with ${code}: ${push.output()}`);
  return { time: (performance.now() - start) / 1000, memory, report: JSON.parse(output) };
}

/** In seconds. A shared machine's speed drifts, so callers take it between their other measurements. */
export async function timeFloor(file) {
  const time = await seconds(() => execFileSync(process.execPath, [here('floor.js'), file, `${file}.floor`]));
  rmSync(`${file}.floor`, { recursive: true });
  return time;
}
