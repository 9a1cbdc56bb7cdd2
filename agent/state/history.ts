import { type Ci, type CiId, compareText, type RecordRef, type Revision } from '../identity/types.js';
import type { Cause, Change, StoredCi } from './records.js';
import type { Table } from './table.js';
import { idOfKey } from './table-cache.js';

interface HistoryTables {
  changes: Table<[Revision, CiId], Change>;
  causes: Table<Revision, Cause>;
  start: Table<'history-start', Start>;
}

interface Start {
  at: number;
  /** The revision in which the CIs were then. No cause may be left to tell it. */
  revision: Revision;
}

export type DatedChange = Change & { revision: Revision; cause: Cause };

/** The CI in a stored key of `changes`. */
export const ciOfChange = (key: string): CiId => idOfKey(key.slice(key.indexOf('/') + 1));

/** What happened to the CIs, in the order of the jobs. Each change names the CI's one before, so a CI's are a chain. */
export class History {
  readonly changes: HistoryTables['changes'];
  readonly causes: HistoryTables['causes'];
  readonly #start: HistoryTables['start'];

  constructor({ changes, causes, start }: HistoryTables) {
    this.changes = changes;
    this.causes = causes;
    this.#start = start;
  }

  /** From this time on, no change is lacking. */
  get start(): number {
    return this.#start.get('history-start')?.at ?? 0;
  }

  /** Notes that changes up to a revision, which was made at `at`, are lacking or about to be deleted. */
  cutOff(revision: Revision, at: number): void {
    if (revision > (this.#start.get('history-start')?.revision ?? 0))
      this.#start.put('history-start', { at: Math.max(at + 1, this.start), revision });
  }

  /** The CI's changes that came after a revision, the newest first. */
  *of({ id, revision: latest, created }: StoredCi, after: Revision = 0): Generator<DatedChange> {
    for (let revision = latest; revision > Math.max(after, created.revision); ) {
      const [change, cause] = [this.changes.get([revision, id]), this.causes.get(revision)];
      if (!change || !cause) return;
      yield { ...change, revision, cause };
      revision = change.previous;
    }
  }

  /** The CI as a revision left it, if it existed. `now` is its public form. */
  asOf(stored: StoredCi, now: Ci, revision: Revision): Ci | undefined {
    if (stored.created.revision > revision) return undefined;
    let ci = now;
    for (const change of this.of(stored, revision)) ci = undone(ci, change);
    return ci;
  }

  /** The last revision that was made before `time`, found by halving. */
  async revisionBefore(time: number, latest: Revision): Promise<Revision> {
    const start = this.#start.get('history-start');
    let [low, high] = [start && time >= start.at ? start.revision : 0, latest];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      const next = await this.#firstCauseFrom(middle);
      if (next && next.at < time) low = Math.min(next.revision, high);
      else high = middle - 1;
    }
    return low;
  }

  async #firstCauseFrom(from: Revision) {
    for await (const [key, { at }] of this.causes.entries({ from })) return { revision: idOfKey(key), at };
    return undefined;
  }
}

/** The name of a source has no colon. */
function refOf(text: string): RecordRef {
  const colon = text.indexOf(':');
  return { source: text.slice(0, colon), key: text.slice(colon + 1) };
}

function undone(ci: Ci, change: Change): Ci {
  const attributes = { ...ci.attributes };
  for (const [name, [from]] of Object.entries(change.attributes ?? {})) {
    if (from === null) delete attributes[name];
    else attributes[name] = from;
  }
  return {
    id: ci.id,
    class: change.class?.[0] ?? ci.class,
    status: change.status?.[0] ?? ci.status,
    mergedInto: change.mergedInto ? (change.mergedInto[0] ?? undefined) : ci.mergedInto,
    attributes: Object.fromEntries(Object.entries(attributes).sort(([a], [b]) => compareText(a, b))),
    members: change.members?.[0].map(refOf) ?? ci.members,
    relations: change.relations?.[0] ?? ci.relations,
    revision: change.previous,
  };
}
