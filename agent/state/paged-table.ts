import type { Table } from './table.js';

const IDS_PER_PAGE = 256;

/** Zero stands for no value. */
export type ValuePage<Packed> = (Packed | 0)[];

interface Packing<V, Packed> {
  pack(value: V): Packed;
  unpack(packed: Packed): V;
}

const AS_THEY_ARE: Packing<unknown, unknown> = { pack: (value) => value, unpack: (packed) => packed };

const pageOf = (id: number): number => Math.floor(id / IDS_PER_PAGE);

/** Small values by sequential id, many to a stored page. */
export class PagedTable<V, Packed = V> {
  readonly #pages: Table<number, ValuePage<Packed>>;
  readonly #packing: Packing<V, Packed>;

  constructor(pages: Table<number, ValuePage<Packed>>, packing = AS_THEY_ARE as Packing<V, Packed>) {
    this.#pages = pages;
    this.#packing = packing;
  }

  get(id: number): V | undefined {
    const packed = this.#pages.get(pageOf(id))?.[id % IDS_PER_PAGE];
    return packed ? this.#packing.unpack(packed) : undefined;
  }

  put(id: number, value: V | undefined): void {
    const page = this.#pages.get(pageOf(id)) ?? [];
    while (page.length < id % IDS_PER_PAGE) page.push(0);
    page[id % IDS_PER_PAGE] = value === undefined ? 0 : this.#packing.pack(value);
    this.#pages.put(pageOf(id), value !== undefined || page.some(Boolean) ? page : undefined);
  }

  prefetch(ids: readonly number[]): Promise<void> {
    return this.#pages.prefetch([...new Set(ids.map(pageOf))]);
  }
}
