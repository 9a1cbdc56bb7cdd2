import type { CiClass } from './model.js';
import type { Attributes, Value } from './types.js';

const MAX_IDENTIFIER_LENGTH = 4096;
/** Over ten thousand addresses. */
const MAX_MACS_LENGTH = 250_000;

/** Says which identifier is too long to be one, if any is. */
export function overlongIdentifier({ identifiers }: CiClass, attributes: Attributes): string | undefined {
  const fault = (name: string | undefined, limit: number) => {
    const length = name === undefined ? 0 : lengthOf(attributes[name]);
    return length > limit ? `${name} has ${length} characters, and an identifier may have at most ${limit}` : undefined;
  };
  for (const { attribute, type, qualifier } of identifiers) {
    const limit = type === 'macs' ? MAX_MACS_LENGTH : MAX_IDENTIFIER_LENGTH;
    const found = fault(attribute, limit) ?? fault(qualifier?.attribute, limit);
    if (found) return found;
  }
  return undefined;
}

/** Of a list, that of all its items together. */
function lengthOf(value: Value | undefined): number {
  if (typeof value === 'string') return value.length;
  return Array.isArray(value) ? value.reduce<number>((sum, item) => sum + (lengthOf(item) || 1), 0) : 0;
}
