import type { Answer } from '../../lib/api.js';
import { usePage } from '../../lib/query.js';
import { Card } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { type Column, PagedTable } from '../../parts/table.js';
import { RefLink, Shown, Time } from '../../parts/text.js';
import { BindButton, WhyItWaits } from './bind.js';

type Row = Answer<'set-aside-page'>['rows'][number];

const EMPTY = {
  refused: <Empty title="No CI is refused">One that the target turns down shows here, with the reason.</Empty>,
  waiting: <Empty title="No CI waits">One that may be a record of the target, or needs another CI, shows here.</Empty>,
};

export function SetAside({ target, kind }: { target: string; kind: 'refused' | 'waiting' }) {
  const page = usePage('set-aside-page', { target, kind }, { live: true });
  const asOf = page.data?.asOf ?? 0;
  const columns: Column<Row>[] = [
    { title: 'CI', kind: 'tight', cell: ({ ci }) => <RefLink to={ci} /> },
    { title: 'Name', cell: ({ label }) => <Shown value={label} /> },
    {
      title: 'Reason',
      kind: 'wide',
      cell: (row) => (kind === 'waiting' ? <WhyItWaits {...row} /> : <Shown value={row.reason} />),
    },
    { title: 'Last tried', kind: 'tight', cell: ({ triedAt }) => <Time at={triedAt} /> },
    { title: '', kind: 'figure', cell: (row) => <BindButton target={target} waiting={row} asOf={asOf} /> },
  ];
  return (
    <Card>
      <PagedTable page={page} columns={columns} keyOf={({ ci }) => ci} empty={EMPTY[kind]} />
    </Card>
  );
}
