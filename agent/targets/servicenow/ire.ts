// The Identification and Reconciliation Engine, through which every CI is written.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { excerpt, HttpError, OutcomeUnknown } from '../../http/errors.js';
import { chunksOf } from '../../support/batches.js';
import { BridgeError } from '../../support/errors.js';
import type { TableApi } from './table-api.js';

export interface Item {
  className: string;
  values: Record<string, string>;
  lookup?: Pick<Item, 'className' | 'values'>[];
  /** Our name for the record at the instance. It belongs to one record for good, and so never to a CI. */
  sourceKey: string;
}

/** A record that exists. */
export interface Anchor {
  id: string;
  className: string;
}

/** What succeeds or fails as one: an item, a relation, or both. An end that is absent is the item. */
export interface Unit {
  item?: Item;
  relation?: { type: string; parent?: Anchor; child?: Anchor };
}

export interface Verdict {
  operation?: string;
  /** The record that the item went to. After the dry run of an insert, it is none that exists. */
  sysId?: string;
  /** Why it failed. */
  reason?: string;
  /** The identifier entry by which it found that record. */
  matched?: { table: string; attributes: string[] };
  /** True if the engine took it for another item of the same call. */
  isContested?: boolean;
  /** True if it failed through no fault of its own. */
  isBystander?: boolean;
}

const problems = z.array(z.object({ error: z.string(), message: z.string().default('') })).default([]);
const outcome = z.object({
  inputIndices: z.array(z.int()).default([]),
  operation: z.string().optional(),
  sysId: z.string().optional(),
  errors: problems,
  warnings: problems,
  identificationAttempts: z
    .array(
      z.object({
        attemptResult: z.string(),
        attributes: z.array(z.string()).default([]),
        searchOnTable: z.string().default(''),
      }),
    )
    .default([]),
});
const answer = z.object({ result: z.object({ items: z.array(outcome), relations: z.array(outcome).default([]) }) });

type Outcome = z.output<typeof outcome>;

/** Nothing is parked to be merged later, and two items that look alike are not fused. */
const OPTIONS = 'partial_payloads:false,partial_commits:true,deduplicate_payloads:false';
const KEEP_CLASS = { updateWithoutUpgrade: true, updateWithoutDowngrade: true, updateWithoutSwitch: true };
/** A unit has up to two items, and a call may have 500. */
export const MAX_UNITS = 250;
const MAX_CALLS = 5;
const LOCK_PAUSE = 200;
const DONE = /^(INSERT|UPDATE.*|NO_CHANGE)$/;
const LOCKED = 'LOCK_TIMEOUT';
const NOT_ITS_FAULT = ['ABANDONED', LOCKED];

/** A `sys_id` among the values bypasses identification. */
export const itemAt = ({ id, className }: Anchor, values: Item['values'] = {}, lookup?: Item['lookup']): Item => ({
  className,
  values: { ...values, sys_id: id },
  lookup,
  sourceKey: id,
});

/** Whether the bystanders of so many calls go again, after a pause. Throws if a lock outlasts all tries. */
export async function mayRepeat(bystanders: readonly Verdict[], calls: number): Promise<boolean> {
  if (bystanders.length === 0) return false;
  if (calls < MAX_CALLS) {
    if (calls > 1) await sleep(LOCK_PAUSE * calls);
    return true;
  }
  const locked = bystanders.find(({ reason }) => reason?.includes(LOCKED))?.reason;
  if (locked) throw new HttpError(locked, { code: 'HTTP_BUSY', hint: 'Its engine is busy.' });
  return false;
}

export class Ire {
  readonly #api: TableApi;
  readonly #dataSource: string;
  readonly #place: string;

  constructor(api: TableApi, dataSource: string, place: string) {
    this.#api = api;
    this.#dataSource = dataSource;
    this.#place = place;
  }

  /**
   * A verdict for each unit. One error may fail a whole call, so the others go again without it. It may throw after a
   * part is done, so it is not for the commit of an insert.
   */
  async send(mode: 'dry run' | 'commit', units: readonly Unit[]): Promise<Verdict[]> {
    const verdicts = new Map<Unit, Verdict>();
    for (let open of chunksOf(units, MAX_UNITS)) {
      for (let calls = 1; ; calls++) {
        for (const [position, verdict] of (await this.call(mode, open)).entries())
          verdicts.set(open[position] as Unit, verdict);
        open = open.filter((unit) => verdicts.get(unit)?.isBystander);
        const failures = open.flatMap((unit) => verdicts.get(unit) ?? []);
        if (!(await mayRepeat(failures, calls))) break;
      }
    }
    return units.map((unit) => verdicts.get(unit) ?? {});
  }

