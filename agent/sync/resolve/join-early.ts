import { type Claim, relationsOf } from '../../identity/claim.js';
import type { Node } from '../../identity/neighbourhood.js';
import { plainMatch } from '../../identity/plain-match.js';
import type { CiId, ClaimId } from '../../identity/types.js';
import { type Footprint, footprintOf } from '../../state/index-keys.js';
import { unpackLinks } from '../../state/packed-links.js';
import { hasFailed } from '../core/failed-work.js';
import type { StandingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';
import { markReferrersDirty } from '../core/write-claim.js';
import { buildCi, relationsOfCi } from './build-ci.js';
import { saveCi } from './ci-changes.js';
import { nodeOf } from './load-neighbourhood.js';
import { takeOut } from './take-out.js';

/** A new claim, and all other holders of its values when it entered the index. They were live, and no value was shared. */
export interface NewClaim {
  claim: Claim;
  footprint: Footprint;
  others: readonly ClaimId[];
}

/**
 * A short cut: joins a new claim to the one CI that it plainly matches while both are in memory, rather than after its
 * whole run is indexed. False if any value leads outside that CI, or a member has a host, a review item or a decision.
 * A later row that bears on the match marks the neighbourhood dirty. `undoEarlyJoins` then makes the claim new again
 * before the full rules run, so the result is the same as without the short cut.
 */
export function joinEarly(step: Step, newClaim: NewClaim, standingOf: StandingLookup): boolean {
  const { state, job } = step;
  const { claim, footprint, others } = newClaim;
  const id = state.placements.get(others[0] ?? 0)?.ci;
  if (id === undefined || !others.every((other) => isPlainMember(step, other, id))) return false;
  // A far end that comes later in the run would only have the join undone.
  if (relationsOf(claim).some(([, key]) => state.ciIdOf({ source: claim.source, key }) === undefined)) return false;
  const before = state.cis.require(id);
  const claims = before.members.map((member) => state.claims.require(member.claim));
  const nodes = [nodeOf(claim, footprint, undefined)];
  for (const member of claims) {
    const theirs = isPlainMember(step, member.id, id) && footprintOf(step.model, member);
    if (!theirs || theirs.mayHaveHost || !leadsNowhereElse(step, theirs, newClaim, id)) return false;
    nodes.push(nodeOf(member, theirs, id));
  }
  const links = plainMatch({ nodes, links: unpackLinks(before.links), decisions: [] }, job);
  if (!links) return false;

  state.placements.put(claim.id, { ci: id });
  step.joinedEarly.set(claim.id, true);
  markReferrersDirty(step, claim, id);
  claims.push(claim);
  const relations = relationsOfCi(state, id, [[claim.source, relationsOf(claim)]], before.relations);
  saveCi(step, before, buildCi(step, standingOf, { id, before, absorbed: [], claims, links, pins: [], relations }));
  return true;
}

/** True for a claim in this CI that has no decision, no review item and no failed work. */
function isPlainMember(step: Step, claim: ClaimId, ci: CiId): boolean {
  const placement = step.state.placements.get(claim);
  return placement?.ci === ci && !placement.items && !placement.decisions && !hasFailed(step, claim);
}

/** True if the values that a member has beyond the new claim's are unshared, and held only within the CI. */
function leadsNowhereElse(step: Step, { keys }: Footprint, { footprint }: NewClaim, ci: CiId): boolean {
  let known: Set<string> | undefined;
  const isKnown = (key: string) => {
    known ??= new Set(footprint.keys);
    return known.has(key);
  };
  return keys.every(
    (key, position) =>
      footprint.keys[position] === key ||
      isKnown(key) ||
      step.state.holders.unshared(key, 1)?.every((holder) => isPlainMember(step, holder, ci)),
  );
}

/** Undoes the early joins among these nodes; true if there were any. A CI's history holds only a job's net effect. */
export function undoEarlyJoins(step: Step, nodes: readonly Node[], standingOf: StandingLookup): boolean {
  const { job, joinedEarly } = step;
  const joined = nodes.filter(({ id }) => id > job.before.claims && joinedEarly.has(id));
  for (const node of joined) {
    joinedEarly.set(node.id, false);
    takeOut(step, node, standingOf);
  }
  return joined.length > 0;
}
