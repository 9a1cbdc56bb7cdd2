// A large run is mapped, normalised and encoded in a worker. It must give what the main thread makes of the same rows.
import { isDeepStrictEqual } from 'node:util';
import t from 'tap';
import { pool, WORTH_A_WORKER } from '../../dist/agent/sources/common/other-core.js';
import { device, Estate, mac, many, software, uuid } from '../support/estate.js';

const SOURCES = { a: {}, b: { priority: 200 } };

const ODD_ROWS = [
  device('text', { HostName: 'Ünï\u2028code.example', Notes: 'a\nb "c" \\ \ud83d', Empty: ' ', Cleared: null }),
  device('vm', { SerialNumber: `VMware-${uuid(1).replaceAll('-', '')}`, Cpus: [{ Cores: 4, Model: null }] }),
  device('address', { HostName: '10.1.2.3' }, { observedAt: '2020-02-03T04:05:06Z' }),
  device('stray', { SerialNumber: 'SCZ1234ABCD', Vendor: 'IBM', MacAddresses: [mac(900_001), 'junk'] }),
  device('junk', { SerialNumber: 'To be filled by O.E.M.' }),
  device('overlong', { SerialNumber: 'X'.repeat(5000) }),
  device('half \ud83d', { HostName: 'half' }),
  { class: 'Nothing', key: 'no class' },
  { key: 'gone', deleted: true },
];

const plain = (n, more) =>
  device(
    `m${n}`,
    { HostName: `host${n}.example`, SerialNumber: `CZ${70_000 + n}K`, ...more },
    { relations: relationsOf(n) },
  );
const relationsOf = (n) => (n % 50 === 0 ? [{ type: 'DependsOn', key: `m${n + 1500}` }] : undefined);

/** Software gets its id last in any run, so it comes last. */
const rowsOf = (more) => [
  ...ODD_ROWS,
  ...many(WORTH_A_WORKER + 1000, (n) => plain(n, more)),
  software('database', { DisplayLabel: 'orders' }, 'vm'),
];

/** Gives the names of the tasks that workers get from now on. With `failing`, workers fail at all but reading. */
function watchWorkers(t, { failing = false } = {}) {
  const tasks = new Set();
  t.capture(pool, 'acquire', async (...args) => {
    const runner = await Object.getPrototypeOf(pool).acquire.apply(pool, args);
    runner.post = (message) => {
      if (message.kind === 'start') tasks.add(message.task);
      const isSpoilt = failing && message.task?.startsWith('common:');
      Object.getPrototypeOf(runner).post.call(runner, isSpoilt ? { ...message, input: undefined } : message);
    };
    return runner;
  });
  return tasks;
}

async function outcomeOf(estate) {
  const lines = new Map(estate.journal().map(({ op, revision, at, cause, ...ci }) => [ci.id, ci]));
  const items = (await estate.review()).map(({ kind, records }) => JSON.stringify([kind, records])).sort();
  return { cis: await estate.cis(), lines: [...lines.values()], items };
}

/** The first few, since a diff of it all would take minutes. */
const differences = (found, wanted) =>
  Object.keys(wanted)
    .flatMap((name) =>
      many(Math.max(found[name].length, wanted[name].length), (n) => [found[name][n], wanted[name][n]]),
    )
    .filter((pair) => !isDeepStrictEqual(...pair))
    .slice(0, 3);

const inHalves = await Estate.open(t, SOURCES);
const halves = (rows) => [rows.slice(0, rows.length / 2), rows.slice(rows.length / 2)];
const second = rowsOf({ OsName: 'Debian' }).reverse();

let afterFirst;

t.test('small runs use no worker', async (t) => {
  const tasks = watchWorkers(t);
  for (const rows of halves(rowsOf())) await inHalves.push('a', rows);
  t.same([...tasks], []);
  afterFirst = await outcomeOf(inHalves);
});

t.test('a large run gives the same CIs, lines, items and digests', async (t) => {
  const tasks = watchWorkers(t);
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', rowsOf());
  t.same([...tasks].sort(), ['common:encodeCis', 'common:prepareClaims', 'file:readNative']);
  t.same(differences(await outcomeOf(estate), afterFirst), []);
  t.match(await estate.push('a', rowsOf().slice(0, 100)), { created: 0, updated: 0 });

  await estate.push('b', second);
  for (const rows of halves(second)) await inHalves.push('b', rows);
  const outcome = await outcomeOf(estate);
  t.same(differences(outcome, await outcomeOf(inHalves)), []);
  t.same(differences({ cis: outcome.lines }, { cis: outcome.cis }), []);
});

t.test('what a worker fails at is done on the main thread', async (t) => {
  const tasks = watchWorkers(t, { failing: true });
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', rowsOf());
  t.ok(tasks.has('common:encodeCis') && tasks.has('common:prepareClaims'));
  t.same(differences(await outcomeOf(estate), afterFirst), []);
});
