import {
  type Claim,
  type Departure,
  observationOf,
  relationsOf,
  sameContent,
  sameValue,
  versionOf,
} from '../../identity/claim.js';
import type { Model } from '../../identity/model.js';
import type { CiId, ClaimId, RecordRef } from '../../identity/types.js';
import { GONE } from '../../state/holders.js';
import {
  type Footprint,
  footprintOf,
  indexKeysOf,
  keysInSameHost,
  listedKeysOf,
  refKey,
} from '../../state/index-keys.js';
import { clearFailedTask, hasFailed } from './failed-work.js';
import type { Step } from './step.js';

/**
 * A held record is compared with at most this many holders of a shared value. One more or less beyond decides nothing.
 */
export const MAX_COMPARED_HOLDERS = 32;

/** A value that more gone claims hold than this has long stopped pointing at one thing. */
export const MAX_GONE_HOLDERS = 16;

export const slotOf = (claim: Claim): string => (claim.gone ? GONE : claim.source);

const referredKeysOf = (claim: Claim | undefined): string[] =>
  !claim ? [] : relationsOf(claim).map(([, key]) => refKey({ source: claim.source, key }));

/** Every key under which a claim may be in the index of values or that of relations. */
export function allKeysOf(model: Model, claim: Claim): string[] {
  const footprint = footprintOf(model, claim);
  return [...(footprint?.keys ?? []), ...listedKeysOf(footprint), ...referredKeysOf(claim)];
}

/** Loads the index entries and CIs that writing these claims will touch. */
export async function prefetchIndexes(
  { state, footprints }: Step,
  claims: readonly (Claim | undefined)[],
): Promise<void> {
  const cis = claims.flatMap((claim) => (claim && state.placements.get(claim.id)?.ci) ?? []);
  await Promise.all([
    state.cis.prefetchEntries(cis),
    state.holders.prefetch(footprints.keysOf(claims)),
    state.referrers.prefetch(claims.flatMap(referredKeysOf)),
  ]);
}

/** Stores a claim, keeps every index true to it, and queues whatever it may affect. True if its content changed. */
export function writeClaim(step: Step, before: Claim | undefined, after: Claim): boolean {
  step.context.onClaim?.(before, after);
  const { state, footprints } = step;
  state.claims.put(after.id, after);
  if (!before) {
    // Its key leads to another claim already, so nothing else would tell a revert whose it was.
    if (after.gone?.why === 'replaced') step.undo.noteBefore(after);
    const footprint = footprints.of(after);
    const others = enterClaim(step, after, footprint);
    if (footprint && isLone(footprint, others)) step.enqueueLone(after.source, after.id, after.key, relationsOf(after));
    else if (footprint) step.markDirty(after.id);
    return true;
  }
  step.undo.noteBefore(before);
  indexAgain(step, before);
  updateListings(step, before, after);
  if (observationOf(before) !== observationOf(after)) followNewTime(step, after);
  if (sameContent(before, after)) {
    // Its stored matches must learn that the new mapping supports them too.
    if (versionOf(before) !== versionOf(after)) step.markDirty(after.id);
    return false;
  }
  detachOldContent(step, before);
  step.context.onRewrite?.(after.id, step.job.revision);
  const footprint = footprints.of(after);
  const former = footprints.of(before);
  if (!before.gone !== !after.gone || !sameValue(former?.keys, footprint?.keys)) step.undo.noteNewIdentity(after.id);
  reindex(step, after, footprint, { slot: slotOf(before), footprint: former });
  updateReferrers(step, before, after);
  if (footprint) step.markDirty(after.id);
  return true;
}

/** Time matters only among the keys of one source: to a question about twins, and to whose values a CI shows. */
function followNewTime(step: Step, claim: Claim): void {
  const { ci, items } = step.state.placements.get(claim.id) ?? {};
  const members = ci === undefined ? [] : step.state.cis.severalMembers(ci);
  const hasSibling = members.some((one) => one.source === claim.source && one.claim !== claim.id && !one.gone);
  if (hasSibling || items) step.markDirty(claim.id);
  if (hasSibling) markReferrersDirty(step, claim);
}

/**
 * Puts a new claim in every index. Gives the other holders of its values, provided that all are live, no value is
 * repeated, and no other is a slip away.
 */
export function enterClaim(step: Step, claim: Claim, footprint: Footprint | undefined): ClaimId[] | undefined {
  const { holders } = step.state;
  updateListings(step, undefined, claim);
  updateReferrers(step, undefined, claim);
  const listed = Boolean(footprint?.hosts.length);
  const others: ClaimId[] = [];
  let isPlain = true;
  for (const lead of footprint?.leads ?? []) {
    if (lead.probed.some((key) => !holders.isEmpty(key))) isPlain = false;
  }
  for (const key of claim.gone ? [] : new Set(listedKeysOf(footprint))) holders.add(key, claim.source, claim.id);
  for (const key of footprint?.keys ?? []) {
    if (!listed && !claim.gone && holders.addPlainly(key, claim.source, claim.id, others)) continue;
    isPlain = false;
    move(step, key, claim.id, { to: slotOf(claim), listed });
  }
  return isPlain ? others : undefined;
}

/** True if the rules could make nothing of a new claim but a CI of its own. */
export const isLone = ({ keys, mayHaveHost }: Footprint, others: ClaimId[] | undefined): boolean =>
  others?.length === 0 && keys.length > 0 && !mayHaveHost;

