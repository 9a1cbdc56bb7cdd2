import { join } from 'node:path';
import { parseGiven } from '../config/given-settings.js';
import { type Config, requireResolved } from '../config/load-config.js';
import { probeRestProxy } from '../events/bus/rest-proxy-bus.js';
import { BUS_PLACE } from '../events/bus/settings.js';
import { probeCallback } from '../events/callbacks/callbacks.js';
import { probeSmtp } from '../events/escalation/mailer.js';
import type { Model } from '../identity/model.js';
import { probeKafka } from '../kafka/probe.js';
import { intakeTokenFile, readTokenFile } from '../runtime/data-folder.js';
import { readModel } from '../runtime/parts.js';
import {
  channelSettings,
  createSource,
  findSourceKind,
  isChannelType,
  type SourceSettings,
  sourceKindOf,
} from '../sources/kinds.js';
import { EventState } from '../state/event-state.js';
import type { ChannelRecord } from '../state/records.js';
import type { ReadOnlyStore } from '../state/state-store.js';
import type { Probe } from '../support/probe.js';
import { createTarget, targetKindOf } from '../targets/kinds.js';
import { type Check, type Finding, runCheck, skipped, withFindings } from './check.js';
import { probeApi, probeDataDir } from './local-probes.js';

/** What `doctor` needs from the store, read beforehand so that the store can be closed while the probes run. */
export interface Stored {
  channels: Map<string, ChannelRecord>;
  /** The origins of the listeners' URLs. Their paths may hold tokens. */
  origins: Set<string>;
  /** By place, the `locationNote` of each source and target. */
  locations: Map<string, unknown>;
  findings: Finding[];
}

export async function storedIn(store: ReadOnlyStore | undefined, config: Config): Promise<Stored> {
  const stored: Stored = { channels: new Map(), origins: new Set(), locations: new Map(), findings: [] };
  if (!store) return stored;
  const state = store.live();
  const types = new Map<string, unknown>(Object.entries(config.sources).map(([name, { type }]) => [name, type]));
  for await (const [name, record] of state.channels.entries()) {
    stored.channels.set(name, record);
    if (record.kind === 'created' && !types.has(name)) types.set(name, record.settings.type);
  }
  for (const [name, type] of types) {
    const note = findSourceKind(type)?.locationNote;
    if (note) stored.locations.set(`sources.${name}`, state.sourceNotes(name).get(note));
  }
  for (const [name, settings] of Object.entries(config.targets)) {
    const note = targetKindOf(settings).locationNote;
    if (note) stored.locations.set(`targets.${name}`, state.targetNotes(name).get(note));
  }
  for await (const [, { callback }] of new EventState(store).listeners.entries()) {
    stored.origins.add(new URL(callback).origin);
  }
  return stored;
}

/** Checks this machine, then every connection at once. It changes nothing. */
export async function examine(config: Config, stored: Stored, { isDaemon }: { isDaemon: boolean }): Promise<Check[]> {
  const requireFilled = (place: string) => requireResolved(config, (path) => isBelow(path, place));
  let model: Model | undefined;
  const local = await Promise.all([
    runCheck('dataDir', async ({ log }) => probeDataDir(config.dataDir, log)),
    runCheck('http', async ({ log }) => {
      requireFilled('http');
      if (!config.http.token) readTokenFile(join(config.dataDir, 'token'));
      return probeApi(config.http, isDaemon, log);
    }),
    runCheck('model', async () => {
      model = readModel(config);
      return `${config.model} is valid.`;
    }),
  ]);
  if (!model) return [...local, skipped('connections', 'They need the model.')];

  const remote = probesOf(config, stored, model).map(([place, probe]) => {
    if (stored.findings.some((known) => known.place === place && known.forbidsProbe))
      return skipped(place, 'It hangs.');
    const gap = config.unresolved.find(({ path }) => isBelow(path, place));
    const [section, name = ''] = gap?.path ?? [];
    if (gap && section === 'targets' && config.targets[name]?.paused) return skipped(place, `Paused; ${gap.message}.`);
    return runCheck(place, async (context) => {
      requireFilled(place);
      return probe(context);
    });
  });
  return withFindings([...local, ...(await Promise.all(remote))], stored.findings);
}

const isBelow = (path: (string | number)[], place: string): boolean =>
  path.some((_, depth) => path.slice(0, depth + 1).join('.') === place);

function probesOf(config: Config, { channels, origins, locations }: Stored, model: Model): [place: string, Probe][] {
  const { folder, events, escalation } = config;
  const probes = new Map<string, Probe>();
  const addSource = (name: string, settingsOf: () => SourceSettings) =>
    probes.set(`sources.${name}`, async (context) => {
      const [settings, location] = [settingsOf(), locations.get(context.place)];
      // Making one checks its mapping and its TLS files.
      const source = await createSource(name, settings, model, folder);
      await source.close();
      if (source.intake && !source.intake.token) readTokenFile(intakeTokenFile(config.dataDir, name));
      return sourceKindOf(settings).probe(settings, { ...context, name, model, location });
    });
  for (const [name, settings] of Object.entries(config.sources)) {
    if (channels.get(name)?.kind !== 'deleted' || !isChannelType(settings.type)) addSource(name, () => settings);
  }
  for (const [name, record] of channels) {
    if (record.kind !== 'created' || Object.hasOwn(config.sources, name)) continue;
    addSource(name, () => parseGiven(channelSettings(folder), record.settings, folder));
  }
  for (const [name, settings] of Object.entries(config.targets)) {
    probes.set(`targets.${name}`, async (context) => {
      await (await createTarget(name, settings, model)).close();
      return targetKindOf(settings).probe(settings, { ...context, model, location: locations.get(context.place) });
    });
  }
  const { oidc } = config;
  if (oidc) {
    probes.set('oidc', async () => {
      const provider = new (await import('../http/oidc.js')).OidcClient(oidc);
      await provider.discover().finally(() => provider.close());
      return `${oidc.issuer} answers. It must know the redirect URI ${provider.redirectUri}`;
    });
  }
  const { bus, callbacks } = events;
  if (bus) {
    probes.set(BUS_PLACE, (context) =>
      bus.type === 'kafka' ? probeKafka(bus, context) : probeRestProxy(bus, context),
    );
  }
  const { smtp, people } = escalation;
  if (smtp) probes.set('escalation.smtp', (context) => probeSmtp(smtp, context));
  for (const [name, { webhook }] of Object.entries(people)) {
    if (webhook) probes.set(`escalation.people.${name}`, (context) => probeCallback(webhook, callbacks, context));
  }
  for (const origin of origins)
    probes.set(`listener ${origin}`, (context) => probeCallback(origin, callbacks, context));
  return [...probes];
}
