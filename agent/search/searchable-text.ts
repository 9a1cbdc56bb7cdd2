const GRAM_LENGTH = 4;
/** 2 KB, of which a page of claims sets about a quarter. */
const HASH_BITS = 14;
const GOLDEN_RATIO = 0x9e3779b1;

const gramAt = (bytes: Buffer, at: number): number =>
  Math.imul(bytes.readInt32LE(at), GOLDEN_RATIO) >>> (32 - HASH_BITS);

/** Text with a Bloom filter of its 4-grams, which rules out most searches without a scan. */
export class SearchableText {
  readonly #bytes: Buffer;
  readonly #grams = new Uint8Array(2 ** HASH_BITS / 8);

  constructor(text: string) {
    this.#bytes = Buffer.from(text);
    for (let at = 0; at + GRAM_LENGTH <= this.#bytes.length; at++) {
      const gram = gramAt(this.#bytes, at);
      this.#grams[gram >>> 3] = (this.#grams[gram >>> 3] ?? 0) | (1 << (gram & 7));
    }
  }

  includes(wanted: Buffer): boolean {
    for (let at = 0; at + GRAM_LENGTH <= wanted.length; at++) {
      const gram = gramAt(wanted, at);
      if (((this.#grams[gram >>> 3] ?? 0) & (1 << (gram & 7))) === 0) return false;
    }
    return this.#bytes.includes(wanted);
  }
}
