import { parse } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { Preview } from '../authoring/preview-tally.js';
import type { CaseResult } from '../authoring/run-case.js';
import { createSource } from '../sources/kinds.js';
import { describeProblem, type Problem, UsageError } from '../support/errors.js';
import { createLog } from '../support/log.js';
import { didYouMean } from '../support/text.js';
import { readTextFile } from '../support/user-files.js';
import { ask, readableFile, show, writeOutput } from './ask.js';
import { describeCases, describePreview } from './describe-authoring.js';
import {
  fileSettingsOf,
  folderOf,
  modelOf,
  settingsOfSource,
  withFetchedSample,
  withReadingOptions,
} from './mapping-context.js';
import { userName } from './signature.js';
import { parseTimestamp } from './staging-commands.js';
import { listing, showTime, warn } from './terminal.js';

export function addMappingCommands(program: Command): void {
  const mapping = program
    .command('mapping')
    .description('write, check and try out mappings')
    .option('--model <file>', "the model to use instead of the configuration's");
  withReadingOptions(
    mapping
      .command('draft [samples...]')
      .description('print a first mapping for a file, for several of one kind, or for what --source fetches')
      .option('--feed <name>', "which of a rest source's feeds (default: the first)")
      .option('--out <file>', 'write it to this new file')
      .option('--class <name>', 'what the rows are', 'Device'),
  ).action(draft);
  mapping
    .command('check <files...>')
    .description("list every problem of a mapping, a model or a target's XML")
    .action(check);
  withReadingOptions(
    mapping
      .command('preview <mapping> [file]')
      .description('show the records that a file or a staged chunk gives; nothing is stored')
      .option('--chunk <id>', 'a staged chunk or run, instead of a file', parseTimestamp)
      .option('--limit <rows>', 'how many to show, and how many later ones with a problem', parseLimit, 5),
  ).action(preview);
  mapping.command('test <mappings...>').description('run the cases in NAME.test.json beside NAME.xml').action(test);
  addVersionCommands(mapping);
}

function parseLimit(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

async function check(files: string[], _: unknown, command: Command): Promise<void> {
  const { checkFile } = await import('../authoring/check-file.js');
  const found: Problem[] = [];
  for (const file of files) found.push(...(await checkFile(file, () => modelOf(command))));
  // Files may share a broken model or script.
  const problems = new Map(found.map((problem) => [describeProblem(problem), problem]));
  if (problems.size > 0) process.exitCode = 2;
  await show({ problems: [...problems.values()] }, () =>
    problems.size > 0 ? [...problems.keys()].map((line) => line.replace(/\s*\n\s*/g, ' ')) : ['No problems.'],
  );
}

type DraftCommandOptions = { out?: string; class: string; source?: string };

async function draft(samples: string[], options: DraftCommandOptions, command: Command): Promise<void> {
  const model = modelOf(command);
  const { classes } = model;
  const ciClass = classes.get(options.class);
  if (!ciClass) {
    throw new UsageError(`The model has no class "${options.class}".${didYouMean(options.class, classes.keys())}`, {
      code: 'WRONG_CALL',
      hint: `Give --class with one of: ${[...classes.keys()].join(', ')}.`,
    });
  }
  const { draftFromFiles } = await import('../authoring/draft-files.js');
  const [sample, ...others] = samples.map((path) => readableFile(path));
  const { document, warnings, shipped } = sample
    ? await draftFromFiles([sample, ...others], { settings: fileSettingsOf(command), model, ciClass })
    : await withFetchedSample(command, async (file, settings, otherFeeds) => {
        const drafted = await draftFromFiles([file], { settings, model, ciClass, queryName: parse(file.name).name });
        const reminders = otherFeeds.map(
          (feed) =>
            `The feed "${feed}" needs a <source_instance> too, with keys of its own. Draft it with --feed ${feed}.`,
        );
        return { ...drafted, warnings: [...drafted.warnings, ...reminders] };
      });
  const next = sample ? `mapping preview ${options.out} ${sample.path}` : `push ${options.source} --dry-run`;
  const { out } = options;
  if (out !== undefined) writeOutput(out, document, 'wx');
  warn(warnings);
  await show({ mapping: document, file: out, warnings, shipped: shipped?.name }, () =>
    out === undefined ? [document.trimEnd()] : [`Wrote ${out}.`, `Next: cmdb-bridge ${next}`],
  );
}

async function preview(
  mapping: string,
  file: string | undefined,
  { chunk, limit }: { chunk?: number; limit: number },
  command: Command,
): Promise<void> {
  const { previewFile, previewStaged } = await import('../authoring/preview.js');
  const [model, folder] = [modelOf(command), folderOf()];
  let result: Preview;
  if (file !== undefined && chunk === undefined) {
    const sample = readableFile(file);
    const source = await createSource('preview', { ...fileSettingsOf(command), mapping }, model, folder);
    result = await previewFile(sample, source, { model, limit, log: createLog({ level: 'warn', readable: true }) });
  } else if (chunk !== undefined && file === undefined) {
    // Only the chunks come from the daemon: a script that is still being written must not run there.
    result = await previewStaged(
      chunk,
      async (onItems) => {
        const { source } = await ask('staged-run', { id: chunk }, { onItems });
        return createSource(source, { ...settingsOfSource(source), mapping }, model, folder);
      },
      { model, limit },
    );
  } else throw new UsageError('Give either a file or --chunk ID.', { code: 'WRONG_CALL' });
  await show(result, describePreview);
}

async function test(files: string[], _: unknown, command: Command): Promise<void> {
  const { compileChecked } = await import('../sources/common/in-worker.js');
  const { readCases } = await import('../authoring/read-cases.js');
  const { runCase } = await import('../authoring/run-case.js');
  const model = modelOf(command);
  const cases: CaseResult[] = [];
  for (const file of files) {
    const mapping = await compileChecked(readTextFile(file), file, model);
    for (const testCase of readCases(file)) cases.push(await runCase(mapping, testCase));
  }
  const failed = cases.filter(({ differences }) => differences.length > 0).length;
  if (failed > 0) process.exitCode = 1;
  await show({ passed: cases.length - failed, failed, cases }, () => describeCases(cases));
}

function addVersionCommands(mapping: Command): void {
  mapping
    .command('history <name>')
    .description('the versions that the console has kept of a file in the mappings folder, such as assets.xml')
    .action(async (name: string) => {
      const { versions, digest } = await ask('mapping-read', { name });
      const rows = versions.map((version) => [
        version.number,
        showTime(version.at),
        version.by ?? '(on disk)',
        version.digest === digest ? 'current' : '',
      ]);
      await show(versions, () => listing(`${name} has no kept versions.`, ['VERSION', 'SAVED', 'BY', ''], rows));
    });
  mapping
    .command('restore <name> <version>')
    .description('save an earlier version again; the present text is kept as a version too')
    .option('--force', 'even if it would stop a source, or reject every record of its latest run')
    .action(async (name: string, version: string, { force }: { force?: boolean }) => {
      const { text, digest } = await ask('mapping-read', { name, version: Number(version) });
      const saved = await ask('mapping-save', { name, text, base: digest, force, by: userName() });
      warn(saved.warnings);
      await show(saved, () => [`${name} is as in version ${version}. "replay" applies it to what is staged.`]);
    });
}
