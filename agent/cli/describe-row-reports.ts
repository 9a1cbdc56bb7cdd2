import { ownValue } from '../identity/claim.js';
import { refText } from '../identity/types.js';
import type { Heading } from '../operations/reports/row-reports.js';
import type { ConflictCount, ConflictRow } from '../reports/conflicts.js';
import type { Combination, CoverageRow } from '../reports/coverage.js';
import { cellOf } from '../support/csv.js';
import { cut, listOf } from '../support/text.js';
import { listing, showTime, showValue, table } from './terminal.js';

const MAX_SHOWN_VALUE = 200;

export type Columns = Heading['columns'];

/** How one report is printed. */
export interface RowLayout<Row, Summary> {
  header(columns: Columns): string[];
  cells(row: Row, columns: Columns): unknown[];
  summary(summary: Summary): string[];
  lines(rows: readonly Row[], columns: Columns): string[];
}

const perSource = ({ sources }: Columns, fields: readonly string[]): string[] =>
  sources.flatMap((source) => fields.map((field) => `${source} ${field}`));

/** The cells under `perSource`. Where a source has several records, each cell lists them in the same order. */
function cellsPerSource<Item extends { source: string }>(
  { sources }: Columns,
  records: readonly Item[],
  fields: readonly ((record: Item) => string)[],
): string[] {
  const cells: string[] = [];
  for (const name of sources) {
    const own = records.filter(({ source }) => source === name);
    for (const field of fields) cells.push(own.map(field).join(' | '));
  }
  return cells;
}

type Listed = CoverageRow['records'][number];

const KEY_AND_TIME = [({ key }: Listed) => key, ({ lastSeen }: Listed) => lastSeen ?? ''];

const askedValues = (row: CoverageRow, { attributes }: Columns): string[] =>
  attributes.map((name) => cellOf(ownValue(row.attributes, name)));

const describeQuestion = ({ id, kind, others }: CoverageRow['review'][number]): string =>
  `${kind} ${id}${others.length > 0 ? `: may be ${others.join(', ')}` : ''}`;

export const coverageLayout: RowLayout<CoverageRow, Combination[]> = {
  header: (columns) => [
    ...['ci', 'held', 'class', 'name', 'sources', 'review'],
    ...perSource(columns, ['key', 'last seen']),
    ...columns.attributes,
  ],
  cells: (row, columns) => [
    row.ci,
    row.held ? 'yes' : 'no',
    row.class,
    row.name,
    row.sources.join(', '),
    row.review.map(describeQuestion).join(' | '),
    ...cellsPerSource(columns, row.records, KEY_AND_TIME),
    ...askedValues(row, columns),
  ],
  summary: (combinations) =>
    listing(
      'No CI or held record fits.',
      ['Known to', 'CIs', 'Held', 'In review'],
      combinations.map(({ sources, cis, held, inReview }) => [sources.join(' + '), cis, held, inReview]),
    ),
  lines(rows, columns) {
    const sources = columns.sources.filter((source) => rows.some((row) => row.sources.includes(source)));
    const sighting = ({ key, lastSeen }: Listed) => `${key} (${lastSeen?.slice(0, 10) ?? 'never'})`;
    return table([
      ['CI', 'Class', 'Name', ...sources, ...columns.attributes, 'Review'],
      ...rows.map((row) => [
        row.ci ?? 'held',
        row.class,
        row.name,
        ...cellsPerSource({ ...columns, sources }, row.records, [sighting]).map((cell) => cell || '-'),
        ...askedValues(row, columns).map((text) => cut(text, MAX_SHOWN_VALUE)),
        row.review.map(describeQuestion).join(' | '),
      ]),
    ]);
  },
};

const briefly = (value: unknown): string => cut(showValue(value), MAX_SHOWN_VALUE);

export const conflictLayout: RowLayout<ConflictRow, ConflictCount[]> = {
  header: (columns) => [
    ...['ci', 'class', 'name', 'attribute', 'shown', 'pin', 'between'],
    ...perSource(columns, ['value', 'key', 'last seen']),
  ],
  cells: (row, columns) => [
    row.ci,
    row.class,
    row.name,
    row.attribute,
    cellOf(row.shown),
    row.pin,
    row.between.map(listOf).join(' | '),
    ...cellsPerSource(columns, row.sides, [({ value }) => cellOf(value), ...KEY_AND_TIME]),
  ],
  summary: (counts) =>
    listing(
      'No sources disagree.',
      ['Attribute', 'Between', 'CIs'],
      counts.map(({ attribute, between, cis }) => [attribute, listOf(between), cis]),
    ),
  lines: (rows) =>
    rows.flatMap(({ ci, name, attribute, shown, pin, sides }) => [
      `${ci} ${name}: ${attribute} is ${briefly(shown)}${pin ? `, pinned by ${pin}` : ''}`,
      ...table(
        sides.map((side) => [refText(side), briefly(side.value), `last seen ${showTime(side.lastSeen ?? 'never')}`]),
        '  ',
      ),
    ]),
};
