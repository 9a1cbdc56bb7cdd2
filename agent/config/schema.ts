import { join } from 'node:path';
import { z } from 'zod';
import { escalationSettings, ruleQuery } from '../events/escalation/settings.js';
import { eventSettings } from '../events/settings.js';
import { sourceSettings } from '../sources/kinds.js';
import {
  certFileIn,
  duration,
  isLoopback,
  keyFileIn,
  name,
  pathIn,
  pathOrStock,
  secret,
  section,
} from '../support/setting-fields.js';
import { incidentQueryOf, type TargetSettings, targetSettings } from '../targets/kinds.js';
import { ticketSettings } from '../tickets/settings.js';
import { oidcSettings } from './oidc-settings.js';

const httpSchema = (folder: string) =>
  z
    .strictObject({
      host: z
        .string()
        .min(1)
        .default('127.0.0.1')
        .describe('The address to listen on. One that is not loopback needs tls or behindTlsProxy.'),
      port: z.int().min(0).max(65_535).default(8710).describe('The port to listen on.'),
      token: secret.optional().describe('The API token. By default one is made in dataDir/token.'),
      tls: z
        .strictObject({ certFile: certFileIn(folder), keyFile: keyFileIn(folder) })
        .optional()
        .describe('Serves HTTPS with this certificate.'),
      behindTlsProxy: z.boolean().default(false).describe('A proxy in front provides TLS.'),
    })
    .refine(({ host, tls, behindTlsProxy }) => isLoopback(host) || tls || behindTlsProxy, {
      path: ['host'],
      message:
        'is not a loopback address, so the token would cross the network in clear; set http.tls, or http.behindTlsProxy',
    });

/** Its language is that of the events, which a target does not know. */
function checkIncidentQuery(target: TargetSettings, context: z.RefinementCtx): void {
  for (const { message } of ruleQuery.safeParse(incidentQueryOf(target) ?? '').error?.issues ?? [])
    context.addIssue({ code: 'custom', path: ['incidents', 'query'], message });
}

export const configSchema = (folder: string) =>
  z.strictObject({
    $schema: z.string().optional().describe('Where an editor finds this schema.'),
    dataDir: pathIn(folder)
      .prefault('data')
      .describe('The folder of all run-time data, on a local disk. Paths are relative to this file.'),
    model: pathOrStock(folder, 'model.xml', 'The XML of classes and identifiers.'),
    staging: section('The log of original data.', {
      retention: duration.prefault('30d').describe('How long original data is kept.'),
    }),
    history: section('What is kept of the past.', {
      retention: duration.prefault('400d').describe('How long changes and daily figures are kept.'),
      freeMissingAfter: duration
        .optional()
        .describe('Deletes a CI for good once it has been missing so long. By default, none is.'),
    }),
    log: section("The daemon's log.", {
      level: z
        .enum(['debug', 'info', 'warn', 'error'])
        .default('info')
        .describe('The least important lines that are written.'),
      format: z
        .enum(['auto', 'text', 'json'])
        .default('auto')
        .describe('"auto" is text on a terminal, and JSON elsewhere.'),
    }),
    http: httpSchema(folder).prefault({}).describe('The API and the console.'),
    oidc: oidcSettings(folder).optional().describe('Single sign-on to the console, by OpenID Connect.'),
    audit: section('The trail of changes, sign-ins and refusals.', {
      retention: duration.prefault('400d').describe('How long its entries are kept.'),
    }),
    monitoring: section('What /readyz and /metrics count as trouble.', {
      behindAfter: duration.prefault('1h').describe('How long a staged run or an undelivered change may wait.'),
    }),
    tickets: ticketSettings,
    events: eventSettings(folder).prefault({}).describe('The event queue, topics and listeners.'),
    escalation: escalationSettings(folder).prefault({}).describe('Who is told of which events.'),
    sources: z
      .record(name, sourceSettings(folder))
      .default({})
      .describe('By name. Their order breaks ties of priority.'),
    targets: z
      .record(name, targetSettings(folder).superRefine(checkIncidentQuery))
      .optional()
      .describe('By name. By default there is one file target, dataDir/changes.jsonl.'),
  });

type Parsed = z.output<ReturnType<typeof configSchema>>;

export type Settings = Omit<Parsed, 'targets'> & Required<Pick<Parsed, 'targets'>>;

export const withDefaultTarget = ({ targets, ...parsed }: Parsed): Settings => ({
  ...parsed,
  targets: targets ?? { journal: { type: 'file', paused: false, path: join(parsed.dataDir, 'changes.jsonl') } },
});
