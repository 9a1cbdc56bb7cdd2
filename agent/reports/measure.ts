import { dateOf } from '../../staging/types.js';
import { saysSomething } from '../identity/agreement.js';
import { type Claim, cappedAtStaging, observationOf, ownValue, type Part, sameValue } from '../identity/claim.js';
import { type CiClass, classNamed } from '../identity/model.js';
import type { Value } from '../identity/types.js';
import { appliedModel } from '../state/applied-model.js';
import type { AttributeCount, Figure } from '../state/figure-state.js';
import type { State } from '../state/state.js';
import { DAY, isoTime } from '../support/time.js';
import type { Filtered } from './filter.js';
import { despitePatterns } from './scope.js';
import { type Thing, type Walk, walk } from './walk.js';

/** The greatest age in each band. Kept figures are counted by these, so they cannot change. */
const AGE_LIMITS = [DAY, 7 * DAY, 30 * DAY, 90 * DAY, Infinity];

export const dateText = (at: number): string => isoTime(at).slice(0, 10);

/** Counts, in one walk, which attributes the wanted things have and how old their values are. */
export async function measure(reading: Walk, now: number, isWanted: (thing: Filtered) => boolean): Promise<Figure> {
  const { state } = reading;
  const model = appliedModel(state);
  const tallies = new Map<string, ClassTally>();
  for await (const stops of walk(reading, isWanted)) {
    for (const [, thing] of stops) {
      if (!thing) continue;
      entryOf(tallies, thing.class, () => new ClassTally(state, classNamed(model, thing.class), now)).add(thing);
    }
  }
  return { date: dateText(now), groups: [...tallies.values()].flatMap((tally) => tally.groups()) };
}

function entryOf<K, V>(map: Map<K, V>, key: K, make: (key: K) => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = make(key);
    map.set(key, value);
  }
  return value;
}

const firstPartWith = (parts: readonly Part[], attribute: string): Part | undefined =>
  parts.find(({ attributes }) => Object.hasOwn(attributes, attribute));

/** The CIs of a class, or one source's records of it. */
interface Group {
  /** Its place in each attribute's `counts`. */
  index: number;
  records: number;
  attributes: AttributeCount[];
}

/** All that is kept for one attribute, so that each value takes one look-up. */
interface Column {
  /** The latest that was judged. Telling junk is slow, and a CI and its members mostly have the same value. */
  value: Value | undefined;
  isFilled: boolean;
  counts: (AttributeCount | undefined)[];
}

const newColumn = (): Column => ({ value: undefined, isFilled: false, counts: [] });

/** The counts of one class. A record counts under the class of its CI. */
class ClassTally {
  readonly #state: State;
  readonly #class: CiClass;
  readonly #now: number;
  readonly #groups = new Map<string | null, Group>();
  readonly #columns = new Map<string, Column>();

  constructor(state: State, ciClass: CiClass, now: number) {
    this.#state = state;
    this.#class = ciClass;
    this.#now = now;
  }

  add({ ci, attributes, members }: Thing): void {
    if (ci) {
      const group = this.#countRecordOf(null);
      for (const name in attributes) this.#countValue(group, name, attributes[name]);
    }
    for (const { claim } of members) this.#addClaim(this.#state.claims.require(claim));
  }

  groups(): Figure['groups'] {
    return [...this.#groups].map(([source, { records, attributes }]) => ({
      class: this.#class.name,
      source,
      records,
      attributes,
    }));
  }

  #addClaim(claim: Claim): void {
    const group = this.#countRecordOf(claim.source);
    const { parts } = claim;
    const lastSeen = observationOf(claim) ?? dateOf(this.#state.lastSeen(claim.id)).getTime();
    for (const part of parts) {
      const { attributes, carried, observedAt, origin } = part;
      const seen = observedAt === undefined ? lastSeen : cappedAtStaging(observedAt, origin[0]);
      const usualBand = this.#bandOf(seen);
      for (const name in attributes) {
        const isHidden = part !== parts[0] && firstPartWith(parts, name) !== part;
        const count = !isHidden && this.#countValue(group, name, attributes[name]);
        if (!count) continue;
        const from = carried && ownValue(carried, name);
        const band = from ? this.#bandOf(Math.min(seen, dateOf(from[0]).getTime())) : usualBand;
        count.ages[band] = (count.ages[band] ?? 0) + 1;
      }
    }
  }

  #countRecordOf(source: string | null): Group {
    const group = entryOf(this.#groups, source, () => ({ index: this.#groups.size, records: 0, attributes: [] }));
    group.records++;
    return group;
  }

  #bandOf(at: number): number {
    return AGE_LIMITS.findIndex((limit) => this.#now - at <= limit);
  }

  /** Gives the count that the value went into, unless it is blank or junk. */
  #countValue(group: Group, attribute: string, value: Value | undefined): AttributeCount | undefined {
    const column = entryOf(this.#columns, attribute, newColumn);
    if (column.value !== value && !sameValue(column.value, value)) {
      column.value = value;
      column.isFilled = this.#saysSomething(attribute, value);
    }
    if (!column.isFilled) return undefined;
    let count = column.counts[group.index];
    if (!count) {
      count = { attribute, filled: 0, ages: AGE_LIMITS.map(() => 0) };
      column.counts[group.index] = count;
      group.attributes.push(count);
    }
    count.filled++;
    return count;
  }

  #saysSomething(attribute: string, value: Value | undefined): boolean {
    return despitePatterns(this.#class, (ciClass) => saysSomething(ciClass, attribute, value));
  }
}
