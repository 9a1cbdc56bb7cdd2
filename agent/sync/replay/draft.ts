import type { Timestamp } from '../../../staging/types.js';
import { type Claim, originsOf, type Part } from '../../identity/claim.js';
import type { Draft, DraftFeed, RejectedRow, Replaying, Row, RowBatch } from '../../state/job.js';
import type { Step } from '../core/step.js';
import { newerDeletion } from '../ingest/late-rows.js';
import { replayOrderOf } from '../ingest/replayed-chunks.js';

/** True if another mapping may have written part of the claim. If the source has no note, the origins tell. */
export function isRemapped({ replay: { isSameMapping }, version }: Replaying, { parts }: Claim): boolean {
  if (isSameMapping !== undefined) return !isSameMapping;
  const origins = parts.flatMap(originsOf);
  return origins.some(([, readBy]) => readBy !== version);
}

/** What the claim has from a feed, also under the name that the feed had before. */
export const storedPartOf = ({ feeds, replay }: Replaying, { parts }: Claim, feed: string): Part | undefined =>
  parts.find((part) => part.feed === feed) ??
  parts.find((part) => feed === replay.newFeed && !feeds.includes(part.feed));

const partsOfFeeds = ({ feeds }: Draft): Part[] => feeds.flatMap(({ part }) => part ?? []);

/** What the feeds say of the draft's thing, or said last before it was deleted. */
export const lastPartsOf = (draft: Draft): Part[] => draft.deleted ?? partsOfFeeds(draft);

/** Queues for `rebuildClaims` those of the keys that have no draft yet. */
export function queueNewDrafts(step: Step, keys: readonly string[]): void {
  const drafts = step.state.drafts(step.job.revision);
  const newKeys = keys.filter((key) => !drafts.get(key));
  if (newKeys.length > 0) step.add('drafted', newKeys);
}

const ALL_CHUNKS = Number.MAX_SAFE_INTEGER;

/**
 * Every transition of a key's draft, as one batch of rows makes it. A draft's state has three independent parts.
 *
 * What it holds:
 *   empty    no row has counted, so the claim stays as it is      at first; `restart`
 *   live     `isApplied`, and a part for each feed                `applyRecord`
 *   deleted  `isApplied`, and the last parts are in `deleted`     `applyDeletion`
 *
 * Which thing it describes:
 *   stored   the one that the stored claim describes              at first; `restart`
 *   former   `isFormerThing`: an earlier holder of the key        `noteEarlierRow`, until `reachFirstRow`
 *   new      `isNewThing`: a later holder, found by this replay   `beginNewThing`
 *
 * Whether it counts: after `fail` the claim stays as it is, whatever else the draft says.
 * The remaining methods only note the thing's first row, evidence, sightings and rejections, for `rebuildClaims`.
 */
export class KeyDraft {
  readonly state: Draft;
  readonly #step: Step;
  readonly #batch: RowBatch;

  /** Loads or creates the draft. The transitions change it in place, and the step's next commit stores it. */
  constructor(step: Step, batch: RowBatch, key: string) {
    const drafts = step.state.drafts(step.job.revision);
    this.state = drafts.get(key) ?? { feeds: [] };
    this.#step = step;
    this.#batch = batch;
    drafts.put(key, this.state);
  }

  /** Empty unless the draft is live. */
  get parts(): Part[] {
    return partsOfFeeds(this.state);
  }

  applyRecord(part: Part, digest: string): void {
    this.#setFeed({ part, digest, seen: this.#batch.end });
    this.#apply({ class: part.class, deleted: undefined });
  }

