import { refText } from '../../../../identity/types.js';
import type { Explanation } from '../../../../operations/cis/explain.js';
import type { Answer } from '../../lib/api.js';
import { usePage, useQuery } from '../../lib/query.js';
import { filterBy, go, here, href, useRoute } from '../../lib/route.js';
import { clockTime, legible } from '../../lib/words.js';
import { Entries } from '../../parts/controls.js';
import { decisionColumns } from '../../parts/decision-dialog.js';
import { FieldChanges } from '../../parts/diff.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { type Column, PagedTable, Table } from '../../parts/table.js';
import { Badge, Chips, Facts, RefLink, Shown, Time } from '../../parts/text.js';
import { versionsOf } from './versions.js';

type Change = Answer<'ci-history'>['rows'][number];
type Past = Answer<'explain-past'>['found'][number];

/** A time without a zone is the browser's. Nothing, if the text is no time. */
const isoOf = (text: string | undefined): string | undefined => new Date(text ?? '').toJSON() ?? undefined;

const causeText = (cause: string): string => legible(cause.replace(/^run \d+ of /, 'Run of '));

const Values = ({ op, fields }: Change) =>
  op === 'create' ? (
    <details>
      <summary>Created</summary>
      <FieldChanges fields={fields} />
    </details>
  ) : (
    <FieldChanges fields={fields} />
  );

const CHANGE_COLUMNS: Column<Change>[] = [
  { title: 'When', kind: 'tight', cell: ({ at }) => <Time at={at} exact /> },
  {
    title: 'Cause and values',
    kind: 'wide',
    cell: (change) => (
      <>
        <div>
          {change.run ? <a href={href(['runs', change.run])}>{causeText(change.cause)}</a> : causeText(change.cause)}
        </div>
        <Values {...change} />
      </>
    ),
  },
];

const DayFilter = ({ name, label }: { name: string; label: string }) => (
  <label class="line">
    {label}
    <input
      type="date"
      max="9999-12-31"
      value={useRoute().query[name] ?? ''}
      onChange={(event) => filterBy({ [name]: event.currentTarget.value })}
    />
  </label>
);

function Changes({ ci, shownAt }: { ci: string; shownAt?: string }) {
  const { from, to } = useRoute().query;
  const [since, until] = [from && isoOf(`${from}T00:00`), to && isoOf(`${to}T23:59:59.999`)];
  const page = usePage('ci-history', { ref: ci, since, until });
  const start = page.data?.historyStart;
  const days = (
    <span class="times">
      <DayFilter name="from" label="From" />
      <DayFilter name="to" label="To" />
    </span>
  );
  return (
    <Card title="Changes" aside={days}>
      <PagedTable
        page={page}
        columns={CHANGE_COLUMNS}
        keyOf={({ revision }) => revision}
        addressOf={({ at }) => here({ at })}
        isCurrent={({ at }) => at === shownAt}
        empty={<Empty title={since || until ? 'No change on these days' : 'No change is on record'} />}
      />
      {start && !page.next && <p class="lead muted">The history reaches back to {clockTime(start)}.</p>}
    </Card>
  );
}

const PastCi = ({ ci, attributes }: Past) => (
  <>
    <Facts
      facts={{
        CI: <RefLink to={ci.id} />,
        Status: <Badge word={ci.status} />,
        Class: ci.class,
        Records: <Chips words={ci.members.map(refText)} />,
        Relations: ci.relations.length > 0 && <Chips words={ci.relations.map(({ type, to }) => `${type} ${to}`)} />,
      }}
    />
    <Table
      rows={attributes}
      keyOf={({ name }) => name}
      columns={[
        { title: 'Attribute', kind: 'tight', cell: ({ name }) => legible(name) },
        { title: 'Value', kind: 'wide', cell: ({ value }) => <Shown value={value} /> },
        {
          title: 'Since',
          kind: 'tight',
          cell: ({ since, cause }) =>
            since && <span title={cause && causeText(cause)}>{clockTime(since).slice(0, 10)}</span>,
        },
      ]}
    />
  </>
);

const AsItWas = ({ ci, at }: { ci: string; at: string }) => (
  <Loaded query={useQuery('explain-past', { ref: ci, at })} missing={<Empty title="It did not exist yet" />}>
    {({ found: [past] }) => past && <PastCi {...past} />}
  </Loaded>
);

const TimePicker = ({ at }: { at?: string }) => (
  <form
    class="times"
    onSubmit={(event) => {
      event.preventDefault();
      const start = new Date(new Entries(event.currentTarget).text('at'));
      // To the end of that second, so that a time takes in the change beside which it is shown.
      go(here({ at: new Date(start.setMilliseconds(999)).toJSON() }));
    }}
  >
    <input
      key={at}
      name="at"
      type="datetime-local"
      step="1"
      max="9999-12-31T23:59:59"
      required
      aria-label="Time"
      defaultValue={at && clockTime(at).replace(' ', 'T')}
    />
    <button type="submit">Show</button>
  </form>
);

export function History(thing: Explanation) {
  const { ci, decisions } = thing;
  const at = isoOf(useRoute().query.at);
  return (
    <>
      {decisions.length > 0 && (
        <Card title="Decisions">
          <Table rows={decisions} keyOf={({ id }) => id} columns={decisionColumns(versionsOf(thing))} />
        </Card>
      )}
      {ci ? (
        <div class="columns">
          <Changes ci={ci.id} shownAt={at} />
          <Card title="As it was" aside={<TimePicker at={at} />}>
            {at ? <AsItWas ci={ci.id} at={at} /> : <Empty title="Choose a change, or a time" />}
          </Card>
        </div>
      ) : (
        <Empty title="A record without a CI has no history" />
      )}
    </>
  );
}
