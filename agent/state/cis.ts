import { dateOf } from '../../staging/types.js';
import type { Member } from '../identity/assign-ids.js';
import { type Claim, classNameOf } from '../identity/claim.js';
import type { Attributes, CiId, CiRelation, ClaimId, Revision } from '../identity/types.js';
import { inBatches } from '../support/batches.js';
import type { IdSet, StoredIdSet } from './id-set.js';
import type { PagedTable } from './paged-table.js';
import type { StoredCi } from './records.js';
import type { Bounds, Table } from './table.js';
import { idKey, idOfKey } from './table-cache.js';

const SCAN_BATCH = 1000;

const isWholeText = (text: string | undefined): boolean => text?.startsWith('[') ?? false;

/** A whole CI, or the relations of one that is otherwise read from its claim. */
export type CiEntry = StoredCi | CiRelation[];

interface CiTables {
  entries: Table<CiId, CiEntry>;
  /** Saves looking for the entries that are not there. */
  withEntry: StoredIdSet;
  /** The ids of those that have been deleted for good. */
  freed: StoredIdSet;
  /** The claim that a CI began as, if it began as that alone. */
  origins: PagedTable<ClaimId>;
  /** The time of each job that called `beginAs`, which is when its CIs were created. */
  jobTimes: Table<Revision, number>;
  claims: Table<ClaimId, Claim>;
  /** Those of a CI that is only this claim, by the model in force. */
  attributesOf(claim: Claim): Attributes;
  count(): number;
}

/** CIs as they are stored: each by its entry, by the claim that it began as, or by both. */
export interface CiTexts {
  ids: CiId[];
  entries: (string | undefined)[];
  claims: (string | undefined)[];
}

export const isWhole = (entry: CiEntry | undefined): entry is StoredCi => entry !== undefined && !Array.isArray(entry);

/**
 * The table of CIs. Most CIs are only a copy of the one claim that they began as, so `beginAs` stores just that claim's
 * id and any relations, and `get` derives the CI from the claim. A CI gets a whole entry once it changes: through
 * `put`, or through `detach` before its claim changes. Readers see no difference.
 */
export class Cis {
  readonly #tables: CiTables;

  constructor(tables: CiTables) {
    this.#tables = tables;
  }

  get(id: CiId): StoredCi | undefined {
    const { origins, claims } = this.#tables;
    const entry = this.#entry(id);
    if (isWhole(entry)) return entry;
    const origin = origins.get(id);
    return origin === undefined ? undefined : this.#fromClaim(id, claims.require(origin), entry);
  }

  /** For ids that other stored values refer to. */
  require(id: CiId): StoredCi {
    const ci = this.get(id);
    if (!ci) throw new Error(`The store is damaged: CI ${id} is missing.`);
    return ci;
  }

  put(id: CiId, entry: CiEntry): void {
    this.#tables.withEntry.set(id, true);
    this.#tables.entries.put(id, entry);
  }

  /** True in a damaged store, where `get` may then give the CI as its first claim alone. */
  hasLostEntry(id: CiId): boolean {
    return this.#tables.withEntry.has(id) && this.#entry(id) === undefined;
  }

  /** Of the CIs that have not been freed, rising. */
  ids({ from = 1, before = Infinity }: Bounds<CiId> = {}): Iterable<CiId> {
    return this.#tables.freed.othersIn(Math.max(1, from), Math.min(this.#tables.count(), before - 1));
  }

  isFreed(id: CiId): boolean {
    return this.#tables.freed.has(id);
  }

  /** Its id is never given out again. */
  free(id: CiId): void {
    const { entries, withEntry, origins, freed } = this.#tables;
    entries.delete(id);
    withEntry.set(id, false);
    if (origins.get(id) !== undefined) origins.put(id, undefined);
    freed.set(id, true);
  }

  /** Makes a CI of one claim, which the job of `revision` must have made. */
  beginAs(id: CiId, claim: ClaimId, relations: CiRelation[], { revision, at }: StoredCi['created']): void {
    const { origins, jobTimes } = this.#tables;
    if (jobTimes.get(revision) === undefined) jobTimes.put(revision, at);
    origins.put(id, claim);
    if (relations.length > 0) this.put(id, relations);
  }

