import { dateOf, type Timestamp } from '../../staging/types.js';
import { type Attributes, type ClaimId, compareText, type RecordRef, type Revision, type Value } from './types.js';

/** The chunk that gave a value, and the version of the mapping that read it. */
export type Origin = [chunk: Timestamp, version: string];

/** The keys of the far ends, sorted, by relation type. */
export type Relations = Record<string, string[]>;

/** All the attributes and relation types that a mapping can give one feed's records of one class. */
export interface FeedOutput {
  feed: string;
  class: string;
  /** The expression that makes the records' keys, in a form that serves only to notice an edit. */
  key?: string;
  attributes: string[];
  relations: string[];
}

/** What one feed says about a key. */
export interface Part {
  feed: string;
  class: string;
  /** Where its latest record came from. */
  origin: Origin;
  observedAt?: number;
  attributes: Attributes;
  relations?: Relations;
  /** Where the values came from that the latest record did not report. */
  carried?: Record<string, Origin>;
  carriedRelations?: Record<string, Origin>;
}

export interface Departure {
  /** `replaced`: its key now names another thing. `removed`: its whole source was. `reverted`: only such runs had it. */
  why: 'deleted' | 'dropped' | 'replaced' | 'expired' | 'removed' | 'reverted';
  revision: Revision;
  at: number;
  /** The replay or revert that has changed the claim's values since. */
  corrected?: Revision;
}

/** A source's latest word on one key. A gone claim keeps its values, so that the thing is known if it comes back. */
export interface Claim extends RecordRef {
  id: ClaimId;
  /** In the order of the mapping's feeds. Empty if all we know is a dated deletion. */
  parts: Part[];
  /** When it last became live. */
  born: Revision;
  gone?: Departure;
  deletion?: { observedAt: number; chunk: Timestamp };
  /** Set if earlier rows do not count for this claim: its key named another thing then, or the claim had expired. */
  firstChunk?: Timestamp;
  /** The position of the first row that counts. Where it is absent, only the chunk is known. */
  firstRow?: string;
  /**
   * Set if only an edited mapping showed the key's reuse, in the rows from this chunk on. The next edit may undo it.
   */
  firstSeenFrom?: Timestamp;
}

/** One record, ready to be applied. `null` clears an attribute; one that is absent is not reported. */
export interface Report {
  class: string;
  observedAt?: number;
  attributes: Attributes;
  relations?: Relations;
  /** Relation types that were not reported, where `relations` is given. */
  unreported?: string[];
  exhaustive?: boolean;
}

export const ownValue = <T>(record: Record<string, T> | undefined, name: string): T | undefined =>
  record && Object.hasOwn(record, name) ? record[name] : undefined;

/** True if the two would be the same as JSON. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object') return false;
  if (!Array.isArray(a) || !Array.isArray(b)) return JSON.stringify(a) === JSON.stringify(b);
  return a.length === b.length && a.every((item, position) => sameValue(item, b[position]));
}

/** Sorts in place. Most lists are in order already, and `sort` is slow to find that out. */
export function inOrder(texts: string[]): string[] {
  for (let at = 1; at < texts.length; at++) if ((texts[at - 1] as string) > (texts[at] as string)) return texts.sort();
  return texts;
}

/** The field names that any of the records has, sorted. */
export function namesIn(records: readonly object[]): string[] {
  const [first = {}] = records;
  const names = Object.keys(first);
  let further: Set<string> | undefined;
  for (let at = 1; at < records.length; at++) {
    for (const name in records[at]) if (!Object.hasOwn(first, name)) further = (further ?? new Set()).add(name);
  }
  return inOrder(further ? [...names, ...further] : names);
}

export const classNameOf = (claim: Pick<Claim, 'parts'>): string | undefined => claim.parts[0]?.class;

/** How far a source's clock may be ahead of ours. */
const MAX_CLOCK_SKEW = 5 * 60_000;

/** A time in the future would make every later record look late, so it counts as the time when its chunk was staged. */
export function cappedAtStaging(observedAt: number, chunk: Timestamp): number {
  const stagedAt = dateOf(chunk).getTime();
  return observedAt > stagedAt + MAX_CLOCK_SKEW ? stagedAt : observedAt;
}

/** The latest time at which its source says that it saw the thing, if the source gives times. */
export function observationOf({ parts }: Pick<Claim, 'parts'>): number | undefined {
  let latest: number | undefined;
  for (const { observedAt, origin } of parts) {
    if (observedAt !== undefined) latest = Math.max(latest ?? -Infinity, cappedAtStaging(observedAt, origin[0]));
  }
  return latest;
}

export const versionOf = (claim: Claim): string => claim.parts[0]?.origin[1] ?? '';

