import type { Timestamp } from '../../../staging/types.js';
import type { Decision } from '../../identity/decision.js';
import type { State } from '../../state/state.js';
import { heldItemOf } from '../../sync/core/held-run.js';
import { shownDecision } from '../review/shown-decision.js';
import type { ShownRun } from './staging.js';

const MAX_DECISIONS_READ = 2000;

function dismissalOf(state: State, run: Timestamp): Decision | undefined {
  const last = state.totals.decisions;
  for (let id = last; id > Math.max(0, last - MAX_DECISIONS_READ); id--) {
    const decision = state.decisions.get(id);
    if (decision?.kind === 'discard-run' && decision.summary.includes(String(run))) return decision;
  }
  return undefined;
}

function decisionOn(state: State, { id, status }: Pick<ShownRun, 'id' | 'status'>): Decision | undefined {
  if (status === 'dismissed') return dismissalOf(state, id);
  const known = state.voidRuns.get(id);
  const revert = known?.why === 'reverted' ? known.decision : state.reworks.get(id)?.decision;
  return revert === undefined ? undefined : state.decisions.get(revert);
}

/** Why a run has its status: the question that holds it or a run before it, or what a person has decided. */
export function standingOf(state: State, run: Pick<ShownRun, 'id' | 'source' | 'status'>) {
  const item = run.status === 'held' || run.status === 'waiting' ? heldItemOf(state, run.source) : undefined;
  const decision = decisionOn(state, run);
  return {
    hold: item && { item: item.id, run: item.run, reason: item.reason, changes: item.changes ?? [] },
    decision: decision && { ...shownDecision(decision), runs: decision.kind === 'revert' ? decision.runs : [run.id] },
  };
}
