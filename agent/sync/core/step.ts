import type { Claim } from '../../identity/claim.js';
import type { Model } from '../../identity/model.js';
import type { CiId, ClaimId } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { IdSet, type StoredIdSet } from '../../state/id-set.js';
import { Footprints } from '../../state/index-keys.js';
import { itemsOf, type Job, noCounts, partOf, type QueueName, type Work } from '../../state/job.js';
import type { Cause, Totals } from '../../state/records.js';
import { outboxKey, State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import { OneInFlight } from '../../support/waiting.js';
import type { SyncContext } from './context.js';
import { listedIdOf } from './reworks.js';
import { UndoRecorder } from './undo-recorder.js';

export const BATCH_SIZE = 1000;

type IdQueue = 'changed' | 'dependent' | 'unplaced' | 'unindexed' | 'expiring' | 'timelines' | 'doubted' | 'alone';

/**
 * A job in progress: its transaction, its position and its queues of work. A task `take`s one entry from a queue,
 * changes `state`, and queues further work. `markDirty`, `enqueue`, `checkSharing` and `queueForTargets` gather ids in
 * memory, and `commit` turns them into queue entries and outbox pages. It writes those, the effects and the job's
 * position in one atomic batch, so after a kill or a throw a new `Step` goes on from the last commit.
 */
export class Step {
  readonly context: SyncContext;
  readonly state: State;
  readonly job: Job;
  readonly totals: Totals;
  readonly model: Model;
  footprints: Footprints;
  /**
   * The claims that this job has resolved, and not marked dirty since. It only saves work: resolving twice is harmless.
   */
  readonly settled = new IdSet();
  readonly joinedEarly: StoredIdSet;
  readonly undo: UndoRecorder;
  /** The index keys whose sharing this job has looked at. It only saves work. */
  readonly reviewedValues = new Set<string>();
  /** How often a claim has been resolved again because its last resolving changed something. */
  readonly rounds = new Map<ClaimId, number>();
  /** How many items of a queue's entry `take` gives. Finite while the job narrows down an item that throws. */
  maxItems: number;
  readonly #resumed: boolean;
  readonly #commits = new OneInFlight();
  readonly #ids = new Map<IdQueue, ClaimId[]>();
  #lone: Work['lone'] | undefined;
  #peeked: { name: QueueName; position: number; entry: unknown } | undefined;
  readonly #values = new Set<string>();
  readonly #changedCis = new Set<CiId>();

  constructor(context: SyncContext, state: State, job: Job, { resumed = false, maxItems = Infinity } = {}) {
    this.maxItems = maxItems;
    this.#resumed = resumed;
    this.context = context;
    this.state = state;
    this.job = job;
    this.totals = { ...state.totals, revision: job.revision };
    this.joinedEarly = state.joinedEarly(job.revision);
    this.undo = new UndoRecorder(state, job);
    this.model = appliedModel(state);
    this.footprints = new Footprints(this.model);
  }

  /** Nothing of the new job counts until its first `commit`. */
  static async begin(
    context: SyncContext,
    cause: string,
    state = new State(context.store),
    source?: string,
  ): Promise<Step> {
    if (state.job) throw new Error('Another operation has not been finished.');
    const { revision, claims, cis } = state.totals;
    // A kill may have left work of the last job, or of one that never got as far as its first commit.
    await state.clearWork();
    state.noteWork(revision + 1);
    return new Step(context, state, {
      revision: revision + 1,
      at: context.now(),
      cause,
      source,
      before: { claims, cis },
      queues: {},
      outboxPages: 0,
      undoPages: 0,
      counts: noCounts(),
      rejections: [],
    });
  }

  add<Q extends QueueName>(name: Q, work: Work[Q]): void {
    this.job.queues[name] ??= { taken: 0, added: 0 };
    this.state.queue(this.job.revision, name).put(this.job.queues[name].added++, work);
  }

  has(name: QueueName): boolean {
    const { taken = 0, added = 0 } = this.job.queues[name] ?? {};
    return taken < added;
  }

  take<Q extends QueueName>(name: Q): Work[Q] {
    const queue = this.job.queues[name];
    if (!queue) throw new Error(`The queue "${name}" is empty.`);
    const entry = this.#entry(name, queue.taken);
    const { offset = 0 } = queue;
    const end = offset + this.maxItems;
    if (end < itemsOf(entry).length) queue.offset = end;
    else this.skip(name);
    return offset === 0 && end === Infinity ? entry : partOf(entry, offset, end);
  }

  /** The very entry that the next `take` will give, unless that gives only a part of one. */
  peek<Q extends QueueName>(name: Q): Work[Q] | undefined {
    const queue = this.job.queues[name];
    if (!queue || !this.has(name) || this.maxItems !== Infinity) return undefined;
    this.#peeked = { name, position: queue.taken, entry: this.#entry(name, queue.taken) };
    return this.#peeked.entry as Work[Q];
  }

  #entry<Q extends QueueName>(name: Q, position: number): Work[Q] {
    const peeked = this.#peeked;
    if (peeked?.name === name && peeked.position === position) return peeked.entry as Work[Q];
    return this.state.queue(this.job.revision, name).require(position);
  }

  /** Leaves the rest of the queue's next entry undone. */
  skip(name: QueueName): void {
    const { taken = 0, added = 0 } = this.job.queues[name] ?? {};
    this.job.queues[name] = { taken: taken + 1, added };
  }

  /** Everything that was ever committed to a queue. */
  async *all<Q extends QueueName>(name: Q): AsyncGenerator<Work[Q]> {
    for await (const [, work] of this.state.queue(this.job.revision, name).entries()) yield work;
  }

  enqueue(name: IdQueue, id: ClaimId | CiId): void {
    const ids = this.#ids.get(name);
    if (ids) ids.push(id);
    else this.#ids.set(name, [id]);
  }

  /** A job makes claims of one source only. */
  enqueueLone(source: string, id: ClaimId, key: string, relations: [type: string, key: string][]): void {
    this.#lone ??= { source, claims: [] };
    this.#lone.claims.push(relations.length > 0 ? [id, key, relations] : [id, key]);
  }

  /** Queues a claim to be resolved, or resolved again. */
  markDirty(claim: ClaimId, queue: 'changed' | 'dependent' = 'changed'): void {
    const isNew = !this.#resumed && claim > this.job.before.claims;
    const isStillQueued = isNew && !this.settled.has(claim) && !this.joinedEarly.has(claim);
    if (queue === 'dependent' && isStillQueued) return;
    this.settled.delete(claim);
    this.enqueue(queue, claim);
  }

  checkSharing(indexKey: string, { again = false } = {}): void {
    if (again) this.reviewedValues.delete(indexKey);
    this.#values.add(indexKey);
  }

  queueForTargets(ci: CiId): void {
    this.#changedCis.add(ci);
  }

  /** Drops the decoded claims and CIs while they are young, which spares the garbage collector from moving them. */
  forgetValues(): void {
    const { claims, cis, history } = this.state;
    for (const table of [claims, cis, history.changes]) table.forgetValues();
    this.footprints = new Footprints(this.model);
  }

  commit(): Promise<void> {
    return this.#save(this.job);
  }

  /** Keeps one write in flight, so that the next step is worked out while the disk takes this one. */
  commitAhead(): Promise<void> {
    return this.#commits.follow(this.commit());
  }

  landed(): Promise<void> {
    return this.#commits.landed();
  }

  /** Saves queued work but not the job, with one write in flight. After a kill that work is thrown away. */
  saveQueues(): Promise<void> {
    this.#flush();
    return this.#commits.follow(this.state.commit());
  }

  async finish(): Promise<void> {
    await this.#save(undefined);
    await this.state.clearWork();
  }

  #save(job: Job | undefined): Promise<void> {
    this.#flush();
    this.state.job = job;
    this.state.totals = this.totals;
    return this.state.commit();
  }

  #flush(): void {
    if (this.#lone) this.add('lone', this.#lone);
    this.#lone = undefined;
    for (const [name, ids] of this.#ids) for (const batch of inBatches(ids, BATCH_SIZE)) this.add(name, batch);
    for (const batch of inBatches(this.#values, BATCH_SIZE)) this.add('values', batch);
    for (const cis of inBatches(this.#changedCis, BATCH_SIZE)) {
      const run = listedIdOf(this.job);
      if (run !== undefined) this.state.changedByRun.put([run, this.job.outboxPages], cis);
      const key = outboxKey(this.job.revision, this.job.outboxPages++);
      for (const target of this.context.targets) this.state.outbox(target).put(key, { at: this.job.at, cis });
    }
    if (this.#changedCis.size > 0) this.#noteCause();
    this.undo.flush();
    for (const ci of this.#changedCis) this.context.onChange?.(ci);
    this.#ids.clear();
    this.#values.clear();
    this.#changedCis.clear();
    this.footprints = new Footprints(this.model);
  }

  #noteCause(): void {
    const { revision, at, cause: text, source, before, intake, run = intake?.run } = this.job;
    const created: Cause['created'] = this.totals.cis > before.cis ? [before.cis + 1, this.totals.cis] : undefined;
    this.state.history.causes.put(revision, { at, text, source, run, created });
  }
}

/** Visits any number of claims, with their index entries at hand and only a batch of them in memory. */
export async function eachClaim(step: Step, ids: Iterable<ClaimId>, visit: (claim: Claim) => void): Promise<void> {
  for (const batch of inBatches(ids, BATCH_SIZE)) {
    step.context.signal.throwIfAborted();
    await step.state.claims.prefetch(batch);
    const claims = batch.map((id) => step.state.claims.require(id));
    await step.state.holders.prefetch(step.footprints.keysOf(claims));
    claims.forEach(visit);
    await step.commit();
    await step.context.giveWay();
  }
}
