// ROUNDS=200 SEED=7 node test/daemon/crash-undo.test.js searches further.

import fc from 'fast-check';
import t from 'tap';
import { toJsonLines } from '../support/command.js';
import { badRuns, story } from '../support/crash-story.js';
import { differences, fraction, Victim } from '../support/crash-victim.js';

const ROUNDS = Number(process.env.ROUNDS ?? 4);
const SEED = Number(process.env.SEED ?? 1);

t.setTimeout(600_000 + ROUNDS * 30_000);

const pushing = ({ source, rows }) => ({
  phase: 'ingest',
  prepare(site) {
    site.write(`${source}.jsonl`, toJsonLines(rows));
    return { source, isDone: (lives) => lives.some(({ acknowledged }) => acknowledged) };
  },
});

const deciding = (commandFor, isMade) => ({
  phase: 'decision',
  prepare: async (site) => ({
    command: await commandFor(site),
    isDone: async () => isMade(await site.list('decision-list')),
  }),
});

const itemOf = async (site) => (await site.list('review-list', { kind: 'mass-change' }))[0].id;
const badRunOf = async (site) => `${(await site.list('decision-list'))[0].summary.match(/\d+/)}`;

/** Those with a name are killed. */
const STEPS = [
  pushing(story[0]),
  pushing(story[1]),
  { name: 'the hold', ...pushing(badRuns[0]) },
  {
    name: 'the approval',
    ...deciding(
      async (site) => ['review', 'approve', await itemOf(site)],
      ({ length }) => length === 1,
    ),
  },
  pushing(badRuns[1]),
  {
    name: 'the revert',
    ...deciding(
      async (site) => [
        'revert',
        await badRunOf(site),
        `${(await site.json('staging', 'list', 'assets'))
          .map(({ id }) => id)
          .sort()
          .at(-1)}`,
      ],
      ({ length }) => length === 2,
    ),
  },
  {
    name: 'its withdrawal',
    ...deciding(
      () => ['decision', 'withdraw', 'd-2'],
      ([, { withdrawn }]) => withdrawn,
    ),
  },
];

const open = (t) => Victim.open(t, { retention: '30d' });
/** A push that is repeated after a kill leaves one more run in staging. */
const outcomeOf = async (site) => ({ ...(await site.outcome('idle')), staged: [] });

const calm = await open(t);
const undisturbed = [];
for (const { prepare } of STEPS) {
  const { source, command } = await prepare(calm);
  const { moments } = await calm.live(source, { command });
  undisturbed.push({ moments, outcome: await outcomeOf(calm) });
}

await t.test('undisturbed, the run is held, applied, reverted and applied again', async (t) => {
  const [, good, held, applied, later, reverted, withdrawn] = undisturbed.map(({ outcome }) => outcome);
  const active = ({ cis }) => cis.filter((ci) => JSON.parse(ci).status === 'active');
  t.strictSame(held.cis, good.cis);
  t.ok(held.review.some((item) => item.includes('mass-change')));
  t.ok(active(applied).filter((ci) => !good.cis.includes(ci)).length > 1000);
  t.strictSame(differences({ cis: active(reverted) }, { cis: active(good) }), []);
  t.strictSame(differences({ cis: active(withdrawn) }, { cis: active(later) }), []);
});

const dice = fc.tuple(...STEPS.map(() => fc.tuple(fraction, fraction)));
const numRuns = Math.ceil(ROUNDS / STEPS.filter(({ name }) => name).length);

for (const [telling, rounds] of fc.sample(dice, { seed: SEED, numRuns }).entries()) {
  t.test(`seed ${SEED}, telling ${telling + 1}`, async (t) => {
    const site = await open(t);
    for (const [at, { name, phase, prepare }] of STEPS.entries()) {
      const [[first, second], { moments, outcome }] = [rounds[at], undisturbed[at]];
      const { source, command, isDone } = await prepare(site);
      const lives = [];
      const live = async (kill) =>
        lives.push(await ((await isDone(lives)) ? site.live('idle', { kill }) : site.live(source, { command, kill })));
      if (name) {
        await live({ phase, moment: 1 + Math.floor(first * moments[phase]) });
        t.ok(lives[0].killed, `${name} is killed`);
        await live({ moment: 1 + Math.floor(second ** 3 * moments.any) });
      }
      if (!(await isDone(lives))) await live();
      const account = lives.flatMap(({ killed }) => (killed ? `${killed.phase} (${killed.what})` : [])).join(', then ');
      if (!t.strictSame(differences(await outcomeOf(site), outcome), [], `${name ?? 'a run'} ${account}`)) return;
    }
  });
}
