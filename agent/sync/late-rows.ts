import type { Timestamp } from '../../staging/types.js';
import type { Step } from './step.js';

/** The rows of a chunk that came too late. What made them late may leave staging, so a replay has to be told. */
export class LateRows {
  readonly #step: Step;
  readonly #chunk: Timestamp;
  readonly #names: Set<string>;
  readonly #suffix: string;

  /** What a replay finds late holds only for its `version` of the mapping, so that a wrong edit can be taken back. */
  constructor(step: Step, chunk: Timestamp, version?: string) {
    this.#suffix = version === undefined ? '' : `\n${version}`;
    this.#step = step;
    this.#chunk = chunk;
    this.#names = new Set(step.state.lateRows.get(chunk));
  }

  has({ position, key }: { position: string; key: string }): boolean {
    return this.#names.has(`${position}\n${key}`) || this.#names.has(`${position}\n${key}${this.#suffix}`);
  }

  add({ position, key }: { position: string; key: string }): void {
    this.#names.add(`${position}\n${key}${this.#suffix}`);
  }

  save(): void {
    if (this.#names.size > 0) this.#step.state.lateRows.put(this.#chunk, [...this.#names]);
  }
}
