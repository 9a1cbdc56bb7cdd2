import type { Fingerprint } from '../support/digest.js';

/** The two words of a fingerprint, a claim and a slot. */
const POSTING_WORDS = 4;

const [HIGH, LOW, CLAIM, SLOT, EARLIER] = [0, 1, 2, 3, 4];
const STRIDE = POSTING_WORDS + 1;
const BLOCK_BITS = 12;
const BLOCK_MASK = (1 << BLOCK_BITS) - 1;
const POSTINGS_PER_BUCKET = 2;
const MOVES_PER_POSTING = 8;

/**
 * Two words a bucket: its latest posting plus one, which leads on to the earlier ones, and a bit for each of their
 * fingerprints. The bits answer most questions about an unknown value without a second trip to main memory.
 */
type Buckets = Int32Array;

const bucketOf = (buckets: Buckets, low: number): number => low & (buckets.length - 2);
const bitOf = (high: number): number => 1 << (high & 31);

/**
 * An append-only list of postings (a value's fingerprint, a claim and a slot) with a hash table over it, in about 26
 * bytes each. An earlier state of the list is just a shorter length, so one copy serves the writer and every read view.
 * A dry run's log keeps only its own postings, and asks its parent for the earlier ones.
 *
 * Each bucket chains its postings from the latest back. When the table is full, every append moves a few postings to
 * one of twice the size, and `find` searches both until all have moved.
 */
export class PostingLog {
  readonly #parent: PostingLog | undefined;
  /** The position of this log's first own posting. Absent until a dry run's log has one. */
  #start: number | undefined;
  #count = 0;
  readonly #blocks: Int32Array[] = [];
  #buckets: Buckets = new Int32Array(512);
  /**
   * The larger table, and how many of the earliest postings have moved there. Moving all at once would stall callers.
   */
  #next: { buckets: Buckets; moved: number } | undefined;

  constructor(parent?: PostingLog) {
    this.#parent = parent;
    this.#start = parent ? undefined : 0;
  }

  get length(): number {
    return this.#start === undefined ? (this.#parent?.length ?? 0) : this.#start + this.#count;
  }

