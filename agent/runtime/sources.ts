import type { Staging } from '../../staging/staging.js';
import type { CompleteRun, Timestamp } from '../../staging/types.js';
import { pool, WORTH_A_WORKER } from '../sources/common/other-core.js';
import type { Facts, FetchingHost, SourceNotes, StreamHost } from '../sources/common/source.js';
import { hasSmallRuns } from '../sources/kinds.js';
import { State } from '../state/state.js';
import type { Reader, Store } from '../state/store.js';
import { describeError } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { redact } from '../support/secrets.js';
import { HOUR } from '../support/time.js';
import type { Progress, SourcePolicy } from '../sync/core/context.js';
import { LastErrors } from './last-errors.js';
import { type Parts, Registry } from './parts.js';
import type { Environment } from './runtime.js';
import type { SourceSlot } from './source-slot.js';

/** The open sources, and what the store keeps about each: its notes, its pause and its last error. */
export class Sources extends Registry<SourceSlot> {
  readonly errors: LastErrors;
  /** What decides between the sources' claims, in the order that breaks a tie of priority. */
  readonly policies: Map<string, SourcePolicy>;
  readonly #environment: Environment;
  readonly #store: Store;

  constructor(environment: Environment, store: Store, slots: Parts['sources']) {
    super('source', slots);
    this.#environment = environment;
    this.#store = store;
    this.errors = new LastErrors(environment, store, 'sourceFailures');
    this.policies = new Map(
      Object.entries(environment.config.sources).map(([name, settings]) => [
        name,
        policyOf(settings, hasSmallRuns(settings)),
      ]),
    );
  }

  /** With the source's files as they are saved now. */
  async refreshed(name: string): Promise<SourceSlot> {
    const slot = this.require(name);
    await slot.refresh(this.#environment.log);
    // A daemon has checked them as it started, and at each edit.
    if (!this.#environment.isDaemon) await slot.source.reader().checkScripts?.();
    return slot;
  }

  notes(name: string): SourceNotes {
    return notesOf(this.#store, name);
  }

  /** What the source is lent to stage runs. A dry run gives a `store` and a `staging` of its own. */
  host(source: string, options: Partial<HostOptions> = {}) {
    const { staging, log, signal, folder } = this.#environment;
    const { withScratch } = folder;
    return createSourceHost({ source, staging, store: this.#store, log, signal, withScratch, ...options });
  }

  async facts(name: string): Promise<Facts> {
    const { source } = this.require(name);
    return { ...source.describe(this.notes(name)), ...(await source.measure?.(this.#environment.signal)) };
  }

  /** When a person paused the source, if it is paused. */
  pausedSince(name: string): number | undefined {
    return new State(this.#store).sourcePauses.get(name);
  }

  /** Resolves once the source has stopped, so that nothing comes in afterwards. False if it was so already. */
  async setPaused(name: string, isPaused: boolean): Promise<boolean> {
    const slot = this.require(name);
    if (isPaused === (this.pausedSince(name) !== undefined)) return false;
    const state = new State(this.#store);
    state.sourcePauses.put(name, isPaused ? this.#environment.now() : undefined);
    await state.commit();
    await slot.interrupt();
    return true;
  }
}

const STREAM_WINDOW = HOUR;

export function policyOf(settings: SourcePolicy, isStream: boolean): SourcePolicy {
  const { window = isStream ? STREAM_WINDOW : undefined } = settings.changeBrake;
  return { ...settings, changeBrake: { ...settings.changeBrake, window } };
}

export function notesOf(store: Reader | Store, source: string): SourceNotes {
  const setAll: SourceNotes['setAll'] = (notes) => {
    const state = new State(store);
    const table = state.sourceNotes(source);
    for (const [name, value] of notes) table.put(name, value);
    return state.commit();
  };
  return {
    get: <T>(name: string) => new State(store).sourceNotes(source).get(name) as T | undefined,
    set: (name, value) => setAll([[name, value]]),
    setAll,
  };
}

/** The newest run of `source` that began after `since`. There is none if the disk refused it. */
async function runSince(staging: Staging, source: string, since: Timestamp): Promise<Timestamp | undefined> {
  for await (const run of staging.runs({ newestFirst: true })) {
    if (run.id <= since) break;
    if (run.source === source) return run.id;
  }
  return undefined;
}

const failedRuns = new WeakMap<Error, Timestamp | undefined>();

/** The run whose staging ended with this error, for the log. */
export const runEndedBy = (error: unknown): Timestamp | undefined => failedRuns.get(error as Error);

export interface HostOptions extends Pick<FetchingHost, 'withScratch'> {
  source: string;
  staging: Staging;
  store: Store;
  log: Log;
  signal: AbortSignal;
  onStaged?(run: CompleteRun): void;
  onProgress?(progress: Progress): void;
}

export function createSourceHost(options: HostOptions): FetchingHost & StreamHost {
  const { source, staging, store, log, signal, onStaged, onProgress } = options;
  const describeFailure = (error: unknown) =>
    signal.aborted ? 'The agent was stopped.' : redact(describeError(error));
  let streamed = 0;
  return {
    log: log.child({ source }),
    signal,
    withScratch: options.withScratch,
    notes: notesOf(store, source),
    requireRoom: () => staging.disk.require(0),
    probeStaging: (bytes) => staging.probe(bytes),
    checkpoint: () => staging.checkpoint(source),
    // It ignores the signal: a stream that is told to stop still stages and acknowledges what it holds.
    async stageDelta(delta) {
      const run = await staging.stageDelta(source, delta);
      streamed += run.records;
      onProgress?.({ stage: 'staging', done: streamed });
      onStaged?.(run);
      return run;
    },
    async stage({ snapshot }, fill) {
      let done = 0;
      const since = staging.latest;
      const staged = staging.stage(source, { snapshot, describeFailure }, (writer) =>
        fill({
          async append(chunk) {
            signal.throwIfAborted();
            const timestamp = await writer.append(chunk);
            done += chunk.records;
            if (done >= WORTH_A_WORKER) pool.warmUp();
            onProgress?.({ stage: 'staging', done });
            return timestamp;
          },
        }),
      );
      const run = await staged.catch(async (error) => {
        if (error instanceof Error)
          failedRuns.set(error, await runSince(staging, source, since).catch(() => undefined));
        throw error;
      });
      onStaged?.(run);
      return run;
    },
  };
}
