import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import {
  type Chunk,
  type ChunkHeader,
  type CompleteRun,
  dateOf,
  isComplete,
  type Run,
  type Timestamp,
} from '../../../staging/types.js';
import type { State } from '../../state/state.js';
import { inBatches } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import type { Origins } from '../../support/origins.js';
import type { SyncContext } from '../../sync/core/context.js';
import { BATCH_SIZE } from '../../sync/core/step.js';
import { stagedRun } from '../../sync/ingest/read-run.js';
import { noteDiscard } from '../../sync/jobs/retention.js';
import { UnreadableRun, whileReading } from '../../sync/jobs/take-run.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { reportOf } from '../common/report.js';

function statusOf(staging: Staging, state: State, run: Run) {
  if (run.discarded) return 'discarded';
  if (run.end === undefined) return staging.isBeingStaged(run.id) ? 'staging' : 'incomplete';
  const { cursor, removedAt = 0 } = state.source(run.source);
  if (run.end <= removedAt && !state.effects.get(run.id)) return state.voidRuns.get(run.id)?.why ?? 'discarded';
  if (run.end <= cursor) return state.voidRuns.get(run.id)?.why ?? 'applied';
  return state.heldRuns.get(run.source)?.run === run.id ? 'held' : 'waiting';
}

export function shownRun(staging: Staging, state: State, run: Run) {
  const { id, source, snapshot, chunks, records, bytes, failure } = run;
  const status = statusOf(staging, state, run);
  return { id, source, at: dateOf(id).toISOString(), status, snapshot, chunks, records, bytes, failure };
}

export type ShownRun = ReturnType<typeof shownRun>;

const byId = z.strictObject({ id: z.int().min(0) });

export const notStaged = (what: string, id: number) =>
  new UsageError(`Staging has no ${what} ${id}.`, {
    code: 'NOT_FOUND',
    hint: 'It may have expired. See "staging list".',
  });

export function requireRun(staging: Staging, id: Timestamp, what = 'run'): Run {
  const run = staging.run(id);
  if (!run) throw notStaged(what, id);
  return run;
}

export async function headersOf(staging: Staging, run: Timestamp): Promise<ChunkHeader[]> {
  const headers: ChunkHeader[] = [];
  for await (const header of staging.headers(run)) headers.push(header);
  return headers;
}

const MAX_ORIGINS = 5;
const MAX_HEADERS_LISTED = 20;

export function originsIn(headers: readonly ChunkHeader[]): Origins {
  const names = [...new Set(headers.map(({ name }) => name))];
  return { origins: names.slice(0, MAX_ORIGINS), originCount: names.length };
}

/** For a list, which cannot read all headers of each run. One that begins and ends with one origin is taken to have no other. */
export async function withOrigins<Shown extends Pick<Run, 'id' | 'chunks'>>(
  staging: Staging,
  run: Shown,
): Promise<Shown & Origins> {
  const headers = await staging.someHeaders(run, MAX_HEADERS_LISTED);
  const origins = originsIn(headers);
  const mayHaveMore = headers.length < run.chunks && origins.originCount > 1;
  return { ...run, ...origins, ...(mayHaveMore && { mayHaveMoreOrigins: true }) };
}

export type NamedRun = ShownRun & Origins;

/** True if today's mapping cannot read the run. */
async function failsReplays(
  { sources, staging }: Pick<Services, 'sources' | 'staging'>,
  context: SyncContext,
  run: CompleteRun,
): Promise<boolean> {
  const reader = sources.get(run.source)?.source.reader();
  if (!reader) return false;
  const staged = stagedRun(staging, run);
  const readAll = async (scratchFolder: string) => {
    await reader.feedsOf(staged);
    for await (const _ of reader.read(staged, { scratchFolder, signal: context.signal }));
  };
  try {
    await whileReading(run, () => context.withScratch(readAll));
    return false;
  } catch (error) {
    if (error instanceof UnreadableRun) return true;
    throw error;
  }
}

export const stagingOperations = {
  /** The newest runs, oldest first. */
  'staging-list': operation({
    isChange: false,
    input: z.strictObject({ source: z.string().optional(), limit: z.int().min(1).default(1000) }),
    run: ({ jobs, staging, sources }, { source, limit }, call: Call<NamedRun>) =>
      jobs.read(async (state) => {
        const runs: NamedRun[] = [];
        for await (const run of staging.runs({ newestFirst: true })) {
          if (run.source === (source ?? run.source))
            runs.push(await withOrigins(staging, shownRun(staging, state, run)));
          if (runs.length === limit) break;
        }
        // A misspelt name should not look like a source with no runs.
        if (runs.length === 0 && source !== undefined) sources.require(source);
        for (const batch of inBatches(runs.reverse(), BATCH_SIZE)) await call.emit(batch);
        return {};
      }),
  }),
  /** A chunk with its body, or a run with its chunks' headers. */
  'staging-show': operation({
    isChange: false,
    input: byId,
    run: async ({ staging, jobs }, { id }) => {
      const chunk = await staging.chunk(id);
      if (chunk) return { chunk };
      const run = requireRun(staging, id, 'run or chunk');
      const chunks = await headersOf(staging, id);
      return { run: { ...(await jobs.read((state) => shownRun(staging, state, run))), ...originsIn(chunks) }, chunks };
    },
  }),
  /** Gives up a run that no mapping will ever read, so that the runs behind it, or replays, can go on. */
  'staging-discard': operation({
    input: byId,
    role: 'admin',
    run: async ({ sources, staging, log, jobs, store, sync, targets }, { id }) => {
      await sources.get(staging.run(id)?.source ?? '')?.refresh(log);
      const hadEffect = await jobs.exclusively(async (context) => {
        const run = requireRun(staging, id);
        const status = statusOf(staging, store.live(), run);
        if (!isComplete(run) || !['waiting', 'held', 'applied'].includes(status)) {
          throw new UsageError(`Run ${id} is ${status}, so there is nothing to give up.`, { code: 'CANNOT_DISCARD' });
        }
        if (status === 'applied' && !(await failsReplays({ sources, staging }, context, run))) {
          throw new UsageError(`Run ${id} has taken effect, and discarding it would undo nothing.`, {
            code: 'CANNOT_DISCARD',
            hint: `To undo it, run "revert ${id}".`,
          });
        }
        if (status === 'applied') await noteDiscard(context.store, run);
        await staging.discard(run, status === 'applied' ? 'applied' : 'unread');
        return status === 'applied';
      });
      await sync.catchUp();
      const warning = `run ${id} had taken effect, and its effects stay; replays now start after it`;
      return reportOf([], await targets.deliverAll(), hadEffect ? [warning] : []);
    },
  }),
  /** Every chunk of a run, or of the run that holds a chunk: most cannot be read without the others. */
  'staged-run': operation({
    isChange: false,
    input: byId,
    run: async ({ staging }, { id }, call: Call<Chunk>) => {
      const run = staging.run(staging.header(id)?.run ?? id);
      if (!run) {
        throw new UsageError(`Nothing is staged as ${id}.`, {
          code: 'NOT_FOUND',
          hint: '"staging list" names the runs, and "staging show RUN" their chunks.',
        });
      }
      for await (const chunk of staging.chunks(run.id)) await call.emit([chunk]);
      return { source: run.source };
    },
  }),
};
