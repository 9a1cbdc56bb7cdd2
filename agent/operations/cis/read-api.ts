import { z } from 'zod';
import { exportedCi } from '../../identity/types.js';
import { UsageError } from '../../support/errors.js';
import { requireRef } from '../../sync/core/find-ref.js';
import { moment, revisionAt } from '../common/moment.js';
import { operation } from '../common/operation.js';
import { exportedCiShape, pageOf } from '../common/shapes.js';
import { explanationOf } from './explain.js';
import { cisAsOf } from './explain-past.js';
import { explanationShape } from './explanation-shape.js';
import { exportedThing, listFields, listThings } from './list-things.js';

const byId = z.strictObject({
  id: z.string().describe('A CI id, or source:key. The id of a joined CI leads to the one that it was joined into.'),
});

const inApi = { role: 'viewer', inConsole: false } as const;
const get = { method: 'get', tag: 'CIs' } as const;

export const ciRoutes = {
  'api-cis': operation({
    ...inApi,
    input: listFields,
    route: {
      ...get,
      path: '/api/cis',
      id: 'listCis',
      summary: 'Lists or searches the CIs',
      output: pageOf(exportedCiShape),
    },
    run: ({ jobs, textIndex, sources }, input) =>
      jobs.read(async (state) => {
        const { rows, next } = await listThings({ textIndex, sources }, state, input);
        return { items: rows.map((thing) => exportedThing(state, thing)), next };
      }),
  }),
  'api-ci': operation({
    ...inApi,
    input: byId.extend({ at: moment.optional() }),
    route: {
      ...get,
      path: '/api/cis/{id}',
      id: 'getCi',
      summary: 'One CI, as it is or as it was at a time',
      output: exportedCiShape,
    },
    run: ({ jobs, now }, { id, at }) =>
      jobs.read(async (state) => {
        const thing = requireRef(state, id);
        const [then] = at ? await cisAsOf(state, id, await revisionAt(state, at(now()))) : [];
        if (at ? !then : !thing.ci && thing.claim?.gone)
          throw new UsageError(`"${id}" has no CI${at ? ' at that time' : ''}.`, { code: 'NOT_FOUND' });
        return then ? exportedCi(then) : exportedThing(state, thing);
      }),
  }),
  'api-explanation': operation({
    ...inApi,
    input: byId,
    route: {
      ...get,
      path: '/api/cis/{id}/explanation',
      id: 'explainCi',
      summary: 'Why a CI is as it is',
      output: explanationShape,
    },
    run: ({ jobs, staging, targets, now }, { id }) =>
      jobs.read((state) => explanationOf({ staging, targets, now }, state, requireRef(state, id))),
  }),
};
