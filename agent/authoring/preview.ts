import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Staging } from '../../staging/staging.js';
import type { Chunk, CompleteRun, Timestamp } from '../../staging/types.js';
import type { Model } from '../identity/model.js';
import type { ReadingBatch } from '../identity/reading.js';
import type { Environment } from '../runtime/runtime.js';
import type { FetchingHost, PushRequest, RunReader, Source } from '../sources/common/source.js';
import { BridgeError, describeError } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { stagedRun } from '../sync/ingest/read-run.js';
import { rejectingContradictions } from './contradictions.js';
import { type Preview, PreviewTally } from './preview-tally.js';

interface PreviewOptions {
  model: Model;
  /** How many rows to show, and how many later ones that have a problem. */
  limit: number;
}

/** A source, and the runs of it that lie in a scratch staging log. */
interface Staged {
  source: Source;
  runs: CompleteRun[];
  /** The only chunk to show. Without it, all are shown. */
  chunk?: Timestamp;
}

const STAGE_OPTIONS = { snapshot: false, describeFailure: describeError };
const signal = new AbortController().signal;

/** Stages and reads the file as a push would, so that what is shown is what a push gives. */
export function previewFile(
  file: PushRequest['files'][number],
  source: Source,
  options: PreviewOptions & { log: Log },
): Promise<Preview> {
  return preview(options, async (staging) => {
    const runs: CompleteRun[] = [];
    const host: FetchingHost = {
      withScratch: () => Promise.reject(new Error('A file source needs no scratch folder.')),
      log: options.log,
      signal,
      notes: { get: () => undefined, set: async () => {}, setAll: async () => {} },
      async stage(_, fill) {
        const run = await staging.stage('preview', STAGE_OPTIONS, fill);
        runs.push(run);
        return run;
      },
    };
    await source.push({ files: [file], dryRun: true }, host);
    return { source, runs };
  });
}

/** `fetchRun` hands over every chunk of the run that is, or holds, `id`. It resolves to the source that reads them. */
export function previewStaged(
  id: Timestamp,
  fetchRun: (add: (chunks: readonly Chunk[]) => Promise<void>) => Promise<Source>,
  options: PreviewOptions,
): Promise<Preview> {
  return preview(options, async (staging) => {
    let source!: Source;
    let chunk: Timestamp | undefined;
    const run = await staging.stage('preview', STAGE_OPTIONS, async (writer) => {
      source = await fetchRun(async (chunks) => {
        for (const { timestamp, source: _source, run: _run, bytes: _bytes, ...content } of chunks) {
          const copy = await writer.append(content);
          if (timestamp === id) chunk = copy;
        }
      });
    });
    return { source, runs: [run], chunk };
  });
}

/** The hint would say that the run waits in staging, which a preview's does not. */
function throwWithoutHint(error: unknown): never {
  throw error instanceof BridgeError ? new BridgeError(error.message, { code: error.code, cause: error }) : error;
}

async function preview(
  { model, limit }: PreviewOptions,
  stage: (staging: Staging) => Promise<Staged>,
): Promise<Preview> {
  const folder = await mkdtemp(join(tmpdir(), 'cmdb-bridge-preview-'));
  const staging = await Staging.open(join(folder, 'staging'));
  let staged: Staged | undefined;
  try {
    staged = await stage(staging);
    const reader = staged.source.reader();
    const tally = new PreviewTally(model, limit);
    for (const run of staged.runs) {
      const options = { scratchFolder: join(folder, String(run.id)), signal, withInputs: true };
      await reader.feedsOf(stagedRun(staging, run)).catch(throwWithoutHint);
      for await (const batch of reader.read(stagedRun(staging, run), options)) {
        if (batch.chunk === (staged.chunk ?? batch.chunk)) tally.add(batch);
      }
    }
    return tally.preview;
  } finally {
    await staged?.source.close();
    await staging.close();
    await rm(folder, { recursive: true });
  }
}

const ROWS_READ = 1000;
const ROWS_SHOWN = 25;

/** The run that the source waits on, else the last one that took effect. */
export async function latestRun(
  { staging, store }: Pick<Environment, 'staging' | 'store'>,
  source: string,
): Promise<CompleteRun | undefined> {
  const { cursor } = store.live().source(source);
  for await (const run of staging.runsAfter(source, cursor)) if (!run.discarded) return run;
  const last = await staging.nextRun(source, Math.max(0, cursor - 1));
  return last?.discarded ? undefined : last;
}

/** Maps a run only up to the start of one feed, by default the first that has rows. */
export function sampleRun(
  { folder, staging, signal }: Pick<Environment, 'folder' | 'staging' | 'signal'>,
  run: CompleteRun,
  reader: RunReader,
  model: Model,
  wanted?: string,
) {
  return folder.withScratch(async (scratchFolder) => {
    const staged = stagedRun(staging, run);
    const tally = new PreviewTally(model, ROWS_SHOWN);
    let rowsRead = 0;
    const batches: ReadingBatch[] = [];
    const feeds = await reader.feedsOf(staged);
    let feed = feeds.find((name) => name === wanted);
    for await (const batch of reader.read(staged, { scratchFolder, signal })) {
      if (batch.rows.length > 0) feed ??= batch.feed;
      if (batch.feed !== feed) continue;
      batches.push(batch);
      rowsRead += batch.rows.length;
      if (rowsRead >= ROWS_READ) break;
    }
    for (const batch of run.snapshot ? rejectingContradictions(batches, model) : batches) tally.add(batch);
    return { ...tally.preview, rowsRead, chunk: batches[0]?.chunk, feed, feeds };
  });
}
