import t from 'tap';
import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { startSmax } from '../simulators/smax.js';
import { CommandSite, toJsonLines } from '../support/command.js';
import { DAY, device, Estate, many, software } from '../support/estate.js';

const serial = (n) => `CZ${7000 + n}K`;
const scanned = (n, more) => device(`s${n}`, { HostName: `pc${n}`, SerialNumber: serial(n), ...more });
const booked = (n, more) =>
  device(`a${n}`, { SerialNumber: serial(n), AssetTag: `T-${n}9`, Owner: `user${n}`, ...more });
const SOURCES = { scanner: { snapshot: true }, assets: { snapshot: true, priority: 50 }, desk: {} };

async function loaded(t, more) {
  const estate = await Estate.open(t, SOURCES, more);
  await estate.push('scanner', [...many(20, scanned), software('db', { DisplayLabel: 'Oracle' }, 's1')]);
  await estate.push('assets', many(20, booked));
  return Object.assign(estate, {
    revert: (...runs) => estate.decide('revert', { runs: runs.map(({ run }) => run) }),
    active: async () =>
      (await estate.cis()).filter(({ status }) => status === 'active').map(({ revision, ...ci }) => ci),
    faults: () => estate.agent.jobs.read(findInconsistencies),
  });
}

const shiftedSerials = many(20, (n) => booked(n, { SerialNumber: serial(n + 1) }));

t.test('matches come undone, ids return, and SMAX gets back its values', async (t) => {
  const smax = await startSmax(t);
  const estate = await loaded(t, { targets: { smax: smax.settings } });
  const inSmax = () => smax.records('Device').map(({ Id, SerialNumber, AssetTag }) => [Id, SerialNumber, AssetTag]);
  const [before, written] = [await estate.active(), inSmax()];
  const bad = await estate.push('assets', shiftedSerials);
  const after = await estate.active();
  t.notSame(inSmax().slice(0, 20), written);

  const { decision } = await estate.revert(bad);
  t.strictSame(await estate.active(), before);
  t.strictSame(inSmax().slice(0, 20), written);
  t.strictSame((await estate.call('review-list', { only: 'questions' })).items, []);

  await estate.decide('decision-withdraw', { id: decision.id });
  t.strictSame(await estate.active(), after, 'withdrawing it applies the run again');
  t.strictSame(await estate.faults(), []);
});

t.test('later runs keep their effect', async (t) => {
  const estate = await loaded(t);
  const attributesOf = async (n) => (await estate.ci(`desk:d${n}`)).attributes;
  const noted = (n, more) => device(`d${n}`, { SerialNumber: serial(n), ...more });
  await estate.push(
    'desk',
    many(3, (n) => noted(n, { Location: 'right', Description: 'right' })),
  );
  const bad = await estate.push('desk', [
    ...many(2, (n) => noted(n, { Location: 'wrong' })),
    { key: 'd2', deleted: true },
  ]);
  await estate.push('desk', [noted(0, { Description: 'later' }), noted(1, { Location: 'later' })]);
  await estate.revert(bad);
  t.match(await attributesOf(0), { Location: 'right', Description: 'later' });
  t.match(await attributesOf(1), { Location: 'later', Description: 'right' });
  t.match(await attributesOf(2), { Location: 'right' }, 'its deletion is undone');
});

t.test('a later snapshot that repeats the mistake must be reverted too', async (t) => {
  const estate = await loaded(t);
  const before = await estate.active();
  const wrong = many(20, (n) => booked(n, { Owner: 'wrong' }));
  const [first, second] = [await estate.push('assets', wrong), await estate.push('assets', wrong)];
  t.match(await estate.revert(first), {
    warnings: [
      `sent 20 records again as that run had them, so those stay; to undo them too, run "revert ${second.run}"`,
    ],
  });
  t.equal((await estate.ci('assets:a3')).attributes.Owner, 'wrong');
  await estate.revert(second);
  t.strictSame(await estate.active(), before);
  t.match(await estate.push('assets', wrong), { updated: 20 }, 'sent again, the data is applied again');
});

t.test('what it made goes missing, and what it retired returns with its relations', async (t) => {
  const estate = await loaded(t);
  const before = await estate.active();
  const bad = await estate.push('scanner', [...many(21, scanned).slice(2)]);
  const { id } = await estate.ci('scanner:s20');
  t.match(await estate.revert(bad), { retired: 1 });
  t.strictSame(await estate.active(), before);
  t.match(
    estate.journal().findLast((line) => line.id === id),
    { op: 'retire', cause: /revert run/ },
  );
  await estate.push('desk', [scanned(30)]);
  await estate.push('scanner', [...many(21, scanned), software('db', { DisplayLabel: 'Oracle' }, 's1')]);
  t.equal((await estate.ci('scanner:s20')).id, id, 'its key gets the id back');
});

