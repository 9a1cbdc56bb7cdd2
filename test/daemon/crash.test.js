// ROUNDS=200 SEED=7 node test/daemon/crash.test.js searches further.

import fc from 'fast-check';
import t from 'tap';
import { toJsonLines } from '../support/command.js';
import { story } from '../support/crash-story.js';
import { differences, fraction, Victim } from '../support/crash-victim.js';

const ROUNDS = Number(process.env.ROUNDS ?? 7);
const SEED = Number(process.env.SEED ?? 1);
const PHASES = ['staging', 'ingest', 'resolve', 'delivery', 'retention'];

t.setTimeout(600_000 + ROUNDS * 30_000);
t.jobs = 2;

const undisturbed = [];
const calm = await Victim.open(t, { withServiceNow: true });
for (const { source, rows } of story) {
  calm.write(`${source}.jsonl`, toJsonLines(rows));
  undisturbed.push({ moments: (await calm.live(source)).moments, outcome: await calm.outcome() });
}

await t.test('the undisturbed runs do all that a kill could spoil', async (t) => {
  const kinds = calm.journal().map(({ op, mergedInto }) => (mergedInto ? 'join' : op));
  t.strictSame([...new Set(kinds)].sort(), ['create', 'join', 'retire', 'update']);
  const { review, smaxRecords, smaxRelations, cmdb_ci, cmdb_rel_ci } = undisturbed.at(-1).outcome;
  t.ok(review.length > 0 && smaxRecords.length > 1000 && smaxRelations.length > 0);
  t.ok(cmdb_ci.length > 1000 && cmdb_rel_ci.length > 0);
  for (const { moments } of undisturbed) t.hasProps(moments, PHASES);
});

const dice = fc.record({
  phases: fc.noBias(fc.shuffledSubarray(PHASES, { minLength: PHASES.length })),
  rounds: fc.tuple(...story.map(() => fc.tuple(fraction, fraction, fraction))),
});
const kills = [];

// A round is one run of the story: killed, killed again as it recovers, finished, and compared.
const tellings = fc.sample(dice, { seed: SEED, numRuns: Math.ceil(ROUNDS / story.length) });
const told = tellings.map(({ phases, rounds }, telling) =>
  t.test(`seed ${SEED}, from round ${telling * story.length + 1} on`, async (t) => {
    const site = await Victim.open(t, { isFetched: telling % 2 === 1, withServiceNow: true });
    for (const [step, { source, rows }] of story.slice(0, ROUNDS - telling * story.length).entries()) {
      // Sources differ only in staging, so each kind that fetches is killed there at least once.
      const phase = telling === 1 && step < 2 ? 'staging' : phases[step];
      const [[first, second, manner], { moments, outcome }] = [rounds[step], undisturbed[step]];
      site.write(`${source}.jsonl`, toJsonLines(rows));
      const lives = [await site.live(source, { kill: { phase, moment: 1 + Math.floor(first * moments[phase]) } })];
      const owed = () => (lives.some(({ acknowledged }) => acknowledged) ? 'idle' : source);
      // Early moments are those of the recovery itself.
      const kill = { moment: 1 + Math.floor(second ** 3 * moments.any) };
      lives.push(await site.live(owed(), { kill, asDaemon: manner < 0.4 }));
      const found = await site.outcome(lives[1].killed && owed());

      const hits = lives.flatMap(({ killed }, life) => (killed ? { ...killed, inRecovery: life > 0 } : []));
      kills.push(...hits);
      const account = hits.map(({ phase, what }) => `${phase} (${what})`).join(', then in ');
      if (!t.strictSame(differences(found, outcome), [], `run ${step + 1}, killed in ${account}`)) return;
    }
  }),
);
await Promise.all(told);

t.test('every phase was hit', async (t) => {
  for (const phase of PHASES) {
    const hits = kills.filter((kill) => kill.phase === phase);
    const later = hits.filter(({ inRecovery }) => inRecovery).length;
    t.ok(hits.length > 0, `${phase}: ${hits.length - later} kills, and ${later} during a recovery`);
  }
  t.ok(
    kills.some(({ inRecovery }) => inRecovery),
    'and so was a recovery',
  );
});
