import type { Timestamp } from '../../staging/types.js';
import type { Step } from './step.js';

/** The rows of a chunk that came too late. What made them late may leave staging, so a replay has to be told. */
export class LateRows {
  readonly #step: Step;
  readonly #chunk: Timestamp;
  readonly #names: Set<string>;

  constructor(step: Step, chunk: Timestamp) {
    this.#step = step;
    this.#chunk = chunk;
    this.#names = new Set(step.state.lateRows.get(chunk));
  }

  has({ position, key }: { position: string; key: string }): boolean {
    return this.#names.has(`${position}\n${key}`);
  }

  add({ position, key }: { position: string; key: string }): void {
    this.#names.add(`${position}\n${key}`);
  }

  save(): void {
    if (this.#names.size > 0) this.#step.state.lateRows.put(this.#chunk, [...this.#names]);
  }
}
