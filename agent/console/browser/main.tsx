import { render } from 'preact';
import { useState } from 'preact/hooks';
import { Frame } from './frame.js';
import { Failure, finishSingleSignOn, isLockedOut, resumeSession, session, signIn } from './lib/api.js';
import { go } from './lib/route.js';
import { useStore } from './lib/store.js';
import { SignInForm } from './views/sign-in.js';

/** Removes the sign-in code from the address before anything else happens. */
async function followLink(): Promise<void> {
  const [, code] = /^#sign-in=(.*)/.exec(location.hash) ?? [];
  if (code === undefined) return;
  go('#/', { replace: true });
  await signIn({ code });
}

function Console({ refusal }: { refusal: Error | undefined }) {
  const who = useStore(session);
  const isLocked = useStore(isLockedOut);
  const [error, setError] = useState(refusal);
  return (
    <>
      {who && (
        <div class="session" hidden={isLocked}>
          <Frame who={who} />
        </div>
      )}
      {(!who || isLocked) && <SignInForm error={error} onOutcome={setError} isAgain={who !== undefined} />}
    </>
  );
}

let refusal = await followLink()
  .then(finishSingleSignOn)
  .catch((error: Error) => error);
if (!session.value) {
  await resumeSession().catch((error: Error) => {
    if (!(error instanceof Failure && error.code === 'UNAUTHORIZED')) refusal = error;
  });
}
// A link that is pasted into an open console only changes its fragment.
addEventListener('hashchange', () => location.hash.startsWith('#sign-in=') && location.reload());
render(<Console refusal={(!session.value && refusal) || undefined} />, document.body);
