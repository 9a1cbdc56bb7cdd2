import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { TICKET_HUB, TOPIC_HUB } from '../events/catalogue.js';
import { eventInput, listenerInput, topicInput } from '../events/common/fields.js';
import type { Events } from '../events/events.js';
import { addListener, listenerFor, removeListener, shownListener } from '../events/listeners.js';
import { eventNumbersOfTopic, eventOfTopic, postEvent } from '../events/topic-events.js';
import { addTopic, EVENT_API, removeTopic, shownTopic } from '../events/topics.js';
import { TICKET_API } from '../state/ticket-records.js';
import { parseInput } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { createTicket, deleteTicket, getTicket, patchTicket, type TicketContext } from '../tickets/edit-tickets.js';
import { listTickets } from '../tickets/list-tickets.js';
import { invalidQuery } from '../tmf/filter.js';
import { type ListQuery, type Page, pageOf, parseListQuery, selectFields } from '../tmf/list.js';
import { callerOf } from './authorize.js';
import { addTmfApi, sendPage } from './tmf-api.js';
import { toWireError } from './wire.js';

type ById = { Params: { id: string } };

/** For the audit trail. Such a route returns its answer, which is sent once the trail has the outcome. */
const named = (action: string) => ({ config: { action } });

export const addTicketRoutes = (app: FastifyInstance, context: TicketContext & { log: Log }): Promise<void> =>
  addTmfApi(app, { prefix: TICKET_API, log: context.log }, (api) => {
    api.get('/troubleTicket', async ({ url }, reply) => {
      const query = parseListQuery(url);
      return sendPage(reply, await listTickets(context.store, query), query);
    });
    api.post('/troubleTicket', named('ticket-create'), async ({ body }, reply) => {
      const ticket = await createTicket(context, body);
      reply.code(201).header('location', ticket.href);
      return ticket;
    });
    api.get<ById>('/troubleTicket/:id', async ({ params, url }) =>
      selectFields(getTicket(context.store, params.id), parseListQuery(url).fields),
    );
    api.patch<ById>('/troubleTicket/:id', named('ticket-update'), ({ params, body }) =>
      patchTicket(context, params.id, body),
    );
    api.delete<ById>('/troubleTicket/:id', named('ticket-delete'), async ({ params }, reply) => {
      await deleteTicket(context, params.id);
      reply.code(204);
    });
  });

interface Route {
  Params: { topic: string; id: string };
}

/** TMF688, TMF621's hub, and ServiceNow's way to add a topic. */
export async function addEventRoutes(app: FastifyInstance, events: Events): Promise<void> {
  await addTmfApi(app, { prefix: TICKET_API, log: events.log }, (api) => addHub(api, events, '/hub', () => TICKET_HUB));
  await addTmfApi(app, { prefix: EVENT_API, log: events.log }, (api) => {
    addTopics(api, events);
    addTopicEvents(api, events);
    addHub(api, events, '/hub', () => TOPIC_HUB);
    addHub(api, events, '/topic/:topic/hub', ({ params }) => events.catalogue.requireTopic(params.topic).id);
  });
  addServiceNowTopicRoute(app, events);
}

function addTopics(api: FastifyInstance, events: Events): void {
  api.post('/topic', named('topic-add'), async (request, reply) => {
    const topic = await addTopic(events, parseInput(topicInput, request.body));
    return created(reply, topic.id, shownTopic(topic));
  });
  api.get('/topic', (_, reply) => sendList(reply, (query) => pageOf(events.catalogue.topics().map(shownTopic), query)));
  api.get<Route>('/topic/:id', async ({ params, url }) =>
    withFields(shownTopic(events.catalogue.requireTopic(params.id)), url),
  );
  api.delete<Route>('/topic/:id', named('topic-remove'), async ({ params }, reply) => {
    await removeTopic(events, params.id);
    reply.code(204);
  });
}

