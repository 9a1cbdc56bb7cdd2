import { Mutex } from '../../staging/mutex.js';
import { EventState } from '../state/event-state.js';
import type { Store } from '../state/store.js';
import type { Log } from '../support/log.js';
import { Catalogue } from './catalogue.js';
import { type Batch, GroupCommit } from './common/group-commit.js';
import { compileRules } from './escalation/rules.js';
import type { EscalationSettings } from './escalation/settings.js';
import type { ServiceDesk } from './incident-transport.js';
import type { LaneWorker } from './lane-worker.js';
import type { EventSettings } from './settings.js';

interface EventsOptions {
  settings: EventSettings;
  escalation: EscalationSettings;
  /** By the target's name. */
  desks: ReadonlyMap<string, ServiceDesk>;
  log: Log;
  now(): number;
  signal: AbortSignal;
}

/**
 * The events of tickets, on their way out. Each change of a ticket adds a row to the inbound queue. `takeRows` turns
 * rows into events, and appends each event to the lane of every subscriber that wants it: a topic, a listener, a
 * target's incidents or an escalation pool. A `LaneWorker` sends each lane, so a subscriber that is down delays no other.
 */
export interface Events extends Readonly<EventsOptions> {
  readonly catalogue: Catalogue;
  readonly noticesFor: ReturnType<typeof compileRules>;
  /** Topics and listeners change one at a time. */
  readonly catalogueMutex: Mutex;
  /** Held from the check for a duplicate name until the bus has answered. Only new topics wait for a bus that hangs. */
  readonly newTopicMutex: Mutex;
  /** By lane. Only a daemon has any. */
  readonly workers: Map<string, LaneWorker>;
  onWork: Batch['wake'];
  /** What is committed. It caches what it reads, so do not keep it. */
  read(): EventState;
  write: GroupCommit['write'];
}

export async function openEvents(store: Store, options: EventsOptions): Promise<Events> {
  const writer = new GroupCommit(store, options.now, (lane, key) => events.onWork(lane, key));
  const events: Events = {
    ...options,
    catalogue: await Catalogue.load(new EventState(store)),
    noticesFor: compileRules(options.escalation),
    catalogueMutex: new Mutex(),
    newTopicMutex: new Mutex(),
    workers: new Map(),
    onWork() {},
    read: () => new EventState(store),
    write: (change) => writer.write(change),
  };
  return events;
}
