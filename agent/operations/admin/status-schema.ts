import { z } from 'zod';
import { READINESS_KINDS } from '../../health/find-troubles.js';
import { time } from '../../mapping/alert.js';
import { type Counts, noCounts } from '../../state/job.js';

const text = z.string();
const count = z.int().min(0);
const countFields = Object.fromEntries(Object.keys(noCounts()).map((name) => [name, count]));

export const counts = z.object(countFields as Record<keyof Counts, typeof count>).meta({
  id: 'Counts',
  description: '`received` is the sum of created, updated, unchanged, held, rejected and skipped.',
});

export const troubles = z
  .array(z.object({ kind: z.enum(READINESS_KINDS), subject: text.optional(), message: text, item: text.optional() }))
  .meta({ id: 'Troubles' });

const failure = z.object({ at: time, message: text }).optional();
const atLeast = (...figures: string[]) =>
  z.array(z.enum(figures)).optional().meta({ description: 'The figures that were counted only in part.' });
const lane = { backlog: count, deadLetters: count, failure };

const sourceStatus = z.object({
  name: text,
  type: text,
  paused: z.boolean(),
  pausedSince: time.optional(),
  records: count,
  lastRun: counts.extend({ at: time }).optional(),
  waitingRuns: count,
  atLeast: atLeast('waitingRuns'),
  stale: z.boolean(),
  failure,
  stuck: text.optional(),
  heldRun: z.int().optional().describe('The run that the change brake holds.'),
  brokenEdit: text.optional(),
  details: z.record(text, z.union([text, z.number(), z.boolean()])),
});

const targetStatus = z.object({
  name: text,
  type: text,
  paused: z.boolean(),
  isCmdb: z.boolean().meta({ description: 'It holds records, which a plan can compare.' }),
  queued: count.meta({ description: 'The CIs with a change that has not reached it.' }),
  oldestQueued: time.optional(),
  refused: count,
  refusals: z.array(text).meta({ description: 'The first few, each with its CI and the reason.' }),
  waiting: count,
  atLeast: atLeast('queued', 'refused', 'waiting'),
  failure,
});

export const statusSchema = z
  .object({
    daemon: z.boolean(),
    troubles,
    cis: z.object({ active: count, missing: count }),
    held: count,
    review: z.record(text, count).meta({ description: 'The open questions, by kind.' }),
    notices: z.record(text, count).meta({ description: 'The open notices, by kind.' }),
    atLeast: atLeast('review', 'notices'),
    staging: z.object({ runs: count, chunks: count, bytes: count }),
    sources: z.array(sourceStatus),
    targets: z.array(targetStatus),
    tickets: z.object({ open: count }),
    events: z.object({
      queue: z.object({ new: count, inProgress: count, error: count }),
      bus: text.optional(),
      topics: count,
      listeners: count,
      subscribers: z.array(z.object({ subscriber: text, ...lane })),
    }),
    escalation: z.object({ rules: count, pools: z.array(z.object({ pool: count, kinds: z.array(text), ...lane })) }),
    warnings: z.array(text),
  })
  .meta({ id: 'Status' });
