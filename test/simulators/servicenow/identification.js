import { keyOf, offeredTo } from './rules.js';

/** Why one item or relation of a payload fails. */
export class ItemError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const sourceRowOf = (store, { name, id }) =>
  store.find('sys_object_source', 'id', id).find((row) => row.name === name);

/**
 * The CI that an item stands for, or nothing if it is new. ACLs do not apply. Each entry that is tried is added to
 * `attempts`. `hostOf()` gives the host of a dependent item, and is not called if a sys_id or source key settles it.
 */
export function identify({ store, item, attempts, hostOf }) {
  const { sourceKeyBeatsSysId, skipSourceMatching } = store.options;
  const usable = (id) => {
    const row = store.get('cmdb_ci', id);
    return row?.duplicate_of ? undefined : row;
  };
  const bySourceKey = item.source && usable(sourceRowOf(store, item.source)?.target_sys_id);
  if (item.values.sys_id) {
    const row = usable(item.values.sys_id);
    if (!row) throw new ItemError('INVALID_INPUT_DATA', `Found invalid sys_id in payload: ${item.values.sys_id}`);
    return (sourceKeyBeatsSysId && bySourceKey) || row;
  }
  if (bySourceKey && !skipSourceMatching) return bySourceKey;

  const { rule, className } = item;
  if (!rule) throw new ItemError('IDENTIFICATION_RULE_MISSING', `No identification rule for ${className}`);
  const values = store.accept(className, item.values);
  const offers = rule.entries.map((entry) => offeredTo(entry, { ...item, values }));
  const canBeTried = offers.some((offered) => offered.length > 0);
  if (!canBeTried && bySourceKey) return bySourceKey;
  const host = rule.host && canBeTried ? hostOf() : undefined;
  for (const [n, entry] of rule.entries.entries()) {
    const { attributes, table: searchOnTable = rule.table } = entry;
    const attempt = { identifierName: rule.name, attemptResult: 'SKIPPED', attributes, searchOnTable };
    attempts.push(attempt);
    if (offers[n].length === 0) continue;
    const matches = (entry.table ? byLookup : byColumns)({ store, rule, entry, offered: offers[n], host });
    attempt.attemptResult = ['NO_MATCH', 'MATCHED'][matches.length] ?? 'MULTI_MATCH';
    if (matches.length === 0) continue;
    if (matches.length > 1) markDuplicates(store, rule, matches);
    attempt.attemptResult = 'MATCHED';
    return matches[0];
  }
  if (!canBeTried)
    throw new ItemError('MISSING_MATCHING_ATTRIBUTES', `No identifier entry of ${className} can be tried`);
  return bySourceKey;
}

const isCandidate = ({ options }, row) =>
  row && !row.duplicate_of && !(options.skipsRetired && (row.install_status === '7' || row.operational_status === '6'));

function byColumns({ store, rule, entry, offered: [values], host }) {
  const [first] = entry.attributes;
  const rows = host ? dependentsOf(store, rule, host) : store.find(rule.table, first, values[first]);
  return rows.filter((row) => isCandidate(store, row) && keyOf(entry, row) === keyOf(entry, values));
}

/** One matching row is enough. The CI with the most wins, and of those the oldest. */
function byLookup({ store, rule, entry, offered }) {
  const [first] = entry.attributes;
  const scores = new Map();
  for (const values of offered) {
    for (const row of store.find(entry.table, first, String(values[first]))) {
      const ci = store.get(rule.table, row.cmdb_ci);
      if (row.valid !== 'false' && isCandidate(store, ci) && keyOf(entry, row) === keyOf(entry, values))
        scores.set(ci, (scores.get(ci) ?? 0) + 1);
    }
  }
  return store
    .oldestFirst([...scores.keys()])
    .sort((a, b) => scores.get(b) - scores.get(a))
    .slice(0, 1);
}

function dependentsOf(store, { table, host: { type, end } }, host) {
  const ids = store
    .find('cmdb_rel_ci', end, host.sys_id)
    .filter((relation) => store.get('cmdb_rel_type', relation.type)?.name === type)
    .map((relation) => relation[end === 'parent' ? 'child' : 'parent']);
  return [...new Set(ids)].flatMap((id) => store.get(table, id) ?? []);
}

function markDuplicates(store, rule, [oldest, ...others]) {
  const message = `Found ${others.length + 1} matching records in ${rule.table}`;
  if (rule.host) throw new ItemError('MULTI_MATCH', message);
  if (others.length + 1 >= store.options.duplicateThreshold) throw new ItemError('MULTIPLE_DUPLICATE_RECORDS', message);
  for (const row of others) store.update(row, { duplicate_of: oldest.sys_id });
}
