import { dateOf } from '../../staging/types.js';
import { saysSomething } from '../identity/agreement.js';
import { type Claim, cappedAtStaging, observationOf, ownValue, sameValue } from '../identity/claim.js';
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

const newGroup = () => ({ records: 0, counts: new Map<string, AttributeCount>() });
const newCount = (attribute: string): AttributeCount => ({ attribute, filled: 0, ages: AGE_LIMITS.map(() => 0) });
const newVerdict = (): { value?: Value; isFilled: boolean } => ({ isFilled: false });

/** The counts of one class. A record counts under the class of its CI. */
class ClassTally {
  readonly #state: State;
  readonly #class: CiClass;
  readonly #now: number;
  readonly #groups = new Map<string | null, ReturnType<typeof newGroup>>();
  /** The latest for each attribute. Telling junk is slow, and a CI and its members mostly have the same value. */
  readonly #verdicts = new Map<string, ReturnType<typeof newVerdict>>();

  constructor(state: State, ciClass: CiClass, now: number) {
    this.#state = state;
    this.#class = ciClass;
    this.#now = now;
  }

  add({ ci, attributes, members }: Thing): void {
    if (ci) {
      const counts = this.#countRecordOf(null);
      for (const name in attributes)
        if (this.#isFilled(name, attributes[name])) entryOf(counts, name, newCount).filled++;
    }
    for (const { claim } of members) this.#addClaim(this.#state.claims.require(claim));
  }

  groups(): Figure['groups'] {
    return [...this.#groups].map(([source, { records, counts }]) => ({
      class: this.#class.name,
      source,
      records,
      attributes: [...counts.values()],
    }));
  }

  #addClaim(claim: Claim): void {
    const counts = this.#countRecordOf(claim.source);
    const { parts } = claim;
    const lastSeen = observationOf(claim) ?? dateOf(this.#state.lastSeen(claim.id)).getTime();
    for (const part of parts) {
      const { attributes, carried, observedAt, origin } = part;
      const seen = observedAt === undefined ? lastSeen : cappedAtStaging(observedAt, origin[0]);
      const usualBand = this.#bandOf(seen);
      for (const name in attributes) {
        const isHidden = part !== parts[0] && parts.find((one) => Object.hasOwn(one.attributes, name)) !== part;
        if (isHidden || !this.#isFilled(name, attributes[name])) continue;
        const from = ownValue(carried, name);
        const band = from ? this.#bandOf(Math.min(seen, dateOf(from[0]).getTime())) : usualBand;
        const count = entryOf(counts, name, newCount);
        count.filled++;
        count.ages[band] = (count.ages[band] ?? 0) + 1;
      }
    }
  }

  #countRecordOf(source: string | null): Map<string, AttributeCount> {
    const group = entryOf(this.#groups, source, newGroup);
    group.records++;
    return group.counts;
  }

  #bandOf(at: number): number {
    return AGE_LIMITS.findIndex((limit) => this.#now - at <= limit);
  }

  #isFilled(attribute: string, value: Value | undefined): boolean {
    const verdict = entryOf(this.#verdicts, attribute, newVerdict);
    if (!sameValue(verdict.value, value)) {
      verdict.value = value;
      verdict.isFilled = despitePatterns(this.#class, (ciClass) => saysSomething(ciClass, attribute, value));
    }
    return verdict.isFilled;
  }
}
