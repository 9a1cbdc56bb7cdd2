import { type Ci, type CiId, ciIdText } from '../../identity/types.js';
import type { Outcome } from '../common/target.js';
import { bindExisting, candidatesOf, reportDuplicates, wavesOf } from './bind.js';
import type { Shape } from './catalogue.js';
import { changesOf } from './changes.js';
import { type CiWrite, canProceed, prepareWrites, remarksOn } from './ci-write.js';
import { rehearseCreates, reportCollision } from './collisions.js';
import type { Context } from './context.js';
import { createRecords, recoverIntents } from './create.js';
import { recordText } from './driver.js';
import { forgetHandover, rearrangeBindings } from './joins.js';
import { awaitLateUpdates } from './late-updates.js';
import { RecordIndex } from './record-index.js';
import { isForTarget, planRelations, type RelationOutcome, writeRelations } from './relations.js';
import { readRecords, updateRecords } from './update.js';
import { reopenContests, vetWrites } from './vet.js';
import { judgeChoked } from './write-all.js';

/**
 * Makes the CMDB agree with these CIs. Each becomes a `CiWrite`, which the steps take further, refuse or leave waiting:
 * 1. Bind the records of creates that a crash cut off (`create.ts`).
 * 2. Move bindings after joins, splits and people's choices (`joins.ts`, `choices.ts`).
 * 3. Work out the values that the CMDB should hold (`ci-write.ts`), and read the bound records that need a change.
 * 4. Mark the records of CIs that are gone or joined, which may free values that others need.
 * 5. Bind each unbound CI to a record that the CMDB has (`bind.ts`), or create one (`create.ts`), hosts first.
 *    One that the CMDB would write over another record waits (`collisions.ts`).
 * 6. Send the fields that differ (`changes.ts`, `update.ts`), then the relations (`relations.ts`).
 *
 * Writes are not idempotent, so the ledger notes each as in doubt before it is sent, and the CMDB is read before anything
 * is sent again (`write-all.ts`).
 */
export async function deliver(context: Context, cis: readonly Ci[]): Promise<Map<CiId, Outcome>> {
  context.health = { hasWritten: false, choked: new Map() };
  const recovered = await recoverIntents(context);
  await awaitLateUpdates(context);
  const partners = await rearrangeBindings(context, cis);
  const writes = await prepareWrites(
    context,
    new Map([...partners.values(), ...cis].map((ci) => [ci.id, ci])).values(),
  );

  const changed = writes.filter((write) => canProceed(write) && hasChanges(context, write));
  await readRecords(context, changed);
  const active = writes.filter(({ ci }) => ci.status === 'active');
  await withoutBadGuesses(
    context,
    writes.filter(({ ci }) => ci.status !== 'active'),
    updateRecords,
  );
  const refresh = (shape: Shape) => new RecordIndex(context, shape).refresh();
  for (const wave of wavesOf(context, active)) {
    const absent = await bindExisting(context, wave, { refresh, defers: (id) => !hasWaited(context, id) });
    for (const write of absent) write.addDefaults();
    await vetWrites(context, absent);
    // Only at the second try: after a split, the other CI's record may be about to let go of the values.
    await rehearseCreates(
      context,
      absent.filter(({ ci }) => hasWaited(context, ci.id)),
    );
    await withoutBadGuesses(context, absent, createRecords);
  }
  await vetWrites(
    context,
    active.filter(({ live, done }) => live && !done),
  );
  await withoutBadGuesses(context, active, updateRecords);
  const related = await relate(context, writes);

  await judgeChoked(
    context,
    writes.map(({ ci }) => ci.id),
  );

  for (const { id, status } of cis) if (status !== 'active') reportDuplicates(context, id, undefined);
  const outcomes = new Map<CiId, Outcome>();
  const byCi = new Map(writes.map((write) => [write.ci.id, write]));
  const needsPerson = (id: CiId | undefined) =>
    id !== undefined && Boolean(byCi.has(id) ? byCi.get(id)?.doubt : context.ledger.setAside(id)?.forPerson);
  for (const write of writes) {
    if (recovered.has(write.ci.id) && write.ci.status === 'active') write.done = 'created';
    reportLeftOut(context, write);
    reportCollision(context, write);
    if (write.isContested && canProceed(write) && !hasWaited(context, write.ci.id))
      write.waiting = 'another record holds one of its values';
    noteWaiting(context, write);
    const relations = related.get(write.ci.id) ?? {};
    const forPerson = [write.ci.id, write.awaited ?? relations.awaited].some(needsPerson);
    outcomes.set(write.ci.id, outcomeOf(write, relations, forPerson));
    const binding = write.done && context.bindings.of(write.ci.id);
    if (binding) reopenContests(context, binding);
  }
  return new Map(
    cis.map((ci): [CiId, Outcome] => {
      const own = outcomes.get(ci.id) ?? { kind: 'unchanged' };
      const partner = partners.get(ci.id);
      const other = partner && outcomes.get(partner.id);
      // The partner need not be in the outbox, so this CI stays there on its behalf.
      if (partner && other && 'reason' in other && !('reason' in own)) {
        const reason = `${ciIdText(partner.id)} must be written with it: ${other.reason}`;
        return [ci.id, { kind: other.kind, reason }];
      }
      if (!('reason' in own)) forgetHandover(context, ci);
      return [ci.id, own];
    }),
  );
}

