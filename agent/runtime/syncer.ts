import type { CompleteRun, Run, Timestamp } from '../../staging/types.js';
import { dateOf } from '../../staging/types.js';
import { IdSet } from '../state/id-set.js';
import type { Job } from '../state/job.js';
import { State } from '../state/state.js';
import type { Store } from '../state/store.js';
import { plural } from '../support/text.js';
import { DAY } from '../support/time.js';
import type { SyncContext } from '../sync/core/context.js';
import { alignTargets } from '../sync/deliver/outbox.js';
import { freeMissing } from '../sync/jobs/free-missing.js';
import { forgetHistory, forgetRuns, oldestApplied } from '../sync/jobs/retention.js';
import { type StagedInput, takeStaged } from '../sync/jobs/take-staged.js';
import { compactIndex } from '../sync/jobs/upkeep.js';
import { alertSink } from '../tickets/alert-sink.js';
import { Tickets } from '../tickets/ticket-writer.js';
import type { Environment, Runtime } from './runtime.js';
import { withOverlay } from './scratch.js';

/** After so many milliseconds, a daemon lets others have the store before it takes the next run. */
const SLICE = 1000;

type SyncerParts = Pick<Runtime, 'jobs' | 'sources' | 'targets' | 'unreadable' | 'audit'>;

export interface AppliedRun {
  run: CompleteRun;
  job: Job;
}

/** Work on claims and CIs, real or dry. `state` is for reading the store that `context` writes. */
export type SyncWork<T> = (context: SyncContext, state: State) => Promise<T>;

/**
 * Lets staged runs take effect, and runs other changes in their order: what was staged before a change comes first.
 * Any caller's pass applies every source's runs, so the pass that applies a run need not be its sender's.
 */
export class Syncer {
  readonly #environment: Environment;
  readonly #parts: SyncerParts;

  constructor(environment: Environment, parts: SyncerParts) {
    this.#environment = environment;
    this.#parts = parts;
  }

  /** Changes the store, once what is staged has taken effect. In a daemon, a long backlog does not all come first. */
  change<T>(work: SyncWork<T>): Promise<T> {
    return this.#afterSlice((context) => work(context, this.#environment.store.live()));
  }

