import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { z } from 'zod';
import type { CompleteRun, Timestamp } from '../../../staging/types.js';
import { requireResolved } from '../../config/load-config.js';
import { describeCounts, describeWaiting } from '../../runtime/describe-work.js';
import type { Environment } from '../../runtime/runtime.js';
import { withScratchStaging } from '../../runtime/scratch.js';
import type { SourceSlot } from '../../runtime/source-slot.js';
import type { SyncWork } from '../../runtime/syncer.js';
import { modelWarnings } from '../../runtime/warnings.js';
import type { FetchingHost, PushNotice } from '../../sources/common/source.js';
import { isChannelType } from '../../sources/kinds.js';
import type { Job } from '../../state/job.js';
import { BridgeError, UsageError } from '../../support/errors.js';
import { heldItemOf } from '../../sync/core/held-run.js';
import { nextRun, takeStaged } from '../../sync/jobs/take-staged.js';
import { basedOnFields, requireAsTried } from '../common/based-on.js';
import type { CiDiff } from '../common/ci-diff.js';
import { type Call, operation, type Services } from '../common/operation.js';
import { type Report, reportOf, runDry, showingProgress } from '../common/report.js';

export const sourceInput = z.strictObject({ source: z.string(), dryRun: z.boolean().default(false) });

const editWarnings = ({ brokenEdit }: SourceSlot): string[] =>
  brokenEdit ? [`the last good mapping was used, since the saved one is broken:\n${brokenEdit}`] : [];

/** A dry push or replay rests on the source's mapping, with its scripts and tables. */
export const mappingVersionOf = (slot: SourceSlot): string => slot.source.reader().version;

export const requireMappingAsTried = (slot: SourceSlot, basedOn: string | undefined): void =>
  requireAsTried(basedOn, mappingVersionOf(slot), `The mapping of ${slot.name} has changed`);

const pushInput = sourceInput.extend({
  ...basedOnFields,
  full: z.boolean().default(false),
  /** Asks a dry run for the `digest` of its files. */
  withDigest: z.boolean().default(false),
  /** That digest. The push is refused if its files are other ones. */
  tried: z.string().optional(),
});

async function digestOf(files: Call<unknown>['files']): Promise<string> {
  const whole = createHash('sha256');
  for (const { name, path } of files) {
    const content = createHash('sha256');
    for await (const bytes of createReadStream(path)) content.update(bytes);
    whole.update(JSON.stringify([name, content.digest('hex')]));
  }
  return whole.digest('hex');
}

/** `run` is the id of the run, or of the last if the source made several. */
export type PushReport = Report & Omit<PushNotice, 'warnings'> & { run?: Timestamp; digest?: string; version?: string };

type PushContext = Environment &
  Pick<Services, 'sources' | 'sync' | 'targets' | 'unreadable' | 'listenForPosts' | 'figures'>;

/** Stages one run of a source, applies it and delivers its changes. */
export const push = operation({
  input: pushInput,
  role: 'admin',
  run: async (
    context: PushContext,
    { source, withDigest, tried, withVersion, basedOn, ...input },
    call: Call<CiDiff>,
  ): Promise<PushReport> => {
    const slot = await context.sources.refreshed(source);
    if (tried !== undefined && tried !== (await digestOf(call.files))) {
      throw new UsageError('The files have changed since the dry run, so nothing was pushed.', {
        code: 'FILE_CHANGED',
        hint: 'Start another dry run.',
      });
    }
    const warnings = [...editWarnings(slot), ...modelWarnings(context)];
    const details: Omit<PushNotice, 'warnings'> = {};
    const onNotice = ({ warnings: more, ...rest }: PushNotice) => {
      warnings.push(...more);
      Object.assign(details, rest);
    };
    const fetchRun: Fetch = (host) => slot.source.push({ ...input, files: call.files, onNotice }, host);
    if (input.dryRun) {
      const version = mappingVersionOf(slot);
      const jobs = await runDry(context.sync, call, dryPush(context, slot, fetchRun, warnings));
      return {
        ...reportOf(jobs, 'dry run', warnings),
        ...details,
        ...(withVersion && { version }),
        ...(withDigest && { digest: await digestOf(call.files) }),
      };
    }
    if (context.sources.pausedSince(source)) {
      throw new UsageError(`Source "${source}" is paused.`, { code: 'PAUSED', hint: `Run "source resume ${source}".` });
    }
    const { jobs, targets, run, waiting } = await showingProgress(context.activity, call, () =>
      realPush(context, slot, call, fetchRun, basedOn),
    );
    const held = waiting.length > 0 && heldItemOf(context.store.live(), source);
    const report = reportOf(jobs, targets, held ? [...warnings, describeWaiting(held)] : warnings);
    for (const { records } of held ? waiting : [])
      [report.received, report.held] = [report.received + records, report.held + records];
    return { ...report, ...details, run };
  },
});

