import type Broker from 'kafkajs/src/broker/index.js';
import Decoder from 'kafkajs/src/protocol/decoder.js';
import Encoder from 'kafkajs/src/protocol/encoder.js';
import { KafkaFailure } from './failure.js';

/** The first version of Metadata that has the id, from Kafka 2.8 on. kafkajs ends at version 6. */
const METADATA = { apiKey: 3, apiName: 'Metadata', apiVersion: 10 };
const NO_ID = Buffer.alloc(16);
const NO_TAGS = 0;

/** The id that a topic got when it was made, if the broker tells it. */
export async function askTopicId(broker: Broker, topic: string): Promise<string | undefined> {
  const { minVersion = 0, maxVersion = 0 } = broker.versions[METADATA.apiKey] ?? {};
  if (minVersion > METADATA.apiVersion || maxVersion < METADATA.apiVersion) return undefined;
  const { errorCode, id } = await broker.connectionPool.send({
    request: { ...METADATA, encode: async () => encodeRequest(topic) },
    response: { decode: async (payload) => decodeResponse(payload), parse: async (answer) => answer },
  });
  if (errorCode === 0) return id.equals(NO_ID) ? undefined : id.toString('base64url');
  const message = `Kafka answered the request for the id of topic "${topic}" with error ${errorCode}.`;
  throw new KafkaFailure(message, { code: 'KAFKA_REFUSED', mayPass: true });
}

const encodeRequest = (topic: string): Encoder =>
  new Encoder()
    .writeUVarInt(NO_TAGS) // of the header, which kafkajs ends without them
    .writeUVarInt(1 + 1) // one topic
    .writeBuffer(NO_ID)
    .writeUVarIntString(topic)
    .writeUVarInt(NO_TAGS)
    .writeBoolean(false) // allow_auto_topic_creation
    .writeBoolean(false) // include_cluster_authorized_operations
    .writeBoolean(false) // include_topic_authorized_operations
    .writeUVarInt(NO_TAGS);

function decodeResponse(payload: Buffer): { errorCode: number; id: Buffer } {
  const decoder = new Decoder(payload);
  // kafkajs's `readTaggedFields` takes each field for a byte shorter than it is.
  const skipTags = () => {
    for (let left = decoder.readUVarInt(); left > 0; left--) {
      decoder.readUVarInt();
      decoder.forward(decoder.readUVarInt());
    }
  };
  skipTags();
  decoder.forward(4); // throttle_time_ms
  decoder.readUVarIntArray(() => {
    decoder.forward(4); // node_id
    decoder.readUVarIntString(); // host
    decoder.forward(4); // port
    decoder.readUVarIntString(); // rack
    skipTags();
  });
  decoder.readUVarIntString(); // cluster_id
  decoder.forward(4); // controller_id
  decoder.readUVarInt(); // the number of topics
  const errorCode = decoder.readInt16();
  decoder.readUVarIntString(); // name
  return { errorCode, id: decoder.readBytes(NO_ID.length) ?? NO_ID };
}
