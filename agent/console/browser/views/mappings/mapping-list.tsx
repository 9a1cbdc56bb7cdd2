import type { Answer } from '../../lib/api.js';
import { useQuery } from '../../lib/query.js';
import { href } from '../../lib/route.js';
import { Card, View } from '../../parts/layout.js';
import { Empty } from '../../parts/states.js';
import { LoadedTable } from '../../parts/table.js';
import { Badge, Chips, Time } from '../../parts/text.js';
import { drafts } from './drafts.js';

const nothing = (
  <Empty title="No mappings">
    The folder <code>mappings</code>, beside the configuration, has none. <code>cmdb-bridge mapping draft</code> writes
    one from a file.
  </Empty>
);

function Use({ isBroken, sources }: Answer<'mapping-list'>['rows'][number]) {
  if (isBroken) return <Badge word="broken" />;
  return sources.length > 0 ? <Badge word="in force" tone="good" /> : <Badge word="unused" />;
}

export function MappingList() {
  const files = useQuery('mapping-list', {});
  return (
    <View title="Mappings" about="The XML that turns a source's rows into records">
      <Card>
        <LoadedTable
          query={files}
          rows={files.data?.rows.toSorted((a, b) => Math.sign(b.sources.length) - Math.sign(a.sources.length)) ?? []}
          keyOf={({ name }) => name}
          addressOf={({ name }) => href(['mappings', name])}
          empty={nothing}
          columns={[
            { title: 'File', cell: ({ name }) => name },
            { title: 'Read by', cell: ({ sources }) => <Chips words={sources} /> },
            {
              title: 'State',
              cell: (file) => (
                <>
                  <Use {...file} /> {drafts.unsaved(file.name) && <Badge word="unsaved" tone="warn" />}
                </>
              ),
            },
            { title: 'Changed', kind: 'tight', cell: ({ modifiedAt }) => <Time at={modifiedAt} exact /> },
          ]}
        />
      </Card>
    </View>
  );
}
