import { z } from 'zod';
import { attributesOf, classNameOf } from '../../identity/claim.js';
import { labelIn } from '../../identity/label.js';
import type { CiClass } from '../../identity/model.js';
import { profileOf, tokensOf, tokenText } from '../../identity/profile.js';
import { type Attributes, type ClaimId, ciIdText, refText } from '../../identity/types.js';
import { requireKnown } from '../../reports/filter.js';
import { appliedModel } from '../../state/applied-model.js';
import type { StoredCi } from '../../state/records.js';
import { REVIEW_KINDS, type ReviewItem } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { type Found, findRef } from '../../sync/core/find-ref.js';
import { claimsIn, heldBack } from '../../sync/core/held-retirement.js';
import { brakingItems, isBraking, isNotice, reviewItems } from '../../sync/core/review-items.js';
import { BATCH_SIZE } from '../../sync/core/step.js';
import { proposeApproval, proposeDismissal, requireItem } from '../../sync/decide/rulings.js';
import { type Call, operation } from '../common/operation.js';
import { NOT_A_CURSOR, numberCursor, pageFrom, sliceOf } from '../common/paging.js';
import { PartialFailures } from '../common/partial-failures.js';
import { pageOf } from '../common/shapes.js';
import { sightingsOf } from '../common/sightings.js';
import { countGoingMissing, fateOf } from './retirement-effect.js';
import { itemShape } from './review-shapes.js';
import { shownDecision } from './shown-decision.js';
import { compileTextSearch } from './text-search.js';
import { ciVersion, dismissalOf, itemVersion } from './versions.js';

/** Of an item in a list, so many records are described. */
const RECORDS_LISTED = 8;

const shownItem = (item: ReviewItem) => ({ ...item, openedAt: isoTime(item.openedAt), notice: isNotice(item) });

export type ListedItem = ReturnType<typeof shownItem> & { details?: RecordDetails[] };

