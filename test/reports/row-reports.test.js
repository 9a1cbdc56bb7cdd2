import t from 'tap';
import { plainCall } from '../../dist/agent/operations/common/operation.js';
import { runOperation } from '../../dist/agent/operations/operations.js';
import { DIRTY, daysAgo, loadDirty, SOURCES } from '../support/dirty-estate.js';
import { device, Estate, many, refOf, software } from '../support/estate.js';

async function report(estate, name, input) {
  const { items, ...result } = await estate.call(`report-${name}`, input);
  return { ...result, rows: items.slice(1) };
}

const keysOf = ({ rows }) =>
  rows
    .map(({ records }) =>
      records
        .map(({ key }) => key)
        .sort()
        .join(' '),
    )
    .sort();

t.test('coverage', async (t) => {
  const estate = await loadDirty(await Estate.open(t, SOURCES));
  const coverage = (input) => report(estate, 'coverage', input);
  t.strictSame((await coverage()).summary, [
    { sources: ['discovery'], cis: 3, held: 1, inReview: 4 },
    { sources: ['register'], cis: 2, held: 0, inReview: 1 },
    { sources: ['agent'], cis: 0, held: 1, inReview: 1 },
    { sources: ['register', 'agent'], cis: 1, held: 0, inReview: 0 },
    { sources: ['register', 'discovery'], cis: 1, held: 0, inReview: 0 },
  ]);

  const unregistered = await coverage({ source: 'discovery', notIn: 'register' });
  t.strictSame(keysOf(unregistered), ['d-db', 'd-junk', 'd-one', 'd-two']);
  const rowOf = (key) => unregistered.rows.find(({ records }) => records[0].key === key);
  const [[duplicate], [ambiguous]] = [await estate.review('suspected-duplicate'), await estate.review('ambiguous')];
  t.strictSame(rowOf('d-db').review, [{ id: duplicate.id, kind: 'suspected-duplicate', others: ['register:r-db'] }]);
  t.strictSame(rowOf('d-one').review, [{ id: ambiguous.id, kind: 'ambiguous', others: ['agent:a-both'] }]);
  t.match(rowOf('d-junk'), { ci: undefined, held: true, review: [{ kind: 'unidentifiable' }] });

  const [held] = (await coverage({ source: 'agent', notIn: ['register', 'discovery'] })).rows;
  t.strictSame(held.records, [{ source: 'agent', key: 'a-both', lastSeen: DIRTY.agent[1].observedAt }]);
  t.strictSame(held.review[0].others.sort(), ['discovery:d-one', 'discovery:d-two']);

  const laptops = await coverage({ filter: 'subtype=laptop', notIn: 'agent', attribute: ['owner', 'Location'] });
  t.strictSame(
    laptops.rows.map(({ name, attributes }) => [name, attributes]),
    [['lap01', { Owner: '=cmd()', Location: null }]],
  );
  await t.rejects(coverage({ notIn: 'regster' }), { code: 'INVALID_INPUT', hint: /Did you mean "register"/ });

  await estate.decide('review-dismiss', { id: duplicate.id });
  t.strictSame(
    (await coverage({ filter: 'HostName=db01' })).rows.map(({ review }) => review),
    [[], []],
  );

  await estate.push('register', DIRTY.register.slice(1, 3));
  await estate.push('discovery', DIRTY.discovery.slice(0, 4));
  const left = ['a-both', 'a-lap2 r-lap2', 'd-db', 'd-one', 'd-two', 'd-web', 'r-lap'];
  t.strictSame(keysOf(await coverage()), left, 'gone records and missing CIs do not count');

  await estate.reopen({ register: SOURCES.register, discovery: SOURCES.discovery });
  t.strictSame(keysOf(await coverage({ source: 'agent' })), left.slice(0, 2), 'a source that is only left out does');
});

