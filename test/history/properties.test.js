// Seeded histories. ROUNDS and SEED search further.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { UsageError } from '../../dist/agent/support/errors.js';
import { projectRoot } from '../support/command.js';
import { refOf } from '../support/estate.js';
import { history, SOURCES } from '../support/histories.js';
import { DatedEstate, day } from './dated-estate.js';

const ROUNDS = Number(process.env.ROUNDS) || 6;
const SEED = Number(process.env.SEED) || 1;

const stockModel = readFileSync(join(projectRoot, 'mappings/model.xml'), 'utf8');
const otherModel = stockModel.replace('<ignore-list name="serials">', '$&<value>SER-A1</value><value>SER-X17</value>');

const ACTS = {
  join: (estate, { ref }) => estate.decide('join', { refs: [ref(), ref()] }),
  split: (estate, { ref }) => estate.decide('split', { ref: ref() }),
  pin: (estate, { ref, pick }) =>
    estate.decide('pin', { ref: ref(), attribute: 'OsName', value: pick(['AIX', 'BSD']) }),
  withdraw: (estate, { pick }) => estate.decide('decision-withdraw', { id: pick(['d-1', 'd-2', 'd-3']) }),
  replay: (estate, { pick }) => estate.call('replay', { source: pick(Object.keys(SOURCES)) }),
  async revert(estate, { pick }) {
    const runs = [pick((await estate.call('staging-list')).items)?.id ?? 0];
    return estate.decide('revert', { runs });
  },
  async approve(estate, { pick }) {
    return estate.decide('review-approve', { id: pick(await estate.review('retirement'))?.id ?? 'none' });
  },
  model(estate, { pick }) {
    estate.write('mappings/model.xml', pick([otherModel, otherModel, stockModel]));
    return estate.call('model-apply');
  },
};

const act = fc.record({ name: fc.constantFrom(...Object.keys(ACTS)), dice: fc.infiniteStream(fc.noBias(fc.nat(999))) });
const story = fc.tuple(history, history, fc.infiniteStream(fc.noBias(act)));

/** Each run is followed by an act of a person. `afterEach` is told its name, unless it was refused. */
async function play(estate, [first, second, acts], nextDay, afterEach) {
  estate.write('mappings/model.xml', stockModel);
  await estate.reopen();
  for (const { source, rows } of [...first, ...second]) {
    await estate.on(nextDay()).push(source, rows).catch(refused);
    await afterEach('push');
    const { name, dice } = acts.next().value;
    const pick = (items) => items[dice.next().value % items.length];
    const refs = (await estate.cis()).flatMap(({ members }) => members.map(refOf));
    const done = await ACTS[name](estate.on(nextDay()), { pick, ref: () => pick(refs) ?? 'none' }).catch(refused);
    if (done) await afterEach(name);
  }
}

function refused(error) {
  if (!(error instanceof UsageError)) throw error;
}

const eachStory = (t, check) =>
  fc
    .sample(fc.noBias(story), { seed: SEED, numRuns: ROUNDS })
    .map((one, round) => t.test(`round ${round}`, { timeout: 0 }, (t) => check(t, one)));

t.test('the past is told as it was', { timeout: 0 }, async (t) => {
  const seen = new Set();
  const check = async (t, story) => {
    const estate = await DatedEstate.open(t, SOURCES);
    const exports = [[day(0), []]];
    await play(
      estate,
      story,
      () => estate.days + 0.5,
      async (name) => {
        const cis = await estate.cis();
        if (JSON.stringify(cis) !== JSON.stringify(exports.at(-1)[1])) seen.add(name);
        exports.push([day(estate.days), cis]);
      },
    );
    for (const [step, [at, cis]] of exports.entries()) {
      assert.deepEqual(await estate.cisAt(at), cis, `export at ${at}`);
      assert.deepEqual(
        attributesAfter(await estate.changes({ until: at }), cis),
        cis.map(({ attributes }) => attributes),
      );
      const next = exports[step + 1]?.[1] ?? [];
      // Once for each state of a CI, just before its end.
      for (const ci of cis.filter((one) => !next.some((later) => isDeepStrictEqual(later, one)))) {
        for (const ref of [ci.id, ...ci.members.map(refOf)]) {
          const { found } = await estate.call('explain-past', { ref, at });
          assert.deepEqual(
            found.map((one) => one.ci),
            [ci],
          );
        }
      }
    }
    for (const { op } of await estate.changes()) seen.add(`op ${op}`);
    t.same(await estate.inconsistencies(), []);
  };
  await Promise.all(eachStory(t, check));
  const wanted = ['join', 'split', 'pin', 'revert', 'model', 'withdraw', 'op join', 'op retire'];
  t.same(
    wanted.filter((name) => !seen.has(name)),
    [],
    'each kind of cause has changed a CI',
  );
});

/** The attributes of `cis` as a reader of `changes` would have them. */
function attributesAfter(changes, cis) {
  const all = new Map();
  for (const { ci, op, fields } of changes) {
    if (op === 'create') all.set(ci, {});
    const attributes = all.get(ci);
    for (const { field, from, to } of fields.filter(({ field }) => !field.startsWith('('))) {
      assert.deepEqual(from, attributes[field] ?? null);
      if (to === null) delete attributes[field];
      else attributes[field] = to;
    }
  }
  return cis.map(({ id }) => all.get(id));
}

t.test('freeing leaves a sound store, on which all work goes on', { timeout: 0 }, async (t) => {
  let freed = 0;
  const check = async (t, story) => {
    const settings = { staging: { retention: '3d' }, history: { retention: '5d', freeMissingAfter: '1d' } };
    const estate = await DatedEstate.open(t, SOURCES, settings);
    const everFreed = new Set();
    await play(
      estate,
      story,
      () => estate.days + 1,
      async () => {
        assert.deepEqual(await estate.inconsistencies(), []);
        assert.deepEqual(await estate.review('failed'), []);
        const cis = await estate.cis();
        const ids = cis.map(({ id }) => id);
        assert.deepEqual(
          cis.flatMap(({ relations }) => relations).filter(({ to }) => !ids.includes(to)),
          [],
        );
        assert.deepEqual(
          ids.filter((id) => everFreed.has(id)),
          [],
        );
        assert.deepEqual(await estate.cisAt(day(estate.days)), cis);
        const state = estate.agent.store.live();
        for (let id = 1; id <= state.totals.cis; id++) if (state.cis.isFreed(id)) everFreed.add(`ci-${id}`);
        for (const ref of ids) await estate.call('explain', { ref });
        await estate.call('ci-list', { search: 'web' });
        await estate.call('decision-list');
        await estate.call('review-list', { detailed: true });
        await estate.changes();
      },
    );
    freed += everFreed.size;
    t.pass();
  };
  await Promise.all(eachStory(t, check));
  t.ok(freed >= ROUNDS, `${freed} CIs were freed`);
});
