import { z } from 'zod';
import { type AuditEntry, AuditState, OUTCOMES, WAYS_IN } from '../../state/audit-state.js';
import { foldText } from '../../support/text.js';
import { isoTime } from '../../support/time.js';
import { firstMoment, moment } from '../common/moment.js';
import { type Call, operation } from '../common/operation.js';
import { countingDown, numberCursor, pageFrom } from '../common/paging.js';
import { pageOf } from '../common/shapes.js';

const query = z.strictObject({
  since: firstMoment.optional(),
  until: moment.optional(),
  by: z.string().optional().describe('Only what this person or token did.'),
  action: z.string().optional().describe('Only actions that start with this, such as "token".'),
  outcome: z.enum(OUTCOMES).optional(),
});

const shownEntry = z
  .object({
    id: z.int(),
    at: z.string(),
    by: z.string(),
    via: z.enum(WAYS_IN),
    role: z.string().optional(),
    address: z.string().optional(),
    account: z.string().optional(),
    action: z.string(),
    outcome: z.enum(OUTCOMES),
    details: z.record(z.string(), z.unknown()).optional(),
    error: z.string().optional(),
    count: z.int().optional().describe('How many like calls it stands for, if more than one.'),
    lastAt: z.string().optional(),
  })
  .meta({ id: 'AuditEntry' });

export type ShownEntry = z.output<typeof shownEntry>;

/** `who` is any part of a name. */
type Wanted = z.output<typeof query> & { who?: string };

/** Gives an entry as it is shown, if it fits. */
function chooser({ since, until, by, who = '', action = '', outcome }: Wanted, now: number) {
  const part = foldText(who);
  const [first, last] = [since?.(now) ?? 0, until?.(now) ?? Infinity];
  return (entry: AuditEntry): ShownEntry | undefined => {
    const { at, lastAt } = entry;
    const isInTime = (lastAt ?? at) >= first && at <= last;
    const isByThem = by === undefined ? foldText(entry.by).includes(part) : entry.by.toLowerCase() === by.toLowerCase();
    if (!isInTime || !isByThem || !entry.action.startsWith(action) || entry.outcome !== (outcome ?? entry.outcome))
      return undefined;
    return { ...entry, at: isoTime(at), lastAt: lastAt === undefined ? undefined : isoTime(lastAt) };
  };
}

export const auditOperations = {
  /** Emits the oldest first. */
  'audit-list': operation({
    input: query,
    isChange: false,
    run: async ({ store, now }, input, call: Call<ShownEntry>) => {
      const choose = chooser(input, now());
      for await (const batch of new AuditState(store).entries.batches()) {
        const entries = batch.flatMap(([, entry]) => choose(entry) ?? []);
        if (entries.length > 0) await call.emit(entries);
      }
      return {};
    },
  }),
  /** In the console, `by` is always the caller. */
  'audit-page': operation({
    input: query.omit({ by: true }).extend({ who: query.shape.by, cursor: numberCursor }),
    role: 'admin',
    isChange: false,
    run: ({ store, now }, input) => pageOfTrail(new AuditState(store), input, now()),
  }),
  'api-audit': operation({
    input: query.extend({ cursor: numberCursor }),
    role: 'admin',
    isChange: false,
    inConsole: false,
    route: {
      method: 'get',
      path: '/api/audit',
      id: 'listAudit',
      summary: 'The audit trail, the newest first',
      output: pageOf(shownEntry),
    },
    run: async ({ store, now }, input) => {
      const { rows: items, next } = await pageOfTrail(new AuditState(store), input, now());
      return { items, next };
    },
  }),
};

const pageOfTrail = ({ entries, lastId }: AuditState, input: Wanted & { cursor?: number }, now: number) =>
  pageFrom(
    countingDown(Math.min(input.cursor ?? lastId, lastId), (id) => entries.get(id)),
    chooser(input, now),
  );
