import { z } from 'zod';
import { UsageError } from '../../support/errors.js';

/** For an operation that a person tries first, and then does for real. */
export const basedOnFields = {
  /** Asks a dry run for the `version` of what it rests on. */
  withVersion: z.boolean().default(false),
  /** That version. The operation is refused if it is another by now. */
  basedOn: z.string().max(200).optional(),
};

export interface BasedOn {
  withVersion: boolean;
  basedOn?: string;
}

/** `change` says what has happened if the versions differ. Call it under the lock that guards the write. */
export function requireAsTried(basedOn: string | undefined, version: string, change: string): void {
  if (basedOn === undefined || basedOn === version) return;
  throw new UsageError(`${change} since the dry run, so nothing was done.`, {
    code: 'CONFLICT',
    hint: 'Start another dry run.',
  });
}
