import { tokenText } from '../../identity/profile.js';
import { type CiId, ciIdText, refText } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { refKey } from '../../state/index-keys.js';
import { publicCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { range } from '../../support/batches.js';
import type { Ledger } from '../../targets/common/target.js';
import { findRef } from '../core/find-ref.js';
import { closeItem, itemId, openItem } from '../core/review-items.js';

interface LedgerOptions {
  target: string;
  isLight?: boolean;
  /** Where CIs are read: the store as of the last finished operation. */
  settled: State;
  /** Where the target's own records are read and written. */
  live: State;
  now(): number;
}

export function openLedger({ target, isLight, settled, live, now }: LedgerOptions): Ledger<unknown> {
  const [bindings, notes] = [live.bindings(target, isLight), live.targetNotes(target)];
  const ci = (id: CiId) => {
    const stored = settled.cis.get(id);
    return stored && publicCi(stored);
  };
  const claimsIn = (id: CiId) => settled.cis.get(id)?.members.map(({ claim }) => claim) ?? [];
  const choiceFor: Ledger<unknown>['choiceFor'] = (id) => {
    const decisions =
      settled.totals.decisions === 0 ? [] : settled.decisionsOn(claimsIn(id)).sort((a, b) => b.id - a.id);
    // Who joins a CI to another no longer says that it is new.
    const lastJoin = decisions.find(({ kind }) => kind === 'join')?.id ?? 0;
    const replaced = new Set<number>();
    for (const one of decisions) {
      if (one.kind !== 'bind' || one.target !== target || replaced.has(one.id)) continue;
      const { id: decision, record, rejected, replaces = [] } = one;
      if (record || decision > lastJoin) return { decision, record, rejected };
      for (const earlier of replaces) replaced.add(earlier);
    }
    return undefined;
  };
  let chosen: Map<string, CiId> | undefined;
  return {
    get model() {
      return appliedModel(settled);
    },
    ci,
    isFreed: (id) => settled.cis.isFreed(id),
    async *allCis() {
      for await (const entries of settled.cis.batches()) {
        yield entries.map(([, stored]) => publicCi(stored));
        settled.forgetReads();
      }
    },
    referrersOf(id) {
      const claims = settled.cis.get(id)?.members.flatMap((member) => settled.referrers.live(refKey(member))) ?? [];
      const cis = new Set(claims.flatMap((claim) => settled.placements.get(claim)?.ci ?? []));
      return [...cis].filter((other) => settled.cis.require(other).relations.some(({ to }) => to === id));
    },
    isShared: (family, token) => settled.isShared(tokenText(family, token)),
    questionsOn(id) {
      const ids = new Set(claimsIn(id).flatMap((claim) => settled.placements.get(claim)?.items ?? []));
      return [...ids].flatMap((item) => {
        const { kind, records = [] } = (settled.dismissals.get(item) === undefined && settled.review.get(item)) || {};
        const cis = kind === 'suspected-duplicate' ? records.flatMap((ref) => findRef(settled, ref)?.ci?.id ?? []) : [];
        return cis.filter((other) => other !== id).map((other) => ({ item, other }));
      });
    },
    keptApartFrom(id) {
      const claims = settled.decisionsOn(claimsIn(id)).flatMap((one) => (one.kind === 'split' ? one.sides.flat() : []));
      return [...new Set(claims.flatMap((claim) => settled.placements.get(claim)?.ci ?? []))].filter((ci) => ci !== id);
    },
    choiceFor,
    chosenFor({ type, id }) {
      chosen ??= new Map(
        [...range(1, settled.totals.decisions)].flatMap((number) => {
          const decision = settled.decisions.get(number);
          if (decision?.kind !== 'bind' || decision.target !== target || !decision.record) return [];
          const owner = settled.placements.get(decision.claim)?.ci;
          const isInForce = owner !== undefined && choiceFor(owner)?.decision === number;
          return isInForce ? [[`${decision.record.type} ${decision.record.id}`, owner]] : [];
        }),
      );
      return chosen.get(`${type} ${id}`);
    },
    setAside: (id) => live.postponed(target).get(id),
    offerAgain: (id) => live.postponed(target).put(id, { kind: 'waiting', reason: 'it is to be sent again', at: 0 }),
    binding: (id) => bindings.get(id),
    setBinding: (id, binding) => bindings.put(id, binding),
    note: <T>(name: string) => notes.get(name) as T | undefined,
    setNote: (name, value) => notes.put(name, value),
    report(id, topic, finding) {
      const item = itemId('target', target, id, topic);
      if (!finding) return closeItem(live, item);
      const records = ci(id)?.members.map(refText) ?? [];
      const reason = `${ciIdText(id)} in ${target}: ${finding.reason}`;
      openItem(live, { id: item, kind: finding.kind, records, reason, target }, now());
    },
    commit() {
      settled.forgetReads();
      return live.commit();
    },
  };
}
