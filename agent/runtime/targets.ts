import { createHash } from 'node:crypto';
import type { Model } from '../identity/model.js';
import type { Ci } from '../identity/types.js';
import { IdSet } from '../state/id-set.js';
import { State } from '../state/state.js';
import type { Reader, Store } from '../state/store.js';
import { BridgeError, describeError, UsageError } from '../support/errors.js';
import { redact } from '../support/secrets.js';
import { unlessAborted } from '../support/waiting.js';
import { type Delivery, type DeliveryOptions, deliver, OFFER_ALL } from '../sync/deliver/deliver.js';
import { openLedger } from '../sync/deliver/ledger.js';
import type { JobRunner } from '../sync/jobs/job-runner.js';
import type { PlanEntry, PlanItem, Wave } from '../targets/common/target.js';
import { createTarget } from '../targets/kinds.js';
import { LastErrors } from './last-errors.js';
import { type Parts, Registry, type TargetSlot } from './parts.js';
import type { Environment } from './runtime.js';
import { withOverlay } from './scratch.js';

/** Or `monitoring.behindAfter`, if that is shorter. */
const HANG_AFTER = 30_000;

export type TargetReport = Delivery | { paused: true } | { error: string };

const noteReader = (state: State, target: string) => ({
  note: <T>(name: string) => state.targetNotes(target).get(name) as T | undefined,
});

const isChange = (item: PlanItem): item is PlanEntry =>
  'action' in item && item.action !== 'waiting' && item.action !== 'duplicate';

const planHasChanged = () =>
  new UsageError('The plan has changed since it was shown, so nothing was applied.', {
    code: 'CONFLICT',
    hint: 'Look at the new plan, and apply that.',
  });

const targetHasChanged = (name: string) =>
  new UsageError(`The records of ${name} changed while the plan was being applied, so it was not delivered.`, {
    code: 'CONFLICT',
    hint: 'Look at the new plan, and apply that.',
  });

/** The open targets. It alone writes their bindings and notes, and takes entries out of their outboxes. */
export class Targets extends Registry<TargetSlot> {
  readonly errors: LastErrors;
  readonly #environment: Environment;
  readonly #store: Store;
  readonly #jobs: JobRunner;

  constructor(environment: Environment, store: Store, slots: Parts['targets'], jobs: JobRunner) {
    super('target', slots);
    this.#environment = environment;
    this.#store = store;
    this.#jobs = jobs;
    this.errors = new LastErrors(environment, store, 'targetFailures');
  }

