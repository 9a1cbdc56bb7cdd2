import { HttpClient } from '../../http/client.js';
import type { Model } from '../../identity/model.js';
import type { CmdbBinding } from '../cmdb/bindings.js';
import { createCmdbTarget } from '../cmdb/cmdb-target.js';
import type { Dialect } from '../cmdb/driver.js';
import { parseCmdbMapping } from '../cmdb/parse-mapping.js';
import type { TargetOptions } from '../common/kind.js';
import type { Target, TargetContext } from '../common/target.js';
import { Directory } from './directory.js';
import { ServiceNowDriver } from './driver.js';
import { Incidents } from './incidents.js';
import { Ire } from './ire.js';
import { serviceNowLogin } from './login.js';
import { Records } from './records.js';
import type { ServiceNowSettings } from './settings.js';
import { SYS_ID, TableApi } from './table-api.js';

type Session = Pick<TargetContext, 'signal' | 'onAnswer'>;

const dialect: Dialect = {
  product: 'ServiceNow',
  root: 'servicenow',
  names: {
    pattern: /^[a-z]\w*(:\w+)?$|^[^:]+::[^:]+$/,
    help: "a table's or a column's name, such as asset_tag, or a relation's, such as Runs on::Runs",
  },
  ids: { pattern: SYS_ID, example: 'SYS_ID', areGlobal: true },
  reserved: ['sys_id', 'sys_created_on', 'sys_updated_on', 'sys_mod_count', 'discovery_source', 'duplicate_of'],
  labelField: 'name',
};

export function connect(settings: ServiceNowSettings, place: string) {
  const { pageSize, dataSource, incidents, username, clientId } = settings;
  const credentials = clientId === undefined ? undefined : 'clientId and clientSecret';
  const http = new HttpClient({
    service: 'ServiceNow',
    place,
    settings,
    login: serviceNowLogin(settings),
    credentials,
  });
  const directory = new Directory();
  const recordsFor = (session: Session) => {
    const api = new TableApi(http, pageSize, session);
    return new Records(api, new Ire(api, dataSource, place));
  };
  return {
    dialect,
    recordsFor,
    driver: (session: Session & { model: Model }) =>
      new ServiceNowDriver(recordsFor(session), directory, session.model),
    incidentsFor:
      incidents &&
      ((session: Session) =>
        new Incidents(new TableApi(http, pageSize, session), directory, { incidents, username }, place)),
    close: () => http.close(),
  };
}

export const parseServiceNowMapping = (document: string, file: string, model: Model) =>
  parseCmdbMapping(dialect, document, file, model);

/** Throws `InvalidFiles` with every problem of the target's XML. */
export function createServiceNowTarget(options: TargetOptions<ServiceNowSettings>): Target<CmdbBinding> {
  const connection = connect(options.settings, `targets.${options.name}`);
  const { incidentsFor } = connection;
  return {
    ...createCmdbTarget(options, connection),
    fileIncidents: incidentsFor && ((changes, signal) => incidentsFor({ signal }).file(changes)),
  };
}
