import type { Retry } from '../../../../operations/review/answer-and-deliver.js';
import { change } from '../../lib/api.js';
import { go, here, href } from '../../lib/route.js';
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

function consequenceOf(items: Item[], verdict: Verdict, records: number) {
  const retirement = items.length === 1 && items[0]?.kind === 'retirement';
  const runs = items.filter(({ kind }) => kind === 'mass-change');
  if (verdict === 'dismiss' && runs.length > 0) {
    return (
      <>
        <Effects items={items} of="dismissal" />
        <p>A discarded run never takes effect, and the later runs of its source go on. This cannot be withdrawn.</p>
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
  if (!retirement) return <Effects items={items} of="approval" />;
  return (
    <p>
      This drops exactly the {plural(records, 'record')} of {items[0]?.source} in this set. A CI that no other source
      lists becomes missing, until a source lists it again.
    </p>
  );
}

function failedAgain(failed: Retry[], decided: number): string {
  const why = legible(failed[0]?.failure ?? '');
  return decided === 1
    ? `It failed again: ${why}`
    : `${failed.length} of ${decided} items failed again. The first: ${why}`;
}

export function askToSettle(items: Item[], verdict: Verdict, records = 0): void {
  const [first] = items;
  const verb = verdict === 'approve' ? 'Approve' : 'Dismiss';
  const title = (first && items.length === 1 && verbsFor(first)[verdict]) || `${verb} ${plural(items.length, 'item')}`;
  askToDecide({
    title,
    submit: title,
    danger: first?.kind === 'mass-change' || (verdict === 'approve' && first?.kind === 'retirement'),
    body: consequenceOf(items, verdict, records),
    async decide(why) {
      const { decisions, refused, retries } = await change('review-decide', {
        ids: items.map(({ id }) => id),
        verdict,
        why,
      });
      if (refused[0] && decisions.length === 0) throw new Error(refused[0].why);
      if (refused[0]) toast(`${plural(refused.length, 'item was', 'items were')} left: ${refused[0].why}`, 'warn');
      const failed = retries.filter(({ failure }) => failure !== undefined);
      if (failed.length === decisions.length) throw new Error(failedAgain(failed, decisions.length));
      go(here({ item: undefined, records: undefined }), { replace: true });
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

/** `records` is how many the item has. */
export function ItemActions({ item, records }: { item: Item; records?: number }) {
  const { approve, dismiss } = verbsFor(item);
  return (
    <span class="actions">
      {item.dismissed ? (
        <a href={href(['review', 'decisions'])}>Dismissed: see the decisions</a>
      ) : (
        <Action needs="reviewer" onAct={() => askToSettle([item], 'dismiss')}>
          {dismiss}
        </Action>
      )}
      {item.approval && (
        <Action needs="reviewer" look="primary" onAct={() => askToSettle([item], 'approve', records)}>
          {approve}
        </Action>
      )}
    </span>
  );
}

export const KindBadge = ({ kind, target }: Item) =>
  target ? <span class="badge plain">Notice of {target}</span> : <Badge word={kind} />;
