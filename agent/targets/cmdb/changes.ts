// What to write to a record, given our values, what we last sent, and what it holds.

import { ownValue } from '../../identity/claim.js';
import type { Attributes, Value } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import { type CmdbBinding, type FieldMemory, oursIn } from './bindings.js';
import type { CiWrite, Wanted } from './ci-write.js';
import type { Field, Mark, Scalar, SubRecords } from './mapping.js';
import { correction, isEmpty, isVacant, itemsIn, keyOf, listValue, stampOf, textOf } from './values.js';

/** `value` is what to write, if anything. `ours` is what is ours in the field once that is done. */
interface Settlement {
  value?: Scalar | null;
  ours: string[];
}

/** A field whose value is not the one that we last gave it. */
export interface Change {
  name: string;
  /** What to remember once the CMDB agrees. Undefined when we have no value any more. */
  stamp: string | undefined;
  settle(held: Value | undefined): Settlement;
}

export type SettledChange = FieldMemory & Settlement;

/** With `all`, also the fields that have not changed on our side, which shows edits made in the CMDB. */
export function changesOf(write: CiWrite, binding: CmdbBinding, { all = false } = {}): Change[] {
  const { ci, shape, wanted, leftOut } = write;
  const changes = markChanges(write, binding, all);
  for (const field of shape.fields) {
    const { name } = field;
    const isWritten = ci.status === 'active' || (ci.status === 'merged' && shape.releases.includes(name));
    if (!isWritten || field.write === 'on-create' || leftOut.has(name)) continue;
    const [value, last] = [wanted.get(name), ownValue(binding.sent, name)];
    const stamp = value && stampOf(value.value);
    if (stamp === last && !(all && value && !ownValue(binding.declined, name))) continue;
    const ours = oursIn(binding, name);
    const settle = (held: Value | undefined): Settlement => {
      if (field.kind === 'sub-records' && field.keepsOthers) return settleItems(field, value?.value, held, ours);
      if (value) return settleValue(value, held, ours);
      // Release 0.1.0 did not note what a write that was cut off had carried.
      const isInDoubt = last === null && !ownValue(binding.ours, name);
      return settleAbsence(field, held, ours, isInDoubt);
    };
    changes.push({ name, stamp, settle });
  }
  return changes;
}

/** The properties that bring the record up to date, each with what to remember of it. */
export const settleAll = (changes: readonly Change[], held: Attributes): SettledChange[] =>
  changes.map(({ name, stamp, settle }) => ({ name, stamp, ...settle(ownValue(held, name)) }));

export const propertiesOf = (settled: readonly SettledChange[]): Attributes =>
  Object.fromEntries(settled.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])));

/** Among what is ours in a mark's field, it starts the value that the mark has replaced. No stamp has a tab there. */
const UNMARKED = '\twas ';

/** Sets the mark of the CI's status, and lifts the others. The record of a joined CI stays missing if it was. */
function markChanges({ ci: { status }, shape, live }: CiWrite, binding: CmdbBinding, wantsAll: boolean): Change[] {
  const { sent, declined } = binding;
  const marks = [shape.unmarkable ? [] : shape.missing, shape.merged ?? []].flat();
  const current = status === 'missing' ? shape.missing : status === 'merged' ? shape.merged : undefined;
  const isIn = (held: Value | undefined) => (mark: Mark) => textOf(held) === textOf(mark.value);
  return [...groupBy(marks, ({ name }) => name)].flatMap(([name, ofField]): Change | [] => {
    const [last, all] = [ownValue(sent, name), wantsAll && !ownValue(declined, name)];
    const unmarked = oursIn(binding, name).findLast((one) => one.startsWith(UNMARKED));
    if (current?.name === name) {
      const stamp = stampOf(current.value);
      const settle = (held: Value | undefined) => {
        const isLeft = isIn(held)(current) || (status === 'missing' && live?.isRetired);
        const isNews =
          !isLeft && !isEmpty(held) && !ofField.some(isIn(held)) && textOf(held) !== textOf(current.returned);
        const kept = isNews ? [UNMARKED + JSON.stringify(held)] : unmarked ? [unmarked] : [];
        return { value: isLeft ? undefined : current.value, ours: [stamp, ...kept] };
      };
      return all || last !== stamp ? { name, stamp, settle } : [];
    }
    const mayBeMarked = last !== undefined || (status === 'active' && (all || !sent));
    const settle = (held: Value | undefined) => {
      const mark = ofField.find(isIn(held));
      return { value: mark && unmarked ? JSON.parse(unmarked.slice(UNMARKED.length)) : mark?.returned, ours: [] };
    };
    return mayBeMarked && status !== 'merged' ? { name, stamp: undefined, settle } : [];
  });
}

/** True for a value that somebody else has put into the field. */
export const isForeign = (field: Field, held: Value | undefined, binding: CmdbBinding): boolean =>
  !isVacant(field, held) && !oursIn(binding, field.name).includes(stampOf(held ?? ''));

function settleValue({ field, value: wanted, write }: Wanted, held: Value | undefined, ours: string[]): Settlement {
  const stillOurs = ours.filter((stamp) => stamp === stampOf(held ?? ''));
  const mayWrite = write === 'always' || isVacant(field, held) || (write === 'if-empty' && stillOurs.length > 0);
  return mayWrite ? { value: correction(field, wanted, held), ours: [stampOf(wanted)] } : { ours: stillOurs };
}

/** Only what we wrote is ours to clear. A value that somebody has put in its place stays. */
function settleAbsence(field: Field, held: Value | undefined, ours: string[], isInDoubt: boolean): Settlement {
  const isOurs =
    ours.includes(stampOf(held ?? '')) || (field.write === 'always' && (isInDoubt || field.kind === 'sub-records'));
  const cleared = (field.kind === 'plain' ? field.default : undefined) ?? null;
  return { value: isOurs && !isVacant(field, held) ? cleared : undefined, ours: [] };
}

/** Adds our items that the list lacks, and takes out those that we added and no longer have. */
function settleItems(
  field: SubRecords,
  wanted: Scalar | undefined,
  held: Value | undefined,
  ours: string[],
): Settlement {
  const key = (item: Attributes) => keyOf(field.key, item);
  const [wantedItems, heldItems] = [itemsIn(field, wanted), itemsIn(field, held)];
  const [wantedKeys, heldKeys, ownKeys] = [new Set(wantedItems.map(key)), new Set(heldItems.map(key)), new Set(ours)];
  const kept = heldItems.filter((item) => wantedKeys.has(key(item)) || !ownKeys.has(key(item)));
  const added = wantedItems.filter((item) => key(item) !== '' && !heldKeys.has(key(item)));
  const isSame = added.length === 0 && kept.length === heldItems.length;
  return {
    value: isSame ? undefined : listValue(field, [...kept, ...added]),
    ours: [...new Set([...ours.filter((one) => wantedKeys.has(one)), ...added.map(key)])],
  };
}
