import type { ComponentChildren } from 'preact';
import { change } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { isLowerBound, type SourceStatus, type Status } from '../../lib/status.js';
import { bytes, count, countFrom, plural, relativeTime } from '../../lib/words.js';
import { Action, RowAction } from '../../parts/controls.js';
import { Badge, type Tone, toneOf } from '../../parts/text.js';
import { askToPush } from '../runs/start-run.js';
import { type TargetStatus, targetState } from '../targets/target-status.js';

const sourceState = ({ paused, failure, stuck, stale, heldRun }: SourceStatus) =>
  stuck ? 'stuck' : paused ? 'paused' : failure ? 'failing' : heldRun ? 'held' : stale ? 'stale' : 'running';

const sentence = (parts: (string | false | undefined)[]) => parts.filter(Boolean).join(' · ');

interface StationProps {
  name: string;
  type?: string;
  state: string;
  address: string;
  facts: string;
  children?: ComponentChildren;
}

const Station = ({ name, type, state, address, facts, children }: StationProps) => (
  <li class="station" aria-label={name}>
    <i class={`dot ${toneOf(state)}`} />
    <div>
      <div>
        <a href={address}>{name}</a>
        <small>{type}</small>
        {state !== 'running' && <Badge word={state} />}
      </div>
      <small title={facts}>{facts}</small>
    </div>
    {children}
  </li>
);

function Source({ source }: { source: SourceStatus }) {
  const { name, type, records, lastRun, waitingRuns, paused, details } = source;
  const { nextRun, lag = details.queueDepth } = details;
  const facts = sentence([
    plural(records, 'record'),
    waitingRuns > 0 && `${isLowerBound(source, 'waitingRuns') ? 'at least ' : ''}${plural(waitingRuns, 'run')} waiting`,
    typeof lag === 'number' && lag > 0 && `${count(lag)} behind`,
    lastRun ? `ran ${relativeTime(lastRun.at)}` : 'no run yet',
    typeof nextRun === 'string' && !paused && (nextRun === 'due' ? 'due now' : `next ${relativeTime(nextRun)}`),
  ]);
  return (
    <Station
      name={name}
      type={type}
      state={sourceState(source)}
      address={href(['runs'], { source: name })}
      facts={facts}
    >
      {paused ? (
        <RowAction verb="Resume" subject={name} onAct={() => change('source-resume', { source: name })} />
      ) : (
        <Action look="small" label={`Push ${name}`} onAct={() => askToPush(source)}>
          Push…
        </Action>
      )}
    </Station>
  );
}

function Target({ target }: { target: TargetStatus }) {
  const { name, type, oldestQueued, refused, waiting } = target;
  const shown = (figure: 'queued' | 'refused' | 'waiting') => countFrom(target[figure], isLowerBound(target, figure));
  const facts = sentence([
    oldestQueued && `${shown('queued')} queued, the oldest ${relativeTime(oldestQueued)}`,
    refused > 0 && `${shown('refused')} refused`,
    waiting > 0 && `${shown('waiting')} waiting`,
  ]);
  return (
    <Station
      name={name}
      type={type}
      state={targetState(target)}
      address={href(['targets', name])}
      facts={facts || 'Up to date'}
    />
  );
}

/** One line for each station of a column, to or from the middle. It stretches with the column, one unit a row. */
function Wires({ tones, rows, outward }: { tones: Tone[]; rows: number; outward?: boolean }) {
  const [near, far] = outward ? [1, 0] : [0, 1];
  return (
    <svg class="wires" viewBox={`0 0 1 ${rows}`} preserveAspectRatio="none" aria-hidden="true">
      {tones.map((tone, position) => {
        const y = (rows - tones.length) / 2 + position + 0.5;
        return <path key={position} class={tone} d={`M${near} ${y}C.5 ${y} .5 ${rows / 2} ${far} ${rows / 2}`} />;
      })}
    </svg>
  );
}

const Stage = (props: { name: string; address: string; figure: string; notes: string[] }) => (
  <a class="stage" href={props.address}>
    <span>{props.name}</span>
    <strong>{props.figure}</strong>
    {props.notes.map((note) => (
      <small key={note}>{note}</small>
    ))}
  </a>
);

export function Flow({ status: { sources, targets, staging, cis, held } }: { status: Status }) {
  const rows = Math.max(1, sources.length, targets.length);
  const waiting = sources.reduce((sum, source) => sum + source.waitingRuns, 0);
  const records = sources.reduce((sum, source) => sum + source.records, 0);
  const isCut = sources.some((source) => isLowerBound(source, 'waitingRuns'));
  return (
    <div class="flow">
      <h2 class="from">Sources</h2>
      <h2 class="to">Targets</h2>
      <ul aria-label="Sources">
        {sources.map((source) => (
          <Source key={source.name} source={source} />
        ))}
        {sources.length === 0 && <li class="station muted">The configuration has no source yet.</li>}
      </ul>
      <Wires rows={rows} tones={sources.map((source) => toneOf(sourceState(source)))} />
      <Stage
        name="Staging"
        address={href(['runs'])}
        figure={plural(staging.runs, 'run')}
        notes={[bytes(staging.bytes), waiting > 0 ? `${countFrom(waiting, isCut)} waiting` : 'None waiting']}
      />
      <Wires rows={1} tones={['good']} />
      <Stage
        name="Identified"
        address={href(['cis'])}
        figure={plural(cis.active, 'CI')}
        notes={[`of ${plural(records, 'record')}`, `${count(held)} held`]}
      />
      <Wires rows={rows} outward tones={targets.map((target) => toneOf(targetState(target)))} />
      <ul aria-label="Targets">
        {targets.map((target) => (
          <Target key={target.name} target={target} />
        ))}
        {targets.length === 0 && <li class="station muted">The configuration has no target.</li>}
      </ul>
    </div>
  );
}
