import type { z } from 'zod';
import type { Actor } from '../state/audit-state.js';
import type { Role } from '../support/roles.js';
import { auditOperations } from './admin/audit.js';
import { maintenanceOperations } from './admin/maintenance.js';
import { status } from './admin/status.js';
import { tokenOperations } from './admin/tokens.js';
import { changeOperations } from './cis/changes.js';
import { ciHistory } from './cis/ci-history.js';
import { ciOperations } from './cis/ci-list.js';
import { explain } from './cis/explain.js';
import { explainPast } from './cis/explain-past.js';
import { identify } from './cis/identify.js';
import { ciRoutes } from './cis/read-api.js';
import { audited, detailsOfInput } from './common/audited.js';
import { type Call, type Operation, parseOperationInput, queryOf, type Services } from './common/operation.js';
import { eventOperations } from './notifications/events.js';
import { notificationPages } from './notifications/pages.js';
import { ticketOperations } from './notifications/tickets.js';
import { consoleReportOperations } from './reports/console-reports.js';
import { figureReportOperations } from './reports/figure-reports.js';
import { rowReportOperations } from './reports/row-reports.js';
import { decisionOperations } from './review/decisions.js';
import { reviewOperations } from './review/review.js';
import { sheetOperations } from './review/sheet.js';
import { planOperations } from './runs/plan.js';
import { push } from './runs/push.js';
import { recomputeOperations } from './runs/recompute.js';
import { revert } from './runs/revert.js';
import { runOperations } from './runs/runs.js';
import { stagingOperations } from './runs/staging.js';
import { channelOperations, pauseOperations } from './sources/channels.js';
import { mappingOperations } from './sources/mappings.js';
import { profile } from './sources/profile.js';
import { targetOperations } from './targets/targets.js';

/** Every operation, by the name under which it is called. */
export const operations = {
  ...mappingOperations,
  ...tokenOperations,
  ...auditOperations,
  ...maintenanceOperations,
  ...ticketOperations,
  ...eventOperations,
  ...notificationPages,
  ...ciOperations,
  ...ciRoutes,
  ...changeOperations,
  ...channelOperations,
  ...pauseOperations,
  ...reviewOperations,
  ...decisionOperations,
  ...sheetOperations,
  ...runOperations,
  ...stagingOperations,
  ...recomputeOperations,
  ...rowReportOperations,
  ...figureReportOperations,
  ...consoleReportOperations,
  ...planOperations,
  ...targetOperations,
  push,
  revert,
  profile,
  status,
  explain,
  'ci-history': ciHistory,
  'explain-past': explainPast,
  identify,
};

type Operations = typeof operations;

export type OperationName = keyof Operations;
export type InputOf<N extends OperationName> = z.input<Operations[N]['input']>;
export type ItemOf<N extends OperationName> =
  Parameters<Operations[N]['run']>[2] extends Call<infer Item> ? Item : never;
export type ResultOf<N extends OperationName> = Awaited<ReturnType<Operations[N]['run']>>;

/** The operations that the console can call. */
export type ConsoleName = {
  [N in OperationName]: Operations[N] extends { role: Role; inConsole: undefined } ? N : never;
}[OperationName];

export const isOperationName = (name: string): name is OperationName => Object.hasOwn(operations, name);

export const operationNamed = (name: OperationName) => operations[name] as Operation;

export function isConsoleName(name: string): name is ConsoleName {
  const found = isOperationName(name) ? operationNamed(name) : undefined;
  return found?.role !== undefined && found.inConsole !== false;
}

/** The operations that have a route in the public API. */
export const routedOperations = () =>
  Object.entries(operations as Record<string, Operation>).flatMap(([name, { route, ...rest }]) =>
    route ? { ...rest, name: name as OperationName, route } : [],
  );

export async function runOperation<N extends OperationName>(
  services: Services,
  name: N,
  input: unknown,
  call: Call<ItemOf<N>>,
): Promise<ResultOf<N>> {
  const { input: schema, run } = operationNamed(name);
  return (await run(services, parseOperationInput(schema, input), call)) as ResultOf<N>;
}

/** Every way in goes through this, so that no change escapes the audit trail. `run` screens, parses and runs what was sent. */
export function onRecord<T>(
  { audit }: Pick<Services, 'audit'>,
  { actor, name, sent, files }: { actor: Actor; name: OperationName; sent: unknown; files?: Call<never>['files'] },
  run: () => Promise<T>,
): Promise<T> {
  const { role, input, isChange = role !== 'viewer' } = operationNamed(name);
  const fields: Record<string, unknown> = Object(sent);
  // An operation that has no dry run may ignore the field, and act.
  const isDry = fields.dryRun === true && 'dryRun' in (queryOf(input)?.shape ?? {});
  const counts = !isDry && (typeof isChange === 'function' ? isChange(fields) : isChange);
  return counts ? audited(audit, actor, { action: name, details: detailsOfInput(sent, actor, files) }, run) : run();
}
