import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';
import type { Log } from '../support/log.js';

const TIMED_OUT = 'HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n';

interface StallOptions {
  /** Whether a caller may take its time over the answer at this path. */
  waitsForReader(path: string): boolean;
  log: Log;
}

/**
 * Closes a connection whose caller has stopped sending or reading for the port's time-out. One that waits for our
 * answer stays open: Node closes an idle socket itself only if no response listens for its timeout.
 */
export function closeStalledConnections(app: FastifyInstance, { waitsForReader, log }: StallOptions): void {
  app.addHook('onRequest', async ({ raw: request, ip }, { raw: response }) => {
    response.on('timeout', (socket: Socket) => {
      const [path = ''] = (request.url ?? '').split('?', 1);
      if (request.complete && (waitsForReader(path) || socket.writableLength === 0)) return;
      log.warn(`Closed ${request.method} ${path} from ${ip}, which had stalled.`);
      // Straight to the socket: if the response were ended, the code that reads the body would not notice the close.
      if (!response.headersSent) socket.write(TIMED_OUT);
      socket.destroy();
    });
  });
}
