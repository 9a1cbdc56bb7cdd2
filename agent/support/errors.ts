import type { z } from 'zod';

/** One thing wrong with a file that a person edits. */
export interface Problem {
  file: string;
  line?: number;
  message: string;
}

export const describeProblem = ({ file, line, message }: Problem): string =>
  `${file}${line === undefined ? '' : `:${line}`}: ${message}`;

interface ErrorDetails {
  code: string;
  /** What the administrator can do next. */
  hint?: string;
  cause?: unknown;
}

/** A failure that we expect and can explain. Exit code 1. */
export class BridgeError extends Error {
  readonly code: string;
  readonly hint: string | undefined;

  constructor(message: string, { code, hint, cause }: ErrorDetails) {
    super(message, { cause });
    this.code = code;
    this.hint = hint;
  }
}

/** The call or the configuration is wrong, so trying again cannot help. Exit code 2. */
export class UsageError extends BridgeError {}

export class InvalidFiles extends UsageError {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    super(problems.map(describeProblem).join('\n'), { code: 'INVALID_FILES' });
    this.problems = problems;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const NO_ROOM = 'NO_ROOM';

export const noRoom = (message: string, cause?: unknown): BridgeError =>
  new BridgeError(message, { code: NO_ROOM, hint: 'Free some space there. Nothing acknowledged is lost.', cause });

/** Also true of our own refusals. LevelDB passes on only the system's words, without their code. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code = '', message, cause } = error as NodeJS.ErrnoException;
  if ([NO_ROOM, 'ENOSPC', 'EDQUOT'].includes(code)) return true;
  return (code === 'LEVEL_IO_ERROR' && /No space left on device|quota exceeded/.test(message)) || isDiskFull(cause);
}

/** True for a failure of the disk or the system. It is not the fault of the data at hand, and may pass. */
export function isSystemError(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code, syscall, name } = error as NodeJS.ErrnoException;
  const isOfSystem = syscall !== undefined || /^(LEVEL_|ERR_WORKER_INIT_FAILED)/.test(String(code));
  return isOfSystem || name === 'AbortError' || isDiskFull(error);
}

/** An unexpected error's message, cut short, since it may quote the data that caused it. */
export const briefly = (error: unknown): string => messageOf(error).slice(0, 500);

/** The message and, where there is one, the next step. */
export const describeError = (error: unknown): string =>
  error instanceof BridgeError && error.hint ? `${error.message} ${error.hint}` : messageOf(error);

/** Runs `load`, and turns its complaints about files into entries of `problems`, so that all are reported at once. */
export function collectProblems<T>(problems: Problem[], load: () => T): T | undefined {
  try {
    return load();
  } catch (error) {
    if (!(error instanceof InvalidFiles)) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}

type Attempt<T> = { value: T; failure?: undefined } | { value?: undefined; failure: string };

/** For work on one record, whose error must not end the work on others. A failing disk still throws. */
export function attempt<T>(work: () => T): Attempt<T> {
  try {
    return { value: work() };
  } catch (error) {
    if (isSystemError(error)) throw error;
    return { failure: briefly(error) };
  }
}

export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  whole = 'the body',
): z.output<Schema> {
  const parsed = schema.safeParse(input, { error: (issue) => (issue.input === undefined ? 'is required' : undefined) });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join('.') || whole}: ${message}`);
  throw new UsageError(problems.join('; '), { code: 'INVALID_INPUT' });
}

export function succeeds(call: () => unknown): boolean {
  try {
    call();
    return true;
  } catch {
    return false;
  }
}
