import { execFile, fork } from 'node:child_process';
import { closeSync, constants, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { BridgeError, messageOf, succeeds } from '../../support/errors.js';
import { SECOND } from '../../support/time.js';
import type { Ending, Launch, Report } from './program-keeper.js';

// The bundler gives this entry point the same name, beside the bundle's own files.
const KEEPER = new URL('./program-keeper.js', import.meta.url);
/** Between SIGTERM and SIGKILL. */
const GRACE = 2 * SECOND;
const GRACE_STEP = GRACE / 100;

export const graceOver = () => sleep(GRACE, undefined, { ref: false });

function openPipe(path: string) {
  const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const writer = openSync(path, constants.O_WRONLY);
  rmSync(path);
  return { reader, writer };
}

/** Resolves once it has started or failed to. The names of its pipes begin with `path`. Call `stop` however it has ended. */
export async function startProgram(launch: Launch, path: string) {
  // Node's own pipes are sockets, which a script cannot open as /dev/stdout or /dev/stderr.
  const pipes = [`${path}.stdout`, `${path}.stderr`] as const;
  await promisify(execFile)('mkfifo', ['-m', '600', ...pipes]).catch((error: unknown) => {
    throw new BridgeError(`The pipes for the command's output could not be made (${messageOf(error).trim()}).`, {
      code: 'COMMAND_FAILED',
      hint: 'The agent needs "mkfifo" on its PATH, and dataDir on a file system that has named pipes.',
    });
  });
  const [output, errors] = [openPipe(pipes[0]), openPipe(pipes[1])];
  const keeper = fork(KEEPER, {
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: '' },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', output.writer, errors.writer, 'ipc'],
  });
  for (const { writer } of [output, errors]) closeSync(writer);

  let group: number | undefined;
  const ended = new Promise<Ending>((resolve) => {
    keeper.on('message', (report: Report) => {
      if ('group' in report) group = report.group;
      else resolve(report);
    });
    keeper.on('close', (code, signal) => resolve({ problem: `lost the process that started it (${signal ?? code})` }));
    keeper.on('error', (error) => resolve({ problem: `could not be started (${error.message})` }));
  });
  keeper.send(launch, () => {});
  await Promise.race([ended, new Promise((resolve) => keeper.once('message', resolve))]);

  /** Whether any process of the group was still there. */
  function signalGroup(name: NodeJS.Signals | 0) {
    const id = group;
    return id !== undefined && succeeds(() => process.kill(-id, name));
  }

  async function stop() {
    signalGroup('SIGTERM');
    // A shell ends at once, while what it has started may still be cleaning up.
    for (let waited = 0; waited < GRACE && signalGroup(0); waited += GRACE_STEP) await sleep(GRACE_STEP);
    signalGroup('SIGKILL');
    if (keeper.connected) keeper.disconnect();
    for (const { reader } of [output, errors]) reader.destroy();
  }
  return { stdout: output.reader, stderr: errors.reader, ended, stop };
}
