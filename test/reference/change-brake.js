// What the manual says about the change brake, and about the runs that wait behind a held one.
import { saysSomething, valuesAgree } from '../../dist/agent/identity/agreement.js';
import { claimOf, isLive, isOlder, partAfter, partOf, readingsOf } from './claims.js';

const pairOf = (claim, feed) => `${claim.id} ${feed}`;
const inFeed = (pairs, feed) => [...new Set(pairs)].filter((pair) => pair.endsWith(` ${feed}`));

function losesStableValue(world, before, after) {
  const ciClass = world.model.classes.get(before.class);
  return [...ciClass.stable].some((name) => {
    const [from, to] = [before, after].map(({ fields }) => fields[name]?.value);
    const says = (value) => saysSomething(ciClass, name, value);
    return says(from) && !(says(to) && valuesAgree(ciClass, name, from, to));
  });
}

/** Pairs of a claim and a feed. Each row is compared with what was stored before the run. */
function effectsOf(world, source, run, reader) {
  const [changed, deleted] = [new Set(), new Set()];
  for (const row of readingsOf(run, reader)) {
    const claim = claimOf(world, source, row.key);
    if (row.kind === 'rejected' || !claim || !isLive(claim)) continue;
    if (row.kind === 'deletion') {
      if (!isOlder(row, ...claim.parts.map(({ observedAt }) => observedAt)))
        for (const { feed } of claim.parts) deleted.add(pairOf(claim, feed));
      continue;
    }
    const wasDeleted = deleted.delete(pairOf(claim, row.feed));
    const before = partOf(claim, row.feed);
    if (before?.class !== row.class || isOlder(row, before.observedAt, claim.deletion?.observedAt)) continue;
    if (losesStableValue(world, before, partAfter(wasDeleted ? undefined : before, row, reader)))
      changed.add(pairOf(claim, row.feed));
  }
  return { changed: [...changed], deleted: [...deleted] };
}

/** True if the run is held. One that is not counts towards its source's burst. */
export function isMassChange(world, source, run, reader) {
  const state = world.sources[source];
  const { approved, burst, changeBrake: limits } = state;
  if (!limits || (approved?.version === reader.version && run.end <= approved.until)) return false;
  const own = effectsOf(world, source, run, reader);
  if (own.changed.length + own.deleted.length === 0) return false;
  const isCounted = limits.window && !run.snapshot;
  const earlier = isCounted && run.stagedAt - burst?.since <= limits.window ? burst : { since: run.stagedAt };
  const [changed, deleted] = ['changed', 'deleted'].map((what) => [...(earlier[what] ?? []), ...own[what]]);
  const listed = world.claims
    .filter((claim) => claim.source === source && isLive(claim))
    .flatMap((claim) => claim.parts.map(({ feed }) => pairOf(claim, feed)));
  const isTooMuch = (pairs, all) =>
    pairs.some((pair) => {
      const [, feed] = pair.split(' ');
      const { length } = inFeed(all, feed);
      return length > limits.moreThan && length * 100 > inFeed([...listed, ...deleted], feed).length * limits.percent;
    });
  if (isTooMuch(own.changed, changed) || isTooMuch(own.deleted, deleted)) return true;
  if (isCounted) state.burst = { since: earlier.since, changed, deleted };
  return false;
}

export const judgeOf = (world, source, reader) =>
  JSON.stringify([reader.version, world.model.document, world.sources[source].changeBrake]);

/** The source's run that may be taken now. A held one is judged again, or replaced, or holds up the others. */
export function nextRunOf(world, source, reader) {
  const state = world.sources[source];
  const [first, ...later] = state.waiting;
  if (state.held?.judge !== judgeOf(world, source, reader)) return first;
  const feedsOf = ({ chunks }) => chunks.map(({ file }) => reader.feedOf(file));
  if (!later.some((run) => run.snapshot && feedsOf(first).every((feed) => feedsOf(run).includes(feed))))
    return undefined;
  Object.assign(state, { waiting: later, held: undefined });
  return later[0];
}

export function answerHold(world, source, isApproved) {
  const state = world.sources[source];
  const [{ end }] = state.waiting;
  if (isApproved) {
    const until = Math.min(end + (state.changeBrake.window ?? 0) * 1000, world.now * 1000 + 999);
    Object.assign(state, { approved: { until, version: state.held.version }, burst: undefined });
  } else state.waiting.shift();
  state.held = undefined;
}
