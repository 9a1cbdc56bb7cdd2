// Bringing bindings in line with people's word on which record a CI is.
import { classNamed } from '../../identity/model.js';
import type { Ci, CiId } from '../../identity/types.js';
import type { CmdbBinding } from './bindings.js';
import type { Context } from './context.js';
import { isSameRecord, type RecordRef } from './driver.js';
import { hostsOf } from './relations.js';

const withdrawnNote = (id: CiId): string => `withdrawn/${id}`;
const followedNote = (decision: number): string => `followed/${decision}`;

/** The records that a CI had by decisions which are withdrawn. They may hold our identifiers now, so the rules cannot judge. */
export const withdrawnRecordsOf = ({ ledger }: Context, id: CiId) =>
  ledger.note<CmdbBinding[]>(withdrawnNote(id)) ?? [];

/** Makes the CI wait for a person, since this record has been given its identifiers. */
export function doubtRecord(context: Context, id: CiId, record: CmdbBinding): void {
  context.ledger.setNote(withdrawnNote(id), [record, ...withdrawnRecordsOf(context, id)]);
}

/** Moves bindings to where people's decisions have them. Returns, for each CI, the one whose record it has taken. */
export async function followChoices(context: Context, cis: readonly Ci[]): Promise<Map<CiId, Ci>> {
  const { ledger, bindings, driver, mapping } = context;
  const losers = new Map<CiId, Ci>();
  for (const ci of cis.filter(({ status }) => status === 'active')) {
    const { decision = 0, record, rejected = [] } = ledger.choiceFor(ci.id) ?? {};
    while ((bindings.of(ci.id)?.choice?.decision ?? 0) > decision) undoChoice(context, ci);
    const current = bindings.of(ci.id);
    if (current && ledger.note(withdrawnNote(ci.id))) ledger.setNote(withdrawnNote(ci.id), undefined);
    if (decision === (current?.choice?.decision ?? 0)) continue;
    if (record) {
      const isWritten = mapping.typesOf(ci).some(({ type }) => type === record.type);
      const found = isWritten ? (await driver.read(record.type, [record.id], [])).get(record.id) : undefined;
      const loser = found && !found.replacedBy && take(context, ci, { ...record, created: found.created }, decision);
      if (loser) losers.set(ci.id, loser);
    } else if (!ledger.note(followedNote(decision))) {
      // Only once, since a later join may well give the CI one of those records.
      ledger.setNote(followedNote(decision), true);
      ledger.setNote(withdrawnNote(ci.id), undefined);
      if (rejected.some((one) => isSameRecord(one, current))) move(context, ci, undefined);
    }
  }
  return losers;
}

/** Returns the CI that had the record. What we wrote there stays ours to correct. */
function take(context: Context, ci: Ci, record: RecordRef & { created?: string }, decision: number): Ci | undefined {
  const { ledger, bindings } = context;
  const before = bindings.of(ci.id);
  const owner = ledger.ci(bindings.ownerOf(record) ?? 0);
  const loser = owner?.id === ci.id ? undefined : owner;
  const known = [owner && bindings.of(owner.id), ...withdrawnRecordsOf(context, ci.id)].find((one) =>
    isSameRecord(one, record),
  );
  const binding = { ...known, ...record, isMade: undefined, choice: { decision, before } };
  ledger.setNote(withdrawnNote(ci.id), undefined);
  ledger.report(ci.id, 'duplicates');
  if (loser && before && (loser.status === 'merged' || ledger.chosenFor(before) === loser.id)) {
    bindings.swap(ci.id, loser.id);
    bindings.assign(ci.id, binding);
    return loser;
  }
  if (loser) move(context, loser, undefined);
  move(context, ci, binding);
  return loser;
}

/** The CI goes back to the record that it had before. If it had none, it waits for a person again. */
function undoChoice(context: Context, ci: Ci): void {
  const { ledger, bindings } = context;
  const { choice, ...binding } = bindings.of(ci.id) as CmdbBinding;
  const before = choice?.before;
  if (isSameRecord(before, binding)) {
    bindings.amend(ci.id, { choice: before?.choice, isMade: before?.isMade });
    return;
  }
  const isFree = before && bindings.ownerOf(before) === undefined;
  move(context, ci, isFree ? before : undefined);
  // After a split, the decision is the other part's.
  if (ledger.chosenFor(binding) === undefined) doubtRecord(context, ci.id, binding);
}

/** The software that was found on the former record is another machine's, and stays there. */
function move(context: Context, ci: Ci, binding: CmdbBinding | undefined): void {
  const { ledger, bindings, model } = context;
  const former = bindings.of(ci.id);
  bindings.assign(ci.id, binding);
  if (!former || isSameRecord(former, binding)) return;
  for (const program of ledger.referrersOf(ci.id).flatMap((id) => ledger.ci(id) ?? [])) {
    const { isMade, choice, id } = bindings.of(program.id) ?? {};
    const runsHere = hostsOf(context, program, classNamed(model, program.class)).some((host) => host.ci.id === ci.id);
    if (id === undefined || isMade || choice || !runsHere) continue;
    bindings.assign(program.id, undefined);
    ledger.offerAgain(program.id);
  }
}
