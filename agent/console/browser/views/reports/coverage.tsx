import { refText, type Value } from '../../../../identity/types.js';
import type { Combination, CoverageRow } from '../../../../reports/coverage.js';
import { usePage, useQuery } from '../../lib/query.js';
import { here, href } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { Card } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { type Column, LoadedTable, PagedTable } from '../../parts/table.js';
import { Badge, Figure, None, Shown, Time } from '../../parts/text.js';
import { asParameter, useFilters } from './filters.js';

const SUMMARY: Column<Combination>[] = [
  { title: 'Known to', cell: ({ sources }) => sources.join(' + ') },
  { title: 'CIs', kind: 'figure', cell: ({ cis }) => <Figure value={cis} /> },
  { title: 'Held', kind: 'figure', cell: ({ held }) => <Figure value={held} tone="warn" /> },
  { title: 'In review', kind: 'figure', cell: ({ inReview }) => <Figure value={inReview} tone="warn" /> },
];

/** A held record has no CI yet. */
const refOf = ({ ci, records }: CoverageRow): string => ci ?? records.map(refText).join();

function Sightings({ records }: Pick<CoverageRow, 'records'>) {
  if (records.length === 0) return <None />;
  return (
    <>
      {records.map(({ key, lastSeen }) => (
        <div key={key}>
          <Shown value={key} look="mono" />{' '}
          <small>
            seen <Time at={lastSeen} />
          </small>
        </div>
      ))}
    </>
  );
}

function columnsFor(rows: readonly CoverageRow[], configured: readonly string[]): Column<CoverageRow>[] {
  const sources = new Set([...configured, ...rows.flatMap((row) => row.sources)]);
  return [
    { title: 'Name', cell: ({ name }) => <Shown value={name} /> },
    {
      title: 'CI',
      kind: 'tight',
      cell: ({ ci }) => (ci ? <span class="mono muted">{ci}</span> : <Badge word="held" />),
    },
    { title: 'Class', cell: (row) => row.class },
    ...[...sources]
      .filter((source) => rows.some((row) => row.sources.includes(source)))
      .map((source) => ({
        title: source,
        cell: ({ records }: CoverageRow) => <Sightings records={records.filter((one) => one.source === source)} />,
      })),
    ...Object.keys(rows[0]?.attributes ?? {}).map((name) => ({
      title: name,
      cell: ({ attributes }: CoverageRow) => <Shown value={attributes?.[name] as Value} look="clipped" />,
    })),
    {
      title: 'Review',
      cell: ({ review }) =>
        review.map(({ id, kind }) => (
          <a key={id} href={href(['review'], { item: id })}>
            <Badge word={kind} />
          </a>
        )),
    },
  ];
}

export function Coverage() {
  const { scope, notIn } = useFilters();
  const summary = useQuery('coverage-summary', { ...scope, notIn });
  const page = usePage('coverage-rows', { ...scope, notIn }, { thorough: true });
  const configured = useStatus().data?.sources.map(({ name }) => name) ?? [];
  const combinations = summary.data?.summary ?? [];
  const all = [...new Set([...notIn, ...combinations.flatMap(({ sources }) => sources)])];
  const exactly = ({ sources }: Combination) =>
    here({
      source: asParameter(sources),
      notIn: asParameter(all.filter((source) => !sources.includes(source))),
      page: undefined,
    });
  return (
    <>
      <Card title="Summary">
        <LoadedTable
          query={summary}
          rows={combinations}
          columns={SUMMARY}
          keyOf={({ sources }) => sources.join()}
          addressOf={exactly}
          empty={<Empty title="No CI or held record fits" />}
        />
      </Card>
      {!summary.error && summary.data?.summary.length !== 0 && (
        <Card title="CIs and held records">
          <PagedTable
            page={page}
            columns={columnsFor(page.data?.rows ?? [], configured)}
            keyOf={refOf}
            addressOf={(row) => href(['cis', refOf(row)])}
          />
        </Card>
      )}
    </>
  );
}
