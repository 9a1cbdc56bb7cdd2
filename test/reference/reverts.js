// Holds a revert to its promise: the agent must end like the reference does when that never gets the run.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { toJsonLines } from '../support/command.js';
import { DAY, refOf } from '../support/estate.js';
import { isLive, plainPart } from './claims.js';
import { claimText, reviewOf } from './compare.js';
import { historyOf, START } from './histories.js';
import { identify } from './identification.js';
import { MAPPED, nativeOf } from './inputs.js';
import { Reference } from './reference.js';
import { tryHistory } from './trial.js';

/** A decision picks its records by their number, so it would be another decision in a history without the run. */
const SAME_IN_BOTH = ['push', 'pushAgain', 'replay', 'edit', 'applyModel', 'wait', 'restart'];

export function revertHistoryOf(seed) {
  const steps = historyOf(seed).filter((step) => SAME_IN_BOTH.includes(step.do));
  const toggle = fc.record({ do: fc.constant('toggle'), number: fc.nat(23), place: fc.nat(3) });
  const [toggles] = fc.sample(fc.array(toggle, { minLength: 1, maxLength: 4 }), { seed, numRuns: 1, unbiased: true });
  for (const { place, ...step } of toggles) steps.splice(Math.max(1, steps.length - 2 * place), 0, step);
  return steps;
}

export async function tryReverts(agent, steps) {
  const trial = new RevertTrial(agent);
  try {
    await agent.open(() => trial.time);
    await trial.restart({});
    for (const [at, step] of steps.entries()) {
      await trial.take(step).catch((error) => {
        throw Object.assign(error, { step: at });
      });
    }
    assert.deepEqual(await agent.read(findInconsistencies), []);
    return trial.compared;
  } finally {
    await agent.close();
  }
}

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);
const ciText = ({ members, attributes }) => [
  members.filter(isLive).map(refOf).sort(),
  Object.entries(attributes).sort(),
];
const isActive = ({ status }) => status === 'active';

const activeIn = (cis) => sorted(cis.filter(isActive).map(ciText));

/**
 * True if the same records would give other CIs if they came all at once, or one fits several others. That takes records
 * that contradict each other, or a match that has outlasted its evidence. A revert identifies by today's values, so it
 * need not end alike then.
 */
function doesOrderMatter(world) {
  const claims = world.claims.map((claim) => ({ ...claim, born: 1, parts: isLive(claim) ? claim.parts : [] }));
  const afresh = { ...world, claims, cis: [], revision: 1 };
  identify(afresh);
  const isAmbiguous = ({ held, questions }) =>
    held.some(({ kind }) => kind === 'ambiguous') || questions.some(({ waiting }) => waiting.length > 0);
  return isAmbiguous(afresh) || `${activeIn(afresh.cis)}` !== `${activeIn(world.cis)}`;
}

async function keysDroppedBy(state, source, run) {
  const keys = [];
  for await (const { kind, why, claims } of state.undoLog(source).pagesOf('events', state.effects.get(run).revision))
    if (kind === 'drop' && why === 'dropped') keys.push(...claims.map((id) => state.claims.require(id).key));
  return keys;
}

class RevertTrial {
  time = START;
  /** What the reference is to do, each at its time. */
  #acts = [];
  #runs = [];
  #doesOrderMatter = false;
  /** Each push, edit and replay, with its source. */
  #work = [];
  #hasReplayedLate = false;
  #hasExpiries = false;
  /** How often the CIs could be compared. */
  compared = 0;

  constructor(agent) {
    this.agent = agent;
  }

  async take(step) {
    this.time += 1000;
    await this[step.do](step);
    if (step.do === 'toggle' && !this.#hasReplayedLate) await this.#compare();
  }

  async push(step) {
    const { source, snapshot, chunks } = step;
    const toStage = chunks.map(({ file, rows }, at) => {
      const body = toJsonLines(MAPPED.includes(source) ? rows : rows.map(nativeOf));
      return { name: `${file}-${at}.jsonl`, format: 'json-lines', records: rows.length, position: 1, body };
    });
    const { id, end, timestamps } = await this.agent.stage(source, snapshot, toStage);
    await this.agent.catchUp();
    const run = { id, source, step };
    const staged = chunks.map((chunk, at) => ({ ...chunk, chunk: timestamps[at] }));
    const spared = await this.agent.read((state) => keysDroppedBy(state, source, id));
    this.#runs.push(run);
    this.#work.push(run);
    this.#note(
      (reference) => run.revertedBy || reference.takeRun(source, { id, end, snapshot, chunks: staged, spared }),
    );
  }

