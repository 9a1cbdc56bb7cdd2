import { saysSomething, valuesAgree } from '../../identity/agreement.js';
import { type Claim, ownValue, type Part, type Report, sameValue, updatePart } from '../../identity/claim.js';
import { type CiClass, classNamed } from '../../identity/model.js';
import { isBefore } from '../../identity/reading.js';
import { type ClaimId, refText, type Value } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { DeletionRow, Ingestion, RecordRow, RowBatch } from '../../state/job.js';
import type { AttributeChange, HeldRun } from '../../state/records.js';
import { inBatches } from '../../support/batches.js';
import { fingerprintOf } from '../../support/digest.js';
import { attempt } from '../../support/errors.js';
import { cut, plural } from '../../support/text.js';
import { addTo, claimsIn, type FeedSets } from '../core/held-retirement.js';
import { isLostSince } from '../core/held-run.js';
import type { Step } from '../core/step.js';
import { departure } from '../core/write-claim.js';
import { ChangeTally } from './change-tally.js';
import { ClaimBatch } from './claim-batch.js';
import { isLateDeletion } from './late-rows.js';
import { judgeRecord, withValidTimes } from './row-rules.js';

const MAX_LISTED = 100;
const MAX_QUOTED = 60;
/** A kind of change, beside the attributes. */
export const DELETION = '(deletion)';

export interface MassChange extends Pick<HeldRun, 'kinds' | 'settles'> {
  item: { reason: string; records: string[]; changes: AttributeChange[] };
  /** Equal for two runs that make the same changes. */
  digest: number;
}

/** A record counts among all of its feed, and among those of its class there. */
const groupsOf = ({ feed, class: ciClass }: Part): [string, string] => [`\t${feed}`, `${ciClass}\t${feed}`];

/** A kind of change among the records of a group. */
export const kindIn = (group: string, kind: string): string => `${group}\t${kind}`;

export function parseGroup(group: string): { ciClass: string; feed: string } {
  const tab = group.indexOf('\t');
  return { ciClass: group.slice(0, tab), feed: group.slice(tab + 1) };
}

const quoted = (value: Value): string => (value === null ? 'nothing' : cut(JSON.stringify(value), MAX_QUOTED));

function describeChange({ attribute, records, examples, isShifted }: AttributeChange): string {
  const some = examples.map(({ record, from, to }) => `${record} from ${quoted(from)} to ${quoted(to)}`).join(', ');
  const shifted = ' The new values are the old ones of other rows, as when a column is shifted or sorted by itself.';
  return `${attribute} would change on ${plural(records, 'record')}, such as ${some}.${isShifted ? shifted : ''}`;
}

/** The stable values that a record would lose. Software is identified within its host, so that is one. */
function lossesOf(ciClass: CiClass, before: Part, after: Part): { name: string; from: Value; to: Value }[] {
  const values = [...ciClass.stable].flatMap((name) => {
    const [from, to = null] = [ownValue(before.attributes, name), ownValue(after.attributes, name)];
    if (sameValue(from, to) || !saysSomething(ciClass, name, from)) return [];
    return saysSomething(ciClass, name, to) && valuesAgree(ciClass, name, from, to) ? [] : { name, from, to };
  });
  const { within: name = '' } = ciClass;
  const [hosts = [], newHosts = []] = [before, after].map(({ relations }) => ownValue(relations, name));
  const [from, to = null] = [hosts[0], newHosts[0]];
  return from === undefined || hosts.some((host) => newHosts.includes(host)) ? values : [...values, { name, from, to }];
}

/** Compares each row that a run has queued with its claim. */
export class Survey {
  /** By group. */
  readonly changed: FeedSets = new Map();
  readonly deleted: FeedSets = new Map();
  /** The changed ones again, by attribute. */
  readonly kinds: FeedSets = new Map();
  /** Those of them that came after the revision `youngAfter`. */
  readonly young = new IdSet();
  /** By feed, the claims that earlier runs of the burst have deleted, and that this one brings back. */
  readonly returned: FeedSets = new Map();
  hasApprovedDeletions = false;
  readonly #step: Step;
  readonly #ingestion: Ingestion;
  readonly #approved: readonly string[];
  readonly #tallies = new Map<string, ChangeTally>();
  /** The time of each claim's newest dated deletion in this run, which makes older records late. */
  readonly #deletedAt = new Map<ClaimId, number>();
  /** By feed, the claims that are deleted and not yet brought back, approved or not. */
  readonly #ended: FeedSets = new Map();
  readonly #endedEarlier = new IdSet();
  #digest = 0;

