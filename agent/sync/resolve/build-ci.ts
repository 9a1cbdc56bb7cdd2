import { dateOf } from '../../../staging/types.js';
import { bySeniority, type Member } from '../../identity/assign-ids.js';
import type { Claim, Departure } from '../../identity/claim.js';
import type { Decision } from '../../identity/decision.js';
import { currentRelationsOf, mergeAttributes, mergeClass, withPins } from '../../identity/merge.js';
import type { Link, Node } from '../../identity/neighbourhood.js';
import { type CiId, type CiRelation, compareText } from '../../identity/types.js';
import { packLinks } from '../../state/packed-links.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { StandingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';

export interface CiPlan {
  id: CiId;
  /** The CI as it is stored, unless it is new. */
  before: StoredCi | undefined;
  /** The CIs that are joined into it. */
  absorbed: readonly StoredCi[];
  claims: readonly Claim[];
  /** Needed only if a member has a shared value, or a source has several members. */
  nodes?: readonly Node[];
  links: Link[];
  pins: readonly Decision[];
  /** Given if the caller has worked them out already. */
  relations?: CiRelation[];
}

/** Derives a CI from its claims. */
export function buildCi({ state, job, model }: Step, standingOf: StandingLookup, plan: CiPlan): StoredCi {
  const { id, before, claims, links } = plan;
  const live = claims.filter(({ gone }) => !gone);
  // A CI that goes missing keeps its last values. One that is left with gone members by a split gets theirs.
  const isAsItWas = before?.status === 'missing' || before?.members.length === claims.length;
  const isCorrected = () => claims.some(({ gone }) => gone?.corrected === job.revision);
  const lastValues = live.length === 0 && isAsItWas && !isCorrected() ? before : undefined;
  const contributors = live.length > 0 ? live : claims;
  const ciClass = mergeClass(model, contributors, standingOf);
  return {
    id,
    class: lastValues?.class ?? ciClass.name,
    status: live.length > 0 ? 'active' : 'missing',
    attributes:
      lastValues?.attributes ?? withPins(mergeAttributes(ciClass, contributors, standingOf, plan.nodes), plan.pins),
    members: membersOf(plan, job.revision),
    relations:
      plan.relations ??
      relationsOfCi(
        state,
        id,
        live.map((claim) => [claim.source, currentRelationsOf(claim, live, standingOf)]),
      ),
    links: packLinks(links),
    created: before?.created ?? { revision: job.revision, at: job.at },
    revision: before?.revision ?? job.revision,
    expiresAt: expiryOf(state, standingOf, claims, live),
    mergedInto: undefined,
  };
}

function membersOf({ before, absorbed, claims }: CiPlan, revision: number): Member[] {
  const members = claims.map(({ id, source, key, gone }): Member => {
    const known = before?.members.find(({ claim }) => claim === id);
    const formerly = known ? known.formerly : absorbed.find((ci) => ci.members.some(({ claim }) => claim === id))?.id;
    return { claim: id, source, key, since: known?.since ?? revision, gone: gone && true, formerly };
  });
  return members.sort(bySeniority);
}

/** A relation whose far end is no CI yet is left out. It appears when that end is placed. */
export function relationsOfCi(
  state: State,
  id: CiId,
  ofMembers: readonly [source: string, relations: [type: string, key: string][]][],
  known: readonly CiRelation[] = [],
): CiRelation[] {
  const relations = [...known];
  for (const [source, ofMember] of ofMembers) {
    for (const [type, key] of ofMember) {
      const to = state.ciIdOf({ source, key });
      if (to !== undefined && to !== id) relations.push({ type, to });
    }
  }
  if (relations.length < 2) return relations;
  const order = (a: CiRelation, b: CiRelation) => compareText(a.type, b.type) || a.to - b.to;
  return relations
    .sort(order)
    .filter((relation, at) => at === 0 || order(relations[at - 1] ?? relation, relation) !== 0);
}

/** Once a source has dropped a CI, the others keep it alive only for as long as they go on reporting it. */
export function expiryOf(
  state: State,
  standingOf: StandingLookup,
  claims: readonly { source: string; gone?: Pick<Departure, 'why'> }[],
  live: readonly Claim[],
): number | undefined {
  const wasDropped = claims.some(
    ({ gone, source }) =>
      gone && gone.why !== 'removed' && gone.why !== 'expired' && !live.some((claim) => claim.source === source),
  );
  if (!wasDropped || live.length === 0) return undefined;
  return Math.max(
    ...live.map(({ id, source }) => dateOf(state.lastSeen(id)).getTime() + standingOf(source).expireAfter),
  );
}