  async pushAgain({ number }) {
    if (this.#runs.length > 0) await this.push(this.#runs[number % this.#runs.length].step);
  }

  async edit({ source, mapping, thenReplay }) {
    await this.agent.edit(source, mapping);
    this.#work.push({ source });
    this.#note((reference) => Object.assign(reference.mappings, { [source]: mapping }));
    if (thenReplay) await this.replay({ source });
  }

  async replay({ source }) {
    const before = this.#work.findLast((work) => work.source === source);
    await this.agent.replay(source);
    if (!before?.isReplay) this.#work.push({ source, isReplay: true });
    this.#note((reference) => reference.replay(source));
  }

  async applyModel({ model = 'stock' }) {
    await this.agent.applyModel(model);
    this.#note((reference) => reference.applyModel(model));
  }

  async wait({ days }) {
    this.time += days * DAY;
    await this.agent.catchUp();
    const expired = await this.agent.expireRuns();
    this.#runs = this.#runs.filter(({ id }) => !expired.includes(id));
    const { settings } = this;
    this.#note((reference) => {
      reference.catchUp(settings);
      reference.forgetRuns(expired);
    });
  }

  /** The brakes' verdicts on later runs stand after a revert, so they must not depend on it here. */
  async restart({ settings: given = {} }) {
    const settings = { ...given, dropsAny: true };
    this.settings = settings;
    await this.agent.restart(settings);
    await this.agent.catchUp();
    this.#note((reference) => reference.catchUp(settings));
  }

  /** Reverts a run, or withdraws its revert. */
  async toggle({ number }) {
    const run = this.#runs.at(-1 - (number % this.#runs.length));
    if (!run) return;
    // A revert does a replay again at its own end. That is only the same if nothing of the source has followed the replay.
    run.wasToggled = true;
    const own = this.#work.filter(({ source }) => source === run.source);
    this.#hasReplayedLate ||= own
      .slice(
        own.findIndex(({ wasToggled }) => wasToggled),
        -1,
      )
      .some(({ isReplay }) => isReplay);
    this.#neverHad();
    if (run.revertedBy) await this.agent.decide('decision-withdraw', { id: run.revertedBy });
    run.revertedBy = run.revertedBy ? undefined : await this.agent.revert(run.source, run.id);
    await this.agent.catchUp();
  }

  #note(act) {
    this.#acts.push([this.time, act]);
  }

  /** The reference's world, had it got only the runs that are in force. */
  #neverHad() {
    const reference = new Reference();
    for (const [time, act] of this.#acts) {
      reference.world.now = time;
      act(reference);
      this.#hasExpiries ||= reference.world.claims.some(({ gone }) => gone?.why === 'expired');
      this.#doesOrderMatter ||= doesOrderMatter(reference.world);
    }
    return reference.world;
  }

  async #compare() {
    const { claims, cis } = this.#neverHad();
    const actual = await this.agent.read(contentsOf);
    // A revert lets records expire by today's state, and not by that of each day since.
    if (this.#hasExpiries) return;
    const expected = claims.filter(isLive).map((claim) => ({ ...claim, parts: claim.parts.map(plainPart) }));
    assert.deepEqual({ claims: actual.claims }, { claims: sorted(expected.map(claimText)) });
    if (this.#doesOrderMatter) return;
    assert.deepEqual({ CIs: sorted(actual.cis.map(ciText)) }, { CIs: activeIn(cis) });
    this.compared += 1;
  }
}

async function contentsOf(state) {
  const claims = upTo(state.totals.claims).map((id) => state.claims.require(id));
  const cis = upTo(state.totals.cis).flatMap((id) => state.cis.get(id) ?? []);
  return { claims: sorted(claims.filter(isLive).map(claimText)), cis: cis.filter(isActive) };
}

/** Takes the agent through any history, then reverts its last run, and withdraws that. Each must undo the last step exactly. */
export function tryUndoing(agent, steps) {
  const look = () =>
    agent.read(async (state) => {
      const { claims, cis } = await contentsOf(state);
      const items = (await reviewOf(state)).filter(({ kind }) => kind !== 'rejected');
      const text = (ci) => [ci.id, ...ciText(ci), ci.relations];
      return { claims, cis: sorted(cis.map(text)), items: sorted(items.map(({ kind, records }) => [kind, records])) };
    });
  const undoing = async (push, source) => {
    const before = await look();
    const run = await push();
    const after = await look();
    const id = await agent.revert(source, run);
    assert.deepEqual({ reverted: await look() }, { reverted: before });
    await agent.decide('decision-withdraw', { id });
    assert.deepEqual({ withdrawn: await look() }, { withdrawn: after });
  };
  return tryHistory(agent, steps.slice(0, steps.findLastIndex((step) => step.do === 'push') + 1), undoing);
}
