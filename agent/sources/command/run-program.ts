import { once } from 'node:events';
import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BridgeError, messageOf, succeeds } from '../../support/errors.js';
import { HopFailure } from '../../support/probe.js';
import { redact } from '../../support/secrets.js';
import { SECOND } from '../../support/time.js';
import type { CommandSettings } from './settings.js';
import { graceOver, startProgram } from './start-program.js';

const MAX_OUTPUT_GB = 4;
const KEPT_ERROR_BYTES = 16_000;
const SHOWN_ERROR_LENGTH = 1000;

/** The program's path. A bare name is looked for on the PATH that it is given, or else on ours. */
export function findProgram({ command: [program = ''], env, folder }: CommandSettings): string {
  const folders = program.includes('/') ? [''] : (env.PATH ?? process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const files = folders
    .map((one) => resolve(folder, one, program))
    .filter((path) => succeeds(() => accessSync(path)) && statSync(path).isFile());
  const found = files.find((path) => succeeds(() => accessSync(path, constants.X_OK)));
  if (found) return found;
  if (files[0]) throw new HopFailure('files', `${files[0]} is not executable.`, 'Run "chmod +x" on it.');
  // What follows a space may be an argument with a password.
  const [word = ''] = program.trim().split(/\s/);
  const hint =
    word === program
      ? 'Give its whole path, or one that starts with "./".'
      : 'Give each argument as an item of its own.';
  throw new HopFailure('files', `There is no program "${word}${word === program ? '' : ' …'}".`, hint);
}

/** Saves the program's output at `path`, and gives the end of its errors. Throws a `BridgeError` unless it ends in time with the exit code 0. */
export async function runProgram(settings: CommandSettings, place: string, path: string, signal: AbortSignal) {
  const { command, env, folder, timeout } = settings;
  const program = findProgram(settings);
  signal.throwIfAborted();
  const { stdout, stderr, ended, stop } = await startProgram({ program, args: command.slice(1), env, folder }, path);
  const errors = keepingEnd(stderr);
  const failure = (what: string, hint?: string) => {
    const words = shown(errors(), env);
    const message = `${basename(program)} ${what}, so its output was not used.${words && ` It said: ${words}`}`;
    return new BridgeError(message, { code: 'COMMAND_FAILED', hint });
  };
  const limit = AbortSignal.timeout(timeout);
  const over = new AbortController();
  const stopping = AbortSignal.any([signal, limit]);
  async function* bounded(output: AsyncIterable<Buffer>) {
    let bytes = 0;
    for await (const piece of output) {
      bytes += piece.length;
      if (bytes > MAX_OUTPUT_GB * 1e9) throw failure(`printed more than ${MAX_OUTPUT_GB} GB`);
      yield piece;
    }
  }

  let hasExited = false;
  try {
    const saved = pipeline(stdout, bounded, createWriteStream(path, { mode: 0o600 }), { signal: stopping });
    const stopped = once(stopping, 'abort', { signal: over.signal }).then(() => Promise.reject(stopping.reason));
    const { problem, hint } = await Promise.race([ended, saved.then(() => ended), stopped]);
    hasExited = true;
    // What a failed program has left running may keep its output open.
    if (!problem) await saved;
    // Its last words may be on their way. A helper that it has left running, such as SSH's, can keep the pipe open.
    if (!stderr.closed) await Promise.race([once(stderr, 'close'), graceOver()]);
    if (problem) throw failure(problem, hint);
    return shown(errors(), env);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof BridgeError) throw error;
    if (limit.aborted && hasExited)
      throw failure(
        `ended, but something that it had started still held its output open after ${timeout / SECOND} s`,
        'Start such a helper with "> /dev/null".',
      );
    if (limit.aborted)
      throw failure(`was stopped after ${timeout / SECOND} s`, `If it is only slow, raise ${place}.timeout.`);
    throw failure(`could not be read (${messageOf(error)})`);
  } finally {
    over.abort();
    await stop();
  }
}

function keepingEnd(stream: Readable): () => string {
  let end = Buffer.alloc(0);
  stream.on('data', (piece: Buffer) => {
    end = Buffer.concat([end, piece]).subarray(-KEPT_ERROR_BYTES);
  });
  return () => end.toString();
}

/** A shorter value is masked only where it stands alone, since it may be part of any word. */
const MIN_MASKED_ANYWHERE = 8;

const wholeWord = (text: string) => new RegExp(`(?<![a-z\\d])${text.replace(/[^\w]/g, '\\$&')}(?![a-z\\d])`, 'g');

/** Any variable may hold a password, so each value gives way to its name. */
function shown(errors: string, env: Record<string, string>): string {
  const variables = Object.entries(env).filter(([, value]) => value.length >= 4);
  const line = variables
    .sort(([, a], [, b]) => b.length - a.length)
    .reduce(
      (text, [name, value]) =>
        text.replaceAll(value.length < MIN_MASKED_ANYWHERE ? wholeWord(value) : value, () => `$${name}`),
      redact(errors),
    )
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return line.length > SHOWN_ERROR_LENGTH ? `…${line.slice(-SHOWN_ERROR_LENGTH)}` : line;
}
