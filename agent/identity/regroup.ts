import { bestMatch } from './compare.js';
import { Rulings } from './decision.js';
import { type Edge, joinAll, joinTwins, liveEdges, type MatchContext } from './matching.js';
import type { NearMiss } from './near-misses.js';
import { inRefOrder, nearMissesAmong } from './near-misses.js';
import type { Link, Neighbourhood, Node } from './neighbourhood.js';
import { Obstacles } from './obstacles.js';
import { Pairs } from './pairs.js';
import { type Group, Partition } from './partition.js';
import { plainMatch } from './plain-match.js';
import { describeTokens, isIdentifiable } from './profile.js';
import type { Question } from './questions.js';
import { questionsOf } from './questions.js';
import { type LinkTime, linkKey, linkOf, stillStands } from './stored-links.js';
import type { RefusedTakeover } from './takeovers.js';
import { takeoversAmong } from './takeovers.js';
import { Twins } from './twins.js';
import { type ClaimId, compareText, type RecordRef, refText } from './types.js';

export interface Hold {
  node: Node;
  kind: 'unidentifiable' | 'ambiguous' | 'waiting';
  /** The records that the held one might be. */
  candidates: RecordRef[];
  reason: string;
  /** True if it matches the candidates, rather than only having their shared value. */
  isTie?: boolean;
}

export interface Grouping {
  groups: { nodes: Group; links: Link[] }[];
  held: Hold[];
  nearMisses: NearMiss[];
  questions: Question[];
}

export interface RegroupOptions extends LinkTime {
  /** True for a stored match that stands only if today's values support it, as after a change of mapping or model. */
  needsProof(link: Link, a: Node, b: Node): boolean;
}

// A pass can make a match that vetoes an older, weaker one. The limit only guards against a cycle.
const MAX_PASSES = 6;

/**
 * Rules 1 to 9 of docs/identification.md: sorts the claims of a neighbourhood into things, whatever their order. A
 * plain match is a short cut; all else goes through `Regrouping`.
 */
export function regroup(neighbourhood: Neighbourhood, options: RegroupOptions): Grouping {
  const links = plainMatch(neighbourhood, options);
  if (links) return { groups: [{ nodes: neighbourhood.nodes, links }], held: [], nearMisses: [], questions: [] };
  return regroupByAllRules(neighbourhood, options);
}

/** `regroup` without its short cut. A test compares the two. */
export const regroupByAllRules = (neighbourhood: Neighbourhood, options: RegroupOptions): Grouping =>
  new Regrouping(neighbourhood, options).settle();

function waitsForHost(node: Node): Hold | undefined {
  if (node.hosts?.length !== 0) return undefined;
  return { node, kind: 'waiting', candidates: [], reason: 'waits for its host' };
}

/** Rule 6, for a new record that matched nothing. */
function unmatched(node: Node): Hold | undefined {
  if (!isIdentifiable(node.profile))
    return { node, kind: 'unidentifiable', candidates: [], reason: 'has no identifier' };
  if (!node.lookalikes) return undefined;
  const { token, records } = node.lookalikes;
  const value = describeTokens(node.profile, [token]);
  const reason = `shares ${value} with several records of ${records[0]?.source}, and nothing tells which of them it is`;
  return { node, kind: 'ambiguous', candidates: records, reason };
}

/**
 * Drops the stored links that no longer stand, then makes passes until no new match appears. A pass starts with every
 * node alone, and unites groups by people's joins, then by stored links and superseded twins, then by new matches rank
 * by rank, takeovers first. A new record that matches things which cannot be one is held. Pairs that are alike but stay
 * apart are near misses, of which questions are made.
 */
class Regrouping implements MatchContext {
  readonly pairs: Pairs;
  readonly twins: Twins;
  readonly policyOf: Neighbourhood['policyOf'];
  readonly obstacles: Obstacles;
  partition: Partition;
  readonly #neighbourhood: Neighbourhood;
  readonly #options: RegroupOptions;
  readonly #nodes: Node[];
  readonly #byId: Map<ClaimId, Node>;
  readonly #candidates: [Node, Node][];
  #links = new Map<string, Link>();
  #held = new Map<Node, Hold>();
  #refused: RefusedTakeover[] = [];

