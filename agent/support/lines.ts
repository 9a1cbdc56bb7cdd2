const NEWLINE = 0x0a;

/** The lines of UTF-8 text. Node 24's readline also breaks at U+2028 and U+2029, which JSON leaves unescaped. */
export async function* linesOf(pieces: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let begun: Buffer[] = [];
  for await (let piece of pieces) {
    for (let end = piece.indexOf(NEWLINE); end >= 0; end = piece.indexOf(NEWLINE)) {
      yield Buffer.concat([...begun, piece.subarray(0, end)]).toString();
      [begun, piece] = [[], piece.subarray(end + 1)];
    }
    if (piece.length > 0) begun.push(piece);
  }
  if (begun.length > 0) yield Buffer.concat(begun).toString();
}
