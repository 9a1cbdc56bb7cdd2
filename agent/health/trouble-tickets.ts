import { isDeepStrictEqual } from 'node:util';
import type { Runtime } from '../runtime/runtime.js';
import { AGENT, AGENT_CHANNEL, type RelatedEntity, type TicketContent } from '../state/ticket-records.js';
import type { TrackedTrouble } from '../state/ticket-state.js';
import { redact } from '../support/secrets.js';
import { cut } from '../support/text.js';
import { withLinks } from '../tickets/link-cis.js';
import { changedFields, recurrenceOf, type TicketWriter } from '../tickets/ticket-writer.js';
import { findTroubles } from './find-troubles.js';
import { type HealthContext, type Trouble, troubleKey } from './trouble.js';
import { affectedBy, referencesOf } from './trouble-links.js';

/** Counts and messages change all through an outage, and each update of a ticket is an event. */
const UPDATE_INTERVAL = 15 * 60_000;
const MAX_DESCRIPTION_LENGTH = 4000;

/**
 * Brings the agent's own tickets in line with what is wrong now: one ticket a trouble, for as long as that lasts.
 * No grace begins before a daemon's `startedAt`, since what failed before its start may have recovered unseen.
 */
export async function updateTroubleTickets(
  context: HealthContext & Pick<Runtime, 'tickets'>,
  startedAt = 0,
): Promise<void> {
  const found = (await findTroubles(context)).filter(({ kind }) => !context.config.tickets.ignore.includes(kind));
  const troubles = new Map(found.map((trouble) => [troubleKey(trouble), trouble]));
  const opened: [id: string, name: string][] = [];
  await context.tickets.edit(async (writer) => {
    const tracked = writer.state.troubles;
    for await (const [key, { ticket }] of tracked.entries()) {
      if (troubles.has(key)) continue;
      const open = writer.findOpen(ticket?.id);
      if (open) writer.resolve(open, endingOf(context, key));
      tracked.delete(key);
    }
    for (const [key, trouble] of troubles) {
      const before = tracked.get(key);
      if (trouble.mutedBy) {
        const kept = before?.ticket && keep(writer, trouble, before);
        if (!isDeepStrictEqual(before, kept)) tracked.put(key, kept);
        continue;
      }
      const since = before?.since ?? trouble.since ?? writer.at;
      const age = writer.at - Math.max(since, startedAt);
      const isDue = before?.ticket || trouble.isLasting || age >= context.config.tickets.grace;
      const ticket = isDue ? await follow(context, writer, trouble, before?.ticket) : undefined;
      if (ticket && ticket.id !== before?.ticket?.id) opened.push([ticket.id, trouble.name]);
      const after: TrackedTrouble = { since, ...(trouble.run && { run: trouble.run }), ...(ticket && { ticket }) };
      if (!isDeepStrictEqual(before, after)) tracked.put(key, after);
    }
  });
  // Only now, since on a full disk they may not have been stored.
  for (const [id, name] of opened) context.log.info({ ticket: id }, `Opened ticket ${id}: ${name}.`);
}

/** Why a trouble is no longer found. Where the agent has merely stopped looking, it must not claim an end. */
function endingOf({ config, sources, targets }: HealthContext, key: string): string {
  const [kind = '', subject = ''] = key.split(':');
  if (config.tickets.ignore.some((ignored) => ignored === kind)) return `tickets.ignore now has "${kind}".`;
  const known = kind.startsWith('target-') ? targets : /^(source-|broken-edit)/.test(kind) ? sources : undefined;
  return known?.has(subject) === false ? `${subject} is no longer configured.` : 'The cause has ended.';
}

/** Leaves a muted trouble's ticket open, and tells of a pause once. */
function keep(writer: TicketWriter, { subject, mutedBy }: Trouble, tracked: TrackedTrouble): TrackedTrouble {
  const open = writer.findOpen(tracked.ticket?.id);
  if (!open || mutedBy !== 'pause' || tracked.isPaused) return tracked;
  const text = `${subject} has been paused. Whether the cause has ended will show once it is resumed.`;
  writer.replace(open, { ...open, note: [...(open.note ?? []), { author: AGENT, text }] });
  return { ...tracked, isPaused: true };
}

async function follow(
  context: HealthContext,
  writer: TicketWriter,
  trouble: Trouble,
  known: TrackedTrouble['ticket'],
): Promise<TrackedTrouble['ticket']> {
  const { name, severity } = trouble;
  if (trouble.description === undefined) return known;
  const references = referencesOf(trouble);
  const description = cut(redact(trouble.description), MAX_DESCRIPTION_LENGTH);
  const said = { name, severity, description, ...(references.length > 0 && { relatedEntity: references }) };
  const open = writer.findOpen(known?.id);
  if (known && open) {
    const news = changedFields(said, known.said);
    const isDue = news.severity || news.relatedEntity || writer.at - known.saidAt >= UPDATE_INTERVAL;
    if (!isDue || Object.keys(news).length === 0) return { id: known.id, said: known.said, saidAt: known.saidAt };
    const isOutdated = (entity: RelatedEntity) =>
      known.said.relatedEntity?.some((old) => isDeepStrictEqual(old, entity));
    const others = open.relatedEntity?.filter((entity) => !isOutdated(entity)) ?? [];
    writer.replace(open, {
      ...open,
      ...news,
      ...(news.relatedEntity && { relatedEntity: [...references, ...others] }),
    });
    return { id: known.id, said, saidAt: writer.at };
  }
  if (trouble.isPast && known?.said.description === said.description) return known;
  const endedByPersonAt = known?.endedByPersonAt ?? writer.at;
  const isTooSoon = !trouble.isPast && writer.at - endedByPersonAt < context.config.tickets.remindAfter;
  if (known && isTooSoon) return { ...known, endedByPersonAt };
  const content: TicketContent = {
    ...said,
    ticketType: severity === 'Minor' ? 'case' : 'incident',
    externalId: troubleKey(trouble),
    channel: { ...AGENT_CHANNEL },
    troubleTicketRelationship: recurrenceOf(known?.id),
  };
  const affected = await affectedBy(context, trouble);
  const { id } = writer.create(affected.entities.length > 0 ? withLinks(content, affected) : content);
  return { id, said, saidAt: writer.at };
}
