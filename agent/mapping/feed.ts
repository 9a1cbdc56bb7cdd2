import type { FeedOutput } from '../identity/claim.js';
import type { Reading } from '../identity/reading.js';
import { attempt } from '../support/errors.js';
import { didYouMean } from '../support/text.js';
import { childrenNamed, type XmlElement } from '../support/xml.js';
import { ALERT_ENTITY, checkAlertEntity, toAlert } from './alert.js';
import { toBoolean, toCompositeKey, toKey, toObservationTime } from './datatypes.js';
import { BodyCompiler, type Draft, RECORD_PARTS } from './entity-body.js';
import type { Frame } from './expression/compile.js';
import { type Conventions, DataError, type Imports, type SourceEntity } from './expression/datum.js';
import { parseExpression } from './expression/parse.js';
import { type FeedScope, FOR_EACH, type MappingChecker, withFields } from './mapping-checker.js';
import type { MappedRecord } from './misfit.js';
import { asOneRow, StoppedExpression } from './position.js';
import { withTrace } from './read-trace.js';

/** What a `<column>` says of a field. */
interface Declaration {
  /** Its other name: a table's header or a message's key may be this instead. */
  label?: string;
  /** A table need not have it. */
  optional?: boolean;
}

/** A field that a feed reads from its root by a constant name, with the first line that does. */
export interface Column extends Declaration {
  name: string;
  line: number;
}

function declaredColumns(feed: XmlElement, checker: MappingChecker): Map<string, Declaration> {
  const declared = new Map<string, Declaration>();
  for (const column of childrenNamed(feed, 'column')) {
    if (!checker.expect(column, { required: ['name'], optional: ['label', 'optional'] })) continue;
    const { name = '', label } = column.attributes;
    if (declared.has(name)) checker.report(column, `the column "${name}" is declared twice.`, 'name');
    else if (label !== undefined && [...declared.values()].some((other) => other.label === label)) {
      checker.report(column, `two columns are labelled "${label}".`, 'label');
    }
    declared.set(name, { label, optional: checker.choice(column, 'optional', ['false', 'true']) === 'true' });
  }
  return declared;
}

export interface MapOptions {
  /** The key of an entity that has no `key=`. */
  defaultKey?: string;
  /** Passed on to each record. */
  exhaustive?: boolean;
  /** How the source spells dates and numbers. */
  conventions?: Conventions;
}

/** One `<source_instance>`. */
export interface Feed {
  pattern: string;
  rootElement: string;
  line: number;
  /** Every top-level `<target_entity>` has `key=`. */
  hasKeys: boolean;
  columns: readonly Column[];
  /** One for each entity. */
  outputs: FeedOutput[];
  /** By column name, the labels that `<column>` declares. */
  labels: ReadonlyMap<string, string>;
  /**
   * The keys of the top-level entities that `root` has the key fields of, whether they are valid or not.
   * Throws a `DataError` if a key's expression had to be stopped.
   */
  keysOf(root: SourceEntity): string[];
  /** How many entities it has outside loops. */
  topLevelEntities: number;
  /** A reading for each valid entity, or one `skipped` if there is none. Bad data is `rejected`, never thrown. */
  map(root: SourceEntity, options?: MapOptions): Reading[];
}

type Emit = (frame: Frame, options: MapOptions, readings: Reading[]) => void;

type KeyOf = (frame: Frame, options: MapOptions) => string;

/** What compiling finds out about the entities: the keys of those at one level, and what each writes. */
interface Entities {
  keys: KeyOf[];
  outputs: Omit<FeedOutput, 'feed'>[];
}

const FEED_PARTS = ['target_entity', FOR_EACH];

