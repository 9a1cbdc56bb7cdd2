import { InvalidMapping } from '../mapping/mapping.js';
import type { RunReader, StreamSource } from '../sources/source.js';
import { describeError, InvalidFiles, UsageError } from '../support/errors.js';

function filesOf(error: UsageError): readonly string[] {
  if (error instanceof InvalidMapping) return error.files;
  return error instanceof InvalidFiles ? error.problems.map(({ file }) => file) : [];
}

/**
 * Stands in for a created channel whose mapping or password is no longer there. Its settings are in the store, so were
 * it to stop the agent, as a wrong configuration does, no command could delete it.
 */
export function unusableSource(cause: UsageError): StreamSource {
  const message = `The channel cannot be used, and its messages wait: ${describeError(cause)}`;
  const refuse = (): never => {
    throw new UsageError(message, { code: cause.code, cause });
  };
  const reader: RunReader = { version: '', feeds: [], outputs: [], feedsOf: async () => refuse(), read: refuse };
  return {
    files: filesOf(cause),
    reader: () => reader,
    push: async () => refuse(),
    serve: async (host) => host.report(message),
    dismantle: async () => refuse(),
    describe: () => ({ unusable: describeError(cause) }),
    async close() {},
  };
}
