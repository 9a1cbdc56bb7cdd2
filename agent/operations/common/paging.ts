import { z } from 'zod';

export const PAGE_SIZE = 50;
/** A filter that few entries pass gives a short page and a `next`, rather than a long wait. */
const MAX_EXAMINED = 10_000;
/** A range with at most so many entries is read whole and reversed. */
const SMALL_RANGE = 8;

export interface Page<Row> {
  rows: Row[];
  /** The `cursor` of the next page, if there may be one. */
  next?: string;
}

export const NOT_A_CURSOR = 'must be the "next" of a page';

export const textCursor = z.string().max(200).optional();
export const numberCursor = z
  .string()
  .regex(/^\d{1,16}$/, NOT_A_CURSOR)
  .transform(Number)
  .optional();

export const pairCursor = z
  .string()
  .regex(/^\d{1,15}-\d{1,15}$/, NOT_A_CURSOR)
  .transform((text) => text.split('-').map(Number) as [number, number])
  .optional();

/** Each entry comes with the cursor at which it would be the first. `rowOf` gives nothing for one that is not wanted. */
export async function pageFrom<Cursor extends string | number, Entry, Row>(
  entries: AsyncIterable<readonly [Cursor, Entry]> | Iterable<readonly [Cursor, Entry]>,
  rowOf: (entry: Entry, cursor: Cursor) => Row | undefined | false,
): Promise<Page<Row>> {
  const rows: Row[] = [];
  let examined = 0;
  for await (const [cursor, entry] of entries) {
    const row = rowOf(entry, cursor);
    if (++examined > MAX_EXAMINED || (row && rows.length === PAGE_SIZE)) return { rows, next: String(cursor) };
    if (row) rows.push(row);
  }
  return { rows };
}

/** The entries of an index that can only be read upwards, from `highest` down. It halves the range until little is left. */
export async function* downwards<Entry>(
  upFrom: (lowest: number) => AsyncIterable<readonly [number, Entry]>,
  highest: number,
  lowest = 0,
): AsyncGenerator<readonly [number, Entry]> {
  const found: (readonly [number, Entry])[] = [];
  for await (const entry of upFrom(lowest)) if (entry[0] > highest || found.push(entry) > SMALL_RANGE) break;
  if (!found[0] || found.length <= SMALL_RANGE) return yield* found.reverse();
  const [first] = found[0];
  const middle = first + Math.floor((highest - first) / 2);
  yield* downwards(upFrom, highest, middle + 1);
  yield* downwards(upFrom, middle, first);
}

/** Numbered entries from `highest` down, as far as they go without a gap. */
export function* countingDown<Entry>(highest: number, get: (id: number) => Entry | undefined) {
  for (let id = highest; id > 0; id--) {
    const entry = get(id);
    if (entry === undefined) return;
    yield [id, entry] as const;
  }
}

/** A page of what is cheap to count off, such as ids. */
export function sliceOf<Row>(all: Iterable<Row>, offset = 0): Page<Row> {
  const rows: Row[] = [];
  let position = 0;
  for (const row of all) {
    if (rows.length === PAGE_SIZE) return { rows, next: String(position) };
    if (position++ >= offset) rows.push(row);
  }
  return { rows };
}
