// What the manual says about the change brake, and about the runs that wait behind a held one.
import { saysSomething, valuesAgree } from '../../dist/agent/identity/agreement.js';
import { claimOf, DELETION, isHeir, isLive, isOlder, partAfter, partOf, readingsOf } from './claims.js';

const isIn = (feed, ciClass) => (one) => one.feed === feed && one.class === (ciClass ?? one.class);
const idsOf = (effects, group) => [...new Set(effects.filter(group).map(({ id }) => id))];

/** The names of the stable values that a part loses. */
function lossesOf(world, before, after) {
  const ciClass = world.model.classes.get(before.class);
  return [...ciClass.stable, ...(ciClass.within ? [ciClass.within] : [])].filter((name) => {
    const [from, to] = [before, after].map(({ fields }) => fields[name]?.value);
    if (name === ciClass.within) return from !== undefined && from !== to;
    const says = (value) => saysSomething(ciClass, name, value);
    return says(from) && !(says(to) && valuesAgree(ciClass, name, from, to));
  });
}

/** What the run does to each claim in each feed. Each row is compared with what was stored before the run. */
function effectsOf(world, source, run, reader, { passed, burstAfter }) {
  const isPassed = (effect) =>
    passed.some(({ kind, feed, ciClass }) => kind === effect.kind && isIn(feed, ciClass)(effect));
  let [effects, hasPassedDeletion] = [[], false];
  const [deletedAt, away, returned] = [new Map(), new Set(), []];
  for (const row of readingsOf(run, reader)) {
    const claim = claimOf(world, source, row.key);
    if (row.kind === 'rejected' || !claim) continue;
    const effect = (part, kind) => ({ id: claim.id, born: claim.born, feed: part.feed, class: part.class, kind });
    if (!isLive(claim)) {
      const { why, revision } = claim.gone;
      if (why !== 'deleted' || !(claim.born <= burstAfter && revision > burstAfter)) continue;
      // It counts as if this run had begun with its deletion, and that were approved.
      if (!away.has(claim)) effects.push(...claim.parts.map((part) => ({ ...effect(part, DELETION), isPassed: true })));
      away.add(claim);
    }
    if (row.kind === 'deletion') {
      if (isOlder(row, ...claim.parts.map(({ observedAt }) => observedAt))) continue;
      const ends = claim.parts.map((part) => effect(part, DELETION));
      effects.push(...ends.map((end) => ({ ...end, isPassed: !isLive(claim) || ends.some(isPassed) })));
      hasPassedDeletion ||= isLive(claim) && ends.some(isPassed);
      deletedAt.set(claim, [...(deletedAt.get(claim) ?? []), row.observedAt]);
      continue;
    }
    const isUndone = ({ id, feed, kind }) => id === claim.id && feed === row.feed && kind === DELETION;
    const wasDeleted = effects.some(isUndone);
    const before = partOf(claim, row.feed);
    if (!before || (before.class !== row.class && !wasDeleted)) continue;
    if (isOlder(row, before.observedAt, claim.deletion?.observedAt, ...(deletedAt.get(claim) ?? []))) continue;
    effects = effects.filter((one) => !isUndone(one));
    if (away.has(claim)) returned.push(effect(before));
    const after = partAfter(wasDeleted ? undefined : before, row, reader);
    effects.push(...lossesOf(world, before, after).map((name) => effect(before, name)));
  }
  return { own: effects.filter((effect) => !effect.isPassed && !isPassed(effect)), returned, hasPassedDeletion };
}

