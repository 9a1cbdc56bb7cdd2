import { labelIn } from '../../identity/label.js';
import type { Ci, Revision } from '../../identity/types.js';
import { type CiRelation, ciIdText, labelOf, refText, type Value } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import type { StoredCi } from '../../state/records.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { Differences } from '../../sync/resolve/ci-changes.js';
import { differences, liveRefs } from '../../sync/resolve/ci-changes.js';

export interface FieldDiff {
  /** An attribute, or one of `(class)`, `(status)`, `(members)` and `(relations)`. */
  field: string;
  from: Value;
  to: Value;
}

export interface CiDiff {
  op: 'create' | 'update' | 'retire' | 'join';
  id: string;
  class: string;
  label: string;
  mergedInto?: string;
  fields: FieldDiff[];
}

const relationTexts = (relations: readonly CiRelation[]): string[] =>
  relations.map(({ type, to }) => `${type} ${ciIdText(to)}`);

export function fieldsOf(change: Differences): FieldDiff[] {
  const entries: [string, Value[] | undefined][] = [
    ['(class)', change.class],
    ['(status)', change.status],
    ['(members)', change.members],
    ['(relations)', change.relations?.map(relationTexts)],
    ...Object.entries(change.attributes ?? {}),
  ];
  return entries.flatMap(([field, values]) =>
    values ? { field, from: values[0] ?? null, to: values[1] ?? null } : [],
  );
}

export const kindOfChange = (newStatus: StoredCi['status'] | undefined): CiDiff['op'] =>
  newStatus === 'merged' ? 'join' : newStatus === 'missing' ? 'retire' : 'update';

export function diffOf(before: StoredCi | undefined, after: StoredCi): CiDiff | undefined {
  const change = differences(before ?? { ...after, attributes: {}, members: [], relations: [] }, after);
  if (!change) return undefined;
  return {
    op: before ? kindOfChange(change.status?.[1]) : 'create',
    id: ciIdText(after.id),
    class: after.class,
    label: labelOf(after.attributes, liveRefs(after)[0]),
    mergedInto: after.mergedInto === undefined ? undefined : ciIdText(after.mergedInto),
    fields: fieldsOf(change),
  };
}

export const ciAsOf = (state: State, ci: StoredCi, revision: Revision): Ci | undefined =>
  state.history.asOf(ci, publicCi(ci), revision);

/** What one job did to a CI, if anything that the history has. The CI goes by its present class and name. */
export function diffIn(
  state: State,
  ci: StoredCi,
  revision: Revision,
  change = state.history.changes.get([revision, ci.id]),
): CiDiff | undefined {
  const named = {
    id: ciIdText(ci.id),
    class: ci.class,
    label: labelIn(appliedModel(state), ci, liveRefs(ci)[0] ?? ciIdText(ci.id)),
  };
  if (ci.created.revision === revision) {
    const first = ciAsOf(state, ci, revision);
    // Its first values are not known if later changes are lacking.
    if (first?.revision !== revision || first.status === 'merged') return undefined;
    const { attributes, members, relations } = first;
    const fields = fieldsOf({
      attributes: Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, [null, value]])),
      members: [[], members.map(refText).sort()],
      relations: relations.length > 0 ? [[], relations] : undefined,
    });
    return { op: 'create', ...named, fields };
  }
  const fields = change ? fieldsOf(change) : [];
  const mergedInto = change?.mergedInto?.[1];
  return fields.length === 0
    ? undefined
    : {
        op: kindOfChange(change?.status?.[1]),
        ...named,
        mergedInto: mergedInto ? ciIdText(mergedInto) : undefined,
        fields,
      };
}
