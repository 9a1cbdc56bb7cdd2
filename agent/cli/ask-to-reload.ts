import { resolve } from 'node:path';
import { dataDirOf } from '../config/load-config.js';
import { plainCall, type Reloaded } from '../operations/common/operation.js';
import { DataFolder } from '../runtime/data-folder.js';
import { ask, globalOptions, readConfig } from './ask.js';

/** The daemon is asked even if the configuration is wrong, so that its trail and its log have the attempt. */
export async function askToReload(): Promise<Reloaded> {
  try {
    readConfig();
  } catch (error) {
    const reloaded = await askDaemonOf(resolve(globalOptions().config)).catch(() => undefined);
    if (reloaded) return reloaded;
    throw error;
  }
  return ask('reload', {});
}

async function askDaemonOf(file: string): Promise<Reloaded | undefined> {
  const folder = new DataFolder(dataDirOf(file));
  const daemon = folder.daemon();
  if (!daemon || !(await folder.isInUse())) return undefined;
  return (await import('../api/client.js')).callDaemon(daemon, 'reload', { file }, plainCall);
}
