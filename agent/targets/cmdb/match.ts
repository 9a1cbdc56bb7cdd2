import {
  type Agreement,
  bestMatch,
  type Comparison,
  compare,
  countIndependent,
  differInRankOne,
  type IsShared,
  nothingIsShared,
  sufficient,
} from '../../identity/compare.js';
import type { Profile } from '../../identity/profile.js';
import { slipBetween } from '../../identity/slips.js';
import { olderFirst, type RecordId } from './driver.js';

export interface Candidate {
  id: RecordId;
  created?: string;
  isRetired?: boolean;
  profile: Profile;
  /** False if another CI is bound to it. */
  isFree: boolean;
  /** That CI, and the record as it is with that CI's values. */
  owner?: { profile: Profile; record: Profile };
  /** It has the name that a new record would get, for want of a host name. That is too little to match by. */
  hasWrittenName?: boolean;
}

/** A CI that needs a record, with the records that share a value with it. */
export interface Search {
  profile: Profile;
  isShared: IsShared;
  candidates: Candidate[];
  /** Every full name known for its short name, its own included. */
  fullNames: number;
}

export type Choice =
  /** `contestable`: the record has a better identifier than the one matched by, which another CI may hold. */
  | { kind: 'found'; id: RecordId; copies: RecordId[]; lookalikes: RecordId[]; contestable: boolean }
  | { kind: 'ambiguous'; ids: RecordId[] }
  | { kind: 'none'; lookalikes: RecordId[] };

interface Match extends Candidate {
  comparison: Comparison;
  by: Agreement;
  /** Higher is better. */
  score: number;
}

const conflicts = ({ namesDiffer, vetoes, disjointAddresses }: Comparison): boolean =>
  namesDiffer || vetoes.length > 0 || disjointAddresses !== undefined;

const isBareName = ({ tokens }: Agreement): boolean => tokens[0]?.kind === 'short-name';

const idsOf = (candidates: readonly Candidate[]): RecordId[] => candidates.toSorted(olderFirst).map(({ id }) => id);

/** By rank, then by the amount of evidence, then by the absence of conflict, then by the fuller name. */
function scoreOf(comparison: Comparison, by: Agreement): number {
  const evidence = Math.min(countIndependent(sufficient(comparison)), 9);
  return (10 - by.rank) * 1000 + evidence * 100 + (conflicts(comparison) ? 0 : 10) + (isBareName(by) ? 0 : 1);
}

function matchesOf({ profile, candidates, isShared }: Search): Match[] {
  const matches = candidates.flatMap((candidate) => {
    const comparison = compare(profile, candidate.profile, isShared);
    const by = bestMatch(comparison);
    // Names are used again, so one alone does not revive what is retired.
    const isNameOnly = sufficient(comparison).every(({ tokens }) => tokens[0]?.kind !== 'value');
    return by && !(candidate.isRetired && isNameOnly)
      ? { ...candidate, comparison, by, score: scoreOf(comparison, by) }
      : [];
  });
  return matches.sort((a, b) => b.score - a.score || olderFirst(a, b));
}

/** A bare name says nothing when it could stand for several full ones. Two bare names are simply equal. */
const isVague = ({ profile, fullNames }: Search, match: Match): boolean =>
  isBareName(match.by) && fullNames > 1 && (profile.name?.full ?? match.profile.name?.full) !== undefined;

/** The free records that match a CI which has its record already. */
export const duplicatesOf = (search: Search): RecordId[] =>
  idsOf(matchesOf(search).filter((match) => match.isFree && !isVague(search, match)));

