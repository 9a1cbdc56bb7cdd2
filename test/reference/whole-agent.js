import assert from 'node:assert/strict';
import { backUp, goBack } from '../support/backup.js';
import { Estate } from '../support/estate.js';
import { MAPPED, MAPPINGS, MODELS, settingsOf, xmlOf } from './inputs.js';

/** The agent as users have it: on LevelDB, with its mapping thread and a file target. */
export class WholeAgent {
  #teardowns = [];
  #estate = new Estate({ teardown: (teardown) => this.#teardowns.unshift(teardown) });
  #edits = 0;

  async open(now) {
    this.#estate.now = now;
    for (const source of MAPPED) this.#estate.write(`${source}.xml`, xmlOf(MAPPINGS.first));
    this.#estate.write('mappings/model.xml', MODELS.stock);
    await this.#estate.reopen(settingsOf());
  }

  async close() {
    await this.#estate.close();
    for (const teardown of this.#teardowns) await teardown();
  }

  /** Past the source, so that one source can mix snapshots and deltas, and a chunk can be one row. */
  async stage(source, snapshot, chunks) {
    const timestamps = [];
    const { id, end } = await this.#estate.agent.staging.stage(source, { snapshot }, async (writer) => {
      for (const chunk of chunks) timestamps.push(await writer.append(chunk));
    });
    return { id, end, timestamps };
  }

  /** Gives the counts of the run that it took, if any. */
  async catchUp() {
    const { agent } = this.#estate;
    let counts;
    const note = (_, job) => ({ counts } = job);
    agent.activity.on('run', note);
    await agent.sync.catchUp();
    agent.activity.off('run', note);
    await agent.targets.deliverAll();
    assert.deepEqual([...agent.unreadable.values()], []);
    return counts;
  }

  async edit(source, mapping) {
    const { agent } = this.#estate;
    // An edit within the same millisecond shows by its size.
    this.#estate.write(`${source}.xml`, xmlOf(MAPPINGS[mapping]) + ' '.repeat(++this.#edits));
    await agent.sources.require(source).refresh(agent.log);
    assert.equal(agent.sources.require(source).brokenEdit, undefined);
  }

  applyModel(name) {
    this.#estate.write('mappings/model.xml', MODELS[name]);
    return this.#estate.call('model-apply');
  }

  replay = (source) => this.#estate.call('replay', { source });
  remove = (source) => this.#estate.call('source-remove', { source });
  decide = (name, input) => this.#estate.decide(name, input);
  revert = async (_, run) => (await this.decide('revert', { runs: [run] })).decision.id;
  answer = async (ids, verdict) => (await this.decide('review-decide', { ids, verdict })).decisions.length;
  expireRuns = async () => (await this.#estate.agent.sync.expireStaging()).map(({ id }) => id);
  restart = (settings) => this.#estate.reopen(settingsOf(settings));
  backUp = () => backUp(this.#estate);
  restore = (file) => goBack(this.#estate, file);
  read = (read) => this.#estate.agent.jobs.read(read);
  journal = () => this.#estate.journal();
}
