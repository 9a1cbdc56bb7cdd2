import type { DiffCounts } from '../operations/common/diff-tally.js';
import { BridgeError, isDiskFull, messageOf, noRoom, UsageError } from '../support/errors.js';
import { redact } from '../support/secrets.js';
import type { Progress } from '../sync/core/context.js';

export interface WireError {
  code: string;
  message: string;
  hint?: string;
  /** The call or the configuration is wrong. */
  usage: boolean;
}

/** One line of an operation's answer. The last is a `result` or an `error`. */
export type WireEvent =
  | { progress: Progress }
  | { items: unknown[] }
  /** `emitted` counts the items, sent or not. */
  | { result: unknown; emitted: number; tally?: DiffCounts }
  | { error: WireError };

export const isAbort = (error: unknown): boolean => error instanceof Error && error.name === 'AbortError';

export function toWireError(error: unknown): WireError {
  if (isAbort(error)) {
    return {
      code: 'STOPPED',
      message: 'The agent was stopped.',
      hint: 'What is staged takes effect at its next start or push.',
      usage: false,
    };
  }
  const full = isDiskFull(error) ? noRoom(`The disk is full: ${messageOf(error)}.`) : undefined;
  const known = error instanceof BridgeError ? error : full;
  return {
    code: known?.code ?? 'INTERNAL',
    message: redact(messageOf(known ?? error)),
    hint: known?.hint,
    usage: error instanceof UsageError,
  };
}

export const fromWireError = ({ message, usage, ...details }: WireError): BridgeError =>
  new (usage ? UsageError : BridgeError)(message, details);
