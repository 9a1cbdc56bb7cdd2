import type { Claim } from '../../identity/claim.js';
import { IdSet } from '../../state/id-set.js';
import { refKey } from '../../state/index-keys.js';
import type { Job } from '../../state/job.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import type { SyncContext } from '../core/context.js';
import { hasFailed } from '../core/failed-work.js';
import { survivorOf } from '../core/find-ref.js';
import { Step } from '../core/step.js';
import { writeClaim } from '../core/write-claim.js';
import { runJob } from './run-job.js';

/**
 * Deletes for good the CIs that went missing before `time`, with their claims, their changes and the CIs that were
 * joined into them, and the claims that went by then and have no CI. What is left after a kill goes the next time.
 */
export async function freeMissing(context: SyncContext, time: number): Promise<{ job: Job; freed: number }> {
  const step = await Step.begin(context, 'freeing of missing CIs');
  const { state, job, totals } = step;
  job.undoPages = undefined;
  state.freedAt = job.at;
  const undelivered = await undeliveredIn(state, context.targets);
  const { history } = state;
  // The history may be kept for less long. The claims then still tell when they went.
  const changedAt = (ci: StoredCi) => history.causes.get(ci.revision)?.at ?? ci.created.at;
  const isOver = (ci: StoredCi) => changedAt(ci) < time && !undelivered.has(ci.id);
  let freed = 0;
  const free = (ci: StoredCi) => {
    freed += 1;
    for (const { revision } of [...history.of(ci)]) history.changes.delete([revision, ci.id]);
    state.cis.free(ci.id);
    // Each target drops its binding, and sends nothing.
    step.queueForTargets(ci.id);
  };
  const walk = async <T>(batches: AsyncIterable<[string, T][]>, visit: (entry: T) => void) => {
    for await (const entries of batches) {
      for (const [, entry] of entries) visit(entry);
      await step.commit();
      await context.giveWay();
      context.signal.throwIfAborted();
    }
  };

  await state.loadIndex();
  const makers = new IdSet();
  await walk(state.cis.batches(), (ci) => {
    makers.add(ci.created.revision);
    if (ci.status === 'merged' && isOver(ci) && !survivorOf(state, ci.id)) free(ci);
    if (ci.status !== 'missing' || !isOver(ci)) return;
    const claims = ci.members.map(({ claim }) => state.claims.require(claim));
    if (!claims.every((claim) => canGo(step, claim, time))) return;
    for (const claim of claims) freeClaim(step, claim);
    totals.missing -= 1;
    free(ci);
  });
  await state.cis.keepTimesOf(makers);
  await walk(state.claims.batches(), (claim) => {
    if (canGo(step, claim, time) && state.placements.get(claim.id)?.ci === undefined) freeClaim(step, claim);
  });
  return { job: await runJob(step), freed };
}

/** The CIs of which a target has yet to hear. */
async function undeliveredIn(state: State, targets: readonly string[]): Promise<IdSet> {
  const ids = new IdSet();
  for (const target of targets) {
    for await (const [, { cis }] of state.outbox(target).entries()) for (const id of cis) ids.add(id);
    for await (const [key] of state.postponed(target).entries()) ids.add(idOfKey(key));
  }
  return ids;
}

/** False for a claim to which a decision, a review item or a live record's relation refers. */
function canGo(step: Step, claim: Claim, time: number): boolean {
  const { state } = step;
  if (!claim.gone || claim.gone.at >= time || (claim.deletion?.chunk ?? 0) >= time * 1000) return false;
  const { items, decisions } = state.placements.get(claim.id) ?? {};
  const isReferredTo = state.claimIdOf(claim) === claim.id && state.referrers.liveCounts(refKey(claim)).length > 0;
  return !items && !decisions && !isReferredTo && !hasFailed(step, claim.id);
}

function freeClaim(step: Step, claim: Claim): void {
  const { state } = step;
  writeClaim(step, claim, { ...claim, parts: [] });
  if (state.claimIdOf(claim) === claim.id) state.keys.delete(claim);
  state.claims.delete(claim.id);
  state.placements.put(claim.id, undefined);
  state.forgetSighting(claim.id);
  state.freedClaims.set(claim.id, true);
}
