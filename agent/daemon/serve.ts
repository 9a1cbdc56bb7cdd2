import { once } from 'node:events';
import { Mutex } from '../../staging/mutex.js';
import type { LastErrors } from '../runtime/last-errors.js';
import type { TargetSlot } from '../runtime/parts.js';
import type { SourceSlot } from '../runtime/source-slot.js';
import { runEndedBy } from '../runtime/sources.js';
import { describeError, isDiskFull } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { redact } from '../support/secrets.js';
import { plural } from '../support/text.js';
import { MINUTE, SECOND } from '../support/time.js';
import { backoff, pause, repeat } from '../support/waiting.js';
import type { Agent } from './agent.js';
import { logWork } from './log-work.js';
import { watchMachine } from './watch-machine.js';

const FILE_CHECK_INTERVAL = 2 * SECOND;
/** A search catches up by itself. This only keeps it from having much to do. */
const INDEX_INTERVAL = 10 * SECOND;
const MAX_RETENTION_INTERVAL = 60 * MINUTE;
const MAX_DELIVERY_PAUSE = 5 * MINUTE;

/** Everything that the daemon does by itself. Resolves once the agent has been stopped and all of it has ended. */
export async function serve(agent: Agent): Promise<void> {
  const flushLog = logWork(agent);
  const { staging, history } = agent.config;
  const retentionInterval = Math.min(
    MAX_RETENTION_INTERVAL,
    Math.max(SECOND, Math.min(staging.retention, history.retention) / 10),
  );
  const watched = watchMachine(agent);
  await Promise.all([
    // Its failure is thrown once the rest has ended.
    watched.catch(() => {}),
    // Besides what a stop left undone, this notices sources going stale and claims expiring.
    repeat(agent, MINUTE, () => catchUp(agent)),
    applyStaged(agent),
    repeat(agent, retentionInterval, () => agent.tasks.track('staging-retention', () => expireStaging(agent))),
    repeat(agent, INDEX_INTERVAL, () => agent.jobs.read((state) => agent.textIndex.catchUp(state))),
    repeat(agent, MINUTE, () => agent.tasks.track('daily-figures', () => agent.figures.takeIfDue())),
    serveSources(agent),
    ...[...agent.targets.values()].filter(({ paused }) => !paused).map((slot) => serveTarget(agent, slot)),
  ]);
  flushLog();
  await watched;
}

const catchUp = (agent: Agent) => agent.tasks.track('sync', () => agent.sync.catchUp());

async function expireStaging(agent: Agent): Promise<void> {
  const { length } = await agent.sync.expireStaging();
  if (length > 0) agent.log.info({ runs: length }, `Deleted ${plural(length, 'expired run')} from staging.`);
}

/** Serves the sources that exist, and the channels that are created later. */
async function serveSources(agent: Agent): Promise<void> {
  const { log } = agent;
  const tasks: Promise<void>[] = [];
  const begin = (slot: SourceSlot) => {
    const signal = AbortSignal.any([agent.signal, slot.removed]);
    const refresh = async () => (await slot.refresh(log)) && catchUp(agent);
    tasks.push(serveSource(agent, slot, signal), repeat({ signal, log }, FILE_CHECK_INTERVAL, refresh));
  };
  for (const slot of agent.sources.values()) begin(slot);
  agent.activity.on('source', (name) => begin(agent.sources.require(name)));
  if (!agent.signal.aborted) await once(agent.signal, 'abort');
  await Promise.all(tasks);
}

