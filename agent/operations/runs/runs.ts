import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import { dateOf, type Run, type Timestamp } from '../../../staging/types.js';
import { type CiId, ciIdText, type Revision } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import { noCounts } from '../../state/job.js';
import type { State } from '../../state/state.js';
import { ciSummary } from '../cis/ci-list.js';
import type { CiDiff } from '../common/ci-diff.js';
import { diffIn } from '../common/ci-diff.js';
import { operation } from '../common/operation.js';
import { downwards, numberCursor, PAGE_SIZE, pageFrom, sliceOf, textCursor } from '../common/paging.js';
import { headersOf, notStaged, requireRun, shownRun } from './staging.js';

const CHUNK_CHARACTERS = 100_000;

const pageOfId = z.strictObject({ id: z.int().min(0), cursor: numberCursor });

function runWithEffect(staging: Staging, state: State, run: Run) {
  const effect = state.effects.get(run.id);
  return {
    ...shownRun(staging, state, run),
    counts: effect && { ...noCounts(), ...effect.counts },
    took: effect && effect.endedAt - effect.at,
  };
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
  return { id: ciIdText(id), class: ci.class, label: ciSummary(ci).label, op, fields: [], forgotten: true };
}

export const runOperations = {
  /** The newest first. `working` says what is changing the store right now. */
  'run-list': operation({
    input: z.strictObject({ source: z.string().optional(), cursor: numberCursor }),
    role: 'viewer',
    run: ({ jobs, staging, store }, input) =>
      jobs.read(async (state) => {
        const { source, cursor = staging.latest } = input;
        const runs = source === undefined ? allRuns(staging, cursor) : runsOf(staging, source, cursor);
        const page = await pageFrom(runs, (run) => runWithEffect(staging, state, run));
        return { ...page, working: store.live().job?.cause };
      }),
  }),
  /** With a page of its chunks. */
  'run-show': operation({
    input: pageOfId,
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read(async (state) => {
        const run = runWithEffect(staging, state, requireRun(staging, id));
        const headers = await headersOf(staging, id);
        const { rejections = [], firstFuture } = state.effects.get(id) ?? {};
        return { run, firstRejections: rejections, firstFuture, ...sliceOf(headers, cursor) };
      }),
  }),
  'run-diff': operation({
    input: pageOfId,
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read(async (state) => {
        requireRun(staging, id);
        const revision = state.effects.get(id)?.revision ?? 0;
        const changed = new IdSet();
        for await (const [, cis] of state.changedByRun.entries({ from: [id, 0], before: [id + 1, 0] })) {
          for (const ci of cis) changed.add(ci);
        }
        const { rows, next } = sliceOf(changed, cursor);
        return { rows: rows.flatMap((ci) => runDiffOf(state, ci, revision) ?? []), next, total: changed.size };
      }),
  }),
  /** The run's rejected rows that no later run has mended or repeated. */
  'run-rejections': operation({
    input: pageOfId.extend({ cursor: textCursor }),
    role: 'viewer',
    run: ({ jobs, staging }, { id, cursor }) =>
      jobs.read((state) => {
        const { source } = requireRun(staging, id);
        return pageFrom(state.rejections(source).entries({ from: cursor }), ({ chunk }, itemId) => {
          const item = staging.header(chunk)?.run === id && state.review.get(itemId);
          return item && { id: item.id, record: item.records[0], reason: item.reason, chunk };
        });
      }),
  }),
  /** A part of the body, since a chunk can have megabytes. */
  'chunk-show': operation({
    input: pageOfId,
    role: 'viewer',
    run: async ({ staging }, { id, cursor = 0 }) => {
      const chunk = await staging.chunk(id);
      if (!chunk) throw notStaged('chunk', id);
      const { body, ...header } = chunk;
      const limit = cursor + CHUNK_CHARACTERS;
      const afterLine = body.lastIndexOf('\n', limit) + 1;
      const end = limit >= body.length || afterLine <= cursor ? limit : afterLine;
      const at = dateOf(id).toISOString();
      return { ...header, at, text: body.slice(cursor, end), next: end < body.length ? String(end) : undefined };
    },
  }),
};
