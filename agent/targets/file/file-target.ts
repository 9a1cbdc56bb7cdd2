import { createReadStream, existsSync } from 'node:fs';
import { type FileHandle, mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Ci, type CiId, exportedCi, parseCiId } from '../../identity/types.js';
import { type EncodedCi, encodedCi } from '../../state/encode-cis.js';
import { linesOf } from '../../support/batches.js';
import { digest } from '../../support/digest.js';
import { BridgeError, messageOf } from '../../support/errors.js';
import { parseJsonOrNot } from '../../support/json.js';
import { describedCi, encodedChange, OUTCOMES, operationFor, type Sent, type SentChange } from '../common/change.js';
import type { Ledger, Outcome, Target, TargetSession } from '../common/target.js';

/** How much of which file is accounted for in the bindings. */
export interface Position {
  path: string;
  offset: number;
}

export const POSITION = 'position';
const LINE_START = '{"op":"';

const writtenLine = z.object({
  id: z.string(),
  revision: z.int().positive(),
  status: z.enum(['active', 'missing', 'merged']),
});

/** Appends one JSON line for each change, exactly once. */
export function createFileTarget(path: string): Target<Sent> {
  return {
    version: 'journal',
    isLight: true,
    takesJson: true,
    open: (ledger) => namingFile(path, () => Journal.open(path, ledger)),
    history: ({ binding, setBinding }) => ({
      changes: () => changesInFile(path),
      lastSent: binding,
      noteSent: setBinding,
    }),
    close: async () => {},
  };
}

/** For a path that has been written to. If its share is unmounted, making the folder anew would hide our lines. */
export function requireFolderOf(path: string): void {
  if (existsSync(dirname(path))) return;
  throw new BridgeError(`Cannot write to ${path}: its folder is gone.`, {
    code: 'FOLDER_GONE',
    hint: 'Mount its share again or, if the folder was deleted on purpose, create it.',
  });
}

async function namingFile<T>(path: string, act: () => Promise<T>): Promise<T> {
  try {
    return await act();
  } catch (cause) {
    if (cause instanceof BridgeError) throw cause;
    throw new BridgeError(`Cannot write to ${path}: ${messageOf(cause)}.`, { code: 'FILE_TARGET', cause });
  }
}

class Journal implements TargetSession {
  readonly #file: FileHandle;
  readonly #path: string;
  readonly #ledger: Ledger<Sent>;

  private constructor(file: FileHandle, path: string, ledger: Ledger<Sent>) {
    this.#file = file;
    this.#path = path;
    this.#ledger = ledger;
  }