t.test('a record that expired because of it returns', async (t) => {
  const estate = await Estate.open(t, SOURCES);
  await estate.push('desk', [scanned(1)]);
  estate.clockOffset = 100 * DAY;
  const bad = await estate.push('assets', [booked(1), booked(2)]);
  await estate.push('assets', [booked(2)]);
  t.equal((await estate.ci('ci-1')).status, 'missing');
  await estate.decide('revert', { runs: [bad.run] });
  t.match(await estate.ci('ci-1'), { status: 'active', members: [{ source: 'desk' }] });
});

t.test('a join that it caused is split, and both ids return', async (t) => {
  const estate = await loaded(t);
  await estate.push('desk', [device('d', { SerialNumber: 'OTHER-77', Location: 'Hall' })]);
  const before = await estate.active();
  const bad = await estate.push('desk', [device('d', { SerialNumber: serial(1) })]);
  t.equal(bad.joined, 1);
  await estate.revert(bad);
  t.strictSame(await estate.active(), before);
});

t.test('its question to the brake and its rejections close', async (t) => {
  const estate = await loaded(t);
  const bad = await estate.push('assets', [booked(0), { class: 'Toaster', key: 'odd', attributes: {} }]);
  t.strictSame((await estate.review()).map(({ kind }) => kind).sort(), ['rejected', 'retirement']);
  await estate.revert(bad);
  t.strictSame(await estate.review(), []);
});

t.test('a mended file that the change brake held for undoing the mistake then passes', async (t) => {
  const estate = await Estate.open(t, { assets: {} });
  await estate.push('assets', many(50, booked));
  const { run } = await estate.push(
    'assets',
    many(50, (n) => booked(n, { Owner: 'wrong' })),
  );
  await estate.decide('review-approve', { id: (await estate.review())[0].id });
  t.match(
    await estate.push(
      'assets',
      many(50, (n) => booked(n, { Location: 'Hall' })),
    ),
    { held: 50 },
  );
  await estate.decide('revert', { runs: [run] });
  t.match([await estate.review(), (await estate.ci('assets:a1')).attributes], [{ length: 0 }, { Location: 'Hall' }]);
});

t.test('decisions outlast it', async (t) => {
  const estate = await loaded(t);
  const bad = await estate.push(
    'assets',
    many(20, (n) => booked(n, { Owner: 'wrong' })),
  );
  await estate.decide('pin', { ref: 'assets:a1', attribute: 'Location', value: 'Hall' });
  await estate.decide('split', { ref: 'assets:a2' });
  await estate.revert(bad);
  t.match((await estate.ci('assets:a1')).attributes, { Location: 'Hall', Owner: 'user1' });
  t.match(await estate.ci('assets:a2'), { members: { length: 1 }, attributes: { Owner: 'user2' } });
});

t.test('it warns of a pin that ends with its record', async (t) => {
  const estate = await loaded(t);
  const { run } = await estate.push('desk', [device('d1', { SerialNumber: serial(1) })]);
  for (const ref of ['desk:d1', 'assets:a2']) await estate.decide('pin', { ref, attribute: 'Location', value: 'Hall' });
  for (const dryRun of [true, false]) {
    const { warnings } = await estate.decide('revert', { runs: [run], dryRun });
    t.match(warnings, { length: 1, 0: /^d-1 \(pin Location of desk:d1 .* stops applying/ });
  }
});

t.test('rows that share a key count alike in a push, a replay and the preview', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  estate.write(
    'mappings/assets.xml',
    `<integration><target_entities><source_instance query-name="*"><target_entity name="Device" key="Root['id']">
      <target_mapping name="HostName" value="Root['name']"/>
    </target_entity></source_instance></target_entities></integration>`,
  );
  await estate.reopen({ assets: { mapping: 'mappings/assets.xml', snapshot: true } });
  const rows = ['one', 'uno', 'two'].map((name, n) => ({ id: n < 2 ? 'A1' : 'A2', name }));
  t.match(await estate.push('assets', rows), { rejected: 2, created: 1 });
  t.match(await estate.call('replay', { source: 'assets' }), { received: 3, rejected: 2, unchanged: 1 });
  t.match((await estate.call('mapping-preview', { name: 'assets.xml' })).sample.counts, { records: 1, rejected: 2 });
});

