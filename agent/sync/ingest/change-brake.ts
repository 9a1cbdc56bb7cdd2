import { type CompleteRun, dateOf } from '../../../staging/types.js';
import { type ClaimId, compareText } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Ingestion } from '../../state/job.js';
import type { Burst } from '../../state/records.js';
import { inBatches } from '../../support/batches.js';
import { listOf, plural } from '../../support/text.js';
import type { ChangeLimits } from '../core/context.js';
import type { FeedSets } from '../core/held-retirement.js';
import { heirsIn, passesFor, withoutCount } from '../core/held-run.js';
import { BATCH_SIZE, type Step } from '../core/step.js';
import { DELETION, kindIn, type MassChange, parseGroup, Survey } from './change-survey.js';

const VERBS = { deleted: 'delete', changed: 'change stable values of' } as const;

/**
 * Looks at the rows that a run has queued, before any is applied. Gives what is wrong if they would change stable values
 * on too many records, or delete too many. Otherwise it gives the source's bursts with this run, if it counts in them.
 */
export async function checkChanges(
  step: Step,
  ingestion: Ingestion,
  run: CompleteRun,
  limits: ChangeLimits,
): Promise<{ massChange?: MassChange; bursts?: Burst[] }> {
  const { source, version, knownRows = 0 } = ingestion;
  const progress = step.state.source(source);
  const { approval } = progress;
  const window = run.snapshot ? undefined : limits.window;
  const isApproved = approval?.run === run.id && approval.version === version;
  if (limits.percent === 100 || knownRows <= (window ? 0 : limits.moreThan) || (isApproved && !window)) return {};
  const earlier = (step.state.bursts.get(source) ?? []).filter(
    ({ lastStagedAt }) => window && run.stagedAt - lastStagedAt <= window,
  );
  const passes = passesFor(progress, { version, end: run.end }).filter((pass) => pass.run !== run.id);
  const survey = new Survey(
    step,
    ingestion,
    passes.map(({ kind }) => kind),
  );
  await survey.run(earlier[0]?.after ?? Infinity);
  // Approved deletions prolong the burst, so that their records are compared if they return.
  if (survey.changed.size + survey.deleted.size === 0 && !survey.hasApprovedDeletions) return {};

  const last = earlier.at(-1);
  const open = last && window && run.stagedAt - dateOf(last.firstRun).getTime() <= window ? [last] : [];
  const members = union(new Map(), open, 'members');
  const excess = !isApproved && (await findExcess(step, source, { survey, earlier, members }, limits));
  if (excess) {
    const { what, group, claims, of } = excess;
    const { ciClass, feed } = parseGroup(group);
    const records = `${plural(of, `${ciClass} record`.trim())}${progress.feeds.length > 1 ? ` in "${feed}"` : ''}`;
    const share = `${VERBS[what]} ${claims.size.toLocaleString('en-US')} of its ${records}, more than ${limits.percent}%`;
    const isSum = claims.without(survey[what].get(group)).size > 0;
    const together = isSum ? `, together with the runs since ${earlier[0]?.firstRun}, which were let through,` : '';
    const byGroup = union(survey[what], earlier, what);
    const main = mainClassOf(excess, byGroup, survey[what]);
    const ofMain = window && byGroup.get(main);
    const kinds = ofMain ? mainKindsOf(excess, ofMain, union(survey.kinds, earlier, 'kinds'), survey.kinds) : [];
    const names = listOf(kinds.map((kind) => (kind === DELETION ? 'deletions' : `changes of ${kind}`)));
    const scope =
      kinds.length > 0
        ? ` Approving also passes ${names} among the ${parseGroup(main).ciClass} records of the runs that wait.`
        : '';
    const described = survey.describe(`Run ${run.id} of ${source}${together} would ${share}.${scope}`);
    return { massChange: { ...described, kinds: kinds.map((kind) => kindIn(main, kind)), settles: { what, group } } };
  }
  if (!window) return {};

  // Records that come and go within a burst are churn, and no loss.
  const young = survey.young.without(heirsIn(earlier));
  const lasting: FeedSets = new Map([...survey.deleted].map(([group, set]) => [group, set.without(young)]));
  const { firstRun = run.id, after = step.job.revision - 1, heirs } = open[0] ?? {};
  const burst = {
    firstRun,
    after,
    lastStagedAt: run.stagedAt,
    changed: packed(union(survey.changed, open, 'changed')),
    deleted: packed(union(lasting, open, 'deleted')),
    kinds: packed(union(survey.kinds, open, 'kinds')),
    members: packed(members),
    heirs,
  };
  const bursts = [...earlier.filter((one) => one !== open[0]), burst];
  return { bursts: isApproved && approval.settles ? withoutCount(bursts, approval.settles) : bursts };
}