  /** One pass over a target's outbox. */
  deliver(slot: TargetSlot, { insist }: { insist: boolean }): Promise<Delivery> {
    return slot.mutex.runExclusive(() => this.#pass(slot, { insist }));
  }

  /** `view` has the CIs to deliver. By default, they are as they are now. */
  async #pass(slot: TargetSlot, choice: Pick<DeliveryOptions, 'insist' | 'only'>, view?: Reader): Promise<Delivery> {
    const { config, activity } = this.#environment;
    const { name } = slot;
    const log = this.#environment.log.child({ target: name });
    const hangAfter = Math.min(HANG_AFTER, config.monitoring.behindAfter);
    const endHang = () => {
      if (slot.hang.signal.aborted) slot.hang = new AbortController();
    };
    const onHang = async (isHanging: boolean) => {
      const message = `It hangs: a call has had no answer for more than ${hangAfter / 1000} s.`;
      const code = 'TARGET_HANGS';
      log[isHanging ? 'error' : 'info'](`${name}: ${isHanging ? message : 'it answers again.'}`);
      await this.errors
        .set(name, isHanging ? { message, code } : undefined)
        .catch((err) => log.error({ err }, describeError(err)));
      if (isHanging) slot.hang.abort(new BridgeError(message, { code }));
      else endHang();
    };
    const options = { ...this.#jobs.context, store: this.#store, name, ...choice, log, hangAfter, onHang };
    const deliverFrom = (settled: Reader) => deliver({ ...options, target: slot.target, settled });
    const pass = () => (view ? deliverFrom(view) : this.#jobs.withView(deliverFrom)).finally(endHang);
    const delivery = await this.errors.track(name, pass);
    activity.emit('delivery', name, delivery);
    return delivery;
  }

  /** Every target at once, so that a slow or dead one delays no other. What a daemon delivers during `first` counts too. */
  async deliverAll(first?: () => Promise<void>): Promise<Record<string, TargetReport>> {
    const { activity } = this.#environment;
    const passes: [string, Delivery][] = [];
    const note = (...pass: [string, Delivery]) => passes.push(pass);
    activity.on('delivery', note);
    try {
      await first?.();
      const reports = await this.#deliverToEach();
      for (const [name, report] of Object.entries(reports)) {
        if (!('created' in report)) continue;
        for (const count of ['created', 'updated', 'retired'] as const)
          report[count] = passes.reduce((sum, [target, pass]) => sum + (target === name ? pass[count] : 0), 0);
      }
      return reports;
    } finally {
      activity.off('delivery', note);
    }
  }

  async #deliverToEach(): Promise<Record<string, TargetReport>> {
    const reports = [...this.values()].map(async (slot): Promise<[string, TargetReport]> => {
      if (slot.paused) return [slot.name, { paused: true }];
      const failed = (error: unknown) => ({ error: redact(describeError(error)) });
      return [slot.name, await this.#deliverUnlessHanging(slot).catch(failed)];
    });
    const targets = Object.fromEntries(await Promise.all(reports));
    this.#environment.signal.throwIfAborted();
    return targets;
  }

  /** A target that holds records, which a plan can compare and a person can name. */
  requireCmdb(name: string): TargetSlot {
    const slot = this.require(name);
    if (slot.target.plan) return slot;
    throw new UsageError(`The target "${name}" holds no records to compare with or bind to.`, { code: 'NO_PLAN' });
  }

  /** What a person means by `text`, a record's id or "new", and which CI is bound to that record. It stores nothing. */
  readChoice({ name, target }: TargetSlot, ci: Ci, text: string) {
    const { folder, now, signal, log } = this.#environment;
    return this.#jobs.read((settled) =>
      withOverlay(folder, this.#store, (store) =>
        folder.withScratch(async (scratchFolder) => {
          const ledger = openLedger({ target: name, settled, live: new State(store), now });
          return (await target.readChoice?.(ledger, { log, signal, scratchFolder }, ci, text)) ?? {};
        }),
      ),
    );
  }

  /** Lets each target note what it must know before its first delivery. */
  async prepare(): Promise<void> {
    const live = new State(this.#store);
    for (const { name, target } of this.values()) {
      const notes = live.targetNotes(name);
      for (const [key, value] of target.notesAtStart?.(noteReader(live, name)) ?? []) {
        notes.put(key, value);
        await live.commit();
      }
    }
  }

  /** A warning for each target whose XML has an edit that is not in force. */
  warnings(): string[] {
    return [...this.values()].flatMap(({ name, target }) => {
      const file = target.unappliedFile?.(noteReader(new State(this.#store), name));
      return file
        ? `${file} is not the XML in force for ${name}; see what it changes with "plan ${name}", then add --apply`
        : [];
    });
  }

  /**
   * Compares a target with our CIs. With `apply` it keeps the bindings that it corrects, and delivers the wave or every CI.
   * The plan's version stands for the XML, and for what would be done to which CI and record. Values are left out of it,
   * or a busy estate could never apply a plan. With `basedOn`, nothing is applied unless that is still the version.
   * Both comparisons and the delivery read one view of the CIs, so a run that lands meanwhile stays in the outbox.
   */
  plan(
    slot: TargetSlot,
    { apply, wave, basedOn }: { apply: boolean; wave?: Wave; basedOn?: string },
    onEntry: (item: PlanItem) => Promise<void>,
  ): Promise<{ version: string; delivery?: Delivery }> {
    const only = wave && new IdSet();
    const { folder, now, signal } = this.#environment;
    const log = this.#environment.log.child({ target: slot.name });
    let firstXml: string | undefined;
    const compare = (settled: State, store: Store, onItem?: typeof onEntry) =>
      folder.withScratch(async (scratchFolder) => {
        const ledger = openLedger({ target: slot.name, settled, live: new State(store), now });
        const version = createHash('sha256');
        const onXml = (document: string) => {
          firstXml ??= document;
          if (document !== firstXml) throw planHasChanged();
          version.update(document);
        };
        // It reaches the disk with the plan's first change, so that neither a kill nor a wave leaves a CI behind.
        ledger.setNote(OFFER_ALL, true);
        for await (const item of slot.target.plan?.(ledger, { log, signal, scratchFolder, wave, onXml }) ?? []) {
          if ('action' in item) only?.add(item.ci);
          if (isChange(item)) version.update(`\n${item.action} ${item.ci} ${item.record ?? item.type}`);
          await onItem?.(item);
        }
        return version.digest('base64url');
      });
    const look = (settled: State, onItem?: typeof onEntry) =>
      withOverlay(folder, this.#store, (store) => compare(settled, store, onItem));
    const carryOut = async (view: Reader) => {
      const settled = new State(view);
      if (!apply) return { version: await look(settled, onEntry) };
      if (basedOn !== undefined && basedOn !== (await look(settled))) throw planHasChanged();
      const version = await compare(settled, this.#store, onEntry);
      if (version !== (basedOn ?? version)) throw targetHasChanged(slot.name);
      return { version, delivery: await this.#pass(slot, { insist: true, only }, view) };
    };
    return slot.mutex.runExclusive(() => this.#jobs.withView(carryOut));
  }

  /** Delivers at once, whatever the pause after a failure, and offers the refused and waiting CIs again. */
  retry(slot: TargetSlot): Promise<Delivery> {
    if (!slot.paused) return this.#deliverUnlessHanging(slot);
    const hint = `Apply its plan, or remove targets.${slot.name}.paused from the configuration.`;
    throw new UsageError(`"${slot.name}" is paused, so nothing is sent to it.`, { code: 'PAUSED', hint });
  }

  /** Makes every target anew, since each holds on to the model that it was made with. */
  async renew(model: Model): Promise<void> {
    for (const [name, settings] of Object.entries(this.#environment.config.targets)) {
      const slot = this.require(name);
      await slot.mutex.runExclusive(async () => {
        const former = slot.target;
        slot.target = await createTarget(name, settings, model);
        await former.close();
      });
    }
  }

  /** A daemon goes on by itself. Without one, leaving would end the delivery, so a target's own time-outs are awaited. */
  async #deliverUnlessHanging(slot: TargetSlot): Promise<Delivery> {
    const { isDaemon, config } = this.#environment;
    const hang = !isDaemon && 'timeout' in (config.targets[slot.name] ?? {}) ? undefined : slot.hang.signal;
    hang?.throwIfAborted();
    return unlessAborted(this.deliver(slot, { insist: true }), hang);
  }
}
