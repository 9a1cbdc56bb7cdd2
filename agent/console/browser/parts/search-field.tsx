import { useEffect, useRef, useState } from 'preact/hooks';
import { useSettled } from '../lib/query.js';
import { filterBy, useRoute } from '../lib/route.js';

/** Keeps what is typed in the URL, as `q`. */
export function SearchField({ label, placeholder }: { label: string; placeholder: string }) {
  const { q: asked = '' } = useRoute().query;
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
      aria-label={label}
      placeholder={placeholder}
      spellcheck={false}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
      onKeyDown={({ key }) =>
        (key === 'ArrowDown' || key === 'Enter') && document.querySelector<HTMLElement>('.row-link')?.focus()
      }
    />
  );
}
