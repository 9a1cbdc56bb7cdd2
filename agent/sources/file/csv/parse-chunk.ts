import type { Feed } from '../../../mapping/mapping.js';
import { plural } from '../../../support/text.js';
import { type ChunkParser, FORMATS } from '../common/formats.js';
import type { ReadingSettings } from '../common/settings.js';
import { type CsvLayout, findLayout } from './layout.js';
import { type CsvRecord, parseRecords } from './records.js';

const UNFINISHED =
  "The file may be cut off in this row, since it lacks the final line break that this source's files have. " +
  'If it is whole, add one, or set the source\'s "finalLineBreak" to "optional".';

/** The header is sought anew, so that today's mapping and settings count. */
export function csvParser(feed: Feed | undefined, settings: ReadingSettings): ChunkParser {
  let layout: CsvLayout | undefined;
  return function* ({ name, format, body, position = 1 }) {
    const isFirst = format === FORMATS.csv;
    if (isFirst) layout = findLayout(body, name, feed, settings);
    else layout ??= findLayout(body, name, feed, { ...settings, headerRow: 1 });
    if (!layout) return;
    const records = parseRecords(body, layout.delimiter, 1);
    const shift = isFirst ? 0 : position - 1 - (records.shift()?.lines ?? 0);
    for (const record of records) {
      record.number += shift;
      if (!layout.table.isRecord(record)) continue;
      const isDoubtful = format === FORMATS.csvUnfinished && settings.finalLineBreak !== 'optional';
      const cause = isDoubtful ? UNFINISHED : shapeFault(record, layout);
      // The rejection has no key, since any cell may have moved. A snapshot then drops no record because of it.
      yield cause ? { position: `line ${record.number}`, cause } : layout.table.read(record);
    }
  };
}

function shapeFault(record: CsvRecord, { width, delimiter }: CsvLayout): string | undefined {
  const { cells, lines, number } = record;
  const span = lines > 1 ? `The row, which runs on to line ${number + lines - 1},` : 'The row';
  if (cells.length !== width) {
    const advice = `a cell with ${JSON.stringify(delimiter)} or a line break in it needs quotes, and each quote within it must be doubled`;
    return `${span} has ${plural(cells.length, 'cell')} where the others have ${width}; ${advice}.`;
  }
  if (lines === 1 || width < 3) return undefined;
  // Two stray quotes make well-formed CSV of the rows between them. Prose has a space after its commas.
  const isRow = (line: string) => line.split(delimiter).length === width && !line.includes(`${delimiter} `);
  const isSeveralRows = record.text.split(/[\r\n]+/).every((line) => line === '' || isRow(line));
  return isSeveralRows ? `${span} looks like several rows that a stray quote has joined.` : undefined;
}
