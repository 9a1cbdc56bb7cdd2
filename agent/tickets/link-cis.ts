import type { CiClass, Model } from '../identity/model.js';
import { type CiId, ciIdText, labelOf } from '../identity/types.js';
import { hostClassesOf } from '../mapping/alert.js';
import { appliedModel } from '../state/applied-model.js';
import { refKey } from '../state/index-keys.js';
import type { StoredCi } from '../state/records.js';
import type { State } from '../state/state.js';
import { AGENT, type Note, type RelatedEntity, type TicketContent } from '../state/ticket-records.js';
import { cut } from '../support/text.js';
import { type Finding, findByText } from './find-ci.js';

/** Marks what identification adds to a ticket, so that the next one can replace it. */
const IDENTIFIED = 'IdentifiedEntity';
const REMARK = 'IdentificationNote';
const HOST_WORDS = ['host', 'server', 'node', 'resource', 'ci', 'configurationitem'];
const MAX_NAMED = 100;
const MAX_NAME_LENGTH = 255;

/** What identification adds to a ticket. */
export interface Identified {
  entities: RelatedEntity[];
  remarks: string[];
}

export const linkTo = (ci: StoredCi, role: string): RelatedEntity => ({
  id: ciIdText(ci.id),
  name: cut(labelOf(ci.attributes, ciIdText(ci.id)), MAX_NAME_LENGTH),
  role,
  '@referredType': ci.class,
  '@type': IDENTIFIED,
  '@baseType': 'RelatedEntity',
});

export function linksOf(state: State, model: Model, findings: [name: string, Finding][]): Identified {
  const cis = new Map(findings.flatMap(([, each]) => (each.kind === 'found' ? [[each.ci.id, each.ci] as const] : [])));
  const { services, isComplete } = dependentServices(state, model, [...cis.values()]);
  const remarks = findings.flatMap(([name, finding]) => {
    if (finding.kind === 'failed') return `"${name}" could not be identified, so no CI was linked: ${finding.why}`;
    if (finding.kind !== 'ambiguous') return [];
    return `"${name}" fits several CIs, so none was linked: ${finding.candidates.map(ciIdText).join(', ')}.`;
  });
  if (!isComplete) remarks.push('Too much depends on this to follow it all. Only the nearest services are linked.');
  return {
    entities: [
      ...[...cis.values()].map((ci) => linkTo(ci, 'affectedCi')),
      ...services.map((service) => linkTo(service, 'affectedService')),
    ],
    remarks,
  };
}

/** Identifies the entities that name a host, or a CI of a class of the model. */
export function linksOfEntities(state: State, entities: readonly RelatedEntity[]): Identified {
  const model = appliedModel(state);
  const named = entities.filter((entity) => entity['@type'] !== IDENTIFIED && classesMeant(model, entity).length > 0);
  const findings = named.slice(0, MAX_NAMED).map((entity): [string, Finding] => {
    const classes = classesMeant(model, entity);
    const find = (text: string): [string, Finding] => [text, findByText(state, model, classes, text)];
    const byId = find(entity.id);
    // An id may be that of another system, which we do not know.
    const byName = ['unknown', 'failed'].includes(byId[1].kind) && entity.name ? find(entity.name) : undefined;
    return byName && byName[1].kind !== 'unknown' ? byName : byId;
  });
  return linksOf(state, model, findings);
}

function classesMeant(model: Model, { role, '@referredType': type }: RelatedEntity): CiClass[] {
  const named = [...model.classes.values()].filter(({ name }) => name.toLowerCase() === type.toLowerCase());
  if (named.length > 0) return named;
  return [type, role].some((word) => HOST_WORDS.includes(word.toLowerCase())) ? hostClassesOf(model) : [];
}

/** The content with these links in place of any earlier ones. */
export function withLinks(content: TicketContent, { entities, remarks }: Identified): TicketContent {
  const given = content.relatedEntity?.filter((entity) => entity['@type'] !== IDENTIFIED) ?? [];
  const added = entities.filter(({ id }) => !given.some((entity) => entity.id === id));
  const kept = content.note?.filter((note) => note['@type'] !== REMARK || remarks.includes(note.text ?? '')) ?? [];
  const fresh = remarks.filter((text) => !kept.some((note) => note.text === text));
  const notes: Note[] = [...kept, ...fresh.map((text) => ({ author: AGENT, text, '@type': REMARK }))];
  return {
    ...content,
    relatedEntity: [...given, ...added],
    note: content.note || notes.length > 0 ? notes : undefined,
  };
}

const SERVICE_CLASS = 'ActualService';
const MAX_SERVICES = 100;
/** A core switch has the whole estate above it, and a ticket must not take seconds. */
const MAX_RECORDS_READ = 5000;

export const isService = (model: Model, ci: StoredCi): boolean =>
  model.classes.get(ci.class)?.lineage.includes(SERVICE_CLASS) ?? false;

export interface Dependants {
  /** The nearest first. */
  services: StoredCi[];
  isComplete: boolean;
}

/** Every relation points from what depends to what it depends on, so this walks them backwards, breadth first. */
export function dependentServices(state: State, model: Model, starts: readonly StoredCi[]): Dependants {
  const reached = new Map<CiId, StoredCi>(starts.map((ci) => [ci.id, ci]));
  const services: StoredCi[] = [];
  let allowance = MAX_RECORDS_READ;
  for (const ci of reached.values()) {
    for (const referrer of referrersOf(state, ci)) {
      if (allowance-- === 0) return { services, isComplete: false };
      if (!referrer || reached.has(referrer.id) || referrer.status !== 'active') continue;
      // The CI may lack this record's relation, if another source's value won.
      if (!referrer.relations.some(({ to }) => to === ci.id)) continue;
      reached.set(referrer.id, referrer);
      if (!isService(model, referrer)) continue;
      if (services.length === MAX_SERVICES) return { services, isComplete: false };
      services.push(referrer);
    }
  }
  return { services, isComplete: true };
}

/** The CI of each record that points at `ci`; `undefined` for a held record. */
function* referrersOf(state: State, ci: StoredCi): Generator<StoredCi | undefined> {
  for (const key of ci.members.map(refKey)) {
    for (const [source] of state.referrers.liveCounts(key)) {
      for (const claim of state.referrers.inSlot(key, source, MAX_RECORDS_READ + 1)) {
        const id = state.placements.get(claim)?.ci;
        yield id === undefined ? undefined : state.cis.get(id);
      }
    }
  }
}
