import { claimsOf, type Decision, decisionIdText, isFinal, type Signature } from '../../identity/decision.js';
import type { ClaimId } from '../../identity/types.js';
import type { Job } from '../../state/job.js';
import { packLinks, unpackLinks } from '../../state/packed-links.js';
import type { FailedWork } from '../../state/records.js';
import { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';
import { listOf } from '../../support/text.js';
import type { SyncContext } from '../core/context.js';
import { foundClaim, requireRef } from '../core/find-ref.js';
import { heldBack, holdBack, queueDrops } from '../core/held-retirement.js';
import { approveRun, passOverRun } from '../core/held-run.js';
import { openItem } from '../core/review-items.js';
import { standingLookup } from '../core/standings.js';
import { Step } from '../core/step.js';
import { runJob } from '../jobs/run-job.js';
import { takeOut } from '../resolve/take-out.js';
import { queueRevert } from '../revert/queue-revert.js';
import { refusal } from './refusal.js';
import { membersOf, type Proposal } from './rulings.js';

export type Signer = Omit<Signature, 'at'>;

const INSTEAD_OF_WITHDRAWING: Partial<Record<Decision['kind'], string>> = {
  retire: 'A retired CI returns when a source lists it again.',
  'apply-run': 'Use "revert" to undo the run.',
  'discard-run': 'Have the source send its data again.',
  release: 'Use "join" if the CI is a duplicate.',
};

export interface Decided {
  decision: Decision;
  job: Job;
}

/** Records a person's decision and carries it out. */
export async function decide(
  context: SyncContext,
  propose: (state: State) => Proposal,
  signer: Signer,
): Promise<Decided> {
  const state = new State(context.store);
  const { decisions, job } = await carryOut(context, state, [propose(state)], signer);
  return { decision: decisions[0] as Decision, job };
}

/** Records each proposal as a decision of its own, and carries all of them out in one job. */
export async function carryOut(
  context: SyncContext,
  state: State,
  proposals: readonly (Proposal & Pick<Signer, 'why'>)[],
  signer: Signer,
): Promise<{ decisions: Decision[]; job: Job }> {
  const first = state.totals.decisions + 1;
  const cause =
    proposals.length === 1
      ? `${decisionIdText(first)} by ${signer.by}: ${proposals[0]?.summary}`
      : `${decisionIdText(first)} to ${decisionIdText(first + proposals.length - 1)} by ${signer.by}`;
  const step = await Step.begin(context, cause, state);
  const [only] = proposals;
  // First, since this commits as it goes, and a decision must be stored together with its job.
  if (only?.kind === 'revert') await queueRevert(step, only, { decision: first, isWithdrawal: false });
  const decisions = proposals.map((proposal): Decision => {
    const decision = {
      ...proposal,
      ...signer,
      why: proposal.why ?? signer.why,
      at: step.job.at,
      id: ++step.totals.decisions,
    };
    state.decisions.put(decision.id, decision);
    setInForce(step, decision, true);
    if (decision.kind === 'retire') {
      const source = state.review.require(decision.item).source ?? '';
      if (proposals.length === 1) Object.assign(step.job, { source, run: state.retirements.get(source)?.run });
      queueDrops(step, heldBack(state, source));
      holdBack(step, source, new Map());
    }
    if (decision.kind === 'apply-run') approveRun(step, state.review.require(decision.item).source ?? '');
    if (decision.kind === 'discard-run')
      passOverRun(state, state.review.require(decision.item).source ?? '', { why: 'dismissed', decision: decision.id });
    if (decision.kind === 'retry') tryAgain(step, state.failedWork.require(decision.item));
    return decision;
  });
  return { decisions, job: await runJob(step) };
}

function tryAgain(step: Step, { claim, index, drop, value }: FailedWork): void {
  if (index && claim !== undefined) step.enqueue('unindexed', claim);
  if (drop) step.add('drop', drop);
  if (claim !== undefined) step.markDirty(claim);
  if (value !== undefined) step.checkSharing(value);
}

export const findDecision = (state: State, idText: string): Decision | undefined =>
  /^d-\d{1,15}$/.test(idText) ? state.decisions.get(Number(idText.slice(2))) : undefined;

/** Takes a decision back. It stays on record. */
export async function withdraw(context: SyncContext, idText: string, signer: Signer): Promise<Decided> {
  const state = new State(context.store);
  const known = findDecision(state, idText);
  if (!known)
    throw new UsageError(`There is no decision "${idText}".`, { code: 'NOT_FOUND', hint: 'See "decision list".' });
  if (known.withdrawn) throw new UsageError(`${idText} is withdrawn already.`, { code: 'CANNOT_DECIDE' });
  if (isFinal(known)) {
    const hint = INSTEAD_OF_WITHDRAWING[known.kind];
    throw new UsageError(`${idText} is an answer that has already had its effect.`, {
      code: 'CANNOT_DECIDE',
      hint,
    });
  }
  const step = await Step.begin(context, `withdrawal of ${idText} by ${signer.by}`, state);
  if (known.kind === 'revert') await queueRevert(step, known, { decision: known.id, isWithdrawal: true });
  const decision = takeBack(step, known, signer);
  return { decision, job: await runJob(step) };
}

/** Withdraws every pin of a CI's attribute, so that no earlier one takes the place of the latest, which it returns. */
export async function unpin(context: SyncContext, ref: string, attribute: string, signer: Signer): Promise<Decided> {
  const state = new State(context.store);
  const pins = state
    .decisionsOn(membersOf(requireRef(state, ref)))
    .filter((decision) => decision.kind === 'pin' && decision.attribute === attribute)
    .sort((a, b) => a.id - b.id);
  if (pins.length === 0) throw refusal(`${attribute} of ${ref} is not pinned.`);
  const ids = listOf(pins.map(({ id }) => decisionIdText(id)));
  const step = await Step.begin(context, `withdrawal of ${ids} by ${signer.by}`, state);
  const withdrawn = pins.map((pin) => takeBack(step, pin, signer));
  return { decision: withdrawn.at(-1) as Decision, job: await runJob(step) };
}

function takeBack(step: Step, known: Decision, signer: Signer): Decision {
  const { state } = step;
  const decision: Decision = { ...known, withdrawn: { ...signer, at: step.job.at } };
  state.decisions.put(decision.id, decision);
  setInForce(step, decision, false);
  // A match that had outlasted its evidence could not be found again.
  for (const link of decision.kind === 'split' ? decision.cut : []) {
    const id = state.placements.get(link.claims[0])?.ci;
    const ci = id === undefined ? undefined : state.cis.require(id);
    if (ci) state.cis.put(ci.id, { ...ci, links: packLinks([...unpackLinks(ci.links), link]) });
    step.markDirty(link.claims[0]);
  }
  if (decision.kind === 'join' || decision.kind === 'split') reopenQuestion(step, decision);
  for (const claim of decision.kind === 'join' ? (decision.held ?? []) : []) holdAgain(step, claim);
  return decision;
}

/** So that the question comes back under its id. Resolving the claims fills the item in, or closes it again. */
function reopenQuestion({ state, job }: Step, decision: Extract<Decision, { kind: 'join' | 'split' }>): void {
  const { item: id, summary } = decision;
  if (id === undefined || state.review.get(id)) return;
  openItem(state, { id, kind: 'suspected-duplicate', records: [], reason: `Withdrawn: ${summary}.` }, job.at);
  for (const claim of claimsOf(decision)) {
    const placement = state.placements.get(claim);
    state.placements.put(claim, { ...placement, items: [...(placement?.items ?? []), id] });
  }
}

/** A record that has a CI is never held, so it would get a CI of its own rather than be asked about again. */
function holdAgain(step: Step, id: ClaimId): void {
  const { state } = step;
  const { claim, ci } = foundClaim(state, state.claims.require(id));
  const others = ci?.members.filter((member) => member.claim !== id) ?? [];
  const isStillJoined = state.decisionsOn([id]).some((one) => one.kind === 'join' && one.anchors.includes(id));
  if (!claim || claim.gone || isStillJoined || others.every(({ gone }) => gone)) return;
  takeOut(step, claim, standingLookup(state.standings));
  for (const member of others) step.markDirty(member.claim);
}

function setInForce(step: Step, decision: Decision, inForce: boolean): void {
  const { state } = step;
  // The item may have come again since, and have been dismissed anew.
  if (decision.kind === 'dismiss' && (inForce || state.dismissals.get(decision.item) === decision.id)) {
    state.dismissals.put(decision.item, inForce ? decision.id : undefined);
  }
  for (const claim of claimsOf(decision)) {
    const { ci, items, left, decisions = [] } = state.placements.get(claim) ?? {};
    const current = inForce ? [...decisions, decision.id] : decisions.filter((id) => id !== decision.id);
    state.placements.put(claim, { ci, items, left, decisions: current.length > 0 ? current : undefined });
    step.markDirty(claim);
    if (decision.kind === 'bind' && ci !== undefined) step.queueForTargets(ci);
  }
}
