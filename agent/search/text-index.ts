import { setImmediate } from 'node:timers/promises';
import { Mutex } from '../../staging/mutex.js';
import { type Claim, classNameOf } from '../identity/claim.js';
import type { Decision } from '../identity/decision.js';
import type { Model } from '../identity/model.js';
import { withNormalValues } from '../identity/normalise.js';
import type { ClaimId, Revision, Value } from '../identity/types.js';
import { appliedModel } from '../state/applied-model.js';
import { IdSet } from '../state/id-set.js';
import type { State } from '../state/state.js';
import { inBatches, range, readingAhead } from '../support/batches.js';
import { foldText } from '../support/text.js';
import { SearchableText } from './searchable-text.js';

const CLAIMS_PER_PAGE = 64;
const PAGES_AT_ONCE = 4;

const pageOf = (claim: ClaimId): number => Math.floor(claim / CLAIMS_PER_PAGE);

const claimsIn = (page: number): ClaimId[] => [...range(page * CLAIMS_PER_PAGE, (page + 1) * CLAIMS_PER_PAGE - 1)];

function addTexts(texts: Set<string>, value: Value): void {
  if (typeof value !== 'object') texts.add(`${value}`);
  else if (value) for (const part of Object.values(value)) addTexts(texts, part);
}

/** Adds its key, and all its values as they were given and in their normal spelling. */
function addTextsOf(texts: Set<string>, model: Model, claim: Claim): void {
  const ciClass = model.classes.get(classNameOf(claim) ?? '');
  if (!ciClass) return;
  texts.add(claim.key);
  for (const { attributes } of claim.parts) {
    const normal = withNormalValues(ciClass, attributes);
    addTexts(texts, normal === attributes ? attributes : [attributes, normal]);
  }
}

/** One text a line, with a line break before the first, so that a whole value can be looked for too. */
export const asLines = (texts: Iterable<string>): string =>
  foldText(`\n${Array.from(texts, (text) => text.replaceAll('\n', ' ')).join('\n')}\n`);

/** What a search looks through for these claims. `decisionsOn` gives those among which a claim's pins are. */
export function linesOfClaims(
  model: Model,
  claims: readonly (Claim | undefined)[],
  decisionsOn: (claim: ClaimId) => readonly Decision[],
): string {
  const texts = new Set<string>();
  for (const claim of claims) {
    if (!claim) continue;
    addTextsOf(texts, model, claim);
    for (const decision of decisionsOn(claim.id)) if (decision.kind === 'pin') addTexts(texts, decision.value);
  }
  return asLines(texts);
}

/**
 * The distinct values of every 64 claims, as one text each. It says which claims are worth reading, and may name too
 * many. It lives in memory and is made from the store, so a run only notes which pages it has outdated.
 */
export class TextIndex {
  /** A page whose claims have all been freed has no text. */
  readonly #pages = new Map<number, SearchableText>();
  #indexed = { model: '', revision: 0, claims: 0, decisions: 0 };
  /** Every pin that was ever made, by the claim that it names. */
  readonly #pins = new Map<ClaimId, Decision[]>();
  /** By job, the pages in which it has rewritten claims. A job that is under way is in no reader's view yet. */
  readonly #outdated = new Map<Revision, IdSet>();
  readonly #mutex = new Mutex();
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  noteRewritten(claim: ClaimId, revision: Revision): void {
    const pages = this.#outdated.get(revision) ?? new IdSet();
    this.#outdated.set(revision, pages);
    pages.add(pageOf(claim));
  }

  /** Takes in what the jobs up to `state` have written. */
  catchUp(state: State): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const { claims, revision, decisions } = state.totals;
      // An older view must not put back what a newer one has replaced.
      if (revision < this.#indexed.revision || claims === 0) return;
      const model = appliedModel(state);
      const jobs = [...this.#outdated.keys()].filter((job) => job <= revision);
      const due = new IdSet();
      for (const job of jobs) for (const page of this.#outdated.get(job) ?? []) due.add(page);
      for (const claim of await this.#readNewPins(state)) due.add(pageOf(claim));
      // Another model may have other normal spellings.
      const known = model.fingerprint === this.#indexed.model ? this.#indexed.claims : 0;
      for (const claim of state.claimIds(known + 1)) due.add(pageOf(claim));
      await this.#readPages(state, model, due);
      for (const job of jobs) this.#outdated.delete(job);
      this.#indexed = { model: model.fingerprint, revision, claims, decisions };
    });
  }

  mayBePinned(claim: ClaimId): boolean {
    return this.#pins.has(claim);
  }

  /** From a claim on, page by page, the claims that may have this text in their lines, or are among `others`. */
  *candidates(text: string, from: ClaimId, others: Iterable<ClaimId> = []): Generator<ClaimId[]> {
    const wanted = Buffer.from(text);
    const otherPages = new Set(Array.from(others, pageOf));
    const last = pageOf(this.#indexed.claims);
    for (let page = pageOf(from); page <= last; page++) {
      if (otherPages.has(page) || this.#pages.get(page)?.includes(wanted))
        yield claimsIn(page).filter((id) => id >= from);
    }
  }

  /** Gives the claims that they name. */
  async #readNewPins(state: State): Promise<ClaimId[]> {
    const pinned: ClaimId[] = [];
    if (state.totals.decisions === this.#indexed.decisions) return pinned;
    for await (const [, decision] of state.decisions.entries({ from: this.#indexed.decisions + 1 })) {
      if (decision.kind !== 'pin') continue;
      this.#pins.set(decision.claim, [...(this.#pins.get(decision.claim) ?? []), decision]);
      pinned.push(decision.claim);
    }
    return pinned;
  }

  async #readPages(state: State, model: Model, due: IdSet): Promise<void> {
    const load = async (pages: number[]) => ({ pages, claims: await state.claims.peekMany(pages.flatMap(claimsIn)) });
    for await (const { pages, claims } of readingAhead(inBatches(due, PAGES_AT_ONCE), load)) {
      for (const [at, page] of pages.entries()) {
        const own = claims.slice(at * CLAIMS_PER_PAGE, (at + 1) * CLAIMS_PER_PAGE);
        if (!own.some(Boolean)) this.#pages.delete(page);
        else this.#pages.set(page, new SearchableText(linesOfClaims(model, own, (id) => this.#pins.get(id) ?? [])));
      }
      await setImmediate();
      this.#signal.throwIfAborted();
    }
  }
}
