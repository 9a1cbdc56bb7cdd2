import type { WireError, WireEvent } from '../../../api/wire.js';
import type { DiffCounts } from '../../../operations/common/diff-tally.js';
import type { ConsoleName, InputOf, ItemOf, ResultOf } from '../../../operations/operations.js';
import type { Progress } from '../../../sync/core/context.js';
import type { SignedIn, SignIn } from '../../sign-in-routes.js';
import { Store } from './store.js';

const KEY = `console-key ${location.pathname}`;

/** Without `by`, which the daemon sets to the caller's name. */
export type Input<N extends ConsoleName> = Omit<InputOf<N>, 'by'>;
export type Answer<N extends ConsoleName> = ResultOf<N> & { items: ItemOf<N>[]; emitted: number; tally?: DiffCounts };

export class Failure extends Error {
  readonly code: string;
  readonly hint: string | undefined;

  constructor({ code, message, hint }: Omit<WireError, 'usage'>) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

export const session = new Store<SignedIn | undefined>(undefined);
/** Set when a session ends by itself, so that unsaved work can wait behind the sign-in form. */
export const lockout = new Store<{ cause?: string } | undefined>(undefined);
/** Counts changes, so that whatever is on screen is read anew. */
export const changes = new Store(0);

export const refresh = (): void => changes.set(changes.value + 1);

const unreachable = () =>
  new Failure({ code: 'UNREACHABLE', message: 'The daemon does not answer.', hint: 'Check that it is running.' });

export async function send(method: string, path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const isJson = body !== undefined && !(body instanceof FormData);
  const key = localStorage.getItem(KEY);
  const response = await fetch(`console/${path}`, {
    method,
    signal,
    headers: {
      'x-console-key': key ?? 'none',
      ...(isJson && { 'content-type': 'application/json' }),
    },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => Promise.reject(unreachable()));
  const role = response.headers.get('x-console-role') as SignedIn['role'] | null;
  if (role && session.value && !lockout.value && role !== session.value.role) session.set({ ...session.value, role });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  // The refusal of a former session's call may come after the next sign-in.
  const isSignIn = method === 'POST' && path === 'session';
  if (response.status === 401 && session.value && !isSignIn && key === localStorage.getItem(KEY))
    lockout.set({ cause: error?.code === 'NO_ROLE' ? error.message : undefined });
  throw error?.message ? new Failure(error) : unreachable();
}

const whoIsSignedIn = async (): Promise<SignedIn> => (await send('GET', 'session')).json();

export async function resumeSession(): Promise<void> {
  if (localStorage.getItem(KEY) === null) return;
  session.set(await whoIsSignedIn());
}

export async function signIn(given: SignIn): Promise<void> {
  const { key, ...who } = await (await send('POST', 'session', given)).json();
  localStorage.setItem(KEY, key);
  goOnAs(who);
}

function goOnAs(who: SignedIn): void {
  if (session.value && session.value.person !== who.person) startAfresh();
  else {
    session.set(who);
    lockout.set(undefined);
    refresh();
  }
}

/** Drafts, dialogs and reports must not wait for whoever comes next. */
function startAfresh(): void {
  session.set(undefined);
  location.reload();
}

export async function signOut(): Promise<void> {
  await send('DELETE', 'session');
  localStorage.removeItem(KEY);
  startAfresh();
}

// Tabs share the key, so one may find itself acting for whoever has signed in through another.
addEventListener('storage', ({ key }) => {
  if (key !== KEY || !session.value) return;
  lockout.set({});
  whoIsSignedIn().then(goOnAs, () => {});
});

async function* eventsIn({ body }: Response): AsyncGenerator<WireEvent> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ; ) {
    const part = await reader?.read().catch(() => undefined);
    if (!part?.value) return;
    const lines = (rest + part.value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) yield JSON.parse(line);
  }
}

export interface CallOptions {
  files?: readonly File[];
  signal?: AbortSignal;
  /** Asks for every item. Otherwise the daemon sends the first thousand, and counts the rest. */
  isWhole?: boolean;
  onProgress?(progress: Progress): void;
}

function formOf(input: object, files: readonly File[]): FormData {
  const form = new FormData();
  form.set('input', JSON.stringify(input));
  for (const file of files) form.append('file', file);
  return form;
}

/** A browser will not send a file that has changed since it was chosen, and reports that as a failure of the network. */
async function requireUnchanged(files: readonly File[]): Promise<void> {
  for (const file of files) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        const message = `${file.name} has been changed, moved or deleted since you chose it, so it was not sent.`;
        throw new Failure({ code: 'FILE_CHANGED', message, hint: 'Choose it again.' });
      });
  }
}

export async function call<N extends ConsoleName>(
  name: N,
  input: Input<N>,
  { files = [], signal, isWhole, onProgress }: CallOptions = {},
): Promise<Answer<N>> {
  const items: unknown[] = [];
  const body = files.length > 0 ? formOf(input, files) : input;
  const response = await send('POST', `operations/${name}${isWhole ? '?whole' : ''}`, body, signal).catch(
    async (error) => {
      await requireUnchanged(files);
      throw error;
    },
  );
  for await (const event of eventsIn(response)) {
    if ('progress' in event) onProgress?.(event.progress);
    else if ('items' in event) items.push(...event.items);
    else if ('error' in event) throw new Failure(event.error);
    else return { ...Object(event.result), items, emitted: event.emitted, tally: event.tally };
  }
  await requireUnchanged(files);
  throw unreachable();
}

/** A call after which the screen is out of date, even if it failed half-way. */
export const change: typeof call = (name, input, options) => call(name, input, options).finally(refresh);
