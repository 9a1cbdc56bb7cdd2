import { isEntry, kindOf, MEANINGS, noteOf, type ShownPlanItem } from '../../../../operations/runs/plan-items.js';
import { count, titled } from '../../lib/words.js';
import { FieldChanges } from '../../parts/diff.js';
import { Card } from '../../parts/layout.js';
import { type Column, Table } from '../../parts/table.js';
import { Facts, None, RefLink, Shown } from '../../parts/text.js';
import { BindButton, type WaitingCi, WhyItWaits } from './bind.js';

function asWaiting(item: ShownPlanItem): WaitingCi | undefined {
  if (!isEntry(item) || item.action !== 'waiting') return undefined;
  return { ...item, candidates: item.candidates ?? [] };
}

function Details({ item }: { item: ShownPlanItem }) {
  const { fields = [] } = item;
  const waiting = asWaiting(item);
  if (waiting) return <WhyItWaits {...waiting} />;
  if (kindOf(item) === 'kept') {
    const kept = fields.map(({ field, from, to }) => [
      field,
      <span key={field}>
        <Shown value={from} /> stays; ours is <Shown value={to} />
      </span>,
    ]);
    return <Facts facts={Object.fromEntries(kept)} />;
  }
  return (
    <>
      {(noteOf(item) || fields.length === 0) && <Shown value={noteOf(item)} />}
      {fields.length > 0 && <FieldChanges fields={fields} />}
    </>
  );
}

interface ExamplesProps {
  target: string;
  kind: keyof typeof MEANINGS;
  items: ShownPlanItem[];
  total: number;
  asOf: number;
}

export function PlanExamples({ target, kind, items, total, asOf }: ExamplesProps) {
  const bindButton = (waiting?: WaitingCi) => waiting && <BindButton target={target} waiting={waiting} asOf={asOf} />;
  const columns: Column<ShownPlanItem>[] = [
    { title: 'CI', kind: 'tight', cell: ({ ci }) => (ci ? <RefLink to={ci} /> : <None />) },
    { title: 'Name', cell: ({ label }) => <Shown value={label} /> },
    { title: 'Record', cell: (item) => <Shown value={item.record ?? (isEntry(item) ? item.type : '')} /> },
    { title: 'Details', kind: 'wide', cell: (item) => <Details item={item} /> },
    { title: '', kind: 'figure', cell: (item) => bindButton(asWaiting(item)) },
  ];
  const cut = items.length < total && (
    <span class="muted">
      The first {items.length} of {count(total)}. The CSV has all.
    </span>
  );
  return (
    <Card title={`${titled(kind)}: ${MEANINGS[kind]}`} aside={cut}>
      <Table rows={items} columns={columns} keyOf={(item) => items.indexOf(item)} />
    </Card>
  );
}
