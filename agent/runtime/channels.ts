import { z } from 'zod';
import { Mutex } from '../../staging/mutex.js';
import { connectionDigestOf, parseGiven, withoutSecrets } from '../config/given-settings.js';
import { type Config, differencesOf } from '../config/load-config.js';
import { InvalidMapping } from '../mapping/mapping.js';
import type { RunReader, Source, StreamSource } from '../sources/common/source.js';
import {
  channelSettings,
  createSource,
  createUncheckedSource,
  isChannelType,
  type SourceSettings,
  sourceKindOf,
} from '../sources/kinds.js';
import { pairsDigest, refuseStraySpaces } from '../sources/rabbitmq/pairs.js';
import type { ChannelRecord } from '../state/records.js';
import { State } from '../state/state.js';
import type { Store } from '../state/store.js';
import { BridgeError, describeError, InvalidFiles, UsageError } from '../support/errors.js';
import type { Row } from '../support/json.js';
import { sourceFields } from '../support/setting-fields.js';
import type { SourcePolicy } from '../sync/core/context.js';
import { heldItemOf } from '../sync/core/held-run.js';
import { checkScripts, readModel, slotOf } from './parts.js';
import type { Environment, Runtime } from './runtime.js';
import { SourceSlot } from './source-slot.js';
import { policyOf } from './sources.js';

/** `store` is the sources' writer. */
type ChannelsParts = Pick<Runtime, 'sources' | 'sync' | 'unreadable'> & { store: Store };

/** Adds stream sources to an open agent and takes them away, and has the store remember that. */
export class Channels {
  readonly #environment: Environment;
  readonly #parts: ChannelsParts;
  /** As the file has them. */
  readonly #configured: ReadonlyMap<string, SourceSettings>;
  readonly #mutex = new Mutex();
  /** For each created channel: the digest of its connection as it was last read. */
  readonly #connections = new Map<string, string>();
  /** The created channels that could not be made. */
  readonly #unusable = new Set<string>();

  constructor(environment: Environment, parts: ChannelsParts) {
    this.#environment = environment;
    this.#parts = parts;
    this.#configured = new Map(Object.entries(environment.config.sources));
  }

  /** Does again what earlier calls did. An edit of the file outranks them. */
  async restore(): Promise<void> {
    const created: [name: string, at: number, given: Row][] = [];
    for await (const [name, record] of this.#environment.store.live().channels.entries()) {
      const type = this.#configured.get(name)?.type;
      if (record.kind === 'created' && type === undefined) created.push([name, record.at, record.settings]);
      else if (record.kind === 'deleted' && type && isChannelType(type))
        await this.#detach(this.#parts.sources.require(name));
      else await this.#record(name, undefined);
    }
    for (const [name, , given] of created.sort((a, b) => a[1] - b[1])) await this.#restoreCreated(name, given);
  }

