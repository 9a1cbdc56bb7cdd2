import { Console } from 'node:console';
import { writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, resolve } from 'node:path';
import { Writable } from 'node:stream';
import { compileFunction } from 'node:vm';
import { InvalidFiles, messageOf } from '../support/errors.js';
import type { TextFile } from './mapping-folder.js';

/** A worker's `process.stderr` writes later, and so would lose what a script says just before it hangs. */
const standardError = new Writable({
  write(bytes, _, done) {
    try {
      writeSync(2, bytes);
    } catch {
      // Nobody reads it, or not fast enough. That is no reason to reject a row.
    }
    done();
  },
});

/**
 * Runs an ES or CommonJS module, and returns its exports. Throws `InvalidFiles`.
 * Node's own loader would keep the first version of an ES module for as long as the daemon runs.
 */
export function runModule({ file, text }: TextFile): object {
  const sucrase: typeof import('sucrase') = createRequire(import.meta.url)('sucrase');
  const module = { exports: {} };
  // Standard output may have to be one JSON value.
  const given = { module, exports: module.exports, require: packagesFor(file), console: new Console(standardError) };
  try {
    const { code } = sucrase.transform(text, { transforms: ['imports'], disableESTransforms: true });
    compileFunction(code, Object.keys(given), { filename: file })(...Object.values(given));
  } catch (error) {
    const [message = ''] = messageOf(error).split('\n');
    throw new InvalidFiles([{ file, line: lineIn(file, error) ?? 1, message: `it cannot be loaded: ${message}` }]);
  }
  return Object(module.exports);
}

/** Where in that script an error arose. */
export function lineIn(file: string, error: unknown): number | undefined {
  if (!(error instanceof Error)) return undefined;
  const { loc } = error as { loc?: { line?: number } };
  return loc?.line ?? (Number.parseInt(error.stack?.split(`${file}:`)[1] ?? '', 10) || undefined);
}

function packagesFor(file: string): (name: string) => unknown {
  const load = createRequire(resolve(file));
  return (name) => {
    if (!name.startsWith('.') && !isAbsolute(name)) return load(name);
    throw new Error(
      `a script imports only packages and Node's modules, since an edit of "${name}" would go unnoticed.`,
    );
  };
}
