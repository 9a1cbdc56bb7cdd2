import type { Delivery } from '../../../../sync/deliver/deliver.js';
import type { Status } from '../../lib/status.js';
import { count } from '../../lib/words.js';

export type TargetStatus = Status['targets'][number];

export const targetState = ({ paused, failure }: TargetStatus) => (paused ? 'paused' : failure ? 'failing' : 'running');

const OUTCOMES = ['created', 'updated', 'retired', 'refused', 'waiting'] as const;

export const deliveryText = (delivery: Delivery | undefined): string =>
  OUTCOMES.flatMap((name) => (delivery?.[name] ? `${count(delivery[name])} ${name}` : [])).join(', ') ||
  'nothing to send';
