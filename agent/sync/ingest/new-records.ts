import { type Claim, type Origin, relationsOf } from '../../identity/claim.js';
import type { ClaimId } from '../../identity/types.js';
import { onOtherCore } from '../../sources/common/other-core.js';
import { CLAIM_CODEC, withClaimId } from '../../state/codecs.js';
import { footprintWith } from '../../state/index-keys.js';
import type { Ingestion, RecordRow, Row, RowBatch } from '../../state/job.js';
import { type Outline, type PreparedClaims, prepareClaims, profileIn } from '../../state/prepare-claims.js';
import { readingAhead } from '../../support/batches.js';
import { prefetchCisOf, prefetchFarEnds } from '../core/prefetch.js';
import { closeRejection } from '../core/rejections.js';
import { standingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';
import { enterClaim, isLone } from '../core/write-claim.js';
import { joinEarly, type NewClaim } from '../resolve/join-early.js';

const PREPARE = { name: 'prepareClaims', run: prepareClaims };

export const isNew = (row: Row): row is RecordRow => row.kind === 'record' && row.isNew;

const preparations = new WeakMap<RowBatch, Promise<PreparedClaims[]>>();

function prepared({ job, model, context }: Step, { source, version }: Ingestion, batch: RowBatch) {
  const known = preparations.get(batch);
  if (known) return known;
  const rows = batch.rows.filter(isNew);
  const records = {
    source,
    feed: batch.feed,
    origin: [batch.chunk, version] satisfies Origin,
    born: job.revision,
    keys: rows.map(({ key }) => key),
    reports: rows.map(({ report }) => report),
  };
  const size = rows.length * (job.queues.rows?.added ?? 0);
  const preparation = onOtherCore(PREPARE, records, { model, size, signal: context.signal });
  // A failure belongs to the task that takes this batch.
  preparation.catch(() => {});
  preparations.set(batch, preparation);
  return preparation;
}

/** Makes claims of the rows whose keys were never seen. This is the whole of a first load, so it looks up little. */
export async function addNewRecords(step: Step, ingestion: Ingestion, batch: RowBatch) {
  const { state, job, totals, model } = step;
  const { feed, chunk, end } = batch;
  const { source, version } = ingestion;
  const rows = batch.rows.filter(isNew);
  const [first, origin] = [totals.claims + 1, [chunk, version] satisfies Origin];
  const seen: ClaimId[] = [];

  const slices = await prepared(step, ingestion, batch);
  const next = step.peek('rows');
  if (next) void prepared(step, ingestion, next);

  const enter = async ({ texts, outlines }: PreparedClaims) => {
    const matching: NewClaim[] = [];
    const neighbours: ClaimId[] = [];
    for (const [at, outline] of (JSON.parse(outlines) as Outline[]).entries()) {
      const id = ++totals.claims;
      const { key, digest } = rows[id - first] as RecordRow;
      closeRejection(step, source, feed, key);
      // Without its attributes, which only a match needs.
      const parts = [{ feed, class: outline[0], origin, attributes: {}, relations: outline[1] ?? undefined }];
      const claim: Claim = { id, source, key, parts, born: job.revision };
      state.keys.putEncoded(claim, [id, [feed, digest]]);
      const text = withClaimId(texts[at] as string, id);
      state.claims.putText(id, text);
      step.enqueue('unplaced', id);
      seen.push(id);

      const footprint = footprintWith(model, claim, profileIn(model, outline));
      const others = enterClaim(step, claim, footprint);
      if (isLone(footprint, others)) step.enqueueLone(source, id, key, relationsOf(claim));
      else if (footprint.mayHaveHost || !others?.length) step.markDirty(id);
      else {
        matching.push({ claim: CLAIM_CODEC.decode(text), footprint, others });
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
  for await (const matching of readingAhead(slices, enter)) {
    for (const newClaim of matching) if (!joinEarly(step, newClaim, standingOf)) step.markDirty(newClaim.claim.id);
    if (matching.length === 0) continue;
    step.forgetValues();
    await step.context.giveWay();
  }
  if (seen.length === 0) return;
  step.add('seen', { feed, end, claims: seen });
  step.undo.add(source, 'events', { kind: 'new', feed, chunk, claims: seen });
}
