import type { TargetSlot } from '../runtime/parts.js';
import type { State } from '../state/state.js';
import { describeError } from '../support/errors.js';
import { redact } from '../support/secrets.js';
import { plural } from '../support/text.js';
import { isoTime } from '../support/time.js';
import { isBraking, isNotice, reviewItems } from '../sync/core/review-items.js';
import { firstRefusals, isOverdue, oldestUndelivered } from './backlogs.js';
import { sourceTroubles } from './source-troubles.js';
import { taskTroubles } from './task-troubles.js';
import type { HealthContext, Trouble } from './trouble.js';

/** Counting stops here, so that a look costs the same however bad things are. */
const MAX_COUNTED = 1000;
const MAX_QUOTED = 5;

/** Everything that is wrong now, from what is stored. It calls no source and no target. */
export async function findTroubles(context: HealthContext): Promise<Trouble[]> {
  // Failures are noted while a long run is under way, and the settled state would not show them until its end.
  const live = context.store.live();
  const troubles = await Promise.all([
    machineTroubles(context),
    taskTroubles(context),
    ...[...context.sources.keys()].map((source) => sourceTroubles(context, live, source)),
    ...[...context.targets.values()].flatMap((slot) => [
      targetTroubles(context, live, slot.name),
      refusals(live, slot),
    ]),
    readForHealth(context, async (settled) => [
      ...(await heldRetirements(settled)),
      ...(await review(settled, [...context.targets.keys()])),
    ]),
  ]);
  return troubles.flat();
}

function machineTroubles({ disk, clock: { distrust } }: HealthContext): Trouble[] {
  const troubles: Trouble[] = [];
  // What was told outlasts a failed write, so a disk that was too full for its ticket gets it afterwards.
  const shortage = disk.shortage ?? disk.reportedShortage;
  if (shortage) {
    const { message, hint } = shortage;
    const name = hint ? 'Writes to the disk fail' : 'The disk is short';
    const description = `${message}\n${hint ?? 'Deliveries go on, and the agent resumes by itself.'}`;
    troubles.push({ kind: 'disk-short', name, description, severity: 'Critical', isLasting: true });
  }
  if (distrust)
    troubles.push({ kind: 'clock-jumped', name: 'The clock jumped', description: distrust, severity: 'Major' });
  return troubles;
}

async function refusals(state: State, { name: subject, paused }: TargetSlot): Promise<Trouble[]> {
  const refused = await firstRefusals(state, subject, MAX_COUNTED);
  if (refused.length === 0) return [];
  const description = listing(refused, 'CI', 'set aside, to be offered again');
  const name = `Target ${subject} refuses CIs`;
  const mutedBy = paused ? 'pause' : undefined;
  return [{ kind: 'target-refusing', subject, name, description, severity: 'Minor', mutedBy }];
}

async function heldRetirements(state: State): Promise<Trouble[]> {
  const troubles: Trouble[] = [];
  for await (const [subject, { item }] of state.retirements.entries()) {
    const reason = state.dismissals.get(item) === undefined ? state.review.get(item)?.reason : undefined;
    if (reason === undefined) continue;
    troubles.push({
      kind: 'retirement-held',
      subject,
      name: `Retirements of source ${subject} wait for approval`,
      description: `${reason}\nSee "review show ${item}", then approve or dismiss it.`,
      severity: 'Major',
      isLasting: true,
      item,
    });
  }
  return troubles;
}

/** The questions, and each target's notices, which ask for work in that target. A shared value is no trouble. */
async function review(state: State, targets: readonly string[]): Promise<Trouble[]> {
  const questions: string[] = [];
  const notices = new Map(targets.map((target): [string, string[]] => [target, []]));
  for await (const items of reviewItems(state)) {
    for (const item of items) {
      const { id, kind, reason, target = '' } = item;
      const lines = isNotice(item) ? notices.get(target) : questions;
      if (!isBraking(kind) && kind !== 'failed' && lines && lines.length < MAX_COUNTED)
        lines.push(`${id} ${kind}: ${reason}`);
    }
    if (questions.length === MAX_COUNTED) break;
  }
  const isCut = questions.length === MAX_COUNTED;
  const troubles: Trouble[] = [];
  if (questions.length > 0) {
    const description = listing(questions, 'item', 'in "review list"');
    troubles.push({ kind: 'review', name: 'Records need review', description, severity: 'Minor' });
  }
  for (const [subject, lines] of notices) {
    if (lines.length === 0 && !isCut) continue;
    troubles.push({
      kind: 'target-notices',
      subject,
      name: `Target ${subject} has notices`,
      description: listing(lines, 'notice', 'in "review list --only notices"', isCut),
      severity: 'Minor',
      // Its notices may lie beyond where the count stopped, so its ticket must not end.
      mutedBy: lines.length === 0 ? 'other-trouble' : undefined,
    });
  }
  return troubles;
}

