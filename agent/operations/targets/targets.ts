import { z } from 'zod';
import { requireResolved } from '../../config/load-config.js';
import { isStillSetAside } from '../../health/backlogs.js';
import { decisionIdText } from '../../identity/decision.js';
import { ciIdText, labelOf } from '../../identity/types.js';
import { publicCi, type State } from '../../state/state.js';
import { idOfKey } from '../../state/table-cache.js';
import { UsageError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { proposeBind, requireBindable } from '../../sync/decide/rulings.js';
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

export const targetOperations = {
  /** `asOf` is the number of the latest decision that the caller can have seen. */
  bind: operation({
    input: z.strictObject({
      ref: z.string(),
      target: z.string(),
      record: z.string(),
      asOf: z.int().min(0).optional(),
      ...authorFields,
    }),
    role: 'reviewer',
    screen: signedByCaller,
    run: async (parts, { ref, target, record, asOf = Infinity, ...author }) => {
      const { targets, jobs } = parts;
      const slot = targets.requireCmdb(target);
      requireSettings(parts, target);
      const ci = await jobs.read(async (state) => {
        refuseIfBoundSince(state, ref, target, asOf);
        return publicCi(requireBindable(state, ref));
      });
      const choice = await targets.readChoice(slot, ci, record);
      return makeDecision(parts, author, (state) => {
        // Again, since reading the choice has taken a call to the CMDB.
        refuseIfBoundSince(state, ref, target, asOf);
        return proposeBind(state, ref, target, choice);
      });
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
