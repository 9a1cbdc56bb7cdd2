import type { Timestamp } from '../../staging/types.js';
import type { Link } from './neighbourhood.js';
import type { ClaimId, Value } from './types.js';

export interface Signature {
  by: string;
  at: number;
  why?: string;
}

export interface TargetRecordRef {
  type: string;
  id: string;
}

/** Which record of a target a CI is: this one, or else none of those that it resembled. */
export interface RecordChoice {
  record?: TargetRecordRef;
  rejected?: TargetRecordRef[];
}

/** `item` is the review item that it answers. */
export type Ruling =
  /** Claims on different sides stay apart. `cut` holds the matches that it ended, for a withdrawal to restore. */
  | { kind: 'split'; sides: ClaimId[][]; cut: Link[]; item?: string }
  /**
   * The anchors stay together, and nothing between any of `claims` counts against that. `held` are the anchors that had
   * no CI, and have none again after a withdrawal.
   */
  | { kind: 'join'; anchors: ClaimId[]; claims: ClaimId[]; held?: ClaimId[]; item?: string }
  | { kind: 'pin'; claim: ClaimId; attribute: string; value: Value }
  /** A held record becomes a CI as it is. */
  | { kind: 'release'; claim: ClaimId }
  /** `replaces` are the CI's earlier binds to that target. */
  | ({ kind: 'bind'; claim: ClaimId; target: string; replaces?: number[] } & RecordChoice)
  | { kind: 'dismiss'; item: string }
  | { kind: 'retire'; item: string }
  /** The answers to a mass change. */
  | { kind: 'apply-run' | 'discard-run'; item: string }
  /** The source's claims are what they would be had these runs never come. */
  | { kind: 'revert'; source: string; runs: Timestamp[] }
  /** Work that threw an error is tried again. */
  | { kind: 'retry'; item: string };

/** What a person decided. Ids rise, and a later decision overrules an earlier one. */
export type Decision = Ruling & Signature & { id: number; summary: string; withdrawn?: Signature };

/** An answer that has had its effect cannot be withdrawn. */
export const isFinal = ({ kind }: Ruling): boolean =>
  ['retire', 'release', 'retry', 'apply-run', 'discard-run'].includes(kind);

export const decisionIdText = (id: number): string => `d-${id}`;

export function claimsOf(ruling: Ruling): ClaimId[] {
  switch (ruling.kind) {
    case 'split':
      return ruling.sides.flat();
    case 'join':
      return ruling.claims;
    case 'pin':
    case 'bind':
    case 'release':
      return [ruling.claim];
    default:
      return [];
  }
}

/** Whether `later` leaves nothing of a join or a split: it parts all that was joined, or joins all that was parted. */
export function overrules(later: Decision, earlier: Decision): boolean {
  if (later.id <= earlier.id) return false;
  if (earlier.kind === 'split' && later.kind === 'join')
    return claimsOf(earlier).every((id) => later.claims.includes(id));
  if (earlier.kind !== 'join' || later.kind !== 'split') return false;
  const sides = earlier.anchors.map((id) => later.sides.findIndex((side) => side.includes(id)));
  return !sides.includes(-1) && new Set(sides).size === sides.length;
}

const pairKey = (a: ClaimId, b: ClaimId): string => (a < b ? `${a} ${b}` : `${b} ${a}`);

/** The latest split or join about each pair of claims. */
export class Rulings {
  readonly #byPair = new Map<string, Decision>();

  constructor(decisions: readonly Decision[]) {
    for (const decision of decisions.toSorted((a, b) => a.id - b.id)) {
      const sides =
        decision.kind === 'split' ? decision.sides : decision.kind === 'join' ? decision.claims.map((id) => [id]) : [];
      sides.forEach((side, position) => {
        for (const b of sides.slice(position + 1).flat())
          for (const a of side) this.#byPair.set(pairKey(a, b), decision);
      });
    }
  }

  get isEmpty(): boolean {
    return this.#byPair.size === 0;
  }

  on(a: ClaimId, b: ClaimId): Decision | undefined {
    return this.#byPair.get(pairKey(a, b));
  }
}
