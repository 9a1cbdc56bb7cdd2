import type { CiClass } from '../../identity/model.js';
import { classNamed } from '../../identity/model.js';
import { isJunk } from '../../identity/normalise.js';
import type { Attributes, Ci, CiId, Value } from '../../identity/types.js';
import { DataError } from '../../mapping/expression/datum.js';
import { oursIn } from './bindings.js';
import type { Shape } from './catalogue.js';
import type { Context } from './context.js';
import { mappingOf } from './context.js';
import type { CmdbRecord, Declined, RecordRef } from './driver.js';
import type { ClassMapping, Field, Scalar, WritePolicy } from './mapping.js';
import { resolveReferences } from './references.js';
import { KeyTooLong, valueFor } from './values.js';

export interface Wanted {
  field: Field;
  value: Scalar;
  /** `if-vacant` replaces not even a value of our own. */
  write: WritePolicy | 'if-vacant';
  /** The text by which `value`, an id, was looked up. */
  text?: string;
}

/** One CI on its way to the CMDB. Each step takes it further, or stops it by setting `refused` or `waiting`. */
export class CiWrite {
  readonly ci: Ci;
  shape: Shape;
  /** By field name. Empty for a CI that is only to be marked. */
  wanted = new Map<string, Wanted>();
  /** Fields to neither write nor clear this time. */
  leftOut = new Set<string>();
  /** By field name: why the record lacks a value of ours, for a person. */
  remarks = new Map<string, string>();
  /** Its record as the CMDB holds it now, if that was read. */
  live?: CmdbRecord;
  done?: 'created' | 'updated' | 'retired';
  refused?: string;
  /** The fields of the write that the CMDB refused, if that is why it is refused. */
  refusedFields?: string[];
  /** Why it cannot have a record yet. */
  waiting?: string;
  /** The CI that must be delivered first. */
  awaited?: CiId;
  /** Set if it waits for a person, with the records that it may be. */
  doubt?: (RecordRef & { label?: string })[];
  /** Set if it waits because its new record would take the place of another. */
  collides?: true;
  /** The values that its new record must do without, so as to stay apart from another. */
  withheld: Declined[] = [];
  /** Another record holds one of its values, and may let go of it in this delivery. */
  isContested = false;

  constructor(ci: Ci, shape: Shape) {
    this.ci = ci;
    this.shape = shape;
  }

  /** Goes on as `other`, a write of the same CI as another type. */
  becomes(other: CiWrite): void {
    Object.assign(this, other);
  }

  /** Gives each field without a value its default, as a new record needs. */
  addDefaults(): void {
    for (const field of this.shape.fields) {
      if (field.kind !== 'plain' || field.default === undefined || this.wanted.has(field.name)) continue;
      this.wanted.set(field.name, { field, value: field.default, write: 'on-create' });
    }
  }

  refuseWrite(reason: string, fields: string[]): void {
    this.refused = reason;
    this.refusedFields = fields;
  }

  leaveOut({ name }: Field, reason?: string): void {
    this.wanted.delete(name);
    this.leftOut.add(name);
    if (reason !== undefined) this.remarks.set(name, reason);
  }
}

export const canProceed = (write: CiWrite): boolean => write.refused === undefined && write.waiting === undefined;

export const wantedValues = ({ wanted }: CiWrite): Attributes =>
  Object.fromEntries([...wanted].map(([name, { value }]) => [name, value]));

/** An error if the CI's data does not suit the condition. */
export function scopeOf(mapping: ClassMapping, ci: Ci): boolean | DataError {
  try {
    return mapping.inScope(ci.attributes);
  } catch (error) {
    if (error instanceof DataError) return error;
    throw error;
  }
}

/** Works out what the CMDB should hold for each CI. A CI that is unmapped or out of scope gets no write. */
export async function prepareWrites(
  context: Context,
  cis: Iterable<Ci>,
  typeOf = (ci: Ci) => mappingOf(context, ci),
): Promise<CiWrite[]> {
  const writes: CiWrite[] = [];
  for (const ci of cis) {
    const mapping = typeOf(ci);
    if (!mapping) continue;
    const isActive = ci.status === 'active';
    const scope = isActive ? scopeOf(mapping, ci) : context.bindings.of(ci.id)?.type === mapping.type;
    if (!scope) continue;
    const write = new CiWrite(ci, await context.catalogue.shapeOf(mapping));
    writes.push(write);
    write.refused = scope instanceof DataError ? `${mapping.place}: scope: ${scope.message}` : write.shape.unusable;
    if (ci.status === 'missing') write.refused ??= write.shape.unmarkable;
    else if (isActive && canProceed(write)) computeValues(context, write);
  }
  await resolveReferences(context, writes.filter(canProceed));
  return writes;
}

function computeValues(context: Context, write: CiWrite): void {
  const { model, mapping, catalogue } = context;
  const ciClass = classNamed(model, write.ci.class);
  const attributes = mapping.junk === 'omitted' ? withoutJunk(ciClass, write.ci.attributes) : write.ci.attributes;
  for (const field of write.shape.fields) {
    if (catalogue.isDisabled(field) || write.shape.readOnly.includes(field.name)) {
      write.leaveOut(field);
      continue;
    }
    try {
      const value = valueFor(field, attributes);
      if (value === undefined) {
        keepIfRequired(context, write, field);
        continue;
      }
      // "To be filled by O.E.M." must not replace a serial number that somebody typed in.
      const givesWay = field.kind === 'plain' && field.write !== 'on-create' && isJunk(ciClass, field.from, value);
      write.wanted.set(field.name, { field, value, write: givesWay ? 'if-vacant' : field.write });
    } catch (error) {
      if (error instanceof KeyTooLong) write.refused = error.message;
      else if (error instanceof DataError) write.leaveOut(field, `${field.place}: ${field.name}: ${error.message}`);
      else throw error;
    }
  }
}

/** To clear a required field would have the whole update refused. One with a default goes back to that instead. */
function keepIfRequired({ bindings, product }: Context, write: CiWrite, field: Field): void {
  const { name } = field;
  if (field.kind !== 'plain' || field.default !== undefined || !write.shape.required.includes(name)) return;
  const binding = bindings.of(write.ci.id);
  if (binding && oursIn(binding, name).length > 0)
    write.leaveOut(field, `${name}: ${product} requires it, so it is not cleared.`);
}

function withoutJunk(ciClass: CiClass, attributes: Attributes): Attributes {
  const entries = Object.entries(attributes).flatMap(([name, value]): [string, Value][] => {
    if (Array.isArray(value)) return [[name, value.filter((item) => !isJunk(ciClass, name, item))]];
    return isJunk(ciClass, name, value) ? [] : [[name, value]];
  });
  return Object.fromEntries(entries);
}

/** Why the CI's record lacks values of ours, by field name. */
export function remarksOn({ bindings }: Context, { ci, remarks, withheld }: CiWrite): Map<string, string> {
  const declined = Object.entries(bindings.of(ci.id)?.declined ?? {});
  const reasons = [...withheld.map(({ field, reason }) => [field, reason] as const), ...declined];
  return new Map([...reasons.map(([name, reason]) => [name, `${name}: ${reason}`] as const), ...remarks]);
}
