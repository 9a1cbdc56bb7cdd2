import { isDeepStrictEqual } from 'node:util';
import mergePatch from 'tiny-merge-patch';
import { z } from 'zod';
import type { Value } from '../identity/types.js';
import { MAX_LABEL_LENGTH, time } from '../mapping/alert.js';
import type { ReadOnlyStore } from '../state/state-store.js';
import type { Reader } from '../state/store.js';
import {
  isAgents,
  isOpen,
  KEPT_MEMBERS,
  type Note,
  numberOfTicket,
  TICKET_STATUSES,
  type Ticket,
  type TicketContent,
} from '../state/ticket-records.js';
import { UsageError } from '../support/errors.js';
import { isRow, isTooDeep, type Row, TOO_DEEP } from '../support/json.js';
import { didYouMean } from '../support/text.js';
import type { JobRunner } from '../sync/jobs/job-runner.js';
import { linksOfEntities, withLinks } from './link-cis.js';
import { ticketsIn } from './list-tickets.js';
import type { Tickets } from './ticket-writer.js';

/** With its envelope, a ticket must fit into a Kafka message of the usual megabyte. */
const MAX_TICKET_BYTES = 256 * 1024;

export interface TicketContext {
  store: ReadOnlyStore;
  tickets: Tickets;
  /** Where the CIs that a ticket names are looked up. */
  jobs: Pick<JobRunner, 'read'>;
}

function existing(id: string, ticket: Ticket | undefined): Ticket {
  if (ticket) return ticket;
  throw new UsageError(`There is no ticket "${id}".`, { code: 'NOT_FOUND' });
}

export const getTicket = (store: Reader, id: string): Ticket =>
  existing(id, ticketsIn(store).tickets.get(numberOfTicket(id)));

export async function createTicket(context: TicketContext, body: unknown): Promise<Ticket> {
  const given = requireObject(body);
  if ('id' in given || 'href' in given) throw invalidTicket('The agent gives id and href. Put yours in externalId.');
  const content = parseContent(withoutKept(given));
  refuseAgentsChannel(content);
  requireRoom(content);
  const links = await identifyEntities(context, content);
  return context.tickets.edit((writer) => writer.create(links ? withLinks(content, links) : content));
}

/**
 * Applies a merge patch. That replaces a list whole, so `note` is the way to add to the notes without a race.
 * With `basedOn`, the `lastUpdate` that the caller saw, a patch is refused if the ticket has changed since.
 */
export async function patchTicket(
  context: TicketContext,
  id: string,
  body: unknown,
  note?: Note,
  basedOn?: string,
): Promise<Ticket> {
  const patch = requireObject(body);
  const links =
    'relatedEntity' in patch && (await identifyEntities(context, patched(getTicket(context.store, id), patch)));
  return context.tickets.edit((writer) => {
    const before = existing(id, writer.find(id));
    if (basedOn !== undefined && basedOn !== before.lastUpdate && Object.keys(patch).length > 0) {
      throw new UsageError(`${id} has changed since you read it, so your update was not made.`, {
        code: 'OUTDATED',
        hint: 'Look at it again first.',
      });
    }
    const content = patched(before, note ? { ...patch, note: [...(before.note ?? []), note] } : patch);
    return writer.replace(before, links ? withLinks(content, links) : content);
  });
}

export const deleteTicket = (context: TicketContext, id: string): Promise<void> =>
  context.tickets.edit((writer) => writer.delete(existing(id, writer.find(id))));

const identifyEntities = async (context: TicketContext, { relatedEntity }: TicketContent) =>
  relatedEntity && context.jobs.read((state) => linksOfEntities(state, relatedEntity));

function patched(before: Ticket, patch: Record<string, unknown>): TicketContent {
  const refused = KEPT_MEMBERS.filter((member) => member in patch && !isDeepStrictEqual(patch[member], before[member]));
  if (refused.length > 0) throw new UsageError(`${refused.join(', ')} cannot be patched.`, { code: 'NOT_PATCHABLE' });
  const content = parseContent(withoutKept(mergePatch(before, patch)));
  if (!isAgents(before)) refuseAgentsChannel(content);
  requireRoom(content, before);
  if (content.status === before.status) return content;
  if (content.status === undefined) throw invalidTicket('status cannot be removed.');
  if (!isOpen(before.status) && before.status !== 'resolved') {
    throw new UsageError(`${before.id} is ${before.status}, which is final.`, {
      code: 'CONFLICT',
      hint: 'Create a new ticket.',
    });
  }
  // The reason for the former status would read as the reason for this one.
  return 'statusChangeReason' in patch ? content : { ...content, statusChangeReason: undefined };
}

