import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { backUp, goBack } from '../support/backup.js';
import { projectRoot } from '../support/command.js';
import { device, Estate, mac, many, refOf, uuid } from '../support/estate.js';

const SOURCES = { a: { priority: 200 }, b: {} };
const host = (n, more) => device(`k${n}`, { HostName: `web${n}`, ...more });

const mappingOf = (column) => `<integration><target_entities><source_instance query-name="*">
  <target_entity name="Device" key="Root['name']">
    <target_mapping name="HostName" datatype="STRING" value="Root['name']"/>
    <target_mapping name="Vendor" datatype="STRING" value="Root['vendor']"/>
    <target_mapping name="Owner" datatype="STRING" value="Root['${column}']"/>
  </target_entity>
</source_instance></target_entities></integration>`;

async function search(estate, q) {
  const items = [];
  let cursor;
  do {
    const { rows, next } = await estate.call('ci-list', { search: q, cursor });
    items.push(...rows);
    cursor = next;
  } while (cursor);
  return items;
}

const labels = async (estate, q) => (await search(estate, q)).map(({ label }) => label);
const lastRun = async (estate) => (await estate.call('run-list')).rows[0].id;

t.test('what is found', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  const ids = { SerialNumber: 'CZ1001', BiosUuid: uuid(1), MacAddresses: [mac(1)] };
  await estate.push('a', [
    host(1, { ...ids, IpAddresses: ['192.0.2.1'], Vendor: 'Hewlett-Packard', Cores: 4096 }),
    host(2, { Owner: 'Zoe\u0308 ΟΔΟΣ', Description: 'first\nsecond', Disks: [{ label: 'scratch' }] }),
    device('bare', { IpAddresses: ['192.0.2.77'] }),
  ]);
  await estate.push('b', [device('other', { ...ids, IpAddresses: ['198.51.100.9'] })]);
  const { id, attributes } = await estate.ci('a:k1');
  t.same(attributes.IpAddresses, ['192.0.2.1']);
  t.not(attributes.Vendor, 'Hewlett-Packard');
  const expected = [
    [['web1'], '198.51.100.9', '51.100', id, 'b:other', 'other', '4096', 'hewlett', attributes.Vendor],
    [['web1'], 'B026.2800.0001', `{${uuid(1).toUpperCase()}}`, uuid(1).replaceAll('-', ''), 'web1.example.com'],
    [['web2'], 'ZOË', 'zoe', 'οδός', 'οδος', 'οδοσ', 'first second', 'scratch'],
    [['a:bare'], '192.0.2.77', 'a:bare'],
    [['web1', 'a:bare'], '192.0.2.'],
    [[], 'HostName', 'web.', 'web*', 'ci-99', 'k1 web1', 'k1\nweb1'],
  ];
  for (const [found, ...texts] of expected) for (const q of texts) t.same(await labels(estate, q), found, q);

  const { decision } = await estate.decide('pin', { ref: 'b:other', attribute: 'Owner', value: 'Pinned Person' });
  t.same([await labels(estate, 'pinned person'), await labels(estate, 'nned')], [['web1'], ['web1']]);
  await estate.reopen();
  t.same(await labels(estate, 'nned'), ['web1']);
  await estate.decide('decision-withdraw', { id: decision.id });
  t.same(await labels(estate, 'nned'), []);
});

t.test('an exact hit comes first, and hides none of the rest', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', many(200, host).toReversed());
  await estate.push('b', many(200, host));
  const rest = many(200, (n) => `web${199 - n}`).filter((name) => /^web1./.test(name));
  t.same(await labels(estate, 'web1'), ['web1', ...rest]);
  t.equal(rest.length, 110);
});

t.test('a record that its source has dropped still leads to its CI', async (t) => {
  const estate = await Estate.open(t, { a: { snapshot: true }, b: {} });
  const found = async (q) => (await search(estate, q)).map(({ label, status }) => `${label} ${status}`);
  const dropped = [host(1, { Owner: 'Alice' }), host(2, { Owner: 'Alice' }), device('bare', { Owner: 'Alice' })];
  await estate.push('a', [...dropped, ...many(40, (n) => host(n + 3))]);
  await estate.push('b', [host(2)]);
  t.same(await found('alice'), ['web1 active', 'web2 active', 'a:bare held']);
  await estate.push(
    'a',
    many(40, (n) => host(n + 3)),
  );
  t.same(await found('alice'), ['web1 missing', 'web2 active']);
});

