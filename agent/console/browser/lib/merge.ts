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

/** For each line that is a whole element, its head after the lines that open the elements around it. */
function pathsOf(lines: string[]): (string | undefined)[] {
  const around: string[] = [];
  const uncommented = lines.join('\n').replace(/<!--.*?-->/gs, (comment) => comment.replace(/[^\n]/g, ''));
  return uncommented.split('\n').map((line) => {
    const change = depthChangeOf(line);
    for (let level = 0; level < change; level++) around.push(line.trim());
    around.splice(Math.max(0, around.length + change), Math.max(0, -change));
    return change === 0 && HEAD.test(line) ? [...around, headOf(line)].join('\n') : undefined;
  });
}

/** The lines by their paths. */
function elementsIn(lines: string[]): Map<string | undefined, string[]> {
  const elements = new Map<string | undefined, string[]>();
  for (const [at, path] of pathsOf(lines).entries())
    if (path) elements.set(path, [...(elements.get(path) ?? []), lines[at] ?? '']);
  return elements;
}

/**
 * A diff takes a move for a removal and an addition, so a merge can double a line, or keep one that the other side has
 * removed. This makes a conflict of each such line, on the assumption that `side` wins the other conflicts.
 */
function withDisputes(regions: Region[], sides: Sides, side: 'mine' | 'theirs'): Region[] {
  const linesOf = (region: Region) => (Array.isArray(region) ? region : region[side]);
  const merged = regions.flatMap(linesOf);
  const [paths, elements] = [pathsOf(merged), [merged, sides.base, sides.mine, sides.theirs].map(elementsIn)];
  const givenToMe = new Set<string | undefined>();
  const judge = (line: string, path: string | undefined): Region => {
    const [all = [], base = [], mine = [], theirs = []] = elements.map((known) => known.get(path));
    const isRevived = base.length === 1 && mine.length + theirs.length === 1;
    const isDoubled = all.length > 1 && mine.length === 1 && theirs.length === 1;
    if (!isRevived && !isDoubled) return [line];
    const isMine = mine.includes(line) && !givenToMe.has(path);
    if (isMine) givenToMe.add(path);
    return { base: [line], mine: isMine ? [line] : [], theirs: isMine ? [] : [line] };
  };
  let next = 0;
  return regions.flatMap((region) => {
    const first = next;
    next += linesOf(region).length;
    return Array.isArray(region) ? region.map((line, at) => judge(line, paths[first + at])) : [region];
  });
}

export function mergeLines(sides: Sides): Region[] {
  const regions = diff3Merge(sides.mine, sides.base, sides.theirs).flatMap(({ ok, conflict }): Region[] =>
    conflict ? byLine({ base: conflict.o, mine: conflict.a, theirs: conflict.b }) : [ok],
  );
  return withDisputes(withDisputes(regions, sides, 'mine'), sides, 'theirs');
}
