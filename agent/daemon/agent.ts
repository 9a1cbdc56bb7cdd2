import { EventEmitter, setMaxListeners } from 'node:events';
import { Staging } from '../../staging/staging.js';
import { type Config, requireResolved } from '../config/load-config.js';
import { Sessions } from '../console/sessions.js';
import { type Events, openEvents } from '../events/events.js';
import type { Services } from '../operations/common/operation.js';
import { DailyFigures } from '../reports/daily-figures.js';
import { AuditTrail } from '../runtime/audit-trail.js';
import { CallerPriority } from '../runtime/caller-priority.js';
import { Channels } from '../runtime/channels.js';
import { Clock } from '../runtime/clock.js';
import { DataFolder } from '../runtime/data-folder.js';
import { DiskGuard } from '../runtime/disk-guard.js';
import { MappingVersions } from '../runtime/mapping-versions.js';
import { closeParts, createParts, type Parts, readModel } from '../runtime/parts.js';
import type { Activity } from '../runtime/runtime.js';
import { Sources } from '../runtime/sources.js';
import { Syncer } from '../runtime/syncer.js';
import { Targets } from '../runtime/targets.js';
import { TaskMonitor } from '../runtime/task-monitor.js';
import { Tokens } from '../runtime/tokens.js';
import { UnreadableRuns } from '../runtime/unreadable-runs.js';
import { TextIndex } from '../search/text-index.js';
import { StateStore } from '../state/state-store.js';
import type { Log } from '../support/log.js';
import type { SyncContext } from '../sync/core/context.js';
import { JobRunner } from '../sync/jobs/job-runner.js';
import { adoptModelIfEmpty } from '../sync/jobs/recompute.js';
import { alertSink } from '../tickets/alert-sink.js';
import { Tickets } from '../tickets/ticket-writer.js';
import { serviceDesksOf } from './service-desks.js';

export interface AgentOptions {
  log: Log;
  /** True for `runDaemon`. */
  isDaemon?: boolean;
  /** True for a command, whose one operation has no readers beside it. */
  hasOneCaller?: boolean;
  now?: () => number;
}

/** The open stores with their sources and targets. A daemon keeps one running; a command without one opens its own. */
export interface Agent extends Services {
  readonly store: StateStore;
  readonly sessions: Sessions;
  readonly callers: CallerPriority;
  /** When the first of this process's agents was made. */
  readonly startedAt: number;
  reload?: Services['reload'];
  /** An agent on the same stores, with the same sessions. It must do no work before this one has retired. */
  successor(config: Config): Promise<Agent>;
  /** Takes up what earlier agents have stored: created channels, and new targets. */
  prepare(): Promise<void>;
  /** Asks this agent's work to stop at its next safe point. */
  stepDown(): void;
  /** Closes this agent's sources and targets, and leaves the stores open. */
  retire(): Promise<void>;
  /** Aborted by `stop`, whereas `signal` is also by `stepDown`. */
  readonly stopped: AbortSignal;
  /** Asks all work to stop at its next safe point, also that of successors. */
  stop(): void;
  close(): Promise<void>;
}

/** Checks every file before it touches `dataDir`. Rejects with LevelDB's lock error if another process has that. */
export async function openAgent(config: Config, options: AgentOptions): Promise<Agent> {
  const parts = await partsFor(config);
  const folder = new DataFolder(config.dataDir);
  const disk = new DiskGuard(config.dataDir, folder);
  let store: StateStore | undefined;
  let staging: Staging | undefined;
  let agent: Agent | undefined;
  try {
    await folder.create();
    store = await StateStore.open(folder.state);
    await folder.reclaim();
    await store.migrate(options.log);
    await adoptModelIfEmpty(store.writerFor('jobs'), readModel(config));
    const clock = new Clock(config.dataDir, options.now);
    staging = await Staging.open(folder.staging, clock.now, disk);
    agent = assemble(config, options, parts, lastingParts({ folder, disk, clock, store, staging }, options));
    await agent.prepare();
    return agent;
  } catch (error) {
    await Promise.all([store?.close(), staging?.close(), closeParts(agent ?? parts)]);
    throw disk.explain(error);
  }
}

type Opened = Pick<Agent, 'folder' | 'disk' | 'clock' | 'store' | 'staging'>;