/** A CI that is read from its claim, or an entry in the `lone` queue, relies on the claim's old content. */
function detachOldContent({ state }: Step, before: Claim): void {
  const placement = state.placements.get(before.id);
  // `resolveLone` passes over a claim that has a placement.
  if (!placement) state.placements.put(before.id, {});
  else if (placement.ci !== undefined) state.cis.detach(placement.ci, before);
}

/** Moves a claim in the index of values. */
export function reindex(
  step: Step,
  claim: Claim,
  footprint: Footprint | undefined,
  previous: { slot: string; footprint: Footprint | undefined },
): void {
  const [oldKeys, newKeys] = [new Set(previous.footprint?.keys), new Set(footprint?.keys)];
  const listed = Boolean(footprint?.hosts.length);
  for (const key of new Set([...oldKeys, ...newKeys])) {
    const from = oldKeys.has(key) ? previous.slot : undefined;
    move(step, key, claim.id, { from, to: newKeys.has(key) ? slotOf(claim) : undefined, listed });
  }
  const { holders } = step.state;
  const oldLeads = new Set(previous.slot === GONE ? [] : listedKeysOf(previous.footprint));
  const newLeads = new Set(claim.gone ? [] : listedKeysOf(footprint));
  for (const key of oldLeads) if (!newLeads.has(key)) holders.remove(key, claim.source, claim.id);
  for (const key of newLeads) if (!oldLeads.has(key)) holders.add(key, claim.source, claim.id);
}

/** Indexes a claim whose indexing once failed. False if the claim is not such a one. */
export function indexAgain(step: Step, claim: Claim): boolean {
  if (!clearFailedTask(step, claim.id, 'index')) return false;
  reindex(step, claim, step.footprints.of(claim), { slot: slotOf(claim), footprint: undefined });
  return true;
}

function move(
  step: Step,
  key: string,
  claim: ClaimId,
  { from, to, listed }: { from?: string; to?: string; listed: boolean },
): void {
  const { holders } = step.state;
  const wasRepeated = holders.isRepeated(key);
  if (from !== to && from !== undefined) holders.remove(key, from, claim);
  if (from !== to && to !== undefined) holders.add(key, to, claim, listed);
  const isRepeated = from === to ? wasRepeated : holders.isRepeated(key);
  if (wasRepeated || isRepeated) step.checkSharing(key);
  // Resolving the claim finds the others by its unshared values, but not by those that it has lost.
  const hasFlipped = wasRepeated !== isRepeated;
  if (!hasFlipped && (to !== undefined || step.state.isShared(key))) return;
  for (const sibling of keysInSameHost(step.state, key)) {
    if (!hasFlipped && step.state.isShared(sibling)) continue;
    for (const other of holdersOf(step, sibling)) step.markDirty(other);
  }
}

function updateListings({ state }: Step, before: Claim | undefined, after: Claim): void {
  const parts = after.gone ? [] : after.parts;
  for (const { feed } of before && !before.gone ? before.parts : []) {
    if (!parts.some((part) => part.feed === feed)) state.listing(after.source, feed).set(after.id, false);
  }
  for (const { feed } of parts) state.listing(after.source, feed).set(after.id, true);
}

function updateReferrers({ state }: Step, before: Claim | undefined, after: Claim): void {
  if (!before?.parts.some(({ relations }) => relations) && !after.parts.some(({ relations }) => relations)) return;
  const [oldKeys, newKeys] = [new Set(referredKeysOf(before)), new Set(referredKeysOf(after))];
  const [oldSlot, newSlot] = [slotOf(before ?? after), slotOf(after)];
  for (const key of oldKeys)
    if (oldSlot !== newSlot || !newKeys.has(key)) state.referrers.remove(key, oldSlot, after.id);
  for (const key of newKeys) if (oldSlot !== newSlot || !oldKeys.has(key)) state.referrers.add(key, newSlot, after.id);
}

/**
 * When a key has moved to another CI, marks dirty the claims whose relations point at it. Gone software counts too: it
 * may have a successor on that host. So does software of the same name on the other keys of the `cis` that the key
 * leaves or enters, since the name may be shared.
 */
export function markReferrersDirty(step: Step, host: RecordRef, ...cis: (CiId | undefined)[]): void {
  const { state, footprints } = step;
  const key = refKey(host);
  if (state.referrers.isEmpty(key)) return;
  const members = cis.flatMap((id) => (id === undefined ? [] : (state.cis.get(id)?.members ?? [])));
  const otherKeys = members.filter((member) => refKey(member) !== key);
  const namesakeKeys = new Set<string>();
  for (const id of [...state.referrers.inSlot(key, host.source), ...state.referrers.inSlot(key, GONE)]) {
    step.markDirty(id, 'dependent');
    const footprint =
      otherKeys.length > 0 && !hasFailed(step, id) ? footprints.of(state.claims.require(id)) : undefined;
    if (!footprint?.hosts.length) continue;
    for (const token of footprint.tokens.filter(({ kind }) => kind !== 'value')) {
      for (const other of indexKeysOf(footprint.profile.family, token, otherKeys)) namesakeKeys.add(other);
    }
  }
  for (const other of namesakeKeys) for (const id of holdersOf(step, other)) step.markDirty(id, 'dependent');
}

export const holdersOf = ({ state: { holders } }: Step, key: string): ClaimId[] => [
  ...holders.live(key),
  ...holders.inSlot(key, GONE, MAX_GONE_HOLDERS),
];

export const departure = ({ job }: Step, why: Departure['why']): Departure => ({
  why,
  revision: job.revision,
  at: job.at,
});
