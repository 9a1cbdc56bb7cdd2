import { useState } from 'preact/hooks';
import { MEANINGS, noteOf } from '../../../../operations/runs/plan-items.js';
import { type Answer, call, change, changes, type Input } from '../../lib/api.js';
import { download } from '../../lib/download.js';
import { useLoad } from '../../lib/query.js';
import { filterBy, go, here, useRoute } from '../../lib/route.js';
import { useStore } from '../../lib/store.js';
import { capitalised, count, plural } from '../../lib/words.js';
import { Action, type Entries, Field, useMay } from '../../parts/controls.js';
import { asOutdated, FormDialog, openDialog } from '../../parts/dialog.js';
import { Card } from '../../parts/layout.js';
import { Empty, Loaded, Notice } from '../../parts/states.js';
import { type Column, Table } from '../../parts/table.js';
import { Badge, Figure, Shown } from '../../parts/text.js';
import { PlanExamples } from './plan-examples.js';
import { deliveryText, type TargetStatus } from './target-status.js';

type Summary = Answer<'plan-summary'>;
type Wave = Input<'plan-summary'>;
type Kind = keyof typeof MEANINGS;

const KINDS = Object.keys(MEANINGS) as Kind[];
const WORK = {
  create: 'create',
  bind: 'bind',
  update: 'update',
  retire: 'retire',
  edited: 'put right',
  deleted: 'create again',
};
const CHANGES = Object.keys(WORK) as (keyof typeof WORK)[];

const totalsOf = ({ counts, findingCounts }: Summary) => ({ ...counts, ...findingCounts });

const FIELD_COLUMNS: Column<Summary['fields'][number]>[] = [
  { title: 'Field', cell: ({ field }) => <Shown value={field} /> },
  { title: 'Overwritten', kind: 'figure', cell: ({ overwrite }) => <Figure value={overwrite} tone="warn" /> },
  { title: 'Cleared', kind: 'figure', cell: ({ clear }) => <Figure value={clear} tone="warn" /> },
  { title: 'Filled', kind: 'figure', cell: ({ fill }) => <Figure value={fill} /> },
];

function askToApply(wave: Wave, { counts, fields, version }: Summary, compareAgain: () => void): void {
  const work = CHANGES.flatMap((kind) =>
    counts[kind] > 0 ? `${plural(counts[kind], 'record')} to ${WORK[kind]}` : [],
  ).join(', ');
  const lost = fields.reduce((sum, { overwrite, clear }) => sum + overwrite + clear, 0);
  const apply = async () => {
    const { delivery } = await change('plan-apply', { ...wave, version })
      .catch(asOutdated)
      .finally(compareAgain);
    return `Applied to ${wave.target}: ${deliveryText(delivery)}.`;
  };
  openDialog(
    <FormDialog title={`Apply this plan to ${wave.target}?`} submit="Apply" onSubmit={apply}>
      <p>
        <strong>{work || 'No record changes'}.</strong> The target's XML is put into force as the plan has read it.
      </p>
      {lost > 0 && <p>It overwrites or clears {count(lost)} of the values that the target has.</p>}
      <p>Nothing is applied if the XML, or what would be done to which CI, has changed since this plan was made.</p>
    </FormDialog>,
  );
}

function askForWave({ where, limit }: Wave): void {
  const show = async (entries: Entries) => {
    const [where, limit] = [entries.optional('where'), entries.optional('limit')];
    if (limit && !/^\d+$/.test(limit)) throw new Error('The number of CIs must be a whole number, 0 or more.');
    if (where) await call('wave-check', { where });
    filterBy({ where, limit });
  };
  openDialog(
    <FormDialog title="Plan a wave" submit="Show its plan" onSubmit={show}>
      <p>A wave sends a part of the changes. The target must stay paused until the last one.</p>
      <Field name="where" kind="code" label="Condition" initial={where} placeholder="Root['Environment'] == 'Test'" />
      <Field name="limit" kind="number" label="At most so many CIs" initial={limit?.toString()} />
    </FormDialog>,
  );
}

