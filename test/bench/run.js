// npm run bench [NAME…]. Each figure is compared within one run, so run it on a quiet machine.
import { cpus, totalmem } from 'node:os';

const BENCHMARKS = [
  'sync',
  'million',
  'upkeep',
  'churn',
  'reports',
  'search',
  'growth',
  'rest',
  'ucmdb',
  'smax',
  'netbox',
  'outage',
  'sixty-days',
  'kafka',
  'rabbitmq',
  'events',
  'pools',
];

const chosen = process.argv.length > 2 ? process.argv.slice(2) : BENCHMARKS;
const unknown = chosen.find((name) => !BENCHMARKS.includes(name));
if (unknown) throw new Error(`There is no benchmark "${unknown}". There are: ${BENCHMARKS.join(', ')}.`);

console.log(
  `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of chosen) {
  console.log(`\n${name}`);
  await (await import(`./${name}.js`)).run();
}
