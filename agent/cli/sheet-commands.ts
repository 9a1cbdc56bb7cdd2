import { existsSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { type Command, Option } from 'commander';
import type { InputOf } from '../operations/operations.js';
import { isSettled } from '../operations/review/judge-rows.js';
import { SHEET_FORMATS, sheetFile } from '../operations/review/sheet-file.js';
import { describeEffects } from '../runtime/describe-work.js';
import { REVIEW_KINDS } from '../state/records.js';
import { BridgeError, UsageError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { ask, askForAll, show, writeOutput } from './ask.js';
import { describeAnswers } from './describe-answers.js';
import { describeDiff, showReport } from './describe-report.js';
import { withFilterOptions } from './filter-options.js';
import { type Author, signature, signed } from './signature.js';
import { warn } from './terminal.js';

async function requireNothingToImport(file: string): Promise<void> {
  const refusal = (why: string, hint: string, cause?: unknown) =>
    new UsageError(`${file} ${why}, and was left as it is.`, { code: 'ALREADY_THERE', hint, cause });
  const trial = ask('review-import', { dryRun: true, ...signature({}) }, { files: [file] });
  const { decisions, left } = await trial.catch((error) => {
    if (!(error instanceof BridgeError && /^(FILE_|NOT_A_REVIEW_SHEET)/.test(error.code))) throw error;
    throw refusal('may hold something else', `${error.message} Choose another name, or add --force.`, error);
  });
  const count = decisions.length + left.filter((row) => !isSettled(row)).length;
  if (count === 0) return;
  const hint = 'Run "review import" on it, choose another name, or add --force.';
  throw refusal(`has ${plural(count, 'answer')} not yet imported`, hint);
}

async function exportItems(file: string, { force, ...filter }: InputOf<'review-export'> & { force?: boolean }) {
  const format = SHEET_FORMATS.find((one) => `.${one}` === extname(file).toLowerCase());
  if (!format) throw new UsageError(`The name ${file} must end in .xlsx or .csv.`, { code: 'INVALID_INPUT' });
  const { items, result } = await askForAll('review-export', filter);
  const content = await sheetFile(items, format);
  const existing = existsSync(file) ? statSync(file) : undefined;
  if (existing?.size && !force) await requireNothingToImport(file);
  writeOutput(file, content, existing ? 'w' : 'wx');
  await show({ file, ...result }, () => [`${plural(result.items, 'item')} written to ${file}.`]);
}

async function importAnswers(file: string, { dryRun, ...author }: Author & { dryRun?: boolean }): Promise<void> {
  const { result, items: changes } = await askForAll('review-import', { dryRun, ...signature(author) }, [file]);
  const { decisions, left, retries } = result;
  if (left.length > 0 || retries.some(({ failure }) => failure)) process.exitCode = 1;
  const done = `${plural(decisions.length, 'item')} answered${left.length > 0 ? `, ${plural(left.length, 'row')} left` : ''}`;
  const headline = [done, describeEffects(result)].filter(Boolean).join('; ');
  const details = [...describeAnswers(result), ...changes.flatMap(describeDiff)];
  await showReport({ ...result, ...(dryRun && { changes }) }, headline, details);
  warn(left.map(({ row, id, why }) => `row ${row}${id ? ` (${id})` : ''} was left: ${why}`));
}

export function addSheetCommands(review: Command): void {
  withFilterOptions(review.command('export <file>'))
    .description('write the open questions to an .xlsx or .csv file, with a column for the answers')
    .addOption(new Option('--kind <kind>', 'only items of this kind').choices(REVIEW_KINDS))
    .addOption(
      new Option('--only <which>', 'the questions (default), or the notices').choices(['questions', 'notices']),
    )
    .option('--force', 'replace the file even if it has answers that were not imported')
    .action(exportItems);
  signed(review.command('import <file>'))
    .description('approve and dismiss items as the columns "id" and "answer" of a workbook or CSV file say')
    .option('--dry-run', 'show the decisions and what they would change; store and send nothing')
    .action(importAnswers);
}
