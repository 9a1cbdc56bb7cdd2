import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve, sep } from 'node:path';
import { findNodeAtLocation, type Node, type ParseError, parse, parseTree, printParseErrorCode } from 'jsonc-parser';
import { sourceKindOf } from '../sources/kinds.js';
import { digest } from '../support/digest.js';
import { InvalidFiles, type Problem, UsageError } from '../support/errors.js';
import { MIN_TOKEN_LENGTH, Secret } from '../support/secrets.js';
import { lineAt, readJsonText } from '../support/user-files.js';
import { localFileOf, targetKindOf } from '../targets/kinds.js';
import { describeIssue, type Path } from './describe-issue.js';
import { configSchema, type Settings, withDefaultTarget } from './schema.js';
import { substitute } from './substitute.js';

export interface Config extends Settings {
  file: string;
  folder: string;
  /**
   * The references that could not be filled in. They stop only a command that would use them, so that one which just
   * talks to the daemon needs none of its passwords.
   */
  unresolved: (Problem & { path: Path })[];
  /** By place, such as `sources.ucmdb`: a digest of its settings, with their references filled in. */
  digests: Map<string, string>;
}

/** Throws `InvalidFiles` with every problem and its line. No message quotes a value, since any might be a secret. */
export function loadConfig(given: string): Config {
  const file = resolve(given);
  if (!existsSync(file)) {
    throw new UsageError(`There is no configuration at ${file}.`, {
      code: 'NO_CONFIG',
      hint: 'Run "cmdb-bridge init", or give --config FILE.',
    });
  }
  const folder = dirname(file);
  const document = new ConfigDocument(file);
  const unresolved: Config['unresolved'] = [];
  const value = document.read((text, path) =>
    substitute(text, folder, (message) => unresolved.push({ ...document.problem(path, message), path })),
  );
  const schema = configSchema(folder);
  const parsed = schema.safeParse(value, { reportInput: true });
  const settings = parsed.data && withDefaultTarget(parsed.data);
  const isUnresolved = (path: PropertyKey[]) => unresolved.some((problem) => problem.path.join('.') === path.join('.'));
  const issues = (parsed.error?.issues ?? [])
    .filter(({ path }) => !isUnresolved(path))
    .flatMap((issue) => describeIssue(issue, schema));
  if (settings) {
    issues.push(...sharedJournals(settings), ...sampleLeaks(settings));
    issues.push(...shortTokens(settings).filter(({ path }) => !isUnresolved(path)));
  }
  const problems = [...document.problems, ...issues.map(({ path, message }) => document.problem(path, message))];
  if (!settings || problems.length > 0 || isUnresolved(['dataDir'])) {
    throw new InvalidFiles([...problems, ...unresolved].sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }
  return { ...settings, file, folder, unresolved, digests: digestsOf(Object(value), settings) };
}

/** The `dataDir` of a configuration that may be wrong otherwise, even in its syntax. Throws if that is wrong too. */
export function dataDirOf(file: string): string {
  const folder = dirname(resolve(file));
  const { dataDir } = Object(parse(readJsonText(file), [], { allowTrailingComma: true }));
  const filled = typeof dataDir === 'string' ? substitute(dataDir, folder, () => {}) : dataDir;
  return configSchema(folder).shape.dataDir.parse(filled);
}

/** The sections whose parts `doctor` checks one by one. */
const DIVIDED = ['sources', 'targets', 'events', 'escalation'];

function digestsOf(given: Record<string, object>, { http }: Settings): Config['digests'] {
  const places = Object.entries(given).flatMap(([section, value]): [string, unknown][] =>
    DIVIDED.includes(section)
      ? Object.entries(value).map(([name, part]) => [`${section}.${name}`, part])
      : [[section, section === 'http' ? [value, certificateOf(http)] : value]],
  );
  return new Map(places.map(([place, value]) => [place, digest(JSON.stringify(value))]));
}

/** A renewal changes only the file. One that cannot be read is reported where it is used. */
function certificateOf({ tls }: Settings['http']): string | undefined {
  try {
    return tls && readFileSync(tls.certFile, 'utf8');
  } catch {
    return undefined;
  }
}

/** The places at which two configurations differ. */
export const differencesOf = ({ digests: ours }: Config, { digests: theirs }: Config): string[] =>
  [...new Set([...ours.keys(), ...theirs.keys()])].filter((place) => ours.get(place) !== theirs.get(place));

/** Throws if a reference in the part of the configuration that `isUsed` picks could not be filled in. */
export function requireResolved({ unresolved }: Config, isUsed: (path: Path) => boolean): void {
  const problems = unresolved.filter(({ path }) => isUsed(path));
  if (problems.length > 0) throw new InvalidFiles(problems);
}

/** Not a rule of the schema, which would also refuse a short reference that this command need not fill in. */
function shortTokens({ http, sources }: Settings): { path: Path; message: string }[] {
  const isShort = (owner: object) =>
    'token' in owner && owner.token instanceof Secret && owner.token.reveal().trim().length < MIN_TOKEN_LENGTH;
  return [
    ...(isShort(http) ? [['http', 'token']] : []),
    ...Object.entries(sources).flatMap(([name, source]) =>
      isShort(source) && !sourceKindOf(source).sendsToken ? [['sources', name, 'token']] : [],
    ),
  ].map((path) => ({ path, message: `is too short: a token needs ${MIN_TOKEN_LENGTH} characters` }));
}

function sharedJournals({ targets }: Settings): { path: Path; message: string }[] {
  const owners = new Map<string, string>();
  return Object.entries(targets).flatMap(([name, target]) => {
    const file = localFileOf(target);
    if (!file) return [];
    const owner = owners.get(file);
    owners.set(file, name);
    return owner
      ? { path: ['targets', name, 'path'], message: `the target "${owner}" writes to this file already` }
      : [];
  });
}

/** JSON with comments and trailing commas, which knows the line of each value. */
class ConfigDocument {
  readonly problems: Problem[] = [];
  readonly #file: string;
  readonly #text: string;
  readonly #root: Node;

  constructor(file: string) {
    this.#file = file;
    this.#text = readJsonText(file);
    const errors: ParseError[] = [];
    const root = parseTree(this.#text, errors, { allowTrailingComma: true });
    // Later syntax errors mostly follow from the first.
    const [error] = errors;
    if (error || !root) {
      const code = error && printParseErrorCode(error.error);
      const words = code?.replace(/\B[A-Z]/g, ' $&').toLowerCase() ?? 'it is empty';
      throw new InvalidFiles([{ file, line: lineAt(this.#text, error?.offset), message: `not valid JSON: ${words}` }]);
    }
    this.#root = root;
  }

  read(mapText: (text: string, path: Path) => string, node = this.#root, path: Path = []): unknown {
    const children = node.children ?? [];
    if (node.type === 'string') return mapText(node.value, path);
    if (node.type === 'array') return children.map((child, position) => this.read(mapText, child, [...path, position]));
    if (node.type !== 'object') return node.value;
    const entries = new Map<string, unknown>();
    for (const { offset, children: [key, value] = [] } of children) {
      const place = [...path, key?.value];
      if (entries.has(key?.value))
        this.problems.push({ ...this.problem(place, 'is given twice'), line: lineAt(this.#text, offset) });
      entries.set(key?.value, this.read(mapText, value, place));
    }
    return Object.fromEntries(entries);
  }

  /** Placed at the value or, if that is absent, at what should hold it. */
  problem(path: Path, message: string): Problem {
    let node: Node | undefined;
    for (let depth = path.length; !node; depth--) node = findNodeAtLocation(this.#root, path.slice(0, depth));
    return {
      file: this.#file,
      line: lineAt(this.#text, node.offset),
      message: path.length > 0 ? `${path.join('.')}: ${message}` : message,
    };
  }
}

const SAMPLE_FILES = `${sep}mappings${sep}samples${sep}`;
const SAMPLE_STORE = 'samples';

/**
 * CIs outlast their sources, and a new target is offered all of them. So the starter's samples go only into a store of
 * their own, and that store takes no real target.
 */
export function sampleLeaks({ dataDir, sources, targets }: Settings): { path: Path; message: string }[] {
  if (basename(dataDir) === SAMPLE_STORE) {
    return Object.entries(targets)
      .filter(([, target]) => !targetKindOf(target).takesSamples?.(target))
      .map(([name]) => ({
        path: ['targets', name],
        message: `would get the sample CIs, which a dataDir named "${SAMPLE_STORE}" holds; set dataDir to another folder, such as "data", and remove the sample sources`,
      }));
  }
  return Object.entries(sources)
    .filter(([, source]) => 'watch' in source && `${source.watch}${sep}`.includes(SAMPLE_FILES))
    .map(([name]) => ({
      path: ['sources', name, 'watch'],
      message: `would put sample CIs among your own; remove this source, or set dataDir to "data/${SAMPLE_STORE}"`,
    }));
}
