import type { Log } from '../support/log.js';
import { migrate, needsMigration } from './migrate.js';
import { State } from './state.js';
import { LevelStore, type Range, type Reader, type Store, type View } from './store.js';

/**
 * Who may write which tables, by the start of their keys. docs/development.md says what each table holds, and how
 * two writers share one.
 */
const TABLES_OF = {
  /** One job at a time. It also fills the outboxes, and clears away what a removed source or target has left. */
  jobs: `meta/ k/ c/ s/ p/ i/ has-i/ o/ moment/ change/ cause/ freed- marks/ m/ m-odd/ v/ v-page/ one/ r/ r-page/ held/ listing/ expiry/
    work source/ late/ rejected/ effect/ effect-cis/ review/ dismissal/ decision/ failed/ rejection/ retirement/
    rejection-cause/ rework/
    held-run/ burst/ void-run/ undo/ outbox/ target/ target-failure/ source-failure/ source-note/`,
  /** One delivery or plan at a time for each target, on that target's entries only. */
  targets: 'outbox/ b/ b-page/ n/ postponed/ target-failure/ review/',
  /** Small entries of one source each, which are replaced whole. */
  sources: 'source-note/ source-failure/ read-failure/ source-pause/ channel/',
  /** One edit at a time. It queues the edit's event in the same write. */
  tickets: 'ticket/ ticket- events/row/ events/counter/row',
  /** One group commit at a time. */
  events: 'events/',
  /** Named tokens and the versions of mappings. */
  console: 'console/',
  /** One daily figure at a time. */
  figures: 'figure/',
  /** One write at a time. */
  audit: 'audit/ audit-meta/',
  /** Works alone, on a store that nobody else has open. */
  restore: '',
};

export type Writer = keyof typeof TABLES_OF;

/** What every part may do with the store. */
export type ReadOnlyStore = Omit<StateStore, 'writerFor' | 'close'>;

/** The open store. Anybody can read it, and the only way to write is through `writerFor`. */
export class StateStore implements Reader {
  readonly postings: Reader['postings'];
  readonly #store: LevelStore;

  private constructor(store: LevelStore) {
    this.#store = store;
    this.postings = store.postings;
  }

  static async open(folder: string): Promise<StateStore> {
    return new StateStore(await LevelStore.open(folder));
  }

  /** Brings a store of format 1 up to date, for good. One that is only being checked can do without. */
  async migrate(log: Log): Promise<void> {
    if (!needsMigration(this)) return;
    log.info('Migrating the store to format 2.');
    await migrate(this.#store);
  }

  /** The tables as they are now, even in the middle of a job. It caches what it reads, so do not keep it. */
  live(): State {
    return new State(this);
  }

  readonly get: Reader['get'] = (key) => this.#store.get(key);
  readonly getMany: Reader['getMany'] = (keys) => this.#store.getMany(keys);
  readonly scan: Reader['scan'] = (range) => this.#store.scan(range);
  readonly freeze = (): Promise<() => View> => this.#store.freeze();
  readonly dump: LevelStore['dump'] = () => this.#store.dump();

  /** A store that refuses, whole, any write which touches a table of another writer. */
  writerFor(writer: Writer): Store {
    const prefixes = TABLES_OF[writer].split(/\s+/);
    let latest = prefixes[0] ?? '';
    const requireOwn = (key: string) => {
      // A write's keys come table by table.
      const prefix = key.startsWith(latest) ? latest : prefixes.find((own) => key.startsWith(own));
      if (prefix === undefined) throw new Error(`The writer "${writer}" may not write ${key.split('/')[0]}.`);
      latest = prefix;
    };
    const { postings, get, getMany, scan } = this;
    return {
      postings,
      get,
      getMany,
      scan,
      write: async (writes) => {
        const list = [...writes];
        for (const [key] of list) requireOwn(key);
        return this.#store.write(list);
      },
      clear: async (range: Range) => {
        requireOwn(range.gte);
        return this.#store.clear(range);
      },
      compact: (range) => this.#store.compact(range),
    };
  }

  close(): Promise<void> {
    return this.#store.close();
  }
}
