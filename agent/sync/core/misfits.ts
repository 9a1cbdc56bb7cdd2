import type { ReadingBatch } from '../../identity/reading.js';
import { misfitsOf } from '../../mapping/misfit.js';
import type { ColumnMisfit } from '../../state/job.js';
import { plural } from '../../support/text.js';
import { itemId, openItem } from './review-items.js';
import type { Step } from './step.js';

/** Adds a batch's values that did not fit their datatypes to `columns`, which has one entry for each attribute. */
export function countMisfits(columns: ColumnMisfit[], { feed, origin, chunk, rows }: ReadingBatch): void {
  for (const { position, reading } of rows) {
    if (reading.kind !== 'record') continue;
    for (const { attribute, cause } of misfitsOf(reading.record)) {
      const known = columns.find((column) => column.feed === feed && column.attribute === attribute);
      if (known) known.records += 1;
      else columns.push({ feed, attribute, chunk, position, records: 1, first: `${origin}, ${position}: ${cause}` });
    }
  }
}

export const describeMisfit = ({ attribute, records, first }: ColumnMisfit): string =>
  `${attribute} was left out of ${plural(records, 'record')}, since the value does not fit; the first is ${first}`;

/** Each notice is filed as a rejection, so that a snapshot or a replay without such values closes it. */
export function openMisfitNotices({ state, job }: Step, source: string): void {
  for (const misfit of job.misfits ?? []) {
    const { feed, attribute, chunk, position } = misfit;
    const id = itemId('misfit', source, feed, attribute);
    const reason = describeMisfit(misfit);
    openItem(state, { id, kind: 'rejected', records: [], reason, source, attribute, chunk }, job.at);
    state.rejections(source).put(id, { feed, chunk, position, revision: job.revision });
    state.sources.put(source, { ...state.source(source), hasRejections: true });
  }
}
