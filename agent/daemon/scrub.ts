import { monitored } from '../monitoring/tasks.js';
import { repeat } from '../support/repeat.js';
import type { Agent } from './agent.js';

const SCRUB_INTERVAL = 3_600_000;

/** Checks the stores' files for as long as the daemon runs, since LevelDB reads a damaged one without complaint. */
export function scrubStores(agent: Agent, interval = SCRUB_INTERVAL): Promise<void> {
  const scrub = () => agent.folder.verifyFiles(agent.signal);
  return repeat(agent, interval, monitored(agent, 'store-check', scrub));
}
