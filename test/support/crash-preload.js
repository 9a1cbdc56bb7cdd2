// Loaded into an agent with `node --import`. It counts the moments around each write by phase, and kills the process at
// the one that CRASH names: `{ diary, source, phase, moment }`. What it saw is appended to the file `diary`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import { appendFileSync, writeSync } from 'node:fs';
import { open } from 'node:fs/promises';
import binding from 'classic-level/binding.js';
import { Syncer } from '../../dist/agent/runtime/syncer.js';
import { Targets } from '../../dist/agent/runtime/targets.js';
import { Staging } from '../../dist/staging/staging.js';

const plan = JSON.parse(process.env.CRASH);
const task = new AsyncLocalStorage();
const moments = { any: 0 };
let isResolving = false;

const note = (entry) => appendFileSync(plan.diary, `${JSON.stringify(entry)}\n`);

function currentPhase() {
  const phase = task.getStore() ?? 'other';
  return phase === 'ingest' && isResolving ? 'resolve' : phase;
}

function pass(phase, what, lastAct) {
  moments.any += 1;
  moments[phase] = (moments[phase] ?? 0) + 1;
  if (moments[plan.phase] !== plan.moment) return;
  lastAct?.();
  note({ killed: { phase, what } });
  process.kill(process.pid, 'SIGKILL');
}

function wrap(owner, name, around) {
  const original = owner[name];
  if (typeof original !== 'function') throw new Error(`There is no "${name}" to watch.`);
  owner[name] = function (...args) {
    return around(() => original.apply(this, args), args, this);
  };
}

function watchWrite(owner, name, tear) {
  wrap(owner, name, async (write, args, self) => {
    const phase = currentPhase();
    pass(phase, `before ${name}`);
    if (tear) pass(phase, `within ${name}`, () => tear(self, args[0]));
    const result = await write();
    pass(phase, `after ${name}`);
    return result;
  });
}

wrap(Staging.prototype, 'stage', async (stage, [source]) => {
  const run = await task.run('staging', stage);
  // A daemon may also fetch from another source by itself.
  if (source === plan.source) note({ acknowledged: true });
  return run;
});
wrap(Syncer.prototype, 'catchUp', (work) => task.run('ingest', work));
wrap(Syncer.prototype, 'change', (work) => task.run('decision', work));
wrap(Targets.prototype, 'deliver', (work) => task.run('delivery', work));
wrap(Syncer.prototype, 'expireStaging', (work) => task.run('retention', work));
wrap(EventEmitter.prototype, 'emit', (emit, [event, progress]) => {
  if (event === 'run') isResolving = false;
  if (event === 'progress' && progress?.stage === 'identifying') isResolving = true;
  return emit();
});

for (const name of ['batch_write', 'batch_do', 'db_put', 'db_del', 'db_clear', 'db_compact_range']) {
  watchWrite(binding, name);
}

const someFile = await open(process.execPath);
watchWrite(Object.getPrototypeOf(someFile), 'appendFile', ({ fd }, text) => {
  const bytes = Buffer.from(text);
  writeSync(fd, bytes.subarray(0, Math.floor(bytes.length * 0.6)));
});
await someFile.close();

for (const [event, what] of Object.entries({ create: 'before', bodySent: 'within', headers: 'after' })) {
  subscribe(`undici:request:${event}`, ({ request }) => {
    if (request.method !== 'GET') pass('delivery', `${what} ${request.method}`);
  });
}

process.on('exit', () => note({ moments }));
