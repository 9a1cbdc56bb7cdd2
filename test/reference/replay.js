// A replay after an edit of the mapping, key by key. One with no edit does nothing at all, so it is not here.
import { sameContent } from '../../dist/agent/identity/claim.js';
import { isAnotherThing, mayBeOneRow, shareIdentifier } from '../../dist/agent/identity/key-reuse.js';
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
import { describe, describeAll, indexEntriesOf } from './identification.js';

/** Rebuilds the claims, and tells what a snapshot would: which feeds are complete, and which claims each has listed. */
export function replay(world, source, reader) {
  const { runs, rejections, keyedBy } = world.sources[source];
  const newFeeds = reader.feeds.filter((feed) => !keyedBy?.some((entry) => entry.feed === feed));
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
  const getsOtherKeys = (feed) => {
    const isSame = ({ key }) => key === reader.keyedBy[0].key;
    const own = keyedBy.filter((entry) => entry.feed === feed);
    return own.length > 0 ? !own.every(isSame) : !keyedBy.some(isSame);
  };
  const scope = {
    first,
    complete: reader.feeds.filter(lastSnapshot),
    wasRead: (chunk) => chunks.has(chunk),
    wasReplayed: (chunk) => chunks.get(chunk) ?? false,
    hasRecord: ({ chunk, line }, ciClass) =>
      read.some((row) => row.counts && row.chunk === chunk && row.line === line && row.class === ciClass),
    rejections: new Map(rejections),
    /** The source's claims before the replay, and those of them whose record has turned up under another key. */
    holders: describeAll(world).filter(({ claim }) => claim.source === source),
    rekeyed: new Set(),
    mayMoveKeys: !keyedBy || window.flatMap(feedsOf).some(getsOtherKeys),
    newFeed: newFeeds.length === 1 && newFeeds[0],
  };
  const isComplete = (feed) =>
    scope.complete.includes(feed) || (scope.complete.length > 0 && !reader.feeds.includes(feed));
  for (const [name, { feed, chunk }] of rejections)
    if (isComplete(feed) || scope.wasReplayed(chunk)) rejections.delete(name);

  const rows = read.filter((row) => row.key !== undefined && (row.counts || row.kind === 'deletion'));
  const seen = [];
  const keys = [...new Set(rows.map((row) => row.key))];
  const drafts = new Map(
    keys.map((key) => [
      key,
      draftOf(
        world,
        source,
        rows.filter((row) => row.key === key),
        reader,
        scope,
      ),
    ]),
  );
  for (const row of rows) drafts.get(row.key).take(row);
  for (const [key, draft] of drafts) {
    const listing = draft.store();
    const claim = claimOf(world, source, key);
    if (claim) seen.push(...listing.map((row) => [claim, row]));
  }
  const snapshots = scope.complete.map(lastSnapshot).map((run) => readingsOf(run, reader));
  const isDoubtful = snapshots.some((all, at) => {
    const counted = all.filter((row) => row.kind === 'deletion' || counts(lastSnapshot(scope.complete[at]), row.feed));
    return counted.length === 0 || counted.some(({ key }) => key === undefined);
  });
  return { ...scope, seen, isDoubtful };
}

const keeping = (part, test) => ({
  ...part,
  observedAt: undefined,
  fields: Object.fromEntries(Object.entries(part.fields).filter(([, field]) => test(field))),
});
const hasFields = ({ fields }) => Object.keys(fields).length > 0;
const described = (row) => ({ class: row.class, attributes: row.fields });

