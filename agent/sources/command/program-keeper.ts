// The parent of a command's program. It ends the program's process group if the agent dies, as by SIGKILL or a closed
// terminal. It starts the program itself, so that the program is never for a moment unwatched.
import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';

export interface Launch {
  program: string;
  args: string[];
  env: Record<string, string>;
  folder: string;
}

/** What went wrong, as words that follow the program's name. Empty after the exit code 0. */
export interface Ending {
  problem: string;
  hint?: string;
}

export type Report = { group: number } | Ending;

/** The agent's pipes for the program's output and errors. */
const PIPES = [3, 4];

// Without the installation's path, so that "pkill -f cmdb-bridge" spares it.
process.title = 'program-keeper';

const report = (message: Report) => process.send?.(message, () => {});
const refuse = ({ message }: Error) =>
  report({
    problem: `could not be started (${message})`,
    hint: 'If it is a script, check its first line, and that its lines end in LF.',
  });

function reportExit(code: number | null, signal: string | null): void {
  if (signal) report({ problem: `was ended by ${signal}` });
  else report({ problem: code === 0 ? '' : `exited with ${code}` });
}

process.once('message', ({ program, args, env, folder }: Launch) => {
  if (!process.connected) return;
  try {
    // In a process group of its own, so that what a script has started can be stopped with it.
    const { pid: group } = spawn(program, args, { cwd: folder, env, detached: true, stdio: ['ignore', ...PIPES] })
      .on('error', refuse)
      .on('exit', reportExit);
    if (group !== undefined) {
      // This throws if the group is gone already, which ends the keeper just as well.
      process.on('disconnect', () => process.kill(-group, 'SIGKILL'));
      report({ group });
    }
  } catch (error) {
    refuse(error as Error);
  }
  for (const pipe of PIPES) closeSync(pipe);
});
