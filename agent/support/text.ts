import { distance } from 'fastest-levenshtein';

export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString('en-US')} ${count === 1 ? one : many}`;

/** A ready-to-append question when `word` looks like a misspelling of a known one, else nothing. */
export function didYouMean(word: string, known: Iterable<string>): string {
  let best: string | undefined;
  let fewestEdits = Math.max(1, Math.floor(word.length / 3)) + 1;
  for (const candidate of known) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < fewestEdits) [best, fewestEdits] = [candidate, edits];
  }
  return best === undefined ? '' : ` Did you mean "${best}"?`;
}

/** Source data must not be able to steer a terminal. */
export const printable = (text: string): string =>
  text.replace(/[^\P{Cc}\n\t]/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

const ELLIPSIS = '…';

/** Keeps what a source or a server says from making a ticket too large to publish. */
export const cut = (text: string, longest: number): string =>
  text.length > longest ? text.slice(0, longest - 1).replace(/\p{Cs}$/u, '') + ELLIPSIS : text;

/** `a`, `a and b`, `a, b and c`. */
export const listOf = (items: readonly string[]): string =>
  items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;

/** Letters that Unicode does not take apart into a plain one and an accent, and the Greek final sigma. */
const PLAIN_LETTERS: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' };

/** As a search compares text: without case and accents. */
export function foldText(text: string): string {
  const lower = text.toLowerCase();
  if (!/[\u0080-\uffff]/.test(lower)) return lower;
  return lower
    .normalize('NFD')
    .replace(/[\u0300-\u036f]|[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter] ?? '')
    .normalize();
}
