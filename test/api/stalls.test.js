import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import t from 'tap';
import { closeStalledConnections } from '../../dist/agent/api/stalls.js';
import { listen } from '../../dist/agent/daemon/listen.js';
import { Secret } from '../../dist/agent/support/secrets.js';
import { eventually, toJsonLines } from '../support/command.js';
import { device, Estate } from '../support/estate.js';

const TOKEN = 'the-token-of-the-api';
const INTAKE_TOKEN = 'the-token-of-the-script';
const STALL_TIMEOUT = 1000;

const estate = await Estate.open(t, { a: {}, script: { type: 'http', token: INTAKE_TOKEN } });
const serve = async (serves) => {
  const options = { host: '127.0.0.1', port: 0, token: new Secret(TOKEN), serves, stallTimeout: STALL_TIMEOUT };
  const listener = await listen(estate.agent, options);
  t.teardown(() => listener.close());
  return listener;
};
const [api, commands] = [await serve('api'), await serve('commands')];

/** Sends `text` on a new connection. `answer` resolves once the server has closed that. */
function send({ url }, text) {
  const socket = connect(new URL(url).port, '127.0.0.1');
  let received = '';
  socket.on('data', (data) => {
    received += data;
  });
  socket.write(text);
  return { socket, answer: once(socket, 'close').then(() => received) };
}

const head = (path, token, length, type = 'application/json') =>
  `POST ${path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nAuthorization: Bearer ${token}\r\n` +
  `Content-Type: ${type}\r\nContent-Length: ${length}\r\n\r\n`;

t.test('a call that stalls is closed, wherever it stalls, and its upload is deleted', async (t) => {
  const form = 'multipart/form-data; boundary=b';
  const part = '--b\r\nContent-Disposition: form-data; name="file"; filename="a.jsonl"\r\n\r\n{"key":';
  const scratch = () => readdirSync(estate.path('data/scratch'));
  const uploads = [part, part.slice(0, 20), ''].map((begun) =>
    send(commands, head('/api/operations/push', TOKEN, 1000, form) + begun),
  );
  await eventually(() => scratch().length > 0);
  const bodies = [
    send(api, `${head('/intake/script', INTAKE_TOKEN, 1000)}{"key":`),
    send(api, `${head('/api/identify', TOKEN, 1000)}{`),
  ];
  const heads = [send(api, ''), send(api, 'POST /intake/script HTTP/1.1\r\nHo')];
  for (const { answer } of [...uploads, ...bodies]) t.match(await answer, /^HTTP\/1.1 408 /);
  for (const { answer } of heads) t.equal(await answer, '');
  await eventually(() => scratch().length === 0);
  t.equal(estate.agent.staging.totals.runs, 0);
});

t.test('a slow upload and a long wait for the answer are no stalls', async (t) => {
  const body = toJsonLines([device('web', { HostName: 'web01', Location: 'the hall behind the hall' })]);
  const { socket, answer } = send(api, head('/intake/script', INTAKE_TOKEN, body.length));
  const busy = {};
  const working = estate.agent.jobs.exclusively(() => new Promise((resolve) => Object.assign(busy, { resolve })));
  for (const character of body) {
    socket.write(character);
    await sleep((1.5 * STALL_TIMEOUT) / body.length);
  }
  await sleep(1.5 * STALL_TIMEOUT);
  busy.resolve();
  await working;
  t.match(await answer, /^HTTP\/1.1 200 .*"created":1/s);
});

t.test('an answer that nobody reads is given up, unless readers may take their time', async (t) => {
  for (const waitsForReaders of [false, true]) {
    const app = Fastify({ connectionTimeout: 100, forceCloseConnections: true });
    closeStalledConnections(app, { waitsForReader: () => waitsForReaders, log: estate.agent.log });
    const timedOut = new Promise((resolve) =>
      app.get('/', (_, reply) => {
        reply.raw.once('timeout', (socket) => resolve(socket.destroyed));
        return Buffer.alloc(64e6);
      }),
    );
    const url = await app.listen({ host: '127.0.0.1', port: 0 });
    const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
    socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
    t.equal(await timedOut, !waitsForReaders);
    socket.destroy();
    await app.close();
  }
});

t.test('a backup that nobody reads is given up, since a reload waits for it', async (t) => {
  estate.write('data/secrets/large', randomBytes(16e6));
  const { socket } = send(commands, `${head('/api/operations/backup', TOKEN, 2)}{}`);
  t.teardown(() => socket.destroy());
  socket.pause();
  const ended = async () =>
    (await estate.call('audit-list', { action: 'backup' })).items.find(({ outcome }) => outcome !== 'started');
  t.match(await eventually(ended), { outcome: 'failed' });
});
