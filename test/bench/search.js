import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { deviceRow } from './devices.js';
import { anonymousMemory, median, seconds, show, withTeardown } from './measure.js';
import { loadTwoSources, losingAddressOf, ONE_CONFLICT_IN, RECORDS, TOKEN } from './two-sources.js';

const ROUNDS = 9;
const PAGE = 50;
const LATE = RECORDS - ONE_CONFLICT_IN;

/** Each search, and how many CIs its first page must have. */
const SEARCHES = [
  ['name prefix, rare', `host${LATE}.d`, 1],
  ['name prefix, common', 'host12', PAGE],
  ['name prefix, no hit', `host${RECORDS}`, 0],
  ['IP address, rare', deviceRow(RECORDS - 1).attributes.IpAddresses[0], 1],
  ['IP address that lost', losingAddressOf(LATE), 1],
  ['IP prefix, common', '10.0.1', PAGE],
  ['IP prefix, each hit in another part of the store', '172.16.3', PAGE],
  ['IP address, no hit', '10.99.1.1', 0],
];

async function get({ url }, path) {
  const response = await fetch(url + path, { headers: { authorization: `Bearer ${TOKEN}` } });
  assert.ok(response.ok, path);
  return response.json();
}

/** Searches as soon as the daemon listens, and meanwhile reads a CI by its id again and again. */
async function timeStart(daemon) {
  let isBuilt = false;
  const built = seconds(() => get(daemon, '/api/cis?q=host12')).finally(() => {
    isBuilt = true;
  });
  const times = [];
  for (; !isBuilt; await sleep(200)) times.push(1000 * (await seconds(() => get(daemon, '/api/cis/ci-7'))));
  console.log(`  The first search after a start waits ${show(await built, 1)} s for the index`);
  console.log(`    A CI by its id meanwhile: median ${show(median(times))} ms, slowest ${show(Math.max(...times))} ms`);
}

export async function measure(site) {
  const daemon = await site.start();
  await timeStart(daemon);
  console.log(`  The daemon then has ${show(anonymousMemory(daemon.child))} MB`);
  console.log(`  ${show(RECORDS)} CIs, each known to two sources (${ROUNDS} calls each):`);
  for (const [name, text, hits] of SEARCHES) {
    const search = async () => assert.equal((await get(daemon, `/api/cis?q=${text}`)).items.length, hits, text);
    const times = [];
    for (let round = 0; round < ROUNDS; round++) times.push(1000 * (await seconds(search)));
    console.log(`    ${name} (${text}): median ${show(median(times))} ms, slowest ${show(Math.max(...times))} ms`);
  }
  await daemon.stop();
}

export const run = () =>
  withTeardown(async (t) => {
    const site = await loadTwoSources(t);
    // This keeps the day's figure, which the daemon would otherwise take while it builds the index.
    await site.run('report', 'completeness');
    await measure(site);
  });
