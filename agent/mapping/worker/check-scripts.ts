import type { Model } from '../../identity/model.js';
import { InvalidFiles } from '../../support/errors.js';
import { compileWithoutScripts, InvalidMapping, type Mapping, type MappingSource } from '../mapping.js';
import { outputsOf } from './run-task.js';

/** Loads a mapping's scripts in a worker, if it has any. Throws `InvalidFiles` with every problem of the mapping. */
export async function checkScripts(source: MappingSource): Promise<void> {
  if (source.scripts.length === 0) return;
  try {
    await outputsOf(source, 'load', undefined);
  } catch (error) {
    throw error instanceof InvalidFiles ? new InvalidMapping(error.problems, source) : error;
  }
}

/** As `compileWithoutScripts`, but the problems that it throws include those that only loading the scripts shows. */
export async function compileChecked(document: string, file: string, model: Model): Promise<Mapping> {
  let mapping: Mapping;
  try {
    mapping = compileWithoutScripts(document, file, model);
  } catch (error) {
    if (error instanceof InvalidMapping) await checkScripts(error.source);
    throw error;
  }
  await checkScripts(mapping.source);
  return mapping;
}
