// A batch on its way from a worker. Text is the fastest to hand over, and a packed record is not parsed again.
import type { Model } from '../../identity/model.js';
import { faultOf, packRecord } from '../../identity/pack-record.js';
import type { ReadingBatch } from '../../identity/reading.js';
import type { MappedRecord } from '../../mapping/misfit.js';
import { attempt } from '../../support/errors.js';

type Row = ReadingBatch['rows'][number];

type PackedRow = [position: string, key: string, ciClass: string, rest: Pick<MappedRecord, 'observedAt' | 'misfits'>];

/** The batch on the first line, then a line for each packed record. An alert or a faulty record stays as it is. */
export function batchText(batch: ReadingBatch, packFor?: Model): string {
  const reports: string[] = [];
  const rows = batch.rows.map((row): Row | PackedRow => {
    if (!packFor || row.reading.kind !== 'record') return row;
    const record: MappedRecord = row.reading.record;
    const { value: packed } = attempt(() => !faultOf(record, packFor) && packRecord(record));
    if (!packed) return row;
    reports.push(packed);
    const rest = { observedAt: record.observedAt, misfits: record.misfits };
    return [row.position, record.key, record.class, rest];
  });
  return [JSON.stringify({ ...batch, rows }), ...reports].join('\n');
}

export function parseBatch(text: string): ReadingBatch {
  const lines = text.split('\n');
  const batch: Omit<ReadingBatch, 'rows'> & { rows: (Row | PackedRow)[] } = JSON.parse(lines[0] ?? '');
  let line = 1;
  const unpack = ([position, key, ciClass, { observedAt, misfits }]: PackedRow): Row => {
    const record: MappedRecord = { class: ciClass, key, observedAt, attributes: {}, misfits };
    return { position, reading: { kind: 'record', record }, packed: lines[line++] };
  };
  return { ...batch, rows: batch.rows.map((row) => (Array.isArray(row) ? unpack(row) : row)) };
}
