import { isReplay, type QueueName } from '../../state/job.js';
import type { Step } from '../core/step.js';
import { indexAgain } from '../core/write-claim.js';
import { applyRows } from '../ingest/apply-rows.js';
import { dropClaims, queueExpiries, sweep } from '../ingest/sweep.js';
import { rebuildClaims } from '../replay/rebuild-claims.js';
import { replayRows } from '../replay/replay-rows.js';
import { reindexNext } from '../resolve/reindex-claims.js';
import { resolveClaims, resolveLone } from '../resolve/resolve.js';
import { reviewSharing } from '../resolve/shared-values.js';
import { storeTimelines } from '../revert/store-timelines.js';
import { dropLaterMatches, holdIfDue, moveBack, restoreMatches } from '../revert/undo-matches.js';

const INGESTION_QUEUES = ['rows', 'drafted'] as const;
const RESOLVE_QUEUES = ['changed', 'lone', 'dependent'] as const;
/** A doubted match ends before its claims move, since it could not be found once it has left with the other. */
const REVERT_QUEUES = ['timelines', 'doubted', 'moved', 'cut'] as const;
const LATER_QUEUES = [...REVERT_QUEUES, 'unindexed', 'drop', 'values', ...RESOLVE_QUEUES, 'alone', 'expiring'] as const;

export type Task = 'reindex' | 'sweep' | (typeof INGESTION_QUEUES | typeof LATER_QUEUES)[number];

/** The most urgent kind of work that a job has. Claims and indexes are complete before any of them is resolved. */
export function nextTask(step: Step): Task | undefined {
  const { reindex, intake: ingestion, expiry } = step.job;
  if (reindex) return 'reindex';
  // Nothing expires until all is resolved, and then all that is due goes together, so that no order decides.
  if (expiry === 'under way' && step.has('expiring')) return 'expiring';
  if (ingestion && !ingestion.swept) return INGESTION_QUEUES.find((name) => step.has(name)) ?? 'sweep';
  return LATER_QUEUES.find((name) => step.has(name));
}

/** Does one batch of a task. */
export async function doTask(step: Step, task: Task): Promise<void> {
  const { intake: ingestion, reindex } = step.job;
  if (task === 'reindex' && reindex) {
    await reindexNext(step, reindex);
  } else if (task === 'rows' && ingestion) {
    await (isReplay(ingestion)
      ? replayRows(step, ingestion, step.take(task))
      : applyRows(step, ingestion, step.take(task)));
    report(step, 'indexing', INGESTION_QUEUES);
  } else if (task === 'drafted' && ingestion && isReplay(ingestion)) {
    await rebuildClaims(step, ingestion, step.take(task));
    report(step, 'indexing', INGESTION_QUEUES);
  } else if (task === 'sweep' && ingestion) {
    await step.landed();
    await sweep(step, ingestion);
  } else if (task === 'timelines') {
    await storeTimelines(step, step.take(task));
    report(step, 'reverting', [task]);
  } else if (task === 'moved') {
    await moveBack(step, step.take(task));
  } else if (task === 'doubted') {
    await dropLaterMatches(step, step.take(task));
  } else if (task === 'cut') {
    restoreMatches(step, step.take(task));
  } else if (task === 'alone') {
    holdIfDue(step, step.take(task));
  } else if (task === 'unindexed') {
    for (const claim of step.take(task)) indexAgain(step, step.state.claims.require(claim));
  } else if (task === 'drop') {
    await dropClaims(step, step.take(task));
    step.reviewedValues.clear();
  } else if (task === 'expiring') {
    await queueExpiries(step, step.take(task));
  } else if (task === 'values') {
    reviewSharing(step, step.take(task));
  } else if (task === 'lone' || task === 'changed' || task === 'dependent') {
    await (task === 'lone' ? resolveLone(step, step.take(task)) : resolveClaims(step, task, step.take(task)));
    report(step, 'identifying', RESOLVE_QUEUES);
  } else throw new Error(`The job has nothing to do its task "${task}" with.`);
}

function report({ context, job }: Step, stage: string, names: readonly QueueName[]): void {
  const sum = (field: 'taken' | 'added') => names.reduce((total, name) => total + (job.queues[name]?.[field] ?? 0), 0);
  context.onProgress?.({ stage, done: sum('taken'), total: sum('added') });
}
