import type { Chunk } from '../../../staging/types.js';
import { FORMATS } from '../../sources/file/common/formats.js';

const PAGE_CHARACTERS = 100_000;

interface Line {
  /** With its line break. */
  text: string;
  offset: number;
  /** As the line, row or item is numbered in its file. A header that a chunk only repeats has none. */
  number?: number;
  /** What a rejection calls the record that starts on it. */
  position?: string;
}

/** A header goes on for as long as a quote is open. */
function headerLength(texts: readonly string[]): number {
  let quotes = 0;
  const last = texts.findIndex((text) => {
    quotes += text.split('"').length - 1;
    return quotes % 2 === 0;
  });
  return Math.max(0, last) + 1;
}

function numberingOf({ format, position: first = 1 }: Chunk, texts: readonly string[]) {
  const repeated = format === FORMATS.csvContinued || format === FORMATS.csvUnfinished ? headerLength(texts) : 0;
  const hasFileLines = format.startsWith(FORMATS.csv) || format === FORMATS.lines || format === FORMATS.overlongLine;
  return (text: string, index: number): Pick<Line, 'number' | 'position'> => {
    const number = first + index - repeated;
    if (hasFileLines) return index < repeated ? {} : { number, position: `line ${number}` };
    if (format === FORMATS.items) return { number, position: `line ${Number.parseInt(text, 10)}, item ${number}` };
    const row = format.startsWith(FORMATS.sheet) && /^\{"row":(\d+)/.exec(text)?.[1];
    if (row) return { number: Number(row), position: `row ${row}` };
    return { number: index + 1, position: /^\{"position":"([^"]*)"/.exec(text)?.[1] };
  };
}

export function linesOf(chunk: Chunk): Line[] {
  const texts = chunk.body.split(chunk.format.startsWith(FORMATS.csv) ? /(?<=\n|\r(?!\n))/ : /(?<=\n)/);
  const numbering = numberingOf(chunk, texts);
  let end = 0;
  return texts.map((text, index) => {
    end += text.length;
    return { text, offset: end - text.length, ...numbering(text, index) };
  });
}

/** Finds the line of a position. A message may hold several items, which share its line. */
export function lineFinder(lines: readonly Line[]): (position: string) => Line | undefined {
  const byPosition = new Map(lines.map((line) => [line.position, line]));
  return (position) => byPosition.get(position) ?? byPosition.get(position.replace(/, item \d+$/, ''));
}

/** Where the page ends that starts at `start`: after a line, unless one line fills it. */
export function pageEnd(body: string, start: number): number {
  const limit = start + PAGE_CHARACTERS;
  const afterLine = body.lastIndexOf('\n', limit) + 1;
  return limit >= body.length || afterLine <= start ? limit : afterLine;
}

export function pageStart(body: string, offset: number): number {
  let start = 0;
  while (pageEnd(body, start) <= offset) start = pageEnd(body, start);
  return start;
}
