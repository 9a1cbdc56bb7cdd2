import { DataError } from './expression/datum.js';

/** Where a thread is in a user's mapping. It lies in shared memory, so that it can be read while the thread hangs. */
export interface Position {
  activity: 'none' | 'row' | 'loading';
  /** Counts the rows of a task, from 1. */
  row: number;
  /** The number of an expression in its mapping, or while loading that of a script. -1 before the first. */
  place: number;
  line: number;
  /** Rises while the thread's event loop turns. */
  heartbeat: number;
}

/** An expression that had to be stopped on a row. It is not evaluated for that row again. */
export interface Stop extends Pick<Position, 'row' | 'place'> {
  cause: string;
}

export class StoppedExpression extends DataError {}

const [ACTIVITY, ROW, PLACE, LINE, HEARTBEAT] = [0, 1, 2, 3, 4];
const [NONE, IN_ROW, LOADING] = [0, 1, 2];
const ACTIVITIES = ['none', 'row', 'loading'] as const;

export const newPositionCells = (): Int32Array => new Int32Array(new SharedArrayBuffer(5 * 4));

export function readPosition(shared: Int32Array): Position {
  const [activity = NONE, row = 0, place = -1, line = 0, heartbeat = 0] = shared;
  return { activity: ACTIVITIES[activity] ?? 'none', row, place, line, heartbeat };
}

let cells = newPositionCells();
let stops: readonly Stop[] = [];

/** Called by a worker before each task. */
export function reportPositionTo(shared: Int32Array, knownStops: readonly Stop[]): void {
  cells = shared;
  cells[ROW] = 0;
  stops = knownStops;
}

export const beat = (shared: Int32Array): void => void Atomics.add(shared, HEARTBEAT, 1);

export const rowsMapped = (): number => cells[ROW] ?? 0;

/** All that `map` does counts as one row, with one time limit. */
export function asOneRow<T>(map: () => T): T {
  if (cells[ACTIVITY] === IN_ROW) return map();
  cells[ROW] = rowsMapped() + 1;
  return during(IN_ROW, -1, map);
}

export const asLoading = <T>(script: number, load: () => T): T => during(LOADING, script, load);

function during<T>(activity: number, place: number, work: () => T): T {
  cells[PLACE] = place;
  cells[ACTIVITY] = activity;
  try {
    return work();
  } finally {
    cells[ACTIVITY] = NONE;
  }
}

/** Notes that an expression is about to be evaluated. Gives the cause if it was stopped on this row before. */
export function enterExpression(place: number, line: number): string | undefined {
  cells[PLACE] = place;
  cells[LINE] = line;
  if (stops.length === 0) return undefined;
  return stops.find((stop) => stop.place === place && stop.row === cells[ROW])?.cause;
}
