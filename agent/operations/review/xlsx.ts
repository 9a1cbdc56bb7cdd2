import { zipSync } from 'fflate';
import { columnLetters } from '../../sources/file/table/cells.js';
import { cut } from '../../support/text.js';

export interface Column {
  name: string;
  /** The entries of a drop-down. They hold no comma. */
  choices?: readonly string[];
}

/** Excel calls a workbook with a longer cell damaged. */
const MAX_CELL_LENGTH = 32_767;
const [MIN_WIDTH, MAX_WIDTH] = [12, 60];
/** Indexes into `cellXfs`. */
const [BODY, HEADER] = [1, 2];

const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `${SCHEMAS}/spreadsheetml/2006/main`;
const LINKS = `${SCHEMAS}/officeDocument/2006/relationships`;
const PART_TYPE = 'application/vnd.openxmlformats-officedocument.spreadsheetml';

const CONTENT_TYPES = `<Types xmlns="${SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="${PART_TYPE}.sheet.main+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="${PART_TYPE}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="${PART_TYPE}.styles+xml"/>
</Types>`;

/** Format 49 is "Text", under which a cell stays text when somebody edits it. Excel wants the two fills. */
const STYLES = `<styleSheet xmlns="${MAIN}">
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyAlignment="1"><alignment vertical="top" wrapText="1"/></xf>
<xf numFmtId="49" fontId="1" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>`;

/** What XML cannot hold, and the underscore of text that looks like the escape for that. */
const UNWRITABLE = /[^\t\n\u0020-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]|_(?=x[\dA-Fa-f]{4})/gu;

const escaped = (text: string): string =>
  text
    .replace(UNWRITABLE, (character) => `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`)
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const part = (...pieces: (string | Buffer[])[]): Buffer =>
  Buffer.concat(
    ['<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n', ...pieces].flatMap((piece) =>
      typeof piece === 'string' ? Buffer.from(piece) : piece,
    ),
  );

function linksTo(targets: Record<string, string>): Buffer {
  const links = Object.entries(targets).map(
    ([type, target], at) => `<Relationship Id="rId${at + 1}" Type="${LINKS}/${type}" Target="${target}"/>`,
  );
  return part(`<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${links.join('')}</Relationships>`);
}

function rowOf(texts: readonly string[], number: number, style: number): Buffer {
  const cells = texts.map((text, column) => {
    const start = `<c r="${columnLetters(column)}${number}" s="${style}"`;
    if (text === '') return `${start}/>`;
    return `${start} t="inlineStr"><is><t xml:space="preserve">${escaped(cut(text, MAX_CELL_LENGTH))}</t></is></c>`;
  });
  return Buffer.from(`<row r="${number}">${cells.join('')}</row>`);
}

function sheetOf({ columns, rows, frozenColumns }: Sheet): Buffer {
  const lastRow = rows.length + 1;
  const all = `A1:${columnLetters(columns.length - 1)}${lastRow}`;
  const widths = columns.map(({ name }, at) => {
    const longest = rows.reduce((length, row) => Math.max(length, row[at]?.length ?? 0), name.length);
    const width = Math.min(MAX_WIDTH, Math.max(MIN_WIDTH, longest + 4));
    return `<col min="${at + 1}" max="${at + 1}" width="${width}" style="${BODY}" customWidth="1"/>`;
  });
  const dropDowns = columns.flatMap(({ choices }, at) => {
    const range = `${columnLetters(at)}2:${columnLetters(at)}${Math.max(2, lastRow)}`;
    if (!choices) return [];
    const list = `<formula1>"${escaped(choices.join())}"</formula1>`;
    return `<dataValidation type="list" allowBlank="1" showErrorMessage="1" sqref="${range}">${list}</dataValidation>`;
  });
  const corner = `${columnLetters(frozenColumns)}2`;
  const pane = `<pane xSplit="${frozenColumns}" ySplit="1" topLeftCell="${corner}" activePane="bottomRight" state="frozen"/>`;
  return part(
    `<worksheet xmlns="${MAIN}"><dimension ref="${all}"/>`,
    `<sheetViews><sheetView workbookViewId="0">${pane}</sheetView></sheetViews>`,
    `<cols>${widths.join('')}</cols><sheetData>`,
    [columns.map(({ name }) => name), ...rows].map((row, at) => rowOf(row, at + 1, at === 0 ? HEADER : BODY)),
    `</sheetData><autoFilter ref="${all}"/>`,
    dropDowns.length > 0 ? `<dataValidations count="${dropDowns.length}">${dropDowns.join('')}</dataValidations>` : '',
    `<ignoredErrors><ignoredError sqref="${all}" numberStoredAsText="1"/></ignoredErrors></worksheet>`,
  );
}

export interface Sheet {
  name: string;
  columns: readonly Column[];
  rows: readonly (readonly string[])[];
  /** So many columns, at least one, stay in view along with the header. */
  frozenColumns: number;
}

/** A workbook of one sheet. Every cell is text, so none is a formula, and 007, 1E5 and 1-2 stay as they are. */
export const xlsxOf = (sheet: Sheet): Uint8Array =>
  zipSync({
    '[Content_Types].xml': part(CONTENT_TYPES),
    '_rels/.rels': linksTo({ officeDocument: 'xl/workbook.xml' }),
    'xl/workbook.xml': part(
      `<workbook xmlns="${MAIN}" xmlns:r="${LINKS}"><bookViews><workbookView/></bookViews>`,
      `<sheets><sheet name="${escaped(sheet.name)}" sheetId="1" r:id="rId1"/></sheets></workbook>`,
    ),
    'xl/_rels/workbook.xml.rels': linksTo({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
    'xl/styles.xml': part(STYLES),
    'xl/worksheets/sheet1.xml': sheetOf(sheet),
  });
