import type { Claim } from '../../identity/claim.js';
import { compare } from '../../identity/compare.js';
import type { Token } from '../../identity/profile.js';
import { succession } from '../../identity/succession.js';
import { MAX_TWINS } from '../../identity/twins.js';
import type { ClaimId, RecordRef } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import { indexKeysOf, refKey } from '../../state/index-keys.js';
import type { Ingestion, Objection } from '../../state/job.js';
import { exceedsLimits } from '../core/context.js';
import { claimsIn, type FeedSets, heldBack } from '../core/held-retirement.js';
import { eachPlaced } from '../core/placed.js';
import { eachClaim, type Step } from '../core/step.js';
import { areSeveralThings } from '../resolve/load-neighbourhood.js';

interface Verdict {
  dropped: FeedSets;
  braked: FeedSets;
  objection?: Objection;
}

const mapSets = (sets: FeedSets, change: (set: IdSet) => IdSet): FeedSets =>
  new Map([...sets].map(([feed, set]) => [feed, change(set)]));

/** Sorts the claims that a snapshot lacks into those that go, and those that wait for a person. */
export async function applyBrake(
  step: Step,
  ingestion: Ingestion,
  absent: FeedSets,
  listed: Map<string, number>,
): Promise<Verdict> {
  const { state, context } = step;
  const limits = context.sources.get(ingestion.source)?.brake;
  const earlier = state.retirements.get(ingestion.source)?.objection;
  const asked = [...heldBack(state, ingestion.source)].filter(([feed]) => absent.has(feed));
  const stillLacksAll = (sets: FeedSets) =>
    asked.length > 0 && asked.every(([feed, set]) => set.without(sets.get(feed)).size === 0);

  const objectionTo = (sets: FeedSets): Objection | undefined => {
    for (const [feed, { size }] of sets) {
      if (size === 0) continue;
      // The feed may have grown since, but an open question is not answered by sending the snapshot again.
      if (earlier?.kind === 'size' && stillLacksAll(sets)) return earlier;
      if (ingestion.doubt) return { kind: 'doubt', why: ingestion.doubt };
      const excess = limits && exceedsLimits(size, listed.get(feed) ?? 0, limits);
      const scope = absent.size > 1 ? ` in "${feed}"` : '';
      if (excess) return { kind: 'size', why: `that is ${excess} of the ${listed.get(feed)} that it had${scope}` };
    }
    return undefined;
  };
  if (!objectionTo(absent)) return { dropped: absent, braked: new Map() };

  // Things that only changed their keys, or lost a second one, are no loss, however many they are.
  const succeeded = await findSucceeded(step, ingestion.source, absent);
  const braked = mapSets(absent, (set) => set.without(succeeded));
  const objection = objectionTo(braked);
  if (!objection) return { dropped: absent, braked: new Map() };
  return { dropped: mapSets(absent, (set) => set.within(succeeded)), braked, objection };
}

/** The absent claims that leave a twin behind in their CI, or have a successor. */
async function findSucceeded(step: Step, source: string, absent: FeedSets): Promise<IdSet> {
  const { state, context } = step;
  const [lacking, staying, succeeded] = [claimsIn(absent), new IdSet(), new IdSet()];
  for (const feed of state.source(source).feeds)
    staying.addAll((await state.listing(source, feed).load()).without(absent.get(feed)));
  const [kept, keptTwice] = [new IdSet(), new IdSet()];
  await eachPlaced(step, staying, (_, ci) => kept.add(ci) || keptTwice.add(ci));
  await eachPlaced(
    step,
    lacking,
    (claim, ci) => (staying.has(claim) ? keptTwice : kept).has(ci) && succeeded.add(claim),
  );

  // A successor repeats one of the claim's values, or is on the successor of its host. So only those claims are read.
  const isLeaving = ({ id }: Claim) => lacking.has(id) && !staying.has(id);
  const met = new IdSet();
  let candidates = await state.holders.repeatedAmong(source, lacking, context.giveWay);
  while (candidates.length > 0) {
    const due = candidates.filter((id) => lacking.has(id) && met.add(id)).sort((a, b) => a - b);
    candidates = [];
    await eachClaim(step, due, (claim) => {
      if (!successorOf(step, claim, isLeaving)) return;
      succeeded.add(claim.id);
      for (const id of state.referrers.inSlot(refKey(claim), source)) candidates.push(id);
    });
  }
  return succeeded;
}

// Software on software on a host is as deep as estates go. The limit also ends cycles.
const MAX_HOST_DEPTH = 3;

/**
 * Rule 8, looked at before anything is dropped: the listed claim that will take over from one that a snapshot lacks.
 * Both are still live in the index here, so the values that only these two hold must not pass for shared.
 */
function successorOf(step: Step, old: Claim, isLeaving: (claim: Claim) => boolean, depth = 0): Claim | undefined {
  const { state, footprints, job } = step;
  const footprint = footprints.of(old);
  if (!footprint || !isLeaving(old)) return undefined;
  const hosts = footprint.hosts.flatMap((host): RecordRef[] => {
    const id = depth < MAX_HOST_DEPTH ? state.claimIdOf(host) : undefined;
    const heir = id === undefined ? undefined : successorOf(step, state.claims.require(id), isLeaving, depth + 1);
    return heir ? [host, heir] : [host];
  });
  const keysOf = (token: Token) => indexKeysOf(footprint.profile.family, token, hosts);
  const othersWith = (token: Token): ClaimId[] =>
    keysOf(token).flatMap((key) => state.holders.inSlot(key, old.source, 3).filter((id) => id !== old.id));
  const sharedElsewhere = (token: Token) =>
    keysOf(token).some((key) =>
      state.holders.liveCounts(key).some(([source, count]) => {
        if (source === old.source || count < 2) return false;
        return (
          count > MAX_TWINS ||
          areSeveralThings(
            step,
            state.holders.inSlot(key, source).map((id) => state.claims.require(id)),
            token,
          )
        );
      }),
    );

  const heirs = [...new Set(footprint.tokens.flatMap(othersWith))]
    .map((id) => state.claims.require(id))
    .filter((heir) => {
      const profile = footprints.of(heir)?.profile;
      if (!profile || isLeaving(heir)) return false;
      const isShared = (token: Token) => sharedElsewhere(token) || othersWith(token).some((id) => id !== heir.id);
      const sameRun = heir.born === job.revision;
      const context = {
        sameRun,
        overlapped: !sameRun,
        areDistinct: step.context.sources.get(old.source)?.duplicates === 'distinct',
        cameLater: heir.born > old.born,
        sameHost: hosts.length > 0,
      };
      return succession(profile, footprint.profile, compare(profile, footprint.profile, isShared), context);
    });
  return heirs.length === 1 ? heirs[0] : undefined;
}
