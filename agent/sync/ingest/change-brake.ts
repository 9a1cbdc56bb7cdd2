import { type CompleteRun, dateOf } from '../../../staging/types.js';
import { saysSomething, valuesAgree } from '../../identity/agreement.js';
import { type Claim, ownValue, type Report, sameValue, updatePart } from '../../identity/claim.js';
import { classNamed } from '../../identity/model.js';
import { type ClaimId, refText, type Value } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { Ingestion, RecordRow, RowBatch } from '../../state/job.js';
import type { AttributeChange, Burst } from '../../state/records.js';
import { inBatches } from '../../support/batches.js';
import { attempt } from '../../support/errors.js';
import { cut, plural } from '../../support/text.js';
import type { ChangeLimits } from '../core/context.js';
import { addTo, claimsIn, type FeedSets } from '../core/held-retirement.js';
import type { Step } from '../core/step.js';
import { ChangeTally } from './change-tally.js';
import { ClaimBatch } from './claim-batch.js';
import { isLateDeletion } from './late-rows.js';
import { judgeRecord, withValidTimes } from './row-rules.js';

const MAX_LISTED = 100;
const MAX_QUOTED = 60;

export interface MassChange {
  reason: string;
  records: string[];
  changes: AttributeChange[];
}

/**
 * Looks at the rows that a run has queued, before any is applied. Gives what is wrong if they would change stable values
 * on too many of a feed's records, or delete too many. Otherwise it gives what to remember of them, if anything.
 */
export async function checkChanges(
  step: Step,
  ingestion: Ingestion,
  run: CompleteRun,
  limits: ChangeLimits,
): Promise<{ massChange?: MassChange; burst?: Burst }> {
  const { source, knownRows = 0 } = ingestion;
  const window = run.snapshot ? undefined : limits.window;
  if (limits.percent === 100 || knownRows <= (window ? 0 : limits.moreThan)) return {};
  const survey = new Survey(step, ingestion);
  await survey.run();
  if (survey.changed.size + survey.deleted.size === 0) return {};

  const known = step.state.bursts.get(source);
  const earlier = known && window && run.stagedAt - dateOf(known.firstRun).getTime() <= window ? known : undefined;
  const [changed, deleted] = [joined(survey.changed, earlier?.changed), joined(survey.deleted, earlier?.deleted)];
  for (const [verb, own, all] of [
    ['delete', survey.deleted, deleted],
    ['change stable values of', survey.changed, changed],
  ] as const) {
    for (const [feed, { size }] of all) {
      if (size <= limits.moreThan || !own.has(feed)) continue;
      const listing = await step.state.listing(source, feed).load();
      const listed = listing.size + (deleted.get(feed)?.without(listing).size ?? 0);
      if (size * 100 <= listed * limits.percent) continue;
      const who = earlier ? `With the runs since ${earlier.firstRun}, which have taken effect, run` : 'Run';
      const where = step.state.source(source).feeds.length > 1 ? ` in "${feed}"` : '';
      const share = `${size.toLocaleString('en-US')} of its ${plural(listed, 'record')}${where}, more than ${limits.percent}%`;
      return { massChange: survey.describe(`${who} ${run.id} of ${source} would ${verb} ${share}, and is held.`) };
    }
  }
  const packed = (sets: FeedSets): Burst['changed'] => [...sets].map(([feed, set]) => [feed, set.toPages()]);
  return window
    ? { burst: { firstRun: earlier?.firstRun ?? run.id, changed: packed(changed), deleted: packed(deleted) } }
    : {};
}

function joined(own: FeedSets, earlier: Burst['changed'] = []): FeedSets {
  const sets: FeedSets = new Map(earlier.map(([feed, pages]) => [feed, new IdSet(structuredClone(pages))]));
  for (const [feed, claims] of own) for (const claim of claims) addTo(sets, feed, claim);
  return sets;
}

const quoted = (value: Value): string => (value === null ? 'nothing' : cut(JSON.stringify(value), MAX_QUOTED));

