import type { ComponentChildren } from 'preact';
import { session } from '../lib/api.js';
import { onSessionEnd } from '../lib/session-end.js';
import { Store, useStore } from '../lib/store.js';
import { CloseButton } from './icon.js';
import { ErrorText, Notice } from './states.js';
import type { Tone } from './text.js';

const SHOWN_FOR = 5000;

interface Toast {
  /** What it says. A second one that says the same takes its place. */
  id: string;
  text: ComponentChildren;
  tone: Tone;
  isRead?: boolean;
}

const toasts = new Store<Toast[]>([]);
const keep = (stays: (one: Toast) => boolean) => toasts.set(toasts.value.filter(stays));
onSessionEnd(() => toasts.set([]));
addEventListener('hashchange', () => keep(({ isRead }) => !isRead));

const dismiss = (id: string) => keep((other) => other.id !== id);

/** A toast about a failure stays until it is dismissed, or its view is left. */
function show(added: Toast): void {
  // An answer may come after its session has ended.
  if (!session.value) return;
  // A success may outdate the one before it, as "saved" does "not yet saved".
  const stays = ({ id, tone }: Toast) => id !== added.id && !(tone === 'good' && added.tone === 'good');
  toasts.set([...toasts.value.filter(stays).slice(-3), added]);
  setTimeout(() => {
    added.isRead = true;
    if (added.tone === 'good') keep((other) => other !== added);
  }, SHOWN_FOR);
}

let unnamed = 0;

export const toast = (text: ComponentChildren, tone: Tone = 'good'): void =>
  show({ id: typeof text === 'string' ? text : `${++unnamed}`, text, tone });

export function toastWarnings(warnings: readonly string[]): void {
  if (warnings.length > 0) toast(warnings.join('\n'), 'warn');
}

export const dismissError = (error: Error): void => dismiss(error.message);

export const toastError = (error: Error): void =>
  show({ id: error.message, text: <ErrorText error={error} />, tone: 'bad' });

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
