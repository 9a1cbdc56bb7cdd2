import { pause } from '../support/waiting.js';
import type { Agent } from './agent.js';

const CHECK_INTERVAL = 500;
/** A minute, which is longer than sources wait before they try a write again. */
const CHECKS_TO_TRUST_WRITES = 120;
const CLOCK_SAVE_INTERVAL = 600_000;

/**
 * Says when the disk runs short or the clock jumps, and has the sources stop while the disk is short.
 * If the store needs a restart, it stops the agent and rejects.
 */
export async function watchMachine(agent: Agent, checksToTrustWrites = CHECKS_TO_TRUST_WRITES): Promise<void> {
  const { disk, clock, log, signal } = agent;
  let wasShort = false;
  /** Reopening a store shows only that it may try again, not that its next write will succeed. */
  let checksSinceReopening = Infinity;
  let lastDistrust: string | undefined;
  let savedAt = -Infinity;
  try {
    for (; !signal.aborted; await pause(CHECK_INTERVAL, signal)) {
      // First, so that a failed write is logged even if the store can be reopened at once.
      const { shortage, reportedShortage: toldShortage } = disk;
      if (Boolean(shortage) !== wasShort) for (const slot of agent.sources.values()) void slot.interrupt();
      wasShort = Boolean(shortage);
      if (shortage && !toldShortage) log.error(shortage.message);
      const isOver = !shortage && ++checksSinceReopening >= checksToTrustWrites;
      if (isOver && toldShortage) log.info('The disk takes writes again, and input is taken.');
      disk.reportedShortage = isOver ? undefined : (shortage ?? toldShortage);
      if (await disk.reopenStores()) {
        checksSinceReopening = 0;
        agent.activity.emit('staged');
      }

      agent.folder.keepDaemonAnnounced();

      const { distrust } = clock;
      if (distrust !== lastDistrust)
        log[distrust ? 'warn' : 'info'](distrust ?? 'The agent goes by the system clock again.');
      if (distrust !== lastDistrust || performance.now() - savedAt > CLOCK_SAVE_INTERVAL) {
        clock.save();
        savedAt = performance.now();
      }
      lastDistrust = distrust;
    }
  } catch (error) {
    agent.stop();
    throw error;
  }
}
