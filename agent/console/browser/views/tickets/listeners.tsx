import type { ShownListener } from '../../../../operations/notifications/events.js';
import { call, change } from '../../lib/api.js';
import { useQuery } from '../../lib/query.js';
import { useStatus } from '../../lib/status.js';
import { type Choice, type Entries, Field, RowAction } from '../../parts/controls.js';
import { confirmRemoval, FormDialog, openDialog } from '../../parts/dialog.js';
import { Card } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { LoadedTable } from '../../parts/table.js';
import { None } from '../../parts/text.js';
import { toastWarnings } from '../../parts/toasts.js';
import { laneColumns } from './pools.js';

async function create(entries: Entries) {
  const listener = { callback: entries.text('callback'), ...entries.given('topic', 'query', 'secret') };
  const { warnings } = await change('listener-add', listener);
  toastWarnings(warnings);
  return 'The listener is added.';
}

export async function askForListener(): Promise<void> {
  const topics = (await call('topic-list', {})).items.map(({ id, name }): Choice => [id, `The topic ${name}`]);
  openDialog(
    <FormDialog title="New listener" submit="Add" onSubmit={create}>
      <Field name="callback" label="Callback" kind="code" required placeholder="https://hooks.example.com/tickets" />
      <Field name="topic" label="Listens to" choices={[['', 'All tickets'], ...topics]} />
      <Field name="query" label="Query" kind="code" placeholder="Optional" />
      <Field
        name="secret"
        label="Signing secret"
        kind="password"
        placeholder="Optional"
        help="With one, each call is signed."
      />
    </FormDialog>,
  );
}

const askToRemove = ({ id, callback }: ShownListener) =>
  confirmRemoval('Remove this listener', `${callback} gets no more events, and what waits for it is dropped.`, () =>
    change('listener-remove', { id }),
  );

export function Listeners() {
  const lanes = useStatus().data?.events.subscribers;
  const topics = useQuery('topic-list', {}, { live: true }).data?.items;
  const listeners = useQuery('listener-list', {}, { live: true });
  const hubName = (hub: string) => topics?.find(({ id }) => id === hub)?.name ?? `All ${hub}`;
  return (
    <Card>
      <LoadedTable
        query={listeners}
        rows={listeners.data?.items ?? []}
        keyOf={({ id }) => id}
        empty={<Empty title="No listeners yet">A listener is a URL that is called with each event.</Empty>}
        columns={[
          { title: 'Callback', cell: ({ callback }) => <span class="mono value">{callback}</span> },
          { title: 'Listens to', kind: 'tight', cell: ({ hub }) => hubName(hub) },
          { title: 'Query', cell: ({ query }) => (query ? <span class="mono value">{query}</span> : <None />) },
          { title: 'Signed', cell: ({ signed }) => (signed ? 'Yes' : 'No') },
          ...laneColumns(({ id }: ShownListener) => lanes?.find(({ subscriber }) => subscriber === `listener:${id}`)),
          {
            title: '',
            kind: 'figure',
            cell: (listener) => (
              <RowAction verb="Remove" subject={listener.callback} onAct={() => askToRemove(listener)} />
            ),
          },
        ]}
      />
    </Card>
  );
}
