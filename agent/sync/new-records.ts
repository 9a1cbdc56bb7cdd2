import { type Claim, relationsOf, updatePart } from '../identity/claim.js';
import type { ClaimId } from '../identity/types.js';
import type { Intake, RecordRow, RowBatch } from '../state/job.js';
import { inBatches, readingAhead } from '../support/batches.js';
import { footprintOf } from './index-keys.js';
import { joinEarly, type Newcomer } from './join-early.js';
import { prefetchCisOf, prefetchFarEnds } from './prefetch.js';
import { forgive } from './rejections.js';
import { standingLookup } from './standings.js';
import type { Step } from './step.js';
import { enterClaim, isLone } from './write-claim.js';

/** The rows that are joined while the next ones' matches are read. The collector must move all that two slices hold. */
const SLICE = 50;

/** Makes claims of the rows whose keys were never seen. This is the whole of a first load, so it looks up little. */
export async function addNewRecords(step: Step, intake: Intake, batch: RowBatch, rows: readonly RecordRow[]) {
  const { state, job, totals } = step;
  const { feed, chunk, end } = batch;
  const { source, version } = intake;
  const seen: ClaimId[] = [];

  const enter = async (slice: readonly RecordRow[]) => {
    const matching: Newcomer[] = [];
    const neighbours: ClaimId[] = [];
    for (const { key, digest, report } of slice) {
      forgive(step, source, feed, key);
      const id = ++totals.claims;
      const parts = [updatePart(undefined, JSON.parse(report), feed, [chunk, version])];
      const claim: Claim = {
        id,
        source,
        key,
        parts,
        born: job.revision,
        gone: undefined,
        deletion: undefined,
        firstChunk: undefined,
        firstRow: undefined,
        firstSeenFrom: undefined,
      };
      state.keys.putAway(claim, [id, [feed, digest]]);
      state.claims.putAway(id, claim);
      step.enqueue('unplaced', id);
      seen.push(id);

      const footprint = footprintOf(step.model, claim);
      const others = enterClaim(step, claim, footprint);
      if (footprint && isLone(footprint, others)) step.enqueueLone(source, id, key, relationsOf(claim));
      else if (!footprint || footprint.mayHaveHost || !others?.length) step.disturb(id);
      else {
        matching.push({ claim, footprint, others });
        for (const other of others) neighbours.push(other);
      }
    }
    if (matching.length === 0) return matching;
    await Promise.all([
      prefetchCisOf(state, neighbours),
      prefetchFarEnds(
        state,
        matching.map(({ claim }) => claim),
      ),
    ]);
    return matching;
  };

  const standingOf = standingLookup(state.standings);
  for await (const matching of readingAhead(inBatches(rows, SLICE), enter)) {
    for (const newcomer of matching) if (!joinEarly(step, newcomer, standingOf)) step.disturb(newcomer.claim.id);
    if (matching.length === 0) continue;
    step.forgetValues();
    await step.context.giveWay();
  }
  if (seen.length > 0) step.add('seen', { feed, end, claims: seen });
}
