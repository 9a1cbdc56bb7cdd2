import { classNamed } from '../../identity/model.js';
import { type Profile, profileOf, type Token, tokensOf } from '../../identity/profile.js';
import { groupBy } from '../../support/batches.js';
import type { BoundRelation } from './bindings.js';
import type { Shape } from './catalogue.js';
import { type CiWrite, wantedValues } from './ci-write.js';
import type { Context } from './context.js';
import type { RecordId, RelationEnd } from './driver.js';
import { isSameRecord, QueryRefused } from './driver.js';
import type { Candidate, Search } from './match.js';
import { RecordIndex } from './record-index.js';
import { hostsOf, relationTo } from './relations.js';
import { isBoundRecord } from './update.js';
import { identifiersOfRecord, profileOfRecord } from './values.js';

export interface CiSearch extends Search {
  write: CiWrite;
  /** The relations to its host that candidates were seen to have. */
  hostRelations: Map<RecordId, BoundRelation>;
}

/** What to read from the CMDB to find the candidates for one CI. */
interface SearchPlan {
  write: CiWrite;
  profile: Profile;
  isShared: (token: Token) => boolean;
  /** The records to read for each of its values. */
  hints: Map<Token, RecordId[]>;
  /** Those with a value that may be a slip of its own. */
  near: RecordId[];
  /** For a CI without a name: the one that its record would get, and the free records that have it. */
  writtenName?: Profile['name'];
  namesakes: RecordId[];
  /** The ends that list what is on its host, with the relation that this proves. */
  hostLists: (RelationEnd & { relation?: BoundRelation })[];
  /** The ends that list the host of a record with its name, for a CI that has no host. */
  hostChecks: RelationEnd[];
}

/**
 * Gathers, fresh from the CMDB, the records that each CI could be. The index must be up to date.
 * A write is refused if the CMDB will not say what runs where.
 */
export async function findCandidates(context: Context, shape: Shape, writes: readonly CiWrite[]) {
  const { driver, bindings, ledger } = context;
  const { type, ciClass, fields } = shape;
  const index = new RecordIndex(context, shape);
  const plans = writes.map((write) => planSearch(context, index, write));

  const ends = plans.flatMap((plan) => [...plan.hostLists, ...plan.hostChecks]);
  const answers = await driver.related(ends);
  const lists = new Map(ends.map((end, position) => [end, answers[position]]));
  const listed = (end: RelationEnd) => {
    const ids = lists.get(end);
    return Array.isArray(ids) ? ids : [];
  };

  const idsOf = (plan: SearchPlan) =>
    [...plan.hints.values(), plan.near, plan.namesakes, ...plan.hostLists.map(listed)].flat();
  const records = await driver.read(type, plans.flatMap(idsOf), shape.layout);
  for (const record of records.values()) {
    const owner = bindings.ownerOf({ type, id: record.id }) ?? 0;
    const binding = bindings.of(owner);
    // Its owner finds that out, and reports it.
    if (record.replacedBy) records.delete(record.id);
    else if (binding && !isBoundRecord(binding, record)) bindings.assign(owner, undefined);
  }
  const holderOf = (id: RecordId) => ledger.chosenFor({ type, id }) ?? bindings.ownerOf({ type, id });
  /** The record as it is once its owner's values are written, and that owner. */
  const ownerOf = (id: RecordId): Candidate['owner'] => {
    const ci = ledger.ci(holderOf(id) ?? 0);
    const held = identifiersOfRecord(fields, records.get(id)?.properties ?? {});
    return (
      ci && { profile: profileOf(ciClass, ci.attributes), record: profileOf(ciClass, { ...held, ...ci.attributes }) }
    );
  };
  const profiles = new Map(
    [...records].map(([id, record]) => [id, profileOfRecord(ciClass, fields, record.properties)]),
  );
  const namesakes = groupBy(plans, ({ profile }) => profile.name?.short);

  const searches = plans.flatMap((plan): CiSearch[] => {
    const { write, profile, isShared, hints, hostLists, hostChecks } = plan;
    for (const [token, ids] of hints) index.prune(token, ids, (id) => profiles.get(id));
    const refusal = [...hostLists, ...hostChecks.filter(({ record }) => records.has(record.id))]
      .map((end) => lists.get(end))
      .find((list) => list instanceof QueryRefused);
    const onHost = new Set(hostLists.flatMap(listed));
    if (refusal && onHost.size === 0) {
      write.refused = `It cannot be looked up by its host. ${refusal.message}`;
      return [];
    }
    const elsewhere = new Set(hostChecks.filter((end) => listed(end).length > 0).map(({ record }) => record.id));
    const isHosted = hostsOf(context, write.ci, ciClass).length > 0;
    const { rejected = [] } = ledger.choiceFor(write.ci.id) ?? {};
    const candidates = [...new Set(idsOf(plan))].flatMap((id) => {
      const held = profiles.get(id);
      const owner = holderOf(id);
      if (!held || owner === write.ci.id || rejected.some((one) => isSameRecord(one, { type, id }))) return [];
      const nameCounts = isHosted ? onHost.has(id) : !elsewhere.has(id);
      return {
        id,
        created: records.get(id)?.created,
        isRetired: records.get(id)?.isRetired,
        isFree: owner === undefined,
        owner: ownerOf(id),
        hasWrittenName: plan.namesakes.includes(id) && held.name?.short === plan.writtenName?.short,
        profile: nameCounts ? held : { ...held, name: undefined },
      };
    });
    const peers = ciClass.within === undefined && profile.name ? (namesakes.get(profile.name.short) ?? []) : [plan];
    const names = [...peers, ...candidates].map((holder) => holder.profile.name);
    const fullNames = new Set(names.flatMap((name) => (name?.short === profile.name?.short ? (name?.full ?? []) : [])))
      .size;
    const hostRelations = new Map(
      hostLists.flatMap((end) => listed(end).flatMap((id) => (end.relation ? [[id, end.relation] as const] : []))),
    );
    return [{ write, profile, isShared, candidates, fullNames, hostRelations }];
  });
  return { searches, records };
}

