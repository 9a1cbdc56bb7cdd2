import { z } from 'zod';
import { ownValue } from '../identity/claim.js';
import { ciIdText, compareText, refText } from '../identity/types.js';
import type { ReviewItem } from '../state/records.js';
import type { State } from '../state/state.js';
import { requireKnown } from './filter.js';
import { type LastSeenOf, listedRecord, nameOfThing, type RowReport } from './rows.js';
import type { Scope } from './scope.js';
import type { Thing } from './walk.js';

const MAX_OTHERS = 10;

export const coverageRow = z.object({
  ci: z.string().optional().describe('Absent for a held record.'),
  held: z.boolean(),
  class: z.string(),
  name: z.string(),
  sources: z.array(z.string()),
  records: z.array(listedRecord),
  review: z
    .array(z.object({ id: z.string(), kind: z.string(), others: z.array(z.string()) }))
    .describe(
      `The review items that may change this row, each with up to ${MAX_OTHERS} records that may be this thing.`,
    ),
  attributes: z.record(z.string(), z.unknown()).optional().describe('Those that were asked for.'),
});

export type CoverageRow = z.output<typeof coverageRow>;

/** The things that exactly these sources know. */
export interface Combination {
  sources: string[];
  cis: number;
  held: number;
  /** Those of both kinds that have a review item. */
  inReview: number;
}

/** Which sources know each thing. */
export async function coverageReport(
  state: State,
  scope: Scope,
  notIn: readonly string[],
  lastSeenOf: LastSeenOf,
): Promise<RowReport<CoverageRow, Combination[]>> {
  for (const source of notIn) requireKnown('source', source, scope.sources);
  const byCandidate = await holdsByCandidate(state);
  const combinations = new Map<string, Combination>();

  function count({ sources, held, review }: CoverageRow): void {
    const key = sources.join('/');
    const combination = combinations.get(key) ?? { sources, cis: 0, held: 0, inReview: 0 };
    combinations.set(key, combination);
    combination[held ? 'held' : 'cis']++;
    if (review.length > 0) combination.inReview++;
  }

  return {
    isWanted: (thing) => !thing.members.some(({ source }) => notIn.includes(source)) && scope.passes(thing),
    rowsOf(thing) {
      const { ci, members } = thing;
      const asked = scope.attributes.map((name) => [name, ownValue(thing.attributes, name) ?? null]);
      const row: CoverageRow = {
        ci: ci && ciIdText(ci.id),
        held: !ci,
        class: thing.class,
        name: nameOfThing(scope.model, thing),
        sources: scope.sources.filter((name) => members.some(({ source }) => source === name)),
        records: members.map(({ claim, source, key }) => ({ source, key, lastSeen: lastSeenOf(claim) })),
        review: questionsAbout(state, thing, byCandidate),
        attributes: asked.length > 0 ? Object.fromEntries(asked) : undefined,
      };
      count(row);
      return [row];
    },
    summary: () =>
      [...combinations.values()].sort(
        (a, b) => b.cis + b.held - a.cis - a.held || compareText(a.sources.join(), b.sources.join()),
      ),
  };
}

/** The ids of the `ambiguous` items, by the `source:key` of each candidate. Only the held record's placement has them. */
async function holdsByCandidate(state: State): Promise<Map<string, string[]>> {
  const found = new Map<string, string[]>();
  for await (const entries of state.review.batches()) {
    for (const [id, { kind, records }] of entries) {
      if (kind !== 'ambiguous') continue;
      for (const ref of records.slice(1)) found.get(ref)?.push(id) ?? found.set(ref, [id]);
    }
  }
  return found;
}

function questionsAbout(
  state: State,
  { ci, members: live }: Thing,
  byCandidate: Map<string, string[]>,
): CoverageRow['review'] {
  const members = ci?.members ?? live;
  const ids: string[] = [];
  for (const { claim } of live) for (const item of state.placements.get(claim)?.items ?? []) ids.push(item);
  if (byCandidate.size > 0)
    for (const one of members) for (const id of byCandidate.get(refText(one)) ?? []) ids.push(id);
  if (ids.length === 0) return [];
  const own = new Set(members.map(refText));
  // Dismissing its item leaves a record held, and it may still be this thing.
  const stands = ({ id, kind }: ReviewItem) => kind !== 'suspected-duplicate' || state.dismissals.get(id) === undefined;
  return [...new Set(ids)]
    .flatMap((id) => state.review.get(id) ?? [])
    .filter(stands)
    .map(({ id, kind, records }) => {
      // The other candidates of a held record are other things.
      const alike = kind === 'ambiguous' && !own.has(records[0] ?? '') ? records.slice(0, 1) : records;
      return { id, kind, others: alike.filter((ref) => !own.has(ref)).slice(0, MAX_OTHERS) };
    });
}
