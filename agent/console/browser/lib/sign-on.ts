import { Failure, send, session, signIn } from './api.js';
import { go } from './route.js';

const FLOW = `console-sign-on ${location.pathname}`;

export const offersSingleSignOn = async (): Promise<boolean> => (await (await send('GET', 'sso')).json()).isOffered;

/**
 * Leaves for the identity provider, which sends the browser back with a query. A locked page would lose its unsaved work
 * by leaving, so it sends a second window, and learns of the sign-in as it does of any other tab's.
 */
export async function beginSingleSignOn({ asAnother }: { asAnother: boolean }): Promise<void> {
  const isSecond = session.value !== undefined;
  // Before any wait, or the browser takes it for a pop-up that nobody asked for.
  const leaving = isSecond ? window.open() : window;
  if (!leaving) throw new Error('The browser has blocked the window for signing in. Allow pop-ups for this page.');
  try {
    const { secret, url, returnsTo } = await (await send('POST', 'sso', { asAnother })).json();
    // Only the page at that address could read the secret.
    if (new URL(returnsTo).origin !== location.origin)
      throw new Failure({
        code: 'WRONG_ADDRESS',
        message: `Single sign-on works at ${returnsTo}`,
        hint: 'Open the console there.',
      });
    leaving.sessionStorage.setItem(FLOW, JSON.stringify({ secret, view: location.hash, isSecond }));
    if (isSecond) leaving.opener = null;
    leaving.location.assign(url);
  } catch (error) {
    if (isSecond) leaving.close();
    throw error;
  }
}

/** Takes the provider's answer out of the address, and signs in with it. True if this is a second window, whose job is done. */
export async function finishSingleSignOn(): Promise<boolean> {
  const { search: query, pathname } = location;
  if (!new URLSearchParams(query).has('state')) return false;
  const { secret = '', view = '', isSecond = false } = JSON.parse(sessionStorage.getItem(FLOW) ?? '{}');
  sessionStorage.removeItem(FLOW);
  go(pathname + view, { replace: true });
  if (secret) await signIn({ secret, query });
  return isSecond;
}
