import type { Datum, List } from './datum.js';

/** A script, whose functions are called as `Name.fn(…)`. They throw `DataError`. */
export interface Library {
  kind: 'library';
  /** Absent if the script was not run, or is broken, which is reported once and not again for each call. */
  functions?: ReadonlyMap<string, (operands: List) => Datum>;
}

/** A lookup table, which is read as `Name[value]`. */
export interface Table {
  kind: 'table';
  /** Throws `DataError`. */
  translate(value: Datum): Datum;
}

/** All that an expression can reach besides its variables, by name. */
export type Imports = ReadonlyMap<string, Library | Table>;
