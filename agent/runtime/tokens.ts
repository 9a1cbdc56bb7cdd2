import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { Mutex } from '../../staging/mutex.js';
import { ConsoleState, type NamedToken } from '../state/console-state.js';
import type { Store } from '../state/store.js';
import { UsageError } from '../support/errors.js';
import type { Role } from '../support/roles.js';
import type { Secret } from '../support/secrets.js';

export interface Caller {
  /** What decisions record. */
  name: string;
  role: Role;
  /** The fingerprint of the token that was shown. */
  token?: string;
  /** Set after a single sign-on. */
  identity?: { issuer: string; subject: string; groups: string[] };
}

/** Whoever has `http.token`, or can run commands. */
export const OWNER: Caller = { name: 'owner', role: 'owner' };

export const newSecret = (): string => randomBytes(32).toString('base64url');

/** Our secrets are random, so a quick hash hides them as well as a slow one. */
export const fingerprintOf = (secret: string): string => hash('sha256', secret, 'hex');

/** Digests have one length, so the comparison takes the same time whatever was sent. */
export const isSecret = (given: string, secret: Secret | undefined): boolean =>
  secret !== undefined && timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret.reveal(), 'buffer'));

const isSameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** The named tokens. Only their fingerprints are stored. */
export class Tokens {
  readonly #store: Store;
  readonly #mutex = new Mutex();

  readonly #now: () => number;

  constructor(store: Store, now: () => number) {
    this.#store = store;
    this.#now = now;
  }

  /** Nobody, once the token is revoked, has expired, or is the owner's no longer. */
  holderOf(fingerprint: string, ownerToken: Secret | undefined): Caller | undefined {
    if (ownerToken && fingerprint === fingerprintOf(ownerToken.reveal())) return { ...OWNER, token: fingerprint };
    const token = new ConsoleState(this.#store).tokens.get(fingerprint);
    if (!token || this.#now() >= (token.expiresAt ?? Infinity)) return undefined;
    return { name: token.name, role: token.role, token: fingerprint };
  }

  callerWith(given: string, ownerToken: Secret | undefined): Caller | undefined {
    return this.holderOf(fingerprintOf(given), ownerToken);
  }

  /** The name of a token, also of one that has expired. */
  nameOf(given: string): string | undefined {
    return new ConsoleState(this.#store).tokens.get(fingerprintOf(given))?.name;
  }

  /** Each with its fingerprint. */
  entries(): AsyncIterable<[string, NamedToken]> {
    return new ConsoleState(this.#store).tokens.entries();
  }

  /** Resolves to the token itself, which cannot be had again. */
  create(named: NamedToken): Promise<string> {
    return this.#mutex.runExclusive(async () => {
      if (isSameName(named.name, OWNER.name) || (await this.#fingerprintOfName(named.name))) {
        throw new UsageError(`The name "${named.name}" is taken.`, { code: 'NAME_TAKEN' });
      }
      const token = `cmdb_${newSecret()}`;
      await this.#put(fingerprintOf(token), named);
      return token;
    });
  }

  async revoke(name: string): Promise<void> {
    const fingerprint = await this.#fingerprintOfName(name);
    if (!fingerprint) throw new UsageError(`There is no token "${name}".`, { code: 'NOT_FOUND' });
    await this.#put(fingerprint, undefined);
  }

  async #fingerprintOfName(name: string): Promise<string | undefined> {
    for await (const [fingerprint, token] of this.entries()) if (isSameName(token.name, name)) return fingerprint;
    return undefined;
  }

  #put(fingerprint: string, token: NamedToken | undefined): Promise<void> {
    const state = new ConsoleState(this.#store);
    state.tokens.put(fingerprint, token);
    return state.commit();
  }
}
