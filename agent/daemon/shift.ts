import type { FastifyInstance } from 'fastify';
import { requireResolved } from '../config/load-config.js';
import { dropOwnerlessLanes } from '../events/dead-letters.js';
import { openTransports } from '../events/transports.js';
import { startMetrics } from '../health/metrics.js';
import { checkScripts } from '../runtime/parts.js';
import { setupWarnings } from '../runtime/warnings.js';
import type { Secret } from '../support/secrets.js';
import type { Agent } from './agent.js';
import { createApp } from './listen.js';
import { readTls } from './port.js';
import { scrubStores, serve } from './serve.js';
import { serveEvents } from './serve-events.js';
import { serveTickets } from './serve-tickets.js';

/** The daemon's work under one configuration. */
export interface Shift {
  agent: Agent;
  api: FastifyInstance;
  commands: FastifyInstance;
  tls: ReturnType<typeof readTls>;
  /** Starts the loops, and gives the warnings that it has logged. `ended` resolves once the agent has stepped down. */
  begin(): Promise<{ warnings: string[]; ended: Promise<unknown> }>;
  /** Also for one that never began. */
  close(): Promise<void>;
}

/** Does all that a wrong configuration or file can make fail. It changes nothing in the store, and connects to nothing. */
export async function prepareShift(agent: Agent, commandToken: Secret): Promise<Shift> {
  const { config, folder, log } = agent;
  requireResolved(config, ([section]) => section === 'http' || section === 'oidc');
  // A created channel must not keep the daemon from starting. If its script is broken, its runs wait in staging.
  await checkScripts([...agent.sources.values()].filter(({ name }) => agent.channels.isConfigured(name)));
  const tls = readTls(config.http);
  const events = await agent.events();
  const transports = await openTransports(events);
  const scrape = startMetrics(agent);
  const api = await createApp(agent, { token: config.http.token ?? folder.generatedToken(), serves: 'api', scrape });
  const commands = await createApp(agent, { token: commandToken, serves: 'commands', scrape });
  let hasBegun = false;

  return {
    agent,
    api,
    commands,
    tls,
    async begin() {
      await dropOwnerlessLanes(events);
      const warnings = await setupWarnings(agent);
      for (const warning of warnings) log.warn(warning);
      for (const source of agent.sources.keys()) {
        if (agent.sources.pausedSince(source)) log.info({ source }, `${source}: paused; it takes in nothing.`);
      }
      for (const { name, paused } of agent.targets.values()) {
        if (paused) log.info({ target: name }, `${name}: paused; its changes wait in the outbox.`);
      }
      hasBegun = true;
      const loops = [
        serve(agent),
        serveTickets(agent),
        serveEvents(events, transports, agent.tasks),
        scrubStores(agent),
      ];
      return { warnings, ended: Promise.all(loops) };
    },
    async close() {
      await Promise.all([agent.retire(), api.close(), commands.close(), hasBegun || transports.close()]);
    },
  };
}
