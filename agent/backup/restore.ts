import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { isLocked, openLevel } from '../../staging/open-level.js';
import type { Config } from '../config/load-config.js';
import { DataFolder, SECRET_ENTRIES } from '../runtime/data-folder.js';
import { localUser } from '../runtime/local-user.js';
import type { Runtime } from '../runtime/runtime.js';
import { findInconsistencies } from '../state/consistency.js';
import { State } from '../state/state.js';
import { StateStore } from '../state/state-store.js';
import { BridgeError, UsageError } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { localFileOf, targetKindOf } from '../targets/kinds.js';
import { isDamaged, SET_ASIDE, setAside } from './damaged-store.js';
import { decode, type Entry, syncFolder } from './format.js';
import { type Overtaken, reconcileStreams } from './reconcile-streams.js';

const PARTS = ['state', 'staging', ...SECRET_ENTRIES];
/** While this marker is in the working folder, the parts in `dataDir` are those of an unfinished restore. */
const MOVING = 'moving';
const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };

interface RestoreOptions {
  log: Log;
  /** Targets that are not to be read. */
  skipTargets: readonly string[];
  openAgent(config: Config, options: { log: Log }): Promise<Runtime & { store: StateStore; close(): Promise<void> }>;
}

export interface Restored extends Overtaken {
  takenAt: string;
  cis: { active: number; missing: number };
  /** Where the store that it replaced has gone. */
  damagedFiles?: string;
}

/**
 * Fills `dataDir` from a backup, wholly or not at all. It must be empty, or hold a damaged store.
 * 1. `unpack` writes the backup to a draft in a working folder, and `adapt` fits it to this machine and its targets.
 * 2. A damaged store is set aside, and the `MOVING` marker is written.
 * 3. The draft's parts are renamed into `dataDir`, and the working folder is deleted.
 *
 * After a kill during step 3 the marker is still there, so the next restore removes the moved parts and starts again.
 */
export async function restore(config: Config, file: string, options: RestoreOptions): Promise<Restored> {
  const { dataDir } = config;
  const folder = new DataFolder(dataDir);
  const workFolder = folder.restoring;
  const entries = await decode(file);
  const isResumed = existsSync(join(workFolder, MOVING));
  await folder.refuseInUse();
  const replaces = !isResumed && (await isDamaged(folder));
  if (!isResumed && !replaces) await requireEmpty(config, workFolder);
  await mkdir(workFolder, PRIVATE_FOLDER);
  const lock = await takeLock(workFolder);
  const draft = join(workFolder, 'data');
  try {
    await undoMoves(dataDir, workFolder);
    await rm(draft, { recursive: true, force: true });
    const origin = await unpack(entries, draft);
    const restored = await adapt(config, draft, origin, options);
    const damagedFiles = replaces && !(await folder.isInUse()) ? await setAside(dataDir) : undefined;
    if (!damagedFiles) await requireEmpty(config, workFolder);
    await writeFile(join(workFolder, MOVING), '', { flush: true });
    for (const part of PARTS) if (existsSync(join(draft, part))) await rename(join(draft, part), join(dataDir, part));
    await syncFolder(dataDir);
    return { takenAt: origin.takenAt, ...restored, damagedFiles };
  } catch (error) {
    await undoMoves(dataDir, workFolder);
    throw error;
  } finally {
    await lock.close();
    await rm(workFolder, { recursive: true, force: true });
    await syncFolder(dataDir);
  }
}

/** A file target's file may stay, since the restore must see what was written there. */
async function requireEmpty({ dataDir, targets }: Config, workFolder: string): Promise<void> {
  const journals = Object.values(targets).flatMap((target) => localFileOf(target) ?? []);
  const allowed = [workFolder, join(dataDir, 'lost+found'), ...journals];
  const names = existsSync(dataDir) ? await readdir(dataDir) : [];
  const others = names.filter(
    (name) => !name.startsWith(SET_ASIDE) && !allowed.some((path) => (path + sep).startsWith(join(dataDir, name, sep))),
  );
  if (others.length === 0) return;
  throw new UsageError(`${dataDir} is not empty: it holds ${others.slice(0, 5).join(', ')}.`, {
    code: 'DATA_DIR_NOT_EMPTY',
    hint: "Move all that aside. A file target's file should stay where it is.",
  });
}

