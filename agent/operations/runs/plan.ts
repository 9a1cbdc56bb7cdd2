import { z } from 'zod';
import { requireResolved } from '../../config/load-config.js';
import { type Ci, ciIdText } from '../../identity/types.js';
import { compileExpression } from '../../mapping/expression/compile.js';
import { DataError, entityOf, isTrue } from '../../mapping/expression/datum.js';
import { ExpressionError } from '../../mapping/expression/parse.js';
import { UsageError } from '../../support/errors.js';
import type { PlanEntry, PlanFinding, PlanItem } from '../../targets/common/target.js';
import { type Call, operation } from '../common/operation.js';
import { showingProgress } from '../common/report.js';
import { PlanTally } from './plan-tally.js';

export type ShownPlanEntry = Omit<PlanEntry, 'ci'> & { ci: string };
export type ShownPlanFinding = Omit<PlanFinding, 'ci'> & { ci?: string };
export type ShownPlanItem = ShownPlanEntry | ShownPlanFinding;

/**
 * Compares a target with our CIs. With `apply` it then delivers what differs, even to a paused target: a person asked.
 * `where` and `limit` narrow both to a wave.
 */
export const plan = operation({
  isChange: ({ apply }) => apply === true,
  input: z.strictObject({
    target: z.string(),
    apply: z.boolean().default(false),
    where: z.string().optional(),
    limit: z.int().min(0).optional(),
  }),
  run: async (
    { targets, config, sync, activity },
    { target: name, apply, where, limit },
    call: Call<ShownPlanItem>,
  ) => {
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
    const onItem = (item: PlanItem) => {
      tally.add(item);
      return call.emit([{ ...item, ci: item.ci && ciIdText(item.ci) } as ShownPlanItem]);
    };
    const delivery = await showingProgress(activity, call, () => targets.plan(slot, { apply, wave }, onItem));
    if (!isEverTrue && tally.summary.findingCounts.later > 0)
      await onItem({ finding: 'schema', text: '--where is true for no CI that has a change. Check its spelling.' });
    return { ...tally.summary, delivery };
  },
});

function conditionOf(text: string): (ci: Ci) => boolean {
  const explained = <T>(act: () => T, place: string): T => {
    try {
      return act();
    } catch (cause) {
      if (!(cause instanceof ExpressionError || cause instanceof DataError)) throw cause;
      const hint = `Write it as in --where "Root['Environment'] == 'Test'".`;
      throw new UsageError(`${place}: ${cause.message}`, { code: 'INVALID_INPUT', cause, hint });
    }
  };
  const evaluate = explained(() => compileExpression(text), '--where');
  return ({ id, attributes }) =>
    explained(() => isTrue(evaluate(entityOf(attributes))), `--where, for ${ciIdText(id)}`);
}
