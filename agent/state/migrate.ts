import type { Timestamp } from '../../staging/types.js';
import type { Revision } from '../identity/types.js';
import { inBatches, range } from '../support/batches.js';
import { attempt } from '../support/errors.js';
import { ConsoleState, type NamedToken } from './console-state.js';
import type { Cause, Change, StoredCi } from './records.js';
import { State } from './state.js';
import { FORMAT, FORMAT_KEY, MIGRATING, type Reader, type Store } from './store.js';
import { idOfKey } from './table-cache.js';

type ListedChange = Change & { revision: Revision; at: number; cause: string };

/** Format 1 kept 20 changes of each CI, or one fewer if the latest had cancelled out. */
const FULL_LIST = 19;
const BATCH_SIZE = 1000;
const NOT_RECORDED = 'not recorded';

class Format1 extends State {
  /** The newest change first. */
  readonly lists = this.numbered<ListedChange[]>('h/');
}

export const needsMigration = (store: Reader): boolean => store.get(FORMAT_KEY) !== FORMAT;

/** Format 2 has the history by time, where format 1 had a list for each CI, and tokens with roles. After a kill this starts again. */
export async function migrate(store: Store): Promise<void> {
  await store.write([[FORMAT_KEY, MIGRATING]]);
  const state = new Format1(store);
  const runs = new Map<Revision, Timestamp>();
  for await (const [run, { revision }] of state.effects.entries()) runs.set(revision, Number(run));
  for (const ids of inBatches(range(1, state.totals.cis), BATCH_SIZE)) {
    await Promise.all([state.cis.prefetch(ids), state.lists.prefetch(ids)]);
    // A damaged CI is for `doctor` to report. Failing here would leave a store that no release opens.
    for (const ci of ids.flatMap((id) => attempt(() => state.cis.get(id)).value ?? [])) {
      moveChanges(state, ci);
      noteCreation(state, ci, runs.get(ci.created.revision));
    }
    await state.commit();
    state.forgetReads();
  }
  await dateRestores(state);
  await giveRoles(new ConsoleState(store));
  await state.lists.clear();
  await store.write([[FORMAT_KEY, FORMAT]]);
}

function moveChanges({ lists, history }: Format1, { id, revision: latest, created }: StoredCi): void {
  const list = lists.get(id) ?? [];
  // A restore raised revisions with no change, and the chain must lead past those.
  const bridge = (from: Revision, previous: Revision) => {
    // After a kill, the change may be there and its list gone.
    if (from <= previous || history.changes.get([from, id])) return;
    history.changes.put([from, id], { previous });
    history.causes.put(from, history.causes.get(from) ?? { at: 0, text: 'restore' });
  };
  let expected = latest;
  for (const { revision, at, cause: text, ...change } of list) {
    bridge(expected, revision);
    history.changes.put([revision, id], change);
    history.causes.put(revision, { ...history.causes.get(revision), at, text, ...originIn(text) });
    expected = change.previous;
  }
  const oldest = list.at(-1);
  if (oldest && list.length >= FULL_LIST && expected > created.revision)
    history.cutOff(oldest.revision - 1, oldest.at - 1);
  else bridge(expected, created.revision);
}

function originIn(text: string): Pick<Cause, 'source' | 'run'> {
  const [, run, source] = /^(?:run (\d+)|replay|removal) of (\S+)$/.exec(text) ?? [];
  return { source, run: run ? Number(run) : undefined };
}

/** Format 1 kept no cause of a creation. If a run was the cause, the claims that it brought tell its source. */
function noteCreation({ history, claims }: Format1, ci: StoredCi, run: Timestamp | undefined): void {
  // Such a CI only keeps an id that a restore had lost.
  if (ci.members.length === 0 && ci.status !== 'merged') return;
  const { revision, at } = ci.created;
  const cause = history.causes.get(revision) ?? { at, text: NOT_RECORDED, run };
  const [first, last] = cause.created ?? [ci.id, ci.id];
  cause.created = [Math.min(first, ci.id), Math.max(last, ci.id)];
  if (cause.text === NOT_RECORDED) {
    cause.source ??= ci.members.find(({ claim }) => attempt(() => claims.get(claim)).value?.born === revision)?.source;
    if (run && cause.source) cause.text = `run ${run} of ${cause.source}`;
  }
  history.causes.put(revision, cause);
}

/** Format 1 kept no time of a restore. It gets that of the job before, since times must rise with revisions. */
async function dateRestores(state: Format1): Promise<void> {
  const { causes } = state.history;
  let latest = 0;
  for await (const [key, cause] of causes.entries()) {
    if (cause.at === 0) causes.put(idOfKey(key), { ...cause, at: latest });
    else latest = cause.at;
  }
  await state.commit();
}

async function giveRoles(state: ConsoleState): Promise<void> {
  for await (const [fingerprint, stored] of state.tokens.entries()) {
    const { readOnly, ...token }: NamedToken & { readOnly?: boolean } = stored;
    if (readOnly !== undefined) state.tokens.put(fingerprint, { ...token, role: readOnly ? 'viewer' : 'admin' });
  }
  await state.commit();
}
