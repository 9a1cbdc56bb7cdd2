import type { VNode } from 'preact';
import type { LeftRow } from '../../../../operations/review/judge-rows.js';
import { type Answer, call, change, type Input } from '../../lib/api.js';
import { download } from '../../lib/download.js';
import { href } from '../../lib/route.js';
import { count, legible, plural } from '../../lib/words.js';
import { Action, Field } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import { DryRunChanges } from '../../parts/dry-run-changes.js';
import { Card } from '../../parts/layout.js';
import { Message, Notice } from '../../parts/states.js';
import { type Column, Table } from '../../parts/table.js';
import { toast } from '../../parts/toasts.js';

type Filter = Omit<Input<'review-download'>, 'format'>;
type Imported = Answer<'review-import'>;

const MAX_SHOWN = 200;

const LEFT_COLUMNS: Column<LeftRow>[] = [
  { title: 'Row', kind: 'tight', cell: ({ row }) => row },
  {
    title: 'Item',
    kind: 'tight',
    cell: ({ id }) =>
      id && (
        <a class="mono" href={href(['review'], { item: id })}>
          {id}
        </a>
      ),
  },
  // Other causes may quote a cell, or a person's decision.
  {
    title: 'Why',
    kind: 'wide',
    cell: ({ code, why }) => (code === 'ITEM_CHANGED' ? <Message text={why} /> : legible(why)),
  },
];

const cutNote = (total: number) =>
  total > MAX_SHOWN && <span class="muted">The first {count(MAX_SHOWN)} are shown</span>;

function Report({ decisions, left, retries, items, tally, dryRun }: Imported) {
  const failed = retries.filter(({ failure }) => failure !== undefined);
  return (
    <>
      {decisions.length + left.length === 0 && <p>No row has an answer. Put “approve” or “dismiss” under “answer”.</p>}
      {failed.length > 0 && (
        <Notice tone="bad">
          {plural(failed.length, 'item fails', 'items fail')} again. The first: {legible(failed[0]?.failure ?? '')}
        </Notice>
      )}
      {left.length > 0 && (
        <Card title={`${plural(left.length, 'row')} left out`} aside={cutNote(left.length)}>
          <Table rows={left.slice(0, MAX_SHOWN)} keyOf={({ row }) => row} columns={LEFT_COLUMNS} />
        </Card>
      )}
      {decisions.length > 0 && (
        <Card
          title={`${plural(decisions.length, 'item')} ${dryRun ? 'to answer' : 'answered'}`}
          aside={cutNote(decisions.length)}
        >
          <Table
            rows={decisions.slice(0, MAX_SHOWN)}
            keyOf={({ id }) => id}
            columns={[
              { title: 'Decision', kind: 'wide', cell: ({ summary }) => legible(summary) },
              { title: 'Reason', cell: ({ why }) => why && legible(why) },
            ]}
          />
        </Card>
      )}
      {dryRun && tally && <DryRunChanges diffs={items} tally={tally} />}
    </>
  );
}

const reportDialog = (title: string, outcome: Imported) => (
  <FormDialog title={title} submit={undefined} wide onSubmit={() => {}}>
    <Report {...outcome} />
  </FormDialog>
);

async function tryImport([chosen, another]: File[], why?: string): Promise<VNode> {
  if (!chosen || another) throw new Error('Choose one file.');
  // A copy, so that what is imported is what was tried, even if the file is saved again meanwhile.
  const files = [new File([await chosen.arrayBuffer()], chosen.name)];
  const trial = await call('review-import', { dryRun: true, why }, { files });
  if (trial.decisions.length === 0) return reportDialog(`Nothing to import from ${chosen.name}`, trial);
  const importAnswers = async () => {
    const outcome = await change('review-import', { why }, { files });
    const answered = `${plural(outcome.decisions.length, 'item is', 'items are')} answered`;
    const open = outcome.left.length + outcome.retries.filter(({ failure }) => failure).length;
    if (open === 0) return `${answered}.`;
    toast(`${answered}, and ${plural(open, 'row')} did not go through.`, 'warn');
    return reportDialog(`Imported ${chosen.name}`, outcome);
  };
  return (
    <FormDialog
      title={`Dry run of ${chosen.name}`}
      submit={`Import ${plural(trial.decisions.length, 'answer')}`}
      wide
      onSubmit={importAnswers}
    >
      <Report {...trial} />
    </FormDialog>
  );
}

const askToImport = () =>
  openDialog(
    <FormDialog
      title="Import answers"
      submit="Dry run"
      onSubmit={(entries) => tryImport(entries.files('file'), entries.optional('why'))}
    >
      <Field
        name="file"
        label="File"
        kind="files"
        required
        help="An export, as .xlsx or CSV, with “approve” or “dismiss” under “answer”. You see its effect first."
      />
      <Field name="why" label="Reason" placeholder="Optional" help="For the rows that give none." />
    </FormDialog>,
  );

export function SheetActions({ filter }: { filter: Filter }) {
  const exportAs = async (format: 'xlsx' | 'csv') => {
    const { rows, fileName } = await download('review-download', { ...filter, format });
    toast(`${fileName} has ${plural(rows, 'item')}.`);
  };
  return (
    <>
      <Action needs="viewer" onAct={() => exportAs('xlsx')}>
        Export .xlsx
      </Action>
      <Action needs="viewer" onAct={() => exportAs('csv')}>
        Export .csv
      </Action>
      <Action needs="reviewer" onAct={askToImport}>
        Import…
      </Action>
    </>
  );
}
