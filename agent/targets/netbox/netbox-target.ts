import { HttpClient } from '../../http/client.js';
import type { Model } from '../../identity/model.js';
import { HopFailure, type ProbeContext, withoutRetries } from '../../support/probe.js';
import { type Connection, createCmdbTarget, probeTypes } from '../cmdb/cmdb-target.js';
import { COUNTED_IDS, type Dialect } from '../cmdb/driver.js';
import { parseCmdbMapping } from '../cmdb/parse-mapping.js';
import type { TargetOptions } from '../common/kind.js';
import { Api } from './api.js';
import { NetBoxDriver } from './driver.js';
import { missingPermissions } from './permissions.js';
import type { NetBoxSettings } from './settings.js';

const dialect: Dialect = {
  product: 'NetBox',
  root: 'netbox',
  names: { pattern: /^[a-z][\w:/-]*$/, help: 'a name of the API, such as asset_tag' },
  ids: COUNTED_IDS,
  reserved: ['id', 'url', 'created', 'last_updated'],
  labelField: 'name',
};

function connect(settings: NetBoxSettings, place: string) {
  const http = new HttpClient({ service: 'NetBox', place, settings });
  const apiFor = (session: Parameters<Connection['driver']>[0]) => new Api(http, settings, place, session);
  return {
    dialect,
    apiFor,
    driver: (session) => new NetBoxDriver(apiFor(session), session.model),
    close: () => http.close(),
  } satisfies Connection & { apiFor: unknown };
}

export const parseNetBoxMapping = (document: string, file: string, model: Model) =>
  parseCmdbMapping(dialect, document, file, model);

/** Throws `InvalidFiles` with every problem of the target's XML. */
export const createNetBoxTarget = (options: TargetOptions<NetBoxSettings>) =>
  createCmdbTarget(options, connect(options.settings, `targets.${options.name}`));

export async function probeNetBox(settings: NetBoxSettings, context: ProbeContext & { model: Model }): Promise<string> {
  const connection = connect(withoutRetries(settings), context.place);
  try {
    const api = connection.apiFor(context);
    const missing = await missingPermissions(api);
    if (missing.length > 0) {
      const hint = `Give them to the account of ${context.place}.token, and check that the token is write-enabled.`;
      throw new HopFailure('permission', `The token lacks these permissions: ${missing.join(', ')}.`, hint);
    }
    const types = await probeTypes(connection, settings.mapping, context);
    return `NetBox ${api.version} takes the token, and lets it write ${types.join(', ')}.`;
  } finally {
    await connection.close();
  }
}
