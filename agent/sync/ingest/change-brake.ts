import { type CompleteRun, dateOf } from '../../../staging/types.js';
import type { ClaimId } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Ingestion } from '../../state/job.js';
import type { Burst } from '../../state/records.js';
import { inBatches } from '../../support/batches.js';
import { plural } from '../../support/text.js';
import type { ChangeLimits } from '../core/context.js';
import { addTo, type FeedSets } from '../core/held-retirement.js';
import { BATCH_SIZE, type Step } from '../core/step.js';
import { type MassChange, parseGroup, Survey } from './change-survey.js';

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
  const { approved, feeds } = step.state.source(source);
  const window = run.snapshot ? undefined : limits.window;
  if (limits.percent === 100 || knownRows <= (window ? 0 : limits.moreThan)) return {};
  const earlier = (step.state.bursts.get(source) ?? []).filter(
    ({ lastStagedAt }) => window && run.stagedAt - lastStagedAt <= window,
  );
  const survey = new Survey(
    step,
    ingestion,
    approved?.version === version && run.end <= approved.until ? approved.kinds : [],
  );
  await survey.run(earlier[0]?.after ?? Infinity);
  if (survey.changed.size + survey.deleted.size === 0) return {};

  const sizes = { ...earlier.at(-1)?.sizes };
  const all = {
    deleted: union(survey.deleted, earlier, 'deleted'),
    changed: union(survey.changed, earlier, 'changed'),
  };
  for (const what of ['deleted', 'changed'] as const) {
    for (const [group, own] of survey[what]) {
      const { size } = all[what].get(group) ?? own;
      const isTooMany = (of: number) => size > limits.moreThan && size * 100 > of * limits.percent;
      if (!isTooMany(sizes[group] ?? 0)) continue;
      // Twice what is needed, so that a growing burst seldom counts again.
      const enough = (200 * size) / limits.percent;
      const listed = await sizeOf(step, source, group, { deleted: all.deleted.get(group), near: own, enough });
      sizes[group] = listed;
      if (!isTooMany(listed)) continue;
      const { ciClass, feed } = parseGroup(group);
      const records = `${plural(listed, `${ciClass} record`.trim())}${feeds.length > 1 ? ` in "${feed}"` : ''}`;
      const share = `${VERBS[what]} ${size.toLocaleString('en-US')} of its ${records}, more than ${limits.percent}%`;
      const together =
        size > own.size ? `, together with the runs since ${earlier[0]?.firstRun}, which have taken effect,` : '';
      return { massChange: survey.describe(`Run ${run.id} of ${source}${together} would ${share}.`) };
    }
  }
  if (!window) return {};

  const last = earlier.at(-1);
  const open = last && run.stagedAt - dateOf(last.firstRun).getTime() <= window ? earlier.splice(-1) : [];
  // Records that come and go within a burst are churn, and no loss.
  const packed = (what: keyof typeof VERBS): Burst['changed'] => {
    const lasting: FeedSets = new Map([...survey[what]].map(([group, set]) => [group, set.without(survey.young)]));
    return [...union(lasting, open, what)].map(([group, set]) => [group, set.toPages()]);
  };
  const { firstRun = run.id, after = step.job.revision - 1 } = open[0] ?? {};
  const burst = {
    firstRun,
    after,
    lastStagedAt: run.stagedAt,
    changed: packed('changed'),
    deleted: packed('deleted'),
    sizes,
  };
  return { bursts: [...earlier, burst] };
}

function union(own: FeedSets, bursts: readonly Burst[], what: keyof typeof VERBS): FeedSets {
  const sets: FeedSets = new Map();
  const stored = bursts.flatMap((burst) => burst[what].map(([group, pages]) => [group, new IdSet(pages)] as const));
  for (const [group, claims] of [...stored, ...own]) for (const claim of claims) addTo(sets, group, claim);
  return sets;
}

/**
 * How many records a group has, with those that a burst has `deleted`. Nothing lists a class, so its claims are read until
 * there are `enough`. A class's ids tend to lie together, so that starts `near` the changed ones.
 */
async function sizeOf(
  { state, context }: Step,
  source: string,
  group: string,
  { deleted, near, enough }: { deleted: IdSet | undefined; near: IdSet; enough: number },
): Promise<number> {
  const { ciClass, feed } = parseGroup(group);
  const listing = await state.listing(source, feed).load();
  let size = deleted?.without(listing).size ?? 0;
  if (!ciClass) return size + listing.size;
  const [first = 0] = near;
  function* fromFirst(): Generator<ClaimId> {
    for (const isAfter of [true, false]) for (const id of listing) if (id >= first === isAfter) yield id;
  }
  for (const ids of inBatches(fromFirst(), BATCH_SIZE)) {
    for (const claim of await state.claims.peekMany(ids))
      if (claim?.parts.some((part) => part.feed === feed && part.class === ciClass)) size += 1;
    if (size >= enough) break;
    await context.giveWay();
  }
  return size;
}
