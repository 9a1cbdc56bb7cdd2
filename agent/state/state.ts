import { sortable } from '../../staging/open-level.js';
import type { Timestamp } from '../../staging/types.js';
import type { Claim } from '../identity/claim.js';
import type { Decision } from '../identity/decision.js';
import { attributesAlone } from '../identity/merge.js';
import type { Model } from '../identity/model.js';
import type { CiId, ClaimId, RecordRef, Revision } from '../identity/types.js';
import { appliedModel } from './applied-model.js';
import { Cis } from './cis.js';
import { CI_CODEC, CLAIM_CODEC, ROWS_CODEC } from './codecs.js';
import { History } from './history.js';
import { Holders } from './holders.js';
import { type Page, StoredIdSet } from './id-set.js';
import type { Draft, Job, QueueName, Work } from './job.js';
import { PagedTable } from './paged-table.js';
import { Postings } from './postings.js';
import { WORK } from './read-view.js';
import type * as records from './records.js';
import { type Table, Tables } from './table.js';
import { idKey } from './table-cache.js';
import { UndoLog } from './undo-log.js';

const SIGHTINGS_PER_PAGE = 256;
/** The index is rewritten once this share of its postings counts no more. */
const MAX_DEAD_SHARE = 0.25;
/** The pages of two million ids, in 16 MB. */
const PAGES_KEPT = 8192;

/** Nearly every placement is just its CI. */
const PLACEMENTS = {
  pack: (placement: records.Placement) =>
    placement.items || placement.decisions || placement.left ? placement : (placement.ci ?? placement),
  unpack: (packed: records.Placement | CiId): records.Placement =>
    typeof packed === 'number' ? { ci: packed } : packed,
};

/** Sorts after every revision. */
const LAST_OF_WORK = '~';

const pairKey = ([first, second]: [number, number]): string => `${idKey(first)}/${idKey(second)}`;

export const outboxKey = (revision: Revision, page: number): string => pairKey([revision, page]);

/**
 * One transaction on the store, and the only place that knows its key layout. Names of sources and targets hold no
 * slash, so they can start a key. The most used prefixes are one letter long.
 */
export class State extends Tables {
  readonly #singles = this.named<unknown>('meta/');
  readonly #sightings = this.numbered<Timestamp[]>('s/');
  readonly #listings = new Map<string, Map<string, StoredIdSet>>();

  #parsedModel: Model | undefined;

