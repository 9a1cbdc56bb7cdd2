import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import { dateOf } from '../../../staging/types.js';
import { isStillSetAside } from '../../health/backlogs.js';
import {
  attributesOf,
  type Claim,
  classNameOf,
  originOf,
  ownValue,
  relationsOf,
  sameValue,
  versionOf,
} from '../../identity/claim.js';
import { decisionIdText } from '../../identity/decision.js';
import { labelIn } from '../../identity/label.js';
import { attributeNamesOf, latestPins, type Offer, offersFor, supersedersOf, whyItLost } from '../../identity/merge.js';
import { classNamed, withoutIgnoreLists } from '../../identity/model.js';
import { holdsShared, type Link, type Node, tokensOfLink } from '../../identity/neighbourhood.js';
import { isJunk, normalValueOf } from '../../identity/normalise.js';
import { describeTokens, profileOf, spellingOf, tokensOf } from '../../identity/profile.js';
import { type Grouping, regroup } from '../../identity/regroup.js';
import type { Value } from '../../identity/types.js';
import { ciIdText, exportedCi, refText } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { Footprints } from '../../state/index-keys.js';
import { unpackLinks } from '../../state/packed-links.js';
import type { StoredCi } from '../../state/records.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { firstOfEach } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { failedItemOf } from '../../sync/core/failed-work.js';
import { type Found, findRef, foundClaim, refuseFreed } from '../../sync/core/find-ref.js';
import { standingLookup } from '../../sync/core/standings.js';
import { describeHold, describeLikeness } from '../../sync/resolve/findings.js';
import { loadNeighbourhood } from '../../sync/resolve/load-neighbourhood.js';
import type { FieldDiff } from '../common/ci-diff.js';
import { fieldsOf } from '../common/ci-diff.js';
import { operation, type Services } from '../common/operation.js';
import { PartialFailures } from '../common/partial-failures.js';
import { sightingsOf } from '../common/sightings.js';
import { itemToSettle } from '../review/review.js';
import { shownAsItStands } from '../review/shown-decision.js';
import { ciVersion } from '../review/versions.js';
import { findByValue } from './find-by-value.js';
import { keptApart } from './kept-apart.js';

const NO_MEMBERS =
  'This CI has no record. Only a run that was reverted had made it, or its id was given out after a backup that was restored.';
const MAX_FOUND = 20;
const MAX_CHANGES = 200;

/** `ref` is a CI id, `source:key` or the value of any identifier, which may lead to several CIs. */
export async function findThings(state: State, ref: string): Promise<{ things: Found[]; more: boolean }> {
  const direct = findRef(state, ref);
  if (direct) return { things: [direct], more: false };
  refuseFreed(state, ref);
  const claims = await findByValue(state, ref, MAX_FOUND + 1);
  const all = claims.map((id) => foundClaim(state, state.claims.require(id)));
  const things = firstOfEach(all, ({ ci, claim }) => ci?.id ?? claim).slice(0, MAX_FOUND);
  if (things.length > 0) return { things, more: claims.length > MAX_FOUND };
  const hint = 'Give a CI id, source:key, or the value of an identifier that is not junk.';
  throw new UsageError(`Nothing is known as "${ref}".`, { code: 'NOT_FOUND', hint });
}

export const explain = operation({
  input: z.strictObject({ ref: z.string().min(1) }),
  role: 'viewer',
  run: ({ jobs, staging, targets, now }, { ref }) =>
    jobs.read(async (state) => {
      const { things, more } = await findThings(state, ref);
      return { found: things.map((thing) => explanationOf({ staging, targets, now }, state, thing)), more };
    }),
});

/** The latest changes, the newest first. */
export function historyOf(state: State, ci: StoredCi | undefined) {
  const history: { at: string; cause: string; fields: FieldDiff[] }[] = [];
  for (const change of ci ? state.history.of(ci) : []) {
    const fields = fieldsOf(change);
    if (history.length === MAX_CHANGES) return { history, hasOlderHistory: true };
    if (fields.length > 0) history.push({ at: isoTime(change.cause.at), cause: change.cause.text, fields });
  }
  return { history, hasOlderHistory: false };
}

export type Explanation = ReturnType<typeof explanationOf>;

