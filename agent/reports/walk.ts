import { z } from 'zod';
import { classNameOf } from '../identity/claim.js';
import { attributesAlone } from '../identity/merge.js';
import type { CiId, ClaimId, RecordRef } from '../identity/types.js';
import { appliedModel } from '../state/applied-model.js';
import type { StoredCi } from '../state/records.js';
import type { State } from '../state/state.js';
import { inBatches, range } from '../support/batches.js';
import type { Filtered } from './filter.js';

const BATCH_SIZE = 256;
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
  from = '1',
): AsyncGenerator<Iterable<Stop>> {
  const isInHeld = from.startsWith(HELD);
  const parts = isInHeld
    ? [heldFrom(state, isWanted, Number(from.slice(1)))]
    : [cisFrom(state, isWanted, Number(from)), heldFrom(state, isWanted, 1)];
  for (const part of parts) {
    for await (const stops of part) {
      yield stops;
      // Not the pages of sightings: they are small, and each batch would read most of them again.
      for (const table of [state.cis, state.claims, state.review, state.dismissals, state.decisions])
        table.forgetReads();
      await giveWay();
    }
  }
}

async function* cisFrom(state: State, isWanted: (thing: Filtered) => boolean, from: number) {
  for (const ids of inBatches(range(Math.max(1, from), state.totals.cis), BATCH_SIZE)) {
    await state.cis.prefetchTexts(ids);
    yield stopsAt(state, isWanted, ids);
  }
}

/** Decodes each CI only when its turn comes. A batch of decoded CIs would keep the garbage collector busy. */
function* stopsAt({ cis, claims }: State, isWanted: (thing: Filtered) => boolean, ids: CiId[]): Generator<Stop> {
  for (const id of ids) {
    if (cis.isFreed(id)) continue;
    const ci = cis.require(id);
    const thing = { ci, class: ci.class, attributes: ci.attributes, members: ci.members.filter(({ gone }) => !gone) };
    yield [`${id}`, ci.status === 'active' && isWanted(thing) ? thing : undefined];
    cis.forgetValues();
    claims.forgetValues();
  }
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