function refuseAgentsChannel(content: TicketContent): void {
  if (isAgents(content)) throw invalidTicket("That channel is kept for the agent's own tickets.");
}

/** A ticket that is over the limit, through what the agent added, can still be closed or made smaller. */
function requireRoom(content: TicketContent, before?: Ticket): void {
  const sizeOf = (ticket: object = {}) =>
    Buffer.byteLength(JSON.stringify({ ...withoutKept(ticket), status: undefined, statusChangeReason: undefined }));
  if (sizeOf(content) > Math.max(MAX_TICKET_BYTES, sizeOf(before))) {
    throw invalidTicket(`A ticket can hold ${MAX_TICKET_BYTES / 1024} KiB. Give a large attachment by its url.`);
  }
}

const MAX_ITEMS = 1000;
const MAX_PROBLEMS = 10;

const typed = (kind: string) => ({
  error: ({ input }: { input: unknown }) => (input === undefined ? 'is required' : `must be ${kind}`),
});

const text = z.string(typed('text'));
const label = text.max(MAX_LABEL_LENGTH, `must be at most ${MAX_LABEL_LENGTH} characters`);
const filled = (schema: z.ZodString) => schema.regex(/\S/, 'must not be blank');
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.array(item, typed('a list')).max(MAX_ITEMS, `must have at most ${MAX_ITEMS} items`).optional();

const extensible = {
  '@type': label.optional(),
  '@baseType': label.optional(),
  '@schemaLocation': z
    .string()
    .regex(/^[a-z][a-z\d+.-]*:([\w\-.~:/?#@!$&'()*+,;=]|%[\da-f]{2})+$/i, 'must be a URI')
    .optional(),
};

const part = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.looseObject({ ...extensible, ...shape }, typed('an object'));

const named = { id: label.optional(), href: text.optional(), name: label.optional() };
const reference = { ...named, id: filled(label), '@referredType': label.optional() };
const party = { ...reference, role: label.optional(), '@referredType': filled(label) };

const attachment = part({
  ...named,
  '@referredType': label.optional(),
  attachmentType: label.optional(),
  content: text.optional(),
  description: text.optional(),
  mimeType: label.optional(),
  url: text.optional(),
  size: z.looseObject({ amount: z.number().optional(), units: label.optional() }).optional(),
  validFor: z.looseObject({ startDateTime: time.optional(), endDateTime: time.optional() }).optional(),
});

const content = part({
  name: label.optional(),
  description: filled(text),
  severity: filled(label),
  priority: label.optional(),
  ticketType: filled(label),
  externalId: label.optional(),
  status: z.enum(TICKET_STATUSES, `must be one of ${TICKET_STATUSES.join(', ')}`).optional(),
  statusChangeReason: label.optional(),
  requestedResolutionDate: time.optional(),
  expectedResolutionDate: time.optional(),
  resolutionDate: time.optional(),
  channel: part(reference).optional(),
  note: listOf(part({ id: label.optional(), author: label.optional(), date: time.optional(), text: text.optional() })),
  relatedEntity: listOf(part({ ...party, role: filled(label) })),
  relatedParty: listOf(part(party)),
  attachment: listOf(attachment),
  troubleTicketRelationship: listOf(part({ ...named, relationshipType: label.optional() })),
});

const TICKET_MEMBERS: readonly string[] = [...KEPT_MEMBERS, ...Object.keys(content.shape)];

export const invalidTicket = (message: string) => new UsageError(message, { code: 'INVALID_TICKET' });

/** `body` is parsed JSON, or absent. */
export function requireObject(body: unknown): Row {
  const value = body as Value | undefined;
  if (!isRow(value)) throw invalidTicket('A ticket, or a patch of one, must be a JSON object.');
  if (isTooDeep(value)) throw invalidTicket(TOO_DEEP);
  return value;
}

export const withoutKept = (ticket: object): object =>
  Object.fromEntries(Object.entries(ticket).filter(([member]) => !KEPT_MEMBERS.some((kept) => kept === member)));

/** Throws a `UsageError` with the first few problems. */
export function parseContent(given: object): TicketContent {
  const parsed = content.safeParse(given);
  const problems = parsed.error?.issues.map(({ path, message }) => `${z.core.toDotPath(path)} ${message}.`) ?? [];
  if (!('@type' in given || '@schemaLocation' in given)) {
    for (const member of Object.keys(given).filter((name) => !TICKET_MEMBERS.includes(name))) {
      const advice = didYouMean(member, TICKET_MEMBERS) || ' To add members of your own, give "@type".';
      problems.push(`A ticket has no member "${member}".${advice}`);
    }
  }
  if (!parsed.success || problems.length > 0) throw invalidTicket(problems.slice(0, MAX_PROBLEMS).join(' '));
  return parsed.data;
}
