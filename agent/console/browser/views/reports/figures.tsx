import type { Changes, CompletenessRow, FigureRow, FreshnessRow } from '../../../../reports/figure-rows.js';
import { overallShares, percent, points } from '../../../../reports/shares.js';
import { useQuery } from '../../lib/query.js';
import { here, href, useRoute } from '../../lib/route.js';
import { count } from '../../lib/words.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { type Column, Pager, Table } from '../../parts/table.js';
import { Figure, None, Shown } from '../../parts/text.js';
import { asParameter, useFilters } from './filters.js';
import { type FigureReport, sourceTitle, Trend } from './trend.js';

type Row = FigureRow & Changes;
type CountName = Exclude<keyof CompletenessRow | keyof FreshnessRow, keyof FigureRow>;

const PAGE_SIZE = 50;

const LAYOUTS: Record<FigureReport, { share: string; counts: Partial<Record<CountName, string>> }> = {
  completeness: { share: 'Filled', counts: { records: 'Records', filled: 'With a value' } },
  freshness: {
    share: 'Within a week',
    counts: {
      values: 'Values',
      upTo1d: 'Up to a day',
      upTo7d: 'To a week',
      upTo30d: 'To 30 days',
      upTo90d: 'To 90 days',
      older: 'Older',
    },
  },
};

const Share = ({ share }: { share: number }) => (
  <span class="share">
    <progress value={share} aria-hidden="true" />
    {percent(share)}
  </span>
);

const Change = ({ by }: { by: number | undefined }) =>
  by === undefined ? (
    <None />
  ) : (
    <span class={by === 0 ? 'faint' : `${by > 0 ? 'good' : 'bad'} toned`}>{points(by)}</span>
  );

/** A source's gap need not be the CI's, so its row leads to all the CIs that it lists. */
function CisLink({ row: { class: ciClass, attribute, source, share }, filter }: { row: Row; filter: string[] }) {
  const lacking = source === null && share < 1 ? [`${attribute}=`] : [];
  const query = { class: ciClass, attribute, source: source ?? '', filter: asParameter([...filter, ...lacking]) };
  return <a href={href(['reports', 'coverage'], query)}>{lacking.length > 0 ? 'CIs without' : 'CIs'}</a>;
}

const columnsFor = (report: FigureReport, filter: string[]): Column<Row>[] => [
  { title: 'Class', cell: (row) => row.class },
  { title: 'Attribute', cell: ({ attribute }) => <Shown value={attribute} /> },
  { title: 'Source', cell: ({ source }) => sourceTitle(source) },
  ...Object.entries(LAYOUTS[report].counts).map(
    ([name, title]): Column<Row> => ({
      title,
      kind: 'figure',
      cell: (row) => <Figure value={(row as Partial<Record<CountName, number>>)[name as CountName]} />,
    }),
  ),
  { title: LAYOUTS[report].share, kind: 'figure', cell: ({ share }) => <Share share={share} /> },
  { title: 'Since 7 days ago', kind: 'figure', cell: ({ change7d }) => <Change by={change7d} /> },
  { title: 'Since 30 days ago', kind: 'figure', cell: ({ change30d }) => <Change by={change30d} /> },
  { title: '', kind: 'tight', cell: (row) => <CisLink row={row} filter={filter} /> },
];

/** All rows come at once, since a page would take the same walk over the estate. */
function Rows({ report, rows, filter }: { report: FigureReport; rows: Row[]; filter: string[] }) {
  const isOfOne = useFilters().scope.attribute.length === 1;
  const last = Math.ceil(rows.length / PAGE_SIZE);
  const number = Math.max(1, Math.min(last, Math.trunc(Number(useRoute().query.page)) || 1));
  const shown = rows.slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE);
  const addressOf = (page: number) => (page >= 1 && page <= last ? here({ page }) : undefined);
  return (
    <Card
      title="By class, attribute and source"
      aside={!isOfOne && filter.length === 0 && <span class="muted">Choose an attribute to see its trend</span>}
    >
      <Table
        rows={shown}
        columns={columnsFor(report, filter)}
        keyOf={(row) => JSON.stringify([row.class, row.attribute, row.source])}
        addressOf={(row) => here({ class: row.class, attribute: row.attribute, page: undefined })}
        linked={1}
      />
      <Pager
        page={{ previous: addressOf(number - 1), next: addressOf(number + 1), isOutdated: false }}
        note={`Page ${number} of ${count(last)}`}
      />
    </Card>
  );
}

export function Figures({ report }: { report: FigureReport }) {
  const { scope } = useFilters();
  const query = useQuery('figure-rows', { ...scope, report });
  const summary: Column<ReturnType<typeof overallShares>[number]>[] = [
    { title: 'Source', cell: ({ source }) => sourceTitle(source) },
    { title: LAYOUTS[report].share, kind: 'figure', cell: ({ share }) => <Share share={share} /> },
  ];
  return (
    <Loaded query={query}>
      {({ rows, notes }) => (
        <>
          {notes.map((note) => (
            <Notice key={note} tone="plain">
              Note: {note}
            </Notice>
          ))}
          {rows.length === 0 ? (
            <Empty title="Nothing fits" />
          ) : (
            <>
              <div class="columns">
                <Trend report={report} />
                <Card title="Summary" aside={<span class="muted">Now, over all rows below</span>}>
                  <Table rows={overallShares(rows)} columns={summary} keyOf={({ source }) => source ?? ''} />
                </Card>
              </div>
              <Rows report={report} rows={rows} filter={scope.filter} />
            </>
          )}
        </>
      )}
    </Loaded>
  );
}
