import type { Staging } from '../../staging/staging.js';
import { type CiId, ciIdText, labelOf } from '../identity/types.js';
import { IdSet } from '../state/id-set.js';
import type { Postponed, ReviewItem } from '../state/records.js';
import type { State } from '../state/state.js';
import { idOfKey } from '../state/table-cache.js';
import { brakingItems, isBraking, isNotice, reviewItems } from '../sync/core/review-items.js';
import { nextRun } from '../sync/jobs/take-staged.js';
import type { HealthContext } from './trouble.js';

/** Visits the first `limit` entries, and tells whether there are more. If so, what was counted is a lower bound. */
async function visit<T>(batches: AsyncIterable<T[]>, limit: number, count: (entry: T) => void): Promise<boolean> {
  let left = limit;
  for await (const entries of batches) {
    for (const entry of entries) {
      if (left-- === 0) return true;
      count(entry);
    }
  }
  return false;
}

export const isOverdue = (context: HealthContext, since: number | undefined): since is number =>
  since !== undefined && context.now() - since > context.config.monitoring.behindAfter;

/** When the oldest change in a target's outbox was made. */
export async function oldestUndelivered(state: State, target: string): Promise<number | undefined> {
  for await (const [, { at }] of state.outbox(target).entries()) return at;
  return undefined;
}

/** The CIs in the outbox. Each is sent once, however often it has changed. `limit` is in pages of the outbox. */
export async function countQueued(state: State, target: string, limit = Infinity) {
  const seen = new IdSet();
  let queued = 0;
  const isCut = await visit(state.outbox(target).batches(), limit, ([, { cis }]) => {
    for (const id of cis) if (seen.add(id)) queued += 1;
  });
  // The pages that were not read can add nothing once every CI is counted.
  return { queued, isCut: isCut && queued < state.totals.cis };
}

/**
 * False if the CI has been joined into another since the target set it aside, or has got the binding that it waited
 * for. A paused target has not heard of that, and keeps the entry. Every count and list of such CIs goes by this.
 */
export function isStillSetAside(state: State, target: string, id: CiId, { at, forPerson }: Postponed): boolean {
  const ci = state.cis.get(id);
  // A target may also refuse to retire a merged CI's record, and that must show.
  if (ci?.status === 'merged') return (state.history.causes.get(ci.revision)?.at ?? 0) <= at;
  if (!ci || !forPerson) return true;
  const decisions = state.decisionsOn(ci.members.map(({ claim }) => claim));
  return !decisions.some((one) => one.kind === 'bind' && one.target === target && one.at > at);
}

/** The first refusals in words, each with its CI. `limit` is in CIs that are set aside, waiting ones too. */
export async function firstRefusals(state: State, target: string, wanted: number, limit = Infinity) {
  const refusals: string[] = [];
  let left = limit;
  for await (const [key, entry] of state.postponed(target).entries()) {
    if (refusals.length === wanted || left-- === 0) break;
    const id = idOfKey(key);
    if (entry.kind === 'refused' && isStillSetAside(state, target, id, entry))
      refusals.push(`${nameOfCi(state, id)}: ${entry.reason}`);
  }
  return refusals;
}

function nameOfCi(state: State, id: CiId): string {
  const label = labelOf(state.cis.get(id)?.attributes ?? {});
  return label ? `${ciIdText(id)} ${JSON.stringify(label)}` : ciIdText(id);
}

export async function countPostponed(state: State, target: string, limit = Infinity) {
  const counts = { refused: 0, waiting: 0 };
  async function* batches() {
    for await (const entries of state.postponed(target).batches()) {
      const reading = state.fresh();
      await reading.cis.prefetch(entries.map(([key]) => idOfKey(key)));
      yield entries.filter(([key, entry]) => isStillSetAside(reading, target, idOfKey(key), entry));
    }
  }
  const isCut = await visit(batches(), limit, ([, { kind }]) => {
    counts[kind] += 1;
  });
  return { ...counts, isCut };
}

/** When the oldest run that has not taken effect was staged. */
export const oldestWaiting = async (staging: Staging, state: State, source: string): Promise<number | undefined> =>
  (await nextRun(staging, source, state.source(source).cursor))?.stagedAt;

export async function countWaiting(staging: Staging, state: State, source: string, limit = Infinity) {
  const counts = { runs: 0, records: 0 };
  for await (const { records, discarded } of staging.runsAfter(source, state.source(source).cursor)) {
    if (discarded) continue;
    if (counts.runs === limit) return { ...counts, isCut: true };
    counts.runs += 1;
    counts.records += records;
  }
  return { ...counts, isCut: false };
}

/** The questions and the notices, by kind. Those of the brakes are counted in full, so that no flood can hide one. */
export async function countReview(state: State, limit = Infinity) {
  const counts: Record<'questions' | 'notices', Record<string, number>> = { questions: {}, notices: {} };
  const count = (item: ReviewItem) => {
    const byKind = isNotice(item) ? counts.notices : counts.questions;
    byKind[item.kind] = (byKind[item.kind] ?? 0) + 1;
  };
  for await (const item of brakingItems(state)) if (state.dismissals.get(item.id) === undefined) count(item);
  const isCut = await visit(reviewItems(state), limit, (item) => !isBraking(item.kind) && count(item));
  return { ...counts, isCut };
}