function partsFor(config: Config): Promise<Parts> {
  const isIdle = ([section, name = '']: (string | number)[]) =>
    section === 'http' || section === 'oidc' || (section === 'targets' && config.targets[name]?.paused);
  requireResolved(config, (path) => !isIdle(path));
  return createParts(config);
}

/** What no configuration shapes, and so outlasts a reload. */
function lastingParts(opened: Opened, { log, isDaemon }: AgentOptions) {
  const {
    store,
    clock: { now },
  } = opened;
  const daemonLog = isDaemon ? log : log.child({}, { level: 'silent' });
  const stopping = new AbortController();
  return {
    opened,
    stopping,
    shared: {
      daemonLog,
      startedAt: now(),
      callers: new CallerPriority(),
      tickets: new Tickets(store.writerFor('tickets'), now),
      tokens: new Tokens(store.writerFor('console'), now),
      sessions: new Sessions(now),
      audit: new AuditTrail(store.writerFor('audit'), now, daemonLog),
      mappingVersions: new MappingVersions(store.writerFor('console')),
      textIndex: new TextIndex(stopping.signal),
    },
  };
}

/** Makes each part, and hands each writer of the store to the part that owns it. */
function assemble(given: Config, options: AgentOptions, parts: Parts, lasting: ReturnType<typeof lastingParts>): Agent {
  const { log, isDaemon = false } = options;
  const { opened, stopping, shared } = lasting;
  const { folder, clock, store, staging } = opened;
  const { callers, tickets, textIndex, audit } = shared;
  const { now } = clock;
  const steppingDown = new AbortController();
  const { signal } = steppingDown;
  const stepDown = () => steppingDown.abort();
  stopping.signal.addEventListener('abort', stepDown, { signal });
  if (stopping.signal.aborted) stepDown();
  const activity: Activity = new EventEmitter();
  setMaxListeners(0, activity, signal);
  const config = { ...given, sources: { ...given.sources } };
  const environment = { ...opened, config, isDaemon, log, now, signal, activity };

  const sources = new Sources(environment, store.writerFor('sources'), parts.sources);
  const unreadable = new UnreadableRuns(environment, store.writerFor('sources'), sources);
  const context: SyncContext = {
    store: store.writerFor('jobs'),
    alerts: alertSink(tickets, store.live()),
    sources: sources.policies,
    targets: [...parts.targets.keys()],
    now,
    signal,
    runOf: (chunk) => staging.header(chunk)?.run,
    withScratch: folder.withScratch,
    giveWay: () => (isDaemon ? callers.yieldToCallers() : Promise.resolve()),
    onProgress: (progress) => activity.emit('progress', progress),
    onRewrite: (claim, revision) => textIndex.noteRewritten(claim, revision),
  };
  const jobs = new JobRunner(store, context, options);
  const targets = new Targets(environment, store.writerFor('targets'), parts.targets, jobs);
  const sync = new Syncer(environment, { jobs, sources, targets, unreadable, audit });
  const forEvents = {
    settings: config.events,
    escalation: config.escalation,
    desks: serviceDesksOf(config, targets, store),
    log,
    now,
    signal,
  };
  let events: Promise<Events> | undefined;
  let retired: Promise<unknown> | undefined;

  const agent: Agent = {
    ...environment,
    ...shared,
    sources,
    unreadable,
    jobs,
    targets,
    sync,
    channels: new Channels(environment, { store: store.writerFor('sources'), sources, sync, unreadable }),
    figures: new DailyFigures(environment, store.writerFor('figures'), jobs),
    tasks: new TaskMonitor(signal),
    events: () => (events ??= openEvents(store.writerFor('events'), forEvents)),
    listenForPosts: async () => (await import('./listen.js')).listen(agent, { ...config.http, serves: 'intakes' }),
    successor: async (next) => assemble(next, options, await partsFor(next), lasting),
    async prepare() {
      await agent.channels.restore();
      // A full disk must not keep the agent from opening. A delivery makes the same notes.
      await targets.prepare().catch(() => {});
    },
    stepDown,
    async retire() {
      stepDown();
      retired ??= Promise.all([closeParts({ sources, targets }), jobs.close()]);
      await retired;
    },
    stopped: stopping.signal,
    stop: () => stopping.abort(),
    async close() {
      stopping.abort();
      await agent.retire();
      await audit.close();
      clock.save();
      await staging.close();
      await store.close();
    },
  };
  return agent;
}
