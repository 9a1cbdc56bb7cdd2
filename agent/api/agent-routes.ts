import multipart from '@fastify/multipart';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { readinessTroubles } from '../health/find-troubles.js';
import { METRICS_TYPE } from '../health/metrics.js';
import type { HealthContext } from '../health/trouble.js';
import { type Call, plainCall, queryOf, type Services } from '../operations/common/operation.js';
import { isOperationName, onRecord, routedOperations } from '../operations/operations.js';
import { parseInput } from '../support/errors.js';
import { actorOf, STRANGER } from './audit-calls.js';
import { screened } from './authorize.js';
import { answerCall, UPLOAD_LIMITS, withReceivedCall } from './operation-call.js';

/** These need a token: even a bare "not ready" would tell a stranger that something is amiss. */
export function addMonitoringRoutes(app: FastifyInstance, health: HealthContext, scrape: () => Promise<string>): void {
  app.get('/readyz', async (_, reply) => {
    const troubles = await readinessTroubles(health);
    return reply.code(troubles.length === 0 ? 200 : 503).send({ ready: troubles.length === 0, troubles });
  });
  app.get('/metrics', async (_, reply) => {
    const text = await scrape();
    return reply.type(METRICS_TYPE).send(text);
  });
  app.get('/api/openapi.json', async () => (await import('./openapi/description.js')).describeApi());
}

/** Serves each operation that has a `route`. `requireTokens` checks its role. */
export function addOperationRoutes(app: FastifyInstance, services: Services): void {
  for (const { name, route, role, input, screen, run } of routedOperations()) {
    const { method, path, parse = parseInput } = route;
    app[method](path.replace(/\{(\w+)\}/g, ':$1'), { config: { role, action: name } }, async (request) => {
      const sent =
        method === 'post' ? request.body : Object.assign({}, queryOf(input) && request.query, request.params);
      const items: unknown[] = [];
      const call: Call<unknown> = { ...plainCall, emit: async (more) => void items.push(...more) };
      const whole = method === 'get' ? 'the query' : 'the body';
      const result = await onRecord(services, { actor: actorOf(request, services.config), name, sent }, async () =>
        run(services, parse(input, screened(screen, sent, request, services.config), whole), call),
      );
      return route.items ? items : result;
    });
  }
}

/** The daemon cannot see who runs a command. It takes the word of one that can read `dataDir`. */
const commandUser = z.object({ by: z.string().max(200).default(STRANGER), account: z.string().max(200).optional() });

/**
 * Serves every operation, unscreened, to commands. Only those who can read `dataDir` may reach this, since a channel's
 * settings can name the daemon's files and secrets.
 */
export async function addCommandRoutes(app: FastifyInstance, services: Services): Promise<void> {
  await app.register(multipart, { limits: UPLOAD_LIMITS });
  app.post<{ Params: { name: string } }>('/api/operations/:name', async (request, reply) => {
    const { name } = request.params;
    if (!isOperationName(name)) return reply.callNotFound();
    const actor = { ...parseInput(commandUser, request.query), via: 'command' } as const;
    reply.header('connection', 'close');
    await withReceivedCall(services, request, (call) => answerCall(services, reply, { name, actor, ...call }));
  });
}
