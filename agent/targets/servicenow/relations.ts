import { groupBy } from '../../support/batches.js';
import { type EntryResult, QueryRefused, type RecordId, type RelationEnd, type Relationship } from '../cmdb/driver.js';
import type { Anchor, Ire } from './ire.js';
import { isUnreadable, type Row, type TableApi } from './table-api.js';

const TABLE = 'cmdb_rel_ci';

/** The rows of `cmdb_rel_ci`. The first end is the parent. */
export class Relations {
  readonly #api: TableApi;
  readonly #ire: Ire;
  #types: Map<string, string> | undefined;

  constructor(api: TableApi, ire: Ire) {
    this.#api = api;
    this.#ire = ire;
  }

  /** The id of each type, by its name. */
  async types(): Promise<Map<string, string>> {
    if (this.#types) return this.#types;
    const types = new Map<string, string>();
    for await (const rows of this.#api.pages('cmdb_rel_type', ['name']))
      for (const { name = '', sys_id } of rows) types.set(name, sys_id);
    this.#types = types;
    return types;
  }

  async rowsAt(name: string, end: 'parent' | 'child', ids: readonly RecordId[]): Promise<Row[]> {
    const type = ids.length > 0 && (await this.types()).get(name);
    return type ? this.#api.having(TABLE, ['parent', 'child'], end, ids, { type }) : [];
  }

  async related(ends: readonly RelationEnd[]): Promise<(RecordId[] | QueryRefused)[]> {
    const answers = new Map<RelationEnd, RecordId[] | QueryRefused>();
    for (const group of groupBy(ends, ({ name, isSecond = false }) => `${isSecond} ${name}`).values()) {
      const [{ name, isSecond }] = group as [RelationEnd];
      const [near, far] = isSecond ? (['child', 'parent'] as const) : (['parent', 'child'] as const);
      const rows = await this.rowsAt(
        name,
        near,
        group.map(({ record }) => record.id),
      );
      const byEnd = new Map(
        [...groupBy(rows, (row) => row[near])].map(([id, some]) => [id, some.flatMap((row) => row[far] ?? [])]),
      );
      const unknown =
        !(await this.types()).has(name) &&
        new QueryRefused(`ServiceNow has no relation type "${name}".`, 'SERVICENOW_QUERY_REFUSED');
      for (const end of group) answers.set(end, unknown || (byEnd.get(end.record.id) ?? []));
    }
    return ends.map((end) => answers.get(end) ?? []);
  }

  /** Gives each record with its own class, so that the engine leaves that as it is. */
  async anchors(ids: readonly RecordId[]): Promise<(id: RecordId) => Anchor> {
    const rows = await this.#api.having('cmdb_ci', ['sys_class_name'], 'sys_id', ids);
    const classes = new Map(rows.map((row) => [row.sys_id, row.sys_class_name]));
    return (id) => ({ id, className: classes.get(id) ?? 'cmdb_ci' });
  }

  async add(relationships: readonly Relationship[]): Promise<EntryResult[]> {
    const anchorOf = await this.anchors(relationships.flatMap(({ first, second }) => [first.id, second.id]));
    const units = relationships.map(({ name, first, second }) => ({
      relation: { type: name, parent: anchorOf(first.id), child: anchorOf(second.id) },
    }));
    return (await this.#ire.send('commit', units)).map(({ reason }, position) => ({
      position,
      ok: reason === undefined,
      reason,
    }));
  }

  /** The relation to its host identifies a dependent record, so its last one stays. */
  async remove(relationships: readonly Relationship[], isDependent: (type: string) => boolean): Promise<EntryResult[]> {
    const rows = await this.rowsAt(
      relationships[0]?.name ?? '',
      'parent',
      relationships.map(({ first }) => first.id),
    );
    const byParent = groupBy(rows, ({ parent }) => parent);
    const results: EntryResult[] = [];
    for (const [position, { first, second }] of relationships.entries()) {
      const { ours = [], others = [] } = Object.fromEntries(
        groupBy(byParent.get(first.id) ?? [], ({ child }) => (child === second.id ? 'ours' : 'others')),
      );
      try {
        if (others.length > 0 || !isDependent(first.type)) {
          for (const { sys_id } of ours) await this.#api.delete(TABLE, sys_id);
          byParent.set(first.id, others);
        }
        results.push({ position, ok: true });
      } catch (error) {
        if (!isUnreadable(error)) throw error;
        results.push({ position, ok: false, reason: error.message });
      }
    }
    return results;
  }
}
