import { z } from 'zod';
import type { HttpClient, HttpRequest, HttpResponse } from '../../http/client.js';
import { HttpError } from '../../http/errors.js';
import { chunksOf } from '../../support/batches.js';
import { BridgeError } from '../../support/errors.js';
import { HOUR, isoTime } from '../../support/time.js';
import type { TargetContext } from '../common/target.js';

/** Every value is text, and a field that the account may not read is absent. */
export type Row = { sys_id: string } & Partial<Record<string, string>>;

const row = z.object({ sys_id: z.string() }).catchall(
  z
    .string()
    .nullable()
    .transform((text) => text ?? ''),
);
const [oneRow, someRows] = [z.object({ result: row }), z.object({ result: z.array(row) })];

const RAW = { sysparm_display_value: false, sysparm_exclude_reference_link: true };
/** The instance runs a value that starts with `javascript:`, and splits at `^` and `,`. Nothing else goes into a query. */
const SAFE_ID = /^[\w.-]{1,32}$/;
const IDS_IN_A_QUERY = 100;
const MAX_LIMIT = 10_000;
const SAMPLE = 50;
/** No time zone is further from UTC. */
const WIDEST_ZONE = 14 * HOUR;

export const SYS_ID = /^([0-9a-f]{32})$/;

/** As the instance writes a time, in UTC. */
export const timeText = (time: number): string => isoTime(time).slice(0, 19).replace('T', ' ');
export const timeOf = (text: string | undefined): number => Date.parse(`${text?.replace(' ', 'T')}Z`);

const pathOf = (table: string, id?: string): string =>
  `/api/now/v2/table/${encodeURIComponent(table)}${id ? `/${encodeURIComponent(id)}` : ''}`;

/** The instance drops a clause that it will not run, or answers with no rows, and says neither. */
const ignored = (table: string, what: string) =>
  new BridgeError(`ServiceNow ignored the condition on ${what} in a query of ${table}.`, {
    code: 'SERVICENOW_QUERY_IGNORED',
    hint: `Let the account read ${table}.${what}, and give it the ACL query_range there.`,
  });

/** Reads and writes rows, for the length of one delivery or plan. */
export class TableApi {
  /** The instance's clock at its latest answer. */
  time = 0;
  readonly #http: HttpClient;
  readonly #pageSize: number;
  readonly #session: Pick<TargetContext, 'signal' | 'onAnswer'>;
  #slack: number | undefined;

  constructor(http: HttpClient, pageSize: number, session: Pick<TargetContext, 'signal' | 'onAnswer'>) {
    this.#http = http;
    this.#pageSize = pageSize;
    this.#session = session;
  }

