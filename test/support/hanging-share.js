// A preload: while the FIFO "share-away" exists, opening the file target blocks a thread, as on a dead share.
import { existsSync, promises } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { open } = promises;
promises.open = async (path, ...rest) => {
  if (String(path).endsWith('on-share.jsonl') && existsSync('share-away')) await (await open('share-away')).close();
  return open(path, ...rest);
};
syncBuiltinESMExports();
