import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { ownValue, sameValue } from '../../identity/claim.js';
import { classNamed } from '../../identity/model.js';
import { overlongIdentifier } from '../../identity/profile.js';
import { ciIdText } from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { attempt, BridgeError, UsageError } from '../../support/errors.js';
import { didYouMean } from '../../support/text.js';
import { matchEntity } from '../../sync/resolve/match-entity.js';
import { operation, parseOperationInput } from '../common/operation.js';

const MAX_ENTITIES = 10_000;

const entity = z.object({ entity_type: z.string(), properties: z.record(z.string(), z.json()) });

const identification = z.object({
  entitiesToCreate: z.array(entity),
  entitiesToUpdate: z.array(entity),
  unchangedEntities: z.array(entity),
  ambiguousEntities: z.array(z.object({ entity, matchingEntityIds: z.array(z.string()) })),
  unidentifiableEntities: z.array(entity),
});

export const identify = operation({
  input: z.array(entity).max(MAX_ENTITIES),
  role: 'viewer',
  inConsole: false,
  route: {
    method: 'post',
    path: '/api/identify',
    summary: 'Sorts entities by what taking them in would mean, and stores nothing',
    output: identification,
    // Thousands of entities may be wrong, and this names only the first problems.
    parse: parseOperationInput,
  },
  run: ({ jobs }, entities) =>
    jobs.read(async (settled) => {
      const result: z.output<typeof identification> = {
        entitiesToCreate: [],
        entitiesToUpdate: [],
        unchangedEntities: [],
        ambiguousEntities: [],
        unidentifiableEntities: [],
      };
      const model = appliedModel(settled);
      for (const [position, given] of entities.entries()) {
        if (!model.classes.has(given.entity_type)) {
          const message = `Entity ${position + 1}: the model has no class "${given.entity_type}".${didYouMean(given.entity_type, model.classes.keys())}`;
          throw new UsageError(message, { code: 'UNKNOWN_CLASS' });
        }
        const overlong = overlongIdentifier(classNamed(model, given.entity_type), given.properties);
        if (overlong) throw new UsageError(`Entity ${position + 1}: ${overlong}.`, { code: 'TOO_LONG' });
        // Each entity gets a transaction of its own that is never committed.
        const state = settled.fresh();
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
            Object.entries(attributes).every(([name, value]) =>
              sameValue(ownValue(ci.attributes, name) ?? null, value),
            );
          const properties = { ...ci.attributes, ...attributes, Id: ciIdText(ci.id) };
          result[same ? 'unchangedEntities' : 'entitiesToUpdate'].push({ entity_type: given.entity_type, properties });
        }
        if (position % 100 === 99) await setImmediate();
      }
      return result;
    }),
});