export function attributesOf({ parts }: Pick<Claim, 'parts'>): Attributes {
  if (parts.length === 1 && parts[0]) return parts[0].attributes;
  return Object.assign({}, ...parts.map(({ attributes }) => attributes).reverse());
}

export function farKeysOf({ parts }: Pick<Claim, 'parts'>, type: string): string[] {
  return [...new Set(parts.flatMap(({ relations }) => ownValue(relations, type) ?? []))];
}

export function relationsOf({ parts }: Claim): [type: string, key: string][] {
  const all: [string, string][] = [];
  for (const { relations } of parts)
    for (const type in relations) for (const key of relations[type] ?? []) all.push([type, key]);
  return all;
}

export function originOf({ parts }: Pick<Claim, 'parts'>, attribute: string): Origin | undefined {
  const part = parts.find(({ attributes }) => Object.hasOwn(attributes, attribute));
  return part && (ownValue(part.carried, attribute) ?? part.origin);
}

/** True if identification and merge would see no difference. */
export function sameContent(a: Claim, b: Claim): boolean {
  return !a.gone === !b.gone && sameValue(contentOf(a), contentOf(b));
}

export const contentOf = ({ parts }: Claim) =>
  parts.map((part) => [part.class, sortedEntries(part.attributes), sortedEntries(part.relations ?? {})]);

const sortedEntries = <T>(record: Record<string, T>) => Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));

/** What a feed says after one more record. Of what the record leaves out, only what its mapping still writes is kept. */
export function updatePart(
  previous: Part | undefined,
  report: Report,
  feed: string,
  origin: Origin,
  outputs: readonly FeedOutput[] = [],
): Part {
  const part: Part = {
    feed,
    class: report.class,
    origin,
    observedAt: report.observedAt ?? previous?.observedAt,
    attributes: withoutCleared(report.attributes),
    relations: report.relations && { ...report.relations },
  };
  if (!previous || report.exhaustive) return part;
  const ofFeed = outputs.filter((output) => output.feed === feed);
  const ofClass = ofFeed.filter((output) => output.class === report.class || output.class === previous.class);
  const written: Partial<Record<'attributes' | 'relations', Set<string>>> = {};
  const hasLeftMapping = (kind: keyof typeof written, name: string, [, version]: Origin) => {
    if (version === origin[1] || ofFeed.length === 0) return false;
    written[kind] ??= new Set(ofClass.flatMap((output) => output[kind]));
    return !written[kind].has(name);
  };
  for (const [name, value] of Object.entries(previous.attributes)) {
    if (Object.hasOwn(report.attributes, name)) continue;
    const from = ownValue(previous.carried, name) ?? previous.origin;
    if (hasLeftMapping('attributes', name, from)) continue;
    part.attributes[name] = value;
    part.carried ??= {};
    part.carried[name] = from;
  }
  for (const [type, keys] of Object.entries(previous.relations ?? {})) {
    if (report.relations && (!report.unreported?.includes(type) || Object.hasOwn(report.relations, type))) continue;
    const from = ownValue(previous.carriedRelations, type) ?? previous.origin;
    if (hasLeftMapping('relations', type, from)) continue;
    part.relations ??= {};
    part.relations[type] = keys;
    part.carriedRelations ??= {};
    part.carriedRelations[type] = from;
  }
  return part;
}

function withoutCleared(attributes: Attributes): Attributes {
  const kept: Attributes = {};
  for (const name in attributes) if (attributes[name] !== null) kept[name] = attributes[name] as Value;
  return kept;
}

export const hasValues = ({ attributes, relations = {} }: Part): boolean => namesIn([attributes, relations]).length > 0;

/** A part without its time, and with only the values and relations whose origin passes the test. */
export function keepValues(part: Part, counts: (origin: Origin, isCarried: boolean) => boolean): Part {
  const kept = <T>(values: Record<string, T> = {}, carried?: Record<string, Origin>) =>
    Object.fromEntries(
      Object.entries(values).filter(([name]) => {
        const origin = ownValue(carried, name);
        return counts(origin ?? part.origin, origin !== undefined);
      }),
    );
  return {
    ...part,
    observedAt: undefined,
    attributes: kept(part.attributes, part.carried),
    relations: kept(part.relations, part.carriedRelations),
  };
}

/** Sorts in place. A feed that the mapping has lost goes last. */
export function inFeedOrder(parts: Part[], feeds: readonly string[]): Part[] {
  const placeOf = ({ feed }: Part) => (feeds.includes(feed) ? feeds.indexOf(feed) : feeds.length);
  return parts.sort((a, b) => placeOf(a) - placeOf(b) || compareText(a.feed, b.feed));
}

/** Where each of a part's values and relations came from. */
export const originsOf = ({ origin, carried = {}, carriedRelations = {} }: Part): Origin[] => [
  origin,
  ...Object.values(carried),
  ...Object.values(carriedRelations),
];
