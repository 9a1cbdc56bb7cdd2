import Fastify, { type FastifyInstance } from 'fastify';
import { addCommandRoutes, addMonitoringRoutes, addOperationRoutes } from '../api/agent-routes.js';
import { auditActions, auditAnswers } from '../api/audit-calls.js';
import { refuse, requireTokens } from '../api/authorize.js';
import { addIntakeRoutes } from '../api/intake-routes.js';
import { closeStalledConnections } from '../api/stalls.js';
import { addTmfFallback, sendUnreadablePath } from '../api/tmf-api.js';
import { addEventRoutes, addTicketRoutes } from '../api/tmf-routes.js';
import { toWireError } from '../api/wire.js';
import { addConsoleRoutes } from '../console/routes.js';
import type { Secret } from '../support/secrets.js';
import type { Agent } from './agent.js';
import { type Address, Port } from './port.js';

const MAX_JSON_BODY_BYTES = 32 * 1024 * 1024;
/** Room for `source:key` with the longest key. */
const MAX_PATH_PARAMETER_LENGTH = 2000;

interface AppOptions {
  /** Opens every route but the intakes, which have their sources' own tokens. */
  token?: Secret;
  /** `api` includes the intakes. */
  serves: 'api' | 'intakes' | 'commands';
  /** Writes the metrics. Only a daemon has any, and only a daemon says whether it is ready. */
  scrape?: () => Promise<string>;
}

/** The routes, ready for a `Port` to hand them its calls. */
export async function createApp(agent: Agent, { token, serves, scrape }: AppOptions): Promise<FastifyInstance> {
  const app = Fastify({
    bodyLimit: MAX_JSON_BODY_BYTES,
    frameworkErrors: sendUnreadablePath,
    routerOptions: { maxParamLength: MAX_PATH_PARAMETER_LENGTH },
  });
  auditAnswers(app, agent);
  // A command's output may go into a pager. A backup's never does, and a reload waits for it.
  const waitsForReader = (path: string) => serves === 'commands' && path !== '/api/operations/backup';
  closeStalledConnections(app, { waitsForReader, log: agent.log });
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
    await app.register(async (scope) => {
      auditActions(scope, agent);
      await addTicketRoutes(scope, agent);
      await addEventRoutes(scope, await agent.events());
    });
    await addTmfFallback(app, agent.log);
    await addConsoleRoutes(app, agent, token);
  }
  await app.ready();
  return app;
}

/** For a listener that serves one agent for all its life. */
export async function listen(
  agent: Agent,
  options: AppOptions & Address & { stallTimeout?: number },
): Promise<Pick<Port, 'url' | 'close'>> {
  const app = await createApp(agent, options);
  const port = await Port.open(options, options.stallTimeout);
  port.serve(app.routing);
  return { url: port.url, close: () => port.close().then(() => app.close()) };
}