  constructor(neighbourhood: Neighbourhood, options: RegroupOptions) {
    this.#neighbourhood = neighbourhood;
    this.#options = options;
    this.policyOf = neighbourhood.policyOf;
    this.#nodes = [...neighbourhood.nodes].sort(inRefOrder);
    this.#byId = new Map(this.#nodes.map((node) => [node.id, node]));
    this.pairs = new Pairs(this.#nodes);
    for (const link of neighbourhood.links) {
      const [a, b] = this.#endsOf(link);
      const needsProof = options.needsProof(link, a, b);
      if (stillStands(link, a, b, this.pairs, needsProof)) this.#links.set(linkKey(link), link);
    }
    const rulings = new Rulings(neighbourhood.decisions);
    this.twins = new Twins(this.#nodes, { ...neighbourhood, links: [...this.#links.values()] }, this.pairs, rulings);
    this.obstacles = new Obstacles(this.pairs, this.twins, rulings);
    this.partition = new Partition(this.#nodes);
    this.#candidates = this.pairs.candidates();
  }

  settle(): Grouping {
    // A key that comes back must not push out the one that took its place, so at first its old matches go last.
    const hasReturned = (node: Node) => node.ci !== undefined && node.born === this.#options.revision;
    let unsettled = this.#pass(hasReturned) || this.#nodes.some(hasReturned);
    // Repeated until nothing moves, so that resolving the same claims once more would change nothing.
    for (let pass = 1; unsettled && this.#nodes.length > 2 && pass < MAX_PASSES; pass++)
      unsettled = this.#pass(() => false);

    const linksByGroup = new Map<Group, Link[]>();
    for (const link of this.#links.values()) {
      const group = this.partition.of(this.#endsOf(link)[0]);
      linksByGroup.set(group, [...(linksByGroup.get(group) ?? []), link]);
    }
    const groups = this.partition.all().filter((group) => !group.some((node) => this.#held.has(node)));
    const held = [...this.#held.values()];
    const isWhole = groups.length < 2;
    const nearMisses = isWhole
      ? []
      : nearMissesAmong(this.#candidates, this.#refused, this, (node) => this.#held.has(node));
    const ambiguities = held.filter(({ isTie }) => isTie);
    return {
      groups: groups.map((nodes) => ({ nodes, links: linksByGroup.get(nodes) ?? [] })),
      held,
      nearMisses,
      questions: questionsOf(nearMisses, ambiguities, this),
    };
  }

  /** True if the pass made a new match. */
  #pass(goesLast: (node: Node) => boolean): boolean {
    this.partition = new Partition(this.#nodes);
    this.#held = new Map();
    const joinedByHand = this.#applyJoins();
    // Twins that were apart come after the stored links, so that joining them pulls no member out of either CI.
    for (const edge of joinTwins(this, (older, newer) => older.ci !== undefined && older.ci === newer.ci))
      this.#record(edge);
    this.#applyStoredLinks(goesLast);
    for (const edge of joinTwins(this, () => true)) this.#record(edge);
    this.#holdSingles(waitsForHost);

    const matches = liveEdges(this.#candidates, this);
    const { edges: takeovers, refused } = takeoversAmong(this.#candidates, this);
    this.#refused = refused;
    const ranks = [...new Set([...takeovers, ...matches].map(({ agreement }) => agreement.rank))].sort((a, b) => a - b);
    let matched = false;
    for (const rank of ranks) {
      for (const edges of [takeovers, matches]) {
        const ready = edges.filter(
          ({ a, b, agreement }) => agreement.rank === rank && !this.#held.has(a) && !this.#held.has(b),
        );
        const { joined, conflicted } = joinAll(ready, this);
        for (const edge of joined) this.#record(edge);
        for (const [group, rivals] of conflicted) this.#holdConflicted(group, rivals);
        matched ||= joined.length > 0;
      }
    }
    this.#holdSingles(unmatched);
    this.#recordFurtherEvidence(matches, joinedByHand);
    return matched;
  }

  #applyJoins(): Node[] {
    const joins = this.#neighbourhood.decisions.filter((decision) => decision.kind === 'join');
    return joins
      .sort((a, b) => b.id - a.id)
      .flatMap(({ anchors }) => {
        const [a, ...others] = anchors.flatMap((id) => this.#byId.get(id) ?? []);
        return others.flatMap((b) => {
          if (!a || this.obstacles.split(this.partition.of(a), this.partition.of(b))) return [];
          this.partition.unite(a, b);
          return a;
        });
      });
  }

  #applyStoredLinks(goesLast: (node: Node) => boolean): void {
    const order = [...this.#links.values()].map((link) => {
      const [a, b] = this.#endsOf(link);
      return { link, a, b, last: Number(goesLast(a) || goesLast(b)), refs: [refText(a), refText(b)].sort().join(' ') };
    });
    order.sort(
      (x, y) =>
        x.last - y.last ||
        x.link.rank - y.link.rank ||
        x.link.revision - y.link.revision ||
        compareText(x.refs, y.refs),
    );
    for (const { link, a, b } of order) {
      if (this.partition.together(a, b)) continue;
      if (this.obstacles.toStoredMatch(this.partition.of(a), this.partition.of(b), link.rank))
        this.#links.delete(linkKey(link));
      else this.partition.unite(a, b);
    }
  }

  #record({ a, b, agreement, takeover }: Edge): void {
    const link = linkOf(a, b, agreement, this.#options);
    const known = this.#links.get(linkKey(link));
    if (known) Object.assign(link, { revision: known.revision, at: known.at });
    this.#links.set(linkKey(link), takeover ? { ...link, takeover } : link);
  }

  /** Every agreement within a CI is kept, so that the CI holds when one of them turns out to be shared. */
  #recordFurtherEvidence(matches: readonly Edge[], joinedByHand: readonly Node[]): void {
    for (const edge of matches) {
      const { a, b, agreement } = edge;
      if (!this.partition.together(a, b)) continue;
      const known = this.#links.has(linkKey(linkOf(a, b, agreement, this.#options)));
      // A match that owes its place to a person's join must not outlive that decision.
      const byHand = joinedByHand.some((anchor) => this.partition.together(anchor, a));
      const comparison = this.pairs.compare(a, b);
      const sound = bestMatch({ ...comparison, agreements: [agreement] }) !== undefined;
      if (known || (sound && !byHand)) this.#record(edge);
    }
  }

  #isNew(group: Group): boolean {
    const decided = (id: ClaimId) =>
      this.#neighbourhood.decisions.some(
        (decision) =>
          (decision.kind === 'release' && decision.claim === id) ||
          (decision.kind === 'join' && group.length > 1 && decision.anchors.includes(id)),
      );
    return group.every((node) => node.ci === undefined && !decided(node.id));
  }

  #holdSingles(reasonToHold: (node: Node) => Hold | undefined): void {
    for (const node of this.#nodes) {
      const group = this.partition.of(node);
      const hold = group.length === 1 && !this.#held.has(node) && this.#isNew(group) && reasonToHold(node);
      if (hold) this.#held.set(node, hold);
    }
  }

  #holdConflicted(group: Group, edges: readonly Edge[]): void {
    if (!this.#isNew(group)) return;
    const rivals = edges.map(({ a, b, agreement }) => ({ rival: group.includes(a) ? b : a, agreement }));
    const matches = rivals.map(
      ({ rival, agreement }) => `${refText(rival)} by ${describeTokens(rival.profile, agreement.tokens)}`,
    );
    const reason = `matches ${matches.join(' and ')}, which cannot be one thing`;
    const candidates = [...new Set(rivals.map(({ rival }) => rival))];
    for (const node of group) this.#held.set(node, { node, kind: 'ambiguous', candidates, reason, isTie: true });
  }

  #endsOf({ claims }: Link): [Node, Node] {
    const [a, b] = claims.map((id) => this.#byId.get(id));
    if (!a || !b) throw new Error(`The neighbourhood lacks an end of the link between claims ${claims.join(' and ')}.`);
    return [a, b];
  }
}