t.test('a dry run shows the differences and stores nothing', async (t) => {
  const estate = await loaded(t);
  const { run } = await estate.push(
    'assets',
    many(20, (n) => booked(n, n < 2 ? { Owner: 'wrong' } : {})),
  );
  const look = async () => [await estate.cis(), estate.journal(), (await estate.call('decision-list')).items];
  const before = await look();
  const { items } = await estate.decide('revert', { runs: [run], dryRun: true });
  t.strictSame(
    items.map(({ fields }) => fields),
    many(2, (n) => [{ field: 'Owner', from: 'wrong', to: `user${n}` }]),
  );
  t.strictSame(await look(), before);
});

t.test('what a revert retires and its replay brings back is not counted', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const edit = (isValid) => {
    const entity = `<target_entity name="Device" key="Root['id']" is-valid="${isValid}">
      <target_mapping name="HostName" value="Root['id']"/><target_mapping name="Owner" value="Root['owner']"/></target_entity>`;
    const feed = `<source_instance query-name="*">${entity}</source_instance>`;
    estate.write('assets.xml', `<integration><target_entities>${feed}</target_entities></integration>`);
    return estate.reopen({ assets: { mapping: 'assets.xml' } });
  };
  await edit("Root['id'] != 'skipped'");
  await estate.push('assets', [{ id: 'pc', owner: 'ann' }, { id: 'skipped' }]);
  const { run } = await estate.push('assets', [{ id: 'pc', owner: 'wrong' }, { id: 'stray' }]);
  await edit('true');
  await estate.call('replay', { source: 'assets' });
  t.match(await estate.decide('revert', { runs: [run] }), { retired: 1, joined: 0, split: 0 });
  t.same(await estate.groups(), ['assets:pc', 'assets:skipped']);
});

t.test('nor is a split that it undoes and its replay makes again', async (t) => {
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const edit = (column) => {
    const fields = `<target_mapping name="SerialNumber" value="Root['${column}']"/><target_mapping name="Owner" value="Root['owner']"/>`;
    const feed = `<source_instance query-name="*"><target_entity name="Device" key="Root['id']">${fields}</target_entity></source_instance>`;
    estate.write('assets.xml', `<integration><target_entities>${feed}</target_entities></integration>`);
    return estate.reopen({ assets: { mapping: 'assets.xml' }, other: {} });
  };
  const row = (owner) => [{ id: 'pc', owner, wrong: 'SER-A1', right: 'SER-B2' }];
  await edit('wrong');
  await estate.push('other', [{ class: 'Device', key: 'x', attributes: { SerialNumber: 'SER-A1' } }]);
  await estate.push('assets', row('ann'));
  const { run } = await estate.push('assets', row('bob'));
  await edit('right');
  await estate.call('replay', { source: 'assets' });
  t.match(await estate.decide('revert', { runs: [run] }), { retired: 0, joined: 0, split: 0 });
  t.same(await estate.groups(), ['assets:pc', 'other:x']);
});

t.test('a replay honours it, and one since the run is done again', async (t) => {
  const mapping = (more = '') => `<integration><target_entities><source_instance query-name="*">
    <target_entity name="Device" key="Root['id']"><target_mapping name="HostName" value="Root['id']"/>
    <target_mapping name="Owner" value="Root['owner']"/>${more}</target_entity>
  </source_instance></target_entities></integration>`;
  const estate = new Estate(t);
  t.teardown(() => estate.close());
  const edit = (more) =>
    estate.write('assets.xml', mapping(more)) && estate.reopen({ assets: { mapping: 'assets.xml' } });
  const attributes = async () => (await estate.ci('assets:pc')).attributes;
  await edit();
  await estate.push('assets', [{ id: 'pc', owner: 'ann', site: 'right' }]);
  const { run } = await estate.push('assets', [{ id: 'pc', owner: 'wrong', site: 'wrong' }]);
  await edit(`<target_mapping name="Location" value="Root['site']"/>`);
  await estate.call('replay', { source: 'assets' });
  const tried = (name, input) => estate.decide(name, { ...input, dryRun: true, withVersion: true });
  const refusal = { code: 'CONFLICT', message: /mapping of assets has changed/ };
  const { version: basedOn } = await tried('revert', { runs: [run] });
  await edit();
  await t.rejects(estate.decide('revert', { runs: [run], basedOn }), refusal);
  await edit(`<target_mapping name="Location" value="Root['site']"/>`);
  const reverted = await estate.decide('revert', { runs: [run], basedOn });
  t.match(reverted, { warnings: [/replayed again/], received: 1, updated: 1, unchanged: 0 });
  const { id } = reverted.decision;
  const { version } = await tried('decision-withdraw', { id });
  t.strictSame(await attributes(), { HostName: 'pc', Owner: 'ann', Location: 'right' });
  await edit(`<target_mapping name="Description" value="Root['site']"/>`);
  await t.rejects(estate.decide('decision-withdraw', { id, basedOn: version }), refusal);
  await estate.call('replay', { source: 'assets' });
  t.strictSame(await attributes(), { HostName: 'pc', Owner: 'ann', Description: 'right' });

  const again = await estate.push('assets', [{ id: 'pc', owner: 'ann', site: 'right' }]);
  const { version: unreplayed } = await tried('revert', { runs: [again.run] });
  await edit();
  await estate.call('replay', { source: 'assets' });
  await t.rejects(estate.decide('revert', { runs: [again.run], basedOn: unreplayed }), /assets has been replayed/);
  t.match(await tried('revert', { runs: [again.run] }), { items: { length: 0 }, received: 1, updated: 0 });
});

