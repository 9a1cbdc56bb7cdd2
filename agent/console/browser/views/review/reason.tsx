import type { ReviewItem } from '../../../../state/records.js';
import { phrasesOf } from '../../lib/commands.js';
import { legible } from '../../lib/words.js';
import { shortReason } from '../../parts/mass-change.js';
import { Message } from '../../parts/states.js';

type Reasoned = Pick<ReviewItem, 'kind' | 'reason' | 'target' | 'changes'>;

/** Only a target's doubt about a record names a command. Other reasons may hold anybody's words. */
const namesCommand = ({ kind, target }: Reasoned): boolean => kind === 'suspected-duplicate' && target !== undefined;

export const Reason = (item: Reasoned) =>
  namesCommand(item) ? <Message text={legible(item.reason)} /> : legible(shortReason(item));

/** For a row that is a link itself. */
export function reasonText(item: Reasoned): string {
  const phrases = namesCommand(item) ? phrasesOf(item.reason) : [item.reason];
  return legible(phrases.map((phrase) => (typeof phrase === 'string' ? phrase : phrase.words)).join(''));
}
