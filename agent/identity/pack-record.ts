import { digest } from '../support/digest.js';
import type { Model } from './model.js';
import { overlongIdentifier } from './profile.js';
import { type PackedRecord, type SourceRecord, toReport } from './reading.js';

/** `version` is that of the mapping. */
export function packRecord(record: SourceRecord, version: string): PackedRecord {
  const report = JSON.stringify(toReport(record));
  return { digest: digest(version + report), report };
}

/** Why a run cannot take the record, if so. */
export function faultOf(record: SourceRecord, model: Model): string | undefined {
  const ciClass = model.classes.get(record.class);
  if (!ciClass) {
    return `the applied model has no class "${record.class}"; run "model apply", then "replay" this source`;
  }
  if (Object.hasOwn(record.attributes, '__proto__') || record.relations?.some(({ type }) => type === '__proto__')) {
    return '"__proto__" cannot be the name of an attribute or a relation';
  }
  return overlongIdentifier(ciClass, record.attributes);
}
