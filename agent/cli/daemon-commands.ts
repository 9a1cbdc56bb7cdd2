import { isatty } from 'node:tty';
import { type Command, Option } from 'commander';
import { requireResolved } from '../config/load-config.js';
import type { Invitation } from '../console/sessions.js';
import type { Agent } from '../daemon/agent.js';
import { stopWorkers } from '../mapping/worker/pool.js';
import type { ShownToken } from '../operations/admin/tokens.js';
import { BridgeError, UsageError } from '../support/errors.js';
import { createLog } from '../support/log.js';
import { GRANTED_ROLES, type GrantedRole } from '../support/roles.js';
import { ask, globalOptions, list, readConfig, show } from './ask.js';
import { askToReload } from './ask-to-reload.js';
import { connect, untilSignalled } from './connect.js';
import { listing, printJson, showTime, warn } from './terminal.js';

/** Prints a sign-in link, but never into the log or systemd's journal, which others than the owner may read. */
function inviteOwner(agent: Agent, url: string): void {
  if (process.env.JOURNAL_STREAM && !process.stderr.isTTY) {
    agent.log.info(`The console is at ${url}; "cmdb-bridge console" prints a link that signs you in.`);
  } else process.stderr.write(`${describeLink(agent.sessions.invite()).join('\n')}\n`);
}

const hasLostTerminal = (): boolean => [process.stdout, process.stderr].some(({ isTTY, fd }) => isTTY && !isatty(fd));

async function start(): Promise<void> {
  let isReloadDue = false;
  let hangUp = () => {
    isReloadDue = true;
  };
  process.on('SIGHUP', () => hangUp());
  const options = globalOptions();
  const config = readConfig();
  requireResolved(config, ([section]) => section === 'http' || section === 'oidc');
  const { level, format } = config.log;
  const readable = format === 'auto' ? process.stdout.isTTY : format === 'text';
  const { runDaemon } = await import('../daemon/daemon.js');
  const log = createLog({ level, readable, descriptor: options.json ? 2 : 1 });
  const connection = await connect(config, { log, isDaemon: true });
  if ('daemon' in connection) {
    throw new BridgeError(`A daemon is running on ${config.dataDir} already, as process ${connection.daemon.pid}.`, {
      code: 'ALREADY_RUNNING',
    });
  }
  const { agent } = connection;
  agent.stopped.addEventListener('abort', stopWorkers);
  const announce = (url: string, reload: () => void) => {
    // On a terminal, SIGHUP means that it has been closed.
    hangUp = () => (hasLostTerminal() ? agent.stop() : reload());
    if (isReloadDue) hangUp();
    return options.json ? printJson({ url }) : inviteOwner(agent, url);
  };
  await untilSignalled(agent, () => runDaemon(agent, announce));
}

const describeLink = ({ link, minutes }: Invitation): string[] => [
  `Open the console: ${link}`,
  `The link signs you in once, within ${minutes} minutes. "cmdb-bridge console" prints another.`,
];

function describeTokens(tokens: ShownToken[]): string[] {
  const rows = tokens.map(({ name, role, createdAt, expiresAt, hasExpired }) => [
    name,
    role,
    showTime(createdAt),
    expiresAt ? `${showTime(expiresAt)}${hasExpired ? ' (expired)' : ''}` : 'never',
  ]);
  return listing('There are no named tokens.', ['NAME', 'ROLE', 'CREATED', 'EXPIRES'], rows);
}

export function addDaemonCommands(program: Command): void {
  program.command('start').description('run the daemon until SIGTERM or Ctrl-C').action(start);
  program
    .command('reload')
    .description(
      'have the daemon take up the saved configuration and secrets; if they are wrong, it keeps the old ones',
    )
    .action(async () => {
      const reloaded = await askToReload().catch((error) => {
        if (error instanceof UsageError && error.code !== 'NO_DAEMON')
          warn(['nothing was reloaded, so a running daemon keeps its configuration']);
        throw error;
      });
      warn(reloaded.warnings);
      await show(reloaded, ({ changed }) => [`Reloaded. Changed: ${changed.join(', ') || 'no setting or secret'}.`]);
    });
  program
    .command('console')
    .description("print a link that signs you in to the daemon's web console")
    .option('--url <url>', 'the address at which your browser reaches the daemon, as through a proxy')
    .action(async ({ url }: { url?: string }) => show(await ask('console-link', { url }), describeLink));

  const token = program.command('token').description('named tokens for the console and the API');
  token
    .command('create <name>')
    .description('make a token, and print it this once; decisions record its name')
    .addOption(
      new Option('--role <role>', 'a viewer looks, a reviewer also decides (default: admin)').choices(GRANTED_ROLES),
    )
    .addOption(new Option('--read-only', 'the same as --role viewer').conflicts('role'))
    .option('--expires <duration>', 'how long it works, such as 90d (default: for ever)')
    .action(
      async (
        name: string,
        { readOnly, role = readOnly && 'viewer', expires }: { readOnly?: true; role?: GrantedRole; expires?: string },
      ) => {
        const created = await ask('token-create', { name, role, expires });
        await show(created, () => [created.token]);
      },
    );
  token
    .command('list')
    .description('every named token, without its secret')
    .action(() => list('token-list', {}, describeTokens));
  token
    .command('revoke <name>')
    .description('end a token and its sessions')
    .action(async (name: string) => show(await ask('token-revoke', { name }), () => [`${name} is revoked.`]));
}
