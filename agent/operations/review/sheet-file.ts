import { REVIEW_KINDS } from '../../state/records.js';
import { csvHeader, csvOf } from '../../support/csv.js';
import { VERDICTS } from '../../sync/decide/answer-items.js';
import { SHEET_COLUMNS, type SheetRow } from './sheet-row.js';

export const SHEET_FORMATS = ['xlsx', 'csv'] as const;
export type SheetFormat = (typeof SHEET_FORMATS)[number];

const { compare } = new Intl.Collator('en', { numeric: true });

/** As in `review list`. */
function inListOrder(rows: readonly SheetRow[]): SheetRow[] {
  return REVIEW_KINDS.flatMap((kind) =>
    rows.filter((row) => row.kind === kind).sort((a, b) => compare(a.reason, b.reason)),
  );
}

export async function sheetFile(items: readonly SheetRow[], format: SheetFormat): Promise<string | Uint8Array> {
  const rows = inListOrder(items).map((row) => SHEET_COLUMNS.map((column) => row[column]));
  if (format === 'csv') return csvHeader(SHEET_COLUMNS) + csvOf(rows);
  const { xlsxOf } = await import('./xlsx.js');
  const columns = SHEET_COLUMNS.map((name) => ({ name, choices: name === 'answer' ? VERDICTS : undefined }));
  return xlsxOf({ name: 'Review', columns, rows, frozenColumns: 2 });
}
