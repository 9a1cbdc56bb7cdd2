import type { Timestamp } from '../../staging/types.js';
import { cappedAtStaging, type Relations, type Report, sameValue } from './claim.js';
import type { Attributes, KeyRelation, Value } from './types.js';

/** What a source says about one thing, in the model's terms. */
export interface SourceRecord {
  class: string;
  key: string;
  /** Milliseconds since 1970. */
  observedAt?: number;
  /** An attribute that is absent is not reported. `null`, blank text and an empty list clear it. */
  attributes: Attributes;
  /** Absent if not reported. Otherwise it replaces the earlier relations, bar those of `unreportedRelations`. */
  relations?: KeyRelation[];
  unreportedRelations?: string[];
  /** True where the source leaves out what is unset, as UCMDB does: nothing that this feed said earlier is kept. */
  exhaustive?: boolean;
}

/** What became of one row. A row that a mapping turns into several entities gives a reading for each. */
export type Reading =
  | { kind: 'record'; record: SourceRecord }
  | { kind: 'deletion'; key: string; observedAt?: number }
  | { kind: 'skipped' }
  /** Give the key whenever the row shows one: a rejected row with a key is not gone, one without sets off the brake. */
  | { kind: 'rejected'; cause: string; key?: string };

export const observedAtOf = (reading: Reading): number | undefined =>
  reading.kind === 'record' ? reading.record.observedAt : reading.kind === 'deletion' ? reading.observedAt : undefined;

export interface ReadingBatch {
  feed: string;
  /** The file or query, as a person would look for it. */
  origin: string;
  /** The staged chunk that holds these rows. */
  chunk: Timestamp;
  /** Why the run may lack records of this feed. As a snapshot, it then drops nothing until a person approves. */
  doubt?: string;
  /** About a thousand at most. `position` reads like "line 12" or "CI 4d89…". `input` is what the mapping read. */
  rows: {
    position: string;
    reading: Reading;
    input?: Attributes;
    /** What `packRecord` makes of the record, whose attributes and relations are then left out. */
    packed?: string;
  }[];
}

export const isInFuture = (observedAt: number | undefined, chunk: Timestamp): observedAt is number =>
  observedAt !== undefined && cappedAtStaging(observedAt, chunk) !== observedAt;

/** A record with no time is never late. */
export const isBefore = (observedAt: number | undefined, others: readonly (number | undefined)[]): boolean =>
  observedAt !== undefined && others.some((other) => other !== undefined && observedAt < other);

const isBlank = (value: Value): boolean =>
  typeof value === 'string' ? value.trim() === '' : Array.isArray(value) && value.length === 0;

let latestNames = { given: [''], sorted: [''] };

/** A run's records mostly have the same fields in the same order, so the last sorting will do. */
function sortedNames(attributes: Attributes): readonly string[] {
  const given = Object.keys(attributes);
  if (!sameValue(given, latestNames.given)) latestNames = { given, sorted: given.toSorted() };
  return latestNames.sorted;
}

export function toReport(record: Omit<SourceRecord, 'key'>): Report {
  const attributes: Attributes = {};
  for (const name of sortedNames(record.attributes)) {
    const value = record.attributes[name] ?? null;
    attributes[name] = isBlank(value) ? null : value;
  }
  return {
    class: record.class,
    observedAt: record.observedAt,
    attributes,
    relations: record.relations && byType(record.relations),
    unreported: record.unreportedRelations,
    exhaustive: record.exhaustive,
  };
}

function byType(relations: readonly KeyRelation[]): Relations {
  const keys = new Map<string, Set<string>>();
  for (const { type, key } of relations) keys.set(type, (keys.get(type) ?? new Set<string>()).add(key));
  return Object.fromEntries([...keys.keys()].sort().map((type) => [type, [...(keys.get(type) ?? [])].sort()]));
}

/** The time of a row that says "never". A deletion that says so has no time, since it would always be late. */
export const NEVER_OBSERVED = Date.parse('0001-01-01T00:00:00Z');
