// Work that must not read a whole large store.
import assert from 'node:assert/strict';
import { DAY, Estate } from '../support/estate.js';
import { writeDevices } from './devices.js';
import { seconds, show, withTeardown } from './measure.js';

const RECORDS = Number(process.env.RECORDS ?? 1_000_000);
const SHARED = RECORDS / 100;
const KEPT = 1000;

export const run = () =>
  withTeardown(async (t) => {
    const estate = await Estate.open(t, { a: { snapshot: true }, b: { priority: 200, staleAfter: '2h' } });
    const timed = async (source, count, options) => {
      writeDevices(estate.path('rows.jsonl'), count, { prefix: source, ...options });
      let report;
      const time = await seconds(async () => {
        report = await estate.call('push', { source }, ['rows.jsonl']);
      });
      return { ...report, time };
    };
    const { time: load } = await timed('a', RECORDS);
    const against = (time) => `${show(time, 1)} s, ${show(time / load, 2)} times the first load`;
    console.log(`  First load of ${show(RECORDS)}: ${show(load, 1)} s`);

    await timed('b', SHARED, { moreOf: () => ({ OsName: 'RHEL 9' }) });
    estate.clockOffset = DAY / 8;
    const stale = await seconds(async () => {
      await estate.agent.sync.catchUp();
      assert.equal((await estate.agent.targets.deliverAll()).journal.updated, SHARED);
    });
    console.log(`  A source goes stale that shares ${show(SHARED)} CIs: ${against(stale)}`);

    const { braked, time } = await timed('a', KEPT);
    assert.equal(braked, RECORDS - KEPT);
    console.log(`  A snapshot that lacks ${show(braked)} records is held: ${against(time)}`);
  });
