import type { Explanation } from '../../../../operations/cis/explain.js';
import type { Versions } from '../../parts/decision-dialog.js';

export const refOf = ({ ci, members }: Explanation): string => ci?.id ?? members[0]?.ref ?? '';

/** What a decision that is made on this page rests on. */
export const versionsOf = (thing: Explanation): Versions => ({ [refOf(thing)]: thing.version });
