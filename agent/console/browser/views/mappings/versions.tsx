import { call } from '../../lib/api.js';
import { RowAction } from '../../parts/controls.js';
import { Empty } from '../../parts/states.js';
import { Table } from '../../parts/table.js';
import { Badge, Time } from '../../parts/text.js';
import type { MappingFile } from './mapping.js';

export function Versions({ file, onLoad }: { file: MappingFile; onLoad(text: string, version: number): void }) {
  const { name, versions, digest } = file;
  const load = async (version: number) => onLoad((await call('mapping-read', { name, version })).text, version);
  const current = versions.find((version) => version.digest === digest);
  return (
    <Table
      rows={versions}
      keyOf={({ number }) => number}
      empty={<Empty title="No earlier versions">Each save keeps the text that it replaces.</Empty>}
      columns={[
        { title: 'Version', cell: ({ number }) => number },
        { title: 'Saved', cell: ({ at }) => <Time at={at} exact /> },
        { title: 'By', cell: ({ by }) => by ?? <span class="muted">On disk</span> },
        {
          title: '',
          kind: 'figure',
          cell: ({ number }) =>
            number === current?.number ? (
              <Badge word="current" tone="good" />
            ) : (
              <RowAction verb="Load" subject={`version ${number}`} onAct={() => load(number)} />
            ),
        },
      ]}
    />
  );
}
