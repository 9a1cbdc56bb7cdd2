import type { ClaimId } from '../identity/types.js';
import { type Fingerprint, fingerprintOf } from '../support/digest.js';
import type { IdSet } from './id-set.js';
import type { Postings, Visitor } from './postings.js';
import type { Table } from './table.js';

/** A value with more holders than this gets an entry. */
const MAX_POSTINGS = 8;
/** A posting with this in place of a claim says that the value has an entry, and that its earlier postings are void. */
const HAS_ENTRY = 0;

/** Beyond this many, a slot's claims move out to pages, so that adding one more does not rewrite them all. */
const MAX_INLINE = 32;
const IDS_PER_PAGE = 2048;

/** The slot of gone claims. Live ones are kept under their source's name, which is never empty. */
export const GONE = '';

type Slot = [name: string, claims: ClaimId[]] | [name: string, count: number, pages: number[]];
export type Slots = Slot[];

const NONE: Slots = [];
const countOf = ([, claims]: Slot): number => (typeof claims === 'number' ? claims : claims.length);
const pageKey = (key: string, slot: string, page: number): string => `${key}\t${slot}\t${page}`;

interface HolderTables {
  postings: Postings;
  /** Keeps the fingerprints of two indexes in one log apart. */
  seed: number;
  entries: Table<string, Slots>;
  pages: Table<string, ClaimId[]>;
}

/**
 * An inverted index: which claims hold a value. Holders are grouped in slots, one for each source's live claims and one
 * for gone claims. A value is stored in one of three ways:
 * - as postings in memory, which cost no read, while it has few holders, has lost none and is not `listed`;
 * - as one stored entry with its slots, once a `HAS_ENTRY` posting has replaced the others;
 * - as an entry whose large slots keep their claims in pages.
 */
export class Holders {
  readonly #postings: Postings;
  readonly #seed: number;
  readonly #entries: Table<string, Slots>;
  readonly #pages: Table<string, ClaimId[]>;
  /** Callers ask several things about one key in a row. */
  #latest: { key: string; fingerprint: Fingerprint; postings: number[] } | undefined;

  constructor({ postings, seed, entries, pages }: HolderTables) {
    this.#postings = postings;
    this.#seed = seed;
    this.#entries = entries;
    this.#pages = pages;
  }

  async prefetch(keys: readonly string[]): Promise<void> {
    await this.#postings.load();
    await this.#entries.prefetch(keys.filter((key) => this.#hasEntry(key)));
  }

