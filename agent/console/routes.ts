import multipart from '@fastify/multipart';
import type { FastifyInstance } from 'fastify';
import { actorOf } from '../api/audit-calls.js';
import { bearerOf, callerOf, refuse, refuseBelow, screened } from '../api/authorize.js';
import { answerCall, UPLOAD_LIMITS, withReceivedCall } from '../api/operation-call.js';
import { isConsoleName, operationNamed } from '../operations/operations.js';
import type { Secret } from '../support/secrets.js';
import { addPageRoutes } from './page-routes.js';
import { isFromOwnPage, isOwnHost } from './sessions.js';
import { addSignInRoutes, type ConsoleServices, requireSignIn } from './sign-in-routes.js';

const MAX_ITEMS = 1000;
const MAX_UPLOAD_BYTES = 2e9;

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** The console checks its own callers, since a browser has a session and no token. */
export async function addConsoleRoutes(
  app: FastifyInstance,
  services: ConsoleServices,
  token: Secret | undefined,
): Promise<void> {
  await app.register(async (scope) => {
    scope.addHook('onRoute', (route) => {
      route.config = { ...route.config, open: true };
    });
    scope.addHook('onRequest', async (request, reply) => {
      reply.headers(HEADERS);
      if (isOwnHost(request, services.config.http)) return;
      return refuse(reply, 403, 'WRONG_HOST', 'Without TLS, the console answers only at a loopback address.');
    });
    addPageRoutes(scope);
    await scope.register(async (calls) => {
      calls.addHook('onRequest', async (request, reply) => {
        if (bearerOf(request) || isFromOwnPage(request)) return;
        return refuse(reply, 403, 'FOREIGN_PAGE', "This call did not come from the console's own page.");
      });
      await calls.register(multipart, { limits: { ...UPLOAD_LIMITS, fileSize: MAX_UPLOAD_BYTES } });
      await addSignInRoutes(calls, services, token);
      addCallRoutes(calls, services, token);
    });
  });
}

/** `whole` asks for every item, as a download must. */
type CallRoute = { Params: { name: string }; Querystring: { whole?: string } };

function addCallRoutes(scope: FastifyInstance, services: ConsoleServices, token: Secret | undefined): void {
  const { config } = services;
  const onRequest = requireSignIn(services, token);
  scope.post<CallRoute>('/console/operations/:name', { onRequest }, async (request, reply) => {
    const { name } = request.params;
    if (!isConsoleName(name)) return refuse(reply, 404, 'NOT_FOUND', 'The console has no such operation.');
    const { role = 'owner', screen } = operationNamed(name);
    // A viewer cannot upload files.
    const refusal = refuseBelow(
      role === 'viewer' && request.isMultipart() ? 'reviewer' : role,
      callerOf(request),
      reply,
    );
    if (refusal) return refusal;
    const options = {
      name,
      actor: actorOf(request, config),
      screen: (sent: unknown) => screened(screen, sent, request, config),
      maxItems: request.query.whole === undefined ? MAX_ITEMS : Infinity,
    };
    await withReceivedCall(services, request, (call) => answerCall(services, reply, { ...options, ...call }));
  });
}
