/** One piece of a valid pattern: an escape, a set, the opening of a group, a quantifier or a character. */
const TOKEN =
  /\\k<\w+>|\\[\s\S]|\[(?:\\[\s\S]|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]+>|[a-z-]*:))?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|[\s\S]/g;
const QUANTIFIER = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})/;
const BACKREFERENCE = /^\\(?:[1-9]|k<)/;

export const tokensOf = (source: string): string[] => source.match(TOKEN) ?? [];

function boundsOf(token: string): [min: number, max: number] | undefined {
  const [found, sign, min, comma, max] = QUANTIFIER.exec(token) ?? [];
  if (!found) return undefined;
  if (sign) return [sign === '+' ? 1 : 0, sign === '?' ? 1 : Infinity];
  return [Number(min), comma ? Number(max || Infinity) : Number(min)];
}

/** An upper bound on the paths that a backtracking engine tries from one position, in a text of that length. */
export function pathsThrough(tokens: readonly string[], length: number): number {
  // The paths of a group's finished alternatives, of the present one up to its last item, and of that item.
  const opened = () => ({ alternatives: 0, sequence: 1, item: 1 });
  const total = ({ alternatives, sequence, item }: typeof group) => alternatives + sequence * item;
  const outer: ReturnType<typeof opened>[] = [];
  let group = opened();
  for (const token of tokens) {
    const bounds = boundsOf(token);
    if (bounds) {
      const [min, max] = [bounds[0], Math.min(bounds[1], bounds[0] + length)];
      group.item = (max - min + 1) * group.item ** max;
    } else if (token === '|') group = { ...opened(), alternatives: total(group) };
    else if (token.startsWith('(')) {
      outer.push(group);
      group = opened();
    } else {
      const item = token === ')' ? total(group) : 1;
      if (token === ')') group = outer.pop() ?? group;
      // A backreference makes no choice, but compares up to the whole text.
      group.sequence *= group.item * (BACKREFERENCE.test(token) ? length : 1);
      group.item = item;
    }
  }
  return total(group);
}
