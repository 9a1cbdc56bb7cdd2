import { diff3Merge } from 'node-diff3';

/** Two edits, and what both began from. */
export type Sides = Record<'base' | 'mine' | 'theirs', string[]>;

/** A stretch of a merge: its lines, or a conflict for a person to settle. */
export type Region = string[] | Sides;

const isSame = (a: string[], b: string[]) => a.length === b.length && a.every((line, index) => line === b[index]);

/** Takes the side that has changed, unless both have, and differently. */
export function settled(sides: Sides): Region {
  const { base, mine, theirs } = sides;
  if (isSame(mine, base)) return theirs;
  return isSame(theirs, base) || isSame(theirs, mine) ? mine : sides;
}

export const mergeLines = (sides: Sides): Region[] =>
  diff3Merge(sides.mine, sides.base, sides.theirs).flatMap(({ ok, conflict }): Region[] => {
    if (!conflict) return [ok];
    const { o: base, a: mine, b: theirs } = conflict;
    const whole = [{ base, mine, theirs }];
    if (mine.length !== base.length || theirs.length !== base.length) return whole;
    // To diff3, edits of neighbouring lines conflict. In a mapping, each line stands for itself.
    const byLine = base.map((line, at) =>
      settled({ base: [line], mine: mine.slice(at, at + 1), theirs: theirs.slice(at, at + 1) }),
    );
    return base.length > 0 && byLine.every(Array.isArray) ? byLine : whole;
  });
