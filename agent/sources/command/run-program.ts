import { fork } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, createWriteStream, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { BridgeError, messageOf } from '../../support/errors.js';
import { HopFailure } from '../../support/probe.js';
import { redact } from '../../support/secrets.js';
import { SECOND } from '../../support/time.js';
import type { Ending, Launch } from './program-keeper.js';
import type { CommandSettings } from './settings.js';

const KEEPER = fileURLToPath(new URL('./program-keeper.js', import.meta.url));
const MAX_OUTPUT_GB = 4;
const KEPT_ERROR_BYTES = 16_000;
const SHOWN_ERROR_LENGTH = 1000;
/** Between SIGTERM and SIGKILL. */
const GRACE = 2 * SECOND;

function succeeds(call: () => unknown): boolean {
  try {
    call();
    return true;
  } catch {
    return false;
  }
}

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
  const { stdout, stderr, ended, stop } = start({ program, args: command.slice(1), env, folder });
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

  try {
    const saved = pipeline(stdout, bounded, createWriteStream(path, { mode: 0o600 }), { signal: stopping });
    const stopped = once(stopping, 'abort', { signal: over.signal }).then(() => Promise.reject(stopping.reason));
    const ending = await Promise.race([ended, saved.then(() => ended), stopped]);
    if ('notStarted' in ending) {
      const hint = 'If it is a script, check its first line, and that its lines end in LF.';
      throw failure(`could not be started (${ending.notStarted})`, hint);
    }
    // What a failed program has left running may keep its output open.
    if (ending.code === 0) await saved;
    // Its last words may be on their way. A helper that it has left running, such as SSH's, can keep the pipe open.
    if (!stderr.closed) await Promise.race([once(stderr, 'close'), graceOver()]);
    if (ending.code === 0) return shown(errors(), env);
    throw failure(ending.signal ? `was ended by ${ending.signal}` : `exited with ${ending.code}`);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof BridgeError) throw error;
    if (limit.aborted)
      throw failure(`was stopped after ${timeout / SECOND} s`, `If it is only slow, raise ${place}.timeout.`);
    throw failure(`could not be read (${messageOf(error)})`);
  } finally {
    over.abort();
    await stop();
  }
}

const graceOver = () => sleep(GRACE, undefined, { ref: false });

/** In a process group of its own, so that what a script has started can be stopped with it. */
function start(launch: Launch) {
  const keeper = fork(KEEPER, {
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: '' },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe', 'ipc'],
  });
  const ended = new Promise<Ending>((resolve) => {
    keeper.on('message', resolve);
    keeper.on('exit', (code, signal) => resolve({ code, signal }));
    keeper.on('error', (error) => resolve({ notStarted: error.message }));
  });
  keeper.send(launch, () => {});
  const [stdout, stderr] = keeper.stdio.slice(3) as [Readable, Readable];
  const { pid } = keeper;
  // The group may be gone already.
  const signalGroup = (name: NodeJS.Signals) => pid !== undefined && succeeds(() => process.kill(-pid, name));

  async function stop() {
    signalGroup('SIGTERM');
    await Promise.race([ended, graceOver()]);
    signalGroup('SIGKILL');
    for (const stream of [stdout, stderr]) stream.destroy();
  }
  return { stdout, stderr, ended, stop };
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
