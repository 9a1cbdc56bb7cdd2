import type { Claim } from '../identity/claim.js';
import type { Model } from '../identity/model.js';
import { parseModel } from '../identity/parse-model.js';
import type { ClaimId } from '../identity/types.js';
import type { Job } from '../state/job.js';
import { range } from '../support/batches.js';
import { strikeOff } from './failed-work.js';
import { Footprints } from './index-keys.js';
import { BATCH_SIZE, type Step } from './step.js';
import { reindex, slotOf } from './write-claim.js';

type Reindexing = NonNullable<Job['reindex']>;

const formerModels = new WeakMap<Reindexing, Model>();

/** Moves the next batch of claims from where the former model indexed them to where the new one does. */
export async function reindexNext(step: Step, progress: Reindexing): Promise<void> {
  const { state, job, footprints } = step;
  const formerModel = formerModels.get(progress) ?? parseModel(progress.from, 'the former model');
  formerModels.set(progress, formerModel);
  const former = new Footprints(formerModel);

  const ids = takeToReindex(step, progress);
  await state.claims.prefetch(ids);
  const claims = ids.map((id) => state.claims.require(id));
  await state.holders.prefetch([...former.keysOf(claims), ...footprints.keysOf(claims)]);
  for (const claim of claims) {
    reindex(step, claim, footprints.of(claim), { slot: slotOf(claim), footprint: former.of(claim) });
    indexAgain(step, claim);
    step.disturb(claim.id);
  }
  step.context.onProgress?.({ stage: 'indexing', done: progress.done, total: job.before.claims });
}

export function takeToReindex({ job, maxItems }: Step, progress: Reindexing): ClaimId[] {
  const first = progress.done + 1;
  progress.done = Math.min(progress.done + Math.min(BATCH_SIZE, maxItems), job.before.claims);
  if (progress.done === job.before.claims) job.reindex = undefined;
  return [...range(first, progress.done)];
}

/** Enters the values that the index lacks because indexing the claim once failed. */
export function indexAgain(step: Step, claim: Claim): void {
  if (!strikeOff(step, claim.id, 'index')) return;
  const footprint = step.footprints.of(claim);
  const slot = slotOf(claim);
  const keys = footprint?.keys.filter((key) => step.state.holders.has(key, slot, claim.id)) ?? [];
  reindex(step, claim, footprint, { slot, footprint: { keys } });
}
