import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { UsageError } from '../../dist/agent/support/errors.js';
import { toJsonLines } from '../support/command.js';
import { Estate, levelStoreOf, refOf } from '../support/estate.js';
import { history, observe, replayJournal, SOURCES } from '../support/histories.js';

// For a longer search: ROUNDS=2000 SEED=7 node test/identity/properties.test.js
const numRuns = Number(process.env.ROUNDS ?? 12);
const seed = Number(process.env.SEED ?? 20_261_231);
t.setTimeout(0);

/** Each round gets fresh estates, which are closed as soon as it ends. */
function property(name, arbitraries, check) {
  t.test(name, { timeout: 0 }, async (t) => {
    const round = async (...values) => {
      const teardowns = [];
      try {
        await check(() => Estate.open({ teardown: (teardown) => teardowns.unshift(teardown) }, SOURCES), ...values);
      } finally {
        for (const teardown of teardowns) await teardown();
      }
    };
    await t.resolves(
      fc.assert(fc.asyncProperty(...arbitraries, round), {
        seed,
        numRuns,
        endOnFailure: true,
        includeErrorInReport: true,
      }),
    );
  });
}

const countsOf = ({ warnings, targets, items, files, dryRun, run, ...counts }) => counts;
const timeless = (lines) => lines.map(({ at, cause, ...line }) => line);

property(
  'record order and chunk size do not matter',
  [history, fc.infiniteStream(fc.nat())],
  async (open, runs, numbers) => {
    const [plain, shuffled] = [await open(), await open()];
    const names = [new Map(), new Map()];
    for (const { source, rows } of runs) {
      const expected = await plain.push(source, rows);
      const order = rows.map((row) => [numbers.next().value, row]).sort(([x], [y]) => x - y);
      // Each file starts a chunk of its own.
      const files = [[], [], []];
      for (const [number, row] of order) files[number % files.length].push(row);
      for (const [position, part] of files.entries()) shuffled.write(`${position}.jsonl`, toJsonLines(part));
      const actual = await shuffled.call('push', { source }, ['0.jsonl', '1.jsonl', '2.jsonl']);
      assert.deepEqual(await observe(shuffled, names[1]), await observe(plain, names[0]));
      assert.deepEqual(countsOf(actual), countsOf(expected));
    }
  },
);

property('the same input twice writes nothing', [history], async (open, runs) => {
  const estate = await open();
  for (const { source, rows } of runs) {
    await estate.push(source, rows);
    const before = [estate.journal(), await observe(estate)];
    const { created, updated, retired } = await estate.push(source, rows);
    assert.deepEqual([estate.journal(), await observe(estate)], before);
    assert.deepEqual([created, updated, retired], [0, 0, 0]);
  }
});

property(
  'no CI holds two live keys of one source, no record is lost, and the journal tells the truth',
  [history],
  async (open, runs) => {
    const estate = await open();
    for (const { source, rows } of runs) {
      const report = await estate.push(source, rows);
      const { received, created, updated, unchanged, held, rejected, skipped } = report;
      assert.deepEqual(
        [received, created + updated + unchanged + held + rejected + skipped],
        [rows.length, rows.length],
      );

      const cis = await estate.cis();
      for (const { members } of cis) assert.equal(new Set(members.map((member) => member.source)).size, members.length);
      const heldBy = ({ kind, records, waiting = [] }) =>
        /^(ambiguous|unidentifiable)$/.test(kind) ? records[0] : waiting;
      const heldRefs = [...new Set((await estate.review()).flatMap(heldBy))];
      const accounted = [...cis.flatMap(({ members }) => members.map(refOf)), ...heldRefs];
      const status = await estate.call('status');
      assert.equal(new Set(accounted).size, accounted.length);
      assert.equal(
        accounted.length,
        status.sources.reduce((sum, { records }) => sum + records, 0),
      );
      assert.deepEqual([status.held, status.cis.active + status.cis.missing], [heldRefs.length, cis.length]);
      assert.deepEqual(replayJournal(estate.journal()), cis);
    }
  },
);

