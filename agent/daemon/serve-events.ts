import { setTimeout as sleep } from 'node:timers/promises';
import type { Events } from '../events/events.js';
import { expireEvents } from '../events/expire.js';
import { LaneWorker } from '../events/lane-worker.js';
import { takeRows } from '../events/take-rows.js';
import type { Transports } from '../events/transports.js';
import type { TaskMonitor } from '../runtime/task-monitor.js';
import { describeError } from '../support/errors.js';
import { SECOND } from '../support/time.js';
import { pause, repeat } from '../support/waiting.js';

const MAX_EXPIRY_INTERVAL = 600 * SECOND;
const PAUSE_AFTER_FAULT = 5 * SECOND;
/** How long a stop waits for deliveries under way, which would otherwise be sent twice. */
const GRACE = 2 * SECOND;

/** Takes rows, delivers and expires. Resolves once the agent has been stopped and all of that has ended. */
export async function serveEvents(events: Events, transports: Transports, tasks: TaskMonitor): Promise<void> {
  const { signal, settings, workers } = events;
  events.onWork = (lane, key) => {
    const transport = workers.has(lane) || signal.aborted ? undefined : transports.transportFor(lane);
    if (transport) workers.set(lane, new LaneWorker(events, lane, transport, transports.cutOff));
    workers.get(lane)?.wake(key);
  };
  for await (const [lane] of events.read().lanes.entries()) events.onWork(lane);

  const shortestLife = Math.min(settings.retention, settings.failureRetention);
  const expiryInterval = Math.min(MAX_EXPIRY_INTERVAL, Math.max(SECOND, shortestLife / 10));
  await Promise.all([
    every(events, settings.queue.interval, () => tasks.track('event-queue', () => takeRows(events))),
    repeat(events, expiryInterval, () => tasks.track('event-retention', () => expireEvents(events))),
  ]);
  const ended = Promise.all(Array.from(workers.values(), (worker) => worker.ended));
  await Promise.race([ended, sleep(GRACE, undefined, { ref: false })]);
  await transports.close();
  await ended;
}

/** Unlike that of `repeat`, this interval runs from start to start, so that it is also a rate. */
async function every({ signal, log }: Events, interval: number, task: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    let next = performance.now() + interval;
    await task().catch((err) => {
      log.error({ err }, describeError(err));
      next += PAUSE_AFTER_FAULT;
    });
    await pause(Math.max(0, next - performance.now()), signal);
  }
}
