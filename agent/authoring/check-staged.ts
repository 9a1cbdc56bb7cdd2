import { basename } from 'node:path';
import type { CompleteRun } from '../../staging/types.js';
import type { ReadingBatch } from '../identity/reading.js';
import type { Feed } from '../mapping/mapping.js';
import { misfitsOf } from '../mapping/misfit.js';
import type { Runtime } from '../runtime/runtime.js';
import type { RunReader } from '../sources/common/source.js';
import { BridgeError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { stagedRun } from '../sync/ingest/read-run.js';
import type { EditedMapping } from './edited-mapping.js';
import { latestRun } from './preview.js';

/** What a mapping that compiles would do wrong with a source's data. */
export interface Finding {
  /** The source could not read its run, or would reject each row of a feed, or may merely not do what was meant. */
  effect: 'stops' | 'rejects' | 'doubt';
  line: number | undefined;
  message: string;
}

export type StagedContext = Pick<Runtime, 'config' | 'folder' | 'staging' | 'store' | 'signal' | 'sources'>;
type Rows = ReadingBatch['rows'];

const ROWS_PER_FEED = 1000;
const MAX_CAUSES = 10;

/** The first rows of each feed that was reached within `maxRows`. `unreached` are those that were not. */
function sampleFeeds({ folder, staging, signal }: StagedContext, run: CompleteRun, reader: RunReader, maxRows: number) {
  return folder.withScratch(async (scratchFolder) => {
    const staged = stagedRun(staging, run);
    const feeds = await reader.feedsOf(staged);
    const samples = new Map<string, Rows>();
    let rowsRead = 0;
    for await (const { feed, rows } of reader.read(staged, { scratchFolder, signal, withInputs: true })) {
      const sample = samples.get(feed) ?? [];
      samples.set(feed, sample.concat(rows.slice(0, ROWS_PER_FEED - sample.length)));
      rowsRead += rows.length;
      const hasEnough = samples.size >= feeds.length && sample.length + rows.length >= ROWS_PER_FEED;
      if (hasEnough) break;
      if (rowsRead >= maxRows) return { feeds, samples, unreached: feeds.filter((one) => !samples.has(one)) };
    }
    return { feeds, samples, unreached: [] };
  });
}

/** Splits the `FILE:LINE: ` off a cause, if that file is the mapping. */
function located(cause: string, { path }: EditedMapping): { line: number | undefined; words: string } {
  const [, line, words] = /^(\d+): (.*)/s.exec(cause.split(`${basename(path)}:`)[1] ?? '') ?? [];
  return words ? { line: Number(line), words } : { line: undefined, words: cause.replaceAll(path, 'this mapping') };
}

/** One finding for each line that the reader's refusal blames. `suspect` is blamed for a file that no feed matches. */
function refusalFindings(error: BridgeError, source: string, edited: EditedMapping, suspect?: Feed): Finding[] {
  const parts = error.code === 'MISSING_COLUMN' ? error.message.split(/ (?=It has no column)/) : [error.message];
  const place = parts.length > 1 ? `${parts.shift()} ` : '';
  return parts.map((part) => {
    const { line, words } = located(part, edited);
    const named = /line (\d+) of the mapping reads/.exec(words)?.[1];
    return {
      effect: 'stops',
      line: named ? Number(named) : (line ?? (error.code === 'NO_FEED' ? suspect?.line : undefined)),
      message: `This would stop ${source}: ${place}${words}`,
    };
  });
}

/** How often each line is blamed, with the first words for it. */
function tallied(causes: readonly string[], edited: EditedMapping) {
  const blamed = causes.map((cause) => located(cause, edited));
  return [...new Set(blamed.map(({ line }) => line))].slice(0, MAX_CAUSES).map((line) => {
    const same = blamed.filter((other) => other.line === line);
    return { line, words: same[0]?.words, times: same.length };
  });
}

function rowFindings(rows: Rows, source: string, feed: Feed, edited: EditedMapping): Finding[] {
  const tried = `${plural(rows.length, 'row')} tried from ${source}`;
  const doubt = (line: number | undefined, message: string): Finding => ({ effect: 'doubt', line, message });
  const readings = rows.map(({ reading }) => reading).filter(({ kind }) => kind !== 'skipped');
  if (readings.length === 0) return [doubt(feed.line, `No record comes of the ${tried}. Check is-valid.`)];
  const causes = readings.flatMap((reading) => (reading.kind === 'rejected' ? reading.cause : []));
  const rejections = tallied(causes, edited);
  if (causes.length === readings.length) {
    return rejections.map(({ line = feed.line, words }) => ({
      effect: 'rejects',
      line,
      message: `Every record of the ${tried} would be rejected: ${words}`,
    }));
  }
  const records = readings.flatMap((reading) => (reading.kind === 'record' ? reading.record : []));
  const misfits = records.flatMap((record) => misfitsOf(record).map(({ cause }) => cause));
  // Only a table has a header to hold a name against. Elsewhere a misspelt field is just never there.
  const given = new Set(rows.flatMap(({ input = {} }) => Object.keys(input)));
  const absent = feed.columns.filter(({ name, optional }) => records.length > 0 && !optional && !given.has(name));
  return [
    ...rejections.map(({ line, words, times }) => doubt(line, `${times} of the ${tried} would be rejected: ${words}`)),
    ...tallied(misfits, edited).map(({ line, words, times }) =>
      doubt(line, `The value is left out in ${times} of the ${tried}: ${words}`),
    ),
    ...absent.map(({ name, line }) => doubt(line, `No value came from "${name}" in the ${tried}. Is it spelt right?`)),
  ];
}

/** Tries an edited mapping on the latest run of each of its sources. `untried` are those with nothing staged, and `gaps` say which feeds lie beyond `maxRows`. */
export async function checkOnStaged(
  context: StagedContext,
  readers: ReadonlyMap<string, RunReader>,
  edited: EditedMapping,
  maxRows: number,
): Promise<{ findings: Finding[]; untried: string[]; gaps: string[] }> {
  const findings: Finding[] = [];
  const untried: string[] = [];
  const gaps: string[] = [];
  const inForce = [...readers.keys()].flatMap((source) => context.sources.get(source)?.source.reader().feeds ?? []);
  // A run need not hold every feed, so only a new query-name is expected to match.
  let unmatched = edited.feeds.filter(({ pattern }) => !inForce.includes(pattern));
  for (const [source, reader] of readers) {
    const run = await latestRun(context, source);
    if (!run) {
      untried.push(source);
      const message = `This would stop ${source}: every <target_entity> needs key= to read a file.`;
      const keyless = edited.feeds.filter(({ hasKeys }) => !hasKeys && context.config.sources[source]?.type === 'file');
      findings.push(...keyless.map(({ line }): Finding => ({ effect: 'stops', line, message })));
      continue;
    }
    try {
      const { feeds, samples, unreached } = await sampleFeeds(context, run, reader, maxRows);
      const beyond = `it lies beyond the first ${maxRows.toLocaleString('en')} rows of the latest run of ${source}`;
      for (const feed of unreached) gaps.push(`The feed "${feed}" was not checked, since ${beyond}.`);
      unmatched = unmatched.filter(({ pattern }) => !feeds.includes(pattern));
      for (const feed of edited.feeds) {
        const rows = samples.get(feed.pattern);
        if (rows?.length) findings.push(...rowFindings(rows, source, feed, edited));
      }
    } catch (error) {
      if (!(error instanceof BridgeError) || context.signal.aborted) throw error;
      findings.push(...refusalFindings(error, source, edited, unmatched[0] ?? edited.feeds[0]));
      unmatched = [];
    }
  }
  for (const { pattern, line } of untried.length < readers.size ? unmatched : [])
    findings.push({ effect: 'doubt', line, message: `query-name "${pattern}" matches nothing in the latest run.` });
  return { findings: findings.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)), untried, gaps };
}
