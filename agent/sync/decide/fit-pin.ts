import type { Value } from '../../identity/types.js';
import { cut } from '../../support/text.js';
import { refusal } from './refusal.js';

const DECIMAL = /^-?\d+(\.\d+)?$/;

function typeOf(value: Value): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object') return 'a structure';
  return typeof value === 'number' ? 'a number' : typeof value === 'boolean' ? 'true or false' : 'text';
}

/** The value itself, then what else it can be read as without a guess. */
function readingsOf(value: Value): Value[] {
  if (typeof value === 'object') return [value];
  if (typeof value !== 'string') return [value, String(value)];
  const text = value.trim();
  if (DECIMAL.test(text) && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER) return [value, Number(text)];
  return text === 'true' || text === 'false' ? [value, text === 'true'] : [value];
}

/** The model gives attributes no types, so a pin must have the type of a value that the sources give, if they give any. */
export function fitPin(attribute: string, value: Value, given: readonly Value[]): Value {
  const types = new Set(given.map(typeOf));
  if (value === null || types.size === 0) return value;
  const fitting = readingsOf(value).find((reading) => types.has(typeOf(reading)));
  if (fitting !== undefined) return fitting;
  const shown = (one: Value) => cut(JSON.stringify(one), 60);
  const hint = given.some((one) => typeof one === 'object')
    ? `Give it as JSON, such as ${shown(given[0] ?? [])}.`
    : undefined;
  throw refusal(`${attribute} is ${[...types].join(' or ')}, and ${shown(value)} is not.`, hint);
}
