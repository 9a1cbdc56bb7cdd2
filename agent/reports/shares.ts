import type { FigureRow } from './figure-rows.js';

/** Only all is 100%, and only none is 0%. */
export const percent = (share: number): string =>
  `${(share > 0 && share < 1 ? Math.min(99.9, Math.max(0.1, share * 100)) : share * 100).toFixed(1)}%`;

export const points = (change: number | undefined): string =>
  change === undefined ? '-' : `${change > 0 ? '+' : ''}${(change * 100).toFixed(1)}`;

/** Each source's share over all of these rows, in which a row weighs as much as it counts. Null stands for the merged CIs. */
export function overallShares(rows: readonly FigureRow[]): { source: string | null; share: number }[] {
  const sums = new Map<string | null, { part: number; whole: number }>();
  for (const row of rows) {
    const sum = sums.get(row.source) ?? { part: 0, whole: 0 };
    sums.set(row.source, sum);
    sum.part += 'filled' in row ? row.filled : row.upTo1d + row.upTo7d;
    sum.whole += 'filled' in row ? row.records : row.values;
  }
  return [...sums].map(([source, { part, whole }]) => ({ source, share: part / whole }));
}
