import type { Staging } from '../../../staging/staging.js';
import type { CompleteRun } from '../../../staging/types.js';
import type { RunReader } from '../../sources/common/source.js';
import type { Job } from '../../state/job.js';
import { State } from '../../state/state.js';
import { isSystemError } from '../../support/errors.js';
import type { SyncContext } from '../core/context.js';
import { judgedBy, passOverRun, releaseRun } from '../core/held-run.js';
import { itemId, openItem } from '../core/review-items.js';
import { Step } from '../core/step.js';
import type { MassChange } from '../ingest/change-survey.js';
import { stagedRun } from '../ingest/read-run.js';
import { runJob } from './run-job.js';

/** Puts a run before a person, in place of the job that has read it. The item's id is that of its changes. */
export async function holdRun(
  { context, job: reading }: Step,
  { id, source, end }: CompleteRun,
  { version, feeds, massChange }: { version: string; feeds: string[]; massChange: MassChange },
): Promise<Job> {
  const step = await Step.begin(context, reading.cause);
  const { state, job } = step;
  const judge = judgedBy(context, state, source, version);
  const { kinds, settles, digest } = massChange;
  const item = itemId('mass-change', source, digest);
  releaseRun(state, source);
  state.heldRuns.put(source, { run: id, end, item, feeds, version, kinds, settles, judgedBy: judge, checkedTo: end });
  openItem(state, { id: item, kind: 'mass-change', ...massChange.item, source, run: id }, job.at);
  job.held = { item, reason: massChange.item.reason };
  job.counts.received = reading.counts.received;
  job.counts.held = reading.counts.received;
  return runJob(step);
}

/** What is to become of a source's next run, if one of its runs is held. A replaced run is passed over here. */
export async function reviewHold(
  context: SyncContext,
  { staging, readerOf }: { staging: Staging; readerOf(source: string): RunReader },
  source: string,
  next: CompleteRun | undefined,
): Promise<'goes' | 'waits' | 'replaced'> {
  const state = new State(context.store);
  const held = state.heldRuns.get(source);
  if (!held) return 'goes';
  const outcome = async (result: Awaited<ReturnType<typeof reviewHold>>) => state.commit().then(() => result);
  if (held.run !== next?.id) {
    releaseRun(state, source);
    return outcome('goes');
  }
  const reader = readerOf(source);
  if (held.judgedBy !== judgedBy(context, state, source, reader.version)) return 'goes';
  for await (const later of staging.runsAfter(source, held.checkedTo)) {
    const feeds =
      later.snapshot && later.records > 0 && !later.discarded ? await feedsIfReadable(reader, staging, later) : [];
    if (feeds.length > 0 && held.feeds.every((feed) => feeds.includes(feed))) {
      passOverRun(state, source, { why: 'replaced' });
      return outcome('replaced');
    }
    state.heldRuns.put(source, { ...held, checkedTo: later.end });
  }
  return outcome('waits');
}

/** A run that cannot be read is reported when its turn comes. */
const feedsIfReadable = (reader: RunReader, staging: Staging, run: CompleteRun): Promise<string[]> =>
  reader.feedsOf(stagedRun(staging, run)).catch((error) => {
    if (isSystemError(error)) throw error;
    return [];
  });
