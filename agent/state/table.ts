import { under } from '../../staging/open-level.js';
import type { Reader, Store } from './store.js';
import { type CacheKey, type CacheOptions, keyText, type TableCache } from './table-cache.js';
import { Transaction } from './transaction.js';

export interface Bounds<K> {
  from?: K;
  before?: K;
}

/** The values under one key prefix. */
export class Table<K, V> {
  readonly #transaction: Transaction;
  readonly #prefix: string;
  readonly #cache: TableCache;
  readonly #encode: (key: K) => CacheKey;

  constructor(transaction: Transaction, prefix: string, encode: (key: K) => CacheKey, options?: CacheOptions) {
    this.#cache = transaction.cache(prefix, options);
    this.#transaction = transaction;
    this.#prefix = prefix;
    this.#encode = encode;
  }

  get(key: K): V | undefined {
    return this.#cache.get(this.#encode(key)) as V | undefined;
  }

  /** For keys that other stored values refer to. */
  require(key: K): V {
    const value = this.get(key);
    if (value === undefined) throw new Error(`The store is damaged: ${this.#prefix}${this.#encode(key)} is missing.`);
    return value;
  }

  /** Reads the store itself, and leaves the cache alone. */
  peek(key: K): V | undefined {
    return this.#cache.peek(this.#encode(key)) as V | undefined;
  }

  peekMany(keys: readonly K[]): Promise<(V | undefined)[]> {
    return this.#cache.peekMany(keys.map((key) => this.#encode(key))) as Promise<(V | undefined)[]>;
  }

  /** Like `peekMany`, but decodes nothing. */
  peekTexts(keys: readonly K[]): Promise<(string | undefined)[]> {
    return this.#cache.peekTexts(keys.map((key) => this.#encode(key)));
  }

  put(key: K, value: V | undefined): void {
    this.#cache.put(this.#encode(key), value);
  }

  /** Like `put`, but encodes at once. For a value that is unlikely to be read before the commit. */
  putEncoded(key: K, value: V): void {
    this.#cache.putEncoded(this.#encode(key), value);
  }

  /** For a value that is encoded already. */
  putText(key: K, text: string): void {
    this.#cache.putText(this.#encode(key), text);
  }

  delete(key: K): void {
    this.put(key, undefined);
  }

  assumeAbsent(key: K): void {
    this.#cache.assumeAbsent(this.#encode(key));
  }

  prefetch(keys: readonly K[]): Promise<void> {
    return this.#cache.prefetch(keys.map((key) => this.#encode(key)));
  }

  forgetValues(): void {
    this.#cache.forgetValues();
  }

  forgetReads(): void {
    this.#cache.forgetReads();
  }

  /** Committed entries in key order, some at a time, each key as it is encoded. */
  async *batches(bounds: Bounds<K> = {}): AsyncGenerator<[string, V][]> {
    for await (const entries of this.#transaction.scan(this.#range(bounds))) {
      yield entries.map(([key, text]) => [key.slice(this.#prefix.length), this.#cache.codec.decode(text) as V]);
    }
  }

  /** Committed values in key order, some at a time. Only those whose stored text has `fragment` are decoded and given. */
  async *containing(fragment: string): AsyncGenerator<V[]> {
    for await (const entries of this.#transaction.scan(this.#range({}))) {
      yield entries
        .filter(([, text]) => text.includes(fragment))
        .map(([, text]) => this.#cache.codec.decode(text) as V);
    }
  }

  async *entries(bounds: Bounds<K> = {}): AsyncGenerator<[string, V]> {
    for await (const entries of this.batches(bounds)) yield* entries;
  }

  /** The committed keys that start with the encoding of `start`, which must end in a tab. */
  async *keysFrom(start: K): AsyncGenerator<string> {
    const gte = this.#prefix + keyText(this.#encode(start));
    for await (const entries of this.#transaction.scan({ gte, lt: `${gte.slice(0, -1)}\n` })) {
      for (const [key] of entries) yield key.slice(this.#prefix.length);
    }
  }

  clear(bounds: Bounds<K> = {}): Promise<void> {
    return this.#transaction.clear(this.#range(bounds));
  }

  compact(bounds: Bounds<K>): Promise<void> {
    return this.#transaction.compact(this.#range(bounds));
  }

  #range({ from, before }: Bounds<K>) {
    const { gte, lt } = under(this.#prefix);
    const stored = (key: K) => this.#prefix + keyText(this.#encode(key));
    return { gte: from === undefined ? gte : stored(from), lt: before === undefined ? lt : stored(before) };
  }
}

const asIs = <K>(key: K): K => key;

/** A set of tables on one transaction. A subclass declares them, and so their key layout. */
export abstract class Tables {
  protected readonly transaction: Transaction;

  constructor(source: Transaction | Reader | Store) {
    this.transaction = source instanceof Transaction ? source : new Transaction(source);
  }

  commit(): Promise<void> {
    return this.transaction.commit();
  }

  forgetReads(): void {
    this.transaction.forgetReads();
  }

  protected named<V>(prefix: string): Table<string, V> {
    return new Table<string, V>(this.transaction, prefix, asIs);
  }

  protected numbered<V>(prefix: string, options?: CacheOptions): Table<number, V> {
    return new Table<number, V>(this.transaction, prefix, asIs, options);
  }

  protected keyed<K, V>(prefix: string, encode: (key: K) => string): Table<K, V> {
    return new Table(this.transaction, prefix, encode);
  }
}
