import { diffIndices } from 'node-diff3';
import { type Block, blocksOf, headOf, headsOf, linesOf, namesIn, withWholeMarkup } from './xml-lines.js';

/** Two edits, and what both began from. */
type Three<T> = Record<'base' | 'mine' | 'theirs', T>;

export type Sides = Three<string[]>;

/** A stretch of a merge: its lines, or a conflict for a person to settle. */
export type Region = string[] | Sides;

const isSame = (a: string[], b: string[]) => a.length === b.length && a.every((line, index) => line === b[index]);

/** Takes the side that has changed, unless both have, and differently. */
export function settled(sides: Sides): Region {
  const { base, mine, theirs } = sides;
  if (isSame(mine, base)) return theirs;
  return isSame(theirs, base) || isSame(theirs, mine) ? mine : sides;
}

const each = <T, U>(three: Three<T>, make: (one: T, side: keyof Sides) => U): Three<U> => ({
  base: make(three.base, 'base'),
  mine: make(three.mine, 'mine'),
  theirs: make(three.theirs, 'theirs'),
});

/** A block, with what it is known by among its siblings. */
interface Sibling extends Block {
  key: string;
  /** Its key is the only new one on its side. One of several may be a copy as well as a changed original. */
  isOnlyNew: boolean;
}

const textOf = (block: Block) => linesOf(block).join('\n');

/** A line is known by its head, and a longer element by its first line. Where any side has two such, by the whole text. */
function siblingsOf(sides: Sides): Three<Sibling[]> {
  const blocks = each(sides, blocksOf);
  const nameOf = ({ start, end }: Block) => (end.length > 0 ? start.trim() : headOf(start));
  const repeatedIn = (names: string[]) => names.sort().filter((name, at) => name === names[at - 1]);
  const repeated = new Set(Object.values(blocks).flatMap((some) => repeatedIn(some.map(nameOf))));
  const keyOf = (block: Block) => (repeated.has(nameOf(block)) ? textOf(block).trim() : nameOf(block));
  const known = new Set(['', ...blocks.base.map(keyOf)]);
  return each(blocks, (some) => {
    const fresh = new Set(some.filter((block) => !known.has(keyOf(block))));
    return some.map((block) => ({ ...block, key: keyOf(block), isOnlyNew: fresh.size === 1 && fresh.has(block) }));
  });
}

/** Where each key of `base` is in the edit, if that has kept it. */
function placesIn(base: string[], edit: string[]): (number | undefined)[] {
  const places: (number | undefined)[] = [];
  let next = 0;
  const keepUpTo = (end: number) => {
    while (places.length < end) places.push(next++);
  };
  for (const { buffer1, buffer2 } of diffIndices(base, edit)) {
    keepUpTo(buffer1[0]);
    places.length += buffer1[1];
    next += buffer2[1];
  }
  keepUpTo(base.length);
  return places;
}

/** As diff3 does, it cuts before and after each key that both edits have kept. */
function cutsOf(keys: Sides): Three<number>[] {
  const [inMine, inTheirs] = [placesIn(keys.base, keys.mine), placesIn(keys.base, keys.theirs)];
  const around = keys.base.flatMap((_, base) => {
    const [mine, theirs] = [inMine[base], inTheirs[base]];
    if (mine === undefined || theirs === undefined) return [];
    return [0, 1].map((step) => each({ base, mine, theirs }, (at) => at + step));
  });
  return [each(keys, () => 0), ...around, each(keys, ({ length }) => length)];
}

/** The keys and heads of elements that a stretch does not have on all three sides. */
function comingOrGoingIn(stretch: Three<Sibling[]>): string[] {
  const namesOf = ({ start, key }: Sibling) => headsOf(start).flatMap((head) => [head, key]);
  const sets = Object.values(stretch).map((some) => new Set(some.flatMap(namesOf)));
  return sets.flatMap((some) => [...some]).filter((name) => !sets.every((some) => some.has(name)));
}

/** To diff3, a removal conflicts with its neighbours' edits. Here it does not, if those only add or only remove. */
function besideRemoval(stretch: Three<Sibling[]>): string[] | undefined {
  const { base, mine, theirs } = each(stretch, (some) => some.map(textOf));
  const isWithin = (some: string[], all: string[]) =>
    isSame(
      some,
      all.filter((text) => some.includes(text)),
    );
  const without = (removing: string[], other: string[]) =>
    isWithin(removing, base) && (isWithin(other, base) || isWithin(base, other))
      ? other.filter((text) => removing.includes(text) || !base.includes(text))
      : undefined;
  return without(mine, theirs) ?? without(theirs, mine);
}