function listing(lines: readonly string[], noun: string, where: string, isCut = false): string {
  const count = `${isCut || lines.length === MAX_COUNTED ? 'At least ' : ''}${plural(lines.length, noun)}`;
  const heading = `${count} ${where}${lines.length > MAX_QUOTED ? ', such as' : ''}:`;
  return [heading, ...lines.slice(0, MAX_QUOTED)].join('\n');
}

export const READINESS_KINDS = [
  'disk-short',
  'source-failing',
  'source-silent',
  'source-stuck',
  'source-behind',
  'target-stuck',
  'target-behind',
  'task-failing',
] as const;

/** A trouble that keeps the targets from being true, as `status` and `/readyz` show it. */
export interface ShownTrouble {
  kind: (typeof READINESS_KINDS)[number];
  /** The source, target or background task. */
  subject?: string;
  message: string;
  /** The review item in which it is settled. */
  item?: string;
}

const affectsReadiness = (kind: string): kind is ShownTrouble['kind'] =>
  READINESS_KINDS.some((known) => known === kind);

/** Reads the live store, so that it waits for no run, and only the head of each backlog. A pause is no trouble. */
export async function readinessTroubles(context: HealthContext): Promise<ShownTrouble[]> {
  const state = context.store.live();
  const troubles = await Promise.all([
    ...[...context.sources.keys()].map((source) => sourceTroubles(context, state, source)),
    ...[...context.targets.keys()].map((target) => targetTroubles(context, state, target)),
    taskTroubles(context),
  ]);
  const found = troubles.flat().flatMap(({ kind, subject, name, description = '', mutedBy, item }): ShownTrouble[] => {
    // Silence that has a known reason is not a second trouble, whereas a backlog tells how bad the first has become.
    const isMuted = mutedBy === 'pause' || (mutedBy && kind === 'source-silent');
    return affectsReadiness(kind) && !isMuted
      ? [{ kind, subject, message: `${name}. ${description}`.trim(), ...(item && { item }) }]
      : [];
  });
  const { shortage } = context.disk;
  return [...(shortage ? [{ kind: 'disk-short', message: shortage.message } as const] : []), ...found];
}

/** Like `jobs.read`, but it answers even while an interrupted job is being finished, or cannot be. */
export async function readForHealth<T>({ isDaemon, jobs, tasks }: HealthContext, read: (state: State) => Promise<T>) {
  // A daemon finishes such a job by itself, and notes an error.
  if (!isDaemon) await jobs.read(() => {}).catch((error) => tasks.errors.set('sync', redact(describeError(error))));
  return jobs.read(read, { waits: false });
}

/** Reads only the head of the outbox. */
export async function targetTroubles(context: HealthContext, state: State, subject: string): Promise<Trouble[]> {
  const byPause = context.targets.require(subject).paused ? 'pause' : undefined;
  const troubles: Trouble[] = [];
  const failure = state.targetFailures.get(subject);
  if (failure) {
    troubles.push({
      kind: 'target-stuck',
      subject,
      name: `Target ${subject} is stuck`,
      description: `${failure.message}\nIts changes wait in its outbox, and none is lost.`,
      severity: 'Major',
      since: failure.at,
      mutedBy: byPause,
    });
  }
  const oldest = await oldestUndelivered(state, subject);
  if (isOverdue(context, oldest)) {
    troubles.push({
      kind: 'target-behind',
      subject,
      name: `Target ${subject} is behind`,
      description: `A change of ${isoTime(oldest)} has not reached it.`,
      severity: 'Minor',
      mutedBy: byPause ?? (failure && 'other-trouble'),
    });
  }
  return troubles;
}
