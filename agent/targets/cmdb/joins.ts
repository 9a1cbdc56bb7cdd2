import { type Ci, type CiId, ciIdText } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import type { CmdbBinding } from './bindings.js';
import { followChoices } from './choices.js';
import type { Context } from './context.js';
import { mappingOf } from './context.js';
import { olderFirst, type RecordRef, recordText } from './driver.js';
import { isForTarget, survivorOf } from './relations.js';
import { isBoundRecord } from './update.js';

/** The record that a merged CI handed to its survivor, which a split gives back. */
interface Handover extends RecordRef {
  to: CiId;
}

const handoverNote = (id: CiId): string => `lent/${id}`;

/**
 * Brings bindings in line with joins, splits, changes of type and people's choices, and writes nothing to the CMDB.
 * Returns, for each CI, the other one that must be delivered with it.
 */
export async function rearrangeBindings(context: Context, cis: readonly Ci[]): Promise<Map<CiId, Ci>> {
  const partners = new Map<CiId, Ci>();
  const joins: { merged: Ci; survivor: Ci }[] = [];
  for (const ci of cis) {
    const partner = ci.status === 'merged' ? survivorOf(context, ci.id) : undoHandover(context, ci);
    if (ci.status !== 'merged') context.ledger.report(ci.id, 'joined');
    if (ci.status === 'active') releaseOtherType(context, ci);
    if (!partner || partner.id === ci.id) continue;
    if (ci.status === 'merged' && context.bindings.of(ci.id)) joins.push({ merged: ci, survivor: partner });
    if (context.bindings.of(ci.id) || context.ledger.note(handoverNote(ci.id))) partners.set(ci.id, partner);
  }
  const joinedIds = joins.flatMap(({ merged, survivor }) => [merged.id, survivor.id]);
  await dropDeleted(context, joinedIds);
  for (const { merged, survivor } of joins) keepOlderRecord(context, merged, survivor);
  const losers = await followChoices(context, [...cis, ...partners.values()]);
  for (const { merged, survivor } of joins) reportSpareRecord(context, merged, survivor);
  return new Map([...losers, ...partners]);
}

/** Call once the split is delivered. */
export function forgetHandover({ ledger }: Context, { id, status }: Ci): void {
  if (status !== 'merged' && ledger.note(handoverNote(id))) ledger.setNote(handoverNote(id), undefined);
}

/** After a split, gives the CI its record back: the tickets and history there belong to the machine first described. */
function undoHandover(context: Context, ci: Ci): Ci | undefined {
  const { ledger, bindings } = context;
  const handover = ledger.note<Handover>(handoverNote(ci.id));
  if (!handover) return undefined;
  const holder = bindings.ownerOf(handover);
  if (holder !== undefined && holder !== ci.id) {
    bindings.swap(ci.id, holder);
    ledger.setNote(handoverNote(ci.id), { ...handover, to: holder });
    return ledger.ci(holder);
  }
  return ledger.ci(handover.to);
}

/** A record cannot change its type, so a CI whose class now maps to another one needs another record. */
function releaseOtherType(context: Context, ci: Ci): void {
  const { bindings, ledger, product } = context;
  const binding = bindings.of(ci.id);
  const type = mappingOf(context, ci)?.type;
  if (!binding || type === undefined || binding.type === type) return;
  bindings.assign(ci.id, undefined);
  const reason = `It is now a ${type} in ${product}. Its former record, ${recordText(binding)}, is left as it was.`;
  ledger.report(ci.id, 'type', { kind: 'suspected-duplicate', reason });
}

async function dropDeleted({ driver, bindings }: Context, ids: readonly CiId[]): Promise<void> {
  const bound = ids.flatMap((ci) => {
    const binding = bindings.of(ci);
    return binding ? { ci, binding } : [];
  });
  for (const [type, group] of groupBy(bound, ({ binding }) => binding.type)) {
    const recordIds = group.map(({ binding }) => binding.id);
    const existing = await driver.read(type, recordIds, []);
    for (const { ci, binding } of group)
      if (!isBoundRecord(binding, existing.get(binding.id))) bindings.assign(ci, undefined);
  }
}

function keepOlderRecord(context: Context, merged: Ci, survivor: Ci): void {
  const { bindings, ledger, mapping } = context;
  const [ours, theirs] = [bindings.of(merged.id), bindings.of(survivor.id)];
  if (!ours || ours.type !== mapping.classOf(survivor, theirs?.type ?? ours.type)?.type) return;
  // A record that a person chose for either CI is the one to keep.
  const isChosen = (binding: CmdbBinding | undefined) => binding?.choice !== undefined;
  if (isChosen(theirs)) return;
  if (theirs ? !isChosen(ours) && olderFirst(theirs, ours) < 0 : !isForTarget(context, survivor)) return;
  bindings.swap(merged.id, survivor.id);
  if (!ledger.note(handoverNote(merged.id))) {
    ledger.setNote(handoverNote(merged.id), { type: ours.type, id: ours.id, to: survivor.id } satisfies Handover);
  }
}

function reportSpareRecord({ bindings, ledger, product }: Context, merged: Ci, survivor: Ci): void {
  const [spare, kept] = [bindings.of(merged.id), bindings.of(survivor.id)];
  if (!spare || !kept) {
    ledger.report(merged.id, 'joined');
    return;
  }
  const reason =
    `It was joined into ${ciIdText(survivor.id)}, which is ${recordText(kept)} in ${product}. ` +
    `${recordText(spare)} is the same thing, and is no longer updated. Move what else refers to it, and retire it.`;
  ledger.report(merged.id, 'joined', { kind: 'suspected-duplicate', reason });
}
