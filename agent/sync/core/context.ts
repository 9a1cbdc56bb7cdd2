import type { Timestamp } from '../../../staging/types.js';
import type { Claim } from '../../identity/claim.js';
import type { Model } from '../../identity/model.js';
import type { TwinPolicy } from '../../identity/neighbourhood.js';
import type { SourceRecord } from '../../identity/reading.js';
import type { CiId, ClaimId, Revision } from '../../identity/types.js';
import type { Store } from '../../state/store.js';

export interface SourcePolicy extends TwinPolicy {
  priority: number;
  staleAfter?: number;
  expireAfter: number;
  brake: BrakeLimits;
  changeBrake: ChangeLimits;
}

export interface ChangeLimits {
  percent: number;
  moreThan: number;
  /** The changes of delta runs within so long add up. */
  window?: number;
}

export interface Progress {
  stage: string;
  done: number;
  total?: number;
}

export type AlertOutcome = 'created' | 'updated' | 'unchanged';

/** Takes one alert. `name` is unique within its chunk, and an alert that was taken before is `unchanged`. */
export type TakeAlert = (record: SourceRecord, place: { name: string; row: number }) => AlertOutcome;

/** Where a run's alerts go. All that `fill` takes is stored in one write, so a kill repeats none and loses none. */
export type AlertSink = (
  batch: { source: string; chunk: Timestamp; model: Model; isReplay: boolean },
  fill: (take: TakeAlert) => Promise<void>,
) => Promise<void>;

/** What an operation on the store works with. A dry run differs only in `store`, `alerts` and `targets`. */
export interface SyncContext {
  store: Store;
  alerts: AlertSink;
  /** In the order of the configuration. */
  sources: ReadonlyMap<string, SourcePolicy>;
  /** Whose outboxes to fill. */
  targets: readonly string[];
  now(): number;
  signal: AbortSignal;
  /** The run of a chunk that is still staged. */
  runOf(chunk: Timestamp): Timestamp | undefined;
  /** Lends a path that does not exist yet, and deletes whatever is there afterwards. */
  withScratch<T>(use: (folder: string) => Promise<T>): Promise<T>;
  /** Lets a daemon answer its callers between two pieces of work. */
  giveWay(): Promise<void>;
  onProgress?(progress: Progress): void;
  onChange?(ci: CiId): void;
  onClaim?(before: Claim | undefined, after: Claim): void;
  /** Is told when a job changes the content of a stored claim. */
  onRewrite?(claim: ClaimId, revision: Revision): void;
}

export interface BrakeLimits {
  majorPercent: number;
  majorAtLeast: number;
  minorPercent: number;
  minorMoreThan: number;
  moreThan: number;
}

/** Why dropping so many of a feed's records needs a person's approval, if it does. */
export function exceedsLimits(dropped: number, listed: number, limits: BrakeLimits): string | undefined {
  const over = (percent: number) => dropped * 100 > listed * percent;
  if (over(limits.majorPercent) && dropped >= limits.majorAtLeast) return `more than ${limits.majorPercent}%`;
  if (over(limits.minorPercent) && dropped > limits.minorMoreThan) return `more than ${limits.minorPercent}%`;
  return dropped > limits.moreThan ? `more than ${limits.moreThan}` : undefined;
}
