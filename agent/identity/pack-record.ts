import type { Model } from './model.js';
import { overlongIdentifier } from './profile.js';
import { type SourceRecord, toReport } from './reading.js';

/** A record's `Report` as JSON, in one canonical form, so that equal content has an equal digest. */
export const packRecord = (record: SourceRecord): string => JSON.stringify(toReport(record));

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
