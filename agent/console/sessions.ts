import type { FastifyRequest } from 'fastify';
import type { Settings } from '../config/schema.js';
import { type Caller, fingerprintOf, newSecret } from '../runtime/tokens.js';
import { shortId } from '../support/digest.js';
import { isLoopback } from '../support/setting-fields.js';
import { MINUTE } from '../support/time.js';

const LINK_MINUTES = 10;
const IDLE_TIMEOUT = 12 * 60 * MINUTE;
const MAX_LIFETIME = 7 * 24 * 60 * MINUTE;
/** The provider is asked only at sign-in, so this is how long someone whom it has shut out can go on. */
const MAX_SSO_LIFETIME = 12 * 60 * MINUTE;
const MAX_PER_CALLER = 100;

/**
 * A browser sends a host's cookies to each of its ports, so another program there may learn the cookie. The key is
 * kept in the page's own storage and sent in a header, and neither opens anything alone.
 */
export interface Credentials {
  cookie: string;
  key: string;
}

export interface Invitation {
  link: string;
  minutes: number;
}

interface Session {
  caller: Caller;
  openedAt: number;
  usedAt: number;
}

const idOf = ({ cookie, key }: Credentials): string => fingerprintOf(JSON.stringify([cookie, key]));

const hasEnded = ({ caller, openedAt, usedAt }: Session, now: number): boolean =>
  now > usedAt + IDLE_TIMEOUT || now > openedAt + (caller.identity ? MAX_SSO_LIFETIME : MAX_LIFETIME);

/** Tells two people of one name apart. */
export const personOf = ({ name, identity }: Caller): string => shortId(JSON.stringify([name, identity?.subject]));

/** Who is signed in to the console, and the links that have not been used. None of it outlasts the daemon. */
export class Sessions {
  /** Where the daemon listens. */
  url = '';
  readonly #now: () => number;
  readonly #sessions = new Map<string, Session>();
  /** When each code expires. */
  readonly #codes = new Map<string, number>();

  constructor(now: () => number) {
    this.#now = now;
  }

  /** The code stands in the fragment, which no server or proxy gets to log. */
  invite(url = this.url): Invitation {
    const now = this.#now();
    for (const [code, expiresAt] of this.#codes) if (expiresAt <= now) this.#codes.delete(code);
    const code = newSecret();
    this.#codes.set(fingerprintOf(code), now + LINK_MINUTES * MINUTE);
    return { link: `${url.replace(/\/+$/, '')}/#sign-in=${code}`, minutes: LINK_MINUTES };
  }

  /** True once for each code. */
  redeem(code: string): boolean {
    const expiresAt = this.#codes.get(fingerprintOf(code)) ?? 0;
    this.#codes.delete(fingerprintOf(code));
    return expiresAt > this.#now();
  }

  open(caller: Caller): Credentials {
    const now = this.#now();
    for (const [id, session] of this.#sessions) if (hasEnded(session, now)) this.#sessions.delete(id);
    const own = [...this.#sessions].filter(([, session]) => personOf(session.caller) === personOf(caller));
    for (const [id] of own.slice(0, 1 - MAX_PER_CALLER)) this.#sessions.delete(id);
    const credentials = { cookie: newSecret(), key: newSecret() };
    this.#sessions.set(idOf(credentials), { caller, openedAt: now, usedAt: now });
    return credentials;
  }

  /** As of the sign-in. The caller's token or groups may have lost their role since. */
  callerOf(credentials: Credentials): Caller | undefined {
    const session = this.#sessions.get(idOf(credentials));
    const now = this.#now();
    if (!session || hasEnded(session, now)) return undefined;
    session.usedAt = now;
    return session.caller;
  }

  close(credentials: Credentials): void {
    this.#sessions.delete(idOf(credentials));
  }
}

/** Against cross-site requests: a form cannot send this header, and a script of another origin would need a CORS answer that never comes. */
const KEY_HEADER = 'x-console-key';

const isSecure = ({ tls, behindTlsProxy }: Settings['http']): boolean => tls !== undefined || behindTlsProxy;

/** Two daemons on one host must not replace each other's cookie. */
const cookieName = ({ host }: FastifyRequest): string => `cmdb-bridge-${shortId(host)}`;

/** `same-site` is not enough: every other port of this host is that. */
export function isFromOwnPage({ headers, host }: FastifyRequest): boolean {
  const { origin, 'sec-fetch-site': site } = headers;
  if (headers[KEY_HEADER] === undefined) return false;
  if (site !== undefined) return site === 'same-origin';
  return origin === undefined || (URL.canParse(origin) && new URL(origin).host === host);
}

/** Against DNS rebinding: without TLS, a name other than loopback's may be a stranger's that resolves to this machine. */
export const isOwnHost = ({ hostname }: FastifyRequest, http: Settings['http']): boolean =>
  isSecure(http) || isLoopback(hostname);

export function credentialsOf(request: FastifyRequest): Credentials {
  const start = `${cookieName(request)}=`;
  const pair = request.headers.cookie?.split(/; */).find((pair) => pair.startsWith(start));
  return { cookie: pair?.slice(start.length) ?? '', key: String(request.headers[KEY_HEADER]) };
}

/** An empty value deletes it. With no `Path`, it goes only to the console's own routes, under whatever prefix. */
export const cookieFor = (request: FastifyRequest, http: Settings['http'], value: string): string =>
  `${cookieName(request)}=${value}; HttpOnly; SameSite=Strict${isSecure(http) ? '; Secure' : ''}${value ? '' : '; Max-Age=0'}`;