t.test('it reaches back to values whose own run has left staging', async (t) => {
  const estate = await loaded(t);
  const before = await estate.active();
  estate.clockOffset = 40 * DAY;
  const bad = await estate.push('assets', shiftedSerials);
  t.equal((await estate.call('staging-list')).items.length, 1);
  await estate.revert(bad);
  t.strictSame(await estate.active(), before);
});

t.test('refusals name their cause', async (t) => {
  const estate = await loaded(t);
  const [old, other] = [await estate.push('desk', [scanned(30)]), await estate.push('assets', many(20, booked))];
  await t.rejects(estate.revert({ run: 17 }), { code: 'NOT_FOUND' });
  await t.rejects(estate.revert(old, other), /are of desk and of assets/);
  const { decision } = await estate.revert(old);
  await t.rejects(estate.revert(old), /reverted already, by d-1/);
  await estate.call('source-remove', { source: 'assets' });
  await t.rejects(estate.revert(other), /assets was removed after it/);
  estate.clockOffset = 40 * DAY;
  await estate.agent.sync.expireStaging();
  await t.rejects(estate.decide('decision-withdraw', { id: decision.id }), /has left staging/);
  t.strictSame(await estate.faults(), []);
});

t.test('from the command line', async (t) => {
  const site = new CommandSite(t);
  site.configure({ sources: { assets: { type: 'file' } } });
  const push = (Owner) => site.json('push', 'assets', site.write('a.jsonl', toJsonLines([booked(1, { Owner })])));
  await push('ann');
  const { run } = await push('wrong');
  t.match(
    await site.run('revert', `${run}`, '--dry-run'),
    /Owner: "wrong" -> "ann".*dry run.*1 to update\n +Owner: 1 changed\n$/s,
  );
  t.match(await site.run('revert', `${run}`, '--why', 'Old file'), /d-1: revert run \d+ of assets; 1 record changed/);
  t.match(await site.run('staging', 'list'), new RegExp(`${run}.*a\\.jsonl +reverted`));
  t.match(await site.attempt('revert', 'yesterday'), { code: 2, stderr: /A run is a number/ });
});

t.test('several runs in a row', async (t) => {
  const estate = await loaded(t);
  const runs = [];
  for (const n of [31, 32, 33, 34]) runs.push((await estate.push('desk', [scanned(n)])).run);
  for (const range of [
    { runs: [runs[0], runs[3]], through: runs[1] },
    { runs: [runs[2]], through: runs[0] },
  ])
    await t.rejects(estate.decide('revert', range), /A range is one run/);
  await estate.decide('revert', { runs: [runs[0]], through: runs[2] });
  t.strictSame(
    (await estate.groups()).filter((group) => group.startsWith('desk')),
    ['desk:s34'],
  );
});

/** Stages a run of one row, which ends only after `meanwhile`. */
const stage = ({ agent }, source, row, meanwhile) =>
  agent.staging.stage(source, { snapshot: false, describeFailure: String }, async ({ append }) => {
    await append({ name: `${source}.jsonl`, format: 'json-lines', records: 1, position: 1, body: toJsonLines([row]) });
    await meanwhile?.();
  });

