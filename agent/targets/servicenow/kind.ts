import { targetKind } from '../common/kind.js';
import { serviceNowSettings } from './settings.js';

export const servicenow = targetKind({
  settings: serviceNowSettings,
  create: async (options) => (await import('./servicenow-target.js')).createServiceNowTarget(options),
  probe: async (settings, context) => (await import('./probe.js')).probeServiceNow(settings, context),
  checkXml: async (...file) => (await import('./servicenow-target.js')).parseServiceNowMapping(...file),
  restoreAdvice: (_, name) => `Once the sources have run again: cmdb-bridge plan ${name}`,
  incidentQuery: ({ incidents }) => incidents?.query,
});
