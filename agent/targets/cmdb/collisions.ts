// Some CMDBs identify each new record themselves, and write it over one that they take for the same thing.
import { type CiId, ciIdText } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import type { BoundRelation } from './bindings.js';
import { doubtRecord } from './choices.js';
import { type CiWrite, canProceed } from './ci-write.js';
import type { Context } from './context.js';
import { type Collision, type NewRecord, type RecordId, type RecordRef, recordText } from './driver.js';
import { hostsOf, relationTo } from './relations.js';

/** What a create sends. Deferred fields are left for an update. */
export function newRecordOf(context: Context, write: CiWrite): NewRecord & { host?: BoundRelation } {
  const { ci, shape, wanted, withheld } = write;
  const values = [...wanted].flatMap(([name, { value }]) => {
    const replacement = withheld.find(({ field }) => field === name);
    const sent = replacement ? replacement.instead : value;
    return sent === undefined || shape.deferred.includes(name) ? [] : [[name, sent]];
  });
  const hosts = shape.needsHost ? hostsOf(context, ci, shape.ciClass) : [];
  const [host] = hosts.flatMap(({ via, binding }) => (binding ? relationTo(via, binding) : []));
  return { ci: ci.id, properties: Object.fromEntries(values), host };
}

/** By "bind new", by a split, by binding the record to another CI, or for all of our CIs by a setting. */
function saidToDiffer(
  { ledger, bindings, settings }: Context,
  { ci, shape: { type } }: CiWrite,
  other: RecordId | CiId,
): boolean {
  const isOurs = typeof other === 'number' || bindings.ownerOf({ type, id: other }) !== undefined;
  if (isOurs && settings.clashes === 'set-apart') return true;
  const apart = ledger.keptApartFrom(ci.id);
  if (typeof other === 'number') return apart.includes(other) || ledger.choiceFor(ci.id) !== undefined;
  const record = { type, id: other };
  const isRejected = ledger.choiceFor(ci.id)?.rejected?.some(({ id }) => id === other);
  return isRejected || apart.includes(bindings.ownerOf(record) ?? 0) || (ledger.chosenFor(record) ?? ci.id) !== ci.id;
}

/** Asks the CMDB what it would make of these CIs' new records, and stops those that it would refuse or overwrite with. */
export async function rehearseCreates(context: Context, writes: readonly CiWrite[]): Promise<void> {
  const { driver } = context;
  if (!driver.rehearse) return;
  for (const [{ type, needsHost }, group] of groupBy(writes.filter(canProceed), (write) => write.shape)) {
    const asked = group.flatMap((write) => {
      write.addDefaults();
      const record = {
        ...newRecordOf(context, write),
        isNot: (other: RecordId | CiId) => saidToDiffer(context, write, other),
      };
      return needsHost && !record.host ? [] : { write, record };
    });
    const results = await driver.rehearse(
      type,
      asked.map(({ record }) => record),
    );
    for (const [position, { write }] of asked.entries()) {
      const { ok, reason, collision, declined = [] } = results[position] ?? { ok: true };
      if (collision) stopAt(context, write, collision);
      else if (ok) write.withheld = declined;
      else write.refused = reason;
    }
  }
}

/** Lets the CI wait for a person. `wasSent` if an earlier create of it got no answer, and so may have done the harm. */
export function stopAt(
  context: Context,
  write: CiWrite,
  { record, cause, hasHappened }: Collision,
  wasSent = false,
): void {
  const { ledger, product } = context;
  const { id } = write.ci;
  const other = record && { type: write.shape.type, id: record.id, label: record.label };
  const named = other
    ? `${recordText(other)}${other.label ? ` ${JSON.stringify(other.label)}` : ''}`
    : "another CI's new record";
  const verb = hasHappened ? 'has written' : wasSent && other ? 'may have written' : 'would write';
  const finding = `${product} ${verb} it over ${named}, since ${cause}.`;
  write.waiting = other ? `${finding} ${adviceOn(context, id, other, record.obstacle)}` : finding;
  write.doubt = other ? [other] : [];
  write.collides = true;
  if (!other || !(hasHappened || wasSent)) return;
  doubtRecord(context, id, { type: other.type, id: other.id });
  const reason = `${finding} If that is another thing and has our values now, restore it from its history.`;
  ledger.report(id, 'overwritten', { kind: 'suspected-duplicate', reason });
}

function adviceOn({ bindings, name }: Context, id: CiId, record: RecordRef, obstacle: string | undefined): string {
  const [ci, owner] = [ciIdText(id), bindings.ownerOf(record)];
  const asNew = `"bind ${ci} ${name} new"`;
  if (obstacle)
    return `That record cannot be bound, since ${obstacle}. If they are one thing, mend that. Only if not, say so with ${asNew}.`;
  const asSame = owner === undefined ? `"bind ${ci} ${name} ${record.id}"` : `"join ${ciIdText(owner)} ${ci}"`;
  return `If they are one thing, say so with ${asSame}, and otherwise with ${asNew}.`;
}

export function reportCollision({ ledger, bindings }: Context, { ci, collides, waiting }: CiWrite): void {
  ledger.report(ci.id, 'collision', collides && waiting ? { kind: 'suspected-duplicate', reason: waiting } : undefined);
  if (bindings.of(ci.id)) ledger.report(ci.id, 'overwritten');
}