/** Everything about one CI, or one record that has none: what it is made of, why, and what was turned down. */
export function explanationOf(
  { now, staging, targets }: Pick<Services, 'now' | 'staging' | 'targets'>,
  state: State,
  { ci, claim }: Found,
) {
  const claims = ci ? ci.members.map((member) => state.claims.require(member.claim)) : claim ? [claim] : [];
  const [start] = claims;
  const failures = new PartialFailures();
  const matching =
    start &&
    failures.attempt('which identifiers count and which candidates were turned down', () =>
      matchingOf(state, start, claims, now()),
    );
  const placements = claims.map(({ id }) => state.placements.get(id));
  const decisions = state.decisionsOn(claims.map(({ id }) => id));
  const itemIds = [
    ...claims.map(({ id }) => failedItemOf(id)),
    ...placements.flatMap((placement) => placement?.items ?? []),
  ];
  const items = [...new Set(itemIds)].flatMap((id) => state.review.get(id) ?? []);
  const attributes = describeAttributes(staging, state, ci, claims, latestPins(decisions), matching?.nodes, failures);
  return {
    label: labelIn(
      appliedModel(state),
      ci ?? { class: start && classNameOf(start), attributes: attributesOf(start ?? { parts: [] }) },
      start ? refText(start) : ciIdText(ci?.id ?? 0),
    ),
    ci: ci && exportedCi(publicCi(ci)),
    version: ciVersion(state, { ci, claim }),
    held: matching?.held ?? (start && state.held.has(start.id) ? `${refText(start)} has no CI yet.` : undefined),
    gaps: start ? failures.messages : [NO_MEMBERS],
    members: claims.map((member) => ({
      ...describeMember(state, member, unpackLinks(ci?.links)),
      supersededBy: supersedersOf(
        member,
        claims.filter(({ gone }) => !gone && !member.gone),
        standingLookup(state.standings),
        matching?.nodes,
      )
        .map(refText)
        .at(-1),
      unusable: matching?.unusable.get(member) ?? [],
    })),
    attributes,
    waitingRelations: claims
      .filter(({ gone }) => !gone)
      .flatMap((member) => relationsOf(member).map(([type, key]) => ({ type, far: { source: member.source, key } })))
      .filter(({ far }) => state.ciIdOf(far) === undefined)
      .map(({ type, far }) => ({ type, to: refText(far) })),
    turnedDown: matching?.turnedDown ?? [],
    keptApart: keptApart(state, claims, decisions),
    decisions: decisions.map((decision) => shownAsItStands(state, decision)),
    review: items.map((item) => itemToSettle(state, item)),
    records: [...targets.values()].flatMap(({ name, target }) => {
      const binding = ci && target.recordOf && state.bindings(name, target.isLight).get(ci.id);
      return binding ? { target: name, record: target.recordOf?.(binding) ?? '' } : [];
    }),
    setAside: [...targets.keys()].flatMap((target) => {
      const entry = ci && state.postponed(target).get(ci.id);
      return entry && isStillSetAside(state, target, ci.id, entry)
        ? { target, kind: entry.kind, reason: entry.reason }
        : [];
    }),
    created: ci && isoTime(ci.created.at),
    ...historyOf(state, ci),
  };
}

/** Identifies the records anew, and stores nothing. */
function matchingOf(state: State, start: Claim, claims: readonly Claim[], at: number) {
  const sources = { state, footprints: new Footprints(appliedModel(state)) };
  const neighbourhood = loadNeighbourhood(sources, start);
  const grouping = regroup(neighbourhood, {
    revision: state.totals.revision + 1,
    at,
    needsProof: () => false,
  });
  const hold = grouping.held.find(({ node }) => node.id === start.id);
  const nodeOf = (claim: Claim) => neighbourhood.nodes.find(({ id }) => id === claim.id);
  return {
    nodes: neighbourhood.nodes,
    held: hold && describeHold(sources, hold, start),
    unusable: new Map(claims.map((claim) => [claim, unusableValues(state, claim, nodeOf(claim))])),
    turnedDown: turnedDown(grouping, claims, state),
  };
}

function describeMember(state: State, claim: Claim, links: readonly Link[]) {
  const ciClass = appliedModel(state).classes.get(classNameOf(claim) ?? '');
  // Only for the spelling of values that have matched.
  const profile = ciClass && profileOf(withoutIgnoreLists(ciClass), attributesOf(claim));
  return {
    ref: refText(claim),
    class: classNameOf(claim),
    feeds: claim.parts.map(({ feed }) => feed),
    mappingVersion: versionOf(claim),
    ...sightingsOf(state, claim),
    gone: claim.gone && { why: claim.gone.why, at: isoTime(claim.gone.at) },
    matches: links
      .filter((link) => link.claims.includes(claim.id))
      .map((link) => ({
        with: refText(state.claims.require(link.claims[link.claims[0] === claim.id ? 1 : 0])),
        by: describeTokens(profile, tokensOfLink(link)),
        rank: link.rank,
        takeover: Boolean(link.takeover),
        at: isoTime(link.at),
      })),
  };
}

