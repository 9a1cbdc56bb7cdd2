import type { FilePart } from '../../../operations/common/emit-file.js';
import type { ConsoleName, ItemOf, ResultOf } from '../../../operations/operations.js';
import { type Answer, call, type Input } from './api.js';

/** The browser may still be reading the file when the click returns. */
const KEPT_FOR = 60_000;

type FileAnswer = { fileName: string; items: FilePart[] };
type DownloadName = {
  [N in ConsoleName]: ResultOf<N> & { items: ItemOf<N>[] } extends FileAnswer ? N : never;
}[ConsoleName];

const bytesOf = ({ bytes }: FilePart) => Uint8Array.from(atob(bytes), (character) => character.charCodeAt(0));

/** Saves the file that an operation emits. If the call fails half-way, nothing is saved. */
export async function download<N extends DownloadName>(name: N, input: Input<N>): Promise<Answer<N>> {
  const answer = await call(name, input, { isWhole: true });
  const { fileName, items } = answer as FileAnswer;
  const href = URL.createObjectURL(new Blob(items.map(bytesOf)));
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_FOR);
  return answer;
}
