import type { Timestamp } from '../../../staging/types.js';
import type { Revision } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { RevertCause } from '../../state/job.js';
import { SEVERAL_VERSIONS } from '../../state/records.js';
import type { State } from '../../state/state.js';
import type { LoggedJob, UndoLog } from '../../state/undo-log.js';
import { inBatches, range } from '../../support/batches.js';
import { UsageError } from '../../support/errors.js';
import { plural } from '../../support/text.js';
import { addTo, type FeedSets, feedsWith, holdBack } from '../core/held-retirement.js';
import { closeItem } from '../core/review-items.js';
import { BATCH_SIZE, type Step } from '../core/step.js';
import { AffectedKeys, canRedo } from './affected-keys.js';
import { Retracing } from './retrace.js';
import { withClaimIds } from './timeline.js';

const MAX_NAMED = 10;

const cannotRevert = (message: string) =>
  new UsageError(message, { code: 'CANNOT_REVERT', hint: 'Have the source send the right data.' });

/** The job of a run, if the undo log still has it. */
function requireLoggedRun(state: State, source: string, run: Timestamp): Revision {
  const refusal = (why: string) => cannotRevert(`Run ${run} ${why}.`);
  const revision = state.effects.get(run)?.revision;
  const { removedAt = 0, stagedFrom = 0 } = state.source(source);
  if (run <= removedAt) throw refusal(`counts no more, since ${source} was removed after it`);
  const logged = state.undoLog(source).jobs.get(revision ?? 0)?.run;
  if (revision !== undefined && !logged && !state.voidRuns.get(run))
    throw refusal('took effect before the upgrade, and what it overwrote was not kept');
  if (revision === undefined || !logged || logged.end <= stagedFrom)
    throw refusal('has left staging, and what it overwrote has gone with it');
  return revision;
}

/**
 * Works out the source's claims without these runs, or in a withdrawal with them again, and queues all that this
 * changes. Until its last lines it writes only the job's own work, so that a kill before the job's start has no effect.
 */
export async function queueRevert(
  step: Step,
  { source, runs }: { source: string; runs: readonly Timestamp[] },
  { decision, isWithdrawal }: RevertCause,
): Promise<void> {
  const { state, job } = step;
  const log = state.undoLog(source);
  const isRevert = !isWithdrawal;
  const own = runs.map((run) => requireLoggedRun(state, source, run));
  const start = await log.startFor(Math.min(...own));
  const { lastToggles, replays } = await surveyLog(log, start);
  const warnings = checkReplays(step, source, replays);
  const keys = new AffectedKeys(step, source);
  await keys.find(start, new Set([...own, ...lastToggles.keys()]));
  const retracing = new Retracing(step, source, keys);
  await retracing.run(start, (revision, { run }) => (own.includes(revision) ? !isRevert : !run?.isReverted));
  const asked = await queueTimelines(step, keys, retracing.lacked);

  const undone = [...new Set(own.map((revision) => lastToggles.get(revision) ?? revision))].sort((a, b) => a - b);
  const earliest = Math.min(...(isRevert ? own : undone));
  const hasMoved = new IdSet();
  for (const revision of undone) await queueMatches(step, log, revision, earliest, hasMoved);
  await step.landed();

  if (isRevert) warnings.push(...describeRepeats(retracing.repeats));
  job.source = source;
  job.revert = { since: start, latest: Math.max(...undone), warnings, decision, isWithdrawal };
  step.totals.proved = job.revision;
  step.undo.describe(source, { toggled: own });
  for (const revision of own) {
    const { run, ...logged } = log.jobs.require(revision);
    log.jobs.put(revision, { ...logged, run: run && { ...run, isReverted: isRevert } });
  }
  for (const run of runs) state.voidRuns.put(run, isRevert ? { why: 'reverted', decision } : undefined);
  holdBack(step, source, asked, retracing.objection);
  const held = state.heldRuns.get(source);
  // It was compared with values that are gone now.
  if (held) state.heldRuns.put(source, { ...held, judgedBy: '' });
  for await (const [id, { revision }] of state.rejections(source).entries()) {
    if (!own.includes(revision)) continue;
    state.rejections(source).delete(id);
    closeItem(state, id);
  }
  if (replays.length === 0) return;
  const progress = state.source(source);
  const keyedBy = replays.some(({ mayMoveKeys }) => mayMoveKeys) ? undefined : progress.keyedBy;
  state.sources.put(source, { ...progress, version: SEVERAL_VERSIONS, keyedBy, isReplayDue: true });
}

