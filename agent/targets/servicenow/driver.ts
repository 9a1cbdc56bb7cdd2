import { randomUUID } from 'node:crypto';
import { Mutex } from '../../../staging/mutex.js';
import { HttpError, OutcomeUnknown } from '../../http/errors.js';
import type { Model } from '../../identity/model.js';
import {
  type BulkResult,
  type CmdbDriver,
  type CmdbRecord,
  type Cursor,
  type EntryResult,
  type NewRecord,
  QueryRefused,
  type RecordId,
  type RecordUpdate,
  type RelationEnd,
  type Relationship,
  type TypeSchema,
} from '../cmdb/driver.js';
import { failedWrite } from '../cmdb/http-failures.js';
import { ChangedRows } from './changed-rows.js';
import { Creator, type Progress } from './create.js';
import { type Directory, resumeAt } from './directory.js';
import { isPart } from './parts.js';
import { type Records, recordOf } from './records.js';
import { schemaOf } from './schema.js';
import { isUnreadable, timeOf } from './table-api.js';
import { updateRecords } from './update.js';

/** A write takes several requests. If one that only reads fails, that is no verdict on the entries. */
function failed(error: unknown): BulkResult {
  if (error instanceof HttpError && error.status === 500 && !(error instanceof OutcomeUnknown)) throw error;
  return failedWrite(error);
}

const bulk = (write: Promise<EntryResult[]>): Promise<BulkResult> =>
  write.then((entries) => ({ ok: true, entries }), failed);

/** ServiceNow as the engine needs it. It reads by the Table API, and writes through the instance's own engine. */
export class ServiceNowDriver implements CmdbDriver {
  readonly #records: Records;
  readonly #directory: Directory;
  readonly #model: Model;
  readonly #creator: Creator;
  /** What the holder of each cursor has been given, by the cursor's `id`. */
  readonly #readers = new Map<unknown, ChangedRows>();
  /** A dry run holds only while we commit nothing else. */
  readonly #inserting = new Mutex();

  constructor(records: Records, directory: Directory, model: Model) {
    this.#records = records;
    this.#directory = directory;
    this.#model = model;
    this.#creator = new Creator(records);
  }

  get time(): number {
    return this.#records.api.time;
  }

  async describe(type: string, fields: readonly string[]): Promise<TypeSchema | QueryRefused> {
    const { api, schemas, relations } = this.#records;
    const schema = await schemaOf(api, type, fields);
    if (schema instanceof QueryRefused) return schema;
    schemas.set(type, schema);
    return { ...schema, relations: [...(await relations.types()).keys()] };
  }

  async *changes(type: string, fields: readonly string[], cursor?: Cursor): AsyncGenerator<CmdbRecord[], Cursor> {
    const { api, parts } = this.#records;
    const readAt = this.time;
    const since = resumeAt(cursor?.readAt, readAt);
    const changed = this.#readers.get(cursor?.id) ?? new ChangedRows(api);
    // It is about to be ahead of that cursor.
    this.#readers.delete(cursor?.id);
    const columns = fields.filter((field) => !isPart(field));
    for await (const rows of changed.since(type, columns, since)) yield rows.map(recordOf);
    yield* parts.changes(changed, fields, since);
    const id = randomUUID();
    this.#readers.set(id, changed);
    return { readAt, id };
  }

  /** Only those that were made: one that the instance has written over must not pass for ours. */
  async changedSince(type: string, time: number): Promise<RecordId[]> {
    const ids: RecordId[] = [];
    for await (const rows of this.#records.api.since(type, ['sys_created_on'], time, 'sys_created_on'))
      for (const { sys_id, sys_created_on } of rows) if (timeOf(sys_created_on) >= time) ids.push(sys_id);
    return ids;
  }

  read(type: string, ids: Iterable<RecordId>, fields: readonly string[]): Promise<Map<RecordId, CmdbRecord>> {
    return this.#records.read(type, ids, fields);
  }

  async findBy(type: string, field: string, texts: readonly string[]): Promise<Map<string, RecordId[]> | string> {
    const { api } = this.#records;
    try {
      if (texts.length > 0) return await this.#directory.find(api, type, field, texts, this.#model);
      const { rows } = await api.sample(type, [field]);
      return rows.length > 0 && rows.every((row) => !(field in row))
        ? 'It has no such column that the account may read.'
        : new Map();
    } catch (error) {
      // An account that may write CIs need not be allowed to read people.
      if (isUnreadable(error)) return error.message;
      throw error;
    }
  }

  related(ends: readonly RelationEnd[]): Promise<(RecordId[] | QueryRefused)[]> {
    return this.#records.relations.related(ends);
  }

  rehearse(type: string, records: readonly NewRecord[]): Promise<EntryResult[]> {
    return this.#creator.rehearse(type, records);
  }

  create(type: string, records: readonly NewRecord[]): Promise<BulkResult> {
    const progress: Progress = { entries: [], unanswered: new Set() };
    const { entries, unanswered } = progress;
    return this.#inserting
      .runExclusive(() => this.#creator.create(type, records, progress))
      .then((): BulkResult => ({ ok: true, entries }), failed)
      .then(
        ({ lost, ...result }) => {
          const positions = [...unanswered].map(({ position }) => position);
          return { ...result, entries, lost: lost && { ...lost, positions } };
        },
        (error) => {
          if (entries.length === 0) throw error;
          return { ok: false, entries, interruption: error };
        },
      );
  }

  update(type: string, updates: readonly RecordUpdate[]): Promise<BulkResult> {
    return bulk(this.#inserting.runExclusive(() => updateRecords(this.#records, type, updates)));
  }

  setRelations(wanted: boolean, relationships: readonly Relationship[]): Promise<BulkResult> {
    const { relations, schemas } = this.#records;
    return bulk(
      wanted
        ? relations.add(relationships)
        : relations.remove(relationships, (type) => Boolean(schemas.get(type)?.needsHost)),
    );
  }
}
