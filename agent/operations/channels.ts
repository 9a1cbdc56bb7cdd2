import { z } from 'zod';
import type { CompleteRun } from '../../staging/types.js';
import { name as sourceName } from '../config/schema.js';
import type { Agent } from '../daemon/agent.js';
import { notesOf } from '../daemon/source-host.js';
import type { SourceSlot } from '../daemon/source-slot.js';
import type { Value } from '../identity/types.js';
import { failureOfSource } from '../monitoring/source-failures.js';
import { isRow, isTooDeep, type Row } from '../sources/file/json-row.js';
import { isChannelType, type SourceSettings } from '../sources/kinds.js';
import type { Job } from '../state/job.js';
import { type Call, operation } from './operation.js';
import { deliverAll, reportOf, showingProgress } from './report.js';
import { factsOf } from './status.js';

/** As they would stand in the configuration, references included. */
export const givenSettings = z.custom<Row>(
  (given) => isRow(given as Value) && !isTooDeep(given as Value),
  'must be an object',
);

/** As the configuration spells them. Only a RabbitMQ channel has any. */
function pairsOf(settings: SourceSettings | undefined) {
  if (settings?.type !== 'rabbitmq') return undefined;
  return {
    shift: Object.fromEntries(settings.shift.map(({ from, to }) => [from.join('/'), to.join('.')])),
    default: Object.fromEntries(settings.default.map(({ at, value }) => [at.join('.'), value])),
  };
}

async function describeChannel(agent: Agent, slot: SourceSlot) {
  const { name, type } = slot;
  return {
    name,
    type,
    configured: agent.channels.isConfigured(name),
    paused: agent.pausedSince(name) !== undefined,
    failure: failureOfSource(agent, name)?.message,
    details: await factsOf(agent, slot),
    pairs: pairsOf(agent.config.sources[name]),
  };
}

export type ShownChannel = Awaited<ReturnType<typeof describeChannel>>;

export const channelList = operation(z.strictObject({}), async (agent, _, call: Call<ShownChannel>) => {
  const channels = [...agent.sources.values()].filter(({ type }) => isChannelType(type));
  await call.emit(await Promise.all(channels.map((slot) => describeChannel(agent, slot))));
  return {};
});

export const channelCreate = operation(
  z.strictObject({ name: sourceName, settings: givenSettings.optional() }),
  async (agent, { name, settings }) => {
    const slot = await agent.channels.create(name, settings && { type: 'rabbitmq', ...settings });
    if (agent.isDaemon) agent.log.info({ source: name }, `${name}: the channel was created.`);
    return { name, type: slot.type, details: slot.source.describe(notesOf(agent.store, name)), daemon: agent.isDaemon };
  },
);

export const channelReshape = operation(
  z.strictObject({ name: z.string(), shift: givenSettings, default: givenSettings }),
  async (agent, { name, ...pairs }) => {
    await agent.channels.reshape(name, pairs);
    return { name };
  },
);

export const channelDelete = operation(
  z.strictObject({ name: z.string(), keepQueue: z.boolean().default(false) }),
  (agent, { name, keepQueue }, call: Call<never>) =>
    showingProgress(agent, call.progress, async () => {
      const jobs: Job[] = [];
      const collect = ({ source }: CompleteRun, job: Job) => source === name && jobs.push(job);
      const warnings: string[] = [];
      const warn = (warning: string) => {
        warnings.push(warning);
        if (agent.isDaemon) agent.log.warn({ source: name }, `${name}: ${warning}`);
      };
      agent.on('run', collect);
      const removed = await agent.channels.delete(name, { keepQueue, warn }).finally(() => agent.off('run', collect));
      if (agent.isDaemon) agent.log.info({ source: name }, `${name}: the channel was deleted.`);
      // Its claims now stand below those of every source.
      await agent.catchUp();
      return { ...reportOf(jobs, await deliverAll(agent), warnings), name, removed };
    }),
);
