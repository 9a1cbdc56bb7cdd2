import type { Model } from '../identity/model.js';
import type { ReadingBatch } from '../identity/reading.js';
import { isAlert } from '../mapping/alert.js';
import { causeOfContradiction } from '../sync/ingest/read-run.js';
import { RunKeys } from '../sync/ingest/run-keys.js';
import { toRow } from '../sync/ingest/to-row.js';

/** Batches of one feed of a snapshot, with the rows rejected that give one key two contents, as a run rejects them. */
export function rejectingContradictions(batches: readonly ReadingBatch[], model: Model): ReadingBatch[] {
  const keys = new RunKeys();
  const contradicted = new Set<string>();
  const keyOfRow = new Map<ReadingBatch['rows'][number], string>();
  for (const { chunk, rows } of batches) {
    for (const given of rows) {
      const { reading, position } = given;
      if (reading.kind === 'skipped' || (reading.kind === 'record' && isAlert(reading.record))) continue;
      const row = toRow(reading, position, { model, version: '', chunk });
      if (row.kind === 'rejected') continue;
      keyOfRow.set(given, row.key);
      if (keys.meet(row.key, row.kind === 'record' ? row.digest : '') === 'contradicted') contradicted.add(row.key);
    }
  }
  return batches.map((batch) => ({
    ...batch,
    rows: batch.rows.map((row) => {
      const key = keyOfRow.get(row);
      if (key === undefined || !contradicted.has(key)) return row;
      return { ...row, reading: { kind: 'rejected', key, cause: causeOfContradiction(key) } };
    }),
  }));
}
