import { findInconsistencies } from '../../dist/agent/state/consistency.js';
import { DAY, Estate, levelStoreOf } from '../support/estate.js';

export const NO_BRAKE = { changeBrake: { percent: 100 } };
export const FIRST_DAY = Date.parse('2026-06-01T08:00:00Z');

/** The time at which a `DatedEstate` is, so many days after it was opened. */
export const day = (days) => new Date(FIRST_DAY + days * DAY).toISOString();

/** An estate whose clock stands still until a test moves it. */
export class DatedEstate extends Estate {
  days = 0;
  now = () => FIRST_DAY + this.days * DAY;

  static async open(t, sources, more) {
    const estate = new DatedEstate(t);
    t.teardown(() => estate.close());
    await estate.reopen(sources, more);
    return estate;
  }

  on(days) {
    this.days = days;
    return this;
  }

  async cisAt(at) {
    return (await this.call('export', { at })).items;
  }

  async changes(query) {
    return (await this.call('changes', query)).items;
  }

  inconsistencies() {
    return this.agent.jobs.read(findInconsistencies);
  }

  /** The stored keys and values that start with `prefix`. */
  async stored(prefix = '') {
    const entries = [];
    for await (const batch of levelStoreOf(this.agent).scan({ gte: prefix, lt: `${prefix}\uffff` }))
      entries.push(...batch);
    return entries;
  }
}
