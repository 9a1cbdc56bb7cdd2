// What the manual says about claims, one row at a time, with no index and no store.
// A part keeps its attributes and its one relation type alike, as `fields`: name -> { value, chunk, version }.
import { isAnotherThing } from '../../dist/agent/identity/key-reuse.js';

const FIVE_MINUTES = 300_000;
export const DELETION = '(deletion)';

export const isLive = (claim) => !claim.gone;
export const claimOf = (world, source, key) => world.claims.findLast((c) => c.source === source && c.key === key);
export const partOf = (claim, feed) => claim?.parts.find((part) => part.feed === feed);

const valuesOf = (fields) => Object.fromEntries(Object.entries(fields).map(([name, { value }]) => [name, value]));

/** A part as the pure rules take it. */
export function plainPart({ feed, class: ciClass, fields, chunk, version, observedAt }) {
  const { RunsOn, ...attributes } = valuesOf(fields);
  return {
    feed,
    class: ciClass,
    origin: [chunk, version],
    observedAt,
    attributes,
    relations: RunsOn && { RunsOn: [RunsOn] },
  };
}

export function newClaim(world, source, key, more) {
  const claim = { id: world.claims.length + 1, source, key, parts: [], born: world.revision, lastSeen: 0, ...more };
  world.claims.push(claim);
  return claim;
}

export function end(world, claim, why) {
  claim.gone ??= { why, revision: world.revision, at: world.now };
}

export function revive(world, claim) {
  if (claim.gone && claim.gone.revision !== world.revision) claim.born = world.revision;
  claim.gone = undefined;
}

export function inFeedOrder(parts, { feeds }) {
  const place = ({ feed }) => (feeds.includes(feed) ? `${feeds.indexOf(feed)}` : `z${feed}`);
  return parts.toSorted((a, b) => (place(a) < place(b) ? -1 : 1));
}

/** Every row of a run in order, with its feed and its place. */
export function readingsOf(run, reader) {
  const readings = run.chunks.flatMap(({ file, chunk, rows }) =>
    rows.flatMap((row, line) => {
      const reading = reader.read(row);
      if (reading.kind === 'skipped') return [];
      const stagedAt = Math.floor(chunk / 1000);
      const isFuture = reading.observedAt > stagedAt + FIVE_MINUTES;
      const content = JSON.stringify([reader.version, reading]);
      const observedAt = isFuture ? stagedAt : reading.observedAt;
      return { ...reading, observedAt, isFuture, content, feed: reader.feedOf(file), chunk, line, run };
    }),
  );
  if (!run.snapshot) return readings;
  const said = ({ kind, content }) => (kind === 'deletion' ? kind : content);
  return readings.flatMap((row) => {
    if (row.kind === 'rejected') return row;
    const copies = readings.filter(
      ({ kind, feed, key }) => kind !== 'rejected' && feed === row.feed && key === row.key,
    );
    if (copies.some((copy) => said(copy) !== said(row))) return { ...row, kind: 'rejected' };
    return copies[0] === row ? row : [];
  });
}

export const isOlder = (row, ...times) => times.some((time) => row.observedAt < time);

export const isAnother = (world, part, row) =>
  isAnotherThing(world.model, plainPart(part), { class: row.class, attributes: row.fields });

export function partAfter(previous, row, reader) {
  const { feed, chunk } = row;
  const { version } = reader;
  const fields = {};
  for (const [name, field] of Object.entries(previous?.fields ?? {})) {
    if (reader.writes(row.class, name)) fields[name] = { ...field, isCarried: true };
  }
  for (const [name, value] of Object.entries(row.fields)) {
    if (value === null) delete fields[name];
    else fields[name] = { value, chunk, version };
  }
  const observedAt = row.observedAt ?? previous?.observedAt;
  return { feed, class: row.class, fields, observedAt, chunk, version, content: row.isFuture ? '' : row.content };
}

export const rowName = ({ chunk, line, key }) => `${chunk} ${line} ${key}`;
export const rejectionName = ({ feed, key }) => `${feed} ${key}`;

export const isHeir = (bursts, id) => bursts.some(({ heirs = [] }) => heirs.includes(id));

/** To the change brake, a key keeps its age and its counted changes. */
function passOnKey(bursts, from, to, wasLive) {
  const isOld = from.born <= bursts[0]?.after || isHeir(bursts, from.id);
  const last = bursts.at(-1);
  const after = bursts[0]?.after;
  const wasLost = from.gone.why === 'deleted' && from.born <= after && from.gone.revision > after;
  if (last && isOld && wasLive) last.heirs = [...(last.heirs ?? []), to.id];
  const isCounted = ({ id, kind }) => id === from.id && kind !== DELETION && (wasLive || wasLost);
  for (const burst of bursts) {
    burst.effects.push(...burst.effects.filter(isCounted).map((effect) => ({ ...effect, id: to.id })));
  }
}

/** Gives the claim that the row shows to be listed, if any. */
export function applyRow(world, source, row, reader) {
  const { rejections, late, rejected } = world.sources[source];
  const known = claimOf(world, source, row.key);
  const previous = partOf(known, row.feed);
  const hasOtherFamily = known?.parts.length > 0 && known.parts[0].class !== row.class;
  if (row.kind === 'rejected' || (row.kind === 'record' && hasOtherFamily && isLive(known))) {
    if (row.key !== undefined) rejections.set(rejectionName(row), row);
    rejected.add(`${row.chunk} ${row.line}`);
    return known;
  }
  const times =
    row.kind === 'record'
      ? [previous?.observedAt, known?.deletion?.observedAt]
      : (known?.parts ?? []).map((part) => part.observedAt);
  if (isOlder(row, ...times)) {
    late.add(rowName(row));
    return known;
  }
  if (rejections.get(rejectionName(row))?.run.id !== row.run.id) rejections.delete(rejectionName(row));

  if (row.kind === 'deletion') {
    const claim = known ?? (row.observedAt && newClaim(world, source, row.key));
    if (claim) end(world, claim, 'deleted');
    if (row.observedAt > (claim?.deletion?.observedAt ?? 0)) claim.deletion = row;
    return undefined;
  }

  const start = { chunk: row.chunk, line: row.line };
  let claim = known ?? newClaim(world, source, row.key);
  if (hasOtherFamily || (previous && isAnother(world, previous, row))) {
    const wasLive = isLive(known) || known.gone.revision === world.revision;
    end(world, known, 'replaced');
    claim = newClaim(world, source, row.key, { start });
    passOnKey(world.sources[source].bursts ?? [], known, claim, wasLive);
  } else if (claim.gone) {
    if (claim.gone.why === 'expired') claim.start = start;
    claim.parts = [];
    revive(world, claim);
  }
  const earlier = partOf(claim, row.feed);
  if (!row.isFuture && earlier?.content === row.content) return claim;
  claim.parts = inFeedOrder(
    [...claim.parts.filter((other) => other !== earlier), partAfter(earlier, row, reader)],
    reader,
  );
  return claim;
}

/** `absent` has pairs of a claim and a feed that no longer lists it. */
export function drop(world, absent) {
  for (const claim of new Set(absent.map(([one]) => one).filter(isLive))) {
    const parts = claim.parts.filter(({ feed }) => !absent.some((pair) => pair[0] === claim && pair[1] === feed));
    if (parts.length > 0) claim.parts = parts;
    else end(world, claim, 'dropped');
  }
}
