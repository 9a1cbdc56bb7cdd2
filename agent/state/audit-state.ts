import type { Role } from '../support/roles.js';
import { Tables } from './table.js';

export const WAYS_IN = ['command', 'console', 'api', 'intake', 'signal'] as const;
/** An entry stays `started` if the agent ends in the middle of its action. */
export const OUTCOMES = ['started', 'done', 'failed', 'refused'] as const;

/** Who acts, as the agent has found out, and not as the caller says. */
export interface Actor {
  by: string;
  via: (typeof WAYS_IN)[number];
  role?: Role;
  /** Where a call came from. */
  address?: string;
  /** What `by` stands for: the account under which sudo ran a command, or a subject at the identity provider. */
  account?: string;
}

export type Details = Record<string, string | number | boolean | (string | number)[]>;

export interface AuditEntry extends Actor {
  id: number;
  at: number;
  action: string;
  outcome: (typeof OUTCOMES)[number];
  details?: Details;
  error?: string;
  /** For an entry that stands for repeats too: how many calls there were, and when the last was. */
  count?: number;
  lastAt?: number;
}

/** The key layout of the audit trail. */
export class AuditState extends Tables {
  readonly entries = this.numbered<AuditEntry>('audit/');
  readonly #meta = this.named<number>('audit-meta/');

  get lastId(): number {
    return this.#meta.get('last') ?? 0;
  }

  set lastId(id: number) {
    this.#meta.put('last', id);
  }
}
