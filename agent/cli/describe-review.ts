import type { ResultOf } from '../operations/operations.js';
import type { ListedItem, RecordDetails } from '../operations/review/review.js';
import type { SplitPart } from '../operations/review/split-parts.js';
import { REVIEW_KINDS } from '../state/records.js';
import { plural } from '../support/text.js';
import { showSightings, showTime, showValue, table } from './terminal.js';

const RECORDS_NAMED = 8;

function describeRecords(details: readonly RecordDetails[], indent: string, waiting: readonly string[] = []): string[] {
  const rows = details.map((record) => [
    record.ref,
    record.label && JSON.stringify(record.label),
    record.ci ?? (record.held ? 'held' : ''),
    record.lastSeen ? showSightings(record) : '',
    waiting.includes(record.ref) ? 'waits for the answer' : '',
  ]);
  return table(rows, indent);
}

function describeListed({ id, reason, records, details = [], waiting }: ListedItem): string[] {
  const indent = ' '.repeat(id.length + 4);
  const known = details.filter(({ lastSeen }) => lastSeen);
  const unnamed = records.filter((ref) => !reason.includes(ref) && !known.some((record) => record.ref === ref));
  const rest = unnamed.slice(0, RECORDS_NAMED).join(', ') + (unnamed.length > RECORDS_NAMED ? ', …' : '');
  return [`  ${id}  ${reason}`, ...describeRecords(known, indent, waiting), ...(rest ? [indent + rest] : [])];
}

const describeByKind = (items: ListedItem[]): string[] =>
  REVIEW_KINDS.flatMap((kind) => {
    const ofKind = items
      .filter((item) => item.kind === kind)
      .sort((a, b) => a.reason.localeCompare(b.reason, 'en', { numeric: true }));
    return ofKind.length > 0 ? [`${kind} (${ofKind.length})`, ...ofKind.flatMap(describeListed)] : [];
  });

export function describeItems(items: ListedItem[]): string[] {
  if (items.length === 0) return ['Nothing to review.'];
  const [questions, notices] = [items.filter(({ notice }) => !notice), items.filter(({ notice }) => notice)];
  const heading = [...(questions.length > 0 ? [''] : []), `Notices, which need no answer (${notices.length}):`];
  return [...describeByKind(questions), ...(notices.length > 0 ? heading : []), ...describeByKind(notices)];
}

export function describeShownItem(item: ResultOf<'review-show'> & { records: string[] }): string[] {
  const { id, kind, notice, target, openedAt, reason, chunk, records, details, waiting, approval, dismissal } = item;
  const described = new Set(details.map(({ ref }) => ref));
  return [
    `${id}  ${kind}${notice ? `, a notice${target ? ` of ${target}` : ''}` : ''}, since ${showTime(openedAt)}`,
    reason,
    ...(item.goingMissing === undefined ? [] : [`If you approve, ${plural(item.goingMissing, 'CI')} will go missing.`]),
    ...(chunk ? [`The row is in staging: cmdb-bridge staging show ${chunk}`] : []),
    ...describeRecords(details, '  ', waiting),
    ...records.filter((ref) => !described.has(ref)).map((ref) => `  ${ref}`),
    ...((kind === 'suspected-duplicate' || kind === 'mass-change') && approval && dismissal
      ? [`Approve to ${approval}.`, `Dismiss to ${dismissal}.`]
      : []),
  ];
}

export const describeParts = (parts: readonly SplitPart[]): string[] =>
  parts.flatMap(({ ci, keepsId, records, pins }) => [
    `  ${ci ? `${ci} ${keepsId ? 'stays with' : 'takes'}` : 'no CI for'} ${records.join(', ')}`,
    ...pins.map(({ id, attribute, value }) => `    with the pin ${attribute} = ${showValue(value)} (${id})`),
  ]);
