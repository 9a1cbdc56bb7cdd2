// What `doctor` can learn of an instance by reading and by dry runs.
import { randomUUID } from 'node:crypto';
import type { Model } from '../../identity/model.js';
import { HopFailure, type ProbeContext, withoutRetries } from '../../support/probe.js';
import { probeTypes } from '../cmdb/cmdb-target.js';
import { isInsert } from './insert.js';
import { type Item, itemAt } from './ire.js';
import type { Records } from './records.js';
import { connect } from './servicenow-target.js';
import type { ServiceNowSettings } from './settings.js';
import { isUnreadable, type Row } from './table-api.js';

const COMPUTERS = 'cmdb_ci_computer';
const RELATED_TABLES = [
  'cmdb_ci',
  'cmdb_rel_ci',
  'cmdb_serial_number',
  'cmdb_ci_network_adapter',
  'cmdb_ci_ip_address',
];
const SOURCES = 'sys_object_source';

export async function probeServiceNow(
  settings: ServiceNowSettings,
  context: ProbeContext & { model: Model },
): Promise<string> {
  const connection = connect(withoutRetries(settings), context.place);
  try {
    const types = await probeTypes(connection, settings.mapping, context);
    const records = connection.recordsFor(context);
    for (const table of [...types, ...RELATED_TABLES]) {
      // The second page shows whether the account may ask for a range.
      const pages = records.api.pages(table, [], [], 2);
      await pages.next().then(() => pages.next());
    }
    const { rows } = await records.api.sample(COMPUTERS, ['name', 'sys_class_name', 'duplicate_of']);
    const known = rows.filter((row) => row.name && !row.duplicate_of);
    const facts = [
      await howOptionsCombine(records),
      ...(await howSysIdsWork(records, known)),
      await howSourceKeysWork(records, known, settings.dataSource),
    ];
    if (rows.length > 0 && (await records.api.slack(COMPUTERS)) !== 0)
      context.log.warn(
        'Times in queries are not read as UTC, so each delivery reads more than has changed. Put the account on UTC.',
      );
    const incidents = connection.incidentsFor?.(context);
    if (incidents) {
      await records.api.sample('incident', []);
      if (!(await incidents.parties()).caller_id)
        context.log.warn(
          `Incidents get no caller, which the instance may require. Set ${context.place}.incidents.caller.`,
        );
    }
    return [`ServiceNow takes the login and the data source, and lets it read ${types.join(', ')}.`, ...facts].join(
      ' ',
    );
  } finally {
    await connection.close();
  }
}

const newComputer = (name: string): { item: Item } => ({
  item: { className: COMPUTERS, values: { name }, sourceKey: randomUUID() },
});

async function howOptionsCombine({ ire }: Records): Promise<string> {
  const [twin, other] = [randomUUID(), randomUUID()];
  const [alone] = await ire.call('dry run', [newComputer(other)]);
  if (!alone || !isInsert(alone))
    return `A dry run of a computer with nothing but a name gives: ${alone?.reason ?? alone?.operation}`;
  const [first] = await ire.call('dry run', [newComputer(twin), newComputer(twin)]);
  const nameless = { item: { ...newComputer('').item, values: {} } };
  const [beside] = await ire.call('dry run', [newComputer(other), nameless]);
  const twins = first?.isContested
    ? first.reason
      ? 'are refused'
      : 'would be fused, so they are sent apart'
    : 'stay apart';
  return `Two new items of one name ${twins}. One bad item fails ${beside?.isBystander ? 'its whole call, so the others are sent again' : 'only itself'}.`;
}

/** Whether precedence holds for an update by sys_id shows only when one is read back. */
async function howSysIdsWork({ ire }: Records, [row]: readonly Row[]): Promise<string[]> {
  if (!row) return ['There is no computer on which to try an update.'];
  const anchor = { id: row.sys_id, className: row.sys_class_name ?? COMPUTERS };
  const [same] = await ire.call('dry run', [{ item: itemAt(anchor) }]);
  if (same?.sysId !== row.sys_id)
    throw new HopFailure(
      'service',
      `The dry run of an update by sys_id does not reach that record: ${same?.reason ?? same?.operation}`,
    );
  const [cleared] = await ire.call('dry run', [{ item: itemAt(anchor, { name: '' }) }]);
  if (same.operation !== 'NO_CHANGE' || cleared?.reason)
    return ['A dry run does not show whether its engine clears a value.'];
  return [
    cleared?.operation === 'NO_CHANGE'
      ? 'Its engine clears no value, so that is done by the Table API.'
      : 'Its engine clears values.',
  ];
}

async function howSourceKeysWork({ api, ire }: Records, known: readonly Row[], dataSource: string): Promise<string> {
  const read = async () => {
    const ofKnown = await api.having(
      SOURCES,
      ['name', 'id'],
      'target_sys_id',
      known.map(({ sys_id }) => sys_id),
    );
    return ofKnown.length > 0 ? ofKnown : (await api.sample(SOURCES, ['name', 'id'])).rows;
  };
  const rows = await read().catch((error) => {
    if (!isUnreadable(error)) throw error;
    return undefined;
  });
  if (!rows || rows.some((row) => row.id === undefined || row.name === undefined))
    return 'The account cannot read sys_object_source, which it does not need.';
  const ours = rows.filter((row) => row.name === dataSource && row.target_sys_id);
  const other = known.find(({ sys_id }) => sys_id !== ours[0]?.target_sys_id);
  if (!ours[0]?.id || !other) return 'sys_object_source is readable, and has too few of our rows to tell more.';
  const item = { ...itemAt({ id: other.sys_id, className: other.sys_class_name ?? COMPUTERS }), sourceKey: ours[0].id };
  const [verdict] = await ire.call('dry run', [{ item }]);
  const noted = ours.some((row) => row.id === row.target_sys_id) ? ' Updates are noted in sys_object_source.' : '';
  return `Where they disagree, the ${verdict?.sysId === other.sys_id ? 'sys_id' : 'source key'} wins; ours never do.${noted}`;
}
