// A replay after an edit of the mapping, key by key. One with no edit does nothing at all, so it is not here.
import { sameContent } from '../../dist/agent/identity/claim.js';
import {
  isAnotherThing,
  isStillAnotherThing,
  mayBeOneRow,
  shareIdentifier,
} from '../../dist/agent/identity/key-reuse.js';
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
  const chunks = new Map(
    window.flatMap((run) => run.chunks.map(({ file, chunk }) => [chunk, counts(run, reader.feedOf(file))])),
  );
  const scope = {
    first,
    complete: reader.feeds.filter(lastSnapshot),
    wasRead: (chunk) => chunks.has(chunk),
    wasReplayed: (chunk) => chunks.get(chunk) ?? false,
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

const keeping = (part, test) => ({
  ...part,
  observedAt: undefined,
  fields: Object.fromEntries(Object.entries(part.fields).filter(([, field]) => test(field))),
});
const described = (row) => ({ class: row.class, attributes: row.fields });

/** Gives the rows that list the key. */
function rebuild(world, source, rows, reader, scope) {
  const { model } = world;
  const { rejections, late, rejected } = world.sources[source];
  const stored = claimOf(world, source, rows[0].key);
  const firstRow = stored?.start;
  const oldDeletion = stored?.deletion && !scope.wasRead(stored.deletion.chunk) ? stored.deletion : undefined;
  const listing = [];
  const rejectedIn = {};
  /** The thing that the rows so far are about. */
  let thing = { parts: [], start: firstRow };
  let voidBefore = 0;
  let [isApplied, isNewThing, former] = [];
  const begin = ({ chunk, line }, more) => {
    thing = { parts: [], start: { chunk, line }, ...more };
  };
  const wasLate = (row) => late.has(rowName(row)) || late.has(rowName(row) + reader.version);

  const earlierValues = ({ feed, class: given, key }) => {
    const part = partOf(stored, feed);
    if (part?.class !== given) return undefined;
    const wasSentAgain =
      isLive(stored) && stored.lastSeen >= scope.first.end && !scope.rejections.has(rejectionName({ feed, key }));
    return keeping(
      part,
      ({ chunk, version, isCarried }) =>
        chunk >= voidBefore &&
        !scope.wasReplayed(chunk) &&
        (version === reader.version || (!scope.complete.includes(feed) && (isCarried || !wasSentAgain))),
    );
  };

  const changesHands = (row, claim) => {
    const [known, old] = [partOf(thing, row.feed), isNewThing ? undefined : partOf(claim, row.feed)];
    if (thing.class && thing.class !== row.class) return true;
    if (old?.class !== row.class) return known && isAnother(world, known, row);
    const differs = (part) => isAnother(world, { ...part, fields: { ...part.fields, ...known?.fields } }, row);
    const wasTaken = !rejected.has(`${row.chunk} ${row.line}`) && claim.lastSeen >= row.run.end;
    const mayBeRepeat = old.chunk > row.chunk && scope.complete.includes(row.feed);
    const isOfEarlierRow = ({ chunk, isCarried }) => chunk < row.chunk && (!wasTaken || (isCarried && !mayBeRepeat));
    return (
      differs(keeping(old, isOfEarlierRow)) || (differs(old) && !mayBeOneRow(model, plainPart(old), described(row)))
    );
  };

  const handOver = (row) => {
    const earlier = stored.parts.map((old) => keeping(old, ({ chunk }) => chunk < row.chunk));
    const wasStored = (part) => stored.parts.some((old) => shareIdentifier(model, plainPart(old), plainPart(part)));
    if ([...thing.parts, ...earlier].some(wasStored)) former ??= earlier.map((old) => partOf(thing, old.feed) ?? old);
    [isNewThing, voidBefore] = [true, Infinity];
  };

  const isFirst = ({ chunk, line }) => chunk === firstRow?.chunk && line === firstRow.line;
  const isBeforeFirst = ({ chunk, line }) =>
    chunk < firstRow?.chunk || (chunk === firstRow?.chunk && (!rows.some(isFirst) || line < firstRow.line));
  const hasExpired = stored?.gone?.why === 'expired';
  const isPassedOver = (row) =>
    hasExpired
      ? Math.floor(row.chunk / 1000) <= stored.gone.at
      : isBeforeFirst(row) && !scope.wasReplayed(firstRow.chunk);

  const reconsider = (row) => {
    const known = partOf(thing, row.feed) ?? thing.parts[0];
    const isComparable = row.kind === 'record' && known;
    if (isComparable ? isStillAnotherThing(model, plainPart(known), described(row)) : isFirst(row)) {
      begin(row);
      [isApplied, voidBefore] = [false, 0];
    } else if (isFirst(row)) thing.isFormer = false;
  };

  for (const row of rows) {
    const name = rejectionName(row);
    if (isPassedOver(row)) {
      if (!row.counts) continue;
      if (scope.rejections.has(name)) rejections.set(name, scope.rejections.get(name));
      rejectedIn[row.feed] = row.run;
      if (row.kind !== 'deletion') listing.push(row);
      continue;
    }
    const isBefore = !hasExpired && isBeforeFirst(row);
    if (!hasExpired && !isBefore && (isFirst(row) || thing.isFormer)) reconsider(row);
    const claim = isBefore || thing.isFormer ? undefined : stored;
    const live = thing.isDeleted ? [] : thing.parts;
    const own = partOf({ parts: live }, row.feed);
    const isLate =
      row.kind === 'record'
        ? isOlder(row, own?.observedAt, thing.deletion?.observedAt, claim && !isNewThing ? oldDeletion?.observedAt : 0)
        : isOlder(row, ...live.map((part) => part.observedAt));
    const isConflict = row.kind === 'record' && live.length > 0 && thing.class !== row.class && !wasLate(row);
    if (row.kind === 'rejected' || isConflict) {
      rejections.set(name, row);
      rejectedIn[row.feed] = row.run;
      listing.push(row);
      continue;
    }
    if (isLate || wasLate(row)) {
      late.add(rowName(row) + reader.version);
      if (row.counts) listing.push(row);
      continue;
    }
    isApplied = true;
    if (row.counts && rejectedIn[row.feed] !== row.run) rejections.delete(name);
    if (row.kind === 'deletion') {
      [thing.isDeleted, voidBefore] = [true, Math.max(voidBefore, row.chunk + Number(row.counts))];
      if (row.observedAt > (thing.deletion?.observedAt ?? 0)) thing.deletion = row;
      continue;
    }
    if (changesHands(row, claim)) {
      if (claim) handOver(row);
      begin(row, { isFormer: thing.isFormer });
    } else if (hasExpired && thing.start === firstRow) {
      begin(row, { deletion: thing.deletion });
      voidBefore = Infinity;
    } else if (isBefore && !thing.class) thing.start = undefined;
    const others = thing.isDeleted ? [] : thing.parts;
    const part = partAfter(partOf({ parts: others }, row.feed) ?? (claim && earlierValues(row)), row, reader);
    thing.parts = [...others.filter(({ feed }) => feed !== row.feed), part];
    Object.assign(thing, { class: row.class, isDeleted: false, isFormer: thing.isFormer || isBefore });
    listing.push(row);
  }
  if (!isApplied) return listing;

  const isApart = (old) => thing.parts.some((part) => isAnotherThing(model, plainPart(old), plainPart(part)));
  const isUnrelated = thing.isFormer || (thing.class && stored?.parts.some((part) => part.class !== thing.class));
  const isReplaced = isUnrelated || (isNewThing && (former || stored.parts.some(isApart)));
  const kept = stored?.deletion?.chunk <= firstRow?.chunk ? stored.deletion : oldDeletion;
  const deletion = !isReplaced && kept?.observedAt >= (thing.deletion?.observedAt ?? 0) ? kept : thing.deletion;
  const live = thing.isDeleted ? [] : thing.parts;
  const earlier =
    stored && isLive(stored) && !isReplaced ? stored.parts.filter(({ chunk }) => chunk >= voidBefore) : [];
  const parts = [...live, ...earlier.filter(({ feed }) => !partOf({ parts: live }, feed))];

  if (parts.length === 0 && !stored && !deletion) return listing;
  if (isReplaced) end(world, stored, 'replaced');
  if (former && !isUnrelated) {
    const before = { parts: stored.parts.map(plainPart) };
    stored.parts = stored.parts.map((old, at) => (isApart(old) ? old : former[at]));
    if (!sameContent(before, { parts: stored.parts.map(plainPart) })) stored.gone.corrected = world.revision;
  }
  const claim = stored && !isReplaced ? stored : newClaim(world, source, rows[0].key);
  Object.assign(claim, { deletion, start: thing.start });
  if (parts.length > 0 || isReplaced) claim.parts = inFeedOrder(parts.length > 0 ? parts : thing.parts, reader);
  if (parts.length > 0) revive(world, claim);
  else end(world, claim, 'deleted');
  return listing;
}
