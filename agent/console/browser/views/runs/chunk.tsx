import type { Answer } from '../../lib/api.js';
import { type Paged, usePage } from '../../lib/query.js';
import { here, href, useRoute } from '../../lib/route.js';
import { bytes, count, legible } from '../../lib/words.js';
import { Card, View } from '../../parts/layout.js';
import { Loaded } from '../../parts/states.js';
import { Pager } from '../../parts/table.js';
import { Facts, Time } from '../../parts/text.js';

type Page = Paged<Answer<'chunk-show'>>;

const bringIntoView = (line: HTMLElement | null) => line?.scrollIntoView({ block: 'center' });

const Lines = ({ page }: { page: Page }) => (
  <Loaded query={page}>
    {({ lines, start, bytes: size }) => (
      <>
        {start > 0 && !page.previous && (
          <p class="pager">
            <a href={here({ row: undefined, item: undefined })}>Show the chunk from its start</a>
          </p>
        )}
        <ol class="code staged numbered">
          {lines.map(({ number, text, causes, isSought }, position) => (
            <li
              key={`${start} ${position}`}
              class={causes && 'bad'}
              aria-current={isSought}
              ref={isSought ? bringIntoView : undefined}
            >
              <span class="number">{number}</span>
              <span class="text">{legible(text.replace(/[\r\n]+$/, ''))}</span>
              {causes && <span class="cause">Rejected: {legible(causes.join('\n'))}</span>}
            </li>
          ))}
        </ol>
        <Pager page={page} note={bytes(size)} />
      </>
    )}
  </Loaded>
);

/** As the source gave it, with the numbers that its lines have there. */
export const ChunkText = ({ id }: { id: number }) => <Lines page={usePage('chunk-show', { id })} />;

export function Chunk({ id }: { id: number }) {
  const { row, item } = useRoute().query;
  const page = usePage('chunk-show', { id, row, item });
  const chunk = page.data;
  return (
    <View
      title={chunk?.name ?? 'Chunk'}
      within={
        chunk
          ? [`Run of ${chunk.source}`, href(['runs', chunk.run], { tab: row ? 'rejected' : 'chunks' })]
          : ['Runs', href(['runs'])]
      }
      about="As the source gave it, before mapping"
    >
      {chunk && (
        <Card>
          <Facts
            facts={{
              Chunk: <span class="mono">{id}</span>,
              Staged: <Time at={chunk.at} exact />,
              Format: chunk.format,
              'Starts at': chunk.position,
              Records: count(chunk.records),
              Size: bytes(chunk.bytes),
            }}
          />
        </Card>
      )}
      <Card>
        <Lines page={page} />
      </Card>
    </View>
  );
}