export function compileFeed(element: XmlElement, imports: Imports, checker: MappingChecker): Feed {
  checker.expect(element, {
    required: ['query-name'],
    optional: ['root-element-name'],
    children: [...FEED_PARTS, 'column'],
  });
  const rootElement = checker.variable(element, 'root-element-name', []) ?? 'Root';
  const parts = element.children.filter(({ name }) => name !== 'column');
  if (parts.length === 0) checker.report(element, '<source_instance> needs a <target_entity>.');
  const columns = new Map<string, number>();
  const scope = { variables: [rootElement], imports, columns, isInWorker: true };
  const declared = declaredColumns(element, checker);
  const { keys, outputs }: Entities = { keys: [], outputs: [] };
  const emit = compileChildren(element, scope, checker, { keys, outputs });
  const pattern = element.attributes['query-name'] ?? '';
  return {
    pattern,
    outputs: outputs.map((output) => ({ feed: pattern, ...output })),
    rootElement,
    line: element.line,
    hasKeys: parts.every(({ name, attributes }) => name === FOR_EACH || attributes.key !== undefined),
    columns: [...columns]
      .map(([name, line]) => ({ name, line, ...declared.get(name) }))
      .sort((a, b) => a.line - b.line),
    labels: new Map([...declared].flatMap(([name, { label }]) => (label ? [[name, label]] : []))),
    topLevelEntities: keys.length,
    keysOf: (root) => asOneRow(() => [...new Set(keys.flatMap((keyOf) => keyUnlessMissing(keyOf, root)))]),
    map: (root, options = {}) =>
      withTrace(root, (entity) => {
        const readings: Reading[] = [];
        asOneRow(() => emit({ values: [entity], conventions: options.conventions }, options, readings));
        return readings.length > 0 ? readings : [{ kind: 'skipped' }];
      }),
  };
}

function compileChildren(parent: XmlElement, scope: FeedScope, checker: MappingChecker, entities: Entities): Emit {
  const emitters = parent.children.flatMap((child) => {
    if (child.name === FOR_EACH) return compileLoop(child, scope, checker, entities);
    if (child.name !== 'target_entity') return [];
    if (parent.name === FOR_EACH && child.attributes.key === undefined) {
      checker.report(child, '<target_entity> in a loop needs the attribute "key", or its records would all be one.');
    }
    return compileEntity(child, scope, checker, entities);
  });
  return (frame, options, readings) => {
    for (const emit of emitters) emit(frame, options, readings);
  };
}

function compileLoop(element: XmlElement, scope: FeedScope, checker: MappingChecker, { outputs }: Entities): Emit {
  const loop = checker.loop(element, scope, FEED_PARTS);
  const emit = compileChildren(element, loop.scope, checker, { keys: [], outputs });
  return (frame, options, readings) => {
    try {
      loop.run(frame, () => emit(frame, options, readings));
    } catch (error) {
      readings.push({ kind: 'rejected', cause: causeOf(error) });
    }
  };
}

function compileEntity(
  element: XmlElement,
  scope: FeedScope,
  checker: MappingChecker,
  { keys, outputs }: Entities,
): Emit {
  const optional = ['key', 'is-valid', 'observed-at', 'observed-at-format', 'deleted'];
  const isNamed = checker.expect(element, { required: ['name'], optional, children: RECORD_PARTS });
  const { name = '' } = element.attributes;
  const { classes } = checker.model;
  if (name === ALERT_ENTITY) checkAlertEntity(element, checker);
  else if (isNamed && !classes.has(name)) {
    const advice = didYouMean(name, [...classes.keys(), ALERT_ENTITY]);
    checker.report(element, `the model has no class "${name}".${advice}`, 'name');
  }
  const isValid = checker.validity(element, scope);
  const keyOf = compileKey(element, scope, checker);
  keys.push(keyOf);
  const timeOf = compileTime(element, scope, checker);
  // Not Groovy truth, by which the text "false" would delete.
  const isDeleted = checker.expression(element, 'deleted', { scope, convert: toBoolean });
  const body = new BodyCompiler(checker, RECORD_PARTS, classes.get(name)).compile(element, scope);
  outputs.push({
    class: name,
    key: keyMeaningOf(element),
    attributes: [...body.attributes],
    relations: [...body.relationTypes],
  });

  const read = (frame: Frame, options: MapOptions): Reading => {
    const key = keyOf(frame, options);
    const observedAt = timeOf?.(frame) ?? undefined;
    if (isDeleted?.(frame)) return { kind: 'deletion', key, ...(observedAt !== undefined && { observedAt }) };
    const { attributes, relations, misfits } = body.fill(frame);
    // An alert that lost its "resolved" would open a ticket that it was meant to end.
    if (misfits[0] && name === ALERT_ENTITY) throw new DataError(misfits[0].cause);
    const record: MappedRecord = { class: name, key, attributes };
    if (misfits.length > 0) record.misfits = misfits;
    if (observedAt !== undefined) record.observedAt = observedAt;
    if (relations.size > 0) addRelations(record, relations, body.relationTypes);
    if (options.exhaustive) record.exhaustive = true;
    // A bad alert is rejected here, so that a preview shows it too.
    if (name === ALERT_ENTITY) toAlert(record);
    return { kind: 'record', record };
  };

  return (frame, options, readings) => {
    try {
      if (isValid(frame)) readings.push(read(frame, options));
    } catch (error) {
      readings.push(rejection(error, () => keyOf(frame, options)));
    }
  };
}

