import { refText, type Value } from '../../../../identity/types.js';
import type { ConflictCount, ConflictRow } from '../../../../reports/conflicts.js';
import { usePage, useQuery } from '../../lib/query.js';
import { here, href } from '../../lib/route.js';
import { Card } from '../../parts/layout.js';
import { Empty, Notice } from '../../parts/states.js';
import { type Column, LoadedTable, PagedTable } from '../../parts/table.js';
import { Badge, Figure, Shown, Time } from '../../parts/text.js';
import { asParameter, useFilters } from './filters.js';

const SUMMARY: Column<ConflictCount>[] = [
  { title: 'Attribute', cell: ({ attribute }) => <Shown value={attribute} /> },
  { title: 'Between', cell: ({ between }) => between.join(' and ') },
  { title: 'CIs', kind: 'figure', cell: ({ cis }) => <Figure value={cis} /> },
];

const COLUMNS: Column<ConflictRow>[] = [
  { title: 'Name', cell: ({ name }) => <Shown value={name} /> },
  { title: 'CI', kind: 'tight', cell: ({ ci }) => <span class="mono muted">{ci}</span> },
  { title: 'Attribute', cell: ({ attribute }) => <Shown value={attribute} /> },
  {
    title: 'The CI has',
    cell: ({ shown, pin }) => (
      <>
        <Shown value={shown as Value} look="clipped" /> {pin && <Badge word="pinned" tone="info" />}
      </>
    ),
  },
  {
    title: 'The sources say',
    kind: 'wide',
    cell: ({ sides }) =>
      sides.map((side) => (
        <div key={refText(side)}>
          <Shown value={side.value as Value} />{' '}
          <small>
            <Shown value={refText(side)} />, seen <Time at={side.lastSeen} />
          </small>
        </div>
      )),
  },
];

export function Conflicts() {
  const { scope } = useFilters();
  const summary = useQuery('conflict-summary', scope);
  const page = usePage('conflict-rows', scope, { thorough: true });
  return (
    <>
      {summary.data?.notes.map((note) => (
        <Notice key={note} tone="plain">
          Note: {note}
        </Notice>
      ))}
      <Card title="Summary">
        <LoadedTable
          query={summary}
          rows={summary.data?.summary ?? []}
          columns={SUMMARY}
          keyOf={({ attribute, between }) => `${between.join()} ${attribute}`}
          addressOf={({ attribute, between }) => here({ attribute, source: asParameter(between), page: undefined })}
          empty={<Empty title="No sources disagree" />}
        />
      </Card>
      {!summary.error && summary.data?.summary.length !== 0 && (
        <Card title="Conflicts">
          <PagedTable
            page={page}
            columns={COLUMNS}
            keyOf={({ ci, attribute }) => `${ci} ${attribute}`}
            addressOf={({ ci }) => href(['cis', ci])}
          />
        </Card>
      )}
    </>
  );
}
