import { mkdir, open } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { requireResolved } from '../../config/load-config.js';
import { type Ci, ciIdText } from '../../identity/types.js';
import { compileExpression } from '../../mapping/expression/compile.js';
import { DataError, entityOf, isTrue } from '../../mapping/expression/datum.js';
import { ExpressionError } from '../../mapping/expression/parse.js';
import { UsageError } from '../../support/errors.js';
import { suffices } from '../../support/roles.js';
import type { PlanItem } from '../../targets/common/target.js';
import { emitFile, type FilePart } from '../common/emit-file.js';
import { type Call, operation, type Screen, type Services } from '../common/operation.js';
import { showingProgress } from '../common/report.js';
import { planAsCsv, planCsvHeader } from './plan-csv.js';
import { kindOf, type PlanKind, type ShownPlanItem } from './plan-items.js';
import { PlanTally } from './plan-tally.js';

const MAX_EXAMPLES = 10;
/** Each asks for a decision, and for a paused target they are listed nowhere else. */
const MAX_WAITING_EXAMPLES = 100;

const waveInput = z.strictObject({
  target: z.string(),
  where: z.string().optional(),
  limit: z.int().min(0).optional(),
});

type PlanRequest = z.output<typeof waveInput> & { apply?: boolean; version?: string };
type PlanParts = Pick<Services, 'targets' | 'config' | 'sync' | 'activity'>;

/**
 * Compares a target with our CIs. With `apply` it then delivers what differs, even to a paused target: a person asked.
 * `where` and `limit` narrow both to a wave.
 */
async function runPlan(
  { targets, config, sync, activity }: PlanParts,
  { target: name, apply = false, version, where, limit }: PlanRequest,
  call: Pick<Call<never>, 'progress'>,
  onShown?: (item: ShownPlanItem) => Promise<void>,
) {
  const slot = targets.requireCmdb(name);
  requireResolved(config, ([section, target]) => section === 'targets' && target === name);
  const condition = where === undefined ? undefined : conditionOf(where);
  let isEverTrue = false;
  const picks = (ci: Ci) => {
    const isPicked = condition?.(ci) ?? true;
    isEverTrue ||= isPicked;
    return isPicked;
  };
  const wave = where === undefined && limit === undefined ? undefined : { where: picks, limit };
  if (apply && wave && !slot.paused) {
    throw new UsageError(`"${name}" is not paused, so it gets every change, in a wave or not.`, {
      code: 'NOT_PAUSED',
      hint: `Set targets.${name}.paused until the last wave.`,
    });
  }
  if (apply) await sync.catchUp();
  const tally = new PlanTally();
  const onItem = async (item: PlanItem) => {
    tally.add(item);
    await onShown?.({ ...item, ci: item.ci && ciIdText(item.ci) } as ShownPlanItem);
  };
  const outcome = await showingProgress(activity, call, () =>
    targets.plan(slot, { apply, wave, basedOn: version }, onItem),
  );
  if (!isEverTrue && tally.summary.findingCounts.later > 0)
    await onItem({
      finding: 'schema',
      text: "The wave's condition is true for no CI that has a change. Check its spelling.",
    });
  return { ...tally.summary, ...outcome };
}

/** A condition is evaluated on the daemon's main thread, once for each CI. */
const conditionForAdmins: Screen = (input, { role }) => {
  if (input.where === undefined || suffices(role, 'admin')) return input;
  throw new UsageError(`A wave's condition needs the role admin, and yours is ${role}.`, { code: 'NOT_ADMIN' });
};

export const planOperations = {
  plan: operation({
    isChange: ({ apply }) => apply === true,
    isSpooled: true,
    input: waveInput.extend({ apply: z.boolean().default(false) }),
    run: (parts: PlanParts, input, call: Call<ShownPlanItem>) =>
      runPlan(parts, input, call, (item) => call.emit([item])),
  }),
  /** The counts, with the first items of each kind. `asOf` is for `bind`. */
  'plan-summary': operation({
    input: waveInput,
    role: 'viewer',
    screen: conditionForAdmins,
    async run(parts: PlanParts & Pick<Services, 'jobs'>, input, call: Call<never>) {
      const asOf = await parts.jobs.read((state) => state.totals.decisions);
      const examples: Partial<Record<PlanKind, ShownPlanItem[]>> = {};
      const summary = await runPlan(parts, input, call, (item) => {
        const kind = kindOf(item);
        examples[kind] ??= [];
        const ofKind = examples[kind];
        if (kind === 'schema' || ofKind.length < (kind === 'waiting' ? MAX_WAITING_EXAMPLES : MAX_EXAMPLES))
          ofKind.push(item);
        // This throws once the caller has gone, which frees the target.
        return call.emit([]);
      });
      return { ...summary, examples, asOf };
    },
  }),
  /** Throws if a wave's condition cannot be read, without the work of a plan. */
  'wave-check': operation({
    input: z.strictObject({ where: z.string() }),
    role: 'admin',
    isChange: false,
    async run(_, { where }) {
      conditionOf(where);
      return {};
    },
  }),
  'plan-csv': operation({
    input: waveInput,
    role: 'viewer',
    screen: conditionForAdmins,
    // Through a file, so that a slow download does not hold up the target's deliveries.
    run: (parts: PlanParts & Pick<Services, 'folder'>, input, call: Call<FilePart>) =>
      parts.folder.withScratch(async (folder) => {
        await mkdir(folder);
        const file = await open(join(folder, 'plan.csv'), 'w+');
        try {
          await file.write(planCsvHeader);
          await runPlan(parts, input, call, (item) => file.write(planAsCsv([item])).then(() => call.emit([])));
          for await (const text of file.createReadStream({ start: 0, encoding: 'utf8' })) await emitFile(call, text);
        } finally {
          await file.close();
        }
        return { fileName: `plan-${input.target}.csv` };
      }),
  }),
  /** Applies the plan of that `version`, or nothing. It emits nothing, so it goes on if its caller hangs up. */
  'plan-apply': operation({
    input: waveInput.extend({ version: z.string().max(100) }),
    role: 'admin',
    run: (parts: PlanParts, input, call: Call<never>) => runPlan(parts, { ...input, apply: true }, call),
  }),
};

function conditionOf(text: string): (ci: Ci) => boolean {
  const explained = <T>(act: () => T, place: string): T => {
    try {
      return act();
    } catch (cause) {
      if (!(cause instanceof ExpressionError || cause instanceof DataError)) throw cause;
      const hint = `Write it as in "Root['Environment'] == 'Test'".`;
      throw new UsageError(`${place}: ${cause.message}`, { code: 'INVALID_INPUT', cause, hint });
    }
  };
  const evaluate = explained(() => compileExpression(text), "The wave's condition");
  return ({ id, attributes }) =>
    explained(() => isTrue(evaluate(entityOf(attributes))), `The wave's condition, for ${ciIdText(id)}`);
}