  /** Must be called when a member's content changes, with that claim as it was; or its normal values, with the old ones. */
  detach(id: CiId, before: Claim, attributes?: Attributes): void {
    if (this.#tables.origins.get(id) !== before.id) return;
    const entry = this.#entry(id);
    if (!isWhole(entry)) this.put(id, { ...this.#fromClaim(id, before, entry), ...(attributes && { attributes }) });
  }

  /** A CI's members, if it has several. It reads no claim. */
  severalMembers(id: CiId): readonly Member[] {
    const entry = this.#entry(id);
    return isWhole(entry) && entry.members.length > 1 ? entry.members : [];
  }

  /** Loads the entries, but not the claims. Gives the ids of the CIs that have a whole entry. */
  async prefetchEntries(ids: readonly CiId[]): Promise<CiId[]> {
    const { entries, withEntry, origins } = this.#tables;
    await Promise.all([entries.prefetch(ids.filter((id) => withEntry.has(id))), origins.prefetch(ids)]);
    return ids.filter((id) => isWhole(this.#entry(id)));
  }

  forgetValues(): void {
    this.#tables.entries.forgetValues();
  }

  async prefetch(ids: readonly CiId[]): Promise<void> {
    const { origins, claims } = this.#tables;
    await this.prefetchEntries(ids);
    const wanted: ClaimId[] = [];
    for (const id of ids) {
      const origin = isWhole(this.#entry(id)) ? undefined : origins.get(id);
      if (origin !== undefined) wanted.push(origin);
    }
    await claims.prefetch(wanted);
  }

  /** Like `prefetch`, but decodes nothing, and so leaves out the claim of a CI whose entry is only its relations. */
  async prefetchTexts(ids: readonly CiId[]): Promise<void> {
    const { entries, withEntry, origins, claims } = this.#tables;
    await Promise.all([
      entries.prefetch(ids.filter((id) => withEntry.has(id))),
      claims.prefetch(ids.filter((id) => !withEntry.has(id)).flatMap((id) => origins.get(id) ?? [])),
    ]);
  }

  /** As committed. It decodes nothing. */
  async textsOf(ids: CiId[]): Promise<CiTexts> {
    const { entries, withEntry, origins, claims } = this.#tables;
    const textsIn = async (table: Pick<Table<number, unknown>, 'peekTexts'>, keys: (number | undefined)[]) => {
      const texts = (await table.peekTexts(keys.filter((key) => key !== undefined))).values();
      return keys.map((key) => (key === undefined ? undefined : texts.next().value));
    };
    const [own] = await Promise.all([
      textsIn(
        entries,
        ids.map((id) => (withEntry.has(id) ? id : undefined)),
      ),
      origins.prefetch(ids),
    ]);
    return {
      ids,
      entries: own,
      claims: await textsIn(
        claims,
        ids.map((id, at) => (isWholeText(own[at]) ? undefined : origins.get(id))),
      ),
    };
  }

  /** Deletes the times of all jobs but these, which must include every job that made a CI which is still there. */
  async keepTimesOf(jobs: IdSet): Promise<void> {
    const { jobTimes } = this.#tables;
    for await (const [key] of jobTimes.entries()) if (!jobs.has(idOfKey(key))) jobTimes.delete(idOfKey(key));
  }

  forgetReads(): void {
    this.#tables.entries.forgetReads();
  }

  /** By rising id, some at a time, each with its `idKey`. Empties the cache of CIs and claims as it goes. */
  async *batches(bounds?: Bounds<CiId>): AsyncGenerator<[string, StoredCi][]> {
    const { entries, claims } = this.#tables;
    for (const ids of inBatches(this.ids(bounds), SCAN_BATCH)) {
      await this.prefetch(ids);
      const batch = ids.map((id): [string, StoredCi] => [idKey(id), this.require(id)]);
      entries.forgetReads();
      claims.forgetReads();
      yield batch;
    }
  }

  async *entries(bounds: Bounds<CiId> = {}): AsyncGenerator<[string, StoredCi]> {
    for await (const batch of this.batches(bounds)) yield* batch;
  }

  #entry(id: CiId): CiEntry | undefined {
    return this.#tables.withEntry.has(id) ? this.#tables.entries.get(id) : undefined;
  }

  #fromClaim(id: CiId, claim: Claim, relations?: CiRelation[]): StoredCi {
    // Release 0.1.0 could move `born` to a job that had noted no time.
    const at = this.#tables.jobTimes.get(claim.born) ?? dateOf(claim.parts[0]?.origin[0] ?? 0).getTime();
    return ciOfClaim(id, claim, this.#tables.attributesOf(claim), relations, at);
  }
}

export function ciOfClaim(
  id: CiId,
  claim: Claim,
  attributes: Attributes,
  relations: CiRelation[] = [],
  at = 0,
): StoredCi {
  const { source, key, born } = claim;
  return {
    id,
    class: classNameOf(claim) ?? '',
    status: 'active',
    attributes,
    members: [{ claim: claim.id, source, key, since: born, gone: undefined, formerly: undefined }],
    relations,
    links: undefined,
    created: { revision: born, at },
    revision: born,
    expiresAt: undefined,
    mergedInto: undefined,
  };
}