function describeChange({ attribute, records, examples, isShifted }: AttributeChange): string {
  const some = examples.map(({ record, from, to }) => `${record} from ${quoted(from)} to ${quoted(to)}`).join(', ');
  const shifted = ' The new values are the old ones of other rows, as when a column is shifted or sorted by itself.';
  return `${attribute} would change on ${plural(records, 'record')}, such as ${some}.${isShifted ? shifted : ''}`;
}

/** Compares each queued row with its claim. */
class Survey {
  readonly changed: FeedSets = new Map();
  readonly deleted: FeedSets = new Map();
  readonly #step: Step;
  readonly #ingestion: Ingestion;
  readonly #tallies = new Map<string, { tally: ChangeTally; claims: IdSet }>();

  constructor(step: Step, ingestion: Ingestion) {
    this.#step = step;
    this.#ingestion = ingestion;
  }

  async run(): Promise<void> {
    const { state, context } = this.#step;
    const claims = new ClaimBatch(this.#step, this.#ingestion.source);
    const { removedAt } = state.source(this.#ingestion.source);
    for await (const batch of this.#step.all('rows')) {
      context.signal.throwIfAborted();
      const rows = batch.rows.flatMap((row) =>
        row.kind === 'rejected' || (row.kind === 'record' && row.isNew) ? [] : row,
      );
      await claims.prefetch(rows.map(({ key }) => key));
      for (const row of rows) {
        const stored = claims.find(row.key);
        if (!stored || stored.gone) continue;
        const claim = withValidTimes(stored, removedAt);
        // A row on which the rules throw is set aside later, with its cause.
        if (row.kind === 'record') attempt(() => this.#record(claim, row, batch));
        else if (!isLateDeletion(row, claim.parts))
          for (const { feed } of claim.parts) addTo(this.deleted, feed, claim.id);
      }
      state.forgetReads();
      await context.giveWay();
    }
    for (const [feed, { size }] of this.deleted) if (size === 0) this.deleted.delete(feed);
  }

  describe(verdict: string): MassChange {
    const changes = [...this.#tallies]
      .map(([name, { tally }]) => tally.summary(name))
      .sort((a, b) => b.records - a.records);
    const refsOf = (ids: IdSet) => {
      const [first = []] = inBatches(ids, MAX_LISTED);
      return first.map((id: ClaimId) => refText(this.#step.state.claims.require(id)));
    };
    const deleted = claimsIn(this.deleted);
    const deletions = `It deletes ${plural(deleted.size, 'record')}, such as ${refsOf(deleted).slice(0, 3).join(', ')}.`;
    return {
      reason: [verdict, ...(deleted.size > 0 ? [deletions] : []), ...changes.map(describeChange)].join(' '),
      records: [...new Set([...refsOf(deleted), ...refsOf(claimsIn(this.changed))])],
      changes,
    };
  }

  #record(claim: Claim, row: RecordRow, { feed, chunk }: RowBatch): void {
    const { model } = this.#step;
    const { version, outputs } = this.#ingestion;
    const report: Report = JSON.parse(row.report);
    const wasDeleted = this.deleted.get(feed)?.has(claim.id);
    this.deleted.get(feed)?.delete(claim.id);
    const before = claim.parts.find((part) => part.feed === feed);
    if (!before) return;
    const after = updatePart(wasDeleted ? undefined : before, report, feed, [chunk, version], outputs);
    const ciClass = classNamed(model, before.class);
    const changes = [...ciClass.stable].flatMap((name) => {
      const [from, to = null] = [ownValue(before.attributes, name), ownValue(after.attributes, name)];
      if (sameValue(from, to) || !saysSomething(ciClass, name, from)) return [];
      return saysSomething(ciClass, name, to) && valuesAgree(ciClass, name, from, to) ? [] : { name, from, to };
    });
    const verdict = changes.length > 0 && judgeRecord(model, claim, report, feed);
    if (verdict !== 'same' && verdict !== 'another') return;
    addTo(this.changed, feed, claim.id);
    for (const { name, from, to } of changes) {
      const known = this.#tallies.get(name) ?? { tally: new ChangeTally(), claims: new IdSet() };
      this.#tallies.set(name, known);
      if (known.claims.add(claim.id)) known.tally.add(refText(claim), from, to);
    }
  }
}
