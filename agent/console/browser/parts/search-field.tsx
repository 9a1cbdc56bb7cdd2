import { useEffect, useRef, useState } from 'preact/hooks';
import { useSettled } from '../lib/query.js';
import { filterBy, useRoute } from '../lib/route.js';

interface SearchProps {
  label: string;
  placeholder: string;
  /** False where searching is not what one comes for. */
  takesFocus?: boolean;
}

/** Keeps what is typed in the URL, as `q`. */
export function SearchField({ label, placeholder, takesFocus = true }: SearchProps) {
  const { q: asked = '' } = useRoute().query;
  const field = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState(asked);
  const settled = useSettled(typed, 200);
  useEffect(() => void (takesFocus && field.current?.focus()), []);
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
