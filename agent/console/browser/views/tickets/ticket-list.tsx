import { useState } from 'preact/hooks';
import type { Ticket, TicketStatus } from '../../../../state/ticket-records.js';
import { call, change, Failure } from '../../lib/api.js';
import { usePage, useQuery } from '../../lib/query.js';
import { go, here, href, oneOf, useRoute } from '../../lib/route.js';
import { plural, titled } from '../../lib/words.js';
import { Action, asChoices, type Entries, Field, Filter } from '../../parts/controls.js';
import { FormDialog, openDialog } from '../../parts/dialog.js';
import { Icon } from '../../parts/icon.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded, Quoting } from '../../parts/states.js';
import { PagedTable } from '../../parts/table.js';
import { Badge, Facts, Time } from '../../parts/text.js';
import { mayNameCommands, relatedFacts } from './related.js';

const STATUSES: readonly TicketStatus[] = [
  'acknowledged',
  'inProgress',
  'pending',
  'held',
  'resolved',
  'closed',
  'cancelled',
  'rejected',
];

/** If the ticket has changed meanwhile, the form keeps what was typed, and shows the ticket as it is now. */
function UpdateDialog({ opened }: { opened: Ticket }) {
  const [ticket, setTicket] = useState(opened);
  const { id, status, lastUpdate } = ticket;
  const update = async (entries: Entries) => {
    const text = entries.optional('note');
    // The daemon signs the note.
    const note = text ? { author: '', text } : undefined;
    try {
      await change('ticket-update', { id, basedOn: lastUpdate, patch: { status: entries.optional('status') }, note });
    } catch (error) {
      if (error instanceof Failure && error.code === 'OUTDATED') setTicket(await call('ticket-show', { id }));
      throw error;
    }
    return `${id} is updated.`;
  };
  const others = asChoices(
    STATUSES.filter((other) => other !== status),
    titled,
  );
  return (
    <FormDialog title={`Update ${id}`} submit="Update" onSubmit={update}>
      {ticket !== opened && (
        <Card title={`It is now ${titled(status).toLowerCase()}`}>
          <Timeline {...ticket} since={opened.lastUpdate} />
        </Card>
      )}
      <Field key={status} name="status" label="Status" choices={[['', `${titled(status)}, as it is`], ...others]} />
      <Field name="note" label="Note" kind="lines" placeholder="Optional" />
    </FormDialog>
  );
}

function Timeline({ statusChange, note = [], since }: Ticket & { since?: string }) {
  const entries = [
    ...statusChange.map(({ status, changeDate, changeReason }) => ({
      at: changeDate,
      title: titled(status),
      text: changeReason,
    })),
    ...note.map(({ date, author, text }) => ({ at: date, title: author ? `Note by ${author}` : 'Note', text })),
  ]
    .filter(({ at = '' }) => !since || at > since)
    .sort((a, b) => Date.parse(b.at ?? '') - Date.parse(a.at ?? ''));
  return (
    <ul class="entries" aria-label="What has happened">
      {entries.map(({ at, title, text }, position) => (
        <li key={position}>
          <div class="line">
            <strong>{title}</strong>
            <small>
              <Time at={at} exact />
            </small>
          </div>
          {text && <p class="prose">{text}</p>}
        </li>
      ))}
    </ul>
  );
}

const Details = ({ ticket }: { ticket: Ticket }) => (
  <>
    <header>
      <span class="mono muted">{ticket.id}</span>
      <Badge word={ticket.status} />
      <span class="actions">
        <Action onAct={() => openDialog(<UpdateDialog opened={ticket} />)}>Update…</Action>
        <a class="bare" href={here({ ticket: undefined })} aria-label="Close the ticket's details">
          <Icon name="close" />
        </a>
      </span>
    </header>
    <div class="lead stack">
      {ticket.name && <h2>{ticket.name}</h2>}
      <p class="prose">{mayNameCommands(ticket) ? <Quoting text={ticket.description} /> : ticket.description}</p>
    </div>
    <Facts
      facts={{
        Severity: ticket.severity,
        Priority: ticket.priority,
        Type: ticket.ticketType,
        From: ticket.channel?.name ?? ticket.channel?.id,
        'External id': ticket.externalId,
        ...relatedFacts(ticket),
      }}
    />
    <Timeline {...ticket} />
  </>
);

const TicketDetails = ({ id }: { id: string }) => (
  <Card>
    <Loaded query={useQuery('ticket-show', { id }, { live: true })}>{(ticket) => <Details ticket={ticket} />}</Loaded>
  </Card>
);

async function create(entries: Entries) {
  const host = entries.optional('host');
  const ticket = {
    name: entries.text('name'),
    description: entries.text('description'),
    severity: entries.text('severity'),
    ticketType: entries.text('type'),
    relatedEntity: host && [{ id: host, role: 'reportedHost', '@referredType': 'Host' }],
  };
  const { id } = await change('ticket-create', { ticket });
  go(href(['tickets'], { ticket: id }));
  return `${id} is created.`;
}

export const askForTicket = () =>
  openDialog(
    <FormDialog title="New ticket" submit="Create" onSubmit={create}>
      <Field name="name" label="Title" required />
      <Field name="description" label="Description" kind="lines" required />
      <div class="fields">
        <Field name="severity" label="Severity" choices={asChoices(['Minor', 'Major', 'Critical'])} />
        <Field name="type" label="Type" initial="incident" required />
      </div>
      <Field name="host" label="Host" placeholder="Optional" help="A name, another identifier or a CI id." />
    </FormDialog>,
  );

export function TicketList() {
  const { query } = useRoute();
  const status = query.status === 'all' ? undefined : (oneOf(STATUSES, query.status) ?? 'open');
  const page = usePage('ticket-page', { status }, { live: true });
  const tools = (
    <>
      <Filter name="status" label="Status" choices={[['', 'Open'], ['all', 'All'], ...asChoices(STATUSES, titled)]} />
      {page.data && <span class="muted">{plural(page.data.total, 'ticket')}</span>}
    </>
  );
  return (
    <div class={query.ticket ? 'panes even' : 'panes single'}>
      <Card aside={tools}>
        <PagedTable
          page={page}
          linked={1}
          keyOf={({ id }) => id}
          addressOf={({ id }) => here({ ticket: id })}
          isCurrent={({ id }) => id === query.ticket}
          empty={
            <Empty title="No such tickets">
              They come from alerts, from the API, and from the agent's own troubles.
            </Empty>
          }
          columns={[
            { title: 'Id', kind: 'tight', cell: ({ id }) => <span class="mono muted">{id}</span> },
            {
              title: 'Title',
              kind: 'wide',
              cell: ({ name, description }) => <bdi class="clamped">{name ?? description}</bdi>,
            },
            { title: 'Severity', kind: 'tight', cell: ({ severity }) => <Badge word={severity} /> },
            { title: 'Status', kind: 'tight', cell: ({ status }) => titled(status) },
            {
              title: 'Updated',
              kind: 'tight',
              cell: ({ lastUpdate }) => (
                <span class="muted">
                  <Time at={lastUpdate} />
                </span>
              ),
            },
          ]}
        />
      </Card>
      {query.ticket && <TicketDetails key={query.ticket} id={query.ticket} />}
    </div>
  );
}
