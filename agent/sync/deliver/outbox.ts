import type { CiId } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import { outboxKey, State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import { inBatches } from '../../support/batches.js';
import type { SyncContext } from '../core/context.js';
import { BATCH_SIZE } from '../core/step.js';

type Context = Pick<SyncContext, 'store' | 'now'>;

/** Puts CIs in one target's outbox outside any job. It takes a revision of its own, so its pages collide with none. */
export function offer(state: State, target: string, cis: Iterable<CiId>, at: number): void {
  const revision = state.totals.revision + 1;
  state.totals = { ...state.totals, revision };
  let page = 0;
  for (const batch of inBatches(cis, BATCH_SIZE))
    state.outbox(target).put(outboxKey(revision, page++), { at, cis: batch });
}

/**
 * Offers every CI to a target that is new, was edited, or has been out of the configuration and so missed changes.
 * Bindings are kept throughout, so nothing is created twice.
 */
export async function alignTargets({ store, now }: Context, versions: ReadonlyMap<string, string>): Promise<void> {
  const state = new State(store);
  for await (const [target] of state.targets.entries()) {
    if (versions.has(target)) continue;
    state.targets.delete(target);
    state.targetFailures.delete(target);
    await state.commit();
    await state.outbox(target).clear();
  }
  for (const [target, version] of versions) {
    if (state.targets.get(target)?.version === version) continue;
    state.targets.put(target, { version });
    offer(state, target, await everyCi(state, target), now());
  }
  await state.commit();
}

/** With those that were freed while the target was away, so that it drops their bindings. */
async function everyCi(state: State, target: string): Promise<IdSet> {
  const ids = new IdSet();
  for (const id of state.cis.ids()) ids.add(id);
  for await (const [key] of state.unpagedBindings(target).entries()) ids.add(idOfKey(key));
  return ids;
}
