import { z } from 'zod';
import { eventStatus } from '../../events/event-status.js';
import {
  countPostponed,
  countQueued,
  countReview,
  countWaiting,
  firstRefusals,
  oldestUndelivered,
} from '../../health/backlogs.js';
import { readForHealth, readinessTroubles } from '../../health/find-troubles.js';
import { errorOfSource } from '../../health/source-troubles.js';
import type { HealthContext } from '../../health/trouble.js';
import type { Targets } from '../../runtime/targets.js';
import { setupWarnings } from '../../runtime/warnings.js';
import { noCounts } from '../../state/job.js';
import type { LastError } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { describeError } from '../../support/errors.js';
import { isoTime } from '../../support/time.js';
import { ticketStatus } from '../../tickets/list-tickets.js';
import { operation, type Services } from '../common/operation.js';
import { statusSchema } from './status-schema.js';

type StatusContext = HealthContext & Pick<Services, 'channels' | 'events'>;

/** How far each backlog is counted, so that the answer is quick however long they are. */
const MAX_COUNTED = { reviewItems: 5000, runs: 1000, outboxPages: 2000, postponed: 2000 };
const MAX_REFUSALS = 3;

/** Names the figures whose count was cut short, and which are therefore lower bounds. */
function atLeast<Figure extends string>(isCut: Record<Figure, boolean>): { atLeast?: Figure[] } {
  const figures = (Object.keys(isCut) as Figure[]).filter((figure) => isCut[figure]);
  return figures.length > 0 ? { atLeast: figures } : {};
}

const shownFailure = (failure: LastError | undefined) =>
  failure && { at: isoTime(failure.at), message: failure.message };

async function sourceStatus(context: StatusContext, state: State, name: string) {
  const { sources, staging, unreadable } = context;
  const slot = sources.require(name);
  const { lastRun } = state.source(name);
  const pausedSince = sources.pausedSince(name);
  const [records, waiting, details, stuck] = await Promise.all([
    countListed(state, name),
    countWaiting(staging, state, name, MAX_COUNTED.runs),
    sources.facts(name),
    unreadable.find(name),
  ]);
  return {
    name,
    type: slot.type,
    paused: pausedSince !== undefined,
    pausedSince: pausedSince === undefined ? undefined : isoTime(pausedSince),
    records,
    lastRun: lastRun && { at: isoTime(lastRun.at), ...noCounts(), ...lastRun.counts },
    waitingRuns: waiting.runs,
    ...atLeast({ waitingRuns: waiting.isCut }),
    stale: state.standings.find(([source]) => source === name)?.[2] ?? false,
    failure: shownFailure(errorOfSource(context, name)),
    stuck: stuck && describeError(stuck.error),
    heldRun: state.heldRuns.get(name)?.run,
    brokenEdit: slot.brokenEdit,
    details,
  };
}

async function countListed(state: State, source: string): Promise<number> {
  const sets = await Promise.all(state.source(source).feeds.map((feed) => state.listing(source, feed).load()));
  // A claim that several feeds list counts for the first.
  return sets.reduce(
    (sum, set, position) => sum + sets.slice(0, position).reduce((rest, earlier) => rest.without(earlier), set).size,
    0,
  );
}

async function targetStatus(targets: Targets, state: State, name: string, type: string) {
  const [oldest, outbox, { refused, waiting, isCut }] = await Promise.all([
    oldestUndelivered(state, name),
    countQueued(state, name, MAX_COUNTED.outboxPages),
    countPostponed(state, name, MAX_COUNTED.postponed),
  ]);
  return {
    name,
    type,
    paused: targets.require(name).paused,
    isCmdb: targets.require(name).target.plan !== undefined,
    queued: outbox.queued,
    refused,
    waiting,
    refusals: refused > 0 ? await firstRefusals(state, name, MAX_REFUSALS, MAX_COUNTED.postponed) : [],
    ...atLeast({ queued: outbox.isCut, refused: isCut, waiting: isCut }),
    oldestQueued: oldest === undefined ? undefined : isoTime(oldest),
    failure: shownFailure(targets.errors.get(name)),
  };
}

export const status = operation({
  input: z.strictObject({}),
  role: 'viewer',
  route: { method: 'get', path: '/api/status', summary: 'As `status --json`', output: statusSchema },
  run: (context: StatusContext) =>
    readForHealth(context, async (state) => {
      const { active, missing, held } = state.totals;
      const configured = Object.entries(context.config.targets);
      // Side by side, since each read may have to wait for a step of a running job.
      const [troubles, review, sources, targets, tickets, events, warnings] = await Promise.all([
        readinessTroubles(context),
        countReview(state, MAX_COUNTED.reviewItems),
        Promise.all([...context.sources.keys()].map((name) => sourceStatus(context, state, name))),
        Promise.all(configured.map(([name, { type }]) => targetStatus(context.targets, state, name, type))),
        ticketStatus(context.store),
        context.events().then(eventStatus),
        setupWarnings(context),
      ]);
      return {
        daemon: context.isDaemon,
        troubles,
        cis: { active, missing },
        held,
        review: review.questions,
        notices: review.notices,
        ...atLeast({ review: review.isCut, notices: review.isCut }),
        staging: context.staging.totals,
        sources,
        targets,
        ...tickets,
        ...events,
        warnings,
      };
    }),
});
