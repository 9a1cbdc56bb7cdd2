import { readFileSync } from 'node:fs';
import { openLevel } from '../../dist/staging/open-level.js';
import { fromJsonLines } from './command.js';

export const readFixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8');

/** Fills an estate's stores with the keys and values that a release wrote. Such a fixture is never written anew. */
export async function loadStores(estate, folder) {
  for (const name of ['state', 'staging']) {
    const text = readFixture(`${folder}/${name}.jsonl`).replaceAll('<three million times f>', 'f'.repeat(3e6));
    const database = await openLevel(estate.path(`data/${name}`));
    await database.batch(fromJsonLines(text).map(([key, value]) => ({ type: 'put', key, value })));
    await database.close();
  }
}
