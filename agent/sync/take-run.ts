import type { Staging } from '../../staging/staging.js';
import type { CompleteRun } from '../../staging/types.js';
import type { RunReader } from '../sources/source.js';
import type { Intake, Job } from '../state/job.js';
import { BridgeError, messageOf } from '../support/errors.js';
import type { SyncContext } from './context.js';
import { readRun, stagedRun } from './read-run.js';
import { RunAlerts } from './run-alerts.js';
import { runJob } from './run-job.js';
import { Step } from './step.js';

/** A run that today's mapping cannot read. Nothing has changed, and the run waits in staging. */
export class UnreadableRun extends BridgeError {}

interface Input {
  staging: Staging;
  reader: RunReader;
}

/** Lets one complete run take effect, and moves its source's cursor past it. */
export async function takeRun(context: SyncContext, { staging, reader }: Input, run: CompleteRun): Promise<Job> {
  const step = await Step.begin(context, `run ${run.id} of ${run.source}`);
  const feeds = await whileReading(run, () => reader.feedsOf(stagedRun(staging, run)));
  const intake = { ...intakeOf(run.source, reader), complete: run.snapshot ? feeds : [], run: run.id, end: run.end };
  const alerts = new RunAlerts(reader, stagedRun(staging, run));
  await whileReading(run, () => readRun(step, { intake, reader: alerts.withoutAlerts, staging, run }));
  await whileReading(run, () => alerts.take(step, intake));
  admit(step, intake, feeds);
  return runJob(step);
}

/** Rebuilds a source's claims with today's mapping: each feed from its last retained snapshot on, in one resolve. */
export async function replaySource(context: SyncContext, { staging, reader }: Input, source: string): Promise<Job> {
  const step = await Step.begin(context, `replay of ${source}`);
  const { runs, starts, feeds } = await replayWindow(staging, reader, source, step.state.source(source).cursor);
  const first = runs[0] ?? { id: Number.MAX_SAFE_INTEGER, end: Number.MAX_SAFE_INTEGER };
  const intake: Intake = {
    ...intakeOf(source, reader),
    complete: [...starts.keys()],
    replay: { starts: [...starts].map(([feed, { id }]) => [feed, id]), first: { id: first.id, end: first.end } },
  };
  const alertsOfRuns: RunAlerts[] = [];
  for (const run of runs) {
    const counts = (feed: string) => run.end >= (starts.get(feed)?.end ?? 0);
    const alerts = new RunAlerts(reader, stagedRun(staging, run), counts);
    await whileReading(run, () => readRun(step, { intake, reader: alerts.withoutAlerts, staging, run, counts }));
    alertsOfRuns.push(alerts);
  }
  for (const alerts of alertsOfRuns) await alerts.take(step, intake);
  admit(step, intake, feeds);
  return runJob(step);
}

/** The runs up to `cursor` that still have a say, and the last snapshot of each feed. */
export async function replayWindow(staging: Staging, reader: RunReader, source: string, cursor: number) {
  const retained: { run: CompleteRun; feeds: string[] }[] = [];
  const starts = new Map<string, CompleteRun>();
  for await (const run of staging.runsAfter(source, 0)) {
    if (run.end > cursor) break;
    if (run.discarded === 'applied') {
      // What came before it would land on top of its newer data.
      retained.length = 0;
      starts.clear();
    }
    if (run.discarded) continue;
    const feeds = await whileReading(run, () => reader.feedsOf(stagedRun(staging, run)));
    retained.push({ run, feeds });
    if (run.snapshot) for (const feed of feeds) starts.set(feed, run);
  }
  const current = retained.filter(({ run, feeds }) => feeds.some((feed) => run.end >= (starts.get(feed)?.end ?? 0)));
  return { runs: current.map(({ run }) => run), starts, feeds: current.flatMap(({ feeds }) => feeds) };
}

const intakeOf = (source: string, { version, feeds }: RunReader) => ({ source, version, feeds: [...feeds] });

function admit({ state, job }: Step, intake: Intake, feeds: readonly string[]): void {
  const progress = state.source(intake.source);
  state.sources.put(intake.source, { ...progress, feeds: [...new Set([...progress.feeds, ...feeds])] });
  job.intake = intake;
}

export async function whileReading<T>(run: CompleteRun, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    // Errors of the system and of the store have codes. They are not this run's fault, and may pass.
    if (!(cause instanceof BridgeError) && (cause as { code?: unknown }).code !== undefined) throw cause;
    const { code = 'UNREADABLE_RUN', hint = '' } = cause instanceof BridgeError ? cause : {};
    const remedy = `Run ${run.id} stays in staging. Mend the mapping, or give it up with "staging discard ${run.id}".`;
    throw new UnreadableRun(messageOf(cause), { code, cause, hint: `${hint} ${remedy}`.trim() });
  }
}
