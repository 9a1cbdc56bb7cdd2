import { crc32 } from 'node:zlib';
import { keys } from './keys.js';
import type { ChunkHeader, Run, Timestamp, Totals } from './types.js';

const PROBLEMS = {
  bodies: "Staging's chunks do not match their headers.",
  lookups: "Staging's chunks do not all lead to their runs.",
  runs: "Staging's runs do not have the chunks that they count.",
  ends: "Staging's runs do not match the list of their ends.",
  totals: "Staging's totals do not match its runs.",
};

/**
 * How the entries of a chunk log disagree, in words. They must come by falling key. The log stores each fact twice, and
 * one copy adds its hash to a sum while the other takes it off, so this needs one pass and remembers no chunk.
 */
export async function findStagingInconsistencies(
  entries: AsyncIterable<[key: string, value: string]>,
  signal?: AbortSignal,
): Promise<string[]> {
  const sums = new Map<string, number>();
  const add = (problem: string, amount: number) => sums.set(problem, ((sums.get(problem) ?? 0) + amount) | 0);
  const hash = (...fact: unknown[]) => crc32(fact.join('\n'));
  // A run that failed may count a chunk whose write failed.
  const unended = new Set<Timestamp>();
  const addSize = (sign: number, { runs, chunks, bytes }: Totals) =>
    add(PROBLEMS.totals, sign * (Math.imul(runs, hash('runs')) + Math.imul(chunks, hash('chunks')) + bytes));
  let [clock, latest] = [0, 0];

  function take(key: string, value: string): void {
    const [kind] = key.split('/', 1);
    if (key === keys.clock) clock = Number(value);
    else if (key === keys.totals) addSize(1, JSON.parse(value));
    else if (kind === 'body') add(PROBLEMS.bodies, hash(key, Buffer.byteLength(value)));
    else if (kind === 'run-of') add(PROBLEMS.lookups, hash(key, value));
    else if (kind === 'end' || kind === 'unended') {
      add(PROBLEMS.ends, hash(key, value));
      if (kind === 'unended') unended.add(Number(value));
    } else if (kind === 'run') {
      const run: Run = JSON.parse(value);
      latest = Math.max(latest, run.end ?? run.id);
      addSize(-1, { ...run, runs: 1 });
      add(PROBLEMS.ends, -hash(run.end === undefined ? keys.unendedRun(run) : keys.end(run.source, run.end), run.id));
      if (!unended.has(run.id)) add(PROBLEMS.runs, Math.imul(run.chunks, hash(run.id)) + run.records + run.bytes);
    } else if (kind === 'header') {
      const { timestamp, run, records, bytes }: ChunkHeader = JSON.parse(value);
      add(PROBLEMS.bodies, -hash(keys.body(timestamp), bytes));
      add(PROBLEMS.lookups, -hash(keys.runOf(timestamp), run));
      if (!unended.has(run)) add(PROBLEMS.runs, -(hash(run) + records + bytes));
    }
  }

  for await (const [key, value] of entries) {
    signal?.throwIfAborted();
    try {
      take(key, value);
    } catch {
      return [`Staging's entry ${key} cannot be read.`];
    }
  }
  const problems = [...sums].flatMap(([problem, sum]) => (sum === 0 ? [] : problem));
  return clock >= latest ? problems : [...problems, "Staging's clock is behind its runs."];
}
