declare module 'crc-32/crc32c.js' {
  const crc32c: { buf(bytes: Uint8Array, seed?: number): number };
  export default crc32c;
}

declare module 'snappyjs' {
  const snappy: { uncompress(compressed: Buffer): Buffer };
  export default snappy;
}
