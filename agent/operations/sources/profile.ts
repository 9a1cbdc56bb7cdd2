import { z } from 'zod';
import type { CompleteRun } from '../../../staging/types.js';
import { readModel } from '../../runtime/parts.js';
import { withOverlay, withScratchStaging, withScratchStore } from '../../runtime/scratch.js';
import type { PushNotice, RunReader } from '../../sources/common/source.js';
import { stagedRun } from '../../sync/ingest/read-run.js';
import { replayWindow } from '../../sync/jobs/take-run.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { IdentifierProfiler } from './identifier-profiler.js';

/** How well a source's identifiers identify: in the given files, else in what is staged, else in what it would send now. */
export const profile = operation({
  isChange: false,
  input: z.strictObject({ source: z.string() }),
  run: async ({ sources, staging, folder, config, signal, now, store }, { source }, call: Call<never>) => {
    const slot = await sources.refreshed(source);
    const reader = slot.source.reader();
    const warnings: string[] = [];
    const onNotice = (notice: PushNotice) => warnings.push(...notice.warnings);
    if (call.files.length === 0) {
      const { runs } = await replayWindow({ staging, reader }, store.live(), source, {
        cursor: Number.MAX_SAFE_INTEGER,
      });
      if (runs.length > 0) return profileRuns({ folder, config, signal, staging }, reader, runs);
    }
    return withScratchStaging({ folder, staging, now }, async (scratch) => {
      const runs: CompleteRun[] = [];
      await withOverlay(folder, store, (overlay) => {
        const host = sources.host(source, {
          staging: scratch,
          store: overlay,
          onStaged: (run) => runs.push(run),
          onProgress: call.progress,
        });
        return slot.mutex.runExclusive(() => slot.source.push({ files: call.files, dryRun: true, onNotice }, host));
      });
      const result = await profileRuns({ folder, config, signal, staging: scratch }, reader, runs);
      return { ...result, warnings: [...warnings, ...result.warnings] };
    });
  },
});

function profileRuns(
  { folder, config, signal, staging }: Pick<Services, 'folder' | 'config' | 'signal' | 'staging'>,
  reader: RunReader,
  runs: readonly CompleteRun[],
) {
  return withScratchStore(folder, async (store) => {
    const profiler = new IdentifierProfiler(readModel(config), store);
    for (const run of runs) {
      await reader.feedsOf(stagedRun(staging, run));
      await folder.withScratch(async (scratchFolder) => {
        for await (const batch of reader.read(stagedRun(staging, run), { scratchFolder, signal }))
          await profiler.add(batch);
      });
    }
    return profiler.result();
  });
}
