// What ServiceNow keeps of a machine in other tables, and the engine sees as fields of its record.
import { randomUUID } from 'node:crypto';
import { normaliseText } from '../../identity/normalise.js';
import type { Attributes, Value } from '../../identity/types.js';
import { isFields } from '../../mapping/expression/datum.js';
import { firstOfEach, groupBy } from '../../support/batches.js';
import type { CmdbRecord, RecordId, RecordUpdate } from '../cmdb/driver.js';
import { textOf } from '../cmdb/values.js';
import type { ChangedRows } from './changed-rows.js';
import { insertOnly } from './insert.js';
import { type Anchor, type Ire, type Item, itemAt, type Unit } from './ire.js';
import type { Relations } from './relations.js';
import type { Row, TableApi } from './table-api.js';

export const SERIALS = 'cmdb_serial_number';
const SERIAL = 'serial:';
const SERIAL_COLUMNS = ['cmdb_ci', 'serial_number', 'serial_number_type', 'valid', 'sys_created_on'];
const OWNS = 'Owns::Owned by';
const [INSTALLED, RETIRED, ABSENT] = ['1', '7', '100'];

/** In lower case with colons, as the instance has them. */
function macText(text: string): string {
  const digits = text.replace(/[\s:.-]/g, '').toLowerCase();
  return /^[0-9a-f]{12}$/.test(digits) ? digits.replace(/(..)(?!$)/g, '$1:') : text;
}

const ADAPTERS = {
  table: 'cmdb_ci_network_adapter',
  key: 'mac_address',
  columns: ['name', 'mac_address', 'ip_address'],
  spell: macText,
};
const ADDRESSES = {
  table: 'cmdb_ci_ip_address',
  key: 'ip_address',
  columns: ['name', 'ip_address', 'netmask'],
  spell: normaliseText,
};

type List = typeof ADAPTERS;

export const LISTS = new Map<string, List>([
  ['network_adapters', ADAPTERS],
  ['ip_addresses', ADDRESSES],
]);

export const SERIAL_FIELDS = ['system', 'uuid', 'chassis', 'bios', 'baseboard'].map((type) => SERIAL + type);

export const isPart = (field: string): boolean => LISTS.has(field) || field.startsWith(SERIAL);

/** The fields that stand for these attributes of that table. */
export const fieldsIn = (table: string, attributes: readonly string[]): readonly string[] =>
  table === SERIALS ? SERIAL_FIELDS : attributes;

/** The rows that an item carries for its serial numbers. */
export const lookupsOf = (properties: Attributes): Item['lookup'] =>
  SERIAL_FIELDS.filter((field) => properties[field]).map((field) => ({
    className: SERIALS,
    values: { serial_number: textOf(properties[field]), serial_number_type: field.slice(SERIAL.length), valid: 'true' },
  }));

const isPresent = ({ install_status: status }: Row): boolean => status !== ABSENT && status !== RETIRED;
const isValid = ({ valid }: Row): boolean => valid !== 'false';

export const itemsOf = (value: Value | undefined): Attributes[] =>
  [typeof value === 'string' ? JSON.parse(value) : value].flat().filter((item): item is Attributes => isFields(item));

export const keysOf = (field: string, value: Value | undefined): string[] => {
  const { key, spell } = LISTS.get(field) as List;
  return [...new Set(itemsOf(value).map((item) => spell(textOf(item[key]))))].filter(Boolean).sort();
};

/** A list as it was read, and as it is to be. */
export interface ListChange {
  host: Anchor;
  held: Value | undefined;
  wanted: Value;
}

/** A row, with the update that changes or clears its field. */
export interface OutdatedSerial {
  id: string;
  update: RecordUpdate;
  field: string;
}

export class Parts {
  readonly #api: TableApi;
  readonly #ire: Ire;
  readonly #relations: Relations;

  constructor(api: TableApi, ire: Ire, relations: Relations) {
    this.#api = api;
    this.#ire = ire;
    this.#relations = relations;
  }

