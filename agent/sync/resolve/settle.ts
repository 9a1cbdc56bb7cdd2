import { bySeniority, inheritIds } from '../../identity/assign-ids.js';
import { type Claim, classNameOf, sameValue } from '../../identity/claim.js';
import { classNamed } from '../../identity/model.js';
import { isLive, type Link, type Node } from '../../identity/neighbourhood.js';
import type { Group } from '../../identity/partition.js';
import { type Grouping, regroup } from '../../identity/regroup.js';
import { linkKey } from '../../identity/stored-links.js';
import { surplusMembers } from '../../identity/surplus-members.js';
import type { CiId, ClaimId, RecordRef } from '../../identity/types.js';
import { refKey } from '../../state/index-keys.js';
import type { Placement, StoredCi } from '../../state/records.js';
import { groupBy } from '../../support/batches.js';
import { noteSuccess } from '../core/failed-work.js';
import { closeItem, openItem } from '../core/review-items.js';
import type { StandingLookup } from '../core/standings.js';
import type { Step } from '../core/step.js';
import { markReferrersDirty, writeClaim } from '../core/write-claim.js';
import { buildCi, type CiPlan, relationsOfCi } from './build-ci.js';
import { saveCi } from './ci-changes.js';
import { findingsOf } from './findings.js';
import type { LoadedNeighbourhood } from './load-neighbourhood.js';
import { hasOtherVerdict } from './shared-values.js';

/** How often a job resolves a claim again because it has moved. The limit only guards against a cycle. */
const MAX_ROUNDS = 10;

/** Makes a CI of a new claim that holds no value of any other, which is all that the rules could make of it. */
export function settleAlone(step: Step, claim: RecordRef & { id: ClaimId }, relations: [string, string][]): void {
  const { state, totals, job } = step;
  const id = ++totals.cis;
  totals.active += 1;
  state.placements.put(claim.id, { ci: id });
  state.cis.beginAs(id, claim.id, relationsOfCi(state, id, [[claim.source, relations]]), job);
  step.queueForTargets(id);
  markReferrersDirty(step, claim);
}

/**
 * Regroups a neighbourhood and stores the outcome. First each group gets a CI: the oldest that it inherits, one that it
 * had before a join, or a new one. Then review items are opened and closed, and each claim is placed. Last, each CI is
 * built from its claims and saved, and the other CIs that its group inherited are merged into it.
 */
export function settle(step: Step, neighbourhood: LoadedNeighbourhood, standingOf: StandingLookup): void {
  const { state, job } = step;
  const grouping = regroup(neighbourhood, {
    revision: job.revision,
    at: job.at,
    needsProof: (...link) => needsProof(step, ...link),
  });
  const inherited = inheritIds(
    grouping.groups.map(({ nodes }) => nodes),
    neighbourhood.cis,
    neighbourhood.decisions,
  );

  const plans = new Map<CiId, CiPlan>();
  const ciOf = new Map<ClaimId, CiId>();
  const forgotten: Claim[] = [];
  const taken = new Set<CiId>();
  for (const group of grouping.groups) {
    const surplus = surplusMembers(group.nodes, group.links, (node) => isReferredTo(step, node));
    for (const id of surplus) forgotten.push(state.claims.require(id));
    const nodes = group.nodes.filter(({ id }) => !surplus.has(id));
    const links = group.links.filter((link) => !link.claims.some((id) => surplus.has(id)));
    const claims = nodes.map(({ id }) => state.claims.require(id));
    const [survivor, ...absorbed] = withLeftCis(step, nodes, inherited.get(group.nodes) ?? [], taken);
    if (!survivor && claims.every(({ gone }) => gone)) continue;
    if (!survivor && nodes.some(({ ci }) => ci !== undefined)) job.counts.split += 1;
    const before = survivor ?? formerCi(step, nodes, taken);
    const id = before?.id ?? ++step.totals.cis;
    taken.add(id);
    const pins = neighbourhood.decisions.filter(
      (pin) => pin.kind === 'pin' && nodes.some((node) => node.id === pin.claim),
    );
    plans.set(id, { id, before, absorbed, claims, nodes, links, pins });
    for (const node of nodes) ciOf.set(node.id, id);
  }

  // Placements go first, since the CIs' relations are read from them.
  const findings = findingsOf(step, grouping, (claim) => ciOf.get(claim));
  const standing = new Set(findings.map(({ item }) => item.id));
  const itemsOf = new Map<ClaimId, string[]>();
  for (const { item, claims } of findings) {
    openItem(state, item, job.at);
    for (const claim of claims) itemsOf.set(claim, [...(itemsOf.get(claim) ?? []), item.id]);
  }
  for (const claim of neighbourhood.claims.values()) {
    const before = state.placements.get(claim.id);
    for (const item of before?.items ?? [])
      if (!standing.has(item) && !hasPassedOn(step, claim, item)) closeItem(state, item);
    const ci = ciOf.get(claim.id);
    const left = ci === undefined ? before?.left : undefined;
    place(step, claim, before, { ci, items: itemsOf.get(claim.id), decisions: before?.decisions, left });
  }

  requeueIfMoved(step, neighbourhood, grouping, ciOf);
  for (const plan of plans.values()) {
    const ci = buildCi(step, standingOf, plan);
    saveCi(step, plan.before, ci);
    for (const other of plan.absorbed) {
      saveCi(step, other, {
        ...other,
        status: 'merged',
        mergedInto: ci.id,
        members: [],
        relations: [],
        links: undefined,
        expiresAt: undefined,
      });
    }
    const [only, other] = ci.members;
    if (only && !other && ci.created.revision >= (job.revert?.since ?? Infinity)) step.enqueue('alone', only.claim);
    if (ci.expiresAt !== undefined && ci.expiresAt <= job.at) step.enqueue('expiring', ci.id);
  }
  recheckSharing(step, neighbourhood, ciOf);
  for (const claim of forgotten) writeClaim(step, claim, { ...claim, parts: [] });
}

