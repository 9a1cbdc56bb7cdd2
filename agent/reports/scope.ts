import { z } from 'zod';
import { type CiClass, type Model, withoutIgnoreLists } from '../identity/model.js';
import { appliedModel } from '../state/applied-model.js';
import type { State } from '../state/state.js';
import { didYouMean } from '../support/text.js';
import {
  attributeNamed,
  type CiFilter,
  compileFilter,
  declaredAttributes,
  type Filtered,
  filterFields,
  misspeltIn,
  repeatable,
} from './filter.js';

export const scopeFields = {
  ...filterFields,
  attribute: repeatable(z.string().min(1).max(200)).describe('Only this attribute. May be repeated.'),
};

export type ScopeInput = CiFilter & { attribute: string[] };

/** What a report was asked about, checked against the model and the sources. */
export interface Scope {
  model: Model;
  /** Every source: the configured ones in their order, then those that only have records left. */
  sources: string[];
  /** As the model spells them. None stands for all. */
  attributes: string[];
  /** About attributes in its filters that look misspelt. */
  notes: string[];
  passes(thing: Filtered): boolean;
}

export async function scopeOf(state: State, configured: Iterable<string>, input: ScopeInput): Promise<Scope> {
  const model = appliedModel(state);
  const known = new Set(configured);
  for await (const [name, { feeds }] of state.sources.entries()) if (feeds.length > 0) known.add(name);
  const sources = [...known];
  const attributes = [...new Set(input.attribute.map((name) => attributeNamed(model, name)))];
  return {
    model,
    sources,
    attributes,
    notes: misspeltIn(model, { filter: input.filter }),
    passes: compileFilter(input, model, sources),
  };
}

/** Records may carry any attribute, so a misspelt one shows only in that nothing was found for it. */
export function spellingNotes({ model, attributes, notes }: Scope, found: readonly { attribute: string }[]): string[] {
  const declared = declaredAttributes(model);
  const unfound = attributes
    .filter((name) => !declared.includes(name) && !found.some(({ attribute }) => attribute === name))
    .map((name) => `nothing was found for "${name}", which the model does not declare.${didYouMean(name, declared)}`);
  return [...notes, ...unfound];
}

/** A pattern of the model can fail on a value. Nothing counts as junk then, so that one record stops no report. */
export function despitePatterns<T>(ciClass: CiClass, judge: (ciClass: CiClass) => T): T {
  try {
    return judge(ciClass);
  } catch {
    return judge(withoutIgnoreLists(ciClass));
  }
}
