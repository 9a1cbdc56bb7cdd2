import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import { attributesOf, classNameOf, ownValue } from '../../identity/claim.js';
import { claimsOf, type Decision, decisionIdText, isFinal } from '../../identity/decision.js';
import { ciIdText, refText } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import type { ReviewItem } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { shortId } from '../../support/digest.js';
import { UsageError } from '../../support/errors.js';
import { plural } from '../../support/text.js';
import { type Found, findRef, requireRef } from '../../sync/core/find-ref.js';
import { isBraking } from '../../sync/core/review-items.js';
import { membersOf } from '../../sync/decide/rulings.js';
import { countGoingMissing } from './retirement-effect.js';

/** The versions that a decision rests on, by the id of an item or the ref of a CI. What has none is not checked. */
export const versionsField = z.record(z.string(), z.string().max(100)).default({});

const RECORDS_COMPARED = 8;

/** Leaves out values and times, which move with every run. */
const makeUpOf = ({ ci, claim }: Found): string =>
  shortId(
    JSON.stringify(
      ci
        ? [ci.id, ci.members.map((member) => [member.claim, Boolean(member.gone)])]
        : [claim?.id, Boolean(claim?.gone)],
    ),
  );

/** Which records make up a CI or a held record, then the latest decision in force on them. */
export function ciVersion(state: State, found: Found): string {
  const latest = state.decisionsOn(membersOf(found)).reduce((max, { id }) => Math.max(max, id), 0);
  return `${makeUpOf(found)}-${latest}`;
}

/** The version of each CI or held record that withdrawing a decision would touch. */
export function versionsToWithdraw(state: State, decision: Decision): Record<string, string> | undefined {
  const claims = claimsOf(decision);
  if (claims.length === 0 || decision.withdrawn || isFinal(decision)) return undefined;
  const refs = claims.flatMap((id) => {
    const [ci, claim] = [state.placements.get(id)?.ci, state.claims.get(id)];
    return ci === undefined ? (claim ? refText(claim) : []) : ciIdText(ci);
  });
  return Object.fromEntries(
    [...new Set(refs)].flatMap((ref) => {
      const found = findRef(state, ref);
      return found ? [[ref, ciVersion(state, found)]] : [];
    }),
  );
}

/** The source's latest run that has taken effect, and its latest of all: a revert may let held and waiting ones go. */
export async function runsVersion(staging: Staging, state: State, source: string): Promise<string> {
  const { cursor } = state.source(source);
  let latest = cursor;
  for await (const { end } of staging.runsAfter(source, cursor)) latest = end;
  return `${cursor}-${latest}`;
}

/** Which of the decisions that were made meanwhile a person must have seen before deciding. */
export type Matters = (decision: Decision) => boolean;

export const isRegrouping: Matters = ({ kind }) => kind === 'split' || kind === 'join';

export const isPinOf =
  (attribute: string): Matters =>
  (decision) =>
    decision.kind === 'pin' && decision.attribute === attribute;

const describeSince = ({ id, by, summary }: Decision): string =>
  `${by} has meanwhile decided to ${summary} (${decisionIdText(id)}).`;

const changed = (code: string, message: string) =>
  new UsageError(message, { code, hint: 'Nothing was decided. Look at it again.' });

export function requireCisAsShown(state: State, versions: Record<string, string>, matters: Matters): void {
  for (const [ref, version] of Object.entries(versions)) {
    const found = requireRef(state, ref);
    const [makeUp, latest] = version.split('-');
    const since = state.decisionsOn(membersOf(found)).find((one) => one.id > Number(latest) && matters(one));
    if (since) throw changed('CI_CHANGED', describeSince(since));
    if (makeUp !== makeUpOf(found))
      throw changed('CI_CHANGED', `The records of ${ref} have changed since it was shown.`);
  }
}

function identityOf(state: State, ref: string) {
  const { ci, claim } = findRef(state, ref) ?? {};
  if (!claim) return makeUpOf({ ci });
  const { identifiers = [] } = appliedModel(state).classes.get(classNameOf(claim) ?? '') ?? {};
  return [makeUpOf({ ci, claim }), identifiers.map(({ attribute }) => ownValue(attributesOf(claim), attribute))];
}

/** Covers the question, who its records are, and its dismissal. The id of a brake's item already tells what is held. */
export function itemVersion(state: State, { id, kind, reason, records, waiting }: ReviewItem): string {
  const compared = isBraking(kind) ? [] : records.slice(0, RECORDS_COMPARED).map((ref) => identityOf(state, ref));
  return shortId(JSON.stringify([reason, records, waiting, compared, state.dismissals.get(id)]));
}

export function dismissalOf(state: State, id: string): Decision | undefined {
  const decision = state.dismissals.get(id);
  return decision === undefined ? undefined : state.decisions.get(decision);
}

function itemChange(state: State, id: string, version: string): UsageError | undefined {
  const item = state.review.get(id);
  if (!item)
    return new UsageError('The item has meanwhile been answered, or has closed itself.', { code: 'NOT_FOUND' });
  if (version === itemVersion(state, item)) return undefined;
  const dismissal = dismissalOf(state, id);
  if (!dismissal) return changed('ITEM_CHANGED', 'The item has changed since it was shown.');
  const verb = item.kind === 'retirement' ? 'refused the retirement' : 'dismissed the item';
  return changed('ALREADY_ANSWERED', `${dismissal.by} has meanwhile ${verb} (${decisionIdText(dismissal.id)}).`);
}

async function retirementGrowth(state: State, id: string, told: number, now: number) {
  const { kind, source = '' } = state.review.get(id) ?? {};
  const going = kind === 'retirement' ? await countGoingMissing(state, source, now) : 0;
  return going > told
    ? changed('ITEM_CHANGED', `By now ${plural(going, 'CI')} would go missing, not ${told}.`)
    : undefined;
}

/** The items that are no longer as they were shown, each with why its answer is refused. */
export async function lateAnswers(
  state: State,
  ids: readonly string[],
  { versions, goingMissing }: { versions: Record<string, string>; goingMissing?: number },
  now: number,
): Promise<Map<string, UsageError>> {
  const shown = new Map(Object.entries(versions));
  const late = new Map<string, UsageError>();
  for (const id of ids) {
    const version = shown.get(id);
    let error = version === undefined ? undefined : itemChange(state, id, version);
    if (goingMissing !== undefined) error ??= await retirementGrowth(state, id, goingMissing, now);
    if (error) late.set(id, error);
  }
  return late;
}
