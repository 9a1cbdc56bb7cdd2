import type { CiSummary } from '../../../../operations/cis/ci-list.js';
import { usePage } from '../../lib/query.js';
import { href, oneOf, useRoute } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { count, titled } from '../../lib/words.js';
import { asChoices, Filter } from '../../parts/controls.js';
import { Card, View } from '../../parts/layout.js';
import { SearchField } from '../../parts/search-field.js';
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

export function CiList() {
  const { q = '', class: ciClass, status, source } = useRoute().query;
  const page = usePage(
    'ci-list',
    { search: q, class: ciClass, status: oneOf(STATUSES, status), source },
    { thorough: true },
  );
  const { cis, sources = [] } = useStatus().data ?? {};
  // A source that has left the configuration may still list CIs.
  const sourceNames = [...new Set([...sources.map(({ name }) => name), ...(source ? [source] : [])])];
  const empty =
    q || ciClass || status || source ? (
      <Empty title="No CI matches">Check the spelling and the filters.</Empty>
    ) : (
      <Empty title="No CIs yet">They come with the first run of a source.</Empty>
    );
  return (
    <View title="CIs" about={cis && `${count(cis.active)} active, ${count(cis.missing)} missing`}>
      <div class="toolbar">
        <SearchField
          label="Search CIs"
          placeholder="Host name, serial number, MAC, UUID, asset tag, CI id, source:key or any part of a value"
        />
        <Filter name="class" label="Class" choices={[['', 'All classes'], ...asChoices(page.data?.classes ?? [])]} />
        <Filter name="source" label="Source" choices={[['', 'All sources'], ...asChoices(sourceNames)]} />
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
