import type { EventState, FailedRow, InboundRow } from '../state/event-state.js';
import { messageOf } from '../support/errors.js';
import { plural } from '../support/text.js';
import { TICKET_HUB } from './catalogue.js';
import type { Batch } from './common/group-commit.js';
import { laneName } from './common/transport.js';
import type { DeadLetterAction } from './dead-letters.js';
import type { Events } from './events.js';
import { bearsOnIncidents } from './incident-transport.js';
import { followRoute, planRoute, type Route } from './routing.js';
import { ticketEvents } from './ticket-events.js';

// A commit is built in memory and blocks the thread, so its size is limited.
const ROWS_A_COMMIT = 250;
const BYTES_A_COMMIT = 8 * 2 ** 20;

/** One run of the scheduler. A row's outcome is committed with its deliveries, so a kill leaves both or neither. */
export async function takeRows(events: Events): Promise<void> {
  const { log, signal } = events;
  const queue = events.read();
  let { finished } = queue.inbound;
  const through = Math.min(queue.last('row'), finished + events.settings.queue.rows);
  if (through === finished) return;
  await events.write(({ state }) => {
    state.inbound = { ...state.inbound, started: through };
  });
  while (finished < through && !signal.aborted) {
    const { reached, failures } = await events.write((batch) => takeSome(events, batch, through));
    finished = reached;
    if (failures[0]) log.error(`${plural(failures.length, 'row')} of the event queue failed. ${failures[0]}`);
  }
}

function takeSome(events: Events, batch: Batch, through: number): { reached: number; failures: string[] } {
  const { state, now } = batch;
  const failures: string[] = [];
  let id = state.inbound.finished;
  const last = Math.min(through, id + ROWS_A_COMMIT);
  for (let bytes = 0; id < last && bytes < BYTES_A_COMMIT; ) {
    const row = state.rows.require(++id);
    const earlier = state.failedRowsOf.get(row.ticket.id) ?? [];
    const outcome =
      earlier.length > 0
        ? { bytes: JSON.stringify(row).length, message: `It waits for row ${earlier[0]} of the same ticket.` }
        : publishRow(events, batch, row);
    bytes += outcome.bytes;
    if (outcome.message === undefined) continue;
    state.failedRows.put(id, { row, failedAt: now, message: outcome.message });
    state.failedRowsOf.put(row.ticket.id, [...earlier, id]);
    failures.push(`Row ${id}: ${outcome.message}`);
  }
  state.inbound = { ...state.inbound, finished: id };
  return { reached: id, failures };
}

/** Queues all of a row's deliveries, or none and says why. `bytes` is about how much that took. */
export function publishRow(events: Events, batch: Batch, row: InboundRow): { bytes: number; message?: string } {
  const routes: Route[] = [];
  let bytes = 0;
  try {
    for (const event of ticketEvents(row)) {
      const size = Buffer.byteLength(JSON.stringify(event));
      if (size > events.settings.queue.maxEventBytes) {
        return { bytes: size, message: `Its event has ${plural(size, 'byte')}, more than events.queue.maxEventBytes.` };
      }
      const { lanes, topics } = planRoute(events, event, events.catalogue.topicsWanting(event), TICKET_HUB);
      if (bearsOnIncidents(event)) for (const name of events.desks.keys()) lanes.push(laneName('incidents', name));
      const notices = events.noticesFor(event);
      routes.push({ event, topics, lanes, notices });
      bytes += size * (1 + lanes.length + notices.flatMap(({ recipients }) => recipients).length);
    }
  } catch (error) {
    return { bytes, message: `No event can be made of it: ${messageOf(error)}.` };
  }
  for (const route of routes) followRoute(events, batch, route, row.ticket.id);
  return { bytes };
}

/**
 * Applies to the rows in Error that `picks` wants. Either way, the other failed rows of their tickets are then tried
 * again, in order. Gives how many were picked, and how many of those are still in Error.
 */
export async function settleFailedRows(
  events: Events,
  remedy: DeadLetterAction,
  picks: (id: number, failed: FailedRow) => boolean,
): Promise<{ picked: number; failed: number }> {
  const ids: number[] = [];
  const tickets = new Set<string>();
  for await (const [key, failed] of events.read().failedRows.entries()) {
    if (!picks(Number(key), failed)) continue;
    ids.push(Number(key));
    tickets.add(failed.row.ticket.id);
    if (remedy === 'discard') await events.write(({ state }) => forget(state, Number(key), failed.row.ticket.id, true));
  }
  for (const ticket of tickets) while (await events.write((batch) => retryOldest(events, batch, ticket)));
  return { picked: ids.length, failed: ids.filter((id) => events.read().failedRows.get(id)).length };
}

function retryOldest(events: Events, batch: Batch, ticket: string): boolean {
  const { state } = batch;
  const [id] = state.failedRowsOf.get(ticket) ?? [];
  if (id === undefined) return false;
  const failed = state.failedRows.require(id);
  const { message } = publishRow(events, batch, failed.row);
  if (message === undefined) forget(state, id, ticket, false);
  else state.failedRows.put(id, { ...failed, message });
  return message === undefined;
}

function forget(state: EventState, id: number, ticket: string, isDiscarded: boolean): void {
  const others = state.failedRowsOf.get(ticket)?.filter((other) => other !== id);
  state.failedRowsOf.put(ticket, others?.length ? others : undefined);
  state.failedRows.delete(id);
  // It would otherwise be listed as Completed.
  if (isDiscarded) state.rows.delete(id);
}
