import type { ComponentChildren } from 'preact';
import { type Answer, call, refresh } from '../../lib/api.js';
import { type Paged, useLoad, usePage } from '../../lib/query.js';
import { href } from '../../lib/route.js';
import { legible, plural, valueText } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { askToJoin, Withdrawal } from '../../parts/decision-dialog.js';
import { Card } from '../../parts/layout.js';
import { MassChange } from '../../parts/mass-change.js';
import { Empty, ErrorNotice, Loaded, Notice } from '../../parts/states.js';
import { PagedTable } from '../../parts/table.js';
import { Badge, Chips, RefLink, Seen, Shown, Time } from '../../parts/text.js';
import { Reason } from './reason.js';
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

interface PaneProps {
  records: Records;
  onSettled(): void;
}

function JoinAction({ records: { item, rows }, onSettled, other }: PaneProps & { other: string }) {
  const [held = ''] = item.records;
  if (held === other) return null;
  const shown = rows.filter(({ ref }) => ref === held || ref === other);
  const versions = Object.fromEntries(shown.map(({ ref, version }) => [ref, version]));
  return (
    <Action
      needs="reviewer"
      look="small"
      label={`Join with ${other}`}
      onAct={() => askToJoin(versions, held, other, onSettled)}
    >
      It is this one
    </Action>
  );
}

const Role = ({ item, of }: { item: Records['item']; of: string }) =>
  item.waiting?.includes(of) ? (
    <Badge word="waits for the answer" tone="warn" />
  ) : (
    <Badge word="in doubt" tone="info" />
  );

function Comparison(pane: PaneProps) {
  const { records } = pane;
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
          {item.kind === 'ambiguous' && row('', ({ ref }) => <JoinAction {...pane} other={ref} />)}
        </tbody>
      </table>
    </div>
  );
}

/** Of a retirement, only the records that would keep the CI active. */
function AlsoListed({ ci, otherMembers, fate }: Candidate) {
  const { keptBy = otherMembers, expired = [] } = fate ?? {};
  if (keptBy.length > 0 || !ci) return <Chips words={keptBy} />;
  return (
    <>
      <Badge word="nobody else" tone="warn" />{' '}
      {expired.length > 0 && <small>{legible(expired.join(', '))}: not listed for too long</small>}
    </>
  );
}

function RecordList({ page, ...pane }: PaneProps & { page: Paged<Records> }) {
  const { item, total } = pane.records;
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
          ? { title: '', kind: 'figure', cell: ({ ref }) => <JoinAction {...pane} other={ref} /> }
          : { title: 'Also listed by', cell: (record) => <AlsoListed {...record} /> },
      ]}
    />
  );
}

function Details({ page, ...pane }: PaneProps & { page: Paged<Records> }) {
  const { item, rows, total, gaps, dismissedBy } = pane.records;
  const isRetirement = item.kind === 'retirement';
  // It reads every held record, so it is not polled. The daemon counts again when the retirement is approved.
  const effect = useLoad(`${item.id} ${item.version}`, async (signal) =>
    isRetirement ? call('retirement-effect', { id: item.id }, { signal }) : undefined,
  );
  const loss = effect.data && { records: total, goingMissing: effect.data.goingMissing };
  const fitsSideBySide =
    !isRetirement && item.kind !== 'mass-change' && total <= MAX_SIDE_BY_SIDE && rows.every(({ isKnown }) => isKnown);
  return (
    <>
      <header>
        <KindBadge {...item} />
        <span class="mono muted">{item.id}</span>
        {!dismissedBy && <ItemActions item={item} loss={loss} onSettled={pane.onSettled} />}
      </header>
      {dismissedBy && (
        <div class="answered">
          <Notice
            tone="info"
            aside={
              <span class="actions">
                <Withdrawal decision={dismissedBy} />
              </span>
            }
          >
            {isRetirement ? 'Refused' : 'Dismissed'} by {dismissedBy.by}, <Time at={dismissedBy.at} />
            {dismissedBy.why && `: “${dismissedBy.why}”`}
          </Notice>
        </div>
      )}
      <p class="lead">
        <Reason {...item} />{' '}
        {item.chunk && <a href={href(['runs', 'chunk', item.chunk], { item: item.id })}>Open its chunk</a>}
        {item.run && <a href={href(['runs', item.run])}>Open the run</a>}
        {loss && <strong>If it is approved, {plural(loss.goingMissing, 'CI')} will go missing.</strong>}
        {isRetirement && !loss && !effect.error && <span class="muted">Counting the CIs that would go missing…</span>}
      </p>
      <ErrorNotice error={effect.error} onRetry={refresh} />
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
      {item.changes?.length ? (
        <MassChange changes={item.changes} />
      ) : (
        rows.some(({ isKnown }) => isKnown) &&
        (fitsSideBySide ? <Comparison {...pane} /> : <RecordList page={page} {...pane} />)
      )}
    </>
  );
}

export function ReviewItem({ id, onSettled }: { id: string; onSettled(): void }) {
  const page = usePage('review-records', { id }, { parameter: 'records', live: true });
  return (
    <Card>
      <Loaded query={page} missing={<Empty title="This item is closed">It was decided, or its cause has gone.</Empty>}>
        {(records) => <Details records={records} page={page} onSettled={onSettled} />}
      </Loaded>
    </Card>
  );
}
