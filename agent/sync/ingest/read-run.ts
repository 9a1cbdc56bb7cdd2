import type { Staging } from '../../../staging/staging.js';
import type { CompleteRun } from '../../../staging/types.js';
import { isInFuture, observedAtOf, type ReadingBatch } from '../../identity/reading.js';
import type { ClaimId } from '../../identity/types.js';
import type { RunReader, StagedRun } from '../../sources/common/source.js';
import { type Ingestion, isReplay, type Row } from '../../state/job.js';
import type { KeyEntry } from '../../state/records.js';
import { readingAhead } from '../../support/batches.js';
import { hasFailed } from '../core/failed-work.js';
import { countMisfits } from '../core/misfits.js';
import { rejectionId } from '../core/rejections.js';
import type { Step } from '../core/step.js';
import { noteRecords, noteReplayed, recordTag } from './replayed-chunks.js';
import { RunKeys } from './run-keys.js';
import { isLatest, toRow } from './to-row.js';

export const stagedRun = (staging: Staging, { id }: CompleteRun): StagedRun => ({
  headers: () => staging.headers(id),
  chunks: () => staging.chunks(id),
});

export const causeOfContradiction = (key: string): string =>
  `the key "${key}" is repeated in this snapshot with other content`;

interface ReadOptions {
  ingestion: Ingestion;
  reader: RunReader;
  staging: Staging;
  run: CompleteRun;
  /** False for a feed of which only deletions count, since a later snapshot of it is being replayed too. */
  counts?(feed: string): boolean;
  /** False if `counts` is false for all feeds of the run. */
  isLastSnapshot?: boolean;
}

/**
 * Maps a whole run and queues the rows that may change something. A row whose digest its claim already has is only
 * noted as seen. A snapshot that gives one key two contents is read a second time, to reject all rows of that key.
 * Reading changes no claim, so a run that cannot be read to its end has no effect.
 */
export async function readRun(step: Step, options: ReadOptions): Promise<void> {
  const { job } = step;
  const before = structuredClone({ queues: job.queues, counts: job.counts, misfits: job.misfits });
  let pass = new Pass(step, options, new Set());
  await pass.read();
  if (pass.contradicted.size > 0) {
    // Taking the first of two contradicting rows would make their order matter. Start over, and reject them all.
    for (const name of ['rows', 'seen', 'unplaced'] as const) {
      for (let entry = before.queues[name]?.added ?? 0; entry < (job.queues[name]?.added ?? 0); entry++) {
        step.state.queue(job.revision, name).delete(entry);
      }
    }
    Object.assign(job, before);
    pass = new Pass(step, options, pass.contradicted);
    await pass.read();
  }
  if (!options.run.snapshot || options.isLastSnapshot === false) return;
  if (pass.keyless) options.ingestion.doubt ??= 'it has a row too broken to show its key';
  else if (!pass.listedAny) options.ingestion.doubt ??= 'it is empty';
}

interface Prepared extends Omit<ReadingBatch, 'rows'> {
  read: number;
  isSuperseded: boolean;
  candidates: Row[];
  recordTags: string;
  /** What the store has under each candidate's key. */
  entries: (KeyEntry | undefined)[];
}

class Pass {
  readonly contradicted = new Set<string>();
  keyless = false;
  listedAny = false;
  readonly #step: Step;
  readonly #options: ReadOptions;
  readonly #toReject: ReadonlySet<string>;
  readonly #keys = new RunKeys();
  /** In a snapshot of several feeds: the known keys of which a row is queued, and may end or replace their claim. */
  readonly #queued: RunKeys | undefined;
  readonly #feeds = new Set<string>();
  #rowsRead = 0;

  constructor(step: Step, options: ReadOptions, toReject: ReadonlySet<string>) {
    this.#step = step;
    this.#options = options;
    this.#toReject = toReject;
    this.#queued = options.run.snapshot && options.ingestion.complete.length > 1 ? new RunKeys() : undefined;
  }

