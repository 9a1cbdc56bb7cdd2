import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Config } from '../config/load-config.js';
import type { Screen } from '../operations/common/operation.js';
import { type Caller, isSecret, OWNER, type Tokens } from '../runtime/tokens.js';
import type { Actor, AuditEntry } from '../state/audit-state.js';
import { parseInput } from '../support/errors.js';
import { type Role, suffices } from '../support/roles.js';
import type { Secret } from '../support/secrets.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** For an intake: its source, and the one token that opens it, in place of the API's. */
    intake?: { source: string; token: Secret };
    /** Answers without a token. */
    open?: boolean;
    /** The lowest role that may call it. By default, `viewer` for a GET and `admin` for the rest. */
    role?: Role;
    /** Its name in the audit trail. */
    action?: string;
    /** Programs call it by the thousand, so its calls share entries there. */
    isFrequent?: boolean;
  }
}

export const bearerOf = ({ headers }: FastifyRequest): string =>
  /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';

/** What the audit trail is to say of a refusal: by default its message, and who it was if that is known all the same. */
export type OnRecord = Pick<AuditEntry, 'error'> & Partial<Pick<Actor, 'by' | 'account'>>;

export const refusals = new WeakMap<FastifyRequest, OnRecord>();

export function refuse(
  reply: FastifyReply,
  status: number,
  code: string,
  message: string,
  onRecord?: OnRecord,
): FastifyReply {
  refusals.set(reply.request, { error: message, ...onRecord });
  return reply.code(status).send({ error: { code, message } });
}

/** Answers 403 if the caller's role is below the one needed. Returns nothing otherwise. */
export function refuseBelow(needed: Role, { role }: Caller, reply: FastifyReply): FastifyReply | undefined {
  if (suffices(role, needed)) return undefined;
  if (needed === 'owner') return refuse(reply, 403, 'NOT_OWNER', 'Only the owner can.');
  return refuse(
    reply,
    403,
    role === 'viewer' ? 'READ_ONLY' : 'NOT_ADMIN',
    `That needs the role ${needed}, and yours is ${role}.`,
  );
}

/** As `requireTokens` or the console's sign-in has found it. */
export const callerOf = (request: FastifyRequest): Caller => request.getDecorator<Caller>('caller');

/** What the caller sent, after the operation's screen if it has one. */
export const screened = (
  screen: Screen | undefined,
  sent: unknown,
  request: FastifyRequest,
  config: Config,
): unknown => (screen ? screen(parseInput(z.looseObject({}), sent), callerOf(request), config) : sent);

/** Guards every route that is not `open`. Without `named`, only `token` and a route's own token are accepted. */
export function requireTokens(app: FastifyInstance, token: Secret | undefined, named: Tokens | undefined): void {
  app.decorateRequest('caller', null);
  app.addHook('onRequest', async (request, reply) => {
    const { config } = request.routeOptions;
    const given = bearerOf(request);
    if (config.open || isSecret(given, config.intake?.token)) return;
    const caller = !config.intake && (isSecret(given, token) ? OWNER : named?.callerWith(given, token));
    if (caller) {
      request.setDecorator('caller', caller);
      return refuseBelow(config.role ?? (['GET', 'HEAD'].includes(request.method) ? 'viewer' : 'admin'), caller, reply);
    }
    const expired = !config.intake && named?.nameOf(given);
    const whose = request.url.startsWith('/intake/') ? ", with the source's own token" : '';
    reply.header('www-authenticate', 'Bearer');
    if (expired) return refuse(reply, 401, 'UNAUTHORIZED', `The token "${expired}" has expired.`, { by: expired });
    return refuse(reply, 401, 'UNAUTHORIZED', `Send the header "Authorization: Bearer TOKEN"${whose}.`);
  });
}
