import { type CallOptions, change, type Input, session } from '../../lib/api.js';
import { Action, Field } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import type { Outcome } from '../../parts/report.js';
import { startTask } from '../../parts/tasks.js';

interface Undoing {
  verb: string;
  title: string;
  consequence: string;
  decide(
    input: Pick<Input<'revert'>, 'dryRun' | 'withVersion' | 'basedOn' | 'why'>,
    options: CallOptions,
  ): Promise<Outcome>;
}

/** The dry run comes first. Only from its report can one go on, to give a reason and decide. */
function tryThenDecide({ verb, title, consequence, decide }: Undoing): void {
  const askWhy = (basedOn: string | undefined) =>
    openDialog(
      <FormDialog
        title={title}
        submit={verb}
        onSubmit={(entries) =>
          startTask(title, (options) => decide({ basedOn, why: entries.optional('why') }, options))
        }
      >
        <p>{consequence}</p>
        <Field name="why" label="Reason" required help={`Recorded with your name, ${session.value?.name}.`} />
      </FormDialog>,
    );
  startTask(
    `${title}: dry run`,
    (options) => decide({ dryRun: true, withVersion: true }, options),
    ({ version }) => (
      <Action look="primary" needs="reviewer" onAct={() => askWhy(version)}>
        {verb} for real…
      </Action>
    ),
  );
}

export const askToRevert = ({ id, source }: { id: number; source: string }): void =>
  tryThenDecide({
    verb: 'Revert',
    title: `Revert this run of ${source}`,
    consequence: `The records of ${source} become what they would be had this run never come, and the targets follow. Later runs keep their effect.`,
    decide: (input, options) => change('revert', { runs: [id], ...input }, options),
  });

export const askToApplyAgain = ({ id, runs }: { id: string; runs: number[] }): void =>
  tryThenDecide({
    verb: 'Apply again',
    title: runs.length > 1 ? `Apply ${runs.length} reverted runs again` : 'Apply this run again',
    consequence: `${runs.length > 1 ? `All ${runs.length} runs that ${id} reverted take` : 'The run takes'} effect again, and the targets follow. The revert stays on record.`,
    decide: (input, options) => change('decision-withdraw', { id, ...input }, options),
  });
