import { z } from 'zod';
import type { Table } from '../../state/table.js';
import { OPEN_STATUSES, TICKET_STATUSES } from '../../state/ticket-records.js';
import { findTickets, readingTickets } from '../../tickets/list-tickets.js';
import { parseFilter } from '../../tmf/filter.js';
import { operation } from '../common/operation.js';
import { countingDown, downwards, numberCursor, pageFrom, sliceOf } from '../common/paging.js';
import { findTopic, ROW_STATES, rowState, shownDeadLetter, shownRow } from './events.js';

/** The entries of a table with decimal keys, from `highest` down. */
function newestOf<Entry>(table: Table<number, Entry>, highest: number) {
  return downwards(async function* (from) {
    for await (const [key, entry] of table.entries({ from })) yield [Number(key), entry] as const;
  }, highest);
}

/** Each gives the newest first. */
export const notificationPages = {
  'ticket-page': operation({
    input: z.strictObject({ status: z.enum(['open', ...TICKET_STATUSES]).optional(), cursor: numberCursor }),
    role: 'viewer',
    run: ({ store }, { status, cursor }) =>
      readingTickets(store, async (state) => {
        const filter = status ? `status=${status === 'open' ? OPEN_STATUSES.join(',') : status}` : '';
        const numbers = await findTickets(state, { conditions: parseFilter(filter), sort: '-id' });
        const { rows, next } = sliceOf(numbers, cursor);
        return { rows: rows.map((number) => state.tickets.require(number)), next, total: numbers.length };
      }),
  }),
  'topic-events': operation({
    input: z.strictObject({ topic: z.string(), cursor: numberCursor }),
    role: 'viewer',
    run: async ({ events: openEvents }, input) => {
      const events = await openEvents();
      const state = events.read();
      const numbers = newestOf(state.eventsOf(findTopic(events, input.topic).id), input.cursor ?? state.last('event'));
      return pageFrom(numbers, (_, id) => state.events.get(id)?.event);
    },
  }),
  'event-queue-page': operation({
    input: z.strictObject({ state: z.enum(ROW_STATES).optional(), cursor: numberCursor }),
    role: 'viewer',
    run: async ({ events }, { state: wanted, cursor }) => {
      const queue = (await events()).read();
      const { started, finished } = queue.inbound;
      const last = cursor ?? queue.last('row');
      if (wanted === 'Error') {
        return pageFrom(newestOf(queue.failedRows, last), ({ row, message }, id) =>
          shownRow(id, row, 'Error', message),
        );
      }
      const ranges = { New: [started, last], 'In Progress': [finished, started], Completed: [0, finished] } as const;
      const [after, highest] = wanted ? ranges[wanted] : [0, last];
      const rows = countingDown(Math.min(highest, last), (id) => (id > after ? queue.rows.get(id) : undefined));
      return pageFrom(rows, (row, id) => {
        const message = queue.failedRows.get(id)?.message;
        const state = rowState(queue, id, message);
        return state === (wanted ?? state) && shownRow(id, row, state, message);
      });
    },
  }),
  'dead-letter-page': operation({
    input: z.strictObject({ cursor: numberCursor }),
    role: 'viewer',
    run: async ({ events }, { cursor }) => {
      const state = (await events()).read();
      const letters = newestOf(state.deadLetters, cursor ?? state.last('dead-letter'));
      return pageFrom(letters, (letter, id) => shownDeadLetter(state, id, letter));
    },
  }),
};
