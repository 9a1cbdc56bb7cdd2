import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { connect } from 'amqplib';
import { eventually } from './command.js';
import { reservePorts } from './ports.js';
import { scratchFolder } from './scratch.js';

/** The command on the path would switch to the system's own user and node. The variable lets another version be tried. */
const SERVER = process.env.RABBITMQ_SERVER ?? '/usr/lib/rabbitmq/bin/rabbitmq-server';
const USER = 'bridge';
/** With the characters that a careless reading of the URL would trip over. */
const PASSWORD = 'rabbit/pa55@word';

/** It ends even if the test is killed. */
function launch(command, options) {
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], options);
  const closed = once(child, 'close');
  return {
    child,
    stop(signal) {
      child.kill(signal);
      return closed;
    },
  };
}

function makeCertificates(folder) {
  const [caFile, caKey, certFile, keyFile] = ['ca.pem', 'ca.key', 'cert.pem', 'cert.key'].map((file) =>
    join(folder, file),
  );
  const issue = (name, out, keyout, ...more) => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ');
    execFileSync('openssl', [...request, '-out', out, '-keyout', keyout, ...more], { stdio: 'ignore' });
  };
  issue('authority', caFile, caKey);
  const extensions = ['subjectAltName=IP:127.0.0.1', 'basicConstraints=CA:FALSE'].flatMap((text) => ['-addext', text]);
  issue('rabbit', certFile, keyFile, '-CA', caFile, '-CAkey', caKey, ...extensions);
  return { caFile, certFile, keyFile };
}

const bytesOf = (message) =>
  Buffer.isBuffer(message) ? message : Buffer.from(typeof message === 'string' ? message : JSON.stringify(message));

/** One private node of Debian's RabbitMQ, on loopback. */
class RabbitMq {
  password = PASSWORD;
  #env;
  #server;
  #connection;
  #projects = 0;

  constructor(env, { plain, tls }, certificates) {
    this.#env = env;
    this.port = plain;
    this.url = `amqp://${USER}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${plain}`;
    /** This listener has a private authority, and wants a certificate of its clients. */
    this.tlsSettings = { url: `amqps://${USER}:${PASSWORD}@127.0.0.1:${tls}`, ...certificates };
  }

  /** Also after `stop`, with the same ports and data. */
  async start() {
    this.#server = launch([SERVER], { env: this.#env, cwd: this.#env.HOME });
    const { child } = this.#server;
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (data) => {
        output += data;
      });
    }
    this.#connection = await eventually(() => {
      if (child.exitCode !== null) throw new Error(`RabbitMQ ended with ${child.exitCode}: ${output}`);
      return connect(this.url, { noDelay: true }).catch(() => false);
    }, 'RabbitMQ answers');
    this.#connection.on('error', () => {});
  }

  async stop(signal = 'SIGTERM') {
    await this.#connection?.close().catch(() => {});
    await this.#server?.stop(signal);
  }

  async restart(signal) {
    await this.stop(signal);
    await this.start();
  }

  /** Runs `rabbitmqctl` on this node. */
  control(...command) {
    const env = { ...this.#env, RABBITMQ_CTL_ERL_ARGS: this.#env.RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS };
    return promisify(execFile)(join(dirname(SERVER), 'rabbitmqctl'), command, { env });
  }

  /** The settings of a channel in a project that no other test uses. */
  project() {
    return {
      type: 'rabbitmq',
      url: this.url,
      organizationId: 'acme',
      projectId: `p${++this.#projects}`,
      projectName: 'ops',
    };
  }

  /** Makes a channel's exchange and queue, as an administrator who wants a certain kind of queue would. */
  declare({ exchange, queue }, queueArguments, exchangeType = 'direct') {
    return this.withChannel(async (channel) => {
      await channel.assertExchange(exchange, exchangeType);
      await channel.assertQueue(queue, { arguments: queueArguments });
      await channel.bindQueue(queue, exchange, queue);
    });
  }

  /** Lends an amqplib channel with confirms. */
  async withChannel(use) {
    const channel = await this.#connection.createConfirmChannel();
    channel.on('error', () => {});
    try {
      return await use(channel);
    } finally {
      await channel.close().catch(() => {});
    }
  }

  /** Persistent, and confirmed. What is neither text nor bytes is sent as JSON. */
  publish({ exchange, queue }, messages) {
    return this.withChannel(async (channel) => {
      for (const message of messages) {
        if (!channel.publish(exchange, queue, bytesOf(message), { persistent: true })) await once(channel, 'drain');
      }
      await channel.waitForConfirms();
    });
  }

  /** `{ messageCount, consumerCount }`, or `undefined` if there is no such queue. */
  queue(name) {
    return this.#find((channel) => channel.checkQueue(name));
  }

  async hasExchange(name) {
    return (await this.#find((channel) => channel.checkExchange(name))) !== undefined;
  }

  #find(check) {
    return this.withChannel(check).catch((error) => (error.code === 404 ? undefined : Promise.reject(error)));
  }
}

/** The exchange and queue of a project channel. */
export const namesOf = (channel, { organizationId, projectId, projectName }) => ({
  exchange: `${organizationId}.${projectId}.${projectName}.exchange`,
  queue: `${organizationId}.${projectId}.${channel}.queue`,
});

/** `t` needs only `teardown`. */
export async function startRabbitMq(t) {
  const folder = scratchFolder(t);
  const [plain, tls, mapper, distribution] = await reservePorts();
  const certificates = makeCertificates(folder);
  const file = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const settings = [
    `listeners.tcp.1 = 127.0.0.1:${plain}`,
    `listeners.ssl.1 = 127.0.0.1:${tls}`,
    `ssl_options.cacertfile = ${certificates.caFile}`,
    `ssl_options.certfile = ${certificates.certFile}`,
    `ssl_options.keyfile = ${certificates.keyFile}`,
    'ssl_options.verify = verify_peer',
    'ssl_options.fail_if_no_peer_cert = true',
    `default_user = ${USER}`,
    `default_pass = ${PASSWORD}`,
    // So that a test can have a declaration refused.
    'default_permissions.configure = ^(?!.*forbidden).*',
    'default_permissions.read = .*',
    'default_permissions.write = .*',
  ];
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: folder,
    ERL_EPMD_PORT: mapper,
    RABBITMQ_NODENAME: 'test@localhost',
    RABBITMQ_DIST_PORT: distribution,
    RABBITMQ_CONF_ENV_FILE: join(folder, 'none'),
    RABBITMQ_CONFIG_FILE: file('rabbitmq.conf', `${settings.join('\n')}\n`),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('plugins', '[].\n'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
      '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none',
    // The script then becomes the Erlang machine, so that our signals reach that.
    RUNNING_UNDER_SYSTEMD: 'true',
  };
  const portMapper = launch(['epmd', '-address', '127.0.0.1', '-port', String(mapper)], { stdio: 'ignore' });
  const broker = new RabbitMq(env, { plain, tls }, certificates);
  const end = async () => {
    await broker.stop('SIGKILL');
    await portMapper.stop('SIGKILL');
    rmSync(folder, { recursive: true, force: true });
  };
  t.teardown(end);
  // An error at the top of a test file runs no teardown.
  await broker.start().catch((error) => end().then(() => Promise.reject(error)));
  return broker;
}
