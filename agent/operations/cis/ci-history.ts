import { z } from 'zod';
import { isoTime } from '../../support/time.js';
import { diffIn } from '../common/ci-diff.js';
import { firstMoment, moment } from '../common/moment.js';
import { operation } from '../common/operation.js';
import { numberCursor, pageFrom } from '../common/paging.js';
import { entriesOfOne } from './changes.js';

/** The changes of one CI, the newest first. `historyStart` is set if some that were asked for may have been deleted. */
export const ciHistory = operation({
  input: z.strictObject({
    ref: z.string().min(1),
    since: firstMoment.optional(),
    until: moment.optional(),
    cursor: numberCursor,
  }),
  role: 'viewer',
  run: ({ jobs, now }, { ref, cursor = Infinity, ...input }) =>
    jobs.read(async (state) => {
      const [since, until] = [input.since?.(now()) ?? 0, input.until?.(now()) ?? Infinity];
      const entries = (await entriesOfOne(state, ref, [1, 0], cursor))
        .filter(({ cause }) => cause.at >= since && cause.at <= until)
        .map((entry) => [entry.revision, entry] as const);
      const page = await pageFrom(entries.reverse(), ({ revision, cause, id, change }) => {
        const diff = diffIn(state, state.cis.require(id), revision, change);
        return diff && { ...diff, revision, at: isoTime(cause.at), cause: cause.text, run: cause.run };
      });
      const { start } = state.history;
      return { ...page, historyStart: since < start ? isoTime(start) : undefined };
    }),
});
