import { statfsSync } from 'node:fs';
import { eventStatus } from '../events/event-status.js';
import type { Runtime } from '../runtime/runtime.js';
import { REVIEW_KINDS, type ReviewItem } from '../state/records.js';
import { isNotice } from '../sync/core/review-items.js';
import { ticketStatus } from '../tickets/list-tickets.js';
import {
  countPostponed,
  countQueued,
  countReview,
  countWaiting,
  oldestUndelivered,
  oldestWaiting,
} from './backlogs.js';
import { CachedFigure } from './cached-figure.js';
import { readinessTroubles } from './find-troubles.js';
import type { HealthContext } from './trouble.js';

/** Each gauge's help text, then its labels. */
export const GAUGES = {
  ready: ['1 if /readyz finds no trouble.'],
  trouble: ['1 for each trouble that /readyz names.', 'kind', 'subject'],
  cis: ['CIs.', 'status'],
  held_records: ['Records that are held and not forwarded.'],
  review_items: ['Questions that wait for a person.', 'kind'],
  review_notices: ['Review items that only tell of something.', 'kind'],
  open_tickets: ['Open tickets.'],
  source_last_success_timestamp_seconds: ['When a run last took effect, or 0.', 'source'],
  source_paused: ['1 if a person has paused the source.', 'source'],
  source_waiting_runs: ['Staged runs that have not taken effect.', 'source'],
  source_waiting_records: ['The records of those runs.', 'source'],
  source_oldest_waiting_age_seconds: ['Age of the oldest of those runs, or 0.', 'source'],
  source_lag_messages: ['Messages at the broker that are not staged yet.', 'source'],
  target_paused: ['1 if the configuration pauses the target.', 'target'],
  target_undelivered_changes: ['CIs with a change in the outbox, each counted once.', 'target'],
  target_oldest_undelivered_age_seconds: ['Age of the oldest change in the outbox, or 0.', 'target'],
  target_postponed_cis: ['CIs that the target refused, or that wait for another or for a person.', 'target', 'reason'],
  event_queue_rows: ['Rows of the inbound event queue that are not completed.', 'state'],
  event_undelivered: ['Events and notices that a topic, listener or pool has not got yet.', 'subscriber'],
  event_dead_letters: ['Deliveries that were given up.', 'subscriber'],
  staging_bytes: ['Size of the retained chunks before compression.'],
  disk_free_bytes: ['Room that is left on the file system of dataDir.'],
  disk_size_bytes: ['Size of the file system of dataDir.'],
} satisfies Record<string, [help: string, ...labels: string[]]>;

const QUESTION_KINDS = REVIEW_KINDS.filter((kind) => !isNotice({ kind }));
const NOTICE_KINDS: ReviewItem['kind'][] = ['shared-identifier', 'suspected-duplicate', 'rejected'];

/** A value that is not known yet is left out. */
export type Sample = [gauge: keyof typeof GAUGES, value: number | undefined, ...labels: string[]];

export type GaugeContext = HealthContext & Pick<Runtime, 'events'>;

type Cached = <T>(name: string, count: () => Promise<T>) => Promise<T | undefined>;

/** Reads the live store, so that it waits for no run. Whatever needs a scan or a broker is a `CachedFigure`. */
export function gaugeReader(context: GaugeContext): () => Promise<Sample[]> {
  const figures = new Map<string, CachedFigure<unknown>>();
  const cached = <T>(name: string, count: () => Promise<T>) => {
    const figure = figures.get(name) ?? new CachedFigure<unknown>(count);
    figures.set(name, figure);
    return figure.read() as Promise<T | undefined>;
  };
  return async () => {
    const groups = await Promise.all([
      healthSamples(context),
      estateSamples(context, cached),
      notificationSamples(context, cached),
      ...[...context.sources.keys()].map((name) => sourceSamples(context, cached, name)),
      ...[...context.targets.keys()].map((name) => targetSamples(context, cached, name)),
    ]);
    return groups.flat();
  };
}

