import type { DeadLetter } from '../state/event-state.js';
import { parseLaneName } from './common/transport.js';
import type { Events } from './events.js';
import { LaneQueue } from './lane-queue.js';

export type DeadLetterAction = 'retry' | 'discard';

/** Applies to the dead letters that `picks` wants, the oldest first, and says how many those were. */
export async function settleDeadLetters(
  events: Events,
  remedy: DeadLetterAction,
  picks: (id: number, letter: DeadLetter) => boolean,
): Promise<number> {
  let count = 0;
  for await (const entries of events.read().deadLetters.batches()) {
    const ids = entries.filter(([id, letter]) => picks(Number(id), letter)).map(([id]) => Number(id));
    count += await events.write((batch) => {
      const left = ids.filter((id) => batch.state.deadLetters.get(id));
      for (const id of left) {
        const letter = batch.state.deadLetters.require(id);
        const queue = new LaneQueue(batch, letter.lane);
        if (remedy === 'retry') queue.retry(id, letter);
        else queue.discard(id, letter.delivery.key);
      }
      return left.length;
    });
  }
  return count;
}

/** Deletes what waited for a subscriber that is gone. The lane's record goes last, so a start can finish the job. */
export async function dropLane(events: Events, lane: string): Promise<void> {
  await events.workers.get(lane)?.remove();
  events.workers.delete(lane);
  // Read through the writer, to wait for any batch that still adds deliveries for this subscriber.
  const deadLetters = await events.write(({ state }) => state.lanes.get(lane)?.deadLetters);
  if (deadLetters) await settleDeadLetters(events, 'discard', (_, letter) => letter.lane === lane);
  await events.read().deliveries(lane).clear();
  await events.read().stalls(lane).clear();
  await events.write(({ state }) => state.lanes.delete(lane));
}

export async function dropOwnerlessLanes(events: Events): Promise<void> {
  // A batch under way may be the first to write such a lane.
  await events.write(() => {});
  for await (const [lane] of events.read().lanes.entries()) {
    const { kind, owner } = parseLaneName(lane);
    if (kind === 'incidents' ? !events.desks.has(owner) : !events.catalogue.hasOwner(lane))
      await dropLane(events, lane);
  }
}