  /** One request. */
  async call(mode: 'dry run' | 'commit', units: readonly Unit[]): Promise<Verdict[]> {
    const { items, relations, places } = payloadOf(units);
    const response = await this.#api
      .request({
        method: 'POST',
        path: `/api/now/identifyreconcile/${mode === 'commit' ? 'enhanced' : 'queryEnhanced'}`,
        query: { sysparm_data_source: this.#dataSource, options: OPTIONS },
        body: { json: { items: items.map((item) => this.#onWire(item)), relations } },
        idempotent: mode === 'dry run',
      })
      .catch((error) => {
        // It may have choked on one item, which the engine then singles out.
        throw mode === 'dry run' && error instanceof HttpError && error.status === 500
          ? new OutcomeUnknown(error)
          : error;
      });
    const { result } = response.json(answer);
    this.#requireKnownSource(result.items);
    const byIndex = (outcomes: Outcome[]) => {
      const known = new Map(outcomes.flatMap((one) => one.inputIndices.map((index) => [index, one])));
      return (index: number): Outcome => {
        const found = known.get(index);
        if (!found) throw response.unexpected(`it has no result for the input ${index}`);
        return found;
      };
    };
    const [ofItem, ofRelation] = [byIndex(result.items), byIndex(result.relations)];
    return places.map(({ own, anchors, relation }) => {
      const link = relation === undefined ? [] : [ofRelation(relation)];
      return verdictOf([...(own === undefined ? [] : [ofItem(own)]), ...link], anchors.map(ofItem));
    });
  }

  #onWire({ sourceKey, lookup, ...item }: Item) {
    const source = { source_name: this.#dataSource, source_native_key: sourceKey };
    return { ...item, ...(lookup?.length && { lookup }), settings: KEEP_CLASS, sys_object_source_info: source };
  }

  /** That fails every item alike, so it is no reason to set any CI aside. */
  #requireKnownSource(items: readonly Outcome[]): void {
    const refusal = items[0]?.errors.find(
      ({ error, message }) => error === 'INVALID_INPUT_DATA' && /data.?source/i.test(message),
    );
    if (!refusal) return;
    throw new BridgeError(
      `ServiceNow does not know the data source "${this.#dataSource}": ${excerpt(refusal.message)}`,
      {
        code: 'SERVICENOW_DATA_SOURCE',
        hint: `Add it to the choices of cmdb_ci.discovery_source, or name one of those in ${this.#place}.dataSource.`,
      },
    );
  }
}

/** Both ends of a relation must be items, and no record may be two of them. */
function payloadOf(units: readonly Unit[]) {
  const items: Item[] = [];
  const relations: { type: string; parent?: number; child?: number }[] = [];
  const anchored = new Map<string, number>();
  const indexOf = (anchor: Anchor): number => {
    const index = anchored.get(anchor.id) ?? items.push(itemAt(anchor)) - 1;
    anchored.set(anchor.id, index);
    return index;
  };
  const places = units.map(({ item, relation }) => {
    const own = item && items.push(item) - 1;
    if (!relation) return { own, anchors: [] };
    const [parent, child] = [relation.parent, relation.child].map((end) => (end ? indexOf(end) : own));
    const anchors = [parent, child].flatMap((index) => (index === undefined || index === own ? [] : index));
    return { own, anchors, relation: relations.push({ type: relation.type, parent, child }) - 1 };
  });
  return { items, relations, places };
}

/** The first of `own` decides. Its relation and anchors can only tell why it failed. */
function verdictOf(own: readonly Outcome[], anchors: readonly Outcome[]): Verdict {
  const { operation, sysId, errors, inputIndices, identificationAttempts } = own[0] as Outcome;
  const isContested = inputIndices.length > 1 || errors.some(({ error }) => error === 'DUPLICATE_PAYLOAD_RECORDS');
  if (errors.length === 0 && DONE.test(operation ?? '')) {
    const attempt = identificationAttempts.find(({ attemptResult }) => attemptResult === 'MATCHED');
    return {
      operation,
      sysId,
      isContested,
      matched: attempt && { table: attempt.searchOnTable, attributes: attempt.attributes },
    };
  }
  // An item that is parked has its reason among the warnings.
  const all = [...own, ...anchors].flatMap((one) =>
    one === own[0] && errors.length === 0 ? one.warnings : one.errors,
  );
  const causes = all.filter(({ error }) => !NOT_ITS_FAULT.includes(error));
  const words = new Set((causes.length > 0 ? causes : all).map(({ error, message }) => `${error}: ${message}`));
  const reason = `ServiceNow refused it (${excerpt([...words].join('; ')) || (operation ?? 'no reason given')}).`;
  return { reason, isContested, isBystander: all.length > 0 && causes.length === 0 };
}
