import { type Command, Option } from 'commander';
import type { ShownEntry } from '../operations/admin/audit.js';
import type { InputOf } from '../operations/operations.js';
import { OUTCOMES } from '../state/audit-state.js';
import { ask, globalOptions } from './ask.js';
import { print, printJsonArray, showTime } from './terminal.js';

function describeEntry({
  at,
  by,
  via,
  address,
  account,
  action,
  outcome,
  details = {},
  error,
  count,
}: ShownEntry): string {
  const who = `${by} (${[via, address, account && `as ${account}`].filter(Boolean).join(', ')})`;
  const what = Object.entries(details).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const end = [outcome, count && `${count} times`].filter(Boolean).join(' ');
  return `${showTime(at)}  ${who}  ${[action, ...what].join(' ')}  ${end}${error ? `: ${error}` : ''}`;
}

export function addAuditCommands(program: Command): void {
  program
    .command('audit')
    .description('who changed what, who signed in, and who was refused')
    .command('list')
    .description('the audit trail, the oldest first')
    .option('--since <time>', 'from this time on: ISO 8601, in UTC unless it names a zone, or an age such as 7d')
    .option('--until <time>', 'up to this time')
    .option('--by <name>', 'only what this person or token did')
    .option('--action <name>', 'only actions that start with this, such as "token"')
    .addOption(new Option('--outcome <outcome>', 'only those that ended so').choices(OUTCOMES))
    .action(async (input: InputOf<'audit-list'>) => {
      if (globalOptions().json) return printJsonArray((onItems) => ask('audit-list', input, { onItems }));
      let isEmpty = true;
      const onItems = (entries: readonly ShownEntry[]) => {
        isEmpty = false;
        return print(entries.map(describeEntry));
      };
      await ask('audit-list', input, { onItems });
      if (isEmpty) await print(['No entries.']);
    });
}