async function serveSource(agent: Agent, slot: SourceSlot, ended: AbortSignal): Promise<void> {
  const { name, mutex } = slot;
  const failures = outageReport(agent.sources.errors, agent.log, name);
  while (!ended.aborted) {
    const signal = AbortSignal.any([agent.signal, slot.removed, slot.interrupted]);
    const host = agent.sources.host(name, { signal });
    const logError = (error: unknown) => {
      if (!signal.aborted) host.log.error({ run: runEndedBy(error) }, `${name}: ${describeError(error)}`);
      return false;
    };
    const push = async (stageRuns: () => Promise<unknown>, { isCheck = false } = {}) => {
      const stage = async () => {
        signal.throwIfAborted();
        await agent.sources.errors.track(name, stageRuns, { signal, isCheck });
        return true;
      };
      const staged = await mutex.runExclusive(stage).catch(logError);
      await slot.refresh(agent.log).catch(logError);
      await catchUp(agent).catch(logError);
      return staged;
    };
    const staged = () => void agent.activity.emit('staged');
    const report = (error: unknown) => void (signal.aborted || failures.report(error));
    const { shortage } = agent.disk;
    await slot.serving.runExclusive(async () => {
      if (signal.aborted || agent.sources.pausedSince(name) || shortage) return;
      await slot.source.serve({ ...host, push, staged, report }).catch(report);
      await failures.written();
    });
    await pause(shortage ? SECOND : MINUTE, signal);
  }
}

/** However often streams call for it, one pass at a time applies what they have staged. */
async function applyStaged(agent: Agent): Promise<void> {
  const { signal, log } = agent;
  let pending = false;
  agent.activity.on('staged', () => {
    pending = true;
  });
  while (!signal.aborted) {
    if (!pending) await once(agent.activity, 'staged', { signal }).catch(() => {});
    pending = false;
    await catchUp(agent).catch(async (error) => {
      if (!signal.aborted) log.error({ err: error }, describeError(error));
      // On a full disk, `watchMachine` asks for the next pass once the store can write.
      if (!isDiskFull(error)) await pause(MINUTE, signal);
    });
  }
}

async function serveTarget(agent: Agent, slot: TargetSlot): Promise<void> {
  const { signal, log } = agent;
  let pending = false;
  agent.activity.on('changed', () => {
    pending = true;
  });
  // Somebody else's delivery has got through, so the outage is over.
  let recovery = new AbortController();
  agent.activity.on('delivery', (name) => name === slot.name && recovery.abort());
  for (let failures = 0; !signal.aborted; ) {
    if (!pending) await once(agent.activity, 'changed', { signal }).catch(() => {});
    pending = false;
    try {
      signal.throwIfAborted();
      await agent.targets.deliver(slot, { insist: false });
      failures = 0;
    } catch (error) {
      const delay = backoff(SECOND, failures++, MAX_DELIVERY_PAUSE);
      if (!signal.aborted)
        log.error({ target: slot.name }, `${slot.name}: ${describeError(error)} Trying again in ${delay / SECOND} s.`);
      recovery = new AbortController();
      await pause(delay, AbortSignal.any([signal, recovery.signal]));
      pending = true;
    }
  }
}

const SCRUB_INTERVAL = 3_600_000;

/** Checks the stores' files for as long as the daemon runs, since LevelDB reads a damaged one without complaint. */
export function scrubStores(agent: Agent, interval = SCRUB_INTERVAL): Promise<void> {
  const scrub = () => agent.folder.verifyFiles(agent.signal);
  return repeat(agent, interval, () => agent.tasks.track('store-check', scrub));
}

/** Keeps the failure of a source that retries by itself for `status`, and logs each cause of an outage once. */
export function outageReport(errors: LastErrors, log: Log, source: string) {
  const logged = new Set<string>();
  const writes = new Mutex();

  async function store(message: string | undefined): Promise<void> {
    if (errors.get(source)?.message === message) return;
    await errors.set(source, message === undefined ? undefined : { message });
  }

  /** `undefined` ends the outage. */
  function report(error: unknown): void {
    const message = error === undefined ? undefined : redact(describeError(error));
    if (message === undefined) {
      if (logged.size > 0) log.info({ source }, `${source}: it works again.`);
      logged.clear();
    } else if (!logged.has(message)) {
      logged.add(message);
      log.error({ source }, `${source}: ${message}`);
    }
    writes.runExclusive(() => store(message)).catch((err) => log.error({ source, err }, describeError(err)));
  }

  return { report, written: () => writes.idle() };
}
