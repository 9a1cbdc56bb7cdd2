import { href } from '../../lib/route.js';
import { isLowerBound, useStatus } from '../../lib/status.js';
import { titled } from '../../lib/words.js';
import { Card, View } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { type Column, LoadedTable } from '../../parts/table.js';
import { Badge, Figure, Time, type Tone } from '../../parts/text.js';
import { type TargetStatus, targetState } from './target-status.js';

const backlog = (name: 'queued' | 'refused' | 'waiting', tone?: Tone): Column<TargetStatus> => ({
  title: titled(name),
  kind: 'figure',
  cell: (target) => (
    <>
      <Figure value={target[name]} tone={tone} />
      {isLowerBound(target, name) && '+'}
    </>
  ),
});

const COLUMNS: Column<TargetStatus>[] = [
  { title: 'Target', cell: ({ name }) => name },
  { title: 'Type', cell: ({ type }) => type },
  { title: 'State', cell: (target) => <Badge word={targetState(target)} /> },
  { title: 'Oldest change', cell: ({ oldestQueued }) => <Time at={oldestQueued} /> },
  backlog('queued'),
  backlog('refused', 'bad'),
  backlog('waiting', 'warn'),
];

export function TargetList() {
  const status = useStatus();
  return (
    <View title="Targets" about="Where the CIs go, and how many have not arrived">
      <Card>
        <LoadedTable
          query={status}
          rows={status.data?.targets ?? []}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          addressOf={({ name }) => href(['targets', name])}
          empty={<Empty title="No targets">The configuration has none.</Empty>}
        />
      </Card>
    </View>
  );
}
