import type { Ci, CiId } from '../../identity/types.js';
import { chunksOf, groupBy, inBatches } from '../../support/batches.js';
import type { PlanEntry, PlanFinding, PlanItem, Wave } from '../common/target.js';
import { bindExisting, candidatesOf, duplicatesText, refuseIfHostless, reportDuplicates, wavesOf } from './bind.js';
import { findCandidates } from './candidates.js';
import type { Shape } from './catalogue.js';
import { type CiWrite, canProceed, prepareWrites, remarksOn } from './ci-write.js';
import { rehearseCreates } from './collisions.js';
import type { Context } from './context.js';
import { hiddenNote, recoverIntents } from './create.js';
import { differencesOf, labelOfCi, newFieldsOf, relationDifference, showReferences } from './differences.js';
import { type RecordId, recordText } from './driver.js';
import { rearrangeBindings } from './joins.js';
import { duplicatesOf } from './match.js';
import { RecordIndex } from './record-index.js';
import {
  type FarEnd,
  farEndsOf,
  hostsOf,
  lookUpRelations,
  planRelations,
  type RelationChange,
  type RelationPlan,
  rememberRelations,
} from './relations.js';
import { readRecords } from './update.js';
import { textOf } from './values.js';
import { vetWrites } from './vet.js';
import { Admission } from './wave.js';

const BATCH = 1000;

/**
 * Takes delivery's steps up to its first write, and tells what they would write. The ledger ends up with the bindings
 * that it found and, for the CIs of the wave, with whatever the CMDB has lost marked as unsent.
 */
export class Planner {
  readonly #begin: () => Context;
  #context: Context;
  readonly #indexed = new Set<Shape>();
  readonly #deleted = new Map<CiId, string>();
  /** The CIs that get no record until a person has acted: in doubt, refused, or on such a host. */
  readonly #waits = new Map<CiId, Pick<PlanEntry, 'reason' | 'duplicates' | 'candidates'>>();
  /** What was found out about the CIs' new records, where that is not just yes. */
  readonly #rehearsed = new Map<CiId, Pick<CiWrite, 'refused' | 'withheld'>>();
  /** The records that are bound to no CI, but may be one. */
  readonly #suspected = new Set<string>();
  /** The CIs that get a record in this plan, if not all do. While a wave is being chosen, none does. */
  #inWave: ReadonlySet<CiId> | undefined;
  #isChoosing = false;

  /** `begin` gives a context with a driver of its own. */
  constructor(begin: () => Context) {
    this.#begin = begin;
    this.#context = begin();
  }

