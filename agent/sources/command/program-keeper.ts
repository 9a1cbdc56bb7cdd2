// The parent of a command's program, and the leader of its process group. It ends the group if the agent dies, as by
// SIGKILL or a closed terminal. It starts the program itself, so that the program is never for a moment unwatched.
import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';

export interface Launch {
  program: string;
  args: string[];
  env: Record<string, string>;
  folder: string;
}

export type Ending = { code: number | null; signal: NodeJS.Signals | null } | { notStarted: string };

/** The agent's pipes for the program's output and errors. */
const PIPES = [3, 4];

const report = (ending: Ending) => process.send?.(ending, () => {});
const refuse = ({ message }: Error) => report({ notStarted: message });

process.once('message', ({ program, args, env, folder }: Launch) => {
  if (!process.connected) return;
  process.on('disconnect', () => process.kill(0, 'SIGKILL'));
  // These reach the whole group, and are meant for the program.
  for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(name, () => {});
  try {
    spawn(program, args, { cwd: folder, env, stdio: ['ignore', ...PIPES] })
      .on('error', refuse)
      .on('exit', (code, signal) => report({ code, signal }));
  } catch (error) {
    refuse(error as Error);
  }
  for (const pipe of PIPES) closeSync(pipe);
});
