import assert from 'node:assert/strict';
import { createReadStream, mkdirSync, rmdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { CommandSite, toJsonLines } from '../support/command.js';
import { machines } from '../support/hardship.js';
import { bytesIn } from '../support/sixty-days.js';
import { anonymousMemory, withTeardown } from './measure.js';

const CHANGES = Number(process.env.CHANGES ?? 1_000_000);
/** Each machine is created, then changed in each further run. */
const RUNS = 5;
const MACHINES = Math.ceil(CHANGES / RUNS);

const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;

/** Resolves to the most anonymous memory that the process had while `work` ran. */
async function peakMemory(child, work) {
  let most = 0;
  const look = () => {
    most = Math.max(most, anonymousMemory(child) * 1e6);
  };
  const timer = setInterval(look, 50);
  await work().finally(() => clearInterval(timer));
  return most;
}

export const run = () =>
  withTeardown(async (scope) => {
    const site = new CommandSite(scope, { sources: { a: { type: 'file' } } });
    // A folder in its place keeps the file target down.
    mkdirSync(site.path('changes.jsonl'));
    const { child } = await site.start();
    console.log(`A target is down for ${RUNS * MACHINES} changes of ${MACHINES} CIs`);
    for (let version = 1; version <= RUNS; version++) {
      site.write('a.jsonl', toJsonLines(machines(MACHINES, { OsVersion: `v${version}` })));
      const memory = await peakMemory(child, () => site.attempt('push', 'a', 'a.jsonl'));
      const [{ queued }] = (await site.json('status')).targets;
      assert.equal(queued, MACHINES);
      console.log(
        `${version * MACHINES} changes waiting: memory ${megabytes(memory)}, dataDir ${megabytes(bytesIn(site.path('data')))}`,
      );
    }

    rmdirSync(site.path('changes.jsonl'));
    const start = performance.now();
    const memory = await peakMemory(child, () => site.run('push', 'a', site.write('none.jsonl', '')));
    const seconds = (performance.now() - start) / 1000;
    let lines = 0;
    for await (const line of createInterface({ input: createReadStream(site.path('changes.jsonl')) })) {
      assert.equal(JSON.parse(line).attributes.OsVersion, `v${RUNS}`);
      lines += 1;
    }
    assert.equal(lines, MACHINES);
    console.log(`Caught up in ${seconds.toFixed(1)} s, with ${lines} lines: memory ${megabytes(memory)}`);
  });
