import { change } from '../../lib/api.js';
import { go, here } from '../../lib/route.js';
import { plural } from '../../lib/words.js';
import { askToDecide } from '../../parts/decision-dialog.js';
import { toast } from '../../parts/toasts.js';
import type { Item } from './review.js';

/** What approving and dismissing are called for each kind. */
export const KINDS: Record<Item['kind'], { approve?: string; dismiss: string }> = {
  retirement: { approve: 'Approve retirement', dismiss: 'Refuse' },
  ambiguous: { approve: 'Make it a CI', dismiss: 'Dismiss' },
  'suspected-duplicate': { approve: 'Join them', dismiss: 'Keep apart' },
  unidentifiable: { approve: 'Make it a CI', dismiss: 'Dismiss' },
  'shared-identifier': { dismiss: 'Dismiss' },
  rejected: { dismiss: 'Dismiss' },
  failed: { approve: 'Try again', dismiss: 'Dismiss' },
};

type Verdict = 'approve' | 'dismiss';

const Approvals = ({ items }: { items: Item[] }) => (
  <>
    <p>This will:</p>
    <ul class="listing">
      {items.map(({ id, approval }) => (
        <li key={id}>{approval}</li>
      ))}
    </ul>
  </>
);

function consequenceOf(items: Item[], verdict: Verdict, records: number) {
  const retirement = items.length === 1 && items[0]?.kind === 'retirement';
  if (verdict === 'dismiss') {
    const effect = retirement ? 'No record is dropped.' : 'No CI changes.';
    return <p>{effect} A dismissed item stays out of the queue until you withdraw the decision.</p>;
  }
  if (!retirement) return <Approvals items={items} />;
  return (
    <p>
      This drops exactly the {plural(records, 'record')} of {items[0]?.source} in this set. A CI that no other source
      lists becomes missing, until a source lists it again.
    </p>
  );
}

export function askToSettle(items: Item[], verdict: Verdict, records = 0): void {
  const [first] = items;
  const verb = verdict === 'approve' ? 'Approve' : 'Dismiss';
  const title =
    (first && items.length === 1 && KINDS[first.kind][verdict]) || `${verb} ${plural(items.length, 'item')}`;
  askToDecide({
    title,
    submit: title,
    danger: verdict === 'approve' && first?.kind === 'retirement',
    body: consequenceOf(items, verdict, records),
    async decide(why) {
      const { decisions, refused } = await change('review-decide', { ids: items.map(({ id }) => id), verdict, why });
      if (refused[0] && decisions.length === 0) throw new Error(refused[0].why);
      if (refused[0]) toast(`${plural(refused.length, 'item was', 'items were')} left: ${refused[0].why}`, 'warn');
      go(here({ item: undefined, records: undefined }), { replace: true });
      return decisions.length === 1 ? `Decided: ${decisions[0]?.summary}` : `${decisions.length} items are decided.`;
    },
  });
}
