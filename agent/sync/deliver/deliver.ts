import { type Ci, type CiId, ciIdText } from '../../identity/types.js';
import { onOtherCore } from '../../sources/common/other-core.js';
import { appliedModel } from '../../state/applied-model.js';
import { encodeCis } from '../../state/encode-cis.js';
import { IdSet } from '../../state/id-set.js';
import type { OutboxPage, Postponed } from '../../state/records.js';
import { publicCi } from '../../state/records.js';
import { outboxKey, State } from '../../state/state.js';
import type { Reader } from '../../state/store.js';
import { idOfKey } from '../../state/table-cache.js';
import { groupBy, inBatches, readingAhead } from '../../support/batches.js';
import type { Log } from '../../support/log.js';
import { redact } from '../../support/secrets.js';
import { isoTime } from '../../support/time.js';
import { OneInFlight } from '../../support/waiting.js';
import { type HangListener, Watchdog } from '../../support/watchdog.js';
import type { Ledger, Outcome, Target, TargetSession } from '../../targets/common/target.js';
import type { SyncContext } from '../core/context.js';
import { BATCH_SIZE } from '../core/step.js';
import { openLedger } from './ledger.js';

const REFUSED_REST = 15 * 60_000;
const MAX_SORTED = 250_000;
const MAX_WARNINGS = 10;

/** A target's note: its next full pass takes in every CI, whatever the outbox has. */
export const OFFER_ALL = 'offer-all';

export interface Delivery {
  created: number;
  updated: number;
  retired: number;
  /** CIs that are set aside now, from this pass or an earlier one. */
  refused: number;
  waiting: number;
  /** The first few refusals, in words. */
  refusals: string[];
}

export interface DeliveryOptions
  extends Pick<SyncContext, 'store' | 'now' | 'signal' | 'withScratch' | 'giveWay' | 'onProgress'>,
    HangListener {
  name: string;
  target: Target;
  /** The store as of the last finished operation. */
  settled: Reader;
  /** Offers refused CIs again, however recently they were refused. */
  insist: boolean;
  /** Delivers just these CIs, and leaves the outbox as it is. */
  only?: IdSet;
  log: Log;
}

/** Drains one target's outbox, then tries again what was set aside. If the target fails, the rest stays in the outbox. */
export function deliver(options: DeliveryOptions): Promise<Delivery> {
  return options.withScratch(async (scratchFolder) => {
    const pass = new Pass(options, scratchFolder);
    try {
      return await pass.run();
    } finally {
      await pass.close();
    }
  });
}

interface Batch {
  cis: readonly { id: CiId }[];
  sendTo(session: TargetSession): Promise<Map<CiId, Outcome>>;
}

type JsonSession = Required<TargetSession>;

const ENCODE = { name: 'encodeCis', run: encodeCis };

class Pass {
  readonly #options: DeliveryOptions;
  readonly #scratchFolder: string;
  readonly #settled: State;
  /** The same read view, with a cache that the ledger's commits do not empty. */
  readonly #reading: State;
  readonly #live: State;
  readonly #ledger: Ledger<unknown>;
  readonly #watchdog: Watchdog;
  readonly #delivery: Delivery = { created: 0, updated: 0, retired: 0, refused: 0, waiting: 0, refusals: [] };
  readonly #offered = new IdSet();
  readonly #counted = new IdSet();
  #session: TargetSession | undefined;
  #done = 0;

