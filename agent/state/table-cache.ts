import type { Reader } from './store.js';

/** A number, or the rest of the stored key as it is. */
export type CacheKey = string | number;

/** A whole number as a short key that sorts like the number. */
export const idKey = (id: number): string => id.toString(36).padStart(7, '0');

export const idOfKey = (key: string): number => Number.parseInt(key, 36);

export const keyText = (key: CacheKey): string => (typeof key === 'number' ? idKey(key) : key);

/** How the values under one prefix are stored. Their text is never empty. */
export interface Codec<V> {
  encode(value: V): string;
  decode(text: string): V;
}

export interface CacheOptions {
  codec?: Codec<unknown>;
  /** Up to this many values stay cached through commits. */
  kept?: number;
}

const AS_JSON: Codec<unknown> = { encode: JSON.stringify, decode: JSON.parse };
const ABSENT = null;
const NO_TEXT = '';

type Texts = Map<CacheKey, string>;

/**
 * A transaction's cache and write buffer for the keys under one prefix. A read tries decoded values, then uncommitted
 * writes, then commits that have not landed (reached the store) yet, then prefetched text, and last the store. `put`
 * keeps the object, which is encoded at the commit or in `forgetValues`. A value is kept as text while nobody needs it,
 * since the garbage collector moves one string much faster than the dozens of objects in it.
 */
export class TableCache {
  readonly codec: Codec<unknown>;
  readonly #source: Reader;
  readonly #prefix: string;
  readonly #kept: number;
  #values = new Map<CacheKey, unknown>();
  /** Those of `#values` that were put, and not encoded since. */
  #changed = new Set<CacheKey>();
  #fetched: Texts = new Map();
  #written: Texts = new Map();
  /** The writes of commits that have not reached the store yet, the latest first. */
  #landing: Texts[] = [];

  constructor(source: Reader, prefix: string, { codec = AS_JSON, kept = 0 }: CacheOptions) {
    this.codec = codec;
    this.#source = source;
    this.#prefix = prefix;
    this.#kept = kept;
  }

  get(key: CacheKey): unknown {
    let value = this.#values.get(key);
    if (value === undefined) {
      value = this.#decode(this.#textOf(key) ?? this.#source.get(this.#prefix + keyText(key))) ?? ABSENT;
      this.#values.set(key, value);
    }
    return value ?? undefined;
  }

  /** Reads the store itself, and leaves the cache alone. */
  peek(key: CacheKey): unknown {
    return this.#decode(this.#source.get(this.#prefix + keyText(key)));
  }

  peekTexts(keys: readonly CacheKey[]): Promise<(string | undefined)[]> {
    return this.#getMany(keys);
  }

  async peekMany(keys: readonly CacheKey[]): Promise<unknown[]> {
    return (await this.#getMany(keys)).map((text) => this.#decode(text));
  }

  put(key: CacheKey, value: unknown): void {
    this.#values.set(key, value ?? ABSENT);
    this.#changed.add(key);
  }

  /** Like `put`, but encodes at once. For a value that is unlikely to be read before the commit. */
  putEncoded(key: CacheKey, value: unknown): void {
    this.putText(key, this.codec.encode(value));
  }

  putText(key: CacheKey, text: string): void {
    if (this.#values.size > 0 && this.#values.delete(key)) this.#changed.delete(key);
    this.#written.set(key, text);
  }

  assumeAbsent(key: CacheKey): void {
    this.#fetched.set(key, NO_TEXT);
  }

  async prefetch(keys: readonly CacheKey[]): Promise<void> {
    // If a commit comes meanwhile, the texts may be outdated. They then go into a map that is no longer read.
    const fetched = this.#fetched;
    const wanted = keys.filter((key) => !this.#values.has(key) && this.#textOf(key) === undefined);
    if (wanted.length === 0) return;
    const texts = await this.#getMany(wanted);
    for (let at = 0; at < wanted.length; at++) fetched.set(wanted[at] as CacheKey, texts[at] ?? NO_TEXT);
  }

  /** Adds its writes to a commit, and returns what to call once that has landed. */
  flushTo(writes: [string, string | undefined][]): () => void {
    this.forgetReads();
    const written = this.#written;
    if (written.size === 0) return () => {};
    written.forEach((text, key) => {
      writes.push([this.#prefix + keyText(key), text || undefined]);
    });
    this.#landing.unshift(written);
    this.#written = new Map();
    return () => {
      this.#landing = this.#landing.filter((other) => other !== written);
    };
  }

  /** Encodes the changed values, and drops the decoded ones unless they are few enough to keep. */
  forgetValues(): void {
    for (const key of this.#changed) {
      const value = this.#values.get(key);
      this.#written.set(key, value === ABSENT ? NO_TEXT : this.codec.encode(value));
    }
    if (this.#changed.size > 0) this.#changed = new Set();
    if (this.#values.size > this.#kept) this.#values = new Map();
  }

  forgetReads(): void {
    this.forgetValues();
    this.#fetched = new Map();
  }

  #textOf(key: CacheKey): string | undefined {
    const written = this.#written.get(key);
    if (written !== undefined) return written;
    for (const texts of this.#landing) {
      const text = texts.get(key);
      if (text === undefined) continue;
      this.#fetched.set(key, text);
      return text;
    }
    return this.#fetched.get(key);
  }

  #getMany(keys: readonly CacheKey[]): Promise<(string | undefined)[]> {
    return this.#source.getMany(keys.map((key) => this.#prefix + keyText(key)));
  }

  #decode(text: string | undefined): unknown {
    return text ? this.codec.decode(text) : undefined;
  }
}
