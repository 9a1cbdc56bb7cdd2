import type { Timestamp } from '../../../staging/types.js';
import type { ClaimId, Revision } from '../../identity/types.js';
import { IdSet } from '../../state/id-set.js';
import type { DeletionRow, Objection } from '../../state/job.js';
import type { Event, LoggedJob, UndoLog, UndoPages } from '../../state/undo-log.js';
import { groupBy, inBatches } from '../../support/batches.js';
import { addTo, claimsIn, type FeedSets, feedsWith } from '../core/held-retirement.js';
import { BATCH_SIZE, type Step } from '../core/step.js';
import { LateRows } from '../ingest/late-rows.js';
import type { Mapped } from '../ingest/row-rules.js';
import type { AffectedKeys } from './affected-keys.js';
import {
  applyDeletion,
  applyRecord,
  begin,
  drop,
  isInStep,
  liveParts,
  type Moment,
  noteSaid,
  saidBy,
  type Timeline,
} from './timeline.js';

type EventOf<Kind> = Extract<Event, { kind: Kind }>;

/** A job of the log. One that does not count only tells what its successors repeat. */
type Turn = Moment & Mapped & { counts: boolean };

/**
 * Takes the affected keys' timelines through the undo log. Bitmaps of their ids tell which a repeat or a snapshot can
 * change, so that a run in which nothing happened to a key does not load its timeline.
 */
export class Retracing {
  /** By feed, the keys that a snapshot lacks and that the brake holds, with its latest reason. */
  readonly lacked: FeedSets = new Map();
  objection: Objection | undefined;
  /** By run, how many records it repeats that only a run which does not count has changed. */
  readonly repeats = new Map<Timestamp, number>();
  readonly #repeated = new IdSet();
  readonly #live: FeedSets = new Map();
  readonly #outOfStep = new IdSet();
  #listed: FeedSets = new Map();
  readonly #step: Step;
  readonly #source: string;
  readonly #keys: AffectedKeys;
  readonly #log: UndoLog;

  constructor(step: Step, source: string, keys: AffectedKeys) {
    this.#step = step;
    this.#source = source;
    this.#keys = keys;
    this.#log = step.state.undoLog(source);
  }