function hasChanges(context: Context, write: CiWrite): boolean {
  const binding = context.bindings.of(write.ci.id);
  if (!binding) return false;
  return changesOf(write, binding).length > 0 || planRelations(context, write.ci, binding).changes.length > 0;
}

const waitedNote = (id: CiId): string => `waited/${id}`;

/** A CI that has waited comes again after the outbox is drained, when any better match has taken its record. */
const hasWaited = ({ ledger }: Context, id: CiId): boolean => ledger.note(waitedNote(id)) !== undefined;

function noteWaiting(context: Context, { ci, waiting }: CiWrite): void {
  const waits = waiting !== undefined;
  if (waits !== hasWaited(context, ci.id)) context.ledger.setNote(waitedNote(ci.id), waits || undefined);
}

/** Runs `send`, and again without the guessed fields that the CMDB names in its refusals. */
async function withoutBadGuesses(
  context: Context,
  writes: readonly CiWrite[],
  send: (context: Context, writes: readonly CiWrite[]) => Promise<void>,
): Promise<void> {
  for (let open = writes; open.length > 0; ) {
    await send(context, open);
    open = open.filter((write) => {
      const { refused = '', refusedFields = [] } = write;
      const blamed = context.catalogue.blame(write.shape, refusedFields, refused);
      for (const field of blamed) write.leaveOut(field, context.catalogue.objection(write.shape, field, refused));
      write.refusedFields = undefined;
      if (blamed.length > 0) write.refused = undefined;
      return blamed.length > 0;
    });
  }
}

/** Writes the relations of these CIs, and of the unchanged CIs that refer to a newly bound record. */
async function relate(context: Context, writes: readonly CiWrite[]): Promise<Map<CiId, RelationOutcome>> {
  const { bindings, ledger } = context;
  const own = new Map(writes.map(({ ci }) => [ci.id, ci]));
  const newlyBound = [...own.keys()].filter((id) => bindings.of(id)?.unannounced);
  const referrerIds = [...new Set(newlyBound.flatMap((id) => ledger.referrersOf(id)))];
  for (const id of referrerIds) if (!own.has(id) && ledger.setAside(id)?.forPerson) ledger.offerAgain(id);
  const referrers = referrerIds.flatMap((id) => {
    // One whose record was only found still has its own delivery to come.
    const ci = own.has(id) || !bindings.of(id)?.sent ? undefined : ledger.ci(id);
    return ci && isForTarget(context, ci) ? ci : [];
  });
  const fresh = new Set(
    writes.flatMap(({ ci, done }) => (done === 'created' ? (bindings.of(ci.id) ?? []) : [])).map(recordText),
  );
  const usable = writes.filter(({ shape }) => !shape.unusable).map(({ ci }) => ci);
  const outcomes = await writeRelations(context, [...usable, ...referrers], fresh);

  for (const id of newlyBound) bindings.amend(id, { unannounced: undefined });
  for (const id of own.keys()) ledger.report(id, 'relations');
  for (const { id } of referrers) {
    const reason = outcomes.get(id)?.refused;
    ledger.report(id, 'relations', reason === undefined ? undefined : { kind: 'rejected', reason });
  }
  return outcomes;
}

function reportLeftOut(context: Context, write: CiWrite): void {
  const { ledger, catalogue, product } = context;
  if (!canProceed(write)) return;
  // A name that fails for everything is in the log once, instead of here for every CI.
  const disabled = write.shape.fields.filter((field) => catalogue.isDisabled(field)).map(({ name }) => name);
  const reasons = [...remarksOn(context, write)].flatMap(([name, remark]) => (disabled.includes(name) ? [] : remark));
  const reason = `Left out of its record in ${product}: ${reasons.join(' ')}`;
  ledger.report(write.ci.id, 'fields', reasons.length > 0 ? { kind: 'rejected', reason } : undefined);
}

function outcomeOf(write: CiWrite, relations: RelationOutcome, forPerson: boolean): Outcome {
  const refused = write.refused ?? relations.refused;
  if (refused !== undefined) return { kind: 'refused', reason: refused };
  const done = write.done ?? (relations.changed && 'updated');
  const waiting = write.waiting ?? relations.waiting;
  if (waiting === undefined) return { kind: done ?? 'unchanged' };
  const candidates = candidatesOf(write.doubt);
  return {
    kind: 'waiting',
    reason: waiting,
    ...(done && done !== 'retired' && { done }),
    ...(forPerson && { forPerson }),
    ...(candidates && { candidates }),
  };
}
