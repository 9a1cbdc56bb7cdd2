import type { Staging } from '../../../staging/staging.js';
import type { CompleteRun, Timestamp } from '../../../staging/types.js';
import type { Revision } from '../../identity/types.js';
import type { SourceProgress } from '../../state/records.js';
import { State } from '../../state/state.js';
import type { Store } from '../../state/store.js';
import type { Bounds, Table } from '../../state/table.js';
import { PAGE_KINDS, type UndoLog } from '../../state/undo-log.js';

/** `mayCompact` is false while the disk is too full for that. */
async function free<K>(table: Table<K, unknown>, bounds: Bounds<K>, mayCompact: boolean): Promise<void> {
  await table.clear(bounds);
  if (mayCompact) await table.compact(bounds);
}

type Staged = Pick<Staging, 'oldest' | 'runsAfter'>;

/** The end of the source's oldest staged run, if that has taken effect. One that waits needs nothing of the past. */
export async function oldestApplied(
  staging: Staged,
  source: string,
  { cursor }: SourceProgress,
): Promise<Timestamp | undefined> {
  for await (const { end } of staging.runsAfter(source, 0)) return end <= cursor ? end : undefined;
  return undefined;
}

/** Deletes what is only of use together with runs that have left staging. */
export async function forgetRuns(store: Store, staging: Staged, mayCompact: boolean): Promise<void> {
  const state = new State(store);
  const oldest = await staging.oldest();
  for (const table of [state.lateRows, state.rejectedRows, state.effects, state.voidRuns, state.reworks])
    await table.clear({ before: oldest });
  await state.changedByRun.clear({ before: [oldest, 0] });
  await state.rejectionCauses.clear({ before: [oldest, 0, 0] });
  for await (const [source, progress] of state.sources.entries()) {
    const firstEnd = await oldestApplied(staging, source, progress);
    const stagedFrom = firstEnd === undefined ? progress.cursor : firstEnd - 1;
    if (stagedFrom !== progress.stagedFrom) state.sources.put(source, { ...progress, stagedFrom });
    await state.commit();
    const log = state.undoLog(source);
    const before = await firstNeeded(log, stagedFrom);
    if (before === undefined) continue;
    for (const kind of PAGE_KINDS) await free(log.pages(kind), { before: [before, 0] }, mayCompact);
    await log.jobs.clear({ before });
  }
}

/** The first job that reverting a staged run can need, if any lies before it. */
async function firstNeeded(log: UndoLog, stagedFrom: Timestamp): Promise<Revision | undefined> {
  let needed: Revision | undefined;
  for await (const [revision, { run }] of log.jobsFrom(0)) {
    if (run && run.end > stagedFrom) return needed && log.startFor(revision);
    needed = revision + 1;
  }
  return needed;
}

/** Deletes the changes that were made before `time`. */
export async function forgetHistory(store: Store, time: number, mayCompact: boolean): Promise<void> {
  const state = new State(store);
  const { history } = state;
  const before = (await history.revisionBefore(time, state.totals.revision)) + 1;
  let latest: number | undefined;
  for await (const [, { at }] of history.causes.entries({ before })) latest = at;
  if (latest === undefined) return;
  history.cutOff(before - 1, latest);
  await state.commit();
  await free(history.changes, { before: [before, 0] }, mayCompact);
  await free(history.causes, { before }, mayCompact);
}

/** Notes that no replay can read the run any more, nor those before it. */
export async function noteDiscard(store: Store, { source, end }: CompleteRun): Promise<void> {
  const state = new State(store);
  const progress = state.source(source);
  state.sources.put(source, { ...progress, discardedTo: Math.max(end, progress.discardedTo ?? 0) });
  await state.commit();
}
