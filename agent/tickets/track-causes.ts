import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../daemon/agent.js';
import type { TrackedCause } from '../state/ticket-state.js';
import { redact } from '../support/secrets.js';
import { type Cause, causeKey } from './cause.js';
import { atDesk, type Desk, newsIn, recurrenceOf } from './desk.js';
import { findCauses } from './find-causes.js';
import { AGENT, cut } from './ticket.js';

/** Counts and messages change all through an outage, and each update of a ticket is an event. */
const UPDATE_INTERVAL = 15 * 60_000;
const LONGEST_DESCRIPTION = 4000;

/**
 * Brings the agent's own tickets in line with what is wrong now: one ticket a cause, for as long as that lasts.
 * No grace begins before a daemon's `startedAt`, since what failed before its start may have recovered unseen.
 */
export async function trackCauses(agent: Agent, startedAt = 0): Promise<void> {
  const found = (await findCauses(agent)).filter(({ kind }) => !agent.config.tickets.ignore.includes(kind));
  const causes = new Map(found.map((cause) => [causeKey(cause), cause]));
  const opened: [id: string, name: string][] = [];
  await atDesk(agent, async (desk) => {
    const tracked = desk.state.causes;
    for await (const [key, { ticket }] of tracked.entries()) {
      if (causes.has(key)) continue;
      const open = desk.findOpen(ticket?.id);
      if (open) desk.resolve(open, endingOf(agent, key));
      tracked.delete(key);
    }
    for (const [key, cause] of causes) {
      const before = tracked.get(key);
      if (cause.mutedBy) {
        const kept = before?.ticket && keep(desk, cause, before);
        if (!isDeepStrictEqual(before, kept)) tracked.put(key, kept);
        continue;
      }
      const since = before?.since ?? cause.since ?? desk.at;
      const age = desk.at - Math.max(since, startedAt);
      const isDue = before?.ticket || cause.isLasting || age >= agent.config.tickets.grace;
      const ticket = isDue ? follow(agent, desk, cause, before?.ticket) : undefined;
      if (ticket && ticket.id !== before?.ticket?.id) opened.push([ticket.id, cause.name]);
      const after: TrackedCause = { since, ...(cause.run && { run: cause.run }), ...(ticket && { ticket }) };
      if (!isDeepStrictEqual(before, after)) tracked.put(key, after);
    }
  });
  // Only now, since on a full disk they may not have been stored.
  for (const [id, name] of opened) agent.log.info({ ticket: id }, `Opened ticket ${id}: ${name}.`);
}

/** Why a cause is no longer found. Where the agent has merely stopped looking, it must not claim an end. */
function endingOf({ config, sources, targets }: Agent, key: string): string {
  const [kind = '', subject = ''] = key.split(':');
  if (config.tickets.ignore.some((ignored) => ignored === kind)) return `tickets.ignore now has "${kind}".`;
  const known = kind.startsWith('target-') ? targets : /^(source-|broken-edit)/.test(kind) ? sources : undefined;
  return known?.has(subject) === false ? `${subject} is no longer configured.` : 'The cause has ended.';
}

/** Leaves a muted cause's ticket open, and tells of a pause once. */
function keep(desk: Desk, { subject, mutedBy }: Cause, tracked: TrackedCause): TrackedCause {
  const open = desk.findOpen(tracked.ticket?.id);
  if (!open || mutedBy !== 'pause' || tracked.isPaused) return tracked;
  const text = `${subject} has been paused. Whether the cause has ended will show once it is resumed.`;
  desk.replace(open, { ...open, note: [...(open.note ?? []), { author: AGENT, text }] });
  return { ...tracked, isPaused: true };
}

function follow({ config }: Agent, desk: Desk, cause: Cause, known: TrackedCause['ticket']): TrackedCause['ticket'] {
  const { name, severity } = cause;
  if (cause.description === undefined) return known;
  const said = { name, severity, description: cut(redact(cause.description), LONGEST_DESCRIPTION) };
  const open = desk.findOpen(known?.id);
  if (known && open) {
    const news = newsIn(said, known.said);
    const isDue = news.severity !== undefined || desk.at - known.saidAt >= UPDATE_INTERVAL;
    if (!isDue || Object.keys(news).length === 0) return { id: known.id, said: known.said, saidAt: known.saidAt };
    desk.replace(open, { ...open, ...news });
    return { id: known.id, said, saidAt: desk.at };
  }
  if (cause.isPast && known?.said.description === said.description) return known;
  const endedByPersonAt = known?.endedByPersonAt ?? desk.at;
  const isTooSoon = !cause.isPast && desk.at - endedByPersonAt < config.tickets.remindAfter;
  if (known && isTooSoon) return { ...known, endedByPersonAt };
  const { id } = desk.create({
    ...said,
    ticketType: severity === 'Minor' ? 'case' : 'incident',
    externalId: causeKey(cause),
    channel: { id: AGENT, '@referredType': 'Agent' },
    troubleTicketRelationship: recurrenceOf(known?.id),
  });
  return { id, said, saidAt: desk.at };
}