function compileTime(element: XmlElement, scope: FeedScope, checker: MappingChecker) {
  const format = 'observed-at-format';
  if (format in element.attributes && !('observed-at' in element.attributes)) {
    checker.report(element, `${format} does nothing without observed-at.`, format);
  }
  return checker.expression(element, 'observed-at', {
    scope,
    convert: checker.withDateFormat(element, format, toObservationTime),
  });
}

function compileKey(element: XmlElement, scope: FeedScope, checker: MappingChecker): KeyOf {
  // Only a list that the mapping itself writes is a key of several fields. One in the data is a mistake.
  const convert = element.attributes.key?.trimStart().startsWith('[') ? toCompositeKey : toKey;
  const columns = new Map<string, number>();
  const evaluate = checker.expression(element, 'key', {
    scope: { ...scope, columns, refusesNullInText: true },
    convert,
  });
  for (const [name, line] of columns) scope.columns.set(name, Math.min(line, scope.columns.get(name) ?? line));
  const place = checker.placeOf(element.lineOf('key'));
  const complaint = `${place}: key: ${withFields('it is missing or blank.', columns.keys())}`;
  return (frame, { defaultKey }) => {
    const key = evaluate ? evaluate(frame) : defaultKey;
    if (!key) throw new DataError(complaint);
    return key;
  };
}

function addRelations(record: MappedRecord, reported: Draft['relations'], types: readonly string[]): void {
  record.relations = [];
  for (const [type, keys] of reported) for (const key of keys) record.relations.push({ type, key });
  if (reported.size < types.length) record.unreportedRelations = types.filter((type) => !reported.has(type));
}

/** The key's expression without its layout, as in the version. A wrong expression is reported where it is compiled. */
const keyMeaningOf = ({ attributes: { key } }: XmlElement): string | undefined =>
  key && attempt(() => JSON.stringify(parseExpression(key))).value;

/** With the record's key, if the row gives one. */
function rejection(error: unknown, keyOf: () => string): Reading {
  const cause = causeOf(error);
  try {
    return { kind: 'rejected', cause, key: keyOf() };
  } catch (keyError) {
    if (!(keyError instanceof DataError)) throw keyError;
    return { kind: 'rejected', cause };
  }
}

function keyUnlessMissing(keyOf: KeyOf, root: SourceEntity): string[] {
  try {
    return [keyOf({ values: [root] }, {})];
  } catch (error) {
    if (!(error instanceof DataError) || error instanceof StoppedExpression) throw error;
    return [];
  }
}

/** Any other error is a fault of ours or of the disk, and must not pass for a bad record. */
function causeOf(error: unknown): string {
  if (error instanceof DataError) return error.message;
  throw error;
}
