import { hash } from 'node:crypto';
import { HttpError } from '../../http/errors.js';
import { AGENT, isOpen, type Ticket } from '../../state/ticket-records.js';
import { range } from '../../support/batches.js';
import { BridgeError } from '../../support/errors.js';
import { cut } from '../../support/text.js';
import type { TicketChange } from '../common/target.js';
import type { Directory } from './directory.js';
import type { ServiceNowSettings } from './settings.js';
import type { Row, TableApi } from './table-api.js';

type Values = Record<string, string>;

const TABLE = 'incident';
const COLUMNS = ['state', 'cmdb_ci', 'correlation_display'];
const [IN_PROGRESS, RESOLVED] = ['2', '6'];
/** Closed or cancelled. Such an incident takes no more changes. */
const FINAL = ['7', '8'];
const MAX_TITLE_LENGTH = 160;
const MAX_TEXT_LENGTH = 4000;
const ASKED_AT_ONCE = 5;

/** 1 is high and 3 is low. */
const levelOf = (word: string): string =>
  /^(critical|blocker|fatal|p?1)$/i.test(word) ? '1' : /^(major|high|p?2)$/i.test(word) ? '2' : '3';

/** The ticket decides its incidents' ids, so that no repeat can open a second one. Another installation's `tt-1` has another date. */
const sysIdOf = ({ id, creationDate }: Ticket, number: number): string =>
  hash('sha256', `${AGENT} ${id} ${creationDate} ${number}`, 'hex').slice(0, 32);

/** Each column with the members of a ticket that it follows. */
function columnsOf({
  id,
  name,
  description,
  severity,
  priority,
  relatedEntity = [],
}: Ticket): [column: string, value: string, follows: string[]][] {
  const affected = [...new Set(relatedEntity.map((entity) => entity.name ?? entity.id))];
  const facts = [`Ticket ${id} of ${AGENT}.`, ...(affected.length > 0 ? [`Affects: ${affected.join(', ')}`] : [])].join(
    ' ',
  );
  const title = (name || description).replace(/[\s\p{Cc}]+/gu, ' ').trim() || id;
  return [
    ['short_description', cut(title, MAX_TITLE_LENGTH), name ? ['name'] : ['name', 'description']],
    ['description', cut(`${description}\n\n${facts}`, MAX_TEXT_LENGTH), ['description', 'relatedEntity']],
    ['impact', levelOf(severity), ['severity']],
    ['urgency', levelOf(priority ?? severity), priority ? ['priority'] : ['priority', 'severity']],
  ];
}

/** A journal renders what stands between `[code]` and `[/code]` as HTML. */
const journalText = (lines: readonly string[]): string =>
  cut(lines.join('\n\n').replace(/\[(?=\/?code\])/gi, '[ '), MAX_TEXT_LENGTH);

const notesText = (notes: Ticket['note'] = []): string[] =>
  notes.flatMap(({ author, text }) => (text ? `${author ? `${author}: ` : ''}${text}` : []));

function newNotesOf({ note = [], lastUpdate }: Ticket): string[] {
  const stamped = note.filter(({ date }) => date === lastUpdate);
  return notesText(stamped.length > 0 ? stamped : note.slice(-1));
}

/** Makes incidents follow tickets. It keeps nothing: an incident tells which change it has had last. */
export class Incidents {
  readonly #api: TableApi;
  readonly #directory: Directory;
  readonly #settings: NonNullable<ServiceNowSettings['incidents']>;
  readonly #username: string | undefined;
  readonly #place: string;

  constructor(
    api: TableApi,
    directory: Directory,
    { incidents, username }: Required<Pick<ServiceNowSettings, 'incidents'>> & { username?: string },
    place: string,
  ) {
    this.#api = api;
    this.#directory = directory;
    this.#settings = incidents;
    this.#username = username;
    this.#place = place;
  }

  /** Each is of another ticket. Gives the error of each that failed. */
  async file(changes: readonly TicketChange[]): Promise<unknown[]> {
    const firsts = await this.#read(changes.map(({ ticket }) => sysIdOf(ticket, 0)));
    const errors: unknown[] = [];
    for (const change of changes)
      errors.push(
        await this.#follow(change, firsts.get(sysIdOf(change.ticket, 0))).catch((error) => this.#explained(error)),
      );
    return errors;
  }

