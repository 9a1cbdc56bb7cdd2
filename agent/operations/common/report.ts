import { doubtsOf, warningsOf } from '../../runtime/describe-work.js';
import type { Activity } from '../../runtime/runtime.js';
import type { Syncer, SyncWork } from '../../runtime/syncer.js';
import type { TargetReport } from '../../runtime/targets.js';
import { type Counts, type Job, noCounts } from '../../state/job.js';
import { inBatches } from '../../support/batches.js';
import { describeMisfit } from '../../sync/core/misfits.js';
import { BATCH_SIZE } from '../../sync/core/step.js';
import { type CiDiff, diffOf } from './ci-diff.js';
import type { Call, Services } from './operation.js';

/** What an operation that changes CIs answers. */
export interface Report extends Counts {
  dryRun: boolean;
  warnings: string[];
  targets: Record<string, TargetReport>;
}

export function reportOf(
  jobs: readonly Job[],
  targets: Report['targets'] | 'dry run',
  moreWarnings: string[] = [],
): Report {
  const counts = noCounts();
  for (const job of jobs) for (const name of Object.keys(counts) as (keyof Counts)[]) counts[name] += job.counts[name];
  const rejections = jobs.flatMap((job) => job.rejections);
  const misfits = jobs.flatMap((job) => job.misfits ?? []).map(describeMisfit);
  const warnings = [...warningsOf(counts, rejections), ...misfits, ...jobs.flatMap(doubtsOf), ...moreWarnings];
  return targets === 'dry run'
    ? { ...counts, dryRun: true, warnings, targets: {} }
    : { ...counts, dryRun: false, warnings, targets };
}

type ChangeContext = Pick<Services, 'sync' | 'targets' | 'activity'>;

/** The dry run: `work` itself, on an overlay. It emits how each CI would differ. */
export function runDry<T>(sync: Syncer, call: Call<CiDiff>, work: SyncWork<T>): Promise<T> {
  return sync.dryRun(work, call.progress, async (changed, ...states) => {
    for (const ids of inBatches(changed, BATCH_SIZE)) {
      const [before, after] = [states[0].fresh(), states[1].fresh()];
      await Promise.all([before.cis.prefetch(ids), after.cis.prefetch(ids)]);
      const cis = ids.flatMap((id) => after.cis.get(id) ?? []);
      await call.emit(cis.flatMap((ci) => diffOf(before.cis.get(ci.id), ci) ?? []));
    }
  });
}

/** Does `work` and delivers its changes, or only shows what it would change. */
export async function changeOrDryRun(
  { sync, targets, activity }: ChangeContext,
  { dryRun }: { dryRun: boolean },
  call: Call<CiDiff>,
  work: SyncWork<Job[]>,
): Promise<Report> {
  if (dryRun) return reportOf(await runDry(sync, call, work), 'dry run');
  return showingProgress(activity, call, async () => reportOf(await sync.change(work), await targets.deliverAll()));
}

export function showingProgress<T>(activity: Activity, call: Pick<Call<never>, 'progress'>, act: () => Promise<T>) {
  activity.on('progress', call.progress);
  return act().finally(() => activity.off('progress', call.progress));
}
