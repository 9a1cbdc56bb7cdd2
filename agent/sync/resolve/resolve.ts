import type { Claim } from '../../identity/claim.js';
import type { ClaimId, RecordRef } from '../../identity/types.js';
import { hostsOf } from '../../state/index-keys.js';
import type { Work } from '../../state/job.js';
import { inBatches, readingAhead } from '../../support/batches.js';
import { prefetchCisOf, prefetchFarEnds, prefetchMembers } from '../core/prefetch.js';
import { standingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';
import { MAX_GONE_HOLDERS } from '../core/write-claim.js';
import { undoEarlyJoins } from './join-early.js';
import { type LoadedNeighbourhood, loadNeighbourhood } from './load-neighbourhood.js';
import { settle, settleAlone } from './settle.js';

/** The claims that are worked on while the next ones are read. */
const SLICE = 250;

/** Identifies and merges a batch of claims, together with all that they touch. */
export async function resolveClaims(step: Step, queue: 'changed' | 'dependent', batch: ClaimId[]): Promise<void> {
  const { state, footprints, settled } = step;
  const ids = [...new Set(batch)].filter((id) => !settled.has(id)).sort((a, b) => a - b);
  await state.placements.prefetch(ids);
  const standingOf = standingLookup(state.standings);

  const load = async (slice: ClaimId[]) => {
    await state.claims.prefetch(slice);
    const claims: Claim[] = [];
    for (const id of slice) {
      if (state.freedClaims.has(id)) continue;
      const claim = state.claims.require(id);
      if (queue === 'changed' && hostsOf(step.model, claim).length > 0) step.enqueue('dependent', id);
      else claims.push(claim);
    }
    return claims;
  };
  const loadAround = async (claims: Claim[]) => {
    const neighbours = await state.holders.prefetchUnshared(footprints.keysOf(claims));
    await prefetchCisOf(state, neighbours);
    const members = await prefetchMembers(state, neighbours);
    await prefetchFarEnds(state, [...claims, ...members]);
    return claims;
  };
  for await (const claims of readingAhead(readingAhead(inBatches(ids, SLICE), load), loadAround)) {
    for (const claim of claims) {
      if (settled.has(claim.id)) continue;
      let neighbourhood = loadNeighbourhood(step, claim);
      while (undoEarlyJoins(step, neighbourhood.nodes, standingOf)) neighbourhood = loadNeighbourhood(step, claim);
      for (const reached of neighbourhood.claims.values())
        if (!leadsFurther(step, neighbourhood, reached)) settled.add(reached.id);
      settled.add(claim.id);
      settle(step, neighbourhood, standingOf);
    }
    await step.context.giveWay();
  }
}

/** True for a gone claim without a CI, from which nothing was followed, if its values have holders elsewhere. */
function leadsFurther({ state, footprints }: Step, { claims }: LoadedNeighbourhood, claim: Claim): boolean {
  if (!claim.gone || state.placements.get(claim.id)?.ci !== undefined) return false;
  const holders = footprints.keysOf([claim]).flatMap((key) => state.holders.unshared(key, MAX_GONE_HOLDERS) ?? []);
  return holders.some((id) => !claims.has(id));
}

/** Makes a CI of each new claim that nothing has collided with. */
export async function resolveLone(step: Step, { source, claims }: Work['lone']): Promise<void> {
  const { state, settled } = step;
  const farEnds: RecordRef[] = [];
  for (const [, , relations = []] of claims) for (const [, key] of relations) farEnds.push({ source, key });
  await Promise.all([state.keys.prefetch(farEnds), state.loadIndex()]);
  for (const [id, key, relations = []] of claims) {
    if (state.placements.get(id)) continue;
    settled.add(id);
    settleAlone(step, { id, source, key }, relations);
  }
}
