import type { CiDiff, FieldDiff } from '../operations/common/ci-diff.js';
import { DiffTally } from '../operations/common/diff-tally.js';
import type { Report } from '../operations/common/report.js';
import { describeDelivery } from '../runtime/describe-work.js';
import { printable } from '../support/text.js';
import { globalOptions, show } from './ask.js';
import { print, showValue, warn } from './terminal.js';

const SIGNS = { create: '+', update: '~', retire: '-', join: '>' };

export const describeField = ({ field, from, to }: { field: string; from: unknown; to: unknown }): string =>
  `${field}: ${showValue(from)} -> ${showValue(to)}`;

export function describeDiff({ op, id, class: ciClass, label, mergedInto, fields }: CiDiff): string[] {
  const created = ({ field, to }: FieldDiff) => `${field}: ${showValue(to)}`;
  const heading = `${SIGNS[op]} ${op} ${ciClass} ${id} ${JSON.stringify(label)}${mergedInto ? ` into ${mergedInto}` : ''}`;
  return [heading, ...fields.map((field) => `    ${op === 'create' ? created(field) : describeField(field)}`)];
}

/** Prints a report under `headline`. A target that was not reached fails the command, though the change itself stands. */
export async function showReport(
  { totals = [], ...report }: Report & { changes?: CiDiff[]; totals?: string[] },
  headline: string,
  details: string[] = [],
): Promise<void> {
  const targets = Object.entries(report.targets);
  await show(report, () => [
    report.dryRun ? `${headline} (dry run: nothing was stored or sent)` : headline,
    ...details,
    ...totals,
    ...targets.map(
      ([name, target]) =>
        `  ${name}: ${'paused' in target ? 'paused' : 'error' in target ? 'not reached' : describeDelivery(target)}`,
    ),
  ]);
  warn(report.warnings);
  for (const [name, target] of targets) {
    if ('refusals' in target) warn(target.refusals.map((refusal) => `${name} refused ${refusal}`));
    if (!('error' in target)) continue;
    process.stderr.write(`${name}: ${printable(target.error)}\nIts changes wait in the outbox.\n`);
    process.exitCode = 1;
  }
}

export const DRY_RUN = ['--dry-run', 'show what would change; store and send nothing'] as const;

const describeNumbers = (numbers: Record<string, number>, prefix = ''): string =>
  Object.entries(numbers)
    .flatMap(([word, count]) => (count > 0 ? `${count.toLocaleString('en')} ${prefix}${word}` : []))
    .join(', ');

function describeTally({ counts }: DiffTally): string[] {
  if (!counts) return [];
  const fields = counts.fields.map(({ field, ...effects }) => `    ${field}: ${describeNumbers(effects)}`);
  return [`  CIs: ${describeNumbers(counts.kinds, 'to ')}`, ...fields];
}

/** Gathers a dry run's changes for JSON, and prints them as they come for a person. `totals` sums them up in words. */
export function diffSink() {
  const items: CiDiff[] = [];
  const tally = new DiffTally();
  const onItems = (batch: readonly CiDiff[]) => {
    for (const diff of batch) tally.add(diff);
    return globalOptions().json ? items.push(...batch) : print(batch.flatMap(describeDiff));
  };
  return { items, onItems, totals: () => describeTally(tally) };
}
