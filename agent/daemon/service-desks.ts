import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/load-config.js';
import type { ServiceDesk } from '../events/incident-transport.js';
import { parseCiId } from '../identity/types.js';
import type { TargetSlot } from '../runtime/parts.js';
import type { Targets } from '../runtime/targets.js';
import type { StateStore } from '../state/state-store.js';
import { SECOND } from '../support/time.js';
import type { CmdbBinding } from '../targets/cmdb/bindings.js';
import { incidentQueryOf } from '../targets/kinds.js';

/** An alert may come with its CI. So long may its incident wait for the CI's record. */
const MAX_WAIT = 10 * SECOND;

/** The targets whose settings ask for incidents. */
export function serviceDesksOf(config: Config, targets: Targets, store: StateStore): Map<string, ServiceDesk> {
  function deskOf(slot: TargetSlot, query: string): ServiceDesk {
    const boundTo = (ci: number) => (store.live().bindings(slot.name).get(ci) as CmdbBinding | undefined)?.id;
    let delivery: Promise<unknown> | undefined;
    /** Shared until the delivery ends, so that a long one delays one incident and not each. */
    const delivered = (signal: AbortSignal) => {
      delivery ??= Promise.race([
        // The target's own loop reports a failure.
        targets
          .deliver(slot, { insist: false })
          .catch(() => {})
          .finally(() => {
            delivery = undefined;
          }),
        sleep(MAX_WAIT, undefined, { signal, ref: false }),
      ]);
      return delivery;
    };
    return {
      query,
      file: slot.paused ? undefined : slot.target.fileIncidents,
      async recordFor({ relatedEntity = [] }, signal) {
        const cis = relatedEntity.flatMap(({ id }) => parseCiId(id) ?? []);
        const first = () => cis.map(boundTo).find(Boolean);
        if (cis[0] !== undefined && !boundTo(cis[0]) && !store.live().postponed(slot.name).get(cis[0]))
          await delivered(signal);
        return first();
      },
    };
  }
  const desks = Object.entries(config.targets).flatMap(([name, settings]) => {
    const query = incidentQueryOf(settings);
    return query === undefined ? [] : [[name, deskOf(targets.require(name), query)] as const];
  });
  return new Map(desks);
}