function planSearch(context: Context, index: RecordIndex, write: CiWrite): SearchPlan {
  const { ledger, bindings, model, mapping } = context;
  const { type } = write.shape;
  const ciClass = classNamed(model, write.ci.class);
  const profile = profileOf(ciClass, write.ci.attributes);
  const hosts = hostsOf(context, write.ci, ciClass);
  // A name is common to thousands of hosts and still unique on one.
  const isShared = (token: Token) =>
    (token.kind === 'value' || hosts.length === 0) && ledger.isShared(ciClass.family, token);
  const isFree = (id: RecordId) => bindings.ownerOf({ type, id }) === undefined;
  const asWritten =
    !profile.name && ciClass.within === undefined && profileOfRecord(ciClass, write.shape.fields, wantedValues(write));
  const writtenNames =
    asWritten && !asWritten.name?.isGeneric ? tokensOf(asWritten).filter(({ kind }) => kind !== 'value') : [];
  const plan: SearchPlan = {
    writtenName: asWritten ? asWritten.name : undefined,
    namesakes: writtenNames.flatMap((token) => index.holdersOf(token)).filter(isFree),
    write,
    profile,
    isShared,
    hints: new Map(),
    near: index.nearTo(profile).filter(isFree),
    hostLists: [],
    hostChecks: [],
  };

  for (const token of tokensOf(profile)) {
    const holders = index.holdersOf(token);
    if (holders.length === 0) continue;
    if (token.kind === 'value' || ciClass.within === undefined) {
      plan.hints.set(token, isShared(token) ? holders.filter(isFree) : holders);
    } else if (hosts.length === 0) {
      const free = holders.filter(isFree);
      plan.hints.set(token, free);
      for (const { name, reverse } of mapping.relationsFrom(ciClass.within, write.ci, type)) {
        plan.hostChecks.push(...free.map((id) => ({ record: { type, id }, name, isSecond: reverse })));
      }
    } else if (token.kind === 'short-name' && (holders.some(isFree) || index.isCrowded(token))) {
      plan.hostLists = hosts.flatMap(({ via, binding }) =>
        binding
          ? [binding.id, ...(binding.copies ?? [])].map((id) => ({
              record: { type: binding.type, id },
              name: via.name,
              farType: type,
              isSecond: !via.reverse,
              relation: id === binding.id ? relationTo(via, binding) : undefined,
            }))
          : [],
      );
    }
  }
  return plan;
}