/** What an answer would decide, if the item can be given it. */
function summaryOf(propose: typeof proposeApproval, state: State, id: string): string | undefined {
  try {
    return propose(state, id).summary;
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

export const answersTo = (state: State, { id }: ReviewItem) => ({
  approval: summaryOf(proposeApproval, state, id),
  dismissal: summaryOf(proposeDismissal, state, id),
});

/** The item, with what a person can still do about it. */
export const itemToSettle = (state: State, item: ReviewItem) => ({
  ...shownItem(item),
  ...answersTo(state, item),
  dismissed: state.dismissals.get(item.id) !== undefined,
  version: itemVersion(state, item),
});

const filter = z.strictObject({
  kind: z.enum(REVIEW_KINDS).optional(),
  only: z.enum(['questions', 'notices']).optional(),
  dismissed: z.boolean().default(false),
});

const passes = (item: ReviewItem, { kind, only }: z.output<typeof filter>): boolean =>
  item.kind === (kind ?? item.kind) && (only === undefined || isNotice(item) === (only === 'notices'));

const itemRow = (state: State, item: ReviewItem) => ({
  ...itemToSettle(state, item),
  records: item.records.slice(0, 2),
});

/** An item's id; or, among the items of the brakes, which come first, its kind and source. */
const itemCursor = z
  .string()
  .max(200)
  .regex(/^(?:[0-9a-f]{12}|(?:mass-change|retirement):.+)$/, NOT_A_CURSOR)
  .optional();

async function* openItems(state: State, cursor: string | undefined, kind: ReviewItem['kind'] | undefined) {
  const from = cursor?.includes(':') ? undefined : cursor;
  for await (const item of from === undefined ? brakingItems(state) : []) {
    const place = `${item.kind}:${item.source}`;
    if (place >= (cursor ?? '')) yield [place, item] as const;
  }
  if (kind && isBraking(kind)) return;
  for await (const [id, item] of state.review.entries({ from })) if (!isBraking(item.kind)) yield [id, item] as const;
}

async function* dismissedItems(state: State, from: string | undefined) {
  for await (const [id] of state.dismissals.entries({ from })) yield [id, state.review.get(id)] as const;
}

function pageOfItems<Row>(
  state: State,
  input: z.output<typeof filter> & { cursor?: string },
  rowOf: (item: ReviewItem) => Row | false,
) {
  const { kind, dismissed, cursor } = input;
  const isWanted = (item: ReviewItem) =>
    passes(item, input) && (dismissed || state.dismissals.get(item.id) === undefined);
  const items = dismissed ? dismissedItems(state, cursor) : openItems(state, cursor, kind);
  return pageFrom(items, (item) => item && isWanted(item) && rowOf(item));
}

const ROUTE = { method: 'get', tag: 'Review' } as const;

export type RecordDetails = ReturnType<typeof detailsOf>;

/** What tells a record from the others of an item. One that was rejected may have nothing but its `ref`. */
function detailsOf(state: State, ref: string, { claim, ci }: Found = findRef(state, ref) ?? {}) {
  return {
    ref,
    label: labelIn(
      appliedModel(state),
      claim ? { class: classNameOf(claim), attributes: attributesOf(claim) } : (ci ?? { attributes: {} }),
    ),
    ci: ci && ciIdText(ci.id),
    held: claim !== undefined && state.held.has(claim.id),
    ...(claim && sightingsOf(state, claim)),
  };
}

/** A record with the values that its own source gives, which may differ from those of its CI. */
function recordOf(state: State, which: string | ClaimId, fateOfCi?: (ci: StoredCi) => ReturnType<typeof fateOf>) {
  const ref = typeof which === 'string' ? which : refText(state.claims.require(which));
  const { claim, ci } = findRef(state, ref) ?? {};
  return {
    ...detailsOf(state, ref, { claim, ci }),
    version: ciVersion(state, { claim, ci }),
    fate: ci && fateOfCi?.(ci),
    isKnown: (claim ?? ci) !== undefined,
    class: claim ? classNameOf(claim) : ci?.class,
    otherMembers: ci?.members.filter(({ gone, claim: id }) => !gone && id !== claim?.id).map(refText) ?? [],
    attributes: claim ? attributesOf(claim) : (ci?.attributes ?? {}),
  };
}

/** The identifiers in which the records agree, once normalised. Records without a usable value do not count. */
function commonIdentifiers(ciClass: CiClass, records: { attributes: Attributes }[]): string[] {
  const tokens = records.map(({ attributes }) => tokensOf(profileOf(ciClass, attributes)));
  return ciClass.identifiers.flatMap(({ attribute }) => {
    const [first = [], ...others] = tokens
      .map((all) =>
        all.filter((token) => token.attribute === attribute).map((token) => tokenText(ciClass.family, token)),
      )
      .filter((texts) => texts.length > 0);
    return others.length > 0 && first.some((text) => others.every((texts) => texts.includes(text))) ? attribute : [];
  });
}

export const reviewOperations = {
  /** `detailed` adds the details of each question's first records. */
  'review-list': operation({
    isChange: false,
    input: filter.extend({ detailed: z.boolean().default(false) }),
    run: ({ jobs }, input, call: Call<ListedItem>) =>
      jobs.read(async (state) => {
        const listed = (item: ReviewItem): ListedItem => {
          if (!input.detailed || isNotice(item)) return shownItem(item);
          const details = item.records.slice(0, RECORDS_LISTED).map((ref) => detailsOf(state, ref));
          return { ...shownItem(item), details };
        };
        for await (const items of reviewItems(state, input)) {
          await call.emit(items.filter((item) => passes(item, input)).map(listed));
          state.forgetReads();
        }
        return {};
      }),
  }),
  /** Emits the item's records; of a retirement, the whole set however long. `details` has those that the item names. */
  'review-show': operation({
    isChange: false,
    input: z.strictObject({ id: z.string() }),
    run: ({ jobs, now }, { id }, call: Call<string>) =>
      jobs.read(async (state) => {
        const { records, ...item } = itemToSettle(state, requireItem(state, id));
        if (item.kind !== 'retirement') await call.emit(records);
        else {
          for (const ids of inBatches(claimsIn(heldBack(state, item.source ?? '')), BATCH_SIZE)) {
            await state.claims.prefetch(ids);
            await call.emit(ids.map((claim) => refText(state.claims.require(claim))));
            state.forgetReads();
          }
        }
        const goingMissing =
          item.kind === 'retirement'
            ? await countGoingMissing(state, item.source ?? '', now(), () => call.emit([]))
            : undefined;
        return { ...item, goingMissing, details: records.map((ref) => detailsOf(state, ref)) };
      }),
  }),
  /** Apart from the pages of a retirement's records, since it reads them all. It stops once its caller has gone. */
  'retirement-effect': operation({
    input: z.strictObject({ id: z.string() }),
    role: 'viewer',
    run: ({ jobs, now }, { id }, call: Call<never>) =>
      jobs.read(async (state) => {
        const { kind, source = '' } = requireItem(state, id);
        if (kind !== 'retirement') return { goingMissing: 0 };
        return { goingMissing: await countGoingMissing(state, source, now(), () => call.emit([])) };
      }),
  }),
  'review-page': operation({
    input: filter.extend({ search: z.string().trim().max(1000).default(''), cursor: itemCursor }),
    role: 'viewer',
    run: ({ jobs }, input) =>
      jobs.read((state) => {
        const isHit = compileTextSearch(state, input.search);
        const isFound = ({ id, reason, source, records }: ReviewItem) =>
          isHit([id, reason, source, ...records], () => records.flatMap((ref) => findRef(state, ref) ?? []));
        return pageOfItems(state, input, (item) => isFound(item) && itemRow(state, item));
      }),
  }),
  'api-review': operation({
    input: filter.extend({
      dismissed: z.stringbool().default(false),
      source: z.string().optional().describe('Only the items that name a record of this source.'),
      cursor: itemCursor,
    }),
    role: 'viewer',
    inConsole: false,
    route: {
      ...ROUTE,
      path: '/api/review',
      id: 'listReviewItems',
      summary: 'The review queue',
      output: pageOf(itemShape),
    },
    run: ({ jobs, sources }, { source, ...input }) =>
      jobs.read(async (state) => {
        if (source !== undefined && !state.sources.get(source)) requireKnown('source', source, [...sources.keys()]);
        const isOfSource = (item: ReviewItem) =>
          source === undefined || item.source === source || item.records.some((ref) => ref.startsWith(`${source}:`));
        const { rows: items, next } = await pageOfItems(
          state,
          input,
          (item) => isOfSource(item) && itemToSettle(state, item),
        );
        return { items, next };
      }),
  }),
  'api-review-item': operation({
    input: z.strictObject({ id: z.string() }),
    role: 'viewer',
    inConsole: false,
    route: { ...ROUTE, path: '/api/review/{id}', id: 'getReviewItem', summary: 'One review item', output: itemShape },
    run: ({ jobs }, { id }) => jobs.read((state) => itemToSettle(state, requireItem(state, id))),
  }),
  /** An item, and a page of its records. Of a retirement, the pages make up the whole set. */
  'review-records': operation({
    input: z.strictObject({ id: z.string(), cursor: numberCursor }),
    role: 'viewer',
    run: ({ jobs, now }, input) =>
      jobs.read((state) => {
        const item = requireItem(state, input.id);
        const sets = item.kind === 'retirement' ? heldBack(state, item.source ?? '') : undefined;
        const held = sets && claimsIn(sets);
        const dismissal = dismissalOf(state, item.id);
        const page = sliceOf<string | ClaimId>(held ?? item.records, input.cursor);
        const rows = page.rows.map((which) => recordOf(state, which, sets && ((ci) => fateOf(state, sets, ci, now()))));
        const ciClass = appliedModel(state).classes.get(rows[0]?.class ?? '');
        const failures = new PartialFailures();
        const matching =
          ciClass &&
          rows.length > 1 &&
          failures.attempt('which identifiers are alike', () => commonIdentifiers(ciClass, rows));
        return {
          item: itemRow(state, item),
          dismissedBy: dismissal && shownDecision(dismissal),
          rows,
          next: page.next,
          total: held?.size ?? item.records.length,
          identifiers: ciClass?.identifiers.map(({ attribute }) => attribute) ?? [],
          matching: matching || [],
          gaps: failures.messages,
        };
      }),
  }),
};
