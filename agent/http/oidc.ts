import * as client from 'openid-client';
import { type Dispatcher, fetch, type RequestInit } from 'undici';
import { digest } from '../support/digest.js';
import { BridgeError, messageOf } from '../support/errors.js';
import { redact, type Secret } from '../support/secrets.js';
import { createDispatcher } from './exchange.js';
import { proxyFor } from './proxy.js';
import type { HttpSettings } from './settings.js';

const TIMEOUT_SECONDS = 20;

interface Settings extends Pick<HttpSettings, 'connectTimeout' | 'proxy' | 'caFile'> {
  issuer: string;
  clientId: string;
  clientSecret?: Secret;
  consoleUrl: string;
  scopes: string[];
  nameClaim?: string;
  groupsClaim: string;
}

export interface Person {
  name: string;
  subject: string;
  groups: string[];
}

type Claims = Record<string, unknown>;

/** A claim's own name may have dots, as a URL has. */
const claimAt = (claims: Claims, path: string): unknown =>
  claims[path] ?? path.split('.').reduce((value: unknown, step) => Object(value)[step], claims);

/** The library's own message is a general one, and the provider's or the network's is its cause. */
function failure(what: string, error: unknown): BridgeError {
  const { cause } = Object(error);
  const said = error instanceof client.WWWAuthenticateChallengeError ? error.cause[0]?.parameters : error;
  const { error: code, error_description: description } = Object(said);
  const why = code ? [code, description].filter(Boolean).join(': ') : messageOf(cause instanceof Error ? cause : error);
  return new BridgeError(`${what}: ${redact(why).replace(/\.$/, '')}.`, { code: 'OIDC_FAILED', cause: error });
}

/**
 * The authorization code flow, with PKCE. The browser that starts a sign-in keeps a secret, from which the state, the
 * nonce and the challenge follow. So the daemon keeps nothing for a stranger, and no other browser can finish it.
 */
export class OidcClient {
  readonly #settings: Settings;
  readonly #dispatcher: Dispatcher;
  #discovering: Promise<client.Configuration> | undefined;
  #discovered: client.Configuration | undefined;

  /** Reads `caFile`, and calls nothing. */
  constructor(settings: Settings) {
    this.#settings = settings;
    this.#dispatcher = createDispatcher(settings, proxyFor(settings.issuer, settings.proxy));
  }

  /** Where the browser is to go. It throws if the provider does not answer now, since the browser could not say why. */
  async begin(secret: string, { asAnother = false } = {}): Promise<string> {
    const configuration = await this.discover();
    // A provider may refuse `select_account`, but each must know `login`.
    const canChoose = [configuration.serverMetadata().prompt_values_supported].flat().includes('select_account');
    return client.buildAuthorizationUrl(configuration, {
      ...(asAnother && { prompt: canChoose ? 'select_account' : 'login' }),
      redirect_uri: this.redirectUri,
      scope: [...new Set(['openid', ...this.#settings.scopes])].join(' '),
      code_challenge: await client.calculatePKCECodeChallenge(secret),
      code_challenge_method: 'S256',
      state: digest(`state ${secret}`),
      nonce: digest(`nonce ${secret}`),
    }).href;
  }

  /** `query` is what the provider sent the browser back with. */
  async finish(secret: string, query: string): Promise<Person> {
    const { nameClaim, groupsClaim } = this.#settings;
    const configuration = this.#discovered ?? (await this.discover());
    const claims = await this.#claimsOf(configuration, secret, query).catch((error) => {
      throw failure('The identity provider has not signed you in', error);
    });
    const names = nameClaim ? [claimAt(claims, nameClaim)] : [claims.preferred_username, claims.email];
    return {
      name: `${names.find((name) => typeof name === 'string' && name.trim()) ?? claims.sub}`,
      subject: claims.sub,
      groups: [claimAt(claims, groupsClaim)].flat().filter((group) => typeof group === 'string'),
    };
  }

  get redirectUri(): string {
    return `${this.#settings.consoleUrl}/`;
  }

  /** Asks the provider. Calls that overlap share one request, since a stranger can cause them. */
  discover(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.#settings;
    const dispatcher = this.#dispatcher;
    const options: client.DiscoveryRequestOptions = {
      timeout: TIMEOUT_SECONDS,
      [client.customFetch]: (url, init) => fetch(url, { ...(init as RequestInit), dispatcher }) as Promise<Response>,
      // The settings allow plain HTTP only on loopback.
      execute: [
        client.enableNonRepudiationChecks,
        ...(issuer.startsWith('http:') ? [client.allowInsecureRequests] : []),
      ],
    };
    this.#discovering ??= client
      .discovery(new URL(issuer), clientId, undefined, authenticationBy(clientSecret), options)
      .then(
        (configuration) => {
          this.#discovered = configuration;
          return configuration;
        },
        (error) => {
          throw failure(`The identity provider at ${issuer} cannot be used`, error);
        },
      )
      .finally(() => {
        this.#discovering = undefined;
      });
    return this.#discovering;
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  /** Some providers put the groups and the name in the ID token, and others only in the answer of UserInfo. */
  async #claimsOf(
    configuration: client.Configuration,
    secret: string,
    query: string,
  ): Promise<Claims & { sub: string }> {
    const returnedTo = Object.assign(new URL(this.redirectUri), { search: query });
    const tokens = await client.authorizationCodeGrant(configuration, returnedTo, {
      pkceCodeVerifier: secret,
      expectedState: digest(`state ${secret}`),
      expectedNonce: digest(`nonce ${secret}`),
    });
    const claims = tokens.claims();
    if (!claims) throw new Error('it gave no ID token');
    const { groupsClaim, nameClaim = 'preferred_username' } = this.#settings;
    const isWhole = [groupsClaim, nameClaim].every((name) => claimAt(claims, name) !== undefined);
    if (isWhole || !configuration.serverMetadata().userinfo_endpoint) return claims;
    return { ...(await client.fetchUserInfo(configuration, tokens.access_token, claims.sub)), ...claims };
  }
}

/** Basic is the standard's default, and every provider must take it unless it lists only other ways. */
function authenticationBy(secret: Secret | undefined): client.ClientAuth {
  if (!secret) return client.None();
  return (server, ...rest) => {
    const takesBasic = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true;
    (takesBasic ? client.ClientSecretBasic : client.ClientSecretPost)(secret.reveal())(server, ...rest);
  };
}
