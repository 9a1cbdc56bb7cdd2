import assert from 'node:assert/strict';
import { CommandSite } from '../support/command.js';
import { writeDevices } from './devices.js';
import { timePush } from './measure.js';

export const RECORDS = Number(process.env.RECORDS ?? 1_000_000);
export const ONE_CONFLICT_IN = 10;
export const TOKEN = 'the-token-of-the-benchmark';

/** A store in which two sources know each CI. The second is shuffled, weaker, and disagrees on some. */
export async function loadTwoSources(t) {
  const sources = { a: { type: 'file', priority: 200 }, b: { type: 'file' } };
  const site = new CommandSite(t, { http: { port: 0, token: TOKEN }, sources, targets: {} });
  const moreOf = (number) =>
    number % ONE_CONFLICT_IN === 0 ? { OsName: 'Debian 11', IpAddresses: [losingAddressOf(number)] } : {};
  await timePush(site, 'a', writeDevices(site.path('a.jsonl'), RECORDS));
  const second = writeDevices(site.path('b.jsonl'), RECORDS, { prefix: 'b', shuffled: true, moreOf });
  assert.equal((await timePush(site, 'b', second)).report.merged, RECORDS);
  return site;
}

export const losingAddressOf = (number) => `172.${16 + (number >> 16)}.${(number >> 8) & 255}.${number & 255}`;
