import type { Retry } from '../../../../operations/review/answer-and-deliver.js';
import { change } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { legible, plural } from '../../lib/words.js';
import { Action } from '../../parts/controls.js';
import { askToDecide } from '../../parts/decision-dialog.js';
import { Badge } from '../../parts/text.js';
import { toast } from '../../parts/toasts.js';
import type { Item } from './review.js';

/** What approving and dismissing are called for each kind. */
export const KINDS: Record<Item['kind'], { approve?: string; dismiss: string }> = {
  'mass-change': { approve: 'Apply the run', dismiss: 'Discard the run' },
  retirement: { approve: 'Approve retirement', dismiss: 'Refuse' },
  ambiguous: { approve: 'Make it a CI', dismiss: 'Dismiss' },
  'suspected-duplicate': { approve: 'Join them', dismiss: 'Keep apart' },
  unidentifiable: { approve: 'Make it a CI', dismiss: 'Dismiss' },
  'shared-identifier': { dismiss: 'Dismiss' },
  rejected: { dismiss: 'Dismiss' },
  failed: { approve: 'Try again', dismiss: 'Dismiss' },
};

/** A target's notice may be of any kind, but dismissing it decides nothing about its records. */
const verbsFor = ({ kind, notice }: Item): (typeof KINDS)[Item['kind']] =>
  notice ? { dismiss: 'Dismiss' } : KINDS[kind];

const keepsApart = ({ kind, notice }: Item): boolean => kind === 'suspected-duplicate' && !notice;

type Verdict = 'approve' | 'dismiss';

/** How many records a retirement drops, and how many CIs go missing with them. */
export interface Loss {
  records: number;
  goingMissing: number;
}

interface Settling {
  /** Without it, a retirement cannot be approved. */
  loss?: Loss;
  onSettled?(): void;
}

export const itemAddress = ({ id, notice }: { id: string; notice?: boolean }): string =>
  href(notice ? ['review', 'notices'] : ['review'], { item: id });

const Effects = ({ items, of }: { items: Item[]; of: 'approval' | 'dismissal' }) => (
  <>
    <p>This will:</p>
    <ul class="listing">
      {items.map((item) => (
        <li key={item.id}>{legible(item[of] ?? '')}</li>
      ))}
    </ul>
  </>
);

function consequenceOf(items: Item[], verdict: Verdict, loss?: Loss) {
  const retirement = items[0]?.kind === 'retirement';
  if (items[0]?.kind === 'mass-change') {
    return (
      <>
        <Effects items={items} of={verdict === 'approve' ? 'approval' : 'dismissal'} />
        <p>
          {verdict === 'approve'
            ? 'The whole run takes effect, and the later runs of its source go on. Only a revert undoes it.'
            : 'A discarded run never takes effect, and the later runs of its source go on. This cannot be withdrawn.'}
        </p>
      </>
    );
  }
  if (verdict === 'dismiss') {
    const effect = retirement ? 'No record is dropped.' : 'No CI changes.';
    const apart = items.filter(keepsApart);
    if (apart.length === 0)
      return <p>{effect} A dismissed item stays out of the queue until you withdraw the decision.</p>;
    return (
      <>
        <Effects items={apart} of="dismissal" />
        <p>
          They stay apart, whatever their sources say later, until you withdraw the decision.
          {apart.length < items.length && ' The other items only leave the queue.'}
        </p>
      </>
    );
  }
  if (!loss) return <Effects items={items} of="approval" />;
  return (
    <p>
      This drops exactly the {plural(loss.records, 'record')} of {items[0]?.source} in this set.{' '}
      <strong>{plural(loss.goingMissing, 'CI')} will go missing</strong>. A missing CI returns when a source lists it
      again.
    </p>
  );
}

function failedAgain(failed: Retry[], decided: number): string {
  const why = legible(failed[0]?.failure ?? '');
  return decided === 1
    ? `It failed again: ${why}`
    : `${failed.length} of ${decided} items failed again. The first: ${why}`;
}

export function askToSettle(items: Item[], verdict: Verdict, { loss, onSettled }: Settling): void {
  const [first] = items;
  const verb = verdict === 'approve' ? 'Approve' : 'Dismiss';
  const title = (first && items.length === 1 && verbsFor(first)[verdict]) || `${verb} ${plural(items.length, 'item')}`;
  askToDecide({
    title,
    submit: title,
    danger: first?.kind === 'mass-change' || (verdict === 'approve' && first?.kind === 'retirement'),
    body: consequenceOf(items, verdict, loss),
    async decide(why) {
      const { decisions, refused, retries } = await change('review-decide', {
        ids: items.map(({ id }) => id),
        versions: Object.fromEntries(items.map(({ id, version }) => [id, version])),
        goingMissing: verdict === 'approve' ? loss?.goingMissing : undefined,
        verdict,
        why,
      });
      if (refused[0] && decisions.length === 0) throw new Error(refused[0].why);
      if (refused[0]) toast(`${plural(refused.length, 'item was', 'items were')} left: ${refused[0].why}`, 'warn');
      const failed = retries.filter(({ failure }) => failure !== undefined);
      if (failed.length === decisions.length) throw new Error(failedAgain(failed, decisions.length));
      onSettled?.();
      if (failed.length > 0) toast(failedAgain(failed, decisions.length), 'bad');
      if (retries.length === decisions.length) {
        return `It worked, and ${plural(retries.length - failed.length, 'item is', 'items are')} closed.`;
      }
      return decisions.length === 1
        ? `Decided: ${decisions[0]?.summary}`
        : `${plural(decisions.length - failed.length, 'item is', 'items are')} decided.`;
    },
  });
}

/** A dismissed item takes no other answer until its dismissal is withdrawn. */
export function ItemActions({ item, ...settling }: { item: Item } & Settling) {
  const { approve, dismiss } = verbsFor(item);
  if (item.dismissed)
    return (
      <a class="actions" href={href(['review', 'dismissed'], { item: item.id })}>
        Dismissed
      </a>
    );
  return (
    <span class="actions">
      <Action needs="reviewer" onAct={() => askToSettle([item], 'dismiss', settling)}>
        {dismiss}
      </Action>
      {item.approval && (
        <Action
          needs="reviewer"
          look="primary"
          disabled={item.kind === 'retirement' && !settling.loss}
          onAct={() => askToSettle([item], 'approve', settling)}
        >
          {approve}
        </Action>
      )}
    </span>
  );
}

export const KindBadge = ({ kind, target }: Item) =>
  target ? <span class="badge plain">Notice of {target}</span> : <Badge word={kind} />;
