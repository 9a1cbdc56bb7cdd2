import type { Timestamp } from '../../staging/types.js';
import type { Claim, Departure, FeedOutput } from '../identity/claim.js';
import type { Link } from '../identity/neighbourhood.js';
import type { ClaimId, Revision } from '../identity/types.js';
import type { Move, Objection, Row } from './job.js';
import type { HeldRetirement } from './records.js';
import type { Table } from './table.js';
import { idOfKey } from './table-cache.js';

/** A job that has had to do with a source's claims. */
export interface LoggedJob {
  at: number;
  /** The highest id of a claim before it, and after it. */
  claims: [before: ClaimId, after: ClaimId];
  /** The source's open retirement before it. */
  retirement?: HeldRetirement;
  run?: {
    id: Timestamp;
    end: Timestamp;
    version: string;
    feeds: string[];
    /** The feeds that it listed in full, and so drops from. */
    complete: string[];
    /** Why the brake held its drops, or would have held any. */
    objection?: Objection;
    isReverted?: boolean;
  };
  /** Set for a replay that may have changed claims. `from` is the end of the first run that it read. */
  replay?: { mayMoveKeys: boolean; from: Timestamp };
  /** Set for a revert or its withdrawal: the jobs of the runs. */
  toggled?: Revision[];
}

interface Place {
  feed: string;
  chunk: Timestamp;
}

/** A row, with the claim that it was about. `isIgnored` if it was late or rejected. */
export type LoggedRow = Row & { claim: ClaimId; isIgnored?: boolean };

/** What a job was told about the claims, or did by itself, in its order. */
export type Event =
  | (Place & { kind: 'rows'; origin: string; rows: LoggedRow[] })
  /** Records of keys never seen. Each says what its claim first said, so the rows are not kept. */
  | (Place & { kind: 'new'; claims: ClaimId[] })
  | { kind: 'drop'; why: Departure['why']; claims: ClaimId[]; feeds?: string[][] };

/** What a job did to identification, in any source. */
export interface MatchNotes {
  /** The claims whose identifiers it changed, or that it ended or brought back. */
  changed: ClaimId[];
  moved: Move[];
  cut: Link[];
}

export interface UndoPages {
  /** Records that repeated the last one that was applied. They come before the job's events. */
  repeats: Place & { claims: ClaimId[] };
  events: Event;
  /** Claims as they were before they were written. */
  before: Claim[];
  matches: MatchNotes;
}

export const PAGE_KINDS = ['repeats', 'events', 'before', 'matches'] as const;

interface UndoTables {
  jobs: Table<Revision, LoggedJob>;
  /** By the mapping's version. */
  outputs: Table<string, FeedOutput[]>;
  pages<Kind extends keyof UndoPages>(kind: Kind): Table<[Revision, page: number], UndoPages[Kind]>;
}

/** All that it takes to work out one source's claims without some of its runs. It is kept as long as they are staged. */
export class UndoLog {
  readonly jobs: UndoTables['jobs'];
  readonly outputs: UndoTables['outputs'];
  readonly pages: UndoTables['pages'];

  constructor({ jobs, outputs, pages }: UndoTables) {
    this.jobs = jobs;
    this.outputs = outputs;
    this.pages = pages;
  }

  async *pagesOf<Kind extends keyof UndoPages>(kind: Kind, job: Revision): AsyncGenerator<UndoPages[Kind]> {
    for await (const [, page] of this.pages(kind).entries({ from: [job, 0], before: [job + 1, 0] })) yield page;
  }

  async *jobsFrom(from: Revision): AsyncGenerator<[Revision, LoggedJob]> {
    for await (const [key, job] of this.jobs.entries({ from })) yield [idOfKey(key), job];
  }

  /**
   * The job from which the claims must be worked out anew if this one is to be left out. That is an earlier one if a
   * run before it has been reverted since, as the claims of that time still had that run in them.
   */
  async startFor(revision: Revision): Promise<Revision> {
    let earliest = revision;
    for await (const [, { toggled = [] }] of this.jobsFrom(revision))
      for (const job of toggled) earliest = Math.min(earliest, job);
    return earliest < revision ? this.startFor(earliest) : revision;
  }
}
