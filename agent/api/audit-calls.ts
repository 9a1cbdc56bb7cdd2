import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify';
import { audited, detailsOfInput, errorOnRecord } from '../operations/common/audited.js';
import type { Services } from '../operations/common/operation.js';
import { isOperationName } from '../operations/operations.js';
import type { Caller } from '../runtime/tokens.js';
import type { Actor, Details } from '../state/audit-state.js';
import { refusals } from './authorize.js';

type Context = Pick<Services, 'audit' | 'config'>;

/** For a caller who has shown no good token. No token can have this name. */
export const STRANGER = '(unknown)';
const MAX_ADDRESS_LENGTH = 45;

/** A proxy adds its caller's address at the end of the header. What stands before that is the caller's own word. */
function addressOf({ headers, ip }: FastifyRequest, { http }: Context['config']): string {
  const forwarded = http.behindTlsProxy && `${headers['x-forwarded-for'] ?? ''}`.split(',').at(-1)?.trim();
  return forwarded ? `${forwarded.slice(0, MAX_ADDRESS_LENGTH)} through ${ip}` : ip;
}

export function actorOf(request: FastifyRequest, config: Context['config']): Actor {
  const { url = '', config: route } = request.routeOptions;
  const caller = request.getDecorator<Caller | null>('caller');
  return {
    by: caller?.name ?? STRANGER,
    via: route.intake ? 'intake' : url.startsWith('/console/') ? 'console' : 'api',
    role: caller?.role,
    address: addressOf(request, config),
    account: caller?.identity?.subject,
  };
}

/** Never the path as it was sent, in which anything can stand. */
function actionOf({ method, params, routeOptions: { url, config } }: FastifyRequest): string {
  const { name } = Object(params);
  return isOperationName(name) ? name : (config.action ?? (url ? `${method} ${url}` : 'unknown call'));
}

/** Where a post went. A topic is named only if there is one of that id. */
async function destinationOf(
  { params, routeOptions }: FastifyRequest,
  events: Services['events'],
): Promise<Details | undefined> {
  const { intake, isFrequent } = routeOptions.config;
  if (intake) return { source: intake.source };
  const { topic } = Object(params);
  return isFrequent && (await events()).catalogue.topics().some(({ id }) => id === topic) ? { topic } : undefined;
}

/** Records every refusal, and the changes by frequent routes. The caller need not wait for the disk. */
export function auditAnswers(
  app: FastifyInstance,
  { audit, config, events }: Context & Pick<Services, 'events'>,
): void {
  const failures = new WeakMap<FastifyRequest, FastifyError>();
  app.addHook('onError', async (request, _, error) => void failures.set(request, error));
  app.addHook('onSend', async (request, { statusCode }) => {
    const { intake, isFrequent } = request.routeOptions.config;
    const isRefused = statusCode === 401 || statusCode === 403;
    if (!isRefused && (!isFrequent || ['GET', 'HEAD'].includes(request.method))) return;
    const { error, ...known } = refusals.get(request) ?? {};
    const actor = {
      ...actorOf(request, config),
      ...known,
      ...(intake && !isRefused && { by: `token of ${intake.source}` }),
    };
    const outcome = isRefused ? 'refused' : statusCode < 400 ? 'done' : 'failed';
    const failure = failures.get(request);
    const details = await destinationOf(request, events);
    void audit.noteOften(
      actor,
      { action: actionOf(request), outcome, details, error: error ?? (failure && errorOnRecord(failure)) },
      { cause: error ?? failure?.code ?? '' },
    );
  });
}

/** Records the calls of each route that names its `action`, for routes that are no operations. */
export function auditActions(scope: FastifyInstance, { audit, config }: Context): void {
  scope.addHook('onRoute', (route) => {
    const { handler, method, url } = route;
    const { action, isFrequent } = route.config ?? {};
    if (method === 'GET' || method === 'HEAD' || isFrequent) return;
    if (!action) throw new Error(`The route ${method} ${url} needs an action for the audit trail.`);
    route.handler = function (request, reply) {
      const actor = actorOf(request, config);
      const details = detailsOfInput({ ...Object(request.body), ...Object(request.params) }, actor);
      return audited(audit, actor, { action, details }, async () => handler.call(this, request, reply));
    };
  });
}
