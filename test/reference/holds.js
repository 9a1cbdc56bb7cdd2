import { historyOf } from './histories.js';
import { tryHistory } from './trial.js';

/** Asserts a trial for each seed, and gives the sum of what the trials have counted. */
export async function holds(t, Agent, first, count, generate = historyOf, attempt = tryHistory) {
  let sum = 0;
  for (let seed = first; seed < first + count; seed++) {
    const trial = attempt(new Agent({ throws: seed % 4 }), generate(seed));
    await t.resolves(trial, `seed ${seed}`);
    sum += await trial.catch(() => 0);
  }
  return sum;
}
