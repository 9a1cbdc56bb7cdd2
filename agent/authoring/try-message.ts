import { Readable } from 'node:stream';
import type { Model } from '../identity/model.js';
import { createMessageReader } from '../sources/kafka/message-reader.js';
import { rowsOfMessage } from '../sources/kafka/message-rows.js';
import type { MessageSettings } from '../sources/kafka/settings.js';
import { createChannelReader, requestsOf } from '../sources/rabbitmq/channel-reader.js';
import type { ShapeSettings } from '../sources/rabbitmq/shape-settings.js';
import { chunksOfMessages } from '../sources/stream/message-chunks.js';
import type { StreamSettings } from '../sources/stream/settings.js';
import { isTooDeep, type Row } from '../support/json.js';
import { type Outcome, outcomeOf } from './outcome.js';
import { PreviewTally } from './preview-tally.js';

export interface Trial {
  /** What the mapping sees. */
  requests: Row[];
  /** The mapped records. Without a model, only the parts of the message that are rejected before mapping. */
  outcomes: Outcome[];
  /** The positions of those outcomes that are records with no identifier, and so would make no CI. */
  unidentifiable: number[];
}

type ReadingSettings = ({ type?: 'rabbitmq' } & ShapeSettings) | ({ type: 'kafka'; topic?: string } & MessageSettings);

interface TrialOptions {
  channel: string;
  settings: ReadingSettings & StreamSettings;
  model: Model | undefined;
  time: number;
  signal: AbortSignal;
}

/** Shapes and maps one message as a run would, with no broker and no store. */
export async function trySample(
  body: string,
  { channel, settings, model, time, signal }: TrialOptions,
): Promise<Trial> {
  const position = 'sample';
  const message = { position, body, time };
  const isKafka = settings.type === 'kafka';
  const name = (isKafka && settings.topic) || channel;
  const reader = model && (isKafka ? createMessageReader(settings, model) : createChannelReader(settings, model));
  // With no feed, since making a record's key would run the mapping on the main thread.
  const rows = isKafka ? rowsOfMessage(message, undefined, settings) : requestsOf(message, settings);
  const requests = rows.flatMap((row) => (row.kind === 'row' && !isTooDeep(row.fields) ? [row.fields] : []));
  if (!reader) {
    const outcomes = rows.flatMap((row) => (row.kind === 'row' ? [] : outcomeOf(row)));
    return { requests, outcomes, unidentifiable: [] };
  }
  const chunks = chunksOfMessages(name, [{ position, body: Buffer.from(body), time }]);
  const staged = () => Readable.from(chunks.map((chunk) => ({ ...chunk, timestamp: 0 })));
  const batches = reader.read({ headers: staged, chunks: staged }, { scratchFolder: '', signal });
  const tally = new PreviewTally(model, Infinity);
  for await (const batch of batches) tally.add(batch);
  const { rows: mapped } = tally.preview;
  return {
    requests,
    outcomes: mapped.map(({ outcome }) => outcome),
    unidentifiable: mapped.flatMap(({ identifiers }, position) => (identifiers?.length === 0 ? position : [])),
  };
}
