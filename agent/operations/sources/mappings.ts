import { statSync } from 'node:fs';
import { relative } from 'node:path';
import { z } from 'zod';
import { Mutex } from '../../../staging/mutex.js';
import { checkOnStaged, type Finding, type StagedContext } from '../../authoring/check-staged.js';
import { withEditedReaders } from '../../authoring/edited-mapping.js';
import {
  MAX_MAPPING_BYTES,
  type MappingFile,
  mappingFiles,
  replaceText,
  requireMappingFile,
} from '../../authoring/mapping-files.js';
import { latestRun, sampleRun } from '../../authoring/preview.js';
import { readModel } from '../../runtime/parts.js';
import type { Sources } from '../../runtime/sources.js';
import type { Syncer, SyncWork } from '../../runtime/syncer.js';
import type { RunReader } from '../../sources/common/source.js';
import type { Job } from '../../state/job.js';
import { digest } from '../../support/digest.js';
import { describeProblem, InvalidFiles, UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { replaySource } from '../../sync/jobs/take-run.js';
import { takeStaged } from '../../sync/jobs/take-staged.js';
import type { CiDiff } from '../common/ci-diff.js';
import { type Call, operation, type Services, signedByCaller } from '../common/operation.js';
import { reportOf, runDry } from '../common/report.js';
import { authorFields } from '../review/decisions.js';

type EditContext = Pick<Services, 'config' | 'folder' | 'mappingVersions'>;

const name = z.string();
const text = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= MAX_MAPPING_BYTES, `must have at most ${MAX_MAPPING_BYTES} bytes`);

const previewInput = z.strictObject({ name, source: z.string().optional(), feed: z.string().optional() });

/** A check reads a run until it has seen every feed, or so many rows. Other saves wait for that of a save. */
const MAX_ROWS_CHECKED = { typing: 20_000, saving: 200_000 };

const saves = new Mutex();
const previews = new Mutex();

const modifiedAt = ({ path }: MappingFile): number => Math.round(statSync(path).mtimeMs);

const summaryOf = (sources: Sources, file: MappingFile) => ({
  name: file.name,
  sources: file.sources,
  modifiedAt: isoTime(modifiedAt(file)),
  isBroken: file.sources.some((source) => sources.get(source)?.brokenEdit !== undefined),
});

/** One at a time, since the editor asks on each keystroke, faster than a large run can be read. */
const preview = (
  context: EditContext & Pick<Services, 'staging' | 'store' | 'signal'>,
  input: z.output<typeof previewInput> & { text?: string },
  call: Call<never>,
) =>
  previews.runExclusive(async () => {
    // Throws if the caller has hung up while it waited.
    await call.emit([]);
    const file = requireMappingFile(context.config, input.name);
    const { text = file.text, source = file.sources[0] } = input;
    return withEditedReaders(context, file, text, async (readers, { path }) => {
      const reader = readers.get(source ?? '');
      const run = reader && source ? await latestRun(context, source) : undefined;
      const sample = run &&
        reader && { run: run.id, ...(await sampleRun(context, run, reader, readModel(context.config), input.feed)) };
      for (const { outcome } of sample ? sample.rows : [])
        if ('rejected' in outcome) outcome.rejected = outcome.rejected.replaceAll(path, file.name);
      return { source, sample };
    });
  });

/** The file as it is now, if that is still what the edit began from. */
function unchangedSince({ config, mappingVersions }: EditContext, name: string, base: string): MappingFile {
  const file = requireMappingFile(config, name);
  if (digest(file.text) === base) return file;
  const by = mappingVersions.list(name).find((version) => version.digest === digest(file.text))?.by;
  throw new UsageError(`${name} has been changed ${by ? `by ${by}` : 'on disk'} since you opened it.`, {
    code: 'CONFLICT',
    hint: 'Nothing was saved.',
  });
}

/** `problems` keep the text from being saved at all. `findings` come of trying it on what its sources have staged. */
async function check(context: EditContext & StagedContext, input: Record<'name' | 'text', string>) {
  const file = requireMappingFile(context.config, input.name);
  try {
    const trial = await withEditedReaders(context, file, input.text, (readers, edited) =>
      checkOnStaged(context, readers, edited, MAX_ROWS_CHECKED.typing),
    );
    return { problems: [], ...trial };
  } catch (error) {
    if (!(error instanceof InvalidFiles)) throw error;
    const problems = error.problems.map((problem) =>
      problem.file === file.path
        ? { line: problem.line, message: problem.message }
        : {
            line: undefined,
            message: describeProblem({ ...problem, file: relative(context.config.folder, problem.file) }),
          },
    );
    return { problems, findings: [], untried: [], gaps: [] };
  }
}

