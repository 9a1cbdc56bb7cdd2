import { type Claim, sameContent, sameValue } from '../../identity/claim.js';
import { decisionIdText } from '../../identity/decision.js';
import type { CiId, ClaimId } from '../../identity/types.js';
import { CLAIM_CODEC } from '../../state/codecs.js';
import { prefetchCisOf } from '../core/prefetch.js';
import { reject } from '../core/rejections.js';
import type { Step } from '../core/step.js';
import { departure, markReferrersDirty, prefetchIndexes, writeClaim } from '../core/write-claim.js';
import { LateRows } from '../ingest/late-rows.js';
import { type Timeline, withClaimIds } from './timeline.js';
import { leaveCi, revertOf } from './undo-matches.js';

/** Makes the claims of these keys what their timelines have come to. */
export async function storeTimelines(step: Step, ids: readonly ClaimId[]): Promise<void> {
  const { state, job } = step;
  const table = state.timelines<Timeline>(job.revision);
  await Promise.all([state.loadIndex(), table.prefetch(ids), prefetchCisOf(state, ids)]);
  const timelines = ids.map((id) => table.require(id));
  await prefetchIndexes(step, [
    ...ids.map((id) => state.claims.require(id)),
    ...timelines.flatMap(({ things }) => things),
  ]);
  for (const [at, timeline] of timelines.entries()) store(step, state.claims.require(ids[at] ?? 0), timeline);
}

function store(step: Step, present: Claim, timeline: Timeline): void {
  const { state, job, totals } = step;
  const things = withClaimIds(timeline).filter(({ id, gone }, at, all) => id !== 0 || !gone || at === all.length - 1);
  const { base = 0, images } = timeline;
  const isVoid = ({ id }: Claim) => id > base && !things.some((thing) => thing.id === id);
  let hasChanged = false;
  for (const image of images) undoExpiries(step, image);
  for (const { id } of images.filter(isVoid)) {
    const stored = state.claims.require(id);
    if (stored.gone?.why === 'reverted') continue;
    const { source, key, born } = stored;
    warnOfPins(step, id);
    hasChanged = rewrite(step, { id, source, key, born, parts: [], gone: departure(step, 'reverted') }) || hasChanged;
  }
  for (const thing of things) {
    if (thing.id !== 0) hasChanged = rewrite(step, thing) || hasChanged;
    else {
      Object.assign(thing, { id: ++totals.claims, born: job.revision });
      hasChanged = writeClaim(step, undefined, thing);
    }
  }
  const latest = things.at(-1)?.id ?? present.id;
  // With no digest, the key's next record is applied even if it is the one that was applied last.
  state.keys.put(present, [latest]);
  if (latest !== present.id) markReferrersDirty(step, present);
  for (const { outcome, position, ...place } of timeline.corrections) {
    const row = { position, key: present.key };
    const late = new LateRows(step, place.chunk);
    if (outcome === 'late') late.add(row);
    else late.delete(row);
    late.save();
    if (typeof outcome === 'object') reject(step, present.source, place, { ...row, ...outcome });
  }
  job.counts.received += 1;
  job.counts[hasChanged ? 'updated' : 'unchanged'] += 1;
}

/** A pin hangs on one record, even if others keep its CI alive. */
function warnOfPins(step: Step, claim: ClaimId): void {
  for (const { id, kind, summary } of step.state.decisionsOn([claim])) {
    if (kind === 'pin')
      revertOf(step).warnings.push(`${decisionIdText(id)} (${summary}) stops applying, since its record is taken away`);
  }
}

/** True if the claim's content changes. */
function rewrite(step: Step, wanted: Claim): boolean {
  const { state, job, footprints } = step;
  const stored = state.claims.require(wanted.id);
  const isForgotten = stored.parts.length === 0 && stored.gone?.why !== 'reverted';
  if (isForgotten && wanted.gone && sameValue(stored.deletion, wanted.deletion)) return false;
  if (CLAIM_CODEC.encode(stored) === CLAIM_CODEC.encode(wanted)) return false;
  const ci = state.placements.get(stored.id)?.ci;
  if (ci !== undefined) state.cis.detach(ci, stored);
  if (wanted.parts.length === 0) {
    leaveCi(step, stored);
    step.markDirty(stored.id);
  } else if (!stored.gone !== !wanted.gone || !sameValue(footprints.of(stored)?.keys, footprints.of(wanted)?.keys))
    step.enqueue('doubted', stored.id);
  if (stored.gone && !wanted.gone && ci !== undefined) doubtSuccessors(step, ci);
  const isCorrected = stored.gone && !sameContent(stored, wanted);
  return writeClaim(
    step,
    stored,
    wanted.gone && isCorrected ? { ...wanted, gone: { ...wanted.gone, corrected: job.revision } } : wanted,
  );
}

/** Records may have taken over a CI only because this claim was gone. If not, they do so again. */
function doubtSuccessors(step: Step, ci: CiId): void {
  for (const { claim, since } of step.state.cis.require(ci).members)
    if (since >= revertOf(step).since) step.enqueue('doubted', claim);
}

/** Likewise, other sources' records may have expired only because this claim came and went. */
function undoExpiries(step: Step, { id, source }: Claim): void {
  const { state } = step;
  for (const member of state.cis.get(state.placements.get(id)?.ci ?? 0)?.members ?? []) {
    if (!member.gone || member.source === source) continue;
    const claim = state.claims.require(member.claim);
    const hasExpired = claim.gone?.why === 'expired' && claim.gone.revision >= revertOf(step).since;
    if (hasExpired && state.claimIdOf(claim) === claim.id) writeClaim(step, claim, { ...claim, gone: undefined });
  }
}
