import { cellOf, csvHeader, csvOf } from '../../support/csv.js';
import { isEntry, kindOf, noteOf, type ShownPlanItem } from './plan-items.js';
import { effectOf } from './plan-tally.js';

export const planCsvHeader = csvHeader(['action', 'ci', 'name', 'record', 'field', 'effect', 'from', 'to', 'note']);

function rowsOf(item: ShownPlanItem): unknown[][] {
  const start = [kindOf(item), item.ci, item.label, item.record ?? (isEntry(item) ? item.type : '')];
  if (!item.fields?.length) return [[...start, isEntry(item) ? '' : item.field, '', '', '', noteOf(item)]];
  return item.fields.map((one) => [
    ...start,
    one.field,
    isEntry(item) ? effectOf(one) : 'none',
    cellOf(one.from),
    cellOf(one.to),
    noteOf(item),
  ]);
}

/** A row for each field. */
export const planAsCsv = (items: readonly ShownPlanItem[]): string => csvOf(items.flatMap(rowsOf));
