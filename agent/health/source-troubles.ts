import { notesOf } from '../runtime/sources.js';
import { hasSmallRuns, type SourceSettings, sourceKindOf } from '../sources/kinds.js';
import { lossesIn } from '../sources/stream/losses.js';
import type { LastError } from '../state/records.js';
import type { State } from '../state/state.js';
import type { ReadOnlyStore } from '../state/state-store.js';
import { describeError } from '../support/errors.js';
import { redact } from '../support/secrets.js';
import { plural } from '../support/text.js';
import { isoTime } from '../support/time.js';
import { heldItemOf } from '../sync/core/held-run.js';
import { rejectedRunsOf } from '../sync/core/rejections.js';
import { nextRun } from '../sync/jobs/take-staged.js';
import { isOverdue, oldestWaiting } from './backlogs.js';
import { type HealthContext, type Trouble, trackedTrouble } from './trouble.js';

export async function sourceTroubles(context: HealthContext, state: State, source: string): Promise<Trouble[]> {
  const byPause = state.sourcePauses.get(source) === undefined ? undefined : 'pause';
  const stuck = await stuckRun(context, state, source);
  const held = heldRun(state, source);
  const failing = failure(context, source);
  const silent = await silence(context, state, source);
  const behind = await backlog(context, state, source);
  const troubles: (Trouble | undefined)[] = [
    stuck,
    held,
    failing && { ...failing, mutedBy: byPause },
    silent && { ...silent, mutedBy: byPause ?? ((stuck || held || failing) && 'other-trouble') },
    behind && { ...behind, mutedBy: (stuck || held) && 'other-trouble' },
    lostData(context, source),
    brokenEdit(context, source),
  ];
  return troubles.flatMap((trouble) => (trouble ? { ...trouble, subject: source } : []));
}

function heldRun(state: State, source: string): Trouble | undefined {
  const item = heldItemOf(state, source);
  return (
    item && {
      kind: 'mass-change-held',
      name: `A mass change of source ${source} waits for approval`,
      description: `${item.reason}\nSee "review show ${item.id}", then approve or dismiss it.`,
      severity: 'Major',
      isLasting: true,
      run: item.run,
      item: item.id,
    }
  );
}

async function backlog(context: HealthContext, state: State, source: string): Promise<Trouble | undefined> {
  const stagedAt = await oldestWaiting(context.staging, state, source);
  if (!isOverdue(context, stagedAt)) return undefined;
  const description = `A run that was staged at ${isoTime(stagedAt)} has not taken effect.`;
  return { kind: 'source-behind', name: `Source ${source} is behind`, description, severity: 'Major' };
}

function lostData({ sources }: HealthContext, source: string): Trouble | undefined {
  const losses = lossesIn(sources.notes(source));
  if (losses.length === 0) return undefined;
  const remedy =
    'CIs may be out of date. Do as the lines below say, or else have the messages sent again. Then resolve this ticket.';
  const [name, description] = [`Source ${source} has lost messages`, [remedy, ...losses].join('\n')];
  return { kind: 'source-lost-data', name, description, severity: 'Major', isLasting: true, isPast: true };
}

function failure(context: HealthContext, source: string): Trouble | undefined {
  const { at: since, message: description, code } = errorOfSource(context, source) ?? {};
  if (description === undefined) return undefined;
  const trouble = { kind: 'source-failing', description, since } as const;
  return code === 'UCMDB_VERSION'
    ? { ...trouble, name: `Source ${source} has an unsupported version`, severity: 'Critical', isLasting: true }
    : { ...trouble, name: `Source ${source} is failing`, severity: 'Major' };
}

