import { setMaxListeners } from 'node:events';
import { openBus } from './bus/bus.js';
import { Callbacks } from './callbacks/callbacks.js';
import { parseLaneName, type Transport } from './common/transport.js';
import { poolTransport } from './escalation/pool-transport.js';
import type { Events } from './events.js';
import { incidentTransport } from './incident-transport.js';

export type Transports = Awaited<ReturnType<typeof openTransports>>;

/** The connections over which a daemon delivers. Reads certificate files, and connects to nothing yet. */
export async function openTransports({ settings, escalation, catalogue, desks }: Events) {
  const { smtp, maxThreads } = escalation;
  const mailer = smtp && new (await import('./escalation/mailer.js')).Mailer(smtp, maxThreads);
  const bus = settings.bus && (await openBus(settings.bus));
  const callbacks = new Callbacks(settings.callbacks);
  const pools = poolTransport(escalation, callbacks, mailer);
  const cutOff = new AbortController();
  setMaxListeners(0, cutOff.signal);
  return {
    cutOff: cutOff.signal,

    /** Any pool has one, also a pool that has left the ranges. That of a bus that is gone or a paused target has none, and waits. */
    transportFor(lane: string): Transport | undefined {
      const { kind, owner } = parseLaneName(lane);
      if (kind === 'pool') return pools;
      if (kind === 'incidents') {
        const desk = desks.get(owner);
        return desk && incidentTransport(desk);
      }
      if (kind === 'bus') return catalogue.hasOwner(lane) ? bus?.transportFor(owner) : undefined;
      const listener = catalogue.listener(owner);
      return listener && callbacks.transportFor(listener);
    },

    /** Breaks off whatever is under way. */
    async close(): Promise<void> {
      cutOff.abort();
      mailer?.close();
      await Promise.all([callbacks.close(), bus?.close()]);
    },
  };
}
