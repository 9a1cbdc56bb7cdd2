import { ABSENT, isPresent, mergedScan } from './merged-scan.js';
import { PostingLogs } from './posting-log.js';
import type { Range, Reader, Store, Writes } from './store.js';

/** A store that reads through to `base` and keeps every write to itself. */
export class Overlay implements Store {
  readonly postings: PostingLogs;
  readonly #base: Reader;
  readonly #changes: Store;

  constructor(base: Reader, changes: Store) {
    this.postings = new PostingLogs(base.postings);
    this.#base = base;
    this.#changes = changes;
  }

  get(key: string): string | undefined {
    return (this.#changes.get(key) ?? this.#base.get(key)) || undefined;
  }

  async getMany(keys: string[]): Promise<(string | undefined)[]> {
    const [changed, original] = await Promise.all([this.#changes.getMany(keys), this.#base.getMany(keys)]);
    return changed.map((value, position) => (value ?? original[position]) || undefined);
  }

  async *scan(range: Range): AsyncGenerator<[string, string][]> {
    const scan = mergedScan(
      (all) => this.#base.scan(all),
      (part) => this.#changes.scan(part),
      range,
    );
    for await (const entries of scan) yield entries.filter(isPresent);
  }

  write(writes: Writes): Promise<void> {
    return this.#changes.write(Array.from(writes, ([key, value]) => [key, value ?? ABSENT]));
  }

  async clear(range: Range): Promise<void> {
    for await (const entries of this.scan(range)) await this.write(entries.map(([key]) => [key, undefined]));
  }
}
