import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { GAUGES, type GaugeContext, gaugeReader } from './gauges.js';

const PREFIX = 'cmdb_bridge_';
const RECORD_OUTCOMES = ['created', 'updated', 'unchanged', 'held', 'rejected', 'skipped'] as const;
const DELIVERY_OUTCOMES = ['created', 'updated', 'retired'] as const;
const RUN_SECONDS = [0.1, 1, 10, 60, 300, 1800, 7200];
/** Gauges with a counter's suffix, which `promtool check metrics` objects to. */
const MISNAMED = ['handles', 'requests', 'resources'].map((what) => `nodejs_active_${what}_total`);

/** Counts from now on. Returns what writes all metrics in Prometheus's text format. */
export function startMetrics(context: GaugeContext): () => Promise<string> {
  const registry = new Registry();
  const about = (name: string, help: string, ...labelNames: string[]) => ({
    name: PREFIX + name,
    help,
    labelNames,
    registers: [registry],
  });

  const durations = new Histogram({
    ...about('run_duration_seconds', 'How long runs took to take effect, once staged.', 'source'),
    buckets: RUN_SECONDS,
  });
  const records = new Counter(about('records_total', 'Records of the runs that took effect.', 'source', 'outcome'));
  const delivered = new Counter(about('delivered_total', 'Changes that reached a target.', 'target', 'outcome'));
  // A series that starts at its first value would hide that value from rate().
  const begin = (source: string) => {
    durations.zero({ source });
    for (const outcome of RECORD_OUTCOMES) records.inc({ source, outcome }, 0);
  };
  for (const source of context.sources.keys()) begin(source);
  for (const target of context.targets.keys())
    for (const outcome of DELIVERY_OUTCOMES) delivered.inc({ target, outcome }, 0);
  context.activity.on('source', begin);
  context.activity.on('run', ({ source }, { at, counts }) => {
    durations.observe({ source }, Math.max(0, context.now() - at) / 1000);
    for (const outcome of RECORD_OUTCOMES) records.inc({ source, outcome }, Math.max(0, counts[outcome]));
  });
  context.activity.on('delivery', (target, delivery) => {
    for (const outcome of DELIVERY_OUTCOMES) delivered.inc({ target, outcome }, delivery[outcome]);
  });

  const readGauges = gaugeReader(context);
  const gauges = new Map(
    Object.entries(GAUGES).map(([name, [help, ...labels]]) => [name, new Gauge(about(name, help, ...labels))]),
  );
  return async () => {
    const samples = await readGauges();
    for (const gauge of gauges.values()) gauge.reset();
    for (const [name, value, ...labels] of samples) {
      const gauge = gauges.get(name);
      if (value === undefined) gauge?.remove(...labels);
      else gauge?.labels(...labels).set(value);
    }
    return Registry.merge([processMetrics(), registry]).metrics();
  };
}

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

let ofProcess: Registry | undefined;

/** Made once, since they cannot be stopped, and late: they sample the event loop a hundred times a second. */
function processMetrics(): Registry {
  if (ofProcess) return ofProcess;
  ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess });
  for (const name of MISNAMED) ofProcess.removeSingleMetric(name);
  return ofProcess;
}
