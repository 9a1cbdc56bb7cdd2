import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import t from 'tap';
import { z } from 'zod';
import { HttpClient } from '../../dist/agent/http/client.js';
import { explainNetworkFailure } from '../../dist/agent/http/errors.js';
import { proxyFor } from '../../dist/agent/http/proxy.js';
import { jitteredBackoff, RateLimiter, retryAfter } from '../../dist/agent/http/retry.js';
import { httpFields } from '../../dist/agent/http/settings.js';
import { Secret } from '../../dist/agent/support/secrets.js';
import { scratchFolder } from '../support/scratch.js';

const schema = z.strictObject({ ...httpFields('/'), url: z.string() });

async function listen(t, server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  t.teardown(stop);
  return { port: server.address().port, stop };
}

/** `answer(request, count)` gives `[status, body, headers]`, or handles `request.response` itself. */
async function serve(t, answer, tls) {
  const requests = [];
  const handle = async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, response, body: await buffer(incoming) };
    const [status, body, answerHeaders] = answer(request, requests.push(request)) ?? [];
    if (status) response.writeHead(status, answerHeaders).end(body);
  };
  const { port, stop } = await listen(t, tls ? createTlsServer(tls, handle) : createServer(handle));
  return { requests, stop, port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}` };
}

function clientOf(t, { url }, settings, options) {
  const parsed = schema.parse({ url, retryDelay: '1ms', ...settings });
  const client = new HttpClient({ service: 'Shop', place: 'targets.shop', settings: parsed, ...options });
  t.teardown(() => client.close());
  return client;
}

const cut = ({ response }) => void response.destroy();
const failureOf = (promise) =>
  promise.then(
    () => undefined,
    (error) => error,
  );
const GET = { path: '/x' };
const POST = { method: 'POST', path: '/x', body: { json: {} } };

t.test('a request and its answer', async (t) => {
  const server = await serve(t, () => [200, '\ufeff{"count":2}', { 'set-cookie': ['a=1; Path=/; HttpOnly', 'b=2'] }]);
  const client = clientOf(t, { url: `${server.url}/api` });
  const response = await client.request({
    ...POST,
    query: { filter: "a = 'b&c+d'", size: 2 },
    body: { json: { é: 1 } },
  });
  t.match(server.requests[0], {
    url: "/api/x?filter=a%20%3D%20'b%26c%2Bd'&size=2",
    headers: { 'content-type': 'application/json' },
  });
  t.equal(String(server.requests[0].body), '{"é":1}');
  t.same(response.cookies, ['a=1', 'b=2']);
  t.same(response.json(z.object({ count: z.number() })), { count: 2 });
  t.throws(() => response.json(z.object({ count: z.string() })), {
    code: 'HTTP_BAD_ANSWER',
    message: /POST \/x \(count: /,
  });
});

t.test('a file goes up as multipart, also on a second attempt', async (t) => {
  const server = await serve(t, (_, count) => [count === 1 ? 429 : 200]);
  const file = Uint8Array.of(80, 75, 0, 255);
  await clientOf(t, server).request({ ...POST, body: { file, field: 'file', fileName: 'a.zip' } });
  const { body, headers } = server.requests[1];
  const part = (await new Response(body, { headers: { 'content-type': headers['content-type'] } }).formData()).get(
    'file',
  );
  t.same([part.name, new Uint8Array(await part.arrayBuffer())], ['a.zip', file]);
});

t.test('what is repeated', async (t) => {
  const failures = {
    429: [() => [429], 'HTTP_BUSY', 4, 4],
    '503 with Retry-After': [() => [503, '', { 'retry-after': '0' }], 'HTTP_BUSY', 4, 4],
    'a bare 503': [() => [503], 'HTTP_BUSY', 4, 'unknown'],
    500: [() => [500], 'HTTP_STATUS', 4, 'unknown'],
    'a cut connection': [cut, 'HTTP_BROKEN', 4, 'unknown'],
    400: [() => [400], 'HTTP_STATUS', 1, 1],
    403: [() => [403], 'HTTP_PERMISSION', 1, 1],
    'a redirect': [() => [307, '', { location: '/elsewhere' }], 'HTTP_REDIRECT', 1, 1],
    'a pause of an hour': [() => [429, '', { 'retry-after': '3600' }], 'HTTP_BUSY', 1, 1],
    'too large an answer': [() => [200, 'x'.repeat(2000)], 'HTTP_TOO_LARGE', 1, 'unknown'],
  };
  for (const [name, [answer, code, reads, writes]] of Object.entries(failures)) {
    const server = await serve(t, answer);
    const attempt = async (request) => [
      (await failureOf(clientOf(t, server, {}, { maxResponseBytes: 1000 }).request(request))).code,
      server.requests.splice(0).length,
    ];
    t.same(await attempt(GET), [code, reads], `${name}: a read`);
    t.same(await attempt({ ...POST, idempotent: true }), [code, reads], `${name}: a harmless POST`);
    t.same(
      await attempt(POST),
      writes === 'unknown' ? ['HTTP_OUTCOME_UNKNOWN', 1] : [code, writes],
      `${name}: a write`,
    );
  }
  const absent = await serve(t, () => [404]);
  t.equal((await clientOf(t, absent).request({ ...GET, accept: [404] })).status, 404);
  absent.stop();
  await t.rejects(
    clientOf(t, absent).request(POST),
    { code: 'HTTP_CONNECT', hint: /targets\.shop\.url/ },
    'a write that never left',
  );
});

t.test('the time-out covers the whole answer, however steadily it drips', async (t) => {
  const server = await serve(t, ({ response }) => {
    const drip = setInterval(() => response.write('.'), 10);
    response.on('close', () => clearInterval(drip));
  });
  const client = clientOf(t, server, { timeout: '1s' });
  await t.rejects(client.request(GET), { code: 'HTTP_TIMEOUT', hint: /targets\.shop\.timeout/ });
  await t.rejects(client.request(POST), { code: 'HTTP_OUTCOME_UNKNOWN' });
  t.same(
    server.requests.map(({ method }) => method),
    ['GET', 'GET', 'POST'],
  );
});

t.test('pauses', async (t) => {
  const asked = (value) => retryAfter({ headers: { 'retry-after': value, date: 'Sun, 01 Mar 2026 08:00:00 GMT' } });
  const values = ['7', 'Sun, 01 Mar 2026 08:00:30 GMT', 'Sun, 01 Mar 2026 07:00:00 GMT', 'soon', undefined];
  t.strictSame(values.map(asked), [7000, 30_000, 0, undefined, undefined]);
  const delays = Array.from({ length: 50 }, () => jitteredBackoff(400, 2));
  t.ok(
    delays.every((delay) => delay >= 800 && delay <= 1600) && new Set(delays).size > 1,
    'backoff doubles, with jitter',
  );
  t.ok(jitteredBackoff(400, 20) <= 15_000);

  const stopping = new AbortController();
  const [limited, paused] = [new RateLimiter(0.01), new RateLimiter(undefined)];
  paused.pause(100_000);
  const turns = [limited, limited, paused].map((limiter) => failureOf(limiter.acquire(stopping.signal)));
  stopping.abort();
  t.same(
    (await Promise.all(turns)).map((error) => error?.name),
    [undefined, 'AbortError', 'AbortError'],
  );
});

t.test('an abort ends a request, its pause and its wait for a login', async (t) => {
  const cases = {
    request: [],
    pause: [[503, '', { 'retry-after': '50' }]],
    login: [undefined, { login: (send) => send(POST) }],
  };
  for (const [name, [answer, options]] of Object.entries(cases)) {
    const stopping = new AbortController();
    const server = await serve(t, () => {
      setTimeout(() => stopping.abort(), 20);
      return answer;
    });
    await t.rejects(
      clientOf(t, server, {}, options).request({ ...GET, signal: stopping.signal }),
      { name: 'AbortError' },
      name,
    );
  }
});

t.test('logins', async (t) => {
  const password = new Secret('correct horse');
  const login = async (send) => {
    const { text: token } = await send({ method: 'POST', path: '/login', body: { json: password.reveal() } });
    return { token, headers: { cookie: `token=${token}` } };
  };
  const loginsOf = ({ requests }) => requests.filter(({ url }) => url === '/login').length;
  const many = (client) => Promise.all(Array.from({ length: 10 }, () => failureOf(client.request(POST))));

  await t.test('parallel requests share one, and one more when it expires', async (t) => {
    let valid;
    const server = await serve(t, ({ url, headers }, count) => {
      if (url !== '/login') return [headers.cookie.startsWith(`token=${valid}`) ? 200 : 401];
      valid = `session-${count}`;
      return [200, valid];
    });
    const client = clientOf(t, server, {}, { login });
    t.same(await many(client), Array(10).fill(undefined));
    valid = 'expired';
    t.same(await many(client), Array(10).fill(undefined));
    t.equal(loginsOf(server), 2);
    await client.request({ ...GET, headers: { cookie: 'node=2' } });
    t.equal(server.requests.at(-1).headers.cookie, `token=${valid}; node=2`);
  });

  await t.test('a refused one is not tried again, and its echo is masked', async (t) => {
    const server = await serve(t, ({ body }) => [401, `wrong: ${body}`]);
    const client = clientOf(t, server, {}, { login });
    const errors = [...(await many(client)), ...(await many(client))];
    t.same(new Set(errors.map(({ code }) => code)), new Set(['HTTP_LOGIN']));
    t.equal(loginsOf(server), 1);
    t.match(errors[0].message, 'wrong: "[secret]"');
    t.notMatch(inspect(errors[0]), 'horse');
  });

  await t.test('one that met a broken server is', async (t) => {
    const server = await serve(t, (_, count) => (count === 1 ? [500] : [200, 'session-x']));
    const client = clientOf(t, server, { retries: 0 }, { login });
    await t.rejects(client.request(POST), { code: 'HTTP_STATUS' });
    t.equal((await client.request(POST)).status, 200);
  });

  await t.test('a token that never works is renewed once, and is masked', async (t) => {
    const server = await serve(t, ({ url, headers }) =>
      url === '/login' ? [200, 'useless-token'] : [401, headers.cookie],
    );
    await t.rejects(clientOf(t, server, {}, { login }).request(GET), {
      code: 'HTTP_LOGIN',
      message: /token=\[secret\]/,
    });
    t.equal(loginsOf(server), 2);
  });
});

t.test('TLS and proxies', async (t) => {
  const folder = scratchFolder(t);
  const issue = (name, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    execFileSync('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...more], {
      cwd: folder,
      stdio: 'ignore',
    });
    return { key: readFileSync(join(folder, `${name}.key`)), cert: readFileSync(join(folder, `${name}.pem`)) };
  };
  issue('ca');
  const signed = (name, address) =>
    issue(name, '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', `subjectAltName=${address}`);
  const caFile = join(folder, 'ca.pem');
  const server = await serve(t, () => [200, 'hello'], signed('right', 'IP:127.0.0.1'));
  const misnamed = await serve(t, () => [200], signed('wrong', 'DNS:other.test'));

  await t.rejects(clientOf(t, server).request(POST), { code: 'HTTP_TLS', hint: /targets\.shop\.caFile/ });
  t.equal((await clientOf(t, server, { caFile }).request(GET)).text, 'hello');
  await t.rejects(clientOf(t, misnamed, { caFile }).request(GET), {
    code: 'HTTP_TLS',
    hint: /name on the certificate/,
  });
  writeFileSync(join(folder, 'empty.pem'), 'nothing');
  t.throws(() => clientOf(t, server, { caFile: join(folder, 'empty.pem') }), { code: 'INVALID_FILES' });

  const tunnels = [];
  const proxyServer = createServer().on('connect', ({ url, headers }, socket) => {
    socket.on('error', () => socket.destroy());
    if (headers['proxy-authorization'] !== `Basic ${btoa('gate:p@ss/word')}`)
      return socket.end('HTTP/1.1 407 No\r\n\r\n');
    tunnels.push(url);
    const onward = connect(url.endsWith(`:${server.port}`) ? server.port : misnamed.port, '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(onward.on('error', () => socket.destroy())).pipe(socket);
  });
  const { port, stop } = await listen(t, proxyServer);
  const through = (password) => ({ caFile, proxy: `http://gate:${encodeURIComponent(password)}@127.0.0.1:${port}` });

  t.equal((await clientOf(t, server, through('p@ss/word')).request(GET)).text, 'hello');
  t.same(tunnels, [`127.0.0.1:${server.port}`]);
  t.notOk(server.requests.at(-1).headers['proxy-authorization']);
  await t.rejects(clientOf(t, misnamed, through('p@ss/word')).request(GET), { code: 'HTTP_TLS' });
  const refusal = await failureOf(clientOf(t, server, through('mistaken')).request(POST));
  t.match(refusal, { code: 'HTTP_PROXY', message: /407/ });
  t.notMatch(inspect([refusal, schema.parse({ url: '', ...through('mistaken') })], { depth: 5 }), /mistaken|Z2F0ZTp/);
  stop();
  await t.rejects(clientOf(t, server, through('p@ss/word')).request(POST), { code: 'HTTP_PROXY' });
});

