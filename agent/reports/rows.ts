import { z } from 'zod';
import { type ClaimId, labelOf, refText } from '../identity/types.js';
import type { Filtered } from './filter.js';
import type { Thing } from './walk.js';

export const listedRecord = z.object({
  source: z.string(),
  key: z.string(),
  lastSeen: z.string().optional().describe("The source's own time, or else when a run last listed the record."),
});

export type LastSeenOf = (claim: ClaimId) => string | undefined;

/** A report that lists things or findings. It adds up the rows that it has made. */
export interface RowReport<Row, Summary> {
  isWanted(thing: Filtered): boolean;
  rowsOf(thing: Thing): Row[];
  summary(): Summary;
}

export const nameOfThing = ({ attributes, members: [first] }: Thing): string =>
  labelOf(attributes, first && refText(first));
