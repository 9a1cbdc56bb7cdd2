// The words of a plan, for the command and the console alike.
import type { PlanEntry, PlanFinding } from '../../targets/common/target.js';

export type ShownPlanEntry = Omit<PlanEntry, 'ci'> & { ci: string };
export type ShownPlanItem = ShownPlanEntry | (Omit<PlanFinding, 'ci'> & { ci?: string });
export type PlanKind = PlanEntry['action'] | PlanFinding['finding'];

/** In the order in which they are shown. */
export const MEANINGS: Record<Exclude<PlanKind, 'schema'>, string> = {
  create: 'CIs that get a new record',
  bind: 'CIs that have a record already',
  update: 'records that lack a change of ours',
  retire: 'records whose CI is missing or joined',
  edited: 'records in which somebody has changed our values',
  deleted: 'records that are gone, and are made again',
  waiting: 'CIs that are not sent until a person has answered',
  refused: 'CIs that cannot be sent',
  'left-out': 'values that cannot be sent',
  kept: "records that keep somebody's values, in place of ours",
  duplicate: 'CIs that further records match',
  'set-up': 'other objects that the records need, and that are created',
  unknown: 'records that no source knows, and that are left alone',
  later: 'CIs that are left for a later wave',
};

export const isEntry = (item: ShownPlanItem): item is ShownPlanEntry => 'action' in item;
export const kindOf = (item: ShownPlanItem): PlanKind => (isEntry(item) ? item.action : item.finding);

export function noteOf(item: ShownPlanItem): string | undefined {
  if (!isEntry(item)) return item.text;
  return item.reason ?? (item.duplicates && `also ${item.duplicates.join(', ')}`);
}
