import { download } from '../../lib/download.js';
import { href, oneOf, useRoute } from '../../lib/route.js';
import { titled } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { Tabs, View } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { Conflicts } from './conflicts.js';
import { Coverage } from './coverage.js';
import { Figures } from './figures.js';
import { Filters, useFilters } from './filters.js';

const QUESTIONS = {
  coverage: 'Which sources know each machine?',
  conflicts: 'Where do sources disagree?',
  completeness: 'How many records have each attribute?',
  freshness: 'How old are the values?',
};

const NAMES = Object.keys(QUESTIONS) as (keyof typeof QUESTIONS)[];

/** A report reads the whole estate, so none is polled. */
export function Reports({ name = 'coverage' }: { name: string | undefined }) {
  const { page: _, ...kept } = useRoute().query;
  const { scope, notIn } = useFilters();
  const report = oneOf(NAMES, name);
  const tabs = NAMES.map((one) => ({
    title: titled(one),
    address: href(['reports', one], kept),
    isCurrent: one === report,
  }));
  if (!report) {
    return (
      <View title="Reports">
        <Tabs label="Reports" tabs={tabs} />
        <Empty title="There is no such report" />
      </View>
    );
  }
  const save = () => {
    if (report === 'coverage') return download('coverage-csv', { ...scope, notIn });
    return report === 'conflicts' ? download('conflict-csv', scope) : download('figure-csv', { ...scope, report });
  };
  return (
    <View
      title="Reports"
      about={QUESTIONS[report]}
      actions={
        <Action needs="viewer" onAct={save}>
          Download CSV
        </Action>
      }
    >
      <Tabs label="Reports" tabs={tabs} />
      <Filters hasNotIn={report === 'coverage'} />
      {report === 'coverage' ? <Coverage /> : report === 'conflicts' ? <Conflicts /> : <Figures report={report} />}
    </View>
  );
}
