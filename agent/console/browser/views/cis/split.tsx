import type { SplitPart } from '../../../../operations/review/split-parts.js';
import { change } from '../../lib/api.js';
import { useQuery } from '../../lib/query.js';
import { valueText } from '../../lib/words.js';
import { askToDecide, type Versions } from '../../parts/decision-dialog.js';
import { Loaded } from '../../parts/states.js';
import { type Column, Table } from '../../parts/table.js';
import { Badge, Chips } from '../../parts/text.js';

const COLUMNS: Column<SplitPart>[] = [
  {
    title: 'CI',
    kind: 'tight',
    cell: ({ ci, keepsId }) => (
      <>
        <span class="mono">{ci ?? 'None'}</span> {keepsId && <Badge word="keeps the id" tone="good" />}
      </>
    ),
  },
  { title: 'Records', cell: ({ records }) => <Chips words={records} /> },
  {
    title: 'Pins',
    cell: ({ pins }) => (
      <Chips words={pins.map(({ attribute, value }) => `${attribute}: ${valueText(value) || '(empty)'}`)} />
    ),
  },
];

const Preview = ({ of, versions }: { of: string; versions: Versions }) => (
  <Loaded query={useQuery('split', { ref: of, dryRun: true, versions })}>
    {({ parts }) => <Table rows={parts} keyOf={({ records }) => records.join()} columns={COLUMNS} />}
  </Loaded>
);

/** `ref` is a record that leaves its CI, or a CI that is taken apart. */
export const askToSplit = (versions: Versions, ref: string, title: string, effect: string) =>
  askToDecide({
    title,
    submit: 'Split',
    body: (
      <>
        <p>{effect}</p>
        <Preview of={ref} versions={versions} />
      </>
    ),
    async decide(why) {
      const { decision, parts } = await change('split', { ref, versions, why });
      const kept = parts.find(({ keepsId }) => keepsId);
      return `Decided: ${decision.summary}${kept ? `. ${kept.ci} stays with ${kept.records.join(', ')}.` : ''}`;
    },
  });
