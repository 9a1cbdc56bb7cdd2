// What a revert does to identification. It only takes away and offers back: the rules then have the last word.

import { bySeniority } from '../../identity/assign-ids.js';
import type { Claim } from '../../identity/claim.js';
import type { Link } from '../../identity/neighbourhood.js';
import { isIdentifiable } from '../../identity/profile.js';
import { linkKey } from '../../identity/stored-links.js';
import type { ClaimId } from '../../identity/types.js';
import type { Job, Move } from '../../state/job.js';
import { packLinks, unpackLinks } from '../../state/packed-links.js';
import { prefetchCisOf } from '../core/prefetch.js';
import { standingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';
import { markReferrersDirty } from '../core/write-claim.js';
import { buildCi } from '../resolve/build-ci.js';
import { saveCi } from '../resolve/ci-changes.js';
import { takeOut } from '../resolve/take-out.js';

export function revertOf({ job }: Step): NonNullable<Job['revert']> {
  if (!job.revert) throw new Error('The job is no revert.');
  return job.revert;
}

/** Makes a claim a new one again. If it had a CI of its own, it can get that back. */
export function leaveCi(step: Step, claim: Claim): void {
  const { state } = step;
  const id = state.placements.get(claim.id)?.ci;
  if (id === undefined) return;
  const ci = state.cis.require(id);
  const left = ci.members.length === 1 ? id : ci.members.find((member) => member.claim === claim.id)?.formerly;
  step.undo.noteMove(claim.id, ci);
  takeOut(step, claim, standingLookup(state.standings));
  state.placements.put(claim.id, { ...state.placements.get(claim.id), left });
  for (const member of ci.members) step.markDirty(member.claim);
}

/** Puts claims where they were before the undone job, with their later matches. One that had no CI is judged as new. */
export async function moveBack(step: Step, moves: readonly Move[]): Promise<void> {
  const { state } = step;
  await prefetchCisOf(
    state,
    moves.map(({ claim }) => claim),
  );
  for (const { claim: id, from } of moves) {
    const claim = state.claims.get(id);
    if (!claim?.parts.length || (from && state.cis.isFreed(from.ci))) continue;
    const present = state.cis.get(state.placements.get(id)?.ci ?? 0);
    const isOwn = ({ claims, revision }: Link) => claims.includes(id) && revision > revertOf(step).latest;
    leaveCi(step, claim);
    if (!from) continue;
    putBack(step, claim, from, unpackLinks(present?.links).filter(isOwn));
    const emptied = present && state.cis.require(present.id);
    if (emptied?.members.length === 0) saveCi(step, emptied, { ...emptied, status: 'merged', mergedInto: from.ci });
  }
}

function putBack(step: Step, claim: Claim, { ci: id, ...standing }: NonNullable<Move['from']>, links: Link[]): void {
  const { state } = step;
  const before = state.cis.require(id);
  state.placements.put(claim.id, { ...state.placements.get(claim.id), ci: id, left: undefined });
  step.undo.noteMove(claim.id, undefined);
  state.putBack(step.job.revision).set(claim.id, true);
  step.markDirty(claim.id);
  markReferrersDirty(step, claim, id);
  const claims = [...before.members.map((member) => state.claims.require(member.claim)), claim];
  const plan = { id, before, absorbed: [], claims, links: [...unpackLinks(before.links), ...links], pins: [] };
  const ci = buildCi(step, standingLookup(state.standings), plan);
  const members = ci.members.map((member) => (member.claim === claim.id ? { ...member, ...standing } : member));
  saveCi(step, before, { ...ci, members: members.sort(bySeniority) });
}

/**
 * Holds the claims that are alone in a CI made since the undone job, if they have no identifier or their host has no CI.
 * One that resembles several others keeps its CI, since it may have come before them.
 */
export function holdIfDue(step: Step, ids: readonly ClaimId[]): void {
  const { state, job, totals, footprints } = step;
  for (const id of new Set(ids)) {
    const claim = state.claims.require(id);
    const { ci: ciId = 0, decisions } = state.placements.get(id) ?? {};
    const [ci, footprint] = [state.cis.get(ciId), footprints.of(claim)];
    if (!ci || !footprint || claim.gone || decisions || ci.members.length > 1 || state.putBack(job.revision).has(id))
      continue;
    const { hosts, profile } = footprint;
    if (isIdentifiable(profile) && (hosts.length === 0 || hosts.some((host) => state.ciIdOf(host)))) continue;
    leaveCi(step, claim);
    if (ci.created.revision !== job.revision) continue;
    // Nobody has heard of it yet.
    state.cis.free(ci.id);
    totals.missing -= 1;
  }
}

/** The matches that these claims have made since the undone job may rest on its values, so they must be earned again. */
export async function dropLaterMatches(step: Step, ids: readonly ClaimId[]): Promise<void> {
  const { since } = revertOf(step);
  await prefetchCisOf(step.state, ids);
  for (const id of ids)
    changeLinks(step, id, (links) => links.filter(({ claims, revision }) => revision < since || !claims.includes(id)));
}

/** A match that had outlasted its evidence could not be found again. */
export function restoreMatches(step: Step, cut: readonly Link[]): void {
  const { state } = step;
  for (const link of cut) {
    const ends = link.claims.filter((id) => state.claims.get(id)?.parts.length);
    const placed = ends.find((id) => state.placements.get(id)?.ci !== undefined);
    if (ends.length === 2 && placed !== undefined)
      changeLinks(step, placed, (links) => [...links.filter((other) => linkKey(other) !== linkKey(link)), link]);
  }
}

function changeLinks(step: Step, claim: ClaimId, change: (links: Link[]) => Link[]): void {
  const id = step.state.placements.get(claim)?.ci;
  const ci = id === undefined ? undefined : step.state.cis.require(id);
  if (ci) saveCi(step, ci, { ...ci, links: packLinks(change(unpackLinks(ci.links))) });
  step.markDirty(claim);
}
