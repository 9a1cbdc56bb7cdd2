import { useQuery } from '../../lib/query.js';
import { href, useRoute } from '../../lib/route.js';
import { isLowerBound, openNotices, openQuestions, type Status, useStatus } from '../../lib/status.js';
import { plural } from '../../lib/words.js';
import { Card, Stats, View } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { SourceFilter } from '../runs/run-list.js';
import { Flow } from './flow.js';
import { Health } from './health.js';
import { RunChart, RunLegend } from './run-chart.js';

function Figures({ status }: { status: Status }) {
  const { cis, held, tickets, targets } = status;
  // Targets mostly wait for the same CIs, which a sum would count several times.
  const [slowest] = targets.filter(({ queued }) => queued > 0).sort((a, b) => b.queued - a.queued);
  return (
    <Stats
      stats={[
        { name: 'Active CIs', value: cis.active, address: href(['cis'], { status: 'active' }) },
        { name: 'Missing CIs', value: cis.missing, address: href(['cis'], { status: 'missing' }) },
        {
          name: 'To review',
          value: openQuestions(status),
          isLowerBound: isLowerBound(status, 'review'),
          note: held ? `${plural(held, 'record')} held` : '',
          address: href(['review']),
        },
        {
          name: 'Notices',
          value: openNotices(status),
          isLowerBound: isLowerBound(status, 'notices'),
          address: href(['review', 'notices']),
        },
        { name: 'Open tickets', value: tickets.open, address: href(['tickets']) },
        {
          name: 'CIs to deliver',
          value: slowest?.queued ?? 0,
          isLowerBound: isLowerBound(slowest, 'queued'),
          note: slowest && `to ${slowest.name}`,
          address: href(['targets']),
        },
      ]}
    />
  );
}

export function Overview() {
  const runs = useQuery('run-list', { source: useRoute().query.source }, { live: true });
  const query = useStatus();
  const working = runs.data?.working;
  return (
    <View title="Overview" about={working && <span class="working">Working on {working}</span>}>
      <Loaded query={query}>
        {(status) => (
          <>
            {!query.error && <Health status={status} />}
            <Figures status={status} />
            <Card>
              <Flow status={status} />
            </Card>
            <Card
              title="Recent runs"
              aside={
                <div class="actions">
                  <RunLegend />
                  <SourceFilter />
                </div>
              }
            >
              <Loaded query={runs}>
                {({ rows }) =>
                  rows.length > 0 ? (
                    <RunChart runs={rows.toReversed()} />
                  ) : (
                    <Empty title="No run yet">Push a source to see it here.</Empty>
                  )
                }
              </Loaded>
            </Card>
          </>
        )}
      </Loaded>
    </View>
  );
}