/** The identifier values that had no part in matching. */
function unusableValues(state: State, claim: Claim, node: Node | undefined) {
  const className = classNameOf(claim);
  if (className === undefined || !node) return [];
  const ciClass = classNamed(appliedModel(state), className);
  const tokens = tokensOf(node.profile);
  const shared = tokens.filter(
    (token) => holdsShared(node, token) && !(token.kind === 'short-name' && node.profile.name?.full),
  );
  const unread = ciClass.identifiers.flatMap(({ attribute }) => {
    const value = ownValue(attributesOf(claim), attribute);
    if (value === undefined || tokens.some((token) => token.attribute === attribute)) return [];
    return { attribute, value, why: isJunk(ciClass, attribute, value) ? 'junk' : 'a label, not a name' };
  });
  const { name } = node.profile;
  return [
    ...unread,
    ...(name?.isGeneric ? [{ attribute: name.identifier.attribute, value: name.short, why: 'a generic name' }] : []),
    ...shared.map((token) => ({ attribute: token.attribute, value: spellingOf(node.profile, token), why: 'shared' })),
  ];
}

function describeAttributes(
  staging: Staging,
  state: State,
  ci: StoredCi | undefined,
  claims: readonly Claim[],
  pins: ReturnType<typeof latestPins>,
  nodes: readonly Node[] | undefined,
  failures: PartialFailures,
) {
  const live = claims.filter(({ gone }) => !gone);
  const contributors = live.length > 0 ? live : claims;
  const className = ci?.class ?? (claims[0] && classNameOf(claims[0]));
  if (className === undefined) return [];
  const ciClass = classNamed(appliedModel(state), className);
  const standingOf = standingLookup(state.standings);
  return [...new Set([...attributeNamesOf(contributors), ...pins.keys()])].sort().map((name) => {
    const describe = ({ claim, value }: Offer) => {
      const [chunk = 0] = originOf(claim, name) ?? [];
      return {
        value,
        ref: refText(claim),
        source: claim.source,
        chunk,
        origin: staging.header(chunk)?.name,
        at: dateOf(chunk).toISOString(),
      };
    };
    const normal = (value: Value) => normalValueOf(ciClass, name, value);
    const pin = pins.get(name);
    const ranked = failures.attempt(`whether ${name} is junk`, () =>
      offersFor(ciClass, name, contributors, standingOf, nodes),
    );
    const offers = ranked ?? offersFor(withoutIgnoreLists(ciClass), name, contributors, standingOf);
    // A CI keeps the values that it had last while it is missing, or while they cannot be ranked.
    const isKept = ci !== undefined && (live.length === 0 || !ranked);
    const shown = ci && ownValue(ci.attributes, name);
    const winner = pin
      ? undefined
      : isKept
        ? (offers.find(({ value }) => sameValue(value, shown)) ??
          offers.find(({ value }) => sameValue(normal(value), shown)))
        : offers[0];
    const why = (offer: Offer) => {
      if (pin) return 'pinned';
      if (!ranked) return 'it could not be ranked';
      return winner && live.length > 0 ? whyItLost(offer, winner) : 'gone earlier';
    };
    const won = winner && (isKept ? shown : normal(winner.value));
    const value = pin ? pin.value : (won ?? (ranked ? null : (shown ?? null)));
    const agrees = (offer: Offer) => sameValue(offer.value, value) || sameValue(normal(offer.value), value);
    return {
      name,
      value,
      pin: pin && decisionIdText(pin.id),
      from: winner && describe(winner),
      losers: offers
        .filter((offer) => offer !== winner)
        .map((offer) => ({ ...describe(offer), agrees: agrees(offer), why: why(offer) })),
    };
  });
}

function turnedDown({ nearMisses, held }: Grouping, claims: readonly Claim[], state: State) {
  const isOurs = ({ id }: Node) => claims.some((claim) => claim.id === id);
  const candidate = (ref: { source: string; key: string }, why: string) => {
    const ci = state.ciIdOf(ref);
    return { ref: refText(ref), ci: ci === undefined ? undefined : ciIdText(ci), why };
  };
  const candidates = [
    ...nearMisses
      .filter(({ a, b }) => isOurs(a) || isOurs(b))
      .map((miss) => candidate(isOurs(miss.a) ? miss.b : miss.a, describeLikeness(miss, 'agrees'))),
    ...held.flatMap(({ node, candidates: fitting, reason }) => {
      if (isOurs(node)) return fitting.map((other) => candidate(other, 'it is one of several that fit'));
      const concernsUs = fitting.some((other) => claims.some((claim) => refText(claim) === refText(other)));
      return concernsUs ? candidate(node, `is held: it ${reason}`) : [];
    }),
  ];
  return firstOfEach(candidates, ({ ref }) => ref);
}
