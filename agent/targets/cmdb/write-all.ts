import { randomInt } from 'node:crypto';
import type { CiId } from '../../identity/types.js';
import { chunksOf, halvesOf, inParallel } from '../../support/batches.js';
import { HOUR } from '../../support/time.js';
import type { Context } from './context.js';
import type { BulkResult } from './driver.js';

/** One kind of write. A CMDB need not say which entry a result is for, so each kind has its own way to find out. */
export interface BulkWriter<Entry> {
  /** Sends one request, and returns with its result the entries that it does not prove to be done. */
  send(entries: Entry[]): Promise<{ result: BulkResult; open: Entry[] }>;
  /** Looks at the CMDB, and returns the entries that are really still to do. */
  lookUp(attempts: Attempt<Entry>[]): Promise<Set<Entry>>;
  refuse(entry: Entry, reason: string): void;
  ciOf(entry: Entry): CiId;
}

interface Request<Entry> {
  entries: Entry[];
  /** How often these entries went without a verdict before. */
  lostAnswers: number;
}

export interface Attempt<Entry> extends Request<Entry> {
  result: BulkResult;
  open: Entry[];
}

/** True if the CMDB gave a verdict on every entry, so that nothing happened beyond what it reports. */
export const isAccountedFor = ({ entries, result }: Pick<Attempt<unknown>, 'entries' | 'result'>): boolean =>
  result.entries.length === entries.length;

const MAX_LOST_ANSWERS = 3;
/** If this many entries, taken at random and sent alone, all get HTTP 500, the fault is not theirs. */
const PROBES = 3;

const hasCrashed = ({ result, open }: Attempt<unknown>): boolean =>
  result.lost?.error.status === 500 && open.length > 0;

/**
 * Writes in overlapping requests until each entry is done or refused. A request that fails as a whole is halved,
 * until the entry at fault stands alone. Nothing is sent again without a look at the CMDB first.
 */
export async function writeAll<Entry>(
  context: Context,
  lists: Iterable<Entry[]>,
  writer: BulkWriter<Entry>,
): Promise<void> {
  const send = async (requests: Request<Entry>[]): Promise<Attempt<Entry>[]> => {
    const attempts = await inParallel(requests, context.settings.concurrency, async (request) => ({
      ...request,
      ...(await writer.send(request.entries)),
    }));
    const unfinished = attempts.filter(({ open }) => open.length > 0);
    const toDo = unfinished.length > 0 ? await writer.lookUp(unfinished) : new Set();
    const checked = attempts.map((attempt) => ({ ...attempt, open: attempt.open.filter((entry) => toDo.has(entry)) }));
    context.health.hasWritten ||= checked.some(({ entries, open }) => open.length < entries.length);
    return checked;
  };

  let requests = [...lists]
    .flatMap((list) => chunksOf(list, context.settings.batchSize))
    .map((entries) => ({ entries, lostAnswers: 0 }));
  let isUp = false;
  while (requests.length > 0) {
    let attempts = await send(requests);
    const crashed = attempts.filter(hasCrashed).flatMap(({ open }) => open);
    if (!isUp && crashed.length > PROBES && !crashed.every((entry) => hasChokedLong(context, writer.ciOf(entry)))) {
      const probed = new Set<Entry>();
      while (probed.size < PROBES) probed.add(crashed[randomInt(crashed.length)] as Entry);
      const probes = await send([...probed].map((entry) => ({ entries: [entry], lostAnswers: 1 })));
      if (probes.every(hasCrashed)) throw probes[0]?.result.lost?.error;
      isUp = true;
      attempts = [
        ...attempts.map((one) => ({ ...one, open: one.open.filter((entry) => !probed.has(entry)) })),
        ...probes,
      ];
    }
    requests = attempts.flatMap((attempt) => nextRequests(context, attempt, writer));
  }
}

function nextRequests<Entry>(
  context: Context,
  { entries, result, open, lostAnswers }: Attempt<Entry>,
  writer: BulkWriter<Entry>,
) {
  if (open.length === 0) return [];
  const split = (count: number) => halvesOf(open).map((half) => ({ entries: half, lostAnswers: count }));
  // HTTP 500 is also how a server chokes on one entry. Any other lost answer is the network's or the server's own.
  if (result.lost && result.lost.error.status !== 500) {
    if (lostAnswers + 1 >= MAX_LOST_ANSWERS) throw result.lost.error;
    return split(lostAnswers + 1);
  }
  if (result.lost && entries.length === 1 && lostAnswers === 0) return split(1);

  // An entry that collides is settled, and says nothing of those that are open.
  const failures = result.entries.filter(({ ok, collision }) => !ok && !collision);
  const reasonsByEntry = new Map(failures.map(({ position = -1, reason }) => [entries[position], reason]));
  const isAttributed = open.every((entry) => reasonsByEntry.has(entry));
  const reasons = new Set(failures.map(({ reason }) => reason));
  // Failures that name no entry can only be counted.
  const areNameless = failures.every(({ position }) => position === undefined);
  const othersWent =
    areNameless && open.length < entries.length && failures.length === open.length && reasons.size === 1;
  if (entries.length > 1 && !isAttributed && !othersWent) return split(0);
  for (const entry of open) {
    if (result.lost) context.health.choked.set(writer.ciOf(entry), result.lost.error);
    writer.refuse(
      entry,
      reasonsByEntry.get(entry) ?? failures[0]?.reason ?? result.reason ?? `${context.product} gave no reason.`,
    );
  }
  return [];
}

const chokedNote = (ci: CiId): string => `choked/${ci}`;

/** After so long, a CI that alone gets HTTP 500 no longer holds up the changes behind it. */
const MAX_CHOKING = HOUR;

const hasChokedLong = ({ ledger }: Context, ci: CiId): boolean =>
  Date.now() - (ledger.note<number>(chokedNote(ci)) ?? Infinity) > MAX_CHOKING;

/**
 * Ends a batch. CIs that got only HTTP 500 stay refused if other writes worked. Otherwise the server may be down, and
 * this throws, so that they stay in the outbox.
 */
export async function judgeChoked(context: Context, cis: readonly CiId[]): Promise<void> {
  const { ledger, health } = context;
  for (const ci of cis) {
    if (!health.choked.has(ci) && ledger.note(chokedNote(ci)) !== undefined) ledger.setNote(chokedNote(ci), undefined);
  }
  const doubtful = [...health.choked].filter(([ci]) => !hasChokedLong(context, ci));
  for (const [ci] of doubtful)
    ledger.setNote(chokedNote(ci), health.hasWritten ? 0 : (ledger.note(chokedNote(ci)) ?? Date.now()));
  if (health.hasWritten || !doubtful[0]) return;
  await ledger.commit();
  throw doubtful[0][1];
}
