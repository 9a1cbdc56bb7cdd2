import { percent } from '../../../../reports/shares.js';
import type { Answer, Input } from '../../lib/api.js';
import { download } from '../../lib/download.js';
import { useQuery } from '../../lib/query.js';
import { Action } from '../../parts/controls.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { useFilters } from './filters.js';

export type FigureReport = Input<'trend-summary'>['report'];

type Days = Answer<'trend-summary'>['days'];

const HEIGHT = 170;
const TOP = 12;
const COLOURS = 8;

export const sourceTitle = (source: string | null): string => source ?? 'Merged CIs';

/** A line for each source. Days lie at their distance in time, so that a gap shows. */
function TrendChart({ days }: { days: Days }) {
  const [first = '', last = ''] = [days[0]?.date, days.at(-1)?.date];
  const span = Date.parse(last) - Date.parse(first);
  const x = (date: string) => (span === 0 ? 100 : (100 * (Date.parse(date) - Date.parse(first))) / span);
  const y = (share: number) => TOP + HEIGHT * (1 - share);
  const sources = [...new Set(days.flatMap(({ shares }) => shares.map(({ source }) => source)))];
  const lines = sources.map((source, position) => ({
    title: sourceTitle(source),
    colour: `series-${position % COLOURS}`,
    points: days.flatMap(({ date, shares }) =>
      shares.filter((one) => one.source === source).map(({ share }) => ({ date, share })),
    ),
  }));
  return (
    <div class="chart trend">
      <svg height={TOP + HEIGHT + 20} aria-label="The share of each day">
        {[0, 0.5, 1].map((share) => (
          <g key={share} transform={`translate(0 ${y(share)})`}>
            <line x2="100%" />
            <text x={-8} dy={4} text-anchor="end">
              {share * 100}%
            </text>
          </g>
        ))}
        {lines.map(({ title, colour, points }) => (
          <g key={title} class={colour}>
            {/* Points take no percentages, so the line has a box that stretches. */}
            <svg
              height={TOP + HEIGHT}
              viewBox={`0 0 100 ${TOP + HEIGHT}`}
              preserveAspectRatio="none"
              aria-hidden="true"
            >
              <polyline points={points.map(({ date, share }) => `${x(date)},${y(share)}`).join(' ')} />
            </svg>
            {points.map(({ date, share }) => (
              <circle key={date} cx={`${x(date)}%`} cy={y(share)} r={3}>
                <title>{`${title}, ${date}: ${percent(share)}`}</title>
              </circle>
            ))}
          </g>
        ))}
        {span > 0 && <text y={TOP + HEIGHT + 17}>{first}</text>}
        <text x="100%" y={TOP + HEIGHT + 17} text-anchor="end">
          {last}
        </text>
      </svg>
      <ul class="legend">
        {lines.map(({ title, colour }) => (
          <li key={title}>
            <i class={colour} />
            {title}
          </li>
        ))}
      </ul>
      <small>
        Each point is one figure, taken once on that day (UTC). The summary is of now, so it may differ from today's.
      </small>
    </div>
  );
}

function KeptTrend({ input }: { input: Input<'trend-summary'> }) {
  const query = useQuery('trend-summary', input);
  const save = (
    <Action look="small" needs="viewer" onAct={() => download('trend-csv', input)}>
      Download the trend
    </Action>
  );
  return (
    <Card title="Trend" aside={save}>
      <Loaded query={query}>
        {({ days }) =>
          days.length > 0 ? (
            <TrendChart days={days} />
          ) : (
            <Empty title="No trend yet">One figure is kept each day.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

export function Trend({ report }: { report: FigureReport }) {
  const { scope } = useFilters();
  if (scope.filter.length === 0) return <KeptTrend input={{ ...scope, report }} />;
  return (
    <Card title="Trend">
      <Empty title="No trend for a filter by value">Daily figures are kept by class, source and attribute.</Empty>
    </Card>
  );
}
