import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Secret } from '../support/secrets.js';
import { DataFolder } from './data-folder.js';

export const intakeTokenFile = (dataDir: string, source: string): string => join(dataDir, 'intake', source, 'token');

/** The token of a source whose settings name none. It is made on first use. */
export function generatedIntakeToken(dataDir: string, source: string): { token: Secret; file: string } {
  const file = intakeTokenFile(dataDir, source);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  return { token: new DataFolder(dirname(file)).generatedToken(), file };
}
