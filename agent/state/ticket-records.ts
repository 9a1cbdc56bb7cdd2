export const TICKET_API = '/tmf-api/troubleTicket/v4';

export const OPEN_STATUSES = ['acknowledged', 'inProgress', 'pending', 'held'] as const;
export const TICKET_STATUSES = [...OPEN_STATUSES, 'resolved', 'closed', 'cancelled', 'rejected'] as const;

export type TicketStatus = (typeof TICKET_STATUSES)[number];

export const isOpen = (status: TicketStatus): boolean => OPEN_STATUSES.some((open) => open === status);

interface Extensible {
  '@type'?: string;
  '@baseType'?: string;
  '@schemaLocation'?: string;
}

export interface Reference extends Extensible {
  id: string;
  href?: string;
  name?: string;
  '@referredType'?: string;
}

export interface RelatedParty extends Reference {
  role?: string;
  '@referredType': string;
}

export interface RelatedEntity extends RelatedParty {
  role: string;
}

export interface Note extends Extensible {
  id?: string;
  author?: string;
  date?: string;
  text?: string;
}

export interface StatusChange {
  status: TicketStatus;
  changeDate: string;
  changeReason?: string;
}

/** A TMF621 v4 trouble ticket, as it is stored and shown. The times that the agent keeps are in UTC. */
export interface Ticket extends Extensible {
  id: string;
  /** A path, since the agent does not know by which name its callers reach it. */
  href: string;
  name?: string;
  description: string;
  severity: string;
  priority?: string;
  ticketType: string;
  externalId?: string;
  status: TicketStatus;
  statusChangeReason?: string;
  statusChangeDate: string;
  /** The oldest first. */
  statusChange: StatusChange[];
  creationDate: string;
  lastUpdate: string;
  requestedResolutionDate?: string;
  expectedResolutionDate?: string;
  resolutionDate?: string;
  channel?: Reference;
  note?: Note[];
  relatedEntity?: RelatedEntity[];
  relatedParty?: RelatedParty[];
  attachment?: object[];
  troubleTicketRelationship?: object[];
}

export const ticketHref = (id: string): string => `${TICKET_API}/troubleTicket/${id}`;

export const ticketId = (number: number): string => `tt-${number}`;

/** 0, which no ticket has, for text that is no ticket's id. */
export const numberOfTicket = (id: string): number => Number(/^tt-([1-9]\d{0,9})$/.exec(id)?.[1] ?? 0);

/** The members that the agent keeps, and that no caller can set. */
export const KEPT_MEMBERS = ['id', 'href', 'creationDate', 'lastUpdate', 'statusChange', 'statusChangeDate'] as const;

/** A ticket as its author gives it. */
export type TicketContent = Omit<Ticket, (typeof KEPT_MEMBERS)[number] | 'status'> & { status?: TicketStatus };

/** The author of the agent's notes, and the channel of its own tickets. */
export const AGENT = 'cmdb-bridge';

export const AGENT_CHANNEL = { id: AGENT, '@referredType': 'Agent' };

/** No caller can give a ticket this channel, and a source of the same name has another type. */
export const isAgents = ({ channel }: Pick<Ticket, 'channel'>): boolean =>
  channel?.id === AGENT_CHANNEL.id && channel['@referredType'] === AGENT_CHANNEL['@referredType'];

export const REPORTED_HOST = 'reportedHost';

/** A host as somebody named it, which may or may not be a CI of ours. */
export const reportedHost = (id: string): RelatedEntity => ({ id, role: REPORTED_HOST, '@referredType': 'Host' });