  /** For a reload: throws if a created channel that `former` runs cannot be made from its files as they are now. */
  async requireStillUsable(former: Channels): Promise<void> {
    for (const name of former.#connections.keys()) {
      const slot = former.#parts.sources.get(name);
      if (!slot || this.#configured.has(name) || former.#unusable.has(name)) continue;
      // A script that is broken already is no worse after the reload.
      const create = await checkScripts([slot]).then(
        () => createSource,
        () => createUncheckedSource,
      );
      const source = await this.#sourceOfRecord(name, create).catch((cause) => {
        if (!(cause instanceof UsageError)) throw cause;
        const message = `The channel "${name}" could no longer be used: ${cause.message}`;
        throw new UsageError(message, { code: cause.code, hint: cause.hint, cause });
      });
      await source.close();
    }
  }

  /** The created channels whose passwords have changed since they were read. */
  outdated(): string[] {
    const { config, store } = this.#environment;
    return [...this.#connections].flatMap(([name, known]) => {
      const record = store.live().channels.get(name);
      return record?.kind === 'created' && connectionDigestOf(record.settings, config.folder) !== known ? name : [];
    });
  }

  isConfigured(name: string): boolean {
    return this.#configured.has(name);
  }

  warnings(): string[] {
    return [...this.#configured.keys()]
      .filter((name) => !this.#parts.sources.has(name))
      .map(
        (name) => `the channel "${name}" is deleted; take it out of the configuration, or run "channel create ${name}"`,
      );
  }

  /** Without settings, it brings back a deleted channel of the configuration. With `probe`, it is kept only if it can be read now. */
  create(name: string, given: Row | undefined, { probe = false } = {}): Promise<SourceSlot> {
    return this.#mutex.runExclusive(async () => {
      const { config, folder, signal, now, log } = this.#environment;
      const settings = this.#settingsFor(name, given);
      if (given) refuseStraySpaces(given);
      const model = readModel(config);
      const source: StreamSource = await createSource(name, settings, model, config.folder);
      const keep = () => {
        const kept = given && withoutSecrets(given, settings, (key, secret) => folder.keepSecret(name, key, secret));
        return this.#record(name, kept && { kind: 'created', at: now(), settings: kept });
      };
      try {
        // To establish a channel is to try its broker.
        if (probe && !source.establish)
          await sourceKindOf(settings).probe(settings, {
            name,
            place: `sources.${name}`,
            model,
            location: undefined,
            log,
            signal,
          });
        await (source.establish?.({ signal, notes: this.#parts.sources.notes(name) }, keep) ?? keep());
      } catch (error) {
        folder.forgetSecrets(name);
        await source.close();
        throw error;
      }
      const slot = given
        ? new SourceSlot({ name, type: settings.type }, source, () => this.#sourceOfRecord(name))
        : slotOf(name, settings, source, config);
      config.sources[name] = settings;
      this.#attach(slot, settings);
      return slot;
    });
  }

  /**
   * Replaces the pairs of a channel that `create` made, unless their digest is no longer `base`. They apply to every
   * message that is mapped from now on. Resolves to their new digest.
   */
  reshape(name: string, pairs: Record<'shift' | 'default', Row>, base?: string): Promise<string> {
    return this.#mutex.runExclusive(async () => {
      const { config, store, log } = this.#environment;
      const slot = this.#parts.sources.require(name);
      const record = store.live().channels.get(name);
      if (record?.kind !== 'created') {
        const hint = 'Change its pairs there, and run "reload".';
        throw new UsageError(`"${name}" has its settings in the configuration.`, { code: 'CONFIGURED', hint });
      }
      const digestOf = (given: Row) => {
        const parsed = parseGiven(channelSettings(config.folder), given, config.folder);
        if (parsed.type === 'rabbitmq') return pairsDigest(parsed);
        throw new UsageError(`"${name}" reads a Kafka topic, and so has no pairs.`, { code: 'NO_PAIRS' });
      };
      if (base !== undefined && base !== digestOf(record.settings)) {
        const message = `The pairs of "${name}" have been changed since you opened them.`;
        throw new UsageError(message, { code: 'CONFLICT', hint: 'Nothing was saved.' });
      }
      const settings = { ...record.settings, ...pairs };
      const digest = digestOf(settings);
      refuseStraySpaces(pairs);
      await this.#record(name, { ...record, settings });
      await slot.refresh(log, { force: true });
      return digest;
    });
  }

  /** Resolves to what it removed at the broker. If it fails or is killed, the channel stays. */
  delete(name: string, { keepQueue, warn }: { keepQueue: boolean; warn(warning: string): void }): Promise<string[]> {
    return this.#mutex.runExclusive(async () => {
      const { sources, store } = this.#parts;
      const slot = sources.require(name);
      if (!isChannelType(slot.type)) {
        const hint = `Take it out of the configuration, and see "source remove".`;
        throw new UsageError(`Source "${name}" reads no queue or topic.`, { code: 'NOT_A_CHANNEL', hint });
      }
      return slot.suspended(async () => {
        await this.#applyRuns(name);
        const source: StreamSource = slot.source;
        const removed = (!keepQueue && (await source.dismantle?.(sources.host(name), warn))) || [];
        await this.#applyRuns(name);
        const state = new State(store);
        state.sourcePauses.delete(name);
        state.sourceFailures.delete(name);
        await this.#record(name, this.isConfigured(name) ? { kind: 'deleted' } : undefined, state);
        await this.#detach(slot);
        return removed;
      });
    });
  }

  #settingsFor(name: string, given: Row | undefined): SourceSettings {
    const { config } = this.#environment;
    if (this.#parts.sources.has(name))
      throw new UsageError(`There is a source "${name}" already.`, { code: 'NAME_TAKEN' });
    const configured = this.#configured.get(name);
    if (!configured) return parseGiven(channelSettings(config.folder), given ?? { type: 'rabbitmq' }, config.folder);
    if (!given) return configured;
    throw new UsageError(`The configuration has settings for "${name}".`, {
      code: 'NAME_TAKEN',
      hint: 'Give none to bring that channel back, or take it out of the configuration and run "reload".',
    });
  }

  async #sourceOfRecord(name: string, create = createSource): Promise<Source> {
    const { config, store } = this.#environment;
    const record = store.live().channels.get(name);
    if (record?.kind !== 'created') throw new UsageError(`The channel "${name}" is deleted.`, { code: 'NOT_FOUND' });
    const settings = parseGiven(channelSettings(config.folder), record.settings, config.folder);
    config.sources[name] = settings;
    const source = await create(name, settings, readModel(config), config.folder);
    this.#connections.set(name, connectionDigestOf(record.settings, config.folder));
    this.#unusable.delete(name);
    return source;
  }

  async #restoreCreated(name: string, given: Row): Promise<void> {
    const { folder } = this.#environment.config;
    const create = () => this.#sourceOfRecord(name);
    const source = await this.#sourceOfRecord(name, createUncheckedSource).catch(async (error) => {
      if (!(error instanceof UsageError)) throw error;
      this.#connections.set(name, connectionDigestOf(given, folder));
      this.#unusable.add(name);
      return unusableSource(error);
    });
    // Apart from the rest, so that its values keep their rank even while its password is missing.
    const standing = Object.fromEntries(Object.entries(given).filter(([key]) => Object.hasOwn(sourceFields, key)));
    const policy = parseGiven(z.object(sourceFields), standing, folder);
    this.#attach(new SourceSlot({ name, type: String(given.type) }, source, create), policy);
  }

  /** Once the channel is gone, nothing could read them. */
  async #applyRuns(name: string): Promise<void> {
    await this.#parts.sync.catchUp();
    const stuck = this.#parts.unreadable.get(name);
    const why = stuck ? describeError(stuck.error) : heldItemOf(new State(this.#parts.store), name)?.reason;
    if (why === undefined) return;
    const message = `The channel stays, since one of its runs has not taken effect: ${why}`;
    throw new BridgeError(message, { code: 'SOURCE_WAITS' });
  }

  async #record(name: string, record: ChannelRecord | undefined, state = new State(this.#parts.store)): Promise<void> {
    state.channels.put(name, record);
    await state.commit();
    const { config, folder } = this.#environment;
    if (record?.kind !== 'created') {
      this.#connections.delete(name);
      this.#unusable.delete(name);
      folder.forgetSecrets(name);
    } else if (!this.#connections.has(name))
      this.#connections.set(name, connectionDigestOf(record.settings, config.folder));
  }

  #attach(slot: SourceSlot, policy: SourcePolicy): void {
    const { policies } = this.#parts.sources.set(slot.name, slot);
    policies.set(slot.name, policyOf(policy, true));
    // The order breaks ties of priority, so it must be the one that the next start arrives at.
    const order = new Set([...this.#configured.keys(), ...policies.keys()]);
    for (const name of order) {
      const known = policies.get(name);
      policies.delete(name);
      if (known) policies.set(name, known);
    }
    this.#environment.activity.emit('source', slot.name);
  }

  async #detach(slot: SourceSlot): Promise<void> {
    const { name } = slot;
    this.#parts.sources.delete(name);
    this.#parts.sources.policies.delete(name);
    delete this.#environment.config.sources[name];
    slot.remove();
    await slot.source.close();
  }
}

