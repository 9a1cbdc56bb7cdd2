import { GRANTED_ROLES } from '../../../support/roles.js';
import { change } from '../lib/api.js';
import { useQuery } from '../lib/query.js';
import { oneOf } from '../lib/route.js';
import { Action, type Choice, type Entries, Field, RowAction } from '../parts/controls.js';
import { Close, confirmRemoval, Dialog, FormDialog, openDialog } from '../parts/dialog.js';
import { Card, View } from '../parts/layout.js';
import { Empty } from '../parts/states.js';
import { LoadedTable } from '../parts/table.js';
import { Badge, Time } from '../parts/text.js';

async function create(entries: Entries) {
  const { name, token } = await change('token-create', {
    name: entries.text('name'),
    role: oneOf(GRANTED_ROLES, entries.text('role')),
    expires: entries.optional('expires'),
  });
  openDialog(
    <Dialog title={`The token of ${name}`}>
      <div class="body">
        <p>Copy it now. Only its hash is stored, so it cannot be shown again.</p>
        <input
          class="mono"
          readOnly
          aria-label="Token"
          value={token}
          onFocus={(event) => event.currentTarget.select()}
        />
      </div>
      <footer>
        <Close />
      </footer>
    </Dialog>,
  );
}

const ROLE_CHOICES: Choice[] = [
  ['viewer', 'Viewer: can look'],
  ['reviewer', 'Reviewer: can also decide'],
  ['admin', 'Admin: can change anything but tokens'],
];

const LIFETIMES: Choice[] = [
  ['', 'Never'],
  ['1d', 'In a day'],
  ['30d', 'In 30 days'],
  ['90d', 'In 90 days'],
  ['365d', 'In a year'],
];

const askForToken = () =>
  openDialog(
    <FormDialog title="New token" submit="Create" onSubmit={create}>
      <Field name="name" label="Name" required help="A person or a program. Decisions and saved mappings record it." />
      <Field name="role" label="Role" choices={ROLE_CHOICES} />
      <Field name="expires" label="Expires" choices={LIFETIMES} />
    </FormDialog>,
  );

const askToRevoke = (name: string) =>
  confirmRemoval(`Revoke ${name}`, 'The token and its sessions stop working at once.', () =>
    change('token-revoke', { name }),
  );

export function Tokens() {
  const tokens = useQuery('token-list', {}, { live: true });
  return (
    <View
      title="Tokens"
      about="Each signs in to the console, and works on the API"
      actions={
        <Action look="primary" onAct={askForToken}>
          New token
        </Action>
      }
    >
      <Card>
        <LoadedTable
          query={tokens}
          rows={tokens.data?.items ?? []}
          keyOf={({ name }) => name}
          empty={<Empty title="No named tokens yet">Give each person one, so that decisions carry their name.</Empty>}
          columns={[
            { title: 'Name', cell: ({ name }) => <strong>{name}</strong> },
            { title: 'Role', cell: ({ role }) => <Badge word={role} tone={role === 'viewer' ? 'plain' : 'info'} /> },
            { title: 'Created', cell: ({ createdAt }) => <Time at={createdAt} exact /> },
            {
              title: 'Expires',
              cell: ({ expiresAt, hasExpired }) =>
                hasExpired ? <Badge word="expired" tone="bad" /> : expiresAt ? <Time at={expiresAt} exact /> : 'Never',
            },
            {
              title: '',
              kind: 'figure',
              cell: ({ name }) => <RowAction verb="Revoke" subject={name} onAct={() => askToRevoke(name)} />,
            },
          ]}
        />
      </Card>
    </View>
  );
}
