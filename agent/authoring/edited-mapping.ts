import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, relative } from 'node:path';
import { decodeBuffer } from 'encoding-sniffer';
import type { Feed } from '../mapping/mapping.js';
import type { MappingVersions } from '../runtime/mapping-versions.js';
import { readModel } from '../runtime/parts.js';
import type { Runtime } from '../runtime/runtime.js';
import { compileChecked } from '../sources/common/in-worker.js';
import type { RunReader, Source } from '../sources/common/source.js';
import { createSource } from '../sources/kinds.js';
import { BridgeError, collectProblems, InvalidFiles, type Problem } from '../support/errors.js';
import { parseXml, type XmlElement } from '../support/xml.js';
import type { MappingFile } from './mapping-files.js';

/** The attribute by which each of these elements makes the daemon load a file. */
const LOADS = new Map([
  ['scriptFile', 'path'],
  ['lookup', 'file'],
]);

function* filesNamedIn(element: XmlElement): Generator<{ mention: string; line: number }> {
  const attribute = LOADS.get(element.name);
  const value = attribute && element.attributes[attribute];
  if (value !== undefined)
    yield { mention: `<${element.name} ${attribute}="${value}">`, line: element.lineOf(attribute) };
  for (const child of element.children) yield* filesNamedIn(child);
}

/** The daemon reads or runs the files that a mapping names, so the editor may not name a new one. */
function refuseNewFiles(versions: MappingVersions, { name, path, text: saved }: MappingFile, text: string): void {
  let newFiles = [...filesNamedIn(parseXml(text, path))];
  for (const version of [undefined, ...versions.list(name)]) {
    if (newFiles.length === 0) return;
    const root = collectProblems([], () => parseXml(version ? versions.text(name, version.number) : saved, path));
    const known = new Set(root && Array.from(filesNamedIn(root), ({ mention }) => mention));
    newFiles = newFiles.filter(({ mention }) => !known.has(mention));
  }
  const why = 'cannot be added in the editor; add it to the file on disk first.';
  const problems = newFiles.map(({ mention, line }) => ({ file: path, line, message: `${mention} ${why}` }));
  if (problems.length > 0) throw new InvalidFiles(problems);
}

/** With another encoding declared, the daemon would read back a text other than the one that was checked. */
function requireUtf8({ path }: MappingFile, text: string): void {
  if (decodeBuffer(Buffer.from(text), { defaultEncoding: 'utf-8' }) === text) return;
  throw new InvalidFiles([{ file: path, line: 1, message: 'the editor saves UTF-8, so declare encoding="UTF-8".' }]);
}

/** A source reads its mapping from disk. This lays the text out in `scratch`, with all that it loads around it. */
function layOut({ path }: MappingFile, text: string, loaded: readonly string[], scratch: string): string {
  const folder = join(scratch, 'mapping');
  mkdirSync(folder, { recursive: true });
  for (const file of loaded.filter((file) => file !== path && existsSync(file))) {
    cpSync(file, join(folder, relative(dirname(path), file)), { dereference: true });
  }
  const packages = createRequire(path).resolve.paths('package')?.find(existsSync);
  if (packages) symlinkSync(packages, join(scratch, 'node_modules'));
  writeFileSync(join(folder, basename(path)), text);
  return join(folder, basename(path));
}

export interface EditedMapping {
  /** Where the readers find the text, and so what their messages call it. */
  path: string;
  feeds: readonly Feed[];
}

/**
 * Lends the readers that the file's sources would have if `text` were saved. Throws `InvalidFiles` if the text is no
 * mapping, or does not suit one of them.
 */
export async function withEditedReaders<T>(
  { config, folder, mappingVersions }: Pick<Runtime, 'config' | 'folder' | 'mappingVersions'>,
  file: MappingFile,
  text: string,
  use: (readers: ReadonlyMap<string, RunReader>, edited: EditedMapping) => Promise<T>,
): Promise<T> {
  requireUtf8(file, text);
  refuseNewFiles(mappingVersions, file, text);
  const model = readModel(config);
  const { files, feeds } = await compileChecked(text, file.path, model);
  return folder.withScratch(async (scratch) => {
    const mapping = layOut(file, text, files, scratch);
    const sources = new Map<string, Source>();
    try {
      for (const name of file.sources) {
        const settings = config.sources[name];
        if (settings) sources.set(name, await createSource(name, { ...settings, mapping }, model, config.folder));
      }
      return await use(new Map([...sources].map(([name, source]) => [name, source.reader()])), {
        path: mapping,
        feeds,
      });
    } catch (error) {
      throw asIfSaved(error, (words) => words.replaceAll(dirname(mapping), dirname(file.path)));
    } finally {
      await Promise.all([...sources.values()].map((source) => source.close()));
    }
  });
}

function asIfSaved(error: unknown, move: (words: string) => string): unknown {
  const moved = ({ file, line, message }: Problem) => ({ file: move(file), line, message: move(message) });
  if (error instanceof InvalidFiles) return new InvalidFiles(error.problems.map(moved));
  // The hint would say that a run waits in staging, which it does not for an unsaved text.
  return error instanceof BridgeError
    ? new BridgeError(move(error.message), { code: error.code, cause: error })
    : error;
}
