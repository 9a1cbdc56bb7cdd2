import { type Ci, type CiId, ciIdText } from '../../identity/types.js';
import { firstOfEach, groupBy } from '../../support/batches.js';
import { type CiSearch, findCandidates } from './candidates.js';
import type { Shape } from './catalogue.js';
import { withdrawnRecordsOf } from './choices.js';
import { type CiWrite, canProceed, prepareWrites } from './ci-write.js';
import type { Context } from './context.js';
import type { RecordRef } from './driver.js';
import { type RecordId, recordText } from './driver.js';
import { rearrangeBindings } from './joins.js';
import { assign } from './match.js';
import { hostsOf, isForTarget, survivorOf } from './relations.js';
import { textOf } from './values.js';

const MAX_NAMED = 10;

type Lookalike = RecordRef & { label?: string };

function recordsText(records: readonly Lookalike[]): string {
  const named = records
    .slice(0, MAX_NAMED)
    .map((one) => recordText(one) + (one.label ? ` ${JSON.stringify(one.label)}` : ''));
  return `${named.join(', ')}${records.length > MAX_NAMED ? ` and ${records.length - MAX_NAMED} more` : ''}`;
}

/** The records that a person is offered to choose from, if there are any. */
export const candidatesOf = (records: readonly Lookalike[] | undefined) =>
  records?.length
    ? records.slice(0, MAX_NAMED).map((one) => ({ record: recordText(one), label: one.label }))
    : undefined;

export function reportDuplicates({ ledger }: Context, id: CiId, reason: string | undefined): void {
  ledger.report(id, 'duplicates', reason === undefined ? undefined : { kind: 'suspected-duplicate', reason });
}

/** The CIs with no record, in waves: hosts before what runs on them. Bind each wave before asking for the next. */
export function* wavesOf(context: Context, writes: readonly CiWrite[]): Generator<CiWrite[]> {
  const hostsFor = ({ ci, shape }: CiWrite) => hostsOf(context, ci, shape.ciClass);
  let open = writes.filter(
    (write) => canProceed(write) && write.ci.status === 'active' && !context.bindings.of(write.ci.id),
  );
  while (open.length > 0) {
    const openIds = new Set(open.map(({ ci }) => ci.id));
    const ready = open.filter((write) => !hostsFor(write).some(({ ci }) => openIds.has(ci.id)));
    for (const write of ready) {
      const hosts = hostsFor(write);
      const [host] = hosts;
      if (host && !hosts.some(({ binding }) => binding)) {
        write.waiting = `its host ${ciIdText(host.ci.id)} is not in ${context.product} yet`;
        write.awaited = host.ci.id;
      }
      refuseIfHostless(context, write);
    }
    // CIs that run on each other would wait for ever.
    const wave = new Set(ready.length > 0 ? ready : open);
    yield [...wave].filter(canProceed);
    open = open.filter((write) => !wave.has(write));
  }
}

export function refuseIfHostless(context: Context, write: CiWrite): void {
  const { ci, shape } = write;
  if (shape.needsHost && ci.status === 'active' && hostsOf(context, ci, shape.ciClass).length === 0)
    write.refused ??= `${context.product} takes a ${shape.type} only on a host, and it has none there.`;
}

export interface BindOptions {
  /** Whether this CI should wait, rather than take a record that another CI might match better. */
  defers(id: CiId): boolean;
  /** Brings the index of a type up to date. */
  refresh(shape: Shape): Promise<void>;
}

/**
 * Binds each CI to the record that the CMDB has of it, under any type of its class. Returns the writes that may get a
 * new record. A CI that may be a copy of a record, or of another CI, is left to wait for a person.
 */
export async function bindExisting(
  context: Context,
  writes: readonly CiWrite[],
  options: BindOptions,
): Promise<CiWrite[]> {
  const { mapping, bindings, ledger, name } = context;
  const lookalikes = new Map<CiId, Lookalike[]>();
  let absent = await bindByType(context, writes, options, lookalikes);
  const most = absent.reduce((max, { ci }) => Math.max(max, mapping.typesOf(ci).length), 0);
  for (let position = 0; position < most - 1; position++) {
    const byCi = new Map(absent.map((write) => [write.ci, write]));
    const otherType = (ci: Ci) => mapping.typesOf(ci).filter(({ type }) => type !== byCi.get(ci)?.shape.type)[position];
    const others = (await prepareWrites(context, byCi.keys(), otherType)).filter(canProceed);
    const stillAbsent = new Set(await bindByType(context, others, options, lookalikes));
    for (const other of others) if (!stillAbsent.has(other)) byCi.get(other.ci)?.becomes(other);
    absent = absent.filter((write) => canProceed(write) && !bindings.of(write.ci.id));
  }

  for (const write of absent) {
    const { id } = write.ci;
    const alike = firstOfEach([...(lookalikes.get(id) ?? []), ...stillInDoubt(context, id)], recordText);
    const question = alike.length > 0 || ledger.choiceFor(id) ? undefined : openQuestionOf(context, id);
    const advice = `Say which record it is with "bind ${ciIdText(id)} ${name} RECORD", or "bind ${ciIdText(id)} ${name} new".`;
    if (alike.length > 0) write.waiting = `It may be ${recordsText(alike)}, but does not match for certain. ${advice}`;
    else if (question)
      write.waiting = `It may be ${ciIdText(question.other)}. Answer the question in "review show ${question.item}".`;
    if (write.waiting !== undefined) write.doubt = alike;
    reportDuplicates(context, id, alike.length > 0 ? write.waiting : undefined);
  }
  return absent.filter(canProceed);
}

