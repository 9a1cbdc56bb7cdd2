import { rm } from 'node:fs/promises';
import { ABSENT, compareKeys, type Entry, isPresent, mergedScan } from './merged-scan.js';
import type { PostingLogs } from './posting-log.js';
import type { LevelStore, Range, Reader } from './store.js';

/** The prefix of a job's queues. They are private to the job, so a read view neither shows nor keeps them. */
export const WORK = 'work/';

/** In characters, with an allowance for each entry. Beyond it, what is kept moves to disk. */
const MAX_IN_MEMORY = 4_000_000;
const ENTRY_ALLOWANCE = 200;

interface Overflow {
  folder: string;
  open(folder: string): Promise<LevelStore>;
}

/**
 * A snapshot of the store, by copy-on-write: before each write, the store has `keep` save the former values of its
 * keys, in memory or, if they are many, in a scratch database. A read prefers a saved value to the live one. It asks
 * the live store first, as a write may land meanwhile. LevelDB's own snapshots are not safe to hold; see
 * `BriefSnapshots`.
 */
export class ReadView implements Reader {
  readonly postings: PostingLogs;
  readonly #live: Reader;
  readonly #overflow: Overflow;
  #inMemory = new Map<string, string>();
  #size = 0;
  #onDisk: LevelStore | undefined;

  constructor(live: Reader, overflow: Overflow) {
    this.postings = live.postings;
    this.#live = live;
    this.#overflow = overflow;
  }

  get(key: string): string | undefined {
    if (key.startsWith(WORK)) return undefined;
    const current = this.#live.get(key);
    return (this.#inMemory.get(key) ?? this.#onDisk?.get(key) ?? current) || undefined;
  }

  async getMany(keys: string[]): Promise<(string | undefined)[]> {
    const current = await this.#live.getMany(keys);
    const former = await this.#formerValues(keys);
    return keys.map((key, at) => (key.startsWith(WORK) ? undefined : (former[at] ?? current[at]) || undefined));
  }

  async *scan(range: Range): AsyncGenerator<Entry[]> {
    if (range.gte.startsWith(WORK)) return;
    const former = (part: Range) => this.#scanFormer(part);
    for await (const entries of mergedScan((all) => this.#live.scan(all), former, range))
      yield entries.filter(isPresent);
  }

  /**
   * Saves the present values of these keys, unless earlier ones are saved. Must have ended before the keys are written.
   */
  async keep(keys: readonly string[]): Promise<void> {
    const visible = keys.filter((key) => !key.startsWith(WORK));
    const [former, current] = await Promise.all([this.#formerValues(visible), this.#live.getMany(visible)]);
    visible.forEach((key, at) => {
      if (former[at] !== undefined) return;
      this.#inMemory.set(key, current[at] ?? ABSENT);
      this.#size += key.length + (current[at]?.length ?? 0) + ENTRY_ALLOWANCE;
    });
    if (this.#size > MAX_IN_MEMORY) await this.#moveToDisk();
  }

  async dispose(): Promise<void> {
    if (!this.#onDisk) return;
    await this.#onDisk.close();
    await rm(this.#overflow.folder, { recursive: true, force: true });
  }

  async #moveToDisk(): Promise<void> {
    this.#size = 0;
    try {
      this.#onDisk ??= await this.#overflow.open(this.#overflow.folder);
      await this.#onDisk.write(this.#inMemory);
      this.#inMemory = new Map();
    } catch {
      // On a full disk the values stay in memory, or the store could not be written until this view is released.
    }
  }

  async #formerValues(keys: string[]): Promise<(string | undefined)[]> {
    const inMemory = this.#inMemory;
    const onDisk = await this.#onDisk?.getMany(keys);
    return keys.map((key, at) => inMemory.get(key) ?? onDisk?.[at]);
  }

  #scanFormer(range: Range): AsyncIterable<Entry[]> {
    const inMemory = this.#inMemory;
    const within = ({ gte, lt }: Range): Entry[][] => {
      const entries: Entry[] = [];
      inMemory.forEach((value, key) => {
        if (compareKeys(key, gte) >= 0 && compareKeys(key, lt) < 0) entries.push([key, value]);
      });
      return entries.length > 0 ? [entries.sort(([a], [b]) => compareKeys(a, b))] : [];
    };
    return mergedScan((all) => this.#onDisk?.scan(all) ?? [], within, range);
  }
}
