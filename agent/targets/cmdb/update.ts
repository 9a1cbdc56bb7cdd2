import type { Attributes } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import { type CmdbBinding, oursIn } from './bindings.js';
import { type Change, changesOf, propertiesOf, type SettledChange, settleAll } from './changes.js';
import { type CiWrite, canProceed } from './ci-write.js';
import type { Context } from './context.js';
import { type CmdbRecord, type Declined, type RecordUpdate, recordText } from './driver.js';
import { awaitLateUpdates, notingRequests } from './late-updates.js';
import { stampOf } from './values.js';
import { isAccountedFor, writeAll } from './write-all.js';

interface Update {
  write: CiWrite;
  binding: CmdbBinding;
  held: Attributes;
  changes: Change[];
  /** Those that write something. */
  written: SettledChange[];
}

/** False for a record that is given up, or only has the id of the bound one, as after the CMDB was set up anew. */
export const isBoundRecord = ({ created }: CmdbBinding, record: CmdbRecord | undefined): record is CmdbRecord =>
  record !== undefined && !record.replacedBy && (!created || !record.created || created === record.created);

/** Reads the bound records into `live`. A CI whose record is gone loses its binding, and its write is returned. */
export async function readRecords(context: Context, writes: readonly CiWrite[]): Promise<Map<CiWrite, CmdbBinding>> {
  const { driver, bindings } = context;
  const deleted = new Map<CiWrite, CmdbBinding>();
  for (const [{ type, layout }, group] of groupBy(writes, (write) => write.shape)) {
    const ids = group.flatMap(({ ci }) => bindings.of(ci.id)?.id ?? []);
    const records = await driver.read(type, ids, layout);
    for (const write of group) {
      const binding = bindings.of(write.ci.id);
      if (!binding) continue;
      const record = records.get(binding.id);
      if (record?.replacedBy) reportReplaced(context, write, binding, record.replacedBy);
      write.live = isBoundRecord(binding, record) ? record : undefined;
      if (write.live) continue;
      bindings.assign(write.ci.id, undefined);
      deleted.set(write, binding);
    }
  }
  return deleted;
}

function reportReplaced({ ledger, product }: Context, { ci }: CiWrite, binding: CmdbBinding, id: string): void {
  const reason = `${product} has marked its record, ${recordText(binding)}, as a duplicate of ${id}, so that is no longer updated. The CI is bound anew by our own rules, or gets a new record.`;
  ledger.report(ci.id, 'replaced', { kind: 'suspected-duplicate', reason });
}

/** Sends, for each CI whose record was read, the fields that changed on our side and differ in the CMDB. */
export async function updateRecords(context: Context, writes: readonly CiWrite[]): Promise<void> {
  const { driver, bindings, ledger } = context;
  const finish = ({ write, binding, written }: Update, declined: readonly Declined[] = []) => {
    const memories = written.map((memory) => {
      const reason = declined.find(({ field }) => field === memory.name)?.reason;
      if (reason === undefined) return memory;
      return { ...memory, ours: [...new Set([...oursIn(binding, memory.name), ...memory.ours])], declined: reason };
    });
    bindings.amendFields(write.ci.id, memories);
    const isWritten = (name: string) =>
      memories.some((memory) => memory.name === name && memory.declined === undefined);
    if (binding.found) bindings.amend(write.ci.id, { found: binding.found.filter((name) => !isWritten(name)) });
    write.done ??= write.ci.status === 'active' ? 'updated' : 'retired';
  };

  const updates = writes.filter(canProceed).flatMap((write): Update[] => {
    const before = bindings.of(write.ci.id);
    if (!before || !write.live) return [];
    const held = write.live.properties;
    const changes = changesOf(write, before);
    const settled = settleAll(changes, held);
    const written = settled.filter(({ value }) => value !== undefined);
    bindings.amendFields(
      write.ci.id,
      settled.filter(({ value }) => value === undefined),
    );
    const found = settled.filter(
      ({ name, value, stamp, ours }) =>
        value === undefined && ours.length > 0 && !oursIn(before, name).includes(stamp ?? ''),
    );
    if (found.length > 0)
      bindings.amend(write.ci.id, { found: [...new Set([...(before.found ?? []), ...found.map(({ name }) => name)])] });
    const binding = bindings.of(write.ci.id) ?? before;
    // After a kill we must not believe that the CMDB still has the old values: the CI could return to them.
    const inDoubt = written.map(({ name, ours }) => ({
      name,
      stamp: null,
      ours: [...new Set([...oursIn(binding, name), ...ours])],
    }));
    bindings.amendFields(write.ci.id, inDoubt);
    return written.length > 0 ? [{ write, binding, held, changes, written }] : [];
  });
  if (updates.length === 0) return;
  await ledger.commit();
  const noted = notingRequests(context);

  await writeAll(context, groupBy(updates, ({ write }) => write.shape).values(), {
    ciOf: ({ write }) => write.ci.id,
    async send(entries) {
      const rows = entries.map(({ binding, held, written }): RecordUpdate => {
        const { id, found = [] } = binding;
        return {
          id,
          found,
          held,
          properties: propertiesOf(written),
          isOurs: (field, value) => !found.includes(field) && oursIn(binding, field).includes(stampOf(value)),
        };
      });
      const result = await noted(() => driver.update(entries[0]?.binding.type ?? '', rows));
      const accepted = result.ok ? result.entries.filter(({ ok }) => ok) : [];
      const byId = new Map(accepted.map((entry) => [entry.id, entry]));
      const isDone = ({ binding }: Update) => accepted.length === entries.length || byId.has(binding.id);
      for (const update of entries.filter(isDone)) finish(update, byId.get(update.binding.id)?.declined);
      return { result, open: entries.filter((entry) => !isDone(entry)) };
    },
    async lookUp(attempts) {
      await awaitLateUpdates(context);
      const toDo = new Set(attempts.flatMap(({ open }) => open));
      const doubtful = attempts
        .filter((attempt) => !isAccountedFor(attempt) || !attempt.result.ok)
        .flatMap(({ open }) => open);
      for (const [{ type, layout }, group] of groupBy(doubtful, ({ write }) => write.shape)) {
        const records = await driver.read(
          type,
          group.map(({ binding }) => binding.id),
          layout,
        );
        for (const update of group) {
          const held = records.get(update.binding.id)?.properties;
          if (!held || settleAll(update.changes, held).some(({ value }) => value !== undefined)) continue;
          finish(update);
          toDo.delete(update);
        }
      }
      return toDo;
    },
    // The fields stay in doubt, since a driver may have written some of them before it was refused another.
    refuse: ({ write, written }, reason) =>
      write.refuseWrite(
        reason,
        written.map(({ name }) => name),
      ),
  });
}
