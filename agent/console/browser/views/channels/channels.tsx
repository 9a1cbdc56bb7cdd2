import type { ShownChannel } from '../../../../operations/sources/channels.js';
import { change } from '../../lib/api.js';
import { useQuery } from '../../lib/query.js';
import { go, href, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { titled } from '../../lib/words.js';
import { Action, Checkbox, type Entries, RowAction } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import { Card, View } from '../../parts/layout.js';
import { Empty, Notice, Quoting } from '../../parts/states.js';
import { type Column, LoadedTable } from '../../parts/table.js';
import { Badge, Facts, Figure, Shown, Time } from '../../parts/text.js';
import { PauseAction } from '../runs/run-list.js';
import { EditPairs, pairDrafts } from './edit-pairs.js';
import { inFormTerms } from './form-terms.js';
import { askForChannel } from './new-channel.js';
import { Trial } from './trial.js';

function ChannelDetails({ channel }: { channel: ShownChannel }) {
  const { name, type, configured, failure, details, pairs, pairsDigest } = channel;
  const { lag: _lag, queueDepth: _depth, ...facts } = details;
  const named = Object.entries(facts).map(([fact, value]) => [titled(fact), <code key={fact}>{String(value)}</code>]);
  return (
    <>
      {failure && (
        <Notice tone="bad">
          <Quoting text={configured ? failure : inFormTerms(failure)} />
        </Notice>
      )}
      <Card title={name} aside={<a href={href(['runs'], { source: name })}>Its runs</a>}>
        <Facts
          facts={{ ...Object.fromEntries(named), From: configured ? 'The configuration' : 'Created at run time' }}
        />
      </Card>
      {pairs && pairsDigest && <EditPairs name={name} configured={configured} pairs={pairs} digest={pairsDigest} />}
      {type === 'kafka' && (
        <Card title="Try a message">
          <div class="lead">
            <Trial channel={name} />
          </div>
        </Card>
      )}
    </>
  );
}

const stateOf = ({ paused, failure, details }: ShownChannel) =>
  paused ? 'paused' : failure || details.unusable || details.queueDepth === 'unknown' ? 'failing' : 'running';

function askToDelete({ name, type, configured }: ShownChannel): void {
  const remove = async (entries: Entries) => {
    const { warnings } = await change('channel-delete', { name, keepQueue: entries.has('keepQueue') });
    pairDrafts.set(name, undefined);
    go(href(['channels']), { replace: true });
    return [`${name} is deleted.`, ...warnings].join(' ');
  };
  const atBroker =
    type === 'rabbitmq' ? 'What is left in its queue is taken in, and then the queue is removed.' : 'Its topic stays.';
  openDialog(
    <FormDialog title={`Delete ${name}?`} submit="Delete" danger onSubmit={remove}>
      <p>{atBroker} What it has said of CIs stays, until the source is removed.</p>
      {configured && (
        <p>
          It stays deleted although the configuration lists it. The command <code>channel create {name}</code> brings it
          back.
        </p>
      )}
      {type === 'rabbitmq' && <Checkbox name="keepQueue" label="Leave the broker alone, as when it is gone for good" />}
    </FormDialog>,
  );
}

function Lag(channel: ShownChannel) {
  // Kafka's lag is that of the last read, which says nothing once reading has stopped.
  const { queueDepth = stateOf(channel) === 'running' ? channel.details.lag : undefined } = channel.details;
  return typeof queueDepth === 'number' ? (
    <Figure value={queueDepth} tone="warn" />
  ) : (
    <span class="muted">{queueDepth ?? 'unknown'}</span>
  );
}

export function Channels() {
  const { channel: chosen } = useRoute().query;
  const channels = useQuery('channel-list', {}, { live: true });
  const sources = useStatus().data?.sources;
  const sourceOf = (channel: ShownChannel) => sources?.find(({ name }) => name === channel.name);
  const rows = channels.data?.items ?? [];
  const current = chosen === undefined ? rows[0] : rows.find(({ name }) => name === chosen);
  pairDrafts.useChanges();
  const columns: Column<ShownChannel>[] = [
    { title: 'Channel', cell: ({ name }) => name },
    { title: 'Broker', cell: ({ type }) => (type === 'kafka' ? 'Kafka' : 'RabbitMQ') },
    {
      title: 'State',
      cell: (channel) => (
        <>
          <Badge word={stateOf(channel)} /> {pairDrafts.unsaved(channel.name) && <Badge word="unsaved" tone="warn" />}
        </>
      ),
    },
    { title: 'Reads', cell: ({ details }) => <Shown look="mono" value={details.queue ?? details.topic} /> },
    { title: 'Lag', kind: 'figure', cell: (channel) => <Lag {...channel} /> },
    { title: 'Records', kind: 'figure', cell: (channel) => <Figure value={sourceOf(channel)?.records} /> },
    { title: 'Last run', cell: (channel) => <Time at={sourceOf(channel)?.lastRun?.at} /> },
    {
      title: '',
      kind: 'tight',
      cell: (channel) => (
        <span class="actions">
          <PauseAction name={channel.name} paused={channel.paused} small />
          <RowAction verb="Delete" subject={channel.name} onAct={() => askToDelete(channel)} />
        </span>
      ),
    },
  ];
  return (
    <View
      title="Channels"
      about="Sources that read a Kafka topic or a RabbitMQ queue"
      actions={
        <Action look="primary" onAct={askForChannel}>
          New channel
        </Action>
      }
    >
      <Card>
        <LoadedTable
          query={channels}
          rows={rows}
          columns={columns}
          keyOf={({ name }) => name}
          addressOf={({ name }) => href(['channels'], { channel: name })}
          isCurrent={(channel) => channel === current}
          empty={<Empty title="No channels yet">A new channel is read at once, with no restart.</Empty>}
        />
      </Card>
      {current && <ChannelDetails key={current.name} channel={current} />}
      {!current && rows.length > 0 && <Empty title={`There is no channel "${chosen}"`} />}
    </View>
  );
}
