import { type ClaimId, refText } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Objection } from '../../state/job.js';
import type { State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import { plural } from '../../support/text.js';
import { closeItem, itemId, openItem } from './review-items.js';
import { BATCH_SIZE, type Step } from './step.js';

const MAX_LISTED = 1000;

/** Claims by feed. */
export type FeedSets = Map<string, IdSet>;

export const heldBack = (state: State, source: string): FeedSets =>
  new Map(state.retirements.get(source)?.feeds.map(([feed, pages]) => [feed, new IdSet(pages)]));

export function claimsIn(sets: FeedSets): IdSet {
  const claims = new IdSet();
  for (const set of sets.values()) claims.addAll(set);
  return claims;
}

/** Asks a person about exactly this set. The item's id is the set's digest, so an approval cannot reach another one. */
export function holdBack({ state, job, undo }: Step, source: string, sets: FeedSets, newObjection?: Objection): void {
  undo.describe(source);
  const previous = state.retirements.get(source);
  const feeds = [...sets]
    .map(([feed, set]): [string, ReturnType<IdSet['toPages']>] => [feed, set.toPages()])
    .filter(([, pages]) => pages.length > 0)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const objection = newObjection ?? previous?.objection;
  const item = itemId('retirement', source, JSON.stringify(feeds));
  if (previous && previous.item !== item) {
    closeItem(state, previous.item);
    state.retirements.delete(source);
  }
  if (feeds.length === 0 || !objection || (item === previous?.item && objection.why === previous.objection.why)) return;
  state.retirements.put(source, { item, objection, feeds, run: job.intake?.run ?? previous?.run });

  const claims = claimsIn(sets);
  const [first = []] = inBatches(claims, MAX_LISTED);
  const records = first.map((id) => refText(state.claims.require(id))).sort();
  const reason = `The ${job.intake?.replay ? 'replay' : 'snapshot'} of ${source} lacks ${plural(claims.size, 'record')}. None was dropped, because ${objection.why}.`;
  openItem(state, { id: item, kind: 'retirement', records, reason, source }, job.at);
}

/** A claim leaves all of its feeds in one step, so that it is gone with all of its identifiers. */
export function queueDrops(step: Step, sets: FeedSets): void {
  for (const claims of inBatches(claimsIn(sets), BATCH_SIZE))
    step.add('drop', { why: 'dropped', claims, feeds: claims.map((claim) => feedsWith(sets, claim)) });
}

export function addTo(sets: FeedSets, feed: string, claim: ClaimId): void {
  const set = sets.get(feed) ?? new IdSet();
  sets.set(feed, set);
  set.add(claim);
}

export const feedsWith = (sets: FeedSets, claim: ClaimId): string[] =>
  [...sets.keys()].filter((feed) => sets.get(feed)?.has(claim));
