import { inBatches, range } from '../support/batches.js';
import type { Fingerprint } from '../support/digest.js';
import { PostingLog, type PostingLogs } from './posting-log.js';
import type { Table } from './table.js';

const POSTINGS_PER_PAGE = 256;
const PAGES_PER_READ = 128;
/** So many are looked at between two pauses. */
const SLICE = 32_768;

/** How much of which log counts, and the names that its slot numbers stand for. */
export interface PostingsHead {
  length: number;
  slots: string[];
  /** How often the log has been compacted. */
  generation?: number;
  /** About how many of its postings count no more. */
  dead?: number;
}

export type Visitor = (fingerprint: Fingerprint, claim: number, slot: number) => void;

const pageOf = (position: number): number => Math.floor(position / POSTINGS_PER_PAGE);

/** One transaction's view of the log of postings. The log is stored in pages, and read into memory when first needed. */
export class Postings {
  readonly #logs: PostingLogs;
  readonly #heads: Table<string, PostingsHead>;
  readonly #pagesOf: (generation: number) => Table<number, string>;
  #known: { head: PostingsHead; log: PostingLog; pages: Table<number, string> } | undefined;
  #firstUnsaved: number | undefined;

  constructor(
    logs: PostingLogs,
    heads: Table<string, PostingsHead>,
    pagesOf: (generation: number) => Table<number, string>,
  ) {
    this.#logs = logs;
    this.#heads = heads;
    this.#pagesOf = pagesOf;
  }

  async load(): Promise<void> {
    for (const numbers of inBatches(this.#missingPages(), PAGES_PER_READ)) {
      const pages = await this.#current.pages.peekMany(numbers);
      for (const [at, number] of numbers.entries()) this.#take(number, pages[at]);
    }
  }

  /** The claim and slot number of each posting with this fingerprint, as a flat list, the latest first. */
  find(fingerprint: Fingerprint): number[] {
    const found: number[] = [];
    const { head, log } = this.#loaded();
    log.find(fingerprint, head.length, found);
    return found;
  }

  slotName(number: number): string {
    return this.#current.head.slots[number] ?? '';
  }

  add(fingerprint: Fingerprint, claim: number, slot: string): void {
    const { head, log } = this.#loaded();
    if (!head.slots.includes(slot)) head.slots.push(slot);
    this.#firstUnsaved ??= head.length;
    log.append(head.length++, fingerprint, claim, head.slots.indexOf(slot));
  }

  noteDead(count: number): void {
    const { head } = this.#current;
    head.dead = (head.dead ?? 0) + count;
    this.#heads.put('head', head);
  }

  get deadShare(): number {
    const { dead = 0, length } = this.#current.head;
    return dead / Math.max(1, length);
  }

  /** Shows `visit` every posting, the earliest first. */
  async each(visit: Visitor, pause: () => Promise<void>): Promise<void> {
    await this.load();
    const { head, log } = this.#current;
    for (let first = 0; first < head.length; first += SLICE) {
      log.each(first, Math.min(head.length, first + SLICE), visit);
      await pause();
    }
  }

  /** Puts the new postings into the coming commit. */
  save(): void {
    if (this.#firstUnsaved === undefined) return;
    const { head, log, pages } = this.#current;
    for (const page of range(pageOf(this.#firstUnsaved), pageOf(head.length - 1)))
      pages.put(page, pageText(log, page, head.length));
    this.#heads.put('head', head);
    this.#firstUnsaved = undefined;
  }

  /**
   * Replaces the log with one of the postings that `fill` gives. That is stored beside it, and one write of the head then
   * puts it in force, so a kill leaves either. Nothing may be added meanwhile.
   */
  async rewrite(fill: (keep: Visitor) => Promise<void>, commit: () => Promise<void>): Promise<void> {
    const { head, pages: former } = this.#current;
    const generation = (head.generation ?? 0) + 1;
    const [log, pages] = [new PostingLog(), this.#pagesOf(generation)];
    await fill((fingerprint, claim, slot) => log.append(log.length, fingerprint, claim, slot));
    await pages.clear();
    for (const numbers of inBatches(range(0, pageOf(log.length - 1)), PAGES_PER_READ)) {
      for (const page of numbers) pages.put(page, pageText(log, page, log.length));
      await commit();
    }
    this.#heads.put('head', { length: log.length, slots: head.slots, generation });
    await commit();
    this.#logs.set(generation, log);
    this.#known = undefined;
    await former.clear();
  }

  get #current() {
    if (this.#known) return this.#known;
    const head = this.#heads.get('head') ?? { length: 0, slots: [] };
    const { generation = 0 } = head;
    this.#known = { head, log: this.#logs.of(generation), pages: this.#pagesOf(generation) };
    return this.#known;
  }

  #loaded() {
    const current = this.#current;
    if (current.log.length < current.head.length)
      for (const page of this.#missingPages()) this.#take(page, current.pages.peek(page));
    return current;
  }

  #missingPages(): Iterable<number> {
    const { head, log } = this.#current;
    return log.length < head.length ? range(pageOf(log.length), pageOf(head.length - 1)) : [];
  }

  #take(page: number, text: string | undefined): void {
    if (text === undefined) throw new Error(`The store is damaged: page ${page} of its index is missing.`);
    this.#current.log.load(page * POSTINGS_PER_PAGE, Buffer.from(text, 'base64'));
  }
}

function pageText(log: PostingLog, page: number, length: number): string {
  const first = page * POSTINGS_PER_PAGE;
  return log.bytes(first, Math.min(length, first + POSTINGS_PER_PAGE)).toString('base64');
}
