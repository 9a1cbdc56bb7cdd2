import type { EventEmitter } from 'node:events';
import type { Staging } from '../../staging/staging.js';
import type { CompleteRun } from '../../staging/types.js';
import type { Config } from '../config/load-config.js';
import type { Events } from '../events/events.js';
import type { TextIndex } from '../search/text-index.js';
import type { Job } from '../state/job.js';
import type { ReadOnlyStore } from '../state/state-store.js';
import type { Log } from '../support/log.js';
import type { Progress } from '../sync/core/context.js';
import type { Delivery } from '../sync/deliver/deliver.js';
import type { JobRunner } from '../sync/jobs/job-runner.js';
import type { UnreadableRun } from '../sync/jobs/take-run.js';
import type { Tickets } from '../tickets/ticket-writer.js';
import type { AuditTrail } from './audit-trail.js';
import type { Channels } from './channels.js';
import type { Clock } from './clock.js';
import type { DataFolder } from './data-folder.js';
import type { DiskGuard } from './disk-guard.js';
import type { MappingVersions } from './mapping-versions.js';
import type { Sources } from './sources.js';
import type { Syncer } from './syncer.js';
import type { Targets } from './targets.js';
import type { TaskMonitor } from './task-monitor.js';
import type { Tokens } from './tokens.js';
import type { UnreadableRuns } from './unreadable-runs.js';

/**
 * The open parts of one process, as `openAgent` puts them together. Nothing takes all of them: a function names those
 * that it needs, with `Pick` if they are many.
 */
export interface Runtime extends Environment {
  readonly clock: Clock;
  readonly jobs: JobRunner;
  readonly sync: Syncer;
  readonly unreadable: UnreadableRuns;
  readonly sources: Sources;
  readonly channels: Channels;
  readonly targets: Targets;
  readonly tasks: TaskMonitor;
  readonly tickets: Tickets;
  /** Loads the topics and listeners when first called. */
  readonly events: () => Promise<Events>;
  readonly textIndex: TextIndex;
  readonly tokens: Tokens;
  readonly audit: AuditTrail;
  readonly mappingVersions: MappingVersions;
}

/** Tells onlookers what is going on: the log, the metrics, progress bars and the daemon's loops. */
export type Activity = EventEmitter<{
  progress: [Progress];
  run: [CompleteRun, Job];
  upkeep: [Job];
  unreadable: [CompleteRun, UnreadableRun];
  delivery: [target: string, Delivery];
  /** A channel was created. */
  source: [name: string];
  /** Something is staged, and nobody waits for it. */
  staged: [];
  /** An operation has ended, and the outboxes may have grown. */
  changed: [];
}>;

/** What every part of the runtime is made with. */
export interface Environment {
  /** Its `sources` follow the channels that are created and deleted. */
  readonly config: Config;
  /** False in a command, which opens the stores for one operation. */
  readonly isDaemon: boolean;
  readonly log: Log;
  readonly now: () => number;
  /** Aborted when all work must stop at its next safe point. */
  readonly signal: AbortSignal;
  readonly activity: Activity;
  readonly folder: DataFolder;
  readonly disk: DiskGuard;
  readonly store: ReadOnlyStore;
  readonly staging: Staging;
}
