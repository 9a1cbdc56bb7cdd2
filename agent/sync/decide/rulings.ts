import { attributesOf, classNameOf, ownValue } from '../../identity/claim.js';
import type { RecordChoice, Ruling, TargetRecordRef } from '../../identity/decision.js';
import { classNamed } from '../../identity/model.js';
import { type ClaimId, ciIdText, refText, type Value } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { unpackLinks } from '../../state/packed-links.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';
import { cut, didYouMean, listOf } from '../../support/text.js';
import { type Found, requireRef } from '../core/find-ref.js';
import { fitPin } from './fit-pin.js';
import { refusal } from './refusal.js';

/** A decision that has been checked against the store, and can be made. */
export type Proposal = Ruling & { summary: string };

/** The claim that stands for what was pointed at: itself, or the CI's senior member. */
function anchorOf({ claim, ci }: Found, ref: string): ClaimId {
  const anchor = claim?.id ?? (ci?.members.find(({ gone }) => !gone) ?? ci?.members[0])?.claim;
  if (anchor === undefined || (!ci && claim?.gone)) throw refusal(`${ref} is gone and belongs to no CI.`);
  return anchor;
}

export const membersOf = ({ ci, claim }: Found): ClaimId[] =>
  ci?.members.map((member) => member.claim) ?? (claim ? [claim.id] : []);

/** `source:key` leaves its CI. A CI id takes the CI apart, source by source and key by key. */
export function proposeSplit(state: State, ref: string): Proposal {
  const { claim, ci } = requireRef(state, ref);
  if (!ci) throw refusal(`${ref} belongs to no CI, so there is nothing to split.`);
  const live = ci.members.filter(({ gone }) => !gone);
  const parting = claim
    ? ci.members.filter((member) => member.claim === claim.id)
    : live.length > 1
      ? live
      : ci.members;
  const staying = claim ? ci.members.filter((member) => !parting.includes(member)) : [];
  // A gone key stays with its source's live one, or it would be left behind in a CI of its own.
  const predecessorsOf = (source: string) =>
    claim || parting !== live || live.filter((member) => member.source === source).length > 1
      ? []
      : ci.members.filter((member) => member.gone && member.source === source);
  const sides = [...parting.map((member) => [member, ...predecessorsOf(member.source)]), staying]
    .filter((side) => side.length > 0)
    .map((side) => side.map((member) => member.claim));
  if (sides.length < 2) throw refusal(`${ciIdText(ci.id)} has only one member, so there is nothing to split.`);
  const sideOf = (id: ClaimId) => sides.findIndex((side) => side.includes(id));
  const cut = unpackLinks(ci.links).filter(({ claims: [a, b] }) => sideOf(a) !== sideOf(b));
  const summary = claim
    ? `split ${refText(claim)} from ${staying.map(refText).join(', ')}`
    : `split ${parting.map(refText).join(', ')}`;
  return { kind: 'split', sides, cut, summary };
}

export function proposeJoin(state: State, ...refs: string[]): Extract<Proposal, { kind: 'join' }> {
  const found = refs.map((ref) => requireRef(state, ref));
  const anchors = found.map((one, position) => anchorOf(one, refs[position] ?? ''));
  if (new Set(anchors).size < anchors.length) throw refusal(`${listOf(refs)} are the same record.`);
  const claims = anchors.map((id) => state.claims.require(id));
  const [ours, ...others] = claims.map((claim) => classNamed(appliedModel(state), classNameOf(claim) ?? ''));
  const stranger = others.find(({ family }) => family !== ours?.family);
  if (stranger) throw refusal(`A ${ours?.name} and a ${stranger.name} cannot be one thing.`);
  return {
    kind: 'join',
    anchors,
    claims: [...new Set([...anchors, ...found.flatMap(membersOf)])],
    held: anchors.filter((id) => state.held.has(id)),
    summary: `join ${listOf(claims.map(refText))}`,
  };
}

export function proposePin(state: State, ref: string, attribute: string, typed: Value): Proposal {
  const found = requireRef(state, ref);
  if (!found.ci)
    throw refusal(`${ref} belongs to no CI, so there is nothing to pin.`, 'Approve its review item or join it first.');
  if (found.ci.status === 'missing') throw refusal(`${ref} is missing, and keeps its last values until it returns.`);
  const known = [
    ...classNamed(appliedModel(state), found.ci.class).attributes.keys(),
    ...Object.keys(found.ci.attributes),
  ];
  const suggestion = known.includes(attribute) ? '' : didYouMean(attribute, known);
  if (suggestion || attribute === '__proto__' || attribute.trim() === '') {
    throw refusal(`A ${found.ci.class} has no attribute "${attribute}".${suggestion}`);
  }
  const live = found.ci.members.filter(({ gone }) => !gone).map((member) => state.claims.require(member.claim));
  const given = live.map((member) => ownValue(attributesOf(member), attribute) ?? null).filter((one) => one !== null);
  const value = fitPin(attribute, typed, given);
  const claim = anchorOf(found, ref);
  const summary = `pin ${attribute} of ${refText(state.claims.require(claim))} to ${JSON.stringify(value)}`;
  return { kind: 'pin', claim, attribute, value, summary };
}