async function stuckRun(context: HealthContext, state: State, source: string): Promise<Trouble | undefined> {
  const name = `Source ${source} is stuck on a run that it cannot read`;
  const trouble = { kind: 'source-stuck', name, severity: 'Major' } as const;
  const stuck = await context.unreadable.find(source);
  if (stuck) return { ...trouble, description: describeError(stuck.error), run: stuck.run.id };
  // Release 0.1.0 kept only the ticket. That stands until its run has been tried.
  const run = trackedTrouble(context, 'source-stuck', source)?.run;
  if (run === undefined) return undefined;
  const next = await nextRun(context.staging, source, state.source(source).cursor);
  return next?.id === run ? { ...trouble, run } : undefined;
}

function brokenEdit(context: HealthContext, source: string): Trouble | undefined {
  const problems = context.sources.require(source).brokenEdit;
  if (problems === undefined) return undefined;
  return {
    kind: 'broken-edit',
    name: `The mapping of source ${source} has a broken edit`,
    description: `The last good mapping stays in force, but the agent cannot start with this one.\n${problems}`,
    severity: 'Minor',
  };
}

async function silence(context: HealthContext, state: State, source: string): Promise<Trouble | undefined> {
  const { silentAfter, staleAfter } = context.config.sources[source] ?? {};
  const lastRun = state.source(source).lastRun?.at;
  if (lastRun === undefined || silentAfter === 'never') return undefined;
  const stated = silentAfter ?? staleAfter;
  if (context.now() - lastRun <= (stated ?? (await usualSilence(context, source, lastRun)))) return undefined;
  // No news from a source that only brings alerts is good news.
  if (stated === undefined && !(await listsRecords(state, source))) return undefined;
  return {
    kind: 'source-silent',
    name: `Source ${source} is silent`,
    description: `Its last run was at ${isoTime(lastRun)}. If such a pause is normal, set sources.${source}.silentAfter.`,
    severity: 'Minor',
  };
}

async function usualSilence(context: HealthContext, source: string, lastRun: number): Promise<number> {
  const settings = context.config.sources[source];
  // Where no daemon has been at work, every source is pushed by hand.
  if (!settings || !(context.isDaemon || trackedTrouble(context, 'source-silent', source))) return Infinity;
  return sourceKindOf(settings).expectedSilence(settings, context.sources.notes(source), lastRun);
}

async function listsRecords(state: State, source: string): Promise<boolean> {
  for (const feed of state.source(source).feeds) if ((await state.listing(source, feed).load()).size > 0) return true;
  return false;
}

/** A stream's run may be a single message, and one bad message is a matter for review only. */
const MIN_REJECTED_MESSAGES = 3;

/** All that is stored of how a source fails. It needs no agent, so that `doctor` can tell it too. */
export function errorsOfSource(store: ReadOnlyStore, name: string, settings: SourceSettings | undefined): LastError[] {
  const state = store.live();
  const lasting = settings && sourceKindOf(settings).lastingFailure?.(settings, notesOf(store, name));
  const ofInput = lasting ?? state.sourceFailures.get(name);
  // A source without settings is a created channel.
  const isStream = !settings || hasSmallRuns(settings);
  const ofRecords = rejectedRunsOf(state, name)
    .filter(({ records }) => records >= (isStream ? MIN_REJECTED_MESSAGES : 1))
    .map(({ since, records, item }): LastError => {
      const rejected = `No record gets in: ${plural(records, 'was', 'in a row were')} rejected`;
      const remedy = `Mend the data or the mapping, and push or replay. If this is as it should be, "review dismiss ${item}".`;
      const message = redact(`${rejected}, the last at ${state.review.get(item)?.reason}\n${remedy}`);
      return { at: since, message, code: 'ALL_REJECTED' };
    });
  return [...(ofInput ? [ofInput] : []), ...ofRecords];
}

/** The same as one failure, if there is any. */
export function errorOfSource(
  { store, config }: { store: ReadOnlyStore; config: { sources: Record<string, SourceSettings> } },
  name: string,
): LastError | undefined {
  const failures = errorsOfSource(store, name, config.sources[name]);
  return failures[0] && { ...failures[0], message: failures.map(({ message }) => message).join('\n') };
}
