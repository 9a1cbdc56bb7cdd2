import assert from 'node:assert/strict';
import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { UsageError } from '../../dist/agent/support/errors.js';
import { toJsonLines } from '../support/command.js';
import { DAY, refOf } from '../support/estate.js';
import { plainPart } from './claims.js';
import { compareWithReference, reviewOf } from './compare.js';
import { START } from './histories.js';
import { ciOf } from './identification.js';
import { MAPPED, MODELS, nativeOf } from './inputs.js';
import { Reference } from './reference.js';

/**
 * Takes a new agent and a new reference through a history, and throws at the first step after which they differ.
 * Gives how many runs the change brake held. `last` takes the last step, a push, in place of the trial. It gets a function that pushes to the agent alone.
 */
export async function tryHistory(agent, steps, last) {
  const trial = new Trial(agent);
  try {
    await agent.open(() => trial.time);
    for (const [at, step] of steps.entries()) {
      const isLast = last && at === steps.length - 1;
      await (isLast ? last(() => trial.pushToAgent(step).then(({ id }) => id), step.source) : trial.take(step)).catch(
        (error) => {
          throw Object.assign(error, { step: at });
        },
      );
    }
    assert.deepEqual(await agent.read(findInconsistencies), []);
    return trial.heldRuns.size;
  } finally {
    await agent.close();
  }
}

const pickFrom = (items, number) => items[number % items.length];

/** Each method is one kind of step, done to both. */
class Trial {
  reference = new Reference();
  /** The agent's CI ids, and the reference's. */
  ids = new Map();
  pushes = [];
  heldRuns = new Set();
  settings = {};
  modelFile = 'stock';
  time = START;

  constructor(agent) {
    this.agent = agent;
  }

  async take(step) {
    this.#pass(1000);
    await this[step.do](step);
    await compareWithReference(this.agent, this.reference, this.ids);
    for (const source of this.reference.holding) this.heldRuns.add(this.reference.world.sources[source].waiting[0].id);
  }

  async push({ source, snapshot, chunks }) {
    this.pushes.push({ source, snapshot, chunks });
    this.reference.stage(source, await this.pushToAgent({ source, snapshot, chunks }));
    this.reference.takeStaged();
  }

  async pushToAgent({ source, snapshot, chunks }) {
    const toStage = chunks.map(({ file, rows }, at) => {
      const body = toJsonLines(MAPPED.includes(source) ? rows : rows.map(nativeOf));
      return { name: `${file}-${at}.jsonl`, format: 'json-lines', records: rows.length, position: 1, body };
    });
    const { id, end, timestamps } = await this.agent.stage(source, snapshot, toStage);
    const counts = await this.agent.catchUp();
    if (!this.reference.holding.includes(source))
      assert.equal(counts.received, chunks.flatMap(({ rows }) => rows).length);
    if (counts) requireSum(counts);
    const staged = chunks.map((chunk, at) => ({ ...chunk, chunk: timestamps[at] }));
    return { id, end, snapshot, chunks: staged };
  }

  async pushAgain({ number }) {
    if (this.pushes.length > 0) await this.push(pickFrom(this.pushes, number));
  }

  async edit({ source, mapping, thenReplay }) {
    await this.agent.edit(source, mapping);
    this.reference.mappings[source] = mapping;
    await this.#judgeAgain();
    if (thenReplay) await this.replay({ source });
  }

  async replay({ source }) {
    const call = async () => requireSum(await this.agent.replay(source));
    const isSame = this.reference.isSameMapping(source);
    const afresh = isSame ? undefined : this.reference.loadedAfresh(source);
    await (isSame ? this.#changingNothing(call) : call());
    this.reference.replay(source);
    for (const { key, parts } of afresh ?? []) {
      const claim = await this.agent.read((state) => state.claims.require(state.claimIdOf({ source, key })));
      const valuesIn = (all) => parts.map(({ feed }) => all.find((part) => part.feed === feed)?.attributes);
      assert.deepEqual([key, claim.gone, valuesIn(claim.parts)], [key, undefined, valuesIn(parts.map(plainPart))]);
    }
  }

  async applyModel({ model = this.modelFile }) {
    this.modelFile = model;
    const call = () => this.agent.applyModel(model);
    await (this.reference.world.model.document === MODELS[model] ? this.#changingNothing(call) : call());
    this.reference.applyModel(model);
    await this.#judgeAgain();
  }

  async remove({ source }) {
    if (this.reference.world.sources[source].versions.size === 0) return;
    await this.agent.remove(source);
    this.reference.removeSource(source);
  }

  async split({ number, isWhole }) {
    const claim = pickFrom(this.reference.namedClaims, number);
    if (!claim) return;
    const ci = [...this.ids].find(([, id]) => id === ciOf(this.reference.world, claim)?.id)?.[0];
    await this.#decide(
      'split',
      { ref: isWhole && ci ? `ci-${ci}` : refOf(claim) },
      this.reference.split(claim, isWhole),
    );
  }

  async join({ numbers }) {
    const claims = numbers.map((number) => pickFrom(this.reference.namedClaims, number));
    if (claims[0]) await this.#decide('join', { refs: claims.map(refOf) }, this.reference.join(...claims));
  }

  async pin({ number, value }) {
    const claim = pickFrom(this.reference.namedClaims, number);
    if (!claim) return;
    await this.#decide(
      'pin',
      { ref: refOf(claim), attribute: 'Owner', value },
      this.reference.pin(claim, 'Owner', value),
    );
  }

