import { IdSet } from '../../state/id-set.js';
import type { Ingestion } from '../../state/job.js';
import { type Job, noCounts } from '../../state/job.js';
import { State } from '../../state/state.js';
import { isSystemError } from '../../support/errors.js';
import type { SyncContext } from '../core/context.js';
import { noteSuccess, stepSubject } from '../core/failed-work.js';
import { noteRejectedRun } from '../core/rejections.js';
import { noteEffect } from '../core/reworks.js';
import { Step } from '../core/step.js';
import { setAside, skipTask } from './set-aside.js';
import { doTask, nextTask } from './tasks.js';

/** After a throw, the next try takes this many times fewer items. */
const NARROWING = 8;
const MAX_NARROWED = 256;

/**
 * Commits a new job, and runs it to its end. Only a stop or a failing disk can prevent that. If a step throws, the job
 * goes back to its last commit and takes fewer items at a time, until the item that throws is found and set aside.
 */
export async function runJob(first: Step): Promise<Job> {
  await first.commit();
  for (let step = first; ; ) {
    try {
      return await complete(step);
    } catch (error) {
      step = await recover(step, error);
    }
  }
}

/** Finishes the job that a kill or a stop interrupted, if there is one. */
export function resumeJob(context: SyncContext): Promise<Job | undefined> {
  const step = lastCommitted(context);
  return step ? runJob(step) : Promise.resolve(undefined);
}

function lastCommitted(context: SyncContext, maxItems = Infinity): Step | undefined {
  const state = new State(context.store);
  const job = state.job && { ...state.job, counts: { ...noCounts(), ...state.job.counts } };
  return job && new Step(context, state, job, { resumed: true, maxItems });
}

async function complete(step: Step): Promise<Job> {
  const { job, context, state } = step;
  for (let task = nextTask(step); task; task = nextTask(step)) {
    await doTask(step, task);
    await step.commitAhead();
    step.maxItems *= 2;
    await context.giveWay();
    context.signal.throwIfAborted();
  }
  await step.landed();

  if (!job.tallied) await tally(step);
  noteRejectedRun(state, job);
  const { intake: ingestion } = job;
  if (ingestion?.end !== undefined) {
    const lastRun = { at: job.at, counts: job.counts };
    state.sources.put(ingestion.source, { ...state.source(ingestion.source), cursor: ingestion.end, lastRun });
  }
  noteEffect(state, job, context.now());
  if (ingestion) logIngestion(step, ingestion);
  await step.finish();
  return job;
}

function logIngestion({ undo, state, job, totals }: Step, ingestion: Ingestion): void {
  const { source, run: id, end = 0, replay, version, feeds, outputs, judged } = ingestion;
  const log = state.undoLog(source);
  if (outputs && !log.outputs.get(version)) log.outputs.put(version, outputs);
  const isEdited = replay && !replay.isSameMapping;
  if (isEdited) totals.proved = job.revision;
  undo.describe(source, {
    claims: [job.before.claims, totals.claims],
    run:
      id === undefined
        ? undefined
        : { id, end, version, feeds, complete: judged?.feeds ?? [], objection: judged?.objection },
    replay:
      isEdited || (replay && job.counts.created + job.counts.updated > 0)
        ? { mayMoveKeys: Boolean(isEdited && replay.mayMoveKeys), from: replay.first.end }
        : undefined,
  });
}

/** Gives the step with which the job can go on. */
async function recover(failed: Step, error: unknown): Promise<Step> {
  const { context, maxItems } = failed;
  const goBack = async (from: Step, cause: unknown): Promise<Step> => {
    await from.state.landed();
    const fewer = Math.ceil(Math.min(maxItems / NARROWING, MAX_NARROWED));
    const step = context.signal.aborted || isSystemError(cause) ? undefined : lastCommitted(context, fewer);
    if (!step || step.job.tallied) throw cause;
    return step;
  };
  let step = await goBack(failed, error);
  if (maxItems > 1) return step;
  try {
    setAside(step, error);
  } catch (cause) {
    step = await goBack(step, cause);
    skipTask(step, error);
  }
  await step.commit();
  return step;
}

/** Counts the rows whose outcome only shows once everything is resolved. */
export async function tally(step: Step): Promise<void> {
  const { state, job } = step;
  const { counts } = job;
  const counted = new IdSet();
  for await (const claims of step.all('unplaced')) {
    await state.placements.prefetch(claims);
    for (const claim of claims) {
      const ci = state.placements.get(claim)?.ci;
      if (state.held.has(claim)) counts.held += 1;
      else if (ci === undefined || !counted.add(claim)) counts.updated += 1;
      else if (ci > job.before.cis) counts.created += 1;
      else {
        counts.updated += 1;
        counts.merged += 1;
      }
    }
    state.forgetReads();
  }
  noteSuccess(step, stepSubject('tally', job.intake?.source));
}
