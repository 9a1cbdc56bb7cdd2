import { dateOf } from '../../staging/types.js';
import { observationOf } from '../identity/claim.js';
import { isoTime } from '../support/time.js';
import type { LastSeenOf } from './rows.js';
import type { Walk } from './walk.js';

const MAX_KEPT_TEXTS = 256;
/** Pages, since most ids may have been freed. */
const IDS_PER_PAGE = 4096;

/**
 * For a report that lists most claims and needs only their times. One scan, at 8 bytes a claim, costs a fraction of
 * reading them in the order of their CIs.
 */
export async function scanLastSeen({ state, giveWay }: Walk): Promise<LastSeenOf> {
  const pages: Float64Array[] = [];
  const pageOf = (id: number) => Math.floor(id / IDS_PER_PAGE);
  for await (const claims of state.datedClaims()) {
    for (const claim of claims) {
      const page = pages[pageOf(claim.id)] ?? new Float64Array(IDS_PER_PAGE).fill(Number.NaN);
      pages[pageOf(claim.id)] = page;
      page[claim.id % IDS_PER_PAGE] = observationOf(claim) ?? Number.NaN;
    }
    await giveWay();
  }
  // Formatting is slow, and all the claims of a run have the same time.
  const texts = new Map<number, string>();
  return (claim) => {
    const observed = pages[pageOf(claim)]?.[claim % IDS_PER_PAGE] ?? Number.NaN;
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
