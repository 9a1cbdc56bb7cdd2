import type { ComponentChildren } from 'preact';
import type { Paged, Query } from '../lib/query.js';
import { go } from '../lib/route.js';
import { Empty, Loaded } from './states.js';

export interface Column<Row> {
  title: ComponentChildren;
  cell(row: Row): ComponentChildren;
  /** `figure` is set to the right, `tight` takes only the room that it needs, and `wide` wraps anywhere. */
  kind?: 'figure' | 'tight' | 'wide';
}

interface TableProps<Row> {
  columns: Column<Row>[];
  keyOf(row: Row): string | number;
  /** Where a row leads. The cell of `linked` becomes the link. */
  addressOf?(row: Row): string;
  linked?: number;
  isCurrent?(row: Row): boolean;
  empty?: ComponentChildren;
}

/** The arrow keys go from one row's link to the next. */
function stepThroughRows(event: KeyboardEvent): void {
  const row = event.target instanceof HTMLElement ? event.target.closest('tr') : undefined;
  const other = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  const link = other?.querySelector<HTMLElement>('.row-link');
  if (!link) return;
  event.preventDefault();
  link.focus();
}

/** A click anywhere on a row follows its link, unless it meant something else. */
function followRow({ target }: MouseEvent): void {
  if (!(target instanceof Element) || target.closest('a, button, input, label') || String(getSelection())) return;
  const link = target.closest('tr')?.querySelector<HTMLAnchorElement>('.row-link');
  if (link) go(link.hash);
}

export function Table<Row>(props: TableProps<Row> & { rows: readonly Row[] }) {
  const { rows, columns, keyOf, addressOf, linked = 0, isCurrent, empty } = props;
  if (rows.length === 0) return <>{empty}</>;
  const cellOf = (row: Row, { cell }: Column<Row>, position: number) =>
    addressOf && position === linked ? (
      <a class="row-link" href={addressOf(row)}>
        {cell(row)}
      </a>
    ) : (
      cell(row)
    );
  return (
    <div class="scrolls">
      <table class={addressOf && 'linked'} onClick={followRow} onKeyDown={stepThroughRows}>
        <thead>
          <tr>
            {columns.map(({ title, kind }, position) => (
              <th key={position} scope="col" class={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)} aria-current={isCurrent?.(row) || undefined}>
              {columns.map((column, position) => (
                <td key={position} class={column.kind}>
                  {cellOf(row, column, position)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** For `rows` that come from `query`. */
export function LoadedTable<Row>({ query, ...table }: TableProps<Row> & { query: Query<unknown>; rows: Row[] }) {
  return <Loaded query={query}>{() => <Table {...table} />}</Loaded>;
}

/** Never `disabled`, which would drop the focus while the next page loads. */
function Turn({ to, children }: { to: string | undefined; children: string }) {
  const turn = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    if (!to) return;
    go(to);
    for (const scroller of ['.card', 'main']) currentTarget.closest(scroller)?.scrollTo(0, 0);
  };
  return (
    <button type="button" aria-disabled={!to} onClick={turn}>
      {children}
    </button>
  );
}

export function Pager({ page: { previous, next, isOutdated }, note }: { page: Paged<unknown>; note?: string }) {
  if (!previous && !next) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span>{note}</span>
      <Turn to={previous}>Previous</Turn>
      <Turn to={isOutdated ? undefined : next}>Next</Turn>
    </nav>
  );
}

const Searching = () => (
  <div class="pager" role="status">
    <span>Searching the rest of the list…</span>
    <progress />
  </div>
);

type PagedTableProps<Row> = TableProps<Row> & { page: Paged<{ rows: Row[] }>; note?: string };

export function PagedTable<Row>({ page, note, empty, ...table }: PagedTableProps<Row>) {
  const nothingYet = <Empty title="No match so far">A long list is searched a stretch at a time. Next goes on.</Empty>;
  const nothingMore = <Empty title="The list ends here">Previous goes back to its earlier pages.</Empty>;
  return (
    <Loaded query={page}>
      {({ rows }) => (
        <>
          <Table
            {...table}
            rows={rows}
            empty={!page.isSearching && (page.next ? nothingYet : page.previous ? nothingMore : empty)}
          />
          {page.isSearching && <Searching />}
          <Pager page={page} note={note} />
        </>
      )}
    </Loaded>
  );
}
