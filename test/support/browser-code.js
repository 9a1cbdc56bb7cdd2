import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

/** A module of the console, for a test that needs no browser. */
export function importBrowserCode(path) {
  const entryPoints = [fileURLToPath(new URL(`../../agent/console/browser/${path}`, import.meta.url))];
  const [{ text }] = buildSync({ entryPoints, bundle: true, format: 'esm', write: false }).outputFiles;
  return import(`data:text/javascript,${encodeURIComponent(text)}`);
}