  /** Gives these records those of the fields that are parts. */
  async addTo(records: ReadonlyMap<RecordId, CmdbRecord>, fields: readonly string[]): Promise<void> {
    const ids = [...records.keys()];
    const serialFields = fields.filter((field) => field.startsWith(SERIAL));
    const serials = await this.#serialsOf(serialFields.length > 0 ? ids : []);
    for (const [id, { properties }] of records) {
      for (const field of serialFields)
        properties[field] =
          serials.get(id)?.findLast((row) => SERIAL + row.serial_number_type === field)?.serial_number ?? '';
    }
    for (const [field, list] of LISTS) {
      if (!fields.includes(field)) continue;
      const rows = await this.#rowsOf(list, ids);
      const itemOf = (row: Row) =>
        Object.fromEntries(['sys_id', ...list.columns].map((name) => [name, row[name] ?? '']));
      for (const [id, { properties }] of records) properties[field] = rows.get(id)?.filter(isPresent).map(itemOf) ?? [];
    }
  }

  /** A machine's time does not move with its parts, so those that identify it are read too, each as a part of its record. */
  async *changes(
    changed: ChangedRows,
    fields: readonly string[],
    since: number | undefined,
  ): AsyncGenerator<CmdbRecord[]> {
    const asRecords = (rows: Row[], propertiesOf: (row: Row) => Attributes) =>
      rows.flatMap((row) => (row.cmdb_ci ? { id: row.cmdb_ci, properties: propertiesOf(row) } : []));
    if (fields.some((field) => field.startsWith(SERIAL))) {
      for await (const rows of changed.since(SERIALS, SERIAL_COLUMNS, since))
        yield asRecords(rows, (row) => ({ [SERIAL + row.serial_number_type]: row.serial_number ?? '' }));
    }
    if (!fields.includes('network_adapters')) return;
    for await (const rows of changed.since(ADAPTERS.table, ['cmdb_ci', 'mac_address'], since))
      yield asRecords(rows, ({ mac_address = '' }) => ({ network_adapters: [{ mac_address }] }));
  }

  /** The engine only ever adds serial numbers. A new value outdates the other rows of its type, and clearing only our own. */
  async outdatedSerials(updates: readonly RecordUpdate[]): Promise<OutdatedSerial[]> {
    const changed = updates.filter(({ properties }) => SERIAL_FIELDS.some((field) => field in properties));
    const serials = await this.#serialsOf(changed.map(({ id }) => id));
    return changed.flatMap((update) =>
      (serials.get(update.id) ?? []).flatMap(({ sys_id: id, serial_number: value = '', serial_number_type: type }) => {
        const field = SERIAL + type;
        const wanted = update.properties[field];
        const isOutdated = wanted === null ? update.isOurs(field, value) : wanted !== undefined && wanted !== value;
        return isOutdated ? { id, update, field } : [];
      }),
    );
  }

  /** Those for whose field the record has no valid row with the new value. */
  async notReplaced(outdated: readonly OutdatedSerial[]): Promise<OutdatedSerial[]> {
    const serials = await this.#serialsOf(outdated.map(({ update }) => update.id));
    return outdated.filter(({ update, field }) => {
      const wanted = normaliseText(textOf(update.properties[field]));
      const rows = serials.get(update.id)?.filter((row) => SERIAL + row.serial_number_type === field) ?? [];
      return !rows.some((row) => normaliseText(row.serial_number ?? '') === wanted);
    });
  }

