import type { HttpError } from '../../http/errors.js';
import type { Attributes, CiId, Value } from '../../identity/types.js';
import { BridgeError } from '../../support/errors.js';

export type RecordId = string;

export interface RecordRef {
  type: string;
  id: RecordId;
}

export interface CmdbRecord {
  id: RecordId;
  properties: Attributes;
  /** When it was made, in ISO 8601, if the product says. It tells a record from a later one that was given the same id. */
  created?: string;
  /** Set if the CMDB has given it up as a copy of that record, so that it takes no more writes. */
  replacedBy?: RecordId;
  /** True if the CMDB has it as out of use, so that a new thing may have taken its name. */
  isRetired?: boolean;
}

export const recordText = ({ type, id }: RecordRef): string => `${type} ${id}`;

export const isSameRecord = (a: RecordRef | undefined, b: RecordRef | undefined): boolean =>
  a !== undefined && a.type === b?.type && a.id === b.id;

type Dated = Pick<CmdbRecord, 'id' | 'created'>;

/** A CMDB that gives no times counts its ids up. */
export const olderFirst = (a: Dated, b: Dated): number =>
  Date.parse(a.created ?? '') - Date.parse(b.created ?? '') || a.id.length - b.id.length || (a.id < b.id ? -1 : 1);

/** The CMDB is there, but will not run this query. */
export class QueryRefused extends BridgeError {
  /** Set if it came as an HTTP error rather than as a failure inside HTTP 200. */
  readonly status: number | undefined;

  constructor(message: string, code: string, status?: number) {
    super(message, { code });
    this.status = status;
  }
}

export interface FieldSchema {
  isRequired?: boolean;
  /** Why it cannot be written, if so. */
  readOnly?: string;
  /** The server sets it anew after every change, so it is sent only with a create. */
  isComputed?: boolean;
  /** It can be written only once the record exists. */
  isDeferred?: boolean;
  maxLength?: number;
  range?: { min: number; max: number };
  choices?: string[];
  /** For a date field: the text that it takes for a time in milliseconds. */
  dateText?(time: number): string;
}

export interface TypeSchema {
  /** As far as the server describes them. */
  fields: Map<string, FieldSchema>;
  /** Those of the fields asked for that it does not have, each with its words. */
  unknown: Map<string, string>;
  /** The names of the type's relations, if the server lists them. */
  relations?: string[];
  /** True if a record is created together with the relation to its host. */
  needsHost?: boolean;
  /** What else a person should know about the type. */
  warnings?: string[];
}

/** One end of the relations of one name. `farType` narrows them to one type at the other end. */
export interface RelationEnd {
  record: RecordRef;
  name: string;
  farType?: string;
  /** True if `record` is the second end. */
  isSecond?: boolean;
}

export interface Relationship {
  name: string;
  first: RecordRef;
  second: RecordRef;
}

export interface NewRecord {
  ci: CiId;
  properties: Attributes;
  /** With the name of the relation to it. Given if the type's schema has `needsHost`. */
  host?: RecordRef & { name: string };
  /** Whether a person has said that the CI is not the thing of that record, or not that CI. */
  isNot?(other: RecordId | CiId): boolean;
}

/** The CMDB's own rules take a new record for one that it has, and would write over that. */
export interface Collision {
  /** Absent if that record is only about to be made. */
  record?: {
    id: RecordId;
    label?: string;
    /** Why no CI can be bound to it, if so. */
    obstacle?: string;
  };
  /** By which rule, as in `they have the same name`. */
  cause: string;
  /** True if that came to light too late. */
  hasHappened?: boolean;
}

/** A value that the CMDB did not take, although it took the rest. */
export interface Declined {
  field: string;
  reason: string;
  /** What the record has in its place. */
  instead?: Value;
}

export interface RecordUpdate {
  id: RecordId;
  /** Only the fields that change. `null` clears one. */
  properties: Attributes;
  /** The record as it was read. */
  held: Attributes;
  /** The fields in which we only found our value, and so somebody else had written it. */
  found: readonly string[];
  /** Whether we wrote that value to the field, before this update. */
  isOurs(field: string, value: Value): boolean;
}

export interface EntryResult {
  ok: boolean;
  id?: RecordId;
  created?: string;
  reason?: string;
  collision?: Collision;
  declined?: Declined[];
  /** Which entry of the request it is for, if the product says. */
  position?: number;
}

