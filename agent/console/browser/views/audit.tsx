import type { Answer } from '../lib/api.js';
import { usePage } from '../lib/query.js';
import { filterBy, oneOf, useRoute } from '../lib/route.js';
import { legible, titled } from '../lib/words.js';
import { asChoices, Filter } from '../parts/controls.js';
import { Card, View } from '../parts/layout.js';
import { Empty } from '../parts/states.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Badge, Chips, Time, type Tone } from '../parts/text.js';

type Entry = Answer<'audit-page'>['rows'][number];

const TONES: Record<Entry['outcome'], Tone> = { started: 'warn', done: 'good', failed: 'bad', refused: 'bad' };
const OUTCOMES = Object.keys(TONES) as Entry['outcome'][];

const COLUMNS: Column<Entry>[] = [
  { title: 'When', kind: 'tight', cell: ({ at }) => <Time at={at} exact /> },
  {
    title: 'Who',
    cell: ({ by, role, account }) => (
      <span title={account}>
        <strong>{legible(by)}</strong> {role !== by && <span class="muted">{role}</span>}
      </span>
    ),
  },
  {
    title: 'Through',
    cell: ({ via, address }) => <span class="muted">{[via, address].filter(Boolean).join(', ')}</span>,
  },
  { title: 'Action', kind: 'tight', cell: ({ action }) => <span class="mono">{action}</span> },
  {
    title: 'Outcome',
    kind: 'tight',
    cell: ({ outcome, count }) => (
      <>
        <Badge word={outcome} tone={TONES[outcome]} /> {count && <span class="muted">{count} times</span>}
      </>
    ),
  },
  {
    title: 'Details',
    kind: 'wide',
    cell: ({ details, error }) => (
      <>
        {(details || !error) && (
          <Chips
            words={Object.entries(details ?? {}).map(([name, value]) => `${name}: ${[value].flat().join(', ')}`)}
          />
        )}
        {error && <div class="muted">{legible(error)}</div>}
      </>
    ),
  },
];

function TextFilter({ name, label }: { name: string; label: string }) {
  const given = useRoute().query[name];
  return (
    <input
      key={given}
      aria-label={label}
      placeholder={label}
      defaultValue={given}
      onChange={(event) => filterBy({ [name]: event.currentTarget.value.trim() })}
    />
  );
}

export function Audit() {
  const { by, action, outcome, since } = useRoute().query;
  const page = usePage('audit-page', { who: by, action, since, outcome: oneOf(OUTCOMES, outcome) }, { live: true });
  const periods = [
    ['', 'Any time'],
    ['1d', 'Last day'],
    ['7d', 'Last week'],
    ['30d', 'Last 30 days'],
  ] as const;
  return (
    <View
      title="Audit"
      about="Who changed what, who signed in, and who was refused"
      actions={
        <>
          <TextFilter name="by" label="Name" />
          <TextFilter name="action" label="Action" />
          <Filter name="outcome" label="Outcome" choices={[['', 'Any outcome'], ...asChoices(OUTCOMES, titled)]} />
          <Filter name="since" label="Period" choices={periods} />
        </>
      }
    >
      <Card>
        <PagedTable
          page={page}
          columns={COLUMNS}
          keyOf={({ id }) => id}
          empty={<Empty title="No entries">Nothing fits these filters.</Empty>}
        />
      </Card>
    </View>
  );
}
