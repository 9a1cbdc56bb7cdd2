import { dateOf, type Timestamp } from '../../staging/types.js';

/** How far a source's clock may be ahead of ours. */
const MAX_CLOCK_SKEW = 5 * 60_000;

/** A time in the future would make every later record look late, so it counts as the time when its chunk was staged. */
export function cappedAtStaging(observedAt: number, chunk: Timestamp): number {
  const stagedAt = dateOf(chunk).getTime();
  return observedAt > stagedAt + MAX_CLOCK_SKEW ? stagedAt : observedAt;
}

export const isInFuture = (observedAt: number | undefined, chunk: Timestamp): observedAt is number =>
  observedAt !== undefined && cappedAtStaging(observedAt, chunk) !== observedAt;

/** A record with no time is never late. */
export const isBefore = (observedAt: number | undefined, others: readonly (number | undefined)[]): boolean =>
  observedAt !== undefined && others.some((other) => other !== undefined && observedAt < other);
