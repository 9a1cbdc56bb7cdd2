import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Incidents } from './servicenow/incidents.js';
import { Ire } from './servicenow/ire.js';
import { describeClass } from './servicenow/rules.js';
import { RELATION_TYPES } from './servicenow/schema.js';
import { Refusal, Store } from './servicenow/store.js';
import { TableApi } from './servicenow/table-api.js';

/** What the vendor's documentation leaves open, answered in the way that is easiest on a client. The default. */
export const KIND = Object.freeze({
  /** Whether `outrankedFields` also holds for an item that gives a sys_id. */
  reconcilesWithSysId: false,
  /** Whether an item that gives a sys_id gets a `sys_object_source` row. */
  sourceRowWithSysId: true,
  /** Whether the source key wins when it leads to another CI than the sys_id. */
  sourceKeyBeatsSysId: false,
  /** Whether "" clears a field through the IRE. */
  emptyClears: true,
  /** `sys_object_source` is "readable", "denied" (403), or has "no-columns" `name` and `id` for this account. */
  sourceTable: 'readable',
  /** Whether `partial_commits:true` is honoured beside `partial_payloads:false`. */
  partialCommitsAlone: true,
  /** Whether `deduplicate_payloads:false` is honoured beside `partial_payloads:false`. */
  deduplicationCanBeOff: true,
  /** The property `skip_sys_object_source_matching`: the rules come before the source key. */
  skipSourceMatching: false,
});

/** The same questions, answered in the way that is hardest on a client. */
export const UNKIND = Object.freeze({
  reconcilesWithSysId: true,
  sourceRowWithSysId: false,
  sourceKeyBeatsSysId: true,
  emptyClears: false,
  sourceTable: 'denied',
  partialCommitsAlone: false,
  deduplicationCanBeOff: false,
  skipSourceMatching: true,
});

const defaults = () => ({
  ...KIND,
  basicAuth: true,
  clientCredentials: true,
  /** Seconds, by the instance's clock. */
  tokenLifetime: 1800,
  /** Milliseconds before each answer. */
  latency: 0,
  /** False: the metadata API gives 403. */
  meta: true,
  /** Tables that give 403. */
  deniedTables: [],
  /** Names such as "cmdb_ci.asset_tag". A hidden field is left out of rows, and a clause on it is invalid. */
  hiddenFields: [],
  /** Such names too. Writes to them are dropped, through either API. */
  protectedFields: [],
  /** Such names too. Another source has precedence, so the IRE only fills them or changes what it wrote itself. */
  outrankedFields: [],
  countsHiddenRows: true,
  /** An invalid clause is left out ("drop"), or makes the result "empty". */
  invalidQuery: 'drop',
  /** "allow", "forbid" (403) or "drop". */
  rangeOperators: 'allow',
  caseSensitive: false,
  /** Date literals in queries are read as so many hours ahead of UTC. */
  queryZoneHours: 0,
  /** A reference that is no sys_id: "store" it dangling, "drop" it, or "create" a row of that name if there is none. */
  strayReferences: 'store',
  /** The choices of `cmdb_ci.discovery_source`. */
  dataSources: ['ServiceNow', 'Manual Entry', 'cmdb-bridge'],
  /** The IRE's results are not in the order of the request. */
  shuffle: true,
  /** An inclusion rule that keeps retired CIs from matching. */
  skipsRetired: false,
  /** A site's last entry for applications, on `name`. */
  applicationsByName: false,
  /** False: services have no identification rule. */
  servicesByName: true,
  reclassifications: ['upgrade', 'downgrade', 'switch'],
  /** Classes that the IRE may update but not insert into. */
  noInsertsIn: [],
  /** With this many matches an item fails. With fewer, the newer CIs become `duplicate_of` the oldest. */
  duplicateThreshold: 5,
  incidentRequires: ['caller_id', 'short_description'],
  closeCodes: ['Solution provided', 'Resolved by caller', 'Duplicate'],
  /** Whether the account may set an incident's state to 7. */
  mayClose: false,
});

