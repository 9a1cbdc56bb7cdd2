import { DateTime } from 'luxon';
import { z } from 'zod';
import type { Revision } from '../../identity/types.js';
import type { State } from '../../state/state.js';
import { UsageError } from '../../support/errors.js';
import { duration } from '../../support/setting-fields.js';
import { isoTime } from '../../support/time.js';

const TIME_HELP = 'must be a time such as 2026-03-01 or 2026-03-01T08:00:00Z, or an age such as 7d';

/** Gives the time, once told the present. `milliseconds` are those of a time that ends with its seconds. */
const momentWith = (milliseconds: number) =>
  z
    .string()
    .transform((given, context): ((now: number) => number) => {
      // In a query that is not encoded, the plus of a zone arrives as a space.
      const text = given
        .trim()
        .replace(/^(\d{4}-\d\d-\d\d) /, '$1T')
        .replace(/ (\d\d(:?\d\d)?)$/, '+$1');
      const age = duration.safeParse(text).data;
      if (age !== undefined) return (now) => Math.max(0, now - age);
      const time = DateTime.fromISO(text, { zone: 'utc' });
      if (!time.isValid || !/^\d{4}-\d\d-\d\d/.test(text)) context.addIssue(TIME_HELP);
      return () => Math.max(0, time.toMillis() + (/T\d\d:\d\d:\d\d(?![.,])/.test(text) ? milliseconds : 0));
    })
    .describe('ISO 8601, in UTC unless it names a zone; or an age, such as 7d.');

/** Commands show times to the second. Such a time must take in the change beside which it was shown. */
export const moment = momentWith(999);
export const firstMoment = momentWith(0);

/** The revision in which the CIs were at a time. */
export function revisionAt({ history, totals }: State, time: number): Promise<Revision> {
  if (time >= history.start) return history.revisionBefore(time + 1, totals.revision);
  throw new UsageError(`The history reaches back only to ${isoTime(history.start)}.`, {
    code: 'BEFORE_HISTORY',
    hint: 'history.retention says how long it is kept.',
  });
}
