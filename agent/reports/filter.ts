import { z } from 'zod';
import { saysSomething } from '../identity/agreement.js';
import { ownValue } from '../identity/claim.js';
import { classNamed, type Model } from '../identity/model.js';
import { normaliseText, normalValueOf, textsOf } from '../identity/normalise.js';
import type { Attributes } from '../identity/types.js';
import { UsageError } from '../support/errors.js';
import { didYouMean } from '../support/text.js';

const CONDITION = /^([^=!]+)(!?=)(.*)$/s;

/** A query gives a parameter that is sent once as text, and one that is repeated as a list. */
export const repeatable = (item: z.ZodString) =>
  z.preprocess((given: string | string[]) => [given].flat(), z.array(item).max(50)).default([]);

export const filterFields = {
  class: z.string().optional().describe('Only CIs of this class, or of one that extends it.'),
  source: repeatable(z.string()).describe('Only CIs that this source lists. With several, all of them must.'),
  filter: repeatable(z.string().max(1000).regex(CONDITION, 'must be NAME=VALUE or NAME!=VALUE')).describe(
    'Only CIs with NAME=VALUE, or NAME!=VALUE. Case does not count, * stands for any text, and NAME= for no value.',
  ),
};

export type CiFilter = z.output<z.ZodObject<typeof filterFields>>;

/** A CI, or a held record. */
export interface Filtered {
  class: string;
  attributes: Attributes;
  /** The live ones. */
  members: readonly { source: string }[];
}

export function requireKnown(noun: string, name: string, known: readonly string[]): void {
  if (known.includes(name)) return;
  const hint = didYouMean(name, known).trim() || `There are: ${known.join(', ') || 'none'}.`;
  throw new UsageError(`There is no ${noun} "${name}".`, { code: 'INVALID_INPUT', hint });
}

/** Refuses a class or a source that does not exist, since an empty answer would look like a finding. */
export function compileFilter(filter: CiFilter, model: Model, sources: readonly string[]): (ci: Filtered) => boolean {
  if (filter.class !== undefined) requireKnown('class', filter.class, [...model.classes.keys()]);
  for (const source of filter.source) requireKnown('source', source, sources);
  const conditions = filter.filter.map((text) => conditionOf(text, model));
  return (ci) =>
    (filter.class === undefined || Boolean(model.classes.get(ci.class)?.lineage.includes(filter.class))) &&
    filter.source.every((name) => ci.members.some(({ source }) => source === name)) &&
    conditions.every((holds) => holds(ci));
}

export const declaredAttributes = ({ classes }: Model): string[] => [
  ...new Set([...classes.values()].flatMap(({ attributes }) => [...attributes.keys()])),
];

/** Records may carry attributes that the model does not declare, so only another case of a declared one is put right. */
export function attributeNamed(model: Model, given: string): string {
  const declared = declaredAttributes(model);
  return declared.includes(given)
    ? given
    : (declared.find((name) => name.toLowerCase() === given.toLowerCase()) ?? given);
}

/** A misspelt attribute fits nothing, which would look like a finding. */
export function misspeltIn(
  model: Model,
  { filter, attribute = [] }: Pick<CiFilter, 'filter'> & { attribute?: string | string[] },
): string[] {
  const declared = declaredAttributes(model);
  return [...filter.map((text) => CONDITION.exec(text)?.[1]?.trim() ?? ''), ...[attribute].flat()]
    .filter((name) => !declared.includes(attributeNamed(model, name)) && didYouMean(name, declared))
    .map((name) => `the model does not declare "${name}".${didYouMean(name, declared)}`);
}

function conditionOf(text: string, model: Model): (ci: Filtered) => boolean {
  const [, given = '', operator, wanted = ''] = CONDITION.exec(text) ?? [];
  const name = attributeNamed(model, given.trim());
  return (ci) => {
    const ciClass = classNamed(model, ci.class);
    const value = ownValue(ci.attributes, name);
    const pattern = normaliseText(`${wanted.includes('*') ? wanted : normalValueOf(ciClass, name, wanted)}`);
    const texts = textsOf(typeof value === 'boolean' ? `${value}` : value);
    const isEqual = pattern === '' ? !saysSomething(ciClass, name, value) : texts.some((one) => fits(one, pattern));
    return isEqual === (operator === '=');
  };
}

function fits(text: string, pattern: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return text === first;
  let end = text.startsWith(first) ? first.length : Infinity;
  for (const piece of rest) {
    const found = text.indexOf(piece, end);
    end = found < end ? Infinity : found + piece.length;
  }
  return end <= text.length - last.length && text.endsWith(last);
}