  /** Like `prefetch`, and gives the live holders of those keys that are not repeated. */
  async prefetchUnshared(keys: readonly string[]): Promise<ClaimId[]> {
    await this.#postings.load();
    const holders = new Set<ClaimId>();
    const collect = (key: string) => {
      for (const claim of this.unshared(key, 0) ?? []) holders.add(claim);
    };
    const withEntries: string[] = [];
    for (const key of keys) {
      if (this.#hasEntry(key)) withEntries.push(key);
      else collect(key);
    }
    await this.#entries.prefetch(withEntries);
    withEntries.forEach(collect);
    return [...holders];
  }

  /** The keys that continue `key` with a host. They must have been added as `listed`. */
  withinHosts(key: string): AsyncIterable<string> {
    return this.#entries.keysFrom(`${key}\t`);
  }

  isEmpty(key: string): boolean {
    return this.#slots(key).length === 0;
  }

  /** How many live holders each source has. */
  liveCounts(key: string): [source: string, count: number][] {
    return this.#slots(key).flatMap((slot): [string, number][] => (slot[0] === GONE ? [] : [[slot[0], countOf(slot)]]));
  }

  /** True if two live claims of one source hold the value. `State.isShared` also asks whether they are different things. */
  isRepeated(key: string): boolean {
    return this.#slots(key).some((slot) => slot[0] !== GONE && countOf(slot) > 1);
  }

  /** The live holders, unless a source has more than `limit` of them. */
  few(key: string, limit: number): ClaimId[] | undefined {
    return this.liveCounts(key).some(([, count]) => count > limit) ? undefined : this.live(key);
  }

  /** The newest claims first. */
  inSlot(key: string, name: string, limit = Number.POSITIVE_INFINITY): ClaimId[] {
    const slot = this.#slots(key).find(([candidate]) => candidate === name);
    return slot ? this.#claimsIn(key, slot, limit) : [];
  }

  #claimsIn(key: string, slot: Slot, limit = Number.POSITIVE_INFINITY): ClaimId[] {
    if (slot.length === 2) return slot[1].slice(0, limit);
    const claims: ClaimId[] = [];
    for (const page of slot[2]) {
      if (claims.length >= limit) break;
      claims.push(...this.#pages.require(pageKey(key, slot[0], page)).slice(0, limit - claims.length));
    }
    return claims;
  }

  has(key: string, name: string, claim: ClaimId): boolean {
    const slot = this.#slots(key).find(([candidate]) => candidate === name);
    const claims =
      slot?.length === 3 ? this.#pages.get(pageKey(key, name, Math.floor(claim / IDS_PER_PAGE))) : slot?.[1];
    return claims?.includes(claim) ?? false;
  }

  live(key: string): ClaimId[] {
    const claims: ClaimId[] = [];
    for (const slot of this.#slots(key)) {
      if (slot[0] !== GONE)
        for (const claim of slot.length === 2 ? slot[1] : this.inSlot(key, slot[0])) claims.push(claim);
    }
    return claims;
  }

  /** The newest `maxGone` of a value's gone holders, then its live ones. Nothing if it is repeated. */
  unshared(key: string, maxGone: number): ClaimId[] | undefined {
    if (this.#isPlain(key)) {
      const { postings } = this.#find(key);
      const claims: ClaimId[] = [];
      for (let at = postings.length - 2; at >= 0; at -= 2) claims.push(postings[at] as ClaimId);
      return claims;
    }
    return this.isRepeated(key) ? undefined : [...this.inSlot(key, GONE, maxGone), ...this.live(key)];
  }

  /** Adds a live holder if the value stays unrepeated and in postings, and appends its earlier holders to `others`. */
  addPlainly(key: string, source: string, claim: ClaimId, others: ClaimId[]): boolean {
    const { postings } = this.#find(key);
    if (!this.#isPlain(key) || postings.length >= 2 * MAX_POSTINGS) return false;
    for (let at = 1; at < postings.length; at += 2)
      if (this.#postings.slotName(postings[at] as number) === source) return false;
    this.#addPosting(key, claim, source);
    for (let at = 0; at < postings.length; at += 2)
      if (others.at(-1) !== postings[at]) others.push(postings[at] as ClaimId);
    return true;
  }

  add(key: string, name: string, claim: ClaimId, listed = false): void {
    if (!listed && !this.#hasEntry(key) && this.#find(key).postings.length < 2 * MAX_POSTINGS) {
      this.#addPosting(key, claim, name);
      return;
    }
    const slots = this.#writableSlots(key);
    const position = slots.findIndex(([candidate]) => candidate === name);
    const slot = slots[position];
    if (!slot) slots.push([name, [claim]]);
    else if (slot.length === 3) this.#addToPage(key, slot, claim);
    else if (slot[1].length < MAX_INLINE) insertFalling(slot[1], claim);
    else {
      const paged: Slot = [name, 0, []];
      for (const holder of [...slot[1], claim]) this.#addToPage(key, paged, holder);
      slots[position] = paged;
    }
    this.#entries.put(key, slots);
  }

  remove(key: string, name: string, claim: ClaimId): void {
    const slots = this.#writableSlots(key);
    const slot = slots.find(([candidate]) => candidate === name);
    if (!slot) return;
    if (slot.length === 2) drop(slot[1], claim);
    else {
      const page = Math.floor(claim / IDS_PER_PAGE);
      const claims = this.#pages.get(pageKey(key, name, page)) ?? [];
      if (drop(claims, claim)) slot[1] -= 1;
      this.#pages.put(pageKey(key, name, page), claims.length > 0 ? claims : undefined);
      if (claims.length === 0) drop(slot[2], page);
    }
    if (countOf(slot) === 0) drop(slots, slot);
    if (slots.length === 0) this.#postings.noteDead(1);
    this.#entries.put(key, slots.length > 0 ? slots : undefined);
  }

  /** Those of `claims` that hold a value which their source repeats, and perhaps others. It reads the whole index, as committed. */
  async repeatedAmong(source: string, claims: IdSet, pause: () => Promise<void>): Promise<ClaimId[]> {
    const found: ClaimId[] = [];
    await this.#postings.each((fingerprint, claim, slot) => {
      if (!claims.has(claim)) return;
      const postings = this.#postings.find(fingerprint);
      if (postings.some((other, at) => at % 2 === 1 && other === slot && postings[at - 1] !== claim)) found.push(claim);
    }, pause);
    for await (const entries of this.#entries.batches()) {
      for (const [key, slots] of entries) {
        const slot = slots.find((one) => one[0] === source && countOf(one) > 1);
        for (const claim of slot ? this.#claimsIn(key, slot) : []) if (claims.has(claim)) found.push(claim);
      }
      await pause();
    }
    return found;
  }

  /**
   * Gives `keep` the postings of these indexes that still count. They must be all that share the log.
   * `keysOf` gives every key under which a claim is in any of them.
   */
  static async livePostings(
    indexes: readonly [Holders, ...Holders[]],
    keep: Visitor,
    keysOf: (claim: ClaimId) => string[],
    pause: () => Promise<void>,
  ): Promise<void> {
    const postings = indexes[0].#postings;
    await postings.each((fingerprint, claim, slot) => {
      if (postings.find(fingerprint)[0] !== HAS_ENTRY) keep(fingerprint, claim, slot);
    }, pause);
    for (const index of indexes) {
      for await (const entries of index.#entries.batches()) {
        for (const [stored, slots] of entries) {
          // The store has turned half a surrogate pair into U+FFFD, so only the holders still know such a key.
          const holders = stored.includes('\uFFFD') ? slots.flatMap((slot) => index.#claimsIn(stored, slot)) : [];
          const spellings = holders.flatMap(keysOf).filter((key) => Buffer.from(key).toString() === stored);
          for (const key of new Set([stored, ...spellings])) {
            const {
              fingerprint,
              postings: [latest, slot = 0],
            } = index.#find(key);
            if (latest === HAS_ENTRY) keep(fingerprint, HAS_ENTRY, slot);
          }
        }
        await pause();
      }
    }
  }

  #addToPage(key: string, slot: Extract<Slot, { length: 3 }>, claim: ClaimId): void {
    const page = Math.floor(claim / IDS_PER_PAGE);
    const claims = this.#pages.get(pageKey(key, slot[0], page)) ?? [];
    if (claims.length === 0) insertFalling(slot[2], page);
    insertFalling(claims, claim);
    slot[1] += 1;
    this.#pages.put(pageKey(key, slot[0], page), claims);
  }

  #slots(key: string): Slots {
    if (this.#hasEntry(key)) return this.#entries.get(key) ?? NONE;
    const { postings } = this.#find(key);
    if (postings.length === 0) return NONE;
    const slots: [string, ClaimId[]][] = [];
    for (let at = postings.length - 2; at >= 0; at -= 2) {
      const claim = postings[at] as ClaimId;
      const name = this.#postings.slotName(postings[at + 1] as number);
      const slot = slots.find((candidate) => candidate[0] === name);
      if (slot) insertFalling(slot[1], claim);
      else slots.push([name, [claim]]);
    }
    return slots;
  }

  /** The value's entry, made from its postings if need be. */
  #writableSlots(key: string): Slots {
    const found = this.#slots(key);
    const slots = found === NONE ? [] : found;
    if (this.#hasEntry(key)) return slots;
    this.#postings.noteDead(this.#find(key).postings.length / 2);
    this.#addPosting(key, HAS_ENTRY, GONE);
    this.#entries.put(key, slots);
    return slots;
  }

  /** True if the value has only postings, all of live claims, and no two of one source. */
  #isPlain(key: string): boolean {
    const { postings } = this.#find(key);
    for (let at = 1; at < postings.length; at += 2) {
      const slot = postings[at] as number;
      if (this.#postings.slotName(slot) === GONE) return false;
      for (let earlier = 1; earlier < at; earlier += 2) if (postings[earlier] === slot) return false;
    }
    return true;
  }

  #hasEntry(key: string): boolean {
    return this.#find(key).postings[0] === HAS_ENTRY;
  }

  #addPosting(key: string, claim: ClaimId, name: string): void {
    this.#postings.add(this.#find(key).fingerprint, claim, name);
    this.#latest = undefined;
  }

  #find(key: string) {
    if (this.#latest?.key !== key) {
      const fingerprint = fingerprintOf(key, this.#seed);
      this.#latest = { key, fingerprint, postings: this.#postings.find(fingerprint) };
    }
    return this.#latest;
  }
}

function insertFalling(numbers: number[], number: number): void {
  const position = numbers.findIndex((other) => other < number);
  numbers.splice(position < 0 ? numbers.length : position, 0, number);
}

function drop<T>(items: T[], item: T): boolean {
  const position = items.indexOf(item);
  if (position >= 0) items.splice(position, 1);
  return position >= 0;
}
