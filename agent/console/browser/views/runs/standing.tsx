import type { Answer } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { useStatus } from '../../lib/status.js';
import { legible } from '../../lib/words.js';
import { Card } from '../../parts/layout.js';
import { MassChange, shortReason } from '../../parts/mass-change.js';
import { Notice, Quoting } from '../../parts/states.js';
import { Time } from '../../parts/text.js';

export type ShownRun = Answer<'run-show'>;

type Hold = NonNullable<ShownRun['hold']>;

const Signed = ({ by, at, why }: { by: string; at: string; why?: string }) => (
  <>
    by <strong>{by}</strong>, <Time at={at} />
    {why && (
      <>
        : “<bdi>{why}</bdi>”
      </>
    )}
    .
  </>
);

const Held = (hold: Hold) => (
  <>
    <Notice tone="warn">
      {legible(shortReason(hold))} Later runs of its source wait behind it.{' '}
      <a href={href(['review'], { item: hold.item })}>Approve or dismiss it</a>
    </Notice>
    {hold.changes.length > 0 && (
      <Card title="What it would change">
        <MassChange changes={hold.changes} />
      </Card>
    )}
  </>
);

function Waiting({ run, hold }: ShownRun) {
  const stuck = useStatus().data?.sources.find(({ name }) => name === run.source)?.stuck;
  if (!hold?.run)
    return (
      <Notice tone="warn">
        <Quoting text={stuck ?? 'It is staged, and takes effect when its turn comes.'} />
      </Notice>
    );
  return (
    <Notice tone="warn">
      It waits behind <a href={href(['runs', hold.run])}>an earlier run</a>, which the change brake holds.{' '}
      <a href={href(['review'], { item: hold.item })}>Approve or dismiss that one</a>
    </Notice>
  );
}

function Reworked({ run, decision }: ShownRun) {
  if (run.rework === 'replay')
    return <Notice tone="plain">The staged runs were mapped again, with the mapping of that time.</Notice>;
  if (!decision) return null;
  const isRevert = run.rework === 'revert';
  return (
    <Notice tone="plain">
      {decision.runs.map((id, position) => (
        <span key={id}>
          {position > 0 && ', '}
          <a href={href(['runs', id])}>Run {id}</a>
        </span>
      ))}
      {decision.runs.length > 1 ? ' were ' : ' was '}
      {isRevert ? 'reverted ' : 'applied again '}
      <Signed {...((!isRevert && decision.withdrawn) || decision)} />
      {isRevert && decision.withdrawn && ' That has been withdrawn since.'}
    </Notice>
  );
}

/** Why a run has not simply taken effect, and where to go from there. */
export function Standing(shown: ShownRun) {
  const { run, hold, decision } = shown;
  if (run.rework) return <Reworked {...shown} />;
  switch (run.status) {
    case 'held':
      return hold ? <Held {...hold} /> : null;
    case 'waiting':
      return <Waiting {...shown} />;
    case 'reverted':
      return (
        <Notice tone="warn">
          It was reverted {decision && <Signed {...decision} />} What it did, shown below, no longer counts.
        </Notice>
      );
    case 'dismissed':
      return (
        <Notice tone="plain">
          The change brake held it, and it was dismissed
          {decision ? (
            <>
              {' '}
              <Signed {...decision} />
            </>
          ) : (
            '.'
          )}{' '}
          It has changed nothing. To load its data after all, have it sent again.
        </Notice>
      );
    case 'replaced':
      return (
        <Notice tone="plain">
          The change brake held it until a newer snapshot replaced it, so it has changed nothing. See{' '}
          <a href={href(['runs'], { source: run.source })}>the runs of {run.source}</a>.
        </Notice>
      );
    case 'discarded':
      return (
        <Notice tone="plain">
          {run.counts
            ? 'It was discarded after it took effect. Its effects stay, and replays start after it.'
            : 'It was discarded before it took effect, and has changed nothing.'}
        </Notice>
      );
    case 'incomplete':
      return (
        <Notice tone="bad">It is incomplete, and has changed nothing{run.failure ? `: ${run.failure}` : '.'}</Notice>
      );
    default:
      return null;
  }
}
