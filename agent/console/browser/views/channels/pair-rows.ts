import type { Value } from '../../../../identity/types.js';
import { hasStraySpace } from '../../../../sources/rabbitmq/stray-space.js';
import { type Region, settled } from '../../lib/merge.js';

export const VALUE_TYPES = {
  text: { title: 'Text', complaint: '' },
  number: { title: 'Number', complaint: 'That is not a number, such as 3 or 0.5.' },
  boolean: { title: 'Boolean', complaint: 'Write true or false.' },
  json: { title: 'JSON', complaint: 'That is not JSON, such as ["a", "b"] or null.' },
};

/** A pair as it is typed. */
export interface PairRow {
  list: 'shift' | 'default';
  key: string;
  text: string;
  type: keyof typeof VALUE_TYPES;
}

export type PairSettings = Record<PairRow['list'], Record<string, Value>>;

export const LIST_TITLES = { shift: 'Shift', default: 'Default' };

function rowOf(list: PairRow['list'], [key, value]: [string, Value]): PairRow {
  if (typeof value === 'string') return { list, key, text: value, type: 'text' };
  const type = typeof value;
  return { list, key, text: JSON.stringify(value), type: type === 'number' || type === 'boolean' ? type : 'json' };
}

export const asRows = (pairs: PairSettings): PairRow[] =>
  (['shift', 'default'] as const).flatMap((list) => Object.entries(pairs[list]).map((pair) => rowOf(list, pair)));

/** `undefined` if the text is not of the row's type. */
function parsed({ text, type }: PairRow): Value | undefined {
  if (type === 'text') return text;
  try {
    const value = JSON.parse(text);
    return value !== Infinity && value !== -Infinity && (type === 'json' || typeof value === type) ? value : undefined;
  } catch {
    return undefined;
  }
}

const filled = (rows: readonly PairRow[]) => rows.filter(({ key, text }) => key !== '' || text !== '');

export function asSettings(rows: readonly PairRow[]): PairSettings {
  const pairsIn = (list: PairRow['list']) =>
    Object.fromEntries(filled(rows).flatMap((row) => (row.list === list ? [[row.key, parsed(row) ?? null]] : [])));
  return { shift: pairsIn('shift'), default: pairsIn('default') };
}

/** As the form numbers it, such as "Shift 2". */
export const titleOf = (row: PairRow, rows: readonly PairRow[]): string =>
  `${LIST_TITLES[row.list]} ${rows.filter(({ list }) => list === row.list).indexOf(row) + 1}`;

const targetOf = ({ list, key, text }: PairRow) => (list === 'shift' ? text : key);

/** Why the row would not be saved as it looks. */
export function problemOf(row: PairRow, rows: readonly PairRow[]): string | undefined {
  const { list, key, text, type } = row;
  const isShift = list === 'shift';
  if (key === '') return text === '' ? undefined : `Name the field to ${isShift ? 'move' : 'fill'}.`;
  const first = rows.find((other) => other.list === list && other.key === key) ?? row;
  if (first !== row) return `${titleOf(first, rows)} has this field already, and a field can have only one ${list}.`;
  const target = targetOf(row);
  if (target === '') return 'Say where it goes.';
  if (hasStraySpace(target)) return `A name in "${target}" starts or ends with a space.`;
  return parsed(row) === undefined ? VALUE_TYPES[type].complaint : undefined;
}

export const problemsOf = (rows: readonly PairRow[]): string[] =>
  rows.flatMap((row) => {
    const problem = problemOf(row, rows);
    return problem ? `${titleOf(row, rows)}: ${problem}` : [];
  });

export const lineOf = ({ list, key, text, type }: PairRow): string =>
  list === 'shift' ? `Shift ${key} → ${text}` : `Default ${key} = ${type === 'text' ? JSON.stringify(text) : text}`;

export const linesOf = (rows: readonly PairRow[]): string[] =>
  filled(rows)
    .toSorted((a, b) => b.list.localeCompare(a.list))
    .map(lineOf);

/** Two pairs have the same field, or write to the same place, where the first one wins. */
function areTied(a: PairRow, b: PairRow): boolean {
  const isWithin = (inner: PairRow, outer: PairRow) => `${targetOf(inner)}.`.startsWith(`${targetOf(outer)}.`);
  return a.list === b.list && (a.key === b.key || isWithin(a, b) || isWithin(b, a));
}

/** Tied pairs are settled as one, in their order. Two edits conflict only where both change such a group. */
export function mergePairs(base: PairRow[], mine: PairRow[], theirs: PairRow[]): Region[] {
  const fieldsOf = (rows: PairRow[]) => JSON.stringify(rows.map(({ list, key }) => [list, key]));
  const leading = fieldsOf(theirs) === fieldsOf(base) ? mine : theirs;
  const left = new Set(filled([...leading, ...theirs, ...mine, ...base]));
  const regions: Region[] = [];
  for (const first of left) {
    const group = new Set([first]);
    for (const member of group) {
      left.delete(member);
      for (const other of left) if (areTied(member, other)) group.add(other);
    }
    const within = (rows: PairRow[]) => linesOf(rows.filter((row) => group.has(row)));
    regions.push(settled({ base: within(base), mine: within(mine), theirs: within(theirs) }));
  }
  return regions;
}