  /** Lets everything staged so far take effect. Deliveries and other changes get their turns on the way. */
  async catchUp(): Promise<void> {
    const horizon = this.#environment.staging.latest;
    while (await this.#afterSlice(async (_, reached) => reached < horizon));
  }

  /** Runs `act`. Resolves to its result, and to the runs of `source`, or of any, that took effect meanwhile, in whichever pass. */
  async withAppliedRuns<T>(source: string | undefined, act: () => Promise<T>): Promise<[T, AppliedRun[]]> {
    const { activity } = this.#environment;
    const applied: AppliedRun[] = [];
    const add = (run: CompleteRun, job: Job) => run.source === (source ?? run.source) && applied.push({ run, job });
    activity.on('run', add);
    return [await act().finally(() => activity.off('run', add)), applied];
  }

  /** Runs `work` on an overlay of the store, and then shows `compare` the CIs that it changed. */
  dryRun<T>(
    work: SyncWork<T>,
    onProgress: SyncContext['onProgress'],
    compare: (changed: IdSet, before: State, after: State) => Promise<void>,
  ): Promise<T> {
    const { folder, now } = this.#environment;
    const { jobs } = this.#parts;
    const contextOn = (store: Store): SyncContext => {
      const alerts = alertSink(new Tickets(store, now), new State(store));
      return { ...jobs.context, store, alerts, targets: [], onProgress, onRewrite: undefined };
    };
    return jobs.withView((view) =>
      withOverlay(folder, view, async (caughtUp) => {
        // The real work would come after whatever is staged, so the dry run must too.
        await takeStaged(contextOn(caughtUp), { ...this.stagedInput(), onRun() {} });
        return withOverlay(folder, caughtUp, async (store) => {
          const changed = new IdSet();
          const result = await work({ ...contextOn(store), onChange: (ci) => changed.add(ci) }, new State(store));
          await compare(changed, new State(caughtUp), new State(store));
          return result;
        });
      }),
    );
  }

  /** How `takeStaged` reads the real staging with the sources' saved mappings. */
  stagedInput(): Required<Pick<StagedInput, 'staging' | 'readerOf' | 'isStuck' | 'onUnreadable'>> {
    const { sources, unreadable } = this.#parts;
    return {
      staging: this.#environment.staging,
      readerOf: (source) => sources.require(source).source.reader(),
      isStuck: (run) => unreadable.isSkipped(run),
      onUnreadable: (run, error) => unreadable.note(run, error),
    };
  }

  /** Deletes what is past its retention: staged runs that have taken effect, history, the audit trail and, if asked for, missing CIs. */
  async expireStaging(): Promise<Run[]> {
    const { staging, config, now, disk, activity, isDaemon } = this.#environment;
    const { jobs, audit, targets } = this.#parts;
    const { expired, freed } = await jobs.exclusively(async (context) => {
      const { store } = context;
      const state = new State(store);
      const cutoff = now() - config.staging.retention;
      const expired = await staging.expire(cutoff, ({ source, end }) => end <= state.source(source).cursor);
      if (expired.length > 0) await forgetRuns(store, staging, disk.canCompact());
      const freed = await this.#freeMissingIfDue(context, state);
      await compactIndex(context);
      await audit.expire(now() - config.audit.retention);
      await forgetHistory(store, now() - config.history.retention, disk.canCompact());
      return { expired, freed };
    });
    // The targets are sent nothing, but would look behind until they have dropped their bindings.
    if (freed > 0 && isDaemon) activity.emit('changed');
    else if (freed > 0) await targets.deliverAll();
    return expired;
  }

  /** Gives the number of CIs that it has freed. */
  async #freeMissingIfDue(context: SyncContext, state: State): Promise<number> {
    const { staging, config, now, activity, log } = this.#environment;
    const { freeMissingAfter } = config.history;
    if (!freeMissingAfter || Math.abs(now() - state.freedAt) < Math.min(DAY, freeMissingAfter / 10)) return 0;
    // A replay or a revert may need whatever a staged run has touched.
    let before = now() - freeMissingAfter;
    for await (const [source, progress] of state.sources.entries()) {
      const oldest = await oldestApplied(staging, source, progress);
      if (oldest) before = Math.min(before, dateOf(oldest).getTime());
    }
    const { job, freed } = await freeMissing(context, before);
    activity.emit('upkeep', job);
    if (freed > 0) log.info({ freed }, `Deleted ${plural(freed, 'missing or joined CI')} for good.`);
    return freed;
  }

  /** `reached` is the timestamp up to which the staged runs have been taken. */
  async #afterSlice<T>(work: (context: SyncContext, reached: Timestamp) => Promise<T>): Promise<T> {
    const { jobs, targets } = this.#parts;
    try {
      return await jobs.exclusively(async (context) => {
        await alignTargets(context, new Map([...targets].map(([name, { target }]) => [name, target.version])));
        return work(context, await this.#takeSlice(context));
      });
    } catch (error) {
      throw this.#environment.disk.explain(error);
    } finally {
      this.#environment.activity.emit('changed');
    }
  }

  #takeSlice(context: SyncContext): Promise<Timestamp> {
    const { isDaemon, activity } = this.#environment;
    const deadline = isDaemon ? performance.now() + SLICE : Infinity;
    const input = this.stagedInput();
    return takeStaged(context, {
      ...input,
      shouldYield: () => performance.now() > deadline,
      onRun: (run, job) => activity.emit('run', run, job),
      onUpkeep: (job) => activity.emit('upkeep', job),
      async onUnreadable(run, error) {
        await input.onUnreadable(run, error);
        activity.emit('unreadable', run, error);
      },
    });
  }
}
