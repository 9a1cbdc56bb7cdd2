import { z } from 'zod';
import type { Config } from '../../config/load-config.js';
import type { Value } from '../../identity/types.js';
import type { DailyFigures } from '../../reports/daily-figures.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Caller } from '../../runtime/tokens.js';
import type { PushRequest } from '../../sources/common/source.js';
import { type parseInput, UsageError } from '../../support/errors.js';
import type { Log } from '../../support/log.js';
import type { Role } from '../../support/roles.js';
import type { Progress } from '../../sync/core/context.js';

/** What operations work with. Each `run` names the parts that it uses. */
export interface Services extends Runtime {
  /** Says what a caller has changed. It is silent in a command, which prints that itself. */
  readonly daemonLog: Log;
  readonly figures: DailyFigures;
  readonly sessions: { invite(url?: string): { link: string; minutes: number } };
  /** Takes up the saved configuration. Only a daemon can. */
  readonly reload?: () => Promise<Reloaded>;
  /** Serves the sources' intakes at the daemon's address, for a command that has no daemon to do it. */
  listenForPosts(): Promise<{ close(): Promise<void> }>;
}

export interface Reloaded {
  /** The places in the configuration that differ from before. */
  changed: string[];
  url: string;
  warnings: string[];
}

/** The caller's side of an operation: a command in this process, or one that came over HTTP. */
export interface Call<Item> {
  files: PushRequest['files'];
  /** Hands over the next part of a long answer, and waits while the caller is behind. */
  emit(items: readonly Item[]): Promise<void>;
  progress(progress: Progress): void;
}

/** For a caller that sends no files and wants only the result. */
export const plainCall: Call<unknown> = { files: [], async emit() {}, progress() {} };

/** Turns what a caller on the network sent into the operation's input, or throws to refuse it. */
export type Screen = (input: Record<string, unknown>, caller: Caller, config: Config) => Record<string, unknown>;

/** Sets `by` to the caller's name, whatever was sent. */
export const signedByCaller: Screen = (input, { name }) => ({ ...input, by: name });

/**
 * An operation's place in the public API and its OpenAPI description. The input is the query and the `{parameters}` in the
 * path of a GET, or the JSON body of a POST. The answer is the result of `run`, which `output` describes, or an array of the `items` that it emits.
 */
export type Route<Item = unknown, Output = unknown> = {
  method: 'get' | 'post';
  path: string;
  summary: string;
  /** OpenAPI's `operationId`. By default, the operation's name. */
  id?: string;
  /** By default, "Agent". */
  tag?: string;
  /** Words the problems of a wrong input. By default, `parseInput`. */
  parse?: typeof parseInput;
} & ({ output: z.ZodType<Output>; items?: never } | { items: z.ZodType<Item>; output?: never });

/**
 * One thing that the agent can be asked, and all that there is to say about it. The commands, the console's calls, the
 * public routes and their OpenAPI description follow from these definitions, and hold no rules themselves.
 */
export interface Operation<Input extends z.ZodType = z.ZodType, Item = unknown, Result = unknown, Output = unknown> {
  input: Input;
  /** The lowest role that may call it from the network. Without one, only commands can. */
  role?: Role;
  /** False keeps an operation that has a role out of the console, so that only its route reaches it. */
  inConsole?: false;
  /** Whether the audit trail records a call that is no dry run. By default it does, unless the role is `viewer`. */
  isChange?: boolean | ((sent: Record<string, unknown>) => boolean);
  /** True if it must not wait for a slow reader, since it holds what others need. A daemon then spools its items to a file. */
  isSpooled?: true;
  /** Needed with a role if the input can hold a path, a reference or the caller's name. */
  screen?: Screen;
  route?: Route<Item, Output>;
  run: (services: Services, input: z.output<Input>, call: Call<Item>) => Promise<Result>;
}

/** `Actual`, with `never` for each member that `Declared` lacks, at any depth. */
type OnlyDeclared<Actual, Declared> = Value extends Declared
  ? Actual
  : Declared extends readonly (infer Element)[]
    ? Actual extends readonly (infer Given)[]
      ? readonly OnlyDeclared<Given, Element>[]
      : Actual
    : string extends keyof Declared
      ? Actual
      : Actual extends object
        ? { [Key in keyof Actual]: Key extends keyof Declared ? OnlyDeclared<Actual[Key], Declared[Key]> : never }
        : Actual;

/** Accepts a result only if it has all the members that the route's `output` declares, and no others. */
type Matching<Result, Output> = unknown extends Output ? unknown : Output & OnlyDeclared<Result, Output>;

/** Defines an operation. Its type keeps the values of `role` and `inConsole`, which tell what the console can call. */
export function operation<
  Input extends z.ZodType,
  Item,
  Result,
  Output,
  R extends Role | undefined = undefined,
  InConsole extends false | undefined = undefined,
>(
  definition: Operation<Input, Item, Result & NoInfer<Matching<Result, Output>>, Output> & {
    role?: R;
    inConsole?: InConsole;
  },
) {
  if (definition.route && !definition.role) throw new Error(`The route ${definition.route.path} needs a role.`);
  return definition as Operation<Input, Item, Result> & { role: R; inConsole: InConsole };
}

/** Names at most ten problems, one on each line. */
export const parseOperationInput: typeof parseInput = (schema, input) => {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${path.join('.') || 'input'}: ${message}`);
  throw new UsageError(problems.join('\n'), { code: 'INVALID_INPUT' });
};

/** The parameters of a GET route. One that has none ignores its query. */
export const queryOf = (input: z.ZodType): z.ZodObject | undefined =>
  input instanceof z.ZodObject && Object.keys(input.shape).length > 0 ? input : undefined;
