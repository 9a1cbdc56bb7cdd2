import {
  type Claim,
  classNameOf,
  inFeedOrder,
  keepValues,
  type Part,
  sameContent,
  sameValue,
} from '../../identity/claim.js';
import { isAnotherThing, isOtherFamily, mayBeOneRow, shareIdentifier } from '../../identity/key-reuse.js';
import { footprintOf } from '../../state/index-keys.js';
import type { Draft, DraftFeed, Replaying, Work } from '../../state/job.js';
import type { FeedDigest } from '../../state/records.js';
import { hasFailed } from '../core/failed-work.js';
import { closeRejection, keepRejection, reject, rejectionId } from '../core/rejections.js';
import type { Step } from '../core/step.js';
import { departure } from '../core/write-claim.js';
import { ClaimBatch } from '../ingest/claim-batch.js';
import { isReplayedWhole, replayOrderOf } from '../ingest/replayed-chunks.js';
import { isRemapped, lastPartsOf } from './draft.js';

/** The second half of a replay: makes the claims of these keys what their drafts say. */
export async function rebuildClaims(step: Step, ingestion: Replaying, keys: readonly string[]): Promise<void> {
  const { state, job } = step;
  const drafts = state.drafts(job.revision);
  const claims = new ClaimBatch(step, ingestion.source);
  await Promise.all([state.loadIndex(), drafts.prefetch(keys), claims.prefetch(keys)]);
  const sightings = new Map<string, Work['seen']>();
  for (const key of keys) {
    const draft = drafts.require(key);
    if (draft.isApplied && !draft.hasFailed) rebuild(step, ingestion, claims, key, draft);
    const claim = claims.find(key);
    const isRejected = !draft.isApplied && draft.feeds.some(({ rejection }) => typeof rejection === 'object');
    if (claim && !claim.gone && (isRejected || draft.hasFailed)) ingestion.replay.hasLeftClaims = true;
    for (const own of draft.feeds) {
      updateRejection(step, ingestion, key, draft, own);
      const { feed, seen: end } = own;
      if (!claim || end === undefined) continue;
      const seen = sightings.get(`${end} ${feed}`) ?? { feed, end, claims: [] };
      sightings.set(`${end} ${feed}`, seen);
      seen.claims.push(claim.id);
    }
  }
  await claims.finish();
  for (const seen of sightings.values()) step.add('seen', seen);
}

/** Opens, keeps or closes the review item of one feed's bad rows for a key. */
function updateRejection(step: Step, { source, replay }: Replaying, key: string, draft: Draft, own: DraftFeed): void {
  const { state, job } = step;
  const { feed, rejection, rejectedIn = Infinity, moreRejected = 0 } = own;
  if (!rejection) return;
  const hasEnded = () => {
    const id = rejectionId(source, feed, key);
    const staysClosed = replay.isSameMapping && !draft.hasFailed && !state.rejections(source).get(id);
    return staysClosed || (state.goodAlerts(job.revision).get(id) ?? 0) > rejectedIn;
  };
  if (rejection === 'ended' || hasEnded()) closeRejection(step, source, feed, key);
  else if (rejection === 'as it is') keepRejection(step, source, feed, key);
  else {
    // They share one item, but each row counts, as in its run.
    job.counts.unchanged -= 1 + moreRejected;
    job.counts.rejected += moreRejected;
    reject(step, source, { ...rejection, feed }, { ...rejection, key });
  }
}

function rebuild(step: Step, ingestion: Replaying, claims: ClaimBatch, key: string, draft: Draft): void {
  const { counts } = step.job;
  const stored = claims.find(key);
  const { ended, replayed = [] } = (stored && replacementOf(step, ingestion, stored, draft)) ?? {};
  const parts = !ended ? partsOf(step, ingestion, stored, draft) : draft.deleted ? [] : replayed;
  const deletion = latestDeletion(step, ended ? undefined : stored, draft);
  const { firstChunk, firstRow, firstSeenFrom } = draft.start ?? stored ?? {};
  const history = { deletion, firstChunk, firstRow, firstSeenFrom };

  if (parts.length === 0) {
    const wasLive = stored !== undefined && !stored.gone;
    const isKnown = stored ? sameValue({ ...stored, ...history }, stored) : !deletion;
    if (!wasLive && !ended && isKnown) return;
    const claim = ended ? { ...claims.replace(ended), parts: replayed } : (stored ?? claims.create(key));
    claims.put({ ...claim, ...history, gone: claim.gone ?? departure(step, 'deleted') });
    counts.unchanged -= Number(wasLive);
    counts.updated += Number(wasLive);
    return;
  }

  const claim = !stored ? claims.create(key) : ended ? claims.replace(ended) : claims.revive(stored);
  const after = { ...claim, ...history, parts };
  const feedsOf = (of: Claim) => of.parts.map(({ feed }) => feed);
  const isSame = stored && !ended && sameContent(stored, after) && sameValue(feedsOf(stored), feedsOf(after));
  if (!isSame || !ingestion.replay.isSameMapping || hasFailed(step, after.id)) {
    const digests = draft.feeds.flatMap(({ feed, part, digest }): FeedDigest[] =>
      part && digest ? [[feed, digest]] : [],
    );
    claims.put(after, digests);
  }
  counts.unchanged -= 1;
  claims.count(after);
}

