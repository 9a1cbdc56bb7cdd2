import { render } from 'preact';
import { Frame } from './frame.js';
import { Failure, lockout, resumeSession, session, signIn } from './lib/api.js';
import { go } from './lib/route.js';
import { finishSingleSignOn } from './lib/sign-on.js';
import { useStore } from './lib/store.js';
import { toast } from './parts/toasts.js';
import { SignInForm } from './views/sign-in.js';

/** Removes the sign-in code from the address before anything else happens. */
async function followLink(): Promise<void> {
  const [, code] = /^#sign-in=(.*)/.exec(location.hash) ?? [];
  if (code === undefined) return;
  go('#/', { replace: true });
  await signIn({ code });
}

function closeSecondWindow(): undefined {
  window.close();
  // A browser may refuse to close it.
  toast('You are signed in. Close this window, and go on in the first.', 'info');
}

function Console({ refusal }: { refusal: Error | undefined }) {
  const who = useStore(session);
  const lock = useStore(lockout);
  return (
    <>
      {who && (
        <div class="session" hidden={lock !== undefined}>
          <Frame who={who} />
        </div>
      )}
      {(!who || lock) && <SignInForm refusal={who ? undefined : refusal} ended={who && lock} />}
    </>
  );
}

let refusal = await followLink()
  .then(finishSingleSignOn)
  .then((isSecond) => (isSecond ? closeSecondWindow() : undefined))
  .catch((error: Error) => error);
if (!session.value) {
  await resumeSession().catch((error: Error) => {
    if (!(error instanceof Failure && error.code === 'UNAUTHORIZED')) refusal ??= error;
  });
}
// A link that is pasted into an open console only changes its fragment.
addEventListener('hashchange', () => location.hash.startsWith('#sign-in=') && location.reload());
render(<Console refusal={(!session.value && refusal) || undefined} />, document.body);
