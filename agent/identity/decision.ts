import type { Link } from './neighbourhood.js';
import type { ClaimId, Value } from './types.js';

export interface Signature {
  by: string;
  at: number;
  why?: string;
}

export type Ruling =
  /** Claims on different sides stay apart. `cut` holds the matches that it ended, for a withdrawal to restore. */
  | { kind: 'split'; sides: ClaimId[][]; cut: Link[] }
  /** The two anchors stay together, and nothing between any of `claims` counts against that. */
  | { kind: 'join'; anchors: [ClaimId, ClaimId]; claims: ClaimId[] }
  | { kind: 'pin'; claim: ClaimId; attribute: string; value: Value }
  /** A held record becomes a CI as it is. */
  | { kind: 'release'; claim: ClaimId }
  | { kind: 'dismiss'; item: string }
  | { kind: 'retire'; item: string }
  /** Work that threw an error is tried again. */
  | { kind: 'retry'; item: string };

/** What a person decided. Ids rise, and a later decision overrules an earlier one. */
export type Decision = Ruling & Signature & { id: number; summary: string; withdrawn?: Signature };

/** An approval that has had its effect cannot be withdrawn. */
export const isFinal = ({ kind }: Ruling): boolean => kind === 'retire' || kind === 'release' || kind === 'retry';

export const decisionIdText = (id: number): string => `d-${id}`;

export function claimsOf(ruling: Ruling): ClaimId[] {
  switch (ruling.kind) {
    case 'split':
      return ruling.sides.flat();
    case 'join':
      return ruling.claims;
    case 'pin':
    case 'release':
      return [ruling.claim];
    default:
      return [];
  }
}
