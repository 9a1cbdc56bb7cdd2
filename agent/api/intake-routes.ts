import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { decodeBuffer } from 'encoding-sniffer';
import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify';
import type { Services } from '../operations/common/operation.js';
import { generatedIntakeToken } from '../runtime/data-folder.js';
import { createIntakeHost, type IntakeContext } from '../runtime/intake-host.js';
import type { SourceSlot } from '../runtime/source-slot.js';
import { badRequest, type Intake, Refusal } from '../sources/common/intake.js';
import { messageOf, UsageError } from '../support/errors.js';
import { redact, type Secret } from '../support/secrets.js';
import { isAbort } from './wire.js';

type Context = IntakeContext & Pick<Services, 'config' | 'daemonLog'>;

/** Serves `/intake/SOURCE` for each source that takes posts. Its token opens these routes and no others. */
export async function addIntakeRoutes(
  app: FastifyInstance,
  context: Context,
  apiToken: Secret | undefined,
): Promise<void> {
  const owners = new Map([[apiToken?.reveal(), 'http.token']]);
  for (const slot of context.sources.values()) {
    const { name, source } = slot;
    const { intake } = source;
    if (!intake) continue;
    const { token, file } = intake.token
      ? { token: intake.token, file: undefined }
      : generatedIntakeToken(context.config.dataDir, name);
    const owner = owners.get(token.reveal());
    if (owner) {
      const hint = 'Give each a token of its own, or leave it out to have one generated.';
      throw new UsageError(`sources.${name}.token is the same as ${owner}.`, { code: 'SHARED_TOKEN', hint });
    }
    owners.set(token.reveal(), `sources.${name}.token`);
    await app.register(async (scope) => addSourceRoutes(scope, context, slot, intake, token));
    const whereabouts = file ? `, with the token in ${file}` : '';
    context.daemonLog.info({ source: name }, `${name}: takes posts at /intake/${name}${whereabouts}`);
  }
}

type WithParameters = Record<'Params' | 'Querystring', Record<string, unknown>>;

function addSourceRoutes(scope: FastifyInstance, context: Context, slot: SourceSlot, intake: Intake, token: Secret) {
  const host = createIntakeHost(context, slot.name);
  const base = `/intake/${slot.name}`;
  const options = {
    config: { intake: { source: slot.name, token }, action: 'intake-post', isFrequent: true },
    bodyLimit: intake.maxBodyBytes,
  };
  // Scripts send whatever type their client picks, so only the content counts.
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_, body, done) => done(null, body));

  scope.setErrorHandler((error: FastifyError, _, reply) => {
    const refusal = asRefusal(error, intake);
    if (!refusal) throw error;
    const { status, code, hint } = refusal;
    const message = redact(refusal.message);
    host.log.warn(`${slot.name}: refused a call. ${message}`);
    return reply.code(status).headers(refusal.headers).send({ error: { code, message, hint } });
  });

  intake.routes.forEach((route, at) => {
    scope.route<WithParameters>({
      ...options,
      method: [...route.methods],
      url: base + route.path,
      async handler(request: FastifyRequest<WithParameters>) {
        const call = { parameters: { ...request.query, ...request.params }, text: await textOf(request, intake) };
        return (slot.source.intake?.routes[at] ?? route).answer(call, host);
      },
    });
  });
  scope.all(`${base}/*`, options, async () => {
    const calls = intake.routes.map(({ methods, path }) => `${methods.join('|')} ${base}${path}`);
    throw new Refusal(404, 'NOT_FOUND', 'This source has no such call.', `It has: ${calls.join(', ')}.`);
  });
}

function asRefusal(error: FastifyError, { maxBodyBytes }: Intake): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (isAbort(error)) return new Refusal(503, 'STOPPED', 'The agent is stopping.', 'Send the call again.');
  if (error.code !== 'FST_ERR_CTP_BODY_TOO_LARGE' && error.code !== 'ERR_BUFFER_TOO_LARGE') return undefined;
  const message = `The body is larger than ${maxBodyBytes / 1e6} MB, as sent or unzipped.`;
  return new Refusal(413, 'BODY_TOO_LARGE', message, "Send smaller chunks, or raise the source's maxBodyMegabytes.");
}

async function textOf({ body, headers }: FastifyRequest, { maxBodyBytes }: Intake): Promise<string> {
  const sent = Buffer.isBuffer(body) ? body : Buffer.alloc(0);
  const encoding = headers['content-encoding']?.toLowerCase() ?? 'identity';
  if (encoding !== 'identity' && encoding !== 'gzip') {
    throw new Refusal(415, 'UNSUPPORTED_ENCODING', 'Content-Encoding must be "gzip" or absent.');
  }
  // Read as text, either of these would be a run of rejected lines.
  if (headers['content-type']?.startsWith('multipart/')) {
    throw new Refusal(
      415,
      'UNSUPPORTED_TYPE',
      'The body is a form.',
      'Send the file itself: curl --data-binary @FILE.',
    );
  }
  if (encoding === 'identity' && sent[0] === 0x1f && sent[1] === 0x8b) {
    throw badRequest('The body is zipped.', 'Send the header "Content-Encoding: gzip".');
  }
  const bytes = encoding === 'gzip' ? await unzip(sent, maxBodyBytes) : sent;
  return decodeBuffer(bytes, { transportLayerEncodingLabel: 'utf-8' });
}

const unzip = (zipped: Buffer, maxOutputLength: number): Promise<Buffer> =>
  promisify(gunzip)(zipped, { maxOutputLength }).catch((error: NodeJS.ErrnoException) => {
    throw error.code?.startsWith('Z_') ? badRequest(`The body is not valid gzip: ${messageOf(error)}.`) : error;
  });