t.test('conflicts', async (t) => {
  const estate = await loadDirty(await Estate.open(t, SOURCES));
  const conflicts = (input) => report(estate, 'conflicts', input);
  const { rows, summary } = await conflicts();
  t.strictSame(
    summary,
    [{ attribute: 'Owner', between: ['discovery', 'register'], cis: 1 }],
    'no spelling, blank or junk',
  );
  t.match(rows, [{ ci: 'ci-1', attribute: 'Owner', shown: 'Ann', pin: undefined }]);
  t.match(rows[0].sides, [
    { source: 'register', key: 'r-web', value: 'Ann', lastSeen: /^\d{4}-/ },
    { source: 'discovery', key: 'd-web', value: 'Bob', lastSeen: /^\d{4}-/ },
  ]);

  await estate.push('agent', [device('a-web', { SerialNumber: 'CZ1001', Owner: 'ann', Model: 'R750' })]);
  const found = async (input) =>
    (await conflicts(input)).rows.map(({ attribute, between }) => `${attribute} ${between.join(' ')}`);
  t.strictSame(await found(), ['Model agent,discovery', 'Owner discovery,register agent,discovery']);
  t.strictSame(await found({ source: 'register' }), ['Owner discovery,register']);
  t.strictSame(await found({ source: ['register', 'agent'] }), []);
  t.strictSame(await found({ attribute: 'model' }), ['Model agent,discovery']);
  t.match((await conflicts({ attribute: 'Ownr' })).notes, [/Did you mean "Owner"/]);

  const { decision } = await estate.decide('pin', { ref: 'ci-1', attribute: 'Owner', value: 'Dee' });
  t.match((await conflicts({ attribute: 'Owner' })).rows, [{ shown: 'Dee', pin: decision.id }]);
});

t.test('a superseded twin is in no conflict, and nor is its software', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {} });
  const machine = (key, OsName, Port, more) => [
    device(key, { HostName: 'web01', SerialNumber: 'CZ1001', OsName }, more),
    software(`${key}-db`, { DisplayLabel: 'PostgreSQL', Port }, key),
  ];
  await estate.push('a', [
    ...machine('old', 'Debian 11', 5432, daysAgo(200)),
    ...machine('new', 'Debian 12', 5433, daysAgo(0)),
  ]);
  await estate.push('b', machine('b', 'Debian 12', 5433));
  t.strictSame(await estate.groups(), ['a:new a:old b:b', 'a:new-db a:old-db b:b-db']);
  t.strictSame((await report(estate, 'conflicts')).rows, []);
  await estate.push('b', machine('b', 'Debian 11', 5432));
  const { rows } = await report(estate, 'conflicts');
  t.strictSame(rows.map(({ sides }) => sides.map(refOf).sort().join(' ')).sort(), ['a:new b:b', 'a:new-db b:b-db']);
});

t.test('pages', async (t) => {
  const estate = await Estate.open(t, { a: {}, b: {} }, { targets: {} });
  const host = (n, more) => device(`h${n}`, { HostName: `host${n}`, ...more });
  await estate.push('a', [
    ...many(10_050, (n) => host(n, { Owner: 'Ann', Model: 'R1' })),
    ...many(60, (n) => device(`held${n}`, {})),
  ]);
  await estate.push(
    'b',
    many(70, (n) => host(n, { Owner: 'Bob', Model: 'R2' })),
  );
  async function pages(name, input) {
    const all = [];
    for (let cursor; all.length === 0 || cursor; cursor = all.at(-1).next) {
      all.push(await runOperation(estate.agent, name, { ...input, cursor }, plainCall));
    }
    return all.map(({ items }) => JSON.parse(JSON.stringify(items)));
  }
  const ofHeld = await pages('coverage-page', { filter: 'HostName=' });
  t.strictSame(
    ofHeld.map(({ length }) => length),
    [0, 50, 10],
    'a page ends early if few rows pass',
  );
  t.strictSame(ofHeld.flat(), (await report(estate, 'coverage', { filter: 'HostName=' })).rows);
  const ofConflicts = await pages('conflict-page');
  t.strictSame(
    ofConflicts.map(({ length }) => length),
    [100, 40, 0],
  );
  t.strictSame(ofConflicts.flat(), (await report(estate, 'conflicts')).rows);
  await t.rejects(estate.call('coverage-page', { cursor: 'ci-1' }), { code: 'INVALID_INPUT' });

  let seen = 0;
  async function emit({ length }) {
    if (seen === 0) await estate.push('b', [host(20_000)]);
    seen += length;
  }
  await runOperation(estate.agent, 'report-coverage', {}, { ...plainCall, emit });
  t.equal(seen, 1 + 10_110, 'a run goes through during a report, which shows the estate as it was');
});

t.test('a misspelt attribute is pointed out', async (t) => {
  const estate = await Estate.open(t, { a: {} });
  for (const name of ['report-coverage', 'report-conflicts', 'report-completeness', 'changes'])
    t.match((await estate.call(name, { filter: ['SubTyp=laptop'] })).notes.join(), 'Did you mean "SubType"?', name);
  t.strictSame((await estate.call('report-coverage', { filter: ['subtype=laptop', 'CostCentre=7'] })).notes, []);
});