  /** Appends stored postings that begin at `position`, except those that the log has already. */
  load(position: number, bytes: Buffer): void {
    if (this.#start === undefined) {
      this.#parent?.load(position, bytes);
      return;
    }
    for (let at = (this.length - position) * POSTING_WORDS * 4; at < bytes.length; at += POSTING_WORDS * 4) {
      this.#push(
        bytes.readInt32LE(at),
        bytes.readInt32LE(at + 4),
        bytes.readInt32LE(at + 8),
        bytes.readInt32LE(at + 12),
      );
    }
  }

  /** The postings from `first` up to `end`, as `load` takes them. */
  bytes(first: number, end: number): Buffer {
    const start = this.#start ?? end;
    const bytes = Buffer.alloc((end - first) * POSTING_WORDS * 4);
    let at = first < start ? (this.#parent?.bytes(first, Math.min(start, end)).copy(bytes) ?? 0) : 0;
    for (let posting = Math.max(0, first - start); posting < end - start; posting++) {
      for (let field = 0; field < POSTING_WORDS; field++) at = bytes.writeInt32LE(this.#word(posting, field), at);
    }
    return bytes;
  }

  /** Whatever stands at `position` or later is from a transaction that was never committed, and goes. */
  append(position: number, { high, low }: Fingerprint, claim: number, slot: number): void {
    this.#start ??= position;
    if (this.length > position) this.#rehash(Infinity);
    while (this.length > position) {
      const last = --this.#count;
      this.#buckets[bucketOf(this.#buckets, this.#word(last, LOW))] = this.#word(last, EARLIER) + 1;
    }
    this.#push(high, low, claim, slot);
  }

  /** Adds to `found` the claim and slot of each posting with this fingerprint among the first `length`, the latest first. */
  find(fingerprint: Fingerprint, length: number, found: number[]): void {
    const start = this.#start ?? length;
    this.#search(this.#buckets, fingerprint, this.#next?.moved ?? 0, length - start, found);
    if (this.#next) this.#search(this.#next.buckets, fingerprint, 0, length - start, found);
    this.#parent?.find(fingerprint, Math.min(start, length), found);
  }

  /** Shows `visit` the postings from `first` up to `end`. */
  each(first: number, end: number, visit: (fingerprint: Fingerprint, claim: number, slot: number) => void): void {
    const start = this.#start ?? end;
    if (first < start) this.#parent?.each(first, Math.min(start, end), visit);
    for (let posting = Math.max(0, first - start); posting < end - start; posting++)
      visit(
        { high: this.#word(posting, HIGH), low: this.#word(posting, LOW) },
        this.#word(posting, CLAIM),
        this.#word(posting, SLOT),
      );
  }

  #search(buckets: Buckets, { high, low }: Fingerprint, first: number, end: number, found: number[]): void {
    const bucket = bucketOf(buckets, low);
    if (((buckets[bucket + 1] ?? 0) & bitOf(high)) === 0) return;
    for (let posting = (buckets[bucket] ?? 0) - 1; posting >= first; posting = this.#word(posting, EARLIER)) {
      if (this.#word(posting, LOW) === low && this.#word(posting, HIGH) === high && posting < end) {
        found.push(this.#word(posting, CLAIM), this.#word(posting, SLOT));
      }
    }
  }

  #push(high: number, low: number, claim: number, slot: number): void {
    const posting = this.#count++;
    const block = this.#blockOf(posting);
    const at = (posting & BLOCK_MASK) * STRIDE;
    block[at + HIGH] = high;
    block[at + LOW] = low;
    block[at + CLAIM] = claim;
    block[at + SLOT] = slot;
    this.#chain(this.#buckets, posting);
    if (this.#count >= (this.#buckets.length / 2) * POSTINGS_PER_BUCKET) {
      this.#next ??= { buckets: new Int32Array(this.#buckets.length * 2), moved: 0 };
    }
    this.#rehash(MOVES_PER_POSTING);
  }

  #rehash(limit: number): void {
    const next = this.#next;
    if (!next) return;
    const end = Math.min(this.#count, next.moved + limit);
    while (next.moved < end) this.#chain(next.buckets, next.moved++);
    if (end < this.#count) return;
    this.#buckets = next.buckets;
    this.#next = undefined;
  }

  #chain(buckets: Buckets, posting: number): void {
    const bucket = bucketOf(buckets, this.#word(posting, LOW));
    this.#blockOf(posting)[(posting & BLOCK_MASK) * STRIDE + EARLIER] = (buckets[bucket] ?? 0) - 1;
    buckets[bucket] = posting + 1;
    buckets[bucket + 1] = (buckets[bucket + 1] ?? 0) | bitOf(this.#word(posting, HIGH));
  }

  #blockOf(posting: number): Int32Array {
    const number = posting >>> BLOCK_BITS;
    if (number === this.#blocks.length) this.#blocks.push(new Int32Array(STRIDE << BLOCK_BITS));
    return this.#blocks[number] as Int32Array;
  }

  #word(posting: number, field: number): number {
    return this.#blocks[posting >>> BLOCK_BITS]?.[(posting & BLOCK_MASK) * STRIDE + field] ?? 0;
  }
}

/** A store's logs. Compaction makes a new one, and the former lasts only as long as somebody reads it. */
export class PostingLogs {
  readonly #parent: PostingLogs | undefined;
  #latest: { generation: number; log: PostingLog } | undefined;
  readonly #former = new Map<number, WeakRef<PostingLog>>();

  constructor(parent?: PostingLogs) {
    this.#parent = parent;
  }

  of(generation: number): PostingLog {
    if (this.#latest?.generation === generation) return this.#latest.log;
    const log = this.#former.get(generation)?.deref() ?? new PostingLog(this.#parent?.of(generation));
    this.set(generation, log);
    return log;
  }

  set(generation: number, log: PostingLog): void {
    for (const [known, reference] of this.#former) if (!reference.deref()) this.#former.delete(known);
    this.#former.set(generation, new WeakRef(log));
    if (generation >= (this.#latest?.generation ?? 0)) this.#latest = { generation, log };
  }
}
