import { linesOfClaims } from '../../search/text-index.js';
import { appliedModel } from '../../state/applied-model.js';
import type { State } from '../../state/state.js';
import { foldText } from '../../support/text.js';
import { type Found, findRef } from '../../sync/core/find-ref.js';
import { membersOf } from '../../sync/decide/rulings.js';

/**
 * A search among things that are about CIs, such as decisions and review items. It finds one by a part of its own texts,
 * or as it would find one of those CIs: by its id, a `source:key`, or a part of a key or value.
 */
export function compileTextSearch(state: State, search: string) {
  const part = foldText(search);
  const named = findRef(state, search);
  const members = new Set(named && membersOf(named));
  return (texts: (string | undefined)[], about: () => Found[]): boolean => {
    if (part === '' || texts.some((text) => text && foldText(text).includes(part))) return true;
    const ids = about().flatMap(membersOf);
    const lines = () =>
      linesOfClaims(
        appliedModel(state),
        ids.map((id) => state.claims.get(id)),
        () => [],
      );
    const isHit = named ? ids.some((id) => members.has(id)) : ids.length > 0 && lines().includes(part);
    // One page may look through a great many.
    state.forgetReads();
    return isHit;
  };
}
