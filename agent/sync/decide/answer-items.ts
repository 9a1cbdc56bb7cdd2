import { type Decision, decisionIdText, Rulings } from '../../identity/decision.js';
import type { ClaimId } from '../../identity/types.js';
import type { Job } from '../../state/job.js';
import { State } from '../../state/state.js';
import { firstOfEach } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import type { SyncContext } from '../core/context.js';
import { carryOut, type Signer } from './decide.js';
import { refusal } from './refusal.js';
import { type Proposal, proposeApproval, proposeDismissal } from './rulings.js';

export const VERDICTS = ['approve', 'dismiss'] as const;

export interface Answer {
  id: string;
  verdict: (typeof VERDICTS)[number];
  /** Takes the place of the signer's reason. */
  why?: string;
}

export interface Answered {
  decisions: Decision[];
  refused: { id: string; error: UsageError }[];
  /** Absent if every item was refused. */
  job?: Job;
}

/** For each claim, the dismissals that keep it apart from others, and its side in each. */
type Sides = Map<ClaimId, { split: Proposal; side: number }[]>;

/**
 * Answers several review items in one job; of two answers to one item, the first counts. All are judged as they stood
 * before it, so an answer that settles another item too does not make that one unknown. An item that cannot be answered
 * holds up no other. Where an approval contradicts a dismissal, the approval is refused, whichever comes first.
 */
export async function answerItems(context: SyncContext, answers: readonly Answer[], signer: Signer): Promise<Answered> {
  const state = new State(context.store);
  const refused: Answered['refused'] = [];
  const unlessRefused = <T>(id: string, judge: () => T): T[] => {
    try {
      return [judge()];
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      refused.push({ id, error });
      return [];
    }
  };
  const proposed = firstOfEach(answers, ({ id }) => id).flatMap(({ id, verdict, why }) => {
    const propose = verdict === 'approve' ? proposeApproval : proposeDismissal;
    return unlessRefused(id, () => ({ id, proposal: { ...propose(state, id), why } }));
  });
  const sides = sidesIn(proposed.map(({ proposal }) => proposal));
  const joinedWith = new Map<ClaimId, ClaimId[]>();
  const proposals = proposed.flatMap(({ id, proposal }) =>
    unlessRefused(id, () => {
      if (proposal.kind !== 'join') return proposal;
      const claims = withEarlierJoins(state, proposal.claims, joinedWith);
      requireNoneKeptApart(claims, sides);
      for (const claim of claims) joinedWith.set(claim, claims);
      return { ...proposal, claims };
    }),
  );
  if (proposals.length === 0) return { decisions: [], refused };
  return { ...(await carryOut(context, state, proposals, signer)), refused };
}

function sidesIn(proposals: readonly Proposal[]): Sides {
  const sides: Sides = new Map();
  for (const split of proposals.filter((proposal) => proposal.kind === 'split')) {
    for (const [side, claims] of split.sides.entries())
      for (const claim of claims) sides.set(claim, [...(sides.get(claim) ?? []), { split, side }]);
  }
  return sides;
}

function requireNoneKeptApart(claims: readonly ClaimId[], sides: Sides): void {
  const seen = new Map<Proposal, number>();
  for (const { split, side } of claims.flatMap((claim) => sides.get(claim) ?? [])) {
    if ((seen.get(split) ?? side) !== side)
      throw refusal(`It contradicts another of the answers, which is to ${split.summary}.`);
    seen.set(split, side);
  }
}

/** A join covers all members of its CIs, and so those that the same job's earlier joins bring into them. */
function withEarlierJoins(state: State, own: ClaimId[], joinedWith: ReadonlyMap<ClaimId, ClaimId[]>): ClaimId[] {
  const earlier = new Set(own.map((id) => joinedWith.get(id) ?? []));
  const claims = [...new Set([...own, ...[...earlier].flat()])];
  const rulings = new Rulings(state.decisionsOn(claims));
  const ciOf = (id: ClaimId) => state.placements.get(id)?.ci;
  for (const added of rulings.isEmpty ? [] : claims.slice(own.length)) {
    const split = claims
      .map((id) => ciOf(id) !== ciOf(added) && rulings.on(added, id))
      .find((one) => one && one.kind === 'split');
    if (split) throw refusal(`With the other approvals, it would undo ${decisionIdText(split.id)}: ${split.summary}.`);
  }
  return claims;
}
