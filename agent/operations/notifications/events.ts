import { z } from 'zod';
import { TICKET_HUB } from '../../events/catalogue.js';
import { listenerInput, topicInput } from '../../events/common/fields.js';
import { strayPath } from '../../events/common/query.js';
import { type DeadLetterAction, settleDeadLetters } from '../../events/dead-letters.js';
import type { Events } from '../../events/events.js';
import { addListener, listenerFor, removeListener, shownListener } from '../../events/listeners.js';
import { settleFailedRows } from '../../events/take-rows.js';
import { addTopic, removeTopic, shownTopic } from '../../events/topics.js';
import { time } from '../../mapping/alert.js';
import type { DeadLetter, EventState, InboundRow } from '../../state/event-state.js';
import type { Table } from '../../state/table.js';
import { UsageError } from '../../support/errors.js';
import { ROLES } from '../../support/roles.js';
import { isoTime } from '../../support/time.js';
import { type Call, operation } from '../common/operation.js';

export const ROW_STATES = ['New', 'In Progress', 'Completed', 'Error'] as const;

type RowState = (typeof ROW_STATES)[number];

const tag = 'Event queue';
const text = z.string();
const count = z.int().min(0);
const nothing = z.strictObject({});
const WHOLE = 'must be a whole number, 1 or more';
const wholeNumber = z.coerce.number(WHOLE).int(WHOLE).min(1, WHOLE);
const limit = wholeNumber.default(1000);
const selection = z
  .strictObject({ ids: z.array(wholeNumber).default([]), all: z.boolean().default(false) })
  .refine(({ ids, all }) => all !== ids.length > 0, 'give either ids or "all"');

/** Tells whether an id is selected. Throws if the selection names an id that `table` lacks. */
function selectedIn({ ids, all }: z.output<typeof selection>, table: Table<number, unknown>, what: string) {
  const unknown = ids.find((id) => !table.get(id));
  if (unknown !== undefined) throw new UsageError(`There is no ${what} with the id ${unknown}.`, { code: 'NOT_FOUND' });
  return (id: number) => all || ids.includes(id);
}

/** By its id, or by a name that no other has. */
export function findTopic({ catalogue }: Events, reference: string) {
  const topics = catalogue.topics().filter(({ id, name }) => id === reference || name === reference);
  if (topics[0] && topics.length === 1) return topics[0];
  if (!topics[0]) throw new UsageError(`There is no topic "${reference}".`, { code: 'NOT_FOUND' });
  const hint = `Give one of their ids: ${topics.map(({ id }) => id).join(', ')}.`;
  throw new UsageError(`Several topics have the name "${reference}".`, { code: 'AMBIGUOUS', hint });
}

const queueRow = z.object({
  id: count,
  state: z.enum(ROW_STATES),
  at: time,
  ticket: text,
  change: text,
  message: text.optional(),
});

const deadLetter = z.object({
  id: count,
  subscriber: text,
  recipient: text.optional(),
  eventId: text,
  eventType: text.optional(),
  ticket: text,
  at: time,
  attempts: count,
  holdsBack: count,
  message: text,
});

export function shownRow(id: number | string, row: InboundRow, state: RowState, message?: string): ShownRow {
  return { id: Number(id), state, at: isoTime(row.at), ticket: row.ticket.id, change: row.change, message };
}

export const rowState = ({ inbound }: EventState, id: number, failure: string | undefined): RowState =>
  id > inbound.started ? 'New' : id > inbound.finished ? 'In Progress' : failure ? 'Error' : 'Completed';

/** Rows in Error are kept longer than the finished ones, and so have a table of their own. */
async function* rowsIn(queue: EventState, wanted: RowState | undefined) {
  if (wanted === 'Error') {
    for await (const [id, { row, message }] of queue.failedRows.entries()) yield shownRow(id, row, 'Error', message);
    return;
  }
  for await (const [id, row] of queue.rows.entries()) {
    const message = queue.failedRows.get(Number(id))?.message;
    queue.forgetReads();
    const state = rowState(queue, Number(id), message);
    if (state === (wanted ?? state)) yield shownRow(id, row, state, message);
  }
}

export function shownDeadLetter(state: EventState, id: number, letter: DeadLetter): ShownDeadLetter {
  const { lane, delivery, diedAt, attempts, message } = letter;
  const { event, key, notification } = delivery;
  const stall = state.stalls(lane).get(key);
  return {
    id,
    subscriber: lane,
    recipient: notification?.person,
    eventId: event.eventId,
    eventType: event.eventType,
    ticket: notification ? String(event.correlationId) : key,
    at: isoTime(diedAt),
    attempts,
    holdsBack: stall?.deadLetter === id ? stall.size : 0,
    message,
  };
}

async function* deadLettersIn(state: EventState) {
  for await (const [id, letter] of state.deadLetters.entries()) yield shownDeadLetter(state, Number(id), letter);
}