/** Has the source stage a run through `host`. */
type Fetch = (host: FetchingHost) => Promise<void>;

async function realPush(context: PushContext, slot: SourceSlot, call: Call<CiDiff>, fetchRun: Fetch, basedOn?: string) {
  const { staging, sources, sync, unreadable, isDaemon } = context;
  const { name: source } = slot;
  const isPosted = slot.source.intake?.servesPushes ?? false;
  // A daemon consumes a channel all the time, so a push reports every run that took effect while it waited.
  const isConsumed = isDaemon && isChannelType(slot.type);
  const staged = new Map<Timestamp, CompleteRun>();
  let began = Infinity;
  const isOurs = (run: CompleteRun) => isConsumed || (isPosted ? run.end > began : staged.has(run.id));
  const host = sources.host(source, { onStaged: (run) => staged.set(run.id, run), onProgress: call.progress });
  const stage = () => {
    // The channel may have been deleted while this waited for its turn.
    sources.require(source);
    began = staging.latest;
    return isPosted && !isDaemon ? whileListening(context, () => fetchRun(host)) : fetchRun(host);
  };

  const [{ fetched, targets }, applied] = await sync.withAppliedRuns(source, async () => {
    const [fetched] = await Promise.allSettled([
      slot.mutex.runExclusive(async () => {
        requireMappingAsTried(slot, basedOn);
        return sources.errors.track(source, stage, { byHand: true });
      }),
    ]);
    if (fetched.status === 'rejected' && fetched.reason instanceof UsageError && staged.size === 0)
      throw fetched.reason;
    unreadable.retry(source);
    // Even if the source failed: what it did stage, and what a kill left undone, still goes out.
    await sync.catchUp();
    return { fetched, targets: await context.targets.deliverAll() };
  });
  if (!isDaemon) await sync.expireStaging();
  const ours = applied.filter(({ run }) => isOurs(run));
  const jobs = ours.map(({ job }) => job);
  if (!isDaemon) await context.figures.takeAfterPush();
  if (fetched.status === 'rejected') throw isPosted ? withAppliedCounts(fetched.reason, jobs) : fetched.reason;
  const stuck = unreadable.get(source);
  if (stuck) throw isOurs(stuck.run) ? stuck.error : waitsBehind(stuck.error);
  for (const { run } of ours) staged.delete(run.id);
  const waiting = [...staged.values()];
  return { jobs, targets, waiting, run: (waiting.at(-1) ?? ours.at(-1)?.run)?.id };
}

/** With no daemon to take the source's posts, the command does, at the daemon's address. */
async function whileListening(
  { config, listenForPosts }: Pick<Services, 'config' | 'listenForPosts'>,
  act: () => Promise<void>,
): Promise<void> {
  requireResolved(config, ([section, key]) => section === 'http' && key !== 'token');
  const listener = await listenForPosts();
  try {
    await act();
  } finally {
    await listener.close();
  }
}

function withAppliedCounts(error: unknown, jobs: readonly Job[]): unknown {
  if (jobs.length === 0 || !(error instanceof BridgeError)) return error;
  const { message, code, hint } = error;
  const applied = describeCounts(reportOf(jobs, {}));
  return new BridgeError(`${message} What did arrive has taken effect (${applied}).`, { code, hint, cause: error });
}

const waitsBehind = ({ message, code, hint }: BridgeError) =>
  new BridgeError(`This run is staged, and waits behind an earlier one: ${message}`, { code, hint });

function dryPush(
  { folder, staging, now, sources }: Pick<Services, 'folder' | 'staging' | 'now' | 'sources'>,
  slot: SourceSlot,
  fetchRun: Fetch,
  warnings: string[],
): SyncWork<Job[]> {
  const { name: source } = slot;
  return (context, state) =>
    withScratchStaging({ folder, staging, now }, async (scratch) => {
      const run = await nextRun(staging, source, state.source(source).cursor);
      const held = heldItemOf(state, source);
      if (held) warnings.push(`unless it is a snapshot that replaces the held one, ${describeWaiting(held)}`);
      else if (run) {
        const hint = `Mend the mapping, or give it up with "staging discard ${run.id}".`;
        throw new BridgeError(`A real run would wait behind run ${run.id}, which has not taken effect.`, {
          code: 'SOURCE_WAITS',
          hint,
        });
      }
      const host = sources.host(source, { ...context, staging: scratch });
      await slot.mutex.runExclusive(() => fetchRun(host));
      const jobs: Job[] = [];
      await takeStaged(context, {
        staging: scratch,
        after: 0,
        neverHolds: true,
        readerOf: () => slot.source.reader(),
        onRun: (_, job) => jobs.push(job),
        onUnreadable(_, error) {
          throw error.cause;
        },
      });
      return jobs;
    });
}
