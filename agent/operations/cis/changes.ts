import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import type { CiId, Revision } from '../../identity/types.js';
import { parseCiId } from '../../identity/types.js';
import { attributeNamed, compileFilter, filterFields, misspeltIn, requireKnown } from '../../reports/filter.js';
import { appliedModel } from '../../state/applied-model.js';
import { ciOfChange } from '../../state/history.js';
import type { Cause, Change } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import { inBatches, range } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import type { Found } from '../../sync/core/find-ref.js';
import { BATCH_SIZE } from '../../sync/core/step.js';
import { diffIn } from '../common/ci-diff.js';
import { firstMoment, moment } from '../common/moment.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { pageFrom, pairCursor } from '../common/paging.js';
import { fieldDiffs, pageOf } from '../common/shapes.js';
import { findThings } from './explain.js';

export const CHANGE_OPS = ['create', 'update', 'retire', 'join'] as const;

const query = z.strictObject({
  since: firstMoment.optional(),
  until: moment.optional(),
  ci: z.string().optional().describe('Only the changes of this CI, by its id, by source:key or by an identifier.'),
  op: z.enum(CHANGE_OPS).optional(),
  attribute: z.string().optional().describe('Only the changes of this attribute.'),
  source: z.string().optional().describe("Only the changes that this source's runs, replays and reverts made."),
  run: z.coerce.number().int().optional().describe('Only the changes that this run made.'),
  class: filterFields.class,
  filter: filterFields.filter,
});

const shownChange = z
  .object({
    at: z.string(),
    ci: z.string(),
    op: z.enum(CHANGE_OPS),
    class: z.string(),
    label: z.string(),
    cause: z.string(),
    source: z.string().optional(),
    run: z.int().optional(),
    mergedInto: z.string().optional(),
    fields: fieldDiffs,
  })
  .meta({ id: 'Change' });

export type ShownChange = z.output<typeof shownChange>;

type Place = [revision: Revision, ci: CiId];

interface Entry {
  revision: Revision;
  cause: Cause;
  id: CiId;
  /** Absent where the job created the CI. */
  change?: Change;
}

/** Some at a time, by revision and id. Of a job that is not wanted there is one entry, with the id 0. */
async function* entriesOfAll(
  state: State,
  [first, fromCi]: Place,
  last: Revision,
  isWanted: (cause: Cause) => boolean,
) {
  const { causes, changes } = state.history;
  for await (const [key, cause] of causes.entries({ from: first, before: last + 1 })) {
    const revision = idOfKey(key);
    const from = revision === first ? fromCi : 0;
    if (!isWanted(cause)) {
      yield [{ revision, cause, id: 0 }] as Entry[];
      continue;
    }
    for await (const batch of changes.batches({ from: [revision, from], before: [revision + 1, 0] }))
      yield batch.map(([pair, change]): Entry => ({ revision, cause, id: ciOfChange(pair), change }));
    const [lowest, highest] = cause.created ?? [1, 0];
    for (const ids of inBatches(range(Math.max(from, lowest), highest), BATCH_SIZE))
      yield ids.map((id): Entry => ({ revision, cause, id }));
  }
}

async function onlyThing(state: State, ref: string): Promise<Found> {
  const { things } = await findThings(state, ref);
  if (things[0] && things.length === 1) return things[0];
  throw new UsageError(`"${ref}" fits several CIs.`, {
    code: 'INVALID_INPUT',
    hint: `"explain ${ref}" shows their ids.`,
  });
}

/** The id of a CI that was joined into another stands for itself here. */
export async function entriesOfOne(state: State, ref: string, [first]: Place, last: Revision): Promise<Entry[]> {
  const ci = state.cis.get(parseCiId(ref) ?? 0) ?? (await onlyThing(state, ref)).ci;
  if (!ci) return [];
  const { id, created } = ci;
  const entries: Entry[] = [...state.history.of(ci, first - 1)].map((change) => ({ ...change, id, change }));
  const cause = state.history.causes.get(created.revision);
  if (cause?.created && created.revision >= first) entries.push({ revision: created.revision, cause, id });
  return entries.filter(({ revision }) => revision <= last).reverse();
}

/** The oldest first, some at a time, each with its cursor. One that the query leaves out is undefined. */
async function* changesIn(
  state: State,
  input: z.output<typeof query>,
  { now, sources }: Pick<Services, 'now' | 'sources'>,
  cursor?: Place,
) {
  const { history, totals } = state;
  const model = appliedModel(state);
  if (input.source !== undefined && !state.sources.get(input.source))
    requireKnown('source', input.source, [...sources.keys()]);
  const fits = compileFilter({ ...input, source: [] }, model, []);
  const attribute = input.attribute && attributeNamed(model, input.attribute);
  const start = cursor ?? [(await history.revisionBefore(input.since?.(now()) ?? 0, totals.revision)) + 1, 0];
  const last = await history.revisionBefore((input.until?.(now()) ?? Infinity) + 1, totals.revision);
  const isWanted = ({ source, run }: Cause) => source === (input.source ?? source) && run === (input.run ?? run);

  const show = ({ revision, cause, id, change }: Entry): ShownChange | undefined => {
    const ci = isWanted(cause) ? state.cis.get(id) : undefined;
    const diff = ci && fits(ci) ? diffIn(state, ci, revision, change) : undefined;
    if (!diff || diff.op !== (input.op ?? diff.op)) return undefined;
    const { id: ciText, op, fields: all, ...rest } = diff;
    const fields = attribute ? all.filter(({ field }) => field === attribute) : all;
    const { at, text, source, run } = cause;
    return fields.length > 0
      ? { at: isoTime(at), ci: ciText, op, ...rest, cause: text, source, run, fields }
      : undefined;
  };
  const batches =
    input.ci === undefined
      ? entriesOfAll(state, start, last, isWanted)
      : [await entriesOfOne(state, input.ci, start, last)];
  for await (const entries of batches) {
    await state.cis.prefetch(entries.map(({ id }) => id));
    yield entries.map((entry) => [`${entry.revision}-${entry.id}`, show(entry)] as const);
    state.forgetReads();
    await setImmediate();
  }
}

export const changeOperations = {
  /** `historyStart` is set if changes that the query asks for may have been deleted. */
  changes: operation({
    isChange: false,
    input: query,
    run: ({ jobs, now, sources }, input, call: Call<ShownChange>) =>
      jobs.read(async (state) => {
        for await (const batch of changesIn(state, input, { now, sources })) {
          const changes = batch.flatMap(([, change]) => change ?? []);
          if (changes.length > 0) await call.emit(changes);
        }
        const { start } = state.history;
        return {
          historyStart: (input.since?.(now()) ?? 0) < start ? isoTime(start) : undefined,
          notes: misspeltIn(appliedModel(state), input),
        };
      }),
  }),
  'change-page': operation({
    input: query.extend({ cursor: pairCursor }),
    role: 'viewer',
    route: {
      method: 'get',
      path: '/api/changes',
      id: 'listChanges',
      tag: 'CIs',
      summary: 'The changes of CIs, the oldest first',
      output: pageOf(shownChange),
    },
    run: ({ jobs, now, sources }, input) =>
      jobs.read(async (state) => {
        async function* each() {
          for await (const batch of changesIn(state, input, { now, sources }, input.cursor)) yield* batch;
        }
        const { rows: items, next } = await pageFrom(each(), (change) => change);
        return { items, next };
      }),
  }),
};
