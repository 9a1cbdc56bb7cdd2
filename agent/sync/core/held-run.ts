import type { Claim } from '../../identity/claim.js';
import type { ClaimId } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Burst, HeldRun, PassedOver, ReviewItem, SourceProgress } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { digest } from '../../support/digest.js';
import type { SyncContext } from './context.js';
import { closeItem } from './review-items.js';
import type { Step } from './step.js';

export const judgedBy = ({ sources }: SyncContext, state: State, source: string, version: string): string =>
  digest(JSON.stringify([version, state.model, sources.get(source)?.changeBrake]));

export function heldItemOf(state: State, source: string): ReviewItem | undefined {
  const held = state.heldRuns.get(source);
  return held && state.review.get(held.item);
}

/** Ends the hold, so that the source's next run is taken. */
export function releaseRun(state: State, source: string): HeldRun | undefined {
  const held = state.heldRuns.get(source);
  if (!held) return undefined;
  closeItem(state, held.item);
  state.heldRuns.delete(source);
  return held;
}

/** Ends the hold, and moves the source past the run. */
export function passOverRun(state: State, source: string, passedOver: PassedOver): void {
  const held = releaseRun(state, source);
  if (!held) return;
  state.voidRuns.put(held.run, passedOver);
  state.sources.put(source, { ...state.source(source), cursor: held.end });
}

/** What earlier approvals let pass in a run. */
export const passesFor = ({ approval }: SourceProgress, { version, end }: Pick<HeldRun, 'version' | 'end'>) =>
  approval?.version === version ? approval.passes.filter(({ until }) => end <= until) : [];

/** Ends the hold, and lets the run pass. So may its main kinds of change in the runs of its burst that are staged by now. */
export function approveRun({ state, job, context }: Step, source: string): void {
  const held = releaseRun(state, source);
  if (!held) return;
  const { run, version, kinds, settles } = held;
  const { window = 0 } = context.sources.get(source)?.changeBrake ?? {};
  const until = Math.max(held.end, Math.min(held.end + window * 1000, job.at * 1000 + 999));
  const progress = state.source(source);
  const passes = [...passesFor(progress, held), ...kinds.map((kind) => ({ kind, until, run }))];
  state.sources.put(source, { ...progress, approval: { run, version, settles, passes } });
  const bursts = state.bursts.get(source);
  if (bursts && settles) state.bursts.put(source, withoutCount(bursts, settles));
}

/** Takes the records that a group has counted out of that kind of count, in whichever group. */
export function withoutCount(bursts: readonly Burst[], { what, group }: NonNullable<HeldRun['settles']>): Burst[] {
  const counted = new IdSet();
  for (const [name, pages] of bursts.flatMap((burst) => burst[what]))
    if (name === group) counted.addAll(new IdSet(pages));
  const rest = (sets: Burst['changed'] = []): Burst['changed'] =>
    sets.map(([name, pages]) => [name, new IdSet(pages).without(counted).toPages()]);
  return bursts.map((burst) => ({
    ...burst,
    [what]: rest(burst[what]),
    ...(what === 'changed' && { kinds: rest(burst.kinds) }),
  }));
}

/** A stream is cut into runs anywhere, so a deletion in one run must not hide what the record loses by its return in the next. */
export const isLostSince = ({ born, gone }: Claim, revision: number): boolean =>
  gone?.why === 'deleted' && born <= revision && gone.revision > revision;

export const heirsIn = (bursts: readonly Burst[]): IdSet =>
  bursts.reduce((all, { heirs }) => all.addAll(new IdSet(heirs)), new IdSet());

/** A claim as it was, and the new one to which its key has passed. */
export type Succession = [from: Claim, to: ClaimId];

/** A key keeps its age and its counted changes when it passes to a new claim. Only the claim that is listed counts. */
export function passOnCounts({ state, job }: Step, source: string, successions: readonly Succession[]): void {
  const bursts = successions.length > 0 ? (state.bursts.get(source) ?? []) : [];
  const [first] = bursts;
  if (!first) return;
  const [earlierHeirs, heirs] = [heirsIn(bursts.slice(0, -1)), heirsIn(bursts.slice(-1))];
  const wasLive = ({ gone }: Claim) => !gone || gone.revision === job.revision;
  const isOld = ({ id, born }: Claim) => born <= first.after || earlierHeirs.has(id) || heirs.has(id);
  // A key whose deletion has been judged already starts young, so that it counts once.
  for (const [from, to] of successions) if (wasLive(from) && isOld(from)) heirs.add(to);
  const counting = successions.filter(([from]) => wasLive(from) || isLostSince(from, first.after));
  const passedOn = (sets: Burst['changed'] = []): Burst['changed'] =>
    sets.map(([name, pages]) => {
      const claims = new IdSet().addAll(new IdSet(pages));
      for (const [from, to] of counting) if (claims.has(from.id)) claims.add(to);
      return [name, claims.toPages()];
    });
  state.bursts.put(
    source,
    bursts.map((burst) => ({
      ...burst,
      changed: passedOn(burst.changed),
      kinds: passedOn(burst.kinds),
      heirs: burst === bursts.at(-1) ? heirs.toPages() : burst.heirs,
    })),
  );
}
