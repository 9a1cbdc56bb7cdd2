import type { Explanation } from '../../../../operations/cis/explain.js';
import { call } from '../../lib/api.js';
import { useLoad } from '../../lib/query.js';
import { href, oneOf, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { legible, titled } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { askToJoin } from '../../parts/decision-dialog.js';
import { Tabs, View } from '../../parts/layout.js';
import { Loaded, Message, Notice } from '../../parts/states.js';
import { Badge } from '../../parts/text.js';
import { Reason } from '../review/reason.js';
import { ItemActions, itemAddress } from '../review/settle.js';
import { Attributes } from './attributes.js';
import { History } from './history.js';
import { Members } from './members.js';
import { Relations } from './relations.js';
import { askToSplit } from './split.js';
import { refOf, versionsOf } from './versions.js';

const TABS = ['values', 'relations', 'history'] as const;

const askToSplitAll = (thing: Explanation) =>
  askToSplit(
    versionsOf(thing),
    refOf(thing),
    `Split ${refOf(thing)} apart`,
    'Its records become separate CIs, and are kept apart in later runs.',
  );

function Details({ reference, thing }: { reference: string; thing: Explanation }) {
  const tab = oneOf(TABS, useRoute().query.tab) ?? 'values';
  const { ci, held, review, gaps, records, setAside, waitingRelations } = thing;
  return (
    <>
      {held && review.length === 0 && <Notice tone="warn">{held}</Notice>}
      {review.map((item) => (
        <Notice
          key={item.id}
          tone={item.kind === 'failed' ? 'bad' : item.notice ? 'info' : 'warn'}
          aside={item.kind === 'failed' && <ItemActions item={item} />}
        >
          <a href={itemAddress(item)}>{titled(item.kind)}</a>: <Reason {...item} />
        </Notice>
      ))}
      {gaps.map((gap) => (
        <Notice key={gap} tone="warn">
          {legible(gap)}
        </Notice>
      ))}
      {setAside.map(({ target, kind, reason }) => (
        <Notice key={target} tone={kind === 'refused' ? 'bad' : 'warn'}>
          {kind === 'refused' ? `${target} has refused it` : `It waits at ${target}`}:{' '}
          {kind === 'refused' ? reason : <Message text={reason} />}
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
            <Action needs="reviewer" onAct={() => askToJoin(versionsOf(thing), refOf(thing))}>
              Join with…
            </Action>
            {ci && thing.members.length > 1 && (
              <Action needs="reviewer" onAct={() => askToSplitAll(thing)}>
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
