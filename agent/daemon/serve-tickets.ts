import { updateTroubleTickets } from '../health/trouble-tickets.js';
import { describeError } from '../support/errors.js';
import { plural } from '../support/text.js';
import { HOUR } from '../support/time.js';
import { repeat } from '../support/waiting.js';
import { expireTickets, forgetAlerts } from '../tickets/expire-tickets.js';
import type { Agent } from './agent.js';

const MIN_INTERVAL = 100;
const MAX_TROUBLE_INTERVAL = 5000;
const MAX_RETENTION_INTERVAL = HOUR;

const tenthOf = (period: number, longest: number) => Math.min(longest, Math.max(MIN_INTERVAL, period / 10));

/** Resolves once the agent has been stopped. */
export async function serveTickets(agent: Agent): Promise<void> {
  const { grace, retention } = agent.config.tickets;
  const expiry = () => agent.tasks.track('ticket-retention', () => expire(agent));
  await Promise.all([
    repeat(agent, tenthOf(grace, MAX_TROUBLE_INTERVAL), () => updateTroubleTickets(agent, agent.startedAt)),
    repeat(agent, tenthOf(retention, MAX_RETENTION_INTERVAL), expiry),
  ]);
}

/** With no daemon to do it, a command that has changed something, or failed to, brings the tickets up to date. */
export async function withTicketUpkeep<T>(agent: Agent, command: () => Promise<T>): Promise<T> {
  let hasChanged = false;
  agent.activity.once('changed', () => {
    hasChanged = true;
  });
  try {
    return await command();
  } finally {
    if (hasChanged && !agent.signal.aborted) {
      await updateTroubleTickets(agent)
        .then(() => expire(agent))
        .catch((err) => agent.log.error({ err }, describeError(err)));
    }
  }
}

async function expire(agent: Agent): Promise<void> {
  const { retention } = agent.config.tickets;
  const tickets = await expireTickets(agent, retention);
  if (tickets > 0) agent.log.info({ tickets }, `Deleted ${plural(tickets, 'expired ticket')}.`);
  await forgetAlerts(agent, retention);
}
