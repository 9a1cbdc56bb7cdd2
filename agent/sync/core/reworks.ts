import type { Timestamp } from '../../../staging/types.js';
import type { Job } from '../../state/job.js';
import type { State } from '../../state/state.js';

/** A run's id lies at the start of its millisecond, so the second half is free for reworks. */
const FREE_MICROSECONDS = 500;

/** The id under which a job is listed among the runs, if it is a run, a replay, a revert or a revert's withdrawal. */
export function listedIdOf({ intake, revert, at, revision }: Job): Timestamp | undefined {
  if (!intake?.replay && !revert) return intake?.run;
  return Math.floor(at) * 1000 + FREE_MICROSECONDS + (revision % FREE_MICROSECONDS);
}

/** At the end of a job, notes what it did, if it is one that is listed. */
export function noteEffect(state: State, job: Job, endedAt: number): void {
  const id = listedIdOf(job);
  if (id === undefined) return;
  const { revision, at, counts, rejections, firstFuture, source = '' } = job;
  const effect = { revision, at, endedAt, counts, rejections, firstFuture };
  if (job.intake?.replay) state.reworks.put(id, { ...effect, kind: 'replay', source });
  else if (job.revert) {
    const { decision, isWithdrawal } = job.revert;
    state.reworks.put(id, { ...effect, kind: isWithdrawal ? 'withdrawal' : 'revert', source, decision });
  } else state.effects.put(id, effect);
}
