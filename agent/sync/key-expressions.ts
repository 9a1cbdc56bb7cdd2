import { type FeedOutput, sameValue } from '../identity/claim.js';
import type { KeyExpression } from '../state/records.js';
import { digest } from '../support/digest.js';

export const keyExpressionsOf = (outputs: readonly FeedOutput[] = []): KeyExpression[] =>
  outputs.map(({ feed, class: ciClass, key = '' }) => [feed, ciClass, digest(key)]);

export const unionOf = (known: readonly KeyExpression[], more: readonly KeyExpression[]): KeyExpression[] => [
  ...known,
  ...more.filter((expression) => !known.some((other) => sameValue(other, expression))),
];

/** False if the records of each class still get their keys in the same ways, so that no key can have gone to another row. */
export function mayMoveKeys(before: readonly KeyExpression[], now: readonly KeyExpression[]): boolean {
  if (before.length === 0) return now.length > 0;
  const waysOf = (expressions: readonly KeyExpression[], name: string) =>
    [...new Set(expressions.flatMap(([, ciClass, key]) => (ciClass === name ? key : [])))].sort();
  return before.some(([, ciClass]) => !sameValue(waysOf(before, ciClass), waysOf(now, ciClass)));
}
