import type { Explanation } from '../../../../operations/cis/explain.js';
import { call } from '../../lib/api.js';
import { useLoad } from '../../lib/query.js';
import { href, oneOf, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { clockTime, legible, titled } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { askToJoin, DECISION_COLUMNS } from '../../parts/decision-dialog.js';
import { FieldChanges } from '../../parts/diff.js';
import { Card, Tabs, View } from '../../parts/layout.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { Table } from '../../parts/table.js';
import { Badge, Time } from '../../parts/text.js';
import { ItemActions } from '../review/settle.js';
import { Attributes } from './attributes.js';
import { Members } from './members.js';
import { Relations } from './relations.js';
import { askToSplit } from './split.js';

const TABS = ['values', 'relations', 'history'] as const;

const askToSplitAll = (ci: string) =>
  askToSplit(ci, `Split ${ci} apart`, 'Its records become separate CIs, and are kept apart in later runs.');

const History = ({ history, decisions, created }: Explanation) => (
  <>
    {decisions.length > 0 && (
      <Card title="Decisions in force">
        <Table rows={decisions} keyOf={({ id }) => id} columns={DECISION_COLUMNS} />
      </Card>
    )}
    <Card title="Latest changes" aside={created && <span class="muted">Created {clockTime(created)}</span>}>
      <Table
        rows={history}
        keyOf={({ at, cause }) => at + cause}
        empty={<Empty title="Nothing has changed since it was created" />}
        columns={[
          { title: 'When', kind: 'tight', cell: ({ at }) => <Time at={at} exact /> },
          { title: 'Cause', cell: ({ cause }) => <Cause cause={cause} /> },
          { title: 'Values', cell: ({ fields }) => <FieldChanges fields={fields} /> },
        ]}
      />
    </Card>
  </>
);

function Cause({ cause }: { cause: string }) {
  const [, run, source] = /^run (\d+) of (.+)$/.exec(cause) ?? [];
  return run ? <a href={href(['runs', run])}>Run of {source}</a> : <span>{cause}</span>;
}

function Details({ reference, thing }: { reference: string; thing: Explanation }) {
  const tab = oneOf(TABS, useRoute().query.tab) ?? 'values';
  const { ci, held, review, gaps, records, setAside, history, waitingRelations } = thing;
  return (
    <>
      {held && review.length === 0 && <Notice tone="warn">{held}</Notice>}
      {review.map((item) => (
        <Notice
          key={item.id}
          tone={item.kind === 'failed' ? 'bad' : item.notice ? 'info' : 'warn'}
          aside={item.kind === 'failed' && <ItemActions item={item} />}
        >
          <a href={href(item.notice ? ['review', 'notices'] : ['review'], { item: item.id })}>{titled(item.kind)}</a>:{' '}
          {legible(item.reason)}
        </Notice>
      ))}
      {gaps.map((gap) => (
        <Notice key={gap} tone="warn">
          {legible(gap)}
        </Notice>
      ))}
      {setAside.map(({ target, kind, reason }) => (
        <Notice key={target} tone={kind === 'refused' ? 'bad' : 'warn'}>
          {kind === 'refused' ? `${target} has refused it` : `It waits at ${target}`}: {reason}
        </Notice>
      ))}
      {records.length > 0 && (
        <p class="muted">{records.map(({ target, record }) => `In ${target} it is ${record}.`).join(' ')}</p>
      )}
      <Tabs
        label="Parts of the CI"
        tabs={TABS.map((name) => ({
          title: name === 'values' ? 'Values and members' : titled(name),
          address: href(['cis', reference], { tab: name }),
          isCurrent: name === tab,
          count: name === 'history' ? history.length : undefined,
        }))}
      />
      {tab === 'values' && (
        <div class="columns">
          <Attributes {...thing} />
          <Members {...thing} />
        </div>
      )}
      {tab === 'relations' && (
        <Relations reference={ci?.id ?? reference} label={thing.label} waiting={waitingRelations} />
      )}
      {tab === 'history' && <History {...thing} />}
    </>
  );
}

export function Ci({ reference }: { reference: string }) {
  // Loads again when failed work comes or goes. To poll would rerun the rule that fails, which may be a slow one.
  const key = JSON.stringify([reference, useStatus().data?.review.failed ?? 0]);
  const query = useLoad(key, (signal) => call('explain', { ref: reference }, { signal }));
  const [thing, another] = query.data?.found ?? [];
  const ci = thing?.ci;
  return (
    <View
      title={thing?.label ?? reference}
      within={['CIs', href(['cis'])]}
      about={
        thing && (
          <>
            <Badge word={ci?.status ?? (thing.held ? 'held' : 'gone')} />
            {ci?.class ?? thing.members[0]?.class} <span class="mono">{ci?.id ?? reference}</span>
          </>
        )
      }
      actions={
        thing && (
          <>
            <Action needs="reviewer" onAct={() => askToJoin(ci?.id ?? reference)}>
              Join with…
            </Action>
            {ci && thing.members.length > 1 && (
              <Action needs="reviewer" onAct={() => askToSplitAll(ci.id)}>
                Split apart…
              </Action>
            )}
          </>
        )
      }
    >
      {another && (
        <Notice tone="info">
          Several things are known by this value. <a href={href(['cis'], { q: reference })}>List them</a>
        </Notice>
      )}
      <Loaded query={query}>{() => thing && <Details reference={reference} thing={thing} />}</Loaded>
    </View>
  );
}
