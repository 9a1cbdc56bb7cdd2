import { useEffect, useRef } from 'preact/hooks';
import type { Paged } from '../../lib/query.js';
import { go, here, useRoute } from '../../lib/route.js';

/**
 * The item in the pane: the one in the URL, or else the page's first. What others decide never swaps it for another. After
 * `moveOn`, once the list has been read anew, the nearest item that is still open takes its place, and the focus.
 */
export function useCurrentItem({ data, isOutdated, previous }: Paged<{ rows: { id: string }[] }>) {
  const ids = data?.rows.map(({ id }) => id) ?? [];
  const first = useRef<string | undefined>(undefined);
  const nearest = useRef<string[] | undefined>(undefined);
  first.current = isOutdated || ids.length === 0 ? undefined : (first.current ?? ids[0]);
  const current = useRoute().query.item ?? first.current ?? ids[0];

  useEffect(() => {
    // An emptied page gives way to the one before it.
    if (!nearest.current || (ids.length === 0 && previous)) return;
    const next = nearest.current.find((id) => ids.includes(id)) ?? ids[0];
    nearest.current = undefined;
    go(here({ item: next, records: undefined }), { replace: true });
    const links = document.querySelectorAll<HTMLElement>('.panes > :first-child .row-link');
    (links[ids.indexOf(next ?? '')] ?? document.querySelector('main'))?.focus();
  }, [data]);

  const moveOn = () => {
    const position = Math.max(0, ids.indexOf(current ?? ''));
    nearest.current = [...ids.slice(position), ...ids.slice(0, position).reverse()];
  };
  return { current, moveOn };
}
