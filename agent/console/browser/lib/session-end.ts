import { session } from './api.js';

/** Calls `forget` whenever a person's session is over. The reload that follows is not enough, since it can be cancelled. */
export function onSessionEnd(forget: () => void): void {
  session.follow(() => session.value || forget());
}
