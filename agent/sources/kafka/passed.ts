import { isDeepStrictEqual } from 'node:util';
import type { Positions } from '../../kafka/topic-reader.js';
import type { SourceNotes } from '../source.js';

const PASSED = 'passed-offsets';

/** `TopicReader.passed`, as of the last reading of this topic. */
export function passedIn(notes: SourceNotes, topic: string): Positions {
  const noted = notes.get<{ topic: string; passed: Positions }>(PASSED);
  return noted?.topic === topic ? noted.passed : {};
}

export async function notePassed(notes: SourceNotes, topic: string, passed: Positions): Promise<void> {
  if (!isDeepStrictEqual(passedIn(notes, topic), passed)) await notes.set(PASSED, { topic, passed });
}
