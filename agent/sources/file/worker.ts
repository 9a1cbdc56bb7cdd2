import { readingTask } from '../common/worker.js';
import type { ReadingSettings } from './common/settings.js';
import { createMappedReader, createNativeReader } from './lines-reader.js';

export const read = readingTask((mapping, settings: ReadingSettings) => createMappedReader(mapping, settings).read);

export const readNative = readingTask(
  (_, settings: ReadingSettings, model) => createNativeReader(model, settings).read,
);
