import { setTimeout as sleep } from 'node:timers/promises';
import type { CiId } from '../../identity/types.js';
import { groupBy } from '../../support/batches.js';
import { BridgeError } from '../../support/errors.js';
import { SECOND } from '../../support/time.js';
import type { BoundRelation, FieldMemory } from './bindings.js';
import type { Shape } from './catalogue.js';
import type { CiWrite } from './ci-write.js';
import { canProceed } from './ci-write.js';
import { newRecordOf, stopAt } from './collisions.js';
import type { Context } from './context.js';
import type { CmdbRecord, Declined, NewRecord, RecordId } from './driver.js';
import { olderFirst } from './driver.js';
import type { Likeness } from './likeness.js';
import { likenessOfRecord, pairByContent } from './likeness.js';
import type { Field } from './mapping.js';
import { stampOf } from './values.js';
import { type Attempt, type BulkWriter, isAccountedFor, writeAll } from './write-all.js';

/** A record that we asked for, or are about to. It is on disk before the request leaves. */
export interface Intent {
  ci: CiId;
  /** Release 0.1.0 did not note it. */
  type?: string;
  /** The relation with which the record is created, if any. */
  host?: BoundRelation;
  /** On the server's clock: the record, if there is one, is younger than this. */
  since: number;
  likeness: Likeness;
  /** What to remember of the values that were withheld from it. */
  withheld?: FieldMemory[];
}

interface OpenIntents {
  /** On our clock: when the latest request for them was about to leave. */
  at: number;
  intents: Intent[];
}

const NOTE = 'creating';
const LOOKS_WHILE_SETTLING = 5;
const MAX_PAUSE = 2 * SECOND;

const forgetIntents = ({ ledger }: Context): void => ledger.setNote(NOTE, undefined);

/**
 * Binds the records of the creates that a kill or a failure cut off, whichever CIs are in hand now: left unbound, they
 * could be taken by a look-alike. Returns the CIs that got one.
 */
export async function recoverIntents(context: Context): Promise<Set<CiId>> {
  const open = context.ledger.note<OpenIntents>(NOTE);
  if (!open) return new Set();
  const { settleTime } = context.settings;
  const waitTime = Math.min(settleTime, open.at + settleTime - Date.now());
  const found = await lookUpIntents(context, open.intents, waitTime);
  forgetIntents(context);
  return new Set(found.keys());
}

/** Binds each intent's record, if the CMDB made one. Keeps looking for `waitTime` milliseconds, as it may be at work. */
async function lookUpIntents(context: Context, intents: readonly Intent[], waitTime: number) {
  const { settings, signal, bindings } = context;
  const found = new Map<CiId, CmdbRecord>();
  const unbound = () => intents.filter(({ ci }) => !bindings.of(ci));
  let deadline = performance.now() + waitTime;
  for (;;) {
    const isLast = performance.now() >= deadline;
    const before = found.size;
    await bindCreated(context, unbound(), found);
    // While records keep appearing, the server is still at work on the request.
    const isAtWork = waitTime > 0 && found.size > before;
    if (unbound().length === 0 || (isLast && !isAtWork)) return found;
    if (isAtWork) deadline = performance.now() + settings.settleTime;
    await sleep(Math.min(settings.settleTime / LOOKS_WHILE_SETTLING, MAX_PAUSE), undefined, { signal });
  }
}

async function bindCreated(context: Context, intents: readonly Intent[], found: Map<CiId, CmdbRecord>): Promise<void> {
  const { ledger, mapping, catalogue } = context;
  const byClass = groupBy(intents, (intent) => {
    const ci = ledger.ci(intent.ci);
    return ci && mapping.classOf(ci, intent.type);
  });
  for (const [classMapping, entries] of byClass) {
    if (!classMapping) continue;
    const shape = await catalogue.shapeOf(classMapping);
    for (const [group, records] of await recentOrphans(context, shape, entries)) {
      for (const [intent, record] of pairByContent(comparedFields(shape), group, records, { sureOfOrigin: false })) {
        const inDoubt = Object.keys(intent.likeness).map((name) => ({
          name,
          stamp: null,
          ours: [stampOf(record.properties[name] ?? '')],
        }));
        bindNew(context, intent, shape, record, inDoubt);
        found.set(intent.ci, record);
      }
    }
  }
}

