import { Refusal } from './store.js';

/**
 * The identification rules, by the class that has them. An entry with a `table` searches rows that refer to the CI.
 * A rule with a `host` is dependent: `end` is the side of the relation on which the host stands.
 */
const RULES = {
  cmdb_ci_hardware: {
    name: 'Hardware Rule',
    entries: [
      { table: 'cmdb_serial_number', attributes: ['serial_number', 'serial_number_type'] },
      { attributes: ['serial_number'] },
      { attributes: ['name'] },
      { table: 'cmdb_ci_network_adapter', attributes: ['mac_address', 'name'] },
    ],
  },
  cmdb_ci_appl: {
    name: 'Application Rule',
    host: { type: 'Runs on::Runs', end: 'child' },
    entries: [
      { attributes: ['cl_port'] },
      { attributes: ['running_process_command', 'running_process_key_parameters'], allowsNull: true },
    ],
  },
  cmdb_ci_network_adapter: {
    name: 'Network Adapter Rule',
    host: { type: 'Owns::Owned by', end: 'parent' },
    entries: [{ attributes: ['mac_address', 'name'] }],
  },
  cmdb_ci_ip_address: {
    name: 'IP Address Rule',
    host: { type: 'Owns::Owned by', end: 'parent' },
    entries: [{ attributes: ['ip_address'] }],
  },
  cmdb_ci_vm_instance: { name: 'VM Instance Rule', entries: [{ attributes: ['object_id'] }] },
  cmdb_ci_service: { name: 'Service Rule', entries: [{ attributes: ['name'] }] },
};

/** The rule that a class has or inherits, with the class that has it as `table`. */
export function ruleOf({ schema, options }, className) {
  const table = schema.lineage(className).find((name) => name in RULES);
  if (!table || (table === 'cmdb_ci_service' && !options.servicesByName)) return undefined;
  const added = table === 'cmdb_ci_appl' && options.applicationsByName ? [{ attributes: ['name'] }] : [];
  return { ...RULES[table], table, entries: [...RULES[table].entries, ...added] };
}

/** The sets of values that an item offers to an entry. With none, the entry is skipped. */
export function offeredTo({ table, attributes, allowsNull }, item) {
  const rows = table ? item.lookup.filter(({ className }) => className === table) : [item];
  return rows
    .map(({ values }) => values ?? {})
    .filter((values) => attributes[allowsNull ? 'some' : 'every']((name) => values[name]));
}

export const keyOf = ({ attributes }, values) =>
  JSON.stringify(attributes.map((name) => String(values[name] ?? '').toLowerCase()));

/** `/api/now/cmdb/meta/CLASS` */
export function describeClass(store, className) {
  const { schema, options } = store;
  if (!options.meta) throw new Refusal(403, 'User Not Authorized', 'The itil role is required');
  if (!schema.isA(className, 'cmdb_ci')) throw new Refusal(404, 'No Record found', `Unknown class ${className}`);
  const rule = ruleOf(store, className);
  const attributes = [...schema.columns(className).values()].map((column) => ({
    element: column.name,
    type: column.type,
    max_length: String(column.maxLength),
    is_mandatory: String(column.mandatory),
    is_read_only: String(column.readOnly),
  }));
  const identifiers = (rule?.entries ?? []).map((entry, n) => ({
    attributes: entry.attributes.join(','),
    table: entry.table ?? rule.table,
    order: (n + 1) * 100,
    active: true,
  }));
  const ends = rule?.host && { parent: rule.table, child: rule.table, [rule.host.end]: 'cmdb_ci_hardware' };
  return {
    name: className,
    parent: schema.lineage(className)[1] ?? 'cmdb',
    children: schema.children(className),
    attributes,
    identification_rules: { identifiers },
    relationship_rules: ends ? [{ ...ends, relation_type: rule.host.type }] : [],
  };
}