function refuseHarm(findings: readonly Finding[]): void {
  const harms = findings.filter(({ effect }) => effect !== 'doubt').map(({ message }) => message);
  if (harms.length === 0) return;
  const hint = 'Nothing was saved. If the data is about to change, add --force.';
  throw new UsageError(harms.join('\n'), { code: 'WOULD_BREAK', hint });
}

async function save(
  context: EditContext & StagedContext & Pick<Services, 'now' | 'log' | 'daemonLog' | 'activity'>,
  { name, base, by, force, text: edited }: Record<'name' | 'base' | 'by' | 'text', string> & { force: boolean },
) {
  const { mappingVersions, sources, now, log, daemonLog, activity } = context;
  const saved = await saves.runExclusive(async () => {
    const file = unchangedSince(context, name, base);
    // An editor hands over plain line feeds.
    const text = file.text.includes('\r\n') ? edited.replace(/\r?\n/g, '\r\n') : edited;
    const warnings = await withEditedReaders(context, file, text, async (readers, mapping) => {
      if (force) return [];
      const { findings, gaps } = await checkOnStaged(context, readers, mapping, MAX_ROWS_CHECKED.saving);
      refuseHarm(findings);
      return gaps;
    });
    await mappingVersions.keep(name, { text: file.text, at: modifiedAt(file) });
    replaceText(unchangedSince(context, name, base), text);
    await mappingVersions.keep(name, { text, at: now(), by });
    return { ...file, text, warnings };
  });
  daemonLog.info({ by, mapping: name }, `${name} was saved by ${by}.`);
  for (const source of saved.sources) await sources.get(source)?.refresh(log);
  // A run may have been waiting for this very edit.
  activity.emit('staged');
  return { name, sources: saved.sources, digest: digest(saved.text), warnings: saved.warnings };
}

/** Replays the sources of `readers` with those in place of their own. */
function replayWith(sync: Syncer, readers: ReadonlyMap<string, RunReader>): SyncWork<Job[]> {
  return async (context) => {
    const { staging, readerOf, isStuck } = sync.stagedInput();
    const jobs: Job[] = [];
    for (const [source, reader] of readers) jobs.push(await replaySource(context, { staging, reader }, source));
    // Runs that the saved mapping cannot read would take effect too.
    await takeStaged(context, {
      staging,
      readerOf: (source) => readers.get(source) ?? readerOf(source),
      isStuck: (run) => !readers.has(run.source) && isStuck(run),
      onRun: (_, job) => jobs.push(job),
      onUnreadable() {},
    });
    return jobs;
  };
}

/** `name` is a path within the mappings folder. A draft is a text that would take that file's place. */
export const mappingOperations = {
  'mapping-list': operation({
    input: z.strictObject({}),
    role: 'viewer',
    run: async ({ config, sources }) => ({
      rows: mappingFiles(config).map((file) => summaryOf(sources, file)),
    }),
  }),
  'mapping-read': operation({
    input: z.strictObject({ name, version: z.int().optional() }),
    role: 'viewer',
    run: async ({ config, sources, mappingVersions }, input) => {
      const file = requireMappingFile(config, input.name);
      return {
        ...summaryOf(sources, file),
        text: input.version === undefined ? file.text : mappingVersions.text(file.name, input.version),
        /** Of the file as it is now, for `mapping-save` to have as its `base`. */
        digest: digest(file.text),
        versions: mappingVersions.list(file.name).map((version) => ({ ...version, at: isoTime(version.at) })),
      };
    },
  }),
  'mapping-preview': operation({ input: previewInput, role: 'viewer', run: preview }),
  'mapping-save': operation({
    input: z.strictObject({ name, text, base: z.string(), force: z.boolean().default(false), by: authorFields.by }),
    role: 'admin',
    screen: signedByCaller,
    run: save,
  }),

  // A draft stores nothing, but it chooses what the mapping's scripts are called with, so a reader may not send one.
  'draft-check': operation({
    input: z.strictObject({ name, text }),
    role: 'admin',
    isChange: false,
    run: (context: EditContext & StagedContext, input, call: Call<never>) =>
      previews.runExclusive(() => call.emit([]).then(() => check(context, input))),
  }),
  'draft-preview': operation({ input: previewInput.extend({ text }), role: 'admin', isChange: false, run: preview }),
  /** A dry run of saving the draft and replaying its sources. */
  'draft-impact': operation({
    input: z.strictObject({ name, text }),
    role: 'admin',
    isChange: false,
    run: (context: EditContext & Pick<Services, 'sync'>, input, call: Call<CiDiff>) =>
      withEditedReaders(context, requireMappingFile(context.config, input.name), input.text, async (readers) =>
        reportOf(await runDry(context.sync, call, replayWith(context.sync, readers)), 'dry run'),
      ),
  }),
};
