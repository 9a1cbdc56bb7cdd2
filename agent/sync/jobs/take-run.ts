import type { Staging } from '../../../staging/staging.js';
import type { CompleteRun } from '../../../staging/types.js';
import type { RunReader } from '../../sources/common/source.js';
import type { Ingestion, Job } from '../../state/job.js';
import type { SourceProgress } from '../../state/records.js';
import { SEVERAL_VERSIONS } from '../../state/records.js';
import { State } from '../../state/state.js';
import { BridgeError, isSystemError, messageOf } from '../../support/errors.js';
import type { SyncContext } from '../core/context.js';
import { releaseRun } from '../core/held-run.js';
import { Step } from '../core/step.js';
import { checkChanges } from '../ingest/change-brake.js';
import { keyExpressionsOf, mayMoveKeys, unionOf } from '../ingest/key-expressions.js';
import { lastRemoval } from '../ingest/late-rows.js';
import { readRun, stagedRun } from '../ingest/read-run.js';
import { RunAlerts } from '../ingest/run-alerts.js';
import { holdRun } from './hold-run.js';
import { runJob } from './run-job.js';

/** A run that today's mapping cannot read. Nothing has changed, and the run waits in staging. */
export class UnreadableRun extends BridgeError {}

interface Input {
  staging: Staging;
  reader: RunReader;
  /** For a dry run, which is to show what the run would do. */
  neverHolds?: boolean;
}

/** Lets one complete run take effect, and moves its source's cursor past it, unless the change brake holds it. */
export async function takeRun(
  context: SyncContext,
  { staging, reader, neverHolds }: Input,
  run: CompleteRun,
): Promise<Job> {
  const step = await Step.begin(context, `run ${run.id} of ${run.source}`, undefined, run.source);
  const feeds = await whileReading(run, () => reader.feedsOf(stagedRun(staging, run)));
  const ingestion = {
    ...ingestionOf(run.source, reader),
    complete: run.snapshot ? feeds : [],
    run: run.id,
    end: run.end,
  };
  const alerts = new RunAlerts(reader, stagedRun(staging, run));
  await whileReading(run, () => readRun(step, { ingestion, reader: alerts.withoutAlerts, staging, run }));
  const limits = context.sources.get(run.source)?.changeBrake;
  const { massChange, bursts } = limits ? await checkChanges(step, ingestion, run, limits) : {};
  // An alert changes no CI, so it need not wait for a person.
  await whileReading(run, () => alerts.take(step, ingestion, run.end));
  if (massChange && !neverHolds) return holdRun(step, run, { version: reader.version, feeds, massChange });
  step.job.held = massChange && { reason: massChange.item.reason };
  if (bursts) step.state.bursts.put(run.source, bursts);
  releaseRun(step.state, run.source);
  attachIngestion(step, ingestion, feeds);
  return runJob(step);
}

/** Rebuilds a source's claims with today's mapping: each feed from its last retained snapshot on, in one resolve. */
export async function replaySource(context: SyncContext, { staging, reader }: Input, source: string): Promise<Job> {
  const step = await Step.begin(context, `replay of ${source}`, undefined, source);
  const known = step.state.source(source);
  const progress = { ...known, removedAt: known.removedAt ?? (await lastRemoval(step.state, source)) };
  // A deletion ends a key in all feeds, so it counts even if its own feed has had a snapshot since.
  const { sinceFirst: runs, starts, feeds } = await replayWindow({ staging, reader }, step.state, source, progress);
  const { keyedBy } = progress;
  const oldFeeds = keyedBy?.map(([feed]) => feed) ?? progress.feeds;
  const newFeeds = reader.feeds.filter((feed) => !oldFeeds.includes(feed));
  const replayed = reader.outputs.filter(({ feed }) => feeds.includes(feed));
  const ingestion: Ingestion = {
    ...ingestionOf(source, reader),
    complete: [...starts.keys()],
    replay: {
      first: { end: runs[0]?.end ?? Number.MAX_SAFE_INTEGER },
      isSameMapping: progress.version === undefined ? undefined : progress.version === reader.version,
      mayMoveKeys: !keyedBy || mayMoveKeys(keyedBy, keyExpressionsOf(replayed)),
      newFeed: newFeeds.length === 1 ? newFeeds[0] : undefined,
    },
  };
  const alertsOfRuns: [RunAlerts, CompleteRun][] = [];
  for (const run of runs) {
    const counts = (feed: string) => run.end >= (starts.get(feed)?.end ?? 0);
    const alerts = new RunAlerts(reader, stagedRun(staging, run), counts);
    const isLastSnapshot = [...starts.values()].includes(run);
    await whileReading(run, () =>
      readRun(step, { ingestion, reader: alerts.withoutAlerts, staging, run, counts, isLastSnapshot }),
    );
    alertsOfRuns.push([alerts, run]);
  }
  for (const [alerts, { end }] of alertsOfRuns) await alerts.take(step, ingestion, end);
  step.state.sources.put(source, {
    ...step.state.source(source),
    removedAt: progress.removedAt,
    isReplayDue: undefined,
  });
  attachIngestion(step, ingestion, feeds);
  return runJob(step);
}

