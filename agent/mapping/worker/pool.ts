import { EventEmitter, once, setMaxListeners } from 'node:events';
import { ProcessRunner, type Runner, ThreadRunner } from './runner.js';

const MAX_BUSY = 4;
const MAX_IDLE = 8;
const IDLE_TIME = 60_000;

/** The oldest first. */
const idle = new Map<Runner, { scripts: string | undefined; expiry: NodeJS.Timeout }>();
const pool = new EventEmitter<{ released: [] }>().setMaxListeners(0);
let busy = 0;

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);

/** Aborted when the process is shutting down. */
export const workersStopped: AbortSignal = stopping.signal;

/** Ends every task, also those of callers that have no signal to give. */
export const stopWorkers = (): void => stopping.abort();

/**
 * Lends a runner to one task, so that ending it harms no other. `scripts` identifies those that the task runs: they
 * get a process to themselves, while all other mappings share threads.
 */
export async function acquire(scripts: string | undefined, signal: AbortSignal): Promise<Runner> {
  signal.throwIfAborted();
  while (busy >= MAX_BUSY) await once(pool, 'released', { signal });
  const runner = [...idle].findLast(([, entry]) => entry.scripts === scripts)?.[0] ?? start(scripts);
  forget(runner);
  busy += 1;
  runner.setBusy(true);
  return runner;
}

/** Keeps a runner that has ended its task for the next one, and terminates any other. */
export async function release(runner: Runner, scripts: string | undefined, hasEnded: boolean): Promise<void> {
  if (hasEnded) {
    runner.setBusy(false);
    idle.set(runner, { scripts, expiry: setTimeout(retire, IDLE_TIME, runner).unref() });
    const [oldest] = idle.keys();
    if (oldest && idle.size > MAX_IDLE) retire(oldest);
  } else await runner.terminate();
  busy -= 1;
  pool.emit('released');
}

function start(scripts: string | undefined): Runner {
  const runner = scripts === undefined ? new ThreadRunner() : new ProcessRunner();
  return runner.on('exit', () => retire(runner));
}

function forget(runner: Runner): void {
  clearTimeout(idle.get(runner)?.expiry);
  idle.delete(runner);
}

function retire(runner: Runner): void {
  forget(runner);
  void runner.terminate();
}
