import { z } from 'zod';
import { duration } from '../../support/setting-fields.js';

interface Defaults {
  batchSize: number;
  concurrency: number;
  settleTime: string;
}

/** The keys that the engine reads, beside `mapping`. */
export const cmdbFields = ({ batchSize, concurrency, settleTime }: Defaults) => ({
  batchSize: z.int().min(1).max(1000).default(batchSize).describe('Entries in one bulk request.'),
  concurrency: z.int().min(1).max(32).default(concurrency).describe('Requests under way together.'),
  settleTime: duration
    .prefault(settleTime)
    .describe('How long to watch for the records of a create that got no answer.'),
});

export type CmdbSettings = z.output<z.ZodObject<ReturnType<typeof cmdbFields>>> & {
  mapping: string;
  /** For a CMDB that identifies records itself. */
  clashes?: 'wait' | 'set-apart';
};
