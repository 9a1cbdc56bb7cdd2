import { describeOrigins } from '../../../../support/origins.js';
import { type Answer, change } from '../../lib/api.js';
import { usePage } from '../../lib/query.js';
import { href, useRoute } from '../../lib/route.js';
import { type SourceStatus, useStatus } from '../../lib/status.js';
import { bytes, duration, plural, titled } from '../../lib/words.js';
import { Action, asChoices, Filter } from '../../parts/controls.js';
import { Card, View } from '../../parts/layout.js';
import { Empty, Notice, Quoting } from '../../parts/states.js';
import { type Column, PagedTable } from '../../parts/table.js';
import { Badge, Figure, None, Shown, Time, type Tone } from '../../parts/text.js';
import { askToPush, askToReplay } from './start-run.js';

export type RunRow = Answer<'run-list'>['rows'][number];

const REWORKS = { replay: 'Replay', revert: 'Revert', withdrawal: 'Revert withdrawn' };

export function kindOf({ rework, snapshot }: Pick<RunRow, 'rework' | 'snapshot'>): string | undefined {
  if (rework) return REWORKS[rework];
  return snapshot === undefined ? undefined : snapshot ? 'Snapshot' : 'Delta';
}

const counted = (name: keyof NonNullable<RunRow['counts']>, tone?: Tone): Column<RunRow> => ({
  title: titled(name),
  kind: 'figure',
  cell: ({ counts }) => <Figure value={counts?.[name]} tone={tone} />,
});

const COLUMNS: Column<RunRow>[] = [
  { title: 'Started', kind: 'tight', cell: ({ at }) => <Time at={at} exact /> },
  { title: 'Source', kind: 'tight', cell: ({ source }) => source },
  { title: 'Kind', kind: 'tight', cell: (run) => <span class="muted">{kindOf(run) ?? <None />}</span> },
  { title: 'From', cell: (run) => <Shown look="clipped" value={describeOrigins(run)} /> },
  {
    title: 'Status',
    cell: ({ status, counts }) => (
      <>
        <Badge word={status} /> {Boolean(counts?.braked) && <Badge word="braked" tone="bad" />}
      </>
    ),
  },
  { title: 'Records', kind: 'figure', cell: ({ records }) => <Figure value={records} /> },
  counted('created', 'good'),
  counted('updated', 'info'),
  counted('held', 'warn'),
  counted('rejected', 'bad'),
  counted('retired', 'warn'),
  {
    title: 'Size',
    kind: 'figure',
    cell: (run) => (run.rework ? <None /> : <span class="muted">{bytes(run.bytes)}</span>),
  },
  {
    title: 'Took',
    kind: 'figure',
    cell: ({ took }) => (took === undefined ? <None /> : <span class="muted">{duration(took)}</span>),
  },
];

export const PauseAction = ({ name, paused, small }: { name: string; paused: boolean; small?: boolean }) => (
  <Action
    look={small ? 'small' : undefined}
    label={`${paused ? 'Resume' : 'Pause'} ${name}`}
    onAct={() => change(paused ? 'source-resume' : 'source-pause', { source: name })}
  >
    {paused ? 'Resume' : 'Pause'}
  </Action>
);

const SourceActions = ({ source }: { source: SourceStatus }) => (
  <>
    <PauseAction name={source.name} paused={source.paused} />
    <Action onAct={() => askToReplay(source.name)}>Replay…</Action>
    <Action look="primary" onAct={() => askToPush(source)}>
      Push…
    </Action>
  </>
);

export function SourceFilter() {
  const names = useStatus().data?.sources.map(({ name }) => name) ?? [];
  return <Filter name="source" label="Source" choices={[['', 'All sources'], ...asChoices(names)]} />;
}

export function RunList() {
  const { source } = useRoute().query;
  const { sources = [], staging } = useStatus().data ?? {};
  const page = usePage('run-list', { source, reworks: true, origins: true }, { live: true });
  const chosen = sources.find(({ name }) => name === source);
  const trouble = chosen?.stuck ?? chosen?.failure?.message;
  return (
    <View
      title="Runs"
      about={
        staging &&
        `Staging holds ${plural(staging.runs, 'run')} in ${plural(staging.chunks, 'chunk')}, ${bytes(staging.bytes)}`
      }
      actions={
        <>
          <SourceFilter />
          {chosen && <SourceActions source={chosen} />}
        </>
      }
    >
      {trouble && (
        <Notice tone="bad">
          <Quoting text={trouble} />
        </Notice>
      )}
      <Card>
        <PagedTable
          page={page}
          columns={COLUMNS}
          keyOf={({ id }) => id}
          addressOf={({ id }) => href(['runs', id])}
          empty={<Empty title="No runs">A run shows here from its first chunk until it leaves staging.</Empty>}
        />
      </Card>
    </View>
  );
}
