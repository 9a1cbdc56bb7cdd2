import { z } from 'zod';
import { REVIEW_KINDS } from '../../state/records.js';
import { value } from '../common/shapes.js';

const texts = z.array(z.string());
const signature = { by: z.string(), at: z.string(), why: z.string().optional() };

export const decisionShape = z
  .object({
    id: z.string(),
    kind: z.string(),
    summary: z.string(),
    ...signature,
    isFinal: z.boolean(),
    withdrawn: z.object(signature).optional(),
    overruledBy: z.string().optional().describe('The later split or join that leaves nothing of this one.'),
  })
  .meta({ id: 'Decision' });

export const itemShape = z
  .object({
    id: z.string(),
    kind: z.enum(REVIEW_KINDS),
    notice: z.boolean().describe('True if it needs no answer.'),
    records: texts.describe('As source:key. A long list is cut.'),
    reason: z.string(),
    openedAt: z.string(),
    source: z.string().optional(),
    waiting: texts.optional(),
    target: z.string().optional(),
    attribute: z.string().optional(),
    chunk: z.int().optional(),
    run: z.int().optional(),
    changes: z
      .array(
        z.object({
          attribute: z.string(),
          records: z.int(),
          examples: z.array(z.object({ record: z.string(), from: value, to: value })),
          isShifted: z.boolean(),
        }),
      )
      .optional(),
    approval: z.string().optional().describe('What approving it would decide.'),
    dismissal: z.string().optional(),
    dismissed: z.boolean(),
    version: z.string().describe('Changes when the question, its records or its dismissal do.'),
  })
  .meta({ id: 'ReviewItem' });
