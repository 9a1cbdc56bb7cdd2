import type { eventStatus } from '../events/event-status.js';
import type { ShownDeadLetter, ShownListener, ShownRow, ShownTopic } from '../operations/notifications/events.js';
import { plural } from '../support/text.js';
import { listing, showTime } from './terminal.js';

type Status = Awaited<ReturnType<typeof eventStatus>>;
type Figures = Omit<Status['events']['subscribers'][number], 'subscriber'>;

const hasWork = ({ backlog, deadLetters }: Figures): boolean => backlog + deadLetters > 0;

function describeLane(label: string, { backlog, deadLetters, failure }: Figures): string[] {
  const dead = deadLetters > 0 ? `, ${plural(deadLetters, 'DEAD LETTER', 'DEAD LETTERS')}` : '';
  const failed = failure ? [`    FAILED ${showTime(failure.at)}: ${failure.message}`] : [];
  return [`  ${label}: ${backlog} waiting${dead}`, ...failed];
}

/** Says nothing of a part that is not in use, nor of subscribers that are up to date. */
export function describeEvents({ events, escalation }: Status): string[] {
  const { queue, bus, topics, listeners, subscribers } = events;
  const lines: string[] = [];
  if (topics + listeners + queue.new + queue.inProgress + queue.error > 0 || subscribers.some(hasWork)) {
    const rows = `${queue.new} new, ${queue.inProgress} in progress, ${queue.error} in error`;
    lines.push(`Events (${bus ?? 'no bus'}): ${plural(topics, 'topic')}, ${plural(listeners, 'listener')}; ${rows}`);
    lines.push(...subscribers.filter(hasWork).flatMap((lane) => describeLane(lane.subscriber, lane)));
  }
  if (escalation.rules > 0 || escalation.pools.some(hasWork)) {
    lines.push(`Escalation: ${plural(escalation.rules, 'rule')}`);
    for (const pool of escalation.pools) {
      lines.push(...describeLane(`pool ${pool.pool} (${pool.kinds.join(', ') || 'in no range'})`, pool));
    }
  }
  return lines;
}

export const describeTopics = (topics: ShownTopic[]): string[] =>
  listing(
    'No topics yet.',
    ['ID', 'NAME', 'MADE BY', 'HEADER QUERY', 'CONTENT QUERY'],
    topics.map(({ id, name, userCreated, headerQuery, contentQuery }) => [
      ...[id, name, userCreated ? 'user' : 'bus'],
      ...[headerQuery || '-', contentQuery || '-'],
    ]),
  );

export const describeListeners = (listeners: ShownListener[]): string[] =>
  listing(
    'No listeners yet.',
    ['ID', 'HUB', 'SIGNED', 'CALLBACK', 'QUERY'],
    listeners.map(({ id, hub, signed, callback, query = '-' }) => [id, hub, signed ? 'yes' : 'no', callback, query]),
  );

export const describeRows = (rows: ShownRow[]): string[] =>
  listing(
    'No such rows.',
    ['ID', 'STATE', 'TIME', 'TICKET', 'CHANGE', 'MESSAGE'],
    rows.map(({ id, state, at, ticket, change, message = '' }) => [id, state, showTime(at), ticket, change, message]),
  );

export const describeDeadLetters = (letters: ShownDeadLetter[]): string[] =>
  listing(
    'No dead letters.',
    ['ID', 'TIME', 'FOR', 'TICKET', 'HOLDS BACK', 'MESSAGE'],
    letters.map(({ id, at, subscriber, recipient, ticket, holdsBack, message }) => [
      ...[id, showTime(at), recipient ? `${recipient} (${subscriber})` : subscriber],
      ...[ticket, holdsBack, message],
    ]),
  );
