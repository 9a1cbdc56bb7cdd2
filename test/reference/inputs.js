// The sources, mappings and models of the random histories: each as the agent reads it, and as the reference does.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../support/command.js';

export const MAPPED = ['m', 'p'];
export const NATIVE = ['n', 'o'];

const NO_BRAKE = { majorPercent: 100, majorAtLeast: 3, minorPercent: 100, minorMoreThan: 10, moreThan: 500 };
/** Low enough for a handful of records. */
const CHANGE_BRAKES = { strict: { percent: 25, moreThan: 1 }, stream: { percent: 40, moreThan: 1, window: '1h' } };

/** A change brake's settings as the engine gets them. */
export const limitsOf = (setting) => setting && { ...setting, window: setting.window && 3_600_000 };

const settingOf = (edit) =>
  edit in CHANGE_BRAKES
    ? { changeBrake: CHANGE_BRAKES[edit] }
    : { [Number.isInteger(edit) ? 'priority' : 'duplicates']: edit };

/** `edits` has, by source, a priority, a value for `duplicates` or a change brake. With `dropsAny`, no snapshot lacks too much. */
export const settingsOf = ({ dropsAny, ...edits } = {}) =>
  Object.fromEntries(
    [...MAPPED, ...NATIVE].map((name) => [
      name,
      {
        priority: 100,
        duplicates: 'auto',
        ...(dropsAny && { brake: NO_BRAKE }),
        ...(name in edits && settingOf(edits[name])),
        ...(MAPPED.includes(name) && { mapping: `${name}.xml` }),
      },
    ]),
  );

const COLUMNS = {
  SerialNumber: 'serial',
  BiosUuid: 'uuid',
  AssetTag: 'tag',
  MacAddresses: 'macs',
  HostName: 'name',
  OsName: 'os',
  Owner: 'owner',
  Vendor: 'vendor',
  CloudInstanceId: 'cloud',
};
const SOFTWARE_COLUMNS = { DisplayLabel: 'label', InstanceName: 'instance', Version: 'version', Owner: 'owner' };
const { OsName: _, Owner: ___, ...withoutOs } = COLUMNS;
const { SerialNumber: __, ...withoutSerial } = COLUMNS;

const { BiosUuid: ____, ...withoutUuid } = COLUMNS;
const THIN = { HostName: 'name', SerialNumber: 'serial' };

/** `badMemory` is what becomes of a row whose memory is no number. As a `misfit` it is taken, and a notice says so. */
const FIRST = {
  feeds: ['one*', 'two*'],
  columns: COLUMNS,
  key: 'id',
  prefix: '',
  badMemory: 'rejected',
  deletes: true,
  dates: true,
  relates: true,
};
const LENIENT = { ...FIRST, badMemory: 'taken' };

/** What an administrator might make of a mapping. */
export const MAPPINGS = {
  first: FIRST,
  harmless: { ...FIRST, columns: { ...COLUMNS, Location: 'absent' } },
  withoutOs: { ...FIRST, columns: withoutOs },
  withoutSerial: { ...FIRST, columns: withoutSerial },
  swapped: { ...FIRST, columns: { ...COLUMNS, SerialNumber: 'tag', AssetTag: 'serial' } },
  rekeyed: { ...FIRST, prefix: 'x-' },
  withoutDeletions: { ...FIRST, deletes: false },
  withoutDates: { ...FIRST, dates: false },
  withoutRelations: { ...FIRST, relates: false },
  reordered: { ...FIRST, feeds: ['two*', 'one*'] },
  oneFeed: { ...FIRST, feeds: ['*'] },
  lenient: LENIENT,
  lenientToo: { ...LENIENT, columns: { ...COLUMNS, Location: 'absent' } },
  thin: { ...LENIENT, columns: THIN },
  strictThinWithWrongKey: { ...FIRST, columns: THIN, key: 'host', relates: false },
  thinWithWrongKey: { ...LENIENT, columns: THIN, key: 'host', relates: false },
  renamed: { ...FIRST, feeds: ['on*', 'two*'] },
  misfitting: { ...FIRST, badMemory: 'misfit' },
  filtering: { ...FIRST, badMemory: 'skipped' },
  allSwapped: { ...LENIENT, columns: { ...withoutUuid, SerialNumber: 'tag', AssetTag: 'serial' } },
  wrongColumns: { ...LENIENT, columns: { ...withoutUuid, SerialNumber: 'os', AssetTag: 'owner' } },
  wrongKey: { ...LENIENT, key: 'host', relates: false },
};

