import type { ResultOf } from '../operations/operations.js';
import { describeCounts } from '../runtime/describe-work.js';
import type { Facts } from '../sources/common/source.js';
import { plural } from '../support/text.js';
import { describeEvents } from './describe-events.js';
import { showBytes, showTime, table } from './terminal.js';

type Status = ResultOf<'status'>;

const present = (lines: (string | false | undefined)[]): string[] => lines.filter((line) => typeof line === 'string');

const ifAtLeast = <Figure>(atLeast: Figure[] | undefined, figure: Figure): string =>
  atLeast?.includes(figure) ? 'at least ' : '';

const describeFailure = (failure?: { at: string; message: string }) =>
  failure && `FAILED ${showTime(failure.at)}: ${failure.message.replaceAll('\n', '\n    ')}`;

export const describeFacts = (facts: Facts): string[] =>
  Object.entries(facts).map(([fact, value]) => `${fact.replace(/[A-Z]/g, ' $&').toLowerCase()}: ${value}`);

function describeSource(source: Status['sources'][number]) {
  const { name, type, pausedSince, records, lastRun, waitingRuns, atLeast, stale, failure, stuck, brokenEdit } = source;
  const facts = present([
    pausedSince && `PAUSED since ${showTime(pausedSince)}`,
    lastRun ? `last run ${showTime(lastRun.at)}, ${describeCounts(lastRun)}` : 'no run yet',
    waitingRuns > 0 &&
      `${ifAtLeast(atLeast, 'waitingRuns')}${plural(waitingRuns, 'staged run has', 'staged runs have')} not taken effect yet`,
    stale && 'stale: its values give way to fresher ones',
    describeFailure(failure),
    stuck && `STUCK: ${stuck}`,
    brokenEdit && `BROKEN EDIT, the last good mapping is in force: ${brokenEdit}`,
    ...describeFacts(source.details),
  ]);
  return [`Source ${name} (${type}): ${plural(records, 'record')}`, ...facts.map((fact) => `  ${fact}`)];
}

function describeTarget(target: Status['targets'][number]) {
  const { name, type, paused, queued, oldestQueued, refused, refusals, waiting, atLeast, failure } = target;
  const facts = present([
    paused && 'paused',
    oldestQueued && `${ifAtLeast(atLeast, 'queued')}${plural(queued, 'CI')} queued since ${showTime(oldestQueued)}`,
    refused > 0 && `${ifAtLeast(atLeast, 'refused')}${plural(refused, 'CI')} refused`,
    waiting > 0 && `${ifAtLeast(atLeast, 'waiting')}${plural(waiting, 'CI')} waiting for another or for a person`,
  ]);
  return present([
    `Target ${name} (${type}): ${facts.join(', ') || 'up to date'}`,
    failure && `  ${describeFailure(failure)}`,
    ...refusals.map((refusal) => `  refused ${refusal}`),
  ]);
}

export function describeStatus(status: Status): string[] {
  const { daemon, troubles, cis, held, review, notices, atLeast, staging, sources, targets } = status;
  const { open } = status.tickets;
  const [asked, told] = [review, notices].map((byKind) =>
    Object.entries(byKind)
      .map(([kind, count]) => `${count} ${kind}`)
      .join(', '),
  );
  const named = troubles.map(({ kind, subject, message }) =>
    subject ? `${kind} (${subject})` : `${kind}: ${message}`,
  );
  return [
    ...table([
      ['Daemon', daemon ? 'running' : 'not running'],
      ['CIs', `${cis.active} active, ${cis.missing} missing; ${plural(held, 'record')} held`],
      ['Review', asked ? ifAtLeast(atLeast, 'review') + asked : atLeast ? 'see "review list"' : 'nothing waits'],
      ...(told ? [['Notices', ifAtLeast(atLeast, 'notices') + told]] : []),
      ['Staging', `${plural(staging.runs, 'run')}, ${plural(staging.chunks, 'chunk')}, ${showBytes(staging.bytes)}`],
      ...named.map((trouble) => ['Trouble', trouble]),
    ]),
    '',
    ...sources.flatMap(describeSource),
    ...targets.flatMap(describeTarget),
    ...present([open > 0 && `${plural(open, 'ticket is', 'tickets are')} open; see "ticket list"`]),
    ...describeEvents(status),
  ];
}
