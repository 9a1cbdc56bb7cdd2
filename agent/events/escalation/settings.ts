import { z } from 'zod';
import { requestTimeout } from '../../http/settings.js';
import { caFileIn, isLoopback, name, password, secret, section, username } from '../../support/setting-fields.js';
import { didYouMean } from '../../support/text.js';
import { callbackUrl, queryText, signingSecret } from '../common/fields.js';
import { strayPath } from '../common/query.js';

const IMPLICIT_TLS_PORT = 465;
const SUBMISSION_PORT = 587;
const RELAY_PORT = 25;

const address = z.email({ pattern: z.regexes.html5Email, error: 'must be one e-mail address' });

const smtpSettings = (folder: string) =>
  z
    .strictObject({
      host: z.string().min(1).describe("The mail server's name."),
      port: z
        .int()
        .min(1)
        .max(65_535)
        .optional()
        .describe('By default 465 for implicit TLS, 587 with a login, and else 25.'),
      tls: z.enum(['implicit', 'starttls', 'optional', 'none']).optional().describe('How the connection is encrypted.'),
      username: username.optional(),
      password: password.optional(),
      from: address.describe("The sender's address."),
      caFile: caFileIn(folder),
      timeout: requestTimeout.prefault('30s'),
    })
    .refine(({ username, password }) => !username === !password, 'needs both username and password, or neither')
    .refine(({ host, tls, password }) => !password || isLoopback(host) || (tls !== 'optional' && tls !== 'none'), {
      path: ['tls'],
      message: 'must be "implicit" or "starttls", since the password would otherwise be exposed',
    })
    .transform(({ port, tls, ...smtp }) => {
      const usualTls = smtp.password ? 'starttls' : isLoopback(smtp.host) ? 'none' : 'optional';
      return {
        ...smtp,
        port: port ?? (tls === 'implicit' ? IMPLICIT_TLS_PORT : smtp.password ? SUBMISSION_PORT : RELAY_PORT),
        tls: tls ?? (port === IMPLICIT_TLS_PORT ? 'implicit' : usualTls),
      };
    });

const person = z
  .strictObject({
    email: address.optional().describe('Where this person gets mail.'),
    webhook: callbackUrl.optional().describe('Where notices for this person are posted.'),
    secret: signingSecret.pipe(secret).optional().describe('Signs the posts to the webhook.'),
  })
  .refine(({ email, webhook }) => email || webhook, 'needs email or webhook');

// A slip in a rule would mean that nobody is told, so a path that can never match is an error here.
export const ruleQuery = queryText('both').pipe(
  z.string().superRefine((query, context) => {
    const problem = strayPath(query, 'both');
    if (problem) context.addIssue(problem);
  }),
);

const rule = z
  .strictObject({
    query: ruleQuery.describe('The events that this rule is for.'),
    people: z.array(z.string()).default([]).describe('The people to tell.'),
    groups: z.array(z.string()).default([]).describe('The groups to tell.'),
  })
  .refine(({ people, groups }) => people.length + groups.length > 0, 'needs people or groups');

const poolRange = (pool: number) =>
  z
    .strictObject({
      start: z.int().min(1).max(1000).describe('The first pool.'),
      end: z.int().min(1).max(1000).describe('The last pool.'),
    })
    .refine(({ start, end }) => start <= end, 'start must not be after end')
    .default({ start: pool, end: pool });

export const escalationSettings = (folder: string) =>
  z
    .strictObject({
      smtp: smtpSettings(folder).optional().describe('The mail server.'),
      people: z.record(name, person).default({}).describe('By name.'),
      groups: z
        .record(name, z.array(z.string()).min(1, 'needs a member'))
        .default({})
        .describe('By name, each a list of people.'),
      rules: z.record(name, rule).default({}).describe('By name.'),
      pools: section('The numbers of the pools that deliver notices.', {
        individual: poolRange(2).describe('The pools for notices to people.'),
        group: poolRange(3).describe('The pools for notices to groups.'),
      }),
      maxThreads: z.int().min(1).default(8).describe('Notices under way together.'),
    })
    .superRefine(({ smtp, people, groups, rules }, context) => {
      const complain = (path: (string | number)[], message: string) =>
        context.addIssue({ code: 'custom', path, message });
      const requireKnown = (path: string[], names: string[], kind: 'people' | 'groups') => {
        const known = Object.keys({ people, groups }[kind]);
        for (const [position, name] of names.entries()) {
          if (known.includes(name)) continue;
          complain([...path, position], `is not in escalation.${kind}.${didYouMean(name, known)}`);
        }
      };
      for (const [name, members] of Object.entries(groups)) requireKnown(['groups', name], members, 'people');
      for (const [name, rule] of Object.entries(rules)) {
        for (const kind of ['people', 'groups'] as const) requireKnown(['rules', name, kind], rule[kind], kind);
      }
      for (const [name, { email }] of Object.entries(people)) {
        if (email && !smtp) complain(['people', name, 'email'], 'needs escalation.smtp');
      }
    });

export type EscalationSettings = z.output<ReturnType<typeof escalationSettings>>;
export type SmtpSettings = NonNullable<EscalationSettings['smtp']>;
