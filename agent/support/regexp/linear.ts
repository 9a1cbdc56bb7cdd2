import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import { tokensOf } from './backtracking.js';

/** RE2 searches in linear time whatever the pattern. It is large and seldom needed, so it is loaded only on demand. */
export const re2 = () => (createRequire(import.meta.url)('re2js') as typeof import('re2js')).RE2JS;

/** A JavaScript pattern for RE2. There is none for one with a backreference or a lookaround. */
export function linearPattern(source: string, flags: string): RE2JS | undefined {
  // RE2 would take these and mean something else: it reads `\12` as a character, and ends lines at \n alone.
  const differs = (token: string) => /^\\[1-9k]/.test(token) || (flags.includes('m') && /^[$^]$/.test(token));
  if (tokensOf(source).some(differs)) return undefined;
  const engine = re2();
  try {
    return engine.compile(engine.translateRegExp(new RegExp(source, flags)));
  } catch {
    return undefined;
  }
}
