import { compareText } from '../../identity/types.js';
import type { CiDiff, FieldDiff } from './ci-diff.js';

type Effects = Record<'filled' | 'changed' | 'cleared', number>;

export interface DiffCounts {
  kinds: Record<CiDiff['op'], number>;
  /** Of the CIs that exist already. The attribute that changes most comes first. */
  fields: ({ field: string } & Effects)[];
}

/** An attribute that few CIs change is shown on so many, however long the list is by then. */
const EXAMPLES_PER_FIELD = 20;

const effectOf = ({ from, to }: FieldDiff): keyof Effects =>
  from === null ? 'filled' : to === null ? 'cleared' : 'changed';

const totalOf = ({ filled, changed, cleared }: Effects): number => filled + changed + cleared;

export const isCiDiff = (item: unknown): item is CiDiff =>
  typeof Object(item).op === 'string' && Array.isArray(Object(item).fields);

/** Counts the changes of a dry run as they go by. */
export class DiffTally {
  readonly #kinds = { create: 0, update: 0, retire: 0, join: 0 };
  readonly #fields = new Map<string, Effects>();

  /** True if it belongs in a sample: it is among the first `maxOfKind` of its kind, or the first few of an attribute. */
  add({ op, fields }: CiDiff, maxOfKind = Infinity): boolean {
    let isSampled = ++this.#kinds[op] <= maxOfKind;
    for (const diff of op === 'create' ? [] : fields) {
      const effects = this.#fields.get(diff.field) ?? { filled: 0, changed: 0, cleared: 0 };
      effects[effectOf(diff)] += 1;
      this.#fields.set(diff.field, effects);
      isSampled ||= totalOf(effects) <= EXAMPLES_PER_FIELD;
    }
    return isSampled;
  }

  /** Absent if nothing was added. */
  get counts(): DiffCounts | undefined {
    if (Object.values(this.#kinds).every((count) => count === 0)) return undefined;
    const fields = [...this.#fields].map(([field, effects]) => ({ field, ...effects }));
    fields.sort((a, b) => totalOf(b) - totalOf(a) || compareText(a.field, b.field));
    return { kinds: this.#kinds, fields };
  }
}
