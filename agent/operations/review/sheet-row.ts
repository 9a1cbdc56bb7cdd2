import { attributesOf, classNameOf, ownValue } from '../../identity/claim.js';
import type { Decision } from '../../identity/decision.js';
import { ciIdText, labelOf } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import type { ReviewItem } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { shortId } from '../../support/digest.js';
import { cut, printable } from '../../support/text.js';
import { findRef } from '../../sync/core/find-ref.js';
import { isNotice } from '../../sync/core/review-items.js';
import { sightingsOf } from '../common/sightings.js';
import { answersTo } from './review.js';

/** The most items that an export has, and rows that an import takes. */
export const MAX_ROWS = 100_000;

/** Below what Excel takes, so that a cell of a CSV file does not spill into the next row. */
const MAX_CELL_LENGTH = 32_000;
const SIDE_BY_SIDE = [1, 2, 3] as const;
const FURTHER_NAMED = 20;

const RECORD_FIELDS = ['record', 'ci', 'name', 'identifiers', 'last seen'] as const;
const ITEM_FIELDS = ['id', 'answer', 'why', 'kind', 'reason', 'approving would', 'dismissing would'] as const;

export const SHEET_COLUMNS = [
  ...ITEM_FIELDS,
  ...SIDE_BY_SIDE.flatMap((place) => RECORD_FIELDS.map((field) => `${field} ${place}` as const)),
  'further records',
  'version',
] as const;

export type SheetRow = Record<(typeof SHEET_COLUMNS)[number], string>;

/** By item, the latest decision that answered it, even if that has been withdrawn. */
export type LastAnswers = ReadonlyMap<string, Decision>;

export async function lastAnswers(state: State): Promise<LastAnswers> {
  const answers = new Map<string, Decision>();
  for await (const [, decision] of state.decisions.entries())
    if ('item' in decision && decision.item !== undefined) answers.set(decision.item, decision);
  return answers;
}

/** The id in a `version`, whose leading letter keeps a spreadsheet from taking it for a number. */
export const idInVersion = (version: string): string | undefined => /^v([\da-f]{12})-[\da-f]{12}$/.exec(version)?.[1];

/**
 * An item as a reviewer sees it. The version is a digest of that, without the times, which move with every run. It covers
 * the last answer too, so that a row is spent once it is imported, even if its item stays open or comes back.
 */
export function sheetRowOf(state: State, item: ReviewItem, answers: LastAnswers): SheetRow {
  const { id, kind, reason, records } = item;
  const further = records.slice(SIDE_BY_SIDE.length);
  const cells: [column: string, text: string][] = [
    ...Object.entries({ id, answer: '', why: '', kind, reason, ...effectsOf(state, item) }),
    ...SIDE_BY_SIDE.flatMap((place) => {
      const record = recordCells(state, item, records[place - 1]);
      return RECORD_FIELDS.map((field): [string, string] => [`${field} ${place}`, record[field] ?? '']);
    }),
    ['further records', further.slice(0, FURTHER_NAMED).join(', ') + (further.length > FURTHER_NAMED ? ', …' : '')],
  ];
  const seen = cells.filter(([column]) => !column.startsWith('last seen'));
  cells.push(['version', `v${id}-${shortId(JSON.stringify([seen, records, answers.get(id)?.id]))}`]);
  return Object.fromEntries(cells.map(([column, text]) => [column, asCell(text)])) as SheetRow;
}

/** On one line, so that a CSV file's lines are its rows. */
const asCell = (text: string): string => cut(printable(text.replace(/[\t\r\n]+/g, ' ')), MAX_CELL_LENGTH);

function effectsOf(state: State, item: ReviewItem) {
  const { approval = 'be refused', dismissal = 'be refused' } = answersTo(state, item);
  const keepsApart = item.kind === 'suspected-duplicate' && !isNotice(item);
  return {
    'approving would': item.kind === 'retirement' ? `drop all the records that ${item.source} lacks` : approval,
    'dismissing would': keepsApart ? dismissal : 'take the item off the list, and change no data',
  };
}

type RecordCells = Partial<Record<(typeof RECORD_FIELDS)[number], string>>;

/** The values are those of the record's own source. One that was rejected may have nothing but its `ref`. */
function recordCells(state: State, { waiting }: ReviewItem, ref: string | undefined): RecordCells {
  if (ref === undefined) return {};
  const { claim, ci } = findRef(state, ref) ?? {};
  const attributes = claim ? attributesOf(claim) : (ci?.attributes ?? {});
  const ciClass = appliedModel(state).classes.get((claim ? classNameOf(claim) : ci?.class) ?? '');
  const names = new Set(ciClass?.identifiers.map(({ attribute }) => attribute));
  const identifiers = [...names].flatMap((name) => {
    const text = [ownValue(attributes, name)].flat().join(' ');
    return text === '' ? [] : `${name}: ${text}`;
  });
  return {
    record: waiting?.includes(ref) ? `${ref} (waits for the answer)` : ref,
    ci: ci ? ciIdText(ci.id) : claim && state.held.has(claim.id) ? 'held' : '',
    name: labelOf(attributes),
    identifiers: identifiers.join(', '),
    'last seen': claim && sightingsOf(state, claim).lastSeen?.replace(/\.\d+Z$/, 'Z'),
  };
}
