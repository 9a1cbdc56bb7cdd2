import { parseModel } from '../../dist/agent/identity/parse-model.js';
import { compileMapping } from '../../dist/agent/mapping/mapping.js';
import { createMappedReader, createNativeReader } from '../../dist/agent/sources/file/lines-reader.js';
import { PostingLogs } from '../../dist/agent/state/posting-log.js';
import { publicCi } from '../../dist/agent/state/records.js';
import { State } from '../../dist/agent/state/state.js';
import { answerItems } from '../../dist/agent/sync/decide/answer-items.js';
import { decide, withdraw } from '../../dist/agent/sync/decide/decide.js';
import * as rulings from '../../dist/agent/sync/decide/rulings.js';
import { adoptModelIfEmpty, applyModel, removeSource } from '../../dist/agent/sync/jobs/recompute.js';
import { forgetRuns } from '../../dist/agent/sync/jobs/retention.js';
import { replaySource } from '../../dist/agent/sync/jobs/take-run.js';
import { takeStaged } from '../../dist/agent/sync/jobs/take-staged.js';
import { changeText, operationFor } from '../../dist/agent/targets/common/change.js';
import { DAY } from '../support/estate.js';
import { limitsOf, MAPPED, MAPPINGS, MODELS, settingsOf, xmlOf } from './inputs.js';

const models = Object.fromEntries(Object.entries(MODELS).map(([name, xml]) => [name, parseModel(xml, name)]));
const readers = Object.fromEntries(
  Object.entries(MAPPINGS).map(([name, mapping]) => [
    name,
    createMappedReader(compileMapping(xmlOf(mapping), `${name}.xml`, models.stock)),
  ]),
);
readers.native = createNativeReader(models.stock);

const BRAKE = { majorPercent: 50, majorAtLeast: 3, minorPercent: 5, minorMoreThan: 10, moreThan: 500 };
const CHANGE_BRAKE = { percent: 20, moreThan: 25 };
const PROPOSALS = {
  revert: (_, { source, runs }) => ({ kind: 'revert', source, runs, summary: 'revert' }),
  split: (state, { ref }) => rulings.proposeSplit(state, ref),
  join: (state, { refs }) => rulings.proposeJoin(state, ...refs),
  pin: (state, { ref, attribute, value }) => rulings.proposePin(state, ref, attribute, value),
  'review-approve': (state, { id }) => rulings.proposeApproval(state, id),
  'review-dismiss': (state, { id }) => rulings.proposeDismissal(state, id),
};

function storeOf(entries) {
  const keysIn = ({ gte, lt }) => [...entries.keys()].filter((key) => key >= gte && key < lt).sort();
  return {
    postings: new PostingLogs(),
    get: (key) => entries.get(key),
    getMany: async (keys) => keys.map((key) => entries.get(key)),
    async *scan(range) {
      const keys = keysIn(range);
      if (keys.length > 0) yield keys.map((key) => [key, entries.get(key)]);
    },
    async write(writes) {
      for (const [key, value] of writes) {
        if (value === undefined) entries.delete(key);
        else entries.set(key, value);
      }
    },
    async clear(range) {
      for (const key of keysIn(range)) entries.delete(key);
    },
  };
}

/** The agent's jobs, with a Map for LevelDB and lists for staging and the target. It tries ten times as many histories. */
export class EngineInMemory {
  #kept = { entries: new Map(), runs: [], latest: 0, lines: [], sent: new Map() };
  #mappings = Object.fromEntries(MAPPED.map((source) => [source, 'first']));
  #modelFile = 'stock';
  #settings = {};
  #changed = new Set();
  #context;

  #throws;

  /** `throws` is how often each job meets an error that passes, which must make no difference. */
  constructor({ throws = 0 } = {}) {
    this.#throws = { each: throws, revision: 0, left: 0 };
  }

