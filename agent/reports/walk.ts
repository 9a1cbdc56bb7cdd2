import { z } from 'zod';
import { classNameOf } from '../identity/claim.js';
import { attributesAlone } from '../identity/merge.js';
import type { ClaimId, RecordRef } from '../identity/types.js';
import { appliedModel } from '../state/applied-model.js';
import type { StoredCi } from '../state/records.js';
import type { State } from '../state/state.js';
import { inBatches, readingAhead } from '../support/batches.js';
import type { Filtered } from './filter.js';

/** Small batches die young, which costs the garbage collector little. */
const BATCH_SIZE = 64;
/** Emptying the caches also loses what was read ahead, so it is done only now and then. */
const BATCHES_CACHED = 32;
const HELD = 'h';

export interface LiveMember extends RecordRef {
  claim: ClaimId;
}

/** An active CI or a held record. */
export interface Thing extends Filtered {
  /** Absent for a held record. */
  ci: StoredCi | undefined;
  members: readonly LiveMember[];
}

/** A place in the walk: a CI's id, or `h` and a held claim's. */
export const position = z.string().regex(/^h?\d{1,15}$/, 'must be the "next" of a page');

/** It has no thing if that was not wanted. A page counts those too, so that it ends in time. */
export type Stop = readonly [position: string, thing: Thing | undefined];

export interface Walk {
  state: State;
  /** Called between two batches. It throws to end the walk. */
  giveWay(): Promise<void>;
}

/**
 * The active CIs by rising id, then the held records, a batch at a time. A report reads the claims that it needs from
 * `state`, whose caches the walk keeps small.
 */
export async function* walk(
  { state, giveWay }: Walk,
  isWanted: (thing: Filtered) => boolean,
  { from = '1', readsClaims = true } = {},
): AsyncGenerator<Stop[]> {
  const isInHeld = from.startsWith(HELD);
  const parts = isInHeld
    ? [heldFrom(state, isWanted, Number(from.slice(1)))]
    : [cisFrom(state, isWanted, Number(from), readsClaims), heldFrom(state, isWanted, 1)];
  let batches = 0;
  for (const part of parts) {
    for await (const stops of part) {
      yield stops;
      state.claims.forgetValues();
      if (++batches % BATCHES_CACHED === 0)
        // Not the pages of sightings: they are small, and each batch would read most of them again.
        for (const table of [state.cis, state.claims, state.review, state.dismissals, state.decisions])
          table.forgetReads();
      await giveWay();
    }
  }
}

/** The store fetches the next batches on another core, while this one is in use. */
function cisFrom({ cis, claims }: State, isWanted: (thing: Filtered) => boolean, from: number, readsClaims: boolean) {
  const batches = inBatches(cis.ids({ from }), BATCH_SIZE);
  const fetched = readingAhead(batches, (ids) => cis.prefetchTexts(ids).then(() => ids));
  return readingAhead(fetched, async (ids) => {
    const stops = ids.map((id): Stop => {
      const ci = cis.require(id);
      const thing = {
        ci,
        class: ci.class,
        attributes: ci.attributes,
        members: ci.members.filter(({ gone }) => !gone),
      };
      return [`${id}`, ci.status === 'active' && isWanted(thing) ? thing : undefined];
    });
    cis.forgetValues();
    if (readsClaims)
      await claims.prefetch(stops.flatMap(([, thing]) => thing?.members.map(({ claim }) => claim) ?? []));
    return stops;
  });
}

async function* heldFrom(state: State, isWanted: (thing: Filtered) => boolean, from: number): AsyncGenerator<Stop[]> {
  const model = appliedModel(state);
  for (const batch of inBatches(await state.held.load(), BATCH_SIZE)) {
    const ids = batch.filter((id) => id >= from);
    await state.claims.prefetch(ids);
    yield ids.map((id) => {
      const claim = state.claims.require(id);
      const members = [{ claim: id, source: claim.source, key: claim.key }];
      const thing = {
        ci: undefined,
        class: classNameOf(claim) ?? '',
        attributes: attributesAlone(model, claim),
        members,
      };
      return [HELD + id, isWanted(thing) ? thing : undefined];
    });
  }
}
