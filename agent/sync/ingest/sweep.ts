import type { Claim } from '../../identity/claim.js';
import type { CiId } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Ingestion, Work } from '../../state/job.js';
import { groupBy, inBatches } from '../../support/batches.js';
import { clearFailedTask, noteSuccess, stepSubject } from '../core/failed-work.js';
import { claimsIn, type FeedSets, heldBack, holdBack, queueDrops } from '../core/held-retirement.js';
import { openMisfitNotices } from '../core/misfits.js';
import { closeOutdated } from '../core/rejections.js';
import { BATCH_SIZE, eachClaim, type Step } from '../core/step.js';
import { departure, prefetchIndexes, writeClaim } from '../core/write-claim.js';
import { applyBrake } from './apply-brake.js';
import { keyExpressionsOf } from './key-expressions.js';
import { isReplayedWhole, replayOrderOf } from './replayed-chunks.js';

/**
 * Runs once all rows are applied. It notes when each claim was seen, and closes the rejections that the run has
 * outdated. Then, feed by feed, it finds the absent claims: those that a snapshot lacks or, in a replay, those that
 * only the old mapping made. The brake decides which are queued to be dropped and which wait for a person. It can be
 * repeated after a kill.
 */
export async function sweep(step: Step, ingestion: Ingestion): Promise<void> {
  const { state, job } = step;
  const { source, replay } = ingestion;
  const seen = await noteSightings(step, source);
  openMisfitNotices(step, source);
  // A feed that the mapping has lost will never have a snapshot of its own again.
  const isComplete = (feed: string) =>
    ingestion.complete.includes(feed) || (ingestion.complete.length > 0 && !ingestion.feeds.includes(feed));
  if (state.source(source).hasRejections && (replay || ingestion.complete.length > 0)) {
    await closeOutdated(step, source, ({ feed, chunk }) => isComplete(feed) || isReplayedWhole(step, chunk));
  }

  const pending = heldBack(state, source);
  const absent: FeedSets = new Map();
  const listed = new Map<string, number>();
  const tooOld = new IdSet();
  const toProve: FeedSets = new Map();
  for (const feed of state.source(source).feeds) {
    if (!replay && !isComplete(feed) && !pending.has(feed)) continue;
    const listing = await state.listing(source, feed).load();
    const unseen = listing.without(seen.get(feed));
    const stillPending = pending.get(feed)?.within(unseen);
    pending.set(feed, stillPending ?? new IdSet());
    listed.set(feed, countUpTo(listing, job.before.claims));
    if (replay && !replay.isSameMapping) toProve.set(feed, listing);
    if (replay) absent.set(feed, await leftByOldMapping(step, ingestion, feed, unseen.without(stillPending), tooOld));
    else if (isComplete(feed)) {
      absent.set(feed, unseen);
      pending.delete(feed);
    }
  }

  const { dropped, braked, objection } = await applyBrake(step, ingestion, absent, listed);
  for (const [feed, set] of braked) {
    const all = pending.get(feed) ?? new IdSet();
    for (const claim of set) all.add(claim);
    pending.set(feed, all);
  }
  queueDrops(step, dropped);
  // Matches that the old mapping made must be earned again, also by the claims that came out the same.
  for (const claim of claimsIn(toProve)) step.markDirty(claim);
  if (!replay?.isSameMapping) holdBack(step, source, pending, objection);
  job.counts.braked = claimsIn(braked).size;
  job.counts.tooOld = tooOld.size;
  // While the brake or a rejection leaves claims over, some may still have the keys of an earlier mapping.
  if (replay && !replay.isSameMapping && job.counts.braked === 0 && !replay.hasLeftClaims) {
    state.sources.put(source, { ...state.source(source), keyedBy: keyExpressionsOf(ingestion.outputs) });
  }
  const doubt = ingestion.doubt === undefined ? undefined : ({ kind: 'doubt', why: ingestion.doubt } as const);
  ingestion.judged = { feeds: [...absent.keys()], objection: objection ?? doubt };
  ingestion.swept = true;
  // A snapshot that can be trusted makes up for whatever an earlier run of its source had to leave out.
  if (ingestion.complete.length > 0 && !ingestion.doubt) {
    for (const task of ['rows', 'drafted', 'sweep']) noteSuccess(step, stepSubject(task, source));
  }
}

