import { z } from 'zod';
import type { ClaimId } from '../../identity/types.js';
import { type ConflictRow, conflictReport, conflictRow } from '../../reports/conflicts.js';
import { type CoverageRow, coverageReport, coverageRow } from '../../reports/coverage.js';
import { repeatable } from '../../reports/filter.js';
import { scanLastSeen } from '../../reports/last-seen.js';
import type { RowReport } from '../../reports/rows.js';
import { type Scope, scopeFields, spellingNotes } from '../../reports/scope.js';
import { position, type Walk, walk } from '../../reports/walk.js';
import type { State } from '../../state/state.js';
import { type Call, operation } from '../common/operation.js';
import { pageFrom } from '../common/paging.js';
import { lastSeenOf } from '../common/sightings.js';
import { readForReport } from './reading.js';

/** Comes before a report's rows, for a caller that gives each source and attribute a column. */
export interface Heading {
  columns: Pick<Scope, 'sources' | 'attributes'>;
}

const coverageInput = z.strictObject({
  ...scopeFields,
  notIn: repeatable(z.string()).describe('Only CIs that this source does not list. May be repeated.'),
  attribute: scopeFields.attribute.describe('Adds the value of this attribute to each row. May be repeated.'),
});

const conflictInput = z.strictObject({
  ...scopeFields,
  source: scopeFields.source.describe("Only this source's conflicts. With several, only those among them."),
});

const paged = { cursor: position.optional().describe('The "next" of the page before.') };

export const nextPage = z.string().optional().describe('The cursor of the next page. A page before it may be empty.');

const seenIn = (state: State) => (claim: ClaimId) => lastSeenOf(state, state.claims.require(claim));

async function emitAll<Row, Summary>(
  reading: Walk,
  { sources, attributes }: Scope,
  report: RowReport<Row, Summary>,
  call: Call<Row | Heading>,
): Promise<Summary> {
  await call.emit([{ columns: { sources, attributes } }]);
  for await (const stops of walk(reading, report.isWanted)) {
    const rows: Row[] = [];
    for (const [, thing] of stops) if (thing) for (const row of report.rowsOf(thing)) rows.push(row);
    if (rows.length > 0) await call.emit(rows);
  }
  return report.summary();
}

/** The rows of one CI stay on one page. */
async function pageOf<Row>(reading: Walk, report: RowReport<Row, unknown>, cursor: string | undefined) {
  async function* stops() {
    for await (const batch of walk(reading, report.isWanted, cursor)) yield* batch;
  }
  const { rows, next } = await pageFrom(stops(), (thing) => {
    const ofThing = thing ? report.rowsOf(thing) : [];
    return ofThing.length > 0 && ofThing;
  });
  return { items: rows.flat(), next };
}

export const rowReportOperations = {
  'report-coverage': operation({
    isChange: false,
    input: coverageInput,
    run: (context, input, call: Call<CoverageRow | Heading>) =>
      readForReport(context, input, async (reading, scope) => {
        const report = await coverageReport(reading.state, scope, input.notIn, await scanLastSeen(reading));
        return { summary: await emitAll(reading, scope, report, call) };
      }),
  }),
  'coverage-page': operation({
    input: coverageInput.extend(paged),
    role: 'viewer',
    inConsole: false,
    route: {
      method: 'get',
      path: '/api/reports/coverage',
      summary: 'Which sources know each active CI and held record',
      tag: 'Reports',
      output: z.object({ items: z.array(coverageRow), next: nextPage }),
    },
    run: (context, input) =>
      readForReport(context, input, async (reading, scope) =>
        pageOf(reading, await coverageReport(reading.state, scope, input.notIn, seenIn(reading.state)), input.cursor),
      ),
  }),
  'report-conflicts': operation({
    isChange: false,
    input: conflictInput,
    run: (context, input, call: Call<ConflictRow | Heading>) =>
      readForReport(context, input, async (reading, scope) => {
        const report = conflictReport(reading.state, scope, input.source, seenIn(reading.state));
        const summary = await emitAll(reading, scope, report, call);
        return { summary, notes: spellingNotes(scope, summary) };
      }),
  }),
  'conflict-page': operation({
    input: conflictInput.extend(paged),
    role: 'viewer',
    inConsole: false,
    route: {
      method: 'get',
      path: '/api/reports/conflicts',
      summary: 'Where sources disagree about an attribute of a CI',
      tag: 'Reports',
      output: z.object({ items: z.array(conflictRow), next: nextPage }),
    },
    run: (context, input) =>
      readForReport(context, input, (reading, scope) =>
        pageOf(reading, conflictReport(reading.state, scope, input.source, seenIn(reading.state)), input.cursor),
      ),
  }),
};
