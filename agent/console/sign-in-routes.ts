import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { actorOf } from '../api/audit-calls.js';
import { bearerOf, callerOf, type OnRecord, refuse } from '../api/authorize.js';
import type { OidcSettings } from '../config/oidc-settings.js';
import type { Services } from '../operations/common/operation.js';
import { type Caller, newSecret, OWNER } from '../runtime/tokens.js';
import { BridgeError, parseInput } from '../support/errors.js';
import { GRANTED_ROLES, type Role } from '../support/roles.js';
import type { Secret } from '../support/secrets.js';
import { cut, listOf } from '../support/text.js';
import { cookieFor, credentialsOf, personOf, type Sessions } from './sessions.js';

const MAX_SIGN_IN_BYTES = 16 * 1024;
const MAX_REASON_LENGTH = 300;
const NO_SSO = 'Single sign-on is not set up.';

const signIn = z.union(
  [
    z.strictObject({ code: z.string() }),
    z.strictObject({ token: z.string() }),
    z.strictObject({ secret: z.string(), query: z.string() }),
  ],
  { error: 'needs "token" or "code"' },
);

const signOn = z.strictObject({ asAnother: z.boolean().optional() });

export type ConsoleServices = Services & { sessions: Sessions };

export type SignIn = z.output<typeof signIn>;

export interface SignedIn {
  name: string;
  role: Role;
  /** The same for each session of one person. */
  person: string;
}

type Refusal = OnRecord & { message: string };

const shown = (caller: Caller): SignedIn => ({ name: caller.name, role: caller.role, person: personOf(caller) });

const roleFor = ({ roles }: OidcSettings, groups: readonly string[]): Role | undefined =>
  GRANTED_ROLES.findLast((role) => roles[role]?.some((group) => groups.includes(group)));

/** A hook that lets only those pass who are signed in, or send a token. It runs before the body is read. */
export function requireSignIn({ tokens, sessions, config: { oidc } }: ConsoleServices, ownerToken: Secret | undefined) {
  /** By the tokens and the configuration of this moment. */
  function asOfNow(caller: Caller | undefined): Caller | undefined {
    if (caller?.token) return tokens.holderOf(caller.token, ownerToken);
    if (!caller?.identity) return caller;
    const role = oidc?.issuer === caller.identity.issuer ? roleFor(oidc, caller.identity.groups) : undefined;
    return role && { ...caller, role };
  }
  return async (request: FastifyRequest, reply: FastifyReply) => {
    const given = bearerOf(request);
    const signedIn = given ? undefined : sessions.callerOf(credentialsOf(request));
    const caller = given ? tokens.callerWith(given, ownerToken) : asOfNow(signedIn);
    if (!caller && signedIn?.identity)
      return refuse(reply, 401, 'NO_ROLE', `The account ${signedIn.name} no longer has a role here.`);
    if (!caller) return refuse(reply, 401, 'UNAUTHORIZED', 'Sign in first.');
    // So that an open page follows a change of role.
    reply.raw.setHeader('x-console-role', caller.role);
    request.setDecorator('caller', caller);
  };
}

export async function addSignInRoutes(
  scope: FastifyInstance,
  services: ConsoleServices,
  ownerToken: Secret | undefined,
) {
  const { tokens, sessions, config, audit } = services;
  const { oidc } = config;
  const provider = oidc && new (await import('../http/oidc.js')).OidcClient(oidc);
  scope.addHook('onClose', async () => provider?.close());
  const onRequest = requireSignIn(services, ownerToken);

  async function identify(given: SignIn): Promise<Caller | Refusal> {
    if ('code' in given)
      return sessions.redeem(given.code) ? OWNER : { message: 'That link has been used, or has expired.' };
    if ('token' in given) {
      const by = tokens.nameOf(given.token);
      const refusal = by ? { by, message: `The token "${by}" has expired.` } : { message: 'That token is not known.' };
      return tokens.callerWith(given.token, ownerToken) ?? refusal;
    }
    if (!oidc || !provider) return { message: NO_SSO };
    const { name, subject, groups } = await provider.finish(given.secret, given.query);
    const role = roleFor(oidc, groups);
    if (role) return { name, role, identity: { issuer: oidc.issuer, subject, groups } };
    const own =
      groups.length > 0 ? `Its groups are ${listOf(groups)}.` : `The provider has sent no claim "${oidc.groupsClaim}".`;
    return {
      by: name,
      account: subject,
      message: cut(`The account ${name} is in no group that has a role here. ${own}`, MAX_REASON_LENGTH),
    };
  }

  scope.get('/console/sso', async () => ({ isOffered: provider !== undefined }));
  scope.post('/console/sso', { bodyLimit: MAX_SIGN_IN_BYTES }, async (request, reply) => {
    if (!provider) return refuse(reply, 404, 'NOT_FOUND', NO_SSO);
    const secret = newSecret();
    return {
      secret,
      url: await provider.begin(secret, parseInput(signOn, request.body ?? {})),
      returnsTo: provider.redirectUri,
    };
  });
  const named = (action: string) => ({ config: { action }, bodyLimit: MAX_SIGN_IN_BYTES });
  scope.post('/console/session', named('sign-in'), async (request, reply) => {
    const given = parseInput(signIn, request.body);
    const caller = await identify(given).catch((error): Refusal => {
      if (!(error instanceof BridgeError)) throw error;
      // It may quote what a stranger sent, and each new text would be one more entry in the audit trail.
      return { message: cut(error.message, MAX_REASON_LENGTH), error: 'Single sign-on has failed.' };
    });
    if ('message' in caller) {
      const { message, ...onRecord } = caller;
      return refuse(reply, 401, 'UNAUTHORIZED', message, onRecord);
    }
    request.setDecorator('caller', caller);
    const { cookie, key } = sessions.open(caller);
    const details = { with: 'token' in given ? 'token' : 'code' in given ? 'link' : 'single sign-on' };
    await audit.noteOften(
      actorOf(request, config),
      { action: 'sign-in', outcome: 'done', details },
      { logsEach: true },
    );
    reply.header('set-cookie', cookieFor(request, config.http, cookie));
    return { ...shown(caller), key };
  });
  scope.get('/console/session', { onRequest }, async (request) => shown(callerOf(request)));
  scope.delete('/console/session', named('sign-out'), async (request, reply) => {
    const caller = sessions.callerOf(credentialsOf(request));
    sessions.close(credentialsOf(request));
    request.setDecorator('caller', caller ?? null);
    if (caller)
      await audit.noteOften(actorOf(request, config), { action: 'sign-out', outcome: 'done' }, { logsEach: true });
    return reply
      .header('set-cookie', cookieFor(request, config.http, ''))
      .code(204)
      .send();
  });
}
