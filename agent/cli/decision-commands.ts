import { type Command, InvalidArgumentError, Option } from 'commander';
import type { InputOf, ResultOf } from '../operations/operations.js';
import type { Retry } from '../operations/review/answer-and-deliver.js';
import type { ShownDecision } from '../operations/review/shown-decision.js';
import { describeCounts, describeEffects } from '../runtime/describe-work.js';
import { REVIEW_KINDS } from '../state/records.js';
import { UsageError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { ask, askForAll, globalOptions, list, show } from './ask.js';
import { describeAnswers, describeRetry } from './describe-answers.js';
import { describeDecision } from './describe-explanation.js';
import { DRY_RUN, describeDiff, diffSink, showReport } from './describe-report.js';
import { describeItems, describeParts, describeShownItem } from './describe-review.js';
import { addSheetCommands } from './sheet-commands.js';
import { type Author, signature, signed } from './signature.js';
import { warn } from './terminal.js';

type Deciding = 'join' | 'pin' | 'unpin' | 'bind';

function showDecided(result: ResultOf<Deciding> & { retry?: Retry }, details?: string[]): Promise<void> {
  const { decision, retry, dryRun } = result;
  const { id, summary, withdrawn } = decision;
  const headline = [
    dryRun && !withdrawn ? summary : `${id}${withdrawn ? ' withdrawn' : ''}: ${summary}`,
    describeEffects(result),
  ];
  if (decision.kind === 'revert') headline.splice(1, 0, `${plural(result.updated, 'record')} changed`);
  if (decision.kind === 'apply-run') headline[1] = describeCounts(result);
  if (retry) headline.push(describeRetry(retry));
  return showReport(result, headline.filter(Boolean).join('; '), details);
}

const decide = async <N extends Deciding>(name: N, input: InputOf<N>) => showDecided(await ask(name, input));

async function answer(verdict: 'approve' | 'dismiss', ids: string[], author: Author): Promise<void> {
  const result = await ask('review-decide', { ids, verdict, ...signature(author) });
  const { decisions, refused, retries, ...report } = result;
  if (refused.length > 0 || retries.some(({ failure }) => failure)) process.exitCode = 1;
  if (ids.length === 1 && decisions[0]) return showDecided({ decision: decisions[0], retry: retries[0], ...report });
  const done = `${plural(decisions.length, 'item')} ${verdict === 'approve' ? 'approved' : 'dismissed'}`;
  const headline = [refused.length > 0 ? `${done}, ${refused.length} left` : done, describeEffects(result)];
  await showReport(result, headline.filter(Boolean).join('; '), describeAnswers(result));
  warn(refused.map(({ id, why }) => `${id} was left: ${why}`));
}

async function split(ref: string, { dryRun, ...author }: Author & { dryRun?: boolean }): Promise<void> {
  const { result, items: changes } = await askForAll('split', { ref, dryRun, ...signature(author) });
  const details = [...describeParts(result.parts), ...changes.flatMap(describeDiff)];
  return showDecided({ ...result, ...(dryRun && { changes }) }, details);
}

/** For a decision that has a dry run. It prints each CI's differences as they come. */
async function decideOrShow<N extends 'revert' | 'decision-withdraw'>(name: N, input: InputOf<N>): Promise<void> {
  const { items: changes, onItems, totals } = diffSink();
  const result: ResultOf<'revert'> = await ask<'revert' | 'decision-withdraw'>(name, input, { onItems });
  return showDecided({ ...result, ...(result.dryRun && { changes }) }, totals());
}

function parseRun(text: string, earlier: number[] = []): number[] {
  if (!/^\d{1,16}$/.test(text)) throw new InvalidArgumentError('A run is a number, as "staging list" shows it.');
  return [...earlier, Number(text)];
}

const describeDecisions = (decisions: ShownDecision[]): string[] =>
  decisions.length > 0 ? decisions.map(describeDecision) : ['No decisions yet.'];

function parseJsonValue(text: string): InputOf<'pin'>['value'] {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new UsageError(`With --as-json the value must be JSON, and ${text} is not.`, {
      code: 'INVALID_INPUT',
      cause,
    });
  }
}

