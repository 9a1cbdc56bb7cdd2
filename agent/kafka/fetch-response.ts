import Decoder from 'kafkajs/src/protocol/decoder.js';
import decodeBatch, { type RecordBatch } from 'kafkajs/src/protocol/recordBatch/v0/decoder.js';
import { KafkaFailure } from './failure.js';

export interface FetchedPartition {
  partition: number;
  errorCode: number;
  lastStableOffset: number;
  abortedTransactions: { producerId: string; firstOffset: number }[];
  /** Also those that compaction has emptied, whose headers alone say where the next one begins. */
  batches: RecordBatch[];
}

/** A batch begins with its first offset, the length of the rest, an epoch and the number of its format. */
const [LENGTH_AT, REST_AT, FORMAT_AT] = [8, 12, 16];
const BATCH_FORMAT = 2;

/**
 * Decodes versions 4 to 11 of the answer to a fetch. kafkajs's own decoder gives only the records, and so hides
 * a batch that has none.
 */
export async function decodeFetchResponse(payload: Buffer, version: number) {
  const decoder = new Decoder(payload);
  const throttleTime = decoder.readInt32();
  if (version >= 7) decoder.forward(2 + 4); // error_code and session_id, of fetch sessions, which we do not use
  const responses = await decoder.readArrayAsync(async () => ({
    topicName: decoder.readString(),
    partitions: await decoder.readArrayAsync(() => decodePartition(decoder, version)),
  }));
  // From version 8 on, a broker leaves the waiting to a client that is over its quota.
  return { responses, clientSideThrottleTime: version >= 8 ? throttleTime : 0 };
}

async function decodePartition(decoder: Decoder, version: number): Promise<FetchedPartition> {
  const readInt64 = () => decoder.readInt64().toString();
  const partition = decoder.readInt32();
  const errorCode = decoder.readInt16();
  decoder.forward(8); // high_watermark
  const lastStableOffset = Number(readInt64());
  if (version >= 5) decoder.forward(8); // log_start_offset
  const abortedTransactions = decoder.readArray(() => ({ producerId: readInt64(), firstOffset: Number(readInt64()) }));
  if (version >= 11) decoder.forward(4); // preferred_read_replica
  const batches = await decodeBatches(decoder.readBytes() ?? Buffer.alloc(0), partition);
  return { partition, errorCode, lastStableOffset, abortedTransactions, batches };
}

/** The broker may cut the last batch short. That one is left for the next fetch. */
async function decodeBatches(bytes: Buffer, partition: number): Promise<RecordBatch[]> {
  const batches: RecordBatch[] = [];
  for (let rest = bytes; rest.length > FORMAT_AT; ) {
    const size = REST_AT + rest.readInt32BE(LENGTH_AT);
    if (size > rest.length) break;
    if (rest[FORMAT_AT] !== BATCH_FORMAT) {
      const place = `Offset ${rest.readBigInt64BE()} of partition ${partition}`;
      throw new KafkaFailure(`${place} is not in the message format of Kafka 0.11 and later.`, {
        code: 'KAFKA_ANSWER',
        hint: 'Copy the messages to a new topic, and read that.',
      });
    }
    batches.push(await decodeBatch(new Decoder(rest)));
    rest = rest.subarray(size);
  }
  return batches;
}
