import { useEffect } from 'preact/hooks';
import type { ShownTopic } from '../../../../operations/notifications/events.js';
import { call, change } from '../../lib/api.js';
import { usePage, useQuery } from '../../lib/query.js';
import { go, href, useRoute } from '../../lib/route.js';
import { Action, type Entries, Field } from '../../parts/controls.js';
import { confirmRemoval, FormDialog, openDialog } from '../../parts/dialog.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { LoadedTable, Pager } from '../../parts/table.js';
import { Facts, Json, Time } from '../../parts/text.js';
import { toastWarnings } from '../../parts/toasts.js';

const addressOf = ({ id }: { id: string }) => href(['tickets', 'topics'], { topic: id });

const byName = (topics: ShownTopic[]) => topics.toSorted((a, b) => a.name.localeCompare(b.name));

async function create(entries: Entries) {
  const optional = entries.given('headerQuery', 'contentQuery', 'namespace');
  const topic = await change('topic-add', { name: entries.text('name'), ...optional });
  go(addressOf(topic));
  toastWarnings(topic.warnings);
  return `The topic ${topic.name} is created.`;
}

export const askForTopic = () =>
  openDialog(
    <FormDialog title="New topic" submit="Create" onSubmit={create}>
      <Field name="name" label="Name" required help="Also its name on the bus, if there is one." />
      <Field name="headerQuery" label="Header query" kind="code" placeholder="eventType=TroubleTicketCreateEvent" />
      <Field
        name="contentQuery"
        label="Content query"
        kind="code"
        placeholder="troubleTicket.severity=Critical"
        help="It gets each later event that both queries match. A blank one matches all."
      />
      <Field name="namespace" label="Namespace" placeholder="Optional" />
    </FormDialog>,
  );

const askToRemove = ({ id, name }: ShownTopic) =>
  confirmRemoval(
    `Remove the topic ${name}`,
    'Its listeners go with it, and so does what waits for them. The topic on the bus stays.',
    async () => {
      await change('topic-remove', { topic: id });
      const [next] = byName((await call('topic-list', {})).items);
      go(next ? addressOf(next) : href(['tickets', 'topics']), { replace: true });
    },
  );

function TopicEvents({ topic }: { topic: ShownTopic }) {
  const page = usePage('topic-events', { topic: topic.id }, { live: true });
  const query = (text: string) => (text ? <code>{text}</code> : 'Any');
  return (
    <Card
      title={`Events of ${topic.name}`}
      aside={
        <Action look="small" onAct={() => askToRemove(topic)}>
          Remove topic
        </Action>
      }
    >
      <Facts
        facts={{
          Header: query(topic.headerQuery),
          Content: query(topic.contentQuery),
          Namespace: topic.namespace,
          'External id': topic.externalId,
        }}
      />
      <Loaded query={page}>
        {({ rows }) => (
          <>
            {rows.length === 0 && (
              <Empty title="No events yet">The next change of a ticket that matches shows here.</Empty>
            )}
            <ul class="entries">
              {rows.map((event) => (
                <li key={event.eventId}>
                  <details>
                    <summary class="line">
                      <strong>{event.eventType ?? 'Event'}</strong>
                      <span class="clipped">{[event.correlationId, event.title].filter(Boolean).join(' · ')}</span>
                      <small>
                        <Time at={event.eventTime} />
                      </small>
                    </summary>
                    <Json value={event} />
                  </details>
                </li>
              ))}
            </ul>
            <Pager page={page} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function Topics() {
  const { query } = useRoute();
  const topics = useQuery('topic-list', {}, { live: true });
  const rows = byName(topics.data?.items ?? []);
  const current = rows.find(({ id }) => id === query.topic);
  const isUnknown = query.topic !== undefined && topics.data !== undefined && !current;
  const first = query.topic === undefined ? rows[0] : undefined;
  // The choice goes into the URL, or a topic that someone adds could take the place of the one on screen.
  useEffect(() => {
    if (first) go(addressOf(first), { replace: true });
  }, [first]);
  const summary = ({ name, headerQuery, contentQuery }: ShownTopic) => (
    <span class="summary">
      <strong>{name}</strong>
      <span class="mono muted clamped">{[headerQuery, contentQuery].filter(Boolean).join(' & ') || 'every event'}</span>
    </span>
  );
  return (
    <div class={current || isUnknown || first ? 'panes' : 'panes single'}>
      <Card>
        <LoadedTable
          query={topics}
          rows={rows}
          keyOf={({ id }) => id}
          addressOf={addressOf}
          isCurrent={(topic) => topic === current}
          columns={[{ title: 'Topic', kind: 'wide', cell: summary }]}
          empty={
            <Empty title="No topics yet">
              A topic gathers the events that match its queries, for the bus and for listeners.
            </Empty>
          }
        />
      </Card>
      {current && <TopicEvents key={current.id} topic={current} />}
      {isUnknown && (
        <Card>
          <Empty title="No such topic">It may have been removed.</Empty>
        </Card>
      )}
    </div>
  );
}
