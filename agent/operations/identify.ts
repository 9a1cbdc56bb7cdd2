import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { type Claim, ownValue, sameValue, updatePart } from '../identity/claim.js';
import { overlongIdentifier } from '../identity/limits.js';
import { classNamed, type Model } from '../identity/model.js';
import { regroup } from '../identity/regroup.js';
import { type Attributes, type CiId, ciIdText, parseCiId } from '../identity/types.js';
import type { StoredCi } from '../state/records.js';
import { State } from '../state/state.js';
import { attempt } from '../support/attempt.js';
import { BridgeError, UsageError } from '../support/errors.js';
import { didYouMean } from '../support/suggest.js';
import { appliedModel } from '../sync/applied-model.js';
import { survivorOf } from '../sync/find-ref.js';
import { Footprints } from '../sync/index-keys.js';
import { loadNeighbourhood } from '../sync/load-neighbourhood.js';
import { toReport } from '../sync/to-row.js';
import { operation } from './operation.js';

const MOST_ENTITIES = 10_000;
/** No configured source can have this name. */
const CALLER = '(caller)';

const entity = z.object({ entity_type: z.string(), properties: z.record(z.string(), z.json()) });

type Entity = z.output<typeof entity>;

/** The identification web service: sorts entities by what taking them in would mean, and stores nothing. */
export const identify = operation(z.array(entity).max(MOST_ENTITIES), (agent, entities) =>
  agent.workshop.reading(async (view) => {
    const result = {
      entitiesToCreate: [] as Entity[],
      entitiesToUpdate: [] as Entity[],
      unchangedEntities: [] as Entity[],
      ambiguousEntities: [] as { entity: Entity; matchingEntityIds: string[] }[],
      unidentifiableEntities: [] as Entity[],
    };
    const model = appliedModel(new State(view));
    for (const [position, given] of entities.entries()) {
      if (!model.classes.has(given.entity_type)) {
        const message = `Entity ${position + 1}: the model has no class "${given.entity_type}".${didYouMean(given.entity_type, model.classes.keys())}`;
        throw new UsageError(message, { code: 'UNKNOWN_CLASS' });
      }
      const overlong = overlongIdentifier(classNamed(model, given.entity_type), given.properties);
      if (overlong) throw new UsageError(`Entity ${position + 1}: ${overlong}.`, { code: 'TOO_LONG' });
      // Each entity gets a transaction of its own that is never committed.
      const state = new State(view);
      const { value: match, failure } = attempt(() => matchEntity(state, model, given));
      if (!match)
        throw new BridgeError(`Entity ${position + 1} could not be identified: ${failure}`, {
          code: 'CANNOT_IDENTIFY',
        });
      const { matches, attributes, hold } = match;
      const [only] = matches;
      if (hold === 'ambiguous' || matches.length > 1) {
        result.ambiguousEntities.push({
          entity: given,
          matchingEntityIds: matches.sort((a, b) => a - b).map(ciIdText),
        });
      } else if (hold) result.unidentifiableEntities.push(given);
      else if (only === undefined) result.entitiesToCreate.push(given);
      else {
        const ci = state.cis.require(only);
        const same =
          ci.status === 'active' &&
          Object.entries(attributes).every(([name, value]) => sameValue(ownValue(ci.attributes, name) ?? null, value));
        const properties = { ...ci.attributes, ...attributes, Id: ciIdText(ci.id) };
        result[same ? 'unchangedEntities' : 'entitiesToUpdate'].push({ entity_type: given.entity_type, properties });
      }
      if (position % 100 === 99) await setImmediate();
    }
    return result;
  }),
);

export function matchEntity(
  state: State,
  model: Model,
  { entity_type, properties }: Entity,
): { matches: CiId[]; attributes: Attributes; hold?: string } {
  const { within, family } = classNamed(model, entity_type);
  const named = (value: unknown): StoredCi | undefined => {
    const id = typeof value === 'string' ? parseCiId(value) : undefined;
    return id === undefined ? undefined : survivorOf(state, id);
  };
  const values = Object.fromEntries(Object.entries(properties).filter(([name]) => name !== 'Id' && name !== within));
  const hostId = within === undefined ? undefined : ownValue(properties, within);
  const relations = within !== undefined && hostId ? [{ type: within, key: 'host' }] : undefined;
  const report = toReport({ class: entity_type, attributes: values, relations });
  const { attributes } = report;
  const known = named(properties.Id);
  if (known && classNamed(model, known.class).family === family) return { matches: [known.id], attributes };

  const hostClaim = named(hostId)?.members[0]?.claim;
  if (hostClaim !== undefined) state.keys.put({ source: CALLER, key: 'host' }, [hostClaim]);
  const revision = state.totals.revision + 1;
  const probe: Claim = {
    id: 0,
    source: CALLER,
    key: 'entity',
    born: revision,
    parts: [updatePart(undefined, report, '', [0, ''])],
  };
  const neighbourhood = loadNeighbourhood({ state, footprints: new Footprints(model) }, probe);
  const { groups, held } = regroup(neighbourhood, { revision, at: 0, needsProof: () => false });
  const hold = held.find(({ node }) => node.id === probe.id);
  const cis = hold
    ? hold.candidates.map((ref) => state.ciIdOf(ref))
    : (groups.find(({ nodes }) => nodes.some(({ id }) => id === probe.id))?.nodes.map(({ ci }) => ci) ?? []);
  return { matches: [...new Set(cis.filter((ci) => ci !== undefined))], attributes, hold: hold?.kind };
}