t.test('it follows whatever changes the store', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  const finds = async (found, why) =>
    t.same(
      Object.fromEntries(await Promise.all(Object.keys(found).map(async (q) => [q, await labels(estate, q)]))),
      found,
      why,
    );
  await estate.push('a', [host(0, { Owner: 'Alice' }), ...many(150, (n) => host(n + 1))]);
  await finds({ alic: ['web0'], bobb: [], carol: [] });
  const backup = await backUp(estate);

  const bad = [host(0, { Owner: 'Bobby' }), host(900, { Owner: 'Carol' })];
  const joining = [device('x', { HostName: 'web70', Owner: 'David' })];
  await estate.push('a', bad, { dryRun: true });
  await finds({ alic: ['web0'], bobb: [], carol: [] }, 'a dry run');
  await estate.push('a', bad);
  const runs = [await lastRun(estate)];
  const loaded = { alic: [], bobb: ['web0'], carol: ['web900'] };
  await finds(loaded, 'a run');
  await estate.decide('revert', { runs, dryRun: true });
  await finds(loaded, 'a dry revert');
  const { decision } = await estate.decide('revert', { runs });
  await finds({ alic: ['web0'], bobb: [] }, 'a revert');
  t.same(await search(estate, 'carol'), []);
  await estate.decide('decision-withdraw', { id: decision.id });
  await finds(loaded, 'its withdrawal');

  await estate.push('b', joining);
  await finds({ davi: ['web70'] });
  await estate.decide('revert', { runs: [await lastRun(estate)] });
  await finds({ davi: [] }, 'a reverted match');

  await goBack(estate, backup);
  await finds({ alic: ['web0'], bobb: [], carol: [] }, 'a restore');
});

t.test('the first search may come in the middle of a run', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('a', [host(0, { Owner: 'Alice' })]);
  const { context } = estate.agent.jobs;
  const { onRewrite } = context;
  let during;
  context.onRewrite = (...args) => {
    onRewrite(...args);
    during ??= labels(estate, 'alic');
  };
  await estate.push('a', [host(0, { Owner: 'Bobby' })]);
  t.same([await during, await labels(estate, 'bobb')], [['web0'], ['web0']]);
});

t.test('it follows a replay with an edited mapping, and an applied model', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const model = readFileSync(join(projectRoot, 'mappings/model.xml'), 'utf8');
  estate.write('model.xml', model);
  estate.write('map.xml', mappingOf('owner'));
  await estate.reopen({ a: { mapping: 'map.xml' } }, { model: 'model.xml' });
  await estate.push('a', [{ name: 'web0', owner: 'Alice', deputy: 'Bobby', vendor: 'Acer Inc.' }]);
  const found = async () => (await Promise.all(['alic', 'bobb', 'maple'].map((q) => labels(estate, q)))).map(String);
  t.same(await found(), ['web0', '', '']);

  estate.write('map.xml', mappingOf('deputy'));
  await estate.call('replay', { source: 'a', dryRun: true });
  t.same(await found(), ['web0', '', '']);
  await estate.call('replay', { source: 'a' });
  t.same(await found(), ['', 'web0', '']);

  estate.write('model.xml', model.replace('<normal value="Acer">', '<normal value="Maple">'));
  await estate.call('model-apply', { dryRun: true });
  t.same(await found(), ['', 'web0', '']);
  await estate.call('model-apply');
  t.same(await found(), ['', 'web0', 'web0']);
});

t.test('it finds what a scan of all claims finds', async (t) => {
  // Neither an identifier nor a normal value can be spelt with these, so a scan needs no model.
  const word = (maxLength) => fc.string({ unit: fc.constantFrom(...'qQxü-'), minLength: 1, maxLength });
  const row = fc.record({ n: fc.nat(149), Owner: word(6), Tags: fc.array(word(7), { maxLength: 2 }), kind: fc.nat(9) });
  const run = fc.record({
    source: fc.constantFrom('a', 'b'),
    rows: fc.uniqueArray(row, { selector: ({ n }) => n, minLength: 1, maxLength: 90, size: 'max' }),
    texts: fc.array(word(6), { minLength: 8, maxLength: 8 }),
  });
  const recordOf = ({ n, kind, ...values }) => (kind === 0 ? device(`bare${n}`, values) : host(n, values));

  async function scan(estate, q) {
    const cis = await estate.cis();
    const [exact, within] = [new Set(), new Set()];
    for await (const [, claim] of estate.agent.store.live().claims.entries()) {
      const ref = cis.find(({ members }) => members.map(refOf).includes(refOf(claim)))?.id ?? refOf(claim);
      const texts = claim.parts.flatMap(({ attributes }) => Object.values(attributes).flat());
      if (texts.some((text) => text.toLowerCase() === q.toLowerCase())) exact.add(ref);
      else if (texts.some((text) => text.toLowerCase().includes(q.toLowerCase()))) within.add(ref);
    }
    return [...new Set([...exact, ...within])];
  }

  let [hits, misses] = [0, 0];
  const property = fc.asyncProperty(fc.array(run, { minLength: 5, maxLength: 5 }), async (runs) => {
    const unbraked = { changeBrake: { percent: 100 } };
    const estate = await Estate.open(t, { a: unbraked, b: unbraked });
    for (const { source, rows, texts } of runs) {
      await estate.push(source, rows.map(recordOf));
      for (const q of texts) {
        const [found, expected] = [(await search(estate, q)).map(({ ref }) => ref), await scan(estate, q)];
        if (String(found) !== String(expected)) throw new Error(`"${q}" finds ${found}, and not ${expected}`);
        hits += found.length;
        if (found.length === 0) misses++;
      }
    }
    await estate.close();
  });
  const { ROUNDS = 5, SEED = 1 } = process.env;
  await t.resolves(fc.assert(property, { seed: Number(SEED), numRuns: Number(ROUNDS) }));
  t.ok(hits > 1000 && misses > 0, `${hits} hits, ${misses} misses`);
});
