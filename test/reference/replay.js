// A replay after an edit of the mapping, key by key. One with no edit does nothing at all, so it is not here.
import { isAnotherThing } from '../../dist/agent/identity/key-reuse.js';
import {
  claimOf,
  end,
  inFeedOrder,
  isAnother,
  isLive,
  isOlder,
  newClaim,
  partAfter,
  partOf,
  plainPart,
  readingsOf,
  rejectionName,
  revive,
  rowName,
} from './claims.js';

/** Rebuilds the claims, and tells what a snapshot would: which feeds are complete, and which claims each has listed. */
export function replay(world, source, reader) {
  const { runs, rejections } = world.sources[source];
  const feedsOf = (run) => run.chunks.map(({ file }) => reader.feedOf(file));
  const lastSnapshot = (feed) => runs.findLast((run) => run.snapshot && feedsOf(run).includes(feed));
  const counts = (run, feed) => run.end >= (lastSnapshot(feed)?.end ?? 0);
  const first = runs.find((run) => feedsOf(run).some((feed) => counts(run, feed)));
  const window = first ? runs.slice(runs.indexOf(first)) : [];
  const read = window.flatMap((run) =>
    readingsOf(run, reader).map((row) => ({ ...row, counts: counts(run, row.feed) })),
  );
  const scope = {
    first,
    complete: reader.feeds.filter(lastSnapshot),
    wasRead: (chunk) => read.some((row) => row.chunk === chunk),
    wasReplayed: (chunk) => read.some((row) => row.chunk === chunk && row.counts),
    rejections: new Map(rejections),
  };
  const isComplete = (feed) =>
    scope.complete.includes(feed) || (scope.complete.length > 0 && !reader.feeds.includes(feed));
  for (const [name, { feed, chunk }] of rejections)
    if (isComplete(feed) || scope.wasReplayed(chunk)) rejections.delete(name);

  const rows = read.filter((row) => row.key !== undefined && (row.counts || row.kind === 'deletion'));
  const seen = [];
  for (const key of new Set(rows.map((row) => row.key))) {
    const listing = rebuild(
      world,
      source,
      rows.filter((row) => row.key === key),
      reader,
      scope,
    );
    const claim = claimOf(world, source, key);
    if (claim) seen.push(...listing.map((row) => [claim, row]));
  }
  const snapshots = scope.complete.map(lastSnapshot).map((run) => readingsOf(run, reader));
  const isDoubtful = snapshots.some((all, at) => {
    const counted = all.filter((row) => row.kind === 'deletion' || counts(lastSnapshot(scope.complete[at]), row.feed));
    return counted.length === 0 || counted.some(({ key }) => key === undefined);
  });
  return { ...scope, seen, isDoubtful, feeds: window.flatMap(feedsOf) };
}

