import type { CiClass } from './model.js';

const ignores = () => false;

/** The class as if no value were junk. It runs none of the model's patterns, which can fail on a value. */
export const withoutIgnoreLists = (ciClass: CiClass): CiClass => ({
  ...ciClass,
  identifiers: ciClass.identifiers.map(({ qualifier, ...identifier }) => ({
    ...identifier,
    ignores,
    qualifier: qualifier && { ...qualifier, ignores },
  })),
  attributes: new Map([...ciClass.attributes.keys()].map((name) => [name, ignores])),
});
