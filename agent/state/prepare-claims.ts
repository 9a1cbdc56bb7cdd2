// The part of making a new claim that needs no store, and so can be done on the other core.
import { type Origin, type Part, updatePart } from '../identity/claim.js';
import { classNamed, type Model } from '../identity/model.js';
import type { Name } from '../identity/names.js';
import { type IdentifierValues, type Profile, profileOf } from '../identity/profile.js';
import type { Revision } from '../identity/types.js';
import { chunksOf } from '../support/batches.js';
import { CLAIM_CODEC } from './codecs.js';

/** How many claims are entered while the matches of the next ones are read. Few, to spare the garbage collector. */
const SLICE = 100;

/** Records of one chunk. */
export interface NewRecords {
  source: string;
  feed: string;
  origin: Origin;
  born: Revision;
  keys: string[];
  reports: string[];
}

/** With each identifier as its position in the class. */
type Numbered<T> = Omit<T, 'identifier'> & { identifier: number };

/** All that the indexes need of a claim. */
export type Outline = [
  ciClass: string,
  relations: Part['relations'] | null,
  identifiers: Numbered<IdentifierValues>[],
  name?: Numbered<Name>,
];

/** Claims as they are stored, but with no id yet, and their outlines as JSON. */
export interface PreparedClaims {
  texts: string[];
  outlines: string;
}

export function prepareClaims(
  { model }: { model: Model },
  { source, feed, origin, born, keys, reports }: NewRecords,
): [PreparedClaims[]] {
  const prepare = (slice: [at: number, key: string][]): PreparedClaims => {
    const texts: string[] = [];
    const outlines = slice.map(([at, key]) => {
      const part = updatePart(undefined, JSON.parse(reports[at] ?? ''), feed, origin);
      texts.push(CLAIM_CODEC.encode({ id: 0, source, key, parts: [part], born }));
      return outlineOf(model, part);
    });
    return { texts, outlines: JSON.stringify(outlines) };
  };
  return [chunksOf(keys.entries(), SLICE).map(prepare)];
}

function outlineOf(model: Model, part: Part): Outline {
  const ciClass = classNamed(model, part.class);
  const { identifiers, name } = profileOf(ciClass, part.attributes);
  const numbered = <T extends IdentifierValues | Name>(one: T) => ({
    ...one,
    identifier: ciClass.identifiers.indexOf(one.identifier),
  });
  const outline: Outline = [part.class, part.relations ?? null, identifiers.map(numbered)];
  if (name) outline.push(numbered(name));
  return outline;
}

export function profileIn(model: Model, [className, , numbered, name]: Outline): Profile {
  const ciClass = classNamed(model, className);
  const identifierOf = ({ identifier }: { identifier: number }) =>
    ciClass.identifiers[identifier] as Name['identifier'];
  return {
    family: ciClass.family,
    ciClass,
    identifiers: numbered.map((one) => ({
      identifier: identifierOf(one),
      values: one.values,
      given: one.given,
      maker: one.maker,
    })),
    name: name && { ...name, identifier: identifierOf(name) },
  };
}
