import type { Part, Report } from './claim.js';
import { classNamed, type Model } from './model.js';
import { profileOf } from './profile.js';

type Described = Pick<Part | Report, 'class' | 'attributes'>;

export const isOtherFamily = (model: Model, known: string | undefined, given: string): known is string =>
  known !== undefined && classNamed(model, known).family !== classNamed(model, given).family;

export const describeConflict = (key: string, known: string, given: string): string =>
  `the key "${key}" names a ${known} and is reused for an unrelated class, ${given}`;

/** True if a key's serial and one more vetoing identifier changed, and none stayed. */
export function isAnotherThing(model: Model, previous: Described, next: Described): boolean {
  const marksOf = ({ class: name, attributes }: Described) => profileOf(classNamed(model, name), attributes).marks;
  const after = marksOf(next);
  const compared = marksOf(previous).flatMap((mark) => {
    const other = after.find(({ identifier }) => identifier.attribute === mark.identifier.attribute);
    if (!other || !mark.identifier.vetoes) return [];
    const values = new Set(other.values);
    return { type: mark.identifier.type, differ: !mark.values.some((value) => values.has(value)) };
  });
  return (
    compared.length >= 2 && compared.every(({ differ }) => differ) && compared.some(({ type }) => type === 'serial')
  );
}
