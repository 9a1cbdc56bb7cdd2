import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import { type ChunkHeader, dateOf, type Run, type Timestamp } from '../../../staging/types.js';
import { type CiId, ciIdText, type Revision, refText } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import { noCounts } from '../../state/job.js';
import type { Rework } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import { isNotice } from '../../sync/core/review-items.js';
import { ciSummary } from '../cis/ci-list.js';
import type { CiDiff } from '../common/ci-diff.js';
import { diffIn } from '../common/ci-diff.js';
import { operation } from '../common/operation.js';
import { downwards, numberCursor, PAGE_SIZE, pageFrom, pairCursor, sliceOf } from '../common/paging.js';
import { lineFinder, linesOf, pageEnd, pageStart } from './chunk-lines.js';
import { standingOf } from './run-standing.js';
import { headersOf, notStaged, originsIn, requireRun, type ShownRun, shownRun, withOrigins } from './staging.js';

const pageOfId = z.strictObject({ id: z.int().min(0), cursor: numberCursor });

const effectOf = (state: State, id: Timestamp) => state.effects.get(id) ?? state.reworks.get(id);

function figuresOf(state: State, id: Timestamp) {
  const effect = effectOf(state, id);
  return { counts: effect && { ...noCounts(), ...effect.counts }, took: effect && effect.endedAt - effect.at };
}

type Listed = ShownRun & ReturnType<typeof figuresOf> & { rework?: Rework['kind'] };

const listedRun = (staging: Staging, state: State, run: Run): Listed => ({
  ...shownRun(staging, state, run),
  ...figuresOf(state, run.id),
});

function listedRework(state: State, id: Timestamp, { kind, source }: Rework): Listed {
  const effect = figuresOf(state, id);
  const unstaged = { snapshot: undefined, failure: undefined, chunks: 0, bytes: 0 };
  const [at, records] = [dateOf(id).toISOString(), effect.counts?.received ?? 0];
  return { id, source, at, status: 'applied', rework: kind, records, ...unstaged, ...effect };
}

function requireListed(staging: Staging, state: State, id: Timestamp): Listed {
  const rework = !staging.run(id) && state.reworks.get(id);
  return rework ? listedRework(state, id, rework) : listedRun(staging, state, requireRun(staging, id));
}

type Entries<Entry> = AsyncGenerator<readonly [Timestamp, Entry]>;

function reworksUpTo(state: State, highest: Timestamp): Entries<Rework> {
  return downwards(async function* (from) {
    for await (const [id, rework] of state.reworks.entries({ from })) yield [Number(id), rework] as const;
  }, highest);
}

/** Merges two lists that each have the newest first. */
async function* interleaved<A, B>(some: Entries<A>, others: Entries<B>): Entries<A | B> {
  try {
    let other = await others.next();
    for await (const entry of some) {
      for (; !other.done && other.value[0] > entry[0]; other = await others.next()) yield other.value;
      yield entry;
    }
    for (; !other.done; other = await others.next()) yield other.value;
  } finally {
    await others.return(undefined);
  }
}

/** Those of a chunk's own run, from the one with the number `from`. */
function causesIn(state: State, { timestamp: chunk, run }: ChunkHeader, from = 0) {
  const job = state.effects.get(run)?.revision ?? 0;
  return state.rejectionCauses.entries({ from: [chunk, job, from], before: [chunk, job + 1, 0] });
}

async function* rejectionsIn(state: State, headers: readonly ChunkHeader[], [first, from] = [0, 0]) {
  for (const [index, header] of headers.entries()) {
    if (index < first || !state.rejectedRows.get(header.timestamp)) continue;
    for await (const [key, rejection] of causesIn(state, header, index === first ? from : 0)) {
      const number = idOfKey(key.slice(key.lastIndexOf('/') + 1));
      yield [`${index}-${number}`, { ...rejection, header }] as const;
    }
  }
}

/** The row that an open item is about, if it lies in this chunk. A replay may have rejected it, and the run not. */
function rowOfItem(state: State, { source, timestamp }: ChunkHeader, id: string | undefined) {
  const item = id === undefined ? undefined : state.review.get(id);
  const { chunk, position } = (item && state.rejections(source).get(item.id)) ?? {};
  return item && chunk === timestamp && position !== undefined ? { item, position } : undefined;
}

async function* allRuns(staging: Staging, from: Timestamp) {
  for await (const run of staging.runs({ newestFirst: true, upTo: from })) yield [run.id, run] as const;
}

/** Newest first by end time, whose index is per source, so other sources' runs are not read. An unended run sorts by its start. */
async function* runsOf(staging: Staging, source: string, from: Timestamp) {
  const unended: Run[] = [];
  // One more than a page, to give the next one its cursor.
  for await (const run of staging.unendedRuns(source, from)) if (unended.push(run) > PAGE_SIZE) break;
  async function* endingFrom(end: Timestamp) {
    for await (const run of staging.runsAfter(source, Math.max(0, end - 1))) yield [run.end, run] as const;
  }
  const unendedAfter = (time: Timestamp) =>
    unended.splice(0, unended.findLastIndex(({ id }) => id > time) + 1).map((run) => [run.id, run] as const);
  for await (const entry of downwards<Run>(endingFrom, from)) yield* [...unendedAfter(entry[0]), entry];
  yield* unendedAfter(0);
}

