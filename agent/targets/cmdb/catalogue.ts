import { isName } from '../../identity/model.js';
import { DataError } from '../../mapping/expression/datum.js';
import { didYouMean } from '../../support/text.js';
import type { CmdbDriver, FieldSchema, TypeSchema } from './driver.js';
import { QueryRefused } from './driver.js';
import type { ClassMapping, CmdbMapping, Field, Named } from './mapping.js';

/** A class's mapping, narrowed to what this server has. */
export interface Shape extends ClassMapping {
  /** Why no CI of the class can be sent, if so. */
  unusable?: string;
  /** Why no CI of the class can be marked missing, if so. */
  unmarkable?: string;
  /** A record is created together with the relation to its host. */
  needsHost?: boolean;
  /** The fields that can be written only once the record exists. */
  deferred: string[];
  readOnly: string[];
  required: string[];
  /** The fields that the server sets anew after every change. */
  computed: string[];
  /** Every field that can be read. */
  layout: string[];
}

/** This many refusals that name one guessed field show that the name is at fault, and not a value. */
const MAX_REFUSALS = 10;

/**
 * Finds out which of the mapping's names the CMDB knows, and what it allows in them. One unknown field can fail a whole query or write, so it is
 * singled out beforehand and left out.
 */
export class Catalogue {
  readonly #driver: CmdbDriver;
  readonly #mapping: CmdbMapping;
  readonly #product: string;
  readonly #warn: (message: string) => void;
  readonly #shapes = new Map<ClassMapping, Shape>();
  readonly #refusals = new Map<Named, number>();

  constructor(driver: CmdbDriver, mapping: CmdbMapping, product: string, warn: (message: string) => void) {
    this.#driver = driver;
    this.#mapping = mapping;
    this.#product = product;
    this.#warn = warn;
  }

  async shapeOf(mapping: ClassMapping): Promise<Shape> {
    const shape = this.#shapes.get(mapping) ?? (await this.#probe(mapping));
    this.#shapes.set(mapping, shape);
    return shape;
  }

  /** The guessed fields, among those written, that the CMDB names in its reason for a refusal. */
  blame(shape: Shape, written: readonly string[], reason: string): Field[] {
    const words = new Set(reason.match(/\w+/g));
    const blamed = shape.fields.filter(
      (field) => written.includes(field.name) && words.has(field.name) && !field.evidenced && !isLabel(shape, field),
    );
    for (const field of blamed) {
      const refusals = (this.#refusals.get(field) ?? 0) + 1;
      this.#refusals.set(field, refusals);
      if (refusals === MAX_REFUSALS) this.#warn(`${this.objection(shape, field, reason)} It is left out for now.`);
    }
    return blamed;
  }

  isDisabled(field: Field): boolean {
    return (this.#refusals.get(field) ?? 0) >= MAX_REFUSALS;
  }

  objection({ type }: ClassMapping, { name, place }: Named, reason: string): string {
    return `${place}: ${this.#product} does not take the field "${name}" of ${type}. ${reason}`;
  }

  /** Warns of each lookup that can find nothing. A delivery would tell that only CI by CI. */
  async checkLookups({ fields }: Shape): Promise<void> {
    for (const field of fields) {
      const { type = '', by = [] } = (field.kind === 'plain' && field.lookup) || {};
      for (const name of by) {
        const answer = await this.#driver.findBy(type, name, []);
        if (typeof answer === 'string')
          this.#warn(`${field.place}: ${this.#product} cannot look up a ${type} by "${name}". ${answer}`);
      }
    }
  }

  async #probe(mapping: ClassMapping): Promise<Shape> {
    const { type, fields, missing, merged, place } = mapping;
    const named = [...fields, missing, merged ?? []].flat();
    const namesOf = (some: readonly Named[]) => [...new Set(some.map(({ name }) => name))];
    const schema = await this.#driver.describe(type, namesOf(named));
    if (schema instanceof QueryRefused) {
      const unusable = `${place}: ${this.#product} cannot read the type "${type}". ${schema.message}`;
      return { ...mapping, layout: [], deferred: [], readOnly: [], required: [], computed: [], unusable };
    }

    const objections = new Map<Named, string>();
    for (const one of named) {
      const reason = schema.unknown.get(one.name) ?? schema.fields.get(one.name)?.readOnly;
      if (reason !== undefined) objections.set(one, this.objection(mapping, one, reason));
    }
    for (const message of objections.values()) this.#warn(`${message} Correct or remove that line.`);
    for (const message of schema.warnings ?? []) this.#warn(`${place}: ${message}`);
    this.#warnOfGaps(mapping, schema);

    // Without an identifier that the CMDB is known to have, we would not see its records and would copy them.
    const needed = fields.find(
      (field) => schema.unknown.has(field.name) && field.isKey && (field.evidenced || isLabel(mapping, field)),
    );
    const known = fields.filter(({ name }) => !schema.unknown.has(name));
    const having = (trait: keyof FieldSchema) => namesOf(known).filter((name) => schema.fields.get(name)?.[trait]);
    return {
      ...mapping,
      // One that is read-only still identifies.
      fields: known.map((field) => narrowed(field, schema.fields.get(field.name))),
      merged: merged && !objections.has(merged) ? merged : undefined,
      needsHost: schema.needsHost,
      deferred: having('isDeferred'),
      computed: having('isComputed'),
      readOnly: having('readOnly'),
      required: having('isRequired'),
      layout: namesOf(named.filter(({ name }) => !schema.unknown.has(name))),
      unusable: needed && objections.get(needed),
      unmarkable: objections.get(missing),
    };
  }

  #warnOfGaps({ type, place, fields, ciClass }: ClassMapping, schema: TypeSchema): void {
    for (const [name, { isRequired, readOnly, isComputed }] of schema.fields) {
      if (!isRequired || readOnly || isComputed || fields.some((field) => field.name === name)) continue;
      this.#warn(
        `${place}: ${this.#product} requires the field "${name}" of ${type}, which is not mapped. It may refuse new records.`,
      );
    }
    for (const { name, place: line, from, fromType = type, reverse } of this.#mapping.relations) {
      if (reverse || from !== ciClass.name || fromType !== type || (schema.relations?.includes(name) ?? true)) continue;
      this.#warn(
        `${line}: ${this.#product} lists no relation "${name}" of ${type}.${didYouMean(name, schema.relations ?? [])}`,
      );
    }
  }
}

function narrowed(
  field: Field,
  { isComputed, maxLength = Infinity, range, choices, dateText }: FieldSchema = {},
): Field {
  if (field.kind !== 'plain') return field;
  return {
    ...field,
    write: isComputed ? 'on-create' : field.write,
    maxLength: Math.min(field.maxLength, maxLength),
    choices,
    convert(datum) {
      const value = field.convert(datum);
      if (range && typeof value === 'number' && (value < range.min || value > range.max))
        throw new DataError(`${value} is not between ${range.min} and ${range.max}.`);
      return dateText && typeof value === 'number' ? dateText(value) : value;
    },
  };
}

const isLabel = ({ ciClass }: ClassMapping, { from }: Field): boolean =>
  ciClass.identifiers.some((identifier) => isName(identifier) && identifier.attribute === from);
