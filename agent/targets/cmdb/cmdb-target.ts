import type { Model } from '../../identity/model.js';
import { digest } from '../../support/digest.js';
import { attempt } from '../../support/errors.js';
import { HopFailure, type ProbeContext } from '../../support/probe.js';
import { readTextFile } from '../../support/user-files.js';
import { meaningOfXml, parseXml } from '../../support/xml.js';
import type { TargetOptions } from '../common/kind.js';
import type { Ledger, Target, TargetContext } from '../common/target.js';
import { Bindings, boundInstance, type CmdbBinding } from './bindings.js';
import { Catalogue } from './catalogue.js';
import type { Context } from './context.js';
import { deliver } from './deliver.js';
import { type CmdbDriver, type Dialect, recordText } from './driver.js';
import { parseCmdbMapping } from './parse-mapping.js';
import { Planner } from './plan.js';
import { readChoice } from './read-choice.js';
import type { CmdbSettings } from './settings.js';

/** One server of a product, as a target is configured to reach it. */
export interface Connection {
  dialect: Dialect;
  /** Where one server holds several sets of records: which one, and the error if the bindings belong to another. */
  instance?: { id: string; differs(bound: string): Error };
  /** For one delivery or plan. */
  driver(session: Pick<TargetContext, 'signal' | 'onAnswer'> & { model: Model }): CmdbDriver;
  close(): Promise<void>;
}

/** The XML that is in force, once the target has a record or a plan has been applied. */
const APPLIED_XML = 'applied-xml';

/** Of the notices about a CI. */
const TOPICS = ['collision', 'duplicates', 'fields', 'joined', 'overwritten', 'relations', 'replaced', 'type'];

/** Throws `InvalidFiles` with every problem of the target's XML. */
export function createCmdbTarget(
  { name, settings, model }: TargetOptions<CmdbSettings>,
  connection: Connection,
): Target<CmdbBinding> {
  const { dialect, instance } = connection;
  const file = settings.mapping;
  const atStart = readTextFile(file);
  const { version } = parseCmdbMapping(dialect, atStart, file, model);
  const inForce = (ledger: Pick<Ledger<unknown>, 'note'>) => ledger.note<string>(APPLIED_XML) ?? atStart;
  const notesAtStart = (ledger: Pick<Ledger<unknown>, 'note'>): [string, string][] =>
    boundInstance(ledger) !== undefined && ledger.note(APPLIED_XML) === undefined ? [[APPLIED_XML, atStart]] : [];

  const bindingsIn = (ledger: Ledger<CmdbBinding>) => new Bindings(ledger, instance?.id ?? '', dialect.ids.areGlobal);

  function begin(
    ledger: Ledger<CmdbBinding>,
    session: TargetContext,
    document: string,
    warn: (message: string) => void,
  ): Context {
    const bound = boundInstance(ledger);
    // The same ids name quite other things there, and we would overwrite those.
    if (instance && bound !== undefined && bound !== instance.id) throw instance.differs(bound);
    const mapping = parseCmdbMapping(dialect, document, file, ledger.model);
    const driver = connection.driver({ ...session, model: ledger.model });
    const { product, labelField, ids } = dialect;
    return {
      name,
      product,
      labelField,
      ids,
      settings,
      signal: session.signal,
      onAnswer: session.onAnswer,
      model: ledger.model,
      mapping,
      driver,
      ledger,
      bindings: bindingsIn(ledger),
      catalogue: new Catalogue(driver, mapping, product, warn),
      health: { hasWritten: false, choked: new Map() },
    };
  }

  return {
    version,
    async open(ledger, session) {
      const context = begin(ledger, session, inForce(ledger), (message) => session.log.warn(message));
      const keepInForce = () => {
        for (const note of notesAtStart(ledger)) ledger.setNote(...note);
      };
      // Connections and the login outlive a session, so it has nothing to release.
      return { write: (cis) => deliver(context, cis).finally(keepInForce), close: () => Promise.resolve() };
    },
    async *plan(ledger, session) {
      const document = readTextFile(file);
      session.onXml?.(document);
      const warnings = new Set<string>();
      yield* new Planner(() => begin(ledger, session, document, (message) => warnings.add(message))).items(
        session.wave,
      );
      for (const text of warnings) yield { finding: 'schema', text };
      ledger.setNote(APPLIED_XML, document);
      await ledger.commit();
    },
    forget(ledger, id) {
      bindingsIn(ledger).assign(id, undefined);
      for (const topic of TOPICS) ledger.report(id, topic);
    },
    notesAtStart,
    recordOf: recordText,
    readChoice: (ledger, session, ci, text) =>
      readChoice(
        begin(ledger, session, inForce(ledger), () => {}),
        ci,
        text,
      ),
    unappliedFile(ledger) {
      const meaningOf = (document: string) => digest(meaningOfXml(parseXml(document, file)));
      return attempt(() => meaningOf(readTextFile(file)) === meaningOf(inForce(ledger))).value ? undefined : file;
    },
    close: () => connection.close(),
  };
}

/** Asks for the mapped fields of each type, as a delivery does first. Gives the types. It leaves the connection open. */
export async function probeTypes(
  { dialect, driver }: Connection,
  file: string,
  context: ProbeContext & { model: Model },
): Promise<string[]> {
  const { model, log, place } = context;
  const mapping = parseCmdbMapping(dialect, readTextFile(file), file, model);
  const catalogue = new Catalogue(driver(context), mapping, dialect.product, (message) => log.warn(message));
  for (const classMapping of mapping.classes) {
    const shape = await catalogue.shapeOf(classMapping);
    const { unusable } = shape;
    if (unusable) throw new HopFailure('service', unusable, `Correct that line, or check the settings of ${place}.`);
    await catalogue.checkLookups(shape);
  }
  return [...new Set(mapping.classes.map(({ type }) => type))];
}
