import { BridgeError, InvalidFiles, type Problem, UsageError } from '../../support/errors.js';
import type { Stop } from '../position.js';
import type { TaskName } from './tasks.js';

export type ToWorker =
  | { kind: 'start'; task: TaskName; input: unknown; mappingId: string; stops: readonly Stop[] }
  | { kind: 'answer'; id: number; value: unknown }
  | { kind: 'cancel' };

export type Request =
  /** The `MappingSource` of the task. */
  | { kind: 'mapping' }
  /** The next chunk in one walk through the run, or `undefined` after the last. */
  | { kind: 'chunk'; walk: number }
  /** Answered once the caller has taken it, which is the back-pressure. `rows` were mapped up to here. */
  | { kind: 'output'; value: unknown; rows: number };

export type FromWorker = (Request & { id: number }) | { kind: 'end'; error?: PackedError };

/** Cloning an error would lose its class and its code. */
export interface PackedError {
  class: 'usage' | 'bridge' | 'other';
  message: string;
  stack?: string;
  code?: string;
  /** It marks a failure of the system, for which no run may be blamed. */
  syscall?: string;
  hint?: string;
  problems?: readonly Problem[];
  cause?: PackedError;
}

export function packError(error: unknown): PackedError {
  if (!(error instanceof Error)) return { class: 'other', message: String(error) };
  const { message, stack, code, syscall, hint, problems, cause } = error as Partial<InvalidFiles> &
    NodeJS.ErrnoException;
  const kind = error instanceof UsageError ? 'usage' : error instanceof BridgeError ? 'bridge' : 'other';
  return { class: kind, message, stack, code, syscall, hint, problems, cause: cause ? packError(cause) : undefined };
}

export function unpackError({ class: kind, message, stack, code, hint, problems, ...rest }: PackedError): Error {
  if (problems) return new InvalidFiles(problems);
  const cause = rest.cause && unpackError(rest.cause);
  if (kind === 'other') return Object.assign(new Error(message, { cause }), { stack, code, syscall: rest.syscall });
  return new (kind === 'usage' ? UsageError : BridgeError)(message, { code: code ?? '', hint, cause });
}
