import type { Timestamp } from '../../staging/types.js';
import type { Member } from '../identity/assign-ids.js';
import type { Claim, Departure, FeedOutput, Part } from '../identity/claim.js';
import type { Link } from '../identity/neighbourhood.js';
import type { CiId, ClaimId, Revision } from '../identity/types.js';

/** `received` is the sum of the next six, which count records. */
export interface Counts {
  received: number;
  created: number;
  updated: number;
  unchanged: number;
  held: number;
  rejected: number;
  skipped: number;
  /** Of `updated`: the new records that matched an existing CI. */
  merged: number;
  /** CIs that went missing. */
  retired: number;
  /** CIs that were joined into another. */
  joined: number;
  /** CIs that came of a split. */
  split: number;
  /** Claims that the brake kept from being dropped. */
  braked: number;
  /** Claims that a replay left as they were, since their chunks have expired. */
  tooOld: number;
  /** Records whose `observedAt` lay in the future, and counted as the time of staging. */
  future: number;
  /** Pieces of work that threw an error, and were set aside. */
  failed: number;
}

export const noCounts = (): Counts => ({
  received: 0,
  created: 0,
  updated: 0,
  unchanged: 0,
  held: 0,
  rejected: 0,
  skipped: 0,
  merged: 0,
  retired: 0,
  joined: 0,
  split: 0,
  braked: 0,
  tooOld: 0,
  future: 0,
  failed: 0,
});

export interface RecordRow {
  kind: 'record';
  position: string;
  key: string;
  digest: string;
  /** A `Report` as JSON. */
  report: string;
  /** True if it is certain that neither the store nor an earlier row has this key. */
  isNew: boolean;
}

export interface DeletionRow {
  kind: 'deletion';
  position: string;
  key: string;
  observedAt?: number;
}

export interface RejectedRow {
  kind: 'rejected';
  position: string;
  key?: string;
  cause: string;
}

/** A row that may change something, queued until its whole run has been read. */
export type Row = RecordRow | DeletionRow | RejectedRow;

export interface RowBatch {
  feed: string;
  origin: string;
  chunk: Timestamp;
  /** The end of the chunk's run. */
  end: Timestamp;
  rows: Row[];
  /** In a replay: a later snapshot of the feed is replayed too, so these are only the chunk's deletions. */
  isSuperseded?: boolean;
}

/** What one feed has said about a key in a replay so far. */
export type DraftFeed = Readonly<{
  feed: string;
  part?: Part;
  digest?: string;
  /** The end of the latest run that listed the key. */
  seen?: Timestamp;
  /** What becomes of the key's review item: a bad row opens it, and a good row of a later run ends it. */
  rejection?: { origin: string; chunk: Timestamp; position: string; cause: string } | 'ended' | 'as it is';
  rejectedIn?: Timestamp;
  /** How many more of the key's rows that run has had rejected. */
  moreRejected?: number;
}>;

/** What a replay has made of one key so far. Only `KeyDraft` changes it, and explains its states. */
export type Draft = Readonly<{
  feeds: readonly DraftFeed[];
  isApplied?: boolean;
  /** Of the latest record. */
  class?: string;
  /** Stored values are void if their chunk is replayed before the one with this number: deleted, or another thing's. */
  voidBefore?: number;
  deletion?: Claim['deletion'];
  /** True once the stored claim's first row has come. */
  hasBegun?: boolean;
  /** True once a record has come that was rejected in its run. */
  hasNewRow?: boolean;
  /** The parts that a deletion has ended, until a record follows. */
  deleted?: Part[];
  /** Replaces the stored claim's first row. Empty if the claim is to have none. */
  start?: Pick<Claim, 'firstChunk' | 'firstRow' | 'firstSeenFrom'>;
  isFormerThing?: boolean;
  isNewThing?: boolean;
  /** Whether the latest record that can be traced had another key under the old mapping. Absent if none can. */
  hasMoved?: boolean;
  /** With `isNewThing`, if the stored claim was the thing before: its parts as they were until the key was reused. */
  former?: Part[];
  hasFailed?: boolean;
}>;

/** All that is needed to make a CI of a claim whose values nobody else holds. */
type LoneClaim = [id: ClaimId, key: string, relations?: [type: string, key: string][]];

/** A claim that left a CI, with its standing there. Without `from`, it had no CI and got one. */
export interface Move {
  claim: ClaimId;
  from?: { ci: CiId } & Pick<Member, 'since' | 'formerly'>;
}

/** The entries of each of a job's queues. */
export interface Work {
  rows: RowBatch;
  /** The keys of which a replay has a draft. */
  drafted: string[];
  /** Claims that a feed listed. With `repeatedIn`, that chunk only repeated their last records. */
  seen: { feed: string; end: Timestamp; claims: ClaimId[]; repeatedIn?: Timestamp };
  /** In a revert: the claims whose keys have a timeline to store. */
  timelines: ClaimId[];
  /** In a revert: claims whose matches since the undone job must be earned again. */
  doubted: ClaimId[];
  /** In a revert: what an undone job has moved. */
  moved: Move[];
  /** In a revert: claims that may have to be held, now that all else is resolved. */
  alone: ClaimId[];
  /** In a revert: the matches that an undone job ended. */
  cut: Link[];
  /** Claims to take off all their feeds or, where `feeds` is given, each off its own list of them. */
  drop: { why: Departure['why']; claims: ClaimId[]; feeds?: string[][] };
  /** Claims that could not be indexed when the model was applied, for another try. */
  unindexed: ClaimId[];
  /** Index keys whose sharing may have changed. */
  values: string[];
  /** Claims to resolve. */
  changed: ClaimId[];
  /** New claims whose values nobody held. Those that collide later are in `changed` too, which goes first. */
  lone: { source: string; claims: LoneClaim[] };
  /** Claims that depend on where others end up, and so go last. */
  dependent: ClaimId[];
  /** CIs whose claims were due to expire when they were resolved. */
  expiring: CiId[];
  /** The claim of each row that had no CI. Whether the row counts as created, merged or held shows at the end. */
  unplaced: ClaimId[];
}