export function addDecisionCommands(program: Command): void {
  const review = program.command('review').description('see and settle what waits for a person');
  review
    .command('list')
    .description('list the open questions, then the notices')
    .addOption(new Option('--kind <kind>', 'only items of this kind').choices(REVIEW_KINDS))
    .addOption(
      new Option('--only <which>', 'only the questions, or only the notices').choices(['questions', 'notices']),
    )
    .option('--dismissed', 'list the dismissed ones instead')
    .action((options: InputOf<'review-list'>) =>
      list('review-list', { ...options, detailed: !globalOptions().json }, describeItems),
    );
  review
    .command('show <id>')
    .description('show one item with all of its records')
    .action(async (id: string) => {
      const { result: item, items: records } = await askForAll('review-show', { id });
      await show({ ...item, records }, describeShownItem);
    });
  signed(review.command('approve <ids...>'))
    .description(
      'apply the held run, let the retirement happen, join the duplicates, release the held record as a CI, or try failed work again',
    )
    .action((ids: string[], author: Author) => answer('approve', ids, author));
  signed(review.command('dismiss <ids...>'))
    .description(
      'keep suspected duplicates apart, or discard a held run; of any other item, change nothing and stop listing it',
    )
    .action((ids: string[], author: Author) => answer('dismiss', ids, author));
  addSheetCommands(review);

  signed(program.command('split <ref>'))
    .description('take source:key out of its CI, or take a CI apart')
    .option('--dry-run', "show which records would keep the CI's id and each pin, and change nothing")
    .action(split);
  signed(program.command('join <ref> <other>'))
    .description('make two records or CIs one CI')
    .action((ref: string, other: string, author: Author) =>
      decide('join', { refs: [ref, other], ...signature(author) }),
    );
  signed(program.command('pin <ref> <attribute> <value>'))
    .description('fix the value of an attribute, whatever the sources say; "" keeps it empty')
    .option('--as-json', 'read the value as JSON, for a number or a list')
    .action((ref: string, attribute: string, text: string, { asJson, ...author }: Author & { asJson?: boolean }) =>
      decide('pin', { ref, attribute, value: asJson ? parseJsonValue(text) : text, ...signature(author) }),
    );
  signed(program.command('unpin <ref> <attribute>'))
    .description('withdraw every pin of an attribute, so that the sources decide it again')
    .action((ref: string, attribute: string, author: Author) =>
      decide('unpin', { ref, attribute, ...signature(author) }),
    );
  signed(program.command('bind <ref> <target> <record>'))
    .description('say which record of a target a CI is, by its id, or with "new" that it is none of them')
    .action((ref: string, target: string, record: string, author: Author) =>
      decide('bind', { ref, target, record, ...signature(author) }),
    );

  signed(program.command('revert'))
    .argument('<runs...>', 'ids of runs of one source', parseRun)
    .description('undo a run: the CIs become what they would be had it never come')
    .option('--through <run>', "also the source's later runs, up to this one", (text) => parseRun(text)[0])
    .option(...DRY_RUN)
    .action((runs: number[], { dryRun, through, ...author }: Author & { dryRun?: boolean; through?: number }) =>
      decideOrShow('revert', { runs, through, dryRun, ...signature(author) }),
    );

  const decision = program.command('decision').description("list and withdraw people's decisions");
  decision
    .command('list')
    .description('list every decision with who made it, when and why')
    .action(() => list('decision-list', {}, describeDecisions));
  signed(decision.command('withdraw <id>'))
    .description('take back a split, a join, a pin, a binding, a dismissal or a revert')
    .option(...DRY_RUN)
    .action((id: string, { dryRun, ...author }: Author & { dryRun?: boolean }) =>
      decideOrShow('decision-withdraw', { id, dryRun, ...signature(author) }),
    );
}
