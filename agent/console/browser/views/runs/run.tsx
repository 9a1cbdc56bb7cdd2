import { describeOrigins } from '../../../../support/origins.js';
import { change } from '../../lib/api.js';
import { usePage, useQuery } from '../../lib/query.js';
import { href, oneOf, useRoute } from '../../lib/route.js';
import { bytes, clockTime, count, duration, legible, plural, titled } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { confirmRemoval } from '../../parts/dialog.js';
import { DiffTable } from '../../parts/diff.js';
import { Card, Tabs, View } from '../../parts/layout.js';
import { RunCounts } from '../../parts/report.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { PagedTable, Pager, Table } from '../../parts/table.js';
import { Badge, Figure, None, Shown } from '../../parts/text.js';
import { askToApplyAgain, askToRevert } from './revert.js';
import { kindOf } from './run-list.js';
import { type ShownRun, Standing } from './standing.js';
import { askToReplay } from './start-run.js';

const TABS = ['changes', 'rejected', 'chunks'] as const;

function Changes({ id }: { id: number }) {
  const page = usePage('run-diff', { id });
  return (
    <Loaded query={page}>
      {({ rows, total }) => (
        <>
          {rows.length > 0 ? <DiffTable diffs={rows} /> : <Empty title="No CI was changed" />}
          <Pager page={page} note={plural(total, 'CI')} />
        </>
      )}
    </Loaded>
  );
}

function Rejected({ run, firstRejections }: ShownRun) {
  const page = usePage('run-rejections', { id: run.id });
  const total = run.counts?.rejected ?? 0;
  if (total === 0) return <Empty title="No record was rejected" />;
  // Of a replay, and of a run from before an upgrade, only the first causes are kept.
  if (page.data?.rows.length === 0) {
    const title =
      total > firstRejections.length ? `Cause, of the first ${firstRejections.length} of ${count(total)}` : 'Cause';
    return <Table rows={firstRejections} keyOf={(cause) => cause} columns={[{ title, cell: legible }]} />;
  }
  return (
    <PagedTable
      page={page}
      note={plural(total, 'record')}
      keyOf={({ id }) => id}
      columns={[
        {
          title: 'Row',
          kind: 'tight',
          cell: ({ chunk, origin, position }) => (
            <a href={href(['runs', run.id, chunk], { row: position })}>
              <Shown value={`${origin}, ${position}`} />
            </a>
          ),
        },
        { title: 'Record', kind: 'tight', cell: ({ record }) => <Shown look="mono" value={record} /> },
        { title: 'Cause', kind: 'wide', cell: ({ cause }) => legible(cause) },
        {
          title: 'Review item',
          kind: 'tight',
          cell: ({ item }) =>
            item ? <a href={href(['review'], { item })}>Open it</a> : <span class="muted">Closed</span>,
        },
      ]}
    />
  );
}

const Chunks = ({ id }: { id: number }) => (
  <PagedTable
    page={usePage('run-show', { id })}
    keyOf={({ timestamp }) => timestamp}
    addressOf={({ timestamp }) => href(['runs', id, timestamp])}
    empty={<Empty title="This run staged no chunk" />}
    columns={[
      { title: 'Origin', cell: ({ name }) => <Shown value={name} /> },
      { title: 'Chunk', cell: ({ timestamp }) => <span class="mono muted">{timestamp}</span> },
      { title: 'Format', cell: ({ format }) => format },
      {
        title: 'Starts at',
        kind: 'figure',
        cell: ({ position }) => (position === undefined ? <None /> : count(position)),
      },
      { title: 'Records', kind: 'figure', cell: ({ records }) => <Figure value={records} /> },
      { title: 'Size', kind: 'figure', cell: (chunk) => bytes(chunk.bytes) },
    ]}
  />
);

function Details({ shown }: { shown: ShownRun }) {
  const { id, status, counts, chunks, rework } = shown.run;
  const isRevert = rework === 'revert' || rework === 'withdrawal';
  const tabs = TABS.filter((name) => (name === 'chunks' ? !rework : counts && !(isRevert && name === 'rejected')));
  const tab = oneOf(tabs, useRoute().query.tab) ?? tabs[0];
  const figures = { changes: undefined, rejected: counts?.rejected, chunks };
  return (
    <>
      <Standing {...shown} />
      {counts && <RunCounts counts={counts} isBrief={isRevert} />}
      {counts?.braked ? (
        <Notice tone="warn">
          The brake kept {plural(counts.braked, 'record')} from being dropped.{' '}
          <a href={href(['review'], { kind: 'retirement' })}>See the retirements that are still open</a>
        </Notice>
      ) : undefined}
      {shown.firstFuture && (
        <Notice tone="warn">
          The first record that is dated in the future is in <Shown value={shown.firstFuture} />. Such a record counts
          as observed when it was staged. Check the source's clock and time zone.
        </Notice>
      )}
      {counts?.failed ? (
        <Notice tone="bad">
          {plural(counts.failed, 'piece of work has', 'pieces of work have')} failed and been set aside.{' '}
          <a href={href(['review'], { kind: 'failed' })}>See the failed items</a>
        </Notice>
      ) : undefined}
      <Tabs
        label="Parts of the run"
        tabs={tabs.map((name) => ({
          title: titled(name),
          address: href(['runs', id], { tab: name }),
          isCurrent: name === tab,
          count: figures[name],
        }))}
      />
      <Card>
        {tab === 'changes' && <Changes key={status} id={id} />}
        {tab === 'rejected' && <Rejected key={status} {...shown} />}
        {tab === 'chunks' && <Chunks key={status} id={id} />}
      </Card>
    </>
  );
}

const askToDiscard = (id: number) =>
  confirmRemoval('Discard this run', 'It will never take effect, and the runs that wait behind it go on.', () =>
    change('staging-discard', { id }),
  );

export function Run({ id }: { id: number }) {
  const query = useQuery('run-show', { id }, { live: true });
  const run = query.data?.run;
  const decision = query.data?.decision;
  return (
    <View
      title={run ? `${run.source}, ${clockTime(run.at)}` : 'Run'}
      within={['Runs', href(['runs'])]}
      about={
        run && (
          <>
            <Badge word={run.status} />
            {kindOf(run) ?? 'Run'} {!run.rework && <span class="mono">{id}</span>}
            {run.originCount > 0 && <Shown value={`from ${describeOrigins(run)}`} />}
            {run.took !== undefined && `took ${duration(run.took)}`}
          </>
        )
      }
      actions={
        run && (
          <>
            {run.status === 'waiting' && <Action onAct={() => askToDiscard(id)}>Discard…</Action>}
            {run.status === 'applied' && !run.rework && (
              <Action needs="reviewer" onAct={() => askToRevert(run)}>
                Revert…
              </Action>
            )}
            {run.status === 'reverted' && decision && (
              <Action needs="reviewer" onAct={() => askToApplyAgain(decision)}>
                Apply again…
              </Action>
            )}
            <Action onAct={() => askToReplay(run.source)}>Replay {run.source}…</Action>
          </>
        )
      }
    >
      <Loaded query={query}>{(shown) => <Details shown={shown} />}</Loaded>
    </View>
  );
}
