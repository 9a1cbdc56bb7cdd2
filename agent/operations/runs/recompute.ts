import { z } from 'zod';
import { closeParts, createParts, readModel } from '../../runtime/parts.js';
import { UsageError } from '../../support/errors.js';
import { applyModel, removeSource } from '../../sync/jobs/recompute.js';
import { replaySource } from '../../sync/jobs/take-run.js';
import { basedOnFields } from '../common/based-on.js';
import type { CiDiff } from '../common/ci-diff.js';
import { type Call, operation } from '../common/operation.js';
import { changeOrDryRun } from '../common/report.js';
import { mappingVersionOf, requireMappingAsTried, sourceInput } from './push.js';

export const recomputeOperations = {
  replay: operation({
    input: sourceInput.extend(basedOnFields),
    role: 'admin',
    run: async ({ sources, unreadable, staging, sync, targets, activity }, input, call: Call<CiDiff>) => {
      const slot = await sources.refreshed(input.source);
      // A replay is asked for after an edit, so going on with the mapping from before it would only mislead.
      if (slot.brokenEdit) throw new UsageError(slot.brokenEdit, { code: 'INVALID_FILES' });
      if (!input.dryRun) unreadable.retry(input.source);
      const version = mappingVersionOf(slot);
      const report = await changeOrDryRun({ sync, targets, activity }, input, call, async (context) => {
        requireMappingAsTried(slot, input.basedOn);
        return [await replaySource(context, { staging, reader: slot.source.reader() }, input.source)];
      });
      return { ...report, ...(input.withVersion && { version }) };
    },
  }),
  'model-apply': operation({
    input: z.strictObject({ dryRun: z.boolean().default(false) }),
    run: async ({ config, isDaemon, sources, log, targets, sync, activity }, input, call: Call<CiDiff>) => {
      const model = readModel(config);
      // No model goes into force that a mapping does not fit.
      await closeParts(await createParts(config));
      if (isDaemon && !input.dryRun) {
        // They hold on to the model that they were made with.
        for (const slot of sources.values()) await slot.refresh(log, { force: true });
        await targets.renew(model);
      }
      return changeOrDryRun({ sync, targets, activity }, input, call, async (context) => [
        await applyModel(context, model),
      ]);
    },
  }),
  'source-remove': operation({
    input: sourceInput,
    run: ({ sync, targets, activity, staging }, input, call: Call<CiDiff>) =>
      changeOrDryRun({ sync, targets, activity }, input, call, async (context, state) => {
        const { source } = input;
        if (!state.sources.get(source)) {
          throw new UsageError(`No source "${source}" has left any claims.`, {
            code: 'NOT_FOUND',
            hint: 'See "status".',
          });
        }
        return [await removeSource(context, source, staging.latest)];
      }),
  }),
};