/** Gives each CI a record of its own, if there is one. A record that two CIs match goes to the better match. */
export function assign<S extends Search>(searches: readonly S[]): Map<S, Choice> {
  const choices = new Map<S, Choice>();
  const taken = new Set<RecordId>();
  const bids = new Map<RecordId, { search: S; score: number }[]>();
  let open = searches.map((search) => {
    const matches = matchesOf(search).filter(({ isFree }) => isFree);
    for (const { id, score } of matches.filter((match) => !isVague(search, match))) {
      bids.set(id, [...(bids.get(id) ?? []), { search, score }]);
    }
    return { search, matches };
  });
  const isOutbid = ({ id, score }: Match) => bids.get(id)?.some((bid) => bid.score > score && !choices.has(bid.search));

  // The best bid of all is never outbid, so each pass settles at least one search.
  while (open.length > 0) {
    open = open.filter(({ search, matches }) => {
      const left = matches.filter(({ id }) => !taken.has(id));
      const best = left.find((match) => !isVague(search, match));
      if (best && isOutbid(best)) return true;
      const available = left.filter((match) => !isOutbid(match));
      const choice = choose(search, available);
      if (choice.kind === 'found') taken.add(choice.id);
      choices.set(search, choice);
      return false;
    });
  }
  for (const choice of choices.values()) {
    if (choice.kind !== 'found') continue;
    choice.copies = choice.copies.filter((id) => !taken.has(id));
    choice.lookalikes = choice.lookalikes.filter((id) => !taken.has(id));
  }
  return choices;
}

function choose(search: Search, available: readonly Match[]): Choice {
  const matches = available.filter((match) => !isVague(search, match));
  const differ = (a: Match, b: Match) => conflicts(compare(a.profile, b.profile, search.isShared));
  const areSeveralThings = (some: readonly Match[]) => some.some((a) => some.some((b) => differ(a, b)));
  if (matches.length === 0) {
    return areSeveralThings(available)
      ? { kind: 'ambiguous', ids: idsOf(available) }
      : { kind: 'none', lookalikes: lookalikesOf(search) };
  }

  const tied = matches.filter(({ score }) => score === matches[0]?.score);
  // Several machines hold the value. If ours is plainly none of them, a lesser match may still be it.
  const lesser = tied.every(({ comparison }) => conflicts(comparison))
    ? matches.filter(({ comparison }) => !conflicts(comparison))
    : [];
  const contenders = areSeveralThings(tied) ? lesser.filter(({ score }) => score === lesser[0]?.score) : tied;
  const [best] = contenders;
  if (!best || areSeveralThings(contenders)) return { kind: 'ambiguous', ids: idsOf(matches) };

  const strangers = matches.filter((match) => differ(match, best));
  const isCopy = (match: Match) =>
    contenders.includes(match) ||
    (!differ(match, best) &&
      (conflicts(best.comparison) || !conflicts(match.comparison)) &&
      // A sparse record that fits another machine just as well may be that machine's.
      strangers.every(
        (stranger) => differ(match, stranger) || !bestMatch(compare(match.profile, stranger.profile, search.isShared)),
      ));
  const [oldest = best, ...copies] = matches.filter(isCopy).sort(olderFirst);
  return {
    kind: 'found',
    id: oldest.id,
    copies: idsOf(copies),
    lookalikes: idsOf(matches.filter((match) => !isCopy(match))),
    contestable: oldest.profile.identifiers.some(({ identifier }) => identifier.rank < oldest.by.rank),
  };
}

/** Records that may be the same thing, though they do not match: a match was blocked, too weak, or a slip away. */
function lookalikesOf({ profile, candidates, isShared }: Search): RecordId[] {
  const looksAlike = ({ profile: theirs, owner, hasWrittenName }: Candidate) => {
    // Where the two CIs agree, identification has told them apart, or asks. What only the record has is news.
    if (owner) {
      const isNews = compare(profile, owner.profile, nothingIsShared).agreements.length === 0;
      return (
        isNews && bestMatch(compare(profile, { ...owner.record, name: theirs.name && owner.record.name }, isShared))
      );
    }
    const naive = compare(profile, theirs, nothingIsShared);
    if (hasWrittenName) return true;
    if (!naive.differ && (naive.agreements.length > 0 || (profile.name && theirs.name))) return true;
    const comparison = compare(profile, theirs, isShared);
    if (comparison.against || sufficient(comparison).length > 0) return true;
    const slipped = slipBetween(profile, theirs, isShared)?.tokens[0].attribute;
    return (slipped !== undefined || comparison.agreements.length > 0) && !differInRankOne(comparison, slipped);
  };
  return idsOf(candidates.filter(looksAlike));
}
