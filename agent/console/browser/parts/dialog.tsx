import { type ComponentChildren, Fragment, isValidElement, type VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Failure } from '../lib/api.js';
import { onSessionEnd } from '../lib/session-end.js';
import { Store, useStore } from '../lib/store.js';
import { Entries } from './controls.js';
import { CloseButton } from './icon.js';
import { ErrorNotice, Notice, ShownError } from './states.js';
import { toast, toastError } from './toasts.js';

interface Shown {
  id: symbol;
  dialog: VNode;
  /** The fields that have been typed in. */
  typedIn: Set<HTMLInputElement | HTMLTextAreaElement>;
  /** Whether the dialog is asking if what was typed may go. */
  isAsking: Store<boolean>;
}

const shown = new Store<Shown | undefined>(undefined);

/** Opens a dialog in place of any other. */
export const openDialog = (dialog: VNode): void =>
  shown.set({ id: Symbol(), dialog, typedIn: new Set(), isAsking: new Store(false) });
export const closeDialog = (): void => shown.set(undefined);
export const isDialogShown = (dialog: VNode): boolean => shown.value?.dialog === dialog;

function noteTyping({ target }: Event): void {
  const isText = target instanceof HTMLInputElement && !['checkbox', 'radio'].includes(target.type);
  if (isText || target instanceof HTMLTextAreaElement) shown.value?.typedIn.add(target);
}

const hasTypedContent = (): boolean =>
  [...(shown.value?.typedIn ?? [])].some((field) => field.isConnected && field.value !== field.defaultValue);

/** For the ways out that may be a slip: Esc, the cross, and the browser's Back. Cancel says what it does. */
const leaveDialog = (): void => (hasTypedContent() ? shown.value?.isAsking.set(true) : closeDialog());

addEventListener('hashchange', leaveDialog);
addEventListener('beforeunload', (event) => hasTypedContent() && event.preventDefault());
onSessionEnd(closeDialog);

function DiscardQuestion({ isAsking }: Shown) {
  const keep = useRef<HTMLButtonElement>(null);
  const isShown = useStore(isAsking);
  useLayoutEffect(() => {
    if (!isShown) return;
    const former = document.activeElement;
    keep.current?.focus();
    return () => void (former instanceof HTMLElement && former.focus());
  }, [isShown]);
  const answers = (
    <span class="actions">
      <button ref={keep} type="button" class="small" onClick={() => isAsking.set(false)}>
        Keep editing
      </button>
      <button type="button" class="small" onClick={closeDialog}>
        Discard
      </button>
    </span>
  );
  return isShown ? (
    <Notice tone="warn" aside={answers}>
      <span role="alert">Discard what you have typed?</span>
    </Notice>
  ) : null;
}

export function DialogOutlet() {
  const current = useStore(shown);
  return current ? <Fragment key={current.id}>{current.dialog}</Fragment> : null;
}

interface DialogProps {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}

/** The browser keeps the focus inside it, and hands it back when it closes. */
export function Dialog({ title, wide, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('input:enabled, select, textarea, footer button')?.focus();
    return () => dialog?.close();
  }, []);
  const [mine] = useState(shown.value);
  return (
    <dialog
      ref={element}
      class={wide ? 'wide' : undefined}
      aria-labelledby={titleId}
      onCancel={(event) => {
        // A file picker that is dismissed sends this event too.
        if (event.target !== event.currentTarget) return;
        event.preventDefault();
        leaveDialog();
      }}
      // The browser lets a page refuse only one Esc in a row.
      onClose={() => shown.value === mine && element.current?.showModal()}
    >
      <header>
        <h2 id={titleId}>{title}</h2>
        <CloseButton label="Close this dialog" onClick={leaveDialog} />
      </header>
      {mine && <DiscardQuestion {...mine} />}
      {children}
    </dialog>
  );
}

export const Close = ({ children = 'Close' }: { children?: string }) => (
  <button type="button" onClick={closeDialog}>
    {children}
  </button>
);

interface FormDialogProps extends DialogProps {
  /** Without it, the form can only be looked at. */
  submit: string | undefined;
  danger?: boolean;
  /** May resolve to a sentence that says what was done, or to the next dialog, which opens only if this one is still open. */
  onSubmit(entries: Entries): unknown;
}

/** What the form was based on has changed, so sending it again cannot work. */
const OUTDATED = ['CI_CHANGED', 'ITEM_CHANGED', 'ALREADY_ANSWERED', 'FORM_OUTDATED'];

/** For the `catch` of a form that cannot get over a conflict. */
export function asOutdated(error: unknown): never {
  if (!(error instanceof Failure && error.code === 'CONFLICT')) throw error;
  throw new Failure({ code: 'FORM_OUTDATED', message: error.message, hint: error.hint });
}

/** The daemon names an input's field where a person sees its label. */
function withLabels(error: Error, form: HTMLFormElement): Error {
  if (!(error instanceof Failure)) return error;
  const labelled = (place: string, name: string) => {
    const field = form.elements.namedItem(name);
    const label = field instanceof HTMLInputElement && field.labels?.[0]?.textContent;
    return label ? `${label}: ` : place;
  };
  return new Failure({ code: error.code, hint: error.hint, message: error.message.replace(/^(\w+): /gm, labelled) });
}

/** Stays open, with all that was typed, if `onSubmit` fails. */
export function FormDialog({ submit, danger, onSubmit, children, ...dialog }: FormDialogProps) {
  const [state, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  const isOutdated = state.error instanceof Failure && OUTDATED.includes(state.error.code);
  const send = async (form: HTMLFormElement) => {
    const mine = shown.value;
    setState({ isBusy: true });
    try {
      const outcome = await onSubmit(new Entries(form));
      if (shown.value === mine) {
        if (isValidElement(outcome)) openDialog(outcome);
        else closeDialog();
      }
      if (typeof outcome === 'string') toast(outcome);
    } catch (error) {
      if (shown.value === mine) setState({ error: withLabels(error as Error, form) });
      else toastError(error as Error);
    }
  };
  return (
    <Dialog {...dialog}>
      <form
        onInput={noteTyping}
        onSubmit={(event) => {
          event.preventDefault();
          if (submit && !state.isBusy) void send(event.currentTarget);
        }}
      >
        <div class="body">
          <ShownError.Provider value={state.error}>{children}</ShownError.Provider>
        </div>
        <ErrorNotice error={state.error} />
        {isOutdated && <Notice tone="plain">Close this dialog to see how things are now.</Notice>}
        <footer>
          <Close>{submit ? 'Cancel' : 'Close'}</Close>
          {submit && (
            <button type="submit" class={danger ? 'danger' : 'primary'} aria-busy={state.isBusy} disabled={isOutdated}>
              {submit}
            </button>
          )}
        </footer>
      </form>
    </Dialog>
  );
}

/** Asks before something is deleted. */
export const confirmRemoval = (title: string, consequence: string, remove: () => Promise<unknown>): void =>
  openDialog(
    <FormDialog title={`${title}?`} submit={title.split(' ')[0]} danger onSubmit={remove}>
      <p>{consequence}</p>
    </FormDialog>,
  );
