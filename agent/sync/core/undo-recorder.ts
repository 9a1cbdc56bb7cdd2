import { type Claim, sameValue } from '../../identity/claim.js';
import { linkKey } from '../../identity/stored-links.js';
import type { ClaimId } from '../../identity/types.js';
import type { Job } from '../../state/job.js';
import { type PackedLinks, unpackLinks } from '../../state/packed-links.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { LoggedJob, MatchNotes, UndoPages } from '../../state/undo-log.js';
import { groupBy } from '../../support/batches.js';

const noNotes = (): MatchNotes => ({ changed: [], moved: [], cut: [] });

/** Writes a job's part of the undo logs, in the same commits as its effects. */
export class UndoRecorder {
  readonly #state: State;
  readonly #job: Job;
  #before: Claim[] = [];
  #notes = noNotes();

  constructor(state: State, job: Job) {
    this.#state = state;
    this.#job = job;
  }

  /** Must come before the job changes the source's retirement. */
  describe(source: string, more: Partial<LoggedJob> = {}): void {
    const { revision, at, before, undoPages } = this.#job;
    if (undoPages === undefined) return;
    const { jobs } = this.#state.undoLog(source);
    const known = jobs.get(revision);
    if (known && Object.keys(more).length === 0) return;
    const retirement = this.#state.retirements.get(source);
    jobs.put(revision, { ...(known ?? { at, claims: [before.claims, before.claims], retirement }), ...more });
  }

  add<Kind extends keyof UndoPages>(source: string, kind: Kind, page: UndoPages[Kind]): void {
    const job = this.#job;
    if (job.undoPages === undefined) return;
    this.describe(source);
    this.#state
      .undoLog(source)
      .pages(kind)
      .putEncoded([job.revision, job.undoPages++], page);
  }

  /** Call with a stored claim that is about to be written. */
  noteBefore(claim: Claim): void {
    this.#before.push(claim);
  }

  noteNewIdentity(claim: ClaimId): void {
    this.#notes.changed.push(claim);
  }

  /** `ci` is the one that the claim leaves, and absent if it had none. */
  noteMove(claim: ClaimId, ci: StoredCi | undefined): void {
    const member = ci?.members.find((one) => one.claim === claim);
    this.#notes.moved.push({
      claim,
      from: ci && member && { ci: ci.id, since: member.since, formerly: member.formerly },
    });
  }

  noteLinks(before: PackedLinks, after: PackedLinks | undefined): void {
    if (!this.#undoneBy || before.every((pack, at) => sameValue(pack, after?.[at]))) return;
    const kept = new Set(unpackLinks(after).map(linkKey));
    for (const link of unpackLinks(before))
      if (link.revision !== this.#job.revision && !kept.has(linkKey(link))) this.#notes.cut.push(link);
  }

  flush(): void {
    for (const [source, claims] of groupBy(this.#before, (claim) => claim.source)) this.add(source, 'before', claims);
    const source = this.#undoneBy;
    if (source !== undefined && Object.values(this.#notes).some(({ length }) => length > 0))
      this.add(source, 'matches', this.#notes);
    this.#before = [];
    this.#notes = noNotes();
  }

  /** The source, if the job is a run or a revert. Only those can be undone. */
  get #undoneBy(): string | undefined {
    const { source, intake, revert } = this.#job;
    return intake?.run !== undefined || revert ? source : undefined;
  }
}
