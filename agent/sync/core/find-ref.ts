import type { Claim } from '../../identity/claim.js';
import { type CiId, parseCiId } from '../../identity/types.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';

/** What a person pointed at: a CI, a claim, or a claim and its CI. */
export interface Found {
  ci?: StoredCi;
  claim?: Claim;
}

export function survivorOf(state: State, id: CiId): StoredCi | undefined {
  let ci = state.cis.get(id);
  while (ci?.mergedInto !== undefined) ci = state.cis.get(ci.mergedInto);
  return ci;
}

export function foundClaim(state: State, claim: Claim): Found {
  const id = state.placements.get(claim.id)?.ci;
  return { claim, ci: id === undefined ? undefined : state.cis.require(id) };
}

/** `ref` is a CI id or `source:key`. The id of a joined CI leads to the one that it was joined into. */
export function findRef(state: State, ref: string): Found | undefined {
  const ciId = parseCiId(ref);
  if (ciId !== undefined) {
    const ci = survivorOf(state, ciId);
    return ci && { ci };
  }
  const [, source, key] = /^([^:/]+):(.+)$/s.exec(ref) ?? [];
  const id = source === undefined || key === undefined ? undefined : state.claimIdOf({ source, key });
  return id === undefined ? undefined : foundClaim(state, state.claims.require(id));
}

export function refuseFreed(state: State, ref: string): void {
  if (!state.cis.isFreed(parseCiId(ref) ?? 0)) return;
  throw new UsageError(`${ref} has been deleted for good.`, {
    code: 'NOT_FOUND',
    hint: 'history.freeMissingAfter says how long a missing CI is kept.',
  });
}

export function requireRef(state: State, ref: string): Found {
  const found = findRef(state, ref);
  if (found) return found;
  refuseFreed(state, ref);
  throw new UsageError(`Nothing is known as "${ref}".`, {
    code: 'NOT_FOUND',
    hint: 'Give a CI id such as ci-7, or source:key.',
  });
}
