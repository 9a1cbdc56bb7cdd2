import { findStagingInconsistencies } from './consistency.js';
import { keys } from './keys.js';
import { Mutex } from './mutex.js';
import { type Database, openLevel, under } from './open-level.js';
import type {
  Addition,
  Chunk,
  ChunkHeader,
  CompleteRun,
  Delta,
  Disk,
  NamedRuns,
  NewChunk,
  Run,
  RunWriter,
  Timestamp,
  Totals,
} from './types.js';

const FORMAT = '1';
const NEVER_ENDED = 'Its caller did not end it in time.';
const MAX_PAGE_SIZE = 256;
const PROBE_PIECE = 16_384;
const PROBE_MARGIN = 1.25;
const UNLIMITED_DISK: Disk = { require() {}, canCompact: () => true };

type Batch = ReturnType<Database['batch']>;

interface StageOptions {
  snapshot: boolean;
  /** Words for a failure, safe to keep on disk. */
  describeFailure: (error: unknown) => string;
}

const sizeOf = (chunks: readonly NewChunk[]): number => chunks.reduce((sum, { body }) => sum + body.length, 0);

const emptyRun = (source: string): Run => ({ id: 0, source, stagedAt: 0, chunks: 0, records: 0, bytes: 0 });

const endingAfter = (source: string, cursor: Timestamp) => ({
  gt: keys.end(source, cursor),
  lt: under(keys.ends(source)).lt,
});

/**
 * The chunk log: what each source said, in the order that it was said. Each start of a run, chunk and end gets the next
 * timestamp, in synced writes that go one at a time. A run comes in through `stage` (chunk by chunk), `stageDelta` (in
 * one write) or `namedRuns` (call by call). It is offered to readers only once it has an end, and they follow the ends
 * with a cursor of their own. `expire` deletes whole runs. keys.ts has the layout.
 */
export class Staging {
  readonly disk: Disk;
  readonly #database: Database;
  readonly #now: () => number;
  readonly #openRuns = new Set<Timestamp>();
  #latest: Timestamp;
  /** The span of the deleted chunks whose bytes are still on disk. */
  #garbage = { from: Infinity, to: 0 };
  readonly #mutex = new Mutex();

  private constructor(database: Database, now: () => number, disk: Disk) {
    this.disk = disk;
    this.#database = database;
    this.#now = now;
    this.#latest = Number(database.getSync(keys.clock) ?? 0);
  }

  static async open(folder: string, now: () => number = Date.now, disk = UNLIMITED_DISK): Promise<Staging> {
    const database = await openLevel(folder, { isKept: true });
    const format = database.getSync(keys.format);
    if (format === undefined) await database.put(keys.format, FORMAT, { sync: true });
    else if (format !== FORMAT) {
      await database.close();
      throw new Error(`The staging log in ${folder} has format ${format}; this release reads format ${FORMAT}.`);
    }
    return new Staging(database, now, disk);
  }

  /** The highest timestamp given out so far. */
  get latest(): Timestamp {
    return this.#latest;
  }

