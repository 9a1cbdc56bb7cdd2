import type { AttributeChange as Change, ReviewItem } from '../../../state/records.js';
import { count, legible } from '../lib/words.js';
import { Notice } from './states.js';
import { type Column, Table } from './table.js';
import { Badge, RefLink, Shown } from './text.js';

const Examples = ({ examples }: Change) => (
  <dl class="changes">
    {examples.map(({ record, from, to }) => (
      <div key={record}>
        <dt>
          <RefLink to={record} />
        </dt>
        <dd>
          <del>
            <Shown value={from} />
          </del>
          {to === null ? (
            <span class="muted">cleared</span>
          ) : (
            <ins>
              <Shown value={to} />
            </ins>
          )}
        </dd>
      </div>
    ))}
  </dl>
);

const COLUMNS: Column<Change>[] = [
  {
    title: 'Attribute',
    kind: 'tight',
    cell: ({ attribute, isShifted }) => (
      <>
        <strong>{legible(attribute)}</strong> {isShifted && <Badge word="shifted" tone="warn" />}
      </>
    ),
  },
  { title: 'Records', kind: 'figure', cell: ({ records }) => count(records) },
  { title: 'For example', kind: 'wide', cell: (change) => <Examples {...change} /> },
];

/** Without the sentences on each attribute, which the table says better. */
export const shortReason = ({ reason, changes = [] }: Pick<ReviewItem, 'reason' | 'changes'>): string =>
  (changes[0] && reason.split(` ${changes[0].attribute} would change on `)[0]) ?? reason;

/** What a held run would do to each stable attribute. */
export const MassChange = ({ changes }: { changes: Change[] }) => (
  <div class="mass-change">
    {changes.some(({ isShifted }) => isShifted) && (
      <Notice tone="warn">
        A shifted attribute gives each record the value of another. Check the export before you apply the run.
      </Notice>
    )}
    <Table rows={changes} keyOf={({ attribute }) => attribute} columns={COLUMNS} />
  </div>
);