/**
 * The rules also go by where claims stand and by their stored matches, so what they have just changed can change their
 * verdict. The claims are then resolved again, or a later job would make that change with no cause to show for it.
 */
function requeueIfMoved(
  step: Step,
  { nodes, links }: LoadedNeighbourhood,
  grouping: Grouping,
  ciOf: Map<ClaimId, CiId>,
): void {
  const { groups, held } = grouping;
  if (groups.length + held.length < 2) return;
  const keysOf = (all: readonly Link[]) => all.map(linkKey).sort();
  const hasMoved =
    nodes.some(({ id, ci }) => ci !== ciOf.get(id)) ||
    !sameValue(keysOf(links), keysOf(groups.flatMap((group) => group.links)));
  const round = nodes.reduce((max, { id }) => Math.max(max, step.rounds.get(id) ?? 0), 0) + 1;
  if (!hasMoved || round > MAX_ROUNDS) return;
  for (const { id } of nodes) {
    step.rounds.set(id, round);
    step.markDirty(id);
  }
}

/**
 * Keys of one source that are in one CI count as one holder, and a name that the newer has replaced counts for none.
 * So whatever happens to such keys can change which values are shared.
 */
function recheckSharing(step: Step, { nodes }: LoadedNeighbourhood, ciOf: Map<ClaimId, CiId>): void {
  if (new Set(nodes.map(({ source }) => source)).size === nodes.length) return;
  const siblingsIn = (placeOf: (node: Node) => CiId | undefined) =>
    [...groupBy(nodes.filter(placeOf), (node) => `${placeOf(node)} ${node.source}`).values()]
      .filter(({ length }) => length > 1)
      .flat();
  const siblings = new Set([...siblingsIn(({ ci }) => ci), ...siblingsIn(({ id }) => ciOf.get(id))]);
  const due = [...siblings].filter((node) => isLive(node) && (step.rounds.get(node.id) ?? 0) < MAX_ROUNDS);
  const keysOf = (some: Node[]) => new Set(step.footprints.keysOf(some.map(({ id }) => step.state.claims.require(id))));
  // A move can change the notice of a value that stays shared.
  const moved = keysOf(due.filter(({ id, ci }) => ci !== ciOf.get(id)));
  for (const key of keysOf(due))
    if (moved.has(key) ? step.state.holders.isRepeated(key) : hasOtherVerdict(step, key))
      step.checkSharing(key, { again: true });
}

/** True if the claim that has replaced this one has the same item. A held record's item goes by its key. */
function hasPassedOn({ state }: Step, claim: Claim, item: string): boolean {
  const current = claim.gone && state.claimIdOf(claim);
  return current !== undefined && current !== claim.id && Boolean(state.placements.get(current)?.items?.includes(item));
}