  constructor(options: DeliveryOptions, scratchFolder: string) {
    this.#options = options;
    this.#scratchFolder = scratchFolder;
    this.#watchdog = new Watchdog(options, options.signal);
    this.#settled = new State(options.settled);
    this.#reading = new State(options.settled);
    this.#live = new State(options.store);
    this.#ledger = openLedger({
      target: options.name,
      isLight: options.target.isLight,
      settled: this.#settled,
      live: this.#live,
      now: options.now,
    });
  }

  async run(): Promise<Delivery> {
    const { now, insist, only } = this.#options;
    const postponed = new IdSet();
    for await (const [id] of this.#postponed()) postponed.add(id);
    await (only ? this.#deliverNow(only, postponed) : this.#drainOutbox(postponed));
    if (!only && this.#ledger.note(OFFER_ALL)) {
      const rest = new IdSet();
      for (const id of this.#settled.cis.ids()) if (!this.#offered.has(id)) rest.add(id);
      await this.#deliverNow(rest, postponed);
      this.#ledger.setNote(OFFER_ALL, undefined);
      await this.#ledger.commit();
    }

    const due = (id: CiId, { kind, at, forPerson }: Postponed) =>
      !this.#offered.has(id) &&
      (insist || now() - at >= REFUSED_REST || (kind === 'waiting' && !forPerson && this.#done > 0));
    await this.#retry(postponed, due);
    // Each round may deliver what another CI was waiting for.
    let progressed = this.#session !== undefined;
    while (progressed)
      progressed = await this.#retry(
        postponed,
        (id, { kind, forPerson }) => kind === 'waiting' && (!forPerson || this.#offered.has(id)),
      );

    for await (const [id, { kind, reason }] of this.#postponed()) {
      this.#delivery[kind] += 1;
      if (kind === 'refused' && this.#delivery.refusals.length < MAX_WARNINGS) {
        this.#delivery.refusals.push(`${ciIdText(id)}: ${reason}`);
      }
    }
    return this.#delivery;
  }

  async close(): Promise<void> {
    if (this.#session) await this.#watchdog.watch(this.#session.close());
  }

  async #drainOutbox(postponed: IdSet): Promise<void> {
    const outbox = this.#live.outbox(this.#options.name);
    const finished = { before: outboxKey(this.#settled.totals.revision + 1, 0) };
    let total = 0;
    for await (const [, { cis }] of outbox.entries(finished)) total += cis.length;

    const stored = readingAhead(this.#portions(outbox.entries(finished)), async (portion) => ({
      ...portion,
      finish: await this.#fetch(portion.ids, total),
    }));
    const loads = readingAhead(stored, async ({ finish, ...portion }) => ({ ...portion, batch: await finish() }));
    const commits = new OneInFlight();
    try {
      for await (const { pages, ids, batch, passed } of loads) {
        if (batch.cis.length < ids.length) this.#forgetFreed(ids);
        if (batch.cis.length > 0) await this.#write(batch, postponed);
        for (const page of pages) outbox.delete(page);
        await commits.follow(this.#ledger.commit());
        await this.#options.giveWay();
        this.#options.onProgress?.({ stage: `delivering to ${this.#options.name}`, done: passed, total });
      }
    } finally {
      await commits.landed();
    }
  }

  /** Batches of CIs, each with the pages of the outbox that are done once it is. */
  async *#portions(entries: AsyncIterable<[string, OutboxPage]>) {
    const { isLight } = this.#options.target;
    let [pages, ids, passed]: [string[], CiId[], number] = [[], [], 0];
    function* portions() {
      if (isLight) ids.sort((a, b) => a - b);
      for (let end = BATCH_SIZE; end - BATCH_SIZE < Math.max(1, ids.length); end += BATCH_SIZE) {
        const left = Math.max(0, ids.length - end);
        yield { pages: left > 0 ? [] : pages, ids: ids.slice(end - BATCH_SIZE, end), passed: passed - left };
      }
      [pages, ids] = [[], []];
    }
    for await (const [key, { cis }] of entries) {
      if (ids.length + cis.length > (isLight ? MAX_SORTED : BATCH_SIZE)) yield* portions();
      pages.push(key);
      passed += cis.length;
      // A CI is sent as it is now, so its further changes in the outbox have gone out with the first.
      ids.push(...cis.filter((id) => this.#offered.add(id)));
    }
    if (pages.length > 0) yield* portions();
  }

  /** Reads what is stored of these CIs, of `total` in the pass, and gives what makes a batch of that. */
  async #fetch(all: readonly CiId[], total: number): Promise<() => Promise<Batch>> {
    const { target, signal } = this.#options;
    const state = this.#reading;
    const ids = all.filter((id) => !state.cis.isFreed(id));
    if (!target.takesJson) {
      await state.cis.prefetch(ids);
      const cis = this.#withCauses(ids.map((id) => publicCi(state.cis.require(id))));
      return async () => ({ cis, sendTo: (session) => session.write(cis) });
    }
    const texts = await state.cis.textsOf(ids);
    return async () => {
      const job = { model: appliedModel(state), size: total, signal };
      const cis = this.#withCauses(await onOtherCore(ENCODE, texts, job));
      return { cis, sendTo: (session) => (session as JsonSession).writeJson(cis) };
    };
  }

  #withCauses<T extends Pick<Ci, 'revision' | 'changed'>>(cis: T[]): T[] {
    const state = this.#reading;
    for (const [revision, some] of groupBy(cis, (ci) => ci.revision)) {
      const cause = state.history.causes.get(revision);
      const changed = cause && { at: isoTime(cause.at), cause: cause.text };
      for (const ci of some) ci.changed = changed;
    }
    state.forgetReads();
    return cis;
  }

  #forgetFreed(ids: readonly CiId[]): void {
    const { target } = this.#options;
    for (const id of ids) {
      if (!this.#settled.cis.isFreed(id) || this.#ledger.binding(id) === undefined) continue;
      target.forget?.(this.#ledger, id);
      this.#ledger.setBinding(id, undefined);
    }
  }

  /** True if any of them got further. */
  async #retry(postponed: IdSet, isDue: (id: CiId, entry: Postponed) => boolean): Promise<boolean> {
    const due = new IdSet();
    for await (const [id, entry] of this.#postponed()) {
      // The target may have added to them.
      postponed.add(id);
      if (isDue(id, entry) && (this.#options.only?.has(id) ?? true)) due.add(id);
    }
    const before = this.#done;
    await this.#deliverNow(due, postponed);
    return this.#done > before;
  }

  async #deliverNow(cis: IdSet, postponed: IdSet): Promise<void> {
    const { size } = cis;
    for (const ids of inBatches(cis, BATCH_SIZE)) {
      for (const id of ids) this.#offered.add(id);
      const finish = await this.#fetch(ids, size);
      await this.#write(await finish(), postponed);
      await this.#ledger.commit();
    }
  }

  async #write({ cis, sendTo }: Batch, postponed: IdSet): Promise<void> {
    const { name, target, log, signal, now } = this.#options;
    signal.throwIfAborted();
    const context = { log, signal, scratchFolder: this.#scratchFolder, onAnswer: () => this.#watchdog.reset() };
    this.#session ??= await this.#watchdog.watch(target.open(this.#ledger, context));
    await this.#live.bindings(name, target.isLight).prefetch(cis.map(({ id }) => id));
    const outcomes = await this.#watchdog.watch(sendTo(this.#session));
    for (const { id } of cis) {
      const outcome = outcomes.get(id);
      if (!outcome) throw new Error(`The target ${name} gave no answer for ${ciIdText(id)}.`);
      this.#count(id, outcome);
      if (outcome.kind === 'refused' || outcome.kind === 'waiting') {
        postponed.add(id);
        this.#live.postponed(name).put(id, {
          kind: outcome.kind,
          forPerson: 'forPerson' in outcome ? outcome.forPerson : undefined,
          candidates: 'candidates' in outcome ? outcome.candidates : undefined,
          reason: redact(outcome.reason),
          at: now(),
        });
      } else if (postponed.has(id)) this.#live.postponed(name).delete(id);
    }
  }

  #count(id: CiId, outcome: Outcome): void {
    const effect = outcome.kind === 'waiting' ? outcome.done : outcome.kind;
    const isFirst = effect !== undefined && effect !== 'refused' && effect !== 'unchanged' && this.#counted.add(id);
    if (isFirst) this.#delivery[effect] += 1;
    if (isFirst || (outcome.kind !== 'waiting' && outcome.kind !== 'refused')) this.#done += 1;
  }

  async *#postponed(): AsyncGenerator<[CiId, Postponed]> {
    for await (const [key, entry] of this.#live.postponed(this.#options.name).entries()) yield [idOfKey(key), entry];
  }
}
