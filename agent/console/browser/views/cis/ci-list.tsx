import { useEffect, useRef, useState } from 'preact/hooks';
import type { CiSummary } from '../../../../operations/cis/ci-list.js';
import { usePage, useSettled } from '../../lib/query.js';
import { filterBy, href, oneOf, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { count, titled } from '../../lib/words.js';
import { asChoices, Filter } from '../../parts/controls.js';
import { Card, View } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { type Column, PagedTable } from '../../parts/table.js';
import { Badge, Chips, Shown } from '../../parts/text.js';

const STATUSES = ['active', 'missing', 'held'] as const;

const COLUMNS: Column<CiSummary>[] = [
  { title: 'Name', cell: ({ label }) => <Shown look="clipped" value={label} /> },
  { title: 'Id', kind: 'tight', cell: ({ ref }) => <span class="mono muted">{ref}</span> },
  { title: 'Class', cell: (ci) => ci.class },
  { title: 'Status', cell: ({ status }) => <Badge word={status} /> },
  { title: 'Serial number', cell: ({ attributes }) => <Shown look="mono clipped" value={attributes.SerialNumber} /> },
  { title: 'IP addresses', cell: ({ attributes }) => <Shown look="mono clipped" value={attributes.IpAddresses} /> },
  {
    title: 'System',
    cell: ({ attributes: { OsName, Model, Version } }) => <Shown look="clipped" value={OsName ?? Model ?? Version} />,
  },
  { title: 'Sources', cell: ({ sources }) => <Chips words={sources} /> },
];

function SearchField({ asked }: { asked: string }) {
  const field = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState(asked);
  const settled = useSettled(typed, 200);
  useEffect(() => field.current?.focus(), []);
  // Only typing changes the URL.
  useEffect(() => void (settled !== asked && filterBy({ q: settled })), [settled]);
  // Only going back or following a link changes the field.
  useEffect(() => void (settled !== asked && setTyped(asked)), [asked]);
  return (
    <input
      ref={field}
      type="search"
      aria-label="Search CIs"
      placeholder="Host name, serial number, MAC, UUID, asset tag, CI id, source:key or any part of a value"
      spellcheck={false}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
      onKeyDown={({ key }) =>
        (key === 'ArrowDown' || key === 'Enter') && document.querySelector<HTMLElement>('.row-link')?.focus()
      }
    />
  );
}

export function CiList() {
  const { q = '', class: ciClass, status } = useRoute().query;
  const page = usePage('ci-list', { search: q, class: ciClass, status: oneOf(STATUSES, status) }, { thorough: true });
  const cis = useStatus().data?.cis;
  const empty =
    q || ciClass || status ? (
      <Empty title="No CI matches">Check the spelling and the filters.</Empty>
    ) : (
      <Empty title="No CIs yet">They come with the first run of a source.</Empty>
    );
  return (
    <View title="CIs" about={cis && `${count(cis.active)} active, ${count(cis.missing)} missing`}>
      <div class="toolbar">
        <SearchField asked={q} />
        <Filter name="class" label="Class" choices={[['', 'All classes'], ...asChoices(page.data?.classes ?? [])]} />
        <Filter name="status" label="Status" choices={[['', 'Any status'], ...asChoices(STATUSES, titled)]} />
      </div>
      <Card>
        <PagedTable
          page={page}
          columns={COLUMNS}
          keyOf={({ ref }) => ref}
          addressOf={({ ref }) => href(['cis', ref])}
          empty={empty}
        />
      </Card>
    </View>
  );
}
