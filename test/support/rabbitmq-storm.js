import assert from 'node:assert/strict';
import { eventually } from './command.js';
import { namesOf } from './rabbitmq.js';

const VERSIONS = 4;

/** Message `number` is a later word on the same host as message `number - hosts`. */
export const stormMessage = (number, hosts) => ({
  class: 'Device',
  key: `host-${number % hosts}`,
  attributes: {
    HostName: `host-${number % hosts}.dc.example`,
    SerialNumber: `CZ-${number % hosts}-X`,
    OsName: 'Debian 12',
    Vendor: 'HPE',
    Version: Math.floor(number / hosts),
  },
});

export const numbersFrom = (first, count) => Array.from({ length: count }, (_, offset) => first + offset);

export const statusOf = async (url, site) => {
  const headers = { authorization: `Bearer ${site.read('data/token').trim()}` };
  return (await fetch(`${url}/api/status`, { headers })).json();
};

/**
 * Sends `messages` through a channel in four parts. While the daemon reads, it is killed in the first and the third,
 * and the broker in the second. Throws unless exactly the expected CIs come of it, with no value ever going back.
 */
export async function storm(broker, site, { messages, prefetch, queueArguments }) {
  const hosts = messages / VERSIONS;
  const settings = { ...broker.project(), prefetch };
  const names = namesOf('storm', settings);
  site.configure({ sources: { storm: settings } });
  await broker.declare(names, queueArguments);

  const sendPart = (part) =>
    broker.publish(
      names,
      numbersFrom(part * hosts, hosts).map((number) => stormMessage(number, hosts)),
    );
  const depth = async () => (await broker.queue(names.queue)).messageCount;
  const whileReading = async (begin) => {
    const before = await depth();
    const starting = begin();
    await eventually(async () => (await depth()) < before - prefetch);
    return starting;
  };
  const start = () => site.spawn('start');

  await sendPart(0);
  await (await whileReading(start)).stop('SIGKILL');
  await sendPart(1);
  const survivor = await whileReading(start);
  await broker.restart('SIGKILL');
  await sendPart(2);
  await eventually(async () => (await depth()) < hosts && survivor.output().includes('works again'));
  await survivor.stop('SIGKILL');
  await sendPart(3);
  const daemon = await site.start();
  await site.run('push', 'storm');
  assert.equal(await daemon.stop(), 0);

  const cis = await site.cis();
  assert.equal(cis.length, hosts);
  const byKey = new Map(cis.map(({ members, attributes }) => [members.map(({ key }) => key).join(), attributes]));
  for (const number of numbersFrom(messages - hosts, hosts)) {
    const { key, attributes } = stormMessage(number, hosts);
    assert.deepEqual(byKey.get(key), attributes);
  }
  const versions = new Map();
  for (const { id, attributes } of site.journal()) {
    assert.ok(attributes.Version > (versions.get(id) ?? -1), `${id} went back to version ${attributes.Version}`);
    versions.set(id, attributes.Version);
  }
  assert.deepEqual(await broker.queue(names.queue), { queue: names.queue, messageCount: 0, consumerCount: 0 });
  const runs = await site.json('staging', 'list', 'storm');
  return {
    cis: cis.length,
    staged: runs.reduce((sum, { records }) => sum + records, 0),
    survivorLog: survivor.output(),
  };
}
