import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { type Claim, relationsOf } from '../identity/claim.js';
import { claimsOf, decisionIdText } from '../identity/decision.js';
import { type CiId, type ClaimId, ciIdText, refText } from '../identity/types.js';
import { inBatches } from '../support/batches.js';
import { messageOf } from '../support/errors.js';
import { appliedModel } from './applied-model.js';
import { GONE, type Holders } from './holders.js';
import { IdSet } from './id-set.js';
import { footprintOf, listedKeysOf, refKey } from './index-keys.js';
import type { StoredCi } from './records.js';
import type { State } from './state.js';
import { idOfKey } from './table-cache.js';

const MAX_PROBLEMS = 20;
const BATCH_SIZE = 500;

/**
 * The first ways in which claims, keys, placements, CIs, the index and the totals disagree, in words. None, if the store is
 * consistent. `state` must not show a job halfway. Beside the index, this holds one batch and a few bits for each id.
 */
export async function findInconsistencies(state: State, signal?: AbortSignal): Promise<string[]> {
  const check = new ConsistencyCheck(state, signal);
  await check.run();
  return check.problems;
}

/** Walks each table once, and follows its references. Where every reference holds, equal counts rule out strays. */
class ConsistencyCheck {
  readonly problems: string[] = [];
  readonly #state: State;
  readonly #signal: AbortSignal | undefined;
  /** What the walks have counted. */
  readonly #found = {
    claims: 0,
    held: 0,
    active: 0,
    missing: 0,
    keys: 0,
    listed: 0,
    values: 0,
    holders: 0,
    expiries: 0,
  };
  readonly #placed = new IdSet();
  /** The claims whose work threw, and waits in the review queue. Their CIs, or the index, lag behind them. */
  readonly #unresolved = new IdSet();
  readonly #unindexed = new IdSet();
  readonly #sources = new Map<string, Set<string>>();

  constructor(state: State, signal: AbortSignal | undefined) {
    this.#state = state;
    this.#signal = signal;
  }

  async run(): Promise<void> {
    for (const walk of [this.#failedWork, this.#claims, this.#cis, this.#counts, this.#decisions, this.#otherTables]) {
      await walk.call(this).catch((error) => {
        this.#signal?.throwIfAborted();
        this.#report(messageOf(error));
      });
    }
  }

  async #failedWork(): Promise<void> {
    for await (const [, { claim, index }] of this.#state.failedWork.entries()) {
      if (claim !== undefined) this.#unresolved.add(claim);
      if (claim !== undefined && index) this.#unindexed.add(claim);
    }
  }

  async #claims(): Promise<void> {
    const state = this.#state;
    await state.loadIndex();
    for await (const ids of this.#batches(state.claimIds())) {
      this.#found.claims += ids.length;
      await state.claims.prefetch(ids);
      const claims = ids.flatMap((id) => this.#attempt(`Record ${id}`, () => state.claims.require(id)) ?? []);
      await state.keys.prefetch(claims);
      for (const claim of claims) {
        this.#attempt(refText(claim), () => {
          this.#key(claim);
          this.#placement(claim);
          this.#indexes(claim);
        });
      }
    }
  }

  #key(claim: Claim): void {
    const current = this.#state.claimIdOf(claim);
    if (current === claim.id) this.#found.keys += 1;
    // A key that is reused moves on to another claim, which may have been freed since.
    else expect(claim.gone && (current !== undefined || this.#state.freedAt > 0), 'its key does not lead to it');
  }

  #placement({ id, gone }: Claim): void {
    const state = this.#state;
    const { ci, decisions = [] } = state.placements.get(id) ?? {};
    const isHeld = !gone && ci === undefined;
    if (isHeld) this.#found.held += 1;
    if (ci !== undefined) this.#placed.add(id);
    expect(state.held.has(id) === isHeld, isHeld ? 'it is neither in a CI nor held' : 'it is wrongly held');
    for (const number of decisions) {
      expect(!state.decisions.require(number).withdrawn, `${decisionIdText(number)} is withdrawn, yet binds it`);
    }
  }

  #indexes(claim: Claim): void {
    const state = this.#state;
    const { id, source } = claim;
    for (const { feed } of claim.gone ? [] : claim.parts) {
      this.#sources.set(source, (this.#sources.get(source) ?? new Set()).add(feed));
      this.#found.listed += 1;
      expect(state.listing(source, feed).has(id), `the feed "${feed}" does not list it`);
    }
    if (this.#unindexed.has(id)) return;
    const footprint = footprintOf(appliedModel(state), claim);
    for (const key of new Set([...(footprint?.keys ?? []), ...(claim.gone ? [] : listedKeysOf(footprint))]))
      this.#holding(state.holders, key, claim);
    for (const key of new Set(relationsOf(claim).map(([, key]) => refKey({ source, key })))) {
      this.#holding(state.referrers, key, claim);
    }
  }

  #holding(index: Holders, key: string, { id, source, gone }: Claim): void {
    expect(index.has(key, gone ? GONE : source, id), 'the index lacks one of its values');
    if (gone) return;
    this.#found.values += 1;
    // Each value's holders are counted once, by the newest of them.
    const counts = index.liveCounts(key);
    if (counts.some(([name]) => (index.inSlot(key, name, 1)[0] ?? 0) > id)) return;
    for (const [, count] of counts) this.#found.holders += count;
  }

  async #cis(): Promise<void> {
    const state = this.#state;
    for await (const ids of this.#batches(state.cis.ids())) {
      await state.cis.prefetch(ids);
      const cis = ids.flatMap((id) => this.#attempt(ciIdText(id), () => state.cis.require(id)) ?? []);
      await state.claims.prefetch(cis.flatMap(({ members }) => members.map(({ claim }) => claim)));
      for (const ci of cis) this.#attempt(ciIdText(ci.id), () => this.#ci(ci));
    }
    const [stray] = this.#placed;
    if (stray !== undefined) this.#report(`${refText(state.claims.require(stray))}: its CI does not have it.`);
  }

  #ci({ id, status, members, relations, mergedInto, revision, expiresAt }: StoredCi): void {
    const state = this.#state;
    if (status !== 'merged') this.#found[status] += 1;
    if (expiresAt !== undefined) this.#found.expiries += 1;
    for (const { claim } of members) this.#placed.delete(claim);
    for (const member of members) {
      const claim = state.claims.require(member.claim);
      const isSame =
        refText(claim) === refText(member) && (!claim.gone === !member.gone || this.#unresolved.has(claim.id));
      expect(isSame, `its member ${refText(member)} differs from the record`);
      expect(state.placements.get(claim.id)?.ci === id, `its member ${refText(member)} is placed elsewhere`);
    }
    expect(!state.cis.hasLostEntry(id), 'its entry is lost');
    const live = members.filter(({ gone }) => !gone).length;
    expect(live > 0 === (status === 'active'), `it is ${status}, and its live records number ${live}`);
    expect(status !== 'merged' || this.#isCi(mergedInto), 'it is merged into no CI');
    expect(
      relations.every(({ to }) => this.#isCi(to)),
      'a relation leads to no CI',
    );
    expect(revision <= state.totals.revision, 'its revision lies ahead of the store');
    expect(expiresAt === undefined || state.expiries.get([expiresAt, id]) === id, 'its expiry is not scheduled');
    expect((state.history.changes.get([revision, id])?.previous ?? 0) < revision, 'its history goes round in a circle');
  }

  async #counts(): Promise<void> {
    // After any other problem the counts are bound to differ.
    if (this.problems.length > 0) return;
    const state = this.#state;
    const { totals } = state;
    const found = this.#found;
    let listed = 0;
    for await (const [source, { feeds }] of state.sources.entries()) {
      for (const feed of new Set([...feeds, ...(this.#sources.get(source) ?? [])])) {
        listed += (await state.listing(source, feed).load()).size;
      }
    }
    const counts: [what: string, noted: number, actual: number][] = [
      ['records', found.claims, await this.#sizeOf(state.claims)],
      ['active CIs', totals.active, found.active],
      ['missing CIs', totals.missing, found.missing],
      ['held records', totals.held, found.held],
      ['decisions', totals.decisions, await this.#sizeOf(state.decisions)],
      ['keys', await this.#sizeOf(state.keys), found.keys],
      ['records in feeds', listed, found.listed],
      ['expiries', await this.#sizeOf(state.expiries), found.expiries],
    ];
    if (this.#unindexed.size === 0) counts.push(['values in the index', found.holders, found.values]);
    for (const [what, noted, actual] of counts) {
      if (noted !== actual) this.#report(`The number of ${what} is noted as ${noted}, but is ${actual}.`);
    }
    if (state.cis.get(totals.cis + 1)) this.#report(`${ciIdText(totals.cis + 1)} lies beyond the last id given out.`);
  }

  async #decisions(): Promise<void> {
    const state = this.#state;
    const binds = (id: number) => (claim: ClaimId) => state.placements.get(claim)?.decisions?.includes(id);
    for await (const [key, decision] of state.decisions.entries()) {
      const id = idOfKey(key);
      this.#attempt(decisionIdText(id), () =>
        expect(decision.withdrawn || claimsOf(decision).every(binds(id)), 'it does not bind a record that it names'),
      );
    }
  }

  /** These tables are only checked for being readable, and outboxes for naming CIs that exist. */
  async #otherTables(): Promise<void> {
    const state = this.#state;
    for (const table of [state.review, state.retirements, state.effects, state.channels]) await this.#sizeOf(table);
    for await (const [key] of state.ofOneThing.entries()) {
      if (!state.holders.isRepeated(key) && !state.totals.failed)
        this.#report('A value is noted as held by twins, but is not.');
    }
    for await (const [target] of state.targets.entries()) {
      for await (const [, { cis }] of state.outbox(target).entries()) {
        if (!cis.every((id) => this.#isCi(id))) this.#report(`The outbox of "${target}" names a CI that is not there.`);
      }
    }
  }

  async *#batches(all: Iterable<number>): AsyncGenerator<number[]> {
    for (const ids of inBatches(all, BATCH_SIZE)) {
      if (this.problems.length >= MAX_PROBLEMS) return;
      yield ids;
      this.#state.forgetReads();
      await yieldToOthers();
      this.#signal?.throwIfAborted();
    }
  }

  async #sizeOf(table: { batches(): AsyncIterable<unknown[]> }): Promise<number> {
    let size = 0;
    for await (const batch of table.batches()) {
      this.#signal?.throwIfAborted();
      size += batch.length;
    }
    return size;
  }

  #isCi(id: CiId | undefined): boolean {
    return id !== undefined && id >= 1 && id <= this.#state.totals.cis;
  }

  #attempt<T>(subject: string, check: () => T): T | undefined {
    try {
      return check();
    } catch (error) {
      this.#report(`${subject}: ${messageOf(error).replace(/^The store is damaged: |\.$/g, '')}.`);
      return undefined;
    }
  }

  #report(problem: string): void {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push(problem);
  }
}

function expect(condition: unknown, otherwise: string): void {
  if (!condition) throw new Error(otherwise);
}
