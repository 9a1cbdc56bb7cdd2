import { Failure } from '../../lib/api.js';
import { type PairRow, titleOf } from './pair-rows.js';

/** The form's field for each setting. */
export const LABELS = {
  name: 'Name',
  type: 'Type',
  mapping: 'Mapping',
  priority: 'Priority',
  url: 'Broker',
  requestReceivedTime: 'Add the time received, as',
  organizationId: 'Organization id',
  projectId: 'Project id',
  projectName: 'Project name',
  allowPlaintext: 'Allow amqp:// in clear',
  processAsList: 'Process as a list',
  brokers: 'Brokers',
  topic: 'Topic',
  groupId: 'Consumer group',
  tls: 'Use TLS',
  sasl: 'SASL',
  'sasl.mechanism': 'SASL',
  'sasl.username': 'User',
  'sasl.password': 'Password',
};

/** The longest first, so that `sasl.username` is not taken for `sasl`. */
const SETTING = `(${Object.keys(LABELS)
  .sort((a, b) => b.length - a.length)
  .join('|')})`;
const AS_PLACE = new RegExp(`(?<=^|; )(?:settings\\.)?${SETTING}(?:\\.\\d+)?: `, 'gm');
const AS_PATH = new RegExp(`\\bsources\\.[\\w-]+\\.${SETTING}\\b`, 'g');
const AS_WORD = /(?<=\b(?:with|[Ss]et) )(projectId|projectName|allowPlaintext)\b|"(url|tls|sasl)"/g;

const labelOf = (setting: string) => LABELS[setting as keyof typeof LABELS];

/** The daemon names settings by their paths in the configuration. This names the form's fields instead. */
export const inFormTerms = (words: string, rows: readonly PairRow[] = []): string =>
  rows
    .reduce((text, row) => text.replaceAll(`${row.list}.${row.key}: `, `${titleOf(row, rows)}: `), words)
    .replace('the user name and password in "url"', '“User” and “Password”')
    .replace(/\b(caFile|certFile)\b.*/, '$& The form takes no files; "channel create" does.')
    .replace(AS_PLACE, (_, setting) => `${labelOf(setting)}: `)
    .replace(AS_PATH, (_, setting) => `“${labelOf(setting)}”`)
    .replace(AS_WORD, (_, bare, quoted) => `“${labelOf(bare ?? quoted)}”`);

/** For the `catch` of a call that was made from these rows. */
export const rethrowInFormTerms =
  (rows: readonly PairRow[]) =>
  (error: unknown): never => {
    if (!(error instanceof Failure)) throw error;
    const { code, message, hint } = error;
    throw new Failure({ code, message: inFormTerms(message, rows), hint: hint && inFormTerms(hint, rows) });
  };
