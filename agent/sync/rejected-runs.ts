import type { Job } from '../state/job.js';
import type { RejectedRuns } from '../state/records.js';
import type { State } from '../state/state.js';

/**
 * The feeds whose latest runs had only rejected records. That is over once the last of those no longer waits in review:
 * a replay has read it, or a person has dismissed it.
 */
export const rejectedRunsOf = (state: State, source: string): RejectedRuns[] =>
  (state.source(source).rejectedRuns ?? []).filter(
    ({ item }) => state.review.get(item) && state.dismissals.get(item) === undefined,
  );

/** For the end of a job. A run with nothing in it, or with only skipped rows, tells nothing either way. */
export function noteRejectedRun(state: State, { intake, counts, lastRejection, at }: Job): void {
  if (!intake) return;
  const { source, present = [], replay } = intake;
  const earlier = rejectedRunsOf(state, source);
  const put = (rejectedRuns: RejectedRuns[]) => state.sources.put(source, { ...state.source(source), rejectedRuns });
  if (counts.received > counts.rejected + counts.skipped) {
    // What a replay takes may be from the good runs before.
    if (!replay && earlier.length > 0) put(earlier.filter(({ feed }) => !present.includes(feed)));
  } else if (lastRejection) {
    const before = earlier.find(({ feed }) => feed === lastRejection.feed);
    const records = counts.rejected + (replay ? 0 : (before?.records ?? 0));
    put([...earlier.filter((other) => other !== before), { ...lastRejection, since: before?.since ?? at, records }]);
  }
}
