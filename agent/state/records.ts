import type { Timestamp } from '../../staging/types.js';
import type { Member } from '../identity/assign-ids.js';
import type { TwinPolicy } from '../identity/neighbourhood.js';
import type { Ci, CiId, CiRelation, ClaimId, Revision, Value } from '../identity/types.js';
import type { Page } from './id-set.js';
import type { Counts, Objection, Work } from './job.js';
import type { PackedLinks } from './packed-links.js';

export interface Totals {
  revision: Revision;
  /** The highest ids given out so far. */
  claims: ClaimId;
  cis: CiId;
  decisions: number;
  active: number;
  missing: number;
  held: number;
  /** How many pieces of work are set aside. */
  failed?: number;
  /** The latest job that put stored matches to the proof: an applied model, a replay after an edit, or a revert. */
  proved?: Revision;
}

export type FeedDigest = [feed: string, digest: string];

/** All that the path for unchanged records reads: the claim's id, then each feed with its latest record's digest. */
export type KeyEntry = [claim: ClaimId, ...digests: FeedDigest[]];

/** A claim's CI, review items and decisions. */
export interface Placement {
  /** Absent while the claim is held. */
  ci?: CiId;
  /** The open review items about the claim. */
  items?: string[];
  /** The decisions in force that name the claim. */
  decisions?: number[];
  /** A CI that it had before a revert, and gets back if no other record has that. */
  left?: CiId;
}

export interface StoredCi extends Omit<Ci, 'members'> {
  /** The most senior first, gone ones too. */
  members: Member[];
  links?: PackedLinks;
  created: { revision: Revision; at: number };
  /** When its remaining claims expire, unless they are seen before. */
  expiresAt?: number;
}

export type Difference<T> = [from: T, to: T];

/** What one job did to one CI. */
export interface Change {
  /** The CI's revision before, which leads to its previous change. */
  previous: Revision;
  class?: Difference<string>;
  status?: Difference<Ci['status']>;
  mergedInto?: Difference<CiId | null>;
  attributes?: Record<string, Difference<Value>>;
  members?: Difference<string[]>;
  relations?: Difference<CiRelation[]>;
}

/** A job that has created or changed CIs. */
export interface Cause {
  at: number;
  text: string;
  /** Whose run, replay, revert or removal it was. */
  source?: string;
  run?: Timestamp;
  /** The ids of the CIs that it created. */
  created?: [first: CiId, last: CiId];
}

export const REVIEW_KINDS = [
  'mass-change',
  'retirement',
  'ambiguous',
  'suspected-duplicate',
  'unidentifiable',
  'shared-identifier',
  'rejected',
  'failed',
] as const;

export interface ReviewItem {
  /** Derived from what the item is about, so that the same finding is always the same item. */
  id: string;
  kind: (typeof REVIEW_KINDS)[number];
  /** As `source:key`. Long lists are cut; the reason gives the full count. */
  records: string[];
  reason: string;
  openedAt: number;
  source?: string;
  /** Of suspected duplicates: those of `records` that fit several of the others, and wait for the answer. */
  waiting?: string[];
  /** Set if a target opened the item. */
  target?: string;
  /** Set if only values of this attribute were rejected, and not their records. */
  attribute?: string;
  /** Of a mass change: the held run, and what it would do to each stable attribute. */
  run?: Timestamp;
  changes?: AttributeChange[];
  /** For a rejected record: where it lies in staging. */
  chunk?: Timestamp;
}

/** What is left to do of work that threw an error. */
export interface FailedWork {
  /** A claim to identify. Before that, it may have to be indexed by the applied model, or dropped. */
  claim?: ClaimId;
  index?: boolean;
  drop?: Work['drop'];
  /** An index key whose sharing is to be looked at. */
  value?: string;
  /** The job in which it last threw. */
  revision?: Revision;
}

export interface Rejection {
  feed: string;
  chunk: Timestamp;
  /** Of the row within its origin. Earlier releases did not note it. */
  position?: string;
  revision: Revision;
}

/** What the brake holds back. */
export interface HeldRetirement {
  item: string;
  objection: Objection;
  /** The snapshot that first lacked them. */
  run?: Timestamp;
  feeds: [feed: string, claims: [number, Page][]][];
}

export type KeyExpression = [feed: string, ciClass: string, digest: string];

export interface SourceProgress {
  /** The end of its latest run that has taken effect. */
  cursor: Timestamp;
  /** Every feed that lists one of its claims, or has since the source was last removed. */
  feeds: string[];
  hasRejections?: boolean;
  /** The cursor when the source was last removed, or 0. Nothing that was staged up to then counts any more. */
  removedAt?: Timestamp;
  /** The version of the mapping in use since the last replay, or "several". Release 0.1.0 did not note it. */
  version?: string;
  /** The key expressions in use since the last replay that left no claim over. Release 0.1.0 did not note them. */
  keyedBy?: KeyExpression[];
  lastRun?: { at: number; counts: Counts };
  rejectedRuns?: RejectedRuns[];
  /** A person has approved this run, and each kind of change in those that end by its time, as read with this mapping. */
  approval?: Pick<HeldRun, 'run' | 'version' | 'settles'> & {
    passes: { kind: string; until: Timestamp; run: Timestamp }[];
  };
  /** Its runs that end by this have left staging. */
  stagedFrom?: Timestamp;
  /** The end of its last run that was discarded after it had taken effect. Replays start after that. */
  discardedTo?: Timestamp;
  /** Set from a revert until the replay that must follow it. */
  isReplayDue?: boolean;
}