/** The places whose saved settings or secrets are not those that an agent is using. */
export function changesSince({ config, channels }: Pick<Runtime, 'config' | 'channels'>, saved: Config): string[] {
  return [...new Set([...differencesOf(config, saved), ...channels.outdated().map((name) => `sources.${name}`)])];
}

function filesOf(error: UsageError): readonly string[] {
  if (error instanceof InvalidMapping) return error.files;
  return error instanceof InvalidFiles ? error.problems.map(({ file }) => file) : [];
}

/**
 * Stands in for a created channel whose mapping or password is no longer there. Its settings are in the store, so were
 * it to stop the agent, as a wrong configuration does, no command could delete it.
 */
function unusableSource(cause: UsageError): StreamSource {
  const message = `The channel cannot be used, and its messages wait: ${describeError(cause)}`;
  const refuse = (): never => {
    throw new UsageError(message, { code: cause.code, cause });
  };
  const reader: RunReader = { version: '', feeds: [], outputs: [], feedsOf: async () => refuse(), read: refuse };
  return {
    files: filesOf(cause),
    reader: () => reader,
    push: async () => refuse(),
    serve: async (host) => host.report(message),
    dismantle: async () => refuse(),
    describe: () => ({ unusable: describeError(cause) }),
    async close() {},
  };
}
