import { isLive, type Link, type Node } from './neighbourhood.js';
import { type ClaimId, compareText } from './types.js';

/** How many of one source's former keys a CI remembers. */
export const MAX_FORMER_KEYS = 8;

/**
 * The gone members that a live CI can forget, so that a machine whose key changes with every run costs no more as it
 * ages. These are each source's oldest, unless `isNeeded` picks one or other members are linked only through it.
 */
export function surplusMembers(
  nodes: readonly Node[],
  links: readonly Link[],
  isNeeded: (node: Node) => boolean,
): Set<ClaimId> {
  const surplus = new Set<ClaimId>();
  if (nodes.length <= MAX_FORMER_KEYS + 1 || !nodes.some(isLive)) return surplus;
  const linked = new Map(nodes.map(({ id }) => [id, new Set<ClaimId>()]));
  for (const { claims } of links) for (const end of [0, 1] as const) linked.get(claims[end])?.add(claims[end ? 0 : 1]);

  const holdsOthersTogether = (id: ClaimId): boolean => {
    const neighbours = [...(linked.get(id) ?? [])].filter((other) => !surplus.has(other));
    const reached = new Set(neighbours.slice(0, 1));
    for (const claim of reached)
      for (const next of linked.get(claim) ?? []) if (next !== id && !surplus.has(next)) reached.add(next);
    return neighbours.some((other) => !reached.has(other));
  };

  const counts = new Map<string, number>();
  const older = nodes
    .filter((node) => !isLive(node))
    .sort((a, b) => (b.goneAt ?? 0) - (a.goneAt ?? 0) || b.born - a.born || compareText(b.key, a.key))
    .filter(({ source }) => {
      const newer = counts.get(source) ?? 0;
      counts.set(source, newer + 1);
      return newer >= MAX_FORMER_KEYS;
    });
  for (const node of older.reverse()) if (!isNeeded(node) && !holdsOthersTogether(node.id)) surplus.add(node.id);
  return surplus;
}
