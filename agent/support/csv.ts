import { stringify } from 'csv-stringify/sync';

export const cellOf = (value: unknown): string =>
  [value ?? '']
    .flat()
    .map((item) => (typeof item === 'object' ? JSON.stringify(item) : item))
    .join(', ');

/** An Excel that expects semicolons ignores our quotes, and begins a cell after each semicolon or line break. */
const guarded = (text: string): string => text.replace(/[;\r\n](?="*[=+\-@])/g, "$&'");

/** Text that a spreadsheet would take for a formula gets an apostrophe before it. */
export const csvOf = (rows: unknown[][]): string =>
  stringify(rows, {
    cast: { string: guarded },
    escape_formulas: true,
    record_delimiter: 'windows',
    quoted_match: /[\r\n;]/,
  });

/** Excel reads a file as UTF-8 only by its byte order mark. */
export const csvHeader = (columns: readonly string[]): string => `\uFEFF${csvOf([[...columns]])}`;
