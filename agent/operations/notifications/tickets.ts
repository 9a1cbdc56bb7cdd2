import { z } from 'zod';
import type { HealthContext } from '../../health/trouble.js';
import { updateTroubleTickets } from '../../health/trouble-tickets.js';
import type { Ticket } from '../../state/ticket-records.js';
import { createTicket, deleteTicket, getTicket, patchTicket, type TicketContext } from '../../tickets/edit-tickets.js';
import { findTickets, loadTickets, readingTickets } from '../../tickets/list-tickets.js';
import { parseFilter } from '../../tmf/filter.js';
import { type Call, operation, type Screen, type Services } from '../common/operation.js';

const byId = z.strictObject({ id: z.string() });
const note = z.strictObject({ author: z.string(), text: z.string() });

/** From the network, only a ticket's status can be changed, and a note bears the caller's name. */
const onlyStatusAndNote: Screen = ({ id, patch, note, basedOn }, { name }) => {
  const { status, statusChangeReason } = Object(patch);
  return {
    id,
    basedOn,
    patch: status ? { status, ...(statusChangeReason && { statusChangeReason }) } : {},
    note: note && { text: Object(note).text, author: name },
  };
};

export const ticketOperations = {
  /** Emits the newest first. */
  'ticket-list': operation({
    isChange: false,
    input: z.strictObject({ filter: z.string().default(''), limit: z.int().min(1).optional() }),
    run: async (context: HealthContext & Pick<Services, 'tickets'>, { filter, limit }, call: Call<Ticket>) => {
      // With no daemon to watch it, a trouble may have become old enough for a ticket since the last command.
      if (!context.isDaemon) await updateTroubleTickets(context);
      return readingTickets(context.store, async (state) => {
        const numbers = await findTickets(state, { conditions: parseFilter(filter), sort: '-id' });
        for await (const tickets of loadTickets(state, numbers.slice(0, limit))) {
          await call.emit(tickets.map(([, ticket]) => ticket));
        }
        return { total: numbers.length };
      });
    },
  }),
  'ticket-show': operation({ input: byId, role: 'viewer', run: async ({ store }, { id }) => getTicket(store, id) }),
  'ticket-create': operation({
    input: z.strictObject({ ticket: z.unknown() }),
    role: 'admin',
    run: (context: TicketContext, { ticket }) => createTicket(context, ticket),
  }),
  'ticket-update': operation({
    input: byId.extend({ patch: z.unknown(), note: note.optional(), basedOn: z.string().optional() }),
    role: 'admin',
    screen: onlyStatusAndNote,
    run: (context: TicketContext, { id, patch, note, basedOn }) => patchTicket(context, id, patch, note, basedOn),
  }),
  'ticket-delete': operation({
    input: byId,
    run: async (context: TicketContext, { id }) => {
      await deleteTicket(context, id);
      return { id };
    },
  }),
};
