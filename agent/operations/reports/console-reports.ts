// The reports in the portions that the console shows: a summary, a page of rows, the lines of a chart, and a file.
import { z } from 'zod';
import {
  type Columns,
  type CsvLayout,
  conflictCsv,
  coverageCsv,
  currentFiguresAsCsv,
  figureColumns,
  figuresAsCsv,
} from '../../reports/csv-layouts.js';
import type { FigureRow } from '../../reports/figure-rows.js';
import { declaredAttributes } from '../../reports/filter.js';
import { overallShares } from '../../reports/shares.js';
import { appliedModel } from '../../state/applied-model.js';
import { csvHeader, csvOf } from '../../support/csv.js';
import { emitFile, type FilePart } from '../common/emit-file.js';
import { type Call, operation } from '../common/operation.js';
import { figureReportOperations as figures } from './figure-reports.js';
import { type Heading, rowReportOperations as rows } from './row-reports.js';

const [coverage, conflicts, trend] = [rows['report-coverage'], rows['report-conflicts'], figures['report-trend']];

/** Drops the rows. It still throws once the caller has gone, which ends the walk. */
const withoutRows = (call: Call<never>): Call<unknown> => ({ ...call, emit: () => call.emit([]) });

function asCsv<Row extends object>(call: Call<FilePart>, layout: CsvLayout<Row>): Call<Row | Heading> {
  let columns: Columns = { sources: [], attributes: [] };
  const emit = async (items: readonly (Row | Heading)[]) => {
    const cells: unknown[][] = [];
    for (const item of items) {
      if (!('columns' in item)) cells.push(layout.cells(item, columns));
      else {
        columns = item.columns;
        await emitFile(call, csvHeader(layout.header(columns)));
      }
    }
    await emitFile(call, csvOf(cells));
  };
  return { ...call, emit };
}

const asPage = <Row>({ items, next }: { items: Row[]; next?: string }) => ({ rows: items, next });

export const consoleReportOperations = {
  /** What the filters can choose from. */
  'report-choices': operation({
    input: z.strictObject({}),
    role: 'viewer',
    run: ({ jobs }) =>
      jobs.read((state) => {
        const model = appliedModel(state);
        return { classes: [...model.classes.keys()], attributes: declaredAttributes(model).sort() };
      }),
  }),
  'coverage-summary': operation({
    input: coverage.input,
    role: 'viewer',
    run: (parts, input, call: Call<never>) => coverage.run(parts, input, withoutRows(call)),
  }),
  'coverage-rows': operation({
    input: rows['coverage-page'].input,
    role: 'viewer',
    run: async (parts, input, call: Call<never>) =>
      asPage(await rows['coverage-page'].run(parts, input, withoutRows(call))),
  }),
  'coverage-csv': operation({
    input: coverage.input,
    role: 'viewer',
    async run(parts, input, call: Call<FilePart>) {
      await coverage.run(parts, input, asCsv(call, coverageCsv));
      return { fileName: 'coverage.csv' };
    },
  }),
  'conflict-summary': operation({
    input: conflicts.input,
    role: 'viewer',
    run: (parts, input, call: Call<never>) => conflicts.run(parts, input, withoutRows(call)),
  }),
  'conflict-rows': operation({
    input: rows['conflict-page'].input,
    role: 'viewer',
    run: async (parts, input, call: Call<never>) =>
      asPage(await rows['conflict-page'].run(parts, input, withoutRows(call))),
  }),
  'conflict-csv': operation({
    input: conflicts.input,
    role: 'viewer',
    async run(parts, input, call: Call<FilePart>) {
      await conflicts.run(parts, input, asCsv(call, conflictCsv));
      return { fileName: 'conflicts.csv' };
    },
  }),
  'figure-rows': operation({
    input: trend.input,
    role: 'viewer',
    async run(parts, input, call: Call<never>) {
      const { items, notes } = await figures[`report-${input.report}`].run(parts, input, withoutRows(call));
      return { rows: items, notes };
    },
  }),
  'figure-csv': operation({
    input: trend.input,
    role: 'viewer',
    async run(parts, { report, ...input }, call: Call<FilePart>) {
      const { items } = await figures[`report-${report}`].run(parts, input, withoutRows(call));
      await emitFile(call, currentFiguresAsCsv(report, items));
      return { fileName: `${report}.csv` };
    },
  }),
  /** For each day, the share of each source over all rows that fit. */
  'trend-summary': operation({
    input: trend.input,
    role: 'viewer',
    async run(parts, input, call: Call<never>) {
      const days: { date: string; shares: ReturnType<typeof overallShares> }[] = [];
      const emit = (ofDay: readonly FigureRow[]) => {
        if (ofDay[0]) days.push({ date: ofDay[0].date, shares: overallShares(ofDay) });
        return call.emit([]);
      };
      await trend.run(parts, input, { ...call, emit });
      return { days };
    },
  }),
  'trend-csv': operation({
    input: trend.input,
    role: 'viewer',
    async run(parts, input, call: Call<FilePart>) {
      const columns = figureColumns(input.report);
      await emitFile(call, csvHeader(columns));
      await trend.run(parts, input, { ...call, emit: (ofDay) => emitFile(call, figuresAsCsv(ofDay, columns)) });
      return { fileName: `${input.report}-trend.csv` };
    },
  }),
};
