import { z } from 'zod';
import { labelIn } from '../identity/label.js';
import type { Model } from '../identity/model.js';
import { type ClaimId, refText } from '../identity/types.js';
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

export const nameOfThing = (model: Model, thing: Thing): string =>
  labelIn(model, thing, thing.members[0] && refText(thing.members[0]));