/**
 * If the draft is of another thing than the stored claim, and so needs a claim and a CI of its own: the stored claim as
 * it is to end, and the new thing's parts, which have only replayed values.
 */
function replacementOf(step: Step, ingestion: Replaying, stored: Claim, draft: Draft) {
  const isCertain = draft.isFormerThing || (draft.class && isOtherFamily(step.model, classNameOf(stored), draft.class));
  if (!isCertain && (stored.parts.length === 0 || (!draft.isNewThing && !isRemapped(ingestion, stored))))
    return undefined;
  const replayed = lastPartsOf(draft).map((part) => replayedOnly(step, part));
  const ended = isCertain ? stored : endOf(step, ingestion, stored, draft, replayed);
  return ended && { ended, replayed: inFeedOrder(replayed, ingestion.feeds) };
}

/** The stored claim as it is to end, if the identifiers in the draft's `parts` show another thing. */
function endOf(step: Step, ingestion: Replaying, stored: Claim, draft: Draft, parts: Part[]): Claim | undefined {
  const { model, job, state } = step;
  const { former, isNewThing } = draft;
  const isApart = (old: Part) => parts.some((part) => isAnotherThing(model, old, part));
  const hasReturned = former?.some((old) => parts.some((part) => shareIdentifier(model, old, part)));
  if (!former || hasReturned) {
    // The old mapping may have missed a reuse of the key, and yet have ended with the new thing's values.
    if (isNewThing && stored.parts.some(isApart)) return stored;
    // An edit of the key shows in either way: the key's new row has come from another key, or its old row has gone to one.
    if (
      (draft.hasMoved ?? state.rekeyed(job.revision).has(stored.id)) &&
      losesIdentifier(step, ingestion, stored, draft)
    )
      return stored;
    // An edit of the identifiers leaves something in common.
    const isSameRow = stored.parts.some((old) => parts.some((part) => mayBeOneRow(model, old, part)));
    return !isSameRow && stored.parts.some(isApart) ? stored : undefined;
  }
  // If the old mapping has mixed the two things, the new one would take the CI over by its values in the old claim.
  const pure = stored.parts.filter(isApart);
  const others = former.filter(({ feed }) => !pure.some((old) => old.feed === feed));
  const corrected = { ...stored, parts: inFeedOrder([...pure, ...others], ingestion.feeds) };
  if (sameContent(stored, corrected)) return stored;
  return { ...corrected, gone: { ...(stored.gone ?? departure(step, 'replaced')), corrected: job.revision } };
}

/** True if the draft lacks an identifier of the claim. If not, a row only looked moved because a value has moved. */
function losesIdentifier({ model }: Step, { feeds }: Replaying, stored: Claim, draft: Draft): boolean {
  const drafted = lastPartsOf(draft);
  const others = stored.parts.filter(({ feed }) => !drafted.some((part) => part.feed === feed));
  const valuesOf = (parts: Part[]) => footprintOf(model, { ...stored, parts })?.keys ?? [];
  const kept = new Set(valuesOf(inFeedOrder([...drafted, ...others], feeds)));
  return valuesOf(stored.parts).some((value) => !kept.has(value));
}

/** Without the values that the draft has taken over from the stored claim. */
const replayedOnly = (step: Step, part: Part): Part => ({
  ...keepValues(part, ([chunk]) => isReplayedWhole(step, chunk)),
  observedAt: part.observedAt,
});

/** The rebuilt parts, and those that no replayed row has touched or deleted. */
function partsOf(
  step: Step,
  ingestion: Replaying,
  stored: Claim | undefined,
  { feeds, voidBefore = 0 }: Draft,
): Part[] {
  const earlier =
    stored && !stored.gone ? stored.parts.filter(({ origin }) => replayOrderOf(step, origin[0]) >= voidBefore) : [];
  const times = stored && !isRemapped(ingestion, stored) ? earlier : [];
  const rebuilt = feeds.flatMap(({ feed, part }) =>
    part ? { ...part, observedAt: part.observedAt ?? times.find((old) => old.feed === feed)?.observedAt } : [],
  );
  const untouched = earlier.filter(({ feed }) => !rebuilt.some((part) => part.feed === feed));
  return inFeedOrder([...untouched, ...rebuilt], ingestion.feeds);
}

/** A stored deletion counts only if the replay has not read its row anew. */
function latestDeletion(step: Step, stored: Claim | undefined, draft: Draft): Claim['deletion'] {
  const { deletion, firstChunk = 0 } = stored ?? {};
  const counts = deletion && replayOrderOf(step, deletion.chunk) <= replayOrderOf(step, firstChunk);
  return counts && deletion.observedAt >= (draft.deletion?.observedAt ?? -Infinity) ? deletion : draft.deletion;
}