property('a dry run equals the real run, and leaves no trace', [history], async (open, runs) => {
  const estate = await open();
  for (const { source, rows } of runs) {
    const look = async () => [
      estate.journal(),
      await estate.cis(),
      await estate.review(),
      (await estate.call('staging-list')).items,
    ];
    const before = await look();
    const dry = await estate.push(source, rows, { dryRun: true });
    assert.deepEqual(await look(), before);
    assert.deepEqual(countsOf(dry), countsOf(await estate.push(source, rows)));

    const written = estate.journal().slice(before[0].length);
    assert.deepEqual(dry.items.map(({ id }) => id).sort(), written.map(({ id }) => id).sort());
    for (const { id, fields } of dry.items) {
      const { attributes } = written.find((line) => line.id === id);
      for (const { field, to } of fields) if (!field.startsWith('(')) assert.deepEqual(attributes[field] ?? null, to);
    }
  }
});

property(
  'a replay with the same mapping changes nothing, nor does identifying everything anew',
  [history],
  async (open, runs) => {
    const estate = await open();
    for (const { source, rows } of runs) await estate.push(source, rows);
    const before = [estate.journal(), await observe(estate)];
    for (const source of Object.keys(SOURCES)) {
      const { created, updated } = await estate.call('replay', { source });
      assert.deepEqual([estate.journal(), await observe(estate), created, updated], [...before, 0, 0]);
    }
    await estate.call('model-apply');
    assert.deepEqual([estate.journal(), await observe(estate)], before);
  },
);

property(
  'a failure at any write ends, after a restart, as an undisturbed run does',
  [history, fc.infiniteStream(fc.nat(14))],
  async (open, runs, numbers) => {
    const [calm, troubled] = [await open(), await open()];
    for (const { source, rows } of runs) {
      await calm.push(source, rows);
      const store = levelStoreOf(troubled.agent);
      const write = store.write.bind(store);
      let writesLeft = numbers.next().value;
      store.write = (writes) => (writesLeft-- > 0 ? write(writes) : Promise.reject(new Error('The disk is gone.')));
      await troubled.push(source, rows).catch((error) => assert.match(error.message, /disk is gone/));
      await troubled.reopen();
      await troubled.agent.sync.catchUp();
      await troubled.agent.targets.deliver(troubled.agent.targets.require('journal'), { insist: true });
      assert.deepEqual(
        [timeless(troubled.journal()), await observe(troubled)],
        [timeless(calm.journal()), await observe(calm)],
      );
    }
  },
);

property(
  'only a person joins two keys of one source, and decisions last',
  [history, fc.infiniteStream(fc.nat())],
  async (open, runs, numbers) => {
    const estate = await open();
    const pick = (items) => items[numbers.next().value % items.length];
    for (const { source, rows } of runs) {
      await estate.push(source, rows);
      const refs = (await estate.cis()).flatMap(({ id, members }) => [id, ...members.map(refOf)]);
      const [name, input] = pick([
        ['split', { ref: pick(refs) }],
        ['join', { refs: [pick(refs), pick(refs)] }],
        ['pin', { ref: pick(refs), attribute: 'Description', value: 'pinned' }],
        ['review-approve', { id: pick(await estate.review())?.id }],
        ['decision-withdraw', { id: pick((await estate.call('decision-list')).items)?.id }],
      ]);
      const made = await estate.decide(name, input).catch((error) => assert.ok(error instanceof UsageError, error));
      const ciOf = async (ref) => (await estate.call('explain', { ref })).found[0].ci;
      if (made && name === 'join') assert.equal((await ciOf(input.refs[0])).id, (await ciOf(input.refs[1])).id);
      if (made && name === 'pin') assert.equal((await ciOf(input.ref)).attributes.Description, 'pinned');
      if (made && name === 'split' && input.ref.includes(':')) {
        const { members } = await ciOf(input.ref);
        assert.ok(
          !members.some((member) => made.decision.summary.split(' from ')[1].split(', ').includes(refOf(member))),
        );
      }

      const cis = await estate.cis();
      for (const { id, members } of cis) {
        if (new Set(members.map((member) => member.source)).size === members.length) continue;
        assert.ok((await estate.call('explain', { ref: id })).found[0].decisions.some(({ kind }) => kind === 'join'));
      }
      assert.deepEqual(replayJournal(estate.journal()), cis);
    }
    const before = [estate.journal(), await observe(estate)];
    for (const source of Object.keys(SOURCES)) await estate.call('replay', { source });
    await estate.call('model-apply');
    assert.deepEqual([estate.journal(), await observe(estate)], before);
  },
);
