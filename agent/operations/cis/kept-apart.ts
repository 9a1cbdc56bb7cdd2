import { attributesOf, type Claim } from '../../identity/claim.js';
import { claimsOf, type Decision, decisionIdText, Rulings } from '../../identity/decision.js';
import { ciIdText, labelOf, refText } from '../../identity/types.js';
import type { State } from '../../state/state.js';
import { foundClaim } from '../../sync/core/find-ref.js';

/** The records that a split keeps out of the CI of `claims`, unless a later join has overruled it. */
export function keptApart(state: State, claims: readonly Claim[], decisions: readonly Decision[]) {
  const rulings = new Rulings(decisions);
  const own = claims.map(({ id }) => id);
  return decisions
    .filter(({ kind }) => kind === 'split')
    .flatMap((split) =>
      claimsOf(split)
        .filter((other) => !own.includes(other) && own.some((id) => rulings.on(id, other) === split))
        .flatMap((other) => state.claims.get(other) ?? [])
        .map((claim) => {
          const { ci } = foundClaim(state, claim);
          const label = labelOf(ci?.attributes ?? attributesOf(claim));
          return { ref: refText(claim), ci: ci && ciIdText(ci.id), label, decision: decisionIdText(split.id) };
        }),
    );
}
