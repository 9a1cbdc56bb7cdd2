import type { GrantedRole } from '../support/roles.js';
import { Tables } from './table.js';

export interface NamedToken {
  name: string;
  role: GrantedRole;
  createdAt: number;
  expiresAt?: number;
}

export interface MappingVersion {
  number: number;
  digest: string;
  at: number;
  /** Absent if the text was found on disk. */
  by?: string;
}

/** The key layout of named tokens and of the mappings' earlier versions. */
export class ConsoleState extends Tables {
  /** By the token's SHA-256. The token itself is stored nowhere. */
  readonly tokens = this.named<NamedToken>('console/token/');
  /** By the file's name, the newest first. */
  readonly mappingVersions = this.named<MappingVersion[]>('console/mapping-versions/');
  readonly mappingTexts = this.keyed<[name: string, version: number], string>(
    'console/mapping-text/',
    ([name, number]) => `${number}/${name}`,
  );
}
