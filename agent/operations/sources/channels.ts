import { z } from 'zod';
import { parseGiven } from '../../config/given-settings.js';
import { errorOfSource } from '../../health/source-troubles.js';
import type { Value } from '../../identity/types.js';
import { readModel } from '../../runtime/parts.js';
import type { SourceSlot } from '../../runtime/source-slot.js';
import { messageFields } from '../../sources/kafka/settings.js';
import { isChannelType } from '../../sources/kinds.js';
import { pairsDigest, pairsOf, refuseStraySpaces } from '../../sources/rabbitmq/pairs.js';
import { shapeFields } from '../../sources/rabbitmq/shape-settings.js';
import { streamFields } from '../../sources/stream/settings.js';
import { UsageError } from '../../support/errors.js';
import { isRow, isTooDeep, type Row } from '../../support/json.js';
import { name as sourceName } from '../../support/setting-fields.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { reportOf, showingProgress } from '../common/report.js';
import { screenChannel } from './screen-channel.js';

/** Settings as they would stand in the configuration, with references not yet filled in. */
const givenSettings = z.custom<Row>(
  (given) => isRow(given as Value) && !isTooDeep(given as Value),
  'must be an object',
);

type ChannelContext = Pick<Services, 'channels' | 'sources' | 'store' | 'config'>;

async function describeChannel({ channels, sources, store, config }: ChannelContext, slot: SourceSlot) {
  const { name, type } = slot;
  const settings = config.sources[name];
  const shape = settings?.type === 'rabbitmq' ? settings : undefined;
  return {
    name,
    type,
    configured: channels.isConfigured(name),
    paused: sources.pausedSince(name) !== undefined,
    failure: errorOfSource({ store, config }, name)?.message,
    details: await sources.facts(name),
    pairs: shape && pairsOf(shape),
    /** For `channel-reshape` to have as its `base`. */
    pairsDigest: shape && pairsDigest(shape),
  };
}

export type ShownChannel = Awaited<ReturnType<typeof describeChannel>>;

function settingsOfChannel({ config, sources }: Pick<Services, 'config' | 'sources'>, name: string) {
  const settings = config.sources[sources.require(name).name];
  if (settings?.type === 'rabbitmq' || settings?.type === 'kafka') return settings;
  throw new UsageError(`Source "${name}" is not a usable channel.`, { code: 'NOT_A_CHANNEL' });
}

export const channelOperations = {
  'channel-list': operation({
    input: z.strictObject({}),
    role: 'viewer',
    run: async (context: ChannelContext, _, call: Call<ShownChannel>) => {
      const channels = [...context.sources.values()].filter(({ type }) => isChannelType(type));
      await call.emit(await Promise.all(channels.map((slot) => describeChannel(context, slot))));
      return {};
    },
  }),
  'channel-create': operation({
    input: z.strictObject({ name: sourceName, settings: givenSettings.optional(), probe: z.boolean().default(false) }),
    role: 'admin',
    screen: screenChannel,
    run: async ({ channels, daemonLog, sources, isDaemon }, { name, settings, probe }) => {
      const slot = await channels.create(name, settings && { type: 'rabbitmq', ...settings }, { probe });
      daemonLog.info({ source: name }, `${name}: the channel was created.`);
      return { name, type: slot.type, details: slot.source.describe(sources.notes(name)), daemon: isDaemon };
    },
  }),
  'channel-reshape': operation({
    input: z.strictObject({
      name: z.string(),
      shift: givenSettings,
      default: givenSettings,
      base: z.string().optional(),
    }),
    role: 'admin',
    run: async ({ channels }, { name, base, ...pairs }) => ({
      name,
      pairsDigest: await channels.reshape(name, pairs, base),
    }),
  }),
  'channel-delete': operation({
    input: z.strictObject({ name: z.string(), keepQueue: z.boolean().default(false) }),
    role: 'admin',
    run: ({ activity, daemonLog, sync, channels, targets }, { name, keepQueue }, call: Call<never>) =>
      showingProgress(activity, call, async () => {
        const warnings: string[] = [];
        const warn = (warning: string) => {
          warnings.push(warning);
          daemonLog.warn({ source: name }, `${name}: ${warning}`);
        };
        const [removed, applied] = await sync.withAppliedRuns(name, () => channels.delete(name, { keepQueue, warn }));
        const jobs = applied.map(({ job }) => job);
        daemonLog.info({ source: name }, `${name}: the channel was deleted.`);
        // Its claims now stand below those of every source.
        await sync.catchUp();
        return { ...reportOf(jobs, await targets.deliverAll(), warnings), name, removed };
      }),
  }),
  /** What becomes of a message: with a channel's settings, with given ones, or with the given ones on top. */
  'channel-try': operation({
    input: z.strictObject({
      sample: z.string(),
      channel: z.string().optional(),
      settings: givenSettings.default({}),
      /** With no channel and no mapping, the message is only shaped, unless this has it read as native records. */
      asRecords: z.boolean().default(false),
    }),
    role: 'viewer',
    screen: screenChannel,
    run: async ({ config, sources, now, signal }, { sample, channel, asRecords, settings: given }) => {
      refuseStraySpaces(given);
      const known = channel === undefined ? undefined : settingsOfChannel({ config, sources }, channel);
      const kind = { type: z.enum(['rabbitmq', 'kafka']).default('rabbitmq'), topic: z.string().optional() };
      const schema = z.object({ ...kind, ...shapeFields, ...messageFields, ...streamFields(config.folder) });
      // The rest, such as the URL, plays no part, and so its references need not resolve.
      const relevant = Object.entries(given).filter(([key]) => Object.hasOwn(schema.shape, key));
      const parsed = parseGiven(schema, { organizationId: 'example', ...Object.fromEntries(relevant) }, config.folder);
      const overrides = Object.fromEntries(Object.entries(parsed).filter(([key]) => Object.hasOwn(given, key)));
      const settings = { ...parsed, ...known, ...overrides };
      const model = known || settings.mapping || asRecords ? readModel(config) : undefined;
      const { trySample } = await import('../../authoring/try-message.js');
      return trySample(sample, { channel: channel ?? 'sample', settings, model, time: now(), signal });
    },
  }),
};

const setPaused = (paused: boolean) =>
  operation({
    input: z.strictObject({ source: z.string() }),
    role: 'admin',
    run: async ({ sources, daemonLog }, { source }) => {
      if (await sources.setPaused(source, paused))
        daemonLog.info({ source }, `${source}: ${paused ? 'paused' : 'resumed'}.`);
      return { source, paused };
    },
  });

export const pauseOperations = { 'source-pause': setPaused(true), 'source-resume': setPaused(false) };