  applyDeletion(observedAt: number | undefined): void {
    const { chunk, isSuperseded } = this.#batch;
    const { feeds, deletion, voidBefore = 0 } = this.state;
    // The records of a superseded chunk are not replayed, and one of them may have brought the key back.
    const firstKept = replayOrderOf(this.#step, chunk) + (isSuperseded ? 0 : 1);
    this.#apply({
      deleted: lastPartsOf(this.state),
      feeds: feeds.map((feed) => ({ ...feed, part: undefined, seen: undefined })),
      voidBefore: Math.max(voidBefore, firstKept),
      deletion: newerDeletion(deletion, observedAt, chunk) ?? deletion,
    });
  }

  /** After a row that precedes the stored claim's first row, and was drafted all the same. */
  noteEarlierRow(): void {
    const { class: className, hasBegun, start = {} } = this.state;
    if (className) this.#set({ isFormerThing: !hasBegun, start });
  }

  reachFirstRow(): void {
    this.#set({ hasBegun: true });
  }

  /** Drops all that the rows before the stored claim's first row have made. */
  restart(): void {
    this.#forgetThing();
    this.#set({ isApplied: false, start: undefined, voidBefore: 0, hasMoved: undefined });
  }

  /** Begins another thing at this row. `ends` is given if a stored claim must make way for it. */
  beginNewThing(firstRow: string, ends?: { former?: Part[]; firstSeenFrom?: Timestamp }): void {
    if (ends) this.#set({ isNewThing: true, voidBefore: ALL_CHUNKS, former: this.state.former ?? ends.former });
    this.#forgetThing();
    this.beginAt(firstRow, ends?.firstSeenFrom);
  }

  /** An expired claim that is listed again keeps none of its values. */
  beginAfterExpiry(firstRow: string): void {
    this.beginAt(firstRow);
    this.#set({ voidBefore: ALL_CHUNKS });
  }

  beginAt(firstRow: string, firstSeenFrom?: Timestamp): void {
    this.#set({ start: { firstChunk: this.#batch.chunk, firstRow, firstSeenFrom } });
  }

  fail(): void {
    this.#set({ hasFailed: true });
  }

  noteNewRow(): void {
    this.#set({ hasNewRow: true });
  }

  noteMoved(hasMoved: boolean): void {
    this.#set({ hasMoved });
  }

  noteRejected({ position, cause }: Pick<RejectedRow, 'position' | 'cause'>): void {
    const { origin, chunk, end } = this.#batch;
    const { rejection, rejectedIn, moreRejected: more = 0 } = this.#feed ?? {};
    const moreRejected = typeof rejection === 'object' && rejectedIn === end ? more + 1 : undefined;
    this.#setFeed({ seen: end, rejectedIn: end, moreRejected, rejection: { origin, chunk, position, cause } });
  }

  notePassedOver({ kind }: Row): void {
    const { end, isSuperseded } = this.#batch;
    if (!isSuperseded)
      this.#setFeed({ rejection: 'as it is', rejectedIn: end, ...(kind !== 'deletion' && { seen: end }) });
  }

  noteLate(): void {
    if (!this.#batch.isSuperseded) this.#setFeed({ seen: this.#batch.end });
  }

  /** As in a run, a good row ends a rejection unless the two are of one run. */
  #apply(change: Partial<Draft>): void {
    const { end, isSuperseded } = this.#batch;
    this.#set({ ...change, isApplied: true });
    if (!isSuperseded && this.#feed?.rejectedIn !== end) this.#setFeed({ rejection: 'ended' });
  }

  #forgetThing(): void {
    const feeds = this.state.feeds.map((feed) => ({ ...feed, part: undefined }));
    this.#set({ feeds, class: undefined, deleted: undefined, deletion: undefined, isFormerThing: false });
  }

  get #feed(): DraftFeed | undefined {
    return this.state.feeds.find(({ feed }) => feed === this.#batch.feed);
  }

  #setFeed(change: Partial<DraftFeed>): void {
    const known = this.#feed;
    if (known) Object.assign(known, change);
    else this.#set({ feeds: [...this.state.feeds, { feed: this.#batch.feed, ...change }] });
  }

  #set(change: Partial<Draft>): void {
    Object.assign(this.state, change);
  }
}
