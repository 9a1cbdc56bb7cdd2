import { type Claim, contentOf } from '../../identity/claim.js';
import type { CiId, ClaimId } from '../../identity/types.js';
import { ciOfChange } from '../../state/history.js';
import type { Job } from '../../state/job.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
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
  async recounted(state: State, revert: Job, replay: Job): Promise<Job[]> {
    const { counts } = replay;
    const changed = this.#originals.size;
    const created = Math.min(counts.created, changed - this.#gone.size);
    const updated = changed - created;
    const unchanged = Math.max(0, counts.created + counts.updated + counts.unchanged - (changed - this.#gone.size));
    const received = changed + unchanged + counts.held + counts.rejected + counts.skipped;
    return [
      { ...revert, counts: { ...revert.counts, ...NO_RECORDS, retired: 0, joined: 0, split: 0 } },
      {
        ...replay,
        counts: {
          ...counts,
          received,
          created,
          updated,
          merged: 0,
          unchanged,
          ...(await netOfCis(state, revert, replay)),
        },
      },
    ];
  }
}

/** By each CI's status before the first job and after the second. */
async function netOfCis({ history }: State, first: Job, second: Job) {
  const statuses = new Map<CiId, [from: StoredCi['status'], to: StoredCi['status']]>();
  const everMerged = new Set<CiId>();
  for await (const [key, { status }] of history.changes.entries({ from: [first.revision, 0] })) {
    const id = ciOfChange(key);
    if (status) statuses.set(id, [statuses.get(id)?.[0] ?? status[0], status[1]]);
    if (status?.includes('merged')) everMerged.add(id);
  }
  const net = { retired: 0, joined: 0, split: first.counts.split + second.counts.split };
  for (const [id, [from, to]] of statuses) {
    const isNew = id > first.before.cis;
    // A split and a join that undo each other, in either order.
    if (everMerged.has(id) && (from === to || (isNew && to === 'merged'))) net.split = Math.max(0, net.split - 1);
    else if (from !== to && to !== 'active' && !isNew) net[to === 'merged' ? 'joined' : 'retired'] += 1;
  }
  return net;
}
