import { lookup } from 'node:dns/promises';
import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer, Server as TlsServer } from 'node:https';
import { type AddressInfo, createServer as createNetServer, type Server as NetServer } from 'node:net';
import { createSecureContext } from 'node:tls';
import type { Settings } from '../config/schema.js';
import { BridgeError, messageOf, UsageError } from '../support/errors.js';

const GRACE = 2000;
const STALL_TIMEOUT = 60_000;
/** Longer than that of common proxies, so that they close an idle connection first. */
const KEEP_ALIVE_TIMEOUT = 72_000;

export type Address = Pick<Settings['http'], 'host' | 'port' | 'tls'>;

export function readTls({ tls }: Address): { cert: Buffer; key: Buffer } | undefined {
  try {
    const files = tls && { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) };
    if (files) createSecureContext(files);
    return files;
  } catch (cause) {
    throw new UsageError(`http.tls cannot be used: ${messageOf(cause)}.`, { code: 'INVALID_TLS', cause });
  }
}

/** A listening socket, whose calls can be made to wait, and be handed to another app. So a reload refuses no caller. */
export class Port {
  readonly address: Address;
  readonly #server: Server;
  readonly #underWay = new Set<IncomingMessage>();
  readonly #events = new EventEmitter<{ ended: [] }>();
  readonly #beside: NetServer[] = [];
  #handler: RequestListener | undefined;
  readonly #waiting: Parameters<RequestListener>[] = [];
  url = '';

  /** Calls wait until `serve`. `stallTimeout` is the time without a byte after which a caller is given up. */
  static async open(address: Address, stallTimeout = STALL_TIMEOUT): Promise<Port> {
    const port = new Port(address);
    const server = port.#server.setTimeout(stallTimeout).listen(address.port, address.host);
    await once(server, 'listening').catch((cause) => {
      throw new BridgeError(`Cannot listen on ${address.host}, port ${address.port}: ${messageOf(cause)}.`, {
        code: 'CANNOT_LISTEN',
        hint: 'Set http.host and http.port to a free address of this machine.',
        cause,
      });
    });
    const bound = server.address() as AddressInfo;
    if (address.host === 'localhost') await port.#alsoListenBeside(bound);
    const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[bound.address] ?? bound.address;
    port.url = `${address.tls ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${bound.port}`;
    return port;
  }

  private constructor(address: Address) {
    this.address = address;
    const tls = readTls(address);
    const options = { requestTimeout: 0, headersTimeout: STALL_TIMEOUT, keepAliveTimeout: KEEP_ALIVE_TIMEOUT };
    const take: RequestListener = (request, response) => this.#take(request, response);
    this.#server = tls ? createTlsServer({ ...options, ...tls }, take) : createServer(options, take);
  }

  serve(handler: RequestListener): void {
    this.#handler = handler;
    for (const [request, response] of this.#waiting.splice(0)) if (!response.closed) this.#take(request, response);
  }

  /** For new connections. */
  useCertificate(tls: ReturnType<typeof readTls>): void {
    if (tls && this.#server instanceof TlsServer) this.#server.setSecureContext(tls);
  }

  /** Makes new calls wait. */
  hold(): void {
    this.#handler = undefined;
  }

  /** Gives the calls under way a moment to end, but for those to `ownPath`, which is waiting for this. */
  async drain(ownPath?: string): Promise<void> {
    const signal = AbortSignal.timeout(GRACE);
    while (!signal.aborted && [...this.#underWay].some(({ url = '' }) => url.split('?')[0] !== ownPath))
      await once(this.#events, 'ended', { signal }).catch(() => {});
  }

  /** Cuts off the calls that are still being sent, which would begin their work too late. */
  cutOffUploads(): void {
    for (const request of this.#underWay) if (!request.complete) request.destroy();
  }

  /** Callers get a moment to hear that their operation was stopped. A stalled one must not keep the daemon alive. */
  async close(): Promise<void> {
    for (const server of this.#beside) server.close();
    const closed = new Promise((resolve) => this.#server.close(resolve));
    await this.drain();
    this.#server.closeAllConnections();
    await closed;
  }

  /** "localhost" may stand for both an IPv4 and an IPv6 address. One that this machine lacks is left out. */
  async #alsoListenBeside({ address, port }: AddressInfo): Promise<void> {
    for (const other of await lookup('localhost', { all: true })) {
      if (other.address === address) continue;
      const server = createNetServer((socket) => this.#server.emit('connection', socket)).listen(port, other.address);
      await once(server, 'listening').then(
        () => this.#beside.push(server),
        () => {},
      );
    }
  }

  #take(...[request, response]: Parameters<RequestListener>): void {
    if (this.#handler) {
      this.#underWay.add(request);
      response.once('close', () => this.#underWay.delete(request) && this.#events.emit('ended'));
      this.#handler(request, response);
    } else {
      // With no listener, Node would close a call that has waited long.
      response.on('timeout', () => {});
      this.#waiting.push([request, response]);
    }
  }
}
