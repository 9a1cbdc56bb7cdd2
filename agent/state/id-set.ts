import type { Table } from './table.js';
import { idOfKey } from './table-cache.js';

const IDS_PER_PAGE = 4096;
const BITS_PER_WORD = 32;

/** One page of a bitmap. */
export type Page = number[];

const emptyPage = (): Page => new Array(IDS_PER_PAGE / BITS_PER_WORD).fill(0);
const pageOf = (id: number): number => Math.floor(id / IDS_PER_PAGE);
const wordOf = (id: number): number => (id % IDS_PER_PAGE) >>> 5;
const bitOf = (id: number): number => 1 << (id % BITS_PER_WORD);
const isSet = (page: Page | undefined, id: number): boolean => ((page?.[wordOf(id)] ?? 0) & bitOf(id)) !== 0;

function flip(page: Page, id: number): Page {
  page[wordOf(id)] = (page[wordOf(id)] ?? 0) ^ bitOf(id);
  return page;
}

/** A set of sequential ids in memory, at about a megabyte for four million of them. */
export class IdSet {
  readonly #pages: Map<number, Page>;

  constructor(pages: Iterable<[number, Page]> = []) {
    this.#pages = new Map(pages);
  }

  has(id: number): boolean {
    return isSet(this.#pages.get(pageOf(id)), id);
  }

  /** True if the id was not there yet. */
  add(id: number): boolean {
    const page = this.#pages.get(pageOf(id)) ?? emptyPage();
    if (isSet(page, id)) return false;
    this.#pages.set(pageOf(id), flip(page, id));
    return true;
  }

  delete(id: number): void {
    const page = this.#pages.get(pageOf(id));
    if (page && isSet(page, id)) flip(page, id);
  }

  get size(): number {
    let size = 0;
    for (const page of this.#pages.values()) for (let word of page) for (; word !== 0; word &= word - 1) size++;
    return size;
  }

  without(other: IdSet | undefined): IdSet {
    return this.#combine(other, (ours, theirs) => ours & ~theirs);
  }

  within(other: IdSet): IdSet {
    return this.#combine(other, (ours, theirs) => ours & theirs);
  }

  addAll(other: IdSet): this {
    for (const [number, theirs] of other.#pages) {
      const ours = this.#pages.get(number);
      this.#pages.set(
        number,
        theirs.map((word, position) => word | (ours?.[position] ?? 0)),
      );
    }
    return this;
  }

  /** Rising. */
  *[Symbol.iterator](): Generator<number> {
    for (const [number, page] of this.toPages()) {
      for (const [position, bits] of page.entries()) {
        for (let word = bits; word !== 0; word &= word - 1) {
          yield number * IDS_PER_PAGE + position * BITS_PER_WORD + 31 - Math.clz32(word & -word);
        }
      }
    }
  }

  /** Equal for equal sets. */
  toPages(): [number, Page][] {
    return [...this.#pages].filter(([, page]) => page.some((word) => word !== 0)).sort(([a], [b]) => a - b);
  }

  #combine(other: IdSet | undefined, operator: (ours: number, theirs: number) => number): IdSet {
    return new IdSet(
      [...this.#pages].map(([number, page]) => {
        const theirs = other === undefined ? undefined : other.#pages.get(number);
        return [number, page.map((word, position) => operator(word, theirs?.[position] ?? 0))];
      }),
    );
  }
}

/** The same bitmap in the store, where a change rewrites one page. */
export class StoredIdSet {
  readonly #pages: Table<number, Page>;

  constructor(pages: Table<number, Page>) {
    this.#pages = pages;
  }

  has(id: number): boolean {
    return isSet(this.#pages.get(pageOf(id)), id);
  }

  set(id: number, present: boolean): void {
    const page = this.#pages.get(pageOf(id));
    if (isSet(page, id) === present) return;
    const flipped = flip(page ?? emptyPage(), id);
    this.#pages.put(pageOf(id), present || flipped.some(Boolean) ? flipped : undefined);
  }

  /** The ids from `first` to `last` that it lacks, rising. A full page costs one read. */
  *othersIn(first: number, last: number): Generator<number> {
    for (let number = pageOf(first); number <= pageOf(last); number++) {
      const page = this.#pages.get(number);
      if (page?.every((word) => word === -1)) continue;
      const end = Math.min(last, (number + 1) * IDS_PER_PAGE - 1);
      for (let id = Math.max(first, number * IDS_PER_PAGE); id <= end; id++) if (!isSet(page, id)) yield id;
    }
  }

  /** Reads the whole set, without changes that are not committed. */
  async load(): Promise<IdSet> {
    const pages: [number, Page][] = [];
    for await (const [key, page] of this.#pages.entries()) pages.push([idOfKey(key), page]);
    return new IdSet(pages);
  }
}
