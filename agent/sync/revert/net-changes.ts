import { type Claim, contentOf } from '../../identity/claim.js';
import type { ClaimId } from '../../identity/types.js';
import type { Job } from '../../state/job.js';
import { digest } from '../../support/digest.js';

const digestOf = (claim: Claim | undefined): string =>
  claim && !claim.gone ? digest(JSON.stringify(contentOf(claim))) : '';

const NO_RECORDS = { received: 0, created: 0, updated: 0, merged: 0, unchanged: 0, held: 0, rejected: 0, skipped: 0 };

/** Counts a revert and its closing replay as one. The replay redoes much of what the revert undid, which is no change. */
export class NetChanges {
  readonly #source: string;
  /** For each claim that differs from what it was at first: the digest of that. */
  readonly #originals = new Map<ClaimId, string>();
  /** Those of them that are gone now, and so are not among the replay's records. */
  readonly #gone = new Set<ClaimId>();

  constructor(source: string) {
    this.#source = source;
  }

  readonly onClaim = (before: Claim | undefined, after: Claim): void => {
    if (after.source !== this.#source) return;
    const original = this.#originals.get(after.id) ?? digestOf(before);
    if (original === digestOf(after)) this.#originals.delete(after.id);
    else this.#originals.set(after.id, original);
    if (after.gone && this.#originals.has(after.id)) this.#gone.add(after.id);
    else this.#gone.delete(after.id);
  };

  /** The two jobs, with counts that add up to each record once. */
  recounted(revert: Job, replay: Job): Job[] {
    const { counts } = replay;
    const changed = this.#originals.size;
    const created = Math.min(counts.created, changed - this.#gone.size);
    const updated = changed - created;
    const unchanged = Math.max(0, counts.created + counts.updated + counts.unchanged - (changed - this.#gone.size));
    const received = changed + unchanged + counts.held + counts.rejected + counts.skipped;
    return [
      { ...revert, counts: { ...revert.counts, ...NO_RECORDS } },
      { ...replay, counts: { ...counts, received, created, updated, merged: 0, unchanged } },
    ];
  }
}
