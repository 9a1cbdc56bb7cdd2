import type { Claim, Part } from '../identity/claim.js';
import type { Draft, Replaying } from '../state/job.js';

/** True if another mapping may have had a hand in the claim. Where that is not known of its source, its values tell. */
export function isRemapped({ replay: { isSameMapping }, version }: Replaying, { parts }: Claim): boolean {
  if (isSameMapping !== undefined) return !isSameMapping;
  const origins = parts.flatMap(({ origin, carried = {} }) => [origin, ...Object.values(carried)]);
  return origins.some(([, readBy]) => readBy !== version);
}

/** What the feeds say of the draft's thing, or said last before it was deleted. */
export const lastPartsOf = ({ feeds, deleted }: Draft): Part[] => deleted ?? feeds.flatMap(({ part }) => part ?? []);

/** A feed that is new to the claim goes on from one that the mapping has lost, since it may only have been renamed. */
export function storedPartOf({ feeds }: Replaying, { parts }: Claim, draft: Draft, feed: string): Part | undefined {
  const isFirstFeed = lastPartsOf(draft).every((part) => part.feed === feed);
  return parts.find((part) => part.feed === feed) ?? parts.find((part) => isFirstFeed && !feeds.includes(part.feed));
}

/** Forgets the draft's thing. */
export function clear(draft: Draft): void {
  for (const feed of draft.feeds) feed.part = undefined;
  Object.assign(draft, { class: undefined, deleted: undefined, deletion: undefined, isFormerThing: false });
}
