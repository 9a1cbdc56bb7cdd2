import { useEffect, useRef, useState } from 'preact/hooks';
import type { Page } from '../../../operations/common/paging.js';
import type { ConsoleName } from '../../../operations/operations.js';
import { type Answer, call, changes, type Input } from './api.js';
import { go, here, useRoute } from './route.js';
import { useStore } from './store.js';

const POLL_INTERVAL = 4000;
/** A slow answer is asked for less often, so that an open console takes a tenth of the daemon's time at most. */
const PAUSE_PER_WORK = 10;
/** A daemon that hangs must not leave an old answer on screen as if it were current. */
const MAX_POLL = 60_000;
const ENOUGH_ROWS = 25;
const MAX_STRETCHES = 10;

export interface Query<T> {
  data?: T;
  error?: Error;
  /** `data` belongs to an earlier `key`. */
  isOutdated: boolean;
}

export interface Paged<T> extends Query<T> {
  previous?: string;
  next?: string;
  /** More rows may yet come to this page. */
  isSearching?: boolean;
}

/** `show` puts a part of the answer on screen. */
type Load<T> = (signal: AbortSignal, show: (part: T) => void) => Promise<T>;

/** Loads again when `key` changes, after every change unless it is to load `once`, and, if `live`, every few seconds while the page is seen. */
export function useLoad<T>(key: string, load: Load<T>, { live = false, once = false } = {}): Query<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const changeCount = useStore(changes);
  // `load` is left out of the dependencies: `key` says when it has changed.
  useEffect(() => {
    const ended = new AbortController();
    let timer: number | undefined;
    const show = (data: T) => ended.signal.aborted || setState({ key, data });
    const ask = async (isFirst: boolean) => {
      const began = performance.now();
      if (isFirst || !document.hidden) {
        const signal = live ? AbortSignal.any([ended.signal, AbortSignal.timeout(MAX_POLL)]) : ended.signal;
        const outcome = await load(signal, show).then(
          (data) => ({ data }),
          (error: Error) => ({ error }),
        );
        if (ended.signal.aborted) return;
        setState((former) => ({ key, data: former.key === key ? former.data : undefined, ...outcome }));
      }
      const pause = Math.max(POLL_INTERVAL, (performance.now() - began) * PAUSE_PER_WORK);
      if (live) timer = window.setTimeout(ask, Math.min(pause, MAX_POLL), false);
    };
    void ask(true);
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [key, once || changeCount, live]);
  return { data: state.data, error: state.key === key ? state.error : undefined, isOutdated: state.key !== key };
}

export const useQuery = <N extends ConsoleName>(name: N, input: Input<N>, options?: { live: boolean }) =>
  useLoad(JSON.stringify([name, input]), (signal) => call(name, input, { signal }), options);

type PagedName = { [N in ConsoleName]: 'cursor' extends keyof Input<N> ? N : never }[ConsoleName];

/** The URL holds the cursors of all pages so far, under `parameter`. A `thorough` page is searched for to the list's end. */
export function usePage<N extends PagedName>(
  name: N,
  input: Input<N>,
  { live = false, parameter = 'page', thorough = false } = {},
): Paged<Answer<N>> {
  const cursors = useRoute().query[parameter]?.split(',') ?? [];
  const maxCalls = thorough ? Infinity : MAX_STRETCHES;
  type Found = Answer<N> & Partial<Page<unknown>> & { isPart?: true };
  const load: Load<Found> = async (signal, show) => {
    const from = async (cursor?: string) => (await call(name, { ...input, cursor }, { signal })) as Found;
    let page: Found = await from(cursors.at(-1));
    // The daemon examines a limited number of entries in each call.
    for (let calls = 1; calls < maxCalls && page.next && page.rows && page.rows.length < ENOUGH_ROWS; calls++) {
      if (thorough) show({ ...page, isPart: true });
      const more = await from(page.next);
      page = Object.assign(more, { rows: [...page.rows, ...(more.rows ?? [])] });
    }
    return page;
  };
  const key = JSON.stringify([name, input, cursors.at(-1)]);
  const query = useLoad(key, load, { live });
  const isSearching = query.data?.isPart && !query.error;
  const next = isSearching ? undefined : query.data?.next;
  const previous = cursors.length > 0 ? here({ [parameter]: cursors.slice(0, -1).join() }) : undefined;
  // A last page that loses its rows gives way to the one before it. One that never had any stays, or Next would do nothing.
  const filled = useRef<string | undefined>(undefined);
  useEffect(() => {
    if (query.isOutdated || !query.data?.rows) return;
    if (query.data.rows.length > 0) filled.current = key;
    else if (filled.current === key && previous && !query.data.next) go(previous, { replace: true });
  }, [query.data]);
  return { ...query, isSearching, previous, next: next && here({ [parameter]: [...cursors, next].join() }) };
}

/** `value`, once it has stopped changing for a moment. */
export function useSettled<T>(value: T, milliseconds = 300): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}
