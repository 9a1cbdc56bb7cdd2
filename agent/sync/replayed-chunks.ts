import type { Timestamp } from '../../staging/types.js';
import type { Replaying } from '../state/job.js';
import type { Step } from './step.js';

export function noteReplayed({ state, job }: Step, { replay }: Replaying, chunk: Timestamp, isWhole: boolean): void {
  const chunks = state.replayedChunks(job.revision);
  if (chunks.get(chunk)) return;
  replay.chunks = (replay.chunks ?? 0) + 1;
  chunks.put(chunk, [replay.chunks, isWhole]);
}

export function noteSkipped({ state, job }: Step, chunk: Timestamp, positions: readonly string[]): void {
  const skipped = state.skippedRows(job.revision);
  if (positions.length > 0) skipped.put(chunk, [...(skipped.get(chunk) ?? []), ...positions]);
}

export const isSkipped = ({ state, job }: Step, chunk: Timestamp, position = ''): boolean =>
  state.skippedRows(job.revision).get(chunk)?.includes(position) ?? false;

/**
 * Where a chunk comes in the replay, from 1; 0 if it is not read, and so lies before all that are. Timestamps would not
 * tell, since runs that are sent in parts can overlap, and their parts come in any order.
 */
export const turnOf = ({ state, job }: Step, chunk: Timestamp): number =>
  state.replayedChunks(job.revision).get(chunk)?.[0] ?? 0;

/** False also for a chunk of which only the deletions count. */
export const isReplayedWhole = ({ state, job }: Step, chunk: Timestamp): boolean =>
  state.replayedChunks(job.revision).get(chunk)?.[1] ?? false;
