import { ItemError, identify, sourceRowOf } from './identification.js';
import { keyOf, offeredTo, ruleOf } from './rules.js';
import { Refusal } from './store.js';

const PARKED_CODES = [
  'MISSING_MATCHING_ATTRIBUTES',
  'REQUIRED_ATTRIBUTE_EMPTY',
  'MISSING_DEPENDENCY',
  'INSERT_NOT_ALLOWED_FOR_SOURCE',
];

const listOf = (value) => (Array.isArray(value) ? value : []);
const isOn = (setting) => String(setting) === 'true';
const sourceKeyOf = ({ name, id }) => JSON.stringify([name, id]);

/**
 * The identification and reconciliation engine. A payload runs in one transaction, and each item in one inside that.
 * A dry run does the same work and takes it back, so the sysId that it gives an INSERT belongs to no record.
 */
export class Ire {
  /** The values of partial items, by source key, until an item with that key succeeds. */
  parked = new Map();
  /** The source and value of the engine's last write to each field of each CI. */
  lastWrites = new Map();

  constructor(store) {
    this.store = store;
  }

  answer({ kind, query, body }) {
    if (!Array.isArray(body?.items))
      throw new Refusal(400, 'Exception while reading request', 'The payload has no items');
    const flags = this.#flagsOf(query.options ?? '');
    const payload = new Payload({ ire: this, body, flags, dataSource: query.sysparm_data_source });
    const isAbandoned = () => !flags.partialCommits && payload.hasError;
    this.store.transaction(
      () => payload.run(),
      () => kind === 'commit' && !isAbandoned(),
    );
    if (isAbandoned()) payload.abandon();
    return { status: 200, body: { result: payload.result() } };
  }

  #flagsOf(text) {
    const { partialCommitsAlone, deduplicationCanBeOff } = this.store.options;
    const asked = Object.fromEntries(text.split(',').map((pair) => pair.trim().split(':')));
    const partialPayloads = asked.partial_payloads !== 'false';
    return {
      partialPayloads,
      partialCommits: partialPayloads || (partialCommitsAlone && asked.partial_commits !== 'false'),
      deduplicates: partialPayloads || !deduplicationCanBeOff || asked.deduplicate_payloads !== 'false',
    };
  }
}

/** One call. Its items and relations gain an `operation` and a `row`, or an `error`, as it runs. */
class Payload {
  #ire;
  #store;
  #flags;
  #dataSource;
  #items;
  #relations;
  #references;

