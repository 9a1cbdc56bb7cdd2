import type { Timestamp } from '../../../staging/types.js';
import { cappedAtStaging } from '../../identity/claim.js';
import type { Model } from '../../identity/model.js';
import { faultOf, packRecord } from '../../identity/pack-record.js';
import { isInFuture, NEVER_OBSERVED, type Reading } from '../../identity/reading.js';
import type { Row } from '../../state/job.js';
import type { FeedDigest, KeyEntry } from '../../state/records.js';
import { digest as digestOf } from '../../support/digest.js';
import { attempt } from '../../support/errors.js';
import { causeOfThrow } from '../core/rejections.js';

const MAX_KEY_LENGTH = 4096;

/** Starts the digest of a record whose time lay in the future. Sent again, it has another time, so it is never unchanged. */
const CAPPED = '!';

/** True if the record with this digest is the very one that its feed last applied to the key. */
export const isLatest = (entry: KeyEntry, [feed, digest]: FeedDigest): boolean =>
  !digest.startsWith(CAPPED) && entry.some((known) => Array.isArray(known) && known[0] === feed && known[1] === digest);

interface RowContext {
  model: Model;
  version: string;
  chunk: Timestamp;
}

/** Checks a reading and packs it, unless a worker has done that. */
export function toRow(
  reading: Exclude<Reading, { kind: 'skipped' }>,
  position: string,
  { model, version, chunk }: RowContext,
  packed?: string,
): Row {
  const key = reading.kind === 'record' ? reading.record.key : reading.key;
  // UTF-8 has no form for half a surrogate pair, so two such keys could become one in the store.
  if (key !== undefined && (key.length > MAX_KEY_LENGTH || /\p{Cs}/u.test(key))) {
    return { kind: 'rejected', position, cause: `a key must be valid Unicode of at most ${MAX_KEY_LENGTH} characters` };
  }
  if (reading.kind === 'rejected') return { ...reading, position };
  if (reading.kind === 'deletion') {
    const observedAt = reading.observedAt === NEVER_OBSERVED ? undefined : reading.observedAt;
    return { ...reading, position, observedAt: observedAt && cappedAtStaging(observedAt, chunk) };
  }
  const { value, failure } = attempt((): Row => {
    const { record } = reading;
    const cause = packed ? undefined : faultOf(record, model);
    if (cause) return { kind: 'rejected', position, key, cause };
    const report = packed ?? packRecord(record);
    const digest = digestOf(version + report);
    const row: Row = { kind: 'record', position, key: record.key, digest, report, isNew: false };
    if (!isInFuture(record.observedAt, chunk)) return row;
    const capped = { ...JSON.parse(report), observedAt: cappedAtStaging(record.observedAt, chunk) };
    return { ...row, digest: CAPPED + digest, report: JSON.stringify(capped) };
  });
  return value ?? { kind: 'rejected', position, key, cause: causeOfThrow(failure) };
}

/** The reading as a run would take it, for previews. */
export function checkedReading(reading: Reading, model: Model): Reading {
  const cause = reading.kind === 'record' && model.classes.has(reading.record.class) && faultOf(reading.record, model);
  return cause ? { kind: 'rejected', key: reading.record.key, cause } : reading;
}