  static async open(path: string, ledger: Ledger<Sent>): Promise<Journal> {
    if (ledger.note<Position>(POSITION)?.path === path) requireFolderOf(path);
    else await mkdir(dirname(path), { recursive: true });
    const journal = new Journal(await open(path, 'a+', 0o640), path, ledger);
    try {
      await journal.#recover();
      return journal;
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  write(cis: readonly Ci[]): Promise<Map<CiId, Outcome>> {
    return this.writeJson(cis.map(encodedCi));
  }

  writeJson(cis: readonly EncodedCi[]): Promise<Map<CiId, Outcome>> {
    const outcomes = new Map<CiId, Outcome>();
    let text = '';
    for (const ci of cis) {
      const op = operationFor(ci, this.#ledger.binding(ci.id));
      outcomes.set(ci.id, { kind: op ? OUTCOMES[op] : 'unchanged' });
      if (!op) continue;
      text += `${encodedChange(op, ci)}\n`;
      this.#ledger.setBinding(ci.id, [ci.revision, ci.status]);
    }
    return namingFile(this.#path, async () => {
      if (text !== '') await this.#append(text);
      return outcomes;
    });
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #append(text: string): Promise<void> {
    await this.#file.appendFile(text);
    await this.#file.datasync();
    await this.#notePosition();
  }

  async #notePosition(): Promise<void> {
    this.#ledger.setNote(POSITION, { path: this.#path, offset: (await this.#file.stat()).size } satisfies Position);
  }

  /**
   * Whole lines past the committed offset were written just before a kill. A reader may have seen them, so they are
   * taken as sent rather than cut off and written again.
   */
  async #recover(): Promise<void> {
    const stats = await this.#file.stat();
    // A write to a pipe that nobody reads would never return.
    if (!stats.isFile()) throw new Error('it is not a regular file');
    const { size } = stats;
    const known = this.#ledger.note<Position>(POSITION);
    if (!known) await refuseForeignLines(this.#path, this.#ledger);
    const last = size === 0 ? '\n' : (await this.#file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer.toString();
    if (known?.path === this.#path && known.offset === size && last === '\n') return;
    let tail = '';
    if (known?.path === this.#path && known.offset < size) {
      const input = this.#file.createReadStream({ start: known.offset, autoClose: false });
      for await (const line of linesOf(input)) {
        this.#adopt(tail);
        tail = line;
      }
    }
    const isOurs = tail !== '' && (tail.startsWith(LINE_START) || LINE_START.startsWith(tail));
    if (last === '\n') this.#adopt(tail);
    else if (isOurs) await this.#cutAfterLastLine(size, known?.offset ?? 0);
    else await this.#file.appendFile('\n');
    await this.#notePosition();
    await this.#ledger.commit();
  }

  /** By bytes, since the kill may have fallen within a character. */
  async #cutAfterLastLine(size: number, earliest: number): Promise<void> {
    const { buffer } = await this.#file.read(Buffer.alloc(size - earliest), 0, size - earliest, earliest);
    await this.#file.truncate(earliest + buffer.lastIndexOf('\n') + 1);
  }

  /** A broken line is passed over. If it was ours, its change is still in the outbox. */
  #adopt(text: string): void {
    const line = text.startsWith(LINE_START) ? parseJsonOrNot(writtenLine, text) : undefined;
    const id = line && parseCiId(line.id);
    if (line && id !== undefined && line.revision <= (this.#ledger.ci(id)?.revision ?? 0)) {
      this.#ledger.setBinding(id, [line.revision, line.status]);
    }
  }
}

/** The note of the line that was refused. As the store grows, its ids and revisions would come to fit that line. */
const REFUSED_LINE = 'foreign-line';
const LINES_PER_COMMIT = 1000;

const changeLine = z.object({ op: z.string(), id: z.string(), revision: z.int(), members: z.array(z.unknown()) });

/** Throws if the file has a change that this store cannot have made, since its readers would mix up two stores' ids. */
async function refuseForeignLines(path: string, ledger: Ledger<Sent>): Promise<void> {
  const refused = ledger.note<string>(REFUSED_LINE);
  let count = 0;
  for await (const text of linesOf(createReadStream(path))) {
    // A commit also empties the cache of CIs.
    if (++count % LINES_PER_COMMIT === 0) await ledger.commit();
    const line = parseJsonOrNot(changeLine, text);
    const id = line && parseCiId(line.id);
    if (!line || id === undefined || ledger.isFreed(id)) continue;
    const ci = ledger.ci(id);
    const [revision, members] = [ci?.revision ?? 0, ci && exportedCi(ci).members];
    const fits = line.revision === revision ? isDeepStrictEqual(line.members, members) : line.revision < revision;
    if (fits && (refused === undefined || refused !== digest(text))) continue;
    ledger.setNote(REFUSED_LINE, digest(text));
    await ledger.commit();
    const message = `${path} was written from another store, whose ${line.id} is not the ${line.id} of this one.`;
    throw new BridgeError(message, {
      code: 'FOREIGN_LINES',
      hint: 'If that store was lost, put its backup in place of this one with "restore FILE". With no backup, move this file aside and reset its readers.',
    });
  }
}

const LINE_ID = /\{"op":"\w+","id":"ci-([1-9]\d*)"/g;

const sentLine = describedCi.extend({ ...writtenLine.shape, revision: z.int() });

async function* changesInFile(path: string): AsyncGenerator<SentChange> {
  if (!existsSync(path)) return;
  for await (const text of linesOf(createReadStream(path))) {
    const change = parseJsonOrNot(sentLine, text);
    const id = parseCiId(change?.id ?? '');
    if (change && id !== undefined) yield { ...change, id, sent: [change.revision, change.status] };
    // A reader may have seen a line before it broke, so its id is not free.
    else for (const [, number] of text.matchAll(LINE_ID)) yield { id: Number(number), sent: [0, 'active'] };
  }
}