/** Whether an element of several lines is the one that was there, and not its wrapper or something else in its place. */
function isSameElement(was: Sibling | undefined, now: Sibling): boolean {
  if (!was?.end.length || !now.end.length || !(now.key === was.key || now.isOnlyNew)) return false;
  const isSameIn = (linesIn: (block: Block) => string[]) => isSame(linesIn(was), linesIn(now));
  if (isSameIn(({ start, end }) => [start, ...end].map((line) => namesIn(line).join()))) return true;
  const isOnlyRenamed = isSameIn((block) => linesOf(block).slice(1));
  return isOnlyRenamed && [was, now].every(({ start }) => namesIn(start).length === 1);
}

/** Where all sides have the same elements, each of those is merged part by part. */
function mergeStretch(stretch: Three<Sibling[]>, hasMoves: boolean): Region[] {
  const region = settled(each(stretch, (some) => some.flatMap(linesOf)));
  if (Array.isArray(region) || hasMoves) return [region];
  const { base, mine, theirs } = stretch;
  const hasSameElements = (side: Sibling[]) =>
    side.length === base.length && side.every((now, at) => isSameElement(base[at], now));
  if (![mine, theirs].every(hasSameElements)) return [besideRemoval(stretch) ?? region];
  return base.flatMap((_, at) => {
    const part = (name: keyof Block) => each(stretch, (some) => [some[at]?.[name] ?? []].flat());
    return [settled(part('start')), ...mergeSiblings(part('inside')), settled(part('end'))];
  });
}

/**
 * A diff takes a move for a removal and an addition, and merging those one by one could double a line, or lose it. So the
 * stretches in which one element comes or goes are settled as one, with all that lies between them.
 */
function mergeSiblings(sides: Sides): Region[] {
  const siblings = siblingsOf(sides);
  const cuts = cutsOf(each(siblings, (some) => some.map(({ key }) => key)));
  const between = (from: number, to: number) =>
    each(siblings, (some, side) => some.slice(cuts[from]?.[side], cuts[to]?.[side]));
  const comingOrGoing = cuts.slice(1).map((_, at) => comingOrGoingIn(between(at, at + 1)));
  const lastOf = new Map(comingOrGoing.flatMap((some, at) => some.map((name) => [name, at])));
  const regions: Region[] = [];
  for (let [first, at, last] = [0, 0, 0]; at < comingOrGoing.length; at++) {
    for (const name of comingOrGoing[at] ?? []) last = Math.max(last, lastOf.get(name) ?? at);
    if (at < last) continue;
    regions.push(...mergeStretch(between(first, at + 1), first < at));
    first = at + 1;
  }
  return regions;
}

/** Merges two edits of an XML file element by element, so that an edit stays in the element in which it was made. */
export const mergeLines = (sides: Sides): Region[] => mergeSiblings(each(sides, withWholeMarkup));

/** The ways to settle a conflict of XML lines. Where both have added at one place, what only one has added can always stay. */
export function choicesOf({ base, mine, theirs }: Sides): Record<string, string[]> {
  const either = { Theirs: theirs, Yours: mine };
  if (base.length > 0) return either;
  const isIn = (side: string[]) => {
    const heads = new Set(blocksOf(side).map(({ start }) => headOf(start)));
    return ({ start }: Block) => heads.has(headOf(start));
  };
  const rivals = blocksOf(mine)
    .filter(isIn(theirs))
    .filter(({ start }) => start.trim());
  // A field cannot be there twice, but an entity or a loop can.
  const both = rivals.every(({ end }) => end.length > 0) && { Both: [...theirs, ...mine] };
  if (rivals.length === 0) return { ...either, ...both };
  const preferring = (side: string[], other: string[]) => {
    const isRival = isIn(side);
    return [...side, ...blocksOf(other).flatMap((block) => (isRival(block) ? [] : linesOf(block)))];
  };
  return { Theirs: preferring(theirs, mine), Yours: preferring(mine, theirs), ...both };
}
