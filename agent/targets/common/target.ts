import type { RecordChoice, TargetRecordRef } from '../../identity/decision.js';
import type { Model } from '../../identity/model.js';
import type { Token } from '../../identity/profile.js';
import type { Ci, CiId, Value } from '../../identity/types.js';
import type { EncodedCi } from '../../state/encode-cis.js';
import type { Ticket } from '../../state/ticket-records.js';
import type { Log } from '../../support/log.js';
import type { Sent, SentChange } from './change.js';

/**
 * A target's view of the store. CIs are read as of the last finished operation. Writes are visible to reads at once,
 * and reach the disk together: on `commit`, or with the outbox's progress after `write` returns.
 */
export interface Ledger<Binding> {
  /** The model in force. */
  readonly model: Model;
  ci(id: CiId): Ci | undefined;
  /** True for a long-missing CI that has been deleted for good. */
  isFreed(id: CiId): boolean;
  /** Every CI, merged ones too, in batches, by rising id. */
  allCis(): AsyncIterable<Ci[]>;
  /** The active CIs that have a relation to this one. */
  referrersOf(id: CiId): CiId[];
  /** True if our sources share this value among several things, so that it identifies nothing. */
  isShared(family: string, token: Token): boolean;
  /** The open questions whether the CI is the same thing as another. */
  questionsOn(id: CiId): { item: string; other: CiId }[];
  /** The CIs of which a person has said that they are other things than this one. */
  keptApartFrom(id: CiId): CiId[];
  /** A person's latest word on which record of this target the CI is. */
  choiceFor(id: CiId): (RecordChoice & { decision: number }) | undefined;
  /** The CI that a person has chosen this record for. */
  chosenFor(record: TargetRecordRef): CiId | undefined;
  /** The CI's last outcome, if it was refused or waits. */
  setAside(id: CiId): { kind: 'refused' | 'waiting'; reason: string; forPerson?: boolean } | undefined;
  /** Has a CI offered again, though it has not changed. */
  offerAgain(id: CiId): void;

  /** Which record of the target a CI is, and what we last sent there. */
  binding(id: CiId): Binding | undefined;
  setBinding(id: CiId, binding: Binding | undefined): void;
  /** Anything else that the target must remember, as JSON under names of its choosing. */
  note<T>(name: string): T | undefined;
  setNote(name: string, value: unknown): void;

  /** Opens the review item of this CI and `topic`, or with no finding closes it. */
  report(id: CiId, topic: string, finding?: { kind: 'suspected-duplicate' | 'rejected'; reason: string }): void;
  commit(): Promise<void>;
}

export type Outcome =
  | { kind: 'created' | 'updated' | 'retired' | 'unchanged' }
  /** The target said no. The CI is kept aside with the reason and offered again later; others go on. */
  | { kind: 'refused'; reason: string }
  /**
   * Something is left that needs another CI to be delivered first. It is offered again once the outbox is drained.
   * `done` is what this call did achieve. With `forPerson`, only a decision or an edit of the target is likely to help.
   */
  | { kind: 'waiting'; reason: string; done?: 'created' | 'updated'; forPerson?: true; candidates?: Lookalike[] };

/** A record that a waiting CI may be, named as the target's users know it. */
export interface Lookalike {
  record: string;
  label?: string;
}

export interface TargetContext {
  log: Log;
  signal: AbortSignal;
  /** Does not exist yet, and is deleted after the session. */
  scratchFolder: string;
  /** To be called at each answer, if one write takes many requests. A long silence counts as a hang. */
  onAnswer?(): void;
}

/** One pass over the outbox. */
export interface TargetSession {
  /**
   * Makes the target agree with these CIs, at most a thousand, and answers for each. A CI may come again, changed or
   * not, also after a kill in the middle of this call, and must never be created twice.
   * Throws a `BridgeError` if the target cannot be reached; the batch then stays in the outbox.
   */
  write(cis: readonly Ci[]): Promise<Map<CiId, Outcome>>;
  /** The same, for a target that `takesJson`. */
  writeJson?(cis: readonly EncodedCi[]): Promise<Map<CiId, Outcome>>;
  close(): Promise<void>;
}

/** One way in which a target differs from our CIs. Records are named as the target's users know them. */
export interface PlanEntry {
  action: 'create' | 'bind' | 'update' | 'retire' | 'duplicate' | 'deleted' | 'edited' | 'waiting';
  ci: CiId;
  label: string;
  record?: string;
  /** For `create`: the type of the new record. */
  type?: string;
  /** For `duplicate`: the other records of the same thing. For `waiting`: the records that it may be. */
  duplicates?: string[];
  /** For `waiting`: the first of those, with their names. */
  candidates?: Lookalike[];
  /** For `waiting` and `deleted`. */
  reason?: string;
  fields?: FieldDifference[];
}