  /** It overlooks the `approved` kinds of change. */
  constructor(step: Step, ingestion: Ingestion, approved: readonly string[]) {
    this.#step = step;
    this.#ingestion = ingestion;
    this.#approved = approved;
  }

  async run(youngAfter: number): Promise<void> {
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
        if (!stored) continue;
        if (stored.gone) {
          if (!isLostSince(stored, youngAfter)) continue;
          if (this.#endedEarlier.add(stored.id)) this.#end(stored);
        }
        if (stored.born > youngAfter) this.young.add(stored.id);
        const claim = withValidTimes(stored, removedAt);
        // A row on which the rules throw is set aside later, with its cause.
        if (row.kind === 'record') attempt(() => this.#record(claim, row, batch));
        else this.#deletion(claim, row);
      }
      state.forgetReads();
      await context.giveWay();
    }
    for (const [group, { size }] of this.deleted) if (size === 0) this.deleted.delete(group);
  }

  describe(verdict: string): Pick<MassChange, 'item' | 'digest'> {
    const changes = [...this.#tallies]
      .map(([name, tally]) => tally.summary(name))
      .sort((a, b) => b.records - a.records);
    const refsOf = (ids: IdSet) => {
      const [first = []] = inBatches(ids, MAX_LISTED);
      return first.map((id) => refText(this.#step.state.claims.require(id)));
    };
    const deleted = claimsIn(this.deleted);
    const deletions = `This run deletes ${plural(deleted.size, 'record')}, such as ${refsOf(deleted).slice(0, 3).join(', ')}.`;
    const item = {
      reason: [verdict, ...(deleted.size > 0 ? [deletions] : []), ...changes.map(describeChange)].join(' '),
      records: [...new Set([...refsOf(deleted), ...refsOf(claimsIn(this.changed))])],
      changes,
    };
    const digest = this.#digest ^ fingerprintOf(JSON.stringify([...deleted])).low;
    return { item, digest };
  }

  #isApproved(part: Part, kind: string): boolean {
    return this.#approved.length > 0 && this.#approved.includes(kindIn(groupsOf(part)[1], kind));
  }

  #end({ id, parts }: Claim): void {
    for (const { feed } of parts) addTo(this.#ended, feed, id);
  }

  #deletion(claim: Claim, row: DeletionRow): void {
    const { id, parts } = claim;
    if (isLateDeletion(row, parts)) return;
    this.#end(claim);
    // A deletion ends the key in all feeds, and so does its approval.
    const live = claim.gone ? [] : parts;
    const isApproved = live.some((part) => this.#isApproved(part, DELETION));
    this.hasApprovedDeletions ||= isApproved;
    const counted = isApproved ? [] : live;
    for (const group of counted.flatMap(groupsOf)) addTo(this.deleted, group, id);
    if (row.observedAt !== undefined)
      this.#deletedAt.set(id, Math.max(row.observedAt, this.#deletedAt.get(id) ?? -Infinity));
  }

  #record(claim: Claim, row: RecordRow, { feed, chunk }: RowBatch): void {
    const { model } = this.#step;
    const { version, outputs } = this.#ingestion;
    const before = claim.parts.find((part) => part.feed === feed);
    if (!before) return;
    const report: Report = JSON.parse(row.report);
    const groups = groupsOf(before);
    const wasDeleted = this.#ended.get(feed)?.has(claim.id);
    const after = updatePart(wasDeleted ? undefined : before, report, feed, [chunk, version], outputs);
    const losses = lossesOf(classNamed(model, before.class), before, after).filter(
      ({ name }) => !this.#isApproved(before, name),
    );
    if (!wasDeleted && losses.length === 0) return;
    const known = { ...claim, gone: wasDeleted ? departure(this.#step, 'deleted') : undefined };
    const verdict = judgeRecord(model, known, report, feed);
    if (verdict !== 'same' && verdict !== 'another') return;
    if (isBefore(report.observedAt, [this.#deletedAt.get(claim.id)])) return;
    this.#ended.get(feed)?.delete(claim.id);
    if (claim.gone) addTo(this.returned, feed, claim.id);
    for (const group of groups) this.deleted.get(group)?.delete(claim.id);
    for (const { name, from, to } of losses) {
      for (const group of groups) addTo(this.changed, group, claim.id);
      if (this.kinds.get(name)?.has(claim.id)) continue;
      addTo(this.kinds, name, claim.id);
      const tally = this.#tallies.get(name) ?? new ChangeTally();
      this.#tallies.set(name, tally);
      tally.add(refText(claim), from, to);
      this.#digest ^= fingerprintOf(JSON.stringify([claim.id, name, to])).low;
    }
  }
}
