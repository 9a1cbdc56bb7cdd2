import { type Command, Option } from 'commander';
import { CHANGE_OPS, type ShownChange } from '../operations/cis/changes.js';
import type { InputOf, ResultOf } from '../operations/operations.js';
import { cellOf, csvHeader, csvOf } from '../support/csv.js';
import { UsageError } from '../support/errors.js';
import { ask, globalOptions } from './ask.js';
import { describeDiff } from './describe-report.js';
import { collect } from './filter-options.js';
import { print, printJsonArray, showTime, warn, write } from './terminal.js';

const COLUMNS = ['at', 'ci', 'op', 'class', 'name', 'field', 'from', 'to', 'cause'];

const rowsOf = ({ at, ci, op, class: ciClass, label, cause, fields }: ShownChange) =>
  fields.map(({ field, from, to }) => [at, ci, op, ciClass, label, field, cellOf(from), cellOf(to), cause]);

async function asText(input: InputOf<'changes'>): Promise<ResultOf<'changes'>> {
  let heading = '';
  const describe = (change: ShownChange): string[] => {
    const own = `${showTime(change.at)}  ${change.cause}`;
    const lines = [
      ...(own === heading ? [] : [own]),
      ...describeDiff({ ...change, id: change.ci }).map((line) => `  ${line}`),
    ];
    heading = own;
    return lines;
  };
  const result = await ask('changes', input, { onItems: (changes) => print(changes.flatMap(describe)) });
  if (heading === '') await print(['No changes.']);
  return result;
}

async function asCsv(input: InputOf<'changes'>): Promise<ResultOf<'changes'>> {
  let header = csvHeader(COLUMNS);
  const add = (changes: readonly ShownChange[]) => {
    const text = header + csvOf(changes.flatMap(rowsOf));
    header = '';
    return write(text);
  };
  const result = await ask('changes', input, { onItems: add });
  await add([]);
  return result;
}

export function addHistoryCommands(program: Command): void {
  program
    .command('changes')
    .description('list the changes of CIs with their causes, the oldest first')
    .option('--since <time>', 'from this time on: ISO 8601, in UTC unless it names a zone, or an age such as 7d')
    .option('--until <time>', 'up to this time')
    .option('--ci <ref>', 'only those of this CI')
    .addOption(new Option('--op <op>', 'only those of this kind').choices(CHANGE_OPS))
    .option('--attribute <name>', 'only those of this attribute')
    .option('--source <name>', "only those that this source's runs made")
    .option('--run <id>', 'only those that this run made')
    .option('--class <name>', 'only those of CIs of this class')
    .option('--filter <name=value>', 'only those of CIs that have this value now', collect)
    .option('--csv', 'print a row for each changed field')
    .action(async ({ csv, ...input }: InputOf<'changes'> & { csv?: boolean }) => {
      const { json } = globalOptions();
      if (json && csv) throw new UsageError('Give --csv or --json, not both.', { code: 'INVALID_INPUT' });
      const tell = ({ historyStart }: ResultOf<'changes'>) =>
        warn(historyStart ? [`the history reaches back only to ${showTime(historyStart)}`] : []);
      if (json) await printJsonArray((onItems) => ask('changes', input, { onItems }).then(tell));
      else tell(await (csv ? asCsv : asText)(input));
    });
}