  async answer({ number, isApproved }) {
    const { reference } = this;
    const items = await this.agent.read(reviewOf);
    const retirements = items.filter(({ kind }) => kind === 'retirement');
    const held = items.filter(({ kind }) => kind === 'ambiguous' || kind === 'unidentifiable');
    const item = pickFrom(retirements.length > 0 ? retirements : held, number);
    if (!item) return;
    const isRetirement = item.kind === 'retirement';
    const isPossible = isRetirement
      ? reference.answerRetirement(item.source, isApproved)
      : reference.release(item.records[0]);
    await this.#decide(isApproved || !isRetirement ? 'review-approve' : 'review-dismiss', { id: item.id }, isPossible);
  }

  async answerHold({ number, isApproved }) {
    const source = pickFrom(this.reference.holding, number);
    if (!source) return;
    const { id } = (await this.agent.read(reviewOf)).find(
      (item) => item.kind === 'mass-change' && item.source === source,
    );
    await this.#decide(
      isApproved ? 'review-approve' : 'review-dismiss',
      { id },
      this.reference.answerHold(source, isApproved),
    );
    await this.#catchUp();
  }

  async answerQuestions({ numbers, isApproved }) {
    const { questions } = this.reference.world;
    if (questions.length === 0) return;
    const picked = [...new Set(numbers.map((number) => pickFrom(questions, number)))];
    const items = (await this.agent.read(reviewOf)).filter(({ kind }) => kind === 'suspected-duplicate');
    const ids = picked.map(
      ({ parties, waiting }) => items.find(({ records }) => `${records}` === `${[...parties, ...waiting]}`).id,
    );
    const taken = await this.agent.answer(ids, isApproved ? 'approve' : 'dismiss');
    assert.equal(taken, this.reference.answerQuestions(picked, isApproved));
  }

  async withdraw({ number }) {
    const decision = pickFrom(this.reference.world.decisions, number);
    if (decision)
      await this.#decide('decision-withdraw', { id: `d-${decision.id}` }, this.reference.withdraw(decision));
  }

  async wait({ days }) {
    this.#pass(days * DAY);
    await this.#catchUp();
    this.reference.forgetRuns(await this.agent.expireRuns());
  }

  async restart({ settings }) {
    this.settings = settings;
    await this.agent.restart(settings);
    await this.#catchUp();
  }

  async backUp() {
    this.backup = { file: await this.agent.backUp(), world: this.reference.backUp(), ids: new Map(this.ids) };
  }

  async restore() {
    if (!this.backup) return this.backUp();
    await this.agent.restore(this.backup.file);
    this.ids = new Map(this.backup.ids);
    this.reference.restore(this.backup.world, this.modelFile);
    await this.#catchUp();
  }

  #pass(milliseconds) {
    this.time += milliseconds;
    this.reference.world.now = this.time;
  }

  async #catchUp() {
    await this.agent.catchUp();
    this.reference.catchUp(this.settings);
    this.reference.takeStaged();
  }

  async #judgeAgain() {
    if (this.reference.holding.length > 0) await this.#catchUp();
  }

  async #decide(name, input, isPossible) {
    const made = this.agent.decide(name, input);
    await (isPossible ? made : assert.rejects(made, UsageError));
  }

  async #changingNothing(act) {
    const look = async () => ({
      journal: this.agent.journal(),
      review: (await this.agent.read(reviewOf)).map(({ id, openedAt }) => [id, openedAt]),
    });
    const before = await look();
    await act();
    assert.deepEqual(await look(), before);
  }
}

function requireSum({ received, created, updated, unchanged, held, rejected, skipped }) {
  const outcomes = [created, updated, unchanged, held, rejected, skipped];
  assert.deepEqual([outcomes.reduce((sum, count) => sum + count), Math.min(0, ...outcomes)], [received, 0]);
}