/** LevelDB's lock ends with its process, which tells a restore under way from one that was killed. */
const takeLock = (workFolder: string) =>
  openLevel(join(workFolder, 'lock')).catch((error) => {
    if (!isLocked(error)) throw error;
    throw new BridgeError(`Another restore into ${dirname(workFolder)} is under way.`, { code: 'STORE_BUSY' });
  });

async function undoMoves(dataDir: string, workFolder: string): Promise<void> {
  if (!existsSync(join(workFolder, MOVING))) return;
  for (const part of PARTS) await rm(join(dataDir, part), { recursive: true, force: true });
  await rm(join(workFolder, MOVING));
}

async function unpack(entries: AsyncIterable<Entry>, draft: string) {
  const folder = new DataFolder(draft);
  await folder.create();
  const [store, staging] = [await StateStore.open(folder.state), await openLevel(folder.staging, { isKept: true })];
  let origin = { takenAt: '', secretsFolder: folder.secrets };
  try {
    for await (const entry of entries) {
      if (entry.kind === 'origin') origin = entry;
      else if (entry.kind === 'state') await store.writerFor('restore').write(entry.pairs);
      else if (entry.kind === 'staging') {
        const puts = entry.pairs.map(([key, value]) => ({ type: 'put' as const, key, value }));
        await staging.batch(puts, { sync: true });
      } else if (entry.kind === 'file') {
        await mkdir(dirname(join(draft, entry.path)), PRIVATE_FOLDER);
        await writeFile(join(draft, entry.path), entry.base64, { encoding: 'base64', mode: 0o600, flush: true });
      }
    }
    return origin;
  } finally {
    await Promise.all([store.close(), staging.close()]);
  }
}

/** Opening the stores also refuses those of a newer format. */
async function adapt(
  config: Config,
  draft: string,
  origin: { takenAt: string; secretsFolder: string },
  options: RestoreOptions,
) {
  const { log, skipTargets, openAgent } = options;
  // This agent calls no source, so it can do without their passwords.
  const agent = await openAgent({ ...config, dataDir: draft, unresolved: [] }, { log });
  try {
    for (const name of skipTargets) agent.targets.require(name);
    // It first finishes a job that the backup caught under way.
    return await agent.jobs.exclusively(async () => {
      const state = new State(agent.store.writerFor('restore'));
      await moveChannelSecrets(state, origin.secretsFolder, new DataFolder(config.dataDir).secrets);
      await forgetAbsentFolders(state.fresh(), config);
      const overtaken = await reconcileStreams({ ...agent, config }, state.fresh(), skipTargets);
      // Earlier releases backed up without a check.
      const [problem] = await findInconsistencies(state.fresh());
      if (problem) log.warn(`The backup was taken of a damaged store. ${problem} An older one may be whole.`);
      await agent.audit.note(localUser(), { action: 'restore', outcome: 'done', details: { takenAt: origin.takenAt } });
      const { active, missing } = state.fresh().totals;
      return { cis: { active, missing }, ...overtaken };
    });
  } finally {
    await agent.close();
  }
}

/** A file target makes its folder only if it has no note of having written there. On a new machine it must. */
async function forgetAbsentFolders(state: State, { targets }: Config): Promise<void> {
  for (const [name, target] of Object.entries(targets)) {
    const [file, note] = [localFileOf(target), targetKindOf(target).locationNote];
    if (file && note && !existsSync(dirname(file))) state.targetNotes(name).delete(note);
  }
  await state.commit();
}

async function moveChannelSecrets(state: State, from: string, to: string): Promise<void> {
  const reference = (folder: string) => `\${file:${folder}${sep}`;
  const moved = (_: string, value: unknown) =>
    typeof value === 'string' ? value.replaceAll(reference(from), () => reference(to)) : value;
  for await (const [name, record] of state.channels.entries()) {
    state.channels.put(name, JSON.parse(JSON.stringify(record, moved)));
  }
  await state.commit();
}
