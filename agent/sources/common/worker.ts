import type { ChunkHeader } from '../../../staging/types.js';
import type { Model } from '../../identity/model.js';
import { entityOf } from '../../mapping/expression/datum.js';
import type { MapOptions, Mapping } from '../../mapping/mapping.js';
import { traceReads } from '../../mapping/read-trace.js';
import type { Task, TaskContext } from '../../mapping/worker/protocol.js';
import { modelOf } from '../../state/applied-model.js';
import type { Row } from '../../support/json.js';
import { batchText } from './batch-text.js';
import type { RunReader } from './source.js';

export { encodeCis } from '../../state/encode-cis.js';
export { prepareClaims } from '../../state/prepare-claims.js';

/** Every task begins by loading the scripts. This one does no more. */
export const load: Task<undefined, never> = () => [];

/** The readings of one row. `feed` is a `query-name` of the mapping. */
export const map = (
  { mapping }: TaskContext,
  { feed, row, options }: { feed: string; row: Row; options: MapOptions },
) => mapping.feedFor(feed)?.map(entityOf(row), options) ?? [];

/** `variant` is what a reader needs besides the mapping, as plain data. */
export type ReadingTask<Variant> = Task<
  { variant: Variant; headers: ChunkHeader[]; scratchFolder: string; withInputs?: boolean; packFor?: string },
  string
>;

/** Gives each `ReadingBatch` as its `batchText`. */
export const readingTask = <Variant = undefined>(
  readOf: (mapping: Mapping, variant: Variant, model: Model) => RunReader['read'],
): ReadingTask<Variant> =>
  async function* ({ mapping, model, chunks, signal }, input) {
    const read = readOf(mapping, input.variant, model);
    async function* headers() {
      yield* input.headers;
    }
    const packFor = input.packFor === undefined ? undefined : modelOf(input.packFor);
    const inputOf = traceReads(input.withInputs);
    try {
      for await (const batch of read({ headers, chunks }, { scratchFolder: input.scratchFolder, signal })) {
        if (input.withInputs) for (const row of batch.rows) row.input = inputOf(row.reading);
        yield batchText(batch, packFor);
      }
    } finally {
      traceReads(false);
    }
  };
