import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { type FileHandle, mkdir, open } from 'node:fs/promises';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { DiffTally, isCiDiff } from '../operations/common/diff-tally.js';
import type { Call, Services } from '../operations/common/operation.js';
import { type OperationName, onRecord, operationNamed, runOperation } from '../operations/operations.js';
import type { Actor } from '../state/audit-state.js';
import { BridgeError, UsageError } from '../support/errors.js';
import { isAbort, toWireError, type WireEvent } from './wire.js';

const PROGRESS_INTERVAL = 100;

export const UPLOAD_LIMITS = { fileSize: Number.MAX_SAFE_INTEGER, parts: 10_000 };

interface Received {
  input: unknown;
  files: Call<unknown>['files'];
}

interface CallOptions {
  name: OperationName;
  actor: Actor;
  screen?(sent: unknown): unknown;
  maxItems?: number;
}

/** Reads a call, as JSON or as a form. Its files last as long as `use` does. */
export function withReceivedCall<T>(
  services: Services,
  request: FastifyRequest,
  use: (call: Received) => Promise<T>,
): Promise<T> {
  if (!request.isMultipart()) return use({ input: request.body ?? {}, files: [] });
  return services.folder.withScratch(async (folder) => use(await receive(request, folder)));
}

/** Runs the operation. Items beyond `maxItems` are only counted; changes of CIs have that limit for each kind. */
export function answerCall(services: Services, reply: FastifyReply, call: Received & CallOptions): Promise<void> {
  reply.hijack();
  const headers = reply.getHeaders() as OutgoingHttpHeaders;
  const run = (spoolFile?: string) =>
    runInto(new AnswerStream(reply.raw, headers, services.signal, spoolFile), services, call);
  return operationNamed(call.name).isSpooled ? services.folder.withScratch(run) : run();
}

async function runInto(
  answer: AnswerStream,
  services: Services,
  { name, actor, input: sent, files, screen = (input) => input, maxItems = Infinity }: Received & CallOptions,
): Promise<void> {
  const tally = new DiffTally();
  let emitted = 0;
  const emit = (items: readonly unknown[]) => {
    const shown = items.filter((item, index) =>
      isCiDiff(item) ? tally.add(item, maxItems) : emitted + index < maxItems,
    );
    emitted += items.length;
    return answer.emit(shown);
  };
  try {
    const result = await onRecord(services, { actor, name, sent, files }, async () =>
      runOperation(services, name, screen(sent), { files, emit, progress: answer.progress }),
    );
    await answer.end({ result: result ?? null, emitted, tally: tally.counts });
  } catch (error) {
    if (!(error instanceof BridgeError) && !isAbort(error))
      services.log.error({ err: error }, `The operation ${name} failed.`);
    await answer.end({ error: toWireError(error) });
  }
}

/** Files are sent rather than named, so a caller can make the daemon read nothing that the caller cannot. */
async function receive(request: FastifyRequest, folder: string) {
  await mkdir(folder);
  let input: unknown = {};
  const files: { name: string; path: string }[] = [];
  for await (const part of request.parts()) {
    if (part.type === 'file') {
      const path = join(folder, String(files.length));
      await pipeline(part.file, createWriteStream(path));
      if (part.file.truncated) {
        throw new UsageError(`${part.filename} is too large to upload.`, { code: 'TOO_LARGE', hint: 'Use "push".' });
      }
      // Form encoding escapes these three characters in a file's name, and no others.
      files.push({ name: part.filename.replace(/%(22|0D|0A)/g, decodeURIComponent), path });
    } else if (part.fieldname === 'input')
      input = typeof part.value === 'string' ? parseJsonPart(part.value) : part.value;
  }
  return { input, files };
}

function parseJsonPart(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new UsageError('The part "input" is not JSON.', { code: 'INVALID_INPUT', cause });
  }
}

const lineOf = (event: WireEvent): string => `${JSON.stringify(event)}\n`;

/**
 * Streams an operation's answer as JSON lines: progress and items as they come, then the result or the error. Once the
 * caller has hung up, `emit` throws. That ends a listing, while a change, which emits nothing, runs to its end.
 * With a `spoolFile`, `emit` never waits for the caller: once that is behind, the items go there until the end.
 */
class AnswerStream {
  readonly #response: ServerResponse;
  readonly #hungUp = new AbortController();
  readonly #spoolFile: string | undefined;
  #spool: FileHandle | undefined;
  #lastProgress = 0;

  constructor(response: ServerResponse, headers: OutgoingHttpHeaders, stopping: AbortSignal, spoolFile?: string) {
    this.#spoolFile = spoolFile;
    this.#response = response;
    const hangUp = () => this.#hungUp.abort();
    response.on('close', hangUp);
    // A slow reader must not keep the agent from stopping.
    stopping.addEventListener('abort', hangUp, { signal: this.#hungUp.signal });
    response.writeHead(200, { ...headers, 'content-type': 'application/x-ndjson' }).flushHeaders();
  }

  readonly emit: Call<unknown>['emit'] = async (items) => {
    const { signal } = this.#hungUp;
    signal.throwIfAborted();
    if (items.length === 0) return;
    const event = { items: [...items] };
    if (this.#spool) return this.#spool.appendFile(lineOf(event));
    if (this.#write(event)) return;
    if (this.#spoolFile) this.#spool = await open(this.#spoolFile, 'w+');
    else await once(this.#response, 'drain', { signal });
  };

  readonly progress: Call<unknown>['progress'] = (progress) => {
    if (performance.now() - this.#lastProgress < PROGRESS_INTERVAL) return;
    this.#lastProgress = performance.now();
    this.#write({ progress });
  };

  /** The spool needs nothing of the agent, so its reader may outlast a reload. */
  async end(event: WireEvent): Promise<void> {
    if (this.#spool) {
      const spooled = this.#spool.createReadStream({ start: 0 });
      await pipeline(spooled, this.#response, { end: false }).catch(() => this.#response.destroy());
      spooled.destroy();
    }
    this.#write(event);
    this.#response.end();
  }

  #write(event: WireEvent): boolean {
    return this.#response.writableEnded || this.#response.write(lineOf(event));
  }
}
