import type { Timestamp } from '../../staging/types.js';
import type { Claim } from '../identity/claim.js';
import type { Job } from '../state/job.js';
import type { State } from '../state/state.js';
import { inBatches } from '../support/batches.js';
import type { SyncContext } from './context.js';
import { claimsIn, type FeedSets, holdBack } from './held-retirement.js';
import { runJob } from './run-job.js';
import { BATCH_SIZE, Step } from './step.js';

/** Withdraws every claim of a source. The CIs that only it had go missing. Its runs up to `cursor` count as done. */
export async function removeSource(context: SyncContext, source: string, cursor: Timestamp): Promise<Job> {
  const step = await Step.begin(context, `removal of ${source}`);
  const { state } = step;
  const progress = state.source(source);
  const listings: FeedSets = new Map();
  for (const feed of progress.feeds) listings.set(feed, await state.listing(source, feed).load());
  for (const claims of inBatches(claimsIn(listings), BATCH_SIZE)) step.add('drop', { why: 'removed', claims });
  for await (const [id] of state.rejections(source).entries()) {
    state.rejections(source).delete(id);
    state.review.delete(id);
  }
  for await (const [name] of state.sourceNotes(source).entries()) state.sourceNotes(source).delete(name);
  holdBack(step, source, new Map());
  state.sourceFailures.delete(source);
  const removedAt = Math.max(cursor, progress.cursor);
  state.sources.put(source, { cursor: removedAt, feeds: [], removedAt, version: progress.version });
  return runJob(step);
}

/** For a source of release 0.1.0, which noted a removal only on its claims. */
export async function lastRemoval(state: State, source: string): Promise<Timestamp> {
  let latest = 0;
  for await (const claims of state.claims.batches()) {
    for (const [, claim] of claims) if (claim.source === source) latest = Math.max(latest, removalOf(claim));
  }
  return latest;
}

export const removalOf = ({ gone }: Claim): Timestamp => (gone?.why === 'removed' ? gone.at * 1000 + 999 : 0);
