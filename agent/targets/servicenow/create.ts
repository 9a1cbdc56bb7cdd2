import { randomUUID } from 'node:crypto';
import { normaliseText } from '../../identity/normalise.js';
import { type Attributes, type CiId, ciIdText } from '../../identity/types.js';
import { listOf } from '../../support/text.js';
import type { Declined, EntryResult, NewRecord } from '../cmdb/driver.js';
import { textOf } from '../cmdb/values.js';
import { dryRounds, insertOnly, isInsert, traitsOf } from './insert.js';
import type { Unit, Verdict } from './ire.js';
import { fieldsIn, lookupsOf } from './parts.js';
import type { Records } from './records.js';

/** A record needs one of these, so they are made distinct. Any other value that clashes is withheld. */
const NAMING = ['name', 'running_process_command'];

/** True if `held` is that name as it was made distinct, however it is spelt now. */
export const isSetApart = (held: string, name: string): boolean =>
  normaliseText(/^(.*) \(ci-\d+\)$/s.exec(held)?.[1] ?? '') === normaliseText(name) && name !== '';

interface Candidate extends Unit {
  position: number;
  record: NewRecord;
}

/** How far a create has got. */
export interface Progress {
  entries: EntryResult[];
  /** Those of a commit that has given no verdicts. */
  unanswered: Set<Candidate>;
}

/** Makes records through the engine, and never lets it write one over another. */
export class Creator {
  readonly #records: Records;
  /** The CI whose rehearsed record is to have each trait. */
  readonly #promised = new Map<string, CiId>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Adds to `progress` as it goes, so that the verdicts are there if a later request fails. */
  async create(table: string, records: readonly NewRecord[], progress: Progress): Promise<void> {
    const { entries, unanswered } = progress;
    const candidates = await this.#candidates(table, records);
    try {
      for await (const [{ position }, verdict, isCommitted] of insertOnly(this.#records.ire, candidates, unanswered))
        entries.push(this.#resultOf(position, verdict, isCommitted));
    } catch (error) {
      // The verdicts hold without their details, and the first failure is the one to tell.
      await this.#addDetails(table, records, entries).catch(() => {});
      throw error;
    }
    await this.#addDetails(table, records, entries);
  }

  /** Reads the records that the results name. */
  async #addDetails(table: string, records: readonly NewRecord[], results: readonly EntryResult[]): Promise<void> {
    await this.#nameCollisions(table, results);
    const made = results.filter(({ ok }) => ok);
    const fields = [...new Set(records.flatMap(({ properties }) => Object.keys(properties)))];
    const held = await this.#records.read(
      table,
      made.flatMap(({ id }) => id ?? []),
      fields,
    );
    for (const result of made) {
      const [record, sent] = [held.get(result.id ?? ''), records[result.position ?? -1]?.properties ?? {}];
      Object.assign(
        result,
        record && { created: record.created, declined: this.#records.declinedIn(table, sent, record) },
      );
    }
  }

  async rehearse(table: string, records: readonly NewRecord[]): Promise<EntryResult[]> {
    const results: EntryResult[] = [];
    for await (const round of dryRounds(this.#records.ire, await this.#candidates(table, records)))
      for (const [candidate, verdict] of round)
        results[candidate.position] = await this.#foresee(table, candidate, verdict);
    await this.#nameCollisions(table, results);
    return results;
  }

  /** While the record would be taken for one that a person says it is not, the values by which that happens give way. */
  async #foresee(table: string, candidate: Candidate, first: Verdict): Promise<EntryResult> {
    const { ci, isNot } = candidate.record;
    const declined: Declined[] = [];
    let [{ properties }, verdict] = [candidate.record, first];
    while (!isInsert(verdict) && verdict.sysId && isNot?.(verdict.sysId)) {
      const open = Object.fromEntries(
        Object.entries(properties).filter(([name]) => !declined.some(({ field }) => field === name)),
      );
      const more = await this.#giveWay(ci, open, verdict);
      if (more.length === 0) break;
      declined.push(...more);
      properties = { ...properties, ...Object.fromEntries(more.map(({ field, instead = null }) => [field, instead])) };
      [verdict = {}] = await this.#records.ire.send(
        'dry run',
        await this.#candidates(table, [{ ...candidate.record, properties }]),
      );
    }
    if (!isInsert(verdict)) return this.#resultOf(candidate.position, verdict, false);
    const traits = [...traitsOf(candidate)].map(([trait, column]) => [`${table} ${trait}`, column] as const);
    for (const [trait, column] of traits) {
      const other = this.#promised.get(trait) ?? ci;
      if (other !== ci && !isNot?.(other))
        return { ok: false, collision: { cause: `that of ${ciIdText(other)} gets the same ${column}` } };
    }
    for (const [trait] of traits) if (!this.#promised.has(trait)) this.#promised.set(trait, ci);
    return { ok: true, declined };
  }

  async #giveWay(ci: CiId, properties: Attributes, { sysId = '', matched }: Verdict): Promise<Declined[]> {
    const fields = fieldsIn(matched?.table ?? '', matched?.attributes ?? []).filter((field) => properties[field]);
    const naming = fields.find((field) => NAMING.includes(field));
    const reason = `ServiceNow would take it for ${sysId} by that`;
    if (naming) {
      const instead = `${textOf(properties[naming])} (${ciIdText(ci)})`;
      return [{ field: naming, instead, reason: `${reason}, so it is ${JSON.stringify(instead)}.` }];
    }
    const theirs = (await this.#records.read('cmdb_ci', [sysId], fields)).get(sysId)?.properties ?? {};
    const equal = fields.filter(
      (field) => normaliseText(textOf(theirs[field])) === normaliseText(textOf(properties[field])),
    );
    return (equal.length > 0 ? equal : fields).map((field) => ({ field, reason: `${reason}.` }));
  }

  #resultOf(position: number, { operation, sysId: id, reason, matched }: Verdict, hasHappened: boolean): EntryResult {
    if (reason !== undefined || id === undefined) return { position, ok: false, reason };
    if (operation === 'INSERT') return { position, ok: true, id };
    const cause = matched
      ? `it finds the same ${listOf(matched.attributes)} in ${matched.table}`
      : 'it takes them for one thing';
    return { position, ok: false, collision: { record: { id }, cause, hasHappened } };
  }

  async #nameCollisions(table: string, results: readonly EntryResult[]): Promise<void> {
    const records = results.flatMap(({ collision }) => collision?.record ?? []);
    const ids = records.map(({ id }) => id);
    const [held, ofType] = [
      await this.#records.read('cmdb_ci', ids, ['name']),
      await this.#records.read(table, ids, []),
    ];
    for (const record of records) {
      const { name, sys_class_name: className } = held.get(record.id)?.properties ?? {};
      record.label = textOf(name) || undefined;
      if (!ofType.has(record.id))
        record.obstacle = className
          ? `it is a ${className}, which the XML does not read for this class`
          : 'the account may not see it';
    }
  }

  async #candidates(table: string, records: readonly NewRecord[]): Promise<Candidate[]> {
    const anchorOf = await this.#records.relations.anchors(records.flatMap(({ host }) => host?.id ?? []));
    return records.map((record, position) => {
      const { host } = record;
      const properties = Object.fromEntries(Object.entries(record.properties).filter(([, value]) => value !== null));
      const item = {
        className: textOf(properties.sys_class_name) || table,
        values: this.#records.columnsOf(table, properties),
        lookup: lookupsOf(properties),
        sourceKey: randomUUID(),
      };
      return { position, record, item, relation: host && { type: host.name, child: anchorOf(host.id) } };
    });
  }
}
