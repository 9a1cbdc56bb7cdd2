import { z } from 'zod';
import {
  changeFields,
  completeness,
  completenessRow,
  type FigureRow,
  type FigureView,
  figureRows,
  freshness,
  freshnessRow,
  withChanges,
} from '../../reports/figure-rows.js';
import { compileFilter } from '../../reports/filter.js';
import { measure } from '../../reports/measure.js';
import { type ScopeInput, scopeFields, spellingNotes } from '../../reports/scope.js';
import type { Figure } from '../../state/figure-state.js';
import { UsageError } from '../../support/errors.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { pageFrom } from '../common/paging.js';
import { type ReportContext, readForReport } from './reading.js';
import { nextPage } from './row-reports.js';

type FigureContext = ReportContext & Pick<Services, 'figures' | 'now' | 'isDaemon'>;

const NOT_KEPT = 'daily figures are kept only by class, source and attribute';

const figureInput = z.strictObject({
  ...scopeFields,
  source: scopeFields.source.describe("Only this source's rows. May be repeated."),
});

const trendInput = figureInput
  .omit({ filter: true })
  .extend({ cursor: z.iso.date().optional().describe('The first day, or the "next" of the page before.') });

const isUnfiltered = (input: ScopeInput): boolean =>
  input.class === undefined && [input.source, input.filter, input.attribute].every(({ length }) => length === 0);

/** The figures as they are now, against those that were kept. */
function current<Row extends FigureRow>(context: FigureContext, input: ScopeInput, view: FigureView<Row>) {
  const { figures, now, isDaemon } = context;
  return readForReport(context, input, async (reading, scope) => {
    // A source picks rows, not CIs, so that each row is the one that is kept daily.
    const figure = await measure(reading, now(), compileFilter({ ...input, source: [] }, scope.model, scope.sources));
    if (!isDaemon && isUnfiltered(input) && figure.groups.length > 0) await figures.offer(figure);
    const isComparable = input.filter.length === 0;
    const rowsOf = (one: Figure | undefined) => (one ? figureRows(one, view, scope, input) : []);
    const rowsAgo = (days: number) => (isComparable ? rowsOf(figures.daysAgo(days)) : []);
    const items = withChanges(rowsOf(figure), rowsAgo(7), rowsAgo(30));
    const notes = spellingNotes(scope, items);
    if (!isComparable) notes.push(`no change is shown with a filter by value, since ${NOT_KEPT}.`);
    return { items, notes };
  });
}

/** The rows of one day stay on one page. */
function trendPage<Row>(context: FigureContext, input: z.output<typeof trendInput>, view: FigureView<Row>) {
  return readForReport(context, { ...input, filter: [] }, async (_, scope) => {
    const { rows, next } = await pageFrom(context.figures.from(input.cursor), (one) =>
      figureRows(one, view, scope, input),
    );
    return { items: rows.flat(), next };
  });
}

const forReaders = { role: 'viewer', inConsole: false } as const;
const routeAt = (path: string) => ({ method: 'get', path: `/api/reports/${path}`, tag: 'Reports' }) as const;
const notes = z.array(z.string()).describe('What a reader should know about this answer.');

export const figureReportOperations = {
  'report-completeness': operation({
    input: figureInput,
    ...forReaders,
    route: {
      ...routeAt('completeness'),
      summary: 'How many records have a value, by class, attribute and source',
      output: z.object({ items: z.array(completenessRow.extend(changeFields)), notes }),
    },
    run: (context, input) => current(context, input, completeness),
  }),
  'report-freshness': operation({
    input: figureInput,
    ...forReaders,
    route: {
      ...routeAt('freshness'),
      summary: 'How old the values are, by class, attribute and source',
      output: z.object({ items: z.array(freshnessRow.extend(changeFields)), notes }),
    },
    run: (context, input) => current(context, input, freshness),
  }),
  'completeness-trend': operation({
    input: trendInput,
    ...forReaders,
    route: {
      ...routeAt('completeness/trend'),
      summary: 'The completeness of each day, the oldest first',
      output: z.object({ items: z.array(completenessRow), next: nextPage }),
    },
    run: (context, input) => trendPage(context, input, completeness),
  }),
  'freshness-trend': operation({
    input: trendInput,
    ...forReaders,
    route: {
      ...routeAt('freshness/trend'),
      summary: 'The freshness of each day, the oldest first',
      output: z.object({ items: z.array(freshnessRow), next: nextPage }),
    },
    run: (context, input) => trendPage(context, input, freshness),
  }),
  'report-trend': operation({
    isChange: false,
    input: figureInput.extend({ report: z.enum(['completeness', 'freshness']) }),
    async run(context: FigureContext, input, call: Call<FigureRow>) {
      if (input.filter.length > 0) {
        const hint = 'Leave out --filter, or --trend.';
        throw new UsageError(`A trend takes no filter by value, since ${NOT_KEPT}.`, { code: 'INVALID_INPUT', hint });
      }
      if (!context.isDaemon && isUnfiltered(input)) await current(context, input, completeness);
      const view: FigureView<FigureRow> = { completeness, freshness }[input.report];
      const scope = await readForReport(context, input, async (_, checked) => checked);
      for await (const [, figure] of context.figures.from()) await call.emit(figureRows(figure, view, scope, input));
      return {};
    },
  }),
};
