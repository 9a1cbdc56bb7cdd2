// Work of our own that the mapping's workers take off the main thread, when there is enough of it.
import { fileURLToPath } from 'node:url';
import type { Model } from '../../identity/model.js';
import type { MappingSource } from '../../mapping/mapping.js';
import { Pool } from '../../mapping/worker/pool.js';
import { runTask } from '../../mapping/worker/run-task.js';

/** With fewer records or CIs than this, starting a worker takes longer than it saves. */
export const WORTH_A_WORKER = 20_000;

// The bundler gives this entry point the same name, beside the bundle's own files.
export const pool = new Pool(fileURLToPath(new URL('./mapping-worker.js', import.meta.url)));

const modelSources = new WeakMap<Model, MappingSource>();

/** For a task that needs no mapping. */
export function modelAlone(model: Model): MappingSource {
  const none = { file: '', document: '', files: [], found: new Map(), scripts: [] };
  const source = modelSources.get(model) ?? { ...none, model: model.document };
  modelSources.set(model, source);
  return source;
}

/** A function of its input and the model alone, which `worker.ts` exports under the same `name`. */
interface PureTask<Input, Output> {
  name: string;
  run(context: { model: Model }, input: Input): [Output];
}

/**
 * Runs it on the other core if it is part of a job of `size` items, and otherwise here. Whatever a worker fails at is done
 * here too, so the result and any error are the same either way.
 */
export async function onOtherCore<Input, Output>(
  { name, run }: PureTask<Input, Output>,
  input: Input,
  { model, size, signal }: { model: Model; size: number; signal: AbortSignal },
): Promise<Output> {
  const outputs: unknown[] = [];
  if (size >= WORTH_A_WORKER) {
    try {
      for await (const output of runTask(modelAlone(model), `common:${name}`, input, { pool, signal }))
        outputs.push(output);
    } catch {
      signal.throwIfAborted();
    }
  }
  return outputs.length > 0 ? (outputs[0] as Output) : run({ model }, input)[0];
}