function addTopicEvents(api: FastifyInstance, events: Events): void {
  api.post<Route>(
    '/topic/:topic/event',
    { config: { action: 'event-post', isFrequent: true } },
    async ({ params, body }, reply) => {
      const event = await postEvent(events, params.topic, parseInput(eventInput, body));
      return created(reply, event.eventId, event);
    },
  );
  api.get<Route>('/topic/:topic/event', ({ params }, reply) =>
    sendList(reply, (query) => pageOfEvents(events, params.topic, query)),
  );
  api.get<Route>('/topic/:topic/event/:id', async ({ params, url }) =>
    withFields(eventOfTopic(events, params.topic, params.id), url),
  );
}

async function pageOfEvents(events: Events, topic: string, query: ListQuery): Promise<Page<object>> {
  // An event may expire while the list is read.
  const eventAt = (number: number) => events.read().events.get(number)?.event ?? [];
  const numbers = eventNumbersOfTopic(events, topic);
  if (query.conditions.length === 0) {
    const { items, total } = await pageOf(numbers, query);
    return { items: items.flatMap(eventAt), total };
  }
  async function* all() {
    for await (const number of numbers) yield* [eventAt(number)].flat();
  }
  return pageOf(all(), query);
}

function addHub(api: FastifyInstance, events: Events, path: string, hubOf: (request: FastifyRequest<Route>) => string) {
  const { catalogue } = events;
  api.post<Route>(path, named('listener-add'), async (request, reply) => {
    const listener = await addListener(events, hubOf(request), parseInput(listenerInput, request.body));
    return created(reply, listener.id, shownListener(listener));
  });
  api.get<Route>(path, (request, reply) =>
    sendList(reply, (query) =>
      pageOf(
        catalogue.listeners(hubOf(request)).map((one) => listenerFor(callerOf(request).role, one)),
        query,
      ),
    ),
  );
  api.get<Route>(`${path}/:id`, async (request) =>
    withFields(
      listenerFor(callerOf(request).role, catalogue.requireListener(request.params.id, hubOf(request))),
      request.url,
    ),
  );
  api.delete<Route>(`${path}/:id`, named('listener-remove'), async (request, reply) => {
    await removeListener(events, request.params.id, hubOf(request));
    reply.code(204);
  });
}

const withFields = (resource: object, url: string): object => selectFields(resource, parseListQuery(url).fields);

function created(reply: FastifyReply, id: string, resource: object): object {
  reply.code(201).header('location', `${reply.request.url.replace(/\?.*/s, '')}/${id}`);
  return resource;
}

async function sendList(reply: FastifyReply, find: (query: ListQuery) => Promise<Page<object>>): Promise<FastifyReply> {
  const query = parseListQuery(reply.request.url);
  if (query.sort) throw invalidQuery('This list cannot be sorted.');
  return sendPage(reply, await find(query), query);
}

const synchronisedTopic = topicInput
  .omit({ userCreated: true })
  .extend({ externalId: topicInput.shape.externalId.unwrap() });

/** Where a bus that was set up to announce its topics to ServiceNow can announce them to us. */
function addServiceNowTopicRoute(app: FastifyInstance, events: Events): void {
  app.post('/api/sn_api_notif_mgmt/topic', {
    ...named('topic-add'),
    async handler({ body }, reply) {
      const input = parseInput(synchronisedTopic, body);
      const { id } = await addTopic(events, { ...input, userCreated: false });
      reply.code(201);
      return { id, ...input };
    },
    errorHandler(error, _, reply) {
      const { code, message, usage } = toWireError(error);
      const status = usage ? 400 : (error.statusCode ?? 500);
      if (status >= 500) events.log.error({ err: error }, message);
      const detail = code === 'INTERNAL' && status < 500 ? 'BAD_REQUEST' : code;
      return reply.code(status).send({ error: { message, detail }, status: 'failure' });
    },
  });
}
