import { randomUUID } from 'node:crypto';
import { coerce, formatTime, Schema } from './schema.js';

/** Columns that the identification engine refreshes on every visit. A change to these alone is not counted. */
const HEARTBEAT = ['last_discovered', 'discovery_source', 'last_scan'];

const newSysId = () => randomUUID().replaceAll('-', '');

/** A request that the instance turns down, with an HTTP status. */
export class Refusal extends Error {
  constructor(status, message, detail = null) {
    super(message);
    Object.assign(this, { status, detail });
  }
}

/**
 * The rows of an instance. A class tree is stored as one table, and every row carries its `sys_class_name`. A column
 * is indexed from the first time that it is searched, without regard to case.
 */
export class Store {
  schema = new Schema();
  /** Rises with each row that is inserted, changed or removed. */
  changes = 0;

  #trees = new Map();
  #ages = new WeakMap();
  #nextAge = 0;
  #undo;

  constructor(options, now) {
    this.options = options;
    this.timestamp = () => formatTime(now());
  }

  get(table, id) {
    const row = this.#tree(table).rows.get(id);
    return row && this.schema.isA(row.sys_class_name, table) ? row : undefined;
  }

  /** Oldest first. */
  all(table) {
    return [...this.#tree(table).rows.values()].filter((row) => this.schema.isA(row.sys_class_name, table));
  }

  /** The rows whose `column` holds one of `values`, oldest first. */
  find(table, column, ...values) {
    const index = this.#indexOn(table, column);
    const found = new Set(values.flatMap((value) => [...(index.get(value.toLowerCase()) ?? [])]));
    return this.oldestFirst([...found].filter((row) => this.schema.isA(row.sys_class_name, table)));
  }

  /** Searches from the end that has fewer relations, since one service may have thousands. */
  relationsBetween(parent, child) {
    const count = ([end, id]) => this.#indexOn('cmdb_rel_ci', end).get(id)?.size ?? 0;
    const [[end, id]] = Object.entries({ parent, child }).sort((a, b) => count(a) - count(b));
    return this.find('cmdb_rel_ci', end, id).filter((row) => row.parent === parent && row.child === child);
  }

  oldestFirst(rows) {
    return rows.toSorted((a, b) => this.#ages.get(a) - this.#ages.get(b));
  }

  /** What is left of a client's values: unknown and protected fields go, and the rest is made to fit. */
  accept(table, values) {
    const accepted = {};
    for (const [name, value] of Object.entries(values ?? {})) {
      const column = this.schema.columns(table).get(name);
      if (!column || column.readOnly || name === 'sys_class_name') continue;
      if (this.isListed(this.options.protectedFields, table, name)) continue;
      const text = column.reference && value ? this.#referenceTo(column.reference, String(value)) : value;
      if (text !== undefined) accepted[name] = coerce(column, text);
    }
    return accepted;
  }

  /** Whether `names`, such as "cmdb_ci.asset_tag", has this field under the table or an ancestor. */
  isListed(names, table, field) {
    return names.length > 0 && this.schema.lineage(table).some((owner) => names.includes(`${owner}.${field}`));
  }

  insert(table, values) {
    const now = this.timestamp();
    const stamps = { sys_created_on: now, sys_updated_on: now, sys_mod_count: '0' };
    const row = this.#shape(table, { ...stamps, ...values, sys_id: values.sys_id || newSysId() });
    const { rows } = this.#tree(table);
    if (rows.has(row.sys_id))
      throw new Refusal(403, 'Operation Failed', `Error during insert of ${table} (${row.sys_id})`);
    rows.set(row.sys_id, row);
    this.#ages.set(row, this.#nextAge++);
    this.#index(row, 'add');
    this.changes++;
    this.#undo?.push(() => this.#drop(row));
    return row;
  }

  /** Says whether anything but the heartbeat changed. A new `sys_class_name` loses the columns that the class lacks. */
  update(row, values) {
    const changed = Object.keys(values).filter((name) => values[name] !== (row[name] ?? ''));
    if (changed.length === 0) return false;
    const before = { ...row };
    const stamps = { sys_updated_on: this.timestamp(), sys_mod_count: String(Number(row.sys_mod_count) + 1) };
    this.#replace(row, this.#shape(values.sys_class_name ?? row.sys_class_name, { ...row, ...stamps, ...values }));
    this.#undo?.push(() => this.#replace(row, before));
    const isChange = changed.some((name) => !HEARTBEAT.includes(name));
    if (isChange) this.changes++;
    return isChange;
  }

  /** A CI takes its relations with it. Other rows that refer to it are left dangling. */
  remove(row) {
    this.#drop(row);
    this.changes++;
    if (!this.schema.isA(row.sys_class_name, 'cmdb_ci')) return;
    for (const end of ['parent', 'child'])
      for (const relation of this.find('cmdb_rel_ci', end, row.sys_id)) this.remove(relation);
  }

  /** Runs `work`, and takes back its inserts and updates if it throws or `keeps(result)` is false. May be nested. */
  transaction(work, keeps = () => true) {
    const [outer, changes] = [this.#undo, this.changes];
    const undo = [];
    let isKept = false;
    this.#undo = undo;
    try {
      const result = work();
      isKept = keeps(result);
      return result;
    } finally {
      this.#undo = outer;
      if (isKept) outer?.push(...undo);
      else {
        for (const step of undo.reverse()) step();
        this.changes = changes;
      }
    }
  }

  /** Sets an entry of a map that lives beside the rows, as part of the current transaction. */
  remember(map, key, value) {
    const before = map.get(key);
    const set = (to) => (to === undefined ? map.delete(key) : map.set(key, to));
    set(value);
    this.#undo?.push(() => set(before));
  }

  #referenceTo(table, text) {
    const { strayReferences } = this.options;
    if (/^[0-9a-f]{32}$/.test(text) || strayReferences === 'store') return text;
    if (strayReferences === 'drop') return undefined;
    return (this.find(table, 'name', text)[0] ?? this.insert(table, { name: text })).sys_id;
  }

  #shape(table, values) {
    const row = {};
    for (const { name, initial } of this.schema.columns(table).values()) row[name] = values[name] ?? initial;
    row.sys_class_name = table;
    return row;
  }

  #replace(row, values) {
    this.#index(row, 'delete');
    for (const name of Object.keys(row)) if (!(name in values)) delete row[name];
    Object.assign(row, values);
    this.#index(row, 'add');
  }

  #drop(row) {
    this.#index(row, 'delete');
    this.#tree(row.sys_class_name).rows.delete(row.sys_id);
  }

  #indexOn(table, column) {
    const { rows, indexes } = this.#tree(table);
    if (!indexes.has(column)) {
      indexes.set(column, new Map());
      for (const row of rows.values()) bucket(indexes.get(column), row[column]).add(row);
    }
    return indexes.get(column);
  }

  #index(row, action) {
    for (const [column, index] of this.#tree(row.sys_class_name).indexes) bucket(index, row[column])[action](row);
  }

  #tree(table) {
    const root = this.schema.root(table);
    if (!this.#trees.has(root)) this.#trees.set(root, { rows: new Map(), indexes: new Map() });
    return this.#trees.get(root);
  }
}

function bucket(index, value = '') {
  const key = value.toLowerCase();
  if (!index.has(key)) index.set(key, new Set());
  return index.get(key);
}
