import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ClassicLevel, DatabaseOptions } from 'classic-level';
import { Level } from 'level';
import { noteLogLengths } from './level-files.js';
import { WriteGate } from './write-gate.js';

export type Database = ClassicLevel<string, string>;

interface OpenOptions extends DatabaseOptions<string, string> {
  /** False for data that is thrown away, and so never checked by `findDamagedFiles`. */
  isKept?: boolean;
}

/** On Node, `level` is classic-level, though its types leave out compaction and typed snapshots. */
export async function openLevel(folder: string, { isKept, ...options }: OpenOptions = {}): Promise<Database> {
  const database = new Level<string, string>(folder, options) as unknown as Database;
  await database.open();
  // Without the note the log is only checked less strictly, so a full disk must not fail the close.
  WriteGate.install(database, async () => isKept && noteLogLengths(folder).catch(() => {}));
  return database;
}

/** True if opening failed because another process has the database. */
export const isLocked = (error: unknown): boolean =>
  error instanceof Error && (error.cause as { code?: string } | undefined)?.code === 'LEVEL_LOCKED';

/** True if a process has the database open. Unlike opening it, this recovers and deletes nothing. */
export async function isInUse(folder: string): Promise<boolean> {
  if (WriteGate.of(folder)) return true;
  if (!existsSync(join(folder, 'LOCK'))) return false;
  // LevelDB takes the lock first, and then one of these two options stops it.
  return new Level(folder, { createIfMissing: false, errorIfExists: true }).open().then(() => false, isLocked);
}

/** Every key that starts with `prefix`, which must end in a slash. */
export const under = (prefix: string): { gte: string; lt: string } => ({ gte: prefix, lt: `${prefix.slice(0, -1)}0` });

/** A safe integer as text that sorts like the number. */
export const sortable = (value: number): string => String(value).padStart(16, '0');
