import { type Claim, classNameOf, inFeedOrder, type Part, sameContent, sameValue } from '../identity/claim.js';
import { isAnotherThing, isOtherFamily } from '../identity/key-reuse.js';
import type { Draft, DraftFeed, Replaying, Work } from '../state/job.js';
import type { FeedDigest } from '../state/records.js';
import { ClaimBatch } from './claim-batch.js';
import { hasFailed } from './failed-work.js';
import { forgive, keepRejection, reject, rejectionId } from './rejections.js';
import { isRemapped } from './replay-rows.js';
import { turnOf } from './replayed-chunks.js';
import type { Step } from './step.js';
import { departure } from './write-claim.js';

/** The second half of a replay: makes the claims of these keys what their drafts say. */
export async function rebuildClaims(step: Step, intake: Replaying, keys: readonly string[]): Promise<void> {
  const { state, job } = step;
  const drafts = state.drafts(job.revision);
  const claims = new ClaimBatch(step, intake.source);
  await Promise.all([state.loadIndex(), drafts.prefetch(keys), claims.prefetch(keys)]);
  const sightings = new Map<string, Work['seen']>();
  for (const key of keys) {
    const draft = drafts.require(key);
    if (draft.isApplied && !draft.hasFailed) rebuild(step, intake, claims, key, draft);
    const claim = claims.find(key);
    for (const own of draft.feeds) {
      updateRejection(step, intake, key, draft, own);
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

/** Raises, keeps or closes the review item of one feed's bad rows for a key. */
function updateRejection(step: Step, { source, replay }: Replaying, key: string, draft: Draft, own: DraftFeed): void {
  const { state, job } = step;
  const { feed, rejection, rejectedIn = Infinity } = own;
  if (!rejection) return;
  const hasEnded = () => {
    const id = rejectionId(source, feed, key);
    const staysClosed = replay.isSameMapping && !draft.hasFailed && !state.rejections(source).get(id);
    return staysClosed || (state.goodAlerts(job.revision).get(id) ?? 0) > rejectedIn;
  };
  if (rejection === 'ended' || hasEnded()) forgive(step, source, feed, key);
  else if (rejection === 'as it is') keepRejection(step, source, feed, key);
  else {
    job.counts.unchanged -= 1;
    reject(step, source, { ...rejection, feed }, { ...rejection, key });
  }
}

function rebuild(step: Step, intake: Replaying, claims: ClaimBatch, key: string, draft: Draft): void {
  const { counts } = step.job;
  const stored = claims.find(key);
  const isReplaced = stored && isAnotherThingNow(step, intake, stored, draft);
  const parts = partsOf(step, intake, isReplaced ? undefined : stored, draft);
  const deletion = latestDeletion(step, stored, draft);

  if (parts.length === 0) {
    const wasLive = stored !== undefined && !stored.gone;
    if (!wasLive && sameValue(deletion, stored?.deletion)) return;
    const claim = stored ?? claims.create(key);
    claims.put({ ...claim, deletion, gone: claim.gone ?? departure(step, 'deleted') });
    counts.unchanged -= Number(wasLive);
    counts.updated += Number(wasLive);
    return;
  }

  const { firstChunk, firstRow } = draft.start ?? stored ?? {};
  const claim = !stored ? claims.create(key) : isReplaced ? claims.replace(stored) : claims.revive(stored);
  const after = { ...claim, parts, deletion, firstChunk, firstRow };
  const feedsOf = (of: Claim) => of.parts.map(({ feed }) => feed);
  const isSame = stored && sameContent(stored, after) && sameValue(feedsOf(stored), feedsOf(after));
  if (!isSame || !intake.replay.isSameMapping || hasFailed(step, after.id)) {
    const digests = draft.feeds.flatMap(({ feed, part, digest }): FeedDigest[] =>
      part && digest ? [[feed, digest]] : [],
    );
    claims.put(after, digests);
  }
  counts.unchanged -= 1;
  claims.count(after);
}

/** True if the stored claim is of another thing than the draft, which then needs a claim and a CI of its own. */
function isAnotherThingNow({ model }: Step, intake: Replaying, stored: Claim, draft: Draft): boolean {
  if (draft.class && isOtherFamily(model, classNameOf(stored), draft.class)) return true;
  if (!draft.isNewThing || stored.parts.length === 0) return false;
  // The old mapping may have missed the change of hands, and yet have ended with the new thing's values.
  const differs = (old: Part) => draft.feeds.some(({ part }) => part && isAnotherThing(model, old, part));
  return !isRemapped(intake, stored) || stored.parts.some(differs);
}

/** The rebuilt parts, and those that no replayed row has touched or deleted. */
function partsOf(step: Step, intake: Replaying, stored: Claim | undefined, { feeds, voidBefore = 0 }: Draft): Part[] {
  const earlier =
    stored && !stored.gone ? stored.parts.filter(({ origin }) => turnOf(step, origin[0]) >= voidBefore) : [];
  const times = stored && !isRemapped(intake, stored) ? earlier : [];
  const rebuilt = feeds.flatMap(({ feed, part }) =>
    part ? { ...part, observedAt: part.observedAt ?? times.find((old) => old.feed === feed)?.observedAt } : [],
  );
  const untouched = earlier.filter(({ feed }) => !rebuilt.some((part) => part.feed === feed));
  return inFeedOrder([...untouched, ...rebuilt], intake.feeds);
}

/** A stored deletion counts only if the replay has not read its row anew. */
function latestDeletion(step: Step, stored: Claim | undefined, draft: Draft): Claim['deletion'] {
  const { deletion, firstChunk = 0 } = stored ?? {};
  const counts = deletion && turnOf(step, deletion.chunk) <= turnOf(step, firstChunk);
  return counts && deletion.observedAt >= (draft.deletion?.observedAt ?? -Infinity) ? deletion : draft.deletion;
}
