import type { Timestamp } from '../../../staging/types.js';
import { type Claim, type Origin, originsOf } from '../../identity/claim.js';
import type { ClaimId, Revision } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { HeldRetirement } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { Table } from '../../state/table.js';
import type { LoggedJob, UndoLog } from '../../state/undo-log.js';
import { inBatches, range } from '../../support/batches.js';
import { BATCH_SIZE, type Step } from '../core/step.js';
import type { Timeline } from './timeline.js';

/** False once a run that the replay read has left staging, or is discarded. What it made of that run must then stay. */
export function canRedo(state: State, source: string, { from }: NonNullable<LoggedJob['replay']>): boolean {
  const { stagedFrom = 0, discardedTo = 0 } = state.source(source);
  return from > Math.max(stagedFrom, discardedTo);
}

/** The keys whose claims may depend on the runs that are left out. Each goes by the id of its present claim. */
export class AffectedKeys {
  readonly ids = new IdSet();
  readonly timelines: Table<ClaimId, Timeline>;
  /** For the other claims of those keys, which have named other things. */
  readonly #present = new Map<ClaimId, ClaimId>();
  readonly #step: Step;
  readonly #source: string;
  readonly #log: UndoLog;

  constructor(step: Step, source: string) {
    this.#step = step;
    this.#source = source;
    this.#log = step.state.undoLog(source);
    this.timelines = step.state.timelines(step.job.revision);
  }

  /** The id under which the timeline of a claim's key lies, if it has one. */
  idFor(claim: ClaimId): ClaimId | undefined {
    return this.ids.has(claim) ? claim : this.#present.get(claim);
  }

  /** Makes a timeline, with its images, for each key that the `toggled` jobs had to do with. */
  async find(start: Revision, toggled: ReadonlySet<Revision>): Promise<void> {
    const { state } = this.#step;
    for (const batch of inBatches(await this.#touchedClaims(start, toggled), BATCH_SIZE)) {
      await state.claims.prefetch(batch);
      const claims = batch.flatMap((id) => state.claims.get(id) ?? []);
      for (const [{ key }, id] of await this.#withPresentIds(claims))
        if (this.ids.add(id))
          this.timelines.put(id, { key, images: [], things: [], said: [], applied: [], corrections: [] });
      await this.pause();
    }
    const imaged = new IdSet();
    for await (const [revision] of this.#log.jobsFrom(start)) {
      for await (const page of this.#log.pagesOf('before', revision))
        await this.#addImages(page.filter(({ id }) => imaged.add(id)));
    }
    for (const batch of inBatches(this.ids.without(imaged), BATCH_SIZE)) {
      await state.claims.prefetch(batch);
      await this.#addImages(batch.map((id) => state.claims.require(id)));
    }
  }

  /** Keeps memory flat, and lets a daemon answer its callers. */
  async pause(): Promise<void> {
    const { context } = this.#step;
    await this.#step.saveQueues();
    await context.giveWay();
    context.signal.throwIfAborted();
  }

  async #touchedClaims(start: Revision, toggled: ReadonlySet<Revision>): Promise<IdSet> {
    const { state } = this.#step;
    const touched = new IdSet();
    const addAll = (ids: Iterable<ClaimId>) => {
      for (const id of ids) touched.add(id);
    };
    const addAsked = (retirement: HeldRetirement | undefined) => {
      for (const [, pages] of retirement?.feeds ?? []) addAll(new IdSet(pages));
    };
    // A replay may have changed other keys because of the runs: by starting at one, or by taking rows that gave nothing before.
    let mayHaveSpread = false;
    const runs = new Set<Timestamp | undefined>();
    addAsked(state.retirements.get(this.#source));
    for await (const [revision, job] of this.#log.jobsFrom(start)) {
      const { replay, run, retirement } = job;
      addAsked(retirement);
      if (toggled.has(revision)) {
        mayHaveSpread ||= this.#maySpread(job);
        if (run) runs.add(run.id);
        addAll(await this.#claimsOf(revision, job));
      } else if (replay && !canRedo(state, this.#source, replay)) {
        addAll(await this.#withValuesOf(runs, await this.#claimsOf(revision, job)));
      } else if (replay) {
        addAll(
          replay.mayMoveKeys || mayHaveSpread
            ? await this.#claimsOf(revision, job)
            : range(job.claims[0] + 1, job.claims[1]),
        );
      }
    }
    return touched;
  }

  /** The claims that a job made, wrote or had a row for. */
  async #claimsOf(revision: Revision, { claims: [before, after] }: LoggedJob): Promise<IdSet> {
    const claims = new IdSet();
    for (const id of range(before + 1, after)) claims.add(id);
    for await (const page of this.#log.pagesOf('before', revision)) for (const { id } of page) claims.add(id);
    for await (const event of this.#log.pagesOf('events', revision))
      if (event.kind === 'rows') for (const { claim } of event.rows) claims.add(claim);
    return claims;
  }

  async #withValuesOf(runs: ReadonlySet<Timestamp | undefined>, claims: IdSet): Promise<IdSet> {
    const isTheirs = ([chunk]: Origin) => runs.has(this.#step.context.runOf(chunk));
    const found = new IdSet();
    for (const batch of inBatches(claims, BATCH_SIZE)) {
      for (const claim of await this.#step.state.claims.peekMany(batch))
        if (claim?.parts.flatMap(originsOf).some(isTheirs)) found.add(claim.id);
      await this.pause();
    }
    return found;
  }

  #maySpread({ run }: LoggedJob): boolean {
    const { rejected = 0, skipped = 0 } = (run && this.#step.state.effects.get(run.id)?.counts) ?? {};
    return Boolean(run?.complete.length) || rejected + skipped > 0;
  }

  async #withPresentIds(claims: readonly Claim[]): Promise<[Claim, ClaimId][]> {
    const { state } = this.#step;
    await state.keys.prefetch(claims);
    return claims.map((claim) => [claim, state.claimIdOf(claim) ?? claim.id]);
  }

  async #addImages(images: readonly Claim[]): Promise<void> {
    const own = (await this.#withPresentIds(images)).filter(([, id]) => this.ids.has(id));
    await this.timelines.prefetch(own.map(([, id]) => id));
    for (const [image, id] of own) {
      const timeline = this.timelines.require(id);
      this.timelines.put(id, { ...timeline, images: [...timeline.images, image] });
      if (image.id !== id) this.#present.set(image.id, id);
    }
    await this.pause();
  }
}