export interface BulkResult {
  /** The overall status. Where it is not OK, even an entry that is may have been rolled back. */
  ok: boolean;
  /** In no known order. */
  entries: EntryResult[];
  reason?: string;
  /**
   * Set if no verdict came. `mayStillRun` if the server may not even have finished. With `positions`, only those entries
   * were in the request that got none.
   */
  lost?: { error: HttpError; mayStillRun: boolean; positions?: readonly number[] };
  /** What a create of several requests would have thrown, had it no verdicts to give. It concerns the other entries. */
  interruption?: Error;
}

/** The values that are about to be written for a CI. `record` is absent for a create. */
export interface Draft {
  ci: CiId;
  record?: CmdbRecord;
  values: Attributes;
  /** The fields in which the record has a value that is not ours. */
  foreign: string[];
}

/** What is to be written in place of a draft's value. Without a `value`, the CI counts as having none. */
export interface Amendment {
  ci: CiId;
  field: string;
  value?: Value;
  /** For a person, if the CMDB loses something by it. */
  reason?: string;
  /** True if another record has the value, or is about to. It may let go of it, in the same delivery or later. */
  isTaken?: boolean;
  /** Those records, as far as they exist. */
  holders?: RecordRef[];
  /** True if the field is to be neither written nor cleared. */
  isLeftAlone?: boolean;
  /** True if the record cannot do without the value, so that the CI is refused. */
  isFatal?: boolean;
}

/** Where `changes` has got to. It is stored as JSON, and only the driver reads it. */
export type Cursor = Record<string, Value>;

/**
 * One product's protocol, for the length of one delivery or plan. It keeps nothing on disk, and decides nothing about
 * identity. A call throws a `BridgeError` if the server cannot be reached; a write only if it surely had no effect.
 */
export interface CmdbDriver {
  /** The server's clock at its latest answer, so never ahead of it. */
  readonly time: number;
  /** True if an update may add objects, so that it must not be sent again while it may still run. */
  readonly updatesAdd?: boolean;
  describe(type: string, fields: readonly string[]): Promise<TypeSchema | QueryRefused>;
  /** The records that are new or changed since the cursor; all without one. One may come twice, or only in part. */
  changes(type: string, fields: readonly string[], cursor?: Cursor): AsyncGenerator<CmdbRecord[], Cursor>;
  /** The records that were made or changed after this time on the server's clock. */
  changedSince(type: string, time: number): Promise<RecordId[]>;
  /** Those of the records that exist. */
  read(type: string, ids: Iterable<RecordId>, fields: readonly string[]): Promise<Map<RecordId, CmdbRecord>>;
  /** The records that have each text in that field, or why the field cannot be searched. */
  findBy(type: string, field: string, texts: readonly string[]): Promise<Map<string, RecordId[]> | string>;
  /** For each end in turn, the records at the other end. */
  related(ends: readonly RelationEnd[]): Promise<(RecordId[] | QueryRefused)[]>;
  /** Says what the product's own rules, such as unique names, make of the drafts. It writes nothing. */
  vet?(type: string, drafts: readonly Draft[]): Promise<Amendment[]>;
  /** What must be created before the drafts so far can be written, such as `the manufacturer "Dell"`. */
  setUp?(): string[];
  /**
   * For a CMDB that identifies records itself: what `create` would say of each, without writing. To keep a record apart
   * from one that it `isNot`, it may decline values.
   */
  rehearse?(type: string, records: readonly NewRecord[]): Promise<EntryResult[]>;
  create(type: string, records: readonly NewRecord[]): Promise<BulkResult>;
  update(type: string, updates: readonly RecordUpdate[]): Promise<BulkResult>;
  /** All of them have one name. */
  setRelations(wanted: boolean, relationships: readonly Relationship[]): Promise<BulkResult>;
}

/** How a product's XML and records are spoken of. */
export interface Dialect {
  /** As messages call it, such as `SMAX`. */
  product: string;
  /** The root element of its XML. */
  root: string;
  /** The names of types, fields and relations go into requests unquoted, and must fit this. */
  names: { pattern: RegExp; help: string };
  /** The id is the pattern's first group. With `areGlobal`, types may overlap, and an id is one record in all of them. */
  ids: { pattern: RegExp; example: string; areGlobal?: boolean };
  /** The fields that the server sets itself. */
  reserved: readonly string[];
  /** The field by which people know a record. */
  labelField: string;
}

export const COUNTED_IDS: Dialect['ids'] = { pattern: /^0*(\d{1,15})$/, example: '12' };
