import { ByteReader } from './level-coding.js';
import { readLog } from './level-log.js';

/** The fields of a record, as in LevelDB's db/version_edit.cc. Those not named here are one number. */
const [COMPARATOR, LOG_NUMBER, COMPACT_POINTER, DELETED_FILE, NEW_FILE] = [1, 2, 5, 6, 7];

export interface Manifest {
  /** The logs from this one on hold what no table has yet. It is 0 until the database has been opened once. */
  logNumber: number;
  /** The size of each table, by its number. */
  tables: Map<number, number>;
}

/** Which files make up the database. */
export function readManifest(file: Buffer): Manifest {
  let logNumber: number | undefined;
  const tables = new Map<number, number>();
  for (const fragments of readLog(file).records) {
    const reader = new ByteReader(Buffer.concat(fragments));
    const skipText = () => reader.skip(reader.varint());
    while (reader.hasMore) {
      const tag = reader.varint();
      // For files and pointers this is their level.
      const value = reader.varint();
      if (tag === COMPARATOR) reader.skip(value);
      else if (tag === LOG_NUMBER) logNumber = value;
      else if (tag === COMPACT_POINTER) skipText();
      else if (tag === DELETED_FILE) tables.delete(reader.varint());
      else if (tag === NEW_FILE) {
        tables.set(reader.varint(), reader.varint());
        skipText();
        skipText();
      }
    }
  }
  if (logNumber === undefined) throw new Error('is cut off');
  return { logNumber, tables };
}
