import { z } from 'zod';
import { attributesOf } from '../../identity/claim.js';
import type { Decision, Signature } from '../../identity/decision.js';
import { claimsOf } from '../../identity/decision.js';
import { labelOf } from '../../identity/types.js';
import type { SyncWork } from '../../runtime/syncer.js';
import type { State } from '../../state/state.js';
import type { SyncContext } from '../../sync/core/context.js';
import type { Found } from '../../sync/core/find-ref.js';
import { foundClaim, requireRef } from '../../sync/core/find-ref.js';
import { answerItems, VERDICTS } from '../../sync/decide/answer-items.js';
import { type Decided, decide, findDecision, unpin, withdraw } from '../../sync/decide/decide.js';
import { type Proposal, proposeJoin, proposePin, proposeSplit } from '../../sync/decide/rulings.js';
import { replayIfDue } from '../../sync/jobs/take-run.js';
import { NetChanges } from '../../sync/revert/net-changes.js';
import { type BasedOn, basedOnFields } from '../common/based-on.js';
import type { CiDiff } from '../common/ci-diff.js';
import { type Call, operation, type Services, signedByCaller } from '../common/operation.js';
import { countingDown, numberCursor, pageFrom } from '../common/paging.js';
import { reportOf, runDry } from '../common/report.js';
import { type AnsweringParts, answerAndDeliver, decideAndDeliver } from './answer-and-deliver.js';
import { requireSameBasis, revertBasis, versionOfBasis } from './revert-basis.js';
import { type ShownDecision, shownAsItStands, shownDecision } from './shown-decision.js';
import { partsAfterSplit } from './split-parts.js';
import { compileTextSearch } from './text-search.js';
import {
  isPinOf,
  isRegrouping,
  lateAnswers,
  requireCisAsShown,
  versionsField,
  versionsToWithdraw,
} from './versions.js';

/** Who decides, and why. */
export const authorFields = { by: z.string().trim().min(1).max(200), why: z.string().max(2000).optional() };

const decisionFields = { versions: versionsField, ...authorFields };

type Author = Omit<Signature, 'at'>;

type DecisionContext = Pick<Services, 'sync' | 'targets'>;

async function applyAndDeliver({ sync, targets }: DecisionContext, work: SyncWork<Decided>) {
  const { decision, job } = await sync.change(work);
  return { decision: shownDecision(decision), ...reportOf([job], await targets.deliverAll()) };
}

/** For a decision that may be a revert of runs of `source`, or its withdrawal, which a replay may have to follow. */
export const decideOrDryRun = (
  { sources, staging, ...parts }: AnsweringParts & Pick<Services, 'sources' | 'staging'>,
  { dryRun, withVersion, basedOn, source }: BasedOn & { dryRun: boolean; source: string | undefined },
  call: Call<CiDiff>,
  act: SyncWork<Decided>,
) =>
  decideAndDeliver(parts, { dryRun }, call, async (context, state) => {
    // Taken once, so that the replay uses the mapping that was checked.
    const reader = sources.get(source ?? '')?.source.reader();
    const basis = source === undefined ? undefined : await revertBasis(staging, state, source, reader?.version);
    if (basis) requireSameBasis(basedOn, basis);
    const net = basis?.lastReplay ? new NetChanges(basis.source) : undefined;
    const watched = { ...context, onClaim: net?.onClaim };
    const { decision, job } = await act(watched, state);
    const replay = basis && reader && (await replayIfDue(watched, { staging, reader }, basis.source));
    const held = basis && reader && state.fresh().heldRuns.get(basis.source);
    const version = basis ? versionOfBasis(basis, Boolean(replay || held)) : '';
    return {
      decision: shownDecision(decision),
      ...(withVersion && { version }),
      jobs: replay ? ((await net?.recounted(state.fresh(), job, replay)) ?? [job, replay]) : [job],
      letsRunsGo: held !== undefined,
      warnings: [
        ...(replay ? ['the source was replayed since that run, so it is replayed again'] : []),
        ...(held ? [`the held run ${held.run} is judged again; if it passes now, its changes are among these`] : []),
      ],
    };
  });

export const makeDecision = (parts: DecisionContext, { by, why }: Author, propose: (state: State) => Proposal) =>
  applyAndDeliver(parts, (context) => decide(context, propose, { by, why }));

const subjectsOf = (state: State, decision: Decision): Found[] =>
  claimsOf(decision)
    .flatMap((id) => state.claims.get(id) ?? [])
    .map((claim) => foundClaim(state, claim));

const MAX_NAMES = 4;

/** A summary has only keys. */
function namesIn(state: State, decision: Decision): string[] {
  const names = subjectsOf(state, decision).map(({ ci, claim }) =>
    labelOf(ci?.attributes ?? attributesOf(claim ?? { parts: [] })),
  );
  return [...new Set(names)].filter(Boolean).slice(0, MAX_NAMES);
}

/** A decision's id finds it too. */
function compileSearch(state: State, search: string): (decision: Decision) => boolean {
  const [named, isHit] = [findDecision(state, search), compileTextSearch(state, search)];
  return (decision) => {
    const { id, kind, summary, by, why, withdrawn } = decision;
    return (
      id === named?.id ||
      isHit([kind, summary, by, why, withdrawn?.by, withdrawn?.why], () => subjectsOf(state, decision))
    );
  };
}

