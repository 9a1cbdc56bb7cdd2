import type { Model } from '../../identity/model.js';
import { normaliseText, normalValueOf } from '../../identity/normalise.js';
import { MINUTE } from '../../support/time.js';
import type { Row, TableApi } from './table-api.js';

/** A row gets its time before its request ends, which may take a minute. */
const LATE_ARRIVAL = 2 * MINUTE;

/** Where to go on reading a table that was last read at that time. From its start, if the clock has gone back. */
export const resumeAt = (readAt: unknown, now: number): number | undefined =>
  typeof readAt === 'number' && readAt <= now ? readAt - LATE_ARRIVAL : undefined;

/** Equal for two spellings of one name. A maker has those of the model's table for `Vendor`. */
export function spellingIn(table: string, model?: Model): (text: string) => string {
  const device = table === 'core_company' ? model?.classes.get('Device') : undefined;
  return (text) => normaliseText(device ? String(normalValueOf(device, 'Vendor', text)) : text);
}

/**
 * Finds people, groups, places and the like by name. A name may not go into a query, so each column is read once, and
 * from then on what has changed. That gives only hints: the rows are read again before they count.
 */
export class Directory {
  readonly #columns = new Map<string, { readAt?: number; ids: Map<string, string[]> }>();
  /** The columns that each session has brought up to date. */
  readonly #refreshed = new WeakMap<TableApi, Set<string>>();

  /** The rows that have each text. One that is spelt just so goes before the others. */
  async find(
    api: TableApi,
    table: string,
    column: string,
    texts: readonly string[],
    model?: Model,
  ): Promise<Map<string, string[]>> {
    const spell = spellingIn(table, model);
    const ids = await this.#idsIn(
      api,
      table,
      column,
      `${table} ${column} ${table === 'core_company' ? model?.fingerprint : ''}`,
      spell,
    );
    const hintsFor = (text: string) => ids.get(spell(text)) ?? [];
    const rows = new Map(
      (await api.having(table, [column], 'sys_id', texts.flatMap(hintsFor))).map((row) => [row.sys_id, row]),
    );
    const holdersOf = (text: string): Row[] => {
      const hinted = hintsFor(text).flatMap((id) => rows.get(id) ?? []);
      const levels = [normaliseText, spell].map((as) => hinted.filter((row) => as(row[column] ?? '') === as(text)));
      return levels.find(({ length }) => length > 0) ?? [];
    };
    return new Map(texts.map((text) => [text, holdersOf(text).map(({ sys_id }) => sys_id)]));
  }

  async #idsIn(api: TableApi, table: string, column: string, key: string, spell: (text: string) => string) {
    const known = this.#columns.get(key) ?? { ids: new Map<string, string[]>() };
    const refreshed = this.#refreshed.get(api) ?? new Set();
    if (refreshed.has(key)) return known.ids;
    const readAt = api.time;
    for await (const rows of api.since(table, [column], resumeAt(known.readAt, readAt))) {
      for (const { sys_id: id, [column]: text } of rows) {
        const holders = text ? (known.ids.get(spell(text)) ?? []) : undefined;
        if (text && holders && !holders.includes(id)) known.ids.set(spell(text), [...holders, id]);
      }
    }
    this.#columns.set(key, { ...known, readAt });
    this.#refreshed.set(api, refreshed.add(key));
    return known.ids;
  }
}
