import { setTimeout as sleep } from 'node:timers/promises';
import { runDaemon } from '../../dist/agent/daemon/daemon.js';
import { eventually } from './command.js';
import { device, Estate } from './estate.js';

/** Longer than any source below takes to notice new data. */
const QUIET_TIME = 1200;

const host = (name, model = 'old') => ({ name, serial: `SERIAL-${name}`, model });

/** For a kind that reads native records. A host without a name is one that must be rejected. */
export const nativeRecord = ({ name, serial, model }) =>
  device(name, { HostName: name, SerialNumber: serial, Model: model });

/** An estate whose daemon runs in this process. */
export class ServedEstate extends Estate {
  #running;

  static async open(t, sources, more) {
    const estate = new ServedEstate(t);
    t.teardown(() => estate.close());
    await estate.reopen(sources, more);
    return estate;
  }

  async serve() {
    await this.asDaemon();
    this.url = await new Promise((resolve, reject) => {
      this.#running = runDaemon(this.agent, resolve);
      this.#running.catch(reject);
    });
  }

  async close() {
    this.agent?.stop();
    await this.#running;
    await super.close();
  }

  async sourceStatus(name) {
    return (await this.call('status')).sources.find((source) => source.name === name);
  }
}

const modelsIn = async (estate) =>
  Object.fromEntries((await estate.cis()).map(({ attributes }) => [attributes.HostName, attributes.Model]));

/**
 * What every kind of source must do. `open(t, estate)` resolves to a new, empty origin for the source "subject":
 *
 * - `settings`: the source's own. A daemon must notice new data within a second.
 * - `offer(hosts)`: makes the origin have these `{ name, serial, model }`, which are always all that there are. It
 *   resolves to the names of the files in `estate` that a push by hand needs, if any.
 * - `announce(hosts)`: the same for a daemon, which listens at `estate.url`. By default it is `offer`.
 *
 * `{ serial }` alone stands for a record that must be rejected. Without `allowsLooking`, a dry run reads nothing.
 */
export function sourceSuite(t, kind, open, { allowsLooking = true } = {}) {
  async function begin(t, more) {
    const estate = await ServedEstate.open(t, {});
    const origin = await open(t, estate);
    await estate.reopen({ subject: { ...origin.settings, ...more } });
    const filesOf = async (hosts) => [await origin.offer(hosts)].flat().filter((file) => typeof file === 'string');
    const push = (files, input) => estate.call('push', { source: 'subject', ...input }, files);
    return { estate, origin, filesOf, push };
  }

  t.test(`${kind}: a push by hand brings each record once, and only what changed goes on`, async (t) => {
    const { estate, filesOf, push } = await begin(t);
    const hosts = [host('web01'), host('web02')];
    t.match(await push(await filesOf(hosts)), { received: 2, created: 2 });
    await estate.reopen();
    t.match(await push(await filesOf(hosts)), { received: 2, unchanged: 2 }, 'the same again, after a restart');
    t.match(await push(await filesOf([host('web01', 'new'), hosts[1]])), { updated: 1, unchanged: 1 });
    t.same(await modelsIn(estate), { web01: 'new', web02: 'old' });
    t.match(await estate.call('replay', { source: 'subject' }), { created: 0, updated: 0, retired: 0 }, 'a replay');
    t.same(
      estate.journal().map(({ op }) => op),
      ['create', 'create', 'update'],
    );
    t.match(await estate.sourceStatus('subject'), { records: 2, waitingRuns: 0, failure: undefined });
  });

  t.test(`${kind}: a dry run and a profile use nothing up`, async (t) => {
    const { estate, filesOf, push } = await begin(t);
    const files = await filesOf([host('web01'), host('web02')]);
    const unread = { warnings: [/none was read/] };
    t.match(await push(files, { dryRun: true }), allowsLooking ? { received: 2, created: 2 } : unread);
    const profile = await estate.call('profile', { source: 'subject' }, files);
    t.match(profile, allowsLooking ? { classes: [{ class: 'Device', records: 2 }] } : unread);
    t.match(await estate.call('status'), { cis: { active: 0 }, staging: { runs: 0 } });
    t.match(await push(files), { received: 2, created: 2 });
  });

  t.test(`${kind}: a bad record is kept with its cause, and blocks nothing`, async (t) => {
    const { estate, filesOf, push } = await begin(t);
    const files = await filesOf([host('web01'), { serial: 'SERIAL-BAD' }, host('web02')]);
    t.match(await push(files), { received: 3, created: 2, rejected: 1 });
    const [item, ...others] = await estate.review('rejected');
    t.same(others, []);
    t.match(item, { source: 'subject', reason: /\w: .*\w/ });
    t.match((await estate.agent.staging.chunk(item.chunk)).body, 'SERIAL-BAD');
  });

  t.test(`${kind}: a mass change is held until it is approved, and can be reverted`, async (t) => {
    const { estate, filesOf, push } = await begin(t, { changeBrake: { moreThan: 0 } });
    await push(await filesOf([host('web01')]));
    t.match(await push(await filesOf([host('web01', 'new')])), { updated: 0, held: 1 });
    const [{ id, run }] = await estate.review('mass-change');
    await estate.decide('review-approve', { id });
    t.same(await modelsIn(estate), { web01: 'new' });
    await estate.decide('revert', { runs: [run] });
    t.same(await modelsIn(estate), { web01: 'old' });
  });

  t.test(`${kind}: a daemon takes data by itself, except while the source is paused`, async (t) => {
    const { estate, origin, push } = await begin(t);
    const announce = (hosts) => (origin.announce ?? origin.offer)(hosts);
    const delivered = (count) => eventually(() => estate.journal().length >= count);
    await estate.call('source-pause', { source: 'subject' });
    await estate.reopen();
    await estate.serve();
    t.match(await estate.sourceStatus('subject'), { paused: true }, 'a pause outlasts a restart');
    await estate.call('source-resume', { source: 'subject' });
    await announce([host('web01')]);
    await delivered(1);

    await estate.call('source-pause', { source: 'subject' });
    await announce([host('web01', 'new'), host('web02')]);
    await t.rejects(push([]), { code: 'PAUSED' });
    await sleep(QUIET_TIME);
    t.same(await modelsIn(estate), { web01: 'old' });

    await estate.call('source-resume', { source: 'subject' });
    await delivered(3);
    t.same(await modelsIn(estate), { web01: 'new', web02: 'old' });
    t.match(await estate.sourceStatus('subject'), { paused: false, failure: undefined });
  });
}
