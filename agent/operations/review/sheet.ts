import { z } from 'zod';
import { filterFields } from '../../reports/filter.js';
import { REVIEW_KINDS } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { isNotice, reviewItems } from '../../sync/core/review-items.js';
import { answerItems } from '../../sync/decide/answer-items.js';
import type { CiDiff } from '../common/ci-diff.js';
import type { FilePart } from '../common/emit-file.js';
import { emitFile } from '../common/emit-file.js';
import { type Call, operation, signedByCaller } from '../common/operation.js';
import { type AnsweringParts, answerAndDeliver } from './answer-and-deliver.js';
import { authorFields } from './decisions.js';
import { compileItemFilter } from './item-filter.js';
import { type AnsweredRow, judgeRows, type LeftRow } from './judge-rows.js';
import { readSheet } from './read-sheet.js';
import { SHEET_FORMATS, sheetFile } from './sheet-file.js';
import { lastAnswers, MAX_ROWS, type SheetRow, sheetRowOf } from './sheet-row.js';

const tooManyItems = () =>
  new UsageError(`More items match than the limit of ${MAX_ROWS.toLocaleString('en')} for one file.`, {
    code: 'TOO_LARGE',
    hint: 'Export them in parts, by kind, source, class or a filter.',
  });

const exportFilter = z.strictObject({
  kind: z.enum(REVIEW_KINDS).optional(),
  only: z.enum(['questions', 'notices']).optional(),
  ...filterFields,
});

async function* sheetRows(state: State, { kind, only, ...filter }: z.output<typeof exportFilter>, sources: string[]) {
  const wantsNotices = only ? only === 'notices' : kind === 'shared-identifier';
  const passes = compileItemFilter(state, filter, sources);
  const answers = await lastAnswers(state);
  let count = 0;
  for await (const batch of reviewItems(state)) {
    const items = batch.filter(
      (item) => item.kind === (kind ?? item.kind) && isNotice(item) === wantsNotices && passes(item),
    );
    count += items.length;
    if (count > MAX_ROWS) throw tooManyItems();
    yield items.map((item) => sheetRowOf(state, item, answers));
    state.forgetReads();
  }
}

/** The review queue as a table, and the answers that come back in it. */
export const sheetOperations = {
  /** Emits a row for each item. */
  'review-export': operation({
    input: exportFilter,
    role: 'viewer',
    run: ({ jobs, config }, filter, call: Call<SheetRow>) =>
      jobs.read(async (state) => {
        let items = 0;
        for await (const rows of sheetRows(state, filter, Object.keys(config.sources))) {
          items += rows.length;
          await call.emit(rows);
        }
        return { items };
      }),
  }),
  /** Emits the same rows as a file. */
  'review-download': operation({
    input: exportFilter.extend({ format: z.enum(SHEET_FORMATS) }),
    role: 'viewer',
    run: async ({ jobs, config, now }, { format, ...filter }, call: Call<FilePart>) => {
      const rows: SheetRow[] = [];
      await jobs.read(async (state) => {
        for await (const batch of sheetRows(state, filter, Object.keys(config.sources))) rows.push(...batch);
      });
      await emitFile(call, await sheetFile(rows, format));
      const name = ['review', filter.kind ?? filter.only, isoTime(now()).slice(0, 10)].filter(Boolean).join('-');
      return { fileName: `${name}.${format}`, rows: rows.length };
    },
  }),
  /** Takes one file. `why` is for the rows that give no reason. A dry run emits how each CI would differ. */
  'review-import': operation({
    input: z.strictObject({ dryRun: z.boolean().default(false), ...authorFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: async (parts: AnsweringParts, { dryRun, by, why }, call: Call<CiDiff>) => {
      const [file, ...more] = call.files;
      if (!file || more.length > 0) throw new UsageError('An import takes one file.', { code: 'INVALID_INPUT' });
      const rows = await readSheet(file);
      let judged: { answers: AnsweredRow[]; left: LeftRow[] } = { answers: [], left: [] };
      const { refused, ...outcome } = await answerAndDeliver(parts, { dryRun }, call, async (context, state) => {
        // Within the job's turn, so that no run changes an item between its check and its answer.
        judged = await judgeRows(state, rows);
        return answerItems(context, judged.answers, { by, why });
      });
      const refusals = new Map(refused.map((refusal) => [refusal.id, refusal]));
      const refusedRows = judged.answers.flatMap(({ row, id }) => {
        const refusal = refusals.get(id);
        return refusal ? { row, ...refusal } : [];
      });
      const left: LeftRow[] = [...judged.left, ...refusedRows].sort((a, b) => a.row - b.row);
      return { ...outcome, left };
    },
  }),
};