/** Gives what an approval would cover, if the run is held. One that is not counts towards a burst. */
export function massChangeOf(world, source, run, reader) {
  const state = world.sources[source];
  const { approved, bursts = [], changeBrake: limits } = state;
  const isCovered = approved?.version === reader.version;
  if (!limits) return undefined;
  const isApproved = isCovered && approved.run === run.id;
  const window = run.snapshot ? undefined : limits.window;
  const earlier = bursts.filter(({ last }) => run.stagedAt - last <= window);
  const passed = isCovered ? approved.kinds.filter(({ until, by }) => run.end <= until && by !== run.id) : [];
  const { own, returned, hasPassedDeletion } = effectsOf(world, source, run, reader, {
    passed,
    burstAfter: earlier[0]?.after,
  });
  const all = [...earlier.flatMap(({ effects }) => effects), ...own];
  const listed = world.claims
    .filter((claim) => claim.source === source && isLive(claim))
    .flatMap(({ id, parts }) => parts.map((part) => ({ ...part, id })))
    .concat(returned);
  const deletions = all.filter(({ kind }) => kind === DELETION);
  const isListed = (effect) => listed.some(({ id, feed }) => id === effect.id && feed === effect.feed);
  const changes = all.filter(({ kind }) => kind !== DELETION);
  const excesses = own
    .flatMap((effect) =>
      [undefined, effect.class].map((ciClass) => ({
        feed: effect.feed,
        ciClass,
        isDeletion: effect.kind === DELETION,
        alike: effect.kind === DELETION ? deletions : changes,
        ids: idsOf(effect.kind === DELETION ? deletions : changes.filter(isListed), isIn(effect.feed, ciClass)),
        of: idsOf([...listed, ...deletions], isIn(effect.feed, ciClass)).length,
      })),
    )
    .filter(({ ids, of }) => ids.length > limits.moreThan && ids.length * 100 > of * limits.percent);
  const mainKindsOf = ({ alike, ids, feed, isDeletion }) => {
    const isOfMost = (test) => 2 * idsOf(alike, (one) => test(one) && ids.includes(one.id)).length > ids.length;
    const shown = own.filter(({ kind }) => (kind === DELETION) === isDeletion);
    const main = shown.find((one) => one.feed === feed && isOfMost(isIn(feed, one.class)));
    const ofMain = main ? idsOf(alike, isIn(feed, main.class)) : [];
    const isMainKind = (kind) => isOfMost((one) => one.kind === kind && ofMain.includes(one.id));
    const kinds = shown.map(({ kind }) => kind).filter(isMainKind);
    return kinds.map((kind) => ({ kind, feed, ciClass: main.class }));
  };
  const orderOf = ({ isDeletion, ciClass = '', feed }) => `${Number(!isDeletion)}${ciClass}\t${feed}`;
  const [excess] = excesses.sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1));
  if (excess && !isApproved) {
    const { isDeletion, feed, ciClass } = excess;
    return { kinds: window ? mainKindsOf(excess) : [], settles: { isDeletion, feed, ciClass } };
  }
  if (!window || (own.length === 0 && !hasPassedDeletion)) return undefined;
  const lasting = own.filter(
    ({ id, born, kind }) => kind !== DELETION || !(born > earlier[0]?.after) || isHeir(earlier, id),
  );
  const open =
    run.stagedAt - earlier.at(-1)?.first <= window
      ? earlier.pop()
      : { first: run.stagedAt, after: world.revision, effects: [] };
  state.bursts = [...earlier, { ...open, last: run.stagedAt, effects: [...open.effects, ...lasting] }];
  if (isApproved) state.bursts = withoutCount(state.bursts, approved.settles);
  return undefined;
}

function withoutCount(bursts = [], { isDeletion, feed, ciClass }) {
  const isAlike = ({ kind }) => (kind === DELETION) === isDeletion;
  const counted = idsOf(bursts.flatMap(({ effects }) => effects).filter(isAlike), isIn(feed, ciClass));
  return bursts.map((burst) => ({
    ...burst,
    effects: burst.effects.filter((effect) => !(isAlike(effect) && counted.includes(effect.id))),
  }));
}

export const judgeOf = (world, source, reader) =>
  JSON.stringify([reader.version, world.model.document, world.sources[source].changeBrake]);

/** The source's run that may be taken now. A held one is judged again, or replaced, or holds up the others. */
export function nextRunOf(world, source, reader) {
  const state = world.sources[source];
  const [first, ...later] = state.waiting;
  if (state.held?.judge !== judgeOf(world, source, reader)) return first;
  const feedsOf = ({ chunks }) => chunks.map(({ file }) => reader.feedOf(file));
  if (
    !later.some(
      (run) =>
        run.snapshot &&
        run.chunks.some(({ rows }) => rows.length > 0) &&
        feedsOf(first).every((feed) => feedsOf(run).includes(feed)),
    )
  )
    return undefined;
  Object.assign(state, { waiting: later, held: undefined });
  return later[0];
}

export function answerHold(world, source, isApproved) {
  const state = world.sources[source];
  const [{ id, end }] = state.waiting;
  if (isApproved) {
    const until = Math.min(end + (state.changeBrake.window ?? 0) * 1000, world.now * 1000 + 999);
    const earlier = state.approved?.version === state.held.version ? state.approved.kinds : [];
    state.approved = {
      ...state.held,
      run: id,
      kinds: [...earlier, ...state.held.kinds.map((kind) => ({ ...kind, until, by: id }))],
    };
    state.bursts = withoutCount(state.bursts, state.held.settles);
  } else state.waiting.shift();
  state.held = undefined;
}