/** True if a person's decision, or a relation of a live record, refers to the claim. */
function isReferredTo({ state }: Step, node: Node): boolean {
  const isKeyInUse = state.claimIdOf(node) === node.id && state.referrers.liveCounts(refKey(node)).length > 0;
  return isKeyInUse || state.placements.get(node.id)?.decisions !== undefined;
}

/**
 * The CIs that a group inherits, with those that its members had before a revert and that no record has now. The oldest
 * is first. One that was joined away counts only if it is that oldest.
 */
function withLeftCis({ state }: Step, nodes: Group, inherited: StoredCi[], taken: Set<CiId>): StoredCi[] {
  const ids = new Set(nodes.flatMap(({ id }) => state.placements.get(id)?.left ?? []));
  if (ids.size === 0) return inherited;
  const free = [...ids]
    .flatMap((id) => state.cis.get(id) ?? [])
    .filter(({ id, members }) => members.length === 0 && !taken.has(id));
  const all = [...inherited, ...free]
    .sort((a, b) => a.created.revision - b.created.revision)
    .filter(({ status }, at) => at === 0 || status !== 'merged');
  for (const { id } of all) taken.add(id);
  return all;
}

/** When a join comes undone, the part that was absorbed gets its old id back, and with it its record in each target. */
function formerCi({ state, job }: Step, nodes: Group, taken: ReadonlySet<CiId>): StoredCi | undefined {
  return nodes
    .flatMap(({ id, ci }) =>
      ci === undefined ? [] : state.cis.require(ci).members.filter(({ claim }) => claim === id),
    )
    .sort(bySeniority)
    .flatMap(({ formerly, since }) => {
      const ci = formerly === undefined ? undefined : state.cis.get(formerly);
      // A CI that this job has joined away was, until now, another thing than a member that left it earlier.
      return ci && (ci.revision !== job.revision || since === job.revision) ? ci : [];
    })
    .sort((a, b) => a.created.revision - b.created.revision)
    .find(({ id, status }) => status === 'merged' && !taken.has(id));
}

function place(step: Step, claim: Claim, before: Placement | undefined, after: Placement): void {
  const { state } = step;
  const hasMoved = before?.ci !== after.ci;
  if (!before || hasMoved || before.left !== after.left || !sameValue(before.items, after.items))
    state.placements.put(claim.id, after);
  if (hasMoved && claim.id <= step.job.before.claims)
    step.undo.noteMove(claim.id, before?.ci === undefined ? undefined : state.cis.require(before.ci));
  const held = !claim.gone && after.ci === undefined;
  if (setHeld(step, claim.id, held) || hasMoved) markReferrersDirty(step, claim, before?.ci, after.ci);
  noteSuccess(step, { claim: claim.id });
}

/** True if the claim was not in that state before. */
export function setHeld({ state, totals }: Step, claim: ClaimId, held: boolean): boolean {
  if (held === state.held.has(claim)) return false;
  state.held.set(claim, held);
  totals.held += held ? 1 : -1;
  return true;
}

/** Rule 7: a stored match must be earned again if the mapping or the model that made it has been put right since. */
export function needsProof({ job, model, state }: Step, link: Link, a: Node, b: Node): boolean {
  const { intake: ingestion, redefined } = job;
  if (ingestion) {
    // The links of a claim that was gone during the replay are checked when it returns.
    const isDue = ({ born }: Node) => born === job.revision || (ingestion.replay && !ingestion.replay.isSameMapping);
    const isRewritten = (node: Node) =>
      node.source === ingestion.source && node.version === ingestion.version && isLive(node);
    return [a, b].some((node, end) => isRewritten(node) && isDue(node) && link.versions[end] !== ingestion.version);
  }
  if (!redefined) return false;
  return [a, b].some(({ id }) => {
    const ciClass = classNamed(model, classNameOf(state.claims.require(id)) ?? '');
    const identifier = ciClass.identifiers.find(({ attribute }) => attribute === link.attribute);
    if (!identifier || redefined.includes(`${ciClass.name}\t${link.attribute}`)) return true;
    const shortOf = (value: string) => (identifier.type === 'hostname' ? (value.split('.')[0] ?? '') : value);
    return link.values.map(shortOf).some((value) => identifier.ignores(value) || identifier.isGeneric(value));
  });
}
