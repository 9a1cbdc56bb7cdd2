// For a longer search, see test/reference/search.js.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { EngineInMemory } from './engine-in-memory.js';
import { holds } from './holds.js';
import { machineHistoryOf, tryMachineHistory } from './known-machines.js';
import { tryHistory } from './trial.js';
import { WholeAgent } from './whole-agent.js';

const found = JSON.parse(readFileSync(new URL('found.json', import.meta.url), 'utf8'));

t.test('histories that once went wrong', async (t) => {
  for (const [name, steps] of Object.entries(found)) await t.resolves(tryHistory(new WholeAgent(), steps), name);
});

t.test('the engine agrees with the reference', { timeout: 0 }, (t) => holds(t, EngineInMemory, 1, 200));

t.test('so does the whole agent, on LevelDB', { timeout: 0 }, (t) => holds(t, WholeAgent, 1001, 25));

t.test('no replay turns a CI into another machine, or loses a value', { timeout: 0 }, async (t) => {
  for (let seed = 1; seed <= 300; seed++)
    await t.resolves(tryMachineHistory(new EngineInMemory(), machineHistoryOf(seed)), `seed ${seed}`);
});