/** One key's draft. `take` applies a row; `store` makes the claim, and gives the rows that list the key. */
function draftOf(world, source, rows, reader, scope) {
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
  let [isApplied, isNewThing, former, hasMoved] = [];
  const wasLate = (row) => late.has(rowName(row)) || late.has(rowName(row) + reader.version);

  const storedPart = (feed) =>
    partOf(stored, feed) ?? stored?.parts.find((old) => feed === scope.newFeed && !reader.feeds.includes(old.feed));

  const earlierValues = ({ feed, class: given, key }) => {
    const part = storedPart(feed);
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

  const wasRejected = ({ chunk, line }) => rejected.has(`${chunk} ${line}`);

  const changesHands = (row, claim) => {
    if (thing.class && thing.class !== row.class) return true;
    const [known, old] = [partOf(thing, row.feed), claim && !isNewThing ? storedPart(row.feed) : undefined];
    const wasTaken = !wasRejected(row) && claim?.lastSeen >= row.run.end;
    const mayBeRepeat = old?.chunk > row.chunk && scope.complete.includes(row.feed);
    const isOfEarlierRow = ({ chunk, isCarried }) => chunk < row.chunk && (!wasTaken || (isCarried && !mayBeRepeat));
    const fields = { ...(old && keeping(old, isOfEarlierRow).fields), ...known?.fields };
    return (known ?? old) && isAnother(world, { ...(known ?? old), fields }, row);
  };

  const handOver = (row, claim) => {
    const parts = claim?.parts ?? [];
    const earlier = parts.map((old) => keeping(old, ({ chunk }) => chunk < row.chunk));
    const isStored = (part) => parts.some((old) => shareIdentifier(model, plainPart(old), plainPart(part)));
    const isSure = !claim || thing.parts.some(isStored);
    if ([...thing.parts, ...earlier].some(isStored)) {
      former ??= [...thing.parts, ...earlier.filter((old) => hasFields(old) && !partOf(thing, old.feed))];
    }
    if (claim) [isNewThing, voidBefore] = [true, Infinity];
    const own = [partOf(thing, row.feed), partOf({ parts: earlier }, row.feed)].filter(Boolean);
    const fields = Object.assign({}, ...own.toReversed().map((part) => part.fields));
    const vetoing = model.classes.get(own[0]?.class)?.identifiers.filter(({ vetoes }) => vetoes) ?? [];
    const seenFrom = Math.min(row.chunk, ...vetoing.flatMap(({ attribute }) => fields[attribute]?.chunk ?? []));
    thing = { parts: [], start: { chunk: row.chunk, line: row.line, seenFrom: isSure ? undefined : seenFrom } };
  };

  const trace = (row) => {
    const entries = indexEntriesOf(
      describe(world, { source, key: row.key, parts: [partAfter(undefined, row, reader)] }),
    );
    const holders = entries.map((entry) =>
      scope.holders.filter((one) => indexEntriesOf(one).includes(entry)).map(({ claim }) => claim),
    );
    const sole = holders
      .map((claims) => claims.filter(isLive))
      .filter(({ length }) => length === 1)
      .flat();
    const isOwn = (stored?.gone ? holders.flat() : sole).includes(stored);
    if (isOwn || sole.length > 0) hasMoved = !isOwn;
    for (const claim of sole) if (claim !== stored) scope.rekeyed.add(claim);
  };

  const isFirst = ({ chunk, line }) => chunk === firstRow?.chunk && line === firstRow.line;
  const isBeforeFirst = ({ chunk, line }) =>
    chunk < firstRow?.chunk || (chunk === firstRow?.chunk && (!rows.some(isFirst) || line < firstRow.line));
  const hasExpired = stored?.gone?.why === 'expired';
  const isPassedOver = (row) =>
    hasExpired
      ? Math.floor(row.chunk / 1000) <= stored.gone.at
      : isBeforeFirst(row) && !scope.hasRecord(firstRow, stored.parts[0]?.class);

  /** False if the claim's first row may be no beginning after all. */
  const begins = (row) => {
    if (row.kind !== 'record') return true;
    if (scope.wasReplayed(firstRow.seenFrom)) return false;
    const known = thing.start !== firstRow && thing.start && partOf(thing, row.feed);
    return !known || !shareIdentifier(model, plainPart(known), described(row));
  };

  function take(row) {
    const name = rejectionName(row);
    if (isPassedOver(row)) {
      if (!row.counts) return;
      if (scope.rejections.has(name)) rejections.set(name, scope.rejections.get(name));
      rejectedIn[row.feed] = row.run;
      if (row.kind !== 'deletion') listing.push(row);
      return;
    }
    let isBefore = !hasExpired && isBeforeFirst(row);
    if (!hasExpired && isFirst(row)) {
      isBefore = !begins(row);
      thing.isFormer = false;
      if (!isBefore) [thing, isApplied, voidBefore, hasMoved] = [{ parts: [], start: firstRow }, false, 0];
    }
    const claim = isBefore ? undefined : stored;
    const live = thing.isDeleted ? [] : thing.parts;
    const own = partOf({ parts: live }, row.feed);
    const isLate =
      row.kind === 'record'
        ? isOlder(row, own?.observedAt, thing.deletion?.observedAt, isNewThing ? 0 : oldDeletion?.observedAt)
        : isOlder(row, ...live.map((part) => part.observedAt));
    const isConflict = row.kind === 'record' && live.length > 0 && thing.class !== row.class && !wasLate(row);
    if (row.kind === 'rejected' || isConflict) {
      rejections.set(name, row);
      rejectedIn[row.feed] = row.run;
      listing.push(row);
      return;
    }
    if (isLate || wasLate(row)) {
      late.add(rowName(row) + reader.version);
      if (row.counts) listing.push(row);
      return;
    }
    isApplied = true;
    if (row.counts && rejectedIn[row.feed] !== row.run) rejections.delete(name);
    if (row.kind === 'deletion') {
      listing.length = 0;
      [thing.isDeleted, voidBefore] = [true, Math.max(voidBefore, row.chunk + Number(row.counts))];
      if (row.observedAt > (thing.deletion?.observedAt ?? 0)) thing.deletion = row;
      return;
    }
    const start = { chunk: row.chunk, line: row.line };
    if (changesHands(row, claim)) handOver(row, claim);
    else if (isBefore && !thing.class) thing.start = wasRejected(row) ? start : undefined;
    else if (hasExpired && thing.start === firstRow) [thing.start, voidBefore] = [start, Infinity];
    if (scope.mayMoveKeys) trace(row);
    const others = thing.isDeleted ? [] : thing.parts;
    const part = partAfter(partOf({ parts: others }, row.feed) ?? earlierValues(row), row, reader);
    thing.parts = [...others.filter(({ feed }) => feed !== row.feed), part];
    Object.assign(thing, {
      class: row.class,
      isDeleted: false,
      isFormer: thing.isFormer || (isBefore && !isFirst(row)),
    });
    listing.push(row);
  }

  function store() {
    if (!isApplied) {
      scope.hasLeftClaims ||=
        stored && isLive(stored) && rows.some((row) => row.kind === 'rejected' && !isPassedOver(row));
      return listing;
    }

    const replayed = thing.parts.map((part) => ({
      ...keeping(part, ({ chunk }) => scope.wasReplayed(chunk)),
      observedAt: part.observedAt,
    }));
    const holdsFor = (test) => (old) => replayed.some((part) => test(model, plainPart(old), plainPart(part)));
    const isApart = holdsFor(isAnotherThing);
    if (former?.some(holdsFor(shareIdentifier))) former = undefined;
    const olds = stored?.parts ?? [];
    const isUnrelated = thing.isFormer || (thing.class && olds.some((part) => part.class !== thing.class));
    const entriesOf = (parts) => indexEntriesOf(describe(world, { ...stored, parts }));
    const drafted = inFeedOrder([...thing.parts, ...olds.filter(({ feed }) => !partOf(thing, feed))], reader);
    const seemsMoved = olds.length > 0 && (hasMoved ?? scope.rekeyed.has(stored));
    const isOtherRow =
      (seemsMoved && entriesOf(olds).some((entry) => !entriesOf(drafted).includes(entry))) ||
      (!olds.some(holdsFor(mayBeOneRow)) && olds.some(isApart));
    const isReplaced = isUnrelated || former || (isNewThing && olds.some(isApart)) || isOtherRow;
    if (isReplaced) thing.parts = replayed;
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
      const pure = olds.filter(isApart);
      stored.parts = inFeedOrder([...pure, ...former.filter(({ feed }) => !partOf({ parts: pure }, feed))], reader);
      if (!sameContent(before, { parts: stored.parts.map(plainPart) })) stored.gone.corrected = world.revision;
    }
    const claim = stored && !isReplaced ? stored : newClaim(world, source, rows[0].key);
    Object.assign(claim, { deletion, start: thing.start });
    if (parts.length > 0 || isReplaced) claim.parts = inFeedOrder(parts.length > 0 ? parts : thing.parts, reader);
    if (parts.length > 0) revive(world, claim);
    else end(world, claim, 'deleted');
    return listing;
  }

  return { take, store };
}
