import { isDeepStrictEqual } from 'node:util';
import type { Positions } from '../../kafka/topic-reader.js';
import type { SourceNotes } from '../source.js';

const LOSSES = 'losses';
const PASSED = 'passed-offsets';
const MAX_LOSSES = 20;

/** In words, the latest messages that Kafka deleted before they were read. The newest come first. */
export const lossesIn = (notes: SourceNotes): string[] => notes.get<string[]>(LOSSES) ?? [];

export function noteLosses(notes: SourceNotes, losses: readonly string[]): Promise<void> {
  const dated = losses.map((loss) => `${new Date().toISOString()}: ${loss}`);
  return notes.set(LOSSES, [...dated, ...lossesIn(notes)].slice(0, MAX_LOSSES));
}

/** `TopicReader.passed`, as of the last reading of this topic. */
export function passedIn(notes: SourceNotes, topic: string): Positions {
  const noted = notes.get<{ topic: string; passed: Positions }>(PASSED);
  return noted?.topic === topic ? noted.passed : {};
}

export async function notePassed(notes: SourceNotes, topic: string, passed: Positions): Promise<void> {
  if (!isDeepStrictEqual(passedIn(notes, topic), passed)) await notes.set(PASSED, { topic, passed });
}
