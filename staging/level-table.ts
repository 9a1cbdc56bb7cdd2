import snappy from 'snappyjs';
import { ByteReader, crcOf, storedCrc } from './level-coding.js';

const FOOTER_SIZE = 48;
const MAGIC = 0xdb4775248b80fb57n;
/** After each block: how it is compressed, and a CRC of the block and that byte. */
const TRAILER_SIZE = 5;
const SNAPPY = 1;

type Handle = [offset: number, size: number];

const readHandle = (reader: ByteReader): Handle => [reader.varint(), reader.varint()];

/**
 * Throws unless each block of a table (LevelDB's doc/table_format.md) has its CRC. classic-level has no option to check
 * them, so it returns altered values as they are, and a compaction gives them new CRCs.
 */
export function verifyTable(file: Buffer, size: number): void {
  if (file.length !== size) throw new Error(`has ${file.length} bytes instead of ${size}`);
  if (file.readBigUInt64LE(size - 8) !== MAGIC) throw new Error('has a damaged footer');
  const footer = new ByteReader(file.subarray(size - FOOTER_SIZE));
  // One index lists the filter's block, and the other those of the data.
  for (const index of [readHandle(footer), readHandle(footer)]) {
    const block = verifiedBlock(file, index);
    const isCompressed = file[index[0] + index[1]] === SNAPPY;
    for (const handle of handlesIn(isCompressed ? snappy.uncompress(block) : block)) verifiedBlock(file, handle);
  }
}

function verifiedBlock(file: Buffer, [offset, size]: Handle): Buffer {
  const end = offset + size;
  if (end + TRAILER_SIZE > file.length || crcOf(file.subarray(offset, end + 1)) !== storedCrc(file, end + 1)) {
    throw new Error(`has a damaged block at byte ${offset}`);
  }
  return file.subarray(offset, end);
}

function* handlesIn(index: Buffer): Generator<Handle> {
  const restarts = index.readUInt32LE(index.length - 4);
  const reader = new ByteReader(index.subarray(0, index.length - 4 * (restarts + 1)));
  while (reader.hasMore) {
    const [_sharedKeyLength, keyLength, _valueLength] = [reader.varint(), reader.varint(), reader.varint()];
    reader.skip(keyLength);
    yield readHandle(reader);
  }
}
