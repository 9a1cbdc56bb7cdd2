import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import type { Listener } from '../state/event-state.js';
import { UsageError } from '../support/errors.js';
import { type Role, suffices } from '../support/roles.js';
import { TICKET_HUB, TOPIC_HUB } from './catalogue.js';
import type { listenerInput } from './common/fields.js';
import { laneName } from './common/transport.js';
import { dropLane } from './dead-letters.js';
import type { Events } from './events.js';

export const shownListener = ({ id, callback, query, secret }: Listener) => ({
  id,
  callback,
  query: query || undefined,
  signed: secret !== undefined,
});

/** The path or the query of a callback often holds a secret, so only those who may add one see all of it. */
export const listenerFor = (role: Role, listener: Listener) =>
  shownListener(suffices(role, 'admin') ? listener : { ...listener, callback: new URL(listener.callback).origin });

export function addListener(events: Events, hub: string, input: z.output<typeof listenerInput>): Promise<Listener> {
  return events.catalogueMutex.runExclusive(async () => {
    if (hub !== TICKET_HUB && hub !== TOPIC_HUB) events.catalogue.requireTopic(hub);
    const listener = { id: randomUUID(), hub, ...input };
    refuseDuplicate(listener, events.catalogue.listeners(hub));
    await events.write(({ state }) => state.listeners.put(listener.id, listener));
    events.catalogue.addListener(listener);
    return listener;
  });
}

/** It would get every event twice. With another query, a callback may listen again. */
function refuseDuplicate({ callback, query }: Listener, others: readonly Listener[]): void {
  const twin = others.find((other) => other.query === query && new URL(other.callback).href === new URL(callback).href);
  if (twin) {
    throw new UsageError(`This callback already gets these events, as the listener ${twin.id}.`, {
      code: 'DUPLICATE_LISTENER',
      hint: 'To change its secret, remove that listener first.',
    });
  }
}

/** What waited for it goes too. If `hub` is given, the listener must be one of that hub. */
export function removeListener(events: Events, id: string, hub?: string): Promise<Listener> {
  return events.catalogueMutex.runExclusive(async () => {
    const listener = events.catalogue.requireListener(id, hub);
    await events.write(({ state }) => state.listeners.delete(id));
    events.catalogue.removeListener(listener);
    await dropLane(events, laneName('listener', id));
    return listener;
  });
}
