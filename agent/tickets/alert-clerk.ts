import type { Timestamp } from '../../staging/types.js';
import type { CiClass, Model } from '../identity/model.js';
import { cappedAtStaging } from '../identity/observation.js';
import { profileOf } from '../identity/profile.js';
import type { Attributes } from '../identity/types.js';
import { withoutIgnoreLists } from '../identity/without-ignore-lists.js';
import type { Reader } from '../state/store.js';
import type { TrackedAlert } from '../state/ticket-state.js';
import { attempt } from '../support/attempt.js';
import { digest } from '../support/digest.js';
import { type Alert, hostClassesOf } from './alert.js';
import { type Desk, newsIn, recurrenceOf } from './desk.js';
import { findByAttributes } from './find-ci.js';
import { type Links, linksOf, withLinks } from './link-cis.js';
import { cut, LONGEST_LABEL, REPORTED_HOST, reportedHost, type TicketContent } from './ticket.js';

const MOST_DIGESTS = 20;

export type AlertOutcome = 'created' | 'updated' | 'unchanged';

/** Where an alert lies in staging. */
export interface Place {
  chunk: Timestamp;
  row: number;
}

interface Surroundings {
  source: string;
  /** Where CIs are read. */
  store: Reader;
  model: Model;
  isReplay: boolean;
}

/** Turns one source's alerts into tickets, for one turn at the desk. */
export class AlertClerk {
  readonly #desk: Desk;
  readonly #around: Surroundings;
  /** A storm names the same few hosts over and over. */
  readonly #linksByHost = new Map<string, Links>();

  constructor(desk: Desk, around: Surroundings) {
    this.#desk = desk;
    this.#around = around;
  }

  take(given: Alert, place: Place): AlertOutcome {
    const desk = this.#desk;
    const alert = { ...given, observedAt: given.observedAt && cappedAtStaging(given.observedAt, place.chunk) };
    const name = `${this.#around.source}/${alert.key}`;
    const known = desk.state.alerts.get(name);
    if (known && (isOldNews(alert, known) || (this.#around.isReplay && precedes(place, known)))) return 'unchanged';
    const { outcome, ticket } = this.#apply(alert, known?.ticket);
    desk.state.alerts.put(name, { at: desk.at, ...place, newest: newestWith(alert, known), ticket });
    return outcome;
  }

  #apply(alert: Alert, known: TrackedAlert['ticket']): { outcome: AlertOutcome; ticket: TrackedAlert['ticket'] } {
    const desk = this.#desk;
    const { key, said } = alert;
    const open = desk.findOpen(known?.id);
    if (alert.resolved) {
      if (open) desk.resolve(open, 'The alert has cleared.');
      return { outcome: open ? 'updated' : 'unchanged', ticket: known };
    }
    if (known && open) {
      const updated = desk.replace(open, this.#withHost({ ...open, ...newsIn(said, known.said) }, alert.host));
      const ticket = { id: open.id, said: { ...known.said, ...said } };
      return { outcome: updated === open ? 'unchanged' : 'updated', ticket };
    }
    const content = {
      description: said.name ?? key,
      severity: 'Minor',
      ticketType: 'incident',
      externalId: key,
      ...said,
      channel: { id: this.#around.source, '@referredType': 'Source' },
      troubleTicketRelationship: recurrenceOf(known?.id),
    };
    return { outcome: 'created', ticket: { id: desk.create(this.#withHost(content, alert.host)).id, said } };
  }

  #withHost(content: TicketContent, host: Attributes): TicketContent {
    const { store, model } = this.#around;
    const classes = hostClassesOf(model);
    const nameBy = (among: CiClass[]) => among.map((hostClass) => profileOf(hostClass, host).name).find(Boolean);
    const checked = attempt(() => nameBy(classes));
    const name = checked.failure === undefined ? checked.value : nameBy(classes.map(withoutIgnoreLists));
    const shown = name?.full ?? name?.short ?? Object.values(host).flat()[0];
    if (shown === undefined) return content;
    const named = reportedHost(cut(typeof shown === 'string' ? shown : JSON.stringify(shown), LONGEST_LABEL));
    const find = () =>
      findByAttributes(
        store,
        model,
        classes.map((hostClass) => [hostClass, host]),
      );
    const links = this.#linksByHost.get(JSON.stringify(host)) ?? linksOf(store, model, [[named.id, find()]]);
    this.#linksByHost.set(JSON.stringify(host), links);
    const others = content.relatedEntity?.filter(({ role }) => role !== REPORTED_HOST) ?? [];
    return withLinks({ ...content, relatedEntity: [named, ...others] }, links);
  }
}

const digestOf = (alert: Alert): string => digest(JSON.stringify(alert));

/** Only an alert with a time can be told from a true repeat: it was overtaken, or its sender has sent it twice. */
function isOldNews(alert: Alert, { newest, chunk }: TrackedAlert): boolean {
  if (!newest || alert.observedAt === undefined) return false;
  if (alert.observedAt !== newest.observedAt) return alert.observedAt < cappedAtStaging(newest.observedAt, chunk);
  return newest.digests.includes(digestOf(alert));
}

function newestWith(alert: Alert, known: TrackedAlert | undefined): TrackedAlert['newest'] {
  const { observedAt } = alert;
  if (observedAt === undefined) return known?.newest;
  const earlier = known?.newest?.observedAt === observedAt ? known.newest.digests : [];
  return { observedAt, digests: [...earlier, digestOf(alert)].slice(-MOST_DIGESTS) };
}

const precedes = (a: Place, b: Place): boolean => (a.chunk - b.chunk || a.row - b.row) < 0;
