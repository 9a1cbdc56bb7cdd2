import { device, software } from './estate.js';

/** More than one batch. */
const MACHINES = 1100;

const numbers = (count, first = 0) => Array.from({ length: count }, (_, n) => first + n);
const serial = (n) => `CZ${70_000 + n}K`;
const uuid = (n) => `4c4c4544-0042-3510-8054-b7c04f${String(100_000 + n)}`;

const scanned = (n, more) => device(`scan-${n}`, { HostName: `wëb${n}`, SerialNumber: serial(n), ...more });
const booked = (n, more) => device(`asset-${n}`, { SerialNumber: serial(n), AssetTag: `A-${n}`, ...more });
const database = (n, host) => software(`db-${n}`, { DisplayLabel: `Database ${n}` }, `scan-${host}`);
/** Known by its UUID alone, until the scanner reports that too. */
const stranger = (n) => device(`vm-${n}`, { BiosUuid: uuid(n), Model: 'Guest' });

export const sources = {
  scanner: { type: 'file', snapshot: true },
  assets: { type: 'file', snapshot: true, priority: 50 },
  idle: { type: 'file' },
};

const lastScan = (more) => [
  ...numbers(MACHINES, 30).map((n) => scanned(n, { OsName: n % 3 ? 'Linux' : 'BSD', ...more(n) })),
  ...numbers(50, 10).map((n) => database(n, 100 + n + (n % 2))),
];

/** The register, with each serial moved up by a row. */
const shiftedAssets = (more) =>
  numbers(MACHINES - 80, 20).map((n) => booked(n, { SerialNumber: serial(n + 1), Owner: `user${n}`, ...more }));

/** Runs that create, match, hold, reject, change, move relations, join, retire, bring back and split. */
export const story = [
  {
    source: 'scanner',
    rows: [
      ...numbers(60).map((n) => database(n, 100 + n)),
      ...numbers(MACHINES).map((n) => scanned(n, { OsName: 'Linux' })),
      device('nameless', { SerialNumber: 'To be filled by O.E.M.' }),
      { class: 'Toaster', key: 'odd', attributes: {} },
    ],
  },
  {
    source: 'assets',
    rows: [
      ...numbers(MACHINES - 80, 20)
        .reverse()
        .map((n) => booked(n, { Vendor: 'HPE' })),
      ...numbers(20, MACHINES - 50).map(stranger),
      ...numbers(2).map((n) => device(`clone-${n}`, { SerialNumber: 'CLONED-77', HostName: `clone${n}` })),
    ],
  },
  { source: 'scanner', rows: lastScan((n) => ({ BiosUuid: uuid(n) })) },
  {
    source: 'assets',
    rows: [
      ...numbers(MACHINES - 100, 30).map((n) => booked(n, { Vendor: n % 8 ? 'HPE' : 'Dell' })),
      ...numbers(15, MACHINES - 50).map(stranger),
    ],
  },
  {
    source: 'scanner',
    rows: [
      ...lastScan((n) => ({ BiosUuid: uuid(n >= MACHINES - 50 && n < MACHINES - 46 ? MACHINES - 50 : n) })),
      ...numbers(10).map((n) => scanned(n, { OsName: 'Plan 9' })),
    ],
  },
];

/** After the first two runs of the story: a bad run, and a later one that rests on it. */
export const badRuns = [
  { source: 'assets', rows: shiftedAssets() },
  { source: 'assets', rows: [...shiftedAssets({ Description: 'Later' }), booked(5)] },
];
