// node test/reference/search.js FIRST-SEED COUNT [whole|machines|brake|reverts|undoing]
// Holds the engine, or the whole agent, to the reference, and shrinks each history that fails.
// With `machines`, it holds the engine's replays to histories of known machines, and with `reverts` its reverts to
// histories that never had the run.

import { EngineInMemory } from './engine-in-memory.js';
import { brakedHistoryOf, historyOf, smallerThan } from './histories.js';
import { machineHistoryOf, tryMachineHistory } from './known-machines.js';
import { revertHistoryOf, tryReverts, tryUndoing } from './reverts.js';
import { tryHistory } from './trial.js';
import { WholeAgent } from './whole-agent.js';

const Agent = process.argv[4] === 'whole' ? WholeAgent : EngineInMemory;

const KINDS = {
  machines: [machineHistoryOf, tryMachineHistory],
  brake: [brakedHistoryOf, tryHistory],
  reverts: [revertHistoryOf, tryReverts],
  undoing: [historyOf, tryUndoing],
};
const [generate, attempt] = KINDS[process.argv[4]] ?? [historyOf, tryHistory];

const failureOf = (steps, seed) =>
  attempt(new Agent({ throws: seed % 4 }), steps).then(
    () => undefined,
    (error) => error,
  );

async function shrink(steps, seed, error) {
  for (let isSmaller = true; isSmaller; ) {
    isSmaller = false;
    steps = steps.slice(0, (error.step ?? Infinity) + 1);
    // Going on from where the last success was spares trying the same removals over and over.
    for (let at = 0, candidates = [...smallerThan(steps)]; at < candidates.length; ) {
      const found = await failureOf(candidates[at], seed);
      if (!found) at += 1;
      else {
        [steps, error, isSmaller] = [candidates[at], found, true];
        candidates = [...smallerThan(steps)];
      }
    }
  }
  return { steps, error };
}

const [first = 1, count = 1000] = process.argv.slice(2).map(Number);
let failed = 0;
for (let seed = first; seed < first + count; seed++) {
  const history = generate(seed);
  const failure = await failureOf(history, seed);
  if (!failure) continue;
  failed += 1;
  const { steps, error } = await shrink(history, seed, failure);
  console.log(`Seed ${seed}:\n${steps.map((step) => `  ${JSON.stringify(step)},\n`).join('')}${error.stack}\n`);
}
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
