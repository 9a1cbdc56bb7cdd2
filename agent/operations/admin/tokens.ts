import { z } from 'zod';
import type { NamedToken } from '../../state/console-state.js';
import { UsageError } from '../../support/errors.js';
import { GRANTED_ROLES } from '../../support/roles.js';
import { duration } from '../../support/setting-fields.js';
import { DAY, isoTime } from '../../support/time.js';
import { type Call, operation } from '../common/operation.js';

const name = z
  .string()
  .regex(/^[A-Za-z][\w.@-]{0,63}$/, 'a name starts with a letter, followed by letters, digits, ".", "_", "@" or "-"');

const shownToken = ({ name, role, createdAt, expiresAt }: NamedToken, now: number) => ({
  name,
  role,
  createdAt: isoTime(createdAt),
  expiresAt: expiresAt === undefined ? undefined : isoTime(expiresAt),
  hasExpired: now >= (expiresAt ?? Infinity),
});

const lifetime = duration.refine((milliseconds) => milliseconds <= 36_500 * DAY, 'must be at most 100 years');

export type ShownToken = ReturnType<typeof shownToken>;

/** Only for the owner: a token that could make tokens would outlive its revocation, and sign under any name. */
export const tokenOperations = {
  /** Answers with the token itself, which cannot be read again later. */
  'token-create': operation({
    input: z.strictObject({ name, role: z.enum(GRANTED_ROLES).default('admin'), expires: lifetime.optional() }),
    role: 'owner',
    run: async ({ tokens, now }, { expires, ...input }) => {
      const createdAt = now();
      const named = { ...input, createdAt, expiresAt: expires && createdAt + expires };
      return { ...shownToken(named, createdAt), token: await tokens.create(named) };
    },
  }),
  'token-list': operation({
    input: z.strictObject({}),
    role: 'owner',
    isChange: false,
    run: async ({ tokens, now }, _, call: Call<ShownToken>) => {
      const shown: ShownToken[] = [];
      for await (const [, token] of tokens.entries()) shown.push(shownToken(token, now()));
      await call.emit(shown.sort((a, b) => a.name.localeCompare(b.name)));
      return {};
    },
  }),
  'token-revoke': operation({
    input: z.strictObject({ name: z.string() }),
    role: 'owner',
    run: async ({ tokens }, { name }) => {
      await tokens.revoke(name);
      return { name };
    },
  }),
  'console-link': operation({
    input: z.strictObject({ url: z.url().optional() }),
    run: async ({ isDaemon, sessions }, { url }) => {
      if (isDaemon) return sessions.invite(url);
      throw new UsageError('The console needs the daemon, and none is running.', {
        code: 'NO_DAEMON',
        hint: 'Run "cmdb-bridge start".',
      });
    },
  }),
};
