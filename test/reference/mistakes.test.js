// For a longer search, see test/reference/search.js.
import t from 'tap';
import { EngineInMemory } from './engine-in-memory.js';
import { brakedHistoryOf, historyOf } from './histories.js';
import { holds } from './holds.js';
import { revertHistoryOf, tryReverts, tryUndoing } from './reverts.js';
import { WholeAgent } from './whole-agent.js';

t.setTimeout(0);

t.test('the change brake agrees with the reference', { timeout: 0 }, async (t) => {
  t.ok((await holds(t, EngineInMemory, 1, 60, brakedHistoryOf)) > 20, 'and has held runs');
  t.ok((await holds(t, WholeAgent, 1001, 8, brakedHistoryOf)) > 0, 'also in the whole agent');
});

t.test('a history with runs reverted ends like one that never had them', { timeout: 0 }, async (t) => {
  t.ok((await holds(t, EngineInMemory, 1, 80, revertHistoryOf, tryReverts)) > 60, 'most CIs could be compared');
  await holds(t, WholeAgent, 1001, 8, revertHistoryOf, tryReverts);
  await holds(t, EngineInMemory, 619, 1, revertHistoryOf, tryReverts);
});

t.test('reverting the last run gives back the ids, and so does withdrawing that', { timeout: 0 }, async (t) => {
  await holds(t, EngineInMemory, 1, 50, historyOf, tryUndoing);
});
