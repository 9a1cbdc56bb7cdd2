import { IdSet } from '../state/id-set.js';
import { noteSuccess, stepSubject } from './failed-work.js';
import type { Step } from './step.js';

/** Counts the rows whose outcome only shows once everything is resolved. */
export async function tally(step: Step): Promise<void> {
  const { state, job } = step;
  const { counts } = job;
  const counted = new IdSet();
  for await (const claims of step.all('unplaced')) {
    await state.placements.prefetch(claims);
    for (const claim of claims) {
      const ci = state.placements.get(claim)?.ci;
      if (state.held.has(claim)) counts.held += 1;
      else if (ci === undefined || !counted.add(claim)) counts.updated += 1;
      else if (ci > job.before.cis) counts.created += 1;
      else {
        counts.updated += 1;
        counts.merged += 1;
      }
    }
    state.forgetReads();
  }
  noteSuccess(step, stepSubject('tally', job.intake?.source));
}