/** The history may be kept for less long than the runs. */
function runDiffOf(state: State, id: CiId, revision: Revision): (CiDiff & { forgotten?: true }) | undefined {
  const ci = state.cis.get(id);
  if (!ci || state.history.causes.get(revision)) return ci && diffIn(state, ci, revision);
  const op = ci.created.revision === revision ? 'create' : 'update';
  return { id: ciIdText(id), class: ci.class, label: ciSummary(state, ci).label, op, fields: [], forgotten: true };
}

export const runOperations = {
  /** The newest first, with `reworks` also replays and reverts, and with `origins` their files. `working` says what is changing the store right now. */
  'run-list': operation({
    input: z.strictObject({
      source: z.string().optional(),
      reworks: z.boolean().default(false),
      origins: z.boolean().default(false),
      cursor: numberCursor,
    }),
    role: 'viewer',
    run: ({ jobs, staging, store }, { source, reworks, origins, cursor = Number.MAX_SAFE_INTEGER }) =>
      jobs.read(async (state) => {
        const from = Math.min(cursor, staging.latest);
        const runs = source === undefined ? allRuns(staging, from) : runsOf(staging, source, from);
        const entries: Entries<Run | Rework> = reworks ? interleaved(runs, reworksUpTo(state, cursor)) : runs;
        const { rows, next } = await pageFrom(entries, (entry, id) =>
          'kind' in entry
            ? entry.source === (source ?? entry.source) && listedRework(state, id, entry)
            : listedRun(staging, state, entry),
        );
        const named = await Promise.all(
          rows.map((row) => (origins ? withOrigins(staging, row) : { ...row, ...originsIn([]) })),
        );
        return { rows: named, next, working: store.live().job?.cause };
      }),
  }),
  /** A run, a replay or a revert, with a page of its chunks. */
  'run-show': operation({
    input: pageOfId,
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read(async (state) => {
        const run = requireListed(staging, state, id);
        const headers = await headersOf(staging, id);
        const { rejections = [], firstFuture } = effectOf(state, id) ?? {};
        return {
          run: { ...run, ...originsIn(headers) },
          ...standingOf(state, run),
          firstRejections: rejections,
          firstFuture,
          ...sliceOf(headers, cursor),
        };
      }),
  }),
  'run-diff': operation({
    input: pageOfId,
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read(async (state) => {
        requireListed(staging, state, id);
        const revision = effectOf(state, id)?.revision ?? 0;
        const changed = new IdSet();
        for await (const [, cis] of state.changedByRun.entries({ from: [id, 0], before: [id + 1, 0] })) {
          for (const ci of cis) changed.add(ci);
        }
        const { rows, next } = sliceOf(changed, cursor);
        return { rows: rows.flatMap((ci) => runDiffOf(state, ci, revision) ?? []), next, total: changed.size };
      }),
  }),
  /** In the order of the run's files. `item` is given while the row's review item is open. */
  'run-rejections': operation({
    input: pageOfId.extend({ cursor: pairCursor }),
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read(async (state) => {
        const { source } = requireListed(staging, state, id);
        const rejections = rejectionsIn(state, await headersOf(staging, id), cursor);
        return pageFrom(rejections, ({ header, position, key, cause, item }, rowId) => ({
          id: rowId,
          record: key === undefined ? undefined : refText({ source, key }),
          chunk: header.timestamp,
          origin: header.name,
          position,
          cause,
          item: state.review.get(item)?.id,
        }));
      }),
  }),
  /** A part of the body, since a chunk can have megabytes: by default the first, or the one with `row`, a position, or with the row of a review `item`. */
  'chunk-show': operation({
    input: pageOfId.extend({ row: z.string().max(200).optional(), item: z.string().max(200).optional() }),
    role: 'viewer',
    run: async ({ staging, jobs }, { id, row, item, cursor }) => {
      const chunk = await staging.chunk(id);
      if (!chunk) throw notStaged('chunk', id);
      const { body, ...header } = chunk;
      const all = linesOf(chunk);
      const lineAt = lineFinder(all);
      const causes = new Map<unknown, string[]>();
      const ofItem = await jobs.read(async (state) => {
        for await (const [, { position, cause }] of causesIn(state, header))
          causes.set(lineAt(position), [...(causes.get(lineAt(position)) ?? []), cause]);
        return rowOfItem(state, header, item);
      });
      const position = ofItem?.position ?? row;
      const sought = position === undefined ? undefined : lineAt(position);
      if (ofItem && !isNotice(ofItem.item)) {
        const [{ reason }, known] = [ofItem.item, causes.get(sought) ?? []];
        if (!known.some((cause) => reason.endsWith(cause))) causes.set(sought, [...known, reason]);
      }
      const start = cursor ?? pageStart(body, sought?.offset ?? 0);
      const end = pageEnd(body, start);
      const lines = all
        .filter(({ offset, text }) => offset < end && offset + text.length > start)
        .map((line) => ({
          number: line.number,
          text: line.text.slice(Math.max(0, start - line.offset), end - line.offset),
          causes: causes.get(line),
          isSought: line === sought || undefined,
        }));
      const at = dateOf(id).toISOString();
      return { ...header, at, start, lines, next: end < body.length ? String(end) : undefined };
    },
  }),
};
