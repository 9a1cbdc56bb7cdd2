import type { Command } from 'commander';
import type { InputOf } from '../operations/operations.js';
import type { Heading } from '../operations/reports/row-reports.js';
import { changeFields, completenessRow, type FigureRow, freshnessRow } from '../reports/figure-rows.js';
import { csvHeader, csvOf } from '../support/csv.js';
import { UsageError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { ask, globalOptions } from './ask.js';
import { describeFigures, type FigureReport, TrendTable } from './describe-figures.js';
import { type Columns, conflictLayout, coverageLayout, type RowLayout } from './describe-row-reports.js';
import { collect, withFilterOptions } from './filter-options.js';
import { print, printJson, printJsonArray, warn, write } from './terminal.js';

/** The summary comes first and is known last, so the rows of the text wait in memory. */
const MAX_ROWS_IN_TEXT = 1000;

type Format = 'text' | 'json' | 'csv';
type Options<Input> = Input & { csv?: boolean };
type FigureInput = InputOf<'report-completeness'>;

function formatOf(csv: boolean | undefined): Format {
  const { json } = globalOptions();
  if (csv && json) throw new UsageError('Give --csv or --json, not both.', { code: 'WRONG_CALL' });
  return csv ? 'csv' : json ? 'json' : 'text';
}

async function printRows<Row extends object, Summary>(
  format: Format,
  layout: RowLayout<Row, Summary>,
  run: (
    onItems: (items: readonly (Row | Heading)[]) => Promise<void>,
  ) => Promise<{ summary: Summary; notes?: string[] }>,
): Promise<void> {
  let columns: Columns = { sources: [], attributes: [] };
  const read = async (onRows: (rows: Row[]) => unknown) => {
    const { summary, notes = [] } = await run(async (items) => {
      const rows: Row[] = [];
      for (const item of items) {
        if (!('columns' in item)) rows.push(item);
        else {
          columns = item.columns;
          if (format === 'csv') await write(csvHeader(layout.header(columns)));
        }
      }
      await onRows(rows);
    });
    warn(notes);
    return summary;
  };
  if (format === 'json') return printJsonArray(read);
  if (format === 'csv') return void (await read((rows) => write(csvOf(rows.map((row) => layout.cells(row, columns))))));

  const shown: Row[] = [];
  let left = 0;
  const summary = await read((rows) => {
    for (const row of rows) shown.length < MAX_ROWS_IN_TEXT ? shown.push(row) : left++;
  });
  await print(layout.summary(summary));
  if (shown.length > 0) await print(['', ...layout.lines(shown, columns)]);
  if (left > 0) await print([`And ${plural(left, 'more row')}; --csv and --json have them all.`]);
}

const columnsOf = (report: FigureReport): string[] =>
  Object.keys((report === 'completeness' ? completenessRow : freshnessRow).shape);

const figuresAsCsv = (rows: readonly Record<string, unknown>[], columns: readonly string[]): string =>
  csvOf(rows.map((row) => columns.map((column) => row[column])));

async function printFigures(format: Format, report: FigureReport, input: FigureInput): Promise<void> {
  const { items, notes } = await ask(`report-${report}`, input);
  warn(notes);
  if (format === 'json') return printJson(items);
  if (format === 'text') return print(describeFigures(report, items));
  const columns = [...columnsOf(report), ...Object.keys(changeFields)];
  await write(csvHeader(columns) + figuresAsCsv(items, columns));
}

async function printTrend(format: Format, report: FigureReport, input: FigureInput): Promise<void> {
  const read = (onItems: (rows: readonly FigureRow[]) => unknown) =>
    ask('report-trend', { ...input, report }, { onItems });
  if (format === 'json') return printJsonArray(read);
  if (format === 'text') {
    const trend = new TrendTable();
    await read((rows) => trend.add(rows));
    return print(trend.lines());
  }
  // The header waits for the first rows, so that a call that is refused prints nothing.
  const columns = columnsOf(report);
  const header = [csvHeader(columns)];
  await read((rows) => write((header.pop() ?? '') + figuresAsCsv(rows, columns)));
  await write(header.pop() ?? '');
}

export function addReportCommands(program: Command): void {
  const reports = program.command('report').description('report on coverage, conflicts, completeness and freshness');
  const add = (name: string, description: string, help: { source?: string; attribute?: string }) =>
    withFilterOptions(reports.command(name).description(description), help.source)
      .option('--attribute <name>', `${help.attribute ?? 'only this attribute'}; may be repeated`, collect)
      .option('--csv', 'print CSV, for a spreadsheet');

  add('coverage', 'which sources know each CI and held record', { attribute: "add this attribute's value to each row" })
    .option('--not-in <source>', 'only CIs that this source does not list; may be repeated', collect)
    .action(({ csv, ...input }: Options<InputOf<'report-coverage'>>) =>
      printRows(formatOf(csv), coverageLayout, (onItems) => ask('report-coverage', input, { onItems })),
    );

  add('conflicts', 'where sources disagree, with the value of each', { source: "only this source's conflicts" }).action(
    ({ csv, ...input }: Options<InputOf<'report-conflicts'>>) =>
      printRows(formatOf(csv), conflictLayout, (onItems) => ask('report-conflicts', input, { onItems })),
  );

  const figures = [
    ['completeness', 'how many records have a value, by class, attribute and source'],
    ['freshness', 'how old the values are, by class, attribute and source'],
  ] as const;
  for (const [report, description] of figures) {
    add(report, description, { source: "only this source's rows" })
      .option('--trend', 'show the figures that were kept each day')
      .action(({ csv, trend, ...input }: Options<FigureInput & { trend?: boolean }>) =>
        (trend ? printTrend : printFigures)(formatOf(csv), report, input),
      );
  }
}
