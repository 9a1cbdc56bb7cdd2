import { z } from 'zod';
import { type Ci, type CiId, exportedCi, labelOf, parseCiId, type Revision, refText } from '../../identity/types.js';
import { ciOfChange } from '../../state/history.js';
import type { Cause, StoredCi } from '../../state/records.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { firstOfEach } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { ciAsOf } from '../common/ci-diff.js';
import { moment, revisionAt } from '../common/moment.js';
import { operation } from '../common/operation.js';
import { findThings, historyOf } from './explain.js';

/** The CI that a key was in at a revision, or else `home`, which it is in today. */
async function formerHomeOf(
  state: State,
  ref: string,
  home: StoredCi | undefined,
  revision: Revision,
): Promise<CiId | undefined> {
  const isIn = (ci: Ci | undefined) => ci?.members.some((member) => refText(member) === ref);
  if (home && isIn(ciAsOf(state, home, revision))) return home.id;
  // If it was in another CI, it has left that since, and before it came here.
  const last = home && isIn(publicCi(home)) ? home.revision : state.totals.revision;
  for await (const [pair, { members }] of state.history.changes.entries({
    from: [revision + 1, 0],
    before: [last + 1, 0],
  })) {
    const former = members?.[0].includes(ref) ? state.cis.get(ciOfChange(pair)) : undefined;
    if (former && isIn(ciAsOf(state, former, revision))) return former.id;
  }
  return home?.id;
}

function survivorAsOf(state: State, id: CiId, revision: Revision): Ci | undefined {
  const stored = state.cis.get(id);
  const ci = stored && ciAsOf(state, stored, revision);
  return ci?.mergedInto === undefined ? ci : survivorAsOf(state, ci.mergedInto, revision);
}

/** The CIs that `ref` stood for at a revision. An identifier's value is looked up as of today. */
export async function cisAsOf(state: State, ref: string, revision: Revision): Promise<Ci[]> {
  const ids = [parseCiId(ref)].filter((id) => id !== undefined && state.cis.get(id));
  for (const { claim, ci } of ids.length > 0 ? [] : (await findThings(state, ref)).things) {
    const home = ci ?? state.cis.get(state.placements.get(claim?.id ?? 0)?.left ?? 0);
    ids.push(claim && (await formerHomeOf(state, refText(claim), home, revision)));
  }
  return firstOfEach(
    ids.flatMap((id) => survivorAsOf(state, id ?? 0, revision) ?? []),
    ({ id }) => id,
  );
}

function explanationOf(state: State, ci: Ci) {
  const stored = state.cis.require(ci.id);
  const past = { ...stored, revision: ci.revision };
  const setBy = new Map<string, Cause>();
  for (const { attributes = {}, cause } of state.history.of(past))
    for (const name of Object.keys(attributes)) if (!setBy.has(name)) setBy.set(name, cause);
  const creation = state.history.causes.get(stored.created.revision);
  return {
    label: labelOf(ci.attributes, ci.members.map(refText)[0]),
    ci: exportedCi(ci),
    attributes: Object.entries(ci.attributes).map(([name, value]) => {
      const cause = setBy.get(name) ?? (stored.created.at >= state.history.start ? creation : undefined);
      return { name, value, since: cause && isoTime(cause.at), cause: cause?.text };
    }),
    created: isoTime(stored.created.at),
    ...historyOf(state, past),
  };
}

/** A CI as it was at a time, and the job that had given it each value. */
export const explainPast = operation({
  input: z.strictObject({ ref: z.string().min(1), at: moment }),
  role: 'viewer',
  run: ({ jobs, now }, { ref, at }) =>
    jobs.read(async (state) => {
      const time = at(now());
      const found = (await cisAsOf(state, ref, await revisionAt(state, time))).map((ci) => explanationOf(state, ci));
      if (found.length > 0) return { at: isoTime(time), found };
      throw new UsageError(`"${ref}" had no CI at ${isoTime(time)}.`, {
        code: 'NOT_FOUND',
        hint: `See "changes --ci ${ref}".`,
      });
    }),
});