  constructor({ ire, body, flags, dataSource }) {
    this.#ire = ire;
    this.#store = ire.store;
    this.#flags = flags;
    this.#dataSource = dataSource;
    this.#items = body.items.map((sent, n) => this.#itemOf(sent ?? {}, n));
    const named = new Map(this.#items.flatMap((item) => (item.internalId ? [[item.internalId, item]] : [])));
    this.#relations = listOf(body.relations).map((sent, n) => ({
      type: String(sent.type),
      parent: named.get(sent.parent_id) ?? this.#items[sent.parent],
      child: named.get(sent.child_id) ?? this.#items[sent.child],
      inputIndices: [n],
    }));
    for (const relation of this.#relations)
      for (const end of ['parent', 'child']) relation[end]?.relations.push(relation);
    this.#references = listOf(body.referenceItems).map(({ referenced, referencedBy, referenceField }) => ({
      from: named.get(referencedBy),
      to: named.get(referenced),
      field: referenceField,
    }));
  }

  get hasError() {
    return [...this.#items, ...this.#relations].some(({ error }) => error);
  }

  run() {
    if (!this.#dataSource) {
      for (const part of [...this.#items, ...this.#relations]) part.operation = 'INSERT_AS_INCOMPLETE';
      return;
    }
    for (const isDependent of [false, true]) {
      const items = this.#items.filter(({ rule }) => Boolean(rule?.host) === isDependent);
      this.#findDuplicates(items);
      for (const item of items.filter(({ mergedInto, error }) => !mergedInto && !error)) {
        this.#attempt(item, () => this.#apply(item));
        this.#park(item);
      }
    }
    for (const relation of this.#relations) this.#attempt(relation, () => this.#relate(relation));
    for (const { from, to, field } of this.#references) {
      const [row, target] = [rowOf(from), rowOf(to)];
      if (row && target) this.#store.update(row, this.#store.accept(row.sys_class_name, { [field]: target.sys_id }));
    }
  }

  abandon() {
    for (const part of [...this.#items, ...this.#relations]) {
      part.error ??= new ItemError('ABANDONED', 'Abandoned because of another error in the payload');
      Object.assign(part, { row: undefined, operation: undefined, relatedItems: undefined });
    }
  }

  result() {
    const listed = (error) => (error ? [{ error: error.code, message: error.message }] : []);
    const outcome = ({ operation, inputIndices, error }) => ({
      operation,
      inputIndices,
      errorCount: error ? 1 : 0,
      ...(error && { errors: listed(error) }),
    });
    const items = this.#items
      .filter(({ mergedInto }) => !mergedInto)
      .map((item) => ({
        className: item.finalClass ?? item.className,
        sysId: item.row?.sys_id ?? 'Unknown',
        identifierEntrySysId: 'Unknown',
        ...outcome(item),
        ...(item.warning && { errors: [], warnings: listed(item.warning) }),
        ...(item.relatedItems?.length > 0 && {
          relatedItems: item.relatedItems,
          relatedSysIds: item.relatedItems.map(({ sysId }) => sysId),
        }),
        identificationAttempts: item.attempts,
      }));
    const relations = this.#relations.map((relation) => ({ className: 'cmdb_rel_ci', ...outcome(relation) }));
    if (this.#store.options.shuffle) for (const list of [items, relations]) list.reverse();
    return { items, relations, additionalCommittedItems: [], additionalCommittedRelations: [] };
  }

  #itemOf({ className, values, lookup, related, settings, internal_id, sys_object_source_info: info }, n) {
    const key = info?.source_native_key;
    const source = key
      ? { name: info.source_name ?? this.#dataSource, id: String(key), feed: info.source_feed }
      : undefined;
    return {
      className,
      values: { ...(source && this.#ire.parked.get(sourceKeyOf(source))), ...values },
      lookup: listOf(lookup),
      related: listOf(related),
      settings: settings ?? {},
      internalId: internal_id,
      source,
      rule: ruleOf(this.#store, className),
      inputIndices: [n],
      relations: [],
      attempts: [],
    };
  }

  /** Items that share a sys_id, a source key or the values of any one entry are fused, or all fail. */
  #findDuplicates(items) {
    const seen = new Map();
    for (const item of items) {
      const keys = this.#identitiesOf(item);
      const twin = keys.map((key) => seen.get(key)).find(Boolean);
      if (twin && this.#flags.deduplicates) {
        item.mergedInto = twin;
        Object.assign(twin.values, item.values);
        for (const list of ['lookup', 'related', 'inputIndices'])
          twin[list] = [...new Map([...twin[list], ...item[list]].map((one) => [JSON.stringify(one), one])).values()];
      } else if (twin) {
        item.error = new ItemError(
          'DUPLICATE_PAYLOAD_RECORDS',
          `Found duplicate ${item.className} items in the payload`,
        );
        for (const key of keys) if (seen.has(key)) seen.get(key).error = item.error;
      }
      for (const key of keys) if (!seen.has(key)) seen.set(key, item.mergedInto ?? item);
    }
  }

  #identitiesOf(item) {
    const { rule, source, values } = item;
    const keys = source ? [sourceKeyOf(source)] : [];
    if (values.sys_id) return [...keys, values.sys_id];
    const hosts = rule?.host ? hostsOf(item).map(({ inputIndices }) => inputIndices[0]) : [];
    const byEntry = (rule?.entries ?? []).flatMap((entry, n) =>
      offeredTo(entry, item).map((offered) => `${rule.table} ${hosts} ${n} ${keyOf(entry, offered)}`),
    );
    return [...keys, ...byEntry];
  }

  #attempt(part, work) {
    try {
      if (!this.#store.options.dataSources.includes(this.#dataSource))
        throw new ItemError('INVALID_INPUT_DATA', `Invalid data source [${this.#dataSource}] in the payload`);
      Object.assign(part, this.#store.transaction(work));
    } catch (error) {
      if (!(error instanceof ItemError)) throw error;
      part.error = error;
    }
  }

  #park(item) {
    if (!item.error || !this.#flags.partialPayloads) return;
    item.operation = 'INSERT_AS_INCOMPLETE';
    if (!PARKED_CODES.includes(item.error.code) || this.#identitiesOf(item).length === 0) return;
    Object.assign(item, { operation: 'INSERT_AS_PARTIAL', warning: item.error, error: undefined });
    if (item.source) this.#store.remember(this.#ire.parked, sourceKeyOf(item.source), item.values);
  }

  #apply(item) {
    const store = this.#store;
    const { className, values, attempts } = item;
    if (!store.schema.isA(className, 'cmdb_ci'))
      throw new ItemError('INVALID_INPUT_DATA', `Invalid class [${className}]`);
    const found = identify({ store, item, attempts, hostOf: () => this.#hostOf(item) });
    const reason = store.options.refuse?.({
      operation: found ? 'update' : 'insert',
      table: className,
      row: found,
      values,
    });
    if (reason) throw new ItemError(reason.error ?? 'INVALID_INPUT_DATA', reason.message ?? String(reason));
    const { row, operation } = found ? this.#update(item, found) : this.#insert(item);
    const relatedItems = [
      ...this.#writeRows(item, row, item.lookup, ['LOOKUP', 'LOOKUP']),
      ...this.#writeRows(item, row, item.related, ['RELATED_ITEM', 'RELATED']),
    ];
    if (!values.sys_id || store.options.sourceRowWithSysId) this.#noteSource(item, row);
    return { row, operation, relatedItems, finalClass: row.sys_class_name };
  }

  #hostOf(item) {
    const hosts = hostsOf(item);
    const needed = `one [${item.rule.host.type}] relation for ${item.className}`;
    if (hosts.length === 0) throw new ItemError('MISSING_DEPENDENCY', `Expected ${needed}, and found none`);
    if (hosts.length > 1) throw new ItemError('MULTIPLE_DEPENDENCIES', `Expected ${needed}, and found ${hosts.length}`);
    const { row } = hosts[0];
    if (!row) throw new ItemError('ABANDONED', 'Abandoned because the CI that it depends on failed');
    if (!this.#store.get('cmdb_ci_hardware', row.sys_id))
      throw new ItemError('MISSING_DEPENDENCY', `Expected ${needed} with hardware, not with ${row.sys_class_name}`);
    return row;
  }

  #insert({ className, values }) {
    const store = this.#store;
    if (store.options.noInsertsIn.some((table) => store.schema.isA(className, table)))
      throw new ItemError('INSERT_NOT_ALLOWED_FOR_SOURCE', `${this.#dataSource} may not insert into ${className}`);
    const accepted = store.accept(className, values);
    for (const { name, mandatory, initial } of store.schema.columns(className).values())
      if (mandatory && !(accepted[name] ?? initial))
        throw new ItemError('REQUIRED_ATTRIBUTE_EMPTY', `Missing mandatory field [${name}] in ${className}`);
    const row = store.insert(className, { ...accepted, ...this.#heartbeat(accepted) });
    this.#noteWrites(row, accepted);
    return { row, operation: 'INSERT' };
  }

  #update(item, row) {
    const store = this.#store;
    const move = this.#reclassification(item, row);
    const className = move ? item.className : row.sys_class_name;
    const isReconciled = !item.values.sys_id || store.options.reconcilesWithSysId;
    const values = Object.fromEntries(
      Object.entries(store.accept(className, store.accept(item.className, item.values))).filter(
        ([name, value]) =>
          (value !== '' || store.options.emptyClears) && !(isReconciled && this.#isOutranked(row, name)),
      ),
    );
    const isChange = store.update(row, { ...values, ...this.#heartbeat(values, row), sys_class_name: className });
    this.#noteWrites(row, values);
    if (move) return { row, operation: `UPDATE_WITH_${move.toUpperCase()}` };
    return { row, operation: isChange ? 'UPDATE' : 'NO_CHANGE' };
  }

  /** "Upgrade", "Downgrade" or "Switch", or nothing if the record keeps its class. */
  #reclassification({ className, settings, rule }, { sys_class_name: current }) {
    const { schema, options } = this.#store;
    if (className === current) return undefined;
    const move =
      (schema.isA(className, current) && 'Upgrade') || (schema.isA(current, className) && 'Downgrade') || 'Switch';
    if (isOn(settings[`updateWithout${move}`])) return undefined;
    if (!options.reclassifications.includes(move.toLowerCase()) || rule?.table !== ruleOf(this.#store, current)?.table)
      throw new ItemError('RECLASSIFICATION_NOT_ALLOWED', `${move} from ${current} to ${className} is not allowed`);
    return move;
  }

  #heartbeat({ last_discovered: supplied }, row) {
    const seen = supplied || this.#store.timestamp();
    const latest = row?.last_discovered > seen ? row.last_discovered : seen;
    return { discovery_source: this.#dataSource, last_discovered: latest };
  }

  /** A value that this source did not write is taken to come from the source that has precedence. */
  #isOutranked(row, name) {
    if (!row[name] || !this.#store.isListed(this.#store.options.outrankedFields, row.sys_class_name, name))
      return false;
    const last = this.#ire.lastWrites.get(`${row.sys_id} ${name}`);
    return last?.source !== this.#dataSource || last.value !== row[name];
  }

  #noteWrites(row, values) {
    for (const [name, value] of Object.entries(values))
      this.#store.remember(this.#ire.lastWrites, `${row.sys_id} ${name}`, { source: this.#dataSource, value });
  }

  /** Adds or updates lookup or related rows. Rows that the item no longer lists stay. */
  #writeRows({ rule }, ci, rows, [ruleKind, payloadKind]) {
    const store = this.#store;
    const seen = new Set();
    return rows.map(({ className, values: sent }) => {
      const entry = className && rule?.entries.find(({ table }) => table === className);
      if (!entry) throw new ItemError(`IDENTIFICATION_RULE_FOR_${ruleKind}_MISSING`, `No entry for [${className}]`);
      const values = { ...store.accept(className, sent), cmdb_ci: ci.sys_id };
      const key = keyOf(entry, values);
      if (seen.has(className + key) && !this.#flags.deduplicates)
        throw new ItemError(`DUPLICATE_${payloadKind}_PAYLOAD`, `Found duplicate ${className} rows in the payload`);
      seen.add(className + key);
      const row = store.find(className, 'cmdb_ci', ci.sys_id).find((one) => keyOf(entry, one) === key);
      if (!row) return { className, sysId: store.insert(className, values).sys_id, operation: 'INSERT' };
      return { className, sysId: row.sys_id, operation: store.update(row, values) ? 'UPDATE' : 'NO_CHANGE' };
    });
  }

  #noteSource({ source }, ci) {
    const store = this.#store;
    const { name, id, feed = '' } = source ?? { name: this.#dataSource, id: '' };
    const row = source
      ? sourceRowOf(store, source)
      : store.find('sys_object_source', 'target_sys_id', ci.sys_id).find((one) => one.name === name && one.id === '');
    const target = { target_table: ci.sys_class_name, target_sys_id: ci.sys_id };
    const values = { name, id, source_feed: feed, ...target, last_scan: store.timestamp() };
    if (row) store.update(row, values);
    else store.insert('sys_object_source', values);
    if (source) store.remember(this.#ire.parked, sourceKeyOf(source), undefined);
  }

  #relate(relation) {
    const store = this.#store;
    const type = store.find('cmdb_rel_type', 'name', relation.type)[0]?.sys_id;
    if (!type) throw new ItemError('INVALID_INPUT_DATA', `Invalid relation type [${relation.type}]`);
    if (!relation.parent || !relation.child) throw new ItemError('INVALID_INPUT_DATA', 'An end is not in the payload');
    const [parent, child] = [rowOf(relation.parent)?.sys_id, rowOf(relation.child)?.sys_id];
    if (!parent || !child) throw new ItemError('ABANDONED', 'Abandoned because one of its ends failed');
    const existing = store.relationsBetween(parent, child).filter((row) => row.type === type);
    if (existing.length > 1) throw new ItemError('MULTI_MATCH', `Found ${existing.length} matching relations`);
    if (existing.length === 1) return { operation: 'NO_CHANGE' };
    store.insert('cmdb_rel_ci', { parent, child, type });
    return { operation: 'INSERT' };
  }
}

const rowOf = (item) => (item?.mergedInto ?? item)?.row;

/** The items on which a dependent item is said to depend. */
function hostsOf(item) {
  const { type, end } = item.rule.host;
  const hosts = item.relations
    .filter((one) => one.type === type && one[end] && one[end] !== item)
    .map((one) => one[end]);
  return [...new Set(hosts.map((host) => host.mergedInto ?? host))];
}