type Replay = NonNullable<LoggedJob['replay']>;

/** Throws if the replays since the run cannot be done again. Gives a warning if they can only in part. */
function checkReplays({ state, context }: Step, source: string, replays: readonly Replay[]): string[] {
  const replayed = `${source} was replayed since that run`;
  if (replays.length > 0 && !context.sources.has(source))
    throw cannotRevert(`${replayed}, and cannot be replayed again, since it has left the configuration.`);
  const lost = replays.filter((replay) => !canRedo(state, source, replay));
  if (lost.some(({ mayMoveKeys }) => mayMoveKeys))
    throw cannotRevert(`${replayed} with other keys, and some of the rows that were read then have left staging.`);
  return lost.length > 0
    ? [`${replayed}, from runs that have left staging; its records get those runs' values as they were first read`]
    : [];
}

function describeRepeats(repeats: ReadonlyMap<Timestamp, number>): string[] {
  const runs = [...repeats.keys()];
  if (runs.length === 0) return [];
  const named = runs.length > MAX_NAMED ? `${runs[0]} --through ${runs.at(-1)}` : runs.join(' ');
  const records = plural(Math.max(...repeats.values()), 'record');
  return [
    `${plural(runs.length, 'later run')} sent ${records} again as that run had them, so those stay; to undo them too, run "revert ${named}"`,
  ];
}

/** The replays since the start, and for each run's job the latest that reverted it or withdrew that. */
async function surveyLog(log: UndoLog, start: Revision) {
  const lastToggles = new Map<Revision, Revision>();
  const replays: Replay[] = [];
  for await (const [revision, { toggled = [], replay }] of log.jobsFrom(start)) {
    for (const run of toggled) lastToggles.set(run, revision);
    if (replay) replays.push(replay);
  }
  return { lastToggles, replays };
}

/** Gives the claims that the source's retirement is to ask about afterwards. */
async function queueTimelines(step: Step, keys: AffectedKeys, lacked: FeedSets): Promise<FeedSets> {
  const asked: FeedSets = new Map();
  for (const batch of inBatches(keys.ids, BATCH_SIZE)) {
    step.add('timelines', batch);
    for (const id of batch) {
      const feeds = feedsWith(lacked, id);
      const claim = feeds.length > 0 && withClaimIds(keys.timelines.require(id)).at(-1)?.id;
      if (claim) for (const feed of feeds) addTo(asked, feed, claim);
    }
    await keys.pause();
  }
  return asked;
}

/** Queues the undoing of what a job did to identification. Of a claim's moves, only the first says where it was. */
async function queueMatches(
  step: Step,
  log: UndoLog,
  revision: Revision,
  since: Revision,
  hasMoved: IdSet,
): Promise<void> {
  const [lastOld, lastNew] = log.jobs.require(revision).claims;
  for (const claims of inBatches(range(lastOld + 1, lastNew), BATCH_SIZE)) {
    step.add('doubted', claims);
    for (const claim of claims) hasMoved.add(claim);
    await step.saveQueues();
  }
  // A match that the job ended might not have stood a later proof.
  const mayRestore = (step.totals.proved ?? 0) <= revision;
  for await (const notes of log.pagesOf('matches', revision)) {
    const moved = notes.moved.filter(({ claim }) => hasMoved.add(claim));
    const cut = notes.cut.filter((link) => mayRestore && link.revision < since);
    if (moved.length > 0) step.add('moved', moved);
    if (notes.changed.length > 0) step.add('doubted', notes.changed);
    if (cut.length > 0) step.add('cut', cut);
    await step.saveQueues();
  }
}
