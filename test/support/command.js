import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from './scratch.js';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));
export const bin = join(projectRoot, 'dist/agent/bin/main.js');

export const toJsonLines = (rows) =>
  rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`).join('');

export const fromJsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Polls until `check` gives something truthy, and returns that. */
export async function eventually(check, what = check.toString()) {
  for (const deadline = performance.now() + 180_000; performance.now() < deadline; await sleep(25)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`It never happened: ${what}`);
}

/** A folder with a configuration, which has a file target unless it says otherwise. */
export class Site {
  constructor(t, config) {
    this.t = t;
    this.folder = scratchFolder(t);
    if (config) this.configure(config);
  }

  configure(config) {
    const targets = { journal: { type: 'file', path: 'changes.jsonl' } };
    this.configFile = this.write(
      'agent.config.json',
      JSON.stringify({ http: { port: 0 }, targets, ...config }, null, 2),
    );
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, content) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
    return this.path(name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  /** The whole lines that the file target has written. */
  journal(name = 'changes.jsonl') {
    return existsSync(this.path(name))
      ? this.read(name)
          .split('\n')
          .slice(0, -1)
          .filter(Boolean)
          .map((line) => JSON.parse(line))
      : [];
  }
}

/** Drives the built command, as a user does. */
export class CommandSite extends Site {
  env = {};
  bin = bin;

  /** Resolves to `{ code, stdout, stderr }`. */
  attempt(...args) {
    const options = { cwd: this.folder, env: { ...process.env, NODE_OPTIONS: '', ...this.env }, maxBuffer: 2 ** 30 };
    return new Promise((resolve) => {
      execFile(process.execPath, [this.bin, ...args], options, (error, stdout, stderr) =>
        resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
      );
    });
  }

  async run(...args) {
    const { code, stdout, stderr } = await this.attempt(...args);
    if (code !== 0) throw new Error(`"${args.join(' ')}" exited with ${code}: ${stderr}`);
    return stdout;
  }

  async json(...args) {
    return JSON.parse(await this.run(...args, '--json'));
  }

  async cis() {
    return fromJsonLines(await this.run('export'));
  }

  /** A running command. `output()` is all that it has printed; `stop(signal)` resolves to its exit code. */
  spawn(...args) {
    const child = spawn(process.execPath, [this.bin, ...args], {
      cwd: this.folder,
      env: { ...process.env, NODE_OPTIONS: '', ...this.env },
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (data) => {
        output += data;
      });
    }
    const exited = once(child, 'close').then(([code, signal]) => code ?? signal);
    const stop = (signal = 'SIGTERM') => {
      child.kill(signal);
      return exited;
    };
    this.t.teardown(() => stop('SIGKILL'));
    return { child, exited, stop, output: () => output };
  }

  /** The daemon, once it listens. It has `url` as well. */
  async start() {
    const daemon = this.spawn('start');
    const url = await eventually(() => {
      if (daemon.child.exitCode !== null) throw new Error(`The daemon ended: ${daemon.output()}`);
      return /Listening on (https?:[^\s"]+)/.exec(daemon.output())?.[1];
    });
    return { ...daemon, url };
  }
}