export interface FieldDifference {
  field: string;
  from: Value;
  to: Value;
}

/** What else a plan learns. None of it is a change of a CI's record. */
export interface PlanFinding {
  /**
   * `schema`: the XML does not fit the server. `set-up`: what would be created beside the CIs' records. `refused`: a CI
   * that cannot be sent. `left-out`: a value that cannot. `kept`: `fields` in which ours give way to other people's values.
   * `unknown`: a record that no CI is. `later`: a CI that the wave leaves out.
   */
  finding: 'schema' | 'set-up' | 'refused' | 'left-out' | 'kept' | 'unknown' | 'later';
  text: string;
  ci?: CiId;
  label?: string;
  record?: string;
  field?: string;
  fields?: FieldDifference[];
}

export type PlanItem = PlanEntry | PlanFinding;

/** The part of a plan that is to be carried out now: the first `limit` CIs with a change, of those that `where` picks. */
export interface Wave {
  where?(ci: Ci): boolean;
  limit?: number;
}

export interface PlanContext extends TargetContext {
  wave?: Wave;
  /** Hears which XML the plan has read, before anything is compared. It may throw. */
  onXml?(document: string): void;
}

/** What a file or a topic has been told, and what its bindings say of that. */
export interface History {
  changes(): AsyncIterable<SentChange>;
  lastSent(id: CiId): Sent | undefined;
  noteSent(id: CiId, sent: Sent): void;
}

/** What has happened to a ticket, for a target that opens incidents. */
export interface TicketChange {
  /** The same if it comes again. */
  id: string;
  kind: 'created' | 'changed' | 'status' | 'deleted';
  /** For `changed`: the members. */
  fields: string[];
  /** As it was at that moment. */
  ticket: Ticket;
  /** False if the target's query does not ask for it. One that has an incident is followed all the same. */
  isWanted: boolean;
  /** The id of the record of the first CI that it affects, if that has one. */
  record(): Promise<string | undefined>;
}

/** Targets only read the outbox. Making one reads and checks its files, and touches nothing else. */
export interface Target<Binding = unknown> {
  /** Changes when every CI must be offered again, as after an edit of the target's XML. */
  readonly version: string;
  /**
   * True if writing costs next to nothing and a binding is a few bytes. Then CIs come by rising id, which the store
   * reads fastest, and their bindings are stored many to a page.
   */
  readonly isLight?: boolean;
  /** True if it needs CIs only as JSON, which can then be made on the other core. */
  readonly takesJson?: boolean;
  /** Opened only when there is something to deliver. */
  open(ledger: Ledger<Binding>, context: TargetContext): Promise<TargetSession>;
  /**
   * Compares every CI with what the target really holds, and writes nothing there. It reads the target's XML afresh, and
   * commits that and the bindings that it found. So on the real store, delivering every CI afterwards mends the drift.
   */
  plan?(ledger: Ledger<Binding>, context: PlanContext): AsyncIterable<PlanItem>;
  /** Deletes what the ledger has of a CI that is freed. By default, that is only its binding. */
  forget?(ledger: Ledger<Binding>, id: CiId): void;
  /** A bound record as the target's users know it. */
  recordOf?(binding: Binding): string;
  /** What a person means by `text`, a record's id or "new", and the CI that has that record. Throws a `UsageError` if that cannot be so for the CI. */
  readChoice?(
    ledger: Ledger<Binding>,
    context: TargetContext,
    ci: Ci,
    text: string,
  ): Promise<RecordChoice & { label?: string; owner?: CiId }>;
  /** The notes to store when the agent opens. */
  notesAtStart?(ledger: Pick<Ledger<Binding>, 'note'>): [name: string, value: unknown][];
  /** The path of its XML, if that has an edit which no plan has applied. */
  unappliedFile?(ledger: Pick<Ledger<Binding>, 'note'>): string | undefined;
  /** No two are of one ticket, and each may come again. Gives the error of each that failed; to throw is to fail them all. */
  fileIncidents?(changes: readonly TicketChange[], signal: AbortSignal): Promise<unknown[]>;
  /** For `restore`, if its readers know CIs by our ids. Without it, an id given out since the backup may be reused. */
  history?(ledger: Ledger<Binding>): History;
  close(): Promise<void>;
}
