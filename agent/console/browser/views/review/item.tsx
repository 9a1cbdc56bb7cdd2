import type { ComponentChildren } from 'preact';
import type { Answer } from '../../lib/api.js';
import { type Paged, usePage } from '../../lib/query.js';
import { href } from '../../lib/route.js';
import { legible, plural, valueText } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { askToJoin } from '../../parts/decision-dialog.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded } from '../../parts/states.js';
import { PagedTable } from '../../parts/table.js';
import { Badge, Chips, None, RefLink, Seen, Shown } from '../../parts/text.js';
import { ItemActions, KindBadge } from './settle.js';

type Records = Answer<'review-records'>;
type Candidate = Records['rows'][number];

const MAX_SIDE_BY_SIDE = 6;

/** Only the daemon can tell which other spellings are alike. */
function likenessOf({ rows, matching }: Records, name: string): string | undefined {
  const texts = rows.map(({ attributes }) => valueText(attributes[name])).filter(Boolean);
  if (texts.length < 2) return undefined;
  return new Set(texts).size === 1 ? 'same' : matching.includes(name) ? 'alike' : 'differs';
}

const JoinAction = ({ held, other }: { held: string; other: string }) =>
  held === other ? null : (
    <Action needs="reviewer" look="small" label={`Join with ${other}`} onAct={() => askToJoin(held, other)}>
      It is this one
    </Action>
  );

const Role = ({ item, of }: { item: Records['item']; of: string }) =>
  item.waiting?.includes(of) ? (
    <Badge word="waits for the answer" tone="warn" />
  ) : (
    <Badge word="in doubt" tone="info" />
  );

function Comparison(records: Records) {
  const { item, rows, identifiers } = records;
  const present = new Set(rows.flatMap(({ attributes }) => Object.keys(attributes)));
  const names = [...new Set([...identifiers.filter((name) => present.has(name)), ...[...present].sort()])];
  const row = (title: string, cell: (candidate: Candidate) => ComponentChildren, likeness?: string) => (
    <tr key={title} class={likeness}>
      <th scope="row">
        {title} {likeness && <small>{likeness}</small>}
      </th>
      {rows.map((candidate) => (
        <td key={candidate.ref}>{cell(candidate)}</td>
      ))}
    </tr>
  );
  return (
    <div class="scrolls">
      <table class="comparison">
        <thead>
          <tr>
            <th scope="col">Record</th>
            {rows.map(({ ref }) => (
              <th key={ref} scope="col">
                <RefLink to={ref} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {!!item.waiting?.length && row('Role', ({ ref }) => <Role item={item} of={ref} />)}
          {row('CI', ({ ci }) => (ci ? <RefLink to={ci} /> : <Badge word="held" />))}
          {rows.some(({ otherMembers }) => otherMembers.length > 0) &&
            row('Together with', ({ otherMembers }) => <Chips words={otherMembers} />)}
          {row('Last seen', (record) => (
            <Seen {...record} />
          ))}
          {names.map((name) =>
            row(name, ({ attributes }) => <Shown value={attributes[name]} />, likenessOf(records, name)),
          )}
          {item.kind === 'ambiguous' && row('', ({ ref }) => <JoinAction held={item.records[0] ?? ''} other={ref} />)}
        </tbody>
      </table>
    </div>
  );
}

function RecordList({ page, item, total }: { page: Paged<Records> } & Pick<Records, 'item' | 'total'>) {
  const effect = ({ otherMembers, ci }: Candidate) =>
    otherMembers.length > 0 ? <Chips words={otherMembers} /> : ci ? <Badge word="nobody else" tone="warn" /> : <None />;
  return (
    <PagedTable
      page={page}
      note={plural(total, 'record')}
      keyOf={({ ref }) => ref}
      columns={[
        { title: 'Record', cell: ({ ref, isKnown }) => (isKnown ? <RefLink to={ref} /> : <Shown value={ref} />) },
        { title: 'Name', cell: ({ label }) => <Shown value={label} /> },
        { title: 'Last seen', kind: 'tight', cell: (record) => <Seen {...record} /> },
        ...(item.waiting?.length
          ? [{ title: 'Role', cell: ({ ref }: Candidate) => <Role item={item} of={ref} /> }]
          : []),
        item.kind === 'ambiguous'
          ? { title: '', kind: 'figure', cell: ({ ref }) => <JoinAction held={item.records[0] ?? ''} other={ref} /> }
          : { title: 'Also listed by', cell: effect },
      ]}
    />
  );
}

function Details({ records, page }: { records: Records; page: Paged<Records> }) {
  const { item, rows, total, gaps } = records;
  const fitsSideBySide =
    item.kind !== 'retirement' &&
    item.kind !== 'mass-change' &&
    total <= MAX_SIDE_BY_SIDE &&
    rows.every(({ isKnown }) => isKnown);
  return (
    <>
      <header>
        <KindBadge {...item} />
        <span class="mono muted">{item.id}</span>
        <ItemActions item={item} records={total} />
      </header>
      <p class="lead">
        {legible(item.reason)} {item.chunk && <a href={href(['runs', 'chunk', item.chunk])}>Open its chunk</a>}
      </p>
      {!!item.waiting?.length && (
        <p class="lead muted">
          A record that waits fits each of those in doubt. Joining takes it in too; keeping apart parts only those in
          doubt.
        </p>
      )}
      {gaps.map((gap) => (
        <p key={gap} class="lead muted">
          {legible(gap)}
        </p>
      ))}
      {rows.some(({ isKnown }) => isKnown) &&
        (fitsSideBySide ? <Comparison {...records} /> : <RecordList page={page} item={item} total={total} />)}
    </>
  );
}

export function ReviewItem({ id }: { id: string }) {
  const page = usePage('review-records', { id }, { parameter: 'records', live: true });
  return (
    <Card>
      <Loaded query={page} missing={<Empty title="This item is closed">It was decided, or its cause has gone.</Empty>}>
        {(records) => <Details records={records} page={page} />}
      </Loaded>
    </Card>
  );
}
