import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { constants, existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { Settings } from '../config/schema.js';
import { DataFolder, SECRET_ENTRIES } from '../runtime/data-folder.js';
import { DiskGuard } from '../runtime/disk-guard.js';
import { messageOf } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { HopFailure, nearestExisting, requireUsable } from '../support/probe.js';
import { DAY } from '../support/time.js';

const { R_OK, W_OK, X_OK } = constants;
const FOR_OTHERS = 0o077;
const MEGABYTE = 1e6;
const LITTLE_ROOM = 2000 * MEGABYTE;
const RENEWAL_TIME = 30 * DAY;

export function probeDataDir(dataDir: string, log: Log): string {
  requireUsable(dataDir, 'folder', R_OK | W_OK | X_OK);
  const folder = new DataFolder(dataDir);
  folder.refuseHalfRestored();
  const parts = [folder.state, folder.staging, ...SECRET_ENTRIES.map((name) => join(dataDir, name))].filter(existsSync);
  if (parts.some((part) => statSync(part).uid !== process.getuid?.())) {
    const hint = `Run commands as the user of the daemon, who must own all of ${dataDir}.`;
    throw new HopFailure('files', `Another user owns ${dataDir} or a part of it.`, hint);
  }
  const open = parts.filter((part) => statSync(part).mode & FOR_OTHERS);
  if (open.length > 0 && statSync(dataDir).mode & FOR_OTHERS) {
    throw new HopFailure('files', `Other users can reach ${open.join(', ')}.`, `Run "chmod -R go= ${dataDir}".`);
  }
  const disk = new DiskGuard(nearestExisting(dataDir), folder);
  const { shortage } = disk;
  if (shortage) throw new HopFailure('disk', shortage.message, shortage.hint);
  const { free } = disk.measure();
  const room = `${Math.round(free / MEGABYTE).toLocaleString('en-US')} MB free`;
  if (free < LITTLE_ROOM) log.warn('That is little room for a large estate.');
  return `${dataDir} ${existsSync(dataDir) ? 'is private and writable' : 'can be made'}, with ${room}.`;
}

export async function probeApi({ host, port, tls }: Settings['http'], isServed: boolean, log: Log): Promise<string> {
  const certificate = tls ? ` Its certificate is valid until ${checkCertificate(tls, log)}.` : '';
  if (isServed) return `The daemon is up.${certificate}`;
  const server = createServer().listen(port, host);
  await once(server, 'listening').catch((error) => {
    const hint = 'Set http.host and http.port to a free address of this machine.';
    throw new HopFailure('connect', `Cannot listen on ${host}, port ${port}: ${messageOf(error)}.`, hint);
  });
  server.close();
  return `Port ${port} of ${host} is free.${certificate}`;
}

/** Returns its last day. */
function checkCertificate({ certFile, keyFile }: NonNullable<Settings['http']['tls']>, log: Log): string {
  const [cert, key] = [readFileSync(certFile), readFileSync(keyFile)];
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    const hint = 'Give a certificate and its key in PEM format, the key without a password.';
    throw new HopFailure('tls', `${certFile} and ${keyFile} cannot be used: ${messageOf(error)}.`, hint);
  }
  const { validFrom, validTo } = new X509Certificate(cert);
  const left = Date.parse(validTo) - Date.now();
  const remedy = 'Renew it, and run "reload".';
  if (left < 0 || Date.parse(validFrom) > Date.now()) {
    throw new HopFailure('tls', `${certFile} is valid only from ${validFrom} to ${validTo}.`, remedy);
  }
  if (left < RENEWAL_TIME) log.warn(`The certificate expires within ${RENEWAL_TIME / DAY} days. ${remedy}`);
  return new Date(validTo).toISOString().slice(0, 10);
}
