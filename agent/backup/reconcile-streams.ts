import { requireResolved } from '../config/load-config.js';
import { type CiId, ciIdText } from '../identity/types.js';
import type { Runtime } from '../runtime/runtime.js';
import { appliedModel } from '../state/applied-model.js';
import { IdSet } from '../state/id-set.js';
import type { Totals } from '../state/records.js';
import type { State } from '../state/state.js';
import { inBatches, range } from '../support/batches.js';
import { BridgeError, describeError } from '../support/errors.js';
import { BATCH_SIZE } from '../sync/core/step.js';
import { openLedger } from '../sync/deliver/ledger.js';
import { offer } from '../sync/deliver/outbox.js';
import type { SentChange } from '../targets/common/change.js';
import type { History } from '../targets/common/target.js';
import { localFileOf } from '../targets/kinds.js';

/** An id further beyond the backup's last one must come from another store. */
const MAX_LOST_IDS = 10_000_000;

/** How far the targets had got since the backup. */
export interface Overtaken {
  /** CIs of the backup that had changed. They are sent again. */
  resent: number;
  /** Ids that had been given out. They stay as missing CIs. */
  lostIds: number;
}

type Context = Pick<Runtime, 'config' | 'targets' | 'now'>;

type Stream = History & { name: string };

/**
 * Readers of a file or a topic know a CI by its id, and order its changes by revision. A restored store would reuse the
 * ids and revisions that were given out after the backup. So this reads back what those targets were sent, keeps the
 * later ids as missing CIs, and offers every CI that has changed since again, with a higher revision.
 */
export async function reconcileStreams(context: Context, state: State, skipped: readonly string[]): Promise<Overtaken> {
  const { config, now } = context;
  const backedUp = { ...state.totals };
  const streams = Object.keys(config.targets).flatMap((name) =>
    skipped.includes(name) ? [] : (streamOf(context, state, name) ?? []),
  );
  const reconciliation = new Reconciliation(state, backedUp, now());
  for (const stream of streams) {
    await reconciliation.learnFrom(stream).catch((cause) => {
      const message = `Nothing was restored, since what target "${stream.name}" was told cannot be read.`;
      throw new BridgeError(`${message} ${describeError(cause)}`, {
        code: 'TARGET_UNREAD',
        hint: `With --skip-target ${stream.name}, an id that it got after the backup may come to name another machine.`,
        cause,
      });
    });
  }
  return reconciliation.correct(streams.map(({ name }) => name));
}

function streamOf({ config, targets, now }: Context, state: State, name: string): Stream | undefined {
  const settings = config.targets[name];
  const { target } = targets.require(name);
  if (!settings || !target.history) return undefined;
  // Reading a remote target takes its password.
  if (!localFileOf(settings)) requireResolved(config, ([section, owner]) => section === 'targets' && owner === name);
  const ledger = openLedger({ target: name, isLight: target.isLight, settled: state, live: state, now });
  return { name, ...target.history(ledger) };
}

class Reconciliation {
  readonly #state: State;
  readonly #backedUp: Totals;
  readonly #at: number;
  readonly #classes: string[];
  readonly #overtaken = new IdSet();
  #highestId: CiId;
  #highestRevision: number;

  constructor(state: State, backedUp: Totals, at: number) {
    this.#state = state;
    this.#backedUp = backedUp;
    this.#at = at;
    this.#classes = [...appliedModel(state).classes.keys()];
    this.#highestId = backedUp.cis;
    this.#highestRevision = backedUp.revision;
  }

  async learnFrom({ changes, lastSent, noteSent }: Stream): Promise<void> {
    const { cis, revision } = this.#backedUp;
    let seen = 0;
    for await (const change of changes()) {
      const { id, sent } = change;
      if (id > cis + MAX_LOST_IDS) throw new Error(`It names ${ciIdText(id)}, which cannot be a CI of this backup.`);
      this.#highestRevision = Math.max(this.#highestRevision, sent[0]);
      if (this.#state.cis.isFreed(id)) continue;
      if (sent[0] > (lastSent(id)?.[0] ?? 0)) noteSent(id, sent);
      if (id > cis) this.#keepLost(change);
      if (id > cis || sent[0] > revision) this.#overtaken.add(id);
      this.#highestId = Math.max(this.#highestId, id);
      if (++seen % BATCH_SIZE === 0) await this.#state.commit();
    }
    await this.#state.commit();
  }

  /** Gives each overtaken CI a revision above all that were sent, and offers it again. */
  async correct(targets: readonly string[]): Promise<Overtaken> {
    const state = this.#state;
    const { cis, missing } = this.#backedUp;
    const outcome = { resent: 0, lostIds: this.#highestId - cis };
    if (this.#overtaken.size === 0) return outcome;
    // Ids have no gaps, so those that no target heard of are kept too.
    for (const id of range(cis + 1, this.#highestId)) this.#overtaken.add(id);
    const revision = this.#highestRevision + 1;
    for (const ids of inBatches(this.#overtaken, BATCH_SIZE)) {
      for (const id of ids) {
        if (id <= cis) outcome.resent += 1;
        else if (!state.cis.get(id)) this.#keepLost({ id });
        const ci = state.cis.require(id);
        if (id <= cis) state.history.changes.put([revision, id], { previous: ci.revision });
        // A lost id begins here, or it would show in the estate as of the backup.
        state.cis.put(id, { ...ci, revision, created: id <= cis ? ci.created : { revision, at: this.#at } });
      }
      await state.commit();
    }
    state.totals = { ...this.#backedUp, revision, cis: this.#highestId, missing: missing + outcome.lostIds };
    state.history.causes.put(revision, { at: this.#at, text: 'restore' });
    for (const target of targets) offer(state, target, this.#overtaken, this.#at);
    await state.commit();
    return outcome;
  }

  /** Stores a lost id as a missing CI. It has no claims, so no record can ever match it. */
  #keepLost({ id, class: given, attributes = {} }: Omit<SentChange, 'sent'>): void {
    const { revision } = this.#backedUp;
    this.#state.cis.put(id, {
      id,
      class: this.#classes.find((name) => name === given) ?? this.#classes[0] ?? '',
      status: 'missing',
      attributes,
      members: [],
      relations: [],
      revision,
      created: { revision, at: this.#at },
    });
  }
}