t.test('runs that overlap count in the order of their ends', async (t) => {
  const estate = await loaded(t);
  estate.clockOffset = 20 * DAY;
  let inner;
  const outer = await stage(estate, 'desk', scanned(31), async () => {
    inner = await stage(estate, 'desk', scanned(32));
    await stage(estate, 'desk', scanned(33));
  });
  await stage(estate, 'desk', scanned(34));
  await estate.agent.sync.catchUp();
  estate.clockOffset = 32 * DAY;
  t.equal((await estate.agent.sync.expireStaging()).length, 2);
  await estate.decide('revert', { runs: [outer.id], through: inner.id });
  t.strictSame(
    (await estate.groups()).filter((group) => group.startsWith('desk')),
    ['desk:s34'],
  );
});

t.test('an approved retirement leads to its run', async (t) => {
  const estate = await loaded(t);
  const { run } = await estate.push('assets', many(5, booked));
  await estate.decide('review-approve', { id: (await estate.review('retirement'))[0].id });
  t.match((await estate.call('changes', { run, source: 'assets' })).items, {
    length: 15,
    0: { cause: `by run ${run}` },
  });
  t.match((await estate.call('changes', { ci: 'pc9', run })).items, { length: 1 }, 'and a CI can be named');
});

t.test('after a replay that cannot be done again', async (t) => {
  const mapping = (
    owner,
    key = 'id',
    query = '*',
  ) => `<integration><target_entities><source_instance query-name="${query}">
    <target_entity name="Device" key="Root['${key}']"><target_mapping name="HostName" value="Root['name']"/>
    <target_mapping name="Owner" value="${owner}"/></target_entity>
  </source_instance></target_entities></integration>`;
  const row = (id, owner) => ({ id, name: `pc-${id}`, owner });
  async function replayed(t, key) {
    const estate = new Estate(t);
    t.teardown(() => estate.close());
    const edit = (...how) =>
      estate.write('assets.xml', mapping(...how)) && estate.reopen({ assets: { mapping: 'assets.xml' } });
    await edit("'' + Root['owner'].toInteger()");
    await estate.push('assets', [row('a', '07'), row('b', 'bob')]);
    estate.clockOffset = 20 * DAY;
    const { run } = await estate.push('assets', [row('c', '09'), row('d', 'dan')]);
    await edit("Root['owner']", key);
    await estate.call('replay', { source: 'assets' });
    return { estate, edit, revert: () => estate.decide('revert', { runs: [run] }) };
  }
  const expire = (estate) => Object.assign(estate, { clockOffset: 32 * DAY }).agent.sync.expireStaging();

  const { estate, revert } = await replayed(t);
  await expire(estate);
  await revert();
  const ownersIn = async (estate) =>
    (await estate.cis()).filter(({ status }) => status === 'active').map(({ attributes }) => attributes.Owner);
  t.strictSame(await ownersIn(estate), ['07', 'bob'], 'what it made of other runs stays');

  const discarded = await replayed(t);
  const { id } = (await discarded.estate.call('staging-list')).items.at(-1);
  await discarded.edit("Root['owner']", 'id', 'odd');
  await discarded.estate.call('staging-discard', { id });
  await discarded.edit("Root['owner']", 'id', '*');
  await discarded.revert();
  t.strictSame(await ownersIn(discarded.estate), ['07', 'bob'], 'also if they were discarded');

  const nested = new Estate(t);
  t.teardown(() => nested.close());
  const remap = (owner) =>
    nested.write('assets.xml', mapping(owner)) && nested.reopen({ assets: { mapping: 'assets.xml' } });
  await remap("'' + Root['owner'].toInteger()");
  await nested.push('assets', [row('a', '07')]);
  const outer = await stage(nested, 'assets', row('c', '09'), async () => {
    await stage(nested, 'assets', row('a', '08'));
    nested.clockOffset = 20 * DAY;
  });
  await nested.agent.sync.catchUp();
  await remap("Root['owner']");
  await nested.call('replay', { source: 'assets' });
  await expire(nested);
  await nested.decide('revert', { runs: [outer.id] });
  t.strictSame(await ownersIn(nested), ['08'], 'also of a run that came and went while this one was being staged');

  const rekeyed = await replayed(t, 'name');
  await expire(rekeyed.estate);
  await t.rejects(rekeyed.revert(), /with other keys/);
  const removed = await replayed(t);
  await removed.estate.reopen({});
  await t.rejects(removed.revert(), /has left the configuration/);
});
