import { OutcomeUnknown } from '../../http/errors.js';
import type { EntryResult, RecordUpdate } from '../cmdb/driver.js';
import { failedWrite } from '../cmdb/http-failures.js';
import { textOf } from '../cmdb/values.js';
import { isSetApart } from './create.js';
import { type Anchor, itemAt } from './ire.js';
import { isPart, LISTS, lookupsOf, type OutdatedSerial, SERIALS } from './parts.js';
import type { Records } from './records.js';
import { isUnreadable } from './table-api.js';

/** Updates records by their sys_id, and tells which values they did not take. Each step can be repeated. */
export async function updateRecords(
  records: Records,
  table: string,
  updates: readonly RecordUpdate[],
): Promise<EntryResult[]> {
  const anchorOf = ({ id, held }: RecordUpdate): Anchor => ({ id, className: textOf(held.sys_class_name) || table });
  const staysApart = ({ properties, held }: RecordUpdate) => isSetApart(textOf(held.name), textOf(properties.name));
  // A column that the account cannot read may hold somebody's value.
  const columnsOf = (update: RecordUpdate) =>
    Object.fromEntries(
      Object.entries(records.columnsOf(table, update.properties)).filter(
        ([column]) => column in update.held && !(column === 'name' && staysApart(update)),
      ),
    );

  const refusals = new Map<RecordUpdate, string>();
  const isAccepted = (update: RecordUpdate) => !refusals.has(update);
  const send = async (mode: 'dry run' | 'commit', some: readonly RecordUpdate[]) => {
    const units = some.map((update) => ({
      item: itemAt(anchorOf(update), columnsOf(update), lookupsOf(update.properties)),
    }));
    const verdicts = await records.ire.send(mode, units);
    for (const [position, update] of some.entries()) {
      const { reason, sysId } = verdicts[position] ?? {};
      const verb = mode === 'commit' ? 'has written' : 'would write';
      if (reason || sysId !== update.id)
        refusals.set(update, reason ?? `ServiceNow ${verb} it to ${sysId}, and not to its own record.`);
    }
  };

  const outdated = await records.parts.outdatedSerials(updates);
  const isCleared = ({ update, field }: OutdatedSerial) => update.properties[field] === null;
  const replaced = outdated.filter((row) => !isCleared(row));
  await send('dry run', [...new Set(replaced.map(({ update }) => update))]);
  const own = updates.filter(({ properties }) => Object.keys(properties).some((field) => !LISTS.has(field)));
  await replaceSerials(
    records,
    replaced.filter(({ update }) => isAccepted(update)),
    () => send('commit', own.filter(isAccepted)),
  );
  await setValid(
    records,
    outdated.filter((row) => isCleared(row) && isAccepted(row.update)),
    false,
  );
  const accepted = updates.filter(isAccepted);

  const apart = accepted
    .filter(staysApart)
    .map(
      ({ id, held }) =>
        [id, `it stays ${JSON.stringify(held.name)}, which sets the record apart from another.`] as const,
    );
  const remarks = new Map([['name', new Map<string, string>(apart)]]);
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

/**
 * An update counts as done once its new rows are there, so the old ones are set invalid before the commit, which a kill
 * may follow. They are set valid again if no new one has come.
 */
async function replaceSerials(records: Records, rows: readonly OutdatedSerial[], commit: () => Promise<void>) {
  const restore = async () => setValid(records, await records.parts.notReplaced(rows), true);
  let isCommitting = false;
  try {
    await setValid(records, rows, false);
    isCommitting = true;
    await commit();
  } catch (error) {
    // A commit that is still at work may yet add its rows. The first failure is the one to tell.
    const mayStillRun = isCommitting && error instanceof OutcomeUnknown && failedWrite(error).lost?.mayStillRun;
    if (!mayStillRun) await restore().catch(() => {});
    throw error;
  }
  await restore();
}

async function setValid(records: Records, rows: readonly OutdatedSerial[], isValid: boolean): Promise<void> {
  for (const { id } of rows) await patch(records, SERIALS, id, { valid: String(isValid) });
}

/** A refusal shows when the record is read again. */
const patch = ({ api }: Records, table: string, id: string, values: Record<string, string>) =>
  api.save(table, id, values).catch((error) => {
    if (!isUnreadable(error)) throw error;
    return undefined;
  });
