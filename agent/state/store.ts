import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Mutex } from '../../staging/mutex.js';
import { type Database, openLevel } from '../../staging/open-level.js';
import { BridgeError } from '../support/errors.js';
import { PostingLogs } from './posting-log.js';
import { ReadView, WORK } from './read-view.js';

export interface Range {
  gte: string;
  lt: string;
}

/** `undefined` deletes the key. */
export type Writes = Iterable<[key: string, value: string | undefined]>;

export interface Reader {
  /** As much of the index as has been read into memory. All views of a store share it. */
  readonly postings: PostingLogs;
  get(key: string): string | undefined;
  getMany(keys: string[]): Promise<(string | undefined)[]>;
  /** In key order, some at a time. */
  scan(range: Range): AsyncIterable<[key: string, value: string][]>;
}

/** The one interface through which state is reached, so that a dry run can put an overlay in between. */
export interface Store extends Reader {
  /** All or nothing. */
  write(writes: Writes): Promise<void>;
  clear(range: Range): Promise<void>;
  /** Gives the disk back what was cleared. LevelDB would not by itself, where nothing is written any more. */
  compact?(range: Range): Promise<void>;
}

/** The store as it was at one moment. */
export interface View extends Reader {
  release(): Promise<void>;
}

export const FORMAT_KEY = 'format';
export const FORMAT = '2';
/** A store has this format from the start of its migration to the end, so that release 0.1.0 refuses it meanwhile. */
export const MIGRATING = '1 to 2';
const SCAN_BATCH = 1000;
const MEBIBYTE = 1024 * 1024;
/** Each flush spans all tables, and so has LevelDB rewrite much of the store. It holds two such buffers at most. */
const WRITE_BUFFER = 64 * MEBIBYTE;

/** Where read views keep what does not fit in memory. */
const VIEWS_FOLDER = 'moments';

export class LevelStore implements Store {
  readonly postings = new PostingLogs();
  readonly #database: Database;
  readonly #durable: boolean;
  readonly #mutex = new Mutex();
  readonly #views = new Set<ReadView>();
  #viewsMade = 0;

  private constructor(database: Database, durable: boolean) {
    this.#database = database;
    this.#durable = durable;
  }

  /** `DataFolder.verify` must come first. */
  static async open(folder: string): Promise<LevelStore> {
    const store = new LevelStore(await openLevel(folder, { writeBufferSize: WRITE_BUFFER, isKept: true }), true);
    await rm(join(folder, VIEWS_FOLDER), { recursive: true, force: true });
    const format = store.get(FORMAT_KEY);
    if (format === undefined) await store.write([[FORMAT_KEY, FORMAT]]);
    else if (!['1', MIGRATING, FORMAT].includes(format)) {
      await store.close();
      throw new BridgeError(
        `The store in ${folder} has format ${format}; this release reads formats 1 and ${FORMAT}.`,
        {
          code: 'STORE_FORMAT',
          hint: 'Use the release that wrote it, or a later one.',
        },
      );
    }
    return store;
  }

  /** For data that need not survive a crash. */
  static async openScratch(folder: string): Promise<LevelStore> {
    return new LevelStore(await openLevel(folder), false);
  }

  get(key: string): string | undefined {
    return this.#database.getSync(key);
  }

  getMany(keys: string[]): Promise<(string | undefined)[]> {
    return this.#database.getMany(keys);
  }

  async *scan(range: Range): AsyncGenerator<[string, string][]> {
    yield* batchesOf(this.#database.iterator({ ...range, highWaterMarkBytes: MEBIBYTE }));
  }

  /** Every entry as of this call, a job's work included. */
  dump(): { batches: AsyncIterable<[string, string][]>; close(): Promise<void> } {
    const iterator = this.#database.iterator({ highWaterMarkBytes: MEBIBYTE });
    return { batches: batchesOf(iterator), close: () => iterator.close() };
  }

  write(writes: Writes): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const list = [...writes];
      if (this.#views.size > 0) await this.#keepForViews(list);
      // A chained batch is several times faster than an array of operations.
      const batch = this.#database.batch();
      for (const [key, value] of list) {
        if (value === undefined) batch.del(key);
        else batch.put(key, value);
      }
      await batch.write({ sync: this.#durable });
    });
  }

  clear(range: Range): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      if (this.#views.size > 0 && !range.gte.startsWith(WORK)) {
        for await (const entries of this.scan(range)) await this.#keepForViews(entries);
      }
      await this.#database.clear(range);
    });
  }

  compact({ gte, lt }: Range): Promise<void> {
    return this.#database.compactRange(gte, lt);
  }

  /** Every call of the returned function gives a handle on the store as it is now. It lasts until all of them are released. */
  freeze(): Promise<() => View> {
    return this.#mutex.runExclusive(async () => {
      const folder = join(this.#database.location, VIEWS_FOLDER, String(++this.#viewsMade));
      const readView = new ReadView(this, { folder, open: LevelStore.openScratch });
      this.#views.add(readView);
      let handles = 0;
      const release = async () => {
        if (--handles > 0) return;
        this.#views.delete(readView);
        // Not waited for, as a write may be ahead of it. What a failure leaves goes at the next start.
        this.#mutex.runExclusive(() => readView.dispose()).catch(() => {});
      };
      const view = Object.assign(readView, { release });
      return () => {
        handles += 1;
        return view;
      };
    });
  }

  close(): Promise<void> {
    return this.#mutex.runExclusive(() => this.#database.close());
  }

  async #keepForViews(entries: readonly [string, unknown][]): Promise<void> {
    const keys = entries.map(([key]) => key);
    await Promise.all(Array.from(this.#views, (view) => view.keep(keys)));
  }
}

interface EntryIterator {
  nextv(size: number): Promise<[string, string][]>;
  close(): Promise<void>;
}

async function* batchesOf(iterator: EntryIterator): AsyncGenerator<[string, string][]> {
  try {
    for (;;) {
      const entries = await iterator.nextv(SCAN_BATCH);
      if (entries.length === 0) return;
      yield entries;
    }
  } finally {
    await iterator.close();
  }
}