  async open(now) {
    const policyOf = ([name, { priority, duplicates, brake = BRAKE, changeBrake = CHANGE_BRAKE }]) => [
      name,
      {
        priority,
        duplicates,
        supersededAfter: 7 * DAY,
        expireAfter: 90 * DAY,
        brake,
        changeBrake: limitsOf(changeBrake),
      },
    ];
    this.#context = {
      store: storeOf(this.#kept.entries),
      sources: new Map(Object.entries(settingsOf(this.#settings)).map(policyOf)),
      targets: [],
      now,
      signal: new AbortController().signal,
      runOf: (chunk) => this.#kept.runs.find(({ id, end }) => id < chunk && chunk < end)?.id,
      withScratch: (use) => use(''),
      giveWay: async () => this.#mayThrow(),
      onChange: (ci) => this.#changed.add(ci),
    };
    await adoptModelIfEmpty(this.#context.store, models[this.#modelFile]);
  }

  close() {}

  stage(source, snapshot, given) {
    const stagedAt = this.#context.now();
    const next = () => {
      this.#kept.latest = Math.max(this.#kept.latest + 1, stagedAt * 1000);
      return this.#kept.latest;
    };
    const id = next();
    const chunks = given.map((chunk) => ({ ...chunk, timestamp: next() }));
    const records = chunks.reduce((sum, chunk) => sum + chunk.records, 0);
    this.#kept.runs.push({ id, source, snapshot, stagedAt, chunks, records, end: next() });
    return { id, end: this.#kept.latest, timestamps: chunks.map(({ timestamp }) => timestamp) };
  }

  async catchUp() {
    let counts;
    await takeStaged(this.#context, {
      staging: this.#staging(),
      readerOf: (source) => this.#readerOf(source),
      onRun: (_, job) => ({ counts } = job),
      onUnreadable(_, error) {
        throw error;
      },
    });
    return counts;
  }

  edit(source, mapping) {
    this.#mappings[source] = mapping;
  }

  applyModel(name) {
    this.#modelFile = name;
    return applyModel(this.#context, models[name]);
  }

  async replay(source) {
    return (await replaySource(this.#context, { staging: this.#staging(), reader: this.#readerOf(source) }, source))
      .counts;
  }

  remove(source) {
    return removeSource(this.#context, source, this.#kept.latest);
  }

  async revert(source, run) {
    const { decision } = await this.decide('revert', { source, runs: [run] });
    return `d-${decision.id}`;
  }

  decide(name, input) {
    if (name === 'decision-withdraw') return withdraw(this.#context, input.id, { by: 'admin' });
    return decide(this.#context, (state) => PROPOSALS[name](state, input), { by: 'admin' });
  }

  async answer(ids, answer) {
    const answers = ids.map((id) => ({ id, verdict: answer }));
    return (await answerItems(this.#context, answers, { by: 'admin' })).decisions.length;
  }

  async expireRuns() {
    const { runs } = this.#kept;
    const isExpired = ({ source, end, stagedAt }) =>
      stagedAt < this.#context.now() - 30 * DAY && end <= this.read((state) => state.source(source).cursor);
    const expired = runs.filter(isExpired);
    this.#kept.runs = runs.filter((run) => !expired.includes(run));
    await forgetRuns(this.#context.store, this.#staging(), false);
    return expired.map(({ id }) => id);
  }

  restart(settings) {
    this.#settings = settings;
    return this.open(this.#context.now);
  }

  backUp() {
    return structuredClone(this.#kept);
  }

  restore(backup) {
    this.#kept = structuredClone(backup);
    return this.open(this.#context.now);
  }

  read(read) {
    return read(new State(this.#context.store));
  }

  journal() {
    const { lines, sent } = this.#kept;
    for (const id of this.#changed) {
      const ci = publicCi(this.read((state) => state.cis.require(id)));
      const op = operationFor(ci, sent.get(id));
      if (!op) continue;
      lines.push(JSON.parse(changeText(op, ci)));
      sent.set(id, [ci.revision, ci.status]);
    }
    this.#changed.clear();
    return [...lines];
  }

  #mayThrow() {
    const throws = this.#throws;
    const { revision } = this.read((state) => state.job) ?? {};
    if (revision === undefined) return;
    if (revision !== throws.revision) Object.assign(throws, { revision, left: throws.each, calm: revision % 5 });
    if (throws.calm-- <= 0 && throws.left-- > 0) throw new Error('This passes.');
  }

  #readerOf(source) {
    return readers[this.#mappings[source] ?? 'native'];
  }

  #staging() {
    const { runs, latest } = this.#kept;
    const chunks = (id) => runs.find((run) => run.id === id).chunks;
    const runsAfter = (source, after) => runs.filter((run) => run.source === source && run.end > after);
    return { latest, oldest: () => runs[0]?.id ?? latest, runsAfter, chunks, headers: chunks };
  }
}
