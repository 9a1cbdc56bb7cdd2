import type { Call } from './operation.js';

/** Some of a file's bytes, in base64. */
export type FilePart = { bytes: string };

const PART_SIZE = 256 * 1024;

/** For an operation that answers with a file, and whose result has its `fileName`. Each call appends to the file. */
export async function emitFile(call: Call<FilePart>, content: string | Uint8Array): Promise<void> {
  const all = Buffer.from(content);
  for (let start = 0; start < all.length; start += PART_SIZE)
    await call.emit([{ bytes: all.toString('base64', start, start + PART_SIZE) }]);
}
