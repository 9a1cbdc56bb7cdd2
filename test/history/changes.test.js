import { parse } from 'csv-parse/sync';
import t from 'tap';
import { CommandSite, fromJsonLines, toJsonLines } from '../support/command.js';
import { device, many, software } from '../support/estate.js';
import { DatedEstate, day, NO_BRAKE } from './dated-estate.js';

const web = (more) => device('web', { HostName: 'web01', SerialNumber: 'SER-W1', ...more });
const db = device('db', { HostName: 'db01', SerialNumber: 'SER-D2' });

/** One job a day: a load, a second source, an edit, a pin, a retirement, a join. */
async function sixDays(t) {
  const estate = await DatedEstate.open(t, { a: {}, b: { priority: 50 } });
  await estate.on(0).push('a', [web({ OsName: 'Debian' }), db, software('pg', { DisplayLabel: 'PostgreSQL' }, 'db')]);
  await estate.on(1).push('b', [device('w', { HostName: 'frontend' })]);
  const { run } = await estate.on(2).push('a', [web({ OsName: 'RHEL', Owner: 'Ann' })]);
  await estate.on(3).decide('pin', { ref: 'a:db', attribute: 'OsName', value: 'AIX' });
  await estate.on(4).push('a', [{ key: 'pg', deleted: true }]);
  await estate.on(5).decide('join', { refs: ['a:web', 'b:w'] });
  return { estate, run };
}

t.test('each filter', async (t) => {
  const { estate, run } = await sixDays(t);
  const all = await estate.changes();
  const brief = ({ at, op, ci }) => `${new Date(at).getUTCDate() - 1} ${op} ${ci}`;
  const lines = [
    '0 create ci-1',
    '0 create ci-2',
    '0 create ci-3',
    '1 create ci-4',
    '2 update ci-1',
    '3 update ci-2',
    '4 retire ci-3',
    '5 update ci-1',
    '5 join ci-4',
  ];
  t.same(all.map(brief), lines);
  t.strictSame(all[4], {
    at: day(2),
    ci: 'ci-1',
    op: 'update',
    class: 'Device',
    label: 'web01',
    cause: `run ${run} of a`,
    source: 'a',
    run,
    fields: [
      { field: 'OsName', from: 'Debian', to: 'RHEL' },
      { field: 'Owner', from: null, to: 'Ann' },
    ],
  });
  t.match(
    all[0].fields,
    [{ field: '(members)', to: ['a:web'] }, {}, { field: 'OsName', to: 'Debian' }],
    'as it was created',
  );
  t.match(all[8], { mergedInto: 'ci-1', cause: /^d-2 by admin: join/ });

  for (const [query, expected] of [
    [{ since: day(3) }, [5, 6, 7, 8]],
    [{ until: day(1) }, [0, 1, 2, 3]],
    [{ since: '2026-06-03', until: '2026-06-04' }, [4]],
    [{ since: '2026-06-05 10:00 02:00', until: '2026-06-05T10:00+02:00' }, [6]],
    [{ since: '36h' }, [6, 7, 8]],
    [{ since: day(3), until: day(2) }, []],
    [{ ci: 'ci-4' }, [3, 8]],
    [{ ci: 'b:w' }, [0, 4, 7]],
    [{ ci: 'ci-1', since: day(1), until: day(4) }, [4]],
    [{ op: 'retire' }, [6]],
    [{ op: 'join' }, [8]],
    [{ attribute: 'osname' }, [0, 4, 5]],
    [{ attribute: '(relations)' }, [2, 6]],
    [{ source: 'b' }, [3]],
    [{ source: 'a', op: 'update' }, [4]],
    [{ run }, [4]],
    [{ class: 'SystemElement' }, [2, 6]],
    [{ filter: ['OsName=aix'] }, [1, 5]],
    [{ filter: ['HostName=*01', 'OsName!=AIX'] }, [0, 4, 7]],
  ]) {
    t.same(
      (await estate.changes(query)).map(brief),
      expected.map((at) => lines[at]),
      JSON.stringify(query),
    );
  }
  t.same((await estate.changes({ run, attribute: 'Owner' }))[0].fields, [{ field: 'Owner', from: null, to: 'Ann' }]);

  await estate.on(6).decide('revert', { runs: [run] });
  t.match(await estate.changes({ source: 'a', since: day(5) }), {
    length: 1,
    0: { cause: /revert run/, fields: [{ to: 'Debian' }] },
  });

  for (const [query, message] of [
    [{ since: 'yesterday' }, /since: must be a time such as/],
    [{ until: '2026-02-30' }, /until: must be a time/],
    [{ since: '2026' }, /since: must be a time/],
    [{ source: 'c' }, /no source "c"/],
    [{ class: 'Devise' }, /no class "Devise"/],
    [{ ci: 'ci-9' }, /Nothing is known as "ci-9"/],
  ]) {
    await t.rejects(estate.changes(query), message);
  }
});