  readonly keys = this.keyed<RecordRef, records.KeyEntry>('k/', ({ source, key }) => `${source}/${key}`);
  readonly claims = this.numbered<Claim>('c/', { codec: CLAIM_CODEC });
  readonly placements = new PagedTable<records.Placement, records.Placement | CiId>(
    this.numbered('p/', { kept: PAGES_KEPT }),
    PLACEMENTS,
  );
  readonly cis: Cis = new Cis({
    entries: this.numbered('i/', { codec: CI_CODEC }),
    withEntry: new StoredIdSet(this.numbered<Page>('has-i/', { kept: PAGES_KEPT })),
    freed: new StoredIdSet(this.numbered<Page>('freed-i/', { kept: PAGES_KEPT })),
    origins: new PagedTable(this.numbered('o/', { kept: PAGES_KEPT })),
    jobTimes: this.numbered('moment/'),
    claims: this.claims,
    attributesOf: (claim) => attributesAlone(this.#appliedModel(), claim),
    count: () => this.totals.cis,
  });
  readonly history = new History({
    changes: this.keyed('change/', pairKey),
    causes: this.numbered('cause/'),
    start: this.named('meta/'),
  });
  /** The ids of the claims that have been deleted for good. */
  readonly freedClaims = new StoredIdSet(this.numbered<Page>('freed-c/', { kept: PAGES_KEPT }));
  readonly #postings = new Postings(this.transaction.source.postings, this.named('marks/'), (generation) =>
    this.numbered(generation % 2 === 0 ? 'm/' : 'm-odd/'),
  );
  /** By identifier value. */
  readonly holders = this.#holders(1, 'v/', 'v-page/');
  /** The repeated values whose holders are one thing in each source, by index key. */
  readonly ofOneThing = this.named<true>('one/');
  /** By the `source:key` that their relations point at. */
  readonly referrers = this.#holders(2, 'r/', 'r-page/');
  readonly held = new StoredIdSet(this.numbered<Page>('held/'));
  readonly review = this.named<records.ReviewItem>('review/');
  /** By the id of its review item. */
  readonly failedWork = this.named<records.FailedWork>('failed/');
  /** The decision that dismissed a review item. */
  readonly dismissals = this.named<number>('dismissal/');
  readonly decisions = this.numbered<Decision>('decision/');
  readonly expiries = this.keyed<[at: number, ci: CiId], CiId>('expiry/', ([at, ci]) => `${sortable(at)}/${idKey(ci)}`);
  /** The rows of a chunk that came too late, which a replay must pass over as well. */
  readonly lateRows = this.keyed<Timestamp, string[]>('late/', sortable);
  /** The positions of a chunk's rows that were rejected when its run took effect. */
  readonly rejectedRows = this.keyed<Timestamp, string[]>('rejected/', sortable);
  /** By the run's id. */
  readonly effects = this.keyed<Timestamp, records.RunEffect>('effect/', sortable);
  /** The CIs that a run created or changed, in pages from 0. One whose changes cancelled out may be among them. */
  readonly changedByRun = this.keyed<[run: Timestamp, page: number], CiId[]>(
    'effect-cis/',
    ([run, page]) => `${sortable(run)}/${idKey(page)}`,
  );
  /** By an id that sorts among those of the runs. */
  readonly reworks = this.keyed<Timestamp, records.Rework>('rework/', sortable);
  /** `number` counts the rejections of the job. */
  readonly rejectionCauses = this.keyed<[chunk: Timestamp, job: Revision, number: number], records.RejectionCause>(
    'rejection-cause/',
    ([chunk, ...rest]) => `${sortable(chunk)}/${pairKey(rest)}`,
  );
  readonly sources = this.named<records.SourceProgress>('source/');
  readonly retirements = this.named<records.HeldRetirement>('retirement/');
  /** By source. */
  readonly heldRuns = this.named<records.HeldRun>('held-run/');
  readonly bursts = this.named<records.Burst[]>('burst/');
  /** The runs behind a source's cursor that do not count, by their ids. */
  readonly voidRuns = this.keyed<Timestamp, records.VoidRun>('void-run/', sortable);
  readonly sourceFailures = this.named<records.LastError>('source-failure/');
  /** By source. One whose run waits no more means nothing. */
  readonly readFailures = this.named<records.ReadFailure>('read-failure/');
  /** Since when. */
  readonly sourcePauses = this.named<number>('source-pause/');
  readonly channels = this.named<records.ChannelRecord>('channel/');
  readonly targets = this.named<records.TargetRecord>('target/');
  readonly targetFailures = this.named<records.LastError>('target-failure/');

