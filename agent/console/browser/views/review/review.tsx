import { useEffect, useState } from 'preact/hooks';
import type { Answer } from '../../lib/api.js';
import { usePage } from '../../lib/query.js';
import { here, href, oneOf, useRoute } from '../../lib/route.js';
import { isLowerBound, openNotices, openQuestions, useStatus } from '../../lib/status.js';
import { countFrom, titled } from '../../lib/words.js';
import { Action, asChoices, Filter } from '../../parts/controls.js';
import { decisionColumns } from '../../parts/decision-dialog.js';
import { Card, Tabs, View } from '../../parts/layout.js';
import { SearchField } from '../../parts/search-field.js';
import { Empty } from '../../parts/states.js';
import { type Column, PagedTable } from '../../parts/table.js';
import { Time } from '../../parts/text.js';
import { useCurrentItem } from './current-item.js';
import { ReviewItem } from './item.js';
import { reasonText } from './reason.js';
import { askToSettle, KINDS, KindBadge } from './settle.js';
import { SheetActions } from './sheet.js';

export type Item = Answer<'review-page'>['rows'][number];

const KIND_NAMES = Object.keys(KINDS) as Item['kind'][];

const SUMMARY: Column<Item> = {
  title: 'Item',
  kind: 'wide',
  cell: (item) => (
    <span class="summary">
      <span class="line">
        <KindBadge {...item} />
        <small>
          <Time at={item.openedAt} />
        </small>
      </span>
      <span class="clamped">{reasonText(item)}</span>
    </span>
  ),
};

const EMPTY = {
  questions: <Empty title="Nothing waits for you">What the agent cannot decide by itself shows here.</Empty>,
  notices: <Empty title="No notices">Shared values, and what a target has to tell, show here.</Empty>,
  dismissed: <Empty title="Nothing is dismissed" />,
};

/** What a brake holds is answered by itself, where its effect is in view. */
const isHeldByBrake = ({ kind }: Item): boolean => kind === 'retirement' || kind === 'mass-change';

function Queue({ of }: { of: keyof typeof EMPTY }) {
  const dismissed = of === 'dismissed';
  const { query } = useRoute();
  const status = useStatus().data;
  const filter = { kind: oneOf(KIND_NAMES, query.kind), only: dismissed ? undefined : of, dismissed };
  const page = usePage('review-page', { ...filter, search: query.q }, { live: true });
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  useEffect(() => setTicked(new Set()), [query.kind, query.q, query.page]);
  const rows = page.data?.rows ?? [];
  const selectable = rows.filter((item) => !isHeldByBrake(item));
  const chosen = selectable.filter(({ id }) => ticked.has(id));
  const approvable = chosen.filter(({ approval }) => approval);
  const { current, moveOn } = useCurrentItem(page);

  const tick = (label: string, items: Item[]) => {
    if (items.length === 0) return null;
    const isTicked = items.every(({ id }) => ticked.has(id));
    const others = chosen.filter((item) => !items.includes(item));
    const toggle = () => setTicked(new Set([...others, ...(isTicked ? [] : items)].map(({ id }) => id)));
    return <input type="checkbox" aria-label={label} checked={isTicked} onChange={toggle} />;
  };
  const selector: Column<Item> = {
    title: tick('Select all on this page', selectable),
    kind: 'tight',
    cell: (item) => !isHeldByBrake(item) && tick(`Select ${item.id}`, [item]),
  };
  const figure = of === 'notices' ? 'notices' : 'review';
  const countOf = (kind: string) =>
    countFrom(status?.[figure][kind] ?? 0, kind !== 'retirement' && isLowerBound(status, figure));
  const kinds = KIND_NAMES.filter((kind) =>
    of === 'notices' ? status?.notices[kind] || kind === query.kind : dismissed || kind !== 'shared-identifier',
  );
  const kindTitle = (kind: string) => (dismissed ? titled(kind) : `${titled(kind)} (${countOf(kind)})`);
  const tools =
    chosen.length > 0 ? (
      <>
        <strong>{chosen.length} selected</strong>
        <span class="actions">
          <Action needs="reviewer" look="small" onAct={() => askToSettle(chosen, 'dismiss', { onSettled: moveOn })}>
            Dismiss {chosen.length}
          </Action>
          {of === 'questions' && (
            <Action
              needs="reviewer"
              look="small"
              disabled={approvable.length === 0}
              onAct={() => askToSettle(approvable, 'approve', { onSettled: moveOn })}
            >
              Approve {approvable.length}
            </Action>
          )}
        </span>
        {selectable.length < rows.length && <small>A retirement or a mass change is answered by itself.</small>}
      </>
    ) : (
      <div class="toolbar">
        <SearchField label="Search the queue" placeholder="A name, a value or a key" takesFocus={false} />
        <Filter name="kind" label="Kind" choices={[['', 'All kinds'], ...asChoices(kinds, kindTitle)]} />
      </div>
    );
  return (
    <div class={current ? 'panes' : 'panes single'}>
      <Card aside={tools}>
        <PagedTable
          page={page}
          columns={dismissed ? [SUMMARY] : [selector, SUMMARY]}
          linked={dismissed ? 0 : 1}
          keyOf={({ id }) => id}
          addressOf={({ id }) => here({ item: id, records: undefined })}
          isCurrent={({ id }) => id === current}
          empty={
            query.q ? (
              <Empty title="No item matches" />
            ) : filter.kind ? (
              <Empty title="Nothing of this kind" />
            ) : (
              EMPTY[of]
            )
          }
        />
      </Card>
      {current && <ReviewItem key={current} id={current} onSettled={moveOn} />}
    </div>
  );
}

function Decisions() {
  const { q } = useRoute().query;
  const empty = q ? (
    <Empty title="No decision matches" />
  ) : (
    <Empty title="No decisions yet">Splits, joins, pins, approvals and dismissals are recorded here.</Empty>
  );
  return (
    <>
      <div class="toolbar">
        <SearchField
          label="Search decisions"
          placeholder="A CI's name, id or value, a person, a kind, or any part of a decision or its reason"
        />
      </div>
      <Card>
        <PagedTable
          page={usePage('decision-page', { search: q }, { thorough: true })}
          columns={decisionColumns()}
          keyOf={({ id }) => id}
          empty={empty}
        />
      </Card>
    </>
  );
}

export function Review({ tab = '' }: { tab?: string }) {
  const status = useStatus().data;
  const kind = oneOf(KIND_NAMES, useRoute().query.kind);
  const of = oneOf(['notices', 'dismissed'] as const, tab) ?? 'questions';
  const tabs = ['', 'notices', 'dismissed', 'decisions'].map((name) => ({
    title: titled(name || 'questions'),
    address: href(name ? ['review', name] : ['review']),
    isCurrent: name === tab,
    count: status && (name === '' ? openQuestions(status) : name === 'notices' ? openNotices(status) : undefined),
    isLowerBound: isLowerBound(status, name === 'notices' ? name : 'review'),
  }));
  return (
    <View
      title="Review"
      about="What the agent will not decide by itself"
      fills={tab !== 'decisions'}
      actions={tab !== 'decisions' && of !== 'dismissed' && <SheetActions filter={{ kind, only: of }} />}
    >
      <Tabs label="Parts of the review" tabs={tabs} />
      {tab === 'decisions' ? <Decisions /> : <Queue key={tab} of={of} />}
    </View>
  );
}