  /** An adapter or an address is a CI, so one that has gone is marked as absent. Gives the refusals by host. */
  async write(field: string, changes: readonly ListChange[]): Promise<Map<RecordId, string>> {
    const list = LISTS.get(field) as List;
    const known = await this.#rowsOf(
      list,
      changes.map(({ host }) => host.id),
    );
    const updates: (Unit & { host: RecordId })[] = [];
    const inserts: typeof updates = [];
    for (const { host, held, wanted } of changes) {
      const update = (id: string, values: Item['values']) =>
        updates.push({ host: host.id, item: itemAt({ id, className: list.table }, values) });
      const items = itemsOf(wanted).map((item) => valuesOf(list, item));
      const rows = known.get(host.id) ?? [];
      for (const { sys_id: id } of itemsOf(held))
        if (!items.some(({ sys_id }) => sys_id === id)) update(textOf(id), { install_status: ABSENT });
      for (const { sys_id: id, ...values } of firstOfEach(items, (item) => item.sys_id ?? item[list.key])) {
        const row = rows.find((one) => (id ? one.sys_id === id : list.spell(one[list.key] ?? '') === values[list.key]));
        const isSame =
          row &&
          list.columns.every((name) => !values[name] || list.spell(values[name]) === list.spell(row[name] ?? ''));
        if (row && !isPresent(row)) update(row.sys_id, { ...values, install_status: INSTALLED });
        else if (row && !isSame) update(row.sys_id, values);
        else if (!row && !id) inserts.push({ host: host.id, ...newPart(list, host, values) });
      }
    }
    const refusals = new Map<RecordId, string>();
    for await (const [{ host }, { operation, sysId, reason }] of insertOnly(this.#ire, inserts))
      if (operation !== 'INSERT')
        refusals.set(host, reason ?? `ServiceNow takes one of them for ${list.table} ${sysId}.`);
    const once = firstOfEach(updates, ({ item }) => item?.sourceKey);
    for (const [position, { reason }] of (await this.#ire.send('commit', once)).entries())
      if (reason) refusals.set(once[position]?.host ?? '', reason);
    return refusals;
  }

  /** The valid ones of each machine, the newest last. */
  async #serialsOf(ids: readonly RecordId[]): Promise<Map<string | undefined, Row[]>> {
    const rows = (await this.#api.having(SERIALS, SERIAL_COLUMNS, 'cmdb_ci', ids)).filter(isValid);
    return groupBy(
      rows.sort((a, b) => textOf(a.sys_created_on).localeCompare(textOf(b.sys_created_on))),
      (row) => row.cmdb_ci,
    );
  }

  /** Each machine's rows, absent ones too. An address is its own by a relation, or through an adapter. */
  async #rowsOf(list: List, ids: readonly RecordId[]): Promise<Map<string | undefined, Row[]>> {
    const api = this.#api;
    const columns = [...list.columns, 'install_status'];
    const adapters = await api.having(ADAPTERS.table, list === ADAPTERS ? columns : [], 'cmdb_ci', ids);
    if (list === ADAPTERS) return groupBy(adapters, (row) => row.cmdb_ci);
    const hosts = new Map(adapters.map((row) => [row.sys_id, row.cmdb_ci]));
    const owned = (await this.#relations.rowsAt(OWNS, 'parent', ids)).filter(({ child = '' }) => !hosts.has(child));
    const owners = groupBy(owned, ({ child = '' }) => child);
    const pairs = [
      ...(await api.having(list.table, columns, 'sys_id', owners.keys())).flatMap((row) =>
        (owners.get(row.sys_id) ?? []).map(({ parent }) => ({ host: parent, row })),
      ),
      ...(await api.having(list.table, columns, 'nic', hosts.keys())).map((row) => ({
        host: hosts.get(row.nic ?? ''),
        row,
      })),
    ];
    const distinct = firstOfEach(pairs, ({ host, row }) => `${host} ${row.sys_id}`);
    return new Map(
      [...groupBy(distinct, ({ host }) => host)].map(([host, some]) => [host, some.map(({ row }) => row)]),
    );
  }
}

const valuesOf = ({ key, spell }: List, item: Attributes): Record<string, string> =>
  Object.fromEntries(
    Object.entries(item).flatMap(([name, value]) =>
      value === '' ? [] : [[name, name === key ? spell(textOf(value)) : textOf(value)]],
    ),
  );

/** The instance's rule for an adapter needs a name. */
function newPart(list: List, host: Anchor, given: Record<string, string>): Unit {
  const values = { name: given[list.key] ?? '', ...given, ...(list === ADAPTERS && { cmdb_ci: host.id }) };
  return { item: { className: list.table, values, sourceKey: randomUUID() }, relation: { type: OWNS, parent: host } };
}
