import type { EntryResult, RecordUpdate } from '../cmdb/driver.js';
import { textOf } from '../cmdb/values.js';
import { isSetApart } from './create.js';
import { type Anchor, itemAt } from './ire.js';
import { isPart, LISTS, lookupsOf } from './parts.js';
import type { Records } from './records.js';
import { isUnreadable } from './table-api.js';

/** Updates records by their sys_id, and tells which values they did not take. Each step can be repeated. */
export async function updateRecords(
  records: Records,
  table: string,
  updates: readonly RecordUpdate[],
): Promise<EntryResult[]> {
  const anchorOf = ({ id, held }: RecordUpdate): Anchor => ({ id, className: textOf(held.sys_class_name) || table });
  // A column that the account cannot read may hold somebody's value.
  const columnsOf = ({ properties, held }: RecordUpdate) =>
    Object.fromEntries(
      Object.entries(records.columnsOf(table, properties)).filter(
        ([column, value]) => column in held && !(column === 'name' && isSetApart(textOf(held.name), value)),
      ),
    );

  // First, since the update counts as done once the new rows are there.
  for (const { table: other, id, values } of await records.parts.outdatedSerials(updates))
    await patch(records, other, id, values);

  const own = updates.filter(({ properties }) => Object.keys(properties).some((field) => !LISTS.has(field)));
  const units = own.map((update) => ({
    item: itemAt(anchorOf(update), columnsOf(update), lookupsOf(update.properties)),
  }));
  const refusals = new Map<RecordUpdate | undefined, string>();
  for (const [position, { reason, sysId }] of (await records.ire.send('commit', units)).entries()) {
    const isAstray = reason === undefined && sysId !== own[position]?.id;
    if (reason || isAstray)
      refusals.set(own[position], reason ?? `ServiceNow has written it to ${sysId}, and not to its own record.`);
  }
  const accepted = updates.filter((update) => !refusals.has(update));

  const remarks = new Map<string, Map<string, string>>();
  for (const field of LISTS.keys()) {
    const changes = accepted.flatMap((update) => {
      const wanted = update.properties[field];
      return wanted === undefined ? [] : { host: anchorOf(update), held: update.held[field], wanted };
    });
    remarks.set(field, await records.parts.write(field, changes));
  }

  const fields = [...new Set(accepted.flatMap(({ properties }) => Object.keys(properties)))];
  const after = await records.read(
    table,
    accepted.map(({ id }) => id),
    fields,
  );
  for (const { id, properties, held, found } of accepted) {
    const now = after.get(id)?.properties ?? {};
    // By default the engine does not erase. What is cleared here is a value that we wrote, and still the one that was read.
    const left = Object.keys(properties).filter(
      (field) =>
        properties[field] === null &&
        !isPart(field) &&
        now[field] &&
        now[field] === held[field] &&
        !found.includes(field),
    );
    if (left.length === 0) continue;
    const row = await patch(records, table, id, Object.fromEntries(left.map((field) => [field, ''])));
    for (const field of left) now[field] = row?.[field] ?? now[field] ?? '';
  }

  return updates.map((update, position) => {
    const { id, properties } = update;
    const record = after.get(id);
    const declined = (record ? records.declinedIn(table, properties, record) : []).map((one) => ({
      ...one,
      reason: remarks.get(one.field)?.get(id) ?? one.reason,
    }));
    return { position, id, ok: !refusals.has(update), reason: refusals.get(update), declined };
  });
}

/** A refusal shows when the record is read again. */
const patch = ({ api }: Records, table: string, id: string, values: Record<string, string>) =>
  api.save(table, id, values).catch((error) => {
    if (!isUnreadable(error)) throw error;
    return undefined;
  });