async function healthSamples(context: GaugeContext): Promise<Sample[]> {
  const { config, staging } = context;
  const troubles = await readinessTroubles(context);
  const { bsize, bavail, blocks } = statfsSync(config.dataDir);
  return [
    ['ready', Number(troubles.length === 0)],
    ...troubles.map(({ kind, subject = '' }): Sample => ['trouble', 1, kind, subject]),
    ['staging_bytes', staging.totals.bytes],
    ['disk_free_bytes', bavail * bsize],
    ['disk_size_bytes', blocks * bsize],
  ];
}

async function estateSamples({ store }: GaugeContext, cached: Cached): Promise<Sample[]> {
  const { active, missing, held } = store.live().totals;
  const review = await cached('review', () => countReview(store.live()));
  return [
    ['cis', active, 'active'],
    ['cis', missing, 'missing'],
    ['held_records', held],
    ...QUESTION_KINDS.map((kind): Sample => ['review_items', review && (review.questions[kind] ?? 0), kind]),
    ...NOTICE_KINDS.map((kind): Sample => ['review_notices', review && (review.notices[kind] ?? 0), kind]),
  ];
}

async function notificationSamples(context: GaugeContext, cached: Cached): Promise<Sample[]> {
  const count = async () => ({
    ...(await ticketStatus(context.store)),
    ...(await eventStatus(await context.events())),
  });
  const counted = await cached('notifications', count);
  if (!counted) return [];
  const { tickets, events, escalation } = counted;
  const pools = escalation.pools.map((figures) => ({ ...figures, subscriber: `pool:${figures.pool}` }));
  return [
    ['open_tickets', tickets.open],
    ['event_queue_rows', events.queue.new, 'new'],
    ['event_queue_rows', events.queue.inProgress, 'in-progress'],
    ['event_queue_rows', events.queue.error, 'error'],
    ...[...events.subscribers, ...pools].flatMap(({ subscriber, backlog, deadLetters }): Sample[] => [
      ['event_undelivered', backlog, subscriber],
      ['event_dead_letters', deadLetters, subscriber],
    ]),
  ];
}

async function sourceSamples(context: GaugeContext, cached: Cached, name: string): Promise<Sample[]> {
  const { staging, store, sources, now } = context;
  const state = store.live();
  const [oldest, waiting, facts] = await Promise.all([
    oldestWaiting(staging, state, name),
    cached(`waiting ${name}`, () => countWaiting(staging, store.live(), name)),
    cached(`facts ${name}`, async () => sources.facts(name)),
  ]);
  const lag = facts?.lag ?? facts?.queueDepth;
  return [
    ['source_last_success_timestamp_seconds', (state.source(name).lastRun?.at ?? 0) / 1000, name],
    ['source_paused', Number(sources.pausedSince(name) !== undefined), name],
    ['source_waiting_runs', waiting?.runs, name],
    ['source_waiting_records', waiting?.records, name],
    ['source_oldest_waiting_age_seconds', ageOf(oldest, now()), name],
    ['source_lag_messages', typeof lag === 'number' ? lag : undefined, name],
  ];
}

async function targetSamples({ store, targets, now }: GaugeContext, cached: Cached, name: string): Promise<Sample[]> {
  const [oldest, outbox, counts] = await Promise.all([
    oldestUndelivered(store.live(), name),
    cached(`queued ${name}`, () => countQueued(store.live(), name)),
    cached(`postponed ${name}`, () => countPostponed(store.live(), name)),
  ]);
  return [
    ['target_paused', Number(targets.require(name).paused), name],
    ['target_undelivered_changes', outbox?.queued, name],
    ['target_oldest_undelivered_age_seconds', ageOf(oldest, now()), name],
    ['target_postponed_cis', counts?.refused, name, 'refused'],
    ['target_postponed_cis', counts?.waiting, name, 'waiting'],
  ];
}

const ageOf = (since: number | undefined, now: number): number => Math.max(0, now - (since ?? now)) / 1000;
