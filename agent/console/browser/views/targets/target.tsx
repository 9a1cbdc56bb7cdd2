import { change } from '../../lib/api.js';
import { href, oneOf } from '../../lib/route.js';
import { isLowerBound, useStatus } from '../../lib/status.js';
import { relativeTime, titled } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { Stats, Tabs, View } from '../../parts/layout.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { Badge, Time } from '../../parts/text.js';
import { toast } from '../../parts/toasts.js';
import { Plan } from './plan.js';
import { SetAside } from './set-aside.js';
import { deliveryText, type TargetStatus, targetState } from './target-status.js';

const TABS = ['refused', 'waiting', 'plan'] as const;

async function retry(target: string): Promise<void> {
  const delivery = await change('target-retry', { target });
  toast(`${target}: ${deliveryText(delivery)}.`, delivery.refused > 0 ? 'warn' : 'good');
}

function Details({ target, tab }: { target: TargetStatus; tab: string | undefined }) {
  const { name, paused, failure, oldestQueued, isCmdb } = target;
  const offered = TABS.filter((one) => isCmdb || one !== 'plan');
  const current = oneOf(offered, tab) ?? 'refused';
  const figure = (one: 'queued' | 'refused' | 'waiting') => ({
    value: target[one],
    isLowerBound: isLowerBound(target, one),
  });
  return (
    <>
      {failure && (
        <Notice tone="bad">
          {failure.message} Last tried <Time at={failure.at} />. Its changes wait, and none is lost.
        </Notice>
      )}
      {paused && (
        <Notice tone="plain">
          The configuration pauses it, so its changes wait.
          {isCmdb && ' Only its plan shows which CIs would now be refused or wait, and only applying that sends any.'}
        </Notice>
      )}
      <Stats
        stats={[
          { name: 'Queued CIs', ...figure('queued'), note: oldestQueued && `the oldest ${relativeTime(oldestQueued)}` },
          { name: 'Refused CIs', ...figure('refused'), tone: 'bad', address: href(['targets', name, 'refused']) },
          { name: 'Waiting CIs', ...figure('waiting'), tone: 'warn', address: href(['targets', name, 'waiting']) },
        ]}
      />
      <Tabs
        label="About this target"
        tabs={offered.map((one) => ({
          title: titled(one),
          address: href(['targets', name, one]),
          isCurrent: one === current,
        }))}
      />
      {current === 'plan' ? <Plan target={target} /> : <SetAside target={name} kind={current} />}
    </>
  );
}

export function Target({ name, tab }: { name: string; tab: string | undefined }) {
  const status = useStatus();
  const target = status.data?.targets.find((one) => one.name === name);
  return (
    <View
      title={name}
      within={['Targets', href(['targets'])]}
      about={
        target && (
          <>
            <Badge word={targetState(target)} /> {target.type}
          </>
        )
      }
      actions={
        target && (
          <Action disabled={target.paused} onAct={() => retry(name)}>
            Retry now
          </Action>
        )
      }
    >
      <Loaded query={status}>
        {() =>
          target ? (
            <Details target={target} tab={tab} />
          ) : (
            <Empty title="Not found">The configuration has no such target.</Empty>
          )
        }
      </Loaded>
    </View>
  );
}