const ROUTES = [
  ['login', /^POST \/oauth_token\.do$/],
  ['read', /^GET \/api\/now\/v2\/table\/(\w+)(?:\/([^/]+))?$/],
  ['write', /^\w+ \/api\/now\/v2\/table\/(\w+)(?:\/([^/]+))?$/],
  ['meta', /^GET \/api\/now\/cmdb\/meta\/(\w+)$/],
  ['dryRun', /^POST \/api\/now\/identifyreconcile\/queryEnhanced$/],
  ['commit', /^POST \/api\/now\/identifyreconcile\/enhanced$/],
  ['unknown', /^/],
];
const HIBERNATING = {
  status: 200,
  headers: { 'content-type': 'text/html' },
  body: '<html><head><title>Instance Hibernating page</title></head><body>Sign in to wake it.</body></html>',
};

const failure = (status, message, detail = null) => ({
  status,
  body: { error: { message, detail }, status: 'failure' },
});

/**
 * A ServiceNow instance on loopback, stopped when the test ends or, without `t`, by `stop()`. It is written from the
 * vendor's documentation and has not been compared with a real instance.
 *
 * The options are listed in `defaults` and stay changeable as `instance.options`. Three more are functions:
 * - `before(request)`: awaited before each request is handled, so that another writer can come between two of them.
 * - `hides(row)`: an ACL that keeps a row from the Table API. The IRE still sees it.
 * - `refuse({ operation, table, row, values })`: a reason fails that write. For the IRE it may be `{ error, message }`.
 */
