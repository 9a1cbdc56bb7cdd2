// The differences of a plan, in the words that people know.
import { classNamed } from '../../identity/model.js';
import { normaliseText, normalValueOf } from '../../identity/normalise.js';
import { type Attributes, type Ci, ciIdText, labelOf, type Value } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import type { FieldDifference } from '../common/target.js';
import { type CmdbBinding, type FieldMemory, oursIn } from './bindings.js';
import { changesOf, isForeign, settleAll } from './changes.js';
import type { CiWrite } from './ci-write.js';
import type { Context } from './context.js';
import { recordText } from './driver.js';
import type { RelationChange } from './relations.js';
import { isEmpty, isVacant, itemsIn, textOf } from './values.js';

export const labelOfCi = ({ id, attributes }: Ci): string => labelOf(attributes, ciIdText(id));

/** A list whose items come and go one by one is shown by their keys. */
function shown({ shape }: CiWrite, name: string, value: Value | undefined): Value {
  const field = shape.fields.find((one) => one.name === name);
  if (field?.kind !== 'sub-records' || !field.keepsOthers) return isEmpty(value) ? null : value;
  const keys = itemsIn(field, value).map((item) => item[field.key.name] ?? null);
  return keys.length > 0 ? keys : null;
}

export const newFieldsOf = (write: CiWrite): FieldDifference[] =>
  [...write.wanted].flatMap(([field, { value }]) => {
    const { instead } = write.withheld.find((one) => one.field === field) ?? { instead: value };
    return instead === undefined ? [] : { field, from: null, to: shown(write, field, instead) };
  });

/** What changed on our side, what was changed in the CMDB, and what gives way there. `unsent` has the second written again. */
export function differencesOf({ model }: Context, write: CiWrite, binding: CmdbBinding, held: Attributes) {
  const changed = new Set(changesOf(write, binding).map(({ name }) => name));
  const differences = settleAll(changesOf(write, binding, { all: true }), held).flatMap(
    ({ name, value }): FieldDifference | [] => {
      const field = write.shape.fields.find((one) => one.name === name);
      const from = field && isVacant(field, held[name]) ? null : shown(write, name, held[name]);
      return value === undefined ? [] : { field: name, from, to: shown(write, name, value) };
    },
  );
  const edited = differences.filter(({ field }) => !changed.has(field));
  const unsent = edited.map(({ field }): FieldMemory => ({ name: field, stamp: null, ours: oursIn(binding, field) }));
  const kept = [...write.wanted].flatMap(([name, { field, value, write: policy }]): FieldDifference | [] => {
    const givesWay = policy === 'if-empty' && field.kind === 'plain' && isForeign(field, held[name], binding);
    const normal = (one: Value = null) =>
      normaliseText(textOf(normalValueOf(classNamed(model, write.ci.class), field.from, one)));
    return givesWay && normal(value) !== normal(held[name]) ? { field: name, from: held[name] ?? null, to: value } : [];
  });
  return { kept, pending: differences.filter(({ field }) => changed.has(field)), edited, unsent };
}

export function relationDifference(
  { ledger, bindings }: Context,
  { relation, wanted }: RelationChange,
): FieldDifference {
  const ci = ledger.ci(bindings.ownerOf(relation) ?? 0);
  const far = ci ? labelOfCi(ci) : recordText(relation);
  return { field: relation.name, from: wanted ? null : far, to: wanted ? far : null };
}

/** Puts the names of people, groups and places in the place of their ids. */
export async function showReferences(
  { driver, ids }: Context,
  told: readonly { write: CiWrite; fields: FieldDifference[] }[],
): Promise<void> {
  const references = told.flatMap(({ write, fields }) =>
    fields.flatMap((difference) => {
      const field = write.shape.fields.find(({ name }) => name === difference.field);
      if (field?.kind !== 'plain' || !field.lookup) return [];
      difference.to &&= write.wanted.get(field.name)?.text ?? difference.to;
      return ids.pattern.test(textOf(difference.from)) ? { difference, lookup: field.lookup } : [];
    }),
  );
  for (const [{ type, by }, group] of groupBy(references, ({ lookup }) => lookup)) {
    const fields = by.slice(0, 1);
    // An account that may not read those records is shown their ids.
    const isReadable = typeof (await driver.findBy(type, fields[0] ?? '', [])) !== 'string';
    const records = await driver.read(
      type,
      isReadable ? group.map(({ difference }) => textOf(difference.from)) : [],
      fields,
    );
    for (const { difference } of group)
      difference.from = records.get(textOf(difference.from))?.properties[fields[0] ?? ''] ?? difference.from;
  }
}