function Contents({ target, plan }: { target: string; plan: Summary }) {
  const { examples, newRecords, fields, asOf } = plan;
  const totals = totalsOf(plan);
  const kinds = KINDS.filter((kind) => totals[kind] > 0);
  const types = `: ${newRecords.map((one) => `${count(one.count)} ${one.type}`).join(', ')}`;
  const columns: Column<Kind>[] = [
    { title: 'Kind', kind: 'tight', cell: (kind) => <Badge word={kind} /> },
    { title: 'Meaning', cell: (kind) => capitalised(MEANINGS[kind]) + (kind === 'create' ? types : '') },
    { title: 'Count', kind: 'figure', cell: (kind) => <Figure value={totals[kind]} /> },
  ];
  return (
    <>
      {examples.schema && <Notice tone="warn">{examples.schema.map(noteOf).join('\n')}</Notice>}
      <div class={fields.length > 0 ? 'columns' : undefined}>
        <Card title="Summary">
          <Table
            rows={kinds}
            columns={columns}
            keyOf={(kind) => kind}
            empty={<Empty title="It agrees with the CIs" />}
          />
        </Card>
        {fields.length > 0 && (
          <Card title="In existing records">
            <Table rows={fields} columns={FIELD_COLUMNS} keyOf={({ field }) => field} />
          </Card>
        )}
      </div>
      {/* What a person can settle comes first. */}
      {kinds
        .toSorted((a, b) => Number(b === 'waiting') - Number(a === 'waiting'))
        .map((kind) => (
          <PlanExamples
            key={kind}
            target={target}
            kind={kind}
            items={examples[kind] ?? []}
            total={totals[kind]}
            asOf={asOf}
          />
        ))}
    </>
  );
}

/** A plan reads every record of the CMDB, and holds up its deliveries, so it is made only when asked for, and after it is applied. */
export function Plan({ target: { name, paused } }: { target: TargetStatus }) {
  const { where, limit } = useRoute().query;
  const wave: Wave = { target: name, where, limit: limit === undefined ? undefined : Number(limit) };
  const isWave = where !== undefined || limit !== undefined;
  const isAdmin = useMay('admin');
  const [round, setRound] = useState(0);
  const compareAgain = () => setRound((former) => former + 1);
  const changeCount = useStore(changes);
  const compare = async (signal: AbortSignal) => ({ ...(await call('plan-summary', wave, { signal })), changeCount });
  const query = useLoad(JSON.stringify([wave, round]), compare, { once: true });
  const loaded = query.isOutdated ? undefined : query.data;
  const plan = loaded?.changeCount === changeCount ? loaded : undefined;
  const scope = [limit && `at most ${limit} CIs`, where && `where ${where}`].filter(Boolean).join(', ');
  return (
    <>
      <div class="toolbar">
        <span class="muted caption" role="status">
          {query.isOutdated ? 'Comparing every record with the CIs…' : isWave ? `A wave: ${scope}` : 'The whole plan'}
        </span>
        <div class="actions">
          {isWave && (
            <button type="button" onClick={() => go(here({ where: undefined, limit: undefined }))}>
              Whole plan
            </button>
          )}
          {paused && isAdmin && <Action onAct={() => askForWave(wave)}>Wave…</Action>}
          <Action needs="viewer" disabled={query.isOutdated} onAct={compareAgain}>
            Compare again
          </Action>
          <Action needs="viewer" onAct={() => download('plan-csv', wave)}>
            Download CSV
          </Action>
          <Action look="primary" disabled={!plan} onAct={() => plan && askToApply(wave, plan, compareAgain)}>
            Apply…
          </Action>
        </div>
      </div>
      {loaded && !plan && (
        <Notice tone="warn">This plan is outdated, since you have changed something. Compare again to apply it.</Notice>
      )}
      <Loaded query={query} onRetry={compareAgain}>
        {(shown) => <Contents target={name} plan={shown} />}
      </Loaded>
    </>
  );
}