async function noteSightings(step: Step, source: string): Promise<FeedSets> {
  const seen: FeedSets = new Map();
  const byRun = new Map<number, IdSet>();
  for await (const { feed, end, claims, repeatedIn: chunk } of step.all('seen')) {
    if (chunk !== undefined) step.undo.add(source, 'repeats', { feed, chunk, claims });
    const [ofFeed, ofRun] = [seen.get(feed) ?? new IdSet(), byRun.get(end) ?? new IdSet()];
    for (const claim of claims) {
      ofFeed.add(claim);
      ofRun.add(claim);
    }
    seen.set(feed, ofFeed);
    byRun.set(end, ofRun);
  }
  for (const [end, claims] of byRun) {
    for (const batch of inBatches(claims, 50 * BATCH_SIZE)) {
      step.state.markSeen(batch, end);
      await step.commit();
    }
  }
  return seen;
}

function countUpTo(set: IdSet, last: number): number {
  let count = 0;
  for (const id of set) if (id <= last) count++;
  return count;
}

/** Of the claims that a replay did not reach, those that only another mapping made of the replayed chunks. */
async function leftByOldMapping(
  step: Step,
  ingestion: Ingestion,
  feed: string,
  unseen: IdSet,
  tooOld: IdSet,
): Promise<IdSet> {
  const leftovers = new IdSet();
  const { state } = step;
  await eachClaim(step, unseen, ({ id, parts }) => {
    const [chunk = 0, version] = parts.find((part) => part.feed === feed)?.origin ?? [];
    // A record that was sent again unchanged keeps its first chunk, and a sighting does not say by which feed it was.
    const isOnlyFeed = parts.length === 1 || !ingestion.feeds.includes(feed);
    const wasSentAgain = isOnlyFeed && state.lastSeen(id) >= (ingestion.replay?.first.end ?? 0);
    const wasReplayed = ingestion.complete.includes(feed) || replayOrderOf(step, chunk) > 0 || wasSentAgain;
    if (!wasReplayed) tooOld.add(id);
    else if (version !== ingestion.version && !ingestion.replay?.isSameMapping) leftovers.add(id);
  });
  return leftovers;
}

/** Takes claims off feeds. One that no feed lists any more is gone. */
export async function dropClaims(step: Step, { why, claims: ids, feeds }: Work['drop']): Promise<void> {
  const { state } = step;
  await state.claims.prefetch(ids);
  const claims = ids.map((id) => state.claims.require(id));
  await Promise.all([prefetchIndexes(step, claims), state.keys.prefetch(claims)]);
  const live = [...claims.entries()].filter(([, { gone }]) => !gone);
  for (const [source, own] of groupBy(live, ([, claim]) => claim.source)) {
    const ownFeeds = feeds && own.map(([position]) => feeds[position] ?? []);
    step.undo.add(source, 'events', { kind: 'drop', why, claims: own.map(([, { id }]) => id), feeds: ownFeeds });
  }
  for (const [position, before] of claims.entries()) {
    clearFailedTask(step, before.id, 'drop');
    if (before.gone) continue;
    const parts = feeds ? before.parts.filter(({ feed }) => !feeds[position]?.includes(feed)) : [];
    const after: Claim = parts.length > 0 ? { ...before, parts } : { ...before, gone: departure(step, why) };
    const [, ...digests] = state.keys.require(before);
    state.keys.put(before, [before.id, ...digests.filter(([name]) => parts.some(({ feed }) => feed === name))]);
    writeClaim(step, before, after);
  }
}

/** Has the claims of these CIs dropped, if they are still due to expire. */
export async function queueExpiries(step: Step, ids: readonly CiId[]): Promise<void> {
  const { state, job } = step;
  await state.cis.prefetch(ids);
  const due = ids.map((id) => state.cis.require(id)).filter(({ expiresAt = Infinity }) => expiresAt <= job.at);
  const claims = due.flatMap(({ members }) => members.map(({ claim }) => claim));
  if (claims.length > 0) step.add('drop', { why: 'expired', claims: [...new Set(claims)] });
  job.expiry = step.has('expiring') ? 'under way' : 'done';
}
