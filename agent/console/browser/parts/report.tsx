import type { CiDiff } from '../../../operations/common/ci-diff.js';
import type { DiffCounts } from '../../../operations/common/diff-tally.js';
import type { ShownDecision } from '../../../operations/review/shown-decision.js';
import type { PushReport } from '../../../operations/runs/push.js';
import type { TargetReport } from '../../../runtime/targets.js';
import type { Counts } from '../../../state/job.js';
import { asSentence, count } from '../lib/words.js';
import { DryRunChanges } from './dry-run-changes.js';
import { type Stat, Stats } from './layout.js';
import { Empty, Notice, Quoting } from './states.js';

export type Outcome = PushReport & { items: CiDiff[]; emitted: number; tally?: DiffCounts; decision?: ShownDecision };

/** A decision receives no records, so `isBrief` leaves out the zeros. */
export function RunCounts({ counts, isBrief }: { counts: Counts; isBrief?: boolean }) {
  const rare: Stat[] = [
    { name: 'Joined', value: counts.joined },
    { name: 'Split', value: counts.split },
    { name: 'Braked', value: counts.braked, tone: 'bad' },
    { name: 'Too old', value: counts.tooOld, tone: 'warn' },
    { name: 'Dated in the future', value: counts.future, tone: 'warn' },
    { name: 'Set aside', value: counts.failed, tone: 'bad' },
  ];
  const stats: Stat[] = [
    { name: 'Received', value: counts.received },
    { name: 'Created', value: counts.created, tone: 'good' },
    {
      name: 'Updated',
      value: counts.updated,
      tone: 'info',
      note: counts.merged ? `${count(counts.merged)} merged` : isBrief ? 'records' : '',
    },
    { name: 'Unchanged', value: counts.unchanged },
    { name: 'Held', value: counts.held, tone: 'warn' },
    { name: 'Rejected', value: counts.rejected, tone: 'bad' },
    { name: 'Skipped', value: counts.skipped },
    { name: 'Retired', value: counts.retired, tone: 'warn', note: isBrief ? 'CIs' : '' },
  ];
  const isCounted = ({ value }: Stat) => value > 0;
  const shown = [...(isBrief ? stats.slice(1).filter(isCounted) : stats), ...rare.filter(isCounted)];
  return shown.length > 0 ? <Stats stats={shown} /> : null;
}

function TargetOutcome({ name, outcome }: { name: string; outcome: TargetReport }) {
  if ('error' in outcome) return <Notice tone="bad">{`${name} was not reached: ${outcome.error}`}</Notice>;
  if ('paused' in outcome) return <Notice tone="plain">{name} is paused, so its changes wait.</Notice>;
  const { refused, waiting } = outcome;
  if (refused + waiting > 0)
    return <Notice tone="warn">{`${name}: ${count(refused)} refused, ${count(waiting)} waiting.`}</Notice>;
  return <Notice tone="good">{name} is up to date.</Notice>;
}

const verdictOf = ({ id, kind, withdrawn }: ShownDecision): string =>
  !withdrawn ? 'Decided' : kind === 'revert' ? `Applied again, which ends ${id}` : 'Withdrawn';

export function RunReport({ outcome }: { outcome: Outcome }) {
  const { items, emitted, dryRun, warnings, targets, files = [], tally, decision } = outcome;
  return (
    <>
      {decision && !dryRun && <Notice tone="good">{`${verdictOf(decision)}: ${decision.summary}`}</Notice>}
      <RunCounts counts={outcome} isBrief={decision !== undefined} />
      {files.length > 0 && <Notice tone="plain">From {files.join(', ')}</Notice>}
      {warnings.length > 0 && (
        <Notice tone="warn">
          {warnings.map((warning, position) => (
            <div key={position}>
              <Quoting text={asSentence(warning)} />
            </div>
          ))}
        </Notice>
      )}
      {Object.entries(targets).map(([name, target]) => (
        <TargetOutcome key={name} name={name} outcome={target} />
      ))}
      {dryRun && emitted === 0 && <Empty title="No CI would change">This was a dry run, so nothing was stored.</Empty>}
      {dryRun && tally && <DryRunChanges diffs={items} tally={tally} />}
    </>
  );
}
