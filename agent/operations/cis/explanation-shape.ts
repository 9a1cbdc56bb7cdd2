import { z } from 'zod';
import { exportedCiShape, fieldDiffs, value } from '../common/shapes.js';
import { decisionShape, itemShape } from '../review/review-shapes.js';

const [text, maybeText] = [z.string(), z.string().optional()];
const listOf = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape));

const offer = { value, ref: text, source: text, chunk: z.number(), origin: maybeText, at: text };

export const explanationShape = z
  .object({
    label: text,
    ci: exportedCiShape.optional(),
    version: text.describe('Changes when its members, or the decisions on them, do.'),
    held: maybeText.describe('Why the record has no CI.'),
    gaps: z.array(text).describe('What could not be worked out.'),
    members: listOf({
      ref: text,
      class: maybeText,
      feeds: z.array(text),
      mappingVersion: text,
      lastSeen: maybeText,
      lastLoaded: maybeText,
      gone: z.object({ why: text, at: text }).optional(),
      matches: listOf({ with: text, by: text, rank: z.number(), takeover: z.boolean(), at: text }),
      supersededBy: maybeText,
      unusable: listOf({ attribute: text, value, why: text }),
    }),
    attributes: listOf({
      name: text,
      value,
      pin: maybeText,
      from: z.object(offer).optional(),
      losers: listOf({ ...offer, agrees: z.boolean(), why: text }),
    }),
    waitingRelations: listOf({ type: text, to: text }),
    turnedDown: listOf({ ref: text, ci: maybeText, why: text }),
    keptApart: listOf({ ref: text, ci: maybeText, label: text, decision: text }),
    decisions: z.array(decisionShape),
    review: z.array(itemShape),
    records: listOf({ target: text, record: text }),
    setAside: listOf({ target: text, kind: text, reason: text }),
    created: maybeText,
    history: listOf({ at: text, cause: text, fields: fieldDiffs }),
    hasOlderHistory: z.boolean(),
  })
  .meta({ id: 'Explanation' });
