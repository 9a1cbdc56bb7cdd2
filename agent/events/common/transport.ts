import type { Delivery } from '../../state/event-state.js';

export interface Message extends Delivery {
  number: number;
  /** The event as JSON. */
  json: string;
}

export interface SendError {
  message: string;
  /** Another attempt would end the same way. */
  final?: boolean;
}

/** Takes the deliveries of a lane to where they go. */
export interface Transport {
  /** How many messages one call may have. */
  readonly width: number;
  /** How many calls may go by before their outcomes are stored. A kill repeats those. */
  readonly depth: number;
  /** No two messages share a key. Answers for each, with nothing for one that arrived. To throw is to fail them all. */
  send(messages: Message[], signal: AbortSignal): Promise<(SendError | undefined)[]>;
}

export type LaneKind = 'bus' | 'listener' | 'pool' | 'incidents';

/** A bus lane goes by the name of its topics, so that topics which share a name also share their order. */
export const laneName = (kind: LaneKind, owner: string | number): string => `${kind}:${owner}`;

export function parseLaneName(name: string): { kind: LaneKind; owner: string } {
  const [kind, owner = ''] = name.split(':');
  return { kind: kind as LaneKind, owner };
}
