import { dateOf } from '../../staging/types.js';
import { type Claim, keepValues, type Part, type Report } from '../identity/claim.js';
import {
  isAnotherThing,
  isOtherFamily,
  isStillAnotherThing,
  mayBeOneRow,
  shareIdentifier,
} from '../identity/key-reuse.js';
import type { Draft, Replaying, RowBatch } from '../state/job.js';
import { isRemapped, lastPartsOf, restart } from './draft.js';
import { isReplayedWhole, turnOf } from './replayed-chunks.js';
import type { Step } from './step.js';

/** Where a replayed row lies against the first row of the key's stored claim. */
type Place = 'passed over' | 'before' | 'first' | 'after';

/**
 * Finds where, in one batch of a replay, a key passes from one thing to another. The old mapping may have missed that, as
 * when it rejected the new thing's row, and it may have seen it where there is none, as when it read the wrong columns.
 */
export class ChangesOfHands {
  readonly #step: Step;
  readonly #intake: Replaying;
  readonly #batch: RowBatch;
  readonly #turn: number;

  constructor(step: Step, intake: Replaying, batch: RowBatch) {
    this.#step = step;
    this.#intake = intake;
    this.#batch = batch;
    this.#turn = turnOf(step, batch.chunk);
  }

  /** Rows about what the key stood for before are passed over, unless another mapping can judge the claim's first row anew. */
  placeOf(stored: Claim, draft: Draft, position: string): Place {
    const { gone, firstChunk, firstRow } = stored;
    const { chunk } = this.#batch;
    if (gone?.why === 'expired') return dateOf(chunk).getTime() > gone.at ? 'after' : 'passed over';
    if (firstChunk === undefined || draft.hasBegun) return 'after';
    const isNewMapping = isRemapped(this.#intake, stored);
    if (chunk === firstChunk && (firstRow === undefined ? isNewMapping : position === firstRow)) {
      draft.hasBegun = true;
      return 'first';
    }
    if (this.#turn > turnOf(this.#step, firstChunk)) return 'after';
    return isNewMapping && isReplayedWhole(this.#step, firstChunk) ? 'before' : 'passed over';
  }

  /** Ends what came before the stored claim, unless this row, as it is read now, goes on with that. */
  reconsider(draft: Draft, place: 'first' | 'after', position: string, report: Report | undefined): void {
    const isFirst = place === 'first';
    if (!isFirst && !draft.isFormerThing) return;
    const former = this.#ownOf(lastPartsOf(draft)) ?? lastPartsOf(draft)[0];
    if (report && former ? isStillAnotherThing(this.#step.model, former, report) : isFirst) {
      if (draft.isFormerThing) restart(draft, this.#batch.chunk, position);
      Object.assign(draft, { isFormerThing: false, isApplied: false, deletion: undefined, voidBefore: 0 });
    } else if (isFirst) draft.isFormerThing = false;
  }

  /** True if the record is of another thing than the draft so far, or than the stored claim where the draft lacks values. */
  isAnotherThing(stored: Claim | undefined, draft: Draft, report: Report, wasRejected: boolean): boolean {
    const { model, state } = this.#step;
    const known = this.#ownOf(lastPartsOf(draft));
    const differsFrom = (part: Part) =>
      isAnotherThing(model, { ...part, attributes: { ...part.attributes, ...known?.attributes } }, report);
    const old = stored && !draft.isNewThing ? this.#ownOf(stored.parts) : undefined;
    if (!stored || !old || isOtherFamily(model, old.class, report.class)) return known ? differsFrom(known) : false;
    const wasTaken = !wasRejected && state.lastSeen(stored.id) >= this.#batch.end;
    if (differsFrom(this.#ofEarlierRows(old, wasTaken))) return true;
    // The other values may be this very row's, read another way.
    return isRemapped(this.#intake, stored) && differsFrom(old) && !mayBeOneRow(model, old, report);
  }

  /** Ends the draft's thing. If the stored claim was that thing, it must end too, whatever later rows have made of it. */
  handOver(stored: Claim | undefined, draft: Draft, position: string): void {
    if (stored) {
      const { model } = this.#step;
      const last = lastPartsOf(draft);
      const earlier = stored.parts.map((old) => keepValues(old, ([from]) => this.#isEarlier(from)));
      const wasStored = (part: Part) => stored.parts.some((old) => shareIdentifier(model, old, part));
      if ([...last, ...earlier].some(wasStored)) {
        draft.former ??= earlier.map((old) => last.find(({ feed }) => feed === old.feed) ?? old);
      }
      draft.isNewThing = true;
      draft.voidBefore = Number.MAX_SAFE_INTEGER;
    }
    restart(draft, this.#batch.chunk, position);
    draft.deletion = undefined;
  }

  /** The values that cannot be this row's. A record that is sent again unchanged keeps the origin of its first copy. */
  #ofEarlierRows(part: Part, wasTaken: boolean): Part {
    const { feed } = this.#batch;
    const mayBeRepeat = turnOf(this.#step, part.origin[0]) > this.#turn && this.#intake.complete.includes(feed);
    return keepValues(part, ([from], isCarried) => this.#isEarlier(from) && (!wasTaken || (isCarried && !mayBeRepeat)));
  }

  #isEarlier(chunk: number): boolean {
    return turnOf(this.#step, chunk) < this.#turn;
  }

  #ownOf(parts: readonly Part[]): Part | undefined {
    return parts.find(({ feed }) => feed === this.#batch.feed);
  }
}
