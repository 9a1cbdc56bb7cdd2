import { useLayoutEffect, useRef } from 'preact/hooks';
import { beginSingleSignOn, offersSingleSignOn, signIn } from '../lib/api.js';
import { useLoad } from '../lib/query.js';
import { Entries, Field } from '../parts/controls.js';
import { ErrorNotice } from '../parts/states.js';

interface SignInProps {
  error: Error | undefined;
  /** A session has ended, and its view waits behind the form. */
  isAgain: boolean;
  onOutcome(error: Error | undefined): void;
}

export function SignInForm({ error, isAgain, onOutcome }: SignInProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const hasSso = useLoad('sso', offersSingleSignOn).data;
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="sign-in" aria-label="Sign in" onClose={() => dialog.current?.showModal()}>
      <form
        class="body"
        onSubmit={(event) => {
          event.preventDefault();
          const token = new Entries(event.currentTarget).text('token').trim();
          signIn({ token }).then(() => onOutcome(undefined), onOutcome);
        }}
      >
        <img src="console/assets/icon.svg" alt="" />
        <h1>{isAgain ? 'Your session has ended' : 'Sign in to cmdb-bridge'}</h1>
        {isAgain && (
          <p class="muted">
            It was idle or old, the daemon has restarted, or its token was revoked. Unsaved work waits if you sign in
            with a token of the same name. Nobody else gets to see it.
          </p>
        )}
        <ErrorNotice error={error} />
        {hasSso && (
          <button type="button" class="primary" onClick={() => beginSingleSignOn().catch(onOutcome)}>
            Sign in with single sign-on
          </button>
        )}
        <Field name="token" label="Token" kind="password" required />
        <button type="submit" class={hasSso ? undefined : 'primary'}>
          Sign in
        </button>
        <p class="muted">
          No token? On the daemon's machine, <code>cmdb-bridge console</code> prints a link that signs you in.
        </p>
      </form>
    </dialog>
  );
}
