import { startServiceNow } from '../simulators/servicenow.js';

const COLUMNS = { HostName: 'name', SerialNumber: 'serial_number', AssetTag: 'asset_tag', Soft: 'short_description' };
const COMPUTERS = 'cmdb_ci_computer';

const columnsOf = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [COLUMNS[name], value]));

/** The simulator as the CMDB engine's suite needs it. Its clock leaps at each write, since only that tells a record's age. */
export async function serviceNowForSuite(t, options) {
  const snow = await startServiceNow(t, options);
  const tick = () => {
    snow.clockOffset += 1000;
  };
  snow.options.before = ({ kind }) => kind === 'commit' && tick();
  let hasFailed = false;
  return {
    settings: snow.settings,
    type: COMPUTERS,
    unusedId: '987654'.padEnd(32, 'f'),
    softAttribute: 'Description',
    seed: (machines) =>
      machines.map((values) => {
        const id = snow.insert('cmdb_ci_server', columnsOf(values));
        if (values.SerialNumber)
          snow.insert('cmdb_serial_number', {
            cmdb_ci: id,
            serial_number: values.SerialNumber,
            serial_number_type: 'system',
          });
        tick();
        return id;
      }),
    edit: (id, values) => snow.edit(COMPUTERS, id, columnsOf(values)),
    remove: (id) => snow.remove(COMPUTERS, id),
    machines: () =>
      snow.rows(COMPUTERS).map((row) => ({
        ...Object.fromEntries(Object.entries(COLUMNS).map(([name, column]) => [name, row[column] || undefined])),
        id: row.sys_id,
        isMissing: row.install_status === '100',
      })),
    programs: () => snow.relations('Runs on::Runs').map(([program, host]) => [snow.row('cmdb_ci', program).name, host]),
    writes: () => snow.writes(),
    fail({ ofMachines, ...fault }) {
      const makesMachine = ({ className, values }) => className === COMPUTERS && !values.sys_id;
      const when = ({ kind, body }) => {
        const isMeant = ofMachines
          ? kind === 'commit' && body.items.some(makesMachine)
          : ['commit', 'write'].includes(kind);
        hasFailed ||= isMeant;
        return isMeant;
      };
      snow.fail({ ...fault, when });
    },
    failed: () => hasFailed,
    heal() {
      hasFailed = false;
      return snow.heal();
    },
    checkWhole(t) {
      const counts = ['cmdb_ci_network_adapter', 'cmdb_ci_ip_address', 'cmdb_serial_number'].map(
        (table) => snow.rows(table).length,
      );
      t.strictSame(counts, [4, 4, 4], 'each machine has its parts once');
    },
  };
}
