import { z } from 'zod';
import { httpFields } from '../../http/settings.js';
import {
  password,
  pathOrStock,
  secret,
  serviceUrl,
  targetFields,
  typeField,
  username,
} from '../../support/setting-fields.js';
import { cmdbFields } from '../cmdb/settings.js';

const text = z.string().trim().min(1);

const incidents = z.strictObject({
  query: z.string().default('').describe('The tickets that get an incident. By default, all do.'),
  caller: text.optional().describe("The user name of the incidents' caller. By default it is username."),
  assignmentGroup: text.optional().describe('The name of the group that new incidents go to.'),
  closeCode: text.default('Solution provided').describe('The resolution code, as the instance has it.'),
});

const hasOneLogin = (given: Partial<Record<'username' | 'password' | 'clientId' | 'clientSecret', unknown>>): boolean =>
  !given.username === !given.password && !given.clientId === !given.clientSecret && !given.username !== !given.clientId;

export const serviceNowSettings = (folder: string) =>
  z
    .strictObject({
      type: typeField('servicenow'),
      ...targetFields,
      ...httpFields(folder),
      // People copy the address of a page, too.
      url: serviceUrl
        .transform((url) => url.replace(/\/(api|now|nav_to\.do|navpage\.do)(\/.*)?$/, ''))
        .describe("The instance's address. Plain http:// is only for loopback."),
      username: username.optional(),
      password: password.optional(),
      clientId: text.optional().describe('The id of an OAuth client, in place of username.'),
      clientSecret: secret.optional().describe("That client's secret."),
      dataSource: text.default('cmdb-bridge').describe('Our name among the choices of cmdb_ci.discovery_source.'),
      mapping: pathOrStock(folder, 'targets/servicenow.xml', "ServiceNow's names and rules."),
      // The instance ends a request after a minute, and identifies one payload at a time.
      ...cmdbFields({ batchSize: 50, concurrency: 1, settleTime: '1m' }),
      clashes: z
        .enum(['wait', 'set-apart'])
        .default('wait')
        .describe('If ServiceNow would take two of our CIs for one: the second waits, or is set apart.'),
      pageSize: z.int().min(2).max(10_000).default(1000).describe('Rows in one page of a query.'),
      incidents: incidents.optional().describe('Opens an incident for each ticket. {} takes the defaults.'),
    })
    .refine(hasOneLogin, 'needs either username and password, or clientId and clientSecret');

export type ServiceNowSettings = z.output<ReturnType<typeof serviceNowSettings>>;
