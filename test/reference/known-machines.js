// A check of replays that owes nothing to their rules. The generator knows which machine each row is about, so it can
// tell when a CI turns into another machine, and what each key must hold once the mapping is right.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { attributesOf } from '../../dist/agent/identity/claim.js';
import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { toJsonLines } from '../support/command.js';
import { DAY, uuid } from '../support/estate.js';
import { START } from './histories.js';
import { readerOf } from './inputs.js';

const KEYS = ['h1', 'h2'];
const IDENTIFIERS = ['SerialNumber', 'BiosUuid', 'AssetTag'];
/** Those that can tell the machines apart. The others fuse them in a first load too. */
const SEEING = ['first', 'lenient', 'filtering', 'harmless', 'swapped', 'allSwapped', 'wrongKey'];

const pick = (...values) => fc.constantFrom(...values);
const step = (weight, name, fields) => ({ weight, arbitrary: fc.record({ do: fc.constant(name), ...fields }) });

const event = fc.record({
  key: pick(...KEYS),
  what: pick('whole', 'whole', 'replaced', 'replaced', 'deleted', 'serial', 'notes', 'notes'),
  machine: fc.nat(2),
  isFlawed: pick(false, false, true),
});
const events = fc.array(event, { minLength: 1, maxLength: 3 });

const history = fc.array(
  fc.oneof(
    step(8, 'delta', { events }),
    step(3, 'snapshot', { events }),
    step(2, 'secondFeed', { key: pick(...KEYS) }),
    step(3, 'edit', { mapping: pick(...SEEING, 'wrongColumns', 'withoutSerial'), thenReplay: fc.boolean() }),
    step(1, 'wait', {}),
  ),
  { minLength: 2, maxLength: 9, size: 'max' },
);

/** In every other history, a new machine takes over the name with the key. */
export function machineHistoryOf(seed) {
  const [steps] = fc.sample(history, { seed, numRuns: 1, unbiased: true });
  return seed % 2 === 0 ? [{ do: 'nameByKey' }, ...steps] : steps;
}

const identifiersOf = (machine) => ({ serial: `SER-X${machine}7`, uuid: uuid(machine), tag: `T-${machine}9` });
const machineByValue = new Map(
  [1, 2, 3, 4, 5, 6].flatMap((machine) => Object.values(identifiersOf(machine)).map((value) => [value, machine])),
);
const machinesIn = (attributes) => IDENTIFIERS.flatMap((name) => machineByValue.get(attributes[name]) ?? []);

/** A key is another thing only if its serial and one more identifier change, so without those any record may follow. */
function vaguelyKnownCis(state) {
  const isVague = ({ claim }) => {
    const attributes = attributesOf(state.claims.require(claim));
    return !machineByValue.has(attributes.SerialNumber) || machinesIn(attributes).length < 2;
  };
  const ids = Array.from({ length: state.totals.cis }, (_, at) => at + 1);
  return ids.filter((id) => state.cis.require(id).members.some(isVague)).map((id) => `ci-${id}`);
}

/** What the source really has, and the rows that it sends about that. */
class Truth {
  /** By key: its machine, and all that has been said of that since it was last listed afresh. */
  live = new Map();
  namesFollowKeys = false;
  #notes = 0;

  deltaRow({ key, what, machine, isFlawed }) {
    const before = this.live.get(key);
    const known = this.#follow({ key, what, machine });
    if (!known) return this.#row(key, { gone: true }, isFlawed);
    const notes = { os: `OS-${++this.#notes} of ${known.machine}`, owner: `Owner-${this.#notes} of ${known.machine}` };
    const partial = { notes, serial: { serial: identifiersOf(known.machine).serial } };
    const values = (known === before && partial[what]) || { ...this.#whole(key), ...(what === 'replaced' && notes) };
    Object.assign(known.said, values);
    return this.#row(key, values, isFlawed);
  }

  snapshotRows(changes) {
    // The second feed would keep a dropped key alive, and then not even a first load sees the next machine.
    const isPossible = ({ key, what }) => what !== 'deleted' || !this.live.get(key)?.isInSecondFeed;
    for (const change of changes) if (isPossible(change)) this.#follow(change);
    return [...this.live].map(([key, known]) => {
      known.said = this.#whole(key);
      return this.#row(key, known.said, changes.findLast((change) => change.key === key)?.isFlawed);
    });
  }

  secondFeedRows(key) {
    const known = this.live.get(key);
    if (known) known.isInSecondFeed = true;
    return known ? [this.#row(key, { owner: `Keeper of ${known.machine}` })] : [];
  }

  #follow({ key, what, machine }) {
    const number = 3 * KEYS.indexOf(key) + machine + 1;
    const known = this.live.get(key);
    if (what === 'deleted') this.live.delete(key);
    else if (!known || (what === 'replaced' && known.machine !== number))
      this.live.set(key, { machine: number, said: {} });
    return this.live.get(key);
  }

  #whole(key) {
    const { machine } = this.live.get(key);
    return { ...identifiersOf(machine), name: this.namesFollowKeys ? key : `web${machine}` };
  }