  async read(): Promise<void> {
    const { context, model } = this.#step;
    const { reader, staging, run } = this.#options;
    const reading = context.withScratch(async (scratchFolder) => {
      const options = { scratchFolder, signal: context.signal, packFor: model.document };
      const batches = reader.read(stagedRun(staging, run), options);
      for await (const batch of readingAhead(batches, (next) => this.#prepare(next))) {
        context.signal.throwIfAborted();
        await this.#queueRows(batch);
        await context.giveWay();
        this.#rowsRead += batch.read;
        context.onProgress?.({ stage: 'mapping', done: this.#rowsRead, total: run.records });
      }
    });
    await reading.finally(() => this.#step.landed());
  }

  async #prepare(batch: ReadingBatch): Promise<Prepared> {
    const { feed, origin, chunk, rows: readings, doubt } = batch;
    const { state, job, model } = this.#step;
    const { ingestion, run, counts } = this.#options;
    const { source } = ingestion;
    const isSuperseded = counts?.(feed) === false;
    if (doubt && run.snapshot && !isSuperseded) ingestion.doubt = doubt;
    job.misfits ??= [];
    if (!isSuperseded) countMisfits(job.misfits, batch);
    const context = { model, version: ingestion.version, chunk };
    const candidates: Row[] = [];
    const isEdited = ingestion.replay && !ingestion.replay.isSameMapping;
    let recordTags = '';
    for (const { position, reading, packed } of readings) {
      if (reading.kind !== 'skipped') candidates.push(toRow(reading, position, context, packed));
      if (isSuperseded) continue;
      if (isEdited && reading.kind === 'record') recordTags += recordTag(this.#step, position, reading.record.class);
      job.counts.received += 1;
      if (reading.kind === 'skipped') job.counts.skipped += 1;
      else if (!ingestion.replay && isInFuture(observedAtOf(reading), chunk)) {
        job.counts.future += 1;
        job.firstFuture ??= `${origin}, ${position}`;
      }
    }
    // Reading writes no key, so the store is up to date.
    const refs = () => candidates.map(({ key = '' }) => ({ source, key }));
    const entries = state.sources.get(source) && !ingestion.replay ? await state.keys.peekMany(refs()) : [];
    return { feed, origin, chunk, isSuperseded, read: readings.length, candidates, recordTags, entries };
  }

  async #queueRows({ feed, origin, chunk, isSuperseded, candidates, recordTags, entries }: Prepared): Promise<void> {
    const step = this.#step;
    const { state, job } = step;
    const { ingestion, run } = this.#options;
    this.#feeds.add(feed);
    if (isReplay(ingestion)) noteReplayed(step, ingestion, chunk, !isSuperseded);
    noteRecords(step, chunk, recordTags);
    // A key is only certain to be new if a repeat would show: in a delta, or in the first feed of a snapshot.
    const noticesRepeats = !ingestion.replay && (!run.snapshot || this.#feeds.size === 1);
    const rows: Row[] = [];
    const seen: ClaimId[] = [];
    candidates.forEach((candidate, position) => {
      const { row, repeated } = this.#compareWithEarlier(candidate, feed);
      if (isSuperseded && row.kind !== 'deletion') return;
      if (isSuperseded) job.counts.received += 1;
      const entry = entries[position];
      if (row.key === undefined) this.keyless = true;
      else this.listedAny = true;
      if (row.kind === 'record') row.isNew = noticesRepeats && !repeated && !entry;
      const unchanged = entry && !repeated && this.#isUnchanged(row, feed, entry) ? entry[0] : undefined;
      if (unchanged !== undefined) seen.push(unchanged);
      if (unchanged !== undefined && step.totals.held > 0 && state.held.has(unchanged))
        step.enqueue('unplaced', unchanged);
      else if (unchanged !== undefined || (repeated && run.snapshot)) job.counts.unchanged += 1;
      else {
        rows.push(row);
        if (entry) ingestion.knownRows = (ingestion.knownRows ?? 0) + 1;
        if (entry && row.key !== undefined) this.#queued?.meet(row.key, '');
      }
    });
    if (rows.length > 0) step.add('rows', { feed, origin, chunk, end: run.end, rows, isSuperseded });
    if (seen.length > 0) step.add('seen', { feed, end: run.end, claims: seen, repeatedIn: chunk });
    await step.saveQueues();
  }

  #compareWithEarlier(row: Row, feed: string): { row: Row; repeated: boolean } {
    if (row.kind === 'rejected') return { row, repeated: false };
    // A delta may well speak of one key twice. Its rows then apply in order.
    if (!this.#options.run.snapshot) return { row, repeated: this.#keys.meet(row.key, '') !== 'first' };
    const name = `${feed}\n${row.key}`;
    if (this.#toReject.has(name)) {
      const cause = causeOfContradiction(row.key);
      return { row: { kind: 'rejected', position: row.position, key: row.key, cause }, repeated: false };
    }
    const verdict = this.#keys.meet(name, row.kind === 'record' ? row.digest : '');
    if (verdict === 'contradicted') this.contradicted.add(name);
    return { row, repeated: verdict === 'repeated' };
  }

  /** True if the row is the very one that was last applied to its claim. */
  #isUnchanged(row: Row, feed: string, entry: KeyEntry): boolean {
    const { state } = this.#step;
    const { source } = this.#options.ingestion;
    if (row.kind !== 'record' || !isLatest(entry, [feed, row.digest])) return false;
    if (this.#queued?.has(row.key) || hasFailed(this.#step, entry[0])) return false;
    return !(state.source(source).hasRejections && state.rejections(source).get(rejectionId(source, feed, row.key)));
  }
}
