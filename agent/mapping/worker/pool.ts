import { EventEmitter, once, setMaxListeners } from 'node:events';
import { ProcessRunner, type Runner, ThreadRunner } from './runner.js';

const MAX_BUSY = 4;
const MAX_IDLE = 8;
const IDLE_TIME = 60_000;

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);

/** Aborted when the process is shutting down. */
export const workersStopped: AbortSignal = stopping.signal;

/** Ends every task, also those of callers that have no signal to give. */
export const stopWorkers = (): void => stopping.abort();

/**
 * Lends each task a runner of its own, so that terminating a runner harms no other task. Mappings without scripts share
 * threads. A mapping with scripts gets a process, which is reused only for the same scripts.
 */
export class Pool {
  readonly #main: string;
  /** The oldest first. */
  readonly #idle = new Map<Runner, { scripts: string | undefined; expiry: NodeJS.Timeout }>();
  readonly #events = new EventEmitter<{ released: [] }>().setMaxListeners(0);
  #busy = 0;

  /** `main` is the path of the workers' entry point, which calls `serveTasks`. */
  constructor(main: string) {
    this.#main = main;
  }

  /** `scripts` is a digest of those that the task runs. */
  async acquire(scripts: string | undefined, signal: AbortSignal): Promise<Runner> {
    signal.throwIfAborted();
    while (this.#busy >= MAX_BUSY) await once(this.#events, 'released', { signal });
    const runner = [...this.#idle].findLast(([, entry]) => entry.scripts === scripts)?.[0] ?? this.#start(scripts);
    this.#forget(runner);
    this.#busy += 1;
    runner.setBusy(true);
    return runner;
  }

  /** Starts a thread ahead of a task that is about to come, unless there is a runner already. */
  warmUp(): void {
    if (this.#busy + this.#idle.size === 0) this.#keep(this.#start(undefined), undefined);
  }

  /** Keeps a runner that has ended its task for the next one, and terminates any other. */
  async release(runner: Runner, scripts: string | undefined, hasEnded: boolean): Promise<void> {
    if (hasEnded) this.#keep(runner, scripts);
    else await runner.terminate();
    this.#busy -= 1;
    this.#events.emit('released');
  }

  #keep(runner: Runner, scripts: string | undefined): void {
    runner.setBusy(false);
    this.#idle.set(runner, { scripts, expiry: setTimeout(() => this.#retire(runner), IDLE_TIME).unref() });
    const [oldest] = this.#idle.keys();
    if (oldest && this.#idle.size > MAX_IDLE) this.#retire(oldest);
  }

  #start(scripts: string | undefined): Runner {
    const runner: Runner = scripts === undefined ? new ThreadRunner(this.#main) : new ProcessRunner(this.#main);
    return runner.on('exit', () => this.#retire(runner));
  }

  #forget(runner: Runner): void {
    clearTimeout(this.#idle.get(runner)?.expiry);
    this.#idle.delete(runner);
  }

  #retire(runner: Runner): void {
    this.#forget(runner);
    void runner.terminate();
  }
}
