import { diffIndices } from 'node-diff3';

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

const START_TAG = /<[A-Za-z](?:"[^"]*"|'[^']*'|[^"'<>])*>/;
const COMMENT = /<!--.*?-->/gs;
/** Stands for a line break while lines are joined. XML cannot hold it. */
const BREAK = '\0';

/** The lines, with those of a wrapped tag as one. */
function withWholeTags(lines: string[]): string[] {
  const text = lines
    .join(BREAK)
    .replace(
      new RegExp(`${COMMENT.source}|(${START_TAG.source})`, 'gs'),
      (all, tag) => tag?.replaceAll(BREAK, '\n') ?? all,
    );
  return text.split(BREAK);
}

/** What a line is about: its tag with the attributes that name it. */
export function headOf(line: string): string {
  const [tag] = START_TAG.exec(line) ?? [];
  if (!tag) return line.trim();
  const given = Array.from(tag.matchAll(/([\w-]+)\s*=\s*(["'])(.*?)\2/gs), ([, name, , value]) => ({ name, value }));
  const find = (wanted: string) => given.find(({ name }) => name === wanted);
  const naming = find('name') ?? find('query-name') ?? find('type') ?? given[0];
  return JSON.stringify([/[\w:-]+/.exec(tag)?.[0], naming, find('key')]);
}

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
    slots.flatMap((lines, at) =>
      lines.map((line) => ({ head: headOf(line), at })).filter(({ head }) => head !== base[at]?.map(headOf)[0]),
    );
  const [known, ofMine, ofTheirs] = [conflict.base.map(headOf), addedIn(mine), addedIn(theirs)];
  const isMoved = [...ofMine, ...ofTheirs].some(({ head }) => known.includes(head));
  if (isMoved || ofMine.some((one) => ofTheirs.some(({ head, at }) => head === one.head && at !== one.at)))
    return [conflict];
  return base.map((lines, at) => settled({ base: lines, mine: mine[at] ?? [], theirs: theirs[at] ?? [] }));
}

/** For each line, the heads of the elements around it, and its own after those if it opens an element. */
function placesInTree(lines: string[]): { parent: string; path: string | undefined }[] {
  const around: string[] = [];
  const uncommented = lines.join(BREAK).replace(COMMENT, (comment) => BREAK.repeat(comment.split(BREAK).length - 1));
  return uncommented.split(BREAK).map((line) => {
    const [parent, head, change] = [around.join(), headOf(line), depthChangeOf(line)];
    for (let level = 0; level < change; level++) around.push(head);
    around.splice(Math.max(0, around.length + change), Math.max(0, -change));
    return { parent, path: START_TAG.test(line) ? `${parent},${head}` : undefined };
  });
}

const pathsOf = (lines: string[]) => placesInTree(lines).map(({ path }) => path);

/** Both texts, each line after its parent, so that it is not taken for its like in a copy. A renamed parent is left out. */
function withParents(...texts: [string[], string[]]): string[][] {
  const parents = texts.map((lines) => placesInTree(lines).map(({ parent }) => parent));
  const sets = parents.map((some) => new Set(some));
  const shared = (parent = '') => (sets.every((set) => set.has(parent)) ? parent : '');
  return texts.map((lines, side) => lines.map((line, at) => shared(parents[side]?.[at]) + line));
}

/** Where each line of `base` is in the edit, if that has kept it. */
function placesIn(base: string[], edit: string[]): (number | undefined)[] {
  const [from = [], to = []] = withParents(base, edit);
  const places: (number | undefined)[] = [];
  let next = 0;
  const keepUpTo = (end: number) => {
    while (places.length < end) places.push(next++);
  };
  for (const { buffer1, buffer2 } of diffIndices(from, to)) {
    keepUpTo(buffer1[0]);
    places.length += buffer1[1];
    next += buffer2[1];
  }
  keepUpTo(base.length);
  return places;
}

/** A position in each of the three. */
type Cut = Record<keyof Sides, number>;

/** As diff3 does, it cuts before and after each line that both edits have kept. */
function cutsOf({ base, mine, theirs }: Sides): Cut[] {
  const [inMine, inTheirs] = [placesIn(base, mine), placesIn(base, theirs)];
  const around = base.flatMap((_, at) => {
    const [ours, others] = [inMine[at], inTheirs[at]];
    if (ours === undefined || others === undefined) return [];
    return [0, 1].map((step) => ({ base: at + step, mine: ours + step, theirs: others + step }));
  });
  return [{ base: 0, mine: 0, theirs: 0 }, ...around, { base: base.length, mine: mine.length, theirs: theirs.length }];
}

function between<T>(all: Record<keyof Sides, T[]>, from?: Cut, to?: Cut): Record<keyof Sides, T[]> {
  const part = (side: keyof Sides) => all[side].slice(from?.[side], to?.[side]);
  return { base: part('base'), mine: part('mine'), theirs: part('theirs') };
}

/**
 * A diff takes a move for a removal and an addition, and merging those one by one could double a line, or lose it. So the
 * stretches in which one element comes or goes are settled as one, with all that lies between them.
 */
export function mergeLines({ base, mine, theirs }: Sides): Region[] {
  const sides = { base: withWholeTags(base), mine: withWholeTags(mine), theirs: withWholeTags(theirs) };
  const cuts = cutsOf(sides);
  const paths = { base: pathsOf(sides.base), mine: pathsOf(sides.mine), theirs: pathsOf(sides.theirs) };
  const comingOrGoing = cuts.slice(1).map((end, at) => {
    const three = Object.values(between(paths, cuts[at], end)).map((some) => new Set(some));
    return three.flatMap((some) => [...some]).filter((path) => path && !three.every((some) => some.has(path)));
  });
  const lastOf = new Map(comingOrGoing.flatMap((some, at) => some.map((path) => [path, at])));
  const regions: Region[] = [];
  for (let [first, at, last] = [0, 0, 0]; at < comingOrGoing.length; at++) {
    for (const path of comingOrGoing[at] ?? []) last = Math.max(last, lastOf.get(path) ?? at);
    if (at < last) continue;
    const region = settled(between(sides, cuts[first], cuts[at + 1]));
    regions.push(...(Array.isArray(region) || first < at ? [region] : byLine(region)));
    first = at + 1;
  }
  return regions;
}
