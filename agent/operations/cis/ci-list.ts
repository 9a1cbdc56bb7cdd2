import { z } from 'zod';
import { attributesOf, type Claim, classNameOf } from '../../identity/claim.js';
import { labelIn } from '../../identity/label.js';
import {
  type Attributes,
  type CiId,
  ciIdText,
  type ExportedCi,
  exportedCi,
  refText,
  type Value,
} from '../../identity/types.js';
import { appliedModel } from '../../state/applied-model.js';
import { refKey } from '../../state/index-keys.js';
import type { StoredCi } from '../../state/records.js';
import type { State } from '../../state/state.js';
import { requireRef } from '../../sync/core/find-ref.js';
import { liveRefs } from '../../sync/resolve/ci-changes.js';
import { ciAsOf } from '../common/ci-diff.js';
import { moment, revisionAt } from '../common/moment.js';
import { type Call, operation } from '../common/operation.js';
import { ciVersion } from '../review/versions.js';
import { listFields, listThings } from './list-things.js';

const LISTED_ATTRIBUTES = ['SerialNumber', 'IpAddresses', 'OsName', 'Model', 'Version'] as const;

const listed = (attributes: Attributes) =>
  Object.fromEntries(LISTED_ATTRIBUTES.map((name) => [name, attributes[name]])) as Partial<
    Record<(typeof LISTED_ATTRIBUTES)[number], Value>
  >;

export const ciSummary = (state: State, ci: StoredCi) => ({
  ref: ciIdText(ci.id),
  class: ci.class,
  status: ci.status as string,
  label: labelIn(appliedModel(state), ci, liveRefs(ci)[0] ?? ciIdText(ci.id)),
  sources: [...new Set(ci.members.filter(({ gone }) => !gone).map(({ source }) => source))].sort(),
  attributes: listed(ci.attributes),
});

export type CiSummary = ReturnType<typeof ciSummary>;

const claimSummary = (state: State, claim: Claim): CiSummary => ({
  ref: refText(claim),
  class: classNameOf(claim) ?? '',
  status: 'held',
  label: labelIn(appliedModel(state), { class: classNameOf(claim), attributes: attributesOf(claim) }, refText(claim)),
  sources: [claim.source],
  attributes: listed(attributesOf(claim)),
});

const MAX_NEIGHBOURS = 200;

function referrersOf(state: State, { members }: StoredCi): CiId[] {
  const claims = members
    .map(refKey)
    .flatMap((key) =>
      state.referrers.liveCounts(key).flatMap(([source]) => state.referrers.inSlot(key, source, MAX_NEIGHBOURS + 1)),
    );
  return [...new Set(claims.flatMap((claim) => state.placements.get(claim)?.ci ?? []))].sort((a, b) => a - b);
}

export const ciOperations = {
  'ci-list': operation({
    input: listFields.omit({ q: true }).extend({ search: listFields.shape.q }),
    role: 'viewer',
    run: ({ jobs, textIndex, sources }, { search: q, ...input }) =>
      jobs.read(async (state) => {
        const { rows, next } = await listThings({ textIndex, sources }, state, { ...input, q });
        const summaries = rows.flatMap(({ ci, claim }) => {
          const summary = ci ? ciSummary(state, ci) : claim && claimSummary(state, claim);
          return summary ? { ...summary, version: ciVersion(state, { ci, claim }) } : [];
        });
        return { rows: summaries, next, classes: [...appliedModel(state).classes.keys()] };
      }),
  }),
  /** The CIs one relation away, in each direction. */
  'ci-relations': operation({
    input: z.strictObject({ ref: z.string() }),
    role: 'viewer',
    run: ({ jobs }, { ref }) =>
      jobs.read((state) => {
        const { ci } = requireRef(state, ref);
        const referrers = ci ? referrersOf(state, ci) : [];
        const relations = ci?.relations ?? [];
        return {
          incoming: referrers.slice(0, MAX_NEIGHBOURS).flatMap((id) => {
            const other = state.cis.require(id);
            return other.relations
              .filter(({ to }) => to === ci?.id)
              .map(({ type }) => ({ type, ...ciSummary(state, other) }));
          }),
          outgoing: relations
            .slice(0, MAX_NEIGHBOURS)
            .map(({ type, to }) => ({ type, ...ciSummary(state, state.cis.require(to)) })),
          isCut: Math.max(referrers.length, relations.length) > MAX_NEIGHBOURS,
        };
      }),
  }),
  export: operation({
    isChange: false,
    input: z.strictObject({ at: moment.optional() }),
    run: ({ jobs, now }, { at }, call: Call<ExportedCi>) =>
      jobs.read(async (state) => {
        const revision = at ? await revisionAt(state, at(now())) : Infinity;
        for await (const entries of state.cis.batches()) {
          const cis = entries.flatMap(([, ci]) => ciAsOf(state, ci, revision) ?? []);
          await call.emit(cis.filter(({ status }) => status !== 'merged').map(exportedCi));
          if (at) state.forgetReads();
        }
        return {};
      }),
  }),
};
