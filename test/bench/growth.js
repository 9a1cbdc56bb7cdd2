// How the cost of awkward records grows: each shape at one size, and at four times that. Linear is a ratio of 4.
import { device, Estate, mac, many, software } from '../support/estate.js';
import { show, withTeardown } from './measure.js';

const vm = (key, more) => device(key, { HostName: 'vdi', SerialNumber: 'VDI-001', ...more });

const SHAPES = {
  'runs in which a machine has a new key': [
    100,
    async (estate, size) => {
      for (let n = 0; n < size; n++) await estate.push('a', [vm(`vm-${n}`, { MacAddresses: [mac(n)] })]);
    },
  ],
  'runs in which a machine and its software have new keys': [
    100,
    async (estate, size) => {
      for (let n = 0; n < size; n++) {
        await estate.push('a', [vm(`vm-${n}`), software(`db-${n}`, { DisplayLabel: 'Oracle' }, `vm-${n}`)]);
      }
    },
  ],
  'runs in which a name passes to a new machine': [
    100,
    async (estate, size) => {
      for (let n = 0; n < size; n++) await estate.push('a', [vm(`vm-${n}`, { SerialNumber: `VDI-${n}7` })]);
    },
  ],
  'runs in which a machine has a new key, and software stays on each old one': [
    50,
    async (estate, size) => {
      for (let n = 0; n < size; n++) {
        const program = software(`db-${n}`, { DisplayLabel: `Oracle ${n}` }, `vm-${n}`);
        await estate.push('b', [{ key: `vm-${n - 1}`, deleted: true }, vm(`vm-${n}`), program]);
      }
    },
  ],
  'attributes that a partial update leaves out': [
    5000,
    async (estate, size) => {
      await estate.push('b', [vm('x', Object.fromEntries(many(size, (n) => [`Field${n}`, n])))]);
      await estate.push('b', [device('x', { OsName: 'Debian' })]);
      await estate.call('replay', { source: 'b' });
      await estate.call('explain', { ref: 'b:x' });
    },
  ],
  'MAC addresses that two records share, and then a third': [
    2000,
    async (estate, size) => {
      const withMacs = (key) => device(key, { HostName: key, MacAddresses: many(size, mac) });
      await estate.push('a', [withMacs('x'), withMacs('y')]);
      await estate.push('b', [withMacs('z')]);
      await estate.call('explain', { ref: 'b:z' });
    },
  ],
  'MAC addresses by which two records match, until one goes': [
    2000,
    async (estate, size) => {
      const withMacs = (key) => [device(key, { MacAddresses: many(size, mac) })];
      for (const [source, key] of ['ax', 'bx', 'ay']) await estate.push(source, withMacs(key));
      await estate.call('explain', { ref: 'b:x' });
    },
  ],
  'relations of one record': [
    2000,
    async (estate, size) => {
      const relations = many(size, (n) => ({ type: `Uses${n}`, key: `pc${n}` }));
      await estate.push('b', [vm('hub'), { ...vm('hub'), relations }]);
      await estate.push(
        'b',
        many(size, (n) => device(`pc${n}`, { HostName: `pc${n}` })),
      );
    },
  ],
};

const processorTime = (work, size) =>
  withTeardown(async (t) => {
    const estate = await Estate.open(t, { a: { snapshot: true }, b: {} });
    const before = process.cpuUsage();
    await work(estate, size);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1e6;
  });

export async function run() {
  for (const [name, [size, work]] of Object.entries(SHAPES)) {
    // The first round warms the compiler up.
    await processorTime(work, size);
    const [small, large] = [await processorTime(work, size), await processorTime(work, size * 4)];
    console.log(
      `${show(size)} ${name}: ${show(small, 2)} s; four times as many take ${show(large / small, 1)} times that`,
    );
  }
}
