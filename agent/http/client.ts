import type { IncomingHttpHeaders } from 'node:http';
import { stringify } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Dispatcher, FormData } from 'undici';
import type { z } from 'zod';
import { HOUR, SECOND } from '../support/time.js';
import { unlessAborted } from '../support/waiting.js';
import { type CallSite, excerpt, explainNetworkFailure, explainStatus, HttpError, OutcomeUnknown } from './errors.js';
import { type Answer, createDispatcher, exchange, type NetworkFailure } from './exchange.js';
import { type Session, SessionKeeper } from './login.js';
import { proxyFor } from './proxy.js';
import {
  isRetriable,
  isTimeout,
  jitteredBackoff,
  MAX_RETRY_AFTER,
  mayHaveTakenEffect,
  RateLimiter,
  retryAfter,
} from './retry.js';
import type { HttpSettings } from './settings.js';

export type Body =
  | { json: unknown }
  | { text: string; contentType: string }
  /** One file, as multipart/form-data. */
  | { file: Uint8Array; field: string; fileName: string; contentType?: string };

export interface HttpRequest {
  /** GET unless given. */
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE' | 'OPTIONS';
  /** Appended to the service's URL. Pass names in it through `encodeURIComponent`. */
  path: string;
  /** A list repeats its parameter. */
  query?: Record<string, string | number | boolean | readonly string[]>;
  /** A query that is encoded already, without its "?". */
  search?: string;
  /** By lower-case name. */
  headers?: Record<string, string>;
  body?: Body;
  /** True if running it twice does no harm. Unless given, that holds for all but POST and PATCH. */
  idempotent?: boolean;
  /** Statuses besides 2xx that are answers rather than failures. */
  accept?: readonly number[];
  /** In milliseconds, in place of the setting. */
  timeout?: number;
  signal?: AbortSignal;
}

/** Sends the credentials through `send`. HTTP 400, 401, 403 and 423, or a thrown `HTTP_LOGIN`, count as a refusal. */
export type Login = (send: (request: HttpRequest) => Promise<HttpResponse>) => Promise<Session>;

export interface HttpClientOptions {
  /** How messages name the server, such as `SMAX`. */
  service: string;
  /** Where its settings are in the configuration, such as `targets.smax`. */
  place: string;
  settings: HttpSettings & { url: string };
  login?: Login;
  /** The key under `place` that has the credentials, if they are not `username` and `password`. */
  credentials?: string;
  /** In bytes. */
  maxResponseBytes?: number;
}

// The login comes first, so this is how long a server that accepts connections but hangs keeps a person waiting.
const MAX_LOGIN_TIME = 20 * SECOND;
const MAX_RESPONSE_BYTES = 256 * 2 ** 20;

/**
 * All outbound HTTP to one service. Each attempt at a request waits for the `RateLimiter`, takes the shared session
 * from the `SessionKeeper`, which logs in if need be, and makes one `exchange`. Then:
 * - the first 401 discards the session, and the request is sent again after a new login;
 * - a request that is not idempotent, and may have taken effect, ends in `OutcomeUnknown`;
 * - a retriable failure is tried again after a back-off, and a Retry-After holds back every request;
 * - any other failure becomes an `HttpError` that names the setting to check.
 *
 * The constructor reads `caFile` and opens no connection.
 */
export class HttpClient {
  readonly #settings: HttpSettings;
  readonly #url: URL;
  readonly #site: Omit<CallSite, 'call'>;
  readonly #maxResponseBytes: number;
  readonly #dispatcher: Dispatcher;
  readonly #limiter: RateLimiter;
  readonly #sessions: SessionKeeper | undefined;
  readonly #closing = new AbortController();
  /** Set while the server has asked for a longer pause than a request waits for. */
  #banned: { until: number; error: HttpError } | undefined;

  constructor({
    service,
    place,
    settings,
    login,
    credentials,
    maxResponseBytes = MAX_RESPONSE_BYTES,
  }: HttpClientOptions) {
    const proxy = proxyFor(settings.url, settings.proxy);
    this.#settings = settings;
    this.#url = new URL(settings.url);
    this.#site = { service, place, credentials, host: this.#url.host, proxy: proxy?.origin };
    this.#maxResponseBytes = maxResponseBytes;
    this.#dispatcher = createDispatcher(settings, proxy);
    this.#limiter = new RateLimiter(settings.requestsPerSecond);
    const timeout = Math.min(settings.timeout, MAX_LOGIN_TIME);
    const send = (request: HttpRequest) =>
      this.#send({ idempotent: true, timeout, signal: this.#closing.signal, ...request }, undefined, 0);
    this.#sessions = login && new SessionKeeper({ logIn: () => login(send), service, place, credentials });
  }

  /** Logs in if need be. Throws an `HttpError`, which is an `OutcomeUnknown` where that matters, or an abort. */
  request(request: HttpRequest): Promise<HttpResponse> {
    return this.#send(request, this.#sessions, 1);
  }

