import { dateOf } from '../../staging/types.js';
import { observationOf } from '../identity/claim.js';
import { isoTime } from '../support/time.js';
import type { LastSeenOf } from './rows.js';
import type { Walk } from './walk.js';

const MAX_KEPT_TEXTS = 256;

/**
 * For a report that lists most claims and needs only their times. One scan, at 8 bytes a claim, costs a fraction of
 * reading them in the order of their CIs.
 */
export async function scanLastSeen({ state, giveWay }: Walk): Promise<LastSeenOf> {
  const observations = new Float64Array(state.totals.claims + 1).fill(Number.NaN);
  for await (const claims of state.datedClaims()) {
    for (const claim of claims) observations[claim.id] = observationOf(claim) ?? Number.NaN;
    await giveWay();
  }
  // Formatting is slow, and all the claims of a run have the same time.
  const texts = new Map<number, string>();
  return (claim) => {
    const observed = observations[claim] ?? Number.NaN;
    if (!Number.isNaN(observed)) return isoTime(observed);
    const listed = state.lastSeen(claim);
    if (listed === 0) return undefined;
    let text = texts.get(listed);
    if (text === undefined) {
      if (texts.size === MAX_KEPT_TEXTS) texts.clear();
      text = dateOf(listed).toISOString();
      texts.set(listed, text);
    }
    return text;
  };
}
