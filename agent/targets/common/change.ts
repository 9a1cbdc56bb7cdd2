import { z } from 'zod';
import type { Attributes, Ci, CiId, Revision } from '../../identity/types.js';
import { type EncodedCi, encodedCi } from '../../state/encode-cis.js';

/** The revision and status in the latest change that went out for a CI. */
export type Sent = [revision: Revision, status: Ci['status']];

export const OUTCOMES = { create: 'created', update: 'updated', retire: 'retired' } as const;

export type ChangeOperation = keyof typeof OUTCOMES;

/** What a target that is a stream of changes has to be told, if anything. */
export function operationFor(ci: Pick<Ci, 'revision' | 'status'>, sent: Sent | undefined): ChangeOperation | undefined {
  if (!sent) return ci.status === 'active' ? 'create' : undefined;
  if (sent[0] === ci.revision && sent[1] === ci.status) return undefined;
  return ci.status === 'active' ? 'update' : 'retire';
}

/** `op`, the CI as `export` has it, and its latest change. */
export const encodedChange = (op: ChangeOperation, { json, revision, changed }: EncodedCi): string =>
  `{"op":"${op}",${json.slice(1, -1)},${JSON.stringify({ revision, ...changed }).slice(1)}`;

export const changeText = (op: ChangeOperation, ci: Ci): string => encodedChange(op, encodedCi(ci));

/** A change as it stands in a file or a topic. */
export interface SentChange {
  id: CiId;
  sent: Sent;
  class?: string;
  attributes?: Attributes;
}

/** The part of a `changeText` that describes the CI. */
export const describedCi = z.object({
  class: z.string(),
  attributes: z.record(z.string(), z.custom<Attributes[string]>()),
});