/** The CI that a person wants to bind. */
export function requireBindable(state: State, ref: string): StoredCi {
  const { ci } = requireRef(state, ref);
  if (!ci)
    throw refusal(`${ref} belongs to no CI, so there is nothing to bind.`, 'Approve its review item or join it first.');
  if (ci.status !== 'active') throw refusal(`${ref} is ${ci.status}, and only an active CI can be bound.`);
  return ci;
}

/** `label` is that of the chosen record. */
export function proposeBind(
  state: State,
  ref: string,
  target: string,
  choice: RecordChoice & { label?: string },
): Proposal {
  const ci = requireBindable(state, ref);
  const claim = anchorOf({ ...requireRef(state, ref), ci }, ref);
  const replaces = state
    .decisionsOn(ci.members.map((member) => member.claim))
    .flatMap((one) => (one.kind === 'bind' && one.target === target ? one.id : []));
  const { record, rejected = [], label } = choice;
  const textOf = ({ type, id }: TargetRecordRef) => `${type} ${id}`;
  const what = record ? `${textOf(record)} ${JSON.stringify(label)}` : 'a new record';
  const others = rejected.length > 0 ? `, and not to ${cut(rejected.map(textOf).join(', '), 200)}` : '';
  const summary = `bind ${refText(state.claims.require(claim))} to ${what} of ${target}${others}`;
  return { kind: 'bind', claim, target, record, rejected: choice.rejected, replaces, summary };
}

const MAX_QUOTED_REASON = 120;

export function requireItem(state: State, id: string) {
  const item = state.review.get(id);
  if (item) return item;
  const hint = 'It may have closed itself, or a newer snapshot may have replaced it. See "review list".';
  throw new UsageError(`There is no review item "${id}".`, { code: 'NOT_FOUND', hint });
}

/** To approve is to say yes to what the item holds back: the run, the retirement, the match, a record's own CI, or another try. */
export function proposeApproval(state: State, id: string): Proposal {
  const { kind, records, source, target, run } = requireItem(state, id);
  const [first = ''] = records;
  if (kind === 'mass-change') return { kind: 'apply-run', item: id, summary: `apply run ${run} of ${source}` };
  if (kind === 'retirement') {
    const lacking = state.retirements.get(source ?? '')?.run;
    return {
      kind: 'retire',
      item: id,
      summary: `approve retirement ${id} of ${source}${lacking ? `, by run ${lacking}` : ''}`,
    };
  }
  if (kind === 'suspected-duplicate' && target === undefined) return { ...proposeJoin(state, ...records), item: id };
  const left = kind === 'failed' ? state.failedWork.get(id) : undefined;
  if (left?.claim !== undefined || left?.value !== undefined) {
    return {
      kind: 'retry',
      item: id,
      summary: `try ${left.claim === undefined ? 'a shared value' : first} again (item ${id})`,
    };
  }
  if (kind === 'ambiguous' || kind === 'unidentifiable') {
    return { kind: 'release', claim: anchorOf(requireRef(state, first), first), summary: `release ${first} as a CI` };
  }
  const remedy = kind === 'rejected' ? 'Mend its cause and run "replay" for its source' : 'Mend its cause';
  throw refusal(
    `Item ${id} holds nothing back, so there is nothing to approve.`,
    `${remedy}, or use "review dismiss ${id}".`,
  );
}

/** To dismiss suspected duplicates is to say that they are different things, and a held run is discarded. Any other item only leaves the list. */
export function proposeDismissal(state: State, id: string): Proposal {
  const { kind, records, source, target, run, reason, waiting = [] } = requireItem(state, id);
  if (kind === 'mass-change') return { kind: 'discard-run', item: id, summary: `discard run ${run} of ${source}` };
  if (kind === 'suspected-duplicate' && target === undefined) {
    const parties = records.filter((ref) => !waiting.includes(ref));
    const sides = parties.map((ref) => membersOf(requireRef(state, ref)));
    return { kind: 'split', sides, cut: [], item: id, summary: `keep ${listOf(parties)} apart` };
  }
  if (state.dismissals.get(id) !== undefined) throw refusal(`Item ${id} is dismissed already.`);
  const named = [...records.slice(0, 3), ...(records.length > 3 ? ['…'] : [])].join(', ');
  return {
    kind: 'dismiss',
    item: id,
    summary: `dismiss ${kind} item ${id} ${named || `(${cut(reason, MAX_QUOTED_REASON)})`}`,
  };
}
