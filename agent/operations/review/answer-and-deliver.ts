import type { SyncWork } from '../../runtime/syncer.js';
import type { Job } from '../../state/job.js';
import type { Answered } from '../../sync/decide/answer-items.js';
import { takeStaged } from '../../sync/jobs/take-staged.js';
import type { CiDiff } from '../common/ci-diff.js';
import type { Call, Services } from '../common/operation.js';
import { reportOf, runDry, showingProgress } from '../common/report.js';
import { shownDecision } from './shown-decision.js';

export type AnsweringParts = Pick<Services, 'sync' | 'targets' | 'activity'>;

/** What became of another try at failed work. */
export interface Retry {
  item: string;
  /** Absent if it has worked. */
  failure?: string;
}

interface Outcome {
  jobs: Job[];
  /** True if a run that the change brake held may go on now. */
  letsRunsGo: boolean;
  warnings?: string[];
}

/** Does `work` and takes the runs that it lets go, then delivers all that changed. A dry run emits how each CI would differ. */
export function decideAndDeliver<Result extends Outcome>(
  { sync, targets, activity }: AnsweringParts,
  { dryRun }: { dryRun: boolean },
  call: Call<CiDiff>,
  work: SyncWork<Result>,
) {
  const withRuns: SyncWork<Result> = async (context, state) => {
    const result = await work(context, state);
    if (result.letsRunsGo)
      await takeStaged(context, { ...sync.stagedInput(), onRun: (_, job) => result.jobs.push(job) });
    return result;
  };
  const act = async () => {
    const { jobs, letsRunsGo, warnings, ...rest } = await (dryRun ? runDry(sync, call, withRuns) : sync.change(work));
    if (dryRun) return { ...rest, ...reportOf(jobs, 'dry run', warnings) };
    const delivered = await targets.deliverAll(async () => {
      const [, applied] = await sync.withAppliedRuns(undefined, async () => letsRunsGo && sync.catchUp());
      for (const { job } of applied) jobs.push(job);
    });
    return { ...rest, ...reportOf(jobs, delivered, warnings) };
  };
  return dryRun ? act() : showingProgress(activity, call, act);
}

/** Runs the job that answers review items. */
export const answerAndDeliver = (
  parts: AnsweringParts,
  options: { dryRun: boolean },
  call: Call<CiDiff>,
  answer: SyncWork<Answered>,
) =>
  decideAndDeliver(parts, options, call, async (context, state) => {
    const { decisions, refused, job } = await answer(context, state);
    const after = state.fresh();
    const retryOf = (item: string): Retry => ({ item, failure: after.review.get(item)?.reason });
    return {
      jobs: job ? [job] : [],
      letsRunsGo: decisions.some(({ kind }) => kind === 'apply-run' || kind === 'discard-run'),
      decisions: decisions.map(shownDecision),
      refused: refused.map(({ id, error }) => ({ id, code: error.code, why: error.message })),
      retries: decisions.flatMap((decision) => (decision.kind === 'retry' ? retryOf(decision.item) : [])),
    };
  });
