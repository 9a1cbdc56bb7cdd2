import { HttpClient } from '../../http/client.js';
import type { Model } from '../../identity/model.js';
import { BridgeError } from '../../support/errors.js';
import { type ProbeContext, withoutRetries } from '../../support/probe.js';
import { type Connection, createCmdbTarget, probeTypes } from '../cmdb/cmdb-target.js';
import { COUNTED_IDS, type Dialect } from '../cmdb/driver.js';
import { parseCmdbMapping } from '../cmdb/parse-mapping.js';
import type { TargetOptions } from '../common/kind.js';
import { SmaxDriver } from './driver.js';
import { Ems } from './ems.js';
import { smaxLogin } from './login.js';
import type { SmaxSettings } from './settings.js';

const dialect: Dialect = {
  product: 'SMAX',
  root: 'smax',
  names: { pattern: /^[A-Za-z]\w*$/, help: 'letters, digits and _' },
  ids: COUNTED_IDS,
  reserved: ['Id', 'LastUpdateTime'],
  labelField: 'DisplayLabel',
};

function connect(settings: SmaxSettings, place: string): Connection {
  const http = new HttpClient({ service: 'SMAX', place, settings, login: smaxLogin(settings) });
  const differs = (bound: string) =>
    new BridgeError(`The CIs of ${place} are bound to records of tenant ${bound}.`, {
      code: 'SMAX_OTHER_TENANT',
      hint: `Restore ${place}.tenantId, or give the target a new name to start afresh in ${settings.tenantId}.`,
    });
  return {
    dialect,
    instance: { id: settings.tenantId, differs },
    driver: ({ signal, onAnswer }) => new SmaxDriver(new Ems({ http, settings, signal, onAnswer })),
    close: () => http.close(),
  };
}

export const parseSmaxMapping = (document: string, file: string, model: Model) =>
  parseCmdbMapping(dialect, document, file, model);

/** Throws `InvalidFiles` with every problem of the target's XML. */
export const createSmaxTarget = (options: TargetOptions<SmaxSettings>) =>
  createCmdbTarget(options, connect(options.settings, `targets.${options.name}`));

/** Only a write could show the right to write. */
export async function probeSmax(settings: SmaxSettings, context: ProbeContext & { model: Model }): Promise<string> {
  const connection = connect(withoutRetries(settings), context.place);
  const types = await probeTypes(connection, settings.mapping, context).finally(connection.close);
  return `SMAX takes the login, and lets it read ${types.join(', ')}.`;
}
