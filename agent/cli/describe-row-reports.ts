import { refText } from '../identity/types.js';
import type { ConflictCount, ConflictRow } from '../reports/conflicts.js';
import type { Combination, CoverageRow } from '../reports/coverage.js';
import {
  askedValues,
  type Columns,
  type CsvLayout,
  cellsPerSource,
  conflictCsv,
  coverageCsv,
  describeQuestion,
  type Listed,
} from '../reports/csv-layouts.js';
import { cut, listOf } from '../support/text.js';
import { listing, showTime, showValue, table } from './terminal.js';

const MAX_SHOWN_VALUE = 200;

/** How one report is printed. */
export interface RowLayout<Row, Summary> extends CsvLayout<Row> {
  summary(summary: Summary): string[];
  lines(rows: readonly Row[], columns: Columns): string[];
}

export const coverageLayout: RowLayout<CoverageRow, Combination[]> = {
  ...coverageCsv,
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
  ...conflictCsv,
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