/** Gives the rows that list the key. */
function rebuild(world, source, rows, reader, scope) {
  const { rejections, late, rejected } = world.sources[source];
  const stored = claimOf(world, source, rows[0].key);
  const oldDeletion = stored?.deletion && !scope.wasRead(stored.deletion.chunk) ? stored.deletion : undefined;
  const listing = [];
  const rejectedIn = {};
  let [parts, voidBefore] = [[], 0];
  let [deletion, start, ciClass, isApplied, isNewThing] = [];
  const isAfterItsEnd = ({ chunk }) => Math.floor(chunk / 1000) > stored.gone?.at;
  const wasLate = (row) => late.has(rowName(row)) || late.has(rowName(row) + reader.version);

  const earlierValues = ({ feed, class: given, key }) => {
    const part = partOf(stored, feed);
    if (part?.class !== given) return undefined;
    const wasSentAgain =
      isLive(stored) && stored.lastSeen >= scope.first.end && !scope.rejections.has(rejectionName({ feed, key }));
    const lasts = ([, { chunk, version, isCarried }]) =>
      chunk >= voidBefore &&
      !scope.wasReplayed(chunk) &&
      (version === reader.version || (!scope.complete.includes(feed) && (isCarried || !wasSentAgain)));
    return { ...part, observedAt: undefined, fields: Object.fromEntries(Object.entries(part.fields).filter(lasts)) };
  };

  const firstRow = stored?.start;
  const hasFirstRow = rows.some(({ chunk, line }) => chunk === firstRow?.chunk && line === firstRow.line);
  const isFormer = ({ chunk, line }) =>
    stored?.gone?.why === 'expired'
      ? !isAfterItsEnd({ chunk })
      : chunk < firstRow?.chunk || (chunk === firstRow?.chunk && (!hasFirstRow || line < firstRow.line));

  for (const row of rows) {
    const name = rejectionName(row);
    const own = parts.find(({ feed }) => feed === row.feed);
    const liveClass = parts[0]?.class;
    const isLate =
      row.kind === 'record'
        ? isOlder(row, own?.observedAt, deletion?.observedAt, oldDeletion?.observedAt)
        : isOlder(row, ...parts.map((part) => part.observedAt));
    const isConflict = row.kind === 'record' && liveClass && liveClass !== row.class && !wasLate(row);
    if (isFormer(row)) {
      if (!row.counts) continue;
      if (scope.rejections.has(name)) rejections.set(name, scope.rejections.get(name));
      rejectedIn[row.feed] = row.run;
      if (row.kind !== 'deletion') listing.push(row);
    } else if (row.kind === 'rejected' || isConflict) {
      rejections.set(name, row);
      rejectedIn[row.feed] = row.run;
      listing.push(row);
    } else if (isLate || wasLate(row)) {
      late.add(rowName(row) + reader.version);
      if (row.counts) listing.push(row);
    } else {
      isApplied = true;
      if (row.counts && rejectedIn[row.feed] !== row.run) rejections.delete(name);
      if (row.kind === 'deletion') {
        [parts, voidBefore] = [[], Math.max(voidBefore, row.chunk + Number(row.counts))];
        if (row.observedAt > (deletion?.observedAt ?? 0)) deletion = row;
        continue;
      }
      const isNewRow = rejected.has(`${row.chunk} ${row.line}`);
      const comparable = own ?? (isNewRow && earlierValues(row));
      const changesHands = (ciClass && ciClass !== row.class) || (comparable && isAnother(world, comparable, row));
      const begins = changesHands || (stored?.gone?.why === 'expired' && !start);
      isNewThing ||= changesHands;
      if (begins) [parts, voidBefore, start] = [[], Infinity, { chunk: row.chunk, line: row.line }];
      const part = partAfter((!begins && own) || earlierValues(row), row, reader);
      parts = [...parts.filter((other) => other !== own), part];
      ciClass = row.class;
      listing.push(row);
    }
  }
  if (!isApplied) return listing;

  const differs = (old) => parts.some((part) => isAnotherThing(world.model, plainPart(old), plainPart(part)));
  const isReplaced =
    ciClass &&
    stored?.parts.length > 0 &&
    (stored.parts[0].class !== ciClass || (isNewThing && stored.parts.some(differs)));
  const earlier =
    stored && isLive(stored) && !isReplaced ? stored.parts.filter(({ chunk }) => chunk >= voidBefore) : [];
  parts.push(...earlier.filter(({ feed }) => !partOf({ parts }, feed)));
  const kept = stored?.deletion?.chunk <= firstRow?.chunk ? stored.deletion : oldDeletion;
  if (kept?.observedAt >= (deletion?.observedAt ?? 0)) deletion = kept;

  if (parts.length === 0 && !stored && !deletion) return listing;
  if (parts.length > 0 && isReplaced) end(world, stored, 'replaced');
  const claim = stored && !(parts.length > 0 && isReplaced) ? stored : newClaim(world, source, rows[0].key);
  claim.deletion = deletion;
  if (parts.length === 0) end(world, claim, 'deleted');
  else {
    revive(world, claim);
    Object.assign(claim, { parts: inFeedOrder(parts, reader), start: start ?? firstRow });
  }
  return listing;
}