/** Too many `claims`, of so many in the group. */
interface Excess {
  what: keyof typeof VERBS;
  group: string;
  claims: IdSet;
  of: number;
}

/** The first group in which this run takes its own and the earlier runs' changes past the limits. It adds to `members`. */
async function findExcess(
  step: Step,
  source: string,
  { survey, earlier, members }: { survey: Survey; earlier: readonly Burst[]; members: FeedSets },
  { moreThan, percent }: ChangeLimits,
): Promise<Excess | undefined> {
  const all = {
    deleted: union(survey.deleted, earlier, 'deleted'),
    changed: union(survey.changed, earlier, 'changed'),
  };
  const listings: FeedSets = new Map();
  for (const what of ['deleted', 'changed'] as const) {
    // A whole feed sorts before its classes.
    for (const [group, own] of [...survey[what]].sort(([a], [b]) => compareText(a, b))) {
      const counted = all[what].get(group) ?? own;
      if (counted.size <= moreThan) continue;
      const { ciClass, feed } = parseGroup(group);
      const listing =
        listings.get(feed) ??
        (await step.state.listing(source, feed).load()).addAll(survey.returned.get(feed) ?? new IdSet());
      listings.set(feed, listing);
      const claims = what === 'changed' ? counted.within(listing) : counted;
      const gone = all.deleted.get(group)?.without(listing).size ?? 0;
      const isTooMany = (listed: IdSet) => claims.size > moreThan && claims.size * 100 > (listed.size + gone) * percent;
      const listed = ciClass ? (members.get(group) ?? new IdSet()).within(listing) : listing;
      if (ciClass && isTooMany(listed)) {
        // Twice what is needed, so that a growing burst seldom reads them again.
        const enough = (200 * claims.size) / percent;
        await addMembers(step, listed, listing.without(listed), { group, near: own, enough });
        members.set(group, listed);
      }
      if (isTooMany(listed)) return { what, group, claims, of: listed.size + gone };
    }
  }
  return undefined;
}

/** The group of the one class that the run touches and that most of the counted records have, or else ''. */
function mainClassOf({ group, claims }: Excess, counted: FeedSets, own: FeedSets): string {
  const isClassOfFeed = (name: string) => !name.startsWith('\t') && parseGroup(name).feed === parseGroup(group).feed;
  return [...own.keys()].find((name) => isClassOfFeed(name) && hasMostOf(claims, counted.get(name))) ?? '';
}

const hasMostOf = (claims: IdSet, set: IdSet | undefined): boolean => 2 * (set?.within(claims).size ?? 0) > claims.size;

/** What a person says yes to with an approval: a change that the run shows, and that most of the counted records have, all in `ofClass`. */
function mainKindsOf({ what, claims }: Excess, ofClass: IdSet, counted: FeedSets, own: FeedSets): string[] {
  if (what === 'deleted') return [DELETION];
  return [...own.keys()].filter((name) => hasMostOf(claims, counted.get(name)?.within(ofClass)));
}

const packed = (sets: FeedSets): Burst['changed'] => [...sets].map(([name, set]) => [name, set.toPages()]);

function union(own: FeedSets, bursts: readonly Burst[], what: 'changed' | 'deleted' | 'kinds' | 'members'): FeedSets {
  const sets: FeedSets = new Map();
  const stored = bursts.flatMap((burst) => burst[what] ?? []).map(([name, pages]) => [name, new IdSet(pages)] as const);
  for (const [name, claims] of [...stored, ...own]) sets.set(name, (sets.get(name) ?? new IdSet()).addAll(claims));
  return sets;
}

/**
 * Nothing lists a class, so the feed's `others` are read until the group has `enough` members. A class's ids tend to lie
 * together, so that starts `near` the changed ones.
 */
async function addMembers(
  { state, context }: Step,
  members: IdSet,
  others: IdSet,
  { group, near, enough }: { group: string; near: IdSet; enough: number },
): Promise<void> {
  const { ciClass, feed } = parseGroup(group);
  const [first = 0] = near;
  function* fromFirst(): Generator<ClaimId> {
    for (const isAfter of [true, false]) for (const id of others) if (id >= first === isAfter) yield id;
  }
  let { size } = members;
  for (const ids of inBatches(fromFirst(), BATCH_SIZE)) {
    for (const claim of await state.claims.peekMany(ids))
      if (claim?.parts.some((part) => part.feed === feed && part.class === ciClass))
        size += Number(members.add(claim.id));
    if (size >= enough) return;
    await context.giveWay();
  }
}
