// Which CIs a large set of claims is in. Placements lie many to a page, so this reads no claim and no CI.
import type { CiId, ClaimId } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import { inBatches } from '../../support/batches.js';
import { BATCH_SIZE, type Step } from './step.js';

export async function eachPlaced(
  { state, context }: Step,
  claims: IdSet,
  visit: (claim: ClaimId, ci: CiId) => void,
): Promise<void> {
  for (const batch of inBatches(claims, 10 * BATCH_SIZE)) {
    await state.placements.prefetch(batch);
    for (const claim of batch) {
      const ci = state.placements.get(claim)?.ci;
      if (ci !== undefined) visit(claim, ci);
    }
    state.forgetReads();
    await context.giveWay();
  }
}

export async function cisOf(step: Step, claims: IdSet): Promise<IdSet> {
  const cis = new IdSet();
  await eachPlaced(step, claims, (_, ci) => cis.add(ci));
  return cis;
}
