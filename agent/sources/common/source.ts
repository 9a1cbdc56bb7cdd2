import type { Chunk, ChunkHeader, CompleteRun, Delta, RunWriter } from '../../../staging/types.js';
import type { FeedOutput } from '../../identity/claim.js';
import type { ReadingBatch } from '../../identity/reading.js';
import type { Log } from '../../support/log.js';
import type { Intake } from './intake.js';

/** A complete run as it lies in staging. Both can be walked any number of times. */
export interface StagedRun {
  headers(): AsyncIterable<ChunkHeader>;
  chunks(): AsyncIterable<Chunk>;
}

/** True if the format of the run's first chunk has this prefix. */
export async function startsWithFormat(run: StagedRun, prefix: string): Promise<boolean> {
  for await (const { format } of run.headers()) return format.startsWith(prefix);
  return false;
}

/** Turns a source's staged chunks into records with one version of its mapping. It never calls the source. */
export interface RunReader {
  /** Changes whenever the same chunks could give other records. */
  readonly version: string;
  /** Every feed of the mapping, in its order. Where two feeds disagree about a key, the earlier one wins. */
  readonly feeds: readonly string[];
  /** One for each entity of the mapping. Native records may carry anything, so their feed has none. */
  readonly outputs: readonly FeedOutput[];
  /** The feeds that a run speaks for, even with no rows. Throws a `BridgeError` if it has data that none matches. */
  feedsOf(run: StagedRun): Promise<string[]>;
  /**
   * The same run always gives the same batches. A bad row is a `rejected` reading. Throwing a `BridgeError` means that
   * the run cannot be read with this mapping: nothing changes, and it waits in staging.
   * `scratchFolder` does not exist yet, and is deleted afterwards. `withInputs` asks for each row's `input`.
   * With `packFor`, the document of the model in force, the rows that fit that model may come `packed`.
   */
  read(
    run: StagedRun,
    options: { scratchFolder: string; signal: AbortSignal; withInputs?: boolean; packFor?: string },
  ): AsyncIterable<ReadingBatch>;
  /** Loads the mapping's scripts, which making a source does not. Throws `InvalidFiles`. */
  checkScripts?(): Promise<void>;
}

/** What a source keeps between starts, as JSON. */
export interface SourceNotes {
  get<T>(name: string): T | undefined;
  set(name: string, value: unknown): Promise<void>;
  /** All or nothing. `undefined` deletes a note. */
  setAll(notes: Iterable<[name: string, value: unknown]>): Promise<void>;
}

/** What the agent lends a source. In a dry run, `stage` and `notes` write to throwaway copies. */
export interface SourceHost {
  /** Stages one run, complete only if `fill` returns. */
  stage(options: { snapshot: boolean }, fill: (writer: RunWriter) => Promise<void>): Promise<CompleteRun>;
  notes: SourceNotes;
  log: Log;
  signal: AbortSignal;
}

/** What a source is lent to fetch a run. */
export interface FetchingHost extends SourceHost {
  /** Lends a folder that does not exist yet, and deletes it afterwards. */
  withScratch<T>(use: (folder: string) => Promise<T>): Promise<T>;
}

export interface PushRequest {
  /** `name` is the file's own name; `path` may be a temporary copy. */
  files: readonly { name: string; path: string }[];
  /** If true, change nothing at the source: deploy, trigger and acknowledge nothing. */
  dryRun: boolean;
  /** Asks a source that would send only its changes for everything. */
  full?: boolean;
  onNotice?(notice: PushNotice): void;
}

/** What a source has to add to the report of a push. */
export interface PushNotice {
  warnings: string[];
  /** The names of the files that it took. */
  files?: string[];
  /** The source's own account of the job that it ran. */
  job?: Record<string, string | number>;
}

export interface ServingHost extends FetchingHost, StreamHost {
  /**
   * Runs `stageRuns` when no other push of this source is under way, then applies and delivers what it staged.
   * Never rejects: a failure is logged and shown by `status`. Resolves to whether `stageRuns` succeeded.
   * With `isCheck` it only tries the connection, so its success does not end the failure of a run.
   */
  push(stageRuns: () => Promise<unknown>, options?: { isCheck: boolean }): Promise<boolean>;
  /** Has what is staged applied soon. It waits for nothing, so that a stream's staging can outrun identification. */
  staged(): void;
  /** A failure for `status` and, once for each cause, the log. `undefined` says that it is over. */
  report(error: unknown): void;
}

export type Facts = Record<string, string | number | boolean>;

/** Sources only append to staging. Making one reads and checks its mapping files, and touches nothing else. */
export interface Source {
  /** The files and folders that it was made from. When one of them is saved, the agent makes the source anew. */
  readonly files: readonly string[];
  /** Present if data is posted to it over HTTP. */
  readonly intake?: Intake;
  reader(): RunReader;
  /** A push by hand. Throws a `BridgeError` if the source fails, a `UsageError` if the request does not suit it. */
  push(request: PushRequest, host: FetchingHost): Promise<void>;
  /**
   * Pushes by itself, on a schedule or as data arrives. Resolves once `host.signal` is aborted and it has stopped.
   * After a pause it is called again.
   */
  serve(host: ServingHost): Promise<void>;
  /** Facts for `status`, such as the next scheduled run. Calls nothing. */
  describe(notes: SourceNotes): Facts;
  /** More of them, for which it must ask its broker. It gives up within seconds, and never rejects. */
  measure?(signal: AbortSignal): Promise<Facts>;
  close(): Promise<void>;
}

/** A source that reads a topic or a queue. Only these can be made and deleted as channels. */
export interface StreamSource extends Source {
  push(request: PushRequest, host: FetchingHost & StreamHost): Promise<void>;
  /** Makes what it needs at the broker, then calls `keep`. If either fails, what it made is removed again. */
  establish?(host: Pick<SourceHost, 'signal' | 'notes'>, keep: () => Promise<void>): Promise<void>;
  /** Stages what is left at the broker, then removes what it had there. Resolves to the names of what it removed. */
  dismantle?(host: SourceHost & StreamHost, warn: (warning: string) => void): Promise<string[]>;
}

/** What a source of messages needs of its `SourceHost`: these parts of `Staging`, bound to that source. */
export interface StreamHost {
  /** Throws if the disk is too short for anything to be staged. */
  requireRoom(): void;
  /** One synced write. Only once it resolves may the messages be acknowledged. */
  stageDelta(delta: Delta): Promise<CompleteRun>;
  /** Throws unless a run of so many bytes can be written now. It stages nothing. */
  probeStaging(bytes: number): Promise<void>;
  /** The last one that was staged. */
  checkpoint(): string | undefined;
}