  #row(id, values, isFlawed) {
    return { id, host: KEYS.find((other) => other !== id), ...values, ...(isFlawed && { memory: 'plenty' }) };
  }
}

/**
 * Takes an agent through a history, mends its mapping, and throws if a replay has fused two machines or lost a value.
 * Then it makes some edits and takes each back, which must leave the active CIs as they were.
 */
export async function tryMachineHistory(agent, steps) {
  const truth = new Truth();
  let [time, inForce, hasLostRuns, hasMisread] = [START, 'first', false, false];
  const machinesByCi = () => new Map(agent.journal().map(({ id, attributes }) => [id, machinesIn(attributes)]));
  const activeCis = () =>
    [...new Map(agent.journal().map((line) => [line.id, line])).values()]
      .filter(({ status }) => status === 'active')
      .map(({ id, attributes }) => ({ id, ...attributes }));

  const push = async (snapshot, rows, name = 'one.jsonl') => {
    const chunk = { name, format: 'json-lines', records: rows.length, position: 1 };
    await agent.stage('m', snapshot, [{ ...chunk, body: toJsonLines(rows) }]);
    await agent.catchUp();
  };
  const replay = async (mapping) => {
    const before = machinesByCi();
    for (const id of await agent.read(vaguelyKnownCis)) before.delete(id);
    await agent.replay('m');
    for (const [id, machines] of [...SEEING, 'lenientToo'].includes(mapping) ? machinesByCi() : []) {
      const known = before.get(id) ?? [];
      // A CI that pushes have turned into another machine may become its first one again.
      if (known.length > 0) known.push(...machinesIn(agent.journal().find((line) => line.id === id).attributes));
      const strangers = machines.filter((machine) => known.length > 0 && !known.includes(machine));
      // A row with only a serial passes for an update, once the row that began its machine has expired.
      assert.ok(
        strangers.length <= Number(hasLostRuns),
        `${id} was of the machines ${known}, and is now of ${machines}.`,
      );
    }
    const { length } = agent.journal();
    await agent.replay('m');
    assert.deepEqual(agent.journal().slice(length), []);
  };

  await agent.open(() => time);
  try {
    for (const step of [...steps, { do: 'edit', mapping: 'lenientToo', thenReplay: true }]) {
      time += step.do === 'wait' ? 20 * DAY : 1000;
      if (step.do === 'wait') hasLostRuns = (await agent.expireRuns()).length > 0 || hasLostRuns;
      if (step.do === 'nameByKey') truth.namesFollowKeys = true;
      if (step.do === 'snapshot') await push(true, truth.snapshotRows(step.events));
      if (step.do === 'delta') await push(false, step.events.map(truth.deltaRow, truth));
      if (step.do === 'secondFeed') await push(false, truth.secondFeedRows(step.key), 'two.jsonl');
      if (step.do === 'edit') await agent.edit('m', step.mapping);
      inForce = step.mapping ?? inForce;
      // A change of machine that a push has seen stands, even if it saw it in the wrong columns.
      hasMisread ||= inForce === 'wrongColumns' && step.do === 'delta';
      if (step.thenReplay) await replay(step.mapping);
    }
    for (const [key, { machine, said }] of hasLostRuns || hasMisread ? [] : truth.live) {
      const claim = await agent.read((state) => state.claims.require(state.claimIdOf({ source: 'm', key })));
      const { fields } = readerOf('lenient').read({ id: key, ...said });
      const held = attributesOf(claim);
      assert.deepEqual({ key, gone: claim.gone, ...held, ...fields }, { key, gone: undefined, ...held });
      // The second feed's word on a machine outlives a change that only a superseded snapshot could show.
      const note = steps.some((step) => step.do === 'snapshot') ? /-\d+ of (\d)$/ : / of (\d)$/;
      const notes = Object.values(held).flatMap((value) => note.exec(value)?.[1] ?? []);
      assert.deepEqual(new Set([...machinesIn(held), ...notes.map(Number)]), new Set([machine]));
    }
    assert.deepEqual(await agent.read(findInconsistencies), []);
    // Those two can leave a machine with two CIs, which any later replay may join.
    if (steps.some(({ mapping }) => mapping === 'wrongColumns' || mapping === 'wrongKey')) return;
    const mended = activeCis();
    for (const mapping of hasLostRuns ? ['lenient'] : ['lenient', 'withoutSerial', 'filtering']) {
      for (const name of [mapping, 'lenientToo']) {
        await agent.edit('m', name);
        await replay(name);
      }
      assert.deepEqual({ [mapping]: activeCis() }, { [mapping]: mended });
    }
  } finally {
    await agent.close();
  }
}
