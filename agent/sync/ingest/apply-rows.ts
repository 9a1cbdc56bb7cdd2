import type { Claim, Report } from '../../identity/claim.js';
import type { ClaimId } from '../../identity/types.js';
import type { DeletionRow, Ingestion, RecordRow, RejectedRow, Row, RowBatch } from '../../state/job.js';
import type { LoggedRow } from '../../state/undo-log.js';
import { passOnCounts, type Succession } from '../core/held-run.js';
import { closeRejection, reject } from '../core/rejections.js';
import type { Step } from '../core/step.js';
import { departure } from '../core/write-claim.js';
import { ClaimBatch } from './claim-batch.js';
import { isLateDeletion, LateRows, newerDeletion } from './late-rows.js';
import { addNewRecords, isNew } from './new-records.js';
import { judgeRecord, startingAt, withRecord, withValidTimes } from './row-rules.js';

/** Turns one batch of a run's rows into claims. */
export async function applyRows(step: Step, ingestion: Ingestion, batch: RowBatch): Promise<void> {
  await step.state.loadIndex();
  await addNewRecords(step, ingestion, batch);
  await new RowApplier(step, ingestion, batch).apply(batch.rows.filter((row): boolean => !isNew(row)));
}

class RowApplier {
  readonly #step: Step;
  readonly #ingestion: Ingestion;
  readonly #batch: RowBatch;
  readonly #claims: ClaimBatch;
  readonly #late: LateRows;
  readonly #seen: ClaimId[] = [];
  readonly #successions: Succession[] = [];

  constructor(step: Step, ingestion: Ingestion, batch: RowBatch) {
    this.#step = step;
    this.#ingestion = ingestion;
    this.#batch = batch;
    this.#claims = new ClaimBatch(step, ingestion.source);
    this.#late = new LateRows(step, batch.chunk);
  }

  async apply(rows: readonly Row[]): Promise<void> {
    await this.#claims.prefetch(rows.flatMap(({ key }) => key ?? []));
    const { feed, origin, chunk, end } = this.#batch;
    const logged: LoggedRow[] = [];
    for (const row of rows) {
      const isApplied = this.#row(row);
      const claim = row.key === undefined ? undefined : this.#claims.find(row.key)?.id;
      if (claim !== undefined) logged.push({ ...row, claim, isIgnored: !isApplied || undefined });
    }
    if (logged.length > 0)
      this.#step.undo.add(this.#ingestion.source, 'events', { kind: 'rows', feed, origin, chunk, rows: logged });
    await this.#claims.finish();
    passOnCounts(this.#step, this.#ingestion.source, this.#successions);
    if (this.#seen.length > 0) this.#step.add('seen', { feed, end, claims: this.#seen });
    this.#late.save();
  }

  /** False if the row is rejected or late. */
  #row(row: Row): boolean {
    if (row.kind === 'record') return this.#record(row, JSON.parse(row.report));
    return row.kind === 'deletion' ? this.#deletion(row) : this.#rejection(row);
  }

  #rejection(row: Omit<RejectedRow, 'kind'>): false {
    const { state } = this.#step;
    const { source } = this.#ingestion;
    const claim = row.key === undefined ? undefined : state.claimIdOf({ source, key: row.key });
    if (claim !== undefined) this.#seen.push(claim);
    reject(this.#step, source, this.#batch, row);
    return false;
  }

  #record(row: RecordRow, report: Report): boolean {
    const { feed, chunk } = this.#batch;
    const known = this.#find(row.key);
    const verdict = known && judgeRecord(this.#step.model, known, report, feed);
    if (typeof verdict === 'object') return this.#rejection({ ...row, ...verdict });
    if (known && verdict === 'late') return this.#tooLate(known, row);
    closeRejection(this.#step, this.#ingestion.source, feed, row.key);

    const start = startingAt(chunk, row.position);
    let claim: Claim;
    if (!known) claim = this.#claims.create(row.key);
    else if (verdict === 'another') claim = { ...this.#claims.replace(known), ...start };
    else if (!known.gone) claim = known;
    else claim = { ...this.#claims.revive(known), parts: [], ...(known.gone.why === 'expired' && start) };
    if (known && claim.id !== known.id) this.#successions.push([known, claim.id]);

    const isRepeat = claim === known && this.#claims.hasApplied(claim, [feed, row.digest]);
    const after = isRepeat ? claim : withRecord(claim, report, feed, chunk, this.#ingestion);
    this.#claims.put(after, [[feed, row.digest]]);
    this.#claims.count(after);
    this.#seen.push(after.id);
    return true;
  }

  #deletion(row: DeletionRow): boolean {
    const known = this.#find(row.key);
    if (known && isLateDeletion(row, known.parts)) return this.#tooLate(known, row);
    closeRejection(this.#step, this.#ingestion.source, this.#batch.feed, row.key);

    const deletion = newerDeletion(known?.deletion, row.observedAt, this.#batch.chunk);
    const wasLive = known !== undefined && !known.gone;
    this.#step.job.counts[wasLive ? 'updated' : 'unchanged'] += 1;
    if (!wasLive && !deletion) return true;
    // Even of an unknown key a dated deletion is kept, or an update that it overtook would bring the thing to life.
    const claim = known ?? this.#claims.create(row.key);
    this.#claims.put({
      ...claim,
      gone: claim.gone ?? departure(this.#step, 'deleted'),
      deletion: deletion ?? claim.deletion,
    });
    return true;
  }

  #find(key: string): Claim | undefined {
    const claim = this.#claims.find(key);
    return claim && withValidTimes(claim, this.#step.state.source(claim.source).removedAt);
  }

  #tooLate(claim: Claim, row: RecordRow | DeletionRow): false {
    this.#late.add(row);
    this.#seen.push(claim.id);
    this.#step.job.counts.unchanged += 1;
    return false;
  }
}