  /** Every binding is settled before anything is told, since a CI's relations depend on those of later CIs. */
  async *items(wave?: Wave): AsyncGenerator<PlanItem> {
    const { ledger } = this.#context;
    await recoverIntents(this.#context);
    for await (const cis of ledger.allCis()) await rearrangeBindings(this.#context, cis);

    let waiting: CiId[] = [];
    for await (const cis of ledger.allCis()) waiting.push(...(await this.#bind(cis, { isFirstOffer: true })));
    for (let before = Infinity; waiting.length < before; ) {
      const offered = chunksOf(waiting, BATCH);
      [before, waiting] = [waiting.length, []];
      for (const ids of offered) {
        const cis = ids.flatMap((id) => ledger.ci(id) ?? []);
        waiting.push(...(await this.#bind(cis, { isFirstOffer: false })));
      }
    }

    for await (const cis of wave ? yield* this.#choose(wave) : ledger.allCis()) {
      for (const { items } of await this.#describe(cis)) yield* items;
      await ledger.commit();
    }
    for (const text of this.#context.driver.setUp?.() ?? []) yield { finding: 'set-up', text };
    yield* this.#unknownRecords();
  }

  /** Tells of the CIs that the wave leaves out, and returns its own. */
  async *#choose(wave: Wave): AsyncGenerator<PlanItem, Iterable<Ci[]>> {
    const { ledger } = this.#context;
    const admission = new Admission(this.#context, wave);
    [this.#isChoosing, this.#inWave] = [true, new Set()];
    for await (const cis of ledger.allCis()) {
      for (const { write, items } of await this.#describe(cis)) {
        const hasChange = items.some((item) => 'action' in item && !['waiting', 'duplicate'].includes(item.action));
        const exclusion = hasChange && admission.admit(write.ci);
        if (exclusion) yield { finding: 'later', ci: write.ci.id, label: labelOfCi(write.ci), text: exclusion };
        else if (!hasChange) yield* items;
      }
      await ledger.commit();
    }
    // The driver has promised unique values and new objects to CIs that are left out.
    [this.#context, this.#isChoosing, this.#inWave] = [this.#begin(), false, admission.admitted];
    return (function* () {
      for (const ids of inBatches(admission.admitted, BATCH)) yield ids.flatMap((id) => ledger.ci(id) ?? []);
    })();
  }

  /** Returns the CIs that have to wait. */
  async #bind(cis: readonly Ci[], { isFirstOffer }: { isFirstOffer: boolean }): Promise<CiId[]> {
    const context = this.#context;
    const prepared = await prepareWrites(context, cis);
    const writes = prepared.filter(canProceed);
    for (const { ci, refused } of prepared) if (refused !== undefined) this.#waits.set(ci.id, {});
    const refresh = async (shape: Shape) => {
      if (!this.#indexed.has(shape)) await new RecordIndex(context, shape).refresh({ everything: true });
      this.#indexed.add(shape);
    };
    for (const { shape } of writes) await refresh(shape);
    for (const [{ ci }, binding] of await readRecords(context, writes)) this.#deleted.set(ci.id, recordText(binding));
    for (const wave of wavesOf(context, writes))
      await rehearseCreates(context, await bindExisting(context, wave, { refresh, defers: () => isFirstOffer }));
    for (const { ci, shape, doubt, waiting, refused, withheld } of writes) {
      if (refused !== undefined || withheld.length > 0) this.#rehearsed.set(ci.id, { refused, withheld });
      const hosts = waiting === undefined ? [] : hostsOf(context, ci, shape.ciClass);
      const waitsWithHost = hosts.length > 0 && hosts.every((host) => this.#waits.has(host.ci.id));
      if (doubt || waitsWithHost)
        this.#waits.set(ci.id, {
          reason: waiting,
          duplicates: doubt?.length ? doubt.map(recordText) : undefined,
          candidates: candidatesOf(doubt),
        });
      else if (refused !== undefined) this.#waits.set(ci.id, {});
      else this.#waits.delete(ci.id);
      if (context.ledger.note(hiddenNote(ci.id))) context.ledger.setNote(hiddenNote(ci.id), undefined);
    }
    await context.ledger.commit();
    return writes.filter((write) => write.waiting !== undefined).map(({ ci }) => ci.id);
  }

  async #describe(cis: readonly Ci[]): Promise<{ write: CiWrite; items: PlanItem[] }[]> {
    const context = this.#context;
    const prepared = await prepareWrites(context, cis);
    const isUnbound = ({ ci }: CiWrite) => !context.bindings.of(ci.id);
    for (const write of prepared.filter(isUnbound)) {
      Object.assign(write, this.#rehearsed.get(write.ci.id));
      refuseIfHostless(context, write);
    }
    const writes = prepared.filter(canProceed);
    await readRecords(context, writes);
    const toCreate = writes.filter(
      (write) => isUnbound(write) && write.ci.status === 'active' && !this.#waits.has(write.ci.id),
    );
    for (const write of toCreate) write.addDefaults();
    await vetWrites(context, [...writes.filter(({ live }) => live), ...toCreate], { all: true });
    const duplicates = await this.#duplicatesOf(writes.filter(({ ci, live }) => live && ci.status === 'active'));
    const plans = new Map(
      writes.flatMap((write) => {
        const binding = context.bindings.of(write.ci.id);
        return binding ? [[write, planRelations(context, write.ci, binding)] as const] : [];
      }),
    );
    const states = await lookUpRelations(
      context,
      [...plans.values()].flatMap(({ changes, kept }) => [...changes, ...kept]),
    );
    const isOff = (change: RelationChange) => states.get(change) === !change.wanted;

    const told = prepared.map((write) => ({
      write,
      items: this.#itemsOf(write, plans.get(write), isOff, duplicates.get(write)),
    }));
    await showReferences(
      context,
      told.map(({ write, items }) => ({
        write,
        fields: items.flatMap((item) => item.fields ?? []),
      })),
    );
    return told;
  }

  #itemsOf(
    write: CiWrite,
    plan: RelationPlan | undefined,
    isOff: (change: RelationChange) => boolean,
    copies: RecordId[] = [],
  ): PlanItem[] {
    const context = this.#context;
    const { ci, shape, live, refused } = write;
    const about = { ci: ci.id, label: labelOfCi(ci) };
    if (refused !== undefined) return [{ finding: 'refused', ...about, text: refused }];
    const [binding, deleted, wait] = [context.bindings.of(ci.id), this.#deleted.get(ci.id), this.#waits.get(ci.id)];
    const [entries, notes]: [PlanEntry[], PlanItem[]] = [[], []];
    const tell = (action: PlanEntry['action'], details: Partial<PlanEntry>) =>
      entries.push({ action, ...about, ...details });
    for (const name of binding || ci.status !== 'active' ? [] : shape.required) {
      if (write.wanted.has(name) || write.remarks.has(name) || shape.readOnly.includes(name)) continue;
      write.remarks.set(name, `${name}: it has no value, and ${context.product} may refuse a new record without one.`);
    }
    for (const [field, text] of wait ? [] : remarksOn(context, write))
      notes.push({ finding: 'left-out', ...about, field, text });
    if (wait) notes.push({ action: 'waiting', ...about, ...wait });
    const isComing = ({ ci: { id }, binding: bound }: FarEnd) =>
      bound || (this.#inWave?.has(id) ?? !this.#waits.has(id));
    const addition = (end: FarEnd) => ({ field: end.via.name, from: null, to: labelOfCi(end.ci) });

    if (deleted) tell('deleted', { record: deleted, reason: ci.status === 'active' ? 'It is made again.' : undefined });
    if (binding && live && plan) {
      const record = recordText(binding);
      const { pending, edited, kept, unsent } = differencesOf(context, write, binding, live.properties);
      const lost = plan.kept.filter(isOff);
      if (!this.#isChoosing) {
        rememberRelations(context, lost, 'unsure');
        if (unsent.length > 0) context.bindings.amendFields(ci.id, unsent);
      }
      edited.push(...lost.map((change) => relationDifference(context, change)));
      // A record that needs a host keeps its former one until it has another.
      const changes = plan.changes.filter((change) => isOff(change) && (change.wanted || !shape.needsHost));
      pending.push(...changes.map((change) => relationDifference(context, change)));
      pending.push(...plan.undelivered.filter(isComing).map(addition));
      if (!binding.sent && ci.status === 'active') tell('bind', { record, fields: pending });
      else if (pending.length > 0) tell(ci.status === 'active' ? 'update' : 'retire', { record, fields: pending });
      if (edited.length > 0) tell('edited', { record, fields: edited });
      if (kept.length > 0)
        notes.push({ finding: 'kept', ...about, record, text: 'Its own values stay.', fields: kept });
      const duplicates = copies.map((id) => recordText({ type: shape.type, id }));
      if (duplicates.length > 0) notes.push({ action: 'duplicate', ...about, record, duplicates });
    } else if (!deleted && !wait && ci.status === 'active')
      tell('create', {
        type: shape.type,
        fields: [...newFieldsOf(write), ...farEndsOf(context, ci).filter(isComing).map(addition)],
      });

    for (const note of notes)
      if ('action' in note) for (const record of note.duplicates ?? []) this.#suspected.add(record);
    const last = context.ledger.setAside(ci.id);
    if (last?.kind === 'refused' && entries.length > 0)
      notes.push({ finding: 'refused', ...about, text: `At the last try: ${last.reason}` });
    return [...entries, ...notes];
  }

  async #duplicatesOf(writes: readonly CiWrite[]): Promise<Map<CiWrite, RecordId[]>> {
    const duplicates = new Map<CiWrite, RecordId[]>();
    for (const [shape, group] of groupBy(writes, (write) => write.shape)) {
      for (const search of (await findCandidates(this.#context, shape, group)).searches) {
        const { write } = search;
        const others = duplicatesOf(search);
        duplicates.set(write, others);
        if (write.live)
          reportDuplicates(this.#context, write.ci.id, duplicatesText({ type: shape.type, id: write.live.id }, others));
      }
    }
    return duplicates;
  }

  /** The records of the mapped types that no CI is, or may be. */
  async *#unknownRecords(): AsyncGenerator<PlanFinding> {
    const { mapping, catalogue, driver, bindings, labelField, ids } = this.#context;
    const listed = new Set<RecordId>();
    for (const [type, [classMapping]] of groupBy(mapping.classes, (one) => one.type)) {
      const shape = classMapping && (await catalogue.shapeOf(classMapping));
      if (!shape || shape.unusable) continue;
      await catalogue.checkLookups(shape);
      for await (const page of driver.changes(
        type,
        shape.layout.filter((name) => name === labelField),
      )) {
        for (const { id, properties } of page) {
          const record = recordText({ type, id });
          if (bindings.ownerOf({ type, id }) !== undefined || this.#suspected.has(record)) continue;
          if (ids.areGlobal && listed.size === listed.add(id).size) continue;
          yield { finding: 'unknown', record, label: textOf(properties[labelField]), text: 'No source knows it.' };
        }
      }
    }
  }
}
