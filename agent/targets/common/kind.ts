import type { z } from 'zod';
import type { Model } from '../../identity/model.js';
import type { ProbeContext } from '../../support/probe.js';
import type { Target } from './target.js';

export interface TargetOptions<Settings> {
  name: string;
  settings: Settings;
  model: Model;
}

/** All that the agent knows of a kind of target. Every command loads it, so it loads the rest with `import()`. */
export interface TargetKind<Settings> {
  /** The schema of its block in the configuration, with a `typeField` and the `targetFields`. */
  settings(folder: string): z.ZodType<Settings> & z.core.$ZodTypeDiscriminable;
  /** Reads and checks its files, and touches nothing else. Throws `InvalidFiles`. */
  create(options: TargetOptions<Settings>): Promise<Target>;
  /** The check of `doctor`. It only reads, and resolves to what it saw, in a sentence. */
  probe(settings: Settings, context: ProbeContext & { model: Model; location: unknown }): Promise<string>;

  /** The file that it writes, from its `path`. No two targets may share one, and `restore` leaves it in `dataDir`. */
  localFile?(settings: Settings): string;
  /** The name of a note that says where it has written. `probe` gets its value as `location`. */
  locationNote?: string;
  /** True if the starter's sample CIs can do no harm there. By default they are kept from it. */
  takesSamples?(settings: Settings): boolean;
  /** Checks an XML file whose root element has the kind's name. Throws `InvalidFiles`. */
  checkXml?(document: string, file: string, model: Model): Promise<unknown>;
  /** The query of the tickets that get an incident there, if the settings ask for any. */
  incidentQuery?(settings: Settings): string | undefined;
  /** A line for `restore` to print, if a person has something to do next. */
  restoreAdvice?(settings: Settings, name: string): string | undefined;
}

export const targetKind = <Settings extends { paused: boolean }>(kind: TargetKind<Settings>) => kind;
