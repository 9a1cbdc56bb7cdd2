import { z } from 'zod';
import type { Staging } from '../../../staging/staging.js';
import type { Timestamp } from '../../../staging/types.js';
import { decisionIdText } from '../../identity/decision.js';
import type { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';
import { cut, listOf } from '../../support/text.js';
import { decide } from '../../sync/decide/decide.js';
import type { Proposal } from '../../sync/decide/rulings.js';
import { basedOnFields } from '../common/based-on.js';
import type { CiDiff } from '../common/ci-diff.js';
import { type Call, operation, signedByCaller } from '../common/operation.js';
import { authorFields, decideOrDryRun } from '../review/decisions.js';
import { requireRun, shownRun } from './staging.js';

const MAX_SUMMARY_LENGTH = 300;
const MAX_RUNS = 10_000;

function proposeRevert(staging: Staging, state: State, ids: readonly Timestamp[]): Proposal {
  const runs = [...new Set(ids)].sort((a, b) => a - b).map((id) => shownRun(staging, state, requireRun(staging, id)));
  const refusal = (message: string, hint?: string) => new UsageError(message, { code: 'CANNOT_REVERT', hint });
  for (const { id, source, status } of runs) {
    const known = state.voidRuns.get(id);
    if (known?.why === 'reverted')
      throw refusal(`Run ${id} is reverted already, by ${decisionIdText(known.decision)}.`);
    if (status === 'applied' || state.effects.get(id)) continue;
    const remedies: Record<string, string> = {
      held: `To discard it, run "review dismiss ${state.heldRuns.get(source)?.item}".`,
      waiting: `To give it up, run "staging discard ${id}".`,
    };
    throw refusal(`Run ${id} is ${status}, and has had no effect.`, remedies[status]);
  }
  const [source = '', other] = new Set(runs.map((run) => run.source));
  if (other) throw refusal(`These runs are of ${source} and of ${other}.`, 'Revert those of one source at a time.');
  const named = cut(listOf(runs.map(({ id }) => `${id}`)), MAX_SUMMARY_LENGTH);
  const summary = `revert ${runs.length > 1 ? 'runs' : 'run'} ${named} of ${source}`;
  return { kind: 'revert', source, runs: runs.map(({ id }) => id), summary };
}

/** The runs in force that took effect between these two. Runs that overlap do so as they end. */
async function appliedBetween(
  staging: Staging,
  state: State,
  from: readonly Timestamp[],
  through: Timestamp,
): Promise<Timestamp[]> {
  const named = [...from, through];
  const ends = named.map((id) => requireRun(staging, id).end ?? id);
  if (from.length > 1 || (ends[1] ?? 0) < (from[0] ?? 0))
    throw new UsageError('A range is one run, and --through a later one.', { code: 'CANNOT_REVERT' });
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  const runs: Timestamp[] = [];
  for await (const run of staging.runsAfter(requireRun(staging, named[0] ?? 0).source, first)) {
    if (run.end >= last) break;
    if (shownRun(staging, state, run).status === 'applied' && runs.push(run.id) > MAX_RUNS)
      throw new UsageError(`Those are more than ${MAX_RUNS} runs.`, {
        code: 'CANNOT_REVERT',
        hint: 'Revert them in parts.',
      });
  }
  return runs;
}

/** Undoes runs of one source. A dry run emits how each CI would differ. */
export const revert = operation({
  input: z.strictObject({
    runs: z.array(z.int().min(0)).min(1).max(MAX_RUNS),
    through: z.int().min(0).optional(),
    dryRun: z.boolean().default(false),
    ...basedOnFields,
    ...authorFields,
  }),
  role: 'reviewer',
  screen: signedByCaller,
  run: (parts, { runs, through, by, why, ...how }, call: Call<CiDiff>) =>
    decideOrDryRun(
      parts,
      { ...how, source: parts.staging.run(runs[0] ?? 0)?.source },
      call,
      async (context, before) => {
        const all = through
          ? [...runs, through, ...(await appliedBetween(parts.staging, before, runs, through))]
          : runs;
        return decide(context, (state) => proposeRevert(parts.staging, state, all), { by, why });
      },
    ),
});