  /** Breaks off whatever is under way. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#dispatcher.destroy();
  }

  /** `timeouts` limits the retries after a time-out, since each costs so much more than another failure. */
  async #send(request: HttpRequest, sessions: SessionKeeper | undefined, timeouts: number): Promise<HttpResponse> {
    const { method = 'GET', idempotent = method !== 'POST' && method !== 'PATCH', accept = [], signal } = request;
    const site = { ...this.#site, call: `${method} ${request.path}` };
    let failures = 0;
    let timeoutsLeft = timeouts;
    let renewed = false;
    for (;;) {
      if (this.#banned && performance.now() < this.#banned.until) throw this.#banned.error;
      await this.#limiter.acquire(signal);
      signal?.throwIfAborted();
      const session = sessions?.current();
      const result = await this.#attempt(request, session && (await unlessAborted(session, signal)));
      const answer = 'why' in result ? undefined : result;
      if (answer?.status === 401 && session && !renewed) {
        sessions?.discard(session);
        renewed = true;
        continue;
      }
      if (answer && (answer.status < 300 || accept.includes(answer.status))) return new HttpResponse(answer, site);

      const error = 'why' in result ? explainNetworkFailure(site, result) : explainStatus(site, result);
      if (!idempotent && mayHaveTakenEffect(result)) throw new OutcomeUnknown(error);
      const askedPause = (answer && retryAfter(answer)) ?? 0;
      if (answer?.status === 429 && askedPause > MAX_RETRY_AFTER)
        this.#banned = { until: performance.now() + Math.min(askedPause, HOUR), error };
      if (!isRetriable(result) || failures >= this.#settings.retries || askedPause > MAX_RETRY_AFTER) throw error;
      if (isTimeout(result) && timeoutsLeft-- === 0) throw error;
      this.#limiter.pause(askedPause);
      await sleep(jitteredBackoff(this.#settings.retryDelay, failures++), undefined, { signal });
    }
  }

  #attempt(request: HttpRequest, session: Session | undefined): Promise<Answer | NetworkFailure> {
    const { method = 'GET', query = {}, timeout = this.#settings.timeout, signal } = request;
    const { content, contentType } = encode(request.body);
    const cookie = [session?.headers.cookie, request.headers?.cookie].filter(Boolean).join('; ');
    const headers = {
      accept: 'application/json, */*;q=0.5',
      'user-agent': 'cmdb-bridge',
      ...(contentType && { 'content-type': contentType }),
      ...session?.headers,
      ...request.headers,
      ...(cookie && { cookie }),
    };
    // URLSearchParams would write a space as "+", which not every server reads back.
    const search = request.search ?? stringify(query);
    const path = `${this.#url.pathname.replace(/\/$/, '')}${request.path}${search && `?${search}`}`;
    const limits = { timeout, maxResponseBytes: this.#maxResponseBytes, signal };
    return exchange(this.#dispatcher, { origin: this.#url.origin, method, path, headers, body: content }, limits);
  }
}

function encode(body: Body | undefined): { content?: string | FormData; contentType?: string } {
  if (!body) return {};
  if ('json' in body) return { content: JSON.stringify(body.json), contentType: 'application/json' };
  if ('text' in body) return { content: body.text, contentType: body.contentType };
  const form = new FormData();
  form.set(body.field, new Blob([body.file], { type: body.contentType }), body.fileName);
  return { content: form };
}

export class HttpResponse implements Answer {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
  readonly #site: CallSite;

  constructor({ status, headers, text }: Answer, site: CallSite) {
    this.status = status;
    this.headers = headers;
    this.text = text;
    this.#site = site;
  }

  /** `name=value` of each Set-Cookie header. Joined by "; " they make a Cookie header. */
  get cookies(): string[] {
    return [this.headers['set-cookie'] ?? []].flat().map((cookie) => cookie.replace(/;.*/s, '').trim());
  }

  /** The body, parsed and checked. Throws `HTTP_BAD_ANSWER`. */
  json<T>(schema: z.ZodType<T>): T {
    let body: unknown;
    try {
      body = JSON.parse(this.text);
    } catch {
      throw this.unexpected(`not JSON: ${excerpt(this.text) || 'it is empty'}`);
    }
    const parsed = schema.safeParse(body);
    if (parsed.success) return parsed.data;
    const [issue] = parsed.error.issues;
    throw this.unexpected(`${issue?.path.join('.') || 'the body'}: ${issue?.message}`);
  }

  /** The error for an answer that this API does not give. */
  unexpected(detail: string): HttpError {
    const { service, call, place } = this.#site;
    return new HttpError(`${service} gave an unexpected answer to ${call} (${detail}).`, {
      code: 'HTTP_BAD_ANSWER',
      hint: `Check that ${place}.url leads to the API and not to a sign-on page.`,
      status: this.status,
    });
  }
}
