import { attempt } from '../support/errors.js';
import type { Model } from './model.js';
import { isJunk } from './normalise.js';
import { type Attributes, labelOf } from './types.js';

/** As `labelOf`, but a serial number that the model takes for junk, such as "N/A", is no name. */
export function labelIn(model: Model, thing: { class?: string; attributes: Attributes }, fallback = ''): string {
  const { SerialNumber: serial, DisplayLabel, HostName } = thing.attributes;
  const ciClass = model.classes.get(thing.class ?? '');
  // A model's pattern can fail on a value, which then stands.
  const isNameless =
    ciClass &&
    serial &&
    (DisplayLabel ?? HostName) === undefined &&
    attempt(() => isJunk(ciClass, 'SerialNumber', serial)).value;
  return isNameless ? fallback : labelOf(thing.attributes, fallback);
}
