import type { Row, TableApi } from './table-api.js';

/** The time counts only seconds, so the counter tells two changes within one apart. */
const VERSION = ['sys_updated_on', 'sys_mod_count'];

const versionOf = ({ sys_updated_on: time, sys_mod_count: count }: Row): string | undefined =>
  time && count ? `${time} ${count}` : undefined;

/**
 * Reads the changed rows of tables again and again, for one reader. Each read overlaps the one before, in a load by
 * thousands of our own rows. So it lists their versions, and fetches only the rows that are new to the reader.
 */
export class ChangedRows {
  readonly #api: TableApi;
  /** By table and sys_id, as of the latest read. */
  readonly #versions = new Map<string, Map<string, string>>();

  constructor(api: TableApi) {
    this.#api = api;
  }

  /** All rows without a time. The fields of a table must be the same each time. */
  async *since(table: string, fields: readonly string[], time: number | undefined): AsyncGenerator<Row[]> {
    const api = this.#api;
    if (time === undefined) return yield* api.since(table, fields, time);
    const [known, versions] = [this.#versions.get(table), new Map<string, string>()];
    for await (const rows of api.since(table, known?.size ? VERSION : [...fields, ...VERSION], time)) {
      const fresh: string[] = [];
      for (const row of rows) {
        const version = versionOf(row);
        if (version) versions.set(row.sys_id, version);
        if (!version || version !== known?.get(row.sys_id)) fresh.push(row.sys_id);
      }
      yield known?.size ? await api.having(table, fields, 'sys_id', fresh) : rows;
    }
    this.#versions.set(table, versions);
  }
}
