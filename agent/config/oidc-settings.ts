import { z } from 'zod';
import { httpFields } from '../http/settings.js';
import { GRANTED_ROLES } from '../support/roles.js';
import { secret, serviceUrl } from '../support/setting-fields.js';

const groups = z.array(z.string().min(1)).optional();

export function oidcSettings(folder: string) {
  const { connectTimeout, proxy, caFile } = httpFields(folder);
  return z.strictObject({
    // Not as `serviceUrl` gives it: a slash at the end is part of an issuer's name.
    issuer: z
      .string()
      .superRefine((text, context) => {
        for (const { message } of serviceUrl.safeParse(text).error?.issues ?? []) context.addIssue(message);
      })
      .describe("The provider's issuer, exactly as its metadata gives it."),
    clientId: z.string().min(1).describe("The console's client id at the provider."),
    clientSecret: secret.optional().describe('Its secret. Leave it out for a public client.'),
    consoleUrl: serviceUrl.describe('Where browsers reach the console. With a "/" after it, this is the redirect URI.'),
    scopes: z.array(z.string().min(1)).default(['profile', 'email']).describe('Asked for besides "openid".'),
    nameClaim: z
      .string()
      .min(1)
      .optional()
      .describe('What decisions record. By default preferred_username, else email, else sub.'),
    groupsClaim: z
      .string()
      .min(1)
      .default('groups')
      .describe('The claim that lists the groups, or a path to it such as "realm_access.roles".'),
    roles: z
      .strictObject({
        viewer: groups.describe('The groups that may look.'),
        reviewer: groups.describe('The groups that may also decide.'),
        admin: groups.describe('The groups that may change anything but tokens.'),
      })
      .refine((given) => GRANTED_ROLES.some((role) => given[role]?.length), 'must give a role to at least one group')
      .describe('Someone in none of these groups cannot sign in.'),
    connectTimeout,
    proxy,
    caFile,
  });
}

export type OidcSettings = z.output<ReturnType<typeof oidcSettings>>;
