import type { Claim } from '../../identity/claim.js';
import { type CiId, refText } from '../../identity/types.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import { foundClaim } from '../../sync/core/find-ref.js';
import { claimsIn, type FeedSets, heldBack } from '../../sync/core/held-retirement.js';
import { prefetchCisOf, prefetchMembers } from '../../sync/core/prefetch.js';
import { standingLookup } from '../../sync/core/standings.js';
import { BATCH_SIZE } from '../../sync/core/step.js';
import { expiryOf } from '../../sync/resolve/build-ci.js';

/** What would be left of a CI if the held records were dropped: those that keep it active, or would expire with them. */
export function fateOf(state: State, held: FeedSets, ci: StoredCi, now: number) {
  const isDropped = ({ id, gone, parts }: Claim) => !gone && parts.every(({ feed }) => held.get(feed)?.has(id));
  const claims = ci.members.map(({ claim }) => state.claims.require(claim));
  const live = claims.filter((claim) => !claim.gone && !isDropped(claim));
  const after = claims.map((claim) => (isDropped(claim) ? { ...claim, gone: { why: 'dropped' as const } } : claim));
  const expires = (expiryOf(state, standingLookup(state.standings), after, live) ?? Infinity) <= now;
  return { keptBy: expires ? [] : live.map(refText), expired: expires ? live.map(refText) : [] };
}

/** How many CIs would go missing if the source's held retirement were approved now. `beforeBatch` may throw to end the walk. */
export async function countGoingMissing(
  state: State,
  source: string,
  now: number,
  beforeBatch?: () => Promise<void>,
): Promise<number> {
  const held = heldBack(state, source);
  const going = new Set<CiId>();
  for (const ids of inBatches(claimsIn(held), BATCH_SIZE)) {
    await beforeBatch?.();
    await prefetchCisOf(state, ids);
    await prefetchMembers(state, ids);
    for (const id of ids) {
      const { ci } = foundClaim(state, state.claims.require(id));
      if (ci?.status === 'active' && fateOf(state, held, ci, now).keptBy.length === 0) going.add(ci.id);
    }
    state.forgetReads();
  }
  return going.size;
}
