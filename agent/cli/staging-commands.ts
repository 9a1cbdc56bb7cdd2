import { type Command, InvalidArgumentError } from 'commander';
import type { NamedRun } from '../operations/runs/staging.js';
import { describeOrigins } from '../support/origins.js';
import { printable } from '../support/text.js';
import { ask, globalOptions, list, readConfig, show } from './ask.js';
import { showReport } from './describe-report.js';
import { listing, printJson, showBytes, showTime, table, write } from './terminal.js';

export function parseTimestamp(text: string): number {
  if (/^\d{1,16}$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number as "staging list" or "staging show" prints it.');
}

const describeRuns = (runs: NamedRun[]): string[] =>
  listing(
    'Nothing is staged.',
    ['RUN', 'STARTED', 'SOURCE', 'KIND', 'CHUNKS', 'RECORDS', 'SIZE', 'FROM', 'STATUS'],
    runs.map(({ id, at, source, snapshot, chunks, records, bytes, status, failure, ...from }) => [
      id,
      showTime(at),
      source,
      snapshot === undefined ? '' : snapshot ? 'snapshot' : 'delta',
      chunks,
      records,
      showBytes(bytes),
      describeOrigins(from),
      failure ? `${status}: ${failure}` : status,
    ]),
  );

export function addStagingCommands(program: Command): void {
  const staging = program.command('staging').description('look into the log of what the sources sent');
  staging
    .command('list [source]')
    .description('list the newest runs, oldest first')
    .option('--limit <runs>', 'how many (default: 1000)', Number)
    .action((source: string | undefined, { limit }: { limit?: number }) =>
      list('staging-list', { source, limit }, describeRuns),
    );
  staging
    .command('show')
    .argument('<id>', 'a run or a chunk', parseTimestamp)
    .description("list a run's chunks, or print a chunk as the source gave it")
    .action(async (id: number) => {
      const { chunk, run, chunks } = await ask('staging-show', { id });
      if (chunk && globalOptions().json) return printJson(chunk);
      if (chunk)
        return write(
          process.stdout.isTTY ? `${printable(chunk.body.replaceAll('\r\n', '\n').trimEnd())}\n` : chunk.body,
        );
      const rows = chunks.map(({ timestamp, name, format, position, records, bytes }) => [
        timestamp,
        name,
        format,
        position ?? '',
        records,
        showBytes(bytes),
      ]);
      await show({ ...run, chunks }, () => [
        ...describeRuns([run]),
        '',
        ...table([['CHUNK', 'FROM', 'FORMAT', 'POSITION', 'RECORDS', 'SIZE'], ...rows]),
      ]);
    });
  staging
    .command('discard')
    .argument('<run>', 'a run that cannot be read', parseTimestamp)
    .description('give up a run that cannot be read, so that later runs and replays go on; it undoes nothing')
    .action(async (id: number) => showReport(await ask('staging-discard', { id }), `Run ${id} is discarded.`));
  staging
    .command('reset')
    .description('replace a damaged staging log with an empty one, and keep the CIs')
    .action(async () => {
      const { dataDir } = readConfig();
      const damagedFiles = await (await import('../backup/damaged-store.js')).resetStaging(dataDir);
      await show({ damagedFiles }, () => [
        `Staging is empty, and the damaged log is in ${damagedFiles}. Runs that had not taken effect must be sent again.`,
      ]);
    });
}
