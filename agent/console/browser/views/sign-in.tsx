import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { signIn } from '../lib/api.js';
import { useLoad } from '../lib/query.js';
import { beginSingleSignOn, offersSingleSignOn } from '../lib/sign-on.js';
import { Entries, Field } from '../parts/controls.js';
import { ErrorNotice } from '../parts/states.js';

interface SignInProps {
  /** Of the sign-in with which the page was loaded. */
  refusal: Error | undefined;
  /** A session has ended, and its view waits behind the form. */
  ended: { cause?: string } | undefined;
}

const USUAL_CAUSES =
  'It was idle or old, you have signed out, the daemon has restarted, or a token is no longer valid.';

export function SignInForm({ refusal, ended }: SignInProps) {
  const [error, setError] = useState(refusal);
  const dialog = useRef<HTMLDialogElement>(null);
  const hasSso = useLoad('sso', offersSingleSignOn).data;
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const signOn = (asAnother: boolean) => {
    setError(undefined);
    beginSingleSignOn({ asAnother }).catch(setError);
  };
  return (
    <dialog ref={dialog} class="sign-in" aria-label="Sign in" onClose={() => dialog.current?.showModal()}>
      <form
        class="body"
        onSubmit={(event) => {
          event.preventDefault();
          const token = new Entries(event.currentTarget).text('token').trim();
          signIn({ token }).catch(setError);
        }}
      >
        <img src="console/assets/icon.svg" alt="" />
        <h1>{ended ? 'Your session has ended' : 'Sign in to cmdb-bridge'}</h1>
        {ended && (
          <p class="muted">
            {ended.cause ?? USUAL_CAUSES} Unsaved work waits until you sign in again as the same person
            {hasSso && ', for which single sign-on opens a second window'}. Nobody else gets to see it.
          </p>
        )}
        <ErrorNotice error={error} />
        {hasSso && (
          <>
            <button type="button" class="primary" onClick={() => signOn(false)}>
              Sign in with single sign-on
            </button>
            <button type="button" onClick={() => signOn(true)}>
              Use another account
            </button>
          </>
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
