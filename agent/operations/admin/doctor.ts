import type { Staging } from '../../../staging/staging.js';
import { type Config, loadConfig } from '../../config/load-config.js';
import { checkStore, type Diagnosis, type Finding } from '../../doctor/check.js';
import { examine, storedIn } from '../../doctor/examine.js';
import { readinessTroubles } from '../../health/find-troubles.js';
import { errorsOfSource } from '../../health/source-troubles.js';
import { SET_ASIDE, workSetAside } from '../../health/task-troubles.js';
import type { HealthContext } from '../../health/trouble.js';
import { changesSince } from '../../runtime/channels.js';
import { readModel } from '../../runtime/parts.js';
import type { Runtime } from '../../runtime/runtime.js';
import { findStuckRun } from '../../runtime/unreadable-runs.js';
import { verifyOpenStores } from '../../runtime/verify-stores.js';
import { createSource, type SourceSettings } from '../../sources/kinds.js';
import type { LastError } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { ReadOnlyStore } from '../../state/state-store.js';
import { describeError } from '../../support/errors.js';
import { redact } from '../../support/secrets.js';
import { localFileOf } from '../../targets/kinds.js';

const UNSEEN_BY_PROBES = [
  'ALL_REJECTED',
  'FILES_FAILED',
  'FOLDER_UNREADABLE',
  'FOLDER_HANGS',
  'TARGET_HANGS',
  'FOREIGN_LINES',
];

/** The configured sources, and the channels that were created at run time. The latter come without settings. */
async function sourcesIn(state: State, config: Config): Promise<Map<string, SourceSettings | undefined>> {
  const sources = new Map<string, SourceSettings | undefined>(Object.entries(config.sources));
  for await (const [name, { kind }] of state.channels.entries()) {
    if (kind === 'created' && !sources.has(name)) sources.set(name, undefined);
  }
  return sources;
}

/** The stored last errors of the sources and targets that are not paused, and work that was set aside. */
export async function storedFindings(store: ReadOnlyStore, config: Config): Promise<Finding[]> {
  const state = store.live();
  const findings: Finding[] = [];
  const add = (place: string, { message, code = '' }: LastError, forbidsProbe: boolean) => {
    const failsCheck = UNSEEN_BY_PROBES.includes(code);
    findings.push({
      place,
      message: failsCheck ? message : `Its last attempt failed: ${message}`,
      failsCheck,
      forbidsProbe,
    });
  };
  for (const [name, settings] of await sourcesIn(state, config)) {
    const errors = state.sourcePauses.get(name) === undefined ? errorsOfSource(store, name, settings) : [];
    for (const error of errors) add(`sources.${name}`, error, error.code === 'FOLDER_HANGS');
  }
  for (const [name, settings] of Object.entries(config.targets)) {
    const error = settings.paused ? undefined : state.targetFailures.get(name);
    if (error) add(`targets.${name}`, error, error.code === 'TARGET_HANGS' && !!localFileOf(settings));
  }
  const message = (await workSetAside(state))?.description;
  return message ? [...findings, { place: `tasks.${SET_ASIDE}`, message, failsCheck: true }] : findings;
}

/** The sources that wait behind an unreadable run. An open agent reports these through `liveFindings` instead. */
export async function stuckSources(store: ReadOnlyStore, staging: Staging, config: Config): Promise<Finding[]> {
  const state = store.live();
  const findings: Finding[] = [];
  for (const [name, settings] of await sourcesIn(state, config)) {
    const create = async () => settings && createSource(name, settings, readModel(config), config.folder);
    const stuck = await findStuckRun(state, staging, name, async (use) => {
      // A source that cannot be made fails its own check.
      const source = await create().catch(() => undefined);
      await use(source?.reader()).finally(() => source?.close());
    });
    if (stuck)
      findings.push({ place: `sources.${name}`, message: redact(describeError(stuck.error)), failsCheck: true });
  }
  return findings;
}

/** The findings that need an open agent. */
async function liveFindings(context: HealthContext): Promise<Finding[]> {
  return (await readinessTroubles(context))
    .filter(({ kind }) => !['source-failing', 'target-stuck', 'disk-short'].includes(kind))
    .filter(({ kind, subject }) => kind !== 'task-failing' || subject !== SET_ASIDE)
    .map(({ kind, subject, message }) => ({
      place: `${kind.split('-')[0]}s.${subject}`,
      message,
      // A backlog may only be a first load, and silence a holiday.
      failsCheck: kind === 'source-stuck' || kind === 'task-failing',
    }));
}

const NOT_IN_FORCE =
  'The daemon is not using these settings or secrets yet, but those that it read earlier. Run "reload".';

/** Diagnoses an open agent. It reads the configuration anew, so that an edit can be tried before a reload. */
export async function diagnoseOpen(context: HealthContext & Pick<Runtime, 'channels'>): Promise<Diagnosis> {
  const { config, store, isDaemon } = context;
  const ofStore = await checkStore(() => verifyOpenStores(context));
  const saved = loadConfig(config.file);
  const isSound = ofStore.status !== 'failed';
  const stored = await storedIn(isSound ? store : undefined, saved);
  if (isSound) stored.findings = [...(await storedFindings(store, saved)), ...(await liveFindings(context))];
  for (const place of changesSince(context, saved))
    stored.findings.push({ place, message: NOT_IN_FORCE, failsCheck: false });
  return { daemon: isDaemon, config: config.file, checks: [ofStore, ...(await examine(saved, stored, { isDaemon }))] };
}
