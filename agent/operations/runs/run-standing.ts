import type { Timestamp } from '../../../staging/types.js';
import type { Decision } from '../../identity/decision.js';
import type { State } from '../../state/state.js';
import { heldItemOf } from '../../sync/core/held-run.js';
import { shownDecision } from '../review/shown-decision.js';
import type { ShownRun } from './staging.js';

function decisionOn(state: State, run: Timestamp): Decision | undefined {
  const known = state.voidRuns.get(run);
  const id = known && 'decision' in known ? known.decision : state.reworks.get(run)?.decision;
  return id === undefined ? undefined : state.decisions.get(id);
}

/** Why a run has its status: the question that holds it or a run before it, or what a person has decided. */
export function standingOf(state: State, run: Pick<ShownRun, 'id' | 'source' | 'status'>) {
  const item = run.status === 'held' || run.status === 'waiting' ? heldItemOf(state, run.source) : undefined;
  const decision = decisionOn(state, run.id);
  return {
    hold: item && { item: item.id, run: item.run, reason: item.reason, changes: item.changes ?? [] },
    decision: decision && { ...shownDecision(decision), runs: decision.kind === 'revert' ? decision.runs : [run.id] },
  };
}
