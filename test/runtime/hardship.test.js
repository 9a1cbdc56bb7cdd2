import t from 'tap';
import { startSmax } from '../simulators/smax.js';
import { CommandSite, eventually, toJsonLines } from '../support/command.js';
import { Host, machines } from '../support/hardship.js';
import { compactedSizes, liveThrough } from '../support/sixty-days.js';

t.setTimeout(600_000);

const sources = { a: { type: 'file', snapshot: true }, b: { type: 'file' } };

t.test('changes pile up for a target that is down, and go out by themselves, each CI once', async (t) => {
  const smax = await startSmax(t);
  const targets = { journal: { type: 'file', path: 'changes.jsonl' }, smax: { ...smax.settings, retries: 0 } };
  const host = await new Host(t, { sources, targets }).serve();
  smax.fail({ when: () => true, status: 503, times: Infinity });
  for (const OsVersion of ['1', '2', '3']) await host.push('a', machines(1100, { OsVersion }));
  await host.push('a', machines(1095, { OsVersion: '3' }));
  t.equal(host.journal().length, 3305, 'the other target is not held up');
  await host.serve();
  t.match((await host.call('status')).targets, [{ queued: 0 }, { queued: 1100, failure: Object }]);

  smax.heal();
  await eventually(async () => (await host.call('status')).targets[1].queued === 0);
  const sent = smax.writes().flatMap(({ operation, entities }) => entities.map(() => operation));
  t.strictSame([sent.length, new Set(sent)], [1095, new Set(['CREATE'])], 'what came and went meanwhile is not sent');
  t.strictSame(new Set(smax.records('Device').map(({ OsVersion }) => OsVersion)), new Set(['3']));
});

t.test("SMAX's token expires again and again within a run, with requests in flight", async (t) => {
  const smax = await startSmax(t, { latency: 1 });
  const host = await new Host(t, { sources, targets: { smax: { ...smax.settings, batchSize: 20 } } }).open();
  // Each token is good for ten writes.
  let writes = 0;
  smax.options.rewrite = () => ++writes % 200 === 0 && smax.expireTokens();
  t.match(await host.push('a', machines(700)), { targets: { smax: { created: 700 } } });
  t.match(await host.push('a', machines(700, { Model: 'DL380' })), { targets: { smax: { updated: 700 } } });
  t.equal(smax.records('Device').filter(({ Model }) => Model === 'DL380').length, 700);
  t.equal(smax.records('Device').length, 700, 'no create is doubled');
  t.ok(smax.requests.some(({ operation, status }) => operation === 'CREATE' && status === 401));
});

t.test('agents that start together on one dataDir', async (t) => {
  const site = new CommandSite(t, { sources });
  const push = (first) => site.json('push', 'b', site.write(`${first}.jsonl`, toJsonLines(machines(50, {}, first))));
  t.match(await Promise.all([push(0), push(100)]), [{ created: 50 }, { created: 50 }], 'two commands take turns');

  const daemons = [site.spawn('start'), site.spawn('start')];
  t.match(await push(200), { created: 50 }, 'a command gets through, before the daemon or by way of it');
  const loser = await Promise.race(daemons.map((daemon) => daemon.exited.then(() => daemon)));
  const winner = daemons.find((daemon) => daemon !== loser);
  t.equal(await loser.exited, 1);
  t.match(loser.output(), `already, as process ${winner.child.pid}`);
  t.match(await push(300), { created: 50 }, 'the one that lost has spoilt nothing');
  t.equal(await winner.stop(), 0);
  const ids = site.journal().map(({ id }) => id);
  t.strictSame([ids.length, new Set(ids).size], [200, 200]);
});

t.test('over sixty days of twice-daily runs, disk use levels off', async (t) => {
  const sizes = {};
  for await (const { day, estate } of liveThrough(t, { days: 60, count: 100 })) {
    if ([1, 31, 60].includes(day)) sizes[day] = await compactedSizes(estate);
  }
  for (const store of ['staging', 'state']) {
    const [first, second] = [sizes[31][store] - sizes[1][store], sizes[60][store] - sizes[31][store]];
    t.ok(second < first / 3, `${store} grew by ${first} bytes in the first month, and by ${second} in the second`);
  }
});
