import type { CiId } from '../identity/types.js';
import { appliedModel } from '../state/applied-model.js';
import type { State } from '../state/state.js';
import type { RelatedEntity } from '../state/ticket-records.js';
import { dependentServices, type Identified, isService, linkTo } from '../tickets/link-cis.js';
import type { HealthContext, Trouble } from './trouble.js';

/** A source may list millions of records, and a ticket must not take seconds. */
const MAX_RECORDS_READ = 2000;
const MAX_CIS = 10;
const MAX_SERVICES = 100;

/** These keep a source's CIs from being brought up to date. */
const outdatesCis = (kind: Trouble['kind']): boolean => kind.startsWith('source-') || kind === 'mass-change-held';

function subjectType(kind: Trouble['kind']): string | undefined {
  if (kind.startsWith('target-')) return 'Target';
  return outdatesCis(kind) || kind === 'retirement-held' || kind === 'broken-edit' ? 'Source' : undefined;
}

/** The source or target that has the trouble, and the run and the review item that it is about. */
export function referencesOf({ kind, subject, run, item }: Trouble): RelatedEntity[] {
  const reference = (type: string | undefined, id: string | number | undefined, role: string): RelatedEntity[] =>
    type && id !== undefined ? [{ id: String(id), role, '@referredType': type }] : [];
  return [
    ...reference(subjectType(kind), subject, 'troubled'),
    ...reference('Run', run, 'cause'),
    ...reference('ReviewItem', item, 'remedy'),
  ];
}

/** Each feed has its share, so that a large one does not hide the services of a small one. */
async function someCisOf(state: State, source: string) {
  const { feeds } = state.source(source);
  const share = Math.ceil(MAX_RECORDS_READ / feeds.length);
  const ids = new Set<CiId>();
  let isComplete = true;
  for (const feed of feeds) {
    const listing = await state.listing(source, feed).load();
    const stride = Math.ceil(listing.size / share);
    isComplete &&= stride <= 1;
    let position = 0;
    for (const claim of listing) {
      const ci = position++ % stride === 0 ? state.placements.get(claim)?.ci : undefined;
      if (ci !== undefined) ids.add(ci);
    }
  }
  await state.cis.prefetch([...ids]);
  return { cis: [...ids].flatMap((id) => state.cis.get(id) ?? []), isComplete };
}

async function restingOn(state: State, source: string): Promise<Identified> {
  const { cis, isComplete } = await someCisOf(state, source);
  if (cis.length === 0) return { entities: [], remarks: [] };
  const model = appliedModel(state);
  const above = dependentServices(state, model, cis);
  const services = [...cis.filter((ci) => isService(model, ci)), ...above.services];
  const others = cis.filter((ci) => !isService(model, ci));
  const hasAllServices = isComplete && above.isComplete && services.length <= MAX_SERVICES;
  return {
    entities: [
      ...services.slice(0, MAX_SERVICES).map((service) => linkTo(service, 'affectedService')),
      ...others.slice(0, MAX_CIS).map((ci) => linkTo(ci, 'affectedCi')),
    ],
    remarks: hasAllServices ? [] : [`Too much rests on ${source} to follow it all, so more services may be affected.`],
  };
}

/** The services and some of the CIs that rest on a troubled source. A store that cannot be read must not cost the ticket. */
export async function affectedBy({ jobs, log }: HealthContext, { kind, subject }: Trouble): Promise<Identified> {
  const nothing = { entities: [], remarks: [] };
  if (subject === undefined || !outdatesCis(kind)) return nothing;
  return jobs
    .read((state) => restingOn(state, subject), { waits: false })
    .catch((error) => {
      log.warn({ err: error }, `The CIs of ${subject} could not be named in its ticket.`);
      return nothing;
    });
}
