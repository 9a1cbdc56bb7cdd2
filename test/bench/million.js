import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CommandSite } from '../support/command.js';
import { deviceRow, writeDevices } from './devices.js';
import { anonymousMemory, median, seconds, show, timeFloor, timePush, withTeardown } from './measure.js';

const RECORDS = Number(process.env.RECORDS ?? 1_000_000);
const SMALL = 1000;
const CHANGES = 51;
const TOKEN = 'the-token-of-the-benchmark';
const INTAKE_TOKEN = 'the-token-of-its-source';

/** The store is filled by hand through `a`. The daemon then takes that source's changes over HTTP. */
const configuration = (type) => ({
  http: { port: 0, token: TOKEN },
  sources: { a: type === 'file' ? { type } : { type, token: INTAKE_TOKEN }, b: { type: 'file', snapshot: true } },
});

async function ask(url, body, token = TOKEN) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const response = await fetch(url, { method: body ? 'POST' : 'GET', headers, body });
  assert.ok(response.ok, await response.text());
}

/** In milliseconds, the median: from posting a changed record until its line is in the file target. */
async function timeOneChange(site, { url }, records) {
  const size = () => statSync(site.path('changes.jsonl')).size;
  const times = [];
  for (let change = 0; change < CHANGES; change++) {
    const body = JSON.stringify([deviceRow((change * 104_729) % records, 'a', { OsName: 'Debian 13' })]);
    const before = size();
    const arrived = async () => {
      while (size() === before) await sleep(1);
    };
    times.push(await seconds(() => Promise.all([ask(`${url}/intake/a`, body, INTAKE_TOKEN), arrived()])));
    await sleep(50);
  }
  return 1000 * median(times);
}

/** Asks the API without a pause while the daemon takes a second source. */
async function watchApi(site, daemon, records) {
  writeDevices(site.path('b.jsonl'), records, { prefix: 'b', shuffled: true });
  const identify = JSON.stringify([{ entity_type: 'Device', properties: deviceRow(7).attributes }]);
  const calls = [['/readyz'], ['/metrics'], ['/api/status'], ['/api/identify', identify]];
  const times = [];
  let [isRunning, memory] = [true, 0];
  const push = timePush(site, 'b', 'b.jsonl').finally(() => {
    isRunning = false;
  });
  for (let turn = 0; isRunning; turn++, await sleep(20)) {
    const [path, body] = calls[turn % calls.length];
    times.push(1000 * (await seconds(() => ask(daemon.url + path, body))));
    memory = Math.max(memory, anonymousMemory(daemon.child));
  }
  assert.equal((await push).report.merged, records);
  times.sort((x, y) => x - y);
  const at = (share) => show(times[Math.floor((times.length - 1) * share)]);
  console.log(`  The API while ${show(records)} more records merge (${show(times.length)} calls; ${show(memory)} MB):`);
  console.log(`    median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, slowest ${at(1)} ms`);
}

function siteWith(t, records) {
  const site = new CommandSite(t, configuration('file'));
  return { site, records, file: writeDevices(site.path('a.jsonl'), records) };
}

async function load({ site, records, file }) {
  const push = await timePush(site, 'a', file);
  assert.deepEqual([push.report.created, push.report.targets.journal.created], [records, records]);
  site.configure(configuration('http'));
  return push;
}

export const run = () =>
  withTeardown(async (t) => {
    const [big, small] = [siteWith(t, RECORDS), siteWith(t, SMALL)];
    const floors = [await timeFloor(big.file), await timeFloor(big.file)];
    const { time, memory } = await load(big);
    const floor = median([...floors, await timeFloor(big.file)]);
    console.log(`  The floor for ${show(RECORDS)} records: ${show(floor, 1)} s`);
    console.log(`  First load: ${show(time, 1)} s, ${show(time / floor, 1)} times the floor, ${show(memory)} MB`);

    await load(small);
    const inSmall = await timeOneChange(small.site, await small.site.start(), SMALL);
    // This keeps the day's figure, which the daemon would otherwise take meanwhile.
    await big.site.run('report', 'completeness');
    const daemon = await big.site.start();
    // A search waits for its index, whose building would otherwise be timed too.
    await ask(`${daemon.url}/api/cis?q=host7`);
    const inBig = await timeOneChange(big.site, daemon, RECORDS);
    console.log(
      `  One changed record: ${show(inBig, 1)} ms, and ${show(inSmall, 1)} ms in a store of ${show(SMALL)}: ${show(inBig / inSmall, 2)} times`,
    );
    await watchApi(big.site, daemon, RECORDS / 5);
  });