/** A revert takes claims back to before the source's last replay, so that must be done again. It is tried once. */
export async function replayIfDue(context: SyncContext, input: Input, source: string): Promise<Job | undefined> {
  const state = new State(context.store);
  if (!state.source(source).isReplayDue) return undefined;
  try {
    return await replaySource(context, input, source);
  } catch (error) {
    if (!(error instanceof UnreadableRun)) throw error;
    state.sources.put(source, { ...state.source(source), isReplayDue: undefined });
    await state.commit();
    const message = `The revert has taken effect, but ${source} could not be replayed after it: ${error.message}`;
    throw new BridgeError(message, {
      code: error.code,
      cause: error,
      hint: `Mend the mapping, and run "replay ${source}".`,
    });
  }
}

/** The runs that a replay must read, all runs since the first of those, and the last snapshot of each feed. */
export async function replayWindow(
  { staging, reader }: Input,
  state: State,
  source: string,
  { cursor, removedAt = 0 }: Pick<SourceProgress, 'cursor' | 'removedAt'>,
) {
  const retained: { run: CompleteRun; feeds: string[] }[] = [];
  const starts = new Map<string, CompleteRun>();
  for await (const run of staging.runsAfter(source, removedAt)) {
    if (run.end > cursor) break;
    if (run.discarded === 'applied') {
      // Earlier runs would overwrite the newer data of this discarded one.
      retained.length = 0;
      starts.clear();
    }
    if (run.discarded || state.voidRuns.get(run.id)) continue;
    const feeds = await whileReading(run, () => reader.feedsOf(stagedRun(staging, run)));
    retained.push({ run, feeds });
    if (run.snapshot) for (const feed of feeds) starts.set(feed, run);
  }
  const current = retained.filter(({ run, feeds }) => feeds.some((feed) => run.end >= (starts.get(feed)?.end ?? 0)));
  const sinceFirst = retained.map(({ run }) => run).filter(({ end }) => end >= (current[0]?.run.end ?? Infinity));
  return { runs: current.map(({ run }) => run), sinceFirst, starts, feeds: current.flatMap(({ feeds }) => feeds) };
}

const ingestionOf = (source: string, { version, feeds, outputs }: RunReader) => ({
  source,
  version,
  feeds: [...feeds],
  outputs: [...outputs],
});

function attachIngestion({ state, job }: Step, ingestion: Ingestion, feeds: readonly string[]): void {
  const progress = state.source(ingestion.source);
  const isOnlyVersion = ingestion.replay || progress.cursor === 0 || progress.version === ingestion.version;
  const version = isOnlyVersion ? ingestion.version : progress.version && SEVERAL_VERSIONS;
  const removedAt = progress.cursor === 0 ? 0 : progress.removedAt;
  const keyedBy = progress.keyedBy?.filter(([feed]) => !ingestion.replay || ingestion.feeds.includes(feed));
  state.sources.put(ingestion.source, {
    ...progress,
    feeds: [...new Set([...progress.feeds, ...feeds])],
    version,
    keyedBy: unionOf(keyedBy ?? [], keyExpressionsOf(ingestion.outputs)),
    removedAt,
  });
  ingestion.present = [...new Set(feeds)];
  job.intake = ingestion;
}

export async function whileReading<T>(run: CompleteRun, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    if (isSystemError(cause)) throw cause;
    const { code = 'UNREADABLE_RUN', hint = '' } = cause instanceof BridgeError ? cause : {};
    const remedy = `Run ${run.id} stays in staging. Mend the mapping, or give it up with "staging discard ${run.id}".`;
    throw new UnreadableRun(messageOf(cause), { code, cause, hint: `${hint} ${remedy}`.trim() });
  }
}