t.test('which proxy is used', async (t) => {
  const environment = { ...process.env };
  t.teardown(() => {
    process.env = environment;
  });
  process.env = { HTTPS_PROXY: 'http://proxy.test:3128', NO_PROXY: '.inside.test' };
  const origins = ['https://smax.test', 'https://smax.inside.test', 'https://localhost'].map(
    (url) => proxyFor(url)?.origin,
  );
  t.strictSame(origins, ['http://proxy.test:3128', undefined, undefined]);
  t.equal(proxyFor('https://smax.test', false), undefined);
  t.same(proxyFor('https://localhost', { origin: 'http://own.test' }), { origin: 'http://own.test' });
  process.env = { HTTPS_PROXY: 'http://gate:12/34@proxy.test' };
  t.throws(() => proxyFor('https://smax.test'), { code: 'HTTP_PROXY', message: /^HTTPS_PROXY must be a URL/ });
  t.match(schema.safeParse({ url: '', proxy: 'proxy.test:3128' }).error.issues, [
    { path: ['proxy'], message: /must be a URL/ },
  ]);
});

t.test('an unknown name is put down to DNS', async (t) => {
  const error = Object.assign(new Error('getaddrinfo ENOTFOUND smax.test'), { code: 'ENOTFOUND' });
  const site = { service: 'SMAX', place: 'targets.smax', host: 'smax.test', call: 'GET /' };
  t.match(explainNetworkFailure(site, { why: 'error', sent: false, error }), {
    code: 'HTTP_DNS',
    hint: /targets\.smax\.url/,
  });
});
