import { z } from 'zod';
import { didYouMean } from '../../support/text.js';
import { type FieldSchema, QueryRefused, type TypeSchema } from '../cmdb/driver.js';
import { LISTS, SERIAL_FIELDS } from './parts.js';
import { isUnreadable, type TableApi, timeText } from './table-api.js';

const flag = z
  .union([z.boolean(), z.string()])
  .nullish()
  .transform((value) => String(value) === 'true');
const metadata = z.object({
  result: z.object({
    attributes: z.array(
      z.object({
        element: z.string(),
        type: z.string().nullish(),
        max_length: z.coerce.number().catch(0),
        is_mandatory: flag,
        is_read_only: flag,
      }),
    ),
  }),
});

const DATE_TEXTS = new Map([
  ['glide_date_time', timeText],
  ['glide_date', (time: number) => timeText(time).slice(0, 10)],
]);
/** Every class of application has it, and is identified within its host. */
const OF_APPLICATIONS = 'running_process_command';
const MAX_SERIAL_LENGTH = 255;

export interface TableSchema extends TypeSchema {
  /** The columns that take a sys_id. */
  references: Set<string>;
}

/** The metadata say what a class has, and a few of its rows what the account may read. */
export async function schemaOf(
  api: TableApi,
  table: string,
  asked: readonly string[],
): Promise<TableSchema | QueryRefused> {
  const response = await api.request({ path: `/api/now/cmdb/meta/${encodeURIComponent(table)}`, accept: [400, 404] });
  if (response.status >= 400)
    return new QueryRefused('It is no class of the CMDB.', 'SERVICENOW_QUERY_REFUSED', response.status);
  const { attributes } = response.json(metadata).result;
  const fields = new Map<string, FieldSchema>(
    attributes.map(({ element, type, max_length, is_mandatory, is_read_only }) => [
      element,
      {
        isRequired: is_mandatory,
        readOnly: is_read_only ? 'It is read-only.' : undefined,
        maxLength: type === 'string' && max_length > 0 ? max_length : undefined,
        dateText: DATE_TEXTS.get(type ?? ''),
      },
    ]),
  );
  // A record keeps its class, since a change of class loses columns.
  fields.set('sys_class_name', { isComputed: true });

  const columns = asked.filter((name) => fields.has(name) && !LISTS.has(name));
  const sample = await api.sample(table, columns).catch((error) => {
    if (isUnreadable(error) && error.status !== 403)
      return new QueryRefused(error.message, 'SERVICENOW_QUERY_REFUSED', error.status);
    throw error;
  });
  if (sample instanceof QueryRefused) return sample;
  const { rows, hidden } = sample;
  for (const name of SERIAL_FIELDS) fields.set(name, { maxLength: MAX_SERIAL_LENGTH });
  for (const name of LISTS.keys()) fields.set(name, { isDeferred: true });
  const isHidden = (name: string) => rows.length > 0 && rows.every((row) => !(name in row));
  return {
    fields,
    unknown: new Map([
      ...asked
        .filter((name) => !fields.has(name))
        .map(
          (name) =>
            [
              name,
              `It has no such column.${didYouMean(name, fields.keys()) || ' That of a subclass needs a <class> with that type.'}`,
            ] as const,
        ),
      ...columns.filter(isHidden).map((name) => [name, 'The account may not read it.'] as const),
    ]),
    references: new Set(attributes.flatMap(({ element, type }) => (type === 'reference' ? element : []))),
    needsHost: fields.has(OF_APPLICATIONS),
    warnings:
      hidden > 0
        ? [
            `ACLs hide ${hidden} of ${hidden + rows.length} sampled rows of ${table} from the account. No CI can be bound to such a record.`,
          ]
        : [],
  };
}
