import { userInfo } from 'node:os';
import type { Actor } from '../state/audit-state.js';
import { attempt } from '../support/errors.js';

/** Who runs this command. Under sudo the account is the service's, and says nothing about the person. */
export function localUser(): Actor {
  // In a container, an account may have no name.
  const account = attempt(() => userInfo().username).value ?? `uid ${process.getuid?.()}`;
  const person = process.env.SUDO_USER;
  return person && person !== account ? { by: person, account, via: 'command' } : { by: account, via: 'command' };
}