export const decisionOperations = {
  /** A dry run emits how each CI would differ. */
  split: operation({
    input: z.strictObject({ ref: z.string(), dryRun: z.boolean().default(false), ...decisionFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: async ({ sync, targets }, { ref, dryRun, versions, by, why }, call: Call<CiDiff>) => {
      const work = async (context: SyncContext, state: State) => {
        requireCisAsShown(state, versions, (one) => isRegrouping(one) || one.kind === 'pin');
        const { ci } = requireRef(state, ref);
        const { decision, job } = await decide(context, (current) => proposeSplit(current, ref), { by, why });
        return { job, decision: shownDecision(decision), parts: ci ? partsAfterSplit(ci, state.fresh()) : [] };
      };
      const { job, ...outcome } = await (dryRun ? runDry(sync, call, work) : sync.change(work));
      return { ...outcome, ...reportOf([job], dryRun ? 'dry run' : await targets.deliverAll()) };
    },
  }),
  join: operation({
    input: z.strictObject({ refs: z.tuple([z.string(), z.string()]), ...decisionFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: (parts: DecisionContext, input) =>
      makeDecision(parts, input, (state) => {
        requireCisAsShown(state, input.versions, isRegrouping);
        return proposeJoin(state, ...input.refs);
      }),
  }),
  pin: operation({
    input: z.strictObject({ ref: z.string(), attribute: z.string(), value: z.json(), ...decisionFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: (parts: DecisionContext, input) =>
      makeDecision(parts, input, (state) => {
        requireCisAsShown(state, input.versions, isPinOf(input.attribute));
        return proposePin(state, input.ref, input.attribute, input.value === '' ? null : input.value);
      }),
  }),
  unpin: operation({
    input: z.strictObject({ ref: z.string(), attribute: z.string(), ...decisionFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: (parts: DecisionContext, { ref, attribute, versions, by, why }) =>
      applyAndDeliver(parts, (context, state) => {
        requireCisAsShown(state, versions, isPinOf(attribute));
        return unpin(context, ref, attribute, { by, why });
      }),
  }),
  /** One decision for each item, all in one job. The refusal of a lone item is an error; among several it is reported. */
  'review-decide': operation({
    input: z.strictObject({
      ids: z.array(z.string()).min(1),
      verdict: z.enum(VERDICTS),
      /** Of a retirement: how many CIs the approver was told would go missing. */
      goingMissing: z.int().optional(),
      ...decisionFields,
    }),
    role: 'reviewer',
    screen: signedByCaller,
    run: (parts: AnsweringParts & Pick<Services, 'now'>, { ids, verdict, by, why, ...shown }, call: Call<never>) =>
      answerAndDeliver(parts, { dryRun: false }, call, async (context, state) => {
        const late = await lateAnswers(state, ids, shown, parts.now());
        const answers = ids.filter((id) => !late.has(id)).map((id) => ({ id, verdict }));
        const answered = await answerItems(context, answers, { by, why });
        const refused = [...[...late].map(([id, error]) => ({ id, error })), ...answered.refused];
        if (ids.length === 1 && refused[0]) throw refused[0].error;
        return { ...answered, refused };
      }),
  }),
  'decision-withdraw': operation({
    input: z.strictObject({ id: z.string(), dryRun: z.boolean().default(false), ...basedOnFields, ...decisionFields }),
    role: 'reviewer',
    screen: signedByCaller,
    run: async (parts, { id, versions, by, why, ...how }, call: Call<CiDiff>) => {
      const named = await parts.jobs.read((state) => findDecision(state, id));
      const source = named?.kind === 'revert' ? named.source : undefined;
      return decideOrDryRun(parts, { ...how, source }, call, (context, state) => {
        const known = findDecision(state, id);
        // That it is withdrawn already says more than that its CI has changed.
        if (known && !known.withdrawn)
          requireCisAsShown(state, versions, known.kind === 'pin' ? isPinOf(known.attribute) : isRegrouping);
        return withdraw(context, id, { by, why });
      });
    },
  }),
  'decision-list': operation({
    isChange: false,
    input: z.strictObject({}),
    run: ({ jobs }, _, call: Call<ShownDecision>) =>
      jobs.read(async (state) => {
        for await (const entries of state.decisions.batches())
          await call.emit(entries.map(([, decision]) => shownAsItStands(state, decision)));
        return {};
      }),
  }),
  /** The newest first. `versions` are for withdrawing a decision, and `run` is the first staged one that a revert has undone. */
  'decision-page': operation({
    input: z.strictObject({ search: z.string().trim().max(1000).default(''), cursor: numberCursor }),
    role: 'viewer',
    run: ({ jobs, staging }, { search, cursor }) =>
      jobs.read((state) => {
        const isHit = compileSearch(state, search);
        return pageFrom(
          countingDown(cursor ?? state.totals.decisions, (id) => state.decisions.get(id)),
          (decision) =>
            isHit(decision) && {
              ...shownAsItStands(state, decision),
              names: claimsOf(decision).length > 0 ? namesIn(state, decision) : undefined,
              versions: versionsToWithdraw(state, decision),
              run: decision.kind === 'revert' ? decision.runs.find((id) => staging.run(id)) : undefined,
            },
        );
      }),
  }),
};
