import { type Profile, type Token, tokensOf, tokenText } from '../../identity/profile.js';
import { leadsOf } from '../../identity/slips.js';
import { digest } from '../../support/digest.js';
import type { Shape } from './catalogue.js';
import type { Context } from './context.js';
import type { CmdbRecord, Cursor, RecordId } from './driver.js';
import { profileOfRecord } from './values.js';

/** How far the index of one type has read. `rules` changes with whatever decides a record's tokens. */
type Progress = Cursor & { rules: string };

/** A value with more holders identifies nothing, and its list would be rewritten again and again. */
const MAX_HOLDERS = 64;
const RECORDS_IN_A_COMMIT = 5000;

/**
 * Which records of a type hold which normalised identifier value, since a CMDB's filters find only exact spellings.
 *
 * The index is one note in the ledger for each value. `refresh` reads the records that are new or changed since the
 * last time, and only ever adds holders; `prune` drops those that a search found stale. So the index gives only hints,
 * and a record is always read again before it is bound.
 */
export class RecordIndex {
  readonly #context: Context;
  readonly #shape: Shape;

  constructor(context: Context, shape: Shape) {
    this.#context = context;
    this.#shape = shape;
  }

  /** Takes in what has changed in the CMDB since the last time, or with `everything` all of it. */
  async refresh({ everything = false } = {}): Promise<void> {
    const { driver, ledger, model } = this.#context;
    const { type, key, fields } = this.#shape;
    const note = `index/${key}`;
    const keys = fields.filter(({ isKey }) => isKey);
    const rules = digest(JSON.stringify([type, model.fingerprint, keys], ['name', 'from', 'item', 'key', 'fromList']));
    const stored = ledger.note<Progress>(note);
    const pages = driver.changes(
      type,
      keys.map(({ name }) => name),
      !everything && stored?.rules === rules ? stored : undefined,
    );
    let uncommitted = 0;
    let page = await pages.next();
    for (; !page.done; page = await pages.next()) {
      for (const record of page.value) this.#add(record);
      uncommitted += page.value.length;
      if (uncommitted < RECORDS_IN_A_COMMIT) continue;
      await ledger.commit();
      uncommitted = 0;
    }
    ledger.setNote(note, { ...page.value, rules });
  }

  holdersOf(token: Token): RecordId[] {
    return this.#holders(tokenText(this.#shape.ciClass.family, token));
  }

  /** The records with a value that may be a slip of one of the profile's. */
  nearTo(profile: Profile): RecordId[] {
    return leadsOf(profile).flatMap(({ probed }) => probed.flatMap((key) => this.#holders(key)));
  }

  /** True if the value has holders that the index left out. */
  isCrowded(token: Token): boolean {
    return this.holdersOf(token).length >= MAX_HOLDERS;
  }

  /** Drops those of `ids` that turned out to be deleted, or not to hold the value any more. */
  prune(token: Token, ids: readonly RecordId[], profileOf: (id: RecordId) => Profile | undefined): void {
    const holds = (id: RecordId) => {
      const profile = profileOf(id);
      return profile && tokensOf(profile).some(({ kind, value }) => kind === token.kind && value === token.value);
    };
    const stale = ids.filter((id) => !holds(id));
    // A full list stays full, since that is the only sign of the holders beyond it.
    if (stale.length === 0 || this.isCrowded(token)) return;
    const left = this.holdersOf(token).filter((id) => !stale.includes(id));
    this.#context.ledger.setNote(
      this.#noteOf(tokenText(this.#shape.ciClass.family, token)),
      left.length > 0 ? left : undefined,
    );
  }

  #add({ id, properties }: CmdbRecord): void {
    const { ciClass, fields, type } = this.#shape;
    // Our own thousands of "PostgreSQL" would hide that the CMDB has no other, and cost a look at every host.
    const skipsName = ciClass.within !== undefined && this.#context.bindings.ownerOf({ type, id }) !== undefined;
    const profile = profileOfRecord(ciClass, fields, properties);
    const tokens = tokensOf(profile).filter(({ kind }) => !skipsName || kind === 'value');
    const listed = leadsOf(profile).flatMap((lead) => lead.listed ?? []);
    for (const key of [...tokens.map((token) => tokenText(ciClass.family, token)), ...listed]) {
      const holders = this.#holders(key);
      if (holders.length >= MAX_HOLDERS || holders.includes(id)) continue;
      this.#context.ledger.setNote(this.#noteOf(key), [...holders, id]);
    }
  }

  #holders(indexKey: string): RecordId[] {
    return this.#context.ledger.note<RecordId[]>(this.#noteOf(indexKey)) ?? [];
  }

  /** An index key starts with its family, of which each type has entries of its own. */
  #noteOf(indexKey: string): string {
    return `holders/${this.#shape.key}${indexKey.slice(indexKey.indexOf('\t'))}`;
  }
}
