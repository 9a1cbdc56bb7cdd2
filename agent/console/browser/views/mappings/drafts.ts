import { Drafts } from '../../lib/drafts.js';

/** An edit, and the version of the file that it began from. */
export interface Draft {
  text: string;
  base: { text: string; digest: string };
}

/** The editor has only line feeds, whatever the file has. */
export const asEdited = (text: string): string => text.replace(/\r\n?/g, '\n');

export const linesOf = (text: string): string[] => asEdited(text).split('\n');

export function freshDraft(file: Draft['base']): Draft {
  const text = asEdited(file.text);
  return { text, base: { text, digest: file.digest } };
}

export const isEdited = ({ text, base }: Draft): boolean => text !== base.text;

export const changesOf = ({ text, base }: Draft) => ({ from: linesOf(base.text), to: linesOf(text), isNumbered: true });

export const drafts = new Drafts(isEdited);