/** Emits up to `limit` items, and says whether there were more. */
async function emitFirst<T>(items: AsyncIterable<T>, limit: number, call: Call<T>): Promise<{ more: boolean }> {
  let seen = 0;
  for await (const item of items) {
    if (++seen > limit) break;
    await call.emit([item]);
  }
  return { more: seen > limit };
}

export type ShownRow = z.output<typeof queueRow>;
export type ShownDeadLetter = z.output<typeof deadLetter>;
export type ShownTopic = ReturnType<typeof shownTopic>;
export type ShownListener = ReturnType<typeof shownListener> & { hub: string };

const remedyRows = (remedy: DeadLetterAction) =>
  operation({
    input: selection,
    role: 'admin',
    route: {
      method: 'post',
      path: `/api/events/queue/${remedy}`,
      id: `${remedy}QueueRows`,
      tag,
      summary: `Rows in Error to ${remedy}: either some ids, or all`,
      output: z.object({ rows: z.int(), stillInError: z.int() }),
    },
    run: async ({ events: openEvents }, input) => {
      const events = await openEvents();
      const picks = selectedIn(input, events.read().failedRows, 'row in Error');
      const { picked, failed } = await settleFailedRows(events, remedy, picks);
      return { rows: picked, stillInError: failed };
    },
  });

const remedyDeadLetters = (remedy: DeadLetterAction) =>
  operation({
    input: selection,
    role: 'admin',
    route: {
      method: 'post',
      path: `/api/events/dead-letters/${remedy}`,
      id: `${remedy}DeadLetters`,
      tag,
      summary: `Dead letters to ${remedy}: either some ids, or all`,
      output: z.object({ deadLetters: z.int() }),
    },
    run: async ({ events: openEvents }, input) => {
      const events = await openEvents();
      const picks = selectedIn(input, events.read().deadLetters, 'dead letter');
      return { deadLetters: await settleDeadLetters(events, remedy, picks) };
    },
  });

export const eventOperations = {
  'topic-add': operation({
    input: topicInput,
    role: 'admin',
    run: async ({ events }, input) => {
      const topic = shownTopic(await addTopic(await events(), input));
      const strays = [strayPath(topic.headerQuery, 'header'), strayPath(topic.contentQuery, 'content')];
      return { ...topic, warnings: strays.filter((stray) => stray !== undefined) };
    },
  }),
  'topic-list': operation({
    input: nothing,
    role: 'viewer',
    run: async ({ events }, _, call: Call<ShownTopic>) => {
      const topics = (await events()).catalogue.topics();
      await call.emit(topics.map(shownTopic));
      return { count: topics.length };
    },
  }),
  'topic-remove': operation({
    input: z.strictObject({ topic: z.string() }),
    role: 'admin',
    run: async ({ events: openEvents }, { topic }) => {
      const events = await openEvents();
      return shownTopic(await removeTopic(events, findTopic(events, topic).id));
    },
  }),
  'listener-add': operation({
    input: listenerInput.extend({ topic: z.string().optional() }),
    role: 'admin',
    run: async ({ events: openEvents }, { topic, ...listener }) => {
      const events = await openEvents();
      const hub = topic === undefined ? TICKET_HUB : findTopic(events, topic).id;
      const stray = strayPath(listener.query, 'both');
      return { ...shownListener(await addListener(events, hub, listener)), warnings: stray ? [stray] : [] };
    },
  }),
  'listener-list': operation({
    input: z.strictObject({ role: z.enum(ROLES).default('owner') }),
    role: 'viewer',
    screen: (input, { role }) => ({ ...input, role }),
    run: async ({ events }, { role }, call: Call<ShownListener>) => {
      const listeners = (await events()).catalogue.listeners();
      await call.emit(listeners.map((listener) => ({ ...listenerFor(role, listener), hub: listener.hub })));
      return { count: listeners.length };
    },
  }),
  'listener-remove': operation({
    input: z.strictObject({ id: z.string() }),
    role: 'admin',
    run: async ({ events }, { id }) => shownListener(await removeListener(await events(), id)),
  }),
  'event-queue-list': operation({
    input: z.strictObject({ state: z.enum(ROW_STATES).optional(), limit }),
    role: 'viewer',
    inConsole: false,
    route: {
      method: 'get',
      path: '/api/events/queue',
      id: 'listQueueRows',
      tag,
      summary: 'The rows of the inbound queue',
      items: queueRow,
    },
    run: async ({ events }, input, call) => emitFirst(rowsIn((await events()).read(), input.state), input.limit, call),
  }),
  'event-queue-retry': remedyRows('retry'),
  'event-queue-discard': remedyRows('discard'),
  'dead-letter-list': operation({
    input: z.strictObject({ limit }),
    role: 'viewer',
    inConsole: false,
    route: {
      method: 'get',
      path: '/api/events/dead-letters',
      id: 'listDeadLetters',
      tag,
      summary: 'The deliveries that were given up',
      items: deadLetter,
    },
    run: async ({ events }, input, call) => emitFirst(deadLettersIn((await events()).read()), input.limit, call),
  }),
  'dead-letter-retry': remedyDeadLetters('retry'),
  'dead-letter-discard': remedyDeadLetters('discard'),
};
