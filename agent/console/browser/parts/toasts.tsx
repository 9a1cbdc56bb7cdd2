import type { ComponentChildren } from 'preact';
import { session } from '../lib/api.js';
import { onSessionEnd } from '../lib/session-end.js';
import { Store, useStore } from '../lib/store.js';
import { CloseButton } from './icon.js';
import { ErrorText, Notice } from './states.js';
import type { Tone } from './text.js';

const SHOWN_FOR = 5000;

const toasts = new Store<{ id: symbol; text: ComponentChildren; tone: Tone }[]>([]);
onSessionEnd(() => toasts.set([]));

const dismiss = (id: symbol) => toasts.set(toasts.value.filter((other) => other.id !== id));

/** A toast about a failure stays until it is dismissed. */
export function toast(text: ComponentChildren, tone: Tone = 'good'): void {
  // An answer may come after its session has ended.
  if (!session.value) return;
  const id = Symbol();
  toasts.set([...toasts.value.slice(-3), { id, text, tone }]);
  if (tone === 'good') setTimeout(dismiss, SHOWN_FOR, id);
}

export const toastError = (error: Error): void => toast(<ErrorText error={error} />, 'bad');

export const Toasts = () => (
  <div class="toasts" role="status">
    {useStore(toasts).map(({ id, text, tone }) => (
      <div key={id}>
        <Notice tone={tone}>{text}</Notice>
        <CloseButton label="Dismiss this message" onClick={() => dismiss(id)} />
      </div>
    ))}
  </div>
);
