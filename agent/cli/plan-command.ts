import { type Command, InvalidArgumentError } from 'commander';
import type { InputOf, ResultOf } from '../operations/operations.js';
import { planAsCsv, planCsvHeader } from '../operations/runs/plan-csv.js';
import { isEntry, kindOf, MEANINGS, noteOf, type PlanKind, type ShownPlanItem } from '../operations/runs/plan-items.js';
import { describeDelivery } from '../runtime/describe-work.js';
import { UsageError } from '../support/errors.js';
import type { FieldDifference } from '../targets/common/target.js';
import { ask, askForAll, globalOptions } from './ask.js';
import { describeField } from './describe-report.js';
import { print, printJson, showValue, table, warn, write } from './terminal.js';

type Input = InputOf<'plan'>;
type Plan = ResultOf<'plan'>;

const MAX_EXAMPLES = 10;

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

function describePlan(target: string, plan: Plan, examples: ReadonlyMap<PlanKind, ShownPlanItem[]>): string[] {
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

function warnOfSchema(items: readonly ShownPlanItem[]): void {
  warn(items.flatMap((item) => (kindOf(item) === 'schema' && noteOf(item)) || []));
}

async function asText(input: Input): Promise<Plan> {
  const examples = new Map<PlanKind, ShownPlanItem[]>();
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
  await write(planCsvHeader);
  return ask('plan', input, { onItems: (items) => write(planAsCsv(items)) });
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
