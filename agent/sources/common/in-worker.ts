import type { ChunkHeader } from '../../../staging/types.js';
import type { Model } from '../../identity/model.js';
import { compileWithoutScripts, InvalidMapping, type Mapping, type MappingSource } from '../../mapping/mapping.js';
import type { Task } from '../../mapping/worker/protocol.js';
import { newHistory, runTask, type TaskHistory } from '../../mapping/worker/run-task.js';
import { InvalidFiles } from '../../support/errors.js';
import { parseBatch } from './batch-text.js';
import { pool } from './other-core.js';
import type { RunReader } from './source.js';
import type { load, ReadingTask } from './worker.js';

const MAX_HISTORIES = 1000;

/** `kafka:read` is the export `read` of `sources/kafka/worker.ts`. */
export type TaskName = `${string}:${string}`;

/** Runs a task with few outputs. `T` is the type of the export that `task` names. */
export async function outputsOf<T extends Task = never>(
  source: MappingSource,
  task: TaskName,
  input: Parameters<T>[1],
) {
  const outputs: unknown[] = [];
  for await (const output of runTask(source, task, input, { pool })) outputs.push(output);
  return outputs as (T extends Task<never, infer Output> ? Output : never)[];
}

/** `reader`, with its `read` done by a `readingTask`, which is sent `variant`. The rest runs none of the user's code. */
export function inWorker<T extends ReadingTask<never> = never>(
  reader: Omit<RunReader, 'read'>,
  { source }: Pick<Mapping, 'source'>,
  task: TaskName,
  variant: Parameters<T>[1]['variant'],
): RunReader {
  /** Of the latest runs, by their first header. */
  const histories = new Map<string, TaskHistory>();

  function historyOf([first]: ChunkHeader[]): TaskHistory {
    const run = JSON.stringify(first ?? null);
    const history = histories.get(run) ?? newHistory();
    histories.set(run, history);
    const [oldest = run] = histories.keys();
    if (histories.size > MAX_HISTORIES) histories.delete(oldest);
    return history;
  }

  return {
    ...reader,
    checkScripts: () => checkScripts(source),
    async *read(run, { signal, ...options }) {
      const headers: ChunkHeader[] = [];
      for await (const header of run.headers()) headers.push(header);
      const lent = { pool, chunks: () => run.chunks(), signal, history: historyOf(headers) };
      for await (const text of runTask(source, task, { ...options, variant, headers }, lent))
        yield parseBatch(String(text));
    },
  };
}

/** Loads a mapping's scripts in a worker, if it has any. Throws `InvalidFiles` with every problem of the mapping. */
async function checkScripts(source: MappingSource): Promise<void> {
  if (source.scripts.length === 0) return;
  try {
    await outputsOf<typeof load>(source, 'common:load', undefined);
  } catch (error) {
    throw error instanceof InvalidFiles ? new InvalidMapping(error.problems, source) : error;
  }
}

/** As `compileWithoutScripts`, but the problems that it throws include those that only loading the scripts shows. */
export async function compileChecked(document: string, file: string, model: Model): Promise<Mapping> {
  let mapping: Mapping;
  try {
    mapping = compileWithoutScripts(document, file, model);
  } catch (error) {
    if (error instanceof InvalidMapping) await checkScripts(error.source);
    throw error;
  }
  await checkScripts(mapping.source);
  return mapping;
}
