import { z } from 'zod';
import { classNameOf } from '../../identity/claim.js';
import { attributesAlone } from '../../identity/merge.js';
import { exportedCi, refText } from '../../identity/types.js';
import { compileFilter, filterFields } from '../../reports/filter.js';
import { appliedModel } from '../../state/applied-model.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import type { Found } from '../../sync/core/find-ref.js';
import type { Services } from '../common/operation.js';
import { NOT_A_CURSOR, type Page, pageFrom, pairCursor } from '../common/paging.js';
import type { exportedCiShape } from '../common/shapes.js';
import { search } from './search.js';

const IDS_AT_ONCE = 4096;

export const listFields = z.strictObject({
  q: z.string().trim().max(1000).default('').describe('Text in any value of any record. Exact hits come first.'),
  status: z.enum(['active', 'missing', 'held']).optional().describe('Held records come only with this or with q.'),
  ...filterFields,
  cursor: pairCursor.refine((cursor) => !cursor || cursor[0] <= 1, NOT_A_CURSOR),
});

/** A held record looks like a CI that has only it. */
export function exportedThing(state: State, { ci, claim }: Found): z.output<typeof exportedCiShape> {
  if (ci) return exportedCi(publicCi(ci));
  if (!claim) throw new Error('Neither a CI nor a record was found.');
  return {
    id: refText(claim),
    class: classNameOf(claim) ?? '',
    status: 'held',
    attributes: attributesAlone(appliedModel(state), claim),
    members: [{ source: claim.source, key: claim.key }],
    relations: [],
  };
}

async function* cisFrom(state: State, from: number) {
  for await (const entries of state.cis.batches({ from }))
    for (const [, ci] of entries) yield [`0-${ci.id}`, { ci }] as const;
}

/** Skips the CIs that have no entry of their own because they are just their first claim: those are all active. */
async function* maybeMissingFrom(state: State, from: number) {
  if (state.totals.missing === 0) return;
  for (const ids of inBatches(state.cis.ids({ from }), IDS_AT_ONCE)) {
    for (const id of await state.cis.prefetchEntries(ids)) yield [`0-${id}`, { ci: state.cis.require(id) }] as const;
    state.forgetReads();
  }
}

async function* heldFrom(state: State, from: number) {
  for (const id of await state.held.load())
    if (id >= from) yield [`0-${id}`, { claim: state.claims.require(id) }] as const;
}

const WALKS = { active: cisFrom, missing: maybeMissingFrom, held: heldFrom };

export function listThings(
  { textIndex, sources }: Pick<Services, 'textIndex' | 'sources'>,
  state: State,
  { q, status, cursor, ...filter }: z.output<typeof listFields>,
): Promise<Page<Found>> {
  // A source that has left the configuration may still have claims.
  const known = new Set([...sources.keys(), ...filter.source.filter((name) => state.sources.get(name))]);
  const fits = compileFilter(filter, appliedModel(state), [...known]);
  const things = q ? search(state, textIndex, q, cursor) : WALKS[status ?? 'active'](state, cursor?.[1] ?? 0);
  return pageFrom<string, Found | undefined, Found>(things, (thing) => {
    const shown = thing && exportedThing(state, thing);
    return shown && shown.status !== 'merged' && shown.status === (status ?? shown.status) && fits(shown) && thing;
  });
}
