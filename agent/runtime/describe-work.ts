import type { Counts, Job } from '../state/job.js';
import type { ReviewItem } from '../state/records.js';
import { plural } from '../support/text.js';
import { describeMisfit } from '../sync/core/misfits.js';
import type { Delivery } from '../sync/deliver/deliver.js';

const counted = (entries: [count: number, words: string][]): string[] =>
  entries.filter(([count]) => count > 0).map(([count, words]) => `${count.toLocaleString('en-US')} ${words}`);

/** What an operation did to CIs beyond its own records; empty if nothing. */
export const describeEffects = ({ retired, joined, split }: Counts): string =>
  counted([
    [retired, `${retired === 1 ? 'CI' : 'CIs'} retired`],
    [joined, `${joined === 1 ? 'CI' : 'CIs'} joined into another`],
    [split, `${split === 1 ? 'CI' : 'CIs'} split off`],
  ]).join(', ');

export function describeCounts(counts: Counts): string {
  const outcomes = counted([
    [counts.created, 'created'],
    [counts.merged, 'merged into existing CIs'],
    [counts.updated - counts.merged, 'updated'],
    [counts.unchanged, 'unchanged'],
    [counts.held, 'held'],
    [counts.rejected, 'rejected'],
    [counts.skipped, 'skipped'],
  ]);
  const records = [plural(counts.received, 'record'), outcomes.join(', ')].filter(Boolean).join(': ');
  return [records, describeEffects(counts)].filter(Boolean).join('; ');
}

/** What a person should look into after a run. */
export function warningsOf(counts: Counts, rejections: readonly string[]): string[] {
  const { held, rejected, braked, tooOld, future, failed } = counts;
  const warnings = rejections.map((rejection) => `rejected ${rejection}`);
  if (rejected > rejections.length)
    warnings.push(`and ${plural(rejected - rejections.length, 'more rejected record')}; see "review list"`);
  if (held > 0) warnings.push(`${plural(held, 'record is', 'records are')} held and not forwarded; see "review list"`);
  if (braked > 0)
    warnings.push(`the brake keeps ${plural(braked, 'absent record')} until that is approved; see "review list"`);
  if (tooOld > 0)
    warnings.push(`${plural(tooOld, 'claim is', 'claims are')} too old to rebuild: their chunks have left staging`);
  if (future > 0) {
    const records = plural(future, 'record has', 'records have');
    warnings.push(
      `${records} an observedAt in the future, which counts as the time of staging; check the source's clock and time zone`,
    );
  }
  if (failed > 0)
    warnings.push(
      `${plural(failed, 'piece of work has', 'pieces of work have')} failed and been set aside; see "review list --kind failed"`,
    );
  return warnings;
}

/** What is wrong with a run beyond its counts. */
export const doubtsOf = ({ intake, firstFuture, held, revert }: Job): string[] => [
  ...(revert?.warnings ?? []),
  ...(held
    ? [
        held.item
          ? `${held.reason} It is held. See "review show ${held.item}".`
          : `a real run would be held. ${held.reason}`,
      ]
    : []),
  ...(firstFuture ? [`the first record that is dated in the future is in ${firstFuture}`] : []),
  // Also if nothing was absent, since a source that only ever sends its first page would look whole.
  ...(intake?.doubt ? [`this snapshot drops nothing by itself, because ${intake.doubt}`] : []),
];

export const warningsOfJob = (job: Job): string[] => [
  ...warningsOf(job.counts, job.rejections),
  ...(job.misfits ?? []).map(describeMisfit),
  ...doubtsOf(job),
];

export const describeDelivery = ({ created, updated, retired, refused, waiting }: Omit<Delivery, 'refusals'>): string =>
  counted([
    [created, 'created'],
    [updated, 'updated'],
    [retired, 'retired'],
    [refused, 'refused'],
    [waiting, 'waiting'],
  ]).join(', ') || 'nothing to send';

/** For a run that is staged behind one that the change brake holds. */
export const describeWaiting = ({ id, run }: ReviewItem): string =>
  `this run waits behind run ${run}, which the change brake holds; see "review show ${id}"`;
