import { z } from 'zod';
import { saysSomething, valuesAgree } from '../identity/agreement.js';
import { attributesOf, type Claim, namesIn, observationOf, ownValue, sameValue } from '../identity/claim.js';
import { decisionIdText } from '../identity/decision.js';
import { latestPins, supersedersOf } from '../identity/merge.js';
import { type CiClass, classNamed } from '../identity/model.js';
import { type Attributes, ciIdText, compareText, type Value } from '../identity/types.js';
import { Footprints } from '../state/index-keys.js';
import type { State } from '../state/state.js';
import { firstOfEach } from '../support/batches.js';
import { standingLookup } from '../sync/core/standings.js';
import { observationOfTwinHost } from '../sync/resolve/load-neighbourhood.js';
import { type LastSeenOf, listedRecord, nameOfThing, type RowReport } from './rows.js';
import { despitePatterns, type Scope } from './scope.js';

export const conflictRow = z.object({
  ci: z.string(),
  class: z.string(),
  name: z.string(),
  attribute: z.string(),
  shown: z.unknown().describe('The value that the CI has.'),
  pin: z.string().optional().describe('The decision that sets that value, if one does.'),
  sides: z.array(listedRecord.extend({ value: z.unknown() })).describe('Every record that has a value.'),
  between: z.array(z.array(z.string())).describe('The pairs of sources that disagree.'),
});

export type ConflictRow = z.output<typeof conflictRow>;

export interface ConflictCount {
  attribute: string;
  between: string[];
  cis: number;
}

interface Side {
  claim: Claim;
  value: Value;
}

/** Where sources disagree. With one source `named`, only its disagreements count, and with more, only those among them. */
export function conflictReport(
  state: State,
  scope: Scope,
  named: readonly string[],
  lastSeenOf: LastSeenOf,
): RowReport<ConflictRow, ConflictCount[]> {
  const currentOf = withoutSuperseded(state, scope);
  const needed = Math.min(2, new Set(named).size);
  const isAsked = (pair: string[]) => pair.filter((source) => named.includes(source)).length >= needed;
  const counts = new Map<string, ConflictCount>();

  function count(attribute: string, between: string[]): void {
    const key = `${between.join('/')}/${attribute}`;
    const known = counts.get(key) ?? { attribute, between, cis: 0 };
    counts.set(key, known);
    known.cis++;
  }

  return {
    isWanted: (thing) => thing.members.some(({ source }) => source !== thing.members[0]?.source) && scope.passes(thing),
    rowsOf(thing) {
      const claims = currentOf(thing.members.map(({ claim }) => state.claims.require(claim)));
      const all = claims.map(attributesOf);
      const names = (scope.attributes.length > 0 ? scope.attributes : namesIn(all)).filter((name) => varies(all, name));
      return names.flatMap((attribute): ConflictRow[] => {
        const { sides, pairs } = despitePatterns(classNamed(scope.model, thing.class), (ciClass) =>
          disagreementOn(ciClass, attribute, claims),
        );
        const between = pairs.filter(isAsked);
        if (between.length === 0 || !thing.ci) return [];
        for (const pair of between) count(attribute, pair);
        const pin = latestPins(state.decisionsOn(thing.ci.members.map(({ claim }) => claim))).get(attribute);
        const row = {
          ci: ciIdText(thing.ci.id),
          class: thing.class,
          name: nameOfThing(scope.model, thing),
          attribute,
          shown: ownValue(thing.attributes, attribute) ?? null,
          pin: pin && decisionIdText(pin.id),
          sides: sides.map(({ claim, value }) => ({
            source: claim.source,
            key: claim.key,
            value,
            lastSeen: lastSeenOf(claim.id),
          })),
          between,
        };
        return [row];
      });
    },
    summary: () => [...counts].sort(([x, a], [y, b]) => b.cis - a.cis || compareText(x, y)).map(([, one]) => one),
  };
}

function withoutSuperseded(state: State, { model }: Scope): (claims: Claim[]) => Claim[] {
  const standingOf = standingLookup(state.standings);
  return (claims) => {
    if (claims.every((claim) => claims.find(({ source }) => source === claim.source) === claim)) return claims;
    const footprints = new Footprints(model);
    const times = claims.map((claim) => {
      const footprint = footprints.of(claim);
      return {
        id: claim.id,
        observedAt: observationOf(claim) ?? (footprint && observationOfTwinHost(state, footprint)),
      };
    });
    return claims.filter((claim) => supersedersOf(claim, claims, standingOf, times).length === 0);
  };
}

/** Most values are the same to the letter, and need no normalising. */
function varies(all: readonly Attributes[], attribute: string): boolean {
  let first: Value | undefined;
  for (const attributes of all) {
    const value = ownValue(attributes, attribute);
    if (first === undefined) first = value;
    else if (value !== undefined && !sameValue(first, value)) return true;
  }
  return false;
}

function disagreementOn(ciClass: CiClass, attribute: string, claims: readonly Claim[]) {
  const sides = claims.flatMap((claim): Side[] => {
    const value = ownValue(attributesOf(claim), attribute);
    return saysSomething(ciClass, attribute, value) ? [{ claim, value }] : [];
  });
  const pairs = sides.flatMap((a) =>
    sides
      .filter((b) => a.claim.source < b.claim.source && !valuesAgree(ciClass, attribute, a.value, b.value))
      .map((b) => [a.claim.source, b.claim.source]),
  );
  return { sides, pairs: firstOfEach(pairs, (pair) => pair.join('/')) };
}
