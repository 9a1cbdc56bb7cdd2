import { diff3Merge, diffIndices } from 'node-diff3';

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

const HEAD = /<[^"'>]*(["']).*?\1/;

/** What a line is about: its tag with the first attribute, such as `<target_mapping name="Owner"`. */
export const headOf = (line: string): string => HEAD.exec(line)?.[0] ?? line.trim();

const depthChangeOf = (text: string): number =>
  (text.match(/<[^/!?]/g)?.length ?? 0) - (text.match(/\/>|<\//g)?.length ?? 0);

/** Whether the lines close as many elements as they open, and so can come or go by themselves. */
export const areWhole = (lines: string[]): boolean => depthChangeOf(lines.join('\n')) === 0;

/**
 * An edit in slots: what it adds before the first line of `base`, what it makes of that line, what it adds after it, and
 * so on. Undefined if it is not clear which line has become which, or if the nesting has changed.
 */
function slotsOf(base: string[], edit: string[]): string[][] | undefined {
  const hunks = diffIndices(base.map(headOf), edit.map(headOf));
  const slots: string[][] = [[]];
  let [inBase, inEdit] = [0, 0];
  const pairUpTo = (end: number) => {
    for (; inBase < end; inBase++) slots.push(edit.slice(inEdit, ++inEdit), []);
  };
  for (const {
    buffer1: [start, removed],
    buffer2: [, added],
  } of hunks) {
    if (removed === added) continue;
    pairUpTo(start);
    const [gone, fresh] = [base.slice(start, start + removed), edit.slice(inEdit, inEdit + added)];
    if ((removed > 0 && added > 0) || !areWhole(fresh) || !gone.every((line) => areWhole([line]))) return undefined;
    slots.at(-1)?.push(...fresh);
    slots.push(...gone.flatMap(() => [[], []]));
    inBase += removed;
    inEdit += added;
  }
  pairUpTo(base.length);
  return slots;
}

/** To diff3, edits of neighbouring lines conflict. In a mapping, each line stands for itself. */
function byLine(conflict: Sides): Region[] {
  const [base, mine, theirs] = [conflict.base, conflict.mine, conflict.theirs].map((side) =>
    slotsOf(conflict.base, side),
  );
  if (!base || !mine || !theirs) return [conflict];
  // A line that is moved, or that both add in different places, is no mere addition.
  const addedIn = (slots: string[][]) =>
    slots.flatMap((lines, at) => (at % 2 === 0 ? lines.map((line) => ({ head: headOf(line), at })) : []));
  const [known, ofMine, ofTheirs] = [conflict.base.map(headOf), addedIn(mine), addedIn(theirs)];
  const isMoved = [...ofMine, ...ofTheirs].some(({ head }) => known.includes(head));
  if (isMoved || ofMine.some((one) => ofTheirs.some(({ head, at }) => head === one.head && at !== one.at)))
    return [conflict];
  return base.map((lines, at) => settled({ base: lines, mine: mine[at] ?? [], theirs: theirs[at] ?? [] }));
}

/** How often each element occurs, by its head after those of the elements around it. */
function elementsIn(lines: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  const around: string[] = [];
  for (const line of lines) {
    const path = [...around, headOf(line)].join('\n');
    if (HEAD.test(line)) counts.set(path, (counts.get(path) ?? 0) + 1);
    const change = depthChangeOf(line);
    for (let level = 0; level < change; level++) around.push(headOf(line));
    around.splice(Math.max(0, around.length + change), Math.max(0, -change));
  }
  return counts;
}

/** A diff takes a move for a removal and an addition. So a merge can double a line, or keep one that was removed. */
function isUnfaithful(merged: string[], sides: Sides): boolean {
  const known = [sides.base, sides.mine, sides.theirs].map(elementsIn);
  return [...elementsIn(merged)].some(([path, count]) => {
    const [base = 0, mine = 0, theirs = 0] = known.map((counts) => counts.get(path));
    return count > Math.max(1, mine, theirs) || (base > 0 && Math.min(mine, theirs) === 0);
  });
}

/** One conflict, from the first line that anybody has changed to the last. */
function asOneConflict({ base, mine, theirs }: Sides): Region[] {
  const shortest = Math.min(base.length, mine.length, theirs.length);
  const isCommon = (at: number) => base.at(at) === mine.at(at) && base.at(at) === theirs.at(at);
  let [before, after] = [0, 0];
  while (before < shortest && isCommon(before)) before++;
  while (before + after < shortest && isCommon(-1 - after)) after++;
  const middle = (lines: string[]) => lines.slice(before, lines.length - after);
  const conflict = { base: middle(base), mine: middle(mine), theirs: middle(theirs) };
  return [base.slice(0, before), conflict, base.slice(base.length - after)];
}

export function mergeLines(sides: Sides): Region[] {
  const regions = diff3Merge(sides.mine, sides.base, sides.theirs).flatMap(({ ok, conflict }): Region[] =>
    conflict ? byLine({ base: conflict.o, mine: conflict.a, theirs: conflict.b }) : [ok],
  );
  const taking = (side: keyof Sides) => regions.flatMap((region) => (Array.isArray(region) ? region : region[side]));
  return isUnfaithful(taking('mine'), sides) && isUnfaithful(taking('theirs'), sides) ? asOneConflict(sides) : regions;
}