  async run(start: Revision, counts: (revision: Revision, job: LoggedJob) => boolean): Promise<void> {
    const { state, model, context, job: own } = this.#step;
    const { claims, retirement } = this.#log.jobs.require(start);
    await this.#change(this.#keys.ids, (timeline) => begin(timeline, claims[0]));
    for (const [feed, pages] of retirement?.feeds ?? [])
      for (const id of this.#affected(new IdSet(pages))) addTo(this.lacked, feed, id);
    this.objection = retirement?.objection;
    const base = { model, source: this.#source, removedAt: state.source(this.#source).removedAt };
    for await (const [revision, job] of this.#log.jobsFrom(start)) {
      const { version = '', feeds = [] } = job.run ?? {};
      const outputs = this.#log.outputs.get(version);
      await this.#take(job, { ...base, revision, at: job.at, version, feeds, outputs, counts: counts(revision, job) });
      context.onProgress?.({ stage: 'retracing', done: revision - start, total: own.revision - start });
    }
  }

  async #take({ run, replay }: LoggedJob, turn: Turn): Promise<void> {
    // The replay is done again afterwards.
    if (replay) return;
    this.#listed = new Map();
    if (turn.counts && run)
      for await (const page of this.#log.pagesOf('repeats', turn.revision)) await this.#repeat(page, run.id, turn);
    for await (const event of this.#log.pagesOf('events', turn.revision)) {
      if (event.kind === 'new') await this.#addNew(event, turn);
      else if (event.kind === 'rows' && run) await this.#applyRows(event, turn);
    }
    if (!turn.counts) return;
    const absent: FeedSets = new Map();
    for (const feed of run?.complete ?? [])
      absent.set(feed, (this.#live.get(feed) ?? new IdSet()).without(this.#listed.get(feed)));
    if (run?.objection) {
      for (const [feed, ids] of absent) for (const id of ids) addTo(this.lacked, feed, id);
      this.objection = run.objection;
    } else
      await this.#change(claimsIn(absent), (timeline, id) => drop(timeline, 'dropped', feedsWith(absent, id), turn));
    for await (const event of this.#log.pagesOf('events', turn.revision))
      if (event.kind === 'drop') await this.#drop(event, turn);
  }

  async #repeat({ feed, chunk, claims }: UndoPages['repeats'], run: Timestamp, turn: Turn): Promise<void> {
    const due = new Map<ClaimId, ClaimId>();
    for (const claim of claims) {
      const id = this.#list(feed, claim, turn);
      if (id === undefined) continue;
      if (this.#outOfStep.has(id)) due.set(id, claim);
      if (due.has(id)) this.#repeated.add(id);
      if (this.#repeated.has(id)) this.repeats.set(run, (this.repeats.get(run) ?? 0) + 1);
    }
    await this.#change(due.keys(), (timeline, id) => {
      const said = timeline.said.find((one) => one.feed === feed);
      if (said) applyRecord(timeline, said, { claim: due.get(id) ?? id, chunk }, turn);
    });
  }

  async #addNew({ feed, chunk, claims }: EventOf<'new'>, turn: Turn): Promise<void> {
    const made = new Map(
      claims.flatMap((claim) => [this.#list(feed, claim, turn) ?? []].flat().map((id) => [id, claim])),
    );
    await this.#change(made.keys(), (timeline, id) => {
      const image = timeline.images.find((one) => one.id === made.get(id));
      if (!image?.parts[0]) return;
      const said = saidBy(image.parts[0]);
      noteSaid(timeline, said);
      if (turn.counts) applyRecord(timeline, said, { claim: image.id, chunk }, turn);
    });
  }

  async #applyRows({ feed, origin, chunk, rows }: EventOf<'rows'>, turn: Turn): Promise<void> {
    const byKey = groupBy(rows, ({ claim }) => this.#list(feed, claim, turn) ?? 0);
    byKey.delete(0);
    for (const id of byKey.keys()) this.#repeated.delete(id);
    const late = new LateRows(this.#step, chunk);
    await this.#change(byKey.keys(), (timeline, id) => {
      for (const row of byKey.get(id) ?? []) {
        if (row.kind === 'rejected') continue;
        const { claim, position } = row;
        const said = row.kind === 'record' && { feed, digest: row.digest, report: JSON.parse(row.report) };
        if (said && !row.isIgnored) noteSaid(timeline, said);
        if (!turn.counts) continue;
        const outcome = said
          ? applyRecord(timeline, said, { claim, chunk, position }, turn)
          : applyDeletion(timeline, row as DeletionRow & { claim: ClaimId }, chunk, turn);
        const isNews = typeof outcome === 'object' ? !row.isIgnored : (outcome === 'late') !== late.has(row);
        if (isNews) timeline.corrections.push({ feed, origin, chunk, position, outcome });
      }
    });
  }

  /** An approval drops only what is still in question. */
  async #drop({ why, claims, feeds }: EventOf<'drop'>, turn: Turn): Promise<void> {
    const feedsOf = new Map(claims.map((claim, at) => [this.#keys.idFor(claim) ?? 0, feeds?.[at]]));
    feedsOf.delete(0);
    await this.#change(feedsOf.keys(), (timeline, id) =>
      drop(
        timeline,
        why,
        feedsOf.get(id)?.filter((feed) => this.lacked.get(feed)?.has(id)),
        turn,
      ),
    );
  }

  /** Notes that a feed has listed a claim, and gives the id of its key if that is affected. */
  #list(feed: string, claim: ClaimId, { counts }: Turn): ClaimId | undefined {
    const id = this.#keys.idFor(claim);
    if (id === undefined || !counts) return id;
    addTo(this.#listed, feed, id);
    this.lacked.get(feed)?.delete(id);
    return id;
  }

  #affected(claims: Iterable<ClaimId>): ClaimId[] {
    return [...claims].flatMap((claim) => this.#keys.idFor(claim) ?? []);
  }

  async #change(ids: Iterable<ClaimId>, change: (timeline: Timeline, id: ClaimId) => void): Promise<void> {
    const { timelines } = this.#keys;
    for (const batch of inBatches(ids, BATCH_SIZE)) {
      await timelines.prefetch(batch);
      for (const id of batch) {
        const timeline = timelines.require(id);
        change(timeline, id);
        timelines.put(id, timeline);
        const feeds = liveParts(timeline).map(({ feed }) => feed);
        for (const sets of [this.#live, this.lacked])
          for (const [feed, set] of sets) if (!feeds.includes(feed)) set.delete(id);
        for (const feed of feeds) addTo(this.#live, feed, id);
        if (isInStep(timeline)) this.#outOfStep.delete(id);
        else this.#outOfStep.add(id);
      }
      await this.#keys.pause();
    }
  }
}
