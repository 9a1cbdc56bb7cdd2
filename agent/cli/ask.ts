import { accessSync, constants, statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { program } from 'commander';
import { type Config, loadConfig } from '../config/load-config.js';
import { withTicketUpkeep } from '../daemon/serve-tickets.js';
import {
  type InputOf,
  type ItemOf,
  type OperationName,
  onRecord,
  type ResultOf,
  runOperation,
} from '../operations/operations.js';
import { localUser } from '../runtime/local-user.js';
import { messageOf, UsageError } from '../support/errors.js';
import { createLog } from '../support/log.js';
import { connect, untilSignalled } from './connect.js';
import { ProgressBar, print, printJson, printJsonArray } from './terminal.js';

interface AskOptions<Item> {
  files?: readonly string[];
  onItems?(items: readonly Item[]): Promise<unknown> | unknown;
}

export const globalOptions = () => program.opts<{ config: string; json?: boolean }>();

export const readConfig = (): Config => loadConfig(globalOptions().config);

export const commandLog = ({ log }: Config) => createLog({ level: log.level, readable: true });

/** Runs an operation through the daemon if one is running, and in this process otherwise. */
export async function ask<N extends OperationName>(
  name: N,
  input: InputOf<N>,
  options: AskOptions<ItemOf<N>> = {},
): Promise<ResultOf<N>> {
  const config = readConfig();
  const bar = new ProgressBar();
  const call = {
    files: (options.files ?? []).map(readableFile),
    progress: bar.show,
    async emit(items: readonly ItemOf<N>[]) {
      bar.clear();
      await options.onItems?.(items);
    },
  };
  const connection = await connect(config, { log: commandLog(config), hasOneCaller: true });
  try {
    if ('agent' in connection) {
      const { agent } = connection;
      const asked = { actor: localUser(), name, sent: input, files: call.files };
      const run = () => onRecord(agent, asked, () => runOperation(agent, name, input, call));
      return await untilSignalled(agent, () => withTicketUpkeep(agent, run));
    }
    return await (await import('../api/client.js')).callDaemon(connection.daemon, name, input, call);
  } finally {
    bar.clear();
  }
}

/** Like `ask`, with the items gathered. */
export async function askForAll<N extends OperationName>(name: N, input: InputOf<N>, files?: readonly string[]) {
  const items: ItemOf<N>[] = [];
  const result = await ask(name, input, { files, onItems: (batch) => items.push(...batch) });
  return { items, result };
}

/** Prints a listing: streamed as a JSON array, or gathered and laid out by `describe`. */
export async function list<N extends OperationName>(
  name: N,
  input: InputOf<N>,
  describe: (items: ItemOf<N>[]) => string[],
): Promise<void> {
  if (globalOptions().json) return printJsonArray((onItems) => ask(name, input, { onItems }));
  await print(describe((await askForAll(name, input)).items));
}

export const show = <T>(value: T, describe: (value: T) => string[]): Promise<void> =>
  globalOptions().json ? printJson(value) : print(describe(value));

export function readableFile(path: string): { name: string; path: string } {
  try {
    accessSync(path, constants.R_OK);
    if (!statSync(path).isFile()) throw new Error('it is not a regular file');
    return { name: basename(path), path };
  } catch (cause) {
    throw new UsageError(`${path} cannot be read: ${messageOf(cause)}.`, { code: 'FILE_UNREADABLE', cause });
  }
}

/** With the flag `wx`, a file that exists is left as it is. */
export function writeOutput(file: string, content: string | Uint8Array, flag: 'w' | 'wx'): void {
  try {
    writeFileSync(file, content, { flag });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'EEXIST') {
      throw new UsageError(`${file} exists already, and was left as it is.`, { code: 'ALREADY_THERE' });
    }
    throw new UsageError(`${file} cannot be written: ${messageOf(cause)}.`, { code: 'FILE_UNWRITABLE', cause });
  }
}