t.test('explain at a time', async (t) => {
  const { estate, run } = await sixDays(t);
  const at = async (ref, days) => (await estate.call('explain-past', { ref, at: day(days) })).found;
  const [past] = await at('SER-W1', 2);
  t.same(past.attributes.map(({ name, value, since }) => [name, value, since]).sort(), [
    ['HostName', 'web01', day(0)],
    ['OsName', 'RHEL', day(2)],
    ['Owner', 'Ann', day(2)],
    ['SerialNumber', 'SER-W1', day(0)],
  ]);
  t.same(
    past.history.map(({ cause }) => cause),
    [`run ${run} of a`],
    'with no later change',
  );
  const ids = async (...args) => (await at(...args)).map(({ ci }) => `${ci.id} ${ci.status}`);
  t.same(
    [await ids('b:w', 4), await ids('b:w', 5), await ids('ci-4', 5)],
    [['ci-4 active'], ['ci-1 active'], ['ci-1 active']],
  );
  t.same([await ids('a:pg', 3), await ids('a:pg', 4)], [['ci-3 active'], ['ci-3 missing']]);
  await t.rejects(at('ci-4', 0), { code: 'NOT_FOUND', message: /had no CI at/ });

  await estate.on(6).push('a', [device('pc', { HostName: 'pc1', SerialNumber: 'SER-P3', AssetTag: 'T-17' })]);
  await estate.on(7).push('a', [{ key: 'pc', deleted: true }]);
  await estate.on(8).push('a', [device('pc', { HostName: 'pc2', SerialNumber: 'SER-N4', AssetTag: 'T-28' })]);
  t.same([await ids('a:pc', 6), await ids('a:pc', 8)], [['ci-5 active'], ['ci-6 active']], 'a key that was reused');
});

t.test("a target's line has the time and cause of the CI's latest change", async (t) => {
  const targets = (paused) => ({ targets: { journal: { type: 'file', path: 'changes.jsonl', paused } } });
  const estate = await DatedEstate.open(t, { a: {} }, targets(false));
  const runs = [await estate.on(0).push('a', [web(), db])];
  await estate.reopen({ a: {} }, targets(true));
  await estate.on(1).push('a', [web({ OsName: 'Debian' })]);
  await estate.on(2).decide('pin', { ref: 'a:db', attribute: 'OsName', value: 'AIX' });
  runs.push(await estate.on(3).push('a', [web({ OsName: 'RHEL' })]));
  await estate.reopen({ a: {} }, targets(false));
  await estate.on(9).push('a', [web({ OsName: 'RHEL' })]);
  t.same(
    estate.journal().map(({ op, id, at, cause }) => [op, id, at, cause]),
    [
      ['create', 'ci-1', day(0), `run ${runs[0].run} of a`],
      ['create', 'ci-2', day(0), `run ${runs[0].run} of a`],
      ['update', 'ci-1', day(3), `run ${runs[1].run} of a`],
      ['update', 'ci-2', day(2), 'd-1 by admin: pin OsName of a:db to "AIX"'],
    ],
  );
});

t.test('the commands and the route', async (t) => {
  const site = new CommandSite(t, { sources: { a: { type: 'file', ...NO_BRAKE } } });
  const push = (rows) => site.json('push', 'a', site.write('a.jsonl', toJsonLines(rows)));
  const hosts = (count, more) => many(count, (n) => device(`${n}`, { HostName: `host${n}`, ...more }));
  await push(hosts(60, { OsName: 'Debian' }));
  const before = await site.cis();
  const formula = '=HYPERLINK("x"), ö';
  const { run } = await push(hosts(70, { OsName: formula }));
  const daemon = await site.start();

  const all = await site.json('changes');
  t.same(
    all.map(({ op }) => op),
    [...many(60, () => 'create'), ...many(60, () => 'update'), ...many(10, () => 'create')],
  );
  const { at } = all[60];
  const shownAt = at.replace(/\.\d+/, '');
  t.equal(
    await site.run('changes', '--ci', 'a:0', '--op', 'update', '--since', shownAt, '--until', shownAt),
    `${shownAt}  run ${run} of a\n  ~ update Device ci-1 "host0"\n      OsName: "Debian" -> ${JSON.stringify(formula)}\n`,
    'a time as it is shown finds its change',
  );
  t.equal(await site.run('changes', '--op', 'join'), 'No changes.\n');
  const csv = await site.run('changes', '--csv', '--run', `${run}`, '--filter', 'HostName=host0', '--class', 'Device');
  t.same(parse(csv, { bom: true }), [
    ['at', 'ci', 'op', 'class', 'name', 'field', 'from', 'to', 'cause'],
    [at, 'ci-1', 'update', 'Device', 'host0', 'OsName', 'Debian', `'${formula}`, `run ${run} of a`],
  ]);
  t.equal(parse(await site.run('changes', '--csv', '--op', 'join'), { bom: true }).length, 1, 'just the header');
  t.match(await site.attempt('changes', '--csv', '--json'), { code: 2, stderr: /not both/ });
  t.match(await site.attempt('export', '--at', 'noon'), { code: 2, stderr: /must be a time/ });
  t.same(fromJsonLines(await site.run('export', '--at', all[0].at)), before);
  t.match(await site.run('explain', 'host0', '--at', all[0].at), /OsName +"Debian" +since .*, run \d+ of a/);

  const headers = { authorization: `Bearer ${site.read('data/token').trim()}` };
  const get = (query) => fetch(`${daemon.url}/api/changes?${new URLSearchParams(query)}`, { headers });
  const pages = async (query) => {
    const { items, next } = await (await get(query)).json();
    return [items, ...(next ? await pages({ ...query, cursor: next }) : [])];
  };
  t.same(await pages({}), [all.slice(0, 50), all.slice(50, 100), all.slice(100)]);
  t.same((await pages({ run })).flat(), all.slice(60));
  t.same(
    (await pages({ op: 'create', until: at })).flat(),
    all.filter(({ op }) => op === 'create'),
  );
  t.same(await pages({ ci: 'ci-1' }), [[all[0], all[60]]]);
  t.equal((await get({ cursor: 'x' })).status, 400);
  t.equal((await fetch(`${daemon.url}/api/changes`)).status, 401);
});
