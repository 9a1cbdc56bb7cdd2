import { useQuery } from '../../lib/query.js';
import { type Status, useStatus } from '../../lib/status.js';
import { plural, titled } from '../../lib/words.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { type Column, Table } from '../../parts/table.js';
import { Chips, Figure, None, Time } from '../../parts/text.js';

type Pool = Status['escalation']['pools'][number];
type Subscriber = Status['events']['subscribers'][number];
type Lane = Omit<Subscriber, 'subscriber'>;

const LastFailure = ({ failure }: { failure: Lane['failure'] }) =>
  failure ? (
    <span>
      {failure.message}{' '}
      <small>
        <Time at={failure.at} />
      </small>
    </span>
  ) : (
    <None />
  );

/** A listener goes by its callback, rather than by its id. */
export function useLaneNames(): (lane: string) => string {
  const listeners = useQuery('listener-list', {}, { live: true }).data?.items;
  return (lane) => listeners?.find(({ id }) => lane === `listener:${id}`)?.callback ?? lane;
}

/** How the deliveries of a pool or a subscriber stand. */
export const laneColumns = <Row,>(laneOf: (row: Row) => Lane | undefined): Column<Row>[] => [
  { title: 'Backlog', kind: 'figure', cell: (row) => <Figure value={laneOf(row)?.backlog ?? 0} tone="warn" /> },
  { title: 'Dead letters', kind: 'figure', cell: (row) => <Figure value={laneOf(row)?.deadLetters ?? 0} tone="bad" /> },
  { title: 'Last failure', cell: (row) => <LastFailure failure={laneOf(row)?.failure} /> },
];

export function Pools() {
  const nameOf = useLaneNames();
  return (
    <Loaded query={useStatus()}>
      {({ escalation, events }) => (
        <>
          <Card
            title="Escalation pools"
            aside={<span class="muted">Fed by {plural(escalation.rules, 'rule')} of the configuration</span>}
          >
            <Table
              rows={escalation.pools}
              keyOf={({ pool }) => pool}
              columns={[
                { title: 'Pool', kind: 'tight', cell: ({ pool }) => <strong>Pool {pool}</strong> },
                { title: 'Notifications', kind: 'wide', cell: ({ kinds }) => <Chips words={kinds.map(titled)} /> },
                ...laneColumns<Pool>((pool) => pool),
              ]}
            />
          </Card>
          <Card
            title="Subscribers"
            aside={<span class="muted">{events.bus ? `The bus is ${events.bus}` : 'No bus is configured'}</span>}
          >
            <Table
              rows={events.subscribers}
              keyOf={({ subscriber }) => subscriber}
              empty={
                <Empty title="No deliveries yet">
                  Listeners and topics on the bus show here with their first event.
                </Empty>
              }
              columns={[
                { title: 'Subscriber', cell: ({ subscriber }) => <span class="mono value">{nameOf(subscriber)}</span> },
                ...laneColumns<Subscriber>((subscriber) => subscriber),
              ]}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}