export async function startServiceNow(t, options = {}) {
  const instance = new ServiceNow(options);
  const server = createServer((request, response) => instance.serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  instance.url = `http://127.0.0.1:${server.address().port}`;
  instance.stop = () => {
    server.close();
    server.closeAllConnections();
  };
  t?.teardown(instance.stop);
  return instance;
}

class ServiceNow {
  username = 'bridge';
  password = 'snow-pass-w0rd';
  clientId = 'bridge-client';
  clientSecret = 'snow-client-s3cret';
  /** `{ kind, method, path, table, id, query, body, scheme, status }`, where `kind` is one of those in `ROUTES`. */
  requests = [];
  /** The most requests that were under way together. */
  busiest = 0;
  /** Milliseconds by which its clock is ahead. */
  clockOffset = 0;
  /** If set, the time in milliseconds at which its clock stands still. */
  frozenAt;

  #store;
  #incidents;
  #tableApi;
  #ire;
  #token;
  #faults = [];
  #lateWrites = [];
  #writes = 0;
  #underWay = 0;

  constructor(options) {
    this.options = { ...defaults(), ...options };
    const store = new Store(this.options, () => this.#now());
    this.#store = store;
    this.#incidents = new Incidents(store);
    this.#tableApi = new TableApi({ store, incidents: this.#incidents, baseUrl: () => this.url });
    this.#ire = new Ire(store);
    for (const name of RELATION_TYPES) {
      const [parent_descriptor, child_descriptor] = name.split('::');
      this.insert('cmdb_rel_type', { name, parent_descriptor, child_descriptor });
    }
  }

  /** A target's block in the configuration. */
  get settings() {
    const { url, username, password } = this;
    return { type: 'servicenow', url, username, password, retryDelay: '5ms', settleTime: '100ms' };
  }

  /** The `javascript:` values that queries have carried. */
  get scripts() {
    return this.#tableApi.scripts;
  }

  /** The values of the partial items that the IRE holds. */
  get parked() {
    return [...this.#ire.parked.values()];
  }

  /** `column` may have `type`, `maxLength`, `reference`, `initial`, `mandatory` and `readOnly`. */
  addColumn(table, name, column) {
    this.#store.schema.addColumn(table, name, column);
  }

  addTable(table, parent) {
    this.#store.schema.addTable(table, parent);
  }

  /** Adds a row as an administrator would, past ACLs and identification, and returns its sys_id. */
  insert(table, values) {
    const texts = this.#textsOf(table, values);
    return (table === 'incident' ? this.#incidents.save(undefined, texts) : this.#store.insert(table, texts)).sys_id;
  }

  /** A null value clears its field. */
  edit(table, id, values) {
    const row = this.#store.get(table, id);
    const texts = this.#textsOf(values.sys_class_name ?? row.sys_class_name, values);
    if (table === 'incident') this.#incidents.save(row, texts);
    else this.#store.update(row, texts);
  }

  remove(table, id) {
    this.#store.remove(this.#store.get(table, id));
  }

  relate(parent, typeName, child) {
    const [type] = this.#store.find('cmdb_rel_type', 'name', typeName);
    return this.insert('cmdb_rel_ci', { parent, child, type: type.sys_id });
  }

  /** A copy, with all the columns of its own class. */
  row(table, id) {
    const row = this.#store.get(table, id);
    return row && { ...row };
  }

  /** Copies, oldest first, with those of subclasses. */
  rows(table) {
    return this.#store.all(table).map((row) => ({ ...row }));
  }

  /** `[parent, child]` of each. */
  relations(typeName) {
    const [type] = this.#store.find('cmdb_rel_type', 'name', typeName);
    return this.#store.find('cmdb_rel_ci', 'type', type.sys_id).map(({ parent, child }) => [parent, child]);
  }

  workNotes(id) {
    return this.#incidents.notes.get(id) ?? [];
  }

  hide(...ids) {
    for (const id of ids) this.#tableApi.hidden.add(id);
  }

  reveal(...ids) {
    for (const id of ids) this.#tableApi.hidden.delete(id);
  }

  /** How many requests have changed something, other than when and by whom a CI was last discovered. */
  writes() {
    return this.#writes;
  }

  revokeTokens() {
    this.#token = undefined;
  }

  /**
   * Spoils the next `times` (1) requests that `when(request)` picks (any but a login). They are answered with `status`,
   * `headers` and `body`, or without a status their connection is cut; with `hang` they are never answered, and with
   * `hibernating` they get a web page. A 429 asks for a pause of `retryAfter` (1) seconds.
   * With `applied` a request takes effect first, or if that is a number, so many milliseconds afterwards.
   */
  fail({ when = ({ kind }) => kind !== 'login', times = 1, hibernating, retryAfter = 1, ...fault }) {
    const limits = fault.status === 429 && {
      'retry-after': retryAfter,
      'x-ratelimit-limit': 1000,
      'x-ratelimit-reset': Math.ceil(this.#now() / 1000 + retryAfter),
      'x-ratelimit-rule': 'f'.repeat(32),
    };
    const answer = hibernating ? HIBERNATING : failure(fault.status, limits ? 'Rate limit exceeded' : 'Request failed');
    this.#faults.push({
      when,
      times,
      ...answer,
      ...fault,
      headers: { ...answer.headers, ...limits, ...fault.headers },
    });
  }

  /** Ends the faults at once, and resolves when the late writes have landed. */
  async heal() {
    this.#faults = [];
    await Promise.all(this.#lateWrites.splice(0));
  }

  async serve(incoming, response) {
    const request = await this.#read(incoming).catch(() => undefined);
    if (!request) return response.destroy();
    this.requests.push(request);
    this.busiest = Math.max(this.busiest, ++this.#underWay);
    if (this.options.latency) await sleep(this.options.latency);
    await this.options.before?.(request);
    this.#underWay--;
    const isAdmitted = this.#admits(incoming.headers.authorization ?? '');
    const act = () => this.#answer(request, isAdmitted);
    const fault = this.#faults.find(({ when, times }) => times > 0 && when(request));
    if (fault) {
      fault.times--;
      if (fault.applied === true) act();
      else if (fault.applied) this.#lateWrites.push(sleep(fault.applied).then(act));
      if (fault.hang) return;
      if (!fault.status) return response.destroy();
    }
    const { status, body, headers } = fault ?? act();
    request.status = status;
    response.writeHead(status, {
      'content-type': 'application/json;charset=UTF-8',
      date: new Date(this.#now()).toUTCString(),
      ...headers,
    });
    response.end(typeof body === 'object' ? JSON.stringify(body) : body);
  }

  async #read(incoming) {
    const { method, headers } = incoming;
    const { pathname: path, searchParams } = new URL(incoming.url, this.url);
    const [kind, pattern] = ROUTES.find(([, route]) => route.test(`${method} ${path}`));
    const [, table, id] = pattern.exec(`${method} ${path}`);
    const body = parseBody(kind, headers['content-type'] ?? '', await readText(incoming));
    const scheme = headers.authorization?.split(' ')[0];
    return { kind, method, path, table, id, query: Object.fromEntries(searchParams), body, scheme };
  }

  #answer(request, isAdmitted) {
    const { kind, table, body } = request;
    if (kind === 'login') return this.#login(body ?? {});
    if (!isAdmitted) return failure(401, 'User Not Authenticated', 'Required to provide Auth information');
    if (kind === 'unknown') return failure(400, 'Requested URI does not represent any resource');
    const { changes } = this.#store;
    try {
      if (kind === 'meta') return { status: 200, body: { result: describeClass(this.#store, table) } };
      return (table ? this.#tableApi : this.#ire).answer(request);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return failure(error.status, error.message, error.detail);
    } finally {
      if (this.#store.changes > changes) this.#writes++;
    }
  }

  /** Asking early gives the current token, with the time that it has left. */
  #login({ grant_type: grant, client_id: id, client_secret: secret }) {
    const { clientCredentials, tokenLifetime } = this.options;
    if (!clientCredentials || grant !== 'client_credentials' || id !== this.clientId || secret !== this.clientSecret)
      return { status: 401, body: { error: 'server_error', error_description: 'access_denied' } };
    if (!this.#liveToken())
      this.#token = { value: randomBytes(48).toString('base64url'), expiresAt: this.#now() + tokenLifetime * 1000 };
    const secondsLeft = Math.round((this.#token.expiresAt - this.#now()) / 1000);
    return { status: 200, body: { access_token: this.#token.value, token_type: 'Bearer', expires_in: secondsLeft } };
  }

  #admits(authorization) {
    const [scheme, credentials = ''] = authorization.split(' ');
    if (scheme === 'Bearer') return credentials === this.#liveToken();
    const pair = Buffer.from(credentials, 'base64').toString();
    return scheme === 'Basic' && this.options.basicAuth && pair === `${this.username}:${this.password}`;
  }

  #liveToken() {
    return this.#token?.expiresAt > this.#now() ? this.#token.value : undefined;
  }

  /** Throws on an unknown column, so that a mistake in a test does not pass for the instance dropping a field. */
  #textsOf(table, values) {
    const given = Object.entries(values).filter(([, value]) => value !== undefined);
    const unknown = given.find(([name]) => !this.#store.schema.columns(table).has(name));
    if (unknown) throw new Error(`${table} has no column ${unknown[0]}`);
    return Object.fromEntries(given.map(([name, value]) => [name, String(value ?? '')]));
  }

  #now() {
    return (this.frozenAt ?? Date.now()) + this.clockOffset;
  }
}

/** The token endpoint reads only forms and the others only JSON. Anything else counts as no body. */
function parseBody(kind, contentType, text) {
  if (kind === 'login')
    return contentType.includes('x-www-form-urlencoded') ? Object.fromEntries(new URLSearchParams(text)) : undefined;
  try {
    return contentType.includes('application/json') ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
