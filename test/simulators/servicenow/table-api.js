import { runQuery } from './encoded-query.js';
import { Refusal } from './store.js';

const DEFAULT_LIMIT = 10_000;

/** `/api/now/v2/table/NAME[/ID]`, as an account that ACLs apply to. */
export class TableApi {
  /** The `javascript:` values that queries have carried. */
  scripts = [];
  /** The sys_ids of rows that the account may not read. */
  hidden = new Set();

  #store;
  #incidents;
  #baseUrl;

  constructor({ store, incidents, baseUrl }) {
    this.#store = store;
    this.#incidents = incidents;
    this.#baseUrl = baseUrl;
  }

  answer({ method, table, id, query, body }) {
    const { schema, options } = this.#store;
    if (!schema.has(table)) throw new Refusal(400, `Invalid table ${table}`);
    const isSourceTableDenied = table === 'sys_object_source' && (options.sourceTable === 'denied' || method !== 'GET');
    if (isSourceTableDenied || options.deniedTables.includes(table))
      throw new Refusal(403, 'User Not Authorized', 'Failed API level ACL Validation');
    if (!(id ? ['GET', 'PATCH', 'PUT', 'DELETE'] : ['GET', 'POST']).includes(method))
      throw new Refusal(405, 'Method not Supported', `${method} method not supported for API`);
    if (method === 'GET' && !id) return this.#list(table, query);

    let row = id && this.#store.get(table, id);
    if (id && (!row || this.#isHidden(row)))
      throw new Refusal(404, 'No Record found', "Record doesn't exist or ACL restricts the record retrieval");
    if (method === 'DELETE') {
      this.#expectAccepted({ operation: 'delete', table, row, values: {} });
      this.#store.remove(row);
      return { status: 204 };
    }
    if (method !== 'GET') row = this.#store.transaction(() => this.#write(table, row, body));
    return { status: id ? 200 : 201, body: { result: this.#presenter(table, query)(row) } };
  }

  #list(table, query) {
    const matches = runQuery({
      store: this.#store,
      table,
      text: query.sysparm_query ?? '',
      fieldOf: (path) => this.#fieldOf(table, path),
      onScript: (script) => this.scripts.push(script),
    });
    const visible = (rows) => rows.filter((row) => !this.#isHidden(row));
    const offset = Number(query.sysparm_offset) || 0;
    const page = visible(matches.slice(offset, offset + (Number(query.sysparm_limit) || DEFAULT_LIMIT)));
    const total = (this.#store.options.countsHiddenRows ? matches : visible(matches)).length;
    const headers = query.sysparm_no_count === 'true' ? {} : { 'x-total-count': total };
    return { status: 200, headers, body: { result: page.map(this.#presenter(table, query)) } };
  }

  #write(table, row, body) {
    const sent = Array.isArray(body) ? body[0] : body;
    if (!sent || typeof sent !== 'object')
      throw new Refusal(400, 'Exception while reading request', 'The payload is not valid JSON.');
    const store = this.#store;
    const values = store.accept(table, sent);
    if (!row && sent.sys_id) values.sys_id = String(sent.sys_id).slice(0, 32);
    if (store.schema.isA(table, 'cmdb_ci') && store.schema.isA(sent.sys_class_name, table))
      values.sys_class_name = sent.sys_class_name;
    this.#expectAccepted({ operation: row ? 'update' : 'insert', table, row, values });
    if (table === 'incident') {
      this.#incidents.check(row, values);
      return this.#incidents.save(row, values);
    }
    if (!row) return store.insert(values.sys_class_name ?? table, values);
    store.update(row, values);
    return row;
  }

  #expectAccepted(write) {
    const reason = this.#store.options.refuse?.(write);
    if (reason) throw new Refusal(403, 'Operation Failed', reason === true ? 'Aborted by a business rule' : reason);
  }

  #presenter(table, query) {
    const paths = query.sysparm_fields?.match(/[^,\s]+/g) ?? [...this.#store.schema.columns(table).keys()];
    const fields = paths.map((path) => [path, this.#fieldOf(table, path)]).filter(([, field]) => field);
    return (row) =>
      Object.fromEntries(fields.map(([path, { column, read }]) => [path, this.#cell(column, read(row), query)]));
  }

  #cell({ reference, labels }, value, { sysparm_display_value: mode, sysparm_exclude_reference_link: noLink }) {
    const hasLink = reference && value !== '' && noLink !== 'true';
    const link = hasLink && { link: `${this.#baseUrl()}/api/now/v2/table/${reference}/${value}` };
    if (mode !== 'true' && mode !== 'all') return link ? { ...link, value } : value;
    const shown = reference ? (this.#store.get(reference, value)?.name ?? '') : (labels?.[value] ?? value);
    if (mode === 'all') return { display_value: shown, ...link, value };
    return link ? { display_value: shown, ...link } : shown;
  }

  /** A column of `table`, or one reached through its references. Nothing if it is unknown or hidden. */
  #fieldOf(table, path) {
    const { schema, options } = this.#store;
    const [name, ...rest] = path.split('.');
    const column = schema.columns(table).get(name);
    if (!column || this.#store.isListed(options.hiddenFields, table, name)) return undefined;
    if (table === 'sys_object_source' && options.sourceTable === 'no-columns' && ['name', 'id'].includes(name))
      return undefined;
    if (rest.length === 0) return { column, read: (row) => row[name] ?? column.initial };
    const far = column.reference && this.#fieldOf(column.reference, rest.join('.'));
    if (!far) return undefined;
    const read = (row) => {
      const target = this.#store.get(column.reference, row[name]);
      return target && !this.#isHidden(target) ? far.read(target) : '';
    };
    return { column: far.column, read };
  }

  #isHidden(row) {
    return this.hidden.has(row.sys_id) || Boolean(this.#store.options.hides?.(row));
  }
}
