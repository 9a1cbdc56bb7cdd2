import { refText } from '../../identity/types.js';
import type { Job, RejectedRow, RowBatch } from '../../state/job.js';
import type { RejectedRuns, Rejection } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { closeItem, itemId, openItem } from './review-items.js';
import type { Step } from './step.js';

const MAX_WARNINGS = 10;

type Place = Pick<RowBatch, 'feed' | 'origin' | 'chunk'>;

export const rejectionId = (source: string, feed: string, key: string): string => itemId('rejected', source, feed, key);

/** The cause to give for a row on which the agent's own code has thrown. */
export const causeOfThrow = (why: string): string =>
  `it could not be applied, and waits for a replay of its source: ${why}`;

/** Counts a bad row and lists it for review. The row itself stays in staging. */
export function reject(
  { state, job }: Step,
  source: string,
  { feed, origin, chunk }: Place,
  { position, key, cause }: Omit<RejectedRow, 'kind'>,
): void {
  const id = key === undefined ? itemId('unreadable', source, origin, position, cause) : rejectionId(source, feed, key);
  const reason = `${origin}, ${position}: ${cause}`;
  const records = key === undefined ? [] : [refText({ source, key })];
  openItem(state, { id, kind: 'rejected', records, reason, source, chunk }, job.at);
  state.rejections(source).put(id, { feed, chunk, position, revision: job.revision });
  if (!state.source(source).hasRejections) state.sources.put(source, { ...state.source(source), hasRejections: true });
  if (!job.intake?.replay) {
    const positions = state.rejectedRows.get(chunk) ?? [];
    positions.push(position);
    state.rejectedRows.put(chunk, positions);
    state.rejectionCauses.put([chunk, job.revision, job.counts.rejected], { position, key, cause, item: id });
  }
  job.counts.rejected += 1;
  if (state.dismissals.get(id) === undefined) job.lastRejection = { feed, item: id };
  if (job.rejections.length < MAX_WARNINGS) job.rejections.push(reason);
}

/** A good record closes the item of an earlier run's bad one. */
export function closeRejection({ state, job }: Step, source: string, feed: string, key: string): void {
  if (!state.source(source).hasRejections) return;
  const id = rejectionId(source, feed, key);
  const rejection = state.rejections(source).get(id);
  if (!rejection || rejection.revision === job.revision) return;
  state.rejections(source).delete(id);
  closeItem(state, id);
}

/** Keeps an item from being closed as outdated by this job. */
export function keepRejection({ state, job }: Step, source: string, feed: string, key: string): void {
  if (!state.source(source).hasRejections) return;
  const id = rejectionId(source, feed, key);
  const rejection = state.rejections(source).get(id);
  if (rejection) state.rejections(source).put(id, { ...rejection, revision: job.revision });
}

/** Closes the earlier rejections that this job would have repeated, had they still been true. */
export async function closeOutdated(
  step: Step,
  source: string,
  wasReread: (rejection: Rejection) => boolean,
): Promise<void> {
  const { state, job } = step;
  let remaining = false;
  // The scan shows only what is committed, and the job may just have renewed some.
  await step.commit();
  for await (const entries of state.rejections(source).batches()) {
    for (const [id, rejection] of entries) {
      if (rejection.revision === job.revision || !wasReread(rejection)) remaining = true;
      else {
        state.rejections(source).delete(id);
        state.review.delete(id);
      }
    }
    await step.commit();
  }
  state.sources.put(source, { ...state.source(source), hasRejections: remaining });
}

/**
 * The feeds whose latest runs had only rejected records. That is over once the last of those no longer waits in review:
 * a replay has read it, or a person has dismissed it.
 */
export const rejectedRunsOf = (state: State, source: string): RejectedRuns[] =>
  (state.source(source).rejectedRuns ?? []).filter(
    ({ item }) => state.review.get(item) && state.dismissals.get(item) === undefined,
  );

/**
 * At the end of a job, notes whether its run had only rejected records. An empty or wholly skipped run changes nothing.
 */
export function noteRejectedRun(state: State, { intake: ingestion, counts, lastRejection, at }: Job): void {
  if (!ingestion) return;
  const { source, present = [], replay } = ingestion;
  const earlier = rejectedRunsOf(state, source);
  const put = (rejectedRuns: RejectedRuns[]) => state.sources.put(source, { ...state.source(source), rejectedRuns });
  if (counts.received > counts.rejected + counts.skipped) {
    // The good records of a replay may be from runs before the rejected ones.
    if (!replay && earlier.length > 0) put(earlier.filter(({ feed }) => !present.includes(feed)));
  } else if (lastRejection) {
    const before = earlier.find(({ feed }) => feed === lastRejection.feed);
    const records = counts.rejected + (replay ? 0 : (before?.records ?? 0));
    put([...earlier.filter((other) => other !== before), { ...lastRejection, since: before?.since ?? at, records }]);
  }
}