const stillInDoubt = (context: Context, id: CiId): RecordRef[] =>
  context.ledger.choiceFor(id) ? [] : withdrawnRecordsOf(context, id);

/** A question whether the CI is another one, which has a record or comes first. */
function openQuestionOf(context: Context, id: CiId) {
  return context.ledger.questionsOn(id).find(({ other }) => {
    const ci = context.ledger.ci(other);
    return context.bindings.of(other) || (other < id && ci && isForTarget(context, ci));
  });
}

/** Searches each write's own type. Returns the writes that got no record, and adds to `lookalikes` what they may be. */
async function bindByType(
  context: Context,
  writes: readonly CiWrite[],
  options: BindOptions,
  lookalikes: Map<CiId, Lookalike[]>,
): Promise<CiWrite[]> {
  const absent: CiWrite[] = [];
  for (const [shape, group] of groupBy(writes, (write) => write.shape)) {
    const { type } = shape;
    await options.refresh(shape);
    const { searches, records } = await findCandidates(context, shape, group);
    const refsOf = (ids: readonly RecordId[]) =>
      ids.map((id) => ({ type, id, label: textOf(records.get(id)?.properties[context.labelField]) }));
    const joined = searches.flatMap((search) => joinedOwners(context, search));
    await rearrangeBindings(context, joined);
    const unbound = searches.filter(({ write }) => {
      write.live = records.get(context.bindings.of(write.ci.id)?.id ?? '');
      return !write.live;
    });
    const choices = assign(unbound.sort((a, b) => a.write.ci.id - b.write.ci.id));
    const taken = new Set([...choices.values()].flatMap((choice) => (choice.kind === 'found' ? choice.id : [])));
    for (const [{ write, hostRelations }, choice] of choices) {
      const { id } = write.ci;
      if (choice.kind !== 'found') {
        const alike = choice.kind === 'none' ? choice.lookalikes : choice.ids;
        // Once the record is another CI's, it is judged by other rules.
        if (alike.some((one) => taken.has(one)))
          write.waiting = 'another CI is being bound to a record that resembles it';
        else absent.push(write);
        lookalikes.set(id, [...(lookalikes.get(id) ?? []), ...refsOf(alike)]);
      } else if (stillInDoubt(context, id).length > 0) {
        absent.push(write);
        lookalikes.set(id, [
          ...(lookalikes.get(id) ?? []),
          ...refsOf([choice.id, ...choice.copies, ...choice.lookalikes]),
        ]);
      } else if (choice.contestable && options.defers(id)) {
        write.waiting = `another CI may match ${recordText({ type, id: choice.id })} better`;
      } else {
        const { copies } = choice;
        const relation = hostRelations.get(choice.id);
        write.live = records.get(choice.id);
        context.bindings.assign(id, {
          type,
          id: choice.id,
          created: write.live?.created,
          links: relation && [relation],
          copies: copies.length > 0 ? copies : undefined,
        });
        reportDuplicates(context, id, duplicatesText({ type, id: choice.id }, [...copies, ...choice.lookalikes]));
      }
    }
  }
  return absent;
}

/** CIs that were joined into this one and still hold a record, because the outbox has not come to them yet. */
function joinedOwners(context: Context, { write, candidates }: CiSearch): Ci[] {
  return candidates.flatMap(({ id }) => {
    const owner = context.bindings.ownerOf({ type: write.shape.type, id });
    return owner !== undefined && survivorOf(context, owner)?.id === write.ci.id
      ? (context.ledger.ci(owner) ?? [])
      : [];
  });
}

export const duplicatesText = (record: RecordRef, others: readonly RecordId[]): string | undefined =>
  others.length > 0
    ? `It is bound to ${recordText(record)}, and also matches ${recordsText(others.map((id) => ({ ...record, id })))}.`
    : undefined;