function bindNew(
  { bindings }: Context,
  { ci, host, withheld = [] }: Intent,
  { type }: Shape,
  { id, created }: Pick<CmdbRecord, 'id' | 'created'>,
  fields: FieldMemory[],
): void {
  bindings.assign(ci, {
    type,
    id,
    created,
    isMade: true,
    links: host && [host],
  });
  bindings.amendFields(ci, [...fields, ...withheld]);
}

/** Those by which a record can be told to be the one that we asked for. */
const comparedFields = ({ fields, deferred, computed }: Shape): Field[] =>
  fields.filter(({ name }) => !deferred.includes(name) && !computed.includes(name));

/** The intents by their host, each with the recent unbound records, newest first, that have just that host or none. */
async function recentOrphans(context: Context, { type, layout, ciClass }: Shape, intents: readonly Intent[]) {
  const { driver, bindings, ledger, mapping } = context;
  const recent = await driver.changedSince(type, Math.min(...intents.map((intent) => intent.since)));
  const ids = recent.filter((id) => bindings.ownerOf({ type, id }) === undefined);
  const records = [...(await driver.read(type, ids, layout)).values()].sort((a, b) => olderFirst(b, a));
  const ci = intents[0] && ledger.ci(intents[0].ci);
  const relations = ci && ciClass.within !== undefined ? mapping.relationsFrom(ciClass.within, ci, type) : [];
  const ends = records.flatMap(({ id }) =>
    relations.map(({ name, reverse }) => ({ record: { type, id }, name, isSecond: reverse })),
  );
  const answers = await driver.related(ends);
  const hosts = new Map(
    ends.flatMap(({ record }, position) =>
      Array.isArray(answers[position]) ? answers[position].map((host) => [record.id, host] as const) : [],
    ),
  );
  const byHost = groupBy(records, ({ id }) => hosts.get(id));
  return [...groupBy(intents, ({ host }) => host?.id)].map(([host, group]) => [group, byHost.get(host) ?? []] as const);
}

interface Creation extends Intent, Pick<NewRecord, 'properties'> {
  write: CiWrite;
}

/** Whatever a new record has in place of a value came with our create, so it is ours to correct. */
const memoriesOf = ({ wanted }: CiWrite, declined: readonly Declined[]): FieldMemory[] =>
  declined.map(({ field, reason, instead }) => ({
    name: field,
    stamp: stampOf(wanted.get(field)?.value ?? ''),
    ours: instead === undefined ? [] : [stampOf(instead)],
    declined: reason,
  }));

/** The nodes of one server need not agree on the time to the millisecond. */
const CLOCK_SLACK = 5 * SECOND;

const hiddenText = ({ product }: Context) =>
  `${product} reported its record as created, but does not show it to this account, so it is not created again. ` +
  'Check what the account may see, then run "plan --apply".';

export const hiddenNote = (id: CiId): string => `hidden/${id}`;

/** Creates and binds a record for each CI, or refuses its write. Deferred fields are left for an update. */
export async function createRecords(context: Context, writes: readonly CiWrite[]): Promise<void> {
  const creations = writes.filter(canProceed).flatMap((write): Creation[] => {
    const { ci, shape } = write;
    if (context.ledger.note(hiddenNote(ci.id))) {
      write.refused = hiddenText(context);
      return [];
    }
    const record = newRecordOf(context, write);
    const likeness = likenessOfRecord(comparedFields(shape), record.properties);
    const withheld = write.withheld.length > 0 ? memoriesOf(write, write.withheld) : undefined;
    return [{ ...record, write, type: shape.type, since: context.driver.time - CLOCK_SLACK, likeness, withheld }];
  });
  if (creations.length === 0) return;
  await writeAll(context, groupBy(creations, ({ write }) => write.shape).values(), new Creator(context));
  forgetIntents(context);
}

/**
 * Creates records without ever creating one twice. An `Intent` for each is stored before its request leaves. Where the
 * product does not say which new id belongs to which entry, `send` reads the new records back and pairs them by content.
 * Where the answer is lost or incomplete, `lookUp` searches the recent records for the intents, and only what is not
 * found is sent again.
 */
class Creator implements BulkWriter<Creation> {
  readonly #context: Context;
  /** Those that were sent, and whose fate is not known. */
  readonly #open = new Set<Creation>();
  /** The creations for which the CMDB may have returned an id whose record it then did not show. */
  readonly #unseen = new Set<Creation>();

  /** Those of a request whose answer was lost on the way. */
  readonly #unanswered = new Set<Creation>();

