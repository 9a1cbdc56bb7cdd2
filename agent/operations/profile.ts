import { z } from 'zod';
import type { Staging } from '../../staging/staging.js';
import type { CompleteRun } from '../../staging/types.js';
import type { Agent } from '../daemon/agent.js';
import { readModel } from '../daemon/parts.js';
import { createSourceHost } from '../daemon/source-host.js';
import type { PushNotice, RunReader } from '../sources/source.js';
import { LevelStore } from '../state/store.js';
import { stagedRun } from '../sync/read-run.js';
import { replayWindow } from '../sync/take-run.js';
import { Census } from './census.js';
import { type Call, operation } from './operation.js';
import { currentSource } from './push.js';
import { withOverlay, withScratchStaging } from './rehearse.js';

/** How well a source's identifiers identify: in the given files, else in what is staged, else in what it would send now. */
export const profile = operation(
  z.strictObject({ source: z.string() }),
  async (agent, { source }, call: Call<never>) => {
    const slot = await currentSource(agent, source);
    const reader = slot.source.reader();
    const warnings: string[] = [];
    const onNotice = (notice: PushNotice) => warnings.push(...notice.warnings);
    if (call.files.length === 0) {
      const { runs } = await replayWindow(agent.staging, reader, source, { cursor: Number.MAX_SAFE_INTEGER });
      if (runs.length > 0) return survey(agent, reader, agent.staging, runs);
    }
    return withScratchStaging(agent, async (staging) => {
      const runs: CompleteRun[] = [];
      await withOverlay(agent, agent.store, (store) => {
        const { log, signal } = agent;
        const host = createSourceHost({
          source,
          staging,
          store,
          log,
          signal,
          onStaged: (run) => runs.push(run),
          onProgress: call.progress,
        });
        return slot.turns.take(() => slot.source.push({ files: call.files, dryRun: true, onNotice }, host));
      });
      const census = await survey(agent, reader, staging, runs);
      return { ...census, warnings: [...warnings, ...census.warnings] };
    });
  },
);

function survey({ folder, config, signal }: Agent, reader: RunReader, staging: Staging, runs: readonly CompleteRun[]) {
  return folder.withScratch(async (path) => {
    const store = await LevelStore.openScratch(path);
    try {
      const census = new Census(readModel(config), store);
      for (const run of runs) {
        await reader.feedsOf(stagedRun(staging, run));
        await folder.withScratch(async (scratchFolder) => {
          for await (const batch of reader.read(stagedRun(staging, run), { scratchFolder, signal }))
            await census.add(batch);
        });
      }
      return await census.result();
    } finally {
      await store.close();
    }
  });
}
