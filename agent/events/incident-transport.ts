import type { TmfEvent } from '../state/event-state.js';
import type { Ticket } from '../state/ticket-records.js';
import { describeError } from '../support/errors.js';
import type { TicketChange } from '../targets/common/target.js';
import { compileQuery, QueriedEvent } from './common/query.js';
import type { Transport } from './common/transport.js';

/** A target that opens incidents. */
export interface ServiceDesk {
  query: string;
  /** Absent while the target is paused. */
  file?(changes: readonly TicketChange[], signal: AbortSignal): Promise<unknown[]>;
  recordFor(ticket: Ticket, signal: AbortSignal): Promise<string | undefined>;
}

/** A resolved event only repeats a status change. */
const KINDS = new Map<unknown, TicketChange['kind']>([
  ['TroubleTicketCreateEvent', 'created'],
  ['TroubleTicketAttributeValueChangeEvent', 'changed'],
  ['TroubleTicketStatusChangeEvent', 'status'],
  ['TroubleTicketDeleteEvent', 'deleted'],
]);

/** The query is asked only later, since a ticket that has ceased to match it must still resolve its incident. */
export const bearsOnIncidents = ({ eventType }: TmfEvent): boolean => KINDS.has(eventType);

export function incidentTransport({ query, file, recordFor }: ServiceDesk): Transport | undefined {
  const matches = compileQuery(query, 'both');
  const changeOf = (event: TmfEvent, signal: AbortSignal): TicketChange => {
    const ticket = (event.event as { troubleTicket: Ticket }).troubleTicket;
    return {
      id: event.eventId,
      kind: KINDS.get(event.eventType) ?? 'changed',
      fields: typeof event.fieldPath === 'string' ? event.fieldPath.split(',') : [],
      ticket,
      isWanted: matches(new QueriedEvent(event)),
      record: () => recordFor(ticket, signal),
    };
  };
  return (
    file && {
      width: 20,
      depth: 1,
      async send(messages, signal) {
        const errors = await file(
          messages.map(({ event }) => changeOf(event, signal)),
          signal,
        );
        signal.throwIfAborted();
        return errors.map((error) => (error === undefined ? undefined : { message: describeError(error) }));
      },
    }
  );
}
