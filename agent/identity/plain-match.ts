import { type Comparison, compare, nothingIsShared, sufficient } from './compare.js';
import { isLive, type Link, type Neighbourhood, type Node } from './neighbourhood.js';
import { type LinkTime, linkOf } from './stored-links.js';

/** Every pair is compared, so a larger neighbourhood is left to the general rules. */
const MAX_NODES = 8;

const isPlain = (node: Node): boolean => isLive(node) && node.shared.size === 0 && node.hosts === undefined;

const hasNoConflict = ({ vetoes, namesDiffer, disjointAddresses }: Comparison): boolean =>
  vetoes.length === 0 && !namesDiffer && disjointAddresses === undefined;

/**
 * A short cut through the usual case: live claims of different sources, any two of which match with nothing against it.
 * The rules make one thing of those. Gives its links, or nothing if the neighbourhood is not so simple.
 */
export function plainMatch(
  { nodes, links: stored, decisions }: Omit<Neighbourhood, 'policyOf'>,
  time: LinkTime,
): Link[] | undefined {
  if (nodes.length < 2 || nodes.length > MAX_NODES || decisions.length > 0 || !nodes.every(isPlain)) return undefined;
  const links: Link[] = [];
  for (const a of nodes) {
    for (const b of nodes) {
      if (a.id >= b.id) continue;
      if (a.source === b.source || a.profile.family !== b.profile.family) return undefined;
      const comparison = compare(a.profile, b.profile, nothingIsShared);
      const agreements = sufficient(comparison);
      if (agreements.length === 0 || !hasNoConflict(comparison)) return undefined;
      for (const agreement of agreements) links.push(linkOf(a, b, agreement, time));
    }
  }
  for (const { claims, attribute, revision, at } of stored) {
    const renewed = links.find(
      (link) => link.attribute === attribute && link.claims[0] === claims[0] && link.claims[1] === claims[1],
    );
    // Whether a match outlasts its evidence is for rule 7 to say.
    if (!renewed) return undefined;
    renewed.revision = revision;
    renewed.at = at;
  }
  return links;
}
