import { z } from 'zod';
import { requireResolved } from '../../config/load-config.js';
import { isStillSetAside } from '../../health/backlogs.js';
import { decisionIdText } from '../../identity/decision.js';
import { ciIdText, labelOf } from '../../identity/types.js';
import type { StoredCi } from '../../state/records.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { foundClaim, survivorOf } from '../../sync/core/find-ref.js';
import { proposeBind, requireBindable } from '../../sync/decide/rulings.js';
import { recordText } from '../../targets/cmdb/driver.js';
import { findByValue } from '../cis/find-by-value.js';
import { operation, type Services, signedByCaller } from '../common/operation.js';
import { numberCursor, pageFrom } from '../common/paging.js';
import { authorFields, makeDecision } from '../review/decisions.js';

const requireSettings = ({ config }: Pick<Services, 'config'>, target: string) =>
  requireResolved(config, ([section, name]) => section === 'targets' && name === target);

function refuseIfBoundSince(state: State, ref: string, target: string, asOf: number): void {
  const newer = state
    .decisionsOn(requireBindable(state, ref).members.map(({ claim }) => claim))
    .find((one) => one.id > asOf && one.kind === 'bind' && one.target === target);
  if (!newer) return;
  throw new UsageError(`${newer.by} has bound ${ref} meanwhile, by ${decisionIdText(newer.id)}.`, {
    code: 'CONFLICT',
    hint: 'If that is wrong, withdraw it.',
  });
}

const choiceFields = {
  ref: z.string(),
  target: z.string(),
  record: z.string(),
  /** The number of the latest decision that the caller can have seen. */
  asOf: z.int().min(0).default(Number.MAX_SAFE_INTEGER),
};

const namedCi = (ci: StoredCi) => ({ ci: ciIdText(ci.id), label: labelOf(ci.attributes) });

/** `holder` is the other CI that would lose the record. */
async function readChoice(
  parts: Pick<Services, 'targets' | 'jobs' | 'config'>,
  { ref, target, record, asOf }: z.output<z.ZodObject<typeof choiceFields>>,
) {
  const { targets, jobs } = parts;
  const slot = targets.requireCmdb(target);
  requireSettings(parts, target);
  const ci = await jobs.read(async (state) => {
    refuseIfBoundSince(state, ref, target, asOf);
    return publicCi(requireBindable(state, ref));
  });
  const { owner, ...choice } = await targets.readChoice(slot, ci, record);
  // A paused target has not yet heard of a join.
  const holder = owner ? await jobs.read((state) => survivorOf(state, owner)) : undefined;
  return { ci, choice, holder: holder && holder.id !== ci.id ? namedCi(holder) : undefined };
}

const MAX_NAMESAKES = 5;

export const targetOperations = {
  /** What `bind` would take. Before a first delivery no record is bound, so `namesake` is another CI of that record's name. */
  'bind-preview': operation({
    input: z.strictObject(choiceFields),
    role: 'reviewer',
    isChange: false,
    async run(parts, input) {
      const { ci, choice, holder } = await readChoice(parts, input);
      const { record, label } = choice;
      const namesake = await parts.jobs.read(async (state) => {
        const claims = label ? await findByValue(state, label, MAX_NAMESAKES) : [];
        const cis = claims.flatMap((id) => foundClaim(state, state.claims.require(id)).ci ?? []);
        return cis.filter(({ id }) => id !== ci.id).map(namedCi)[0];
      });
      return { record: record && recordText(record), label, holder, namesake };
    },
  }),
  /** `takeFrom` is the CI that the caller was told has the record, or null if none. Without it, any CI loses it. */
  bind: operation({
    input: z.strictObject({ ...choiceFields, takeFrom: z.string().nullable().optional(), ...authorFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: async (parts, input) => {
      const { ref, target, asOf, takeFrom } = input;
      const { choice, holder } = await readChoice(parts, input);
      const loser = holder && `${holder.ci} ${JSON.stringify(holder.label)}`;
      if (holder && takeFrom !== undefined && takeFrom !== holder.ci)
        throw new UsageError(`That record has gone to ${loser} meanwhile, so nothing was bound.`, { code: 'CONFLICT' });
      const report = await makeDecision(parts, input, (state) => {
        // Again, since reading the choice has taken a call to the CMDB.
        refuseIfBoundSince(state, ref, target, asOf);
        const proposal = proposeBind(state, ref, target, choice);
        return loser ? { ...proposal, summary: `${proposal.summary}, taking it from ${loser}` } : proposal;
      });
      return { ...report, takenFrom: holder?.ci };
    },
  }),
  /** The CIs that a target has refused, or that wait. `asOf` is for `bind`. */
  'set-aside-page': operation({
    input: z.strictObject({ target: z.string(), kind: z.enum(['refused', 'waiting']), cursor: numberCursor }),
    role: 'viewer',
    run: ({ targets, jobs }, { target, kind, cursor }) =>
      jobs.read(async (state) => {
        const postponed = state.postponed(targets.require(target).name);
        async function* entries() {
          for await (const [key, entry] of postponed.entries({ from: cursor })) yield [idOfKey(key), entry] as const;
        }
        const page = await pageFrom(entries(), (entry, id) => {
          if (entry.kind !== kind || !isStillSetAside(state, target, id, entry)) return undefined;
          const { reason, at, candidates = [] } = entry;
          const label = labelOf(state.cis.get(id)?.attributes ?? {});
          return { ci: ciIdText(id), label, reason, candidates, triedAt: at > 0 ? isoTime(at) : undefined };
        });
        return { ...page, asOf: state.totals.decisions };
      }),
  }),
  'target-retry': operation({
    input: z.strictObject({ target: z.string() }),
    role: 'admin',
    run: async (parts, { target }) => {
      requireSettings(parts, target);
      return parts.targets.retry(parts.targets.require(target));
    },
  }),
};
