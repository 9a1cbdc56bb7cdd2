import { openAsBlob } from 'node:fs';
import { Client, errors, FormData } from 'undici';
import type { Call } from '../operations/common/operation.js';
import type { ItemOf, OperationName, ResultOf } from '../operations/operations.js';
import type { DaemonAddress } from '../runtime/data-folder.js';
import { localUser } from '../runtime/local-user.js';
import { linesOf } from '../support/batches.js';
import { BridgeError, messageOf } from '../support/errors.js';
import { fromWireError, type WireError, type WireEvent } from './wire.js';

const isCutOff = (error: unknown): boolean =>
  error instanceof errors.SocketError ||
  error instanceof errors.HTTPParserError ||
  ['ECONNRESET', 'EPIPE'].includes((error as NodeJS.ErrnoException).code ?? '');

/** Runs an operation in the daemon. It may take hours, so nothing here times out. */
export async function callDaemon<N extends OperationName>(
  { url, token }: DaemonAddress,
  name: N,
  input: unknown,
  call: Call<ItemOf<N>>,
): Promise<ResultOf<N>> {
  const form = new FormData();
  form.set('input', JSON.stringify(input));
  for (const file of call.files) form.append('file', await openAsBlob(file.path), file.name);
  const client = new Client(url, { headersTimeout: 0, bodyTimeout: 0 });
  try {
    const headers = { authorization: `Bearer ${token}` };
    const { statusCode, body } = await client.request({
      method: 'POST',
      path: `/api/operations/${name}`,
      query: localUser(),
      headers,
      body: form,
    });
    if (statusCode !== 200)
      throw fromWireError({ ...((await body.json()) as { error: WireError }).error, usage: statusCode === 400 });
    for await (const line of linesOf(body)) {
      const event = JSON.parse(line) as WireEvent;
      if ('progress' in event) call.progress(event.progress);
      else if ('items' in event) await call.emit(event.items as ItemOf<N>[]);
      else if ('result' in event) return event.result as ResultOf<N>;
      else throw fromWireError(event.error);
    }
    throw new errors.SocketError('it closed the connection');
  } catch (cause) {
    if (cause instanceof BridgeError) throw cause;
    const hint = 'What it had staged takes effect at its next start.';
    const message = isCutOff(cause)
      ? 'The daemon ended before it had answered.'
      : `The call to the daemon failed: ${messageOf(cause)}.`;
    throw new BridgeError(message, { code: 'DAEMON_LOST', hint, cause });
  } finally {
    await client.destroy();
  }
}
