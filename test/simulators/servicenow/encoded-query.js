import { formatTime } from './schema.js';
import { Refusal } from './store.js';

const CLAUSE = /^([a-z0-9_.]+)(ISNOTEMPTY|ISEMPTY|STARTSWITH|LIKE|NOT IN|IN|!=|>=|<=|=|>|<)(.*)$/s;
const RANGE_OPERATORS = ['>', '>=', '<', '<=', 'STARTSWITH', 'LIKE'];
const OPERATORS = {
  '=': (value, literal) => value === literal,
  '!=': (value, literal) => value !== literal,
  '>': (value, literal) => value !== '' && value > literal,
  '>=': (value, literal) => value !== '' && value >= literal,
  '<': (value, literal) => value !== '' && value < literal,
  '<=': (value, literal) => value !== '' && value <= literal,
  IN: (value, _, literals) => literals.has(value),
  'NOT IN': (value, _, literals) => !literals.has(value),
  ISEMPTY: (value) => value === '',
  ISNOTEMPTY: (value) => value !== '',
  STARTSWITH: (value, literal) => String(value).startsWith(literal),
  LIKE: (value, literal) => String(value).includes(literal),
};

/**
 * The rows of `table` that an encoded query matches, before ACLs. Without ORDERBY the newest comes first.
 * `^OR` binds tighter than `^`, and `^NQ` starts a query of its own whose rows are added.
 * `fieldOf(path)` gives `{ column, read(row) }`, or nothing for a field that cannot be used.
 */
export function runQuery({ store, table, text, fieldOf, onScript }) {
  const groups = [[]];
  const order = [];
  let hasInvalid = false;
  for (const term of text.match(/(?:\^\^|[^^])+/g) ?? []) {
    const [, prefix, rest] = /^(ORDERBYDESC|ORDERBY|OR|NQ|EQ$|)(.*)$/s.exec(term.replaceAll('^^', '^'));
    if (prefix === 'EQ') continue;
    if (prefix.startsWith('ORDERBY')) {
      const field = fieldOf(rest);
      if (field) order.push({ field, sign: prefix === 'ORDERBY' ? 1 : -1 });
      continue;
    }
    if (prefix === 'NQ') groups.push([]);
    const group = groups.at(-1);
    if (prefix !== 'OR' || group.length === 0) group.push([]);
    const clause = parseClause(rest, { options: store.options, fieldOf, onScript });
    if (clause) group.at(-1).push(clause);
    else hasInvalid = true;
  }
  if (hasInvalid && store.options.invalidQuery === 'empty') return [];

  const matches = groups.flatMap((group) => {
    const conditions = group.filter((choices) => choices.length > 0);
    const [indexed] = conditions.find((choices) => choices.length === 1 && choices[0].keys) ?? [];
    const candidates = indexed ? store.find(table, indexed.path, ...indexed.keys) : store.all(table);
    return candidates.filter((row) => conditions.every((choices) => choices.some(({ holds }) => holds(row))));
  });
  let rows = store.oldestFirst([...new Set(matches)]).reverse();
  for (const { field, sign } of order.reverse()) {
    const keyed = rows.map((row) => [comparable(field.column, field.read(row), store.options), row]);
    rows = keyed.sort(([a], [b]) => sign * (Number(a > b) - Number(a < b))).map(([, row]) => row);
  }
  return rows;
}

function parseClause(text, { options, fieldOf, onScript }) {
  const [, path, operator, written = ''] = CLAUSE.exec(text) ?? [];
  const isScript = /^\s*javascript:/i.test(written);
  if (isScript) onScript(written);
  const field = path && fieldOf(path);
  if (!field) return undefined;
  if (RANGE_OPERATORS.includes(operator) && options.rangeOperators !== 'allow') {
    if (options.rangeOperators === 'drop') return undefined;
    throw new Refusal(403, 'Insufficient rights to query records', `No query_range access to ${path}`);
  }
  const { column, read } = field;
  const value = isScript ? '' : written;
  const texts = (operator.endsWith('IN') ? value.split(',') : [value]).map((one) =>
    column.type === 'glide_date_time' ? toUtc(one, options.queryZoneHours) : one,
  );
  const literals = texts.map((one) => comparable(column, one, options));
  const set = new Set(literals);
  const isIndexed = ['=', 'IN'].includes(operator) && !path.includes('.') && !isNumeric(column);
  const holds = (row) => OPERATORS[operator](comparable(column, read(row), options), literals[0], set);
  return { path, holds, keys: isIndexed && texts };
}

const isNumeric = ({ type }) => type === 'integer' || type === 'decimal';

function comparable(column, text, { caseSensitive }) {
  if (text !== '' && isNumeric(column)) return Number(text);
  return caseSensitive ? text : text.toLowerCase();
}

function toUtc(text, zoneHours) {
  const time = Date.parse(`${text.replace(' ', 'T')}Z`);
  return Number.isNaN(time) ? text : formatTime(time - zoneHours * 3_600_000);
}
