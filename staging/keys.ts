import { sortable } from './open-level.js';
import type { Run, Timestamp } from './types.js';

/** The log's key layout. Names of sources hold no slash. */
export const keys = {
  format: 'format',
  clock: 'clock',
  totals: 'totals',
  probe: 'probe',
  checkpoints: 'checkpoint/',
  checkpoint: (source: string) => `checkpoint/${source}`,
  runs: 'run/',
  run: (id: Timestamp) => `run/${sortable(id)}`,
  allEnds: 'end/',
  ends: (source: string) => `end/${source}/`,
  end: (source: string, end: Timestamp) => `end/${source}/${sortable(end)}`,
  headers: (run: Timestamp) => `header/${sortable(run)}/`,
  header: (run: Timestamp, chunk: Timestamp) => `header/${sortable(run)}/${sortable(chunk)}`,
  runOf: (chunk: Timestamp) => `run-of/${sortable(chunk)}`,
  body: (chunk: Timestamp) => `body/${sortable(chunk)}`,
  name: (source: string, name: string) => `name/${source}/${name}`,
  allUnended: 'unended/',
  unended: (source: string) => `unended/${source}/`,
  unendedRun: ({ source, id }: Run) => `unended/${source}/${sortable(id)}`,
  parts: (run: Timestamp) => `part/${sortable(run)}/`,
  part: (run: Timestamp, part: number) => `part/${sortable(run)}/${sortable(part)}`,
};
