import { sameValue } from '../../identity/claim.js';
import { DEFAULT_TWIN_POLICY } from '../../identity/neighbourhood.js';
import { appliedModel } from '../../state/applied-model.js';
import { IdSet } from '../../state/id-set.js';
import type { Job } from '../../state/job.js';
import type { Standings } from '../../state/records.js';
import { State } from '../../state/state.js';
import type { SyncContext } from '../core/context.js';
import { hasFailed } from '../core/failed-work.js';
import { cisOf, eachPlaced } from '../core/placed.js';
import { Step } from '../core/step.js';
import { allKeysOf } from '../core/write-claim.js';
import { runJob } from './run-job.js';

/**
 * Merges the CIs anew if priorities, twin settings or the order of sources were edited, or a source went stale or came back. Sources
 * in `aboutToRun` are not judged yet, or their values would leave only to return with the run.
 */
export async function alignStandings(
  context: SyncContext,
  aboutToRun: ReadonlySet<string> = new Set(),
): Promise<Job | undefined> {
  const state = new State(context.store);
  const before = state.standings;
  const after: Standings = [...context.sources].map(([source, policy]) => {
    const { priority, staleAfter = Infinity, expireAfter, duplicates, supersededAfter } = policy;
    const wasStale = before.find(([name]) => name === source)?.[2] ?? false;
    const silence = context.now() - (state.source(source).lastRun?.at ?? Infinity);
    const stale = aboutToRun.has(source) ? wasStale : silence > staleAfter;
    const twins = { duplicates, supersededAfter };
    return sameValue(twins, DEFAULT_TWIN_POLICY)
      ? [source, priority, stale, expireAfter]
      : [source, priority, stale, expireAfter, twins];
  });
  if (sameValue(before, after)) return undefined;
  state.standings = after;
  const withClaims = (standings: Standings) => standings.filter(([source]) => state.source(source).feeds.length > 0);
  if (sameValue(withClaims(before), withClaims(after))) {
    await state.commit();
    return undefined;
  }
  const step = await Step.begin(context, 'a change in the standing of sources', state);
  const [former, present] = [withClaims(before), withClaims(after)];
  const apartFromStaleness = (standings: Standings) => standings.map((standing) => standing.with(2, false));
  if (sameValue(apartFromStaleness(former), apartFromStaleness(present))) {
    for (const [at, [source, , stale]] of present.entries())
      if (stale !== former[at]?.[2]) await markMerged(step, source);
  } else for (const claim of state.claimIds()) step.markDirty(claim);
  return runJob(step);
}

/** Staleness only ranks one source's values against another's, so it bears only on the CIs that have both. */
async function markMerged(step: Step, source: string): Promise<void> {
  const { state } = step;
  const [own, others] = [new IdSet(), new IdSet()];
  for await (const [name, { feeds }] of state.sources.entries())
    for (const feed of feeds) (name === source ? own : others).addAll(await state.listing(name, feed).load());
  const shared = await cisOf(step, others);
  await eachPlaced(step, own, (claim, ci) => shared.has(ci) && step.markDirty(claim));
}

/** Looks again at the CIs whose remaining claims were due to expire by now. */
export async function expireClaims(context: SyncContext): Promise<Job | undefined> {
  const state = new State(context.store);
  let step: Step | undefined;
  for await (const entries of state.expiries.batches({ before: [context.now() + 1, 0] })) {
    for (const [, id] of entries) {
      const claims = state.cis.require(id).members.map(({ claim }) => claim);
      // Trying work that was set aside again with every run would slow them all.
      if (claims.some((claim) => hasFailed({ state, totals: state.totals }, claim))) continue;
      step ??= await Step.begin(context, 'expiry', state);
      for (const claim of claims) step.markDirty(claim);
    }
    await step?.saveQueues();
  }
  return step && runJob(step);
}

/** True if the index had enough dead postings to be rewritten. */
export function compactIndex({ store, giveWay }: Pick<SyncContext, 'store' | 'giveWay'>): Promise<boolean> {
  const state = new State(store);
  return state.compactIndex((id) => allKeysOf(appliedModel(state), state.claims.require(id)), giveWay);
}
