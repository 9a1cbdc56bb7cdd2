import { readFileSync } from 'node:fs';
import Fastify, { type FastifyInstance } from 'fastify';
import { addCommandRoutes, addMonitoringRoutes, addOperationRoutes } from '../api/agent-routes.js';
import { refuse, requireTokens } from '../api/authorize.js';
import { addIntakeRoutes } from '../api/intake-routes.js';
import { closeStalledConnections } from '../api/stalls.js';
import { addTmfFallback, sendUnreadablePath } from '../api/tmf-api.js';
import { addEventRoutes, addTicketRoutes } from '../api/tmf-routes.js';
import { toWireError } from '../api/wire.js';
import type { Settings } from '../config/schema.js';
import { addConsoleRoutes } from '../console/routes.js';
import { BridgeError, messageOf, UsageError } from '../support/errors.js';
import type { Secret } from '../support/secrets.js';
import type { Agent } from './agent.js';

const MAX_JSON_BODY_BYTES = 32 * 1024 * 1024;
/** Room for `source:key` with the longest key. */
const MAX_PATH_PARAMETER_LENGTH = 2000;
const CLOSE_GRACE = 2000;
const STALL_TIMEOUT = 60_000;

interface ListenOptions extends Pick<Settings['http'], 'host' | 'port' | 'tls'> {
  /** Opens every route but the intakes, which have their sources' own tokens. */
  token?: Secret;
  /** `api` includes the intakes. */
  serves: 'api' | 'intakes' | 'commands';
  /** Writes the metrics. Only a daemon has any, and only a daemon says whether it is ready. */
  scrape?: () => Promise<string>;
  /** Milliseconds without a byte, after which a caller is given up. */
  stallTimeout?: number;
}

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(agent: Agent, options: ListenOptions): Promise<Listener> {
  const { host, port, tls, token, serves, scrape, stallTimeout = STALL_TIMEOUT } = options;
  const app = createApp(tls, stallTimeout);
  // A command's output may go into a pager.
  closeStalledConnections(app, { waitsForReaders: serves === 'commands', log: agent.log });
  requireTokens(app, token, serves === 'api' ? agent.tokens : undefined);
  app.setErrorHandler((error: Error & { statusCode?: number }, { method }, reply) => {
    const { usage, ...shown } = toWireError(error);
    // An unknown id in the body of a POST is a wrong request, and not a missing resource.
    const isMissing = shown.code === 'NOT_FOUND' && method !== 'POST';
    const status = usage ? (isMissing ? 404 : 400) : (error.statusCode ?? 500);
    if (status >= 500) agent.log.error({ err: error }, shown.message);
    return reply.code(status).send({ error: usage || status >= 500 ? shown : { ...shown, code: 'BAD_REQUEST' } });
  });
  app.setNotFoundHandler(({ method, url }, reply) =>
    refuse(reply, 404, 'NOT_FOUND', `There is no call ${method} ${url.split('?')[0]}.`),
  );
  app.get('/healthz', { config: { open: true } }, async () => ({ status: 'ok' }));
  if (scrape) addMonitoringRoutes(app, agent, scrape);
  if (serves === 'commands') await addCommandRoutes(app, agent);
  else await addIntakeRoutes(app, agent, token);
  if (serves === 'api') {
    app.addHook('onRequest', async (request, reply) => {
      // Jobs give way to open calls. An intake's call waits for its job, so it must not count.
      if (!request.url.startsWith('/intake/')) reply.raw.once('close', agent.callers.begin());
    });
    addOperationRoutes(app, agent);
    await addTicketRoutes(app, agent);
    await addEventRoutes(app, await agent.events());
    await addTmfFallback(app, agent.log);
    await addConsoleRoutes(app, agent, token);
  }

  const url = await app.listen({ host, port }).catch((cause) => {
    const hint = 'Set http.host and http.port to a free address of this machine.';
    throw new BridgeError(`Cannot listen on ${host}, port ${port}: ${messageOf(cause)}.`, {
      code: 'CANNOT_LISTEN',
      hint,
      cause,
    });
  });
  return {
    url,
    async close() {
      // Callers get a moment to hear that their operation was stopped. A stalled one must not keep the daemon alive.
      const timer = setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE);
      await app.close();
      clearTimeout(timer);
    },
  };
}

function createApp(tls: ListenOptions['tls'], connectionTimeout: number): FastifyInstance {
  try {
    const https = tls ? { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) } : null;
    const options = { https, connectionTimeout, bodyLimit: MAX_JSON_BODY_BYTES, frameworkErrors: sendUnreadablePath };
    return Fastify({
      ...options,
      routerOptions: { maxParamLength: MAX_PATH_PARAMETER_LENGTH },
    }) as unknown as FastifyInstance;
  } catch (cause) {
    throw new UsageError(`http.tls cannot be used: ${messageOf(cause)}.`, { code: 'INVALID_TLS', cause });
  }
}
