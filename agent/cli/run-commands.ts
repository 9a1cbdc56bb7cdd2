import type { Command } from 'commander';
import type { CiDiff } from '../operations/common/ci-diff.js';
import type { Report } from '../operations/common/report.js';
import type { InputOf } from '../operations/operations.js';
import type { PushReport } from '../operations/runs/push.js';
import { describeCounts, describeEffects } from '../runtime/describe-work.js';
import { ask, show } from './ask.js';
import { DRY_RUN, diffSink, showReport } from './describe-report.js';

type Changing = 'push' | 'replay' | 'model-apply' | 'source-remove';

type DryRun = { dryRun?: boolean };

async function change(
  name: Changing,
  input: InputOf<Changing>,
  files?: string[],
): Promise<PushReport & { changes?: CiDiff[]; totals?: string[] }> {
  const { items, onItems, totals } = diffSink();
  const report = await ask(name, input, { files, onItems });
  return report.dryRun ? { ...report, changes: items, totals: totals() } : report;
}

const effectsOf = (report: Report): string => describeEffects(report) || 'no CI retired, joined or split';

export function addRunCommands(program: Command): void {
  program
    .command('push <source> [files...]')
    .description('run a source once, to the end, deliveries included')
    .option(...DRY_RUN)
    .option('--full', "have UCMDB's custom job send everything, or read a Kafka topic from its beginning")
    .action(async (source: string, files: string[], { dryRun, full }: InputOf<'push'>) => {
      const report = await change('push', { source, dryRun, full }, files);
      const taken = report.files ?? [];
      const origin = taken.length > files.length ? `, from ${taken.join(', ')}` : '';
      await showReport(report, `${source}${origin}: ${describeCounts(report)}`);
    });

  program
    .command('replay <source>')
    .description("map a source's retained chunks again, with today's mapping")
    .option(...DRY_RUN)
    .action(async (source: string, { dryRun }: DryRun) => {
      const report = await change('replay', { source, dryRun });
      await showReport(report, `${source}: ${describeCounts(report)}`);
    });

  program
    .command('model')
    .description('put an edited model into force')
    .command('apply')
    .description('show the joins and splits that the model file brings, then identify every claim by it')
    .option(...DRY_RUN)
    .action(async ({ dryRun }: DryRun) => {
      const preview = await change('model-apply', { dryRun: true });
      const report = dryRun ? preview : { ...(await change('model-apply', {})), changes: preview.changes };
      await showReport(report, `model: ${effectsOf(report)}`);
    });

  const sources = program.command('source').description('pause, resume or remove a source');

  sources
    .command('pause <source>')
    .description('take in nothing from a source until it is resumed, also after a restart')
    .action(async (source: string) => show(await ask('source-pause', { source }), () => [`${source} is paused.`]));

  sources
    .command('resume <source>')
    .description('let a paused source go on from where it stopped')
    .action(async (source: string) => show(await ask('source-resume', { source }), () => [`${source} is resumed.`]));

  sources
    .command('remove <source>')
    .description('withdraw all claims of a source; the CIs that only it had go missing')
    .option(...DRY_RUN)
    .action(async (source: string, { dryRun }: DryRun) => {
      const report = await change('source-remove', { source, dryRun });
      await showReport(report, `${source} removed: ${effectsOf(report)}`);
    });
}
