// The worker thread's side. It runs one task at a time, and asks the main thread for all that it reads.
import { parentPort, workerData } from 'node:worker_threads';
import type { Chunk } from '../../../staging/types.js';
import { parseModel } from '../../identity/parse-model.js';
import { compileMapping, type Mapping, type MappingSource } from '../mapping.js';
import { beat, reportPositionTo, rowsMapped } from '../position.js';
import { type FromWorker, packError, type Request, type Task, type TaskContext, type ToWorker } from './protocol.js';

const MAX_MAPPINGS = 32;
const HEARTBEAT_INTERVAL = 1000;

const cells: Int32Array = workerData;
/** The least recently used first. */
const compiled = new Map<string, Pick<TaskContext, 'mapping' | 'model'>>();
const waiting = new Map<number, { resolve(value: unknown): void; reject(reason: unknown): void }>();
let lastId = 0;
let cancellation = new AbortController();

const post = (message: FromWorker) => parentPort?.postMessage(message);

function ask<T>(request: Request): Promise<T> {
  cancellation.signal.throwIfAborted();
  const id = ++lastId;
  const answer = new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  // A prefetch may be cancelled before anybody awaits it.
  answer.catch(() => {});
  post({ ...request, id });
  return answer as Promise<T>;
}

async function mappingWithId(id: string) {
  let found = compiled.get(id);
  if (!found) {
    const source = await ask<MappingSource>({ kind: 'mapping' });
    const model = parseModel(source.model, 'the model');
    // A task that is given no document asks for no mapping.
    found = {
      model,
      mapping: (source.document && compileMapping(source.document, source.file, model, source.found)) as Mapping,
    };
  }
  compiled.delete(id);
  compiled.set(id, found);
  for (const oldest of [...compiled.keys()].slice(0, -MAX_MAPPINGS)) compiled.delete(oldest);
  return found;
}

/** The next chunk is on its way while the caller works on this one. */
async function* chunks(): AsyncGenerator<Chunk> {
  const request = { kind: 'chunk', walk: ++lastId } as const;
  for (let chunk = await ask<Chunk | undefined>(request); chunk; ) {
    const next = ask<Chunk | undefined>(request);
    yield chunk;
    chunk = await next;
  }
}

type FindTask = (name: string) => Promise<Task>;

async function run(
  { task, input, mappingId, stops }: Extract<ToWorker, { kind: 'start' }>,
  find: FindTask,
): Promise<void> {
  cancellation = new AbortController();
  waiting.clear();
  reportPositionTo(cells, stops);
  const context = { ...(await mappingWithId(mappingId)), chunks, signal: cancellation.signal };
  let taken: Promise<void> | undefined;
  for await (const value of (await find(task))(context, input as never)) {
    await taken;
    taken = ask({ kind: 'output', value, rows: rowsMapped() });
  }
}

/** To be called once, by the worker's entry point. */
export function serveTasks(find: FindTask): void {
  parentPort?.on('message', (message: ToWorker) => {
    if (message.kind === 'start') {
      run(message, find).then(
        () => post({ kind: 'end' }),
        (error) => post({ kind: 'end', error: packError(error) }),
      );
    } else if (message.kind === 'answer') {
      waiting.get(message.id)?.resolve(message.value);
      waiting.delete(message.id);
    } else {
      cancellation.abort();
      for (const { reject } of waiting.values()) reject(cancellation.signal.reason);
    }
  });
  setInterval(beat, HEARTBEAT_INTERVAL, cells);
}
