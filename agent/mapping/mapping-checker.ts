import { basename, isAbsolute } from 'node:path';
import type { Model } from '../identity/model.js';
import { listOf } from '../support/text.js';
import { XmlChecker, type XmlElement } from '../support/xml.js';
import { dateFormatProblem } from './date-pattern.js';
import { compileInScope, type Evaluate, type Frame, type Scope } from './expression/compile.js';
import { type Conventions, DataError, type Datum, describeDatum, isList, isNull, isTrue } from './expression/datum.js';
import { ExpressionError, isVariableName } from './expression/parse.js';
import { MisfitError } from './misfit.js';
import { enterExpression, StoppedExpression } from './position.js';

/** Parts of UCMDB's format that we know of and do not run, with what to do instead. */
const UNSUPPORTED = new Map(
  Object.entries({
    variable: 'write its expression where it is used',
    'before-mapping': 'write its logic as expressions, or in a <scriptFile>',
    'after-mapping': 'write its logic as expressions, or in a <scriptFile>',
    dynamic_mapping: 'name each attribute in a <target_mapping>',
    targetcis: 'it belongs to an older format; use <target_entities>',
    targetrelations: 'it belongs to an older format; use <target_relation>',
    'for-each-source-ci': 'it belongs to an older format; use <for-each-source-entity>',
  }),
);

/** `expect` reports these when they are blank, so `expression` must not report them again. */
const REQUIRED_EXPRESSIONS = ['target_mapping value', 'target_relation key'];

export const FOR_EACH = 'for-each-source-entity';

export interface FeedScope extends Scope {
  /** Gathers the root's fields that the feed reads, each with the first line that does. */
  columns: Map<string, number>;
}

type Conversion<T> = (datum: Datum, conventions?: Conventions) => T;

/** Compiles the parts that every level of a mapping has, and gathers what is wrong with them. */
export class MappingChecker extends XmlChecker {
  readonly model: Model;
  #expressions = 0;

  constructor(file: string, model: Model) {
    super(file);
    this.model = model;
  }

  override expect(element: XmlElement, shape: Parameters<XmlChecker['expect']>[1]): boolean {
    const children = element.children.filter((child) => {
      const advice = UNSUPPORTED.get(child.name);
      if (advice) this.report(child, `<${child.name}> is not supported: ${advice}.`);
      return !advice;
    });
    const { 'ignore-on-null': ignoreOnNull, ...attributes } = element.attributes;
    if (ignoreOnNull !== undefined) {
      const message = 'ignore-on-null is not supported: leave a value alone with is-valid instead.';
      this.report(element, message, 'ignore-on-null');
    }
    return super.expect({ ...element, attributes, children }, shape);
  }

  /**
   * The expression in an XML attribute, converted; `undefined` if it is absent or wrong.
   * Its `DataError`s name the file, the line, `subject` and the fields that it reads.
   * Those of `convert` are `MisfitError`s.
   */
  expression<T>(
    element: XmlElement,
    attribute: string,
    { scope, convert, subject = attribute }: { scope: FeedScope; convert: Conversion<T>; subject?: string },
  ): ((frame: Frame) => T) | undefined {
    const text = element.attributes[attribute];
    if (text === undefined || (REQUIRED_EXPRESSIONS.includes(`${element.name} ${attribute}`) && text.trim() === ''))
      return undefined;
    const line = element.lineOf(attribute);
    const problems = new Set<string>();
    const fields = new Set<string>();
    let evaluate: Evaluate;
    try {
      evaluate = compileInScope(text, {
        ...scope,
        onRootField(name) {
          fields.add(name);
          scope.columns.set(name, Math.min(line, scope.columns.get(name) ?? line));
        },
        onProblem: (message) => problems.add(message),
      });
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      problems.add(error.message);
    }
    for (const problem of problems) this.report(element, `${subject}: ${problem}`, attribute);
    if (problems.size > 0) return undefined;
    const place = this.#expressions++;
    const prefix = `${this.placeOf(line)}: ${subject}: `;
    const explain = ({ message }: Error) => prefix + withFields(message, fields);
    return (frame) => {
      const stopped = enterExpression(place, line);
      if (stopped) throw new StoppedExpression(prefix + stopped);
      let isEvaluated = false;
      try {
        const datum = evaluate(frame);
        isEvaluated = true;
        return convert(datum, frame.conventions);
      } catch (error) {
        if (isEvaluated && error instanceof DataError) throw new MisfitError(explain(error));
        // A `RangeError` says that a text or a list has grown beyond what JavaScript can hold.
        throw error instanceof DataError || error instanceof RangeError ? new DataError(explain(error)) : error;
      }
    };
  }

  /** For a message about a row, whose reader has no use for the mapping's folder on this machine. */
  placeOf(line: number): string {
    return `${isAbsolute(this.file) ? basename(this.file) : this.file}:${line}`;
  }

  /** `convert`, reading dates by the pattern in that XML attribute if there is one. */
  withDateFormat<T>(element: XmlElement, attribute: string, convert: Conversion<T>): Conversion<T> {
    const dateFormat = element.attributes[attribute];
    if (dateFormat === undefined) return convert;
    const problem = dateFormatProblem(dateFormat);
    if (problem) this.report(element, problem, attribute);
    return (datum, conventions) => convert(datum, { ...conventions, dateFormat });
  }

  validity(element: XmlElement, scope: FeedScope): (frame: Frame) => boolean {
    return this.expression(element, 'is-valid', { scope, convert: isTrue }) ?? (() => true);
  }

  variable(element: XmlElement, attribute: string, taken: readonly string[]): string | undefined {
    const name = element.attributes[attribute];
    if (name === undefined) return undefined;
    if (!isVariableName(name))
      this.report(element, `${attribute}="${name}" must be letters, digits and _, and no keyword.`, attribute);
    else if (taken.includes(name)) this.report(element, `${attribute}="${name}" is already in use here.`, attribute);
    return name;
  }

  loop(element: XmlElement, scope: FeedScope, children: readonly string[]) {
    const isComplete = this.expect(element, {
      required: ['source-entities'],
      optional: ['count-index', 'var-name'],
      children,
    });
    const list = isComplete ? this.expression(element, 'source-entities', { scope, convert: toItems }) : undefined;
    const index = this.variable(element, 'count-index', scope.variables) ?? '';
    const item = this.variable(element, 'var-name', [...scope.variables, index]) ?? '';
    const slot = scope.variables.length;
    return {
      /** The scope of its children. */
      scope: { ...scope, variables: [...scope.variables, index, item] },
      /** Runs `body` once for each item. False if the list is not reported. */
      run(frame: Frame, body: () => void): boolean {
        const items = list?.(frame);
        items?.forEach((current, position) => {
          frame.values[slot] = position;
          frame.values[slot + 1] = current;
          body();
        });
        return items !== undefined;
      },
    };
  }
}

/** Says in which columns of the row to look, unless the message does. */
export function withFields(message: string, fields: Iterable<string>): string {
  const names = [...fields].map((name) => `"${name}"`);
  if (names.length === 0 || names.some((name) => message.startsWith(name))) return message;
  return `${message.replace(/(?<![.?])$/, '.')} Read from ${listOf(names)}.`;
}

function toItems(datum: Datum) {
  if (isList(datum) || datum === undefined) return datum;
  if (isNull(datum) || datum === '') return [];
  throw new DataError(`${describeDatum(datum)} is not a list.`);
}
