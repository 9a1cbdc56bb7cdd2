import assert from 'node:assert/strict';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { DAY, Estate, many } from '../support/estate.js';
import { bytesIn } from '../support/sixty-days.js';
import { deviceRow } from './devices.js';
import { median, seconds, show, withTeardown } from './measure.js';

const DAYS = Number(process.env.DAYS ?? 70);
const MACHINES = Number(process.env.MACHINES ?? 50_000);
const REPLACED = MACHINES / 10;
const RETENTION = '10d';
const DAYS_A_LINE = 10;

const line = (...cells) => console.log(cells.map((cell) => String(cell).padStart(12)).join(''));

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** In MB: what is alive on the heap and in typed arrays, where the index is. */
async function liveMemory() {
  // Typed arrays are freed a moment after a collection.
  for (let turn = 0; turn < 2; turn++) await collectGarbage({ type: 'major', execution: 'async' });
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 1e6;
}

export const run = () =>
  withTeardown(async (t) => {
    const estate = await Estate.open(
      t,
      { a: { snapshot: true, brake: { minorPercent: 20, moreThan: 2 * REPLACED } } },
      { staging: { retention: RETENTION }, history: { retention: RETENTION, freeMissingAfter: RETENTION } },
    );
    console.log(
      `${show(MACHINES)} machines, a tenth replaced every day, all kept for ${RETENTION}. Medians since the line before:`,
    );
    line('day', 'memory, MB', 'state, MB', 'staging, MB', 'a run, s');
    let days = [];
    for (let day = 0; day <= DAYS; day++) {
      estate.clockOffset = day * DAY;
      const rows = many(MACHINES, (n) => JSON.stringify(deviceRow(day * REPLACED + n)));
      estate.write('a.jsonl', rows.splice(0).join('\n'));
      let report;
      const time = await seconds(async () => {
        report = await estate.call('push', { source: 'a' }, ['a.jsonl']);
      });
      if (day === 0) continue;
      assert.deepEqual([report.created, report.targets.journal.retired], [REPLACED, REPLACED]);
      const sizes = ['data/state', 'data/staging'].map((name) => bytesIn(estate.path(name)) / 1e6);
      days.push([await liveMemory(), ...sizes, time]);
      if (day % DAYS_A_LINE > 0) continue;
      line(day, ...days[0].map((_, column) => show(median(days.map((figures) => figures[column])), 1)));
      days = [];
    }
  });