  get totals(): records.Totals {
    const none = { revision: 0, claims: 0, cis: 0, decisions: 0, active: 0, missing: 0, held: 0 };
    return (this.#singles.get('totals') as records.Totals | undefined) ?? none;
  }

  set totals(totals: records.Totals) {
    this.#singles.put('totals', totals);
  }

  get job(): Job | undefined {
    return this.#singles.get('job') as Job | undefined;
  }

  set job(job: Job | undefined) {
    this.#singles.put('job', job);
  }

  /** The XML of the model in force. */
  get model(): string | undefined {
    return this.#singles.get('model') as string | undefined;
  }

  set model(document: string) {
    this.#singles.put('model', document);
  }

  /** When long-missing CIs were last looked for. */
  get freedAt(): number {
    return (this.#singles.get('freed-at') as number | undefined) ?? 0;
  }

  set freedAt(time: number) {
    this.#singles.put('freed-at', time);
  }

  get standings(): records.Standings {
    return (this.#singles.get('standings') as records.Standings | undefined) ?? [];
  }

  set standings(standings: records.Standings) {
    this.#singles.put('standings', standings);
  }

  /** Optional, but the first look-up would otherwise hold everything up while it reads the index into memory. */
  loadIndex(): Promise<void> {
    return this.#postings.load();
  }

  /** Rewrites the index without its dead postings, once there are enough of them. True if it did. No job may be under way. */
  async compactIndex(keysOf: (claim: ClaimId) => string[], pause: () => Promise<void>): Promise<boolean> {
    if (this.#postings.deadShare < MAX_DEAD_SHARE) return false;
    await this.#postings.rewrite(
      (keep) => Holders.livePostings([this.holders, this.referrers], keep, keysOf, pause),
      () => this.commit(),
    );
    return true;
  }

  /** Of the claims that have not been freed, rising. */
  claimIds(from = 1): Iterable<ClaimId> {
    return this.freedClaims.othersIn(from, this.totals.claims);
  }

  source(name: string): records.SourceProgress {
    return this.sources.get(name) ?? { cursor: 0, feeds: [] };
  }

  claimIdOf(ref: RecordRef): ClaimId | undefined {
    return this.keys.get(ref)?.[0];
  }

  /** The CI that a key stands for, whether its claim is live or gone. */
  ciIdOf(ref: RecordRef): CiId | undefined {
    const claim = this.claimIdOf(ref);
    return claim === undefined ? undefined : this.placements.get(claim)?.ci;
  }

  /** Rule 2: true if one source gives the value to different things. */
  isShared(indexKey: string): boolean {
    return this.holders.isRepeated(indexKey) && !this.ofOneThing.get(indexKey);
  }

  /** The live claims that a feed lists. */
  listing(source: string, feed: string): StoredIdSet {
    const feeds = this.#listings.get(source) ?? new Map<string, StoredIdSet>();
    const known = feeds.get(feed);
    if (known) return known;
    const listing = new StoredIdSet(this.numbered<Page>(`listing/${source}/${encodeURIComponent(feed)}/`));
    this.#listings.set(source, feeds.set(feed, listing));
    return listing;
  }

  /** The end of the latest run that listed a claim. Kept apart from it, so that an unchanged claim is never rewritten. */
  lastSeen(claim: ClaimId): Timestamp {
    return this.#sightings.get(Math.floor(claim / SIGHTINGS_PER_PAGE))?.[claim % SIGHTINGS_PER_PAGE] ?? 0;
  }

  /** Every claim that has an observation time, and perhaps some others, in batches that may be empty. */
  datedClaims(): AsyncGenerator<Claim[]> {
    return this.claims.containing('"observedAt":');
  }

  /** The decisions in force that name any of the claims. */
  decisionsOn(claims: Iterable<ClaimId>): Decision[] {
    const ids = new Set([...claims].flatMap((claim) => this.placements.get(claim)?.decisions ?? []));
    return [...ids].map((id) => this.decisions.require(id));
  }

  /** `claims` should be sorted, so that each page is fetched once. */
  markSeen(claims: Iterable<ClaimId>, end: Timestamp): void {
    let [number, page] = [-1, [0]];
    for (const claim of claims) {
      if (Math.floor(claim / SIGHTINGS_PER_PAGE) !== number) {
        number = Math.floor(claim / SIGHTINGS_PER_PAGE);
        page = this.#sightings.get(number) ?? new Array(SIGHTINGS_PER_PAGE).fill(0);
        this.#sightings.put(number, page);
      }
      page[claim % SIGHTINGS_PER_PAGE] = Math.max(page[claim % SIGHTINGS_PER_PAGE] ?? 0, end);
    }
  }

  forgetSighting(claim: ClaimId): void {
    const number = Math.floor(claim / SIGHTINGS_PER_PAGE);
    const page = this.#sightings.get(number)?.with(claim % SIGHTINGS_PER_PAGE, 0);
    this.#sightings.put(number, page?.some(Boolean) ? page : undefined);
  }

  undoLog(source: string): UndoLog {
    return new UndoLog({
      jobs: this.numbered(`undo/${source}/job/`),
      outputs: this.named(`undo/${source}/outputs/`),
      pages: (kind) => this.keyed(`undo/${source}/${kind}/`, pairKey),
    });
  }

  /** By the id of their review items. */
  rejections(source: string): Table<string, records.Rejection> {
    return this.named(`rejection/${source}/`);
  }

  sourceNotes(source: string): Table<string, unknown> {
    return this.named(`source-note/${source}/`);
  }

  /** By `outboxKey`. */
  outbox(target: string): Table<string, records.OutboxPage> {
    return this.named(`outbox/${target}/`);
  }

  bindings<T>(target: string, paged = false): Pick<Table<CiId, T>, 'get' | 'put' | 'prefetch'> {
    return paged ? new PagedTable<T>(this.numbered(`b-page/${target}/`)) : this.unpagedBindings<T>(target);
  }

  unpagedBindings<T>(target: string): Table<CiId, T> {
    return this.numbered(`b/${target}/`);
  }

  postponed(target: string): Table<CiId, records.Postponed> {
    return this.numbered(`postponed/${target}/`);
  }

  targetNotes(target: string): Table<string, unknown> {
    return this.named(`n/${target}/`);
  }

  /** Each job works under a prefix of its own, so that no scan wades through what earlier ones deleted. */
  queue<Q extends QueueName>(revision: Revision, name: Q): Table<number, Work[Q]> {
    return this.numbered(`${WORK}${idKey(revision)}/${name}/`, name === 'rows' ? { codec: ROWS_CODEC } : {});
  }

  /** By key. */
  drafts(revision: Revision): Table<string, Draft> {
    return this.named(`${WORK}${idKey(revision)}/draft/`);
  }

  /** For a revert: by the id of each key's present claim. */
  timelines<Timeline>(revision: Revision): Table<ClaimId, Timeline> {
    return this.numbered(`${WORK}${idKey(revision)}/timeline/`);
  }

  /** For a revert: the claims that it has put back in a CI. */
  putBack(revision: Revision): StoredIdSet {
    return new StoredIdSet(this.numbered<Page>(`${WORK}${idKey(revision)}/put-back/`));
  }

  /** For a replay: the end of the latest run with a good alert, by the id that its rejection would have. */
  goodAlerts(revision: Revision): Table<string, Timestamp> {
    return this.named(`${WORK}${idKey(revision)}/alert/`);
  }

  replayedChunks(revision: Revision): Table<Timestamp, [order: number, isWhole: boolean]> {
    return this.keyed(`${WORK}${idKey(revision)}/chunk/`, sortable);
  }

  /** For a replay after an edit: where a chunk has records, and of which families. */
  recordRows(revision: Revision): Table<Timestamp, string> {
    return this.keyed(`${WORK}${idKey(revision)}/records/`, sortable);
  }

  /** For a replay after an edit: the claims whose record has turned up under another key. */
  rekeyed(revision: Revision): StoredIdSet {
    return new StoredIdSet(this.numbered<Page>(`${WORK}${idKey(revision)}/rekeyed/`));
  }

  /** The claims that this job has joined to a CI before their run was fully indexed. */
  joinedEarly(revision: Revision): StoredIdSet {
    return new StoredIdSet(this.numbered<Page>(`${WORK}${idKey(revision)}/early/`));
  }

  /** Goes into the first commit of a job. */
  noteWork(revision: Revision): void {
    this.named(WORK).put(LAST_OF_WORK, revision);
    // LevelDB ends a scan only at a live key. This one keeps other scans out of all that jobs have deleted.
    this.named('').put('work', true);
  }

  /** Deletes the work of the latest job, if any is left. The note of it goes last, so a kill leaves nothing for good. */
  async clearWork(): Promise<void> {
    const work = this.named<Revision>(WORK);
    const revision = work.peek(LAST_OF_WORK);
    if (revision !== undefined) await work.clear({ from: idKey(revision) });
  }

  /** Another transaction on the same store, with nothing read or written yet. */
  fresh(): State {
    return new State(this.transaction.source);
  }

  override commit(): Promise<void> {
    this.#postings.save();
    return super.commit();
  }

  /** Resolves once all commits so far have landed, and rejects if one has failed. */
  landed(): Promise<void> {
    return this.transaction.landed();
  }

  #appliedModel(): Model {
    if (!this.#parsedModel || this.#parsedModel.document !== this.model) this.#parsedModel = appliedModel(this);
    return this.#parsedModel;
  }

  #holders(seed: number, entries: string, pages: string): Holders {
    return new Holders({ postings: this.#postings, seed, entries: this.named(entries), pages: this.named(pages) });
  }
}
