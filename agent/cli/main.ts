#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { CommanderError, program } from 'commander';
import { toWireError } from '../api/wire.js';
import { redact } from '../support/secrets.js';
import { packageRoot } from '../support/setting-fields.js';
import { printable } from '../support/text.js';
import { addAdapterCommands } from './adapter-commands.js';
import { addAuditCommands } from './audit-commands.js';
import { addChannelCommands } from './channel-commands.js';
import { addDaemonCommands } from './daemon-commands.js';
import { addDecisionCommands } from './decision-commands.js';
import { addEventCommands } from './event-commands.js';
import { addHistoryCommands } from './history-commands.js';
import { addInitCommand } from './init-command.js';
import { addInspectionCommands } from './inspection-commands.js';
import { addMaintenanceCommands } from './maintenance-commands.js';
import { addMappingCommands } from './mapping-commands.js';
import { addPlanCommand } from './plan-command.js';
import { addReportCommands } from './report-commands.js';
import { addRunCommands } from './run-commands.js';
import { addStagingCommands } from './staging-commands.js';
import { printJson, write } from './terminal.js';
import { addTicketCommands } from './ticket-commands.js';

const FAILED = 1;
const WRONG_CALL = 2;
const EXIT_GRACE = 1000;

// On a machine with memory to spare, V8 lets garbage grow to three times what is alive before it collects.
setFlagsFromString('--heap-growing-percent=100');

const { version, description } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));

/** The version or the help, held back because `--json` may ask for it in another form. */
let shownText = '';

program
  .name('cmdb-bridge')
  .description(description)
  .version(version)
  .configureOutput({ writeOut: (text) => (shownText += text) })
  .option('--config <file>', 'the configuration', 'agent.config.json')
  .option('--json', 'print one JSON value and nothing else')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

addInitCommand(program);
addDaemonCommands(program);
addRunCommands(program);
addPlanCommand(program);
addChannelCommands(program);
addInspectionCommands(program);
addHistoryCommands(program);
addAuditCommands(program);
addReportCommands(program);
addDecisionCommands(program);
addStagingCommands(program);
addMappingCommands(program);
addAdapterCommands(program);
addTicketCommands(program);
addEventCommands(program);
addMaintenanceCommands(program);

// A reader such as `head` may close the pipe early, which is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  const isWrongCall = error instanceof CommanderError;
  const { usage, ...shown } = isWrongCall
    ? {
        code: 'WRONG_CALL',
        message: error.code === 'commander.help' ? 'A command is missing.' : error.message,
        hint: undefined,
        usage: true,
      }
    : toWireError(error);
  if (isWrongCall && error.exitCode === 0) {
    // Commander stops reading at `--version`.
    if (!process.argv.includes('--json')) await write(shownText);
    else await printJson(error.code === 'commander.version' ? { version } : { help: shownText });
  } else {
    process.exitCode = usage ? WRONG_CALL : FAILED;
    // An error without a code is a fault of ours, and its stack is what a report of it needs.
    const isFault = shown.code === 'INTERNAL' && error instanceof Error && !('code' in error);
    const text = isFault ? redact(error.stack ?? '') : [shown.message, shown.hint].filter(Boolean).join('\n');
    if (!isWrongCall) process.stderr.write(`${printable(text)}\n`);
    if (program.opts().json) await printJson({ error: shown });
  }
}

// Node cannot exit, not even by `process.exit`, while a call to a dead share blocks one of its threads.
setInterval(() => {
  if (!process.getActiveResourcesInfo().some((resource) => /^(FSReq|CloseReq)/.test(resource))) return;
  process.stderr.write('A file does not answer. All work has ended, so the process ends by SIGTERM.\n');
  process.kill(process.pid, 'SIGTERM');
}, EXIT_GRACE).unref();
