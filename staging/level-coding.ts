import crc32c from 'crc-32/crc32c.js';

const MASK_DELTA = 0xa282ead8;

/** The CRC-32C of `bytes`, going on from that of the bytes before them. */
export const crcOf = (bytes: Uint8Array, before = 0): number => crc32c.buf(bytes, before) >>> 0;

/** The CRC that is stored at `offset`, without the mask of LevelDB's util/crc32c.h. */
export function storedCrc(bytes: Buffer, offset: number): number {
  const rotated = (bytes.readUInt32LE(offset) - MASK_DELTA) >>> 0;
  return ((rotated >>> 17) | (rotated << 15)) >>> 0;
}

/** Reads the encodings of LevelDB's util/coding.h, and throws at the end of the bytes. */
export class ByteReader {
  readonly #bytes: Buffer;
  #offset = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get hasMore(): boolean {
    return this.#offset < this.#bytes.length;
  }

  varint(): number {
    for (let value = 0, factor = 1; ; factor *= 128) {
      const byte = this.#bytes.readUInt8(this.#offset++);
      value += (byte & 127) * factor;
      if (byte < 128) return value;
    }
  }

  skip(length: number): void {
    this.#offset += length;
  }
}
