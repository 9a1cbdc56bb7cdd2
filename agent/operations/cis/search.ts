import type { Claim } from '../../identity/claim.js';
import type { ClaimId } from '../../identity/types.js';
import { asLines, linesOfClaims, type TextIndex } from '../../search/text-index.js';
import { appliedModel } from '../../state/applied-model.js';
import type { State } from '../../state/state.js';
import { type Found, findRef, foundClaim } from '../../sync/core/find-ref.js';
import { findByValue } from './find-by-value.js';

const MAX_HOLDERS = 1000;

/** A search goes over the claims twice: for what the text names or equals, then for what has it within a value. */
const [EXACT, WITHIN] = [0, 1];

export type Cursor = [round: number, claim: ClaimId];

/** By a CI id, by `source:key`, or through the index of identifiers, which knows their other spellings. */
async function namedBy(state: State, text: string, direct: Found | undefined): Promise<Set<ClaimId>> {
  const own = direct?.claim?.id ?? direct?.ci?.members[0]?.claim ?? [];
  return new Set([own, await findByValue(state, text, MAX_HOLDERS)].flat());
}

/**
 * Every CI and held record of which a record has the text, the exact hits first, each with its cursor. A CI comes once,
 * at the first of its records that is such a hit. Any other claim that was read comes with nothing.
 */
export async function* search(
  state: State,
  index: TextIndex,
  text: string,
  [firstRound, firstClaim]: Cursor = [EXACT, 0],
) {
  await index.catchUp(state);
  const model = appliedModel(state);
  const direct = findRef(state, text);
  const named = await namedBy(state, text, direct);
  const decisionsOn = (claim: ClaimId) => (index.mayBePinned(claim) ? state.decisionsOn([claim]) : []);
  const line = asLines([text]);
  const part = line.slice(1, -1);
  const roundOf = (claim: Claim): number | undefined => {
    if (named.has(claim.id)) return EXACT;
    const lines = linesOfClaims(model, [claim], decisionsOn);
    return lines.includes(line) ? EXACT : lines.includes(part) ? WITHIN : undefined;
  };
  const standsFor = (claim: Claim, round: number, { ci }: Found): boolean =>
    !ci
      ? !claim.gone
      : ci.members.every((member) => {
          const other = member.claim === claim.id ? undefined : roundOf(state.claims.require(member.claim));
          return other === undefined || other > round || (other === round && member.claim > claim.id);
        });

  // No claim leads to a CI that has lost them all.
  if (direct?.ci?.members.length === 0 && firstRound + firstClaim === 0) yield ['0-0', direct] as const;
  for (const round of [EXACT, WITHIN].slice(firstRound)) {
    const from = round === firstRound ? firstClaim : 0;
    for (const ids of round === EXACT ? index.candidates(line, from, named) : index.candidates(part, from)) {
      for (const claim of await state.claims.peekMany(ids)) {
        if (!claim) continue;
        const found = roundOf(claim) === round ? foundClaim(state, claim) : undefined;
        yield [`${round}-${claim.id}`, found && standsFor(claim, round, found) ? found : undefined] as const;
      }
      state.forgetReads();
    }
  }
}
