/** Each table as `[parent, columns]`. A column is `name`, `name:length`, `name:type` or `name>referenced table`. */
const TABLES = {
  cmdb_ci: [
    null,
    `sys_class_name:80 name short_description:1000 asset_tag:40 serial_number fqdn dns_domain ip_address mac_address:24
    environment:40 install_status:integer operational_status:integer correlation_id:512 discovery_source:40
    last_discovered:glide_date_time duplicate_of>cmdb_ci manufacturer>core_company model_id>cmdb_model
    location>cmn_location owned_by>sys_user support_group>sys_user_group`,
  ],
  cmdb_ci_hardware: ['cmdb_ci'],
  cmdb_ci_computer: [
    'cmdb_ci_hardware',
    `os:40 os_version:40 ram:integer disk_space:decimal cpu_count:integer cpu_core_count:integer cpu_name
    cpu_speed:decimal virtual:boolean`,
  ],
  cmdb_ci_server: ['cmdb_ci_computer', 'host_name'],
  cmdb_ci_linux_server: ['cmdb_ci_server'],
  cmdb_ci_win_server: ['cmdb_ci_server'],
  cmdb_ci_unix_server: ['cmdb_ci_server'],
  cmdb_ci_esx_server: ['cmdb_ci_server'],
  cmdb_ci_vm_instance: ['cmdb_ci', 'object_id cpus:integer memory:integer state:40'],
  cmdb_ci_network_adapter: ['cmdb_ci', 'cmdb_ci>cmdb_ci'],
  cmdb_ci_ip_address: ['cmdb_ci', 'netmask:40 nic>cmdb_ci_network_adapter'],
  cmdb_ci_appl: [
    'cmdb_ci',
    'version:40 tcp_port cl_port:integer running_process_command:1000 running_process_key_parameters:1000',
  ],
  cmdb_ci_service: ['cmdb_ci'],
  cmdb_ci_service_business: ['cmdb_ci_service'],
  cmdb_ci_service_technical: ['cmdb_ci_service'],
  cmdb_ci_service_auto: ['cmdb_ci_service'],
  cmdb_serial_number: [null, 'cmdb_ci>cmdb_ci serial_number serial_number_type:40 valid:boolean'],
  cmdb_rel_ci: [null, 'parent>cmdb_ci child>cmdb_ci type>cmdb_rel_type'],
  cmdb_rel_type: [null, 'name parent_descriptor child_descriptor'],
  cmdb_model: [null, 'name manufacturer>core_company'],
  core_company: [null, 'name:80'],
  cmn_location: [null, 'name:100'],
  sys_user: [null, 'name:151 user_name:40 email:100'],
  sys_user_group: [null, 'name:80'],
  sys_object_source: [null, 'name id:1024 source_feed target_table:80 target_sys_id:32 last_scan:glide_date_time'],
  incident: [
    null,
    `number:40 short_description:160 description:4000 caller_id>sys_user assignment_group>sys_user_group cmdb_ci>cmdb_ci
    impact:integer urgency:integer priority:integer state:integer hold_reason:integer correlation_id:100
    correlation_display:100 work_notes:journal_input close_code:40 close_notes:4000`,
  ],
};
const SYSTEM_COLUMNS = 'sys_id:32 sys_created_on:glide_date_time sys_updated_on:glide_date_time sys_mod_count:integer';
const READ_ONLY = ['sys_id', 'sys_created_on', 'sys_updated_on', 'sys_mod_count', 'number', 'priority'];
const DEFAULTS = {
  cmdb_ci: { install_status: '1', operational_status: '1' },
  cmdb_serial_number: { valid: 'true' },
  incident: { state: '1', impact: '3', urgency: '3' },
};
const LEVELS = { 1: '1 - High', 2: '2 - Medium', 3: '3 - Low' };
const LABELS = {
  install_status: {
    1: 'Installed',
    2: 'On Order',
    3: 'In Maintenance',
    4: 'Pending Install',
    5: 'Pending Repair',
    6: 'In Stock',
    7: 'Retired',
    8: 'Stolen',
    100: 'Absent',
  },
  operational_status: {
    1: 'Operational',
    2: 'Non-Operational',
    3: 'Repair in Progress',
    4: 'DR Standby',
    5: 'Ready',
    6: 'Retired',
    7: 'Pipeline',
    8: 'Catalog',
  },
  state: { 1: 'New', 2: 'In Progress', 3: 'On Hold', 6: 'Resolved', 7: 'Closed', 8: 'Canceled' },
  impact: LEVELS,
  urgency: LEVELS,
};

export const RELATION_TYPES = [
  'Runs on::Runs',
  'Depends on::Used by',
  'Owns::Owned by',
  'Virtualized by::Virtualizes',
  'Contains::Contained by',
  'Hosted on::Hosts',
  'Members::Member of',
];

/** The tables of one instance: their class tree and their columns. */
export class Schema {
  #tables = new Map();

  constructor() {
    for (const [table, [parent, columns = '']] of Object.entries(TABLES)) {
      this.addTable(table, parent);
      for (const text of `${parent ? '' : SYSTEM_COLUMNS} ${columns}`.match(/\S+/g) ?? []) {
        const [, name, length, type, reference] = /^(\w+)(?::(\d+)|:(\w+)|>(\w+))?$/.exec(text);
        const maxLength = length && Number(length);
        const initial = DEFAULTS[table]?.[name];
        const readOnly = READ_ONLY.includes(name);
        this.addColumn(table, name, { type, reference, maxLength, initial, readOnly, labels: LABELS[name] });
      }
    }
  }

  addTable(table, parent) {
    const inherited = this.#tables.get(parent);
    this.#tables.set(table, { lineage: [table, ...(inherited?.lineage ?? [])], columns: new Map(inherited?.columns) });
  }

  /** Adds a column to a table and its subclasses, or replaces the one of that name. */
  addColumn(table, name, { reference, type = reference ? 'reference' : 'string', ...rest } = {}) {
    const maxLength = rest.maxLength ?? { reference: 32, string: 255, journal_input: 4000 }[type] ?? 40;
    const initial = rest.initial ?? (type === 'boolean' ? 'false' : '');
    const column = { mandatory: false, readOnly: false, ...rest, name, type, reference, maxLength, initial };
    for (const { lineage, columns } of this.#tables.values()) if (lineage.includes(table)) columns.set(name, column);
  }

  has(table) {
    return this.#tables.has(table);
  }

  /** The table, then its ancestors. */
  lineage(table) {
    return this.#tables.get(table)?.lineage ?? [];
  }

  root(table) {
    return this.lineage(table).at(-1);
  }

  isA(table, ancestor) {
    return this.lineage(table).includes(ancestor);
  }

  children(table) {
    return [...this.#tables.keys()].filter((name) => this.lineage(name)[1] === table);
  }

  columns(table) {
    return this.#tables.get(table).columns;
  }
}

/** The text that a column holds once `value` is written to it. Nothing is ever refused. */
export function coerce({ type, maxLength }, value) {
  const text = String(value ?? '');
  if (type === 'boolean') return String(text === 'true' || text === '1');
  if (type === 'glide_date_time') return /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(text) ? text : '';
  if (type !== 'integer' && type !== 'decimal') return text.slice(0, maxLength);
  const number = Number.parseFloat(text);
  if (Number.isNaN(number)) return '';
  return String(type === 'integer' ? Math.trunc(number) : Number(number.toFixed(2)));
}

export const formatTime = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 19).replace('T', ' ');
