import { compareText } from '../identity/types.js';
import { type Changes, type FigureRow, seriesOf } from '../reports/figure-rows.js';
import { percent, points } from '../reports/shares.js';
import { plural } from '../support/text.js';
import { listing, table } from './terminal.js';

const MAX_DATES = 8;
const SUBJECT = ['Class', 'Attribute', 'Source'];

const subjectOf = (row: FigureRow): string[] => [row.class, row.attribute, row.source ?? '(merged)'];

const countsOf = (row: FigureRow): number[] =>
  'filled' in row
    ? [row.records, row.filled]
    : [row.values, row.upTo1d, row.upTo7d, row.upTo30d, row.upTo90d, row.older];

const FIGURE_HEADS = {
  completeness: { counts: ['Records', 'Filled'], share: 'Share' },
  freshness: { counts: ['Values', 'To 1d', 'To 7d', 'To 30d', 'To 90d', 'Older'], share: 'Within a week' },
};

export type FigureReport = keyof typeof FIGURE_HEADS;

export function describeFigures(report: FigureReport, rows: readonly (FigureRow & Changes)[]): string[] {
  const { counts, share } = FIGURE_HEADS[report];
  const hasChanges = rows.some((row) => (row.change7d ?? row.change30d) !== undefined);
  return listing(
    'Nothing fits.',
    [...SUBJECT, ...counts, share, ...(hasChanges ? ['In 7 days', 'In 30 days'] : [])],
    rows.map((row) => [
      ...subjectOf(row),
      ...countsOf(row),
      percent(row.share),
      ...(hasChanges ? [points(row.change7d), points(row.change30d)] : []),
    ]),
  );
}

/** Turns the rows of many days into a line of shares for each class, attribute and source. */
export class TrendTable {
  readonly #dates = new Set<string>();
  readonly #series = new Map<string, { subject: string[]; shares: Map<string, number> }>();

  add(rows: readonly FigureRow[]): void {
    for (const row of rows) {
      const series = this.#series.get(seriesOf(row)) ?? { subject: subjectOf(row), shares: new Map() };
      this.#series.set(seriesOf(row), series);
      series.shares.set(row.date, row.share);
      this.#dates.add(row.date);
    }
  }

  lines(): string[] {
    const all = [...this.#dates];
    if (all.length === 0) return ['No daily figure fits.'];
    const step = Math.max(1, (all.length - 1) / (MAX_DATES - 1));
    const dates = Array.from({ length: Math.min(all.length, MAX_DATES) }, (_, at) => all[Math.round(at * step)] ?? '');
    const rows = [...this.#series.values()]
      .sort((a, b) => compareText(a.subject.join('\n'), b.subject.join('\n')))
      .map(({ subject, shares }) => [
        ...subject,
        ...dates.map((date) => shares.get(date)).map((share) => (share === undefined ? '-' : percent(share))),
      ]);
    const more = all.length > dates.length ? [`Of ${plural(all.length, 'day')}; --csv and --json have them all.`] : [];
    return [...table([[...SUBJECT, ...dates], ...rows]), ...more];
  }
}
