import {
  claimsOf,
  type Decision,
  decisionIdText,
  isFinal,
  overrules,
  type Signature,
} from '../../identity/decision.js';
import type { State } from '../../state/state.js';
import { isoTime } from '../../support/time.js';

const shownSignature = ({ by, at, why }: Signature) => ({ by, at: isoTime(at), why });

export const shownDecision = (decision: Decision) => ({
  id: decisionIdText(decision.id),
  kind: decision.kind,
  summary: decision.summary,
  ...shownSignature(decision),
  isFinal: isFinal(decision),
  withdrawn: decision.withdrawn && shownSignature(decision.withdrawn),
});

export type ShownDecision = ReturnType<typeof shownDecision> & { overruledBy?: string };

/** With the later decision that has made it void. It holds again if that one is withdrawn. */
export function shownAsItStands(state: State, decision: Decision): ShownDecision {
  const others = decision.withdrawn ? [] : state.decisionsOn(claimsOf(decision));
  const later = others.find((other) => overrules(other, decision));
  return { ...shownDecision(decision), ...(later && { overruledBy: decisionIdText(later.id) }) };
}
