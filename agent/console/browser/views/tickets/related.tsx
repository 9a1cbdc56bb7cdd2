import { isAgents, type RelatedEntity, type Ticket } from '../../../../state/ticket-records.js';
import { href } from '../../lib/route.js';
import { legible } from '../../lib/words.js';

type Link = [title: string, address?: string];

/** The agent's own tickets name its parts. In anyone else's, these types may mean other things. */
const OWN_PARTS = new Map<string, (id: string) => Link>([
  ['Source', (id) => [`The runs of ${id}`, href(['runs'], { source: id })]],
  ['Target', (id) => [`The target ${id}`, href(['targets', id])]],
  ['Run', (id) => ['The run', href(['runs', id])]],
  ['ReviewItem', (id) => ['Its review item', href(['review'], { item: id })]],
]);

/** A ticket about a target quotes the target, and names no command. */
export const mayNameCommands = (ticket: Ticket): boolean =>
  isAgents(ticket) && !ticket.externalId?.startsWith('target-');

const chipsOf = (links: Link[]) =>
  links.length > 0 && (
    <span class="chips">
      {links.map(([title, address], position) =>
        address ? (
          <a key={position} href={address}>
            {legible(title)}
          </a>
        ) : (
          <span key={position}>{legible(title)}</span>
        ),
      )}
    </span>
  );

const linkTo = ({ id, name }: RelatedEntity): Link => [name ?? id, /^ci-\d+$/.test(id) ? href(['cis', id]) : undefined];

/** What a ticket is about, as `Facts` takes it. */
export function relatedFacts(ticket: Ticket) {
  const [own, services, others]: [Link[], Link[], Link[]] = [[], [], []];
  for (const entity of ticket.relatedEntity ?? []) {
    const part = isAgents(ticket) && OWN_PARTS.get(entity['@referredType']);
    if (part) own.push(part(entity.id));
    else (entity.role === 'affectedService' ? services : others).push(linkTo(entity));
  }
  const isSample = own.length > 0;
  return {
    'Go to': chipsOf(own),
    Services: chipsOf(services),
    [isSample ? 'CIs, such as' : 'Concerns']: chipsOf(others),
  };
}
