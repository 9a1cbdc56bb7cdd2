import { type Command, InvalidArgumentError } from 'commander';
import type { InputOf, ResultOf } from '../operations/operations.js';
import type { ShownPlanEntry, ShownPlanFinding, ShownPlanItem } from '../operations/runs/plan.js';
import { effectOf } from '../operations/runs/plan-tally.js';
import { describeDelivery } from '../runtime/describe-work.js';
import { cellOf, csvHeader, csvOf } from '../support/csv.js';
import { UsageError } from '../support/errors.js';
import type { FieldDifference } from '../targets/common/target.js';
import { ask, askForAll, globalOptions } from './ask.js';
import { describeField } from './describe-report.js';
import { print, printJson, showValue, table, warn, write } from './terminal.js';

type Input = InputOf<'plan'>;
type Plan = ResultOf<'plan'>;
type Kind = ShownPlanEntry['action'] | ShownPlanFinding['finding'];

const MAX_EXAMPLES = 10;

/** In the order in which they are shown. */
const MEANINGS: Record<Exclude<Kind, 'schema'>, string> = {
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

const isEntry = (item: ShownPlanItem): item is ShownPlanEntry => 'action' in item;
const kindOf = (item: ShownPlanItem): Kind => (isEntry(item) ? item.action : item.finding);

function noteOf(item: ShownPlanItem): string | undefined {
  if (!isEntry(item)) return item.text;
  return item.reason ?? (item.duplicates && `also ${item.duplicates.join(', ')}`);
}

const describeKept = ({ field, from, to }: FieldDifference): string =>
  `${field}: ${showValue(from)} stays; ours is ${showValue(to)}`;

function describeItem(item: ShownPlanItem): string[] {
  const name = [item.ci, item.label !== undefined && JSON.stringify(item.label)].filter(Boolean).join(' ');
  const parts = [name, item.record ?? (isEntry(item) && item.type), noteOf(item)].filter(Boolean);
  const { fields = [] } = item;
  return [
    `${kindOf(item).padEnd(9)} ${parts.join(', ')}`,
    ...fields.map((field) => `    ${isEntry(item) ? describeField(field) : describeKept(field)}`),
  ];
}

function describePlan(target: string, plan: Plan, examples: ReadonlyMap<Kind, ShownPlanItem[]>): string[] {
  const { counts, findingCounts, newRecords, fields, delivery } = plan;
  const all = { ...counts, ...findingCounts };
  const kinds = (Object.keys(MEANINGS) as (keyof typeof MEANINGS)[]).filter((kind) => all[kind] > 0);
  const totals = kinds.filter((kind) => kind in counts || kind === 'refused' || kind === 'later');
  const types = `: ${newRecords.map(({ type, count }) => `${count} ${type}`).join(', ')}`;
  const isCut = kinds.some((kind) => all[kind] > MAX_EXAMPLES);
  const sections = [
    [
      `${target}: ${totals.map((kind) => `${all[kind]} ${kind}`).join(', ') || 'agrees with the CIs'}`,
      ...(delivery ? [`  applied: ${describeDelivery(delivery)}`] : []),
    ],
    table(
      kinds.map((kind) => [kind, all[kind], MEANINGS[kind] + (kind === 'create' ? types : '')]),
      '  ',
    ),
    fields.length === 0
      ? []
      : table(
          [
            ['In existing records', 'overwritten', 'cleared', 'filled'],
            ...fields.map(({ field, overwrite, clear, fill }) => [field, overwrite, clear, fill]),
          ],
          '  ',
        ),
    kinds.flatMap((kind) => examples.get(kind)?.flatMap(describeItem) ?? []),
    isCut ? [`These are the first ${MAX_EXAMPLES} of each kind. --csv gives all.`] : [],
  ];
  return sections.filter(({ length }) => length > 0).flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines));
}

const COLUMNS = ['action', 'ci', 'name', 'record', 'field', 'effect', 'from', 'to', 'note'];

function rowsOf(item: ShownPlanItem): unknown[][] {
  const start = [kindOf(item), item.ci, item.label, item.record ?? (isEntry(item) ? item.type : '')];
  if (!item.fields?.length) return [[...start, isEntry(item) ? '' : item.field, '', '', '', noteOf(item)]];
  return item.fields.map((one) => [
    ...start,
    one.field,
    isEntry(item) ? effectOf(one) : 'none',
    cellOf(one.from),
    cellOf(one.to),
    noteOf(item),
  ]);
}

function warnOfSchema(items: readonly ShownPlanItem[]): void {
  warn(items.flatMap((item) => (kindOf(item) === 'schema' && noteOf(item)) || []));
}

async function asText(input: Input): Promise<Plan> {
  const examples = new Map<Kind, ShownPlanItem[]>();
  const onItems = (items: readonly ShownPlanItem[]) => {
    warnOfSchema(items);
    for (const item of items) {
      const ofKind = examples.get(kindOf(item)) ?? [];
      if (ofKind.length < MAX_EXAMPLES) examples.set(kindOf(item), [...ofKind, item]);
    }
  };
  const plan = await ask('plan', input, { onItems });
  await print(describePlan(input.target, plan, examples));
  return plan;
}

async function asCsv(input: Input): Promise<Plan> {
  await write(csvHeader(COLUMNS));
  return ask('plan', input, { onItems: (items) => write(csvOf(items.flatMap(rowsOf))) });
}

async function asJson(input: Input): Promise<Plan> {
  const { items, result: plan } = await askForAll('plan', input);
  const { counts, ...rest } = plan;
  warnOfSchema(items);
  await printJson({
    ...counts,
    ...rest,
    entries: items.filter(isEntry),
    findings: items.filter((item) => !isEntry(item)),
  });
  return plan;
}

function parseLimit(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function addPlanCommand(program: Command): void {
  program
    .command('plan <target>')
    .description('compare a target with the CIs: what would be bound, created and updated, its duplicates, and drift')
    .option('--apply', "deliver what differs, even if the target is paused, and put the target's XML into force")
    .option('--where <expression>', `a wave: only the CIs that it is true for, as in "Root['Environment'] == 'Test'"`)
    .option('--limit <count>', 'a wave: only so many CIs', parseLimit)
    .option('--csv', 'print every detail as CSV, in place of the summary')
    .action(async (target: string, { csv, ...options }: Omit<Input, 'target'> & { csv?: boolean }) => {
      const { json } = globalOptions();
      if (json && csv) throw new UsageError('Give --csv or --json, not both.', { code: 'INVALID_INPUT' });
      const { delivery } = await (json ? asJson : csv ? asCsv : asText)({ target, ...options });
      warn(delivery?.refusals.map((refusal) => `${target} refused ${refusal}`) ?? []);
    });
}