  async request(request: HttpRequest): Promise<HttpResponse> {
    const response = await this.#http.request({
      ...request,
      headers: { accept: 'application/json' },
      signal: this.#session.signal,
    });
    this.#session.onAnswer?.();
    this.time = Date.parse(String(response.headers.date)) || Date.now();
    return response;
  }

  /** The first few rows, and how many of those the account may not see. */
  async sample(table: string, fields: readonly string[]): Promise<{ rows: Row[]; hidden: number }> {
    const { rows, total } = await this.#page(table, fields, [], SAMPLE);
    return { rows, hidden: Math.max(0, Math.min(total, SAMPLE) - rows.length) };
  }

  /** Each page starts at the last row of the one before, which shows that the instance has obeyed the condition. */
  async *pages(
    table: string,
    fields: readonly string[],
    clauses: readonly string[] = [],
    size = this.#pageSize,
  ): AsyncGenerator<Row[]> {
    const starts = new Set<string>();
    for (let [from, last]: (string | undefined)[] = []; ; ) {
      const conditions: readonly string[] = from === undefined ? clauses : [...clauses, `sys_id>=${from}`];
      const { rows, total } = await this.#page(table, fields, conditions, size);
      if (from !== undefined && (total === 0 || rows.findIndex(({ sys_id }) => sys_id === from) > 0))
        throw ignored(table, 'sys_id');
      const fresh = rows.filter(({ sys_id }) => sys_id !== last);
      if (fresh.length > 0) yield fresh;
      if (rows.length >= total) return;
      last = fresh.at(-1)?.sys_id ?? last;
      const next = fresh.length > 0 ? last : await this.#nextVisible(table, conditions, last, total);
      if (next === undefined) return;
      // A row that was found among hidden ones starts its own page, and then the next.
      const isAlone = next === from && fresh.length === 1;
      if ((starts.has(next) && !isAlone) || !SAFE_ID.test(next)) throw ignored(table, 'sys_id');
      from = next;
      starts.add(next);
    }
  }

  /** The rows that have one of these ids in `column`, and the ids of `also` in their columns. */
  async having(
    table: string,
    fields: readonly string[],
    column: string,
    ids: Iterable<string>,
    also: Record<string, string> = {},
  ): Promise<Row[]> {
    const found: Row[] = [];
    const others = Object.entries(also);
    for (const some of chunksOf(
      [...new Set(ids)].filter((id) => SAFE_ID.test(id)),
      IDS_IN_A_QUERY,
    )) {
      const clauses = [`${column}IN${some.join()}`, ...others.map(([name, id]) => `${name}=${id}`)];
      for await (const rows of this.pages(table, [...fields, column, ...Object.keys(also)], clauses)) {
        if (rows.some((one) => !some.includes(one[column] ?? ''))) throw ignored(table, column);
        for (const [name, id] of others) if (rows.some((one) => one[name] !== id)) throw ignored(table, name);
        found.push(...rows);
      }
    }
    return found;
  }

  /** At least the rows whose `column` is at or after that time; all without one. */
  async *since(
    table: string,
    fields: readonly string[],
    time: number | undefined,
    column = 'sys_updated_on',
  ): AsyncGenerator<Row[]> {
    const slack = time === undefined ? Infinity : await this.slack(table);
    yield* this.pages(
      table,
      fields,
      time === undefined || slack === Infinity ? [] : [`${column}>=${timeText(time - slack)}`],
    );
  }

  /** How much earlier a time must be put in a query, which may be read in the account's zone. Infinity if none can be trusted. */
  async slack(table: string): Promise<number> {
    if (this.#slack !== undefined) return this.#slack;
    const [known] = (await this.sample(table, ['sys_updated_on'])).rows;
    if (!known?.sys_updated_on || !SAFE_ID.test(known.sys_id)) return Infinity;
    const finds = async (slack: number) => {
      const clauses = [`sys_id=${known.sys_id}`, `sys_updated_on>=${timeText(timeOf(known.sys_updated_on) - slack)}`];
      return (await this.#page(table, [], clauses, 1)).rows.length > 0;
    };
    if ((await finds(0)) && !(await finds(-HOUR / 4))) this.#slack = 0;
    else if (!(await finds(WIDEST_ZONE)) || (await finds(-WIDEST_ZONE - HOUR))) this.#slack = Infinity;
    else {
      let [low, high] = [-WIDEST_ZONE - HOUR, WIDEST_ZONE];
      while (high - low > HOUR / 2) {
        const middle = Math.round((low + high) / 2);
        if (await finds(middle)) high = middle;
        else low = middle;
      }
      // The row may be from the other half of the year.
      this.#slack = high + HOUR;
    }
    return this.#slack;
  }

  /** The row as it is afterwards. */
  async save(table: string, id: string | undefined, values: Record<string, string>): Promise<Row> {
    const request = { path: pathOf(table, id), query: RAW, body: { json: values } };
    return (await this.request({ method: id ? 'PATCH' : 'POST', ...request })).json(oneRow).result;
  }

  async delete(table: string, id: string): Promise<void> {
    await this.request({ method: 'DELETE', path: pathOf(table, id), accept: [404], idempotent: false });
  }

  /** The limit applies before the ACLs do, so a page may be empty although rows follow. */
  async #nextVisible(table: string, clauses: readonly string[], last: string | undefined, total: number) {
    for (let offset = 0; offset < total; offset += MAX_LIMIT) {
      const { rows } = await this.#page(table, [], clauses, MAX_LIMIT, offset);
      const next = rows.find(({ sys_id }) => sys_id !== last);
      if (next) return next.sys_id;
    }
    return undefined;
  }

  async #page(table: string, fields: readonly string[], clauses: readonly string[], limit: number, offset = 0) {
    const query = {
      ...RAW,
      sysparm_query: [...clauses, 'ORDERBYsys_id'].join('^'),
      sysparm_fields: [...new Set(['sys_id', ...fields])].join(),
      sysparm_limit: limit,
      sysparm_offset: offset,
    };
    const response = await this.request({ path: pathOf(table), query }).catch((error) => {
      if (!(error instanceof HttpError && error.status === 403 && query.sysparm_query.includes('>='))) throw error;
      throw new HttpError(error.message, {
        code: error.code,
        status: 403,
        hint: `Give the account the ACL query_range on ${table}.`,
      });
    });
    const { result: rows } = response.json(someRows);
    const total = Number(response.headers['x-total-count']);
    if (Number.isNaN(total)) throw response.unexpected('it has no X-Total-Count');
    return { rows, total };
  }
}

/** True if the instance has no such table, or does not let the account read it. */
export const isUnreadable = (error: unknown): error is HttpError =>
  error instanceof HttpError && error.code !== 'HTTP_LOGIN' && [400, 403, 404].includes(error.status ?? 0);
