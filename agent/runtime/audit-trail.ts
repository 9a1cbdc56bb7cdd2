import { EventEmitter, once } from 'node:events';
import { Mutex } from '../../staging/mutex.js';
import { type Actor, type AuditEntry, AuditState } from '../state/audit-state.js';
import type { Store } from '../state/store.js';
import { describeError } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { HOUR } from '../support/time.js';

/** Repeats within so long share an entry, so that neither a stranger nor a busy sender can flood the trail. */
const REPEAT_WINDOW = HOUR;
/** Beyond so many such entries in a window, addresses are no longer told apart. */
const MAX_REPEATED = 500;

type Event = Pick<AuditEntry, 'action' | 'outcome' | 'details' | 'error'>;

interface Repeats {
  /** Stands for the `error` in telling repeats apart, since a message may quote what was sent. */
  cause?: string;
  logsEach?: boolean;
}

/** Who changed what, who signed in, and who was refused. Each entry goes to the store and to the daemon's log. */
export class AuditTrail {
  readonly #store: Store;
  readonly #now: () => number;
  readonly #log: Log;
  readonly #mutex = new Mutex();
  readonly #unsaved = new Set<AuditEntry>();
  readonly #repeated = new Map<string, AuditEntry>();
  readonly #running = new Set<AuditEntry>();
  readonly #events = new EventEmitter<{ ended: [] }>();
  #lastId: number;

  constructor(store: Store, now: () => number, log: Log) {
    this.#store = store;
    this.#now = now;
    this.#log = log;
    this.#lastId = new AuditState(store).lastId;
  }

  async note(actor: Actor, event: Event): Promise<void> {
    await this.#publish(this.#newEntry(actor, event));
  }

  /** For what may come by the thousand. Unless `logsEach`, only the first of its repeats is logged. */
  async noteOften(given: Actor, event: Event, { cause = event.error, logsEach }: Repeats = {}): Promise<void> {
    const now = this.#now();
    for (const [key, { at }] of this.#repeated) {
      if (now - at < REPEAT_WINDOW) break;
      this.#repeated.delete(key);
    }
    const keyOf = (actor: Actor) => JSON.stringify([actor, { ...event, error: cause }]);
    const hasRoom = this.#repeated.size < MAX_REPEATED || this.#repeated.has(keyOf(given));
    const actor = hasRoom ? given : { ...given, address: undefined };
    const known = this.#repeated.get(keyOf(actor));
    if (known) {
      Object.assign(known, { count: (known.count ?? 1) + 1, lastAt: now });
      if (logsEach) this.#logEntry({ ...known, ...given });
      return this.#save(known);
    }
    const entry = this.#newEntry(actor, event);
    this.#repeated.set(keyOf(actor), entry);
    await this.#publish(entry);
  }

  /** Stores an entry before the action, so that a kill leaves a trace. The function that it gives tells how it ended. */
  async begin(actor: Actor, event: Pick<Event, 'action' | 'details'>) {
    const entry = this.#newEntry(actor, { ...event, outcome: 'started' });
    this.#running.add(entry);
    await this.#publish(entry);
    return async ({ details, ...ending }: Omit<Event, 'action'>): Promise<void> => {
      const all = { ...entry.details, ...details };
      await this.#publish(Object.assign(entry, ending, { details: Object.keys(all).length > 0 ? all : undefined }));
      this.#running.delete(entry);
      this.#events.emit('ended');
    };
  }

  /** The actions that have begun and not ended, but for those of one name. */
  running(except: string): AuditEntry[] {
    return [...this.#running].filter(({ action }) => action !== except);
  }

  async untilEnded(entries: readonly AuditEntry[], signal: AbortSignal): Promise<void> {
    while (entries.some((entry) => this.#running.has(entry))) await once(this.#events, 'ended', { signal });
  }

  /** Deletes the entries from before `time`. */
  expire(time: number): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const { entries } = new AuditState(this.#store);
      let before = 0;
      for await (const [, { id, at }] of entries.entries()) {
        if (at >= time) break;
        before = id + 1;
      }
      if (before > 0) await entries.clear({ before });
    });
  }

  close(): Promise<void> {
    return this.#mutex.idle();
  }

  #newEntry(actor: Actor, event: Event): AuditEntry {
    return { id: ++this.#lastId, at: this.#now(), ...actor, ...event };
  }

  #publish(entry: AuditEntry): Promise<void> {
    this.#logEntry(entry);
    return this.#save(entry);
  }

  #logEntry({ at, ...audit }: AuditEntry): void {
    const { by, via, outcome, action, error } = audit;
    const level = outcome === 'refused' ? 'warn' : 'info';
    this.#log[level]({ audit }, `Audit: ${action} by ${by} (${via}), ${outcome}${error ? `: ${error}` : '.'}`);
  }

  /** A full disk must not keep anybody from mending it. The entry is then written with the next one. */
  #save(entry: AuditEntry): Promise<void> {
    this.#unsaved.add(entry);
    return this.#mutex.runExclusive(async () => {
      const entries = [...this.#unsaved];
      if (entries.length === 0) return;
      this.#unsaved.clear();
      const state = new AuditState(this.#store);
      for (const one of entries) state.entries.put(one.id, one);
      state.lastId = this.#lastId;
      await state.commit().catch((error) => {
        for (const one of entries) this.#unsaved.add(one);
        this.#log.error(`The audit trail could not be written: ${describeError(error)}`);
      });
    });
  }
}