  /**
   * Stages one run. It is complete only if `fill` returns; otherwise its chunks stay, but are never offered. One that
   * `disk` refuses is deleted, since it holds the room that is lacking.
   */
  async stage(source: string, options: StageOptions, fill: (writer: RunWriter) => Promise<void>): Promise<CompleteRun> {
    this.disk.require(0);
    const run = emptyRun(source);
    let isRefused = false;
    const append = async (chunk: NewChunk) => {
      try {
        this.disk.require(run.bytes + sizeOf([chunk]));
      } catch (error) {
        isRefused = true;
        throw error;
      }
      return this.#write(run, (batch) => this.#putChunk(batch, run, chunk));
    };
    await this.#write(run, (batch) => {
      run.id = this.#tick(run);
      batch.put(keys.unendedRun(run), String(run.id));
      this.#openRuns.add(run.id);
    });
    try {
      await fill({ append });
      const end = await this.#write(run, (batch) =>
        this.#putEnd(batch.del(keys.unendedRun(run)), run, options.snapshot),
      );
      return { ...run, end, snapshot: options.snapshot };
    } catch (error) {
      const failed = { ...run, end: undefined, snapshot: undefined, failure: options.describeFailure(error) };
      // If the disk is the trouble this fails too, and the first error is the one to report.
      await (isRefused ? this.#deleteAll([run]) : this.#write(failed, () => {})).catch(() => {});
      throw error;
    } finally {
      this.#openRuns.delete(run.id);
    }
  }

  /** Stages a whole delta run, and how far its stream has been read, in one synced write. */
  stageDelta(source: string, { chunks, checkpoint, follows }: Delta): Promise<CompleteRun> {
    const run = emptyRun(source);
    return this.#write(run, (batch) => {
      this.disk.require(sizeOf(chunks));
      if (follows && follows.checkpoint !== this.checkpoint(source)) {
        throw new Error(`Another reader of "${source}" has staged these messages already.`);
      }
      run.id = this.#tick(run);
      for (const chunk of chunks) this.#putChunk(batch, run, chunk);
      if (checkpoint !== undefined) batch.put(keys.checkpoint(source), checkpoint);
      const end = this.#putEnd(batch, run, false);
      return { ...run, end, snapshot: false };
    });
  }

  /** Throws unless a run of so many bytes can be written now. It finds out by writing a little more, and keeps none of it. */
  async probe(bytes: number): Promise<void> {
    const filler = ' '.repeat(PROBE_PIECE);
    await this.#commit((batch) => {
      this.disk.require(bytes);
      for (let written = 0; written < bytes * PROBE_MARGIN; written += filler.length) batch.put(keys.probe, filler);
      batch.del(keys.probe);
    });
    // Without a compaction, the probe's bytes would fill the space that it has just found free.
    await this.#database.compactRange(keys.probe, keys.probe);
  }

  /** The last checkpoint that `source` staged. It does not expire. */
  checkpoint(source: string): string | undefined {
    return this.#database.getSync(keys.checkpoint(source));
  }

  /** Lets a throwaway log go on where `other` stands. */
  async copyCheckpoints(other: Staging): Promise<void> {
    for await (const [key, value] of other.#database.iterator(under(keys.checkpoints))) {
      await this.#database.put(key, value);
    }
  }

  namedRuns(source: string): NamedRuns {
    const find = (name: string) => {
      const id = this.#read<Timestamp>(keys.name(source, name));
      return id === undefined ? undefined : this.run(id);
    };
    const isOpen = ({ id }: Run) => this.isBeingStaged(id);
    return {
      find,
      isOpen,
      countOpen: async () => {
        const ids = await this.#database.values(under(keys.unended(source))).all();
        return ids.filter((id) => this.isBeingStaged(Number(id))).length;
      },
      digestOf: ({ id }, part) => this.#database.getSync(keys.part(id, part)),
      partsOf: async ({ id }) => {
        const parts = await this.#database.keys(under(keys.parts(id))).all();
        return parts.map((key) => Number(key.slice(keys.parts(id).length)));
      },
      add: (name, addition) => this.#add(find(name) ?? { ...emptyRun(source), name }, name, addition),
    };
  }

  /** The complete run of `source` whose end is closest after `cursor`. */
  async nextRun(source: string, cursor: Timestamp): Promise<CompleteRun | undefined> {
    const [id] = await this.#database.values({ ...endingAfter(source, cursor), limit: 1 }).all();
    return id === undefined ? undefined : (this.run(Number(id)) as CompleteRun);
  }

  /** The complete runs of `source` that end after `cursor`, in the order of their ends. */
  async *runsAfter(source: string, cursor: Timestamp): AsyncGenerator<CompleteRun> {
    const range = endingAfter(source, cursor);
    // Pages start small, since most callers want only the first few.
    for (let limit = 1; ; limit = Math.min(4 * limit, MAX_PAGE_SIZE)) {
      const ends = await this.#database.iterator({ ...range, limit }).all();
      if (ends.length === 0) return;
      for (const [key, id] of ends) {
        range.gt = key;
        const run = this.run(Number(id));
        if (run) yield run as CompleteRun;
      }
    }
  }

  /** Every run that started no later than `upTo`, complete or not, in the order of their starts. */
  async *runs({ newestFirst = false, upTo = this.#latest } = {}): AsyncGenerator<Run> {
    const range = { gte: keys.runs, lte: keys.run(Math.min(upTo, this.#latest)) };
    for await (const run of this.#database.values({ ...range, reverse: newestFirst })) {
      yield this.#asOfNow(JSON.parse(run));
    }
  }

  /** The runs of `source` that are being staged or have failed, from the start `upTo` backwards. */
  async *unendedRuns(source: string, upTo: Timestamp): AsyncGenerator<Run> {
    const range = { gte: keys.unended(source), lte: keys.unendedRun({ ...emptyRun(source), id: upTo }) };
    for await (const id of this.#database.values({ ...range, reverse: true })) {
      const run = this.run(Number(id));
      if (run) yield run;
    }
  }

  /** The start of the oldest run that is retained, or the latest timestamp if there is none. */
  async oldest(): Promise<Timestamp> {
    for await (const { id } of this.runs()) return id;
    return this.#latest;
  }

  /** The size of all retained runs. Kept up with each write, since a stream can leave millions of runs to count. */
  get totals(): Totals {
    return this.#read(keys.totals) ?? { runs: 0, chunks: 0, bytes: 0 };
  }

  run(id: Timestamp): Run | undefined {
    const run = this.#read<Run>(keys.run(id));
    return run && this.#asOfNow(run);
  }

  async discard(run: Run, discarded: Run['discarded']): Promise<void> {
    await this.#database.put(keys.run(run.id), JSON.stringify({ ...run, discarded }), { sync: true });
  }

  isBeingStaged(id: Timestamp): boolean {
    return this.#openRuns.has(id) || (this.run(id)?.closesAt ?? 0) > this.#now();
  }

  async *headers(run: Timestamp): AsyncGenerator<ChunkHeader> {
    const stored = await this.#database.values(under(keys.headers(run))).all();
    yield* stored.map((header): ChunkHeader => JSON.parse(header)).sort((a, b) => (a.part ?? 0) - (b.part ?? 0));
  }

  /** The headers of a run's first `count` chunks, and of its last. */
  async someHeaders({ id, chunks }: Pick<Run, 'id' | 'chunks'>, count: number): Promise<ChunkHeader[]> {
    const range = under(keys.headers(id));
    const first = await this.#database.values({ ...range, limit: count }).all();
    const last = chunks > count ? await this.#database.values({ ...range, reverse: true, limit: 1 }).all() : [];
    return [...first, ...last].map((header) => JSON.parse(header));
  }

  async *chunks(run: Timestamp): AsyncGenerator<Chunk> {
    for await (const header of this.headers(run)) {
      const body = await this.#database.get(keys.body(header.timestamp));
      if (body === undefined) throw new Error(`Chunk ${header.timestamp} expired while its run was being read.`);
      yield { ...header, body };
    }
  }

  header(timestamp: Timestamp): ChunkHeader | undefined {
    const run = this.#read<Timestamp>(keys.runOf(timestamp));
    return run === undefined ? undefined : this.#read(keys.header(run, timestamp));
  }

  async chunk(timestamp: Timestamp): Promise<Chunk | undefined> {
    const header = this.header(timestamp);
    const body = await this.#database.get(keys.body(timestamp));
    return header && body !== undefined ? { ...header, body } : undefined;
  }

  /**
   * Deletes the runs staged before `cutoff` and frees their disk space. A complete run stays until it is processed,
   * and while an earlier one of its source stays: a gap would make a replay skip history.
   */
  async expire(cutoff: number, isProcessed: (run: CompleteRun) => boolean): Promise<Run[]> {
    const expired: Run[] = [];
    for await (const id of this.#database.values(under(keys.allUnended))) {
      const run = this.run(Number(id));
      if (run && run.stagedAt < cutoff && !this.isBeingStaged(run.id)) expired.push(run);
    }
    for await (const source of this.#sourcesWithEnds()) {
      // Runs that were staged while the clock was ahead. They are no younger than the runs after them, and go with
      // those.
      const postdated: Run[] = [];
      for await (const run of this.runsAfter(source, 0)) {
        if (!(run.discarded || isProcessed(run))) break;
        if (run.stagedAt < cutoff) for (const old of [...postdated.splice(0), run]) expired.push(old);
        else if (run.stagedAt > this.#now()) postdated.push(run);
        else break;
      }
    }
    // Compact from the start, to include what an earlier process deleted and could not compact.
    if (expired.length > 0) this.#garbage.from = 0;
    await this.#deleteAll(expired);
    return expired;
  }

  /** Every stored key with its value, as of this call. */
  dump(): AsyncIterable<[key: string, value: string]> {
    return this.#database.iterator();
  }

  /** How its entries disagree as of this call, in words. */
  findInconsistencies(signal?: AbortSignal): Promise<string[]> {
    return findStagingInconsistencies(this.#database.iterator({ reverse: true, fillCache: false }), signal);
  }

  async close(): Promise<void> {
    await this.#mutex.idle();
    await this.#database.close();
  }

  async *#sourcesWithEnds(): AsyncGenerator<string> {
    for (let range = under(keys.allEnds); ; ) {
      const [key] = await this.#database.keys({ ...range, limit: 1 }).all();
      const source = key?.split('/')[1];
      if (source === undefined) return;
      yield source;
      range = { ...range, gte: under(keys.ends(source)).lt };
    }
  }

  /** A named run closes by the clock alone, so it needs no timer and no running agent. */
  #asOfNow(run: Run): Run {
    return (run.closesAt ?? Infinity) <= this.#now() ? { ...run, failure: NEVER_ENDED } : run;
  }

  #add({ failure: _, ...run }: Run, name: string, addition: Addition): Promise<Run> {
    return this.#write(run, (batch) => {
      const { part } = addition;
      this.disk.require(run.bytes + sizeOf(part?.chunks ?? []));
      run.id ||= this.#tick(run);
      batch.put(keys.name(run.source, name), String(run.id));
      if (part) {
        batch.put(keys.part(run.id, part.number), part.digest);
        for (const chunk of part.chunks) this.#putChunk(batch, run, { ...chunk, part: part.number });
      }
      if ('end' in addition) {
        run.closesAt = undefined;
        this.#putEnd(batch.del(keys.unendedRun(run)), run, addition.end.snapshot);
      } else {
        run.closesAt = run.stagedAt + addition.openFor;
        batch.put(keys.unendedRun(run), String(run.id));
      }
      return run;
    });
  }

  #putChunk(batch: Batch, run: Run, { body, ...described }: NewChunk & Pick<ChunkHeader, 'part'>): Timestamp {
    const timestamp = this.#tick(run);
    const bytes = Buffer.byteLength(body);
    const header: ChunkHeader = { timestamp, source: run.source, run: run.id, ...described, bytes };
    run.chunks += 1;
    run.records += header.records;
    run.bytes += bytes;
    batch.put(keys.header(run.id, timestamp), JSON.stringify(header));
    batch.put(keys.runOf(timestamp), String(run.id));
    batch.put(keys.body(timestamp), body);
    return timestamp;
  }

  #putEnd(batch: Batch, run: Run, snapshot: boolean): Timestamp {
    const end = this.#tick(run);
    Object.assign(run, { end, snapshot });
    batch.put(keys.end(run.source, end), String(run.id));
    return end;
  }

  /** The next timestamp. Only for use within a write. */
  #tick({ stagedAt }: Run): Timestamp {
    this.#latest = Math.max(stagedAt * 1000, this.#latest + 1);
    return this.#latest;
  }

  #write<T>(run: Run, fill: (batch: Batch) => T): Promise<T> {
    return this.#commit((batch) => {
      run.stagedAt = this.#now();
      const result = fill(batch);
      this.#putRun(batch.put(keys.clock, String(this.#latest)), run.id, run);
      return result;
    });
  }

  /** One write at a time: were a later timestamp to land first, a cursor could pass the earlier one for good. */
  #commit<T>(fill: (batch: Batch) => T): Promise<T> {
    return this.#mutex.runExclusive(async () => {
      const batch = this.#database.batch();
      try {
        const result = fill(batch);
        await batch.write({ sync: true });
        return result;
      } finally {
        await batch.close();
      }
    });
  }

  #putRun(batch: Batch, id: Timestamp, run: Run | undefined): void {
    const stored = this.#read<Run>(keys.run(id));
    const { runs, chunks, bytes } = this.totals;
    const totals: Totals = {
      runs: runs + Number(run !== undefined) - Number(stored !== undefined),
      chunks: chunks + (run?.chunks ?? 0) - (stored?.chunks ?? 0),
      bytes: bytes + (run?.bytes ?? 0) - (stored?.bytes ?? 0),
    };
    batch.put(keys.totals, JSON.stringify(totals));
    if (run) batch.put(keys.run(id), JSON.stringify(run));
    else batch.del(keys.run(id));
  }

  async #deleteAll(runs: readonly Run[]): Promise<void> {
    for (const run of runs) {
      const last = await this.#delete(run);
      this.#garbage = { from: Math.min(this.#garbage.from, run.id), to: Math.max(this.#garbage.to, last) };
    }
    const { from, to } = this.#garbage;
    if (to === 0 || !this.disk.canCompact()) return;
    this.#garbage = { from: Infinity, to: 0 };
    // A delete only writes a marker. The bytes go when their range is compacted.
    await this.#database.compactRange(keys.body(from), keys.body(to + 1));
  }

  /** One batch, so that no run is ever left with half of its chunks. Returns its last chunk's timestamp. */
  async #delete(run: Run): Promise<Timestamp> {
    const headers: ChunkHeader[] = [];
    for await (const header of this.headers(run.id)) headers.push(header);
    return this.#commit((batch) => {
      this.#putRun(batch.del(keys.unendedRun(run)), run.id, undefined);
      if (run.end !== undefined) batch.del(keys.end(run.source, run.end));
      if (run.name !== undefined) batch.del(keys.name(run.source, run.name));
      let last = 0;
      for (const { timestamp, part } of headers) {
        batch.del(keys.header(run.id, timestamp)).del(keys.runOf(timestamp)).del(keys.body(timestamp));
        if (part !== undefined) batch.del(keys.part(run.id, part));
        last = Math.max(last, timestamp);
      }
      return last;
    });
  }

  #read<T>(key: string): T | undefined {
    const value = this.#database.getSync(key);
    return value === undefined ? undefined : JSON.parse(value);
  }
}
