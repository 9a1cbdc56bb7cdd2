import { once } from 'node:events';
import { Mutex } from '../../staging/mutex.js';
import { type Config, loadConfig } from '../config/load-config.js';
import type { Reloaded } from '../operations/common/operation.js';
import { onRecord } from '../operations/operations.js';
import { changesSince } from '../runtime/channels.js';
import { newSecret } from '../runtime/tokens.js';
import { describeError, UsageError } from '../support/errors.js';
import { Secret } from '../support/secrets.js';
import type { Agent } from './agent.js';
import { Port } from './port.js';
import { prepareShift, type Shift } from './shift.js';

const ANY_LOOPBACK_PORT = { host: '127.0.0.1', port: 0 };
const NEEDS_RESTART = { code: 'NEEDS_RESTART' };

/** Runs until the agent is stopped. Then: take no more calls, let work reach a safe point, and leave the stores to the caller. */
export async function runDaemon(agent: Agent, onListening: (url: string, hangUp: () => void) => void): Promise<void> {
  const { config, folder, log } = agent;
  // Before the first caller, who would otherwise wait for it.
  await agent.store.live().loadIndex();
  // Commands get a listener of their own, so that they need neither the configured token nor trust in the certificate.
  const commandToken = new Secret(newSecret());
  const shift = await prepareShift(agent, commandToken);
  const api = await Port.open(config.http);
  const daemon = new Daemon(shift, { api, commands: await Port.open(ANY_LOOPBACK_PORT) }, commandToken);
  try {
    await daemon.begin();
    folder.announceDaemon({ url: daemon.ports.commands.url, pid: process.pid, token: commandToken.reveal() });
    log.info({ url: api.url }, `Listening on ${api.url}`);
    onListening(api.url, () => daemon.hangUp());
    if (!agent.stopped.aborted) await once(agent.stopped, 'abort');
  } finally {
    agent.stop();
    await daemon.end();
  }
  log.info('Stopped.');
}

/** Hands the ports from one shift to the next. */
class Daemon {
  readonly ports: { api: Port; commands: Port };
  readonly #commandToken: Secret;
  readonly #mutex = new Mutex();
  #shift: Shift;
  #ended: Promise<unknown> = Promise.resolve();

  constructor(shift: Shift, ports: Daemon['ports'], commandToken: Secret) {
    this.#shift = shift;
    this.ports = ports;
    this.#commandToken = commandToken;
  }

  async begin(): Promise<string[]> {
    const { agent, begin } = this.#shift;
    agent.reload = this.#queueReload;
    agent.sessions.url = this.ports.api.url;
    const { warnings, ended } = await begin();
    this.#ended = ended;
    // `end` throws it.
    ended.catch(agent.stop);
    this.#serve();
    return warnings;
  }

  /** SIGHUP tells nothing of its sender, and has nobody to answer but the log. */
  hangUp(): void {
    const { agent } = this.#shift;
    const asked = { actor: { by: 'SIGHUP', via: 'signal' }, name: 'reload', sent: {} } as const;
    onRecord(agent, asked, this.#queueReload).catch(() => {});
  }

  async end(): Promise<void> {
    try {
      await this.#mutex.idle();
      await this.#ended;
    } finally {
      this.#shift.agent.folder.forgetDaemon();
      await Promise.all([this.ports.commands.close(), this.ports.api.close()]);
      await this.#shift.close();
    }
  }

  readonly #queueReload = (): Promise<Reloaded> => this.#mutex.runExclusive(() => this.#reload());

  #serve(): void {
    this.ports.api.serve(this.#shift.api.routing);
    this.ports.commands.serve(this.#shift.commands.routing);
  }

  async #reload(): Promise<Reloaded> {
    const { config: former, channels, log, stop } = this.#shift.agent;
    const { next, api } = await this.#prepareNext().catch((error) => {
      this.#serve();
      log.error(`The configuration was not reloaded, and the former one stays in force. ${describeError(error)}`);
      throw error;
    });
    const { config } = next.agent;
    try {
      const changed = changesSince({ config: former, channels }, config);
      const warnings = await this.#handOver(next, api);
      if (config.log.format !== former.log.format) warnings.push('log.format takes effect at the next start');
      log.info({ changed, url: api.url }, `Reloaded the configuration. Changed: ${changed.join(', ') || 'nothing'}.`);
      return { changed, url: api.url, warnings };
    } catch (error) {
      // Only a failing store gets here, and there is no way back.
      this.#ended = Promise.reject(error);
      this.#ended.catch(stop);
      throw error;
    }
  }

  /** Leaves the ports holding their calls, so that nothing is changed behind the back of the shift that it gives. */
  async #prepareNext(): Promise<{ next: Shift; api: Port }> {
    const { agent } = this.#shift;
    const config = loadConfig(agent.config.file);
    if (config.dataDir !== agent.config.dataDir)
      throw new UsageError('Another dataDir needs a restart.', NEEDS_RESTART);
    await this.#holdCalls();
    const successor = await agent.successor(config);
    let next: Shift | undefined;
    try {
      await successor.channels.requireStillUsable(agent.channels);
      next = await prepareShift(successor, this.#commandToken);
      return { next, api: await this.#portFor(config) };
    } catch (error) {
      await (next?.close() ?? successor.retire());
      throw error;
    }
  }

  /** Waits for the changes that people have asked for. Calls are held only then, since a push may wait for posts. */
  async #holdCalls(): Promise<void> {
    const { audit, signal, log } = this.#shift.agent;
    const ports = Object.values(this.ports);
    do {
      this.#serve();
      const running = audit.running('reload');
      if (running.length > 0)
        log.info(`The reload waits for ${running.map(({ action, by }) => `${action} by ${by}`).join(', ')}.`);
      await audit.untilEnded(running, signal);
      for (const port of ports) port.hold();
      await Promise.all(ports.map((port) => port.drain('/api/operations/reload')));
    } while (audit.running('reload').length > 0);
  }

  async #portFor({ http }: Config): Promise<Port> {
    const { api } = this.ports;
    const { host, port, tls } = api.address;
    if (http.port !== port || (port === 0 && (http.host !== host || !http.tls !== !tls))) return Port.open(http);
    if (http.host === host && !http.tls === !tls) return api;
    throw new UsageError(
      'On the same port, another http.host needs a restart, as does turning http.tls on or off.',
      NEEDS_RESTART,
    );
  }

  async #handOver(next: Shift, api: Port): Promise<string[]> {
    const [former, formerApi] = [this.#shift, this.ports.api];
    for (const port of Object.values(this.ports)) port.cutOffUploads();
    [this.#shift, this.ports.api] = [next, api];
    former.agent.stepDown();
    await this.#ended;
    await former.close();
    api.useCertificate(next.tls);
    next.agent.log.level = next.agent.config.log.level;
    await next.agent.prepare();
    const warnings = await this.begin();
    if (api !== formerApi) {
      formerApi.serve(next.api.routing);
      await formerApi.close();
    }
    return warnings;
  }
}
