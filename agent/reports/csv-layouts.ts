// The reports as CSV, for the commands and the console alike.
import { ownValue } from '../identity/claim.js';
import { cellOf, csvHeader, csvOf } from '../support/csv.js';
import { listOf } from '../support/text.js';
import type { ConflictRow } from './conflicts.js';
import type { CoverageRow } from './coverage.js';
import { changeFields, completenessRow, type FigureRow, freshnessRow } from './figure-rows.js';
import type { Scope } from './scope.js';

export type Columns = Pick<Scope, 'sources' | 'attributes'>;

export interface CsvLayout<Row> {
  header(columns: Columns): string[];
  cells(row: Row, columns: Columns): unknown[];
}

const perSource = ({ sources }: Columns, fields: readonly string[]): string[] =>
  sources.flatMap((source) => fields.map((field) => `${source} ${field}`));

/** The cells under `perSource`. Where a source has several records, each cell lists them in the same order. */
export function cellsPerSource<Item extends { source: string }>(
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

export type Listed = CoverageRow['records'][number];

const KEY_AND_TIME = [({ key }: Listed) => key, ({ lastSeen }: Listed) => lastSeen ?? ''];

export const askedValues = (row: CoverageRow, { attributes }: Columns): string[] =>
  attributes.map((name) => cellOf(ownValue(row.attributes, name)));

export const describeQuestion = ({ id, kind, others }: CoverageRow['review'][number]): string =>
  `${kind} ${id}${others.length > 0 ? `: may be ${others.join(', ')}` : ''}`;

export const coverageCsv: CsvLayout<CoverageRow> = {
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
};

export const conflictCsv: CsvLayout<ConflictRow> = {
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
};

type FigureReport = 'completeness' | 'freshness';

export const figureColumns = (report: FigureReport): string[] =>
  Object.keys((report === 'completeness' ? completenessRow : freshnessRow).shape);

export const figuresAsCsv = (rows: readonly Record<string, unknown>[], columns: readonly string[]): string =>
  csvOf(rows.map((row) => columns.map((column) => row[column])));

/** With a header, and with the changes that a trend's rows lack. */
export function currentFiguresAsCsv(report: FigureReport, rows: readonly FigureRow[]): string {
  const columns = [...figureColumns(report), ...Object.keys(changeFields)];
  return csvHeader(columns) + figuresAsCsv(rows, columns);
}