  /** The caller and the group of a new incident. Throws if a setting names nobody. */
  async parties(): Promise<Values> {
    const { caller = this.#username, assignmentGroup } = this.#settings;
    const parties: Values = {};
    const wanted = [
      ['caller_id', 'sys_user', 'user_name', caller, 'caller'],
      ['assignment_group', 'sys_user_group', 'name', assignmentGroup, 'assignmentGroup'],
    ] as const;
    for (const [column, table, by, name, setting] of wanted) {
      if (name === undefined) continue;
      const [id, another] = (await this.#directory.find(this.#api, table, by, [name])).get(name) ?? [];
      if (id === undefined || another)
        throw new BridgeError(
          `ServiceNow has ${another ? 'several rows' : 'no row'} of ${table} with the ${by} "${name}".`,
          {
            code: 'SERVICENOW_INCIDENTS',
            hint: `Check ${this.#place}.incidents.${setting}.`,
          },
        );
      parties[column] = id;
    }
    return parties;
  }

  /** A data policy refuses with HTTP 403, as a missing right does. */
  #explained(error: unknown): unknown {
    if (!(error instanceof HttpError && error.status === 403)) return error;
    const hint = `Check ${this.#place}.incidents.closeCode and caller, the instance's mandatory fields, and that the account may write incidents.`;
    return new HttpError(error.message, { code: error.code, hint });
  }

  async #follow(change: TicketChange, first: Row | undefined): Promise<void> {
    const { ticket, kind, fields, isWanted } = change;
    const { number, incident } = await this.#latest(ticket, first);
    const mark = `${AGENT} ${change.id.slice(0, 12)}`;
    if (incident?.correlation_display === mark) return;
    const isOpenNow = kind !== 'deleted' && isOpen(ticket.status);
    const isReopened = kind === 'status' && isOpenNow && !isOpen(ticket.statusChange.at(-2)?.status ?? ticket.status);
    if (!incident || FINAL.includes(incident.state ?? '')) {
      if (incident ? isReopened : isOpenNow && isWanted)
        await this.#open(change, sysIdOf(ticket, incident ? number + 1 : 0), mark);
      return;
    }

    const values: Values = {};
    for (const [column, value, follows] of columnsOf(ticket))
      if (follows.some((member) => fields.includes(member))) values[column] = value;
    const record = (!incident.cmdb_ci || fields.includes('relatedEntity')) && (await change.record());
    if (record && record !== incident.cmdb_ci) values.cmdb_ci = record;
    const notes = fields.includes('note') ? newNotesOf(ticket) : [];
    const why =
      kind === 'deleted'
        ? `Ticket ${ticket.id} was deleted.`
        : `Ticket ${ticket.id} is ${ticket.status}${ticket.statusChangeReason ? `: ${ticket.statusChangeReason}` : '.'}`;
    const isResolved = incident.state === RESOLVED;
    if (!isOpenNow && !isResolved && kind !== 'changed')
      Object.assign(values, { state: RESOLVED, close_code: this.#settings.closeCode, close_notes: journalText([why]) });
    else if (kind === 'status' && isOpenNow) notes.push(why);
    if (isReopened && isResolved) values.state = IN_PROGRESS;
    if (notes.length > 0) values.work_notes = journalText(notes);
    if (Object.keys(values).length === 0) return;
    // Only a note does harm if it is sent twice.
    const saved = await this.#api.save(TABLE, incident.sys_id, {
      ...values,
      ...(values.work_notes && { correlation_display: mark }),
    });
    if (values.state === RESOLVED && ![RESOLVED, ...FINAL].includes(saved.state ?? RESOLVED))
      throw new BridgeError(`ServiceNow has left ${saved.number ?? saved.sys_id} unresolved.`, {
        code: 'SERVICENOW_INCIDENTS',
        hint: "Let the account write an incident's state.",
      });
  }

  async #open({ ticket, record }: TicketChange, id: string, mark: string): Promise<void> {
    const [ci, notes] = [await record(), notesText(ticket.note)];
    await this.#api.save(TABLE, undefined, {
      sys_id: id,
      ...Object.fromEntries(columnsOf(ticket).map(([column, value]) => [column, value])),
      ...(await this.parties()),
      ...(ci && { cmdb_ci: ci }),
      ...(notes.length > 0 && { work_notes: journalText(notes) }),
      correlation_id: ticket.id,
      correlation_display: mark,
    });
  }

  /** A ticket that is reopened after its incident was closed has another. */
  async #latest(ticket: Ticket, first: Row | undefined): Promise<{ number: number; incident?: Row }> {
    let latest = { number: 0, incident: first };
    for (let before = -1; latest.number > before && FINAL.includes(latest.incident?.state ?? ''); ) {
      before = latest.number;
      const numbers = [...range(before + 1, before + ASKED_AT_ONCE)];
      const found = await this.#read(numbers.map((number) => sysIdOf(ticket, number)));
      latest =
        numbers
          .map((number) => ({ number, incident: found.get(sysIdOf(ticket, number)) }))
          .findLast(({ incident }) => incident) ?? latest;
    }
    return latest;
  }

  async #read(ids: readonly string[]): Promise<Map<string, Row>> {
    return new Map((await this.#api.having(TABLE, COLUMNS, 'sys_id', ids)).map((row) => [row.sys_id, row]));
  }
}
