import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { holdsDatabase } from '../../staging/level-files.js';
import type { Restored } from '../backup/restore.js';
import type { Config } from '../config/load-config.js';
import { openAgent } from '../daemon/agent.js';
import type { Diagnosis } from '../doctor/check.js';
import { DataFolder } from '../runtime/data-folder.js';
import { sourceKindOf } from '../sources/kinds.js';
import { UsageError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { targetKindOf } from '../targets/kinds.js';
import { ask, commandLog, readableFile, readConfig, show } from './ask.js';
import { showBytes, showTime, table } from './terminal.js';

async function backup(given: string, { unchecked }: { unchecked?: boolean }): Promise<void> {
  const { dataDir } = readConfig();
  // Without this check, a wrong dataDir would replace the last good backup with an empty one.
  const folder = new DataFolder(dataDir);
  if (![folder.state, folder.staging].some(holdsDatabase)) {
    throw new UsageError(`There is no store to back up in ${dataDir}.`, {
      code: 'NO_STORE',
      hint: 'Check dataDir, and run this as the user who owns it.',
    });
  }
  const file = resolve(given);
  if (folder.isInOwnFolder(file)) {
    throw new UsageError(`${file} would lie in a folder that the agent manages.`, {
      code: 'BACKUP_IN_STORE',
      hint: 'Name a file outside dataDir, best on another disk.',
    });
  }
  if (unchecked && existsSync(file)) {
    throw new UsageError(`${file} exists, and an unchecked backup replaces nothing.`, {
      code: 'ALREADY_THERE',
      hint: 'Name a new file.',
    });
  }
  const { writeBackup } = await import('../backup/format.js');
  const bytes = await writeBackup(file, (append) => {
    const onItems = (pieces: readonly string[]) =>
      append(Buffer.concat(pieces.map((piece) => Buffer.from(piece, 'base64'))));
    return ask('backup', { unchecked }, { onItems });
  });
  await show({ file, bytes }, () => [`Wrote ${file} (${showBytes(bytes)}). It holds tokens and passwords.`]);
}

function describeRestored(
  { takenAt, cis, resent, lostIds, damagedFiles }: Restored,
  { dataDir, sources, targets }: Config,
): string[] {
  const lines: (string | undefined)[] = [
    `Restored ${dataDir} as of ${showTime(takenAt)}: ${plural(cis.active, 'active CI')}, ${cis.missing.toLocaleString('en-US')} missing.`,
  ];
  if (damagedFiles) lines.push(`The damaged store is now in ${damagedFiles}. Delete that once you need it no more.`);
  if (resent + lostIds > 0) {
    lines.push(
      `The targets had moved on. ${plural(resent, 'CI')} will be sent again, and ${plural(lostIds, 'id')} given out since will be retired and never reused.`,
    );
  }
  for (const [name, source] of Object.entries(sources)) lines.push(sourceKindOf(source).restoreAdvice?.(source, name));
  for (const [name, target] of Object.entries(targets)) lines.push(targetKindOf(target).restoreAdvice?.(target, name));
  return lines.filter((line) => line !== undefined);
}

async function restore(file: string, { skipTarget = [] }: { skipTarget?: string[] }): Promise<void> {
  const config = readConfig();
  const options = { log: commandLog(config), skipTargets: skipTarget, openAgent };
  const restored = await (await import('../backup/restore.js')).restore(config, readableFile(file).path, options);
  await show(restored, () => describeRestored(restored, config));
}

async function doctor(): Promise<void> {
  const config = readConfig();
  const diagnosis = await (await import('./diagnose.js')).diagnose(config);
  const failedHops = diagnosis.checks.flatMap(({ hop }) => hop ?? []);
  if (failedHops.length > 0) process.exitCode = failedHops.includes('configuration') ? 2 : 1;
  await show({ ok: failedHops.length === 0, ...diagnosis }, () => describeDiagnosis(diagnosis));
}

export function addMaintenanceCommands(program: Command): void {
  program.command('doctor').description('test this machine and every connection; changes nothing').action(doctor);
  program
    .command('backup <file>')
    .description('check the store and write all state to one file, also while the daemon runs')
    .option('--unchecked', 'copy what a damaged store still gives, to a new file')
    .action(backup);
  program
    .command('restore <file>')
    .description('fill an empty or damaged dataDir from a backup')
    .option('--skip-target <names...>', 'do not read what these file or Kafka targets were told since the backup')
    .action(restore);
}

function describeDiagnosis({ daemon, config, checks }: Diagnosis): string[] {
  const rows = checks.flatMap(({ subject, status, hop, message, remedy, warnings }) => {
    const verdict = hop ? `FAILED at ${hop}` : status;
    const lines = [message, ...warnings, ...(remedy ? [`Remedy: ${remedy}`] : [])].flatMap((text) => text.split('\n'));
    return lines.map((line, at) => (at === 0 ? [subject, verdict, line] : ['', '', line]));
  });
  const failed = checks.filter(({ status }) => status === 'failed').length;
  const examiner = daemon ? 'by the running daemon' : 'with no daemon running';
  const outcome = failed > 0 ? `${plural(failed, 'check')} failed` : 'nothing failed';
  return [...table(rows), '', `Checked ${config} ${examiner}: ${outcome}.`];
}
