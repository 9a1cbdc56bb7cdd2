import { digest } from '../../support/digest.js';
import { UsageError } from '../../support/errors.js';
import { isRow, type Row } from '../../support/json.js';
import type { ShapeSettings } from './shape-settings.js';
import { hasStraySpace } from './stray-space.js';

/** A channel's `shift` and `default`, as the configuration spells them. */
export const pairsOf = (settings: ShapeSettings) => ({
  shift: Object.fromEntries(settings.shift.map(({ from, to }) => [from.join('/'), to.join('.')])),
  default: Object.fromEntries(settings.default.map(({ at, value }) => [at.join('.'), value])),
});

export const pairsDigest = (settings: ShapeSettings): string => digest(JSON.stringify(pairsOf(settings)));

/** Not in the schema, since stored pairs must still load. */
export function refuseStraySpaces({ shift, default: defaults }: Row): void {
  const targets = [
    ...Object.entries(isRow(shift) ? shift : {}).map(([from, to]) => [`shift.${from}`, to]),
    ...Object.keys(isRow(defaults) ? defaults : {}).map((at) => [`default.${at}`, at]),
  ];
  const problems = targets
    .filter(([, path]) => typeof path === 'string' && hasStraySpace(path))
    .map(([place, path]) => `${place}: a name in "${path}" starts or ends with a space`);
  if (problems.length > 0) throw new UsageError(problems.join('\n'), { code: 'INVALID_SETTINGS' });
}