export type QueueName = keyof Work;

export const itemsOf = (entry: Work[QueueName]): readonly unknown[] =>
  Array.isArray(entry) ? entry : 'rows' in entry ? entry.rows : entry.claims;

/** A queue's entry with only some of its items. */
export function partOf<Entry extends Work[QueueName]>(entry: Entry, from: number, to: number): Entry {
  const items = itemsOf(entry).slice(from, to);
  if (Array.isArray(entry)) return items as Entry;
  if ('rows' in entry) return { ...entry, rows: items };
  return { ...entry, claims: items, ...('feeds' in entry && { feeds: entry.feeds?.slice(from, to) }) };
}

/** The part of a job that takes in a run, or replays several. */
export interface Ingestion {
  source: string;
  version: string;
  /** All feeds of the mapping, in its order. */
  feeds: string[];
  outputs?: FeedOutput[];
  /** The feeds that the run covers. */
  present?: string[];
  /** The feeds that are listed in full. */
  complete: string[];
  /** Why the listing cannot be trusted, whatever it would drop. */
  doubt?: string;
  /** The run, and the source's cursor afterwards. Absent in a replay. */
  run?: Timestamp;
  end?: Timestamp;
  replay?: {
    /** The earliest run that is replayed. */
    first: { end: Timestamp };
    /** True if no other mapping has read a run of the source since its last replay. Absent if that is not known. */
    isSameMapping?: boolean;
    /** True if the mapping's key expressions differ from those that made the claims, or if that is not known. */
    mayMoveKeys?: boolean;
    /** Set if the mapping has gained exactly one feed, which may be a former feed under a new name. */
    newFeed?: string;
    /** True if a live claim stays as it was, since its rows were rejected. */
    hasLeftClaims?: boolean;
    /** How many chunks the replay has read. */
    chunks?: number;
  };
  swept?: boolean;
  /** What the sweep found, for the undo log. */
  judged?: { feeds: string[]; objection?: Objection };
  /** How many rows are queued whose keys have a claim. Only those can overwrite anything. */
  knownRows?: number;
}

export type Replaying = Ingestion & Required<Pick<Ingestion, 'replay'>>;

export const isReplay = (ingestion: Ingestion): ingestion is Replaying => ingestion.replay !== undefined;

/** The values of one attribute that did not fit its datatype. Their records were taken without them. */
export interface ColumnMisfit {
  feed: string;
  attribute: string;
  records: number;
  /** The chunk of the first, and its place and cause in words. */
  chunk: Timestamp;
  position?: string;
  first: string;
}

/** The one operation that is changing the store. It is saved with each of its steps, and resumed after a kill. */
export interface Job {
  revision: Revision;
  at: number;
  /** For the history of the CIs that it changes. */
  cause: string;
  /** Whose run, replay, revert or removal it is. */
  source?: string;
  /** Ids above these were given out by this job. */
  before: { claims: ClaimId; cis: CiId };
  /** `offset` counts the items that are done of an entry which is taken in pieces. */
  queues: Partial<Record<QueueName, { taken: number; added: number; offset?: number }>>;
  outboxPages: number;
  /** Absent in a job that keeps no undo log: one that frees CIs, or that release 0.1.0 began. */
  undoPages?: number;
  counts: Counts;
  /** The first few rejections, in words. */
  rejections: string[];
  /** The review item of the last rejected row, bar those that a person has dismissed. */
  lastRejection?: { feed: string; item: string };
  /** Where the first record stands that is dated in the future. */
  firstFuture?: string;
  misfits?: ColumnMisfit[];
  intake?: Ingestion;
  /** For the approval of a retirement: the snapshot whose drops it carries out. */
  run?: Timestamp;
  /** Set if the change brake holds the run. A dry run goes on all the same, and has no item. */
  held?: { item?: string; reason: string };
  /** Set in a revert or its withdrawal: the job from which it works anew, and the latest whose matches it undoes. */
  revert?: { since: Revision; latest: Revision; warnings: string[] } & Partial<RevertCause>;
  /** Set while claims are indexed anew: the model that they were indexed by, and the last claim done. */
  reindex?: { from: string; done: ClaimId };
  /** Identifiers whose definition changed, as class and attribute with a tab between. */
  redefined?: string[];
  /** Set once claims have begun to expire, which may be those of any source. */
  expiry?: 'under way' | 'done';
  /** Set if `tally` has thrown, and is left out. */
  tallied?: boolean;
}

/** The decision to revert, and whether it is being made or withdrawn. */
export interface RevertCause {
  decision: number;
  isWithdrawal: boolean;
}

/** Why the brake held: the snapshot lacked too much, or could not be trusted at all. */
export interface Objection {
  kind: 'size' | 'doubt';
  why: string;
}