/** The latest runs of a feed, in which every record was rejected. */
export interface RejectedRuns {
  feed: string;
  since: number;
  records: number;
  /** The review item of the last of them. */
  item: string;
}

/** What a run did. It is kept for as long as the run is staged. */
export interface RunEffect {
  /** The CIs' history names its changes by this. */
  revision: Revision;
  at: number;
  endedAt: number;
  counts: Counts;
  /** The first few rejections, in words. */
  rejections: string[];
  /** Where the first record that is dated in the future is. */
  firstFuture?: string;
}

/** A replay, a revert or a revert's withdrawal. It is listed among the runs. */
export interface Rework extends RunEffect {
  kind: 'replay' | 'revert' | 'withdrawal';
  source: string;
  /** The revert that was decided or withdrawn. */
  decision?: number;
}

/** Why a row was rejected. Unlike its review item, it stays for as long as its chunk does. */
export interface RejectionCause {
  position: string;
  key?: string;
  cause: string;
  item: string;
}

/** The standing of the sources under which the CIs were merged, in the order of the configuration. */
export type Standings = [
  source: string,
  priority: number,
  stale: boolean,
  expireAfter: number,
  /** Absent where it is the default. */
  twins?: TwinPolicy,
][];

export interface LastError {
  at: number;
  message: string;
  code?: string;
  /** Of a check of the connection, rather than of a run. */
  isCheck?: boolean;
}

/** Why a run could not be read when that was last tried. */
export interface ReadFailure {
  run: Timestamp;
  at: number;
  message: string;
  code: string;
  hint?: string;
  /** A digest of the mapping and the model that it was tried with. */
  version: string;
  /** How often the run was tried with that version. */
  attempts: number;
}

/** What `channel create` made, with its settings as they were given, or a channel of the configuration that was deleted. */
export type ChannelRecord = { kind: 'created'; at: number; settings: Record<string, Value> } | { kind: 'deleted' };

export interface OutboxPage {
  at: number;
  cis: CiId[];
}

/** A CI that a target refused, or that waits for another. */
export interface Postponed {
  kind: 'refused' | 'waiting';
  /** It waits for a person, so the delivery of other CIs is no reason to offer it again. */
  forPerson?: true;
  /** The target's records that it may be. */
  candidates?: { record: string; label?: string }[];
  reason: string;
  at: number;
}

export interface TargetRecord {
  /** The target's version when every CI was last put in its outbox. */
  version: string;
}

/** A run that the change brake holds, with all later runs of its source. */
export interface HeldRun {
  run: Timestamp;
  item: string;
  /** A snapshot of all of these replaces it. */
  feeds: string[];
  /** A digest of the mapping, the model and the limits. If one of them changes, the run is judged anew. */
  judgedBy: string;
  /** The runs up to this one have been looked at, and none replaces it. */
  checkedTo: Timestamp;
  end: Timestamp;
  /** Of the mapping. */
  version: string;
  /** The kinds of change, each in its group, that an approval passes in the runs that wait. */
  kinds: string[];
  /** The count that starts afresh with an approval. */
  settles?: { what: 'deleted' | 'changed'; group: string };
}

/** A run that a person reverted or dismissed, or that a newer snapshot replaced while it was held. */
export type VoidRun = { why: 'reverted'; decision: number } | PassedOver;

/** Earlier releases did not note the decision that dismissed a run. */
export type PassedOver = { why: 'dismissed'; decision?: number } | { why: 'replaced' };

export interface AttributeChange {
  attribute: string;
  records: number;
  examples: { record: string; from: Value; to: Value }[];
  /** True if the new values are the old ones of other records. */
  isShifted: boolean;
}

/** Deltas of a source that came within one window of each other, and whose changes the change brake adds up. */
export interface Burst {
  firstRun: Timestamp;
  lastStagedAt: number;
  /** The last job before it. */
  after: Revision;
  /** By group, the claims of which a stable value was changed, and those that were deleted. */
  changed: [group: string, claims: [number, Page][]][];
  deleted: Burst['changed'];
  /** The changed ones again, by attribute. */
  kinds?: Burst['changed'];
  /** The claims that were made during it under keys that are older. Their deletion is no churn. */
  heirs?: [number, Page][];
  /** By group, the claims that were found to be in it. There may be more. */
  members?: Burst['changed'];
}

export const SEVERAL_VERSIONS = 'several';

export function publicCi(ci: StoredCi): Ci {
  const { id, class: ciClass, status, mergedInto, attributes, members, relations, revision } = ci;
  const live = members.filter(({ gone }) => !gone).map(({ source, key }) => ({ source, key }));
  return { id, class: ciClass, status, mergedInto, attributes, members: live, relations, revision };
}
