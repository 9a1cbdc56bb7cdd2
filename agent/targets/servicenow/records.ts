import { normaliseText } from '../../identity/normalise.js';
import type { Attributes, Value } from '../../identity/types.js';
import { cut } from '../../support/text.js';
import { isoTime } from '../../support/time.js';
import type { CmdbRecord, Declined, RecordId } from '../cmdb/driver.js';
import { textOf } from '../cmdb/values.js';
import type { Ire, Item } from './ire.js';
import { isPart, keysOf, LISTS, Parts } from './parts.js';
import { Relations } from './relations.js';
import type { TableSchema } from './schema.js';
import { type Row, SYS_ID, type TableApi, timeOf } from './table-api.js';

const MAX_QUOTED = 80;
/** Retired, stolen and absent. */
const OUT_OF_USE = ['7', '8', '100'];
const NOT_OPERATED = '6';
const ALWAYS_READ = ['sys_class_name', 'sys_created_on', 'duplicate_of', 'install_status', 'operational_status'];

export function recordOf({
  sys_id: id,
  sys_created_on: created,
  duplicate_of: replacedBy,
  ...properties
}: Row): CmdbRecord {
  const time = timeOf(created);
  return {
    id,
    created: time ? isoTime(time) : undefined,
    replacedBy: replacedBy || undefined,
    isRetired: OUT_OF_USE.includes(properties.install_status ?? '') || properties.operational_status === NOT_OPERATED,
    properties: properties as Attributes,
  };
}

/** The instance's CIs as flat records, and what the ways of writing them share. */
export class Records {
  readonly api: TableApi;
  readonly ire: Ire;
  readonly relations: Relations;
  readonly parts: Parts;
  readonly schemas = new Map<string, TableSchema>();

  constructor(api: TableApi, ire: Ire) {
    this.api = api;
    this.ire = ire;
    this.relations = new Relations(api, ire);
    this.parts = new Parts(api, ire, this.relations);
  }

  async read(table: string, ids: Iterable<RecordId>, fields: readonly string[]): Promise<Map<RecordId, CmdbRecord>> {
    const columns = [...ALWAYS_READ, ...fields.filter((field) => !isPart(field))];
    const records = new Map(
      (await this.api.having(table, columns, 'sys_id', ids)).map((row) => [row.sys_id, recordOf(row)]),
    );
    await this.parts.addTo(records, fields);
    return records;
  }

  /** Those of the properties that go into the item's own columns. */
  columnsOf(table: string, properties: Attributes): Item['values'] {
    const sent = Object.entries(properties).filter(
      ([field, value]) => !isPart(field) && field !== 'sys_class_name' && !this.#isStray(table, field, value),
    );
    return Object.fromEntries(sent.map(([field, value]) => [field, textOf(value)]));
  }

  /** The instance drops values without a word, so what was written is compared with what is there afterwards. */
  declinedIn(table: string, properties: Attributes, { properties: held }: CmdbRecord): Declined[] {
    return Object.entries(properties).flatMap(([field, value]): Declined | [] => {
      if (this.#isStray(table, field, value))
        return { field, reason: 'it is a reference, so its <field> needs a <lookup>.' };
      if (!(field in held)) return { field, reason: 'the account may not read it.' };
      const [ours = '', theirs = ''] = [value, held[field]].map((one) =>
        LISTS.has(field) ? keysOf(field, one).join(', ') : textOf(one).trim(),
      );
      if (ours === theirs) return [];
      const shown = (text: string) => (text ? cut(JSON.stringify(text), MAX_QUOTED) : 'nothing');
      const cause =
        normaliseText(ours) === normaliseText(theirs)
          ? 'by a rule of its own'
          : "by another source's precedence, an ACL or a business rule";
      return {
        field,
        instead: held[field],
        reason: `ServiceNow keeps ${shown(theirs)} in place of ${shown(ours)}, ${cause}.`,
      };
    });
  }

  /** What the instance makes of a name in a reference column is not documented. */
  #isStray(table: string, field: string, value: Value): boolean {
    return Boolean(this.schemas.get(table)?.references.has(field)) && value !== null && !SYS_ID.test(textOf(value));
  }
}
