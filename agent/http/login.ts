import { rememberSessionToken } from '../support/secrets.js';
import { MINUTE } from '../support/time.js';
import { type CallSite, HttpError } from './errors.js';

export interface Session {
  /** Masked in logs and errors from now on. */
  token: string;
  /** Sent with every request. */
  headers: Record<string, string>;
}

// Directories commonly lock an account after a handful of failures within a quarter of an hour.
const MINUTES_AFTER_REFUSAL = 15;
const REFUSALS = new Set([400, 401, 403, 423]);

/** Holds the one session that all requests to a service share. */
export class SessionKeeper {
  readonly #logIn: () => Promise<Session>;
  readonly #service: string;
  readonly #settings: string;
  #current: Promise<Session> | undefined;
  #refusedAt: number | undefined;

  constructor({
    logIn,
    service,
    place,
    credentials,
  }: { logIn: () => Promise<Session> } & Pick<CallSite, 'service' | 'place' | 'credentials'>) {
    this.#logIn = logIn;
    this.#service = service;
    this.#settings = credentials ? `${place}.${credentials}` : `${place}.username and ${place}.password`;
  }

  /** The same promise for every caller, until it is discarded. A refused login is not tried again for a while. */
  current(): Promise<Session> {
    if (this.#refusedAt !== undefined && performance.now() - this.#refusedAt > MINUTES_AFTER_REFUSAL * MINUTE) {
      this.#current = this.#refusedAt = undefined;
    }
    this.#current ??= this.#open();
    return this.#current;
  }

  /** Does nothing if another request has replaced that session already. */
  discard(session: Promise<Session>): void {
    if (this.#current === session) this.#current = undefined;
  }

  async #open(): Promise<Session> {
    try {
      const session = await this.#logIn();
      rememberSessionToken(session.token);
      return session;
    } catch (error) {
      if (!(error instanceof HttpError && (error.code === 'HTTP_LOGIN' || REFUSALS.has(error.status ?? 0)))) {
        this.#current = undefined;
        // Without its status, which a caller would take for the answer to its own request.
        throw error instanceof HttpError ? new HttpError(error.message, { code: error.code, hint: error.hint }) : error;
      }
      this.#refusedAt = performance.now();
      throw new HttpError(`${this.#service} refused the login. ${error.message}`, {
        code: 'HTTP_LOGIN',
        status: error.status,
        hint:
          `Check ${this.#settings}. So that the account is not locked, ` +
          `the next attempt comes after a reload or in ${MINUTES_AFTER_REFUSAL} minutes.`,
      });
    }
  }
}