  constructor(context: Context) {
    this.#context = context;
  }

  async send(entries: Creation[]) {
    const { driver } = this.#context;
    const [first] = entries as [Creation];
    const { shape } = first.write;
    for (const creation of entries) this.#open.add(creation);
    await this.#storeIntents();
    const stillOpen = () => entries.filter((creation) => this.#open.has(creation));
    const giveUp = async (error: unknown): Promise<never> => {
      // It had no effect on those that are open, so the next delivery need not watch for their records.
      if (error instanceof BridgeError) await this.#close(stillOpen());
      throw error;
    };
    const result = await driver.create(shape.type, entries).catch(giveUp);
    const ids: RecordId[] = [];
    const stopped: Creation[] = [];
    for (const { ok, id, created, collision, declined, position = -1 } of result.entries) {
      const creation = entries[position];
      if (ok && id !== undefined && creation) this.#bind(creation, { id, created }, declined);
      else if (ok && id !== undefined) ids.push(id);
      else if (collision && creation) {
        stopAt(this.#context, creation.write, collision, this.#unanswered.has(creation));
        stopped.push(creation);
      }
    }
    if (stopped.length > 0) await this.#close(stopped);
    const { lost, interruption } = result;
    if (interruption) await giveUp(interruption);
    if (lost && lost.error.status !== 500) {
      const sent = lost.positions?.flatMap((position) => entries[position] ?? []) ?? stillOpen();
      for (const creation of sent) this.#unanswered.add(creation);
    }
    if (ids.length === 0) return { result, open: stillOpen() };

    const records = [...(await driver.read(shape.type, ids, shape.layout)).values()];
    for (const pair of pairByContent(comparedFields(shape), stillOpen(), records, { sureOfOrigin: true }))
      this.#bind(...pair);
    if (result.ok && records.length < ids.length) for (const creation of stillOpen()) this.#unseen.add(creation);
    return { result, open: stillOpen() };
  }

  async lookUp(attempts: Attempt<Creation>[]): Promise<Set<Creation>> {
    const { settings, ledger } = this.#context;
    const inDoubt = attempts.filter(
      (attempt) =>
        !isAccountedFor(attempt) || attempt.result.entries.filter(({ ok }) => !ok).length < attempt.open.length,
    );
    const doubtful = inDoubt.flatMap(({ open }) => open);
    const mayAppear =
      inDoubt.some(({ result }) => result.lost?.mayStillRun) || doubtful.some((one) => this.#unseen.has(one));
    const found = await lookUpIntents(this.#context, doubtful, mayAppear ? settings.settleTime : 0);

    const toDo = new Set<Creation>();
    const open = attempts.flatMap((attempt) => attempt.open);
    for (const creation of open) {
      const record = found.get(creation.ci);
      if (record) this.#bind(creation, record);
      else if (this.#unseen.has(creation)) {
        ledger.setNote(hiddenNote(creation.ci), true);
        creation.write.refused = hiddenText(this.#context);
      } else toDo.add(creation);
    }
    await this.#close(open);
    return toDo;
  }

  refuse({ write, properties }: Creation, reason: string): void {
    write.refuseWrite(reason, Object.keys(properties));
  }

  ciOf({ ci }: Creation): CiId {
    return ci;
  }

  #close(creations: readonly Creation[]): Promise<void> {
    for (const creation of creations) this.#open.delete(creation);
    return this.#storeIntents();
  }

  #storeIntents(): Promise<void> {
    const { ledger } = this.#context;
    const intents = [...this.#open].map(({ write: _, properties: __, ...intent }) => intent);
    ledger.setNote(NOTE, { at: Date.now(), intents } satisfies OpenIntents);
    return ledger.commit();
  }

  #bind(
    creation: Creation,
    { id, created }: Pick<CmdbRecord, 'id' | 'created'>,
    declined: readonly Declined[] = [],
  ): void {
    const { write, properties } = creation;
    const sent = [...write.wanted].filter(([name, wanted]) => name in properties && wanted.write !== 'on-create');
    const memories = sent.map(([name, { value }]) => ({ name, stamp: stampOf(value), ours: [stampOf(value)] }));
    bindNew(this.#context, creation, write.shape, { id, created }, [...memories, ...memoriesOf(write, declined)]);
    this.#open.delete(creation);
    write.live = { id, created, properties };
    write.done = 'created';
  }
}