export function xmlOf({ feeds, columns, key, prefix, badMemory, deletes, dates, relates }) {
  const filter = badMemory === 'skipped' ? " &amp;&amp; Root['memory'] == null" : '';
  // An expression that fails rejects its row, where a datatype only leaves the value out.
  const memory = `Root['memory']${badMemory === 'misfit' ? '' : '?.toInteger()'}`;
  const entity = (name, condition, fields) => `
    <target_entity name="${name}" is-valid="${condition}${filter}" key="${prefix ? `'${prefix}' + ` : ''}Root['${key}']"
      ${deletes ? `deleted="Root['gone']"` : ''} ${dates ? `observed-at="Root['at']"` : ''}>
      ${Object.entries(fields)
        .map(([attribute, column]) => `<target_mapping name="${attribute}" value="Root['${column}']"/>`)
        .join('')}
      ${badMemory === 'taken' ? '' : `<target_mapping name="MemorySize" datatype="INTEGER" value="${memory}"/>`}
      ${relates ? `<target_relation type="RunsOn" key="Root['host']"/>` : ''}
    </target_entity>`;
  const feed = (name) => `<source_instance query-name="${name}">
    ${entity('Device', "Root['label'] == null", columns)}
    ${entity('SystemElement', "Root['label'] != null", SOFTWARE_COLUMNS)}
  </source_instance>`;
  return `<integration><target_entities>${feeds.map(feed).join('')}</target_entities></integration>`;
}

const attributesOf = (row, columns) =>
  Object.fromEntries(Object.entries(columns).flatMap(([name, column]) => (column in row ? [[name, row[column]]] : [])));

/** A row as a source of native records would send it. */
export function nativeOf(row) {
  if (row.gone) return { key: row.id, deleted: true, observedAt: row.at };
  const isSoftware = 'label' in row;
  return {
    class: 'memory' in row ? 'NoSuchClass' : isSoftware ? 'SystemElement' : 'Device',
    key: row.id,
    observedAt: row.at,
    attributes: attributesOf(row, isSoftware ? SOFTWARE_COLUMNS : COLUMNS),
    relations: 'host' in row ? (row.host === null ? [] : [{ type: 'RunsOn', key: row.host }]) : undefined,
  };
}

/** How the reference reads a source's rows. `name` is that of a mapping, or absent for native records. */
export function readerOf(name) {
  const mapping = MAPPINGS[name] ?? { ...FIRST, feeds: ['native'] };
  const { feeds, columns, prefix, badMemory, deletes, dates, relates } = mapping;
  return {
    version: name ?? 'native',
    feeds,
    /** What tells one way of making keys, or of reading serials, from another. */
    keyedBy: name ? feeds.map((feed) => ({ feed, key: prefix + mapping.key })) : [],
    serialFrom: `${mapping.key} ${columns.SerialNumber}`,
    feedOf: (file) => feeds.find((pattern) => feeds.length === 1 || file.startsWith(pattern.slice(0, -1))),
    writes: (ciClass, field) =>
      !name || field in (ciClass === 'Device' ? columns : SOFTWARE_COLUMNS) || (field === 'RunsOn' && relates),
    read(row) {
      if ('memory' in row && badMemory === 'skipped') return { kind: 'skipped' };
      if (!row[mapping.key]) return { kind: 'rejected' };
      const key = prefix + row[mapping.key];
      const observedAt = dates && row.at ? Date.parse(row.at) : undefined;
      if (row.gone && deletes) return { kind: 'deletion', key, observedAt };
      if ('memory' in row && badMemory === 'rejected') return { kind: 'rejected', key };
      const isSoftware = 'label' in row;
      const fields = attributesOf(row, isSoftware ? SOFTWARE_COLUMNS : columns);
      if (relates && 'host' in row) fields.RunsOn = row.host;
      return { kind: 'record', key, observedAt, class: isSoftware ? 'SystemElement' : 'Device', fields };
    },
  };
}

const stock = readFileSync(join(projectRoot, 'mappings/model.xml'), 'utf8');

export const MODELS = {
  stock,
  ignoringASerial: stock.replace('<ignore-list name="serials">', '$&<value>SER-X17</value>'),
  matchingByOwner: stock.replace('<attribute name="Owner" stable="true"/>', '<identifier rank="3" attribute="Owner"/>'),
  withOtherVendors: stock
    .replace('<normal value="HP">', '<normal value="H.P.">')
    .replace('<alias>Dell Inc.</alias>', ''),
  withoutSlips: stock.replace(/ (stray-\w+|cut-at)="\w+"/g, ''),
  withWeakTags: stock.replace('rank="2" attribute="AssetTag"', 'rank="5" attribute="AssetTag"'),
};

assert.equal(
  new Set(Object.values(MODELS)).size,
  Object.keys(MODELS).length,
  'An edit no longer fits the stock model.',
);
